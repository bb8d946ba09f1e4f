//! Tries a check that runs in every period, and so must cost its server nothing.

use lifecycle_plan::Check;

use super::state_file::StateFile;
use crate::{
    attempt,
    failure::{Failure, NotReady},
    net::{database::CheckMethod, sockets},
};

pub async fn once(check: &Check) -> Result<(), Failure> {
    let remembered = matches!(check, Check::Postgres(_) | Check::Redis(_) | Check::RedisSession { .. })
        .then(|| recall(check))
        .flatten();
    // What cannot be remembered would be found out again in each period, at the server's cost.
    let Some((file, before)) = remembered else { return attempt::once(check, &mut { CheckMethod::HARMLESS }).await };
    let may_have_crashed = matches!(check, Check::Postgres(server) if before != CheckMethod::FIRST && has_lost_connection(check, server.port));
    let mut method = if may_have_crashed { CheckMethod::FIRST } else { before };
    // The server that comes back after a failure or a timeout may have to recover first, or have other settings.
    let mut memory = Memory { file, before, next: CheckMethod::FIRST };
    let result = attempt::once(check, &mut method).await;
    if matches!(result, Ok(()) | Err(Failure::Database(NotReady::Says(_) | NotReady::OtherRole(_)))) {
        memory.next = method;
    }
    result
}

/// For `unlessDown`, which runs only after a failure, and on which a restart depends. PostgreSQL recovers from a crash
/// with its port open, and tells only a client that begins a session.
pub async fn before_restart(check: &Check) -> Result<(), Failure> {
    if matches!(check, Check::Postgres(_)) {
        attempt::once(check, &mut { CheckMethod::FIRST }).await
    } else {
        once(check).await
    }
}

/// Saves when it is dropped, because that is how a timeout ends an attempt.
struct Memory {
    file: StateFile,
    before: CheckMethod,
    next: CheckMethod,
}

impl Drop for Memory {
    fn drop(&mut self) {
        if self.next != self.before {
            let _ = self.file.set(self.next);
        }
    }
}

/// A crash of PostgreSQL ends every session, which is the one sign of it that costs nothing. This follows one of the
/// Pod's connections to or from the port. It counts once two probes have seen it, since short ones end all the time.
fn has_lost_connection(check: &Check, port: u16) -> bool {
    let file = StateFile::one_of("connection", check.to_string());
    let all = sockets::list().unwrap_or_default();
    let sessions = all.iter().filter(|it| it.established_to.is_some_and(|peer| peer == port || it.port == port));
    let inodes = sessions.map(|it| it.inode).filter(|inode| *inode != 0);
    let followed: Option<(u32, bool)> = file.take();
    let kept = followed.map(|(inode, _)| inode).filter(|inode| inodes.clone().any(|it| it == *inode));
    if let Some(inode) = kept.or(inodes.min()) {
        let _ = file.set((inode, kept.is_some()));
    }
    kept.is_none() && followed.is_some_and(|(_, has_lasted)| has_lasted)
}

fn recall(check: &Check) -> Option<(StateFile, CheckMethod)> {
    let file = StateFile::one_of("server", check.to_string());
    let method = file.get().or_else(|| file.set(CheckMethod::FIRST).ok().map(|()| CheckMethod::FIRST))?;
    Some((file, method))
}
