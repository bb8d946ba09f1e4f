//! Why a container ended. The status has no field for that, and the exit code alone misleads: a container that the
//! kubelet kills may exit with 0. The kubelet's Events decide where they exist. Otherwise the timing of probes does.

use super::{
    exit::{Exit, Reason},
    shape::{ContainerShape, ProbeTiming},
};
use crate::{base::moment::Moment, k8s::pod::ProbeKind};

/// The kubelet adds up to two seconds to a grace period, and each status time is rounded down.
const KILL_SLACK: u32 = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    OutOfMemory,
    PostStartFailed,
    /// The startup or liveness probe failed, and the kubelet killed it.
    ProbeFailed(ProbeKind, Evidence),
    /// The runtime could not start it.
    NotStarted,
    /// The kubelet can't find it, as after a reboot.
    Lost,
    /// A container's exit matched a `RestartAllContainers` rule.
    RestartedWithAll,
    /// It ended by itself, or was stopped with its Pod.
    Exited,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Evidence {
    /// An Event of the kubelet says so.
    Event,
    /// There is no Event, but it ended when the probe would have killed it.
    Timing,
}

/// The fields of an Event about a Pod that can tell why a container ended.
#[derive(Clone, Copy, Debug)]
pub struct KubeletEvent<'a> {
    pub pod_uid: &'a str,
    pub container: &'a str,
    pub reason: &'a str,
    pub message: &'a str,
    pub at: Moment,
}

/// What one of the kubelet's Events says about a container.
#[derive(Debug)]
pub struct Hint<'a> {
    pub pod_uid: &'a str,
    pub container: &'a str,
    at: Moment,
    /// The reason for a kill. `None` is a failed preStop hook.
    kill: Option<Kill>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kill {
    ByProbe(ProbeKind),
    AfterPostStart,
    /// The Pod is being stopped.
    WithPod,
}

/// The latest hints on one container.
#[derive(Clone, Copy, Debug, Default)]
pub struct Hints {
    kill: Option<(Kill, Moment)>,
    pre_stop_failed: Option<Moment>,
}

/// The end of one instance of a container, with all that is known about it.
pub struct Ending<'a> {
    pub container: &'a ContainerShape,
    pub exit: &'a Exit,
    /// The container now waits with the reason PostStartHookError.
    pub is_after_failed_post_start: bool,
    /// The instance had passed its startup probe, or its readiness probe if it has no startup probe.
    pub came_up: bool,
    /// The hints about this instance.
    pub hints: Hints,
}

impl<'a> Hint<'a> {
    /// The reasons of the Events that are worth watching for. Each failed postStart hook is followed by `Killing`.
    pub const REASONS: [&'static str; 2] = ["Killing", "FailedPreStopHook"];

    pub fn of(event: impl Into<KubeletEvent<'a>>) -> Option<Self> {
        let KubeletEvent { pod_uid, container, reason, message, at } = event.into();
        let kill = match reason {
            _ if container.is_empty() => return None,
            "FailedPreStopHook" => None,
            "FailedPostStartHook" => Some(Kill::AfterPostStart),
            "Killing" if message.contains("FailedPostStartHook") => Some(Kill::AfterPostStart),
            "Killing" => {
                let has_failed = |kind: &ProbeKind| message.contains(&format!("failed {} probe", kind.name()));
                Some(ProbeKind::ALL.into_iter().find(has_failed).map_or(Kill::WithPod, Kill::ByProbe))
            }
            _ => return None,
        };
        Some(Self { pod_uid, container, at, kill })
    }
}

impl Hints {
    pub fn add(&mut self, hint: &Hint<'_>) {
        match (hint.kill, self.kill) {
            (None, _) => self.pre_stop_failed = self.pre_stop_failed.max(Some(hint.at)),
            // A deletion does not change why the container was already being killed.
            (Some(Kill::WithPod), Some(_)) => {}
            (Some(_), Some((earlier, at))) if earlier != Kill::WithPod && at > hint.at => {}
            (Some(kill), _) => self.kill = Some((kill, hint.at)),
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
    pub fn end(&self) -> End {
        let kill = self.hints.kill.map(|(kill, _)| kill);
        let blames_post_start = self.is_after_failed_post_start || kill == Some(Kill::AfterPostStart);
        let has_exited_before_empty_hook = self.container.has_empty_post_start && !self.exit.ended_by_signal();
        match (self.exit.reason, kill) {
            (Reason::OutOfMemory, _) => End::OutOfMemory,
            (Reason::RestartedWithAll, _) => End::RestartedWithAll,
            // The kubelet can't run a hook in a container that has already exited, and then blames the hook.
            (Reason::Other, _) if blames_post_start && has_exited_before_empty_hook => End::Exited,
            _ if blames_post_start => End::PostStartFailed,
            (_, Some(Kill::ByProbe(probe))) => End::ProbeFailed(probe, Evidence::Event),
            (_, None) if self.has_failed_fatal_step() => End::PostStartFailed,
            (Reason::NotStarted, _) => End::NotStarted,
            (Reason::Lost, _) => End::Lost,
            (Reason::Other, Some(_)) => End::Exited,
            (Reason::Other, None) => {
                self.probe_by_timing().map_or(End::Exited, |probe| End::ProbeFailed(probe, Evidence::Timing))
            }
        }
    }

    /// The agent also leaves a line for a step that is allowed to fail. A line with no step's name is about the
    /// existing hook.
    fn has_failed_fatal_step(&self) -> bool {
        let Some(fatal) = &self.container.fatal_post_start_steps else { return false };
        let mut lines = self.exit.failures().filter_map(|line| line.strip_prefix("postStart"));
        lines.any(|line| !line.contains('"') || fatal.iter().any(|step| line.contains(&format!("\"{step}\""))))
    }

    fn probe_by_timing(&self) -> Option<ProbeKind> {
        let Self { container, exit, .. } = self;
        let ran_out = |probe: ProbeTiming| {
            // Between the earliest and the latest possible kill, only the exit code tells a kill from a crash.
            let from = if exit.ended_by_signal() || exit.code == 0 { probe.earliest_kill() } else { probe.budget() };
            (from..=probe.latest_kill().saturating_add(probe.grace).saturating_add(KILL_SLACK))
                .contains(&exit.lifetime())
        };
        if !self.came_up && container.startup.is_some_and(ran_out) {
            return Some(ProbeKind::Startup);
        }
        let could_have_killed = container.liveness.is_some_and(|probe| exit.lifetime() >= probe.earliest_kill());
        (exit.ended_by_signal() && could_have_killed).then_some(ProbeKind::Liveness)
    }

    /// The time that a probe allowed, if it killed the container before that had come up.
    pub fn exhausted_budget(&self) -> Option<u32> {
        let Self { container, exit, .. } = self;
        match self.end() {
            End::ProbeFailed(ProbeKind::Startup, _) => container.startup.map(ProbeTiming::budget),
            End::ProbeFailed(..) if container.startup.is_none() && !self.came_up => {
                let probe = container.liveness?;
                let waited = if exit.was_killed() { probe.grace } else { container.pre_stop_sleep };
                let known = self.hints.kill.map(|(_, at)| at).or(exit.pre_stop.map(|(began, _)| began));
                let killed = known.unwrap_or(exit.finished.minus(waited));
                // A later kill means that the probe passed for a while.
                (killed.since(exit.started) <= probe.latest_kill().saturating_add(1)).then(|| probe.budget())
            }
            _ => None,
        }
    }

    /// Whether a preStop hook that the agent does not run has failed. The kubelet also reports a failure when the app
    /// exits as asked and ends the hook with it, so where the agent runs the hook, only the agent's lines count.
    pub fn has_failed_native_pre_stop(&self) -> bool {
        self.hints.pre_stop_failed.is_some() && !self.container.agent_runs_pre_stop
    }
}

#[cfg(test)]
mod tests {
    use lifecycle_plan::INSTALLED_PATH;
    use serde::Deserialize;
    use serde_json::json;

    use super::*;
    use crate::{
        k8s::{
            pod::Role,
            status::{fields::Terminated, shape::ContainerSpec},
        },
        testing::yaml,
    };

    const LIVENESS: &str = "Container app failed liveness probe, will be restarted";
    const STOPPING: &str = "Stopping container app";

    /// The container ran for 40 seconds, which is long enough for its liveness probe to kill it.
    fn end(terminated: &str, kills: &[&str]) -> End {
        let step = |name, on_failure| json!({"name": name, "sleep": {"seconds": 1}, "onFailure": on_failure});
        let plan = json!({"v": 1, "hook": "postStart", "steps": [step("fatal", "Fail"), step("optional", "Continue")]});
        let spec = json!({
            "livenessProbe": {"periodSeconds": 10, "failureThreshold": 3},
            "lifecycle": {"postStart": {"exec": {"command": [INSTALLED_PATH, "hook", plan.to_string()]}}},
        });
        let container = ContainerShape::of(&ContainerSpec::deserialize(spec).unwrap(), Role::App, 30);
        let times = "startedAt: '2026-01-01T00:00:00Z', finishedAt: '2026-01-01T00:00:40Z'";
        let exit = Exit::of(&Terminated::deserialize(yaml(&format!("{{{times}, {terminated}}}"))).unwrap());
        let mut hints = Hints::default();
        for message in kills {
            let event = KubeletEvent { pod_uid: "", container: "app", reason: "Killing", message, at: exit.finished };
            hints.add(&Hint::of(event).unwrap());
        }
        Ending { container: &container, exit: &exit, is_after_failed_post_start: false, came_up: true, hints }.end()
    }

    #[test]
    fn the_strongest_evidence_decides_why_a_container_ended() {
        let failed =
            |step| format!("exitCode: 143, message: 'managed-lifecycle: postStart step \"{step}\" failed: no'");
        let liveness = |evidence| End::ProbeFailed(ProbeKind::Liveness, evidence);
        for (terminated, kills, expected) in [
            ("exitCode: 1", &[][..], End::Exited),
            ("exitCode: 137", &[], liveness(Evidence::Timing)),
            ("exitCode: 137", &[STOPPING], End::Exited),
            ("exitCode: 0", &[LIVENESS], liveness(Evidence::Event)),
            ("exitCode: 0", &[LIVENESS, STOPPING], liveness(Evidence::Event)),
            ("exitCode: 137, reason: OOMKilled", &[LIVENESS], End::OutOfMemory),
            ("exitCode: 137, reason: ContainerStatusUnknown", &[], End::Lost),
            ("exitCode: 137, reason: RestartingAllContainers", &[], End::RestartedWithAll),
            ("exitCode: 128, reason: StartError", &[], End::NotStarted),
            ("exitCode: 0", &["FailedPostStartHook"], End::PostStartFailed),
            (&failed("fatal"), &[], End::PostStartFailed),
            (&failed("fatal"), &[STOPPING], End::Exited),
            (&failed("optional"), &[], liveness(Evidence::Timing)),
        ] {
            assert_eq!(end(terminated, kills), expected, "{terminated} {kills:?}");
        }
    }
}
