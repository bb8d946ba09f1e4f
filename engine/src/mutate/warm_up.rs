//! Lets a startup boost cover a warm-up.
//!
//! The kubelet resizes no container while its postStart hook runs. So where a boosted container has a step with
//! `repeat`, its startup probe runs the hook's steps instead. That holds back the other probes just as the hook would.

use lifecycle_plan::{HookPlan, ProbePlan};
use serde_json::{Value, json};

use super::{hooks, pass::Pass};
use crate::{
    k8s::pod::{self, AgentProbe, CHECKS, ProbeKind},
    policy::MergedContainer,
    stored::boost,
};

/// The steps for the startup probe, if it is to run them.
pub fn steps(container: &Value, policy: &MergedContainer<'_>, pass: &Pass<'_>) -> Option<HookPlan> {
    let is_boosted =
        policy.startup_boost.is_some() && pass.request.settings.boost && boost::cpu_limit(container).is_some();
    let warms_up = policy.post_start.steps.iter().any(|named| named.step.repeat.is_some());
    (is_boosted && warms_up).then(|| hooks::movable_post_start(container, policy, pass)).flatten()
}

/// For a container that has no startup probe. It passes as soon as the steps have.
pub fn empty_probe() -> Value {
    json!({CHECKS: [], "periodSeconds": 1, "failureThreshold": 1})
}

pub fn is_empty_probe(probe: &Value) -> bool {
    probe[CHECKS].as_array().is_some_and(Vec::is_empty)
}

/// The steps that the container's startup probe runs.
pub fn in_probe(container: &Value) -> Option<HookPlan> {
    let probe = pod::field(container, ProbeKind::Startup.key());
    let ProbePlan { post_start, .. } = AgentProbe::of(probe)?.ok()?.plan;
    post_start
}
