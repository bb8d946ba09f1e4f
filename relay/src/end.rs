//! One socket of a connection, with what is known of its readiness.

use std::{
    io::{self, Read},
    net::Shutdown,
    os::fd::AsRawFd,
    time::Duration,
};

use mio::{event::Event, net::TcpStream};
use nix::{
    libc::{self, MSG_MORE, MSG_NOSIGNAL},
    sys::socket::{MsgFlags, recv},
};
use socket2::SockRef;

/// Events are edge-triggered, so each flag holds until a call shows otherwise.
#[derive(Default)]
#[expect(clippy::struct_excessive_bools, reason = "each is a fact about the socket")]
pub struct End {
    /// The app's end has none while it is retired, or between two attempts to connect.
    pub socket: Option<TcpStream>,
    /// What the socket has not taken yet. Nothing more is read for it until this is empty.
    unsent: Vec<u8>,
    /// The peer has acknowledged all that was written.
    is_delivered: bool,
    pub can_read: bool,
    pub can_write: bool,
    /// The last read filled its buffer.
    pub is_streaming: bool,
    /// The peer's end of the stream has arrived, or an error. No further event will say so.
    pub has_hung_up: bool,
    /// It was the end of the stream, and no error.
    pub has_sent_fin: bool,
    /// The end of the stream has been read.
    pub has_ended: bool,
    /// Nothing more is written to it.
    pub is_shut: bool,
    /// It is about to be shut, so the kernel may keep the last bytes to send them in one packet with the FIN.
    pub is_ending: bool,
}

pub enum Input {
    Bytes(usize),
    Nothing,
    End,
    Reset,
}

impl End {
    pub fn note(&mut self, event: &Event) {
        self.has_hung_up |= event.is_read_closed() || event.is_error();
        self.has_sent_fin = event.is_read_closed() && !event.is_error();
        self.can_read |= event.is_readable() || self.has_hung_up;
        self.can_write |= event.is_writable() || event.is_error();
    }

    pub fn has_unsent(&self) -> bool {
        !self.unsent.is_empty()
    }

    /// What is still in the kernel would be lost with the Pod's network.
    pub fn has_undelivered(&mut self) -> bool {
        // A FIN counts as one byte.
        self.is_delivered = self.is_delivered || self.socket.as_ref().is_none_or(|it| unacknowledged_bytes(it) <= 1);
        self.has_unsent() || !self.is_delivered
    }

    pub fn read(&mut self, buffer: &mut [u8]) -> Input {
        let result = self.socket.as_ref().map_or(Err(io::ErrorKind::WouldBlock.into()), |mut it| it.read(buffer));
        self.input(result, buffer.len())
    }

    /// Leaves the bytes in the kernel, until [`Self::discard`].
    pub fn peek(&mut self, buffer: &mut [u8]) -> Input {
        let result = self.socket.as_ref().map_or(Err(io::ErrorKind::WouldBlock.into()), |it| it.peek(buffer));
        self.input(result, buffer.len())
    }

    /// Takes as many bytes from the kernel as `peeked` has, without a copy.
    pub fn discard(&mut self, peeked: &mut [u8]) -> io::Result<()> {
        let Some(socket) = self.socket.as_ref().filter(|_| !peeked.is_empty()) else { return Ok(()) };
        let count = recv(socket.as_raw_fd(), peeked, MsgFlags::MSG_TRUNC)?;
        if count == peeked.len() { Ok(()) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
    }

    fn input(&mut self, result: io::Result<usize>, room: usize) -> Input {
        self.is_streaming = result.as_ref().is_ok_and(|count| *count == room);
        // A short read has emptied the socket, which saves the call that would say so.
        self.can_read = self.is_streaming || self.has_hung_up;
        match result {
            Ok(0) => Input::End,
            Ok(count) => Input::Bytes(count),
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                self.can_read = false;
                Input::Nothing
            }
            Err(_) => Input::Reset,
        }
    }

    /// How many of the bytes the socket takes now. One that is shut takes all, and drops them.
    pub fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.is_shut || bytes.is_empty() {
            return Ok(bytes.len());
        }
        let Some(socket) = self.socket.as_ref().filter(|_| self.can_write) else { return Ok(0) };
        let more = if self.is_ending { MSG_MORE } else { 0 };
        let count = match SockRef::from(socket).send_with_flags(bytes, MSG_NOSIGNAL | more) {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => 0,
            result => result.inspect_err(|_| self.is_shut = true)?,
        };
        (self.can_write, self.is_delivered) = (count == bytes.len(), false);
        Ok(count)
    }

    /// Keeps what the socket does not take.
    pub fn send(&mut self, bytes: &[u8]) -> io::Result<()> {
        let count = if self.has_unsent() { 0 } else { self.write(bytes)? };
        self.unsent.extend_from_slice(&bytes[count..]);
        Ok(())
    }

    pub fn flush(&mut self) -> io::Result<()> {
        if self.has_unsent() && (self.can_write || self.is_shut) {
            let unsent = std::mem::take(&mut self.unsent);
            self.send(&unsent)?;
        }
        Ok(())
    }

    pub fn shut(&mut self) {
        if !std::mem::replace(&mut self.is_shut, true) {
            // If this fails, the next read says why.
            let _ = self.socket.as_ref().map(|socket| socket.shutdown(Shutdown::Write));
        }
    }

    /// The peer then sees a reset when the socket is closed, and does not take a cut stream for a whole one.
    pub fn reset_on_close(&self) {
        let _ = self.socket.as_ref().map(|socket| SockRef::from(socket).set_linger(Some(Duration::ZERO)));
    }

    /// Gives up the socket, and keeps what was to be sent for the next.
    pub fn detach(&mut self) -> Option<TcpStream> {
        let unsent = std::mem::take(&mut self.unsent);
        std::mem::replace(self, Self { unsent, ..Self::default() }).socket
    }
}

/// 0 where the kernel does not say.
#[expect(unsafe_code, reason = "no crate has a safe call for it")]
fn unacknowledged_bytes(socket: &TcpStream) -> libc::c_int {
    let mut count = 0;
    // SAFETY: the socket is open, and this request writes one `int` to the address.
    unsafe { libc::ioctl(socket.as_raw_fd(), libc::TIOCOUTQ, &raw mut count) };
    count
}
