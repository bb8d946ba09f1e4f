//! How one instance of a container ended, in a few bytes.

use lifecycle_agent::plan::MESSAGE_PREFIX;

use super::Terminated;
use crate::{moment::Moment, text::one_line};

/// The most failed steps that are taken from one termination message.
const MAX_FAILURES: usize = 4;

#[derive(Clone, Debug)]
pub struct Exit {
    pub started: Moment,
    pub finished: Moment,
    pub code: i32,
    pub(super) reason: Reason,
    /// What the agent wrote about failed steps, one line for each.
    failures: Option<Box<str>>,
}

/// What the container runtime or the kubelet says happened.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Reason {
    OutOfMemory,
    NotStarted,
    Lost,
    Other,
}

impl Exit {
    /// Its times are 0 where the kubelet could not find the container.
    pub fn of(end: &Terminated) -> Self {
        let finished = end.finished_at.unwrap_or_default();
        let lines = end.message.lines().filter_map(|line| line.strip_prefix(MESSAGE_PREFIX));
        let failures: Vec<_> = lines.filter(|line| is_failure(line)).take(MAX_FAILURES).map(one_line).collect();
        Self {
            started: end.started_at().unwrap_or(finished),
            finished,
            code: end.exit_code,
            reason: match end.reason() {
                "OOMKilled" => Reason::OutOfMemory,
                "StartError" | "ContainerCannotRun" => Reason::NotStarted,
                "ContainerStatusUnknown" | "Unknown" => Reason::Lost,
                _ => Reason::Other,
            },
            failures: (!failures.is_empty()).then(|| failures.join("\n").into()),
        }
    }

    pub fn lifetime(&self) -> u32 {
        self.finished.since(self.started)
    }

    /// The agent's line for each step that failed.
    pub fn failures(&self) -> impl Iterator<Item = &str> {
        self.failures.iter().flat_map(|failures| failures.lines())
    }

    pub fn ran_out_of_memory(&self) -> bool {
        self.reason == Reason::OutOfMemory
    }

    /// Whether it ended by SIGKILL, other than OOMKilled.
    pub fn was_killed(&self) -> bool {
        self.code == 128 + 9 && !self.ran_out_of_memory()
    }

    /// Whether it was killed at the end of a grace period. Times in a status are rounded down to the second.
    pub fn was_killed_at(&self, deadline: Moment) -> bool {
        self.was_killed() && self.finished.plus(1) >= deadline
    }

    pub(super) fn ended_by_signal(&self) -> bool {
        self.was_killed() || self.code == 128 + 15
    }
}

/// Whether the agent's line in a termination message reports a failure.
///
/// With `FallbackToLogsOnError` the message may be the end of the log, which also has the agent's other lines.
pub fn is_failure(line: &str) -> bool {
    match line.split(' ').collect::<Vec<_>>()[..] {
        [_, "step", _, "failed:", ..] | [_, "own", "hook", "failed:", ..] => true,
        ["wait", "for", ..] => line.contains(" failed after "),
        _ => line.starts_with("cannot install ") || line.starts_with("the plan "),
    }
}
