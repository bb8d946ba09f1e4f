//! Starts a step's Job when its lock is free, and fits the Job's Pod into the namespace.

use std::collections::BTreeSet;

use k8s_openapi::api::apps::v1::DeploymentSpec;
use kube::core::{Expression, Selector, SelectorExt};
use lifecycle_engine::{
    api::record::MigrationState,
    base::names,
    k8s::{pod, service::Service, workload::strategy::leaves_none_serving},
    mutate::{self, Budgets, PodEnvironment, Request},
    policy::MergedStep,
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    decision::Start,
    lineage::Revision,
    migrations::awaiting,
    pass::{Gate, POLL, Pass},
    source::Source,
};
use crate::{
    controllers::gates::{
        jobs::{MigrationJob, Progress},
        live::Undecided,
    },
    runtime::events::Notice,
};

impl<'a> Pass<'a> {
    pub(super) fn start(
        &mut self,
        source: &Source<'a>,
        revision: Revision<'a>,
        step: MergedStep<'_>,
        job: &MigrationJob,
    ) -> Result<Gate, Undecided> {
        self.coming_jobs.insert(job.name.clone());
        if !self.state.settings.jobs {
            let why = "the operator is not allowed to create Jobs. Set the chart's jobs.enabled, or delete the gated Pods, \
                       so that a migration runs in their replacements";
            return Ok(self.block(source, job, why));
        }
        let users = self.state.live.lock_users(job.lock())?;
        if users.unfinished.is_empty() && !users.with_running_pod.is_empty() {
            self.decision.recheck_in(POLL);
        }
        match users.unfinished.first().or(users.with_running_pod.first()) {
            Some(holder) if *holder == job.name => return Ok(awaiting(job, Some(&Progress::RUNNING))),
            Some(holder) => {
                let note = format!("The {} waits for the Job {holder} to end or be deleted.", job.run.title());
                return Ok(Gate::closed(Notice::normal("Waiting", note)));
            }
            None => {}
        }
        // Two revisions can need the same run.
        if !self.decision.starts.values().flatten().any(|queued| queued.job.name == job.name) {
            let Some(mut start) = self.manifest(source, revision, step, job)? else {
                return Ok(self.block(source, job, "no Pod can be made for it from the Pod template"));
            };
            start.warnings.extend(downtime(source, job));
            let queue = self.decision.starts.entry(job.lock()).or_default();
            queue.push(start);
            queue.sort_by_key(|it| (it.job.run.after_rollout, it.job.run.replica_set_created.clone()));
        }
        let entry = source.entry(job).map(Progress::from);
        Ok(awaiting(job, entry.filter(|it| it.state == MigrationState::Blocked).as_ref()))
    }

    pub(super) fn block(&mut self, source: &Source<'a>, job: &MigrationJob, why: &str) -> Gate {
        let progress = Progress::blocked(why.to_owned());
        self.coming_jobs.insert(job.name.clone());
        if source.entry(job).map(Progress::from).as_ref() != Some(&progress) {
            self.decision.note_outcome(job, progress.clone());
        }
        awaiting(job, Some(&progress))
    }

    fn manifest(
        &self,
        source: &Source<'a>,
        revision: Revision<'a>,
        step: MergedStep<'_>,
        job: &MigrationJob,
    ) -> Result<Option<Start>, Undecided> {
        let (state, template, matched) = (self.state, revision.template(), self.matched_by(source, revision));
        let selectors = state.live.network_selectors(())?;
        let request = Request {
            policy: &matched.merged(),
            stamp: &matched.stamp(),
            kind: &source.workload.kind,
            learned: &Budgets::new(),
            settings: &state.settings,
        };
        let around = PodEnvironment {
            environment: state.environment,
            namespace_labels: Some(&state.labels),
            ..PodEnvironment::default()
        };
        let Some(mut pod) = mutate::migration_pod(template, step, request, around) else { return Ok(None) };
        // The agent's pull secrets would keep those of the service account from being added.
        let added = pod::items(&pod.template["spec"]["imagePullSecrets"]);
        if !added.is_empty() && pod::items(&template["spec"]["imagePullSecrets"]).is_empty() {
            let account = template["spec"]["serviceAccountName"].as_str().unwrap_or("default");
            let own = state.live.pull_secrets(account)?.iter().filter(|it| !added.contains(it));
            pod.template["spec"]["imagePullSecrets"] = own.chain(added).cloned().collect();
        }
        borrow_labels(&mut pod.template, template, selectors);
        let warnings = leave_services(&mut pod.template, &state.services).into_iter().collect();
        Ok(Some(Start { job: job.clone(), manifest: job.manifest(pod), warnings }))
    }
}

/// Gives the Job's Pod the labels with which each NetworkPolicy treats it as it treats the workload's Pods.
fn borrow_labels(pod: &mut Value, workload: &Value, selectors: &[Selector]) {
    let (labels, mut keys) = (pod::labels(workload), BTreeSet::new());
    for selector in selectors {
        let selects_workload = selector.matches(&labels);
        keys.extend(selector.clone().into_iter().filter_map(|expression| match expression {
            Expression::In(key, _) | Expression::Equal(key, _) | Expression::Exists(key) => {
                selects_workload.then_some(key)
            }
            Expression::NotIn(key, _) | Expression::NotEqual(key, _) | Expression::DoesNotExist(key) => Some(key),
        }));
    }
    // With a template's hash, a ReplicaSet could adopt the Pod.
    let is_safe = |key: &str| !names::TEMPLATE_HASHES.contains(&key) && !key.starts_with(names::GROUP);
    keys.retain(|key| labels.contains_key(key) && is_safe(key) && pod["metadata"]["labels"][key].is_null());
    if keys.is_empty() {
        return;
    }
    for key in &keys {
        pod["metadata"]["labels"][key] = labels[key].as_str().into();
    }
    pod["metadata"]["annotations"][names::BORROWED_LABELS] = Vec::from_iter(keys).join(",").into();
    pod["spec"]["readinessGates"] = json!([{"conditionType": names::NEVER_READY}]);
}

/// The Job's Pod is never Ready, which keeps it out of most Services. The others need one of its labels removed.
fn leave_services(template: &mut Value, services: &[Service]) -> Option<Notice> {
    let mut removed = Vec::new();
    for service in services.iter().filter(|service| service.has_other_endpoints) {
        let key = service.selector.keys().find(|key| !key.starts_with(names::GROUP) && service.selects(template));
        if let Some((key, labels)) = key.zip(template["metadata"]["labels"].as_object_mut()) {
            labels.shift_remove(key);
            removed.push(format!("{key} (Service {})", service.name));
        }
    }
    (!removed.is_empty()).then(|| {
        let note = format!(
            "The migration's Pod does not get these labels, because a Service with publishNotReadyAddresses would send \
             traffic to it: {}. If a NetworkPolicy needs them, let it select other labels too, and set those in jobPod.",
            removed.join(", ")
        );
        Notice::warning("JobLabelLeftOut", note)
    })
}

fn downtime(source: &Source<'_>, job: &MigrationJob) -> Option<Notice> {
    let object = source.lineage.as_ref()?.object.filter(|_| source.workload.kind == "Deployment")?;
    let strategy = json!({"replicas": object.spec["replicas"], "strategy": object.spec["strategy"]});
    let is_update = source.revisions().count() > 1 && job.run.after_rollout.is_none() && job.run.reruns.is_none();
    (is_update && leaves_none_serving(&DeploymentSpec::deserialize(strategy).ok()?)).then(|| {
        let note = format!(
            "No old Pod serves while the migration {} runs, or after it fails. To keep old Pods, use a RollingUpdate \
             whose maxUnavailable is less than the number of replicas.",
            job.run.step
        );
        Notice::warning("MigrationDowntime", note)
    })
}
