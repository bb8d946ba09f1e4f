//! Tries a check once.

use std::{fs, io, process::Stdio, time::Duration};

use futures_util::future::join_all;
use lifecycle_plan::{Check, check::File};
use tokio::{process::Command, task::spawn_blocking, time::timeout};

use crate::{
    expand,
    failure::{Failure, Unusable},
    guard::{self, Guard},
    hidden, memory,
    net::{
        self,
        database::{CheckMethod, mysql, postgres, redis, redis_session},
        dns, grpc, http,
    },
    signals::ProcessGroup,
};

/// Takes the check as its plan has it, and expands its variables. It logs nothing.
///
/// `method` is what earlier attempts have learned about a database, and this one adds to it.
///
/// The caller sets the deadline by dropping the future, which closes its connection or kills its command.
pub async fn once(check: &Check, method: &mut CheckMethod) -> Result<(), Failure> {
    match check.expanded(expand::text) {
        Check::Dns { name } => dns::resolve(&name).await.map(drop),
        Check::TcpSocket { host, port } => net::check_port(host.as_deref(), port).await,
        Check::HttpGet(request) => http::get(&request, http::Body::PROBE).await?.passed(),
        Check::HttpExpect { request, expect } => http::get(&request, http::Body::expecting(&expect)).await?.passed(),
        Check::Grpc { host, port, service } => {
            grpc::check(host.as_deref(), port, service.as_deref().unwrap_or_default()).await
        }
        Check::Postgres(server) => postgres::check(&server, method).await,
        Check::Mysql(server) => mysql::check(&server, *method).await,
        Check::Redis(server) => redis::check(&server, method).await,
        Check::RedisSession { server, role, password } => {
            // An unknown variable stays as it is written.
            if password.is_some()
                && matches!(check, Check::RedisSession { password: written, .. } if *written == password)
            {
                return Err(Unusable::NoPasswordVariable.into());
            }
            redis_session::check(&server, role, password.as_deref().filter(|it| !it.is_empty()), method).await
        }
        Check::Memory(share) => memory::check(share),
        // On another thread, so that a volume that does not answer can't hold up the deadline.
        Check::File(file) => spawn_blocking(move || inspect(&file)).await.map_err(io::Error::other)?,
        Check::Exec { command } => run(&command).await,
    }
}

/// What a list of checks has given.
pub enum Verdict<'a> {
    AllPass,
    Fails(&'a Check, Failure),
    /// None has failed, but this one has not ended in time.
    Late(&'a Check),
    /// This one cannot be run at all.
    None(&'a Check, Failure),
}

/// Tries the checks once, in parallel. `methods` has one entry for each.
pub async fn all<'a>(checks: &'a [Check], methods: &mut [CheckMethod], limit: Duration) -> Verdict<'a> {
    let each = checks.iter().zip(methods).map(|(check, method)| async move {
        match timeout(limit, Box::pin(once(check, method))).await {
            Ok(Ok(())) => Verdict::AllPass,
            Ok(Err(failure)) if failure.is_no_verdict() || matches!(failure, Failure::InvalidRequest(_)) => {
                Verdict::None(check, failure)
            }
            Ok(Err(failure)) => Verdict::Fails(check, failure),
            Err(_) => Verdict::Late(check),
        }
    });
    let rank = |verdict: &Verdict<'_>| match verdict {
        Verdict::None(..) => 0,
        Verdict::Fails(..) => 1,
        Verdict::Late(_) => 2,
        Verdict::AllPass => 3,
    };
    join_all(each).await.into_iter().min_by_key(rank).unwrap_or(Verdict::AllPass)
}

/// Why an attempt failed that was still running at its deadline.
pub fn cut_short(check: &Check) -> Failure {
    if matches!(check, Check::Exec { .. }) { Failure::StillRunning } else { Failure::NoAnswer }
}

fn inspect(file: &File) -> Result<(), Failure> {
    // A time in the future, as from the clock of a file server, is recent enough.
    let age = fs::metadata(&file.path)?.modified()?.elapsed().unwrap_or_default();
    match file.max_age_seconds {
        Some(limit) if age.as_secs_f64() > limit.into() => Err(Failure::OldFile(limit)),
        _ => Ok(()),
    }
}

/// A check is repeated many times, so its output is discarded and nothing that it starts outlives it.
async fn run(words: &[String]) -> Result<(), Failure> {
    let (program, arguments) = words.split_first().ok_or_else(|| io::Error::other("the command is empty"))?;
    let mut command = Command::new(program);
    command.args(arguments).env_remove(hidden::VARIABLE).process_group(0).kill_on_drop(true);
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    // Its first word has been expanded, so it may hold a secret.
    let mut child = command.spawn().map_err(|source| Failure::CannotRun { what: "the command".to_owned(), source })?;
    let _group = ProcessGroup::led_by(child.id());
    let status = if let Ok(status) = timeout(guard::DELAY, child.wait()).await {
        status?
    } else {
        let _guard = child.id().map(Guard::start);
        child.wait().await?
    };
    if status.success() { Ok(()) } else { Err(Failure::Exited(status)) }
}
