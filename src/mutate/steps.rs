//! Init steps, as init containers.

use lifecycle_agent::plan::{self, StepPlan};
use serde_json::{Value, json};

use super::{Notes, Pass, Topic, agent, edit};
use crate::{
    api::{InitRuns, InitStep},
    digest, names, pod,
};

const BORROWED: [&str; 9] = [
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

pub fn is_ours(container: &Value) -> bool {
    mark(container).is_some()
}

fn mark(container: &Value) -> Option<&Value> {
    pod::items(&container["env"]).iter().find(|variable| pod::name(variable) == names::STEP_ENV)
}

pub fn apply(pod: &mut Value, pass: &Pass<'_>, notes: &mut Notes) {
    let mut wanted = Vec::new();
    for step in pass.request.policy.steps.iter().map(|merged| merged.step) {
        let mut note = |what: String| notes.add(Topic::Step, format!("init step {} {what}", step.name));
        match (container(pod, step), pass.no_jobs) {
            (Err(reason), _) => note(format!("is left out: {reason}")),
            (Ok(_), None) if step.is_migration() => {}
            (Ok(mut container), no_jobs) => {
                if let Some(reason) = no_jobs.filter(|_| step.is_migration()) {
                    note(format!("runs in every Pod, not once per revision: {reason}"));
                }
                if let Err(reason) = supervise(&mut container, step, pass) {
                    note(format!("runs at every start and has no deadline, since {reason}"));
                }
                let mark = json!({"name": names::STEP_ENV, "value": digest::of_json(json!(step))});
                edit::list(&mut container, "env", |env| env.push(mark));
                wanted.push(container);
            }
        }
    }
    edit::list(&mut pod["spec"], "initContainers", |init| {
        init.retain(|container| !is_ours(container) || edit::position(&wanted, pod::name(container)).is_some());
        for container in wanted {
            // One that is there already keeps what other webhooks and the API server have added to it.
            if !init.iter().any(|present| mark(present) == mark(&container)) {
                edit::upsert(init, container);
            }
        }
    });
}

/// Why a step can't be added to a Pod.
#[derive(Debug, thiserror::Error)]
pub enum Unusable {
    #[error("the Pod has a container of its own by that name")]
    NameTaken,
    #[error("the Pod has no container {0} to borrow from")]
    NoSource(String),
    #[error("the Pod is for Windows, where only its own images are known to run")]
    ForeignImage,
}

/// The step as a plain container.
pub fn container(pod: &Value, step: &InitStep) -> Result<Value, Unusable> {
    let mut own = pod::all_containers(pod).filter(|container| !is_ours(container));
    if pod::all_containers(pod).any(|container| pod::name(container) == step.name && !is_ours(container)) {
        return Err(Unusable::NameTaken);
    }
    if step.image.is_some() && pod::is_windows(pod) {
        return Err(Unusable::ForeignImage);
    }
    let mut container = json!({"name": step.name});
    let inherited = match &step.from {
        Some(from) => {
            let source = own.find(|container| pod::name(container) == from);
            borrow(source.ok_or_else(|| Unusable::NoSource(from.clone()))?, step)
        }
        None => blend_in(&pod["spec"]["containers"][0]),
    };
    let given = json!({"image": step.image, "command": step.command, "args": step.args});
    for fields in [inherited, edit::pick(&given, &["image", "command", "args"])] {
        if let (Value::Object(container), Value::Object(fields)) = (&mut container, fields) {
            container.extend(fields);
        }
    }
    edit::list(&mut container, "env", |env| {
        step.env.iter().flatten().for_each(|variable| edit::upsert(env, json!(variable)));
    });
    Ok(container)
}

fn borrow(source: &Value, step: &InitStep) -> Value {
    let mut borrowed = edit::pick(source, &BORROWED);
    edit::list(&mut borrowed, "volumeMounts", |mounts| mounts.retain(|mount| !agent::is_our_mount(mount)));
    if step.image.is_some() {
        edit::remove(&mut borrowed, "imagePullPolicy");
    } else if step.command.is_none() && !source["command"].is_null() {
        borrowed["command"] = source["command"].clone();
    }
    borrowed
}

/// What a step with an image of its own takes from the app, so that the Pod keeps its QoS class and Pod Security level
/// without the step gaining the app's privileges.
fn blend_in(app: &Value) -> Value {
    let security = &app["securityContext"];
    let mut restrictions = edit::pick(security, &["runAsNonRoot", "runAsUser", "runAsGroup", "seccompProfile"]);
    if security["allowPrivilegeEscalation"] == false {
        restrictions["allowPrivilegeEscalation"] = false.into();
    }
    edit::set_unless_empty(&mut restrictions, "capabilities", edit::pick(&security["capabilities"], &["drop"]));
    let mut inherited = json!({});
    edit::set_unless_empty(&mut inherited, "resources", agent::resources_like(app));
    edit::set_unless_empty(&mut inherited, "securityContext", restrictions);
    // The API server would add this mount in a second pass, and then call every webhook again.
    let token = pod::items(&app["volumeMounts"]).iter().filter(|mount| mount["mountPath"] == agent::TOKEN_DIR);
    edit::list(&mut inherited, "volumeMounts", |mounts| mounts.extend(token.cloned()));
    inherited
}

/// Puts the agent in front of the step's command, for its deadline and for `OncePerPod`.
fn supervise(container: &mut Value, step: &InitStep, pass: &Pass<'_>) -> Result<(), String> {
    if container["command"].is_null() {
        return Err("it has no command for the agent to wrap".to_owned());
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
