//! Whether the policies that this replica has are good enough to judge a Pod by.

use lifecycle_engine::{
    api::{Dependency, InitStep},
    base::digest,
    k8s::workload::owner::is_object_name,
    policy::{Matched, Merged, PolicyId, required_policies},
};
use serde_json::json;

use super::{
    lineage::may_have_revisions,
    pass::{Gate, Pass},
};
use crate::{
    cluster::PolicyVersion,
    controllers::gates::{live::Undecided, objects::GatedPod},
    runtime::events::Notice,
};

impl Pass<'_> {
    /// The Pod may have been gated under other policies than these. Either they have changed since, or the replica that
    /// admitted the Pod had newer caches, and then releasing the Pod would skip its migration.
    pub(super) fn check_stamp(&self, pod: &GatedPod, matched: &Matched) -> Result<Gate, Undecided> {
        for (id, hash) in pod.stamp.entries() {
            // Anyone who may edit the Pod can write its stamp.
            let could_apply = is_object_name(&id.name) && id.namespace.as_ref().is_none_or(|it| *it == self.state.name);
            if !could_apply || matched.enforcing.iter().any(|policy| policy.id == id && policy.hash == hash) {
                continue;
            }
            if let Some(Err(error)) = self.state.stored_policies.get(&id).map(|stored| &stored.policy) {
                let note = format!(
                    "The policy {id} cannot be used: {error}. The Pod stays gated until the policy is fixed or deleted."
                );
                return Ok(Gate::closed(Notice::warning("PolicyInvalid", note)));
            }
            self.confirm_cache(&id)?;
        }
        Ok(Gate::Open)
    }

    /// Deleting a policy or a step must not start new code on an old schema.
    pub(super) fn check_removed(&self, pod: &GatedPod, policy: &Merged<'_>) -> Gate {
        let state = self.state;
        let is_missing = |name: &&str| state.policies.reaching(&state.name).all(|policy| policy.id.name != *name);
        let current = at_gate(pod, policy);
        // A step that has taken the place of a removed one decides instead.
        let is_gone = |id: &&String| policy.migrations().all(|step| step.id() != **id);
        let removed = pod.awaits.iter().find(is_gone).filter(|_| current.iter().all(|it| pod.awaits.contains(it)));
        let has_run = || pod.template_hash().is_some_and(|hash| state.is_known_to_run(&pod.workload(), hash));
        let note = if let Some(name) = required_policies(&pod.member.labels).into_iter().find(is_missing) {
            format!(
                "The Pod stays gated, because it requires the policy {name}, which is not loaded. Apply the policy. Or \
                 remove the label that requires it from the Pod template."
            )
        } else if let Some(step) = removed.filter(|_| !has_run()) {
            format!(
                "The Pod stays gated, because the migration {step} was removed before the Pod was released. Apply it again. \
                 Or, if the schema is right for this Pod, delete the Pod: its replacement does not wait."
            )
        } else {
            return Gate::Open;
        };
        Gate::closed(Notice::warning("MigrationRemoved", note))
    }

    /// For a Pod that stays gated, and was admitted before one of its migrations applied, or by an older version.
    pub(super) fn note_new_migrations(&mut self, pod: &GatedPod, policy: &Merged<'_>) {
        let current = at_gate(pod, policy);
        if current.iter().any(|step| !pod.awaits.contains(step)) && !self.decision.fail.contains_key(pod.name()) {
            self.decision.writes.push(pod.set_awaits(&current));
        }
    }

    fn confirm_cache(&self, id: &PolicyId) -> Result<(), Undecided> {
        let state = self.state;
        if id.namespace.is_none() && *state.live.namespace_labels(())? != *state.labels {
            return Err(Undecided::CacheIsBehind("namespaces"));
        }
        let stored = state.stored_policies.get(id);
        let version = stored.map(|stored| PolicyVersion { uid: stored.uid.clone(), generation: stored.generation });
        // The set that Pods are matched against is built from the cache a moment later.
        let [in_use, cached] = [state.policies.get(id), stored.and_then(|stored| stored.policy.as_ref().ok())]
            .map(|policy| policy.map(|policy| (&policy.spec, &policy.not_understood)));
        if *state.live.policy_version(id.clone())? == version && in_use == cached {
            Ok(())
        } else {
            Err(Undecided::CacheIsBehind("policies"))
        }
    }
}

fn at_gate(pod: &GatedPod, policy: &Merged<'_>) -> Vec<String> {
    policy.migrations().filter(|it| !pod.steps.contains(&it.step.name)).map(|it| it.id()).collect()
}

/// No Pod passes a wait or step that this version does not understand, or that the version that admitted it did not.
pub(super) fn check_understood(pod: &GatedPod, policy: &Merged<'_>) -> Gate {
    let note = if let Some(unknown) = policy.with_unknown_init() {
        format!(
            "The policy {} has a wait or init step that this version of the operator does not understand ({}). The Pod \
             stays gated until the operator is upgraded or the policy is changed.",
            unknown.id,
            unknown.not_understood.parts.join(", ")
        )
    } else if lacks_init_container(pod, policy) {
        "An older version of the operator admitted this Pod without a wait or init step that it did not understand. It \
         cannot be added now. Delete the Pod, so that it is created again."
            .to_owned()
    } else {
        return Gate::Open;
    };
    Gate::closed(Notice::warning("PolicyNotUnderstood", note))
}

/// What happens at the gate can still be done for such a Pod. What runs inside the Pod can't.
fn lacks_init_container(pod: &GatedPod, policy: &Merged<'_>) -> bool {
    if pod.not_understood.is_empty() {
        return false;
    }
    let workload = pod.workload();
    let is_at_gate = |step: &InitStep| {
        (step.is_migration() && may_have_revisions(&workload)) || step.followed_by(&workload).is_some()
    };
    let waits = policy.waits.iter().filter(|(dependency, _)| matches!(dependency, Dependency::Network(_)));
    let steps = policy.steps.iter().filter(|merged| !is_at_gate(merged.step));
    let entries = waits.map(|(_, wait)| json!(wait)).chain(steps.map(|merged| json!(merged.step)));
    entries.map(digest::of_json).any(|hash| pod.not_understood.contains(&hash))
}
