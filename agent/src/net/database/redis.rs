//! Sends PING to a Redis server.
//!
//! A server that wants credentials counts that as an error, and one that wants TLS logs a plain connection. Later
//! attempts avoid both.

use std::{pin::pin, time::Duration};

use lifecycle_plan::check::Endpoint;
use tokio::{io::AsyncReadExt, time::timeout};

use super::{
    Connection, MAX_MESSAGE_BYTES, broken, check_port, connect,
    method::{CheckMethod, Depth},
    send, start_tls,
};
use crate::{
    failure::{Failure, NotReady},
    net::tls,
};

pub(super) const OTHER_PROTOCOL: NotReady = NotReady::OtherProtocol("Redis");
const PING: &[u8] = b"*1\r\n$4\r\nPING\r\n";
/// Any client may send it.
const QUIT: &[u8] = b"*1\r\n$4\r\nQUIT\r\n";
/// How long a plain command may go unanswered before TLS is tried beside it.
const TLS_DELAY: Duration = Duration::from_millis(500);

/// For a server that is ready, how far the next attempt may go.
type Answer = Result<Depth, Failure>;

pub async fn check(server: &Endpoint, method: &mut CheckMethod) -> Result<(), Failure> {
    let command = match method.depth {
        Depth::Question => PING,
        Depth::Greeting => QUIT,
        Depth::Port => return check_port(server).await,
    };
    let answer;
    (answer, method.needs_tls) = if method.needs_tls {
        (ask_with_tls(server, command).await.flatten(), true)
    } else {
        ask_either_way(server, command).await?
    };
    method.depth = answer?;
    Ok(())
}

/// Also tells whether the answer came over TLS.
///
/// Redis can't say that it wants TLS. A server that does closes a plain connection, sends an alert or stays silent.
async fn ask_either_way(server: &Endpoint, command: &[u8]) -> Result<(Answer, bool), Failure> {
    let mut stream = connect(server).await?;
    let (mut plain, mut secure) = (pin!(ask(&mut stream, command)), pin!(ask_with_tls(server, command)));
    let answer = if let Ok(answer) = timeout(TLS_DELAY, &mut plain).await {
        answer
    } else {
        tokio::select! {
            answer = &mut plain => answer,
            result = &mut secure => return Ok(match result {
                Ok(answer) => (answer, true),
                Err(_) => (plain.await, false),
            }),
        }
    };
    if matches!(answer, Ok(_) | Err(Failure::Database(NotReady::Says(_)))) {
        return Ok((answer, false));
    }
    Ok(secure.await.map_or((answer, false), |secure| (secure, true)))
}

/// Fails if the server does not speak TLS.
async fn ask_with_tls(server: &Endpoint, command: &[u8]) -> Result<Answer, Failure> {
    let mut stream = start_tls(connect(server).await?, server).await?;
    Ok(match ask(&mut stream, command).await {
        // This is a demand for credentials, as one for a password is.
        Err(Failure::Io(error)) if tls::demands_certificate(&error) => Ok(Depth::Port),
        answer => answer,
    })
}

async fn ask(connection: Connection<'_>, command: &[u8]) -> Answer {
    // A server that has refused the connection may have said why before it closed it.
    let _ = send(connection, command).await;
    let mut answer = Vec::with_capacity(MAX_MESSAGE_BYTES);
    loop {
        if connection.read_buf(&mut answer).await.map_err(broken)? == 0 {
            return Err(NotReady::Closed.into());
        }
        if let Some(end) = answer.iter().position(|byte| *byte == b'\n') {
            return judge(command, answer[..end].trim_ascii_end());
        }
        if answer.len() >= MAX_MESSAGE_BYTES || !matches!(answer[0], b'+' | b'-') {
            return Err(OTHER_PROTOCOL.into());
        }
    }
}

fn judge(command: &[u8], line: &[u8]) -> Answer {
    match line {
        b"+PONG" => Ok(Depth::Question),
        b"+OK" if command == QUIT => Ok(Depth::Greeting),
        // NOPERM is for a default user that may do nothing, so that clients must log in as another.
        _ if line.starts_with(b"-NOAUTH") || line.starts_with(b"-NOPERM") => Ok(Depth::Greeting),
        [b'-', error @ ..] => Err(NotReady::says(error)),
        _ => Err(OTHER_PROTOCOL.into()),
    }
}
