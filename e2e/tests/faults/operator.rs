//! Replicas that come and go, and an API server that does, while Pods are being created.

use e2e::{Creations, Namespace, assert_contains, cluster, gated, operator, pod, until};
use serde_json::{Value, json};

use crate::support::*;

fn name(replica: &Value) -> &str {
    replica["metadata"]["name"].as_str().unwrap()
}

#[test]
fn an_upgrade_and_the_deletion_of_either_replica_refuse_and_miss_no_pod() {
    let ns = managed("upgrade");
    let before = operator::replicas();
    let creations = Creations::start(&ns);

    let restore = operator::upgrade(&["--set", "podAnnotations.upgraded=yes"]);
    assert!(operator::replicas().iter().all(|new| before.iter().all(|old| name(old) != name(new))));
    let leader = operator::leader();
    let follower = operator::replicas().into_iter().find(|replica| name(replica) != name(&leader)).unwrap();
    for replica in [follower, leader] {
        own(&["delete", "pod", name(&replica)]);
        operator::settle();
    }
    drop(restore);

    let created = creations.stop();
    created.assert_none_refused_or_missed();
    await_counts(&ns, created.count, 0);
}

#[test]
#[ignore = "the simulation tests this logic: `make e2e-full` runs it on a kubelet too"]
fn work_resumes_after_the_leader_is_killed() {
    let ns = managed("killed");
    let (leader, creations) = (operator::leader(), Creations::start(&ns));
    operator::kill(&leader);
    assert_ne!(name(&operator::leader()), name(&leader));
    operator::settle();

    // A Pod that is sent to a replica as it dies is admitted as it is, and then counts as stale.
    let created = creations.stop();
    assert_eq!(created.refusals, [""; 0]);
    await_counts(&ns, created.count, created.missed.len());
}

#[test]
fn work_resumes_after_the_api_server_restarts() {
    let ns = managed("api-server");
    let restarts = || operator::replicas().iter().map(|replica| pod::restarts(replica, "operator")).sum::<u64>();
    let (before, creations) = (restarts(), Creations::start(&ns));
    cluster(&["restart-apiserver"]).succeed();
    let created = creations.stop();
    assert!(!created.refusals.is_empty(), "no Pod was sent while the API server was down");
    created.assert_none_refused_by_a_webhook();
    // An API server that is starting may admit a Pod before it knows the webhook's Service.
    let (during, created) = (created, Creations::start(&ns).stop());
    assert_eq!((&created.missed, &created.refusals[..]), (&during.missed, &[][..]));
    await_counts(&ns, created.count, created.missed.len());

    ns.apply(policy(7));
    let admitted = ns.dry_run(pod::fixture("a", "a", "serve")).unwrap();
    assert_eq!(admitted["spec"]["containers"][0]["lifecycle"]["preStop"]["sleep"]["seconds"], 7);
    await_counts(&ns, created.count, created.count);
    assert_eq!(restarts(), before);
}

#[test]
fn with_every_replica_down_only_pods_that_ask_for_it_or_need_a_migration_are_refused() {
    let ns = managed("outage");
    let closed = ["fail-closed", "required"]
        .map(|it| Namespace::labelled(it, &[(&format!("managed-lifecycle.dev/{it}"), "true")]));
    let requiring = ["requires-policy", "requires"].map(|label| {
        let mut pod = pod::fixture(label, label, "serve");
        pod["metadata"]["labels"][format!("managed-lifecycle.dev/{label}")] = "all".into();
        (&ns, pod)
    });
    let strict = [requiring, closed.each_ref().map(|ns| (ns, pod::fixture("plain", "plain", "serve")))].concat();
    let shop = Namespace::new("guarded");
    let mut policy = gated::migrating("exit 0", "");
    policy["spec"]["selector"] = serde_json::json!({"matchLabels": {"app": "web"}});
    shop.apply_all([policy, gated::deployment("web", 1)]);
    shop.await_migration("web", "Succeeded");
    shop.await_rollout("deployment/web");
    shop.await_object("migrationguard/migrations", "the revision", |guard| guard["spec"]["workloads"][0].is_object());
    // The first binding no longer takes every Pod, so the refusals below come through one that selects by labels.
    shop.await_object("validatingadmissionpolicybinding/managed-lifecycle-migrations", "its narrowing", |first| {
        let taken = first["spec"]["matchResources"].to_string();
        taken.contains("matchExpressions") && !taken.contains(&shop.name)
    });
    let creations = Creations::start(&ns);

    let outage = Outage::begin();
    creations.await_more();
    shop.kubectl(&["scale", "deployment/web", "--replicas=2"]);
    shop.await_rollout("deployment/web");
    shop.kubectl(&["set", "env", "deployment/web", "RELEASE=2"]);
    until("the refusal", || shop.get("deployment/web")["status"].to_string().contains("has not had the migration"));
    assert_eq!(shop.list("pods", "app=web").len(), 2);
    let mut twin = pod::fixture("twin", "web", "serve");
    twin["spec"]["containers"][0]["name"] = "web".into();
    twin["metadata"]["labels"] = json!({"app": "web", "pod-template-hash": "new"});
    assert_contains(&shop.dry_run(&twin).unwrap_err(), "has not had the migration");
    ns.dry_run(&twin).expect("another namespace is not affected");
    for (ns, pod) in &strict {
        let refusal = ns.try_apply(pod).unwrap_err();
        assert_contains(&refusal, "failed calling webhook");
        assert!(!refusal.contains(&operator::webhook_path()), "{refusal}");
    }
    drop(outage);

    let created = creations.stop();
    assert!(created.refusals.is_empty() && (1..created.count).contains(&created.missed.len()), "{created:#?}");
    await_counts(&ns, created.count, created.missed.len());
    for (ns, pod) in strict {
        ns.apply(pod);
    }
    shop.await_rollout("deployment/web");
    assert_eq!(shop.list("jobs", "").len(), 2);
}
