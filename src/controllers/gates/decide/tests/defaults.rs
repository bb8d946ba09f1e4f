//! The ordinary situations in which new code could start on an old schema, or a release could wait for ever.

use lifecycle_engine::{
    api::record::MigrationState::{Blocked, Failed, Running, Succeeded},
    base::names,
    k8s::service::Service,
};

use super::{
    followers::{BY_IMAGE, BY_LABEL, policy},
    *,
};

type Change = fn(&mut Shop);
type Edit<'a> = &'a dyn Fn(&mut Shop);

const RUNS: &str = "start web/migrate";
const LATEST: &str = "{name: app, image: app, imagePullPolicy: Always}";
const READS_SECRET: &str = "{name: app, image: 'app:1', envFrom: [secretRef: {name: db}]}";

fn web() -> Workload {
    Workload::new("Deployment", "web")
}

fn annotated(annotations: &str) -> String {
    format!("metadata: {{annotations: {{{annotations}}}}}")
}

impl Shop {
    fn succeed(&mut self) {
        self.record(&self.next_job(), Succeeded);
        self.settle();
    }

    /// A Pod of the Deployment `worker`, with these labels and this image.
    fn work(&mut self, hash: &str, labels: &str, image: &str) {
        let mut labels = yaml(&format!("{{app: worker, {labels}}}"));
        labels["pod-template-hash"] = hash.into();
        let metadata = json!({"labels": labels, "ownerReferences": owner("ReplicaSet", &format!("worker-{hash}"))});
        self.admit("worker", json!({"metadata": metadata, "spec": {"containers": [{"name": "work", "image": image}]}}));
    }

    fn add_service(&mut self, name: &str, app: &str, port: u16) {
        let spec = json!({"selector": {"app": app}, "ports": [{"port": port}]});
        self.0.services.push(Service::from_json(&json!({"metadata": {"name": name}, "spec": spec})));
    }
}

#[test]
fn a_new_replica_set_migrates_if_its_image_or_its_configuration_may_have_changed() {
    let mounts = "{name: app, image: 'app:1', volumeMounts: [{name: sql, mountPath: /sql}]}";
    let with_volume = "spec: {volumes: [{name: sql, projected: {sources: [configMap: {name: sql}]}}]}";
    for (container, volumes, annotations, is_new) in [
        (LATEST, "", "", true),
        ("{name: app, image: 'app:latest@sha256:a', imagePullPolicy: Always}", "", "", false),
        (READS_SECRET, "", "checksum: b", true),
        (mounts, with_volume, "checksum: b", true),
        (READS_SECRET, "", "checksum: a", false),
        (
            READS_SECRET,
            "",
            "checksum: a, kubectl.kubernetes.io/restartedAt: now, managed-lifecycle.dev/ignore: x",
            false,
        ),
        (APP, "", "checksum: b", false),
    ] {
        let mut shop = Shop::new(MIGRATE);
        let patch = |annotations| format!("{}\n{volumes}", annotated(annotations));
        shop.roll_out_with("web", "1", container, &patch("checksum: a"));
        let first = shop.next_job();
        shop.record(&first, Succeeded);
        assert_eq!(shop.decide().summary(), "release web-1", "a scale-up");
        shop.0.pods.clear();
        shop.roll_out_with("web", "2", container, &patch(annotations));
        assert_eq!(shop.decide().summary(), if is_new { RUNS } else { "release web-2" }, "{container} {annotations}");
        assert!(!is_new || shop.next_job().name != first.name);
    }
}

#[test]
fn an_upgrade_takes_what_an_older_version_has_recorded_for_every_replica_set_that_exists() {
    for container in [LATEST, READS_SECRET] {
        let mut shop = Shop::new(MIGRATE);
        shop.roll_out_with("web", "1", container, &annotated("checksum: a"));
        let (mut job, mut entries) = (shop.next_job(), Vec::new());
        job.run.contents = None;
        job.note(&mut entries, &Progress::SUCCEEDED, Timestamp::UNIX_EPOCH);
        shop.set_gates("web", &json!({"migrations": entries}));
        shop.roll_out_with("web", "2", container, &annotated("checksum: b"));
        shop.0.leading_since = shop.replica_set("web-2").created();
        assert_eq!(shop.decide().summary(), "release web-1, release web-2");
        shop.settle();
        shop.0.leading_since = Timestamp::MAX;
        shop.roll_out_with("web", "3", container, &annotated("checksum: c"));
        assert_eq!(shop.decide().summary(), RUNS, "a later leader");
    }
}

#[test]
fn a_young_replica_set_that_got_past_the_webhook_is_migrated_unasked() {
    let young = "3590";
    let cases: [(&str, Change, &str); 6] = [
        (young, |_| {}, RUNS),
        ("1", |_| {}, ""),
        (young, |shop| shop.deployment("web").spec["paused"] = true.into(), ""),
        (young, |shop| shop.replica_set("web-3590").spec["replicas"] = 0.into(), ""),
        (
            young,
            |shop| {
                shop.set_policies(&[("shop/db", &MIGRATE.replace("{steps", "{waitFor: [service: {name: db}], steps"))]);
            },
            "",
        ),
        (young, |shop| (shop.0.inherited, shop.0.leading_since) = ([web()].into(), CREATED), ""),
    ];
    for (at, (hash, change, expected)) in cases.into_iter().enumerate() {
        let mut shop = Shop::new(MIGRATE);
        shop.roll_out("web", hash, APP);
        shop.0.pods.clear();
        shop.serve("web", hash, false);
        change(&mut shop);
        assert_eq!(shop.decide().summary(), expected, "case {at}");
        if expected == RUNS {
            let job = shop.next_job();
            shop.record(&job, Running);
            shop.set_job(&job, JobState::Running, false);
            let file = &shop.decide().records[&web()];
            assert_eq!(
                (file.runs.migrations[0].started_early, file.notices[0].reason),
                (Some(1), "StartedBeforeMigration")
            );
        }
    }
}

#[test]
fn a_step_that_cannot_run_holds_the_pods_unless_it_is_meant_for_another_workload() {
    let blocked = "worker: MigrationBlocked, worker-1: MigrationBlocked";
    let worker = |shop: &mut Shop| shop.roll_out("worker", "1", "{name: work, image: 'app:1'}");
    let cases: [(Edit<'_>, &str); 5] = [
        (&worker, blocked),
        (&|shop| shop.roll_out_with("worker", "1", APP, "spec: {initContainers: [name: migrate]}"), blocked),
        (
            &|shop| {
                worker(shop);
                shop.roll_out("web", "1", APP);
            },
            "release worker-1, start web/migrate",
        ),
        (
            &|shop| {
                worker(shop);
                shop.serve("worker", "1", true);
            },
            "release worker-1",
        ),
        // The container has been renamed, and only another workload has one of the old name.
        (
            &|shop| {
                for (name, hash) in [("web", "1"), ("worker", "0")] {
                    shop.roll_out(name, hash, APP);
                    shop.serve(name, hash, true);
                }
                shop.0.pods.clear();
                worker(shop);
            },
            blocked,
        ),
    ];
    for (at, (change, expected)) in cases.into_iter().enumerate() {
        let mut shop = Shop::new(MIGRATE);
        change(&mut shop);
        assert_eq!(shop.decide().summary(), expected, "case {at}");
    }
}

#[test]
fn a_pod_that_requires_its_policy_stays_gated_without_it_whatever_it_waited_for() {
    for (labels, expected) in
        [("{}", "release web-1"), ("{managed-lifecycle.dev/requires-policy: db}", "web-1: MigrationRemoved")]
    {
        let mut shop = Shop::new("init: {waitFor: [service: {name: db}]}");
        shop.roll_out_with("web", "1", APP, &format!("metadata: {{labels: {labels}}}"));
        shop.set_policies(&[]);
        assert_eq!(shop.decide().summary(), expected);
    }
}

#[test]
fn a_pod_from_before_a_step_learns_that_it_waits_for_it() {
    let (mut shop, _) = Shop::migrating();
    assert_eq!(shop.decide().writes, []);
    let awaits = std::mem::take(&mut shop.0.pods[0].awaits);
    assert_eq!(shop.decide().writes, [shop.0.pods[0].set_awaits(&awaits)]);
}

#[test]
fn with_a_label_a_followers_image_is_a_part_of_its_release() {
    let mut shop = Shop::new(&policy(BY_LABEL));
    shop.ship(1, Succeeded);
    for (image, expected) in
        [("app:1", "release worker"), ("app:1-worker", "release worker"), ("app:2", "worker: Waiting")]
    {
        shop.0.pods.clear();
        shop.work("a", "version: v1", image);
        assert_eq!(shop.decide().summary(), expected, "{image}");
    }
    assert!(shop.notes(0).contains("release v1 with the image app:2"));
    let worker = std::mem::take(&mut shop.0.pods);
    shop.roll_out_with("web", "2", "{name: app, image: 'app:2'}", "metadata: {labels: {version: v1}}");
    shop.0.pods = worker;
    assert_eq!(shop.decide().summary(), RUNS);
    shop.record(&shop.next_job(), Succeeded);
    assert_eq!(shop.decide().summary(), "release worker");
}

#[test]
fn a_new_revision_of_a_follower_waits_for_the_wanted_migration_unless_it_has_another_release() {
    for (release, container, labels, image) in [
        (BY_LABEL, READS_SECRET, "", "other:1"),
        (BY_IMAGE, READS_SECRET, "", "other:1"),
        (BY_IMAGE, READS_SECRET, "", "app:1"),
        (BY_IMAGE, LATEST, "", "app"),
        (BY_LABEL, READS_SECRET, "version: v1", "other:1"),
    ] {
        let mut shop = Shop::new(&policy(release));
        let patch = |sum| format!("metadata: {{labels: {{version: v1}}, annotations: {{checksum: {sum}}}}}");
        shop.roll_out_with("web", "1", container, &patch("a"));
        shop.succeed();
        shop.work("b", labels, image);
        // The source may be applied a moment after it.
        assert_eq!(
            [0, 5].map(|seconds| shop.decide_after(seconds).summary()),
            ["", "release worker"],
            "{release} {image}"
        );
        let worker = std::mem::take(&mut shop.0.pods);
        shop.roll_out_with("web", "2", container, &patch("b"));
        shop.0.pods = worker;
        assert_eq!(shop.decide_after(5).summary(), RUNS, "{release} {image}");

        let running =
            json!({"metadata": {"labels": shop.0.pods[0].member.labels}, "spec": {"containers": [{"name": "a"}]}});
        shop.add_running(Workload::new("Deployment", "worker"), &running, CREATED, true);
        assert_eq!(shop.decide().summary(), "release worker", "a revision that runs already");
    }
}

#[test]
fn what_the_migration_needs_is_no_follower() {
    for (env, port, labels, image, is_follower) in [
        ("", 5432, "version: '16.4'", "postgres", false),
        ("{name: DB_HOST, value: store}", 80, "version: '16.4'", "app:1", false),
        ("{name: CACHE, value: store}", 80, "version: '7'", "cache", false),
        ("{name: API_URL, value: 'http://store'}", 80, "version: v1", "api:1", true),
        ("{name: API_URL, value: 'http://store'}", 80, "version: v2", "app:2", true),
        ("", 80, "version: '16.4'", "other", true),
    ] {
        let mut shop = Shop::new(&policy(BY_LABEL));
        shop.roll_out("web", "1", &format!("{{name: app, image: 'app:1', env: [{env}]}}"));
        shop.add_service("store", "worker", port);
        shop.work("a", labels, image);
        assert_eq!(shop.decide().release.is_empty(), is_follower, "{env} {labels}");
    }
}

#[test]
fn a_hook_that_runs_before_the_source_is_applied_is_no_follower() {
    for (annotation, is_follower) in [
        ("helm.sh/hook: 'post-install, pre-upgrade'", false),
        ("argocd.argoproj.io/hook: PreSync", false),
        ("helm.sh/hook: post-upgrade", true),
    ] {
        let mut shop = Shop::new(&policy(BY_IMAGE));
        shop.ship(1, Succeeded);
        shop.follow("hook", "Job", 2);
        shop.0.jobs.existing.insert("hook".into(), JobView::of(&typed(yaml(&annotated(annotation)))));
        assert_eq!(shop.decide().release.is_empty(), is_follower, "{annotation}");
    }
}

#[test]
fn a_scheduled_run_of_a_release_that_was_rolled_back_does_not_block_later_ones() {
    let mut shop = Shop::new(&policy(BY_IMAGE));
    shop.ship(1, Succeeded);
    shop.ship(2, Failed);
    shop.follow("report-29970000", "Job", 2);
    assert!(shop.decide_after(600).fail.is_empty());
    shop.make_wanted("web", "1");
    shop.replica_set("web-2").spec["replicas"] = 0.into();
    assert_eq!([59, 60].map(|seconds| shop.decide_after(seconds).fail.len()), [0, 1]);
}

#[test]
fn the_record_outlives_the_deployment_but_not_its_database() {
    for (service, expected) in [
        ("{metadata: {creationTimestamp: '1970-01-01T00:00:00Z'}, spec: {selector: {app: db}}}", "release web-9"),
        ("{metadata: {creationTimestamp: '1970-01-01T00:00:08Z'}, spec: {selector: {app: web}}}", "release web-9"),
        ("{metadata: {creationTimestamp: '1970-01-01T00:00:08Z'}, spec: {selector: {app: db}}}", RUNS),
    ] {
        let (mut shop, _) = Shop::migrated();
        shop.store(&web(), "earlier", shop.stored(&web()));
        shop.1.clear();
        shop.roll_out("web", "9", APP);
        shop.0.live.all_services.insert((), vec![typed(yaml(service))]);
        assert_eq!(shop.decide().summary(), expected, "{service}");
    }
}

#[test]
fn the_jobs_pod_borrows_the_labels_that_network_policies_select() {
    let (mut shop, _) = Shop::migrating();
    shop.roll_out_with("web", "1", APP, "metadata: {labels: {tier: front, trusted: 'no'}}");
    let selectors = [
        "matchLabels: {app: web, pod-template-hash: '1'}",
        "matchLabels: {tier: back}",
        "matchExpressions: [{key: trusted, operator: NotIn, values: ['no']}]",
    ];
    let selector =
        |it| typed::<k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector>(yaml(it)).try_into().unwrap();
    shop.0.live.network_selectors.insert((), selectors.map(selector).into());
    let mut pod = shop.decide().starts.into_values().flatten().next().unwrap().manifest["spec"]["template"].take();
    let keys: Vec<_> = pod["metadata"]["labels"].as_object().unwrap().keys().cloned().collect();
    assert_eq!(keys, [names::SKIP, "app", "trusted", names::MIGRATION]);
    assert_eq!(pod["spec"]["readinessGates"][0]["conditionType"], names::NEVER_READY);
    for (phase, has_ended) in [("Running", false), ("Failed", true)] {
        pod["status"]["phase"] = phase.into();
        assert_eq!(typed::<crate::cluster::Pod>(pod.clone()).return_labels().is_some(), has_ended);
    }
}

#[test]
fn the_job_keeps_the_pull_secrets_of_its_service_account_beside_the_agents() {
    let mut shop = Shop::new(&MIGRATE.replace("{steps", "{waitFor: [dns: {name: db}], steps"));
    shop.roll_out("web", "1", APP);
    Arc::make_mut(&mut shop.0.settings).image_pull_secrets = vec!["agent".to_owned()];
    shop.0.live.pull_secrets.insert("default".into(), vec![yaml("name: own")]);
    let start = shop.decide().starts.into_values().flatten().next().unwrap();
    assert_eq!(start.manifest["spec"]["template"]["spec"]["imagePullSecrets"], yaml("[name: own, name: agent]"));
}

#[test]
fn a_record_ends_when_its_job_is_deleted_after_a_rollback() {
    for (before, after) in [(Running, Some(Failed)), (Blocked, None)] {
        let (mut shop, _) = Shop::migrated();
        shop.deploy(2);
        shop.record(&shop.next_job(), before);
        shop.settle();
        assert_eq!(shop.stored(&web()).runs().migrations[1].state, before, "while it is wanted, it is started again");
        shop.make_wanted("web", "1");
        shop.settle();
        assert_eq!(shop.stored(&web()).runs().migrations.get(1).map(|entry| entry.state), after);
    }
}

#[test]
fn a_rerun_gets_a_new_job_once_and_holds_new_pods() {
    for state in [Succeeded, Failed] {
        let (mut shop, first) = Shop::migrating();
        shop.record(&first, state);
        shop.set_job(&first, if state == Failed { failed("BackoffLimitExceeded") } else { JobState::Complete }, true);
        shop.serve("web", "1", true);
        let request = shop.status("web").steps.unwrap()[0].rerun_request("1");
        let report = shop.0.live.report.values_mut().flatten().next().unwrap();
        report.metadata.annotations = typed(json!({names::RERUN: request}));
        assert_eq!(shop.decide().summary(), RUNS);
        let second = shop.next_job();
        assert_ne!(second.name, first.name);
        shop.save(&shop.decide());
        assert_eq!(shop.next_job(), second, "the next leader");
        shop.record(&first, state);
        assert_eq!(shop.decide().summary(), RUNS, "the first Job says nothing of the second");
        shop.record(&second, Succeeded);
        assert_eq!(shop.decide().summary(), "release web-1");
    }
}

#[test]
fn the_conditions_are_about_the_wanted_revision_and_name_its_generation() {
    let (mut shop, first) = Shop::migrating();
    shop.serve("web", "1", true);
    shop.record(&first, Failed);
    shop.set_job(&first, failed("BackoffLimitExceeded"), true);
    assert_eq!(shop.reasons("web"), "Failed Progressing");

    shop.deployment("web").spec["template"]["spec"]["containers"][0]["image"] = "app:2".into();
    shop.deployment("web").metadata.generation = Some(2);
    assert_eq!(
        (shop.reasons("web").as_str(), shop.status("web").workload_generation),
        ("Waiting Progressing", Some(2))
    );
    shop.deploy(2);
    assert_eq!(shop.reasons("web"), "Running Progressing", "although a Pod of the failed revision is still gated");
}
