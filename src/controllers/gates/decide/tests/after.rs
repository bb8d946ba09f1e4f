//! `rollout.after`.

use lifecycle_engine::api::record::MigrationState::{Failed, Succeeded};

use super::{
    followers::{BY_IMAGE, policy},
    *,
};

const AFTER: &str = "rollout: {after: [{name: drop, from: app, command: [a]}, {name: purge, from: app, command: [b]}]}";
const RUNS: &str = "start web/drop";

impl Shop {
    fn complete(&mut self, deployment: &str) {
        let all = json!({"observedGeneration": 0, "replicas": 1, "updatedReplicas": 1, "availableReplicas": 1});
        self.deployment(deployment).status = all;
    }

    /// Migrates and rolls out a young revision of web and of worker.
    fn release(&mut self, hash: &str, image: u32) {
        let container = format!("{{name: app, image: 'app:{image}'}}");
        for name in ["worker", "web"] {
            self.roll_out(name, hash, &container);
        }
        self.record(&self.next_job(), Succeeded);
        self.0.pods.clear();
        for name in ["worker", "web"] {
            self.serve(name, hash, true);
            self.complete(name);
        }
    }

    fn rolled_out() -> (Self, MigrationJob) {
        let mut shop = Self::new(&format!("{}\n{AFTER}", policy(BY_IMAGE)));
        shop.release("3500", 2);
        let job = shop.next_job();
        (shop, job)
    }

    fn add_pod(&mut self, replica_set: &str, image: &str, more: &str) {
        let labels = json!({"pod-template-hash": replica_set.rsplit('-').next()});
        let metadata = json!({"name": "old", "labels": labels, "ownerReferences": owner("ReplicaSet", replica_set)});
        let mut pod = json!({"metadata": metadata, "spec": {"containers": [{"name": "app", "image": image}]}});
        json_patch::merge(&mut pod, &yaml(more));
        self.0.live.pods.entry(String::new()).or_default().push(typed(pod));
    }
}

#[test]
fn a_step_runs_when_everything_has_rolled_out_and_no_older_pod_is_left() {
    let (deleted, gated) = (
        "metadata: {deletionTimestamp: '2030-01-01T00:00:00Z'}",
        "status: {conditions: [{type: PodScheduled, reason: SchedulingGated}]}",
    );
    check(
        Shop::rolled_out,
        &[
            ("all is done", &|shop, _| shop.add_pod("web-3500", "app:2", "{}"), RUNS),
            ("web rolls out", &|shop, _| shop.deployment("web").status["replicas"] = 2.into(), ""),
            ("worker rolls out", &|shop, _| shop.deployment("worker").status["availableReplicas"] = 0.into(), ""),
            ("an old Pod of web stops", &|shop, _| shop.add_pod("web-1", "app:1", deleted), ""),
            ("an old Pod of worker stops", &|shop, _| shop.add_pod("worker-1", "app:2", deleted), ""),
            ("an old Pod of another workload runs", &|shop, _| shop.add_pod("cron-1", "app:1", "{}"), ""),
            ("it has never started", &|shop, _| shop.add_pod("cron-1", "app:1", gated), RUNS),
            ("it is no part of the app", &|shop, _| shop.add_pod("cache-1", "redis", "{}"), RUNS),
            (
                "worker has not been updated",
                &|shop, _| {
                    shop.deployment("worker").spec["template"]["spec"]["containers"][0]["image"] = "app:1".into();
                },
                "",
            ),
            (
                "the next release has overtaken it",
                &|shop, _| shop.roll_out("web", "3550", "{name: app, image: 'app:3'}"),
                "start web/migrate",
            ),
            (
                "the step came long after the revision",
                &|shop, _| {
                    shop.replica_set("web-3500").metadata.creation_timestamp = typed(json!(Timestamp::UNIX_EPOCH));
                },
                "",
            ),
        ],
    );
}

#[test]
fn the_steps_run_once_and_in_order_also_after_a_long_rollout() {
    let (mut shop, _) = Shop::rolled_out();
    shop.save(&shop.decide());
    for (expected, reason) in [(RUNS, "AfterStepRunning"), ("start web/purge", "AfterStepRunning"), ("", "Succeeded")] {
        assert_eq!(shop.decide_after(86_400).summary(), expected);
        assert_eq!(shop.reasons("web"), format!("Succeeded {reason}"));
        shop.decide().starts.into_values().flatten().for_each(|start| shop.record(&start.job, Succeeded));
    }
    assert_eq!(shop.status("web").followers.unwrap(), ["Deployment/worker"]);
}

#[test]
fn a_failure_holds_no_pod_and_shows_like_a_failed_migration() {
    let (mut shop, job) = Shop::rolled_out();
    shop.record(&job, Failed);
    shop.set_job(&job, failed("BackoffLimitExceeded"), true);
    shop.follow("late", "Job", 2);
    assert_eq!(
        (shop.decide().summary().as_str(), shop.reasons("web").as_str()),
        ("release late", "Succeeded AfterStepFailed")
    );
    let shown = shop.decide().unfinished.remove(&job.workload()).flatten().unwrap();
    assert_eq!((format!("{:?}", shown.state).as_str(), shown.job), ("MigrationFailed", job.name));
}

#[test]
fn a_later_rollback_is_warned_of_and_runs_no_step() {
    let (mut shop, _) = Shop::rolled_out();
    shop.release("3550", 3);
    shop.record(&shop.next_job(), Succeeded);
    shop.record(&shop.next_job(), Succeeded);
    let status = json!(shop.status("web"));
    shop.0.live.report.get_mut("deployment-web").unwrap().as_mut().unwrap().status = status;
    assert_eq!(shop.decide().summary(), "");
    shop.make_wanted("web", "3500");
    shop.make_wanted("worker", "3500");
    assert_eq!(shop.decide().summary(), "web: RollbackAfterStep");
    assert!(shop.notes(0).contains("step drop, purge has run for a later one"));
}
