//! What to record of each migration Job, whether or not a Pod still waits for it.

use std::time::Duration;

use lifecycle_engine::api::record::{Migration, MigrationState};
use serde_json::json;

use super::{
    pass::{POLL, Pass},
    source::Source,
};
use crate::{
    cluster::{Pod, objects::Job},
    controllers::gates::{
        jobs::{INTERRUPTED, MigrationJob, Progress, RECORDED_ANNOTATION, lock_of},
        live::{Undecided, has_passed},
        objects::{JobState, JobView},
    },
    runtime::write::{Subject, Write},
};

/// How long a successful Job stays, for its logs. A failed Job stays, because deleting it is a retry.
const SUCCESS_TTL_SECONDS: u32 = 86_400;
/// How much later one sign of a Pod's end may be seen than another.
const LAG: Duration = Duration::from_secs(10);

/// A Job's progress, and a write to make once that is recorded.
type Finding = (Progress, Option<Write>);

impl<'a> Pass<'a> {
    pub(super) fn record_migration_jobs(&mut self) {
        for view in self.state.jobs.all().filter(|view| !view.is_recorded) {
            let Some(job) = view.migration.as_deref() else { continue };
            self.attempt(|pass| {
                let source = pass.source(&job.workload())?;
                if source.lineage.as_ref().is_some_and(|lineage| lineage.owner.uid == job.owner.uid) {
                    pass.record_job(&source, job, view)?;
                } else if view.is_complete() {
                    pass.decision.orphaned_jobs.push(job.name.clone());
                }
                Ok(())
            });
        }
    }

    /// Returns the Job's progress, unless it is not known yet, or its record can't be read and so must not be written.
    pub(super) fn record_job(
        &mut self,
        source: &Source<'a>,
        job: &MigrationJob,
        view: &JobView,
    ) -> Result<Option<Progress>, Undecided> {
        // A rerun has an entry of its own.
        let known = source.entry(job).filter(|entry| entry.job == job.name).map(Progress::from);
        if known.is_none() && source.stored.may_hide(&job.run) {
            return Ok(None);
        }
        let Some((progress, then)) = self.progress(job, view, known.as_ref())? else { return Ok(None) };
        let job_patch = (view.is_finished() && !view.is_recorded && self.state.settings.jobs).then(|| {
            // With the UID, a retry of the same name rejects the patch.
            let mut patch = json!({"metadata": {"uid": view.uid, "annotations": {RECORDED_ANNOTATION: "true"}}});
            if progress.state == MigrationState::Succeeded {
                patch["spec"]["ttlSecondsAfterFinished"] = SUCCESS_TTL_SECONDS.into();
            } else if progress.state == MigrationState::Running {
                // Kubernetes deletes the Job, and then it is created again.
                patch["spec"]["ttlSecondsAfterFinished"] = 0.into();
                patch["metadata"]["annotations"][RECORDED_ANNOTATION] = INTERRUPTED.into();
            }
            patch
        });
        let is_remembered = self.state.jobs.unrecorded.contains_key(&job.name);
        if known.as_ref() != Some(&progress) || job_patch.is_some() || then.is_some() || is_remembered {
            let outcome = self.decision.note_outcome(job, progress.clone());
            (outcome.job_patch, outcome.then, outcome.has_ended) = (job_patch, then, view.is_finished());
        }
        Ok(Some(progress))
    }

    fn progress(
        &mut self,
        job: &MigrationJob,
        view: &JobView,
        known: Option<&Progress>,
    ) -> Result<Option<Finding>, Undecided> {
        let known_as = |state| known.filter(|known| known.state == state).cloned();
        let again = |why: &str| Progress { state: MigrationState::Running, message: Some(why.to_owned()) };
        let stopped = "its Pod was stopped before the step had ended";
        let pods = || self.state.live.job_pods(&view.uid);
        let progress = match &view.state {
            _ if view.is_finished() && known_as(MigrationState::Succeeded).is_some() => Progress::SUCCEEDED,
            JobState::Complete => match self.ran_to_its_end(view)? {
                Some(true) => Progress::SUCCEEDED,
                Some(false) => again(stopped),
                None if view.completed.is_some_and(|at| !has_passed(LAG, at, self.now)) => {
                    self.decision.recheck_in(POLL);
                    return Ok(None);
                }
                None => again("its Pod was deleted before the operator saw how the step had ended"),
            },
            JobState::Interrupted => known_as(MigrationState::Running).unwrap_or_else(|| again(stopped)),
            JobState::Running => return self.progress_of_pod(job, view, known).map(Some),
            JobState::Stopping => {
                self.decision.recheck_in(POLL);
                let overdue = pods()?.iter().find_map(|pod| pod.if_overdue(self.now - LAG));
                overdue.map_or(known_as(MigrationState::Blocked).unwrap_or(Progress::RUNNING), |pod| {
                    Progress::blocked(format!(
                        "its Pod {pod} has not stopped, and may still run on a node that is lost. If the node is off, \
                         delete the Node, or give it the taint node.kubernetes.io/out-of-service:NoExecute"
                    ))
                })
            }
            JobState::Pending => {
                self.decision.recheck_in(POLL);
                let refusal = self.state.live.job_refusal(&view.uid)?.as_ref();
                let blocked = refusal.map(|why| Progress::blocked(format!("its Job cannot create a Pod: {why}")));
                return Ok(Some((blocked.unwrap_or(Progress::RUNNING), self.end_if_late(job, view))));
            }
            JobState::Failed { .. } if known_as(MigrationState::Failed).is_some() => {
                return Ok(known.cloned().map(|it| (it, None)));
            }
            JobState::Failed { .. } if !view.is_recorded && pods()?.iter().any(Pod::was_lost) => {
                again("its node restarted before the step had ended")
            }
            JobState::Failed { reason }
                if reason != "DeadlineExceeded" && self.ran_to_its_end(view)? == Some(false) =>
            {
                again(stopped)
            }
            JobState::Failed { reason } => {
                let has_timed_out = pods()?.iter().any(|pod| pod.status.reason == "DeadlineExceeded");
                let late = "it did not end within its deadline, the step's timeoutSeconds";
                let cause = match known_as(MigrationState::Blocked).and_then(|it| it.message) {
                    Some(why) if has_timed_out || reason == "DeadlineExceeded" => {
                        format!("its deadline passed while {why}")
                    }
                    _ if has_timed_out => format!("{late}; see `kubectl logs job/{}`", job.name),
                    _ if reason == "DeadlineExceeded" && view.start_by.is_some() => {
                        "its Pod was not scheduled within its deadline, the step's timeoutSeconds".to_owned()
                    }
                    _ if reason == "DeadlineExceeded" => late.to_owned(),
                    _ => (pods()?.iter().find_map(|pod| pod.failed_container(&job.run.step, &job.name)))
                        .unwrap_or_else(|| format!("its Job ended with {reason}")),
                };
                Progress::failed(&cause, self.now)
            }
        };
        Ok(Some((progress, None)))
    }

    fn progress_of_pod(
        &mut self,
        job: &MigrationJob,
        view: &JobView,
        known: Option<&Progress>,
    ) -> Result<Finding, Undecided> {
        let (step, pods) = (&job.run.step, self.state.live.job_pods(&view.uid)?);
        let Some(pod) = pods.iter().find(|pod| pod.is_live()) else {
            // If it has had one, the Job is about to say how that has ended, or to create another.
            return Ok(match known.filter(|_| !pods.is_empty()) {
                Some(known) => (known.clone(), None),
                None => (Progress::RUNNING, self.end_if_late(job, view).filter(|_| pods.is_empty())),
            });
        };
        if pod.status.start_time.is_none() {
            return Ok((Progress::RUNNING, self.end_if_late(job, view)));
        }
        let Some(end) = pod.end_of(step) else {
            return Ok((pod.why_not_starting(step).map_or(Progress::RUNNING, Progress::blocked), None));
        };
        // Another webhook may have added a container that never exits. Sidecars are stopped without our help.
        let has_others = pod.status.container_statuses.len() > 1;
        let is_stuck = has_others && end.finished_at.is_some_and(|at| has_passed(LAG, at.into(), self.now));
        if has_others {
            self.decision.recheck_in(POLL);
        }
        let progress = match pod.failed_container(step, &job.name).filter(|_| end.exit_code != 0) {
            Some(cause) => known
                .filter(|it| it.state == MigrationState::Failed)
                .cloned()
                .unwrap_or(Progress::failed(&cause, self.now)),
            None if is_stuck => Progress::SUCCEEDED,
            None => Progress::RUNNING,
        };
        Ok((progress, is_stuck.then(|| pod.stop())))
    }

    /// A Job whose Pod never reaches a kubelet would keep its lock for ever.
    fn end_if_late(&mut self, job: &MigrationJob, view: &JobView) -> Option<Write> {
        if let Ok(left) = Duration::try_from(view.start_by?.duration_since(self.now)) {
            self.decision.recheck_in(left.max(POLL));
            return None;
        }
        Some(
            Subject::uid::<Job>(&self.state.name, &job.name, &view.uid)
                .merge(json!({"spec": {"activeDeadlineSeconds": 1}})),
        )
    }

    /// For a Job that has ended. `None` if its Pod has not been seen.
    fn ran_to_its_end(&self, view: &JobView) -> Result<Option<bool>, Undecided> {
        match self.state.jobs.ran_to_end.get(&view.uid) {
            _ if view.is_recorded => Ok(Some(true)),
            Some(seen) => Ok(Some(*seen)),
            None => Ok(self.state.live.job_pods(&view.uid)?.iter().filter_map(Pod::ran_to_its_end).max()),
        }
    }

    /// Ends the entries whose Job has been deleted, and is not going to be created again. Also those that have come from
    /// an old copy in the report, and whose Job has ended since.
    pub(super) fn close_abandoned(&mut self, source: &Source<'a>) -> Result<(), Undecided> {
        let mut gone = Vec::new();
        let state = self.state;
        let is_open = |it: &&Migration| matches!(it.state, MigrationState::Running | MigrationState::Blocked);
        for entry in source.runs.migrations.iter().filter(is_open) {
            if let Some(view) = state.jobs.find(&entry.job) {
                if let Some(job) = view.migration.as_deref().filter(|_| view.is_recorded) {
                    self.record_job(source, job, view)?;
                }
            } else if !self.coming_jobs.contains(&entry.job)
                && !self.state.live.lock_users(lock_of(&entry.policy))?.all.contains(&entry.job)
            {
                gone.push(entry);
            }
        }
        let Some(file) = self.decision.records.get_mut(&source.workload) else { return Ok(()) };
        // One that was blocked has done nothing, so it holds back no older revision.
        file.runs.migrations.retain(|entry| entry.state != MigrationState::Blocked || !gone.contains(&entry));
        for entry in file.runs.migrations.iter_mut().filter(|entry| gone.iter().any(|it| it.job == entry.job)) {
            let Progress { state, message } = Progress::failed("its Job was deleted before it had ended", self.now);
            (entry.state, entry.message, entry.since.0) = (state, message, self.now);
        }
        Ok(())
    }
}
