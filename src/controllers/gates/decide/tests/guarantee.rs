//! Each line of "The guarantee" in `docs/migrations.md`.

use lifecycle_engine::api::record::MigrationState::{Blocked, Failed, Running, Succeeded};

use super::*;

const RUNS: &str = "start web/migrate";

#[test]
fn a_revision_is_the_image_command_args_and_environment() {
    let step = |fields: &str| MIGRATE.replace("command: [migrate]", fields);
    for (policy, container, is_new) in [
        (MIGRATE, "{name: app, image: 'app:2'}", true),
        (MIGRATE, "{name: app, image: 'app:1', env: [{name: A, value: b}]}", true),
        (MIGRATE, "{name: app, image: 'app:1', envFrom: [secretRef: {name: db}]}", true),
        (&step("command: [other]"), APP, true),
        (&step("command: [migrate], args: [all]"), APP, true),
        (&step("command: [migrate], image: tool"), APP, true),
        (&step("command: [migrate], env: [{name: A, value: b}]"), APP, true),
        (&step("command: [migrate], timeoutSeconds: 9"), APP, false),
        (MIGRATE, "{name: app, image: 'app:1', command: [serve], resources: {limits: {cpu: 1}}}", false),
    ] {
        let (mut shop, _) = Shop::migrated();
        shop.set_policies(&[("shop/db", policy)]);
        shop.roll_out("web", "2", container);
        assert_eq!(shop.decide().summary(), if is_new { RUNS } else { "release web-2" }, "{policy} {container}");
    }
}

#[test]
fn no_pod_is_released_until_its_job_has_succeeded_and_that_is_recorded() {
    let error = || Some(failed("BackoffLimitExceeded"));
    for (job_state, recorded, expected) in [
        (None, None, RUNS),
        (Some(JobState::Pending), None, "record web Running, web-1: Migrating"),
        (Some(JobState::Running), Some(Running), "web-1: Migrating"),
        (Some(JobState::Running), Some(Blocked), "record web Running, web-1: Migrating"),
        (error(), Some(Running), "record web Failed, web-1: MigrationFailed"),
        (Some(JobState::Complete), None, "record web Succeeded"),
        (Some(JobState::Complete), Some(Running), "record web Succeeded"),
        (Some(JobState::Complete), Some(Succeeded), "release web-1, record web Succeeded"),
        (None, Some(Succeeded), "release web-1"),
    ] {
        let (mut shop, job) = Shop::migrating();
        if let Some(state) = &job_state {
            shop.set_job(&job, state.clone(), false);
        }
        if let Some(state) = &recorded {
            shop.record(&job, *state);
        }
        assert_eq!(shop.decide().summary(), expected, "{job_state:?} {recorded:?}");
    }
}

#[test]
fn a_success_counts_only_for_its_own_revision_and_deployment() {
    check(
        Shop::migrated,
        &[
            ("another revision", &|shop, _| shop.roll_out("web", "2", "{name: app, image: 'app:2'}"), RUNS),
            ("another Deployment", &|shop, _| shop.roll_out("api", "1", APP), "start api/migrate"),
            (
                "the report of an earlier Deployment of the same name",
                &|shop, job| {
                    shop.roll_out("web", "1", APP);
                    shop.set_gates("web", &shop.stored(&job.workload()).0);
                    shop.0.live.record.clear();
                    let report = shop.0.live.report.values_mut().flatten().next().unwrap();
                    report.metadata.owner_references.as_mut().unwrap()[0].uid = "earlier".into();
                },
                RUNS,
            ),
        ],
    );
}

#[test]
fn a_recorded_revision_does_not_run_again() {
    check(
        Shop::migrated,
        &[
            // The state has no Job and nothing in memory, only the report.
            (
                "a scale-up after a deletion of the Job and a change of leader",
                &|shop, _| shop.roll_out("web", "1", APP),
                "release web-1",
            ),
            (
                "a scale-up while the Job exists",
                &|shop, job| {
                    shop.set_job(job, JobState::Complete, true);
                    shop.roll_out("web", "1", APP);
                },
                "release web-1",
            ),
            ("rollout restart", &|shop, _| shop.roll_out("web", "2", APP), "release web-2"),
            (
                "a rollback while a newer revision migrates",
                &|shop, _| {
                    shop.roll_out("web", "2", "{name: app, image: 'app:2'}");
                    let newer = shop.next_job();
                    shop.set_job(&newer, JobState::Running, false);
                    shop.record(&newer, Running);
                    shop.roll_out("web", "1", APP);
                },
                "release web-1, web-2: Migrating",
            ),
            (
                "a report that a backup has restored without its owner",
                &|shop, job| {
                    shop.set_gates("web", &shop.stored(&job.workload()).0);
                    shop.0.live.record.clear();
                    shop.roll_out("web", "1", APP);
                    shop.0
                        .live
                        .report
                        .values_mut()
                        .flatten()
                        .for_each(|report| report.metadata.owner_references = None);
                },
                "release web-1",
            ),
        ],
    );
}

#[test]
fn only_one_job_of_a_policy_runs_at_a_time() {
    let running = |shop: &mut Shop, job: &MigrationJob| {
        shop.set_job(job, JobState::Running, false);
        shop.record(job, Running);
    };
    check(
        Shop::migrating,
        &[
            ("two Deployments", &|shop, _| shop.roll_out("api", "1", APP), "start web/migrate then api/migrate"),
            ("two ReplicaSets of one revision", &|shop, _| shop.roll_out("web", "2", APP), RUNS),
            (
                "the other Deployment's Job runs",
                &|shop, job| {
                    running(shop, job);
                    shop.roll_out("api", "1", APP);
                },
                "web-1: Migrating, api-1: Waiting",
            ),
            (
                "an earlier revision's Job runs",
                &|shop, job| {
                    running(shop, job);
                    shop.roll_out("web", "2", "{name: app, image: 'app:2'}");
                },
                "web-1: Migrating, web-2: Waiting",
            ),
            (
                "the other Job has failed",
                &|shop, job| {
                    shop.set_job(job, failed("BackoffLimitExceeded"), true);
                    shop.record(job, Failed);
                    shop.roll_out("api", "1", APP);
                },
                "start api/migrate, web-1: MigrationFailed",
            ),
            (
                "the Pod of a deleted Job still runs",
                &|shop, job| {
                    let users = LockUsers { with_running_pod: vec!["deleted".to_owned()], ..LockUsers::default() };
                    shop.0.live.lock_users.insert(job.lock(), users);
                },
                "web-1: Waiting",
            ),
            (
                "its own Job is not in the cache yet",
                &|shop, job| {
                    shop.0
                        .live
                        .lock_users
                        .insert(job.lock(), LockUsers { unfinished: vec![job.name.clone()], ..LockUsers::default() });
                },
                "web-1: Migrating",
            ),
            (
                "the Job that runs belongs to another policy",
                &|shop, job| {
                    running(shop, job);
                    let select = |app| format!("{MIGRATE}\nselector: {{matchLabels: {{app: {app}}}}}");
                    shop.set_policies(&[("shop/db", &select("web")), ("shop/other", &select("api"))]);
                    shop.roll_out("api", "1", APP);
                },
                "start api/migrate, web-1: Migrating",
            ),
        ],
    );
}

#[test]
fn the_steps_of_a_policy_run_in_order() {
    let mut shop =
        Shop::new(&MIGRATE.replace("}]}", "}, {name: seed, from: app, command: [seed], runs: OncePerRevision}]}"));
    shop.roll_out("web", "1", APP);
    for expected in [RUNS, "start web/seed"] {
        assert_eq!(shop.decide().summary(), expected);
        shop.record(&shop.next_job(), Succeeded);
    }
    assert_eq!(shop.decide().summary(), "release web-1");
}

#[test]
fn a_step_runs_again_if_its_end_was_not_seen() {
    check(
        Shop::migrating,
        &[
            (
                "its Job is deleted before it ends, or ends and is deleted with no leader",
                &|shop, job| shop.record(job, Running),
                RUNS,
            ),
            ("its failed Job is deleted", &|shop, job| shop.record(job, Failed), RUNS),
            (
                "but not if a leader saw the success before the deletion",
                &|shop, job| {
                    shop.record(job, Running);
                    shop.set_job(job, JobState::Complete, false);
                    shop.0.jobs.unrecorded = std::mem::take(&mut shop.0.jobs.existing);
                },
                "record web Succeeded",
            ),
        ],
    );
}

#[test]
fn a_failed_or_drained_node_gets_the_job_another_pod_and_an_error_does_not() {
    let manifest = Shop::migrating().0.decide().starts.into_values().flatten().next().unwrap().manifest;
    let ignored = "rules: [{action: Ignore, onPodConditions: [{type: DisruptionTarget, status: 'True'}]}]";
    assert_eq!((&manifest["spec"]["podFailurePolicy"], &manifest["spec"]["backoffLimit"]), (&yaml(ignored), &json!(0)));
}

#[test]
fn a_step_runs_again_if_its_record_is_lost_or_is_under_another_name() {
    let with_policies = |shop: &mut Shop, policies: &[(&str, &str)]| {
        shop.set_policies(policies);
        shop.roll_out("web", "1", APP);
    };
    let later_successes = |shop: &mut Shop, job: &MigrationJob, count: u32| {
        for revision in 0..count {
            let mut later = job.clone();
            later.run.revision = revision.to_string();
            shop.record(&later, Succeeded);
        }
        shop.roll_out("web", "1", APP);
    };
    check(
        Shop::migrated,
        &[
            (
                "both its Job and the record are deleted",
                &|shop, _| {
                    shop.0.live.record.clear();
                    shop.roll_out("web", "1", APP);
                },
                RUNS,
            ),
            (
                "but not if only the record is",
                &|shop, job| {
                    shop.0.live.record.clear();
                    shop.set_job(job, JobState::Complete, true);
                    shop.roll_out("web", "1", APP);
                },
                "record web Succeeded",
            ),
            ("the policy is renamed", &|shop, _| with_policies(shop, &[("shop/renamed", MIGRATE)]), RUNS),
            (
                "the step is renamed",
                &|shop, _| with_policies(shop, &[("shop/db", &MIGRATE.replace("name: migrate", "name: schema"))]),
                "start web/schema",
            ),
            (
                "another policy replaces the step",
                &|shop, _| {
                    with_policies(shop, &[("shop/db", MIGRATE), ("shop/team", &format!("{MIGRATE}\npriority: 1"))]);
                },
                RUNS,
            ),
            ("a rollback past the last 50 successes", &|shop, job| later_successes(shop, job, 50), RUNS),
            ("but not to the oldest of those", &|shop, job| later_successes(shop, job, 49), "release web-1"),
            (
                "but not to before the policy",
                &|shop, _| shop.roll_out("web", "0", "{name: app, image: 'app:0'}"),
                "release web-0, web: MigrationSuperseded",
            ),
        ],
    );
}
