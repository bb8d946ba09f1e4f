//! When a migration Job is created, and what is recorded of it.

use lifecycle_engine::mutate::Settings;

use super::*;

#[test]
fn a_pod_whose_owners_are_not_what_it_claims_gets_no_job() {
    let held = "web-1: OwnerNotVerified";
    check(
        Shop::migrating,
        &[
            ("no such ReplicaSet", &|shop, _| shop.1.clear(), held),
            ("no such Deployment", &|shop, _| shop.0.live.workload.clear(), held),
            ("another UID", &|shop, _| shop.0.pods[0].owner.as_mut().unwrap().uid = "forged".into(), held),
            ("not selected", &|shop, _| _ = shop.0.pods[0].member.labels.remove("app"), held),
            (
                "the policy selects a label that the template lacks",
                &|shop, _| {
                    shop.set_policies(&[("shop/db", &format!("{MIGRATE}\nselector: {{matchLabels: {{extra: a}}}}"))]);
                    shop.0.pods[0].member.labels.insert("extra".into(), "a".into());
                },
                held,
            ),
        ],
    );
}

#[test]
fn a_job_is_created_only_where_it_is_needed_and_allowed() {
    check(
        Shop::migrating,
        &[
            ("scaled to 0", &|shop, _| shop.replica_set("web-1").spec["replicas"] = 0.into(), "web-1: Waiting"),
            ("the step runs in the Pod", &|shop, _| shop.0.pods[0].steps.push("migrate".into()), "release web-1"),
            (
                "no container to copy from",
                &|shop, _| shop.replica_set("web-1").spec["template"]["spec"]["containers"][0]["name"] = "other".into(),
                "web: MigrationBlocked, web-1: MigrationBlocked",
            ),
            (
                "Jobs are disabled",
                &|shop, _| shop.0.settings = Arc::new(Settings { jobs: false, ..Settings::default() }),
                "record web Blocked, web-1: MigrationBlocked",
            ),
            (
                "the Job was rejected before",
                &|shop, job| shop.record(job, MigrationState::Blocked),
                "start web/migrate, web-1: MigrationBlocked",
            ),
        ],
    );
}

#[test]
fn a_failure_is_recorded_with_its_cause() {
    let exits = "{containerStatuses: [{name: migrate, state: {terminated: {exitCode: 3, message: secret}}}],
                  initContainerStatuses: [{name: proxy, state: {terminated: {exitCode: 143}}}]}";
    let blocked = Progress::blocked("the quota was used up".to_owned());
    for (state, pod, before, cause) in [
        (
            failed("BackoffLimitExceeded"),
            Some(exits),
            None,
            "migrate exited with code 3 (Error); see `kubectl logs job/",
        ),
        (failed("BackoffLimitExceeded"), None, None, "its Job ended with BackoffLimitExceeded"),
        (failed("DeadlineExceeded"), None, None, "it did not end within its deadline"),
        (failed("DeadlineExceeded"), None, Some(&blocked), "its deadline passed while the quota was used up"),
    ] {
        let (mut shop, job) = Shop::migrating();
        shop.set_job(&job, state, false);
        shop.0.live.job_pods.insert(
            "job".into(),
            pod.map(|status| typed(json!({"metadata": {}, "status": yaml(status)}))).into_iter().collect(),
        );
        if let Some(progress) = &before {
            shop.record_progress(&job, progress);
        }
        let outcome = shop.decide_after(60).outcomes.remove(&job.name.clone()).unwrap();
        let message = outcome.progress.message.clone().unwrap();
        assert!(
            message.starts_with(&format!("at 1970-01-01T01:01:00Z: {cause}")) && !message.contains("secret"),
            "{message}"
        );
        assert!(outcome.job_patch.unwrap()["spec"].is_null(), "a failed Job must stay");

        shop.record_progress(&job, &outcome.progress);
        assert_eq!(shop.decide_after(120).outcomes[&job.name.clone()].progress, outcome.progress);
    }
}

#[test]
fn a_job_has_succeeded_only_if_its_pod_ran_to_its_own_end() {
    let (done, again) = ("record web Succeeded", "record web Running, web-1: MigrationInterrupted");
    for (seen, pod, seconds, expected) in [
        (None, Some("{metadata: {}, status: {phase: Succeeded}}"), 0, done),
        (None, Some("{metadata: {deletionTimestamp: '2026-01-01T00:00:00Z'}, status: {phase: Succeeded}}"), 0, again),
        (
            None,
            Some("{metadata: {}, status: {phase: Succeeded, conditions: [{type: DisruptionTarget, status: 'True'}]}}"),
            0,
            again,
        ),
        (None, Some("{metadata: {}, status: {phase: Succeeded, reason: Terminated}}"), 0, again),
        (Some(true), None, 0, done),
        (Some(false), None, 0, again),
        (None, None, 0, ""),
        (None, None, 10, again),
    ] {
        let (mut shop, job) = Shop::migrating();
        shop.set_job(&job, JobState::Complete, false);
        shop.0.jobs.ran_to_end = seen.map(|seen| ("job".to_owned(), seen)).into_iter().collect();
        shop.0.live.job_pods.insert("job".into(), pod.map(yaml).map(typed).into_iter().collect());
        let decision = shop.decide_after(seconds);
        assert_eq!(decision.summary(), expected, "{seen:?} {pod:?} {seconds}");
        for patch in decision.outcomes.values().filter_map(|outcome| outcome.job_patch.as_ref()) {
            assert_eq!(patch["spec"]["ttlSecondsAfterFinished"] == 0, expected == again);
        }
    }
}

#[test]
fn a_job_whose_node_restarted_runs_again_and_one_whose_step_failed_does_not() {
    for (reason, expected) in [
        ("Unknown", "record web Running, web-1: MigrationInterrupted"),
        ("Error", "record web Failed, web-1: MigrationFailed"),
    ] {
        let (mut shop, job) = Shop::migrating();
        shop.set_job(&job, failed("BackoffLimitExceeded"), false);
        let container = json!({"name": "migrate", "state": {"terminated": {"exitCode": 255, "reason": reason}}});
        let pod = json!({"metadata": {}, "status": {"phase": "Failed", "containerStatuses": [container]}});
        shop.0.live.job_pods.insert("job".into(), vec![typed(pod)]);
        let decision = shop.decide();
        assert_eq!(decision.summary(), expected);
        let patch = decision.outcomes[&job.name.clone()].job_patch.as_ref().unwrap();
        assert_eq!(patch["spec"]["ttlSecondsAfterFinished"] == 0, reason == "Unknown");
    }
}

#[test]
fn a_job_whose_pod_does_not_stop_is_blocked() {
    let (mut shop, job) = Shop::migrating();
    shop.set_job(&job, JobState::Stopping, false);
    let pod = yaml("{metadata: {name: a, deletionTimestamp: '1970-01-01T01:00:30Z'}, status: {phase: Running}}");
    shop.0.live.job_pods.insert("job".into(), vec![typed(pod)]);
    assert_eq!(shop.decide_after(40).summary(), "record web Running, web-1: Migrating");
    assert_eq!(shop.decide_after(41).summary(), "record web Blocked, web-1: MigrationBlocked");
}

#[test]
fn an_interrupted_job_is_no_success_even_if_the_report_is_lost() {
    let (mut shop, job) = Shop::migrating();
    shop.set_job(&job, JobState::Interrupted, true);
    assert_eq!(shop.decide().summary(), "record web Running, web-1: MigrationInterrupted");
}

#[test]
fn a_job_that_cannot_create_its_pod_is_blocked_and_polled() {
    let (mut shop, job) = Shop::migrating();
    shop.set_job(&job, JobState::Pending, false);
    shop.0.live.job_refusal.insert("job".into(), Some("exceeded quota".into()));
    let decision = shop.decide();
    assert_eq!(decision.summary(), "record web Blocked, web-1: MigrationBlocked");
    assert_eq!(decision.recheck, Some(super::super::pass::POLL));
}

#[test]
fn a_success_is_recorded_with_no_pod_waiting_unless_its_deployment_is_gone() {
    let (mut shop, job) = Shop::migrating();
    shop.0.pods.clear();
    shop.set_job(&job, JobState::Complete, false);
    let patch = shop.decide().outcomes.remove(&job.name.clone()).unwrap().job_patch.unwrap();
    assert_eq!((&patch["metadata"]["uid"], &patch["spec"]["ttlSecondsAfterFinished"]), (&json!("job"), &json!(86_400)));

    shop.0.live.workload.clear();
    let decision = shop.decide();
    assert_eq!((decision.summary(), decision.orphaned_jobs), (String::new(), vec![job.name.clone()]));
}

#[test]
fn a_record_that_cannot_be_read_holds_the_pod_and_is_not_written() {
    let (mut shop, job) = Shop::migrating();
    let entry = json!({"policy": job.run.policy, "step": job.run.step, "revision": job.run.revision, "state": "Newer"});
    shop.set_gates("web", &json!({"migrations": [entry]}));
    assert_eq!(shop.decide().summary(), "web-1: MigrationRecordUnreadable");
    shop.set_job(&job, JobState::Complete, false);
    assert_eq!(shop.decide().summary(), "web-1: MigrationRecordUnreadable");
}

#[test]
fn a_read_that_fails_holds_only_the_pods_that_depend_on_it() {
    let (mut shop, _) = Shop::migrated();
    shop.roll_out("web", "1", APP);
    shop.roll_out("api", "1", APP);
    let decision = shop.decide_without(|query| *query == Query::Record("deployment-api".into()), 0);
    assert_eq!(decision.summary(), r#"release web-1, Record("deployment-api") has not been read"#);
}

#[test]
fn a_deployment_is_warned_if_no_old_pod_will_serve() {
    for (hash, strategy, is_warned) in
        [("2", "Recreate", true), ("1", "Recreate", false), ("2", "RollingUpdate", false)]
    {
        let (mut shop, _) = Shop::migrating();
        shop.roll_out("web", hash, APP);
        shop.deployment("web").spec["strategy"] = json!({"type": strategy});
        let start = shop.decide().starts.into_values().flatten().next().unwrap();
        assert_eq!(!start.warnings.is_empty(), is_warned, "{hash} {strategy}");
    }
}

#[test]
fn a_running_job_is_judged_by_its_pod() {
    let ended =
        |code| format!("{{name: migrate, state: {{terminated: {{exitCode: {code}, finishedAt: '{CREATED}'}}}}}}");
    let running =
        |containers: &str| format!("phase: Running, startTime: '{CREATED}', containerStatuses: [{containers}]");
    for (status, seconds, state, stops) in [
        ("phase: Pending".to_owned(), 599, "Running", false),
        ("phase: Pending".to_owned(), 601, "Running", true),
        (running("name: migrate"), 601, "Running", false),
        (running("{name: migrate, state: {waiting: {reason: ImagePullBackOff}}}"), 0, "Blocked", false),
        (running(&ended(3)), 0, "Failed", false),
        (running(&ended(0)), 60, "Running", false),
        // Another webhook has added a container that never exits.
        (running(&format!("name: proxy, {}", ended(0))), 9, "Running", false),
        (running(&format!("name: proxy, {}", ended(0))), 10, "Succeeded", true),
        (running(&format!("name: proxy, {}", ended(0))) + ", reason: Evicted", 10, "Running", false),
    ] {
        let (mut shop, job) = Shop::migrating();
        shop.set_job(&job, JobState::Running, false);
        shop.0.jobs.existing.get_mut(&job.name).unwrap().start_by =
            Some(CREATED + jiff::SignedDuration::from_secs(600));
        shop.0.live.job_pods.insert("job".into(), vec![typed(yaml(&format!("status: {{{status}}}")))]);
        let outcome = shop.decide_after(seconds).outcomes.remove(&job.name).unwrap();
        assert_eq!(
            (format!("{:?}", outcome.progress.state).as_str(), outcome.then.is_some()),
            (state, stops),
            "{status}"
        );
    }
}

#[test]
fn with_no_agent_an_end_that_the_kubelet_reported_only_after_a_restart_is_no_success() {
    let with_agent = json!([lifecycle_plan::INSTALLED_PATH, "step"]);
    for (command, reported, expected) in [(json!(null), 3, true), (json!(null), 90, false), (with_agent, 90, true)] {
        let reported = CREATED + jiff::SignedDuration::from_secs(reported);
        let pod = json!({"spec": {"containers": [{"command": command}]}, "status": {
            "phase": "Succeeded",
            "conditions": [{"type": "ContainersReady", "status": "False", "lastTransitionTime": reported}],
            "containerStatuses": [{"state": {"terminated": {"finishedAt": CREATED}}}],
        }});
        assert_eq!(typed::<crate::cluster::Pod>(pod).ran_to_its_end(), Some(expected), "{command} {reported}");
    }
}
