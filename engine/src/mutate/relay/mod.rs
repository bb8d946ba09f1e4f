//! Puts the relay in front of a container's ports.
//!
//! The rest of a mutation sees the Pod without it, so that every name resolves to the port on which the app listens.

mod choice;
mod hook;
mod resources;

use lifecycle_plan::relay::{PATH, Plan, READY_PATH};
use serde_json::{Value, json};

pub use self::hook::Relayed;
use super::{
    agent, edit,
    notes::{Notes, Topic},
    pass::Pass,
};
use crate::{
    base::names::{RELAY_CONTAINER, RELAY_VOLUME},
    k8s::pod::{self, ProbeKind, relay::Removed},
};

pub struct Relay {
    plan: Plan,
    container: Value,
    /// Its place among the init containers. By default it is the last, which stops first, just after the app.
    index: Option<usize>,
    /// The Pod's regular containers.
    apps: Vec<String>,
}

fn apps(pod: &Value) -> Vec<String> {
    pod::containers(pod).iter().map(|container| pod::name(container).to_owned()).collect()
}

impl Relay {
    /// Within one admission the first decision stands, since another webhook may have built on it.
    pub fn kept(Removed { plan, container, index }: Removed, pod: &Value) -> Self {
        Self { plan, container, index: Some(index), apps: apps(pod) }
    }

    /// `pod` has no relay. `original` is the Pod as it came.
    pub fn choose(pod: &Value, original: &Value, pass: &Pass<'_>, notes: &mut Notes) -> Option<Self> {
        let (plan, resources) = choice::choose(pod, original, pass, notes)?;
        let settings = pass.request.settings;
        let mut container = json!({
            "name": RELAY_CONTAINER,
            "image": settings.image,
            "imagePullPolicy": settings.image_pull_policy,
            "restartPolicy": "Always",
            "command": [PATH, "serve", lifecycle_plan::encode(&plan).ok()?],
            // A startup probe would delay the app by its period. This keeps the Pod unready just as well.
            "readinessProbe": {
                "httpGet": {"path": READY_PATH, "port": plan.control_port}, "periodSeconds": 5, "timeoutSeconds": 5,
            },
            "lifecycle": {"preStop": {"exec": {"command": [PATH, "stop", plan.control_port.to_string()]}}},
            // With this path taken, a program that reads bytes from strangers gets no API token.
            "volumeMounts": [{"name": RELAY_VOLUME, "mountPath": agent::TOKEN_DIR, "readOnly": true}],
            "terminationMessagePolicy": "FallbackToLogsOnError",
        });
        edit::set_unless_empty(&mut container, "resources", resources);
        edit::set_unless_empty(&mut container, "securityContext", agent::security_context(pod, settings));
        Some(Self { plan, container, index: None, apps: apps(pod) })
    }

    pub fn port_numbers(&self) -> impl Iterator<Item = u16> {
        self.plan.ports.iter().map(|port| port.relay).chain([self.plan.control_port])
    }

    /// Every regular container waits, since one that has no port may serve those that have. `None` for a sidecar, which
    /// stops after them anyway.
    pub fn of(&self, container: &Value, policy: Option<&crate::api::Relay>) -> Option<Relayed<'_>> {
        let name = pod::name(container);
        let ports: Vec<_> = self.plan.ports.iter().filter(|port| port.container == name).collect();
        let timeout_seconds = policy.map_or(self.plan.timeout_seconds, crate::api::Relay::timeout);
        self.apps.iter().any(|app| app == name).then_some(Relayed {
            ports,
            control_port: self.plan.control_port,
            timeout_seconds,
        })
    }
}

/// The last step of a mutation. `was_there` says whether the Pod came with a relay.
pub fn deliver(pod: &mut Value, relay: Option<Relay>, was_there: bool, pass: &Pass<'_>, notes: &mut Notes) {
    let Some(relay) = relay else {
        if was_there {
            edit::list(&mut pod["spec"], "volumes", |volumes| volumes.retain(|it| pod::name(it) != RELAY_VOLUME));
        }
        return;
    };
    for container in edit::long_running(pod).filter(|container| !pass.is_settled(container)) {
        let Some(relayed) = relay.of(container, None).filter(|it| !it.ports.is_empty()) else { continue };
        bypass(container, &relayed);
        if !hook::waits(&container["lifecycle"]["preStop"]) {
            let name = pod::name(container);
            notes.left_out(
                Topic::Relay,
                format!(
                    "the relay cannot hold back {name}'s stop signal, because the container keeps its own preStop hook"
                ),
            );
        }
    }
    pod::relay::renumber(pod, &relay.plan, |port| port.relay);
    resources::keep_pod_level_limits(pod, pass);
    let spec = &mut pod["spec"];
    edit::list(spec, "initContainers", |init| {
        init.insert(relay.index.unwrap_or(usize::MAX).min(init.len()), relay.container);
    });
    edit::list(spec, "volumes", |volumes| {
        if edit::position(volumes, RELAY_VOLUME).is_none() {
            // An emptyDir would make `kubectl drain` ask for a flag.
            volumes.push(json!({"name": RELAY_VOLUME, "downwardAPI": {}}));
        }
    });
    agent::add_pull_secrets(spec, pass.request.settings);
}

/// Gives the app's own number to the probes and hooks that must reach the app itself.
///
/// Only a plain HTTP readiness probe goes the way of the clients. The relay would accept a TCP probe while the app is down,
/// and could not tell an HTTPS probe from a client that has yet to leave.
fn bypass(container: &mut Value, relayed: &Relayed<'_>) {
    let readiness = &container[ProbeKind::Readiness.key()]["httpGet"];
    let is_plain = readiness["scheme"] != "HTTPS" && readiness["host"].as_str().is_none_or(str::is_empty);
    let probes = ProbeKind::ALL.into_iter().flat_map(|kind| {
        let actions: &[_] =
            if kind == ProbeKind::Readiness && is_plain { &["tcpSocket"] } else { &["tcpSocket", "httpGet"] };
        actions.iter().map(move |action| format!("/{}/{action}/port", kind.key()))
    });
    for pointer in probes.chain(["postStart", "preStop"].map(|hook| format!("/lifecycle/{hook}/httpGet/port"))) {
        if let Some(port) = container.pointer_mut(&pointer)
            && let Some(relayed) = relayed.ports.iter().find(|relayed| *port == relayed.name.as_str())
        {
            *port = relayed.app.into();
        }
    }
}
