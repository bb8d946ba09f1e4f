//! `OncePerRevision`. Each migration calls a stand-in database, whose log is the count of its runs.

use e2e::{
    BUSYBOX, FIXTURE, Namespace, assert_contains,
    gated::{GATE, deployment, gates, migrating, migration, policy},
    pod, seconds, until,
};
use serde_json::{Value, json};

fn release(ns: &Namespace, release: &str) {
    ns.kubectl(&["set", "env", "deployment/web", &format!("RELEASE={release}")]);
}

fn job_of(migration: &Value) -> String {
    format!("job/{}", migration["job"].as_str().unwrap())
}

#[test]
fn a_migration_runs_once_for_each_revision_and_before_its_pods() {
    let ns = Namespace::new("migrate-once");
    ns.start_db();
    ns.apply(migration());
    ns.apply(deployment("web", 3));
    ns.await_rollout("deployment/web");
    let first = ns.await_migration("web", "Succeeded");
    let completed = seconds(&ns.get(&job_of(&first))["status"]["completionTime"]);
    for pod in ns.list("pods", "app=web") {
        assert!(seconds(&pod::status(&pod, "web")["state"]["running"]["startedAt"]) >= completed);
    }

    let runs_after = |arguments: &[&str]| {
        ns.kubectl(arguments);
        ns.await_rollout("deployment/web");
        ns.db_requests().len()
    };
    // While its Job is there, a lost report is made again from that.
    assert_eq!(runs_after(&["delete", "lifecyclereport/deployment-web"]), 1);
    assert_eq!(runs_after(&["scale", "deployment/web", "--replicas=4"]), 1);
    assert_eq!(runs_after(&["delete", &job_of(&first)]), 1);
    assert_eq!(runs_after(&["scale", "deployment/web", "--replicas=5"]), 1);
    assert_eq!(runs_after(&["scale", "deployment/web", "--replicas=1"]), 1);
    assert_eq!(runs_after(&["rollout", "restart", "deployment/web"]), 1);
    let retagged = "localhost/fixture:next";
    e2e::cluster(&["runtime", "images", "tag", "--force", FIXTURE, retagged]).succeed();
    assert_eq!(runs_after(&["set", "image", "deployment/web", &format!("web={retagged}")]), 2);
    assert_eq!(runs_after(&["rollout", "undo", "deployment/web"]), 2);
}

#[test]
fn two_deployments_take_turns_and_the_jobs_pod_joins_no_service() {
    let ns = Namespace::new("migrate-turns");
    ns.start_db();
    ns.apply(migrating("get http://db/begin then sleep 3 then get http://db/end", ""));
    ns.kubectl(&["create", "service", "clusterip", "web", "--tcp=80:8080"]);
    ns.apply_all([deployment("web", 1), deployment("worker", 1)]);
    ns.await_rollout("deployment/web");
    ns.await_rollout("deployment/worker");
    assert_eq!(ns.db_requests(), ["begin", "end", "begin", "end"]);
    let pods = ns.list("pods", "managed-lifecycle.dev/migration");
    assert_eq!(pods.len(), 2);
    assert!(pods.iter().all(|pod| pod["metadata"]["labels"]["app"].is_null()));
}

/// Two replicas of `web`, whose release is the HTTP status that its migration gets from the database.
fn with_release_as_status(name: &str, first_release: &str) -> Namespace {
    let ns = Namespace::new(name);
    ns.start_db();
    ns.apply(migrating("get http://db/status/$(RELEASE)", ""));
    let mut web = deployment("web", 2);
    web["spec"]["template"]["spec"]["containers"][0]["env"][0]["value"] = first_release.into();
    ns.apply(web);
    ns
}

#[test]
fn a_failed_migration_leaves_old_pods_serving_and_is_retried_by_deleting_its_job() {
    let ns = with_release_as_status("migrate-fail", "200");
    ns.await_rollout("deployment/web");

    release(&ns, "500");
    let failed = ns.await_migration("web", "Failed");
    assert_contains(&failed["message"].to_string(), "migrate exited with code 1");
    assert_contains(&ns.await_event("web", "MigrationFailed"), "kubectl lifecycle rerun deployment/web");
    ns.await_event(&ns.await_gated("web", 1)[0], "MigrationFailed");
    assert_eq!(ns.get("deployment/web")["status"]["availableReplicas"], 2);

    ns.kubectl(&["delete", &job_of(&failed)]);
    until("the second try", || ns.db_requests() == ["status/200", "status/500", "status/500"]);
    ns.kubectl(&["rollout", "undo", "deployment/web"]);
    ns.kubectl(&["scale", "deployment/web", "--replicas=3"]);
    ns.await_rollout("deployment/web");
    assert_eq!(ns.db_requests().len(), 3);
}

#[test]
fn a_revision_whose_migration_failed_starts_neither_with_the_next_one_nor_by_a_rollback() {
    let ns = with_release_as_status("migrate-undo", "500");
    ns.await_migration("web", "Failed");

    release(&ns, "200");
    ns.await_rollout("deployment/web");
    ns.kubectl(&["rollout", "undo", "deployment/web"]);
    ns.await_event(&ns.await_gated("web", 1)[0], "MigrationFailed");
    assert_eq!(ns.get("deployment/web")["status"]["availableReplicas"], 2);
    assert_eq!(ns.db_requests(), ["status/500", "status/200"]);
    assert!(ns.list("events", "").iter().all(|event| event["reason"] != "MigrationSuperseded"));
}

#[test]
fn a_migration_that_hangs_is_cut_at_its_deadline_keeps_its_log_and_blocks_no_rollback() {
    let ns = Namespace::new("migrate-hang");
    ns.apply(migrating("say locking then sleep $(RELEASE)", "timeoutSeconds: 20"));
    let mut web = deployment("web", 1);
    web["spec"]["strategy"] = json!({"type": "Recreate"});
    ns.apply(web);
    ns.await_rollout("deployment/web");
    release(&ns, "3600");
    ns.await_event("web", "MigrationDowntime");
    let hanging = ns.await_migration("web", "Running");
    ns.kubectl(&["rollout", "undo", "deployment/web"]);
    ns.await_rollout("deployment/web");
    let failed = ns.await_migration("web", "Failed");
    assert_eq!(failed["job"], hanging["job"]);
    assert_contains(&failed["message"].to_string(), "did not end within its deadline");
    assert_contains(&ns.kubectl(&["logs", &job_of(&failed)]), "locking");
}

#[test]
fn a_job_that_quota_keeps_from_starting_is_reported() {
    for (resource, most, cause) in
        [("pods", 1, "its Job cannot create a Pod"), ("count/jobs.batch", 0, "its Job was rejected")]
    {
        let ns = Namespace::new("migrate-quota");
        ns.kubectl(&["create", "quota", "tight", &format!("--hard={resource}={most}")]);
        ns.await_object("resourcequota/tight", "its usage", |quota| quota["status"]["used"].is_object());
        ns.apply(migrating("exit 0", ""));
        ns.apply(deployment("web", 1));
        let message = ns.await_migration("web", "Blocked")["message"].to_string();
        assert!(message.contains(cause) && message.contains("exceeded quota"), "{message}");
        ns.await_event("web", "MigrationBlocked");
        ns.kubectl(&["delete", "quota", "tight"]);
        ns.await_rollout("deployment/web");
    }
}

#[test]
fn a_migration_reaches_its_database_through_a_sidecar() {
    let ns = Namespace::new("migrate-sidecar");
    let mut policy = migrating("get http://127.0.0.1:5432/migrate", "");
    policy["spec"]["init"]["sidecars"] = json!([{"name": "proxy"}]);
    ns.apply(policy);
    let mut web = deployment("web", 1);
    let proxy = json!({"name": "proxy", "image": FIXTURE, "args": ["sleep", "2", "then", "serve", "5432"], "readinessProbe": {"tcpSocket": {"port": 5432}}});
    web["spec"]["template"]["spec"]["containers"].as_array_mut().unwrap().push(proxy);
    ns.apply(web);
    let job = job_of(&ns.await_migration("web", "Succeeded"));
    assert_contains(&ns.kubectl(&["logs", &job, "-c", "proxy"]), "GET /migrate");
    ns.await_rollout("deployment/web");
}

#[test]
fn a_pod_with_a_forged_owner_gets_no_job() {
    let ns = Namespace::new("migrate-forged");
    ns.apply(deployment("web", 1));
    ns.await_rollout("deployment/web");
    let mut policy = migrating("exit 0", "");
    policy["spec"]["selector"] = json!({"matchLabels": {"forged": "yes"}});
    ns.apply(policy);
    let set = &ns.list("replicasets", "app=web")[0]["metadata"];
    // A second, true owner keeps the garbage collector from deleting the Pod.
    let keeper = ns.get("serviceaccount/default")["metadata"].clone();
    let mut forged = pod::fixture("forged", "other", "serve");
    forged["spec"]["containers"][0] = json!({"name": "web", "image": BUSYBOX});
    forged["metadata"]["labels"] = json!({"forged": "yes", "pod-template-hash": set["labels"]["pod-template-hash"]});
    forged["metadata"]["ownerReferences"] = json!([
        {"apiVersion": "example.com/v1", "kind": "ReplicaSet", "name": set["name"], "uid": "0", "controller": true},
        {"apiVersion": "v1", "kind": "ServiceAccount", "name": "default", "uid": keeper["uid"]},
    ]);
    ns.apply(forged);
    ns.await_event("forged", "OwnerNotVerified");
    assert_eq!(gates(&ns.get("pod/forged")), [GATE]);
    assert!(ns.list("jobs", "").is_empty());
}

#[test]
fn a_migration_that_exits_with_0_when_it_is_evicted_or_deleted_runs_again() {
    let ns = Namespace::new("migrate-evicted");
    ns.start_db();
    let script = "trap 'exit 0' TERM; wget -qO- http://db/begin; until wget -qO- http://go/; do sleep 0.2; done";
    let step = json!({"name": "migrate", "image": BUSYBOX, "command": ["sh", "-c", script], "runs": "OncePerRevision"});
    ns.apply(policy("web", &format!("{{selector: {{matchLabels: {{app: web}}}}, init: {{steps: [{step}]}}}}")));
    ns.apply(deployment("web", 1));
    let running_pod = |runs: usize| {
        until("the migration to begin", || ns.db_requests().len() == runs);
        let pods = ns.list("pods", "managed-lifecycle.dev/migration");
        let running = pods.iter().find(|pod| pod["metadata"]["deletionTimestamp"].is_null()).unwrap();
        running["metadata"]["name"].as_str().unwrap().to_owned()
    };

    let name = running_pod(1);
    let eviction = json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}});
    let path = format!("/api/v1/namespaces/{}/pods/{name}/eviction", ns.name);
    e2e::run("kubectl", &["create", "--raw", &path, "-f", "-"]).input(eviction.to_string()).succeed();
    ns.kubectl(&["delete", "pod", &running_pod(2)]);
    ns.await_event("web", "MigrationInterrupted");
    running_pod(3);
    ns.await_gated("web", 1);

    ns.apply(pod::fixture("go", "go", "serve"));
    ns.kubectl(&["create", "service", "clusterip", "go", "--tcp=80:8080"]);
    ns.await_rollout("deployment/web");
    assert_eq!(ns.db_requests(), ["begin"; 3]);
}

#[test]
fn new_scripts_in_a_volume_are_migrated() {
    let ns = Namespace::new("migrate-volume");
    let case = e2e::read("e2e/manifests/cases/migration-scripts-in-volume.yaml");
    let mut objects = e2e::documents(&case);
    let ledger = objects.pop().unwrap();
    ns.apply_all(objects);
    let jobs_after = |schema: &str| {
        ns.apply(ledger.to_string().replace("schema-1", schema));
        ns.await_rollout("deployment/ledger");
        ns.list("jobs", "").len()
    };
    assert_eq!((jobs_after("schema-1"), jobs_after("schema-2")), (1, 2));
    assert_contains(&ns.kubectl(&["logs", &job_of(&ns.await_migration("ledger", "Succeeded"))]), "alter table");
    assert_eq!(jobs_after("schema-1"), 2);
}

#[test]
fn a_replica_set_from_before_the_policy_does_not_migrate_after_a_newer_one() {
    let ns = Namespace::new("migrate-order");
    ns.start_db();
    ns.apply(deployment("web", 1));
    ns.await_rollout("deployment/web");
    // A young ReplicaSet would otherwise be migrated as soon as the policy comes.
    ns.kubectl(&["rollout", "pause", "deployment/web"]);
    ns.apply(migrating("get http://db/release-$(RELEASE)", ""));
    release(&ns, "2");
    ns.kubectl(&["rollout", "resume", "deployment/web"]);
    ns.await_rollout("deployment/web");
    ns.kubectl(&["rollout", "undo", "deployment/web"]);
    ns.await_rollout("deployment/web");
    ns.await_event("web", "MigrationSuperseded");
    assert_eq!(ns.db_requests(), ["release-2"]);
}
