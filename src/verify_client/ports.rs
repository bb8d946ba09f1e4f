//! Opens connections, and avoids the local ports of connections that failed recently.
//!
//! A node remembers which Pod got each connection to a Service, by the client's address and port. If the connection is
//! not closed properly, that record stays for minutes. The next connection from the same port then goes to the same
//! Pod, even if that Pod has gone. So one fault, even from before the run, would fail more requests later.

use std::{
    cell::RefCell,
    collections::HashMap,
    io,
    net::SocketAddr,
    time::{Duration, Instant},
};

use tokio::net::TcpStream;

/// Linux repeats the last packets of a connection for up to 100 s, and conntrack keeps its record for 120 s more.
const AVOID_FOR: Duration = Duration::from_mins(4);
/// The last try keeps its port, even if that port is being avoided.
const TRIES: usize = 64;

#[derive(Default)]
pub struct Ports {
    avoided_since: RefCell<HashMap<u16, Instant>>,
}

impl Ports {
    pub fn avoid(&self, port: u16, now: Instant) {
        self.avoided_since.borrow_mut().insert(port, now);
    }

    pub fn is_avoided(&self, port: u16, now: Instant) -> bool {
        self.avoided_since.borrow().get(&port).is_some_and(|since| now < *since + AVOID_FOR)
    }

    /// Gives the connection and its local port.
    pub async fn connect(&self, server: SocketAddr) -> io::Result<(TcpStream, u16)> {
        let (stream, port) = self.begin(server)?;
        // The caller may stop waiting, so the port is avoided until the server has answered.
        self.avoid(port, Instant::now());
        stream.writable().await?;
        let error = stream.take_error()?;
        if error.as_ref().is_none_or(|error| error.kind() == io::ErrorKind::ConnectionRefused) {
            self.avoided_since.borrow_mut().remove(&port);
        }
        error.map_or(Ok((stream, port)), Err)
    }

    /// The kernel chooses the port when it sends the first packet. So the only way to get another port is to start again.
    fn begin(&self, server: SocketAddr) -> io::Result<(TcpStream, u16)> {
        let mut tries = 0;
        loop {
            let stream = mio::net::TcpStream::connect(server)?;
            let port = stream.local_addr()?.port();
            tries += 1;
            if tries == TRIES || !self.is_avoided(port, Instant::now()) {
                return Ok((TcpStream::from_std(stream.into())?, port));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use tokio::net::{TcpListener, TcpSocket};

    use super::*;

    #[test]
    fn a_port_is_avoided_until_the_node_has_forgotten_it() {
        let (ports, now) = (Ports::default(), Instant::now());
        ports.avoid(40000, now);
        assert!(ports.is_avoided(40000, now + Duration::from_secs(220)));
        assert!(!ports.is_avoided(40000, now + AVOID_FOR));
        assert!(!ports.is_avoided(40002, now));
    }

    #[tokio::test]
    async fn avoided_ports_are_used_only_if_there_are_no_others() {
        let server = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = server.local_addr().unwrap();
        tokio::spawn(async move { while server.accept().await.is_ok() {} });
        let ports = Ports::default();
        (0..=u16::MAX).step_by(3).for_each(|port| ports.avoid(port, Instant::now()));
        for _ in 0..30 {
            let (stream, port) = ports.connect(address).await.unwrap();
            assert_eq!(stream.local_addr().unwrap().port(), port);
            assert_ne!(port % 3, 0);
            assert!(!ports.is_avoided(port, Instant::now()));
        }
        (0..=u16::MAX).for_each(|port| ports.avoid(port, Instant::now()));
        ports.connect(address).await.unwrap();
    }

    #[tokio::test]
    async fn a_refusal_leaves_no_port_to_avoid() {
        let closed = TcpSocket::new_v4().unwrap();
        closed.bind("127.0.0.1:0".parse().unwrap()).unwrap();
        let ports = Ports::default();
        let error = ports.connect(closed.local_addr().unwrap()).await.unwrap_err();
        assert_eq!(error.kind(), io::ErrorKind::ConnectionRefused);
        assert!(ports.avoided_since.borrow().is_empty());
    }
}
