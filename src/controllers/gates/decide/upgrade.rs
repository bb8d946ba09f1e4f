//! What older versions have left, so that an upgrade runs no migration.
//!
//! They recorded less of a run. Such a record covers the revisions that existed before this version took over, and is
//! then given their hashes. They also ran some steps in every Pod, and recorded nothing of those.

use std::collections::BTreeSet;

use lifecycle_engine::api::record::{Migration, MigrationState};

use super::{
    pass::Pass,
    source::{Source, StepName},
};
use crate::controllers::gates::{
    jobs::{MigrationJob, Progress, Run},
    live::Undecided,
};

impl Pass<'_> {
    pub(super) fn take_over_older_runs(&self, source: &mut Source<'_>) -> Result<(), Undecided> {
        let uid = source.lineage.as_ref().map(|lineage| lineage.owner.uid.clone());
        let unrecorded =
            self.state.jobs.all().filter(|view| !view.is_recorded).filter_map(|it| it.migration.as_deref());
        for job in unrecorded.filter(|job| job.run.contents.is_none() && Some(&job.owner.uid) == uid.as_ref()) {
            if source.entry(job).is_none() && !source.stored.may_hide(&job.run) {
                job.note(&mut source.runs.migrations, &Progress::RUNNING, self.state.leading_since);
            }
        }
        source.runs.migrations = source.runs.migrations.iter().map(|entry| self.completed(source, entry)).collect();
        self.take_serving_as_migrated(source)
    }

    /// It is written down while those revisions exist, and before another leader takes newer ones for old.
    fn completed(&self, source: &Source<'_>, entry: &Migration) -> Migration {
        let took_over = entry.since.0.max(self.state.leading_since);
        let name = StepName { policy: &entry.policy, step: &entry.step };
        let earlier = source.revisions().filter(|it| entry.contents.is_none() && it.created() <= took_over);
        let has_volumes = |run: &Run| entry.volumes.iter().all(|all| run.volumes.iter().any(|it| all.contains(it)));
        let runs = earlier.filter_map(|revision| Some(self.plan_by_name(source, revision, name).ok()?.job.run));
        let runs: Vec<_> = runs.filter(|run| run.has_revision_of(entry) && has_volumes(run)).collect();
        let all =
            |hash: fn(&Run) -> Option<String>| Vec::from_iter(runs.iter().filter_map(hash).collect::<BTreeSet<_>>());
        if runs.is_empty() {
            return entry.clone();
        }
        let volumes = entry.volumes.clone().or_else(|| Some(all(|run| run.volumes.clone())));
        Migration { volumes, contents: Some(all(|run| run.contents.clone())), ..entry.clone() }
    }

    fn take_serving_as_migrated(&self, source: &mut Source<'_>) -> Result<(), Undecided> {
        let state = self.state;
        if !state.inherited.contains(&source.workload) {
            return Ok(());
        } else if !state.has_all_rosters && !state.rosters.contains_key(&source.workload) {
            return Err(Undecided::CacheIsBehind("Pods"));
        }
        for revision in source.revisions().collect::<Vec<_>>() {
            let matched = self.matched_by(source, revision);
            for step in matched.merged().migrations().filter(|it| it.step.followed_by(&source.workload).is_none()) {
                let was_serving = state.cohorts(&source.workload, revision.hash).any(|cohort| {
                    cohort.is_serving
                        && cohort.created <= state.leading_since
                        && self.has_current(&cohort.stamp, step.policy)
                });
                if let Some(plan) =
                    self.plan(source, revision, step).ok().filter(|it| was_serving && it.in_pod.is_none())
                    && source.entry(&plan.job).is_none()
                    && !source.stored.may_hide(&plan.job.run)
                {
                    let message = Some("it was serving under this step before the operator was upgraded".to_owned());
                    let taken = Progress { state: MigrationState::Succeeded, message };
                    MigrationJob { name: String::new(), ..plan.job }.note(
                        &mut source.runs.migrations,
                        &taken,
                        self.now,
                    );
                }
            }
        }
        Ok(())
    }
}
