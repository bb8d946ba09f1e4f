//! Policies that `render` writes into a Pod template, with no operator.
//!
//! The webhook undoes its earlier work before it applies a policy. So a rendered Pod carries what it was rendered with,
//! and that counts as its weakest policies. Anyone can write the annotation, but it only changes the Pod's own spec.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    id::PolicyId,
    loaded::{Policy, policy_hash},
    set::Matched,
};
use crate::{
    api::{Action, Dependency, EvictionMode, HookStep, PolicySpec, RolloutMode},
    base::names,
    k8s::pod,
};

pub const MAX_RENDERED_BYTES: usize = 32 << 10;

#[derive(Deserialize, Serialize)]
struct Rendered {
    name: String,
    spec: PolicySpec,
}

impl Policy {
    /// The fields that do nothing without the operator.
    pub fn fields_for_operator(&self) -> Vec<String> {
        let (spec, mut fields) = (&self.spec, Vec::new());
        let mut add = |is_set: bool, field: &dyn std::fmt::Display| fields.extend(is_set.then(|| field.to_string()));
        for (at, wait) in self.waits().enumerate() {
            let is_at_gate = !matches!(wait.dependency(), Some(Dependency::Network(_)));
            add(is_at_gate, &format_args!("init.waitFor[{at}] (a Service or a Job)"));
        }
        for (at, step) in spec.init.iter().flat_map(|init| init.steps.iter().flatten()).enumerate() {
            add(step.is_migration(), &format_args!("init.steps[{at}].runs: OncePerRevision"));
        }
        let entries = || spec.containers.iter().flatten();
        let mut steps = entries().flat_map(|it| &it.pre_stop).flat_map(|hook| hook.steps.iter().flatten());
        let waits_until_idle = steps.any(|step: &HookStep| matches!(step.action(), Some(Action::WaitUntilIdle)));
        for (at, entry) in entries().enumerate() {
            let probes = entry.probes.as_ref();
            let has_waves = probes.and_then(|it| it.restarts.as_ref()).is_some_and(|it| it.max_concurrent.is_some());
            let holds = entry.busy.as_ref().is_some_and(|busy| busy.hold_seconds() > 0);
            for (is_set, field) in [
                (probes.is_some_and(|it| it.learn.is_some()), "probes.learn"),
                (has_waves, "probes.restarts.maxConcurrent"),
                (entry.startup_boost.is_some(), "startupBoost"),
                (holds, "busy.holdEvictionSeconds"),
                (entry.busy.is_some() && !waits_until_idle, "busy (with no waitUntilIdle step)"),
            ] {
                add(is_set, &format_args!("containers[{at}].{field}"));
            }
        }
        let replaces_first = spec.termination.is_some_and(|it| it.eviction == Some(EvictionMode::ReplaceFirst));
        add(replaces_first, &"termination.eviction: ReplaceFirst");
        add(spec.rollout.as_ref().is_some_and(|it| it.mode == RolloutMode::Automatic), &"rollout.mode: Automatic");
        add(!self.after.is_empty(), &"rollout.after");
        fields
    }
}

impl Matched {
    /// The value of [`names::RENDERED`].
    pub fn as_rendered(&self) -> String {
        let inert = policy_hash(&PolicySpec::default());
        let rendered = self.enforcing.iter().filter(|policy| policy.hash != inert).map(|policy| {
            let PolicySpec { init, containers, termination, .. } = policy.spec.clone();
            Rendered {
                name: policy.id.name.clone(),
                spec: PolicySpec { init, containers, termination, ..PolicySpec::default() },
            }
        });
        serde_json::json!(rendered.collect::<Vec<_>>()).to_string()
    }

    /// With the policies that the Pod was rendered with, less those that are here too, by name or by content. `None` if
    /// it was not rendered, or if no policy would change it.
    pub fn with_rendered(&self, pod: &Value) -> Option<Self> {
        let text = pod::annotation(pod, names::RENDERED).filter(|_| !self.is_empty())?;
        let rendered: Vec<Rendered> = serde_json::from_str(text).ok().filter(|_| text.len() <= MAX_RENDERED_BYTES)?;
        let policies = rendered.into_iter().filter_map(|Rendered { name, spec }| {
            let policy = Policy::new(PolicyId { namespace: None, name }, spec, None).ok()?;
            let is_here = self.enforcing.iter().any(|it| it.id.name == policy.id.name || it.hash == policy.hash);
            (!is_here && policy.fields_for_operator().is_empty()).then(|| Arc::new(policy))
        });
        Some(Self { enforcing: self.enforcing.iter().cloned().chain(policies).collect(), ..self.clone() })
    }
}
