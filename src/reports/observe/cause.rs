//! Why a container ended. Status has no field for that, so it is told from the exit and the probes' timing; the
//! kubelet's Events settle it where they arrive.

use lifecycle_engine::{api::report::Role, moment::Moment};

use super::{
    shape::{ContainerShape, ProbeTiming},
    state::{Exit, Run},
    transition::{Cause, Hook},
    wire::SlimEvent,
};

/// The kubelet adds up to two seconds to a grace period, and each status time is rounded down.
const KILL_SLACK: u32 = 4;

/// What one of the kubelet's Events says of a container.
#[derive(Debug)]
pub struct Hint<'a> {
    pub pod_uid: &'a str,
    pub container: &'a str,
    at: Moment,
    /// The reason for a kill, or else a failed preStop hook.
    kill: Option<Cause>,
}

/// The latest hints on one container.
#[derive(Clone, Copy, Debug, Default)]
pub struct Hints {
    kill: Option<(Cause, Moment)>,
    pre_stop_failed: Option<Moment>,
}

/// An instance's end, with all that is known of it.
pub struct Ending<'a> {
    pub container: &'a ContainerShape,
    pub exit: &'a Exit,
    /// What the container does now.
    pub run: Run,
    /// The instance had passed its startup probe, or without one its readiness probe.
    pub came_up: bool,
    pub hints: Hints,
}

impl<'a> Hint<'a> {
    /// The reasons of the Events that can be hints.
    pub const REASONS: [&'static str; 2] = ["Killing", "FailedPreStopHook"];

    pub fn of(event: &'a SlimEvent) -> Option<Self> {
        let kill = match (event.reason.as_str(), &event.message) {
            ("FailedPreStopHook", _) => None,
            ("Killing", text) if text.contains("failed startup probe") => Some(Cause::StartupProbe),
            ("Killing", text) if text.contains("failed liveness probe") => Some(Cause::LivenessProbe),
            ("Killing", text) if text.contains("FailedPostStartHook") => Some(Cause::PostStartHook),
            _ => return None,
        };
        let container = event.involved_object.field_path.split_once('{')?.1.strip_suffix('}')?;
        Some(Self { pod_uid: &event.involved_object.uid, container, at: event.last_timestamp?, kill })
    }
}

impl Hints {
    pub fn add(&mut self, hint: &Hint<'_>) {
        match hint.kill {
            Some(cause) if self.kill.is_none_or(|(_, at)| at <= hint.at) => self.kill = Some((cause, hint.at)),
            Some(_) => {}
            None => self.pre_stop_failed = self.pre_stop_failed.max(Some(hint.at)),
        }
    }

    /// Takes out the hints on this instance, and leaves those on a later one.
    #[must_use]
    pub fn take_for(&mut self, exit: &Exit) -> Self {
        // A hook that the container's exit interrupts is reported a moment after it.
        let during = |at: Moment| (exit.started..=exit.finished.plus(1)).contains(&at);
        Self {
            kill: self.kill.take_if(|(_, at)| during(*at)),
            pre_stop_failed: self.pre_stop_failed.take_if(|at| during(*at)),
        }
    }
}

impl Ending<'_> {
    pub fn cause(&self) -> Cause {
        let Self { container, exit, .. } = self;
        let by_signal = exit.was_killed() || exit.died_of_sigterm();
        let ran_out = |probe: ProbeTiming| {
            // Between the earliest verdict and the last, only the exit code tells a kill from a crash.
            let from = if by_signal || exit.code == 0 { probe.earliest_verdict() } else { probe.budget() };
            (from..=probe.latest_verdict().saturating_add(probe.grace).saturating_add(KILL_SLACK))
                .contains(&exit.lifetime())
        };
        let has_started = self.came_up || container.startup.is_none();
        match self.hints.kill {
            _ if exit.out_of_memory => Cause::OutOfMemory,
            _ if self.run == Run::PostStartFailed => Cause::PostStartHook,
            Some((cause, _)) => cause,
            None if !has_started && container.startup.is_some_and(ran_out) => Cause::StartupProbe,
            None if by_signal
                && container.liveness.is_some_and(|probe| exit.lifetime() >= probe.earliest_verdict()) =>
            {
                Cause::LivenessProbe
            }
            None => Cause::Exited,
        }
    }

    /// The time that a probe allowed, if it ended the container before it had come up.
    pub fn exhausted_budget(&self) -> Option<u32> {
        let Self { container, exit, .. } = self;
        match self.cause() {
            Cause::StartupProbe => container.startup.map(ProbeTiming::budget),
            Cause::LivenessProbe if container.startup.is_none() && !self.came_up => {
                let probe = container.liveness?;
                let waited = if exit.was_killed() { probe.grace } else { container.pre_stop_sleep };
                let verdict = self.hints.kill.map_or(exit.finished.minus(waited), |(_, at)| at);
                // A later verdict means that the probe passed for a while.
                (verdict.since(exit.started) <= probe.latest_verdict().saturating_add(1)).then(|| probe.budget())
            }
            _ => None,
        }
    }

    /// Each failed step that the agent told of, and the failure of a hook that it did not run.
    pub fn hook_failures(&self) -> Vec<(Hook, Option<String>)> {
        let hook_of = |line: &str| match self.container.role {
            Role::Init => Hook::Init,
            _ if line.starts_with(Hook::PreStop.as_str()) => Hook::PreStop,
            _ => Hook::PostStart,
        };
        let lines = self.exit.failures.iter().flat_map(|failures| failures.lines());
        let mut failures: Vec<_> = lines.map(|line| (hook_of(line), Some(line.to_owned()))).collect();
        // The kubelet also calls it a failure when the app quits as asked and takes the hook with it. The agent knows.
        let pre_stop_failed = self.hints.pre_stop_failed.is_some() && !self.container.agent_runs_pre_stop;
        let seen_by_kubelet =
            [(Hook::PostStart, self.cause() == Cause::PostStartHook), (Hook::PreStop, pre_stop_failed)];
        for (hook, failed) in seen_by_kubelet {
            if failed && failures.iter().all(|(told, _)| *told != hook) {
                failures.push((hook, None));
            }
        }
        failures
    }
}
