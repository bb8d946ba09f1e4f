//! Delivers the agent: its volume, its mounts, and the init container that installs it and runs the network waits.

use lifecycle_agent::plan::{self, InitPlan};
use serde_json::{Value, json};

use super::{Notes, Pass, Settings, Topic, edit, order, plans};
use crate::{
    api::Dependency,
    names::{AGENT_CONTAINER, AGENT_VOLUME, INSTALL_CONTAINER},
    pod,
};

pub const TOKEN_DIR: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

/// Why this Pod can't have the agent.
pub fn obstacle(pod: &Value) -> Option<&'static str> {
    let has_our_name = |container: &Value| [AGENT_CONTAINER, INSTALL_CONTAINER].contains(&pod::name(container));
    if pod::is_windows(pod) {
        Some("the Pod is for Windows")
    } else if pod::all_containers(pod).any(|container| has_our_name(container) && !is_ours(container)) {
        Some("a container of the Pod has the name of the agent's")
    } else if has_volume(pod) && !pod::init_containers(pod).iter().any(is_ours) {
        Some("a volume of the Pod has the name of the agent's")
    } else {
        None
    }
}

/// Why this container can't mount the agent.
pub fn mount_obstacle(container: &Value) -> Option<&'static str> {
    let mounts = pod::items(&container["volumeMounts"]).iter().filter(|mount| !is_our_mount(mount));
    let mut paths = mounts.filter_map(|mount| mount["mountPath"].as_str());
    paths
        .any(|path| path == "/" || path.starts_with(plan::VOLUME_DIR))
        .then_some("the container has a mount in the agent's place")
}

pub fn is_ours(container: &Value) -> bool {
    [AGENT_CONTAINER, INSTALL_CONTAINER].contains(&pod::name(container)) && container["command"][0] == plan::IMAGE_PATH
}

pub fn is_our_mount(mount: &Value) -> bool {
    pod::name(mount) == AGENT_VOLUME && (mount["mountPath"] == plan::BIN_DIR || mount["mountPath"] == plan::STATE_DIR)
}

fn has_volume(pod: &Value) -> bool {
    edit::position(pod::items(&pod["spec"]["volumes"]), AGENT_VOLUME).is_some()
}

/// Any hook counts that calls the agent, so that one whose plan we can't read keeps its mounts.
fn uses_agent(container: &Value) -> bool {
    let hooks = ["postStart", "preStop"].map(|hook| &container["lifecycle"][hook]["exec"]);
    hooks.into_iter().chain([container]).any(|holder| holder["command"][0] == plan::INSTALLED_PATH)
}

/// The app's own CPU, memory and disk figures. An init container with these changes neither the Pod's QoS class nor its
/// effective request, and passes whatever quota and LimitRange the app passes.
pub fn resources_like(app: &Value) -> Value {
    let mut resources = json!({});
    for side in ["limits", "requests"] {
        let figures = edit::pick(&app["resources"][side], &["cpu", "ephemeral-storage", "memory"]);
        edit::set_unless_empty(&mut resources, side, figures);
    }
    resources
}

/// Gives the Pod what its hooks, steps and waits need of the agent, takes away what they no longer need, and puts the
/// init containers in order.
pub fn deliver(pod: &mut Value, pass: &Pass<'_>, notes: &mut Notes) {
    let (settings, wanted_order) = (pass.request.settings, pass.request.policy.order);
    let waits = waits(pod, pass, notes);
    if pass.no_agent.is_some() {
        edit::list(&mut pod["spec"], "initContainers", |init| order::enforce(init, wanted_order, false));
        return;
    }
    let install = pod::all_containers(pod).any(uses_agent);
    let has_waits = !waits.is_empty();
    let template = template(pod, settings, &waits);
    let wanted = |name, plan: &InitPlan| {
        let mut container =
            json!({"name": name, "command": [plan::IMAGE_PATH, "init", plan::encode(plan).unwrap_or_default()]});
        if let (Value::Object(fields), Value::Object(rest)) = (&mut container, template.clone()) {
            fields.extend(rest);
        }
        container
    };
    edit::list(&mut pod["spec"], "initContainers", |init| {
        if !install && !has_waits {
            init.retain(|container| !is_ours(container));
            return order::enforce(init, wanted_order, false);
        }
        let mut at = place(init, pass, has_waits);
        let first_user = init.iter().position(uses_agent).unwrap_or(usize::MAX);
        let split = has_waits && first_user < at;
        if !has_waits {
            order::move_before(init, at, first_user);
            at = at.min(first_user);
        }
        refresh(&mut init[at], wanted(AGENT_CONTAINER, &InitPlan { install: install && !split, waits }), pass);
        let mut installer = edit::position(init, INSTALL_CONTAINER).map_or(Value::Null, |index| init.remove(index));
        if split {
            refresh(&mut installer, wanted(INSTALL_CONTAINER, &InitPlan { install: true, waits: Vec::new() }), pass);
            init.insert(init.iter().position(uses_agent).unwrap_or(0), installer);
        }
    });
    mount(pod, install || has_waits, settings);
}

/// Puts the init containers in order, the agent's among them, and says where that one stands.
fn place(init: &mut Vec<Value>, pass: &Pass<'_>, has_waits: bool) -> usize {
    let settings = pass.request.settings;
    let has_newcomer = !pass.settled.is_empty()
        && init.iter().any(|container| order::precedes_agent(container, settings) && !pass.is_settled(container));
    let present = edit::position(init, AGENT_CONTAINER);
    if present.is_none() || has_newcomer {
        let container = present.map_or_else(|| json!({"name": AGENT_CONTAINER}), |index| init.remove(index));
        init.insert(order::default_agent_position(init, settings), container);
    }
    order::enforce(init, pass.request.policy.order, has_waits);
    let at = edit::position(init, AGENT_CONTAINER).unwrap_or(0);
    let Some(redirect) = order::dead_network_since(init, at, &settings.mesh_redirects, settings) else { return at };
    order::move_before(init, at, redirect);
    // That may have put the waits ahead of what `order` wants before them.
    order::enforce(init, pass.request.policy.order, has_waits);
    edit::position(init, AGENT_CONTAINER).unwrap_or(0)
}

/// A container that is there already keeps what others have added to it, and within one admission also their image.
fn refresh(present: &mut Value, wanted: Value, pass: &Pass<'_>) {
    if !is_ours(present) || (present["command"] != wanted["command"] && !pass.is_settled(present)) {
        *present = wanted;
    } else {
        present["command"] = wanted["command"].clone();
        if !pass.is_settled(present) {
            present["image"] = wanted["image"].clone();
        }
    }
}

fn waits(pod: &Value, pass: &Pass<'_>, notes: &mut Notes) -> Vec<plan::Wait> {
    let settings = pass.request.settings;
    let init = pod::init_containers(pod);
    let redirected = order::dead_network_since(init, init.len(), &settings.mesh_validators, settings);
    let obstacle = pass
        .no_agent
        .or(redirected.map(|_| "the mesh gives init containers no network unless its proxy is a native sidecar"));
    let mut waits = Vec::new();
    for (dependency, wait) in &pass.request.policy.waits {
        let Dependency::Network(check) = *dependency else { continue };
        let check =
            plans::check(check, &|name| pod::long_running(pod).find_map(|container| pod::named_port(container, name)));
        match (obstacle, check) {
            (Some(reason), _) => notes.add(Topic::Wait, format!("the network waits are left out, since {reason}")),
            (None, Err(reason)) => notes.add(Topic::Wait, format!("a wait is left out: {reason}")),
            (None, Ok(check)) => {
                waits.push(plan::Wait {
                    check,
                    timeout_seconds: wait.timeout(),
                    on_failure: plans::on_failure(wait.on_timeout()),
                });
            }
        }
    }
    let plan = InitPlan { install: true, waits };
    match plan::encode(&plan) {
        Ok(_) => plan.waits,
        Err(error) => {
            notes.add(Topic::Wait, format!("the network waits are left out, since {error}"));
            Vec::new()
        }
    }
}

/// All of the agent's container but its name and command.
fn template(pod: &Value, settings: &Settings, waits: &[plan::Wait]) -> Value {
    let app = &pod["spec"]["containers"][0];
    let mut template = json!({
        "image": settings.image,
        "imagePullPolicy": settings.image_pull_policy,
        "volumeMounts": [
            {"name": AGENT_VOLUME, "mountPath": plan::VOLUME_DIR},
            // With this path taken the API server mounts no token, and so has no cause to call every webhook again.
            {"name": AGENT_VOLUME, "mountPath": TOKEN_DIR, "readOnly": true},
        ],
        "terminationMessagePolicy": "FallbackToLogsOnError",
    });
    edit::set_unless_empty(&mut template, "resources", resources_like(app));
    edit::set_unless_empty(&mut template, "securityContext", settings.security_context.clone());
    // The app's environment may hold secrets, so the agent gets it only where a wait refers to it.
    if json!(waits).to_string().contains("$(") {
        for key in ["env", "envFrom"].into_iter().filter(|key| !app[key].is_null()) {
            template[key] = app[key].clone();
        }
    }
    template
}

fn mount(pod: &mut Value, has_container: bool, settings: &Settings) {
    let spec = &mut pod["spec"];
    for key in ["initContainers", "containers"] {
        edit::list(spec, key, |containers| containers.iter_mut().for_each(mount_in));
    }
    edit::list(spec, "volumes", |volumes| match (edit::position(volumes, AGENT_VOLUME), has_container) {
        (None, true) => volumes.push(json!({"name": AGENT_VOLUME, "emptyDir": {}})),
        (Some(index), false) => drop(volumes.remove(index)),
        _ => {}
    });
    if has_container {
        edit::list(spec, "imagePullSecrets", |secrets| {
            settings.image_pull_secrets.iter().for_each(|name| edit::upsert(secrets, json!({"name": name})));
        });
    }
}

fn mount_in(container: &mut Value) {
    let needed = uses_agent(container);
    let state = format!("state/{}", pod::name(container));
    edit::list(container, "volumeMounts", |mounts| {
        if !needed {
            mounts.retain(|mount| !is_our_mount(mount));
        } else if !mounts.iter().any(is_our_mount) {
            mounts.push(json!({"name": AGENT_VOLUME, "mountPath": plan::BIN_DIR, "subPath": "bin", "readOnly": true}));
            mounts.push(json!({"name": AGENT_VOLUME, "mountPath": plan::STATE_DIR, "subPath": state}));
        }
    });
}
