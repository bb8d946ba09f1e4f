//! The decision about one namespace: a pure function of its state and the time.

mod after;
mod awaited;
mod conditions;
mod decision;
mod early;
mod followers;
mod guard;
mod lineage;
mod migrations;
mod order;
mod outcomes;
mod own_pods;
mod pass;
mod policies;
mod releases;
mod requests;
mod runs;
mod source;
mod start;
mod survey;
#[cfg(test)]
mod tests;
mod upgrade;
mod waits;

use jiff::Timestamp;

use self::pass::{Gate, Pass};
pub use self::{
    awaited::{policies_awaiting, set_completed},
    decision::{AwaitedUpdate, Decision, Outcome, Start},
};
use super::{live::Undecided, objects::GatedPod, state::NamespaceState};

pub fn decide(state: &NamespaceState, now: Timestamp) -> Decision {
    let mut pass = Pass::new(state, now);
    pass.record_migration_jobs();
    pass.record_awaited_jobs();
    for pod in &state.pods {
        pass.attempt(|pass| pass.judge(pod).map(|gate| pass.conclude(pod, gate)));
    }
    pass.survey_all();
    pass.keep_guard();
    pass.decision
}

impl Pass<'_> {
    /// A Pod is judged by the current policies, so removing a wait releases its Pods. Removing a migration does not.
    fn judge(&mut self, pod: &GatedPod) -> Result<Gate, Undecided> {
        let matched = self.matching(&pod.member.labels, &pod.workload().kind);
        let policy = matched.merged();
        self.check_stamp(pod, &matched)?
            .and_then(|| Ok(self.check_removed(pod, &policy)))?
            .and_then(|| Ok(policies::check_understood(pod, &policy)))?
            .and_then(|| {
                let gate = self.check_waits(pod, &policy)?.and_then(|| self.check_migrations(pod, &policy))?;
                if !matches!(gate, Gate::Open) {
                    self.note_new_migrations(pod, &policy);
                }
                Ok(gate)
            })
    }

    fn conclude(&mut self, pod: &GatedPod, gate: Gate) {
        let revision = pod.template_hash().map(|hash| (pod.workload(), hash.to_owned()));
        self.decision.events.extend(gate.notice().map(|notice| (pod.reference.clone(), notice.clone())));
        if let Gate::Migrating(_, migration) = &gate {
            self.decision.note_awaited(pod.workload(), migration);
        }
        if !matches!(gate, Gate::Open) {
            return self.held.extend(revision.map(|revision| (revision, gate)));
        }
        self.decision.release.push(pod.clone());
        if let Some((workload, hash)) = revision.filter(|_| !pod.awaits.is_empty()) {
            self.verdicts.entry(workload).or_default().insert(hash, true);
        }
    }
}
