//! One policy, and the Pods that it selects.

use std::{cmp::Reverse, collections::HashSet};

use kube_core::{Selector, SelectorExt};
use serde_json::json;
use wildmatch::WildMatch;

use super::{id::PolicyId, size::PolicySize};
use crate::{
    api::{Busy, ContainerPolicy, InitStep, LabelSelector, PolicySpec, Probes, RolloutMode, Wait},
    base::digest,
    k8s::pod::Labels,
};

/// What a policy is matched against.
#[derive(Clone, Copy, Debug)]
pub struct Target<'a> {
    pub namespace: &'a str,
    pub namespace_labels: &'a Labels,
    pub labels: &'a Labels,
    /// The kind of the Pod's workload.
    pub kind: &'a str,
}

/// A stored policy that the current CRD would have rejected.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum InvalidPolicy {
    #[error("each hook step needs exactly one action")]
    Step,
    #[error("each entry of init.waitFor needs exactly one thing to wait for")]
    Wait,
}

/// A policy of either kind, ready to match.
#[derive(Debug)]
pub struct Policy {
    pub id: PolicyId,
    pub spec: PolicySpec,
    /// The policy hash: of the fields that change a Pod.
    pub hash: String,
    /// What the stored policy has besides `spec`.
    pub not_understood: NotUnderstood,
    /// The steps of `rollout.after`, in the form of migrations.
    pub after: Vec<InitStep>,
    pub(crate) size: PolicySize,
    pub(super) selector: Selector,
    pub(super) namespace_selector: Selector,
}

impl Policy {
    pub fn new(id: PolicyId, spec: PolicySpec, namespaces: Option<&LabelSelector>) -> Result<Self, InvalidPolicy> {
        let hooks = spec.containers.iter().flatten().flat_map(|entry| [&entry.post_start, &entry.pre_stop]).flatten();
        if hooks.flat_map(|hook| hook.steps.iter().flatten()).any(|step| step.action().is_none()) {
            return Err(InvalidPolicy::Step);
        }
        if spec.init.iter().flat_map(|init| init.wait_for.iter().flatten()).any(|wait| wait.dependency().is_none()) {
            return Err(InvalidPolicy::Wait);
        }
        let release = spec.init.iter().flat_map(|init| init.steps.iter().flatten()).find_map(|it| it.release.as_ref());
        let after = spec.rollout.iter().flat_map(|rollout| rollout.after.iter().flatten());
        Ok(Self {
            id,
            after: after.map(|step| step.as_migration(release)).collect(),
            hash: policy_hash(&spec),
            not_understood: NotUnderstood::default(),
            size: PolicySize::of(&spec),
            selector: (&spec.selector).into(),
            namespace_selector: namespaces.map(Selector::from).unwrap_or_default(),
            spec,
        })
    }

    pub fn matches(&self, target: &Target<'_>) -> bool {
        let has_kind = |kind: &String| kind == target.kind || (kind == "Job" && target.kind == "CronJob");
        self.selector.matches(target.labels)
            && self.id.namespace.as_ref().is_none_or(|namespace| namespace == target.namespace)
            && self.namespace_selector.matches(target.namespace_labels)
            && self.spec.kinds.as_ref().is_none_or(|kinds| kinds.iter().any(has_kind))
    }

    /// Selects every namespace for a policy that is in one.
    pub fn namespace_selector(&self) -> &Selector {
        &self.namespace_selector
    }

    pub fn selects_namespaces(&self) -> bool {
        !self.namespace_selector.selects_all()
    }

    /// The names and patterns in `containers` and `init.sidecars` that fit none of these containers.
    pub fn unmatched_names<'a>(&'a self, containers: &'a HashSet<String>) -> impl Iterator<Item = &'a str> {
        let entries = self.spec.containers.iter().flatten();
        let entries = entries.filter(|entry| !containers.iter().any(|name| names_container(entry, name)));
        let sidecars = self.spec.init.iter().flat_map(|init| init.sidecars.iter().flatten());
        let sidecars = sidecars.map(|sidecar| sidecar.name.as_str()).filter(|name| !containers.contains(*name));
        entries.filter_map(|entry| entry.name.as_deref()).chain(sidecars)
    }

    /// Whether it has a step that runs as a Job.
    pub fn needs_jobs(&self) -> bool {
        self.migrations().next().is_some() || !self.after.is_empty()
    }

    /// Whether the API server holds back its Pods while the operator does not answer.
    pub fn is_guarded(&self) -> bool {
        self.spec.mode == crate::api::Mode::Enforce && self.migrations().next().is_some()
    }

    pub fn migrations(&self) -> impl Iterator<Item = &InitStep> {
        self.spec.init.iter().flat_map(|init| init.steps.iter().flatten()).filter(|step| step.is_migration())
    }

    pub fn waits(&self) -> impl Iterator<Item = &Wait> {
        self.spec.init.iter().flat_map(|init| init.wait_for.iter().flatten())
    }

    pub fn selector(&self) -> &Selector {
        &self.selector
    }

    pub fn is_understood(&self) -> bool {
        self.not_understood.parts.is_empty()
    }

    /// Whether it restarts Deployments. A version that understands only a part of it can't tell which Pods are stale.
    pub fn rolls_out(&self) -> bool {
        self.is_understood() && self.spec.rollout.as_ref().is_some_and(|rollout| rollout.mode == RolloutMode::Automatic)
    }

    /// Whether it restarts Deployments to give them a learned startup budget.
    pub fn restarts_when_killed(&self) -> bool {
        self.probes().filter_map(|probes| probes.learn).any(|learn| learn.restarts_when_killed())
    }

    /// Whether it has `restarts.maxConcurrent` or `restarts.unlessDown`.
    pub fn withholds_restarts(&self) -> bool {
        let mut guards = self.probes().filter_map(|probes| probes.restarts.as_ref());
        guards.any(|restarts| restarts.max_concurrent.is_some() || restarts.unless_down.is_some())
    }

    pub fn has_boosts(&self) -> bool {
        self.spec.containers.iter().flatten().any(|entry| entry.startup_boost.is_some())
    }

    pub fn has_busy(&self) -> bool {
        self.spec.mode == crate::api::Mode::Enforce && self.busy().next().is_some()
    }

    pub fn holds_evictions(&self) -> bool {
        self.busy().any(|busy| busy.hold_seconds() > 0)
    }

    fn busy(&self) -> impl Iterator<Item = &Busy> {
        self.spec.containers.iter().flatten().filter_map(|entry| entry.busy.as_ref())
    }

    fn probes(&self) -> impl Iterator<Item = &Probes> {
        self.spec.containers.iter().flatten().filter_map(|entry| entry.probes.as_ref())
    }

    pub fn replaces_first(&self) -> bool {
        self.spec.termination.is_some_and(|it| it.eviction == Some(crate::api::EvictionMode::ReplaceFirst))
    }

    pub fn is_suspended(&self) -> bool {
        self.spec.rollout.as_ref().is_some_and(|rollout| rollout.suspend == Some(true))
    }

    /// Sorts the strongest first.
    pub(super) fn rank(&self) -> impl Ord + '_ {
        (Reverse(self.spec.priority), self.id.namespace.is_none(), &self.id.name)
    }
}

/// Learning and evictions are left out, with the entries that hold nothing else: turning them on must not make Pods stale.
pub(super) fn policy_hash(spec: &PolicySpec) -> String {
    let shaping = spec.containers.iter().flatten().filter_map(|entry| {
        let probes = entry.probes.clone().map(|probes| Probes { learn: None, ..probes });
        let probes = probes.filter(|probes| *probes != Probes::default());
        let busy = entry.busy.clone().map(|busy| Busy { hold_eviction_seconds: None, ..busy });
        let entry = ContainerPolicy { probes, busy: busy.filter(|busy| *busy != Busy::default()), ..entry.clone() };
        (entry != ContainerPolicy { name: entry.name.clone(), ..ContainerPolicy::default() }).then_some(entry)
    });
    let termination = spec.termination.and_then(crate::api::Termination::for_grace_period);
    digest::of_json(json!({"init": spec.init, "containers": shaping.collect::<Vec<_>>(), "termination": termination}))
}

/// The parts of a policy that this version does not understand.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct NotUnderstood {
    /// Where each part is, such as `rules.deny[1] (new-rule)`.
    pub parts: Vec<String>,
    /// The hash of each entry of `init.waitFor` and `init.steps` that has such a part. No Pod may start without them.
    pub init_entries: Vec<String>,
}

pub(super) fn names_container(entry: &ContainerPolicy, container: &str) -> bool {
    entry.name.as_ref().is_none_or(|name| name == container || WildMatch::new(name).matches(container))
}
