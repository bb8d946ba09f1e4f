//! Pods for the tests of the agent.
//!
//! Each Pod is a scratch image run as non-root with a read-only root, in a `restricted` namespace. Under a policy there
//! are two of them, one with `shareProcessNamespace`; beside them runs a native one that no policy touches.

pub use e2e::{Follower, sample};
use e2e::{Namespace, pod, seconds};
use serde_json::{Value, json};

pub const MANAGED: [&str; 2] = ["private-pids", "shared-pids"];
pub const NATIVE: &str = "native";
pub const ALL: [&str; 3] = [MANAGED[0], MANAGED[1], NATIVE];
pub const AGENT: &str = "/.managed-lifecycle/bin/lifecycle-agent";

pub fn restricted(hint: &str) -> Namespace {
    Namespace::labelled(hint, &[("pod-security.kubernetes.io/enforce", "restricted")])
}

/// A policy for the Pods of [`app`].
pub fn policy(mut spec: Value) -> Value {
    spec["selector"] = json!({"matchLabels": {"app": "web"}});
    e2e::resource("ManagedLifecycle", "test", &spec)
}

/// Runs the fixture with `actions` and a writable `/data`. Only the names in [`MANAGED`] are open to policies.
pub fn app(name: &str, actions: &str) -> Value {
    let mut pod = pod::fixture(name, "web", actions);
    if !MANAGED.contains(&name) {
        pod["metadata"]["labels"] = json!({"app": name, "managed-lifecycle.dev/skip": "true"});
    }
    let spec = &mut pod["spec"];
    spec["shareProcessNamespace"] = (name == MANAGED[1]).into();
    spec["volumes"] = json!([{"name": "data", "emptyDir": {}}]);
    let container = &mut spec["containers"][0];
    container["volumeMounts"] = json!([{"name": "data", "mountPath": "/data"}]);
    container["securityContext"] = json!({
        "runAsNonRoot": true,
        "runAsUser": 12000,
        "readOnlyRootFilesystem": true,
        "allowPrivilegeEscalation": false,
        "capabilities": {"drop": ["ALL"]},
        "seccompProfile": {"type": "RuntimeDefault"},
    });
    pod
}

/// Sets a field of the Pod's spec.
pub fn with_spec(mut pod: Value, key: &str, value: impl Into<Value>) -> Value {
    pod["spec"][key] = value.into();
    pod
}

/// Sets a field of the Pod's first container.
pub fn with(mut pod: Value, key: &str, value: impl Into<Value>) -> Value {
    pod["spec"]["containers"][0][key] = value.into();
    pod
}

/// Gives the container a hook of its own that runs the fixture.
pub fn with_hook(pod: Value, hook: &str, actions: &str) -> Value {
    with(pod, "lifecycle", json!({hook: {"exec": {"command": command(actions)}}}))
}

/// Gives the Pod an init container of its own that runs the fixture.
pub fn with_init(pod: Value, name: &str, actions: &str) -> Value {
    let mut init = pod["spec"]["containers"][0].clone();
    init["name"] = name.into();
    init["args"] = actions.split_whitespace().collect();
    init["ports"] = json!([]);
    with_spec(pod, "initContainers", [init])
}

pub fn command(actions: &str) -> Vec<&str> {
    ["/fixture"].into_iter().chain(actions.split_whitespace()).collect()
}

pub fn exec(ns: &Namespace, pod: &str, command: &[&str]) -> Result<String, String> {
    ns.try_kubectl(&[&["exec", pod, "-c", "app", "--"], command].concat())
}

/// Runs the fixture in a container.
pub fn act(ns: &Namespace, pod: &str, actions: &str) -> Result<String, String> {
    exec(ns, pod, &command(actions))
}

pub fn delete(ns: &Namespace, pods: &[&str]) {
    ns.kubectl(&[&["delete", "pod", "--wait=false"], pods].concat());
}

/// How a container ended, once it has.
pub fn await_end(ns: &Namespace, pod: &str, container: &str) -> Value {
    let ended = ns.await_object(&format!("pod/{pod}"), "an end", |pod| !pod::termination(pod, container).is_null());
    pod::termination(&ended, container).clone()
}

pub fn message(termination: &Value) -> &str {
    termination["message"].as_str().unwrap_or_default()
}

/// A container's log keeps the order only within one stream, and the agent writes to the standard output.
#[track_caller]
pub fn assert_in_order(log: &str, parts: &[&str]) {
    parts.iter().fold(log, |rest, part| {
        rest.split_once(part).unwrap_or_else(|| panic!("{part:?} is missing or out of order in:\n{log}")).1
    });
}

/// When the first line with `text` was written, in a log with timestamps.
#[track_caller]
pub fn time_of(log: &str, text: &str) -> f64 {
    let line = log.lines().find(|line| line.contains(text)).unwrap_or_else(|| panic!("{text:?} is not in:\n{log}"));
    seconds(&line.split(' ').next().into())
}
