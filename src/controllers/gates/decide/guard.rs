//! The namespace's `MigrationGuard`. With it, the API server refuses a Pod that needs a migration and that the webhook
//! has not seen, unless its revision is listed.

use kube::core::{Expression, SelectorExt};
use lifecycle_engine::{
    api::guard::{self, GuardRule, GuardSpec, KnownRevisions, LabelTest, MigrationGuard},
    k8s::workload::Workload,
    policy::{Matched, MergedStep, Policy},
};
use serde_json::json;

use super::{pass::Pass, source::Source};
use crate::{
    controllers::gates::jobs::keep_newest,
    runtime::write::{Subject, Write},
};

/// As many as a Deployment keeps by default, and its current one.
const KEPT_REVISIONS: usize = 11;
/// Keeps the object far below the size limit.
const KEPT_WORKLOADS: usize = 2000;

impl<'a> Pass<'a> {
    /// `is_wanted_fit` is false while the wanted revision needs a migration, even if some of its Pods have started.
    pub(super) fn judge_revisions(&mut self, source: &Source<'a>, own: &[MergedStep<'_>], is_wanted_fit: bool) {
        let mut verdicts = Vec::new();
        for revision in source.revisions() {
            let has_succeeded = |step: &MergedStep<'_>| {
                self.plan(source, revision, *step).is_ok_and(|plan| source.has_succeeded(&plan.job))
            };
            let has_started = self.state.cohorts(&source.workload, revision.hash).any(|cohort| cohort.started > 0);
            if revision.is_wanted && !is_wanted_fit {
                verdicts.push((revision.hash.to_owned(), false));
            } else if has_started || (!own.is_empty() && own.iter().all(has_succeeded)) {
                verdicts.push((revision.hash.to_owned(), true));
            }
        }
        self.verdicts.entry(source.workload.clone()).or_default().extend(verdicts);
    }

    pub(super) fn keep_guard(&mut self) {
        let state = self.state;
        let Some(stored) = state.guard.as_ref().filter(|_| state.exists) else { return };
        let is_guarded = |policy: &&std::sync::Arc<Policy>| {
            // A cluster policy would otherwise put a guard in every namespace.
            let is_used = policy.id.namespace.is_some()
                || state.rosters.values().any(|roster| roster.has_policy(&policy.id))
                || (!state.has_all_rosters
                    && stored.spec.rules.iter().any(|rule| rule.policy == policy.id.to_string()));
            policy.is_guarded()
                && policy.namespace_selector().matches(&state.labels)
                && !state.policies.leaves_alone(&state.name)
                && is_used
        };
        let enforcing: Vec<_> = state.policies.reaching(&state.name).filter(is_guarded).cloned().collect();
        let mut rules: Vec<_> = enforcing.iter().flat_map(|policy| self.rules_of(policy)).collect();
        rules.dedup();
        let subject =
            stored.version.as_ref().map(|it| Subject::version::<MigrationGuard>(&state.name, guard::NAME, it));
        if rules.is_empty() {
            return self.decision.writes.extend(subject.map(|subject| subject.delete()));
        }
        let spec = GuardSpec { rules, workloads: self.known_revisions(stored.spec.workloads.clone()) };
        let owners = self.policy_owners(&Matched { enforcing, auditing: Vec::new() });
        if (&spec, &owners) != (&stored.spec, &stored.owners) {
            let mut object = MigrationGuard::new(guard::NAME, spec);
            object.metadata.owner_references = Some(owners);
            let create = || Write::create::<MigrationGuard>(&state.name, json!(object));
            self.decision.writes.push(subject.map_or_else(create, |subject| subject.merge(json!(object))));
        }
    }

    fn rules_of(&self, policy: &Policy) -> Vec<GuardRule> {
        let Some(scope) = self.state.policies.webhook_scope.pods_in(&self.state.labels) else { return Vec::new() };
        let labels: Vec<_> = policy.selector().clone().into_iter().chain(scope).map(label_test).collect();
        let rule = |step: &lifecycle_engine::api::InitStep| GuardRule {
            policy: policy.id.to_string(),
            labels: labels.clone(),
            kinds: policy.spec.kinds.clone().unwrap_or_default(),
            container: step.from.clone().filter(|_| step.release.is_none()).unwrap_or_default(),
        };
        policy.migrations().map(rule).collect()
    }

    fn known_revisions(&self, mut all: Vec<KnownRevisions>) -> Vec<KnownRevisions> {
        let state = self.state;
        for (workload, verdicts) in &self.verdicts {
            let workload = workload.to_string();
            let at = all.iter().position(|it| it.workload == workload).unwrap_or_else(|| {
                all.push(KnownRevisions { workload, revisions: Vec::new() });
                all.len() - 1
            });
            let revisions = &mut all[at].revisions;
            revisions.retain(|hash| verdicts.get(hash) != Some(&false));
            let new = verdicts.iter().filter(|(hash, is_fit)| **is_fit && !revisions.contains(hash));
            revisions.extend(new.map(|(hash, _)| hash.clone()).collect::<Vec<_>>());
            keep_newest(revisions, KEPT_REVISIONS, |hash| !verdicts.contains_key(hash));
        }
        let exists =
            |workload: Workload| state.rosters.contains_key(&workload) || self.verdicts.contains_key(&workload);
        all.retain(|it| {
            !it.revisions.is_empty() && (!state.has_all_rosters || Workload::parse(&it.workload).is_some_and(exists))
        });
        keep_newest(&mut all, KEPT_WORKLOADS, |_| true);
        all
    }
}

fn label_test(expression: Expression) -> LabelTest {
    let (key, values, negated) = match expression {
        Expression::In(key, values) => (key, Vec::from_iter(values), false),
        Expression::NotIn(key, values) => (key, Vec::from_iter(values), true),
        Expression::Equal(key, value) => (key, vec![value], false),
        Expression::NotEqual(key, value) => (key, vec![value], true),
        Expression::Exists(key) => (key, Vec::new(), false),
        Expression::DoesNotExist(key) => (key, Vec::new(), true),
    };
    LabelTest { key, values, negated }
}
