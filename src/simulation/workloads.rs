//! Kubernetes's controllers of Deployments, ReplicaSets and Jobs, and its garbage collector, as far as the operator depends on them.

use lifecycle_engine::{base::digest, k8s::pod};
use serde_json::{Value, json};

use super::{
    releases::app_of,
    store::{
        NAMESPACE, Object, Store, is_controlled_by, is_deleted, is_gated, is_ready, is_true, label, name, now, release,
    },
    world::World,
};
use crate::testing::{Cluster, policy};

const REVISION: &str = "deployment.kubernetes.io/revision";
const HISTORY: &str = "deployment.kubernetes.io/revision-history";

pub fn tick(world: &mut World) {
    world.store.all("deployments").iter().for_each(|deployment| roll_out(world, deployment));
    world.store.all("replicasets").iter().for_each(|replica_set| scale(world, replica_set));
    world.store.all("jobs").iter().for_each(|job| run_job(world, job));
    collect_garbage(world);
}

fn collect_garbage(world: &mut World) {
    for (resource, of_owner) in
        [("pods", "jobs"), ("migrationrecords", "managedlifecycles"), ("migrationguards", "managedlifecycles")]
    {
        for object in world.store.all(resource) {
            let is_gone = |owner: &Value| {
                ["Job", "ManagedLifecycle"].iter().any(|kind| owner["kind"] == *kind)
                    && world
                        .store
                        .get(of_owner, pod::name(owner))
                        .is_none_or(|it| it["metadata"]["uid"] != owner["uid"])
            };
            let owners = pod::items(&object["metadata"]["ownerReferences"]);
            if !owners.is_empty() && owners.iter().all(is_gone) {
                world.put("cluster", resource, name(&object), None);
            }
        }
    }
}

/// The Pod as the webhook leaves it, with the status that the API server gives it.
pub fn admitted(store: &Store, pod: Value) -> Value {
    let stored = store.all("managedlifecycles");
    let policies = stored.iter().map(|it| policy(&format!("{NAMESPACE}/{}", name(it)), it["spec"].clone()));
    let mut pod = Cluster::of(policies).decide(&pod).mutated.unwrap_or(pod);
    let gated = json!({"type": "PodScheduled", "status": "False", "reason": "SchedulingGated"});
    pod["status"] = json!({"phase": "Pending", "conditions": Vec::from_iter(is_gated(&pod).then_some(gated))});
    pod
}

fn owner(api_version: &str, kind: &str, object: &Value) -> Value {
    let (name, uid) = (name(object), &object["metadata"]["uid"]);
    json!([{"apiVersion": api_version, "kind": kind, "name": name, "uid": uid, "controller": true}])
}

fn owned(store: &Store, resource: &str, owner: &Value) -> Vec<Object> {
    store.all(resource).into_iter().filter(|it| is_controlled_by(it, owner) && !is_deleted(it)).collect()
}

fn number(value: &Value) -> u64 {
    value.as_u64().unwrap_or(0)
}

fn pod_of(world: &World, controller: &Value, owners: Value) -> Value {
    let mut pod = controller["spec"]["template"].clone();
    let name = format!("{}-{}", name(controller), world.store.version);
    json_patch::merge(&mut pod, &json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}}));
    pod["metadata"]["ownerReferences"] = owners;
    pod
}

/// With `maxSurge: 100%` and `maxUnavailable: 0`.
fn roll_out(world: &mut World, deployment: &Value) {
    let (spec, app) = (&deployment["spec"], name(deployment));
    let (hash, wanted) = (digest::of_json(spec["template"].clone()), number(&spec["replicas"]));
    let (current, mut sets) = (format!("{app}-{hash}"), owned(&world.store, "replicasets", deployment));
    let latest = pod::annotation(deployment, REVISION).map_or(0, |number| number.parse().unwrap());
    let revision = json!({REVISION: (latest + 1u32).to_string()});
    let own = sets.iter().find(|it| name(it) == current);
    if let Some(own) = own.filter(|it| pod::annotation(it, REVISION) != pod::annotation(deployment, REVISION)) {
        let earlier: Vec<_> = [HISTORY, REVISION].into_iter().filter_map(|key| pod::annotation(own, key)).collect();
        let annotations = json!({REVISION: revision[REVISION], HISTORY: earlier.join(",")});
        world.edit("replicasets", &current, &json!({"metadata": {"annotations": annotations}}));
        return world.edit("deployments", app, &json!({"metadata": {"annotations": revision}}));
    } else if own.is_none() {
        let mut spec = spec.clone();
        spec["template"]["metadata"]["labels"]["pod-template-hash"] = hash.into();
        let (labels, owners) = (&spec["template"]["metadata"]["labels"], owner("apps/v1", "Deployment", deployment));
        let metadata = json!({"name": current, "labels": labels, "annotations": revision, "ownerReferences": owners});
        world.create("replicasets", json!({"metadata": metadata, "spec": spec, "status": {}}));
        return world.edit("deployments", app, &json!({"metadata": {"annotations": revision}}));
    }
    sets.sort_by_key(|it| name(it) != current);
    let (mut missing, mut status) = (wanted, [0; 2]);
    for set in &sets {
        let ready = number(&set["status"]["readyReplicas"]);
        let replicas = if name(set) == current { wanted } else { ready.min(missing) };
        missing = missing.saturating_sub(ready);
        if set["spec"]["replicas"] != replicas {
            world.edit("replicasets", name(set), &json!({"spec": {"replicas": replicas}}));
        }
        status = [status[0] + number(&set["status"]["replicas"]), status[1] + ready];
    }
    let status = json!({
        "observedGeneration": deployment["metadata"]["generation"], "updatedReplicas": number(&sets[0]["status"]["replicas"]),
        "replicas": status[0], "readyReplicas": status[1], "availableReplicas": status[1],
    });
    if deployment["status"] != status {
        world.edit("deployments", app, &json!({"status": status}));
    }
}

fn scale(world: &mut World, replica_set: &Value) {
    let mut pods = owned(&world.store, "pods", replica_set);
    pods.sort_by_key(|pod| !is_ready(pod));
    let wanted = usize::try_from(number(&replica_set["spec"]["replicas"])).unwrap();
    for _ in pods.len()..wanted {
        let pod = pod_of(world, replica_set, owner("apps/v1", "ReplicaSet", replica_set));
        let pod = admitted(&world.store, pod);
        if world.store.get("managedlifecycles", label(&pod, "feature").unwrap()).is_none() {
            world.truth.started_without_policy.insert((app_of(&pod).to_owned(), release(&pod)));
        }
        world.create("pods", pod);
    }
    for surplus in pods.drain(wanted.min(pods.len())..) {
        world.edit("pods", name(&surplus), &json!({"metadata": {"deletionTimestamp": now()}}));
    }
    let status = json!({"replicas": wanted, "readyReplicas": pods.iter().filter(|pod| is_ready(pod)).count()});
    if replica_set["status"] != status {
        world.edit("replicasets", name(replica_set), &json!({"status": status}));
    }
}

pub fn is_finished(job: &Value) -> bool {
    is_true(job, "Complete") || is_true(job, "Failed")
}

fn run_job(world: &mut World, job: &Value) {
    let pod = owned(&world.store, "pods", job).pop();
    match pod.as_ref().and_then(|pod| pod["status"]["phase"].as_str()) {
        _ if is_finished(job) => {
            if job["spec"]["ttlSecondsAfterFinished"] == 0 {
                world.put("cluster", "jobs", name(job), None);
            }
        }
        // Its Pod has been deleted, and the next one comes only when that has gone.
        None if world.store.all("pods").iter().any(|pod| is_controlled_by(pod, job)) => {}
        None => {
            let mut pod = pod_of(world, job, owner("batch/v1", "Job", job));
            pod["metadata"]["labels"]["job-name"] = name(job).into();
            pod["metadata"]["labels"]["batch.kubernetes.io/controller-uid"] = job["metadata"]["uid"].clone();
            pod["status"] = json!({"phase": "Pending"});
            assert_eq!(pod::containers(&pod).len(), 1);
            world.create("pods", pod);
            world.edit("jobs", name(job), &json!({"status": {"active": 1}}));
        }
        Some("Succeeded") => {
            let conditions = json!([{"type": "Complete", "status": "True"}]);
            let status = json!({"active": 0, "succeeded": 1, "completionTime": now(), "conditions": conditions});
            world.edit("jobs", name(job), &json!({"status": status}));
        }
        Some("Failed") => {
            let conditions = json!([{"type": "Failed", "status": "True", "reason": "BackoffLimitExceeded"}]);
            world.edit("jobs", name(job), &json!({"status": {"active": 0, "failed": 1, "conditions": conditions}}));
        }
        Some(_) => {}
    }
}
