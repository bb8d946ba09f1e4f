//! Workloads other than Deployments.

use lifecycle_engine::api::record::MigrationState::{Failed, Succeeded};

use super::{followers::policy, *};

const KINDS: [&str; 4] = ["StatefulSet", "DaemonSet", "Rollout", "Canary"];

impl Shop {
    /// Gives the workload `web` of this kind the revision `number`, with the Pods `web-NUMBER-0` and `web-NUMBER-1`.
    fn revise(&mut self, kind: &str, number: u32, container: &str) -> Value {
        let name = format!("web-{number}");
        let (label, hash) = match kind {
            "StatefulSet" => ("controller-revision-hash", name.clone()),
            "DaemonSet" => ("controller-revision-hash", number.to_string()),
            "Rollout" => ("rollouts-pod-template-hash", number.to_string()),
            _ => ("canary", number.to_string()),
        };
        let mut pod =
            json!({"metadata": {"labels": {"app": "web", label: hash}}, "spec": {"containers": [yaml(container)]}});
        let metadata = json!({
            "name": name, "uid": format!("uid-{name}"), "labels": pod["metadata"]["labels"],
            "creationTimestamp": Timestamp::from_second(number.into()).unwrap(), "ownerReferences": owner(kind, "web"),
        });
        let spec =
            json!({"replicas": 2, "revision": number, "selector": {"matchLabels": {"app": "web"}}, "template": pod});
        let revision: Object = typed(json!({"metadata": metadata, "spec": spec}));
        self.1.insert(name.clone(), revision.clone());
        if kind.ends_with("Set") {
            let status = json!({"observedGeneration": 0, "updateRevision": name});
            let workload = json!({"metadata": {"name": "web", "uid": "uid-web"}, "spec": spec, "status": status});
            self.0.live.workload.insert(Workload::new(kind, "web"), typed(workload));
            pod["metadata"]["ownerReferences"] = owner(kind, "web");
        } else {
            self.0.live.workload.insert(Workload::new("ReplicaSet", &name), Some(revision));
            pod["metadata"]["ownerReferences"] = owner("ReplicaSet", &name);
        }
        if !container.contains("volumeMounts") {
            (0..2).for_each(|at| self.admit(&format!("{name}-{at}"), pod.clone()));
        }
        pod
    }
}

#[test]
fn every_kind_gets_one_job_for_each_revision_and_can_be_followed() {
    for kind in KINDS {
        let mut shop = Shop::new(&policy(&format!("{{kind: {kind}, deployment: web}}")));
        for number in [1, 2] {
            shop.0.pods.clear();
            shop.revise(kind, number, &format!("{{name: app, image: 'app:{number}'}}"));
            shop.follow("worker", "Job", number);
            assert_eq!(shop.decide().summary(), "start web/migrate", "{kind}");
            assert_eq!(shop.next_job().owner.kind, kind);
            shop.record(&shop.next_job(), Succeeded);
            let expected = format!("release web-{number}-0, release web-{number}-1, release worker");
            assert_eq!(shop.decide().summary(), expected, "{kind}");
        }
    }
}

#[test]
fn a_stateful_set_gets_rid_of_the_gated_pod_of_a_revision_that_it_no_longer_wants() {
    let mut shop = Shop::new(MIGRATE);
    shop.revise("StatefulSet", 1, APP);
    let job = shop.next_job();
    shop.record(&job, Failed);
    shop.set_job(&job, failed("BackoffLimitExceeded"), true);
    assert!(shop.decide_after(60).fail.is_empty());
    shop.revise("StatefulSet", 2, "{name: app, image: 'app:2'}");
    assert_eq!(shop.decide_after(60).fail.into_keys().collect::<Vec<_>>(), ["web-1-0", "web-1-1"]);
}

#[test]
fn followers_of_a_step_that_runs_in_each_pod_wait_for_a_ready_one() {
    let mut shop = Shop::new(&policy("{kind: StatefulSet, deployment: web}"));
    let pod = shop.revise("StatefulSet", 1, "{name: app, image: 'app:1', volumeMounts: [{name: data, mountPath: /d}]}");
    shop.follow("worker", "Job", 1);
    assert_eq!(shop.decide().summary(), "worker: Waiting");
    shop.add_running(Workload::new("StatefulSet", "web"), &pod, CREATED, true);
    assert_eq!(shop.decide().summary(), "release worker");
}

#[test]
fn what_served_under_the_step_before_an_upgrade_gets_no_job() {
    for (is_inherited, has_stamp, is_taken) in [(true, true, true), (true, false, false), (false, true, false)] {
        let (mut shop, web) = (Shop::new(MIGRATE), Workload::new("StatefulSet", "web"));
        let pod = shop.revise("StatefulSet", 1, APP);
        shop.add_running(web.clone(), &pod, Timestamp::UNIX_EPOCH, has_stamp);
        shop.0.inherited.extend(is_inherited.then_some(web));
        shop.save(&shop.decide());
        // Its only Pod has been deleted since, and another replica leads.
        (shop.0.rosters, shop.0.inherited) = Default::default();
        assert_eq!(shop.decide().starts.is_empty(), is_taken, "{is_inherited} {has_stamp}");
    }
}
