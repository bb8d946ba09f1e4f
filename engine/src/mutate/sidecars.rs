//! Ordinary containers that become native sidecars.

use serde_json::Value;

use super::{Notes, Pass, Topic, edit, steps};
use crate::pod;

pub fn promote(pod: &mut Value, pass: &Pass<'_>, notes: &mut Notes) {
    for sidecar in &pass.request.policy.sidecars {
        let name = &sidecar.name;
        let Some(index) = edit::position(pod::containers(pod), name) else {
            if pod::init_containers(pod).iter().any(|own| pod::name(own) == name && !pod::is_sidecar(own)) {
                notes.add(
                    Topic::Sidecar,
                    format!("{name} is not converted to a sidecar: it is a regular init container"),
                );
            }
            continue;
        };
        if let Some(reason) = obstacle(pod::containers(pod), index) {
            notes.add(Topic::Sidecar, format!("{name} is not converted to a sidecar: {reason}"));
            continue;
        }
        let mut container = edit::list(&mut pod["spec"], "containers", |containers| containers.remove(index));
        container["restartPolicy"] = "Always".into();
        edit::list(&mut pod["spec"], "initContainers", |init| {
            let after_own = init.iter().rposition(|other| !steps::is_ours(other)).map_or(0, |last| last + 1);
            init.insert(after_own, container);
        });
    }
}

fn obstacle(containers: &[Value], index: usize) -> Option<&'static str> {
    if containers.len() == 1 {
        Some("a Pod needs at least one regular container")
    } else if !containers[index]["restartPolicy"].is_null() {
        Some("it already has a restartPolicy")
    } else {
        None
    }
}
