//! The scheduler and a kubelet, as far as the operator depends on them.

use jiff::Timestamp;
use lifecycle_engine::{base::names, k8s::pod};
use lifecycle_plan::pause::Pause;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::{
    releases::{AFTER, app_of},
    store::{is_deleted, is_gated, is_ready, name, now, release},
    world::World,
};
use crate::runtime::clock;

/// The container that keeps exiting.
pub const CRASHING_SIDECAR: &str = "crashing";

pub fn tick(world: &mut World) {
    for pod in world.store.all("pods") {
        let is_due = world.truth.due.get(name(&pod)).is_none_or(|due| *due <= Instant::now());
        let patch = match pod["status"]["phase"].as_str().unwrap() {
            _ if is_deleted(&pod) => {
                world.truth.broken.remove(name(&pod));
                world.put("cluster", "pods", name(&pod), None);
                continue;
            }
            "Pending" if is_gated(&pod) => continue,
            "Pending" if pod["spec"]["activeDeadlineSeconds"] == 1 => json!({"status": {"phase": "Failed"}}),
            "Pending" if pod::annotation(&pod, names::SIDECARS) == Some(CRASHING_SIDECAR) => crash_sidecar(&pod),
            "Pending" => {
                let mut patch = start(world, &pod, &Value::Null);
                patch["status"]["podIP"] =
                    format!("fd00::1:{:x}:{:x}", world.store.version >> 16, world.store.version & 0xffff).into();
                patch
            }
            "Running" if is_due && pod["spec"]["restartPolicy"] == "Never" => end_migration(world, &pod),
            "Running" if is_due && !is_ready(&pod) => running(&pod, true, &json!({})),
            "Running" if world.truth.broken.contains(name(&pod)) && is_ready(&pod) => fail_liveness(world, &pod),
            "Running" if container(&pod)["resources"] != pod["spec"]["containers"][0]["resources"] => {
                running(&pod, is_ready(&pod), &json!({}))
            }
            _ => continue,
        };
        world.edit("pods", name(&pod), &patch);
    }
}

fn container(pod: &Value) -> &Value {
    &pod["status"]["containerStatuses"][0]
}

fn running(pod: &Value, ready: bool, changes: &Value) -> Value {
    let (spec, mut status) = (&pod["spec"]["containers"][0], container(pod).clone());
    json_patch::merge(&mut status, &json!({"name": spec["name"], "ready": ready, "started": true}));
    json_patch::merge(&mut status, changes);
    status["resources"] = spec["resources"].clone();
    let mut patch =
        json!({"spec": {"nodeName": "node"}, "status": {"phase": "Running", "containerStatuses": [status]}});
    patch["status"]["startTime"] = pod["metadata"]["creationTimestamp"].clone();
    if ready != is_ready(pod) || container(pod).is_null() {
        let condition = |kind, holds| json!({"type": kind, "status": if holds { "True" } else { "False" }, "lastTransitionTime": now()});
        patch["status"]["conditions"] = json!([condition("Initialized", true), condition("Ready", ready)]);
    }
    patch
}

fn start(world: &mut World, pod: &Value, last_end: &Value) -> Value {
    let due = Instant::now() + world.delay(1..7);
    world.truth.due.insert(name(pod).to_owned(), due);
    let restarts = container(pod)["restartCount"].as_u64().map_or(0, |earlier| earlier + 1);
    let state = json!({"running": {"startedAt": now()}});
    running(pod, false, &json!({"restartCount": restarts, "state": state, "lastState": {"terminated": last_end}}))
}

/// A step that is evicted may exit with 0, with its work half done.
fn end_migration(world: &mut World, pod: &Value) -> Value {
    let was_stopped = world.fault_rate.is_some() && world.chance(0.1);
    if world.fault_rate.is_some() && world.chance(0.08) {
        return json!({"status": {"phase": "Failed"}});
    }
    let is_after = pod::name(&pod["spec"]["containers"][0]) == AFTER;
    let done = if is_after { &mut world.truth.contracted } else { &mut world.truth.migrated };
    done.extend((!was_stopped).then(|| (app_of(pod).to_owned(), release(pod))));
    let conditions = Vec::from_iter(was_stopped.then(|| json!({"type": "DisruptionTarget", "status": "True"})));
    json!({"status": {"phase": "Succeeded", "conditions": conditions}})
}

fn fail_liveness(world: &mut World, pod: &Value) -> Value {
    let pause = pod::annotation(pod, names::LIVENESS_PAUSED).map(|text| text.parse::<Pause>().unwrap());
    if pause.is_some_and(|pause| Timestamp::try_from(pause.until()).unwrap() > clock::now()) {
        return json!({});
    }
    let (uid, event) = (&pod["metadata"]["uid"], format!("event-{}", world.store.version));
    world.create(
        "events",
        json!({
            "metadata": {"name": event},
            "involvedObject": {"kind": "Pod", "name": name(pod), "uid": uid, "fieldPath": "spec.containers{app}"},
            "reason": "Unhealthy", "message": "Liveness probe failed: 503", "lastTimestamp": now(),
        }),
    );
    if !world.chance(0.4) {
        return json!({});
    }
    world.truth.broken.remove(name(pod));
    start(world, pod, &json!({"exitCode": 143, "finishedAt": now()}))
}

fn crash_sidecar(pod: &Value) -> Value {
    let restarts = pod["status"]["initContainerStatuses"][0]["restartCount"].as_u64().map_or(0, |it| 4.min(it + 1));
    let status = json!({"name": CRASHING_SIDECAR, "restartCount": restarts, "state": {"waiting": {}}});
    json!({"spec": {"nodeName": "node"}, "status": {"initContainerStatuses": [status]}})
}
