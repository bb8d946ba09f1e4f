//! The installed operator's replicas.

use serde_json::{Value, json};

pub use crate::release::{CHART, Restore, settle, uninstall, upgrade};
use crate::{Run, api, cluster, eventually, items, kubectl, pod, run, until};

/// Also the name of the release and of its Deployment.
pub const NAMESPACE: &str = "managed-lifecycle";
/// Holds the markers of [`await_policies`], out of every test's sight.
const MARKER_NAMESPACE: &str = "default";

/// The Pods that take requests.
pub fn replicas() -> Vec<Value> {
    let serves = |replica: &Value| {
        replica["metadata"]["ownerReferences"][0]["kind"] == "ReplicaSet"
            && replica["metadata"]["deletionTimestamp"].is_null()
            && pod::is_ready(replica)
    };
    api::list(NAMESPACE, "pods", "").into_iter().filter(serves).collect()
}

/// The image that the leader runs.
pub fn image() -> String {
    leader()["spec"]["containers"][0]["image"].as_str().unwrap().to_owned()
}

/// The replica that holds the Lease, once one that takes requests does.
pub fn leader() -> Value {
    eventually("a leader", || {
        let lease = api::get(NAMESPACE, &format!("lease/{NAMESPACE}")).ok()??;
        replicas().into_iter().find(|replica| replica["metadata"]["name"] == lease["spec"]["holderIdentity"])
    })
}

/// Ends a replica as a lost node would: no handover, and its successor has another name.
pub fn kill(replica: &Value) {
    let container = pod::status(replica, "operator")["containerID"].as_str().unwrap();
    cluster(&["runtime", "tasks", "kill", "--signal", "SIGKILL", container.trim_start_matches("containerd://")])
        .env("CLUSTER_NODE", replica["spec"]["nodeName"].as_str().unwrap())
        .succeed();
    kubectl(&["delete", "pod", "-n", NAMESPACE, replica["metadata"]["name"].as_str().unwrap(), "--force"]);
}

/// Through the API server, which reaches a Pod wherever the tests run.
fn proxy_path(replica: &Value, scheme: &str, path: &str) -> String {
    let ports = items(&replica["spec"]["containers"][0]["ports"]);
    let port = &ports.iter().find(|port| (port["name"] == "metrics") == (scheme == "http")).unwrap()["containerPort"];
    let name = replica["metadata"]["name"].as_str().unwrap();
    format!("/api/v1/namespaces/{NAMESPACE}/pods/{scheme}:{name}:{port}/proxy{path}")
}

/// The path that the API server calls for most Pods.
pub fn webhook_path() -> String {
    eventually("the webhook's path", || {
        let configuration = api::get("", &format!("mutatingwebhookconfiguration/{NAMESPACE}")).unwrap()?;
        let entry = items(&configuration["webhooks"]).iter().find(|it| it["name"] == "pods.managed-lifecycle.dev")?;
        entry["clientConfig"]["service"]["path"].as_str().map(str::to_owned)
    })
}

/// Posts `body` to one replica's webhook, as the API server would.
pub fn review(replica: &Value, body: impl Into<String>) -> Run {
    review_at(replica, &webhook_path(), body)
}

pub fn review_at(replica: &Value, path: &str, body: impl Into<String>) -> Run {
    run("kubectl", &["create", "--raw", &proxy_path(replica, "https", path), "-f", "-"]).input(body)
}

/// Where the API server serves one replica's `/metrics`.
pub fn metrics_path(replica: &Value) -> String {
    proxy_path(replica, "http", "/metrics")
}

/// One replica's `/metrics`.
pub fn scrape(replica: &Value) -> Result<String, String> {
    api::text(&metrics_path(replica)).map_err(|refusal| refusal.body)
}

/// The sum, over every replica, of the series of `name` that have all of `labels`.
pub fn metric(name: &str, labels: &[(&str, &str)]) -> f64 {
    let value = |line: &str| {
        let (series, value) = line.strip_prefix(name)?.rsplit_once(' ')?;
        let has =
            |(key, value): &(&str, &str)| ['{', ','].iter().any(|c| series.contains(&format!("{c}{key}=\"{value}\"")));
        ((series.is_empty() || series.starts_with('{')) && labels.iter().all(has))
            .then(|| value.parse::<f64>().unwrap())
    };
    let pages: Vec<_> = replicas().iter().filter_map(|replica| scrape(replica).ok()).collect();
    pages.iter().flat_map(|page| page.lines()).filter_map(value).sum()
}

/// Returns once every replica has seen each change made so far to policies of `kind`.
///
/// A watch delivers changes in order, so a replica that knows a policy created now knows all before it.
pub fn await_policies(kind: &str) {
    let name = format!("marker-{}", crate::unique());
    let marker = crate::resource(kind, &name, &json!({"selector": {"matchLabels": {"marker": name}}}));
    api::create(MARKER_NAMESPACE, &marker).unwrap();

    // The webhook refuses this Pod until it has loaded the policy that it requires.
    let mut probe = pod::fixture("probe", "probe", "");
    probe["metadata"]["labels"] = json!({"marker": name, "managed-lifecycle.dev/requires": name});
    let request = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": {
        "uid": name,
        "kind": {"group": "", "version": "v1", "kind": "Pod"},
        "resource": {"group": "", "version": "v1", "resource": "pods"},
        "namespace": MARKER_NAMESPACE,
        "operation": "CREATE",
        "dryRun": true,
        "userInfo": {},
        "object": probe,
    }});
    let admits = |replica: &Value| {
        let answer =
            api::request(hyper::Method::POST, &proxy_path(replica, "https", &webhook_path()), request.to_string())
                .unwrap_or_default();
        serde_json::from_str::<Value>(&answer).is_ok_and(|answer| answer["response"]["allowed"] == true)
    };
    until("every replica of the operator to load the policies", || {
        let replicas = replicas();
        !replicas.is_empty() && replicas.iter().all(admits)
    });
    api::delete(MARKER_NAMESPACE, &format!("{kind}/{name}")).unwrap();
}

/// Returns once the API server trusts the webhook and gets its answers.
pub fn await_webhook() {
    let mut probe = pod::fixture("probe", "probe", "");
    probe["metadata"]["labels"] = json!({"managed-lifecycle.dev/requires": "no-such-policy"});
    let path = format!("/api/v1/namespaces/{MARKER_NAMESPACE}/pods?dryRun=All");
    let create = || api::request(hyper::Method::POST, &path, probe.to_string());
    let is_answered = || create().is_err_and(|refusal| refusal.body.contains("which is not loaded"));
    until("the webhook to answer", || (0..3).all(|_| is_answered()));
}
