//! Decides what a Pod's migrations need next, and starts their Jobs.

use std::collections::BTreeMap;

use k8s_openapi::api::{apps::v1::Deployment, batch::v1::Job, core::v1::Pod};
use kube::{
    Api, Resource, ResourceExt,
    api::{ApiResource, DynamicObject, ListParams, PostParams},
};
use lifecycle_engine::{
    api::record::MigrationState,
    mutate,
    mutate::{Budgets, MigrationPod, Request},
    pod,
    policy::{Merged, MergedStep, PolicyId, PolicySet, Target},
};

use super::{
    Gates,
    jobs::{LOCK_LABEL, MigrationJob, Run, leaves_none_serving},
    lock,
    notice::Notice,
    outcomes::{Outcomes, POLL, notice},
    records::{Records, Report},
    revision::Revision,
    views::{GatedPod, JobView, SlimJob},
};
use crate::shared::cache::Key;

pub struct Migrations<'a> {
    gates: &'a Gates,
    namespace: &'a str,
    policies: &'a PolicySet,
    records: Records,
    outcomes: Outcomes<'a>,
    /// By the UID that Pods claim for their ReplicaSet.
    revisions: BTreeMap<String, Option<Revision>>,
    /// What holds each ReplicaSet's Pods, by its UID, the policy and the step's name.
    obstacles: BTreeMap<(String, PolicyId, String), Option<Notice>>,
}

impl<'a> Migrations<'a> {
    pub fn new(gates: &'a Gates, namespace: &'a str, policies: &'a PolicySet) -> Self {
        let records = Records::new(&gates.context.client, namespace);
        Self {
            gates,
            namespace,
            policies,
            records,
            outcomes: Outcomes::new(gates, namespace),
            revisions: BTreeMap::new(),
            obstacles: BTreeMap::new(),
        }
    }

    /// What still keeps the Pod from starting, of its policy's migrations. They run in order.
    pub async fn obstacle(&mut self, pod: &GatedPod, policy: &Merged<'_>) -> anyhow::Result<Option<Notice>> {
        // Where admission could not use a Job, it has made the step an init container.
        let needs_job =
            |merged: &&MergedStep<'_>| merged.step.is_migration() && !pod.init_containers.contains(&merged.step.name);
        let mut steps = policy.steps.iter().filter(needs_job).peekable();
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
            let key = (owner.uid.clone(), step.policy.clone(), step.step.name.clone());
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
        let Some(pod) = mutate::migration_pod(&revision.template, merged.step, request) else {
            let note = format!(
                "The migration {step} is left out: the template lacks the container that it borrows from, or has one of its name."
            );
            self.gates.tell(&revision.deployment.object_ref(&()), &Notice::warning("MigrationLeftOut", note));
            return Ok(None);
        };
        let run = Run {
            policy: merged.policy.to_string(),
            step: step.clone(),
            revision: pod.revision.clone(),
            image: pod.image.clone(),
        };
        let job = MigrationJob { deployment: revision.deployment.owner_ref(&()).unwrap_or_default(), run };

        // The Job is looked for before the record is read, so that one of the two shows a success.
        let key = Key::new(self.namespace, &job.name());
        let view =
            self.gates.jobs.get(self.namespace, &key.name).or_else(|| lock(&self.gates.unrecorded).get(&key).cloned());
        let report = self.records.of(&job.deployment).await?;
        match (job.entry(&report.status.gates), view) {
            (Some(entry), _) if entry.state == MigrationState::Succeeded => Ok(None),
            // The report has been lost since this Job ended, or it has ended just now.
            (entry, Some(view)) if view.is_complete() || (view.is_finished() && entry.is_none()) => {
                let notice = self.outcomes.record(&job, &view, report).await?;
                Ok(Some(notice).filter(|_| !view.is_complete()))
            }
            (Some(entry), Some(_)) => Ok(Some(notice(&job, entry.state, entry.message.as_deref()))),
            (None, Some(_)) => Ok(Some(notice(&job, MigrationState::Running, None))),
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
            return self.outcomes.note(job, report, MigrationState::Blocked, Some(why)).await;
        }
        match self.lock_holder(job).await? {
            Some(holder) if holder == job.name() => return Ok(notice(job, MigrationState::Running, None)),
            Some(holder) => {
                return Ok(Notice::normal(
                    "Waiting",
                    format!("The migration {step} waits for the Job {holder} to end or be deleted."),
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
                    .outcomes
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
        self.outcomes.note(job, report, MigrationState::Running, None).await
    }

    /// The Job of this policy that may still be at work. A Pod can outlive its Job, so both are looked for.
    async fn lock_holder(&self, job: &MigrationJob) -> kube::Result<Option<String>> {
        let same_lock = ListParams::default().labels(&format!("{LOCK_LABEL}={}", job.lock()));
        let jobs = self.gates.api::<SlimJob>(self.namespace).list(&same_lock).await?;
        if let Some(unfinished) = jobs.iter().find(|other| !JobView::of(other).is_finished()) {
            return Ok(Some(unfinished.name_any()));
        }
        let pods = self
            .gates
            .api::<Pod>(self.namespace)
            .list_metadata(&same_lock.fields("status.phase!=Succeeded,status.phase!=Failed"))
            .await?;
        Ok(pods.items.first().map(|pod| {
            self.gates.schedule(self.namespace, POLL);
            pod.labels().get("job-name").cloned().unwrap_or_else(|| pod.name_any())
        }))
    }
}
