//! The checks of `unlessDown`: tells a dependency that is down from a check that can never pass.

use std::time::Duration;

use futures_util::future::join_all;
use lifecycle_plan::{Check, UNLESS_DOWN_SECONDS, check::Subject};

use super::{periodic, state_file::StateFile};
use crate::{attempt, deadline::Deadline, expand, failure::Failure, log::Log, net::dns};

const LIMIT: Duration = Duration::from_secs(UNLESS_DOWN_SECONDS as u64);

#[derive(Default)]
pub struct Findings {
    /// The first dependency that is down, and why.
    pub down: Option<String>,
    /// The checks that are ignored, and why.
    pub mistakes: Vec<String>,
}

enum Finding {
    Up,
    Down(Failure),
    NeverResolved(Failure),
    CannotRun(Failure),
}

/// A dependency that does not answer in time is down.
pub async fn examine(checks: &[Check]) -> Findings {
    let deadline = Deadline::after(LIMIT);
    let each = checks.iter().map(|check| async move {
        if let Err(failure) = has_ever_resolved(check, deadline).await {
            return Finding::NeverResolved(failure);
        }
        match deadline.limit(Box::pin(periodic::before_restart(check))).await {
            Some(Ok(())) => Finding::Up,
            Some(Err(failure)) if failure.is_no_verdict() || matches!(failure, Failure::InvalidRequest(_)) => {
                Finding::CannotRun(failure)
            }
            Some(Err(failure)) => Finding::Down(failure),
            None => Finding::Down(attempt::cut_short(check)),
        }
    });
    Findings::of(checks, join_all(each).await)
}

/// For a probe that has passed. The name of a headless Service is gone when its Pods are, so it must be seen before.
pub async fn learn_names(checks: &[Check]) -> Findings {
    let deadline = Deadline::after(LIMIT);
    let each = checks.iter().map(|check| async move {
        has_ever_resolved(check, deadline).await.map_or_else(Finding::NeverResolved, |()| Finding::Up)
    });
    Findings::of(checks, join_all(each).await)
}

/// Any failure counts, because the upstream server that gets a misspelt name last may not answer at all.
async fn has_ever_resolved(check: &Check, deadline: Deadline) -> Result<(), Failure> {
    let (Subject::Name(name) | Subject::Server(Some(name))) = check.subject() else { return Ok(()) };
    let file = StateFile::one_of("resolved", name);
    if file.get::<()>().is_none() {
        deadline.limit(Box::pin(dns::resolve(&expand::text(name)))).await.ok_or(Failure::DnsUnreachable)??;
        let _ = file.set(());
    }
    Ok(())
}

impl Findings {
    fn of(checks: &[Check], each: Vec<Finding>) -> Self {
        let mut all = Self::default();
        for (check, finding) in checks.iter().zip(each) {
            let ignored = format_args!("the unlessDown check {check} is ignored");
            match finding {
                Finding::Up => {}
                Finding::Down(why) => _ = all.down.get_or_insert_with(|| format!("{check}: {why}")),
                Finding::NeverResolved(why) => {
                    all.mistakes.push(format!("{ignored}, because its host has never resolved in this Pod: {why}"));
                }
                Finding::CannotRun(why) => all.mistakes.push(format!("{ignored}: {why}")),
            }
        }
        all
    }

    /// Logs each mistake once in a Pod.
    pub fn log_mistakes(&self, log: impl Fn() -> Log) {
        for mistake in &self.mistakes {
            let file = StateFile::one_of("logged", mistake);
            if file.get::<()>().is_none() && file.set(()).is_ok() {
                log().say(mistake);
            }
        }
    }

    /// The cause of a probe's failure, with the mistakes, for the kubelet's Event.
    pub fn added_to(&self, cause: &str) -> String {
        self.mistakes.iter().fold(cause.to_owned(), |text, mistake| format!("{text}; {mistake}"))
    }
}
