//! An upgrade from a released version, and the rollback to it. `e2e/upgrade` installs that version first.
#![allow(clippy::unwrap_used, clippy::expect_used)]

use e2e::{
    Creations, Load, Namespace, assert_contains,
    gated::{GATE, deployment, gates, migration},
    helm, kubectl,
    operator::{self, NAMESPACE},
    pod,
    report::{await_status, policy, probe},
    run,
};
use serde_json::{Value, json};

/// What neither an upgrade nor a rollback may change.
#[derive(Debug, PartialEq)]
struct Unchanged {
    /// The UID, stamp and restart count of each Pod.
    pods: Vec<Value>,
    replica_sets: usize,
    migrations: Vec<Value>,
    certificate: String,
}

impl Unchanged {
    fn read(ns: &Namespace) -> Self {
        let facts = |pod: &Value| {
            let metadata = &pod["metadata"];
            json!([
                metadata["uid"],
                metadata["annotations"]["managed-lifecycle.dev/policies"],
                pod::restarts(pod, "web")
            ])
        };
        let status = await_status(ns, "web", "only current Pods", |status| status["state"] == "Ready");
        Self {
            pods: ns.list("pods", "app in (web,ledger)").iter().map(facts).collect(),
            replica_sets: ns.list("replicasets", "app=web").len(),
            migrations: e2e::items(&status["gates"]["migrations"])
                .iter()
                .map(|it| json!([it["job"], it["state"], it["since"]]))
                .collect(),
            certificate: kubectl(&["get", "secret", "managed-lifecycle-tls", "-n", NAMESPACE, "-o=jsonpath={.data}"]),
        }
    }
}

/// Restarts the container of `counted`, and waits for the report to add that to the earlier restarts.
fn restart_once_more(ns: &Namespace, total: u32) {
    let name = ns.list("pods", "app=counted")[0]["metadata"]["name"].as_str().unwrap().to_owned();
    ns.await_ready(&name);
    // The exec may die with the container that it stops.
    let _ = ns.try_kubectl(&["exec", &name, "--", "/fixture", "stop"]);
    await_status(ns, "counted", &format!("{total} restarts"), |status| status["counts"]["restarts"] == total);
}

/// Replaces the Pods of `api`, and deletes its Job, so that only the report can prevent another run.
fn release_api(ns: &Namespace, change: &[&str]) {
    ns.kubectl(&[change, &["deployment/api"]].concat());
    ns.await_rollout("deployment/api");
    ns.kubectl(&["delete", "jobs", "--all"]);
}

fn scripts(config_map: &str) -> Value {
    json!([{"name": "scripts", "configMap": {"name": config_map, "optional": true}}])
}

/// Workloads whose revisions this version tells apart by more than the releases did.
fn start_others(ns: &Namespace) {
    let [mut ledger, mut configured] = ["ledger", "configured"].map(|name| deployment(name, 1));
    (ledger["kind"], ledger["spec"]["serviceName"]) = ("StatefulSet".into(), "ledger".into());
    let template = &mut configured["spec"]["template"];
    template["metadata"]["annotations"] = json!({"checksum/config": "a"});
    template["spec"]["containers"][0]["envFrom"] = json!([{"configMapRef": {"name": "config", "optional": true}}]);
    for (mut workload, name) in [(ledger, "statefulset/ledger"), (configured, "deployment/configured")] {
        workload["spec"]["template"]["metadata"]["labels"]["migrates"] = "yes".into();
        ns.apply(workload);
        ns.await_rollout(name);
    }
}

/// Gives each of those a new Pod of the same revision.
fn scale_others(ns: &Namespace) {
    for name in ["statefulset/ledger", "deployment/configured"] {
        for replicas in ["--replicas=2", "--replicas=1"] {
            ns.kubectl(&["scale", name, replicas]);
            ns.await_rollout(name);
        }
    }
    ns.await_gone("pod/ledger-1");
}

/// With kubectl, since the tests' client has read the list of kinds before the upgrade.
fn recorded_for_web(ns: &Namespace) -> Value {
    serde_json::from_str(&ns.kubectl(&["get", "migrationrecord/deployment-web", "-o=jsonpath={.spec.migrations}"]))
        .unwrap()
}

fn start_shop(ns: &Namespace) {
    ns.start_db();
    ns.apply(migration().replace("app: web", "migrates: 'yes'"));
    let steps = json!([{"sleep": {"seconds": 5}}, {"drain": {"ports": [8080]}}]);
    let selector = json!({"matchExpressions": [{"key": "app", "operator": "In", "values": ["web", "api", "counted"]}]});
    ns.apply(policy(
        "drain",
        json!({"selector": selector, "rollout": {"mode": "Automatic"}, "containers": [{"preStop": {"steps": steps}}]}),
    ));
    let waits = json!({"waitFor": [{"service": {"name": "late"}, "timeoutSeconds": 3600}]});
    ns.apply(policy("held", json!({"selector": {"matchLabels": {"app": "held"}}, "init": waits})));
    ns.apply(pod::fixture("held", "held", "serve"));
    for (name, migrates) in [("web", "yes"), ("api", "yes"), ("counted", "no")] {
        let mut workload = deployment(name, 1);
        let template = &mut workload["spec"]["template"];
        template["metadata"]["labels"]["migrates"] = migrates.into();
        let container = &mut template["spec"]["containers"][0];
        container["ports"] = json!([{"name": "http", "containerPort": 8080}]);
        container["readinessProbe"] = probe(3);
        if name == "api" {
            container["volumeMounts"] = json!([{"name": "scripts", "mountPath": "/scripts"}]);
            template["spec"]["volumes"] = scripts("first");
        }
        ns.apply(workload);
        ns.await_rollout(&format!("deployment/{name}"));
    }
    start_others(ns);
    ns.kubectl(&["delete", "jobs", "--all"]);
    ns.kubectl(&["create", "service", "clusterip", "api", "--tcp=80:8080"]);
}

#[test]
fn an_upgrade_and_a_rollback_restart_rerun_lose_and_miss_nothing() {
    let (ns, stream) = (Namespace::new("upgrade"), Namespace::new("stream"));
    start_shop(&ns);
    stream.apply(policy("all", json!({"containers": [{"preStop": {"steps": [{"sleep": {"seconds": 1}}]}}]})));
    restart_once_more(&ns, 1);
    let (before, released_image) = (Unchanged::read(&ns), operator::image());
    assert_eq!(ns.db_requests(), ["migrate"; 4]);
    let (load, creations) = (Load::start(&ns, "http://api/"), Creations::start(&stream));

    let values = std::env::var("UPGRADE_VALUES").expect("run this test with `make upgrade-test`");
    run("helm", &["upgrade", NAMESPACE, operator::CHART, "-n", NAMESPACE, "--wait", "--values=-"])
        .input(values)
        .succeed();
    operator::settle();
    assert_ne!(operator::image(), released_image);
    restart_once_more(&ns, 2);
    release_api(&ns, &["rollout", "restart"]);
    scale_others(&ns);
    assert_eq!(ns.db_requests().len(), 4, "a revision that was serving before the upgrade ran again");
    let recorded = recorded_for_web(&ns);
    assert_eq!(recorded, ns.get("lifecyclereport/deployment-web")["status"]["gates"]["migrations"]);
    assert_eq!(json!([[recorded[0]["job"], recorded[0]["state"], recorded[0]["since"]]]), json!(before.migrations));
    let checksum = json!({"spec": {"template": {"metadata": {"annotations": {"checksum/config": "b"}}}}});
    ns.kubectl(&["patch", "deployment/configured", "--patch", &checksum.to_string()]);
    ns.await_rollout("deployment/configured");
    assert_eq!(ns.db_requests().len(), 5);
    let new_scripts = json!({"spec": {"template": {"spec": {"volumes": scripts("second")}}}});
    release_api(&ns, &["patch", "--patch", &new_scripts.to_string()]);
    release_api(&ns, &["set", "env", "--env=RELEASE=2"]);
    assert_eq!(ns.db_requests().len(), 7);
    assert_eq!(Unchanged::read(&ns), before);

    helm(&["rollback", NAMESPACE, "1", "-n", NAMESPACE, "--wait"]);
    operator::settle();
    assert_eq!(operator::image(), released_image);
    restart_once_more(&ns, 3);
    release_api(&ns, &["rollout", "restart"]);
    assert_eq!(ns.db_requests().len(), 7, "the revision that this version recorded ran again");
    assert_eq!(Unchanged::read(&ns), before);
    assert_eq!(recorded_for_web(&ns), recorded);

    let (created, tally) = (creations.stop(), load.stop());
    created.assert_none_refused_or_missed();
    assert!(tally.sent > 0 && tally.failed == 0, "{}", tally.log);
    println!("{} Pods were admitted and {} requests were answered", created.count, tally.sent);

    assert_eq!(gates(&ns.get("pod/held")), [GATE]);
    ns.kubectl(&["expose", "pod", "db", "--name=late", "--port=80"]);
    ns.await_ready("held");
    assert_contains(&ns.kubectl(&["get", "mlc/drain", "-o=wide"]), "Every matched Pod is current");
}
