//! The ordinary situations in which new code could start on an old schema, or a release could wait for ever.

use e2e::{
    BUSYBOX, FIXTURE, Namespace, RUNTIMES, assert_contains, cluster, eventually,
    gated::{GATE, deployment, gates, migrating},
    items, plugin, pod, until,
};
use serde_json::{Value, json};

const CALLS_DB: &str = "get http://db/$(RELEASE)";

fn started(hint: &str) -> Namespace {
    let ns = Namespace::new(hint);
    ns.start_db();
    ns.apply(migrating(CALLS_DB, ""));
    ns
}

fn of_kind(kind: &str, replicas: u32) -> Value {
    let mut workload = deployment("web", replicas);
    workload["kind"] = kind.into();
    match kind {
        "StatefulSet" => workload["spec"]["serviceName"] = "web".into(),
        _ => drop(workload["spec"].as_object_mut().unwrap().remove("replicas")),
    }
    workload
}

#[test]
fn a_tag_that_moves_is_migrated_at_the_next_restart() {
    let ns = started("moving-tag");
    let config = "{version: 0.1, http: {addr: '127.0.0.1:15000'}, storage: {inmemory: {}}, log: {level: error}}";
    let script = format!("echo \"{config}\" >/tmp/config.yml; exec docker-registry serve /tmp/config.yml");
    let probe = json!({"httpGet": {"host": "127.0.0.1", "port": 15000, "path": "/v2/"}, "periodSeconds": 1});
    let container =
        json!({"name": "registry", "image": RUNTIMES, "command": ["sh", "-c", script], "readinessProbe": probe});
    let metadata = json!({"name": "registry", "labels": {"managed-lifecycle.dev/skip": "true"}});
    ns.apply(json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {"hostNetwork": true, "containers": [container]}}));
    ns.await_ready("registry");
    let latest = "localhost:15000/web:latest";
    let push = |image| cluster(&["runtime", "images", "push", "--plain-http", latest, image]).succeed();

    push(FIXTURE);
    let mut web = deployment("web", 1);
    web["spec"]["template"]["spec"]["containers"][0]["image"] = latest.into();
    ns.apply(web);
    ns.await_rollout("deployment/web");
    assert_contains(&plugin(&ns, &["lint", "deploy/web"]).succeed(), "migration-image-can-move");
    ns.kubectl(&["scale", "deployment/web", "--replicas=2"]);
    ns.await_rollout("deployment/web");
    assert_eq!(ns.db_requests(), ["1"]);

    // This code's migration fails, so none of it may start.
    push(BUSYBOX);
    ns.kubectl(&["rollout", "restart", "deployment/web"]);
    ns.await_migration("web", "Failed");
    ns.await_gated("web", 1);
    push(FIXTURE);
    plugin(&ns, &["rerun", "deploy/web", "--yes"]).succeed();
    ns.await_rollout("deployment/web");
    assert_eq!(ns.db_requests(), ["1", "1"]);
}

#[test]
fn a_changed_checksum_migrates_and_the_record_outlives_the_deployment() {
    let ns = started("checksum");
    let web = |checksum: &str| {
        let mut web = deployment("web", 1);
        let template = &mut web["spec"]["template"];
        template["metadata"]["annotations"] = json!({"checksum/config": checksum});
        template["spec"]["containers"][0]["envFrom"] = json!([{"configMapRef": {"name": "config", "optional": true}}]);
        web
    };
    let runs_with = |checksum| {
        ns.apply(web(checksum));
        ns.await_rollout("deployment/web");
        ns.db_requests().len()
    };
    assert_eq!([runs_with("a"), runs_with("b")], [1, 2]);
    ns.kubectl(&["delete", "deployment/web", "--cascade=foreground"]);
    ns.await_gone("lifecyclereport/deployment-web");
    assert_eq!(runs_with("b"), 2);
    ns.kubectl(&["delete", "mlc/web"]);
    until("the record and the guard to go with the policy", || {
        ns.list("migrationrecords,migrationguards", "").is_empty()
    });
}

#[test]
fn a_step_that_comes_just_after_its_deployment_runs_unasked() {
    let ns = Namespace::new("helm-order");
    ns.start_db();
    ns.apply(deployment("web", 2));
    ns.await_rollout("deployment/web");
    ns.apply(migrating(CALLS_DB, ""));
    assert_contains(&ns.await_event("web", "StartedBeforeMigration"), "2 Pods did not wait");
    assert_eq!(ns.await_migration("web", "Succeeded")["startedEarly"], 2);
    assert_eq!(ns.db_requests(), ["1"]);
}

#[test]
fn a_typo_in_from_and_then_a_deleted_policy_hold_the_pod_until_it_is_deleted() {
    let ns = Namespace::new("typo");
    ns.apply(migrating("exit 0", "").to_string().replace(r#""from":"web""#, r#""from":"wbe""#));
    ns.apply(deployment("web", 1));
    let held = &ns.await_gated("web", 1)[0];
    assert_contains(&ns.await_event(held, "MigrationBlocked"), "no container wbe");
    until("the report", || {
        ns.try_kubectl(&["get", "lcr/deployment-web"]).is_ok_and(|it| it.contains("MigrationBlocked"))
    });
    let linted = plugin(&ns, &["lint"]).finish();
    assert!(linted.code == Some(1) && linted.stdout.contains("migration-cannot-run"), "{linted:?}");

    ns.kubectl(&["delete", "mlc/web"]);
    e2e::operator::await_policies("ManagedLifecycle");
    assert_contains(&ns.await_event(held, "MigrationRemoved"), "delete the Pod");
    assert_eq!(gates(&ns.get(&format!("pod/{held}"))), [GATE]);
    ns.kubectl(&["delete", "pod", held]);
    ns.await_rollout("deployment/web");
}

#[test]
fn a_stateful_set_and_a_daemon_set_get_one_job_for_each_revision_and_recover_by_a_rollback() {
    for (kind, replicas) in [("StatefulSet", 2), ("DaemonSet", 1)] {
        let (ns, name) = (started("kinds"), &format!("{}/web", kind.to_lowercase()));
        ns.apply(of_kind(kind, replicas));
        let wait = || plugin(&ns, &["wait", name, "--timeout=3m"]).finish();
        assert_eq!(wait().code, Some(0), "{kind}");
        ns.kubectl(&["set", "env", name, "RELEASE=status/500"]);
        assert_eq!(wait().code, Some(1), "{kind}");
        ns.kubectl(&["rollout", "undo", name]);
        assert_eq!(wait().code, Some(0), "{kind}");
        assert_eq!(ns.db_requests(), ["1", "status/500"], "{kind}");
        assert!(ns.list("pods", "app=web").iter().all(|it| pod::init_names(it).is_empty()));
    }
}

#[test]
fn a_step_that_mounts_a_pods_own_claim_is_an_init_container_and_says_so() {
    let ns = Namespace::new("own-claim");
    ns.apply(migrating("say migrated", "command: [/fixture]"));
    let mut set = of_kind("StatefulSet", 1);
    let claim = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Mi"}}});
    set["spec"]["volumeClaimTemplates"] = json!([{"metadata": {"name": "data"}, "spec": claim}]);
    set["spec"]["template"]["spec"]["containers"][0]["volumeMounts"] = json!([{"name": "data", "mountPath": "/data"}]);
    ns.apply(set);
    let created = eventually("the Pod", || ns.try_get("pod/web-0"));
    assert!(pod::init_names(&created).contains(&"migrate") && gates(&created).is_empty());
    assert_contains(&ns.await_event("web", "not once per revision"), "volumeClaimTemplates");
}

/// Argo Rollouts itself is not installed. The test makes the ReplicaSets as its controller does.
#[test]
fn an_argo_rollout_gets_one_job_for_each_replica_set() {
    let ns = started("argo");
    e2e::kubectl(&["apply", "-f", "e2e/manifests/argo-rollout-crd.yaml"]);
    let mut rollout = deployment("web", 2);
    (rollout["apiVersion"], rollout["kind"]) = ("argoproj.io/v1alpha1".into(), "Rollout".into());
    until("the kind", || {
        e2e::run("kubectl", &["apply", "-n", &ns.name, "-f", "-"]).input(rollout.to_string()).result().is_ok()
    });
    let uid = ns.kubectl(&["get", "rollouts.argoproj.io/web", "-o=jsonpath={.metadata.uid}"]);
    let revise = |number: &str, path: &str| {
        let mut set = deployment("web", 2);
        set["kind"] = "ReplicaSet".into();
        set["spec"]["selector"]["matchLabels"]["rollouts-pod-template-hash"] = number.into();
        let labels = set["spec"]["selector"]["matchLabels"].clone();
        set["spec"]["template"]["metadata"]["labels"] = labels.clone();
        set["spec"]["template"]["spec"]["containers"][0]["env"][0]["value"] = path.into();
        let owner = json!({"apiVersion": "argoproj.io/v1alpha1", "kind": "Rollout", "name": "web", "uid": uid, "controller": true});
        let annotations = json!({"rollout.argoproj.io/revision": number});
        set["metadata"] = json!({"name": format!("web-{number}"), "labels": labels, "annotations": annotations, "ownerReferences": [owner]});
        ns.apply(set);
        let generation = ns.kubectl(&["get", "rollouts.argoproj.io/web", "-o=jsonpath={.metadata.generation}"]);
        let status = json!({"status": {
            "observedGeneration": generation, "currentPodHash": number, "phase": "Healthy",
            "replicas": 2, "updatedReplicas": 2, "availableReplicas": 2,
        }});
        ns.kubectl(&[
            "patch",
            "rollouts.argoproj.io/web",
            "--subresource=status",
            "--type=merge",
            "--patch",
            &status.to_string(),
        ]);
        plugin(&ns, &["wait", "rollout/web", "--timeout=3m"]).finish()
    };
    assert_eq!(revise("1", "one").code, Some(0));
    let failed = revise("2", "status/500");
    assert_eq!(failed.code, Some(1), "{failed:?}");
    ns.await_gated("web", 2);
    assert_eq!(ns.db_requests(), ["one", "status/500"]);
    assert_eq!(items(&ns.get("lifecyclereport/rollout-web")["status"]["gates"]["migrations"]).len(), 2);
}

#[test]
fn a_database_that_the_policy_selects_does_not_wait_for_the_migration_that_needs_it() {
    let ns = Namespace::new("selected-db");
    ns.apply_file("e2e/manifests/cases/release-gates-database.yaml");
    ns.await_rollout("deployment/web");
}

#[test]
fn a_step_that_exits_with_0_on_a_sigterm_from_nowhere_has_not_succeeded() {
    let ns = Namespace::new("sigterm");
    let step = json!({"name": "migrate", "image": BUSYBOX, "runs": "OncePerRevision",
        "command": ["sh", "-c", "trap 'exit 0' TERM; echo begun; while sleep 0.2; do :; done"]});
    ns.apply(e2e::gated::policy("web", &format!("{{selector: {{}}, init: {{steps: [{step}]}}}}")));
    ns.apply(deployment("web", 1));
    let name = &ns.await_pods("managed-lifecycle.dev/migration", 1)[0];
    ns.await_log(name, "migrate", "begun");
    // The exec may die with the container that it stops.
    let _ = ns.try_kubectl(&["exec", name, "-c", "migrate", "--", "kill", "1"]);
    ns.await_migration("web", "Failed");
    ns.await_gated("web", 1);
}

#[test]
fn a_record_does_not_stay_running_after_a_rollback_and_the_deletion_of_its_job() {
    let ns = started("abandoned");
    ns.apply(deployment("web", 1));
    ns.await_rollout("deployment/web");
    ns.kubectl(&["set", "env", "deployment/web", "RELEASE=slow/0/held"]);
    let job = ns.await_migration("web", "Running")["job"].as_str().unwrap().to_owned();
    ns.kubectl(&["rollout", "undo", "deployment/web"]);
    ns.await_rollout("deployment/web");
    ns.kubectl(&["delete", "job", &job]);
    assert_contains(&ns.await_migration("web", "Failed")["message"].to_string(), "its Job was deleted");
}
