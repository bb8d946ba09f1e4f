//! Writing and reading Pods as JSON.

use serde_json::{Value, json};

use crate::{FIXTURE, items};

/// A Pod labelled `app: APP`, whose one container, `app`, runs the fixture with `actions` and declares the port `http`.
pub fn fixture(name: &str, app: &str, actions: &str) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "labels": {"app": app}},
        "spec": {"containers": [{
            "name": "app",
            "image": FIXTURE,
            "args": actions.split_whitespace().collect::<Vec<_>>(),
            "ports": [{"name": "http", "containerPort": 8080}],
        }]},
    })
}

/// A condition of any object; null if it has none of that type.
pub fn condition<'a>(object: &'a Value, kind: &str) -> &'a Value {
    items(&object["status"]["conditions"]).iter().find(|found| found["type"] == kind).unwrap_or(&Value::Null)
}

pub fn is_ready(object: &Value) -> bool {
    condition(object, "Ready")["status"] == "True"
}

/// The status of a container or init container; null until it has one.
pub fn status<'a>(pod: &'a Value, container: &str) -> &'a Value {
    let lists = ["containerStatuses", "initContainerStatuses"].map(|key| items(&pod["status"][key]));
    lists.into_iter().flatten().find(|status| status["name"] == container).unwrap_or(&Value::Null)
}

pub fn restarts(pod: &Value, container: &str) -> u64 {
    status(pod, container)["restartCount"].as_u64().unwrap_or(0)
}

/// How a container last ended, now or before a restart; null if it never has.
pub fn termination<'a>(pod: &'a Value, container: &str) -> &'a Value {
    let ends = ["state", "lastState"].map(|key| &status(pod, container)[key]["terminated"]);
    ends.into_iter().find(|end| !end.is_null()).unwrap_or(&Value::Null)
}

pub fn init_names(pod: &Value) -> Vec<&str> {
    items(&pod["spec"]["initContainers"]).iter().filter_map(|container| container["name"].as_str()).collect()
}
