//! A step that first applies just after its workload was changed. Helm applies custom resources last, so the first Pods
//! are admitted without it. No Pod then asks for the migration.

use lifecycle_engine::{
    api::record::{Migration, MigrationState},
    policy::MergedStep,
};

use super::{
    lineage::{Follower, Revision},
    pass::Pass,
    source::{Source, TOGETHER},
};
use crate::{
    controllers::{
        gates::{jobs::MigrationJob, live::has_passed},
        roster::Cohort,
    },
    runtime::events::Notice,
};

fn ran_for(entry: &Migration, revision: Revision<'_>) -> bool {
    entry.replica_set_created == revision.object.metadata.creation_timestamp
}

impl<'a> Pass<'a> {
    /// Before an older revision, the policy came first, and is meant for the next one.
    pub(super) fn is_young(&self, source: &Source<'a>, revision: Revision<'a>) -> bool {
        let is_inherited =
            self.state.inherited.contains(&source.workload) && revision.created() <= self.state.leading_since;
        !is_inherited && !has_passed(TOGETHER, revision.created(), self.now)
    }

    /// Whether the wanted revision's migration runs although no Pod asks for it.
    pub(super) fn is_owed(&self, source: &Source<'a>, revision: Revision<'a>, job: &MigrationJob) -> bool {
        let own = || source.runs.migrations.iter().filter(|it| it.policy == job.run.policy && ran_for(it, revision));
        let is_first = !own().any(|entry| entry.step == job.run.step)
            && (self.is_young(source, revision) || own().any(|entry| entry.started_early.is_some()));
        let is_active = revision.has_replicas && source.lineage.as_ref().is_some_and(|it| !it.is_paused());
        revision.is_wanted
            && is_active
            && (is_first || source.entry(job).is_some() || self.has_gated_pod(source, revision, job))
    }

    /// Whether the revision has run without the step, and goes on doing so until one of its own Pods asks for it.
    pub(super) fn predates_step(&self, source: &Source<'a>, revision: Revision<'a>, job: &MigrationJob) -> bool {
        let has_run = revision.is_serving || self.state.is_known_to_run(&source.workload, revision.hash);
        has_run && source.entry(job).is_none() && !self.is_owed(source, revision, job)
    }

    fn has_gated_pod(&self, source: &Source<'a>, revision: Revision<'a>, job: &MigrationJob) -> bool {
        let waiting = self.state.pods.iter().filter(|pod| !pod.steps.contains(&job.run.step));
        let mut revisions = waiting.filter_map(|pod| source.lineage.as_ref()?.revision_of(pod));
        revisions.any(|own| own.object.uid() == revision.object.uid())
    }

    pub(super) fn count_early_pods(
        &mut self,
        source: &Source<'a>,
        wanted: Revision<'a>,
        step: MergedStep<'_>,
        followers: &[Follower<'a>],
    ) {
        let Ok(job) = self.plan(source, wanted, step).map(|plan| plan.job) else { return };
        let is_first_run = |it: &&Migration| ran_for(it, wanted) && it.reruns.is_none() && !it.job.is_empty();
        let Some(entry) = source.entry(&job).filter(is_first_run).filter(|_| self.is_young(source, wanted)) else {
            return;
        };
        let is_early = |cohort: &&Cohort| match entry.state {
            MigrationState::Succeeded => {
                cohort.created <= entry.since.0 && cohort.stamp.entries().all(|(id, _)| id != *step.policy)
            }
            _ => !self.has_current(&cohort.stamp, step.policy),
        };
        let rosters = followers.iter().filter_map(|follower| self.state.rosters.get(&follower.workload));
        let of_followers = rosters.flat_map(|it| &it.cohorts).filter(|cohort| cohort.created >= wanted.created());
        let cohorts = self.state.cohorts(&source.workload, wanted.hash).chain(of_followers);
        let count: u32 = cohorts.filter(is_early).map(|cohort| cohort.started).sum();
        let Some(file) = self.decision.records.get_mut(&source.workload) else { return };
        if let Some(entry) =
            file.runs.migrations.iter_mut().find(|it| it.job == job.name && it.started_early.unwrap_or(0) < count)
        {
            entry.started_early = Some(count);
            let pods = if count == 1 { "Pod" } else { "Pods" };
            let note = format!(
                "{count} {pods} did not wait for the migration {}, because the policy {} did not have that step \
                 yet. To prevent this, apply the policy first, or label the Pod template managed-lifecycle.dev/requires-policy.",
                step.step.name, step.policy
            );
            file.notices.push(Notice::warning("StartedBeforeMigration", note));
        }
    }
}
