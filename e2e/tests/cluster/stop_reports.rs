//! What reports say about Pods that are deleted during a drain or an init step.

use e2e::{
    Namespace, assert_contains, operator, pod,
    report::{await_status, deployment, policy, probe},
    until,
};
use serde_json::{Value, json};

use crate::hooks::support::{app, command, with_spec};

fn stop(ns: &Namespace) -> Value {
    ns.kubectl(&["scale", "deployment", "web", "--replicas=0"]);
    await_status(ns, "web", "a stop", |status| status["stop"]["stopped"]["count"] == 1)
}

#[test]
fn a_drain_that_times_out_is_reported_and_is_not_shutdown_time() {
    let ns = Namespace::new("drain-report");
    let steps = json!([{"sleep": {"seconds": 1}}, {"drain": {}, "timeoutSeconds": 12}]);
    ns.apply(policy("all", json!({"containers": [{"preStop": {"steps": steps}}]})));
    ns.apply(deployment("web", 1, "on-term 2 then serve", &json!({"readinessProbe": probe(3)}), &json!({})));
    await_status(&ns, "web", "Ready", |status| status["state"] == "Ready");
    let address = ns.list("pods", "").remove(0)["status"]["podIP"].as_str().unwrap().to_owned();
    ns.apply(with_spec(app("holder", &format!("hold http://{address}:8080/")), "restartPolicy", "Never"));
    ns.await_log("holder", "app", "holding");

    let status = stop(&ns);
    let longest = |phase: &str| status["stop"][phase]["maxSeconds"].as_u64().unwrap();
    assert!(longest("shutdown") >= 1 && longest("shutdown") + 12 <= longest("stopped"), "{status:#}");
    assert_eq!(status["counts"]["hookFailures"], 0);
    assert_contains(&ns.await_event("web", "DrainTimedOut"), "still open");
    let labels = [("namespace", ns.name.as_str())];
    until("the metric", || operator::metric("managed_lifecycle_drain_timeouts_total", &labels) >= 1.0);
}

#[test]
fn an_init_step_that_a_deletion_stops_is_no_hook_failure() {
    let ns = Namespace::new("step-report");
    let step = json!({"name": "slow", "from": "app", "command": command("sleep 600")});
    ns.apply(policy("all", json!({"init": {"steps": [step]}})));
    ns.apply(deployment("web", 1, "serve", &json!({}), &json!({})));
    let is_in_step = |it: &Value| pod::status(it, "slow")["state"]["running"].is_object();
    until("the step to run", || ns.list("pods", "").iter().any(is_in_step));

    let status = stop(&ns);
    assert_eq!((&status["counts"]["hookFailures"], &status["incidents"]), (&json!(0), &Value::Null), "{status:#}");
}
