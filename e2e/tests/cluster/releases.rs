//! One migration for a whole release. It calls a stand-in database, with a path that each release chooses.

use e2e::{
    FIXTURE, Namespace, assert_contains, cluster, eventually,
    gated::{GATE, deployment, gates},
    items, plugin, pod, sample, until,
};
use serde_json::{Value, json};

fn start(hint: &str) -> Namespace {
    let ns = Namespace::new(hint);
    ns.start_db();
    let step = ("command: [/app, migrate]", r#"args: [get, "http://db/$(RELEASE)"]"#);
    ns.apply(sample("release", &[step]));
    ns
}

/// A workload of this release. If it is the Deployment web, its migration calls `path`.
fn workload(kind: &str, name: &str, release: u32, path: &str) -> Value {
    let mut object = deployment(name, 1);
    let mut template = object["spec"]["template"].take();
    template["metadata"]["labels"]["example.com/schema"] = "shop".into();
    template["metadata"]["labels"]["app.kubernetes.io/version"] = release.to_string().into();
    template["spec"]["containers"][0]["env"][0]["value"] = path.into();
    template["spec"]["containers"][0]["name"] = name.into();
    object["kind"] = kind.into();
    match kind {
        "Pod" => {
            template["metadata"]["name"] = name.into();
            return json!({"apiVersion": "v1", "kind": "Pod", "metadata": template["metadata"], "spec": template["spec"]});
        }
        "CronJob" => {
            template["spec"]["restartPolicy"] = "Never".into();
            object["apiVersion"] = "batch/v1".into();
            object["spec"] = json!({"schedule": "0 0 1 1 *", "jobTemplate": {"spec": {"template": template}}});
            return object;
        }
        "StatefulSet" => object["spec"]["serviceName"] = name.into(),
        "DaemonSet" => drop(object["spec"].as_object_mut().unwrap().remove("replicas")),
        _ => {}
    }
    object["spec"]["template"] = template;
    object
}

fn web(release: u32, path: &str) -> Value {
    workload("Deployment", "web", release, path)
}

fn worker(release: u32) -> Value {
    workload("Deployment", "worker", release, "")
}

fn await_ready_pods(ns: &Namespace, app: &str, count: usize) {
    until(&format!("{count} ready Pods of {app}"), || {
        ns.list("pods", &format!("app={app}")).iter().filter(|it| pod::is_ready(it)).count() == count
    });
}

fn release_migration(ns: &Namespace) {
    ns.kubectl(&["exec", "db", "--", "/fixture", "get", "http://db/release"]);
}

#[test]
fn followers_of_every_kind_wait_for_one_job_whose_pod_gets_no_traffic() {
    let ns = start("followers");
    let followers =
        ["Deployment", "StatefulSet", "DaemonSet", "Pod", "CronJob"].map(|kind| (kind, kind.to_lowercase()));
    ns.apply_all(followers.iter().map(|(kind, name)| workload(kind, name, 1, "")));
    ns.kubectl(&["create", "job", "run", "--from=cronjob/cronjob"]);
    ns.kubectl(&["create", "service", "clusterip", "web", "--tcp=80:8080"]);
    let selects_web = json!({"podSelector": {"matchLabels": {"app": "web"}}, "ingress": [{}]});
    ns.apply(json!({"apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy", "metadata": {"name": "web"}, "spec": selects_web}));
    ns.await_event("pod", "the Deployment web, which does not exist");

    ns.apply(web(1, "slow/0/held"));
    until("the migration", || ns.db_requests() == ["slow/0/held"]);
    for (_, name) in &followers {
        ns.await_event(&ns.await_gated(name, 1)[0], "Migrating");
    }
    let endpoint = eventually("the Job's Pod to be seen by the Service", || {
        let is_running = pod::condition(ns.list("pods", "managed-lifecycle.dev/migration").first()?, "ContainersReady")
            ["status"]
            == "True";
        let slices = ns.list("endpointslices", "kubernetes.io/service-name=web");
        items(&slices.first()?["endpoints"]).first().filter(|_| is_running).cloned()
    });
    assert_eq!((&endpoint["conditions"]["ready"], &endpoint["conditions"]["serving"]), (&json!(false), &json!(false)));

    release_migration(&ns);
    for (_, name) in &followers {
        await_ready_pods(&ns, name, 1);
    }
    assert_eq!(ns.db_requests(), ["slow/0/held", "release"]);
    assert!(ns.list("pods", "").iter().all(|it| pod::init_names(it).is_empty()));
    until("the Job's Pod to lose web's label", || {
        ns.list("pods", "app=web,managed-lifecycle.dev/migration").is_empty()
    });
}

#[test]
fn a_failed_release_shows_everywhere_and_leaves_the_old_one_working() {
    let ns = start("failed-release");
    let cron = |release| workload("CronJob", "cron", release, "");
    ns.apply_all([web(1, "one"), worker(1), cron(1), workload("Deployment", "old", 1, "")]);
    await_ready_pods(&ns, "worker", 1);

    ns.apply_all([worker(2), web(2, "status/500")]);
    let job = ns.await_migration("web", "Failed")["job"].as_str().unwrap().to_owned();
    let shown = |report: &str| ns.try_kubectl(&["get", "lifecyclereport", report]).unwrap_or_default();
    until("both reports", || {
        ["deployment-web", "deployment-worker"].iter().all(|it| shown(it).contains("MigrationFailed"))
    });
    ns.await_event(&ns.await_gated("worker", 1)[0], "MigrationFailed");
    let explained = plugin(&ns, &["explain", "deploy/worker"]).succeed();
    for part in [&format!("waits for the Job {job}"), "failed: ", "follows the migration migrate of Deployment web"] {
        assert_contains(&explained, part);
    }
    assert_contains(explained.split_once("\nLog ").unwrap().1, "500");

    ns.kubectl(&["scale", "deployment/old", "--replicas=2"]);
    ns.kubectl(&["create", "job", "run", "--from=cronjob/cron"]);
    for (app, count) in [("old", 2), ("cron", 1), ("web", 1), ("worker", 1)] {
        await_ready_pods(&ns, app, count);
    }

    ns.apply_all([web(1, "one"), worker(1)]);
    ns.kubectl(&["scale", "deployment/web", "deployment/worker", "--replicas=2"]);
    await_ready_pods(&ns, "web", 2);
    await_ready_pods(&ns, "worker", 2);
    until("the failure to leave the report", || !shown("deployment-worker").contains("MigrationFailed"));
    assert_eq!(ns.db_requests(), ["one", "status/500"]);
}

#[test]
fn quick_releases_migrate_in_order_also_with_the_deployment_at_zero_or_gone() {
    let ns = start("quick-releases");
    ns.apply_all([web(1, "slow/0/held"), worker(1)]);
    until("the first migration", || ns.db_requests().len() == 1);
    ns.apply_all([web(2, "two"), worker(2)]);
    ns.await_gated("worker", 2);
    release_migration(&ns);
    ns.await_rollout("deployment/worker");
    assert_eq!(ns.db_requests(), ["slow/0/held", "release", "two"]);

    let mut idle = web(3, "three");
    idle["spec"]["replicas"] = 0.into();
    ns.apply_all([worker(3), idle]);
    ns.await_rollout("deployment/worker");
    assert_eq!(ns.db_requests()[3..], ["three"]);

    ns.apply(workload("Pod", "early", 4, ""));
    ns.await_event("early", "release 4. It runs for the Deployment web, which has the release 3");
    ns.kubectl(&["delete", "deployment/web"]);
    ns.await_event("early", "does not exist. Create it, or remove `release`");
    assert_eq!(gates(&ns.get("pod/early")), [GATE]);
    ns.apply(workload("Pod", "late", 3, ""));
    ns.await_ready("late");
}

#[test]
fn the_release_that_is_served_when_the_policy_comes_needs_no_job() {
    let ns = Namespace::new("adopted-release");
    ns.start_db();
    ns.apply(web(1, "one"));
    ns.await_rollout("deployment/web");
    // This stands for a ReplicaSet that is older than the policy. A young one would be migrated at once.
    ns.kubectl(&["rollout", "pause", "deployment/web"]);
    let by_image =
        [("label: app.kubernetes.io/version", ""), ("command: [/app, migrate]", r#"args: [get, "http://db/next"]"#)];
    ns.apply(sample("release", &by_image));
    ns.await_object("lifecyclereport/deployment-web", "the served release", |report| {
        report["status"]["gates"]["releases"][0]["migrated"] == json!([FIXTURE])
    });
    ns.kubectl(&["scale", "deployment/web", "--replicas=0"]);
    ns.await_pods("app=web", 0);
    ns.kubectl(&["rollout", "resume", "deployment/web"]);
    ns.apply(worker(1));
    ns.await_rollout("deployment/worker");
    assert_eq!(ns.db_requests(), [""; 0]);

    let next = "localhost/fixture:release-2";
    cluster(&["runtime", "images", "tag", "--force", FIXTURE, next]).succeed();
    ns.kubectl(&["set", "image", "deployment/worker", &format!("worker={next}")]);
    ns.await_event(&ns.await_gated("worker", 1)[0], next);
    ns.kubectl(&["set", "image", "deployment/web", &format!("web={next}")]);
    ns.await_rollout("deployment/worker");
    assert_eq!(ns.db_requests(), ["next"]);
}
