//! Starts migration Jobs, and keeps their state in the Deployment's report.

use std::{collections::BTreeMap, time::Duration};

use jiff::Timestamp;
use k8s_openapi::api::{
    apps::v1::Deployment,
    batch::v1::Job,
    core::v1::{Event, ObjectReference, Pod},
};
use kube::{
    Api, Resource, ResourceExt,
    api::{ApiResource, DynamicObject, ListParams, Patch, PatchParams, PostParams},
};
use serde_json::json;

use super::{
    Gates,
    jobs::{LOCK_LABEL, MigrationJob, Run, leaves_none_serving},
    lock,
    records::{Records, Report},
    revision::Revision,
    views::{GatedPod, JobState, JobView, SlimJob},
    waits::Notice,
};
use crate::{
    api::record::{Migration, MigrationState},
    cache::Key,
    mutate::{self, Budgets, MigrationPod, Request},
    pod,
    policy::{Merged, MergedStep, PolicySet, Target},
};

/// How long a Job that has succeeded stays, for its logs.
const SUCCESS_TTL_SECONDS: u32 = 86_400;
/// How soon to look again at what no watch of ours reports: a refused creation, or the last Pod of a deleted Job.
const POLL: Duration = Duration::from_secs(2);

pub struct Migrations<'a> {
    gates: &'a Gates,
    namespace: &'a str,
    policies: &'a PolicySet,
    records: Records,
    /// By the UID that Pods claim for their ReplicaSet.
    revisions: BTreeMap<String, Option<Revision>>,
    /// What holds each ReplicaSet's Pods, by its UID and the step's name.
    obstacles: BTreeMap<(String, String), Option<Notice>>,
}

impl<'a> Migrations<'a> {
    pub fn new(gates: &'a Gates, namespace: &'a str, policies: &'a PolicySet) -> Self {
        let records = Records::new(&gates.context.client, namespace);
        Self { gates, namespace, policies, records, revisions: BTreeMap::new(), obstacles: BTreeMap::new() }
    }

    fn api<K: Resource<Scope = k8s_openapi::NamespaceResourceScope, DynamicType = ()>>(&self) -> Api<K> {
        Api::namespaced(self.gates.context.client.clone(), self.namespace)
    }

    /// What still keeps the Pod from starting, of its policy's migrations. They run in order.
    pub async fn obstacle(&mut self, pod: &GatedPod, policy: &Merged<'_>) -> anyhow::Result<Option<Notice>> {
        let mut steps = policy.steps.iter().filter(|merged| merged.step.is_migration()).peekable();
        let (Some(_), Some(owner)) = (steps.peek(), &pod.owner) else { return Ok(None) };
        if !self.revisions.contains_key(&owner.uid) {
            let revision = Revision::verified(&self.gates.context.client, self.namespace, owner).await?;
            self.revisions.insert(owner.uid.clone(), revision);
        }
        let Some(revision) = self.revisions[&owner.uid].as_ref().filter(|revision| revision.selects(&pod.labels))
        else {
            let note = format!(
                "No migration runs for this Pod, and it stays gated: it is not a Pod of the ReplicaSet {} of a Deployment, as \
                 it claims. Delete it.",
                owner.name
            );
            return Ok(Some(Notice::warning("OwnerNotVerified", note)));
        };
        for step in steps {
            let key = (owner.uid.clone(), format!("{}/{}", step.policy, step.step.name));
            if !self.obstacles.contains_key(&key) {
                let obstacle = self.advance(revision, step).await?;
                self.obstacles.insert(key.clone(), obstacle);
            }
            if let Some(obstacle) = &self.obstacles[&key] {
                return Ok(Some(obstacle.clone()));
            }
        }
        Ok(None)
    }

    /// Takes one step of one revision as far as it can go now.
    async fn advance(&self, revision: &Revision, merged: &MergedStep<'_>) -> anyhow::Result<Option<Notice>> {
        let context = &self.gates.context;
        let step = &merged.step.name;
        // Whoever creates a Pod chooses its labels, so only the template's decide what runs.
        let matched = self.policies.matching(&Target {
            namespace: self.namespace,
            namespace_labels: &context.caches.namespace_labels(self.namespace),
            labels: &pod::labels(&revision.template),
            kind: "Deployment",
        });
        let policy = matched.merged();
        if !policy.steps.iter().any(|other| other.policy == merged.policy && other.step.name == *step) {
            let note = format!(
                "The migration {step} does not run, and the Pod stays gated: the policy {} selects the Pod but not its \
                 Deployment's template. Select by the template's labels.",
                merged.policy
            );
            return Ok(Some(Notice::warning("OwnerNotVerified", note)));
        }
        let request = Request {
            policy: &policy,
            stamp: &matched.stamp(),
            kind: "Deployment",
            learned: &Budgets::new(),
            settings: &context.settings,
        };
        let Some(pod) = mutate::migration_pod(&revision.template, merged.step, request) else { return Ok(None) };
        let run = Run {
            policy: merged.policy.to_string(),
            step: step.clone(),
            revision: pod.revision.clone(),
            image: pod.image.clone(),
        };
        let job = MigrationJob { deployment: revision.deployment.owner_ref(&()).unwrap_or_default(), run };

        // The Job is looked for before the record is read, so that one of the two shows a success.
        let key = Key::new(self.namespace, &job.name());
        let exists =
            self.gates.jobs.get(self.namespace, &key.name).is_some() || lock(&self.gates.unrecorded).contains_key(&key);
        let report = self.records.of(&job.deployment).await?;
        match job.entry(&report.status.gates) {
            Some(entry) if entry.state == MigrationState::Succeeded => Ok(None),
            Some(entry) if exists => Ok(Some(notice(&job, entry.state, entry.message.as_deref()))),
            None if exists => Ok(Some(notice(&job, MigrationState::Running, None))),
            _ if !revision.is_wanted => {
                Ok(Some(Notice::normal("Waiting", "The Pod's ReplicaSet is scaled to 0.".to_owned())))
            }
            _ => self.start(&job, &pod, report, &revision.deployment).await.map(Some),
        }
    }

    async fn start(
        &self,
        job: &MigrationJob,
        pod: &MigrationPod,
        report: Report,
        deployment: &Deployment,
    ) -> anyhow::Result<Notice> {
        let step = &job.run.step;
        if !self.gates.context.settings.jobs {
            let why = "the operator may not create Jobs. Set the chart's jobs.enabled, or delete the Pod to have the step run in it";
            return self.note(job, report, MigrationState::Blocked, Some(why)).await;
        }
        match self.lock_holder(job).await? {
            Some(holder) if holder == job.name() => return Ok(notice(job, MigrationState::Running, None)),
            Some(holder) => {
                return Ok(Notice::normal(
                    "Waiting",
                    format!("The migration {step} waits for the Job {holder} to end."),
                ));
            }
            None => {}
        }
        let jobs = Api::<DynamicObject>::namespaced_with(
            self.gates.context.client.clone(),
            self.namespace,
            &ApiResource::erase::<Job>(&()),
        );
        match jobs.create(&PostParams::default(), &serde_json::from_value(job.manifest(pod))?).await {
            Ok(_) => tracing::info!(namespace = self.namespace, job = job.name(), "started a migration"),
            Err(kube::Error::Api(status)) if status.is_already_exists() => {
                return Ok(notice(job, MigrationState::Running, None));
            }
            Err(kube::Error::Api(status)) if (400..500).contains(&status.code) => {
                self.gates.schedule(self.namespace, POLL * 5);
                return self
                    .note(
                        job,
                        report,
                        MigrationState::Blocked,
                        Some(&format!("its Job was refused: {}", status.message)),
                    )
                    .await;
            }
            Err(error) => return Err(error.into()),
        }
        let is_first_revision =
            deployment.annotations().get("deployment.kubernetes.io/revision").is_none_or(|number| number == "1");
        if !is_first_revision && leaves_none_serving(&deployment.spec) {
            let note = format!(
                "No old Pod serves while the migration {step} runs, or if it fails. To keep them, use a RollingUpdate whose \
                 maxUnavailable is below the number of replicas."
            );
            self.gates.tell(&deployment.object_ref(&()), &Notice::warning("MigrationDowntime", note));
        }
        self.note(job, report, MigrationState::Running, None).await
    }

    /// The Job of this policy and step that may still be at work. A Pod can outlive its Job, so both are looked for.
    async fn lock_holder(&self, job: &MigrationJob) -> kube::Result<Option<String>> {
        let same_lock = ListParams::default().labels(&format!("{LOCK_LABEL}={}", job.lock()));
        let jobs = self.api::<SlimJob>().list(&same_lock).await?;
        if let Some(unfinished) = jobs.iter().find(|other| !JobView::of(other).is_finished()) {
            return Ok(Some(unfinished.name_any()));
        }
        let pods =
            self.api::<Pod>().list_metadata(&same_lock.fields("status.phase!=Succeeded,status.phase!=Failed")).await?;
        Ok(pods.items.first().map(|pod| {
            self.gates.schedule(self.namespace, POLL);
            pod.labels().get("job-name").cloned().unwrap_or_else(|| pod.name_any())
        }))
    }

    /// Brings the reports up to date with our Jobs, whether or not a Pod still waits for them.
    pub async fn record_jobs(&self) -> anyhow::Result<()> {
        let mut jobs: BTreeMap<_, _> = self.gates.jobs.in_namespace(self.namespace).into_iter().collect();
        jobs.extend(self.gates.unrecorded_in(self.namespace).into_iter().map(|(key, job)| (key.name, job)));
        let mut results = Vec::new();
        for (name, view) in jobs {
            if let Some(job) = view.migration.as_ref().filter(|_| !view.expires) {
                results.push(self.record_job(job, &view).await.map(|()| {
                    if view.is_complete() {
                        lock(&self.gates.unrecorded).remove(&Key::new(self.namespace, &name));
                    }
                }));
            }
        }
        results.into_iter().collect()
    }

    async fn record_job(&self, job: &MigrationJob, view: &JobView) -> anyhow::Result<()> {
        let owner = self.api::<Deployment>().get_metadata_opt(&job.deployment.name).await?;
        if owner.and_then(|owner| owner.metadata.uid).as_ref() != Some(&job.deployment.uid) {
            return Ok(());
        }
        let report = self.records.of(&job.deployment).await?;
        let known = job.entry(&report.status.gates);
        let (state, message) = match &view.state {
            JobState::Complete => (MigrationState::Succeeded, None),
            JobState::Running => (MigrationState::Running, None),
            JobState::Failed { .. } if known.is_some_and(|entry| entry.state == MigrationState::Failed) => {
                return Ok(());
            }
            JobState::Failed { reason } => {
                (MigrationState::Failed, Some(self.cause_of_failure(job, view, reason, known).await?))
            }
            JobState::Pending => {
                self.gates.schedule(self.namespace, POLL);
                let refusal = self.refusal(view).await?;
                (refusal.as_ref().map_or(MigrationState::Running, |_| MigrationState::Blocked), refusal)
            }
        };
        self.note(job, report, state, message.as_deref()).await?;
        if state == MigrationState::Succeeded && self.gates.context.settings.jobs {
            let expire = Patch::Merge(json!({"spec": {"ttlSecondsAfterFinished": SUCCESS_TTL_SECONDS}}));
            match self.api::<SlimJob>().patch(&job.name(), &PatchParams::default(), &expire).await {
                Err(kube::Error::Api(status)) if status.is_not_found() => {}
                result => drop(result?),
            }
        }
        Ok(())
    }

    /// Why the Job can't create its Pod. The Job controller says that only in an Event.
    async fn refusal(&self, job: &JobView) -> kube::Result<Option<String>> {
        let failures = ListParams::default().fields(&format!("involvedObject.uid={},reason=FailedCreate", job.uid));
        let events = self.api::<Event>().list(&failures).await?.items;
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
            let deadline =
                format!("it did not end within its deadline, the timeoutSeconds of the step {}", job.run.step);
            return Ok(blocked.map_or(deadline, |why| format!("its deadline passed while {why}")));
        }
        let own = ListParams::default().labels(&format!("batch.kubernetes.io/controller-uid={}", view.uid));
        let pods = self.api::<Pod>().list(&own).await?;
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
                    "{container} exited with code {} ({})",
                    exit.exit_code,
                    exit.reason.as_deref().unwrap_or("Error")
                )
            },
        ))
    }

    /// Records the state and, if that is news, tells the Deployment.
    async fn note(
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
            let owner = job.deployment.clone();
            let deployment = ObjectReference {
                api_version: Some(owner.api_version),
                kind: Some(owner.kind),
                namespace: Some(self.namespace.to_owned()),
                name: Some(owner.name),
                uid: Some(owner.uid),
                ..ObjectReference::default()
            };
            self.gates.tell(&deployment, &notice);
        }
        Ok(notice)
    }
}

fn notice(job: &MigrationJob, state: MigrationState, message: Option<&str>) -> Notice {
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
                "The migration {step} failed: {why}. New Pods stay gated. See `kubectl logs job/{name}`, then roll back, or \
                 try again with `kubectl delete job {name}`."
            ),
        ),
    }
}
