//! `learn.restartWhenKilled`: a slow starter becomes Ready with no help.

use e2e::{
    Namespace, assert_contains, operator,
    report::{await_status, deployment, policy, probe},
};
use serde_json::json;

#[test]
fn a_slow_starter_gets_from_9_to_36_seconds_with_no_manual_restart() {
    let ns = Namespace::new("budget");
    ns.apply_file("config/learn-and-restart.yaml");
    ns.apply(deployment("slow", 1, "sleep 27 then serve", &json!({"startupProbe": probe(9)}), &json!({})));
    assert_contains(&ns.await_event("slow", "StartCutShort"), "the operator restarts the Deployment");
    assert_contains(&ns.await_event("slow", "restart 1 of at most 5"), "after 9 s, before it had started");
    assert_contains(&ns.await_event("slow", "restart 2 of at most 5"), "The new Pods get 36 s");

    let status = await_status(&ns, "slow", "Ready", |status| status["state"] == "Ready");
    assert_eq!((&status["budgetRestart"]["count"], &status["budgetRestart"]["budgetSeconds"]), (&json!(2), &json!(36)));
    assert_eq!(ns.list("replicasets", "").len(), 3);
    assert!(operator::metric("managed_lifecycle_budget_restarts_total", &[]) >= 2.0);
    println!("kills by the probe: {}", status["counts"]["probeRestarts"]);
}

#[test]
fn no_restart_begins_while_rollouts_are_suspended_or_the_deployment_is_paused() {
    let ns = Namespace::new("budget-held");
    let learn = |mode| {
        policy("learn", json!({"containers": [{"probes": {"learn": {"mode": mode, "restartWhenKilled": true}}}]}))
    };
    assert_contains(&ns.try_apply(learn("Recommend")).unwrap_err(), "restartWhenKilled needs mode: Apply");
    let suspend = |suspend| policy("hold", json!({"rollout": {"suspend": suspend}}));
    let app = deployment("slow", 1, "sleep 3600", &json!({"startupProbe": probe(3)}), &json!({}));
    ns.apply_all([learn("Apply"), suspend(true), app]);

    ns.await_event("slow", "because a policy has rollout.suspend: true");
    ns.kubectl(&["rollout", "pause", "deployment/slow"]);
    ns.apply(suspend(false));
    ns.await_event("slow", "because it is paused");
    let status = await_status(&ns, "slow", "Postponed", |status| status["budgetRestart"]["state"] == "Postponed");
    assert_eq!(status["budgetRestart"]["count"], 0);
    assert!(ns.get("deployment/slow")["spec"]["template"]["metadata"]["annotations"].is_null());

    ns.kubectl(&["rollout", "resume", "deployment/slow"]);
    ns.await_event("slow", "restart 1 of at most 5");
}
