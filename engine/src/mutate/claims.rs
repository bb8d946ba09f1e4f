//! The claims that a StatefulSet gives each of its Pods.

use serde_json::{Value, json};

use super::edit;
use crate::k8s::pod;

/// Why a step that is this container cannot run once for all Pods, if it mounts a claim of which each has its own.
pub fn own_claim(pod: &Value, kind: &str, container: &Value) -> Option<&'static str> {
    let volumes = pod::items(&pod["spec"]["volumes"]);
    let is_own = |name: &str| {
        // A StatefulSet's template does not list these volumes.
        edit::position(volumes, name).is_none_or(|at| {
            volumes[at]["persistentVolumeClaim"]["claimName"] == format!("{name}-{}", pod::name(&pod["metadata"]))
        })
    };
    let mut used = ["volumeMounts", "volumeDevices"].iter().flat_map(|list| pod::items(&container[list]));
    (kind == "StatefulSet" && used.any(|it| is_own(pod::name(it))))
        .then_some("it mounts a claim from volumeClaimTemplates, of which each Pod has its own")
}

/// Gives a Job's Pod an empty volume in place of each such claim that a container before the step mounts.
pub fn replace_with_empty(pod: &mut Value) {
    let mounts = pod::all_containers(pod).flat_map(|container| pod::items(&container["volumeMounts"]));
    let names: Vec<_> = mounts.map(|mount| pod::name(mount).to_owned()).collect();
    edit::list(&mut pod["spec"], "volumes", |volumes| {
        for name in names {
            if edit::position(volumes, &name).is_none() {
                volumes.push(json!({"name": name, "emptyDir": {}}));
            }
        }
    });
}
