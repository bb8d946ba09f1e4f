//! Logs in to a Redis server, and asks for its role.

use lifecycle_plan::check::{Endpoint, RedisRole};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader, Take};

use super::{
    Connection, broken, connect,
    method::{CheckMethod, Depth},
    redis::{self, OTHER_PROTOCOL},
    send, start_tls,
};
use crate::failure::{Failure, NotReady, Unusable};

/// A primary lists each of its replicas.
const MAX_ANSWER_BYTES: u64 = 64 << 10;

type Session<'a> = BufReader<Take<Connection<'a>>>;

pub async fn check(
    server: &Endpoint,
    role: Option<RedisRole>,
    password: Option<&str>,
    method: &mut CheckMethod,
) -> Result<(), Failure> {
    if method.depth == Depth::Port {
        *method = CheckMethod::FIRST;
    }
    // This finds out whether the server takes TLS, so that no password goes to such a server in plain text.
    redis::check(server, method).await?;
    if method.depth == Depth::Port {
        return Err(Unusable::CertificateNeeded.into());
    }
    let mut stream = connect(server).await?;
    if method.needs_tls {
        converse(&mut start_tls(stream, server).await?, role, password).await
    } else {
        converse(&mut stream, role, password).await
    }
}

async fn converse(connection: Connection<'_>, role: Option<RedisRole>, password: Option<&str>) -> Result<(), Failure> {
    let session = &mut BufReader::new(AsyncReadExt::take(connection, MAX_ANSWER_BYTES));
    // A server that has no password refuses AUTH with ERR, and then answers all the same.
    if let Some(password) = password
        && ask(session, &["AUTH", password]).await?.starts_with("-WRONGPASS")
    {
        return Err(Unusable::PasswordRefused.into());
    }
    // INFO does not fail while the server is loading.
    match ask(session, &["PING"]).await?.as_str() {
        "+PONG" => {}
        line if line.starts_with("-NOAUTH") || line.starts_with("-NOPERM") => {
            return Err(password.map_or(Unusable::PasswordNeeded, |_| Unusable::PasswordRefused).into());
        }
        line => return Err(line.strip_prefix('-').map_or(OTHER_PROTOCOL.into(), |it| NotReady::says(it.as_bytes()))),
    }
    let Some(role) = role else { return Ok(()) };
    let head = ask(session, &["INFO", "replication"]).await?;
    let length = head.strip_prefix('$').and_then(|length| length.parse().ok()).ok_or(Unusable::NoInfo)?;
    let mut info = String::new();
    session.take(length).read_to_string(&mut info).await.map_err(broken)?;
    judge(&info, role)
}

/// The first line of the answer.
async fn ask(session: &mut Session<'_>, words: &[&str]) -> Result<String, Failure> {
    let arguments: Vec<_> = words.iter().map(|word| format!("${}\r\n{word}\r\n", word.len())).collect();
    send(*session.get_mut().get_mut(), format!("*{}\r\n{}", words.len(), arguments.concat()).as_bytes()).await?;
    let mut line = String::new();
    match session.read_line(&mut line).await.map_err(broken)? {
        0 => Err(NotReady::Closed.into()),
        _ => Ok(line.trim_end().to_owned()),
    }
}

fn judge(info: &str, wanted: RedisRole) -> Result<(), Failure> {
    let field = |name| info.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':'));
    let found = match (field("role").ok_or(Unusable::NoInfo)?, wanted) {
        ("master", RedisRole::Replica) => "a primary",
        ("master", _) => return Ok(()),
        (_, RedisRole::Primary) => "a replica",
        // The link is up only after the first synchronization has ended.
        _ if field("master_link_status") == Some("up") => return Ok(()),
        _ => "a replica that is not synchronized with its primary",
    };
    Err(NotReady::OtherRole(found).into())
}
