//! What to record of each migration Job, whether or not a Pod still waits for it.

use kube::ResourceExt;
use lifecycle_engine::{
    api::record::{Migration, MigrationState},
    status::PodStatus,
    workload::Workload,
};
use serde_json::{Value, json};

use super::{POLL, Pass};
use crate::gates::{
    jobs::{MigrationJob, Progress, RECORDED_ANNOTATION},
    record::UnreadableEntry,
    state::Undecided,
    views::{JobState, JobView},
};

/// How long a successful Job stays, for its logs. A failed Job stays, because deleting it is a retry.
const SUCCESS_TTL_SECONDS: u32 = 86_400;

#[derive(Debug)]
pub struct Outcome {
    pub job: MigrationJob,
    pub progress: Progress,
    /// The merge patch for the Job, to be sent once its end is recorded.
    pub job_patch: Option<Value>,
}

impl Pass<'_> {
    pub(super) fn record_migration_jobs(&mut self) {
        let jobs = &self.state.jobs;
        let existing = jobs.existing.iter().filter(|(name, _)| !jobs.unrecorded.contains_key(*name));
        for (_, view) in existing.chain(&jobs.unrecorded).filter(|(_, view)| !view.is_recorded) {
            let undecided = view.migration.as_ref().and_then(|job| self.record_if_owned(job, view).err());
            self.decision.undecided.extend(undecided);
        }
    }

    fn record_if_owned(&mut self, job: &MigrationJob, view: &JobView) -> Result<(), Undecided> {
        let owner = self.state.live.deployment(&job.deployment.name)?;
        if owner.and_then(ResourceExt::uid).as_ref() == Some(&job.deployment.uid) {
            self.record_job(job, view)?;
        } else if view.is_complete() {
            self.decision.orphaned_jobs.push(job.name());
        }
        Ok(())
    }

    /// The entry for this run in its Deployment's report. The report is never cached: that could start a Job twice.
    pub(super) fn recorded(&self, job: &MigrationJob) -> Result<Result<Option<Migration>, UnreadableEntry>, Undecided> {
        let name = Workload::new(&job.deployment.kind, &job.deployment.name).report_name();
        let Some(report) = self.state.live.report(&name)? else { return Ok(Ok(None)) };
        // The garbage collector is about to delete such a report.
        if report.owner_references().iter().any(|it| it.kind == job.deployment.kind && it.uid != job.deployment.uid) {
            return Err(Undecided::EarlierReport(name));
        }
        Ok(report.status.gates.entry(&job.run))
    }

    /// Returns the Job's progress, unless its record can't be read and so must not be written.
    pub(super) fn record_job(&mut self, job: &MigrationJob, view: &JobView) -> Result<Option<Progress>, Undecided> {
        let Ok(known) = self.recorded(job)?.map(|entry| entry.map(Progress::from)) else { return Ok(None) };
        let progress = self.progress(job, view, known.as_ref())?;
        let job_patch = (view.is_finished() && !view.is_recorded && self.state.settings.jobs).then(|| {
            // With the UID, a retry of the same name rejects the patch.
            let mut patch = json!({"metadata": {"uid": view.uid, "annotations": {RECORDED_ANNOTATION: "true"}}});
            if view.is_complete() {
                patch["spec"]["ttlSecondsAfterFinished"] = SUCCESS_TTL_SECONDS.into();
            }
            patch
        });
        let is_remembered = self.state.jobs.unrecorded.contains_key(&job.name());
        if known.as_ref() != Some(&progress) || job_patch.is_some() || is_remembered {
            self.decision
                .outcomes
                .insert(job.name(), Outcome { job: job.clone(), progress: progress.clone(), job_patch });
        }
        Ok(Some(progress))
    }

    fn progress(
        &mut self,
        job: &MigrationJob,
        view: &JobView,
        known: Option<&Progress>,
    ) -> Result<Progress, Undecided> {
        let known_as = |state| known.filter(|known| known.state == state);
        Ok(match &view.state {
            JobState::Complete => Progress { state: MigrationState::Succeeded, message: None },
            JobState::Running => Progress::RUNNING,
            JobState::Pending => {
                self.decision.recheck_in(POLL);
                let refusal = self.state.live.job_refusal(&view.uid)?;
                refusal
                    .map_or(Progress::RUNNING, |why| Progress::blocked(format!("its Job cannot create a Pod: {why}")))
            }
            JobState::Failed { reason } => {
                if let Some(failure) = known_as(MigrationState::Failed) {
                    return Ok(failure.clone());
                }
                let cause = if reason != "DeadlineExceeded" {
                    failed_container(job, self.state.live.job_pods(&view.uid)?)
                        .unwrap_or_else(|| format!("its Job ended with {reason}"))
                } else if let Some(why) = known_as(MigrationState::Blocked).and_then(|it| it.message.as_ref()) {
                    format!("its deadline passed while {why}")
                } else {
                    "it did not end within its deadline, the step's timeoutSeconds".to_owned()
                };
                // With the time in it, a retry that fails in the same way gets an Event of its own.
                Progress { state: MigrationState::Failed, message: Some(format!("at {:.0}: {cause}", self.now)) }
            }
        })
    }
}

/// Names the exit code, never the output, which may contain secrets.
fn failed_container(job: &MigrationJob, pods: &[PodStatus]) -> Option<String> {
    // Sidecars end with an error code when they are stopped, so the step itself comes first.
    let mut containers = pods.iter().flat_map(|pod| pod.container_statuses.iter().chain(&pod.init_container_statuses));
    containers.find_map(|container| {
        let end = container.state.terminated.as_ref().filter(|end| end.exit_code != 0)?;
        let (name, code, reason, job) = (&container.name, end.exit_code, end.reason(), job.name());
        Some(format!("{name} exited with code {code} ({reason}); see `kubectl logs job/{job} -c {name}`"))
    })
}
