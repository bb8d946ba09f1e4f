//! An old revision migrates after a newer one only if the workload has gone back to it, and its schema is in doubt.

use std::collections::BTreeSet;

use lifecycle_engine::api::record::{Migration, MigrationState};

use super::{
    lineage::Revision,
    pass::{Demand, Pass},
    source::{Source, StepName},
};
use crate::controllers::gates::{jobs::MigrationJob, objects::JobState};

/// How far the migrations of newer revisions have come. The greatest counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Newer {
    NotBegun,
    /// It has succeeded with the image of an older revision, so the schema is still that of the older code.
    WentBack,
    /// It has failed, or has stopped halfway.
    Failed,
    Running,
    Succeeded,
}

/// What the Pods of a revision may do, while their own migration has not succeeded.
pub enum Turn {
    Migrate,
    /// With the reason.
    Start(&'static str),
    Wait(&'static str),
    /// They stay gated until their controller has replaced them.
    GiveWay,
}

impl Pass<'_> {
    pub(super) fn turn_of(
        &self,
        source: &Source<'_>,
        revision: Revision<'_>,
        own: &MigrationJob,
        demand: Demand,
    ) -> Turn {
        // A newer revision has begun with any step of the policy, but only this step's success replaces this step.
        let is_other =
            |it: &&Migration| it.policy == own.run.policy && it.step != own.run.step && it.after_rollout.is_none();
        let others: BTreeSet<_> = source.runs.migrations.iter().filter(is_other).map(|entry| &entry.step).collect();
        let others = others.into_iter().map(|step| match self.newer_runs(source, revision, own, step) {
            Newer::Succeeded => Newer::Failed,
            other => other,
        });
        let has_run = revision.is_serving || self.state.is_known_to_run(&source.workload, revision.hash);
        let has_only_failed = !has_run && source.entry(own).is_some_and(|it| it.state == MigrationState::Failed);
        match others.fold(self.newer_runs(source, revision, own, &own.run.step), Newer::max) {
            Newer::NotBegun => Turn::Migrate,
            // The newer revision may be a fix, but also an older version that is new to this workload.
            Newer::Succeeded if has_only_failed && revision.is_wanted => Turn::Migrate,
            Newer::Succeeded if has_only_failed && demand == Demand::OwnPod => Turn::GiveWay,
            Newer::Succeeded => Turn::Start("a newer revision has been migrated"),
            _ if revision.is_serving => Turn::Start("it is already serving, and a newer revision has begun to migrate"),
            Newer::Failed | Newer::WentBack if revision.is_wanted => Turn::Migrate,
            Newer::WentBack => Turn::Wait("ran with an older image"),
            Newer::Failed => Turn::Wait("has not succeeded"),
            Newer::Running => Turn::Wait("is running"),
        }
    }

    fn newer_runs(&self, source: &Source<'_>, revision: Revision<'_>, own: &MigrationJob, step: &str) -> Newer {
        let (created, place) = (revision.created(), revision.age_order());
        let name = StepName { policy: &own.run.policy, step };
        let jobs =
            source.revisions().filter_map(|it| Some((it.age_order(), self.plan_by_name(source, it, name).ok()?.job)));
        let jobs: Vec<_> = jobs.collect();
        // The record outlasts the revision, and a change of the step.
        let recorded = || {
            let entries = source.runs.migrations.iter().filter(|it| it.policy == own.run.policy && it.step == step);
            entries.filter_map(|entry| Some((entry.replica_set_created.as_ref()?.0, entry)))
        };
        let went_back = |image: &str| {
            let with_image = || jobs.iter().filter(|(_, it)| it.run.image == image).map(|(age, _)| *age);
            let was_run_earlier = recorded().any(|(ran_for, entry)| ran_for < created && entry.image == image);
            (was_run_earlier || with_image().any(|other| other < place)) && with_image().all(|other| other != place)
        };
        let mut successes =
            recorded().filter(|(ran_for, it)| *ran_for > created && it.state == MigrationState::Succeeded);
        if successes.any(|(_, entry)| !went_back(&entry.image)) {
            return Newer::Succeeded;
        }
        let (older, newer): (Vec<_>, Vec<_>) = jobs.iter().partition(|(age, _)| *age <= place);
        let each = newer.into_iter().filter_map(|(_, job)| {
            let entry = source.entry(job);
            // A newer revision can have the same run as an older one, for which it was made.
            let is_newer = match entry.and_then(|entry| entry.replica_set_created.as_ref()) {
                Some(ran_for) if ran_for.0 != created => ran_for.0 > created,
                _ => older.iter().all(|(_, older)| !older.run.is_same(&job.run)),
            };
            let view = self.state.jobs.find(&job.name).map(|view| &view.state);
            (is_newer && !job.run.is_same(&own.run)).then(|| match (entry.map(|entry| entry.state), view) {
                (Some(MigrationState::Succeeded), _) if went_back(&job.run.image) => Newer::WentBack,
                (Some(MigrationState::Succeeded), _) => Newer::Succeeded,
                (_, Some(JobState::Failed { .. })) | (Some(MigrationState::Failed | MigrationState::Running), None) => {
                    Newer::Failed
                }
                (_, Some(_)) => Newer::Running,
                (Some(MigrationState::Blocked) | None, None) => Newer::NotBegun,
            })
        });
        each.max().unwrap_or(Newer::NotBegun)
    }
}
