//! Sends PING to a Redis server.

use std::{pin::pin, time::Duration};

use lifecycle_agent::check::Endpoint;
use tokio::{io::AsyncReadExt, time::timeout};

use super::{Connection, MAX_MESSAGE_BYTES, NotReady, broken, connect, send, start_tls};
use crate::{failure::Failure, net::tls};

const OTHER_PROTOCOL: NotReady = NotReady::OtherProtocol("Redis");
const PING: &[u8] = b"*1\r\n$4\r\nPING\r\n";
/// How long a plain PING may go unanswered before TLS is tried beside it.
const TLS_DELAY: Duration = Duration::from_millis(500);

/// Redis can't say that it wants TLS. A server that does closes a plain connection, sends an alert or stays silent.
pub async fn check(server: &Endpoint) -> Result<(), Failure> {
    let mut stream = connect(server).await?;
    let mut plain = pin!(ping(&mut stream));
    let early = timeout(TLS_DELAY, &mut plain).await;
    match early {
        Ok(result) if is_from_redis(&result) => result,
        Ok(result) => ping_with_tls(server).await.unwrap_or(result),
        Err(_) => {
            let mut secure = pin!(ping_with_tls(server));
            tokio::select! {
                result = &mut plain => if is_from_redis(&result) { result } else { secure.await.unwrap_or(result) },
                result = &mut secure => match result {
                    Some(result) => result,
                    None => plain.await,
                },
            }
        }
    }
}

fn is_from_redis(result: &Result<(), Failure>) -> bool {
    matches!(result, Ok(()) | Err(Failure::Database(NotReady::Says(_))))
}

/// `None` if the server does not speak TLS.
async fn ping_with_tls(server: &Endpoint) -> Option<Result<(), Failure>> {
    let mut stream = start_tls(connect(server).await.ok()?, server).await.ok()?;
    Some(match ping(&mut stream).await {
        // This is a demand for credentials, as one for a password is.
        Err(Failure::Io(error)) if tls::demands_certificate(&error) => Ok(()),
        result => result,
    })
}

async fn ping(connection: Connection<'_>) -> Result<(), Failure> {
    // A server that has refused the connection may have said why before it closed it.
    let _ = send(connection, PING).await;
    let mut answer = Vec::with_capacity(MAX_MESSAGE_BYTES);
    loop {
        if connection.read_buf(&mut answer).await.map_err(broken)? == 0 {
            return Err(NotReady::Closed.into());
        }
        if let Some(end) = answer.iter().position(|byte| *byte == b'\n') {
            return judge(answer[..end].trim_ascii_end());
        }
        if answer.len() >= MAX_MESSAGE_BYTES || !matches!(answer[0], b'+' | b'-') {
            return Err(OTHER_PROTOCOL.into());
        }
    }
}

fn judge(line: &[u8]) -> Result<(), Failure> {
    match line {
        b"+PONG" => Ok(()),
        // NOPERM is for a default user that may do nothing, so that clients must log in as another.
        _ if line.starts_with(b"-NOAUTH") || line.starts_with(b"-NOPERM") => Ok(()),
        [b'-', error @ ..] => Err(NotReady::says(error)),
        _ => Err(OTHER_PROTOCOL.into()),
    }
}
