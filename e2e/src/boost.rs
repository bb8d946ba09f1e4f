//! Pods whose start lasts as long as a test wants, and their CPU limits.

use std::sync::LazyLock;

use serde_json::{Value, json};

use crate::{BUSYBOX, Namespace, items, kubectl, pod, until};

static CAN_RESIZE: LazyLock<bool> = LazyLock::new(|| kubectl(&["get", "--raw", "/api/v1"]).contains("pods/resize"));

/// A Pod labelled `app: web`, with a CPU limit of 200m. It is Ready after [`make_ready`].
pub fn slow_pod(name: &str) -> Value {
    let mut pod = pod::fixture(name, "web", "");
    pod["spec"] = json!({"terminationGracePeriodSeconds": 1, "containers": [{
        "name": "app",
        "image": BUSYBOX,
        "command": ["sh", "-c", "httpd -p 8080 -h /; until [ -e /exit ]; do sleep 1; done; exit 1"],
        "resources": {"requests": {"cpu": "100m"}, "limits": {"cpu": "200m"}},
        "readinessProbe": {"httpGet": {"port": 8080, "path": "/ready"}, "periodSeconds": 1, "timeoutSeconds": 5},
    }]});
    pod
}

/// The sample, with no extra seconds.
pub fn policy() -> String {
    crate::sample("startup-boost", &[(", extraSeconds: 10", "")])
}

pub fn make_ready(ns: &Namespace, pod: &str) {
    ns.kubectl(&["exec", pod, "-c", "app", "--", "touch", "/ready"]);
}

pub fn crash(ns: &Namespace, pod: &str) {
    ns.kubectl(&["exec", pod, "-c", "app", "--", "touch", "/exit"]);
}

/// The latest boost of a container; null if it has had none.
pub fn record(pod: &Value, container: &str) -> Value {
    let records = pod["metadata"]["annotations"]["managed-lifecycle.dev/boosts"].as_str();
    records.map_or(Value::Null, |text| text.parse::<Value>().unwrap()[container].take())
}

pub fn notes(pod: &Value) -> &str {
    pod["metadata"]["annotations"]["managed-lifecycle.dev/notes"].as_str().unwrap_or_default()
}

/// The limit in the Pod's spec.
pub fn limit<'a>(pod: &'a Value, container: &str) -> &'a Value {
    let all = ["initContainers", "containers"].into_iter().flat_map(|list| items(&pod["spec"][list]));
    all.filter(|it| it["name"] == container).map(|it| &it["resources"]["limits"]["cpu"]).next().unwrap()
}

/// The Pod, once the boost of `app` is in this state, and the container's own cgroup has this limit.
#[track_caller]
pub fn await_limit(ns: &Namespace, name: &str, state: &str, millicores: u32) -> Value {
    let object = format!("pod/{name}");
    ns.await_object(&object, state, |pod| record(pod, "app")["state"] == state);
    let read = "cat /sys/fs/cgroup/cpu.max /sys/fs/cgroup/cpu/cpu.cfs_quota_us || true";
    until(&format!("the cgroup of {name} to have {millicores}m"), || {
        let quota = ns.try_kubectl(&["exec", name, "-c", "app", "--", "sh", "-c", read]).unwrap_or_default();
        quota.split_whitespace().next() == Some(&(millicores * 100).to_string())
    });
    ns.get(&object)
}

/// Whether the cluster cannot resize Pods. If so, this checks that the Pod runs unchanged and says why, which is all that
/// a test can show there.
#[track_caller]
pub fn is_left_out(ns: &Namespace, name: &str) -> bool {
    if *CAN_RESIZE {
        return false;
    }
    let is_running = |pod: &Value| pod::status(pod, "app")["state"]["running"].is_object();
    let pod = ns.await_object(&format!("pod/{name}"), "running", is_running);
    crate::assert_contains(notes(&pod), "app gets no CPU boost: the cluster cannot resize Pods");
    ns.await_object("managedlifecycle/startup-boost", "not fully applied", |policy| {
        pod::condition(policy, "FullyApplied")["message"].as_str().is_some_and(|it| it.contains("cannot resize Pods"))
    });
    let pod = ns.get(&format!("pod/{name}"));
    assert_eq!((limit(&pod, "app"), record(&pod, "app")), (&json!("200m"), Value::Null));
    true
}
