//! One request to the control port: the relay's readiness probe, or an app's preStop hook that waits.

use std::{
    io::{ErrorKind, Read, Write},
    net::IpAddr,
    time::{Duration, Instant},
};

use lifecycle_plan::relay::{READY_PATH, Wait};
use mio::net::TcpStream;

const MOST_BYTES: usize = 2048;
const REQUEST_ARRIVES: Duration = Duration::from_secs(10);

pub struct Caller {
    socket: TcpStream,
    request: Vec<u8>,
    pub address: Option<IpAddr>,
    pub since: Instant,
    pub wait: Option<Wait>,
}

impl Caller {
    pub fn new(socket: TcpStream, now: Instant) -> Self {
        Self { address: socket.peer_addr().ok().map(|it| it.ip()), socket, request: Vec::new(), since: now, wait: None }
    }

    /// False once it is to be closed.
    pub fn read(&mut self) -> bool {
        let room = (MOST_BYTES - self.request.len()) as u64;
        let is_open = (&self.socket).take(room).read_to_end(&mut self.request);
        if !is_open.is_err_and(|error| error.kind() == ErrorKind::WouldBlock) {
            return false;
        }
        let mut headers = [httparse::EMPTY_HEADER; 32];
        let mut request = httparse::Request::new(&mut headers);
        let status = match request.parse(&self.request) {
            Ok(httparse::Status::Partial) => return true,
            Ok(_) if request.path == Some(READY_PATH) => "200 OK",
            Ok(_) if let Some(wait) = request.path.and_then(Wait::from_path) => {
                self.wait = Some(wait);
                return true;
            }
            Ok(_) => "404 Not Found",
            Err(_) => "400 Bad Request",
        };
        self.respond(status);
        false
    }

    pub fn is_overdue(&self, now: Instant) -> bool {
        self.wait.is_none() && now - self.since > REQUEST_ARRIVES
    }

    /// A timeout is no failure of the hook. The relay reports it.
    pub fn answer(&self) {
        self.respond("200 OK");
    }

    fn respond(&self, status: &str) {
        // It fits in the socket's empty buffer, and a caller that has gone needs no answer.
        let response = format!("HTTP/1.1 {status}\r\nContent-Length: 0\r\nConnection: close\r\n\r\n");
        let _ = (&self.socket).write_all(response.as_bytes());
    }
}
