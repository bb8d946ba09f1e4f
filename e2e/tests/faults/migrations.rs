//! Gates and migrations while the operator is killed, cut off, restricted or removed.

use e2e::{
    Creations, Namespace, assert_contains,
    gated::{GATE, deployment, gates, migrating, migration, policy},
    helm, operator, pod, run, until,
};
use serde_json::json;

use crate::support::{managed, own};

#[test]
#[ignore = "the simulation tests this logic: `make e2e-full` runs it on a kubelet too"]
fn a_migration_runs_once_whenever_the_leader_or_the_api_server_dies() {
    let ns = Namespace::new("migrate-faults");
    // The step ends when the test lets it, so that each fault strikes at a known point.
    let script =
        "wget -qO- http://db/begin && until wget -qO- http://go/; do sleep 0.2; done && wget -qO- http://db/end";
    let step =
        json!({"name": "migrate", "image": e2e::BUSYBOX, "command": ["sh", "-c", script], "runs": "OncePerRevision"});
    ns.apply(policy(
        "web",
        &format!(
            "{{selector: {{matchLabels: {{app: web}}}}, init: {{waitFor: [service: {{name: db}}], steps: [{step}]}}}}"
        ),
    ));
    ns.apply(deployment("web", 2));
    ns.await_gated("web", 2);
    let stream = managed("stream");
    let creations = Creations::start(&stream);

    operator::kill(&operator::leader());
    ns.start_db();
    until("the migration to begin", || ns.db_requests() == ["begin"]);
    operator::settle();
    e2e::cluster(&["restart-apiserver"]).succeed();
    operator::settle();

    ns.apply(pod::fixture("go", "go", "serve"));
    ns.await_ready("go");
    ns.await_gated("web", 2);
    let leader = operator::leader();
    ns.kubectl(&["create", "service", "clusterip", "go", "--tcp=80:8080"]);
    operator::kill(&leader);
    ns.await_rollout("deployment/web");

    let done = ns.await_migration("web", "Succeeded");
    ns.kubectl(&["delete", "job", done["job"].as_str().unwrap()]);
    operator::settle();
    operator::kill(&operator::leader());
    operator::settle();
    ns.kubectl(&["scale", "deployment/web", "--replicas=3"]);
    ns.await_rollout("deployment/web");
    assert_eq!(ns.db_requests(), ["begin", "end"]);
    assert!(ns.list("jobs", "").is_empty());
    creations.stop().assert_none_refused_by_a_webhook();
}

#[test]
fn an_uninstall_releases_only_our_gate_and_only_where_no_migration_is_missing() {
    let ns = Namespace::new("uninstall-gates");
    ns.apply_file("config/wait-for-service.yaml");
    let mut doubly = pod::fixture("doubly", "web", "serve");
    doubly["spec"]["schedulingGates"] = json!([{"name": "example.com/other"}]);
    ns.apply_all([doubly, pod::fixture("singly", "web", "serve")]);
    assert_eq!(gates(&ns.get("pod/doubly")), ["example.com/other", GATE]);
    let failing = Namespace::new("uninstall-migration");
    failing.apply(migrating("exit 1", ""));
    failing.apply(deployment("web", 1));
    failing.await_migration("web", "Failed");

    // As `helm template | kubectl apply` does.
    let hooks = helm(&["get", "hooks", operator::NAMESPACE, "-n", operator::NAMESPACE]);
    run("kubectl", &["apply", "-f", "-"]).input(&hooks).succeed();
    own(&["wait", "--for=condition=Complete", "job/managed-lifecycle-uninstall", "--timeout=2m"]);
    assert_eq!(gates(&ns.get("pod/singly")), [GATE]);

    let _reinstall = operator::uninstall();
    let held = &failing.await_gated("web", 1)[0];
    assert_contains(&failing.await_event(held, "MigrationRemoved"), "delete the Pod");
    assert_eq!(gates(&ns.get("pod/doubly")), ["example.com/other"]);
    ns.await_ready("singly");
}

#[test]
#[ignore = "slow: `make e2e-full` runs it"]
fn with_jobs_switched_off_the_operator_has_no_right_to_them_and_the_policy_says_so() {
    let ns = Namespace::new("jobs-off");
    let may_create_jobs = || {
        let operator = "--as=system:serviceaccount:managed-lifecycle:managed-lifecycle";
        ns.command(&["auth", "can-i", "create", "jobs", operator]).finish().stdout.trim() == "yes"
    };
    assert!(may_create_jobs());
    let _restore = operator::upgrade(&["--set", "jobs.enabled=false"]);
    assert!(!may_create_jobs());
    ns.apply(migration());
    let policy =
        ns.await_object("mlc/migration", "not Ready", |policy| pod::condition(policy, "Ready")["status"] == "False");
    assert_contains(&pod::condition(&policy, "Ready")["message"].to_string(), "jobs.enabled");

    // The step runs in the Pod instead, which is still gated for its wait.
    let mut web = deployment("web", 1);
    web["spec"]["template"]["spec"]["containers"][0]["command"] = json!(["/fixture"]);
    ns.apply(web);
    ns.await_gated("web", 1);
    ns.start_db();
    ns.await_rollout("deployment/web");
    assert_eq!(ns.db_requests(), ["migrate"]);
}

/// Such a policy comes to be when an earlier schema was laxer, so the test makes the schema lax for a moment.
#[test]
fn a_policy_that_cannot_be_decoded_stalls_no_other_and_keeps_its_pods_gated() {
    let ns = Namespace::new("undecodable");
    ns.apply_file("config/wait-for-service.yaml");
    ns.apply(pod::fixture("held", "web", "serve"));
    let set_minimum = |minimum: i32| {
        let field = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/termination/properties/shutdownSeconds/minimum";
        let patch = json!([{"op": "replace", "path": field, "value": minimum}]).to_string();
        run("kubectl", &["patch", "crd", "managedlifecycles.managed-lifecycle.dev", "--type=json", "--patch", &patch])
            .succeed();
    };
    set_minimum(-1);
    let negative = r#"{"spec": {"termination": {"shutdownSeconds": -1}}}"#;
    until("the lax schema", || {
        ns.try_kubectl(&["patch", "mlc/wait-for-service", "--type=merge", "--patch", negative]).is_ok()
    });
    set_minimum(0);

    // A replica that starts now must list the bad policy too.
    operator::kill(&operator::leader());
    operator::settle();
    let bad = ns.await_object("mlc/wait-for-service", "Invalid", |policy| {
        pod::condition(policy, "Ready")["reason"] == "Invalid"
    });
    assert_contains(&pod::condition(&bad, "Ready")["message"].to_string(), "-1");
    ns.apply_file("config/startup-budget.yaml");
    ns.await_object("mlc/startup-budget", "Ready", pod::is_ready);
    assert_contains(&ns.dry_run(pod::fixture("new", "web", "serve")).unwrap().to_string(), "startup-budget@");
    ns.await_event("held", "PolicyInvalid");
    ns.kubectl(&["delete", "mlc/wait-for-service"]);
    ns.await_ready("held");
}
