//! The parts of a container's spec that are needed to understand its status.

use std::sync::Arc;

use lifecycle_plan::{OnFailure, Step};
use serde::Deserialize;
use serde_json::Value;

use super::{exit::Exit, fields::clamped};
use crate::{
    base::moment::Moment,
    k8s::pod::{self, AgentProbe, Role},
};

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ContainerSpec {
    name: String,
    pub restart_policy: String,
    restart_policy_rules: Vec<pod::RestartRule>,
    startup_probe: Option<Probe>,
    liveness_probe: Option<Probe>,
    readiness_probe: Option<Probe>,
    lifecycle: Value,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Probe {
    exec: Value,
    initial_delay_seconds: i64,
    period_seconds: i64,
    timeout_seconds: i64,
    failure_threshold: i64,
    termination_grace_period_seconds: Option<i64>,
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct ContainerShape {
    pub name: Arc<str>,
    pub role: Role,
    pub startup: Option<ProbeTiming>,
    pub liveness: Option<ProbeTiming>,
    pub readiness: Option<ProbeTiming>,
    pub has_post_start: bool,
    /// The postStart steps whose failure makes the kubelet kill the container. `None` unless the agent runs the hook.
    pub fatal_post_start_steps: Option<Box<[String]>>,
    /// Its postStart hook has no steps, and is there only for `markStopping` or `busy`.
    pub has_empty_post_start: bool,
    pub agent_runs_pre_stop: bool,
    /// The part of its preStop hook that is sure to be spent asleep.
    pub pre_stop_sleep: u32,
    pub pre_stop_time: PreStopTime,
    pub restart_rules: pod::RestartRules,
}

/// How the duration of a preStop hook is known.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum PreStopTime {
    /// There is no hook, or it only sleeps.
    FromSpec,
    /// The agent writes it in the termination message.
    FromAgent,
    /// The kubelet runs a command or sends a request, and does not say how long that took.
    Unknown,
}

impl PreStopTime {
    fn of(handler: &Value) -> Self {
        match pod::agent_plan(handler) {
            Some(Ok(plan)) if plan.only_sleeps() => Self::FromSpec,
            Some(_) => Self::FromAgent,
            None if handler["exec"].is_null() && handler["httpGet"].is_null() => Self::FromSpec,
            None => Self::Unknown,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ProbeTiming {
    pub delay: u32,
    pub period: u32,
    timeout: u32,
    failures: u32,
    /// The most that `restarts.before` delays a kill.
    before: u32,
    /// The grace period of a kill by this probe.
    pub grace: u32,
}

impl ContainerShape {
    pub fn of(container: &ContainerSpec, role: Role, pod_grace: u32) -> Self {
        let timing = |probe: &Option<Probe>| probe.as_ref().map(|probe| ProbeTiming::of(probe, pod_grace));
        Self {
            name: container.name.as_str().into(),
            role,
            restart_rules: pod::RestartRules {
                restart_policy: container.restart_policy.clone(),
                restart_policy_rules: container.restart_policy_rules.clone(),
            },
            startup: timing(&container.startup_probe),
            liveness: timing(&container.liveness_probe),
            readiness: timing(&container.readiness_probe),
            has_post_start: !container.lifecycle["postStart"].is_null(),
            fatal_post_start_steps: fatal_steps(&container.lifecycle["postStart"]),
            has_empty_post_start: pod::agent_plan(&container.lifecycle["postStart"])
                .is_some_and(|plan| plan.is_ok_and(|plan| plan.is_empty())),
            agent_runs_pre_stop: pod::agent_plan(&container.lifecycle["preStop"]).is_some(),
            pre_stop_sleep: sleep_seconds(&container.lifecycle["preStop"]),
            pre_stop_time: PreStopTime::of(&container.lifecycle["preStop"]),
        }
    }

    /// When it was sent SIGTERM, in a stop that began at `requested`.
    ///
    /// `None` if the agent did not say: the container ended during the hook, its app overwrote the termination message,
    /// or the agent is older. For [`PreStopTime::Unknown`] it is the earliest possible time. That suits a recommended
    /// `shutdownSeconds`, because nothing else in the grace period covers the rest of such a hook.
    pub fn sigterm(&self, exit: &Exit, requested: Moment) -> Option<Moment> {
        match self.pre_stop_time {
            PreStopTime::FromAgent => exit.pre_stop.map(|(_, ended)| ended),
            PreStopTime::FromSpec | PreStopTime::Unknown => Some(requested.plus(self.pre_stop_sleep)),
        }
    }

    /// Whether a probe tells when it has come up.
    pub fn is_probed(&self) -> bool {
        self.startup.is_some() || self.readiness.is_some()
    }
}

impl ProbeTiming {
    fn of(probe: &Probe, pod_grace: u32) -> Self {
        // The agent ends an attempt long before the kubelet's timeout.
        let wrapped = AgentProbe::of_exec(&probe.exec).and_then(Result::ok);
        Self {
            delay: clamped(probe.initial_delay_seconds),
            period: clamped(probe.period_seconds),
            before: wrapped.as_ref().map_or(0, |wrapped| wrapped.plan.before_seconds()),
            timeout: wrapped.map_or(clamped(probe.timeout_seconds), |wrapped| wrapped.plan.failure_seconds()),
            failures: clamped(probe.failure_threshold),
            grace: probe.termination_grace_period_seconds.map_or(pod_grace, clamped),
        }
    }

    /// The time that the probe gives a container that never passes it.
    pub fn budget(self) -> u32 {
        self.delay.saturating_add(self.failures.saturating_mul(self.period))
    }

    /// The kubelet's ticker is not aligned with the container's start, so the kill can come a period early.
    pub fn earliest_kill(self) -> u32 {
        self.budget().saturating_sub(self.period)
    }

    /// Attempts that time out hold up the next ones.
    pub fn latest_kill(self) -> u32 {
        let attempt = self.period.max(self.timeout);
        self.delay.saturating_add(self.failures.saturating_add(1).saturating_mul(attempt)).saturating_add(self.before)
    }
}

fn fatal_steps(handler: &Value) -> Option<Box<[String]>> {
    let steps = pod::agent_plan(handler)?.ok()?.steps.into_iter();
    Some(steps.filter(|step| step.on_failure == OnFailure::Fail).map(|step| step.name).collect())
}

fn sleep_seconds(handler: &Value) -> u32 {
    let Some(plan) = pod::agent_plan(handler) else { return pod::HookTime::of(handler, &[]).least };
    let Ok(plan) = plan else { return 0 };
    let sleeps = plan.steps.iter().filter_map(Step::sure_sleep);
    sleeps.fold(0, u32::saturating_add).min(plan.timeout_seconds.unwrap_or(u32::MAX))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::{Cluster, yaml};

    #[test]
    fn steps_before_a_restart_delay_the_kill_but_add_nothing_to_the_budget() {
        let policy = "containers: [probes: {restarts: {before: [{exec: {command: [dump]}, timeoutSeconds: 25}]}}]";
        let probe = "{tcpSocket: {port: 80}, periodSeconds: 10, failureThreshold: 3}";
        let pod = json!({"spec": {"containers": [{"name": "app", "livenessProbe": yaml(probe)}]}});
        let pod = Cluster::new(&[("shop/p", policy)]).decide(&pod).mutated.unwrap();
        let probe = serde_json::from_value(pod["spec"]["containers"][0]["livenessProbe"].clone()).unwrap();
        let timing = ProbeTiming::of(&probe, 30);
        assert_eq!((timing.budget(), timing.latest_kill()), (30, 40 + 25));
    }
}
