//! node2 loses its power.

use e2e::{
    Creations, Namespace, assert_contains, cluster,
    eviction::{WEB, manifests, name},
    gated::{deployment, policy},
    kubectl, operator, plugin, pod,
    report::await_status,
    sample, until,
};
use serde_json::{Value, json};

use crate::support::*;

/// Kubernetes otherwise waits for five minutes before it deletes a lost node's Pods.
fn impatient() -> Value {
    json!([{"key": "node.kubernetes.io/unreachable", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 0}])
}

#[test]
fn a_lost_node_takes_the_leader_a_migration_and_a_pod_that_is_being_replaced() {
    let nodes = Nodes::ready();
    let [migrating, replacing, waiting, stream] =
        ["lost-migration", "lost-replacing", "lost-gate", "lost-stream"].map(Namespace::new);
    nodes.move_leader_to_node2(false);
    let job_pod = begin_migration(&nodes, &migrating, &impatient());
    let old = nodes.on_node2(|| {
        replacing
            .apply_all(manifests(1, 600).into_iter().chain([deployment("idle", 1), policy("all", "{selector: {}}")]));
        replacing.await_rollout("deployment/idle");
        name(&replacing.await_exactly(1)[0])
    });
    replacing.hold_new_pods();
    replacing.begin_replacement(&old);
    waiting.apply_file("config/wait-for-service.yaml");
    waiting.apply(pod::fixture("web", "web", "serve"));
    stream.apply(policy("all", "{selector: {}}"));
    let creations = Creations::start(&stream);

    kubectl(&["cordon", NODE2]);
    cluster(&["stop-node2"]).succeed();
    waiting.start_db();
    waiting.await_ready("web");
    assert!(!is_on_node2(&operator::leader()));

    let status = await_status(&replacing, "idle", "a lost Pod", |status| status["state"] == "NodeLost");
    assert_eq!([&status["pods"]["lost"], &status["counts"]["lostPods"]], [1, 1]);
    assert_contains(
        &plugin(&replacing, &["explain", "deploy/idle"]).succeed(),
        "unknown whether the containers are running",
    );
    until("the lost replica to leave the Service", || operator::replicas().len() == 1);
    operator::await_webhook();
    creations.assert_recovered();
    replacing.release_new_pods();
    replacing
        .await_object(&format!("pod/{old}"), "its eviction", |pod| pod["metadata"]["deletionTimestamp"].is_string());

    // Nobody knows whether the migration still runs, so no second one may start.
    let blocked = migrating.await_migration("web", "Blocked");
    assert_contains(blocked["message"].as_str().unwrap(), &format!("its Pod {job_pod} has not stopped"));
    assert_eq!(migrating.db_requests(), ["begin"]);
    kubectl(&["taint", "node", NODE2, "node.kubernetes.io/out-of-service=nodeshutdown:NoExecute"]);
    finish_migration(&migrating);
    assert_ne!(name(&replacing.await_exactly(1)[0]), old);
    let status = await_status(&replacing, "idle", "a new Pod", |status| status["state"] == "Ready");
    assert_eq!([&status["counts"]["lostPods"], &status["counts"]["deadlineKills"]], [1, 0]);
}

#[test]
fn after_a_restart_of_the_node_hooks_work_and_a_migration_runs_again() {
    let nodes = Nodes::ready();
    let [migrating, hooked] = ["restart-migration", "restart-hooks"].map(Namespace::new);
    begin_migration(&nodes, &migrating, &Value::Null);
    let mut objects = manifests(1, 600);
    objects[0]["spec"]["template"]["spec"]["containers"][0]["args"] = json!(["serve"]);
    objects[2] = e2e::documents(&sample("post-start-once", &[])).remove(0);
    let web = nodes.on_node2(|| {
        hooked.apply_all(objects);
        name(&hooked.await_exactly(1)[0])
    });
    hooked.await_log(&web, "web", "POST /register");

    cluster(&["stop-node2"]).succeed();
    cluster(&["start-node2"]).succeed();
    until("the container to restart", || {
        hooked.list("pods", WEB).iter().all(|it| pod::restarts(it, "web") == 1 && pod::is_ready(it))
    });
    let log = hooked.await_log(&web, "web", "POST /warm");
    assert!(!log.contains("POST /register"), "{log}");
    let status = await_status(&hooked, "web", "a restart", |status| status["counts"]["restarts"] == 1);
    assert_eq!([&status["counts"]["hookFailures"], &status["counts"]["crashLoops"]], [0, 0]);
    assert_contains(&migrating.await_event("web", "MigrationInterrupted"), "its node restarted");
    finish_migration(&migrating);
}
