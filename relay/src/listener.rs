//! A listening socket, whose options its connections inherit.

use std::{
    io,
    net::{Ipv4Addr, Ipv6Addr, SocketAddr},
    time::Duration,
};

use mio::net::{TcpListener, TcpStream};
use socket2::{Domain, Socket, TcpKeepalive, Type};

/// The kernel lowers it to its own limit.
const BACKLOG: i32 = 65_535;
/// The app's own TCP keepalive reaches only the relay, so the relay must find the clients that have vanished.
const KEEPALIVE: TcpKeepalive =
    TcpKeepalive::new().with_time(Duration::from_mins(2)).with_interval(Duration::from_secs(30));

pub struct Listener {
    pub socket: TcpListener,
    /// Connections may be waiting to be accepted.
    pub has_clients: bool,
}

impl Listener {
    /// On every address, of both families where the kernel has IPv6.
    pub fn bind(port: u16) -> io::Result<Self> {
        let open = || {
            let (socket, any) = match Socket::new(Domain::IPV6, Type::STREAM.nonblocking(), None) {
                Ok(socket) => socket.set_only_v6(false).map(|()| (socket, Ipv6Addr::UNSPECIFIED.into()))?,
                Err(_) => (Socket::new(Domain::IPV4, Type::STREAM.nonblocking(), None)?, Ipv4Addr::UNSPECIFIED.into()),
            };
            socket.set_reuse_address(true)?;
            socket.set_tcp_nodelay(true)?;
            socket.set_tcp_keepalive(&KEEPALIVE)?;
            socket.bind(&SocketAddr::new(any, port).into())?;
            socket.listen(BACKLOG)?;
            Ok(Self { socket: TcpListener::from_std(socket.into()), has_clients: false })
        };
        open().map_err(|error: io::Error| {
            io::Error::new(error.kind(), format!("cannot listen on port {port}: {error}. Set relay.firstPort"))
        })
    }

    /// After an error, such as a lack of memory, `has_clients` stays set, and the server comes back at its next tick.
    pub fn accept(&mut self) -> Option<TcpStream> {
        let accepted = self.socket.accept();
        self.has_clients = !accepted.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock);
        accepted.ok().map(|(client, _)| client)
    }
}
