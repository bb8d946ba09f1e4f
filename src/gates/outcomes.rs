//! Keeps the state of each migration Job in its Deployment's report.

use std::{collections::BTreeMap, time::Duration};

use jiff::Timestamp;
use k8s_openapi::api::{
    apps::v1::Deployment,
    core::v1::{Event, Pod},
};
use kube::api::{ListParams, Patch, PatchParams};
use lifecycle_engine::api::record::{Migration, MigrationState};
use serde_json::json;

use super::{
    Gates, in_namespace,
    jobs::{MigrationJob, RECORDED_ANNOTATION},
    lock,
    notice::Notice,
    records::{Records, Report},
    views::{JobState, JobView, SlimJob},
};
use crate::shared::{cache::Key, events, found};

/// How long a Job that has succeeded stays, for its logs. A failed one stays, since its deletion is a retry.
const SUCCESS_TTL_SECONDS: u32 = 86_400;
/// How soon to look again at what no watch of ours reports: a refused creation, or the last Pod of a deleted Job.
pub const POLL: Duration = Duration::from_secs(2);

pub struct Outcomes<'a> {
    gates: &'a Gates,
    namespace: &'a str,
    records: Records,
}

impl<'a> Outcomes<'a> {
    pub fn new(gates: &'a Gates, namespace: &'a str) -> Self {
        Self { gates, namespace, records: Records::new(&gates.context.client, namespace) }
    }

    /// Brings the reports up to date with our Jobs, whether or not a Pod still waits for them.
    pub async fn record_all(&self) -> anyhow::Result<()> {
        let mut jobs: BTreeMap<_, _> = self.gates.jobs.in_namespace(self.namespace).into_iter().collect();
        jobs.extend(in_namespace(&self.gates.unrecorded, self.namespace).into_iter().map(|(key, job)| (key.name, job)));
        let mut results = Vec::new();
        for view in jobs.values().filter(|view| !view.is_recorded) {
            if let Some(job) = &view.migration {
                results.push(self.record_if_owned(job, view).await);
            }
        }
        results.into_iter().collect()
    }

    async fn record_if_owned(&self, job: &MigrationJob, view: &JobView) -> anyhow::Result<()> {
        let owner = self.gates.api::<Deployment>(self.namespace).get_metadata_opt(&job.deployment.name).await?;
        if owner.and_then(|owner| owner.metadata.uid).as_ref() == Some(&job.deployment.uid) {
            self.record(job, view, self.records.of(&job.deployment).await?).await?;
        }
        if view.is_complete() {
            lock(&self.gates.unrecorded).remove(&Key::new(self.namespace, &job.name()));
        }
        Ok(())
    }

    pub async fn record(&self, job: &MigrationJob, view: &JobView, report: Report) -> anyhow::Result<Notice> {
        let known = job.entry(&report.status.gates);
        let (state, message) = match (&view.state, known) {
            (JobState::Complete, _) => (MigrationState::Succeeded, None),
            (JobState::Running, _) => (MigrationState::Running, None),
            (JobState::Failed { .. }, Some(entry)) if entry.state == MigrationState::Failed => {
                (entry.state, entry.message.clone())
            }
            (JobState::Failed { reason }, _) => {
                // With the time in it, a retry that fails in the same way gets an Event of its own.
                let cause = self.cause_of_failure(job, view, reason, known).await?;
                (MigrationState::Failed, Some(format!("at {:.0}: {cause}", Timestamp::now())))
            }
            (JobState::Pending, _) => {
                self.gates.schedule(self.namespace, POLL);
                let refusal = self.refusal(view).await?;
                (refusal.as_ref().map_or(MigrationState::Running, |_| MigrationState::Blocked), refusal)
            }
        };
        let notice = self.note(job, report, state, message.as_deref()).await?;
        if view.is_finished() && !view.is_recorded && self.gates.context.settings.jobs {
            // With the UID, a retry of the same name refuses the patch.
            let mut patch = json!({"metadata": {"uid": view.uid, "annotations": {RECORDED_ANNOTATION: "true"}}});
            if view.is_complete() {
                patch["spec"]["ttlSecondsAfterFinished"] = SUCCESS_TTL_SECONDS.into();
            }
            let jobs = self.gates.api::<SlimJob>(self.namespace);
            found(jobs.patch(&job.name(), &PatchParams::default(), &Patch::Merge(patch)).await)?;
        }
        Ok(notice)
    }

    /// Why the Job can't create its Pod. The Job controller says that only in an Event.
    async fn refusal(&self, job: &JobView) -> kube::Result<Option<String>> {
        let failures = ListParams::default().fields(&format!("involvedObject.uid={},reason=FailedCreate", job.uid));
        let events = self.gates.api::<Event>(self.namespace).list(&failures).await?.items;
        // Each attempt names another Pod: keeping to the first keeps the message steady.
        let first = events.into_iter().min_by_key(|event| event.metadata.creation_timestamp.clone());
        Ok(first.and_then(|event| event.message).map(|message| format!("its Job can't create a Pod: {message}")))
    }

    /// Names the exit code, never the output, which may hold secrets.
    async fn cause_of_failure(
        &self,
        job: &MigrationJob,
        view: &JobView,
        reason: &str,
        known: Option<&Migration>,
    ) -> kube::Result<String> {
        if reason == "DeadlineExceeded" {
            let blocked =
                known.filter(|entry| entry.state == MigrationState::Blocked).and_then(|entry| entry.message.as_ref());
            let deadline = "it did not end within its deadline, the step's timeoutSeconds".to_owned();
            return Ok(blocked.map_or(deadline, |why| format!("its deadline passed while {why}")));
        }
        let own = ListParams::default().labels(&format!("batch.kubernetes.io/controller-uid={}", view.uid));
        let pods = self.gates.api::<Pod>(self.namespace).list(&own).await?;
        // Sidecars end with an error code when they are stopped, so the step itself comes first.
        let statuses = pods
            .iter()
            .flat_map(|pod| &pod.status)
            .flat_map(|status| [&status.container_statuses, &status.init_container_statuses]);
        let mut exits = statuses
            .flatten()
            .flatten()
            .filter_map(|status| Some((&status.name, status.state.as_ref()?.terminated.as_ref()?)));
        Ok(exits.find(|(_, exit)| exit.exit_code != 0).map_or_else(
            || format!("its Job ended with {reason}"),
            |(container, exit)| {
                format!(
                    "{container} exited with code {} ({}); see `kubectl logs job/{} -c {container}`",
                    exit.exit_code,
                    exit.reason.as_deref().unwrap_or("Error"),
                    job.name()
                )
            },
        ))
    }

    /// Records the state and, if that is news, tells the Deployment.
    pub async fn note(
        &self,
        job: &MigrationJob,
        report: Report,
        state: MigrationState,
        message: Option<&str>,
    ) -> anyhow::Result<Notice> {
        let notice = notice(job, state, message);
        let was = job.entry(&report.status.gates).map(|entry| entry.state);
        if self.records.edit(report, |record| job.note(record, state, message, Timestamp::now())).await? {
            if was != Some(state) {
                self.gates.context.metrics.migrations.with_label_values(&[state.as_label()]).inc();
            }
            self.gates.tell(&events::reference(&job.deployment, self.namespace), &notice);
        }
        Ok(notice)
    }
}

pub fn notice(job: &MigrationJob, state: MigrationState, message: Option<&str>) -> Notice {
    let (step, name, why) = (&job.run.step, job.name(), message.unwrap_or_default());
    match state {
        MigrationState::Running => {
            Notice::normal("Migrating", format!("Waiting for the migration {step}, which runs as the Job {name}."))
        }
        MigrationState::Succeeded => {
            Notice::normal("Migrated", format!("The migration {step} succeeded, as the Job {name}."))
        }
        MigrationState::Blocked => {
            Notice::warning("MigrationBlocked", format!("The migration {step} can't start: {why}"))
        }
        MigrationState::Failed => Notice::warning(
            "MigrationFailed",
            format!(
                "The migration {step} failed {why}. New Pods stay gated. Ship a fix, roll back, or try again with \
                 `kubectl delete job {name}`."
            ),
        ),
    }
}
