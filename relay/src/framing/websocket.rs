//! WebSocket: follows the app's frames, to close the connection between two messages.
//!
//! The client answers with a close frame of its own, so the app sees an ordinary goodbye.

use super::{
    Phase,
    output::{Output, take},
};

const FIN: u8 = 0x80;
const CONTROL: u8 = 0x08;
const OPCODE: u8 = 0x0f;
const CLOSE: u8 = 0x08;
const MASKED: u8 = 0x80;
/// With the code 1012, "Service Restart", which tells a client to connect again.
const CLOSE_FRAME: [u8; 4] = [FIN | CLOSE, 2, 0x03, 0xf4];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum State {
    #[default]
    Open,
    WantsClose,
    ClosedByRelay,
    ClosedByApp,
}

#[derive(Debug, Default)]
pub struct WebSocket {
    header: [u8; 14],
    header_length: usize,
    /// Of the frame's payload.
    left: u64,
    is_in_message: bool,
    state: State,
}

impl WebSocket {
    pub fn is_open(&self) -> bool {
        self.state == State::Open
    }

    pub fn phase(&self) -> Phase {
        if matches!(self.state, State::Open | State::WantsClose) || self.left > 0 { Phase::Busy } else { Phase::Idle }
    }

    pub fn close(&mut self, output: &mut Output<'_>) {
        if self.is_open() {
            self.state = State::WantsClose;
            self.close_if_between(output);
        }
    }

    pub fn follow_app(&mut self, bytes: &[u8], output: &mut Output<'_>) -> usize {
        if self.state == State::ClosedByRelay {
            // No frame may follow a close frame.
            return bytes.len();
        }
        let count = if self.left > 0 {
            output.pass(take(bytes, &mut self.left))
        } else {
            self.follow_header(bytes[0]);
            output.pass(&bytes[..1])
        };
        self.close_if_between(output);
        count
    }

    fn follow_header(&mut self, byte: u8) {
        self.header[self.header_length] = byte;
        self.header_length += 1;
        let [first, second, ..] = self.header;
        let length_bytes = match second & !MASKED {
            126 => 2,
            127 => 8,
            _ => 0,
        };
        if self.header_length < 2 + length_bytes + if second & MASKED == 0 { 0 } else { 4 } {
            return;
        }
        let long = self.header[2..2 + length_bytes].iter().fold(0, |length, byte| length << 8 | u64::from(*byte));
        self.left = if length_bytes == 0 { (second & !MASKED).into() } else { long };
        self.header_length = 0;
        if first & CONTROL == 0 {
            self.is_in_message = first & FIN == 0;
        } else if first & OPCODE == CLOSE {
            self.state = State::ClosedByApp;
        }
    }

    fn close_if_between(&mut self, output: &mut Output<'_>) {
        if self.state == State::WantsClose && self.header_length == 0 && self.left == 0 && !self.is_in_message {
            output.pass(&CLOSE_FRAME);
            self.state = State::ClosedByRelay;
        }
    }
}
