//! What a container and its policies already have, so that advice does not ask for it again.

use lifecycle_engine::{api::LearnMode, k8s::pod::Role, policy::ContainerRole};

use super::{
    record::PodRecord,
    transition::{ContainerId, Hook},
};

#[derive(Clone, Copy, Debug, Default)]
pub struct Setup {
    /// The largest budget that learning gives, if `learn.mode` is Apply.
    pub learns_up_to: Option<u32>,
    /// The Pod is a Deployment's, and `learn.restartWhenKilled` is set.
    pub restarts_when_killed: bool,
    pub max_grace_period: Option<u32>,
    /// A policy gives its liveness probe a `memory` check.
    pub checks_memory: bool,
    agent_runs_post_start: bool,
}

impl Setup {
    pub fn of(pod: &PodRecord, container: Option<&ContainerId>) -> Self {
        let (Some(policy_match), Some(container)) = (&pod.policy_match, container) else { return Self::default() };
        let policy = policy_match.matched.merged();
        let role = if container.role == Role::App { ContainerRole::App } else { ContainerRole::Sidecar };
        let probes = policy.container(&container.name, role).probes;
        let (learn, checks) = (probes.learn, probes.liveness.iter().rev().find_map(|layer| layer.checks.as_ref()));
        let shape = pod.shape.containers.iter().find(|shape| shape.name == container.name);
        Self {
            learns_up_to: learn
                .filter(|learn| learn.mode == Some(LearnMode::Apply))
                .map(|learn| learn.largest_budget()),
            restarts_when_killed: pod.key.workload.kind == "Deployment"
                && learn.is_some_and(|learn| learn.restarts_when_killed()),
            max_grace_period: policy.termination.max_grace_period_seconds,
            checks_memory: checks.into_iter().flatten().any(|check| check.0.memory.is_some()),
            agent_runs_post_start: shape.is_some_and(|shape| shape.fatal_post_start_steps.is_some()),
        }
    }

    /// Whether this is a hook that the agent runs, and whose failure the kubelet may report without the agent.
    pub fn agent_runs(self, hook: Hook) -> bool {
        hook == Hook::PostStart && self.agent_runs_post_start
    }
}
