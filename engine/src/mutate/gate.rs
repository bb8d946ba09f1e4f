//! The scheduling gate, for `service` and `job` waits and for migrations.

use serde_json::{Value, json};

use super::{
    edit,
    notes::{Notes, Topic},
    pass::Pass,
    request::Request,
    steps,
};
use crate::{
    api::{Dependency, InitStep},
    base::names,
    k8s::{pod, workload},
    stored::notes::Remark,
};

const HAS_NODE: &str = "a Pod that is created with nodeName cannot have a scheduling gate";

pub fn migrations_run_as_jobs(pod: &Value, request: Request<'_>) -> Result<(), &'static str> {
    // Other projects have kinds of these names too.
    let group = workload::controller(pod).and_then(|owner| owner["apiVersion"].as_str()).unwrap_or("apps/v1");
    let has_revisions = match request.kind {
        "StatefulSet" | "DaemonSet" => group == "apps/v1",
        kind => ["Deployment", "Rollout", "ReplicaSet"].contains(&kind),
    };
    if !has_revisions {
        Err("the Pod does not belong to a ReplicaSet, a StatefulSet or a DaemonSet")
    } else if !request.settings.jobs {
        Err("the operator is not allowed to create Jobs (chart value jobs.enabled)")
    } else if pod::has_node(pod) {
        Err(HAS_NODE)
    } else {
        Ok(())
    }
}

/// Returns the migrations that the Pod waits for.
pub fn apply(pod: &mut Value, pass: &Pass<'_>, notes: &mut Notes) -> Vec<String> {
    let policy = pass.request.policy;
    let mut waits =
        !pass.is_awaited && policy.waits.iter().any(|(dependency, _)| !matches!(dependency, Dependency::Network(_)));
    if waits && pod::has_node(pod) {
        notes.left_out(Topic::Wait, format!("the service and job waits are skipped: {HAS_NODE}"));
        waits = false;
    }
    let migrations = policy.migrations().filter(|merged| waits_for_migration(pod, merged.step, pass, notes));
    let awaited: Vec<_> = migrations.map(|merged| merged.id()).collect();
    let lacks_init = policy.with_unknown_init().is_some() && !pod::has_node(pod);
    edit::list(&mut pod["spec"], "schedulingGates", |gates| {
        if waits || !awaited.is_empty() || lacks_init {
            edit::upsert(gates, json!({"name": names::GATE}));
        } else {
            gates.retain(|gate| pod::name(gate) != names::GATE);
        }
    });
    awaited
}

fn waits_for_migration(pod: &Value, step: &InitStep, pass: &Pass<'_>, notes: &mut Notes) -> bool {
    let name = &step.name;
    if step.followed_by(&pass.workload).is_none() {
        if let Some(release) = &step.release
            && release.label.as_ref().is_some_and(|label| pod["metadata"]["labels"][label].is_null())
        {
            let why = release.why_none("");
            notes.left_out(Topic::Step, format!("init step {name} migrates no release for other workloads: {why}"));
        }
        // Only the operator can tell whether a step that does not fit this Pod is meant for another workload.
        let container = steps::container(pod, step, pass.request.settings);
        return container.map_or(!pod::has_node(pod), |container| pass.no_job_for(pod, &container).is_none());
    }
    if pass.is_needed {
        notes.info(Topic::Step, format!("init step {name} {}", Remark::NeededByMigration));
    } else if pod::has_node(pod) {
        let note = format!("init step {name} is skipped: the Pod does not wait for it, because {HAS_NODE}");
        notes.left_out(Topic::Step, note);
    }
    !pass.is_needed && !pod::has_node(pod)
}
