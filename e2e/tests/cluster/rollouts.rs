//! Stale Pods, and the automatic rollout that replaces them.

use std::time::Duration;

use e2e::{
    Namespace, assert_contains, consistently, documents, pod, read,
    report::{await_status, deployment, policy},
};
use serde_json::{Value, json};

/// Longer than the operator takes to look at a failed Deployment again, and to decide on a restart.
const DECISION: Duration = Duration::from_secs(16);

fn server(name: &str) -> Value {
    deployment(name, 1, "serve", &json!({}), &json!({}))
}

/// How often its Pod template has changed.
fn restarts(ns: &Namespace, deployment: &str) -> usize {
    let template = &ns.get(&format!("deployment/{deployment}"))["spec"]["template"];
    let replica_sets = ns.list("replicasets", &format!("app={deployment}")).len();
    (replica_sets - 1).max(template["metadata"]["annotations"].is_object().into())
}

fn await_rollout_state(ns: &Namespace, deployment: &str, state: &str) -> Value {
    await_status(ns, deployment, state, |status| {
        status["rollout"]["state"] == state && status["rollout"]["revision"] == status["revision"]
    })
}

fn await_counts(ns: &Namespace, current: u32, stale: u32) -> Value {
    let counts = json!({"matched": current + stale, "current": current, "stale": stale});
    ns.await_object("managedlifecycle/rollout", &counts.to_string(), |policy| policy["status"]["pods"] == counts)
}

#[test]
fn pods_from_before_their_policy_are_stale_until_it_restarts_them_once() {
    let ns = Namespace::new("rollout");
    let mut database = server("db");
    database["kind"] = "StatefulSet".into();
    database["spec"]["serviceName"] = "db".into();
    ns.apply_all([server("a"), server("b"), server("paused"), database]);
    for workload in ["deployment/a", "deployment/b", "deployment/paused", "statefulset/db"] {
        ns.await_rollout(workload);
    }
    ns.kubectl(&["rollout", "pause", "deployment/paused"]);

    let mut manual = documents(&read("config/rollout.yaml")).remove(0);
    manual["spec"]["rollout"]["mode"] = "Manual".into();
    ns.apply(manual);
    let stale = await_counts(&ns, 0, 4);
    let command = format!("kubectl rollout restart -n {} deployment/a", ns.name);
    assert!(pod::is_ready(&stale));
    assert_contains(pod::condition(&stale, "Ready")["message"].as_str().unwrap(), &command);
    assert_contains(&ns.await_event("a", "StalePods"), &command);
    assert_contains(&ns.await_event("db", "StalePods"), "statefulset/db");

    ns.apply_file("config/rollout.yaml");
    for name in ["a", "b"] {
        await_rollout_state(&ns, name, "Complete");
        ns.await_event(name, "Restarted");
    }
    await_rollout_state(&ns, "paused", "Paused");
    await_counts(&ns, 2, 2);
    ns.kubectl(&["rollout", "resume", "deployment/paused"]);
    await_rollout_state(&ns, "paused", "Complete");
    await_counts(&ns, 3, 1);
    assert_eq!(["a", "b", "paused"].map(|name| restarts(&ns, name)), [1, 1, 1]);
    assert_eq!(ns.get("statefulset/db")["metadata"]["generation"], 1);
}

#[test]
fn a_rollout_stops_at_a_deployment_that_does_not_come_back() {
    let ns = Namespace::new("halt");
    let [mut first, second] = ["a", "b"].map(server);
    first["spec"]["progressDeadlineSeconds"] = 8.into();
    ns.apply_all([first, second]);
    for name in ["deployment/a", "deployment/b"] {
        ns.await_object(name, "available", |deployment| deployment["status"]["availableReplicas"] == 1);
    }
    let probing = |port: u16| {
        let readiness = json!({"tcpSocket": {"port": port}, "periodSeconds": 1});
        policy(
            "rollout",
            json!({"rollout": {"mode": "Automatic"}, "containers": [{"probes": {"readiness": readiness}}]}),
        )
    };

    ns.apply(probing(9));
    assert_eq!(await_rollout_state(&ns, "a", "Failed")["state"], "RolloutFailed");
    assert_contains(&ns.await_event("a", "RolloutFailed"), "did not become available");
    let halted = ns.await_object("managedlifecycle/rollout", "not Ready", |policy| !pod::is_ready(policy));
    assert_eq!(pod::condition(&halted, "Ready")["reason"], "RolloutFailed");
    ns.kubectl(&["rollout", "undo", "deployment/a"]);
    consistently(DECISION, "no further restart", || ["a", "b"].map(|name| restarts(&ns, name)) == [1, 0]);

    ns.apply(probing(8080));
    for name in ["a", "b"] {
        await_rollout_state(&ns, name, "Complete");
    }
    await_counts(&ns, 2, 0);
    ns.await_object("managedlifecycle/rollout", "Ready", pod::is_ready);
    assert_eq!(["a", "b"].map(|name| restarts(&ns, name)), [2, 1]);
}

#[test]
fn no_restart_is_made_that_is_suspended_useless_or_an_outage() {
    let ns = Namespace::new("rollout-needless");
    let mut recreated = server("recreated");
    recreated["spec"]["strategy"] = json!({"type": "Recreate"});
    ns.apply_all([server("web"), recreated]);
    ns.await_rollout("deployment/web");
    ns.await_rollout("deployment/recreated");
    let suspended = read("config/rollout-suspended.yaml");
    ns.apply(&suspended);
    await_counts(&ns, 0, 2);
    consistently(DECISION, "no restart while suspended", || restarts(&ns, "web") == 0);

    let resumed = suspended.replace("suspend: true", "suspend: false");
    ns.apply(&resumed);
    await_rollout_state(&ns, "web", "Complete");
    assert_contains(&ns.await_event("recreated", "RestartSkipped"), "kubectl rollout restart");

    // Each of the three changes makes the Pods stale, and none changes what they get.
    ns.kubectl(&["delete", "managedlifecycle/rollout"]);
    ns.apply(resumed.replace("name: rollout", "name: renamed"));
    ns.apply_all([policy("observe", json!({})), policy("rules", json!({"rules": {"deny": ["hook-tcp-socket"]}}))]);
    await_status(&ns, "web", "Stale", |status| status["state"] == "Stale");
    consistently(DECISION, "no further restart", || [restarts(&ns, "web"), restarts(&ns, "recreated")] == [1, 0]);
}

#[test]
fn a_tenant_that_pauses_its_restart_stalls_no_other_namespace() {
    let (first, second) = (Namespace::new("a-tenant"), Namespace::new("b-tenant"));
    let both = json!({"key": "kubernetes.io/metadata.name", "operator": "In", "values": [first.name, second.name]});
    // With the policy's probe, its new Pod never becomes ready, so its restart is still in progress when it is paused.
    first.apply(deployment("web", 1, "sleep 3600", &json!({}), &json!({})));
    second.apply(server("web"));
    first.await_rollout("deployment/web");
    second.await_rollout("deployment/web");
    let spec = json!({
        "namespaceSelector": {"matchExpressions": [both]},
        "selector": {},
        "rollout": {"mode": "Automatic"},
        "containers": [{"probes": {"readiness": {"tcpSocket": {"port": 8080}, "periodSeconds": 1}}}],
    });
    second.kubectl(&["rollout", "pause", "deployment/web"]);
    let policy = e2e::resource("ClusterManagedLifecycle", &first.name, &spec);
    e2e::run("kubectl", &["create", "-f", "-"]).input(policy.to_string()).succeed();
    await_rollout_state(&first, "web", "InProgress");
    second.kubectl(&["rollout", "resume", "deployment/web"]);
    first.kubectl(&["rollout", "pause", "deployment/web"]);
    await_rollout_state(&second, "web", "Complete");
    await_rollout_state(&first, "web", "Paused");
    e2e::kubectl(&["delete", "clustermanagedlifecycle", &first.name]);
}
