//! One migration for a whole release.

use lifecycle_engine::{api::report::AwaitedState, k8s::service::Service};

use super::*;

pub const BY_IMAGE: &str = "{deployment: web}";
pub const BY_LABEL: &str = "{deployment: web, label: version}";

pub fn policy(release: &str) -> String {
    MIGRATE.replace("runs:", &format!("release: {release}, runs:"))
}

impl Shop {
    pub(super) fn deploy(&mut self, number: u32) {
        self.roll_out("web", &number.to_string(), &format!("{{name: app, image: 'app:{number}'}}"));
    }

    /// A Pod of this release, whose owner has this kind.
    pub(super) fn follow(&mut self, name: &str, kind: &str, number: u32) {
        let metadata = json!({"labels": {"version": format!("v{number}")}, "ownerReferences": owner(kind, name)});
        let containers =
            json!([{"name": "proxy", "image": "proxy"}, {"name": "work", "image": format!("app:{number}")}]);
        self.admit(name, json!({"metadata": metadata, "spec": {"containers": containers}}));
    }

    pub(super) fn settle(&mut self) {
        self.0.surveys.insert(Workload::new("Deployment", "web"));
        self.save(&self.decide());
        self.0.surveys.clear();
        self.0.pods.clear();
    }

    /// The release `number` is deployed, and its Job has ended in this state.
    pub(super) fn ship(&mut self, number: u32, state: MigrationState) {
        self.deploy(number);
        let job = self.next_job();
        self.record(&job, state);
        match state {
            MigrationState::Failed => self.set_job(&job, failed("BackoffLimitExceeded"), true),
            MigrationState::Running => self.set_job(&job, JobState::Running, false),
            _ => {}
        }
        self.settle();
    }

    pub(super) fn notes(&self, seconds: i64) -> String {
        self.decide_after(seconds)
            .events
            .iter()
            .map(|(_, it)| format!("{}: {}", it.reason, it.note))
            .collect::<Vec<_>>()
            .join("\n")
    }
}

/// A name, what happens after release 1 was migrated, the follower's release, and the summary of the decision.
type Row<'a> = (&'a str, &'a dyn Fn(&mut Shop), u32, &'a str);

#[test]
fn a_follower_starts_once_its_release_is_migrated() {
    use MigrationState::{Failed, Running, Succeeded};
    let scale_to_zero = |shop: &mut Shop, name: &str| shop.replica_set(name).spec["replicas"] = 0.into();
    let rows: [Row; 12] = [
        ("the current release", &|_| {}, 1, "release worker"),
        ("before the Deployment has it", &|_| {}, 2, "worker: Waiting"),
        ("while it migrates", &|shop| shop.ship(2, Running), 2, "worker: Migrating"),
        ("after it has migrated", &|shop| shop.ship(2, Succeeded), 2, "release worker"),
        ("after it has failed", &|shop| shop.ship(2, Failed), 2, "worker: MigrationFailed"),
        ("an old Pod while the next migrates", &|shop| shop.ship(2, Running), 1, "release worker"),
        ("an old Pod after the next has failed", &|shop| shop.ship(2, Failed), 1, "release worker"),
        (
            "an old Pod whose ReplicaSet is pruned",
            &|shop| {
                shop.ship(2, Succeeded);
                shop.1.remove("web-1");
            },
            1,
            "release worker",
        ),
        (
            "a release that the next one overtook",
            &|shop| {
                shop.ship(2, Failed);
                shop.ship(3, Succeeded);
            },
            2,
            "release worker, web: MigrationSuperseded",
        ),
        (
            "with the Deployment scaled to 0",
            &|shop| {
                shop.deploy(2);
                shop.0.pods.clear();
                scale_to_zero(shop, "web-2");
            },
            2,
            "start web/migrate",
        ),
        (
            "a release that was rolled back",
            &|shop| {
                shop.ship(2, Failed);
                shop.0.jobs.existing.clear();
                shop.make_wanted("web", "1");
                scale_to_zero(shop, "web-2");
            },
            2,
            "worker: Waiting",
        ),
        ("with the Deployment deleted", &|shop| shop.0.live.workload.clear(), 1, "release worker"),
    ];
    for (name, change, number, expected) in rows {
        for release in [BY_IMAGE, BY_LABEL] {
            for kind in ["ReplicaSet", "StatefulSet", "DaemonSet", "Job", "CloneSet"] {
                let mut shop = Shop::new(&policy(release));
                shop.ship(1, Succeeded);
                change(&mut shop);
                shop.follow("worker", kind, number);
                assert_eq!(shop.decide_after(5).summary(), expected, "{name}, {release}, {kind}");
            }
        }
    }
}

#[test]
fn another_deployment_runs_no_job_of_its_own() {
    let mut shop = Shop::new(&policy(BY_IMAGE));
    shop.roll_out("worker", "1", APP);
    shop.deploy(1);
    assert_eq!(shop.decide().summary(), "start web/migrate");
    assert!(shop.0.pods.iter().all(|pod| pod.steps.is_empty()));
}

#[test]
fn a_stranded_follower_is_told_both_releases_and_what_to_do() {
    let mut shop = Shop::new(&policy(BY_IMAGE));
    shop.follow("worker", "StatefulSet", 2);
    assert!(shop.notes(0).contains("Deployment web, which does not exist. Create it, or remove `release`"));
    shop.0.pods.clear();
    shop.ship(1, MigrationState::Succeeded);
    shop.follow("worker", "StatefulSet", 2);
    assert_eq!(
        shop.notes(60),
        "ReleaseNotDeployed: Waiting for the migration migrate of the Pod's release app:2. It runs for the Deployment \
         web, which has the release app:1. Give both workloads the same release."
    );
    assert!(shop.decide().recheck.is_some());
}

#[test]
fn only_the_release_that_is_served_when_release_is_added_counts_as_migrated() {
    let mut shop = Shop::new(&policy(BY_IMAGE));
    for (number, expected) in [(1, "release worker"), (2, "start web/migrate")] {
        // The second got past a webhook that was down.
        shop.deploy(number);
        shop.replica_set(&format!("web-{number}")).status = json!({"readyReplicas": 1});
        shop.settle();
        shop.follow("worker", "Job", number);
        assert_eq!(shop.decide().summary(), expected);
    }
    shop.0.pods.clear();
    shop.replica_set("web-1").status = Value::Null;
    shop.follow("worker", "Job", 1);
    assert_eq!(shop.decide().summary(), "release worker");
}

#[test]
fn a_steps_own_image_does_not_count_as_served() {
    let mut shop = Shop::new(&policy(BY_IMAGE).replace("from: app", "from: app, image: 'app:2'"));
    shop.deploy(1);
    shop.replica_set("web-1").status = json!({"readyReplicas": 1});
    shop.settle();
    shop.follow("old", "Job", 1);
    shop.follow("new", "Job", 2);
    assert_eq!(shop.decide().summary(), "release old, start web/migrate");
}

#[test]
fn adding_release_or_a_new_version_label_runs_no_job() {
    let (mut shop, _) = Shop::migrated();
    shop.set_policies(&[("shop/db", &policy(BY_LABEL).replace("runs:", "jobPod: {labels: {a: b}}, runs:"))]);
    shop.roll_out("web", "2", APP);
    shop.follow("worker", "Job", 2);
    shop.0.pods[1].member.images = vec!["app:1".to_owned()];
    assert_eq!(shop.decide().summary(), "release web-2, release worker");
}

#[test]
fn a_follower_starts_no_job_before_the_deployments_own_waits_and_earlier_steps() {
    let mut shop = Shop::new(&policy(BY_IMAGE));
    shop.deploy(1);
    shop.0.pods.clear();
    for (more, expected) in [
        ("waitFor: [service: {name: db}]", "worker: WaitTimedOut"),
        ("steps: [{name: backup, from: app, command: [b], runs: OncePerRevision}]", "start web/backup"),
    ] {
        let own = format!("{{priority: -1, selector: {{matchLabels: {{app: web}}}}, init: {{{more}}}}}");
        shop.set_policies(&[("shop/db", &policy(BY_IMAGE)), ("shop/web", &own)]);
        shop.0.pods.clear();
        shop.follow("worker", "Job", 1);
        assert_eq!(shop.decide().summary(), expected);
    }
}

#[test]
fn every_workload_that_waits_is_known_to_wait_for_the_failed_job() {
    let mut shop = Shop::new(&policy(BY_IMAGE));
    shop.deploy(1);
    let (own, job) = (shop.0.pods.clone(), shop.next_job());
    shop.record(&job, MigrationState::Failed);
    shop.set_job(&job, failed("BackoffLimitExceeded"), true);
    shop.follow("worker", "StatefulSet", 1);
    shop.0.pods.extend(own);
    let awaited = shop.decide().awaited_migrations;
    for (workload, pods) in [(Workload::new("Deployment", "web"), 2), (Workload::new("StatefulSet", "worker"), 1)] {
        let found = &awaited[&workload];
        assert_eq!((found.state, &found.job, found.pods), (AwaitedState::MigrationFailed, &job.name.clone(), pods));
    }
}

#[test]
fn the_jobs_pod_gets_its_own_metadata_and_joins_no_service() {
    let own = "jobPod: {labels: {app: web, db: client}, annotations: {sidecar.istio.io/nativeSidecar: 'false'}}, runs:";
    let mut shop = Shop::new(&MIGRATE.replace("runs:", own));
    shop.deploy(1);
    let template =
        |shop: &Shop| shop.decide().starts.into_values().flatten().next().unwrap().manifest["spec"]["template"].take();
    let plain = template(&shop);
    assert_eq!(plain["metadata"]["labels"]["app"], "web");
    assert_eq!(plain["metadata"]["annotations"]["sidecar.istio.io/nativeSidecar"], "false");
    assert_eq!(plain["spec"]["readinessGates"], json!([{"conditionType": "managed-lifecycle.dev/never-ready"}]));

    let peers = "{metadata: {name: peers}, spec: {publishNotReadyAddresses: true, selector: {app: web}}}";
    shop.0.services = vec![Service::from_json(&yaml(peers))];
    let labels = &template(&shop)["metadata"]["labels"];
    assert!(labels["app"].is_null() && labels["db"] == "client");
    assert_eq!(shop.decide().starts.into_values().flatten().next().unwrap().warnings[0].reason, "JobLabelLeftOut");
}
