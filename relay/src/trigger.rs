//! How the relay's own preStop hook starts the stop.
//!
//! An abstract Unix socket needs no writable file system and no knowledge of process IDs, and only the Pod can reach it.

use std::{
    io,
    os::{
        linux::net::SocketAddrExt,
        unix::net::{SocketAddr, UnixListener, UnixStream},
    },
};

fn address(control_port: u16) -> io::Result<SocketAddr> {
    SocketAddr::from_abstract_name(format!("managed-lifecycle-relay-{control_port}"))
}

/// Any connection to it starts the stop.
pub(crate) fn listen(control_port: u16) -> io::Result<UnixListener> {
    UnixListener::bind_addr(&address(control_port)?)
}

pub fn pull(control_port: u16) -> io::Result<()> {
    UnixStream::connect_addr(&address(control_port)?).map(drop)
}
