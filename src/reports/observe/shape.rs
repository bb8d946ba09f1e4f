//! What a Pod's spec says of its lifecycle. Replicas share one copy, and workloads share that of a common sidecar.

use std::sync::Arc;

use lifecycle_agent::plan::Action;
use lifecycle_engine::{api::report::Role, pod};
use serde_json::Value;

use super::{pool::Pool, wire};

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Shape {
    /// Init containers, then ordinary ones.
    pub containers: Box<[Arc<ContainerShape>]>,
    pub restart_policy: RestartPolicy,
    pub grace: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum RestartPolicy {
    Always,
    OnFailure,
    Never,
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct ContainerShape {
    pub name: Arc<str>,
    pub role: Role,
    pub startup: Option<ProbeTiming>,
    pub liveness: Option<ProbeTiming>,
    pub readiness: Option<ProbeTiming>,
    pub has_post_start: bool,
    pub agent_runs_pre_stop: bool,
    /// The part of its preStop hook that is sure to be spent asleep.
    pub pre_stop_sleep: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ProbeTiming {
    pub delay: u32,
    pub period: u32,
    timeout: u32,
    failures: u32,
    /// The grace period of a kill by this probe.
    pub grace: u32,
}

impl Shape {
    pub(super) fn of(spec: &wire::Spec, pool: &mut Pool<ContainerShape>) -> Self {
        let grace = spec.termination_grace_period_seconds.map_or(pod::DEFAULT_GRACE_SECONDS, whole);
        let init = spec.init_containers.iter().map(|container| {
            let role = if container.restart_policy == "Always" { Role::Sidecar } else { Role::Init };
            ContainerShape::of(container, role, grace)
        });
        let apps = spec.containers.iter().map(|container| ContainerShape::of(container, Role::App, grace));
        let restart_policy = match spec.restart_policy.as_str() {
            "Never" => RestartPolicy::Never,
            "OnFailure" => RestartPolicy::OnFailure,
            _ => RestartPolicy::Always,
        };
        Self { containers: init.chain(apps).map(|container| pool.share(container)).collect(), restart_policy, grace }
    }
}

impl ContainerShape {
    fn of(container: &wire::Container, role: Role, pod_grace: u32) -> Self {
        let timing = |probe: Option<wire::Probe>| probe.map(|probe| ProbeTiming::of(probe, pod_grace));
        Self {
            name: container.name.as_str().into(),
            role,
            startup: timing(container.startup_probe),
            liveness: timing(container.liveness_probe),
            readiness: timing(container.readiness_probe),
            has_post_start: !container.lifecycle["postStart"].is_null(),
            agent_runs_pre_stop: pod::agent_plan(&container.lifecycle["preStop"]).is_some(),
            pre_stop_sleep: sleep_seconds(&container.lifecycle["preStop"]),
        }
    }

    /// Whether a probe tells when it has come up.
    pub fn is_probed(&self) -> bool {
        self.startup.is_some() || self.readiness.is_some()
    }
}

impl ProbeTiming {
    fn of(probe: wire::Probe, pod_grace: u32) -> Self {
        Self {
            delay: whole(probe.initial_delay_seconds),
            period: whole(probe.period_seconds),
            timeout: whole(probe.timeout_seconds),
            failures: whole(probe.failure_threshold),
            grace: probe.termination_grace_period_seconds.map_or(pod_grace, whole),
        }
    }

    /// The time that the probe gives a container that never passes it.
    pub fn budget(self) -> u32 {
        self.delay.saturating_add(self.failures.saturating_mul(self.period))
    }

    /// The kubelet's ticker is not aligned with the container's start, so the verdict can come a period early.
    pub fn earliest_verdict(self) -> u32 {
        self.budget().saturating_sub(self.period)
    }

    /// Attempts that time out hold up the next ones.
    pub fn latest_verdict(self) -> u32 {
        let attempt = self.period.max(self.timeout);
        self.delay.saturating_add(self.failures.saturating_add(1).saturating_mul(attempt))
    }
}

fn sleep_seconds(handler: &Value) -> u32 {
    let Some(plan) = pod::agent_plan(handler) else { return pod::known_hook_seconds(handler) };
    let Ok(plan) = plan else { return 0 };
    let sleeps = plan.steps.iter().map(|step| if let Action::Sleep { seconds } = step.action { seconds } else { 0 });
    sleeps.fold(0, u32::saturating_add).min(plan.timeout_seconds.unwrap_or(u32::MAX))
}

pub(super) fn whole(number: i64) -> u32 {
    u32::try_from(number.max(0)).unwrap_or(u32::MAX)
}
