//! Opens connections to one port of the app.

use std::{
    collections::VecDeque,
    io,
    net::{IpAddr, SocketAddr},
    time::{Duration, Instant},
};

use mio::net::TcpStream;
use nix::errno::Errno;
use socket2::{Domain, Socket, Type};

/// A connection that the relay closes first holds its source port for a minute, in TIME_WAIT. At 470 such connections a
/// second there would be none left. So beyond this many, their ports are used again.
const MOST_WAITING_PORTS: usize = 2048;
/// A little less than Linux's TIME_WAIT. Binding a port that is free again would keep it from the app's own connections.
const PORT_WAITS: Duration = Duration::from_secs(55);

pub struct Dialer {
    port: u16,
    waiting_ports: VecDeque<(Instant, u16)>,
    /// A connection has succeeded before. So a refusal means that the app restarts, and not that it has yet to start.
    pub has_reached_app: bool,
    /// The app has been let go, so it will not restart.
    pub has_app_left: bool,
    /// When the app last sent something.
    pub last_answer: Option<Instant>,
    /// The app has answered an HTTP/1.1 request here, so it is not one that speaks first.
    pub speaks_http1: bool,
}

impl Dialer {
    pub fn new(port: u16) -> Self {
        Self {
            port,
            waiting_ports: VecDeque::new(),
            has_reached_app: false,
            has_app_left: false,
            last_answer: None,
            speaks_http1: false,
        }
    }

    /// `address` is the one that the client has dialled, and becomes the source address too. So the app sees loopback only
    /// for a client that came by loopback.
    pub fn dial(&mut self, address: IpAddr, now: Instant) -> io::Result<TcpStream> {
        while self.waiting_ports.pop_front_if(|(since, _)| now - *since > PORT_WAITS).is_some() {}
        let has_too_many = self.waiting_ports.len() >= MOST_WAITING_PORTS;
        let reused = self.waiting_ports.pop_front_if(|_| has_too_many);
        reused
            .and_then(|(_, port)| self.connect(address, Some(port)).ok())
            .map_or_else(|| self.connect(address, None), Ok)
    }

    /// For a connection that the relay has closed before the app did.
    pub fn closed_first(&mut self, socket: &TcpStream, now: Instant) {
        if self.waiting_ports.len() < 2 * MOST_WAITING_PORTS {
            self.waiting_ports.extend(socket.local_addr().map(|address| (now, address.port())));
        }
    }

    fn connect(&self, address: IpAddr, source_port: Option<u16>) -> io::Result<TcpStream> {
        let app = SocketAddr::new(address, self.port);
        let socket = Socket::new(Domain::for_address(app), Type::STREAM.nonblocking(), None)?;
        socket.set_tcp_nodelay(true)?;
        // Linux lets a socket take over one in TIME_WAIT if both have this option, and the new one names its port.
        socket.set_reuse_address(true)?;
        if let Some(port) = source_port {
            socket.bind(&SocketAddr::new(address, port).into())?;
        }
        match socket.connect(&app.into()) {
            Err(error) if error.raw_os_error() != Some(Errno::EINPROGRESS as i32) => Err(error),
            _ => Ok(TcpStream::from_std(socket.into())),
        }
    }
}
