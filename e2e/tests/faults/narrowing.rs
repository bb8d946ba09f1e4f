//! The chart value `webhook.onlyNamespacesWithPolicies`.

use e2e::{
    Creations, Namespace, assert_contains, kubectl,
    operator::{self, CHART, NAMESPACE},
    pod, run, until,
};
use serde_json::{Value, json};

use crate::support::*;

const NARROWED: [&str; 2] = ["--set", "webhook.onlyNamespacesWithPolicies=true"];

/// The entries that the API server has called, or has tried to call, for a Pod of this namespace.
fn calls_for(ns: &Namespace) -> Vec<String> {
    let counts = || {
        let page = kubectl(&["get", "--raw", "/metrics"]);
        let series = page.lines().filter_map(|it| it.strip_prefix("apiserver_admission_webhook_request_total"));
        series.filter(|it| it.contains("name=\"pods")).map(str::to_owned).collect::<Vec<_>>()
    };
    let before = counts();
    ns.dry_run(pod::fixture("a", "a", "serve")).unwrap();
    counts().into_iter().filter(|series| !before.contains(series)).collect()
}

fn is_mutated(ns: &Namespace) -> bool {
    let admitted = ns.dry_run(pod::fixture("a", "a", "serve")).unwrap();
    admitted["spec"]["containers"][0]["lifecycle"]["preStop"].is_object()
}

/// Waits only as a user would.
fn create_and_await_ready(ns: &Namespace, policy: &Value) {
    let name = ns.command(&["create", "-o=name", "-f", "-"]).input(policy.to_string()).succeed();
    ns.kubectl(&["wait", "--for=condition=Ready", "--timeout=2m", name.trim()]);
}

fn generation() -> String {
    kubectl(&["get", "mutatingwebhookconfiguration", NAMESPACE, "-o=jsonpath={.metadata.generation}"])
}

/// One test, since each change of the value restarts the operator.
#[test]
#[ignore = "the simulation tests this logic: `make e2e-full` runs it on a kubelet too"]
fn a_narrowed_webhook_misses_no_pod_of_a_ready_policy_and_sees_no_other() {
    let (stream, idle, late) = (managed("stream"), Namespace::new("idle"), Namespace::new("late"));
    assert_eq!(calls_for(&idle).len(), 1);
    let creations = Creations::start(&stream);
    let restore = operator::upgrade(&NARROWED);
    until("the wide entry to be off", || {
        own(&["get", "mutatingwebhookconfigurations", "-o=json"]).contains("/narrowed")
    });

    create_and_await_ready(&late, &policy(5));
    assert!(is_mutated(&late));

    // A cluster policy's selector holds for a namespace from the moment that it matches.
    let mut fleet = policy(5);
    fleet["kind"] = "ClusterManagedLifecycle".into();
    fleet["metadata"] = json!({"name": late.name, "labels": {"e2e-namespace": late.name}});
    fleet["spec"]["namespaceSelector"] = json!({"matchLabels": {"fleet": late.name}});
    create_and_await_ready(&late, &fleet);
    let before = generation();
    assert!(is_mutated(&Namespace::labelled("new", &[("fleet", &late.name)])));
    kubectl(&["label", "namespace", &late.name, &format!("fleet={}", late.name)]);

    // Neither Helm, in either of its ways to apply, nor a GitOps tool's apply finds anything to change.
    for way in ["--server-side=false", "--server-side=true"] {
        restore.apply(CHART, &[NARROWED[0], NARROWED[1], way]);
    }
    let manifest = restore.template(&[NARROWED[0], NARROWED[1], "--show-only=templates/webhook.yaml"]);
    let apply = ["apply", "--server-side", "--field-manager=gitops", "--dry-run=server", "-o=json", "-f", "-"];
    let applied = run("kubectl", &apply).input(manifest).succeed();
    assert_eq!(serde_json::from_str::<Value>(&applied).unwrap()["metadata"]["generation"].to_string(), before);
    assert_eq!(generation(), before);
    creations.stop().assert_none_refused_or_missed();

    assert_eq!(calls_for(&late).len(), 1, "two policies reach it, and one entry takes it");
    assert_eq!(calls_for(&idle), [""; 0]);
    let mut requiring = pod::fixture("a", "a", "serve");
    requiring["metadata"]["labels"]["managed-lifecycle.dev/requires-policy"] = "absent".into();
    assert_contains(&idle.dry_run(requiring).unwrap_err(), "which is not loaded");
    late.kubectl(&["delete", POLICY, &format!("clustermanagedlifecycle/{}", late.name)]);
    until("the namespace to be left out again", || calls_for(&late).is_empty());

    let creations = Creations::start(&stream);
    drop(restore);
    creations.stop().assert_none_refused_or_missed();
    assert_eq!(calls_for(&idle).len(), 1);
}
