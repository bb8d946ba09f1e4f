//! The Job that a gated Pod waits for, with the end of its log, and what is left of the workload's release.

use lifecycle_engine::{
    api::report::{ReleaseReason, ReleaseStatus},
    base::names,
    k8s::{pod, workload::Workload},
};
use serde::Deserialize;
use serde_json::Value;

use super::{diagnosis::Diagnosis, log::READ_LINES};
use crate::{
    cluster::{
        Cluster, Filter,
        resources::{JOBS, PODS, REPORTS},
    },
    manifest,
    observed::{self, Observed},
};

/// Returns the log. The operator's latest Event says which Job it is, and the rest is left out if it can't be read.
pub async fn add_job(cluster: &Cluster, observed: &Observed, diagnosis: &mut Diagnosis) -> Option<String> {
    let event = observed.gate_holds().first().copied().filter(|_| observed.status.is_gated())?;
    let namespace = Some(observed.namespace());
    let jobs = cluster.list(&JOBS, namespace, &[Filter::Labels(names::MIGRATION)]).await.ok()?;
    let job = jobs.iter().find(|job| event.message.contains(manifest::name(job)))?;
    let (name, owner) = (manifest::name(job), &job["metadata"]["ownerReferences"][0]);
    let (kind, source) = (observed::text(&owner["kind"]), pod::name(owner));
    diagnosis.details.insert(0, format!("It waits for the Job {name}, which runs for the {kind} {source}."));
    diagnosis.advice = vec![if event.is_warning {
        "Read the Job's log. Then deploy a fix, roll back, or run it again with `kubectl lifecycle rerun`.".to_owned()
    } else {
        "Wait for the Job to end. The operator then releases the Pod.".to_owned()
    }];
    diagnosis.has_logged_error = event.is_warning;
    let logs = format!("kubectl -n {} logs job/{name}", observed.namespace());
    diagnosis.commands = vec![logs.clone()];

    let newest = &newest_pod(cluster, name).await?;
    let container = current_container(newest)?;
    diagnosis.commands = vec![format!("{logs} -c {container}")];
    cluster.log_tail(manifest::name(newest), container, false, READ_LINES.into()).await
}

pub async fn newest_pod(cluster: &Cluster, job: &str) -> Option<Value> {
    let own = format!("batch.kubernetes.io/job-name={job}");
    let pods = cluster.list(&PODS, Some(&cluster.namespace), &[Filter::Labels(&own)]).await.ok()?;
    pods.into_iter().max_by_key(|pod| observed::time(&pod["metadata"]["creationTimestamp"]))
}

/// A step that has not succeeded, and that no Pod waits for: one after the rollout, or one that the Pods were too early for.
pub async fn describe_release(cluster: &Cluster, workload: &Workload) -> Vec<String> {
    let report = cluster.get(&REPORTS, Some(&cluster.namespace), &workload.report_name()).await.ok().flatten();
    let status = report.map(|mut report| report["status"].take()).unwrap_or_default();
    let release = ReleaseStatus::deserialize(&status).unwrap_or_default();
    let migration = release.condition(ReleaseStatus::MIGRATED).filter(|(reason, _)| {
        status["pods"]["gated"] == 0
            && matches!(reason, ReleaseReason::Running | ReleaseReason::Blocked | ReleaseReason::Failed)
    });
    let after = release.condition(ReleaseStatus::ROLLED_OUT).filter(|(reason, _)| {
        !matches!(reason, ReleaseReason::Succeeded | ReleaseReason::Progressing | ReleaseReason::Stalled)
    });
    migration.into_iter().chain(after).map(|(_, message)| message.to_owned()).collect()
}

/// The first that has not succeeded, or else the step itself.
pub fn current_container(pod: &Value) -> Option<&str> {
    let status = observed::status_of(pod);
    let has_succeeded =
        |name: &str| status.container(name).and_then(|it| it.latest_end()).is_some_and(|end| end.exit_code == 0);
    let init = pod::init_containers(pod).iter().filter(|it| !pod::is_sidecar(it)).map(pod::name);
    init.filter(|name| !has_succeeded(name)).chain(pod::containers(pod).iter().map(pod::name)).next()
}
