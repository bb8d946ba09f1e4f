//! Asks a database whether it is ready, in its own protocol and with no password.
//!
//! Each protocol reads a few messages of a limited size, so no answer can use much memory.

mod method;
pub mod mysql;
pub mod postgres;
pub mod redis;
pub mod redis_session;

use std::{io, time::Duration};

use lifecycle_plan::check::Endpoint;
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt},
    net::TcpStream,
};

pub use self::method::CheckMethod;
use super::{
    dns,
    hosts::{pod_addresses, without_brackets},
    sockets::{self, State},
    tls,
};
use crate::failure::{Failure, NotReady};

/// Far more than a greeting or an error needs.
const MAX_MESSAGE_BYTES: usize = 8192;
/// How long a server that has passed may take to end the conversation.
const FAREWELL_TIMEOUT: Duration = Duration::from_secs(1);

trait Stream: AsyncRead + AsyncWrite + Unpin {}
impl<T: AsyncRead + AsyncWrite + Unpin> Stream for T {}

/// One copy of each protocol serves plain and TLS connections, which keeps the program small.
type Connection<'a> = &'a mut dyn Stream;

async fn connect(server: &Endpoint) -> Result<TcpStream, Failure> {
    super::connect(server.host.as_deref(), server.port).await
}

async fn check_port(server: &Endpoint) -> Result<(), Failure> {
    if super::half_open::is_unseen() {
        super::check_port(server.host.as_deref(), server.port).await
    } else {
        look_up(server).await
    }
}

/// For where even a half-open connection would be a broken connection to the server. A server in this Pod shows among its sockets. Of
/// any other, only the name can be checked.
async fn look_up(server: &Endpoint) -> Result<(), Failure> {
    if let Some(host) = &server.host {
        let own = pod_addresses();
        if !dns::resolve(host).await?.iter().all(|address| address.is_loopback() || own.contains(address)) {
            return Ok(());
        }
    }
    match sockets::list() {
        Ok(all) if !all.iter().any(|it| it.port == server.port && it.state == State::Listening) => {
            Err(Failure::Refused)
        }
        _ => Ok(()),
    }
}

async fn start_tls(stream: TcpStream, server: &Endpoint) -> Result<impl Stream + use<>, Failure> {
    tls::handshake(stream, without_brackets(server.host.as_deref().unwrap_or_default())).await
}

async fn send(connection: Connection<'_>, bytes: &[u8]) -> Result<(), Failure> {
    connection.write_all(bytes).await.map_err(broken)?;
    connection.flush().await.map_err(broken)
}

/// The caller has checked that `length` is small.
async fn receive(connection: Connection<'_>, length: usize) -> Result<Vec<u8>, Failure> {
    let mut bytes = vec![0; length];
    connection.read_exact(&mut bytes).await.map_err(broken)?;
    Ok(bytes)
}

fn broken(error: io::Error) -> Failure {
    match error.kind() {
        io::ErrorKind::UnexpectedEof | io::ErrorKind::ConnectionReset | io::ErrorKind::BrokenPipe => {
            NotReady::Closed.into()
        }
        _ => error.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn without_a_connection_a_server_in_this_pod_must_still_listen() {
        for host in [None, Some("127.0.0.1".to_owned())] {
            let socket = tokio::net::TcpSocket::new_v4().unwrap();
            socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
            let server = Endpoint { host, port: socket.local_addr().unwrap().port() };
            assert!(matches!(look_up(&server).await, Err(Failure::Refused)));
            let listener = socket.listen(1).unwrap().into_std().unwrap();
            look_up(&server).await.unwrap();
            assert_eq!(listener.accept().unwrap_err().kind(), io::ErrorKind::WouldBlock);
        }
    }
}
