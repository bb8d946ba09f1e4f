//! What users have asked of the wanted revision since the last pass: a rerun, or a new step after the rollout.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::ResourceExt;
use lifecycle_engine::{
    api::{
        InitStep,
        record::{MigrationState, SeenStep},
        report::StepStatus,
    },
    base::{digest, names},
    policy::MergedStep,
};
use serde_json::json;

use super::{pass::Pass, source::Source};
use crate::{
    controllers::gates::jobs::{Progress, keep_newest},
    runtime::events::Notice,
};

const KEPT_STEPS: usize = 32;

impl Pass<'_> {
    /// Returns the Events for the workload, to be published once the record is written.
    pub(super) fn take_requests(&self, source: &mut Source<'_>) -> Vec<Notice> {
        let Some(wanted) = source.wanted() else { return Vec::new() };
        let (matched, workload) = (self.matched_by(source, wanted), source.workload.clone());
        let policy = matched.merged();
        let is_own = |it: &MergedStep<'_>| it.step.followed_by(&workload).is_none();
        for step in policy.after.iter().copied().filter(is_own) {
            let InitStep { from, image, command, args, env, .. } = step.step;
            let (id, hash) = (step.id(), digest::of_json(json!([from, image, command, args, env])));
            let seen = &mut source.runs.after_steps;
            if !seen.iter().any(|it| it.step == id && it.hash == hash) {
                seen.retain(|it| it.step != id);
                seen.push(SeenStep { step: id, hash, since: Time(self.now) });
                keep_newest(seen, KEPT_STEPS, |_| true);
            }
        }

        let Some(asked) = source.report.and_then(|it| it.annotations().get(names::RERUN)) else { return Vec::new() };
        let mut notices = Vec::new();
        for step in policy.migrations().chain(policy.after.iter().copied()).filter(is_own) {
            let Ok(mut job) = self.plan(source, wanted, step).map(|plan| plan.job) else { continue };
            let entry = source.entry(&job);
            let last =
                StepStatus { name: job.run.step.clone(), job: entry.map(|it| it.job.clone()), ..StepStatus::default() };
            let has_ended =
                entry.is_none_or(|it| matches!(it.state, MigrationState::Succeeded | MigrationState::Failed));
            if has_ended && asked.split(',').any(|it| it == last.rerun_request(wanted.hash)) {
                job.run.reruns = Some(job.run.reruns.unwrap_or(0).saturating_add(1));
                [_, _, job.name] = job.run.job_names(&job.owner);
                job.note(&mut source.runs.migrations, &Progress::RUNNING, self.now);
                let note =
                    format!("The {} runs again as the Job {}, because that was requested.", job.run.title(), job.name);
                notices.push(Notice::normal("Rerun", note));
            }
        }
        notices
    }
}
