//! How one instance of a container ended, in a few bytes.

use jiff::Timestamp;
use lifecycle_plan::{
    MESSAGE_PREFIX,
    busy::{FOUND_BUSY, FOUND_IDLE, GAVE_UP},
};

use super::fields::Terminated;
use crate::base::{moment::Moment, text::one_line};

/// The most lines of one kind that are taken from a termination message.
const MAX_LINES: usize = 4;

#[derive(Clone, Debug)]
pub struct Exit {
    pub started: Moment,
    pub finished: Moment,
    pub code: i32,
    pub(super) reason: Reason,
    /// What the agent wrote about failed steps, one line for each.
    failures: Option<Box<str>>,
    /// What the agent wrote about drains that reached their timeout, one line for each.
    drain_timeouts: Option<Box<str>>,
    /// What a `waitUntilIdle` step last found, if it had to wait.
    idle_wait: Option<IdleWait>,
    /// When its preStop hook began and ended, if the agent said so. SIGTERM follows the end.
    pub(super) pre_stop: Option<(Moment, Moment)>,
}

/// What the container runtime or the kubelet says happened.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Reason {
    OutOfMemory,
    NotStarted,
    Lost,
    RestartedWithAll,
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum IdleWait {
    Unfinished,
    Succeeded,
    GaveUp,
}

impl Exit {
    /// Its times are 0 where the kubelet could not find the container.
    pub fn of(end: &Terminated) -> Self {
        let finished = end.finished_at.unwrap_or_default();
        let lines = end.message.lines().filter_map(|line| line.strip_prefix(MESSAGE_PREFIX));
        let kept = |is_wanted: fn(&str) -> bool| {
            let kept: Vec<_> = lines.clone().filter(|line| is_wanted(line)).take(MAX_LINES).map(one_line).collect();
            (!kept.is_empty()).then(|| kept.join("\n").into())
        };
        Self {
            started: end.started_at().unwrap_or(finished),
            finished,
            code: end.exit_code,
            reason: match end.reason() {
                "OOMKilled" => Reason::OutOfMemory,
                "StartError" | "ContainerCannotRun" => Reason::NotStarted,
                "ContainerStatusUnknown" | "Unknown" => Reason::Lost,
                _ if end.is_restart_of_all() => Reason::RestartedWithAll,
                _ => Reason::Other,
            },
            failures: kept(is_failure),
            drain_timeouts: kept(is_drain_timeout),
            idle_wait: lines.clone().rev().find_map(idle_wait),
            // The kubelet may call a hook twice.
            pre_stop: lines.filter_map(pre_stop_times).reduce(|first, last| (first.0, last.1)),
        }
    }

    pub fn lifetime(&self) -> u32 {
        self.finished.since(self.started)
    }

    /// The agent's line for each step that failed.
    pub fn failures(&self) -> impl Iterator<Item = &str> {
        self.failures.iter().flat_map(|failures| failures.lines())
    }

    /// The agent's line for each drain that ended with connections open.
    pub fn drain_timeouts(&self) -> impl Iterator<Item = &str> {
        self.drain_timeouts.iter().flat_map(|lines| lines.lines())
    }

    pub fn ran_out_of_memory(&self) -> bool {
        self.reason == Reason::OutOfMemory
    }

    /// Whether it ended by SIGKILL, other than OOMKilled or for another container's restart rule.
    pub fn was_killed(&self) -> bool {
        self.code == 128 + 9 && !matches!(self.reason, Reason::OutOfMemory | Reason::RestartedWithAll)
    }

    /// Whether it was killed at the end of a grace period. Times in a status are rounded down to the second.
    pub fn was_killed_at(&self, deadline: Moment) -> bool {
        self.was_killed() && self.finished.plus(1) >= deadline
    }

    /// Whether it was still busy when its time to stop ran out. `deadline` is the end of its Pod's grace period, and
    /// `was_busy` is what the operator last saw.
    pub fn cut_a_task_short(&self, deadline: Option<Moment>, was_busy: bool) -> bool {
        match self.idle_wait {
            Some(IdleWait::GaveUp) => true,
            Some(IdleWait::Succeeded) => false,
            // A worker that exits by itself after its task ends the hook too.
            Some(IdleWait::Unfinished) => deadline.is_some_and(|deadline| self.finished.plus(1) >= deadline),
            None => was_busy && deadline.is_some_and(|deadline| self.was_killed_at(deadline)),
        }
    }

    pub fn ended_by_signal(&self) -> bool {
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

fn idle_wait(line: &str) -> Option<IdleWait> {
    let (_, finding) = line.strip_prefix("preStop step \"")?.split_once("\" ")?;
    match finding {
        FOUND_BUSY => Some(IdleWait::Unfinished),
        FOUND_IDLE => Some(IdleWait::Succeeded),
        GAVE_UP => Some(IdleWait::GaveUp),
        _ => None,
    }
}

fn is_drain_timeout(line: &str) -> bool {
    matches!(line.split(' ').collect::<Vec<_>>()[..], [_, "step", _, "reached", "its", "timeout", ..])
}

fn pre_stop_times(line: &str) -> Option<(Moment, Moment)> {
    let (from, to) = line.strip_prefix("preStop ran from ")?.split_once(" to ")?;
    Some((from.parse::<Timestamp>().ok()?.into(), to.parse::<Timestamp>().ok()?.into()))
}

#[cfg(test)]
mod tests {
    use serde::Deserialize;
    use serde_json::json;

    use super::*;

    #[test]
    fn a_task_is_cut_short_only_if_its_time_ran_out() {
        let deadline = Moment::from_unix(1000);
        for (findings, code, finished, was_busy, expected) in [
            (&[FOUND_BUSY, GAVE_UP][..], 143, 970, false, true),
            (&[FOUND_BUSY], 143, 1000, false, true),
            (&[FOUND_BUSY], 0, 500, true, false),
            (&[FOUND_BUSY, FOUND_IDLE], 137, 1000, true, false),
            (&[], 137, 1000, true, true),
            (&[], 137, 1000, false, false),
            (&[], 143, 500, true, false),
        ] {
            let lines: Vec<_> = findings.iter().map(|it| format!("{MESSAGE_PREFIX}preStop step \"a\" {it}")).collect();
            let end = json!({"exitCode": code, "finishedAt": Moment::from_unix(finished).to_string(), "message": lines.join("\n")});
            let exit = Exit::of(&Terminated::deserialize(end).unwrap());
            assert_eq!(exit.cut_a_task_short(Some(deadline), was_busy), expected, "{findings:?} {code}");
            assert_eq!(exit.failures().count(), 0);
        }
    }
}
