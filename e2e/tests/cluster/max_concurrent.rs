//! Liveness that fails on every replica at once, and pausing it by hand.

use std::time::Duration;

use e2e::{
    Namespace, PATIENCE, assert_contains, consistently, eventually_within,
    liveness::{Endpoints, break_all, has_recovered, pause, web, web_with_threshold},
    operator, plugin, pod,
    report::{await_status, policy},
    until,
};
use serde_json::{Value, json};

fn await_delays(ns: &Namespace, pods: usize) {
    let has_delay =
        |pod: &&Value| pod["metadata"]["annotations"]["managed-lifecycle.dev/restart-delay-seconds"].is_string();
    until("each Pod to have its delay", || ns.list("pods", "").iter().filter(has_delay).count() == pods);
}

/// With a threshold of 1, no Event comes before the first restart.
#[test]
fn the_limit_holds_when_the_first_failure_is_a_restart() {
    let ns = Namespace::new("waves-unwarned");
    ns.apply(policy("waves", json!({"containers": [{"probes": {"restarts": {"maxConcurrent": 1}}}]})));
    web_with_threshold(&ns, 3, 2, 5, 1);
    let endpoints = Endpoints::watch(&ns, 3);
    await_delays(&ns, 3);
    break_all(&ns);
    until("all three to restart", || ns.list("pods", "").iter().all(has_recovered));
    assert_eq!(endpoints.fewest(), 2);
}

#[test]
fn six_broken_replicas_restart_two_at_a_time() {
    let ns = Namespace::new("waves");
    ns.apply_file("config/restart-in-waves.yaml");
    web(&ns, 6, 2, 5);
    let endpoints = Endpoints::watch(&ns, 6);
    await_delays(&ns, 6);

    break_all(&ns);
    // Three waves take much of the usual patience.
    eventually_within(2 * PATIENCE, "all six to restart", || {
        ns.list("pods", "").iter().all(has_recovered).then_some(())
    });
    until("the pauses to end", || ns.list("pods", "").iter().all(|pod| pause(pod).is_null()));
    assert_eq!(endpoints.fewest(), 4);
    assert_eq!(ns.list("pods", "").iter().map(|pod| pod::restarts(pod, "app")).collect::<Vec<_>>(), [1; 6]);

    assert_contains(&ns.await_event("web", "RestartWithheld"), "restarts.maxConcurrent");
    await_status(&ns, "web", "four withheld restarts", |status| {
        status["counts"]["withheldRestarts"].as_u64() >= Some(4)
    });
    let labels = [("namespace", ns.name.as_str()), ("cause", "max_concurrent")];
    assert!(operator::metric("managed_lifecycle_withheld_restarts_total", &labels) >= 4.0);
}

#[test]
fn with_no_policy_the_service_is_empty_for_a_time() {
    let ns = Namespace::new("no-waves");
    web(&ns, 6, 15, 3);
    let endpoints = Endpoints::watch(&ns, 6);
    break_all(&ns);
    until("all six to restart", || ns.list("pods", "").iter().all(has_recovered));
    assert_eq!(endpoints.fewest(), 0);
}

#[test]
fn a_paused_container_is_not_restarted_until_it_is_resumed() {
    let ns = Namespace::new("pause");
    ns.apply(policy("guard", json!({"containers": [{"probes": {"restarts": {}}}]})));
    web(&ns, 1, 0, 2);
    let name = &ns.await_pods("app=web", 1)[0];
    let get = || ns.get(&format!("pod/{name}"));

    assert_contains(&plugin(&ns, &["liveness", "pause", name, "--for", "15m"]).succeed(), "for 15m, until");
    assert_eq!((&pause(&get())["by"], &pause(&get())["seconds"]), (&json!("user"), &json!(900)));
    assert_contains(&plugin(&ns, &["explain", name]).succeed(), "A user has paused restarts of app");
    break_all(&ns);
    consistently(Duration::from_secs(20), "no restart", || pod::restarts(&get(), "app") == 0);

    assert_contains(&plugin(&ns, &["liveness", "resume", name]).succeed(), "Resumed");
    until("the restart", || has_recovered(&get()));
}
