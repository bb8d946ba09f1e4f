//! Opens a TCP connection as soon as any address of a host takes one.

use std::{
    io,
    net::{IpAddr, Ipv4Addr, Ipv6Addr},
    time::Duration,
};

use futures_util::{StreamExt, stream::FuturesUnordered};
use tokio::{
    net::TcpStream,
    time::{sleep, timeout},
};

use super::{dns, pace, pod_addresses};
use crate::failure::Failure;

/// Where packets are dropped, the kernel tries again after 1, 2, 4… seconds. A new socket notices a change sooner.
const STAGGER: Duration = Duration::from_millis(250);
const SOCKET_TIMEOUT: Duration = Duration::from_secs(3);

/// Without a host, this Pod: loopback, then its IP. The caller sets the deadline.
pub async fn connect(host: Option<&str>, port: u16) -> Result<TcpStream, Failure> {
    let addresses = match host.filter(|host| !host.is_empty()) {
        Some(host) => dns::resolve(host).await?,
        None => [Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()].into_iter().chain(pod_addresses()).collect(),
    };
    let stream = race(addresses, port).await?;
    stream.set_nodelay(true)?;
    Ok(stream)
}

/// Takes the addresses in turn, moving on when one fails or is slow. Fails when each has, or one has refused and
/// the rest are silent.
async fn race(mut candidates: Vec<IpAddr>, port: u16) -> Result<TcpStream, Failure> {
    let mut attempts = FuturesUnordered::new();
    let mut failure = Failure::UnknownName;
    while let Some(&address) = candidates.first() {
        candidates.rotate_left(1);
        attempts.push(async move { (address, timeout(SOCKET_TIMEOUT, open(address, port)).await) });
        let stagger = sleep(STAGGER);
        tokio::pin!(stagger);
        loop {
            let (address, result) = tokio::select! {
                Some(ended) = attempts.next() => ended,
                () = &mut stagger => break,
            };
            match result {
                Ok(Ok(stream)) => return Ok(stream),
                Ok(Err(error)) => {
                    candidates.retain(|&candidate| candidate != address);
                    if error.kind() == io::ErrorKind::ConnectionRefused {
                        failure = Failure::Refused;
                    } else if !matches!(failure, Failure::Refused) {
                        failure = Failure::Io(error);
                    }
                    break;
                }
                Err(_) if matches!(failure, Failure::Refused) => return Err(failure),
                Err(_) => {}
            }
        }
    }
    Err(failure)
}

async fn open(address: IpAddr, port: u16) -> io::Result<TcpStream> {
    pace::count_request();
    let stream = TcpStream::connect((address, port)).await?;
    // Polling a free local port in the ephemeral range ends, sooner or later, in a socket connected to itself.
    if stream.local_addr()? == stream.peer_addr()? {
        // A reset leaves nothing behind on the port that the server is about to take.
        stream.set_zero_linger()?;
        return Err(io::ErrorKind::ConnectionRefused.into());
    }
    Ok(stream)
}
