//! Puts a workload through admission, and adds the findings that need other objects.

use anyhow::{Context as _, Result};
use lifecycle_engine::{
    admission::{self, Context, Decision},
    api::Rule,
    mutate::{Budgets, Environment},
    policy::{PolicySet, Target},
    rules::{self, replace_first::Obstacle},
};
use serde_json::Value;

use super::{
    entry::{Entry, Pods},
    objects::Inventory,
};
use crate::input::Source;

/// A workload, and what admission says of its Pods.
pub struct Evaluated {
    pub object: Value,
    /// As submitted.
    pub pod: Value,
    pub decision: Decision,
    /// How long an eviction would wait for a replacement, if it would.
    pub replace_timeout: Option<u32>,
}

impl Inventory {
    /// Puts the workload's Pod through the webhook's own engine.
    pub fn evaluate_with(&self, policies: &PolicySet, entry: &Entry, pods: &Pods) -> Result<Evaluated> {
        let object = entry.object()?;
        let pod = pods.kind.pod(&object, &pods.namespace);
        let namespace_labels = &self.namespace_labels(&pods.namespace);
        let target =
            Target { namespace: &pods.namespace, namespace_labels, labels: &pods.labels, kind: &pods.workload.kind };
        let context = Context {
            policies: if policies.webhook_scope.includes(&target) { policies } else { &PolicySet::default() },
            settings: &self.settings,
            namespace: &pods.namespace,
            namespace_labels,
            kind: &pods.workload.kind,
            learned: &Budgets::new(),
            services: &self.services.selecting(&pods.namespace, &pods.labels),
            network_policies: self.network_policies(&pods.namespace),
        };
        let place = || entry.source.as_ref().map_or_else(|| pods.workload.to_string(), Source::start);
        let limit_ranges = self.limit_ranges.get(&pods.namespace).copied().unwrap_or_default();
        let environment = Environment { limit_ranges, minor_version: self.minor_version, ..Environment::default() };
        let mut decision = admission::decide(&pod, context, environment).with_context(place)?;
        let mut replace_timeout = (decision.matched.replace_timeout())
            .filter(|_| Obstacle::of_pod(&pod, context.kind, context.services, context.settings).is_none());
        if let Some(mutated) = &decision.mutated {
            let ignored = admission::ignored(&pod, &decision.matched);
            let mut found = self.migration_findings(pods, &object, (&pod, mutated), &decision.matched);
            if let Some(obstacle) = replace_timeout.and_then(|_| self.eviction_obstacle(pods, &object, &pod)) {
                found.push(obstacle.finding());
                replace_timeout = None;
            }
            decision.findings.extend(found.into_iter().filter(|finding| !ignored.contains(&finding.rule)));
        }
        let blocked = self.budget_finding(pods, &object, &pod, replace_timeout.is_some());
        decision.findings.extend(blocked.filter(|it| !admission::ignored(&pod, &decision.matched).contains(&it.rule)));
        let mut ignored = rules::ignored_by_annotation(&object);
        // With all old Pods stopped before a new one starts, no delay saves a request.
        let recreates = object["spec"]["strategy"]["type"] == "Recreate" && !pods.is_referenced;
        ignored.extend(recreates.then_some(Rule::NoDrainDelay));
        decision.findings.retain(|finding| !ignored.contains(&finding.rule));
        Ok(Evaluated { object, pod, decision, replace_timeout })
    }
}
