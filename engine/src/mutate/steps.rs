//! Init steps, as init containers.

use lifecycle_plan as plan;
use lifecycle_plan::StepPlan;
use serde_json::{Value, json};

use super::{
    agent, edit, env_files,
    injected::{self, is_step, mark},
    notes::{Notes, Topic},
    order,
    pass::Pass,
    resources,
    settings::Settings,
};
use crate::{
    api::{EnvVar, InitRuns, InitStep},
    base::{digest, names, text},
    k8s::pod,
    stored::notes::{NoteKind, Remark},
};

const COPIED: [&str; 9] = [
    "image",
    "imagePullPolicy",
    "workingDir",
    "env",
    "envFrom",
    "volumeMounts",
    "volumeDevices",
    "resources",
    "securityContext",
];

pub fn apply(pod: &mut Value, pass: &Pass<'_>, notes: &mut Notes) {
    let mut wanted = Vec::new();
    let steps = pass.request.policy.steps.iter().map(|merged| merged.step);
    for step in steps.filter(|step| step.followed_by(&pass.workload).is_none()) {
        let mut note = |kind, what: String| notes.add(Topic::Step, kind, format!("init step {} {what}", step.name));
        let fate = if step.is_migration() && !pod::has_node(pod) { "cannot run" } else { "is skipped" };
        let container = container(pod, step, pass.request.settings);
        let no_jobs = container.as_ref().ok().and_then(|container| pass.no_job_for(pod, container));
        match (container, no_jobs) {
            (Err(Unusable::NoSource(from)), _) => {
                let own = pod::all_containers(pod).filter(|it| !is_step(it) && !injected::is_agent(it));
                let similar = text::most_similar(&from, own.map(pod::name)).unwrap_or_default();
                note(
                    NoteKind::LeftOut,
                    format!("{fate}: {}; the most similar name is {similar}", Unusable::NoSource(from)),
                );
            }
            (Err(reason), _) => note(NoteKind::LeftOut, format!("{fate}: {reason}")),
            (Ok(_), None) if step.is_migration() => {}
            (Ok(mut container), no_jobs) => {
                if let Some(reason) = no_jobs.filter(|_| step.is_migration()) {
                    note(NoteKind::LeftOut, format!("runs in every Pod, not once per revision: {reason}"));
                }
                let asks_for_agent =
                    step.timeout_seconds.is_some() || step.runs.is_some_and(|runs| runs != InitRuns::EveryStart);
                if container["command"].is_null() && !asks_for_agent {
                    note(NoteKind::Info, Remark::RunsEntrypoint.to_string());
                } else if let Err(reason) = supervise(&mut container, step, pass) {
                    note(NoteKind::LeftOut, format!("runs at every start and has no timeout, because {reason}"));
                }
                resources::lower_requests_of_step(&mut container, pod, pass);
                let mark = json!({"name": names::STEP_ENV, "value": digest::of_json(json!(step))});
                edit::list(&mut container, "env", |env| env.push(mark));
                wanted.push(container);
            }
        }
    }
    edit::list(&mut pod["spec"], "initContainers", |init| {
        init.retain(|container| !is_step(container) || edit::position(&wanted, pod::name(container)).is_some());
        for container in wanted {
            // One that is there already keeps what other webhooks and the API server have added to it.
            let is_current = |present: &Value| {
                mark(present) == mark(&container)
                    && (pass.is_settled(present) || present["image"] == container["image"])
            };
            match init.iter_mut().find(|present| is_current(present)) {
                Some(present) if pass.is_settled(present) => add_missing_mounts(present, &container),
                Some(_) => {}
                None => edit::upsert(init, container),
            }
        }
        order::place_steps(init, pass);
    });
}

/// Another webhook may have given the app a volume since the step was copied from it.
fn add_missing_mounts(step: &mut Value, wanted: &Value) {
    edit::list(step, "volumeMounts", |mounts| {
        for mount in pod::items(&wanted["volumeMounts"]) {
            if mounts.iter().all(|present| present["mountPath"] != mount["mountPath"]) {
                mounts.push(mount.clone());
            }
        }
    });
}

/// Handles what each step lacks at its final place among the init containers.
pub fn check_places(pod: &mut Value, pass: &Pass<'_>, notes: &mut Notes) {
    edit::list(&mut pod["spec"], "initContainers", |init| {
        for at in 0..init.len() {
            if !is_step(&init[at]) {
                continue;
            }
            let name = pod::name(&init[at]).to_owned();
            let mut note = |kind, what: &str| notes.add(Topic::Step, kind, format!("init step {name} {what}"));
            if order::has_no_network(init, at, pass.request.settings) {
                note(NoteKind::Info, &Remark::NoNetwork.to_string());
            }
            let (earlier, rest) = init.split_at_mut(at);
            let removed = env_files::remove_unwritten(&mut rest[0], earlier).join(", ");
            if !removed.is_empty() {
                note(
                    NoteKind::LeftOut,
                    &format!("does not get {removed}, because no earlier init container can write the file for that"),
                );
            }
        }
    });
}

/// Why a step can't be added to a Pod.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Unusable {
    #[error("the Pod already has a container with that name")]
    NameTaken,
    #[error("the Pod has no container {0} to copy from")]
    NoSource(String),
    #[error("this is a Windows Pod, and the step's image may not run on Windows")]
    ForeignImage,
}

/// The step as a plain container.
pub fn container(pod: &Value, step: &InitStep, settings: &Settings) -> Result<Value, Unusable> {
    let own =
        |name: &str| pod::all_containers(pod).find(|container| pod::name(container) == name && !is_step(container));
    if own(&step.name).is_some() {
        return Err(Unusable::NameTaken);
    }
    if step.image.is_some() && pod::is_windows(pod) {
        return Err(Unusable::ForeignImage);
    }
    let mut container = json!({"name": step.name});
    let inherited = match &step.from {
        Some(from) => copy_from(pod, own(from).ok_or_else(|| Unusable::NoSource(from.clone()))?, step, settings),
        None => inherit_from_app(pod, settings),
    };
    let given = json!({"image": step.image, "command": step.command, "args": step.args});
    edit::extend(&mut container, inherited);
    edit::extend(&mut container, edit::pick(&given, &["image", "command", "args"]));
    edit::list(&mut container, "env", |env| step.env.iter().flatten().for_each(|variable| set_variable(env, variable)));
    Ok(container)
}

/// The kubelet expands variables in order, and the last of a name wins. So a plain value replaces each copied one,
/// where later variables see it, and one that refers to others goes after them all.
fn set_variable(env: &mut Vec<Value>, variable: &EnvVar) {
    let has_same_name = |other: &Value| pod::name(other) == variable.name;
    if variable.value.as_ref().is_some_and(|value| value.contains("$(")) || !env.iter().any(has_same_name) {
        env.push(json!(variable));
    } else {
        env.iter_mut().filter(|other| has_same_name(other)).for_each(|other| *other = json!(variable));
    }
}

fn copy_from(pod: &Value, source: &Value, step: &InitStep, settings: &Settings) -> Value {
    let mut copied = edit::pick(source, &COPIED);
    edit::list(&mut copied, "volumeMounts", |mounts| mounts.retain(|mount| !agent::is_our_mount(mount)));
    if pod::is_sidecar(source) {
        // The step runs beside the sidecar, so the Pod would request the sidecar's resources twice.
        edit::remove(&mut copied, "resources");
        edit::set_unless_empty(&mut copied, "resources", resources::like(settings.app_container(pod)));
    }
    if step.image.is_some() {
        edit::remove(&mut copied, "imagePullPolicy");
    } else if step.command.is_none() && !source["command"].is_null() {
        copied["command"] = source["command"].clone();
    }
    copied
}

/// What a step with an image of its own takes from the app, so that the Pod keeps its QoS class and Pod Security level
/// without the step gaining the app's capabilities.
fn inherit_from_app(pod: &Value, settings: &Settings) -> Value {
    let app = settings.app_container(pod);
    let security = &app["securityContext"];
    let mut restrictions = edit::pick(security, &["runAsNonRoot", "runAsUser", "runAsGroup", "seccompProfile"]);
    let effective = |key: &str| security.get(key).unwrap_or(&pod["spec"]["securityContext"][key]);
    // The app's image names its user; this one's may be root, which the kubelet would refuse to start.
    if effective("runAsNonRoot") == true && effective("runAsUser").is_null() {
        edit::extend(&mut restrictions, edit::pick(&settings.security_context, &["runAsUser"]));
    }
    if security["allowPrivilegeEscalation"] == false {
        restrictions["allowPrivilegeEscalation"] = false.into();
    }
    edit::set_unless_empty(&mut restrictions, "capabilities", edit::pick(&security["capabilities"], &["drop"]));
    let mut inherited = json!({});
    edit::set_unless_empty(&mut inherited, "resources", resources::like(app));
    edit::set_unless_empty(&mut inherited, "securityContext", restrictions);
    // The API server would add this mount in a second pass, and then call every webhook again.
    let token = pod::items(&app["volumeMounts"]).iter().filter(|mount| mount["mountPath"] == agent::TOKEN_DIR);
    edit::list(&mut inherited, "volumeMounts", |mounts| mounts.extend(token.cloned()));
    inherited
}

/// Puts the agent in front of the step's command, for its deadline and for `OncePerPod`.
pub fn supervise(container: &mut Value, step: &InitStep, pass: &Pass<'_>) -> Result<(), String> {
    if container["command"].is_null() {
        return Err("the agent needs a command to run, and it has none".to_owned());
    }
    if let Some(reason) = pass.no_agent.or_else(|| agent::mount_obstacle(container)) {
        return Err(reason.to_owned());
    }
    let once_per_pod = step.runs.is_some_and(|runs| runs != InitRuns::EveryStart);
    let plan = StepPlan { name: step.name.clone(), timeout_seconds: step.timeout(), once_per_pod };
    let text = plan::encode(&plan).map_err(|error| error.to_string())?;
    edit::list(container, "command", |command| {
        command.splice(..0, [plan::INSTALLED_PATH, "step", &text, "--"].map(Value::from));
    });
    Ok(())
}
