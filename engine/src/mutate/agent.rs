//! Delivers the agent: its volume, its mounts, and the init container that installs it and runs the network waits.

use lifecycle_plan as plan;
use lifecycle_plan::InitPlan;
use serde_json::{Value, json};
use wildmatch::WildMatch;

use super::{
    edit, image_volume, injected::is_agent, notes::Notes, order, pass::Pass, pause, pull, resources,
    settings::Settings, waits,
};
use crate::{
    base::names::{AGENT_CONTAINER, AGENT_VOLUME, INSTALL_CONTAINER},
    k8s::pod::{self, ProbeKind},
};

pub const TOKEN_DIR: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

/// Why this Pod can't have the agent.
pub fn obstacle(pod: &Value, settings: &Settings) -> Option<&'static str> {
    let has_our_name = |container: &Value| [AGENT_CONTAINER, INSTALL_CONTAINER].contains(&pod::name(container));
    let is_unsupported =
        |class| settings.unsupported_runtime_classes.iter().any(|it| WildMatch::new(it).matches(class));
    if pod::is_windows(pod) {
        Some("this is a Windows Pod")
    } else if pod["spec"]["runtimeClassName"].as_str().is_some_and(is_unsupported) {
        Some("the Pod's runtime class does not support the agent's volume mounts")
    } else if resources::has_no_room_for_agent(pod) {
        Some("the Pod's ephemeral-storage limit is under 40Mi, and the agent's copy could get the Pod evicted")
    } else if pod::all_containers(pod).any(|container| has_our_name(container) && !is_agent(container)) {
        Some("a container in the Pod uses a name that is reserved for the agent")
    } else if has_volume(pod) && !is_in(pod) {
        Some("a volume in the Pod uses the name that is reserved for the agent")
    } else {
        (pull::access(pod, settings) == pull::Access::Missing).then_some(pull::MISSING)
    }
}

/// Why this container can't mount the agent.
pub fn mount_obstacle(container: &Value) -> Option<&'static str> {
    let mounts = pod::items(&container["volumeMounts"]).iter().filter(|mount| !is_our_mount(mount));
    let mut paths = mounts.filter_map(|mount| mount["mountPath"].as_str());
    paths
        .any(|path| path == "/" || path.starts_with(plan::VOLUME_DIR))
        .then_some("the container has a volume mount that overlaps the agent's directory")
}

/// Whether the Pod has the agent, in either way.
pub fn is_in(pod: &Value) -> bool {
    pod::init_containers(pod).iter().any(is_agent) || image_volume::is_mounted(pod)
}

pub fn is_our_mount(mount: &Value) -> bool {
    is_agent_mount(mount) || pause::is_our_mount(mount)
}

fn is_agent_mount(mount: &Value) -> bool {
    let is_at_our_path = || mount["mountPath"] == plan::BIN_DIR || mount["mountPath"] == plan::STATE_DIR;
    (pod::name(mount) == AGENT_VOLUME && is_at_our_path()) || image_volume::is_our_mount(mount)
}

fn has_volume(pod: &Value) -> bool {
    edit::position(pod::items(&pod["spec"]["volumes"]), AGENT_VOLUME).is_some()
}

/// Any hook or probe that calls the agent counts, so that one with an unreadable plan keeps its mounts.
fn uses_agent(container: &Value) -> bool {
    let hooks = ["postStart", "preStop"].map(|hook| &container["lifecycle"][hook]["exec"]);
    hooks.into_iter().chain([container]).any(|holder| holder["command"][0] == plan::INSTALLED_PATH)
        || ProbeKind::ALL.iter().any(|kind| pod::calls_agent(&container[kind.key()]))
}

/// Gives the Pod what its hooks, probes, steps and waits need of the agent, takes away what they no longer need, and puts the
/// init containers in order.
pub fn deliver(pod: &mut Value, pass: &Pass<'_>, notes: &mut Notes) {
    let wanted_order = pass.request.policy.order;
    let waits = waits::usable(pod, pass, notes);
    if pass.no_agent.is_some() {
        edit::list(&mut pod["spec"], "initContainers", |init| order::enforce(init, wanted_order, false));
        return;
    }
    let is_used = pod::all_containers(pod).any(uses_agent);
    let from_image = is_used && image_volume::suits(pod, pass);
    let (install, has_waits) = (is_used && !from_image, !waits.is_empty());
    let template = if install || has_waits { template(pod, pass, &waits) } else { Value::Null };
    let wanted = |name, plan: &InitPlan| {
        let mut container =
            json!({"name": name, "command": [plan::IMAGE_PATH, "init", plan::encode(plan).unwrap_or_default()]});
        edit::extend(&mut container, template.clone());
        container
    };
    edit::list(&mut pod["spec"], "initContainers", |init| {
        if !install && !has_waits {
            init.retain(|container| !is_agent(container));
            return order::enforce(init, wanted_order, false);
        }
        let mut at = order::place_agent(init, pass, has_waits);
        let first_user = init.iter().position(uses_agent).unwrap_or(usize::MAX);
        let split = install && has_waits && first_user < at;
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
    mount(pod, is_used || has_waits, from_image, pass);
}

/// A container that is there already keeps what others have added to it, and within one admission also their image.
fn refresh(present: &mut Value, wanted: Value, pass: &Pass<'_>) {
    if !is_agent(present) || (present["command"] != wanted["command"] && !pass.is_settled(present)) {
        *present = wanted;
    } else {
        present["command"] = wanted["command"].clone();
        if !pass.is_settled(present) {
            present["image"] = wanted["image"].clone();
        }
    }
}

/// The agent's container, except its name and command.
fn template(pod: &Value, pass: &Pass<'_>, waits: &[plan::Wait]) -> Value {
    let settings = pass.request.settings;
    let mut template = json!({
        "image": settings.image,
        "imagePullPolicy": settings.image_pull_policy,
        "volumeMounts": [
            {"name": AGENT_VOLUME, "mountPath": plan::VOLUME_DIR},
            // With this path taken the API server mounts no token, so it does not need to call every webhook again.
            {"name": AGENT_VOLUME, "mountPath": TOKEN_DIR, "readOnly": true},
        ],
        "terminationMessagePolicy": "FallbackToLogsOnError",
    });
    edit::set_unless_empty(&mut template, "resources", resources::for_agent(pod, pass));
    edit::set_unless_empty(&mut template, "securityContext", security_context(pod, settings));
    edit::extend(&mut template, waits::environment(pod, waits, settings).0);
    template
}

/// The chart's, without what would get this Pod rejected.
pub fn security_context(pod: &Value, settings: &Settings) -> Value {
    let mut context = settings.security_context.clone();
    // A Pod that must have a profile has one already. Some of OpenShift's constraints reject every profile.
    let has_profile = |holder: &Value| holder["securityContext"]["seccompProfile"].is_object();
    if !has_profile(&pod["spec"]) && !pod::all_containers(pod).any(|it| !is_agent(it) && has_profile(it)) {
        edit::remove(&mut context, "seccompProfile");
    }
    // OpenShift has given the app a user from the only range that it allows in the namespace.
    let user = [settings.app_container(pod), &pod["spec"]]
        .into_iter()
        .find_map(|it| it["securityContext"]["runAsUser"].as_u64());
    if let Some(user) = user.filter(|user| *user > 0 && pod::annotation(pod, "openshift.io/scc").is_some()) {
        context["runAsUser"] = user.into();
    }
    context
}

fn mount(pod: &mut Value, has_agent: bool, from_image: bool, pass: &Pass<'_>) {
    let (settings, was_delivered) = (pass.request.settings, has_volume(pod));
    let spec = &mut pod["spec"];
    for key in ["initContainers", "containers"] {
        edit::list(spec, key, |containers| containers.iter_mut().for_each(|it| mount_in(it, from_image)));
    }
    edit::list(spec, "volumes", |volumes| match (edit::position(volumes, AGENT_VOLUME), has_agent) {
        (None, true) => volumes.push(json!({"name": AGENT_VOLUME, "emptyDir": {}})),
        (Some(index), false) => drop(volumes.remove(index)),
        _ => {}
    });
    if has_agent {
        add_pull_secrets(spec, settings);
    }
    if from_image {
        edit::list(spec, "volumes", |volumes| image_volume::add(volumes, pass));
    } else if was_delivered {
        image_volume::remove_if_unused(pod);
    }
}

pub fn add_pull_secrets(spec: &mut Value, settings: &Settings) {
    edit::list(spec, "imagePullSecrets", |secrets| {
        settings.image_pull_secrets.iter().for_each(|name| edit::upsert(secrets, json!({"name": name})));
    });
}

fn mount_in(container: &mut Value, from_image: bool) {
    let needed = uses_agent(container);
    let state = format!("state/{}", pod::name(container));
    edit::list(container, "volumeMounts", |mounts| {
        if !needed || mounts.iter().any(image_volume::is_our_mount) != from_image {
            mounts.retain(|mount| !is_agent_mount(mount));
        }
        if needed && !mounts.iter().any(is_agent_mount) {
            let installed =
                || json!({"name": AGENT_VOLUME, "mountPath": plan::BIN_DIR, "subPath": "bin", "readOnly": true});
            mounts.push(if from_image { image_volume::mount() } else { installed() });
            mounts.push(json!({"name": AGENT_VOLUME, "mountPath": plan::STATE_DIR, "subPath": state}));
        }
    });
}
