//! What the observer says of real starts and stops.

use e2e::{
    FIXTURE, Namespace, assert_contains, eventually, items, operator, pod,
    report::{await_status, budget, deployment, policy, probe},
    seconds, until,
};
use serde_json::{Value, json};

fn scale(ns: &Namespace, deployment: &str, replicas: u32) {
    ns.kubectl(&["scale", "deployment", deployment, &format!("--replicas={replicas}")]);
}

fn await_metric(ns: &Namespace, name: &str, label: (&str, &str), at_least: f64) {
    until(name, || operator::metric(name, &[("namespace", &ns.name), label]) >= at_least);
}

#[test]
fn a_slow_starter_crash_loops_until_its_budget_is_learned() {
    let ns = Namespace::new("learn");
    ns.apply_file("config/learn.yaml");
    let tight = policy("tight", json!({"containers": [{"probes": {"startupBudgetSeconds": 11}}]}));
    ns.apply_all([
        tight,
        deployment("slow", 2, "sleep 18 then serve", &json!({"livenessProbe": probe(3)}), &json!({})),
    ]);

    let looping = await_status(&ns, "slow", "a crash loop", |status| status["state"] == "CrashLooping");
    assert!(looping["counts"]["probeRestarts"].as_u64() >= Some(2), "{looping:#}");
    assert_eq!(budget(&looping), Some(22), "{looping:#}");
    assert_contains(&ns.await_event("slow", "StartCutShort"), "did not finish starting in 11 s");
    await_metric(&ns, "managed_lifecycle_container_restarts_total", ("cause", "startup_probe"), 2.0);
    assert_eq!(looping["pods"]["stale"], 0, "a learned value makes no Pod stale");

    ns.kubectl(&["delete", "pods", "--all"]);
    let recovered = await_status(&ns, "slow", "two ready Pods", |status| {
        status["state"] == "Ready" && status["pods"]["ready"] == 2
    });
    for pod in ns.list("pods", "") {
        assert_eq!(pod["spec"]["containers"][0]["startupProbe"]["failureThreshold"], 22);
    }
    assert_eq!(recovered["containers"][0]["recommendation"]["samples"], 2);
    assert!(budget(&recovered) >= Some(23), "{recovered:#}");
}

#[test]
fn an_app_that_ignores_sigterm_is_killed_at_the_deadline() {
    let ns = Namespace::new("killed");
    let (ready, grace) = (json!({"readinessProbe": probe(3)}), json!({"terminationGracePeriodSeconds": 3}));
    ns.apply_all([policy("all", json!({})), deployment("deaf", 1, "on-term ignore then serve", &ready, &grace)]);
    await_status(&ns, "deaf", "Ready", |status| status["state"] == "Ready");
    scale(&ns, "deaf", 0);

    let status = await_status(&ns, "deaf", "a kill", |status| status["counts"]["deadlineKills"] == 1);
    assert_eq!(status["recommendation"], Value::Null, "more time would not help: {status:#}");
    assert_eq!(status["stop"]["unexplainedKill"]["budgetSeconds"], 3, "{status:#}");
    assert_contains(&ns.await_event("deaf", "KilledAtDeadline"), "Make its main process exit on SIGTERM");
    await_metric(&ns, "managed_lifecycle_deadline_kills_total", ("workload", "deaf"), 1.0);

    ns.kubectl(&["delete", "deployment", "deaf"]);
    ns.await_gone("lifecyclereport/deployment-deaf");
}

/// A busy node stretches every span. So each is held against its script from below, and against the Pod's own
/// timestamps exactly.
#[test]
fn reported_times_are_those_of_the_script() {
    let ns = Namespace::new("times");
    let container = json!({"startupProbe": probe(120), "lifecycle": {"preStop": {"sleep": {"seconds": 2}}}});
    let spec = json!({"initContainers": [{"name": "prepare", "image": FIXTURE, "args": ["sleep", "2"]}]});
    let mut scripted = deployment("scripted", 1, "on-term 3 then sleep 4 then serve", &container, &spec);
    scripted["spec"]["template"]["metadata"]["finalizers"] = json!(["example.com/keep-for-the-test"]);
    ns.apply_all([policy("all", json!({})), scripted]);
    await_status(&ns, "scripted", "Ready", |status| status["state"] == "Ready");
    let running = ns.list("pods", "").remove(0);
    let name = format!("pod/{}", running["metadata"]["name"].as_str().unwrap());
    scale(&ns, "scripted", 0);
    let status = await_status(&ns, "scripted", "a stop", |status| status["stop"]["stopped"]["count"] == 1);
    let stopped = ns.get(&name);
    ns.kubectl(&["patch", &name, "--type=json", "-p", r#"[{"op": "remove", "path": "/metadata/finalizers"}]"#]);

    let reported = |timing: &Value| timing["maxSeconds"].as_f64().unwrap();
    let within = |timing: &Value, least: f64, most: f64| {
        assert!((least..=most).contains(&reported(timing)), "{timing} is not in {least}..={most}: {status:#}");
    };
    let at = |condition| seconds(&pod::condition(&running, condition)["lastTransitionTime"]);
    let since_creation = |condition| at(condition) - seconds(&running["metadata"]["creationTimestamp"]);
    for (phase, condition, scripted) in
        [("scheduled", "PodScheduled", 0.0), ("initialized", "Initialized", 2.0), ("ready", "Ready", 6.0)]
    {
        within(&status["start"][phase], since_creation(condition).max(scripted), since_creation(condition));
    }
    within(&status["start"]["started"], 6.0, since_creation("Ready"));
    let (prepare, app) = (pod::termination(&stopped, "prepare"), pod::termination(&stopped, "app"));
    // The runtime may stamp a start late, so the script's 4 s count from the end of `prepare`.
    let (prepared, began) = (seconds(&prepare["finishedAt"]), seconds(&app["startedAt"]));
    let lifetime = prepared - seconds(&prepare["startedAt"]);
    within(&status["containers"][0]["start"], lifetime, lifetime);
    within(&status["containers"][1]["start"], prepared + 4.0 - began, at("Ready") - began);
    let deleted = eventually("the ReplicaSet's Event", || {
        ns.list("events", "")
            .into_iter()
            .find(|event| event["reason"] == "ScalingReplicaSet" && event["message"].to_string().contains("down"))
    });
    within(&status["stop"]["stopped"], 5.0, seconds(&app["finishedAt"]) - seconds(&deleted["lastTimestamp"]) + 1.0);
    let after_sleep = reported(&status["stop"]["stopped"]) - 2.0;
    within(&status["stop"]["shutdown"], after_sleep, after_sleep);
    assert_eq!(status["counts"]["deadlineKills"], 0);
}

#[test]
fn an_audit_policy_reports_on_running_pods_and_says_what_it_would_change() {
    let ns = Namespace::new("audit");
    ns.apply(deployment("web", 2, "serve", &json!({"readinessProbe": probe(3)}), &json!({})));
    ns.await_rollout("deployment/web");
    ns.apply_file("config/observe.yaml");

    let status = await_status(&ns, "web", "a report", |status| status["inspected"].is_object());
    assert_eq!((&status["state"], &status["start"]["ready"]["count"]), (&json!("Ready"), &json!(2)), "{status:#}");
    let changes = json!(["give app a preStop", "raise the grace period from 30 s to 35 s"]);
    assert_eq!(status["audit"], json!([{"policy": ns.cluster_policy_name("observe"), "changes": changes}]));
    assert!(items(&status["findings"]).iter().any(|finding| finding["rule"] == "no-drain-delay"), "{status:#}");
    let owner = &ns.get("lifecyclereport/deployment-web")["metadata"]["ownerReferences"][0];
    assert_eq!(owner["uid"], ns.get("deployment/web")["metadata"]["uid"]);
    let table = ns.kubectl(&["get", "lifecyclereports"]);
    let rows: Vec<Vec<_>> = table.lines().map(|line| line.split_whitespace().take(4).collect()).collect();
    assert_eq!(rows, [["NAME", "STATE", "PODS", "STALE"], ["deployment-web", "Ready", "2", "0"]]);

    ns.kubectl(&["patch", "lcr/deployment-web", "--type=merge", "-p", r#"{"metadata": {"ownerReferences": null}}"#]);
    scale(&ns, "web", 3);
    ns.await_object("lcr/deployment-web", "adopted", |report| report["metadata"]["ownerReferences"][0] == *owner);

    let uid = ns.get("lifecyclereport/deployment-web")["metadata"]["uid"].take();
    ns.kubectl(&["delete", "lifecyclereport", "deployment-web", "--wait=false"]);
    ns.await_object("lifecyclereport/deployment-web", "written anew", |report| {
        report["metadata"]["uid"] != uid && report["status"]["audit"] == status["audit"]
    });
    ns.kubectl(&["delete", "clustermanagedlifecycle", &ns.cluster_policy_name("observe")]);
    ns.await_gone("lifecyclereport/deployment-web");
    until("the workload's series to go", || {
        let pages: Result<String, _> = operator::replicas().iter().map(operator::scrape).collect();
        pages.is_ok_and(|pages| !pages.lines().any(|line| line.contains(&ns.name)))
    });
}

#[test]
fn a_failed_step_and_a_skipped_one_are_named() {
    let ns = Namespace::new("failed-step");
    let warm = json!({"name": "warm", "exec": {"command": ["/fixture", "exit", "7"]}});
    let entry = json!({"postStart": {"steps": [warm]}, "probes": {"liveness": {"tcpSocket": {"port": "admin"}}}});
    ns.apply_all([
        policy("all", json!({"containers": [entry]})),
        deployment("web", 1, "serve", &json!({}), &json!({})),
    ]);

    let status = await_status(&ns, "web", "a failure", |status| status["counts"]["hookFailures"].as_u64() >= Some(1));
    let cause = r#"postStart step "warm" failed: exit code 7"#;
    let incident = items(&status["incidents"]).iter().find(|incident| incident["reason"] == "PostStartFailed").unwrap();
    assert_contains(incident["message"].as_str().unwrap(), cause);
    assert_contains(&ns.await_event("web", "PostStartFailed"), cause);
    await_metric(&ns, "managed_lifecycle_hook_failures_total", ("hook", "postStart"), 1.0);
    assert_contains(status["skipped"][0].as_str().unwrap(), r#"no port named "admin""#);
    assert_contains(&ns.await_event("web", "PartlyApplied"), r#"no port named "admin""#);
}

#[test]
fn kubectl_get_names_restarts_a_hung_hook_and_a_stuck_wait() {
    let ns = Namespace::new("reasons");
    let dies = json!({"livenessProbe": {"tcpSocket": {"port": 1}, "periodSeconds": 4, "failureThreshold": 3}});
    let hook = json!({"lifecycle": {"postStart": {"exec": {"command": ["/fixture", "sleep", "120"]}}}});
    let wait =
        json!({"selector": {"matchLabels": {"app": "waits"}}, "init": {"waitFor": [{"dns": {"name": "absent"}}]}});
    ns.apply_all([policy("all", json!({})), policy("wait", wait)]);
    ns.apply_all(
        [("dies", dies), ("hangs", hook), ("waits", json!({}))]
            .map(|(name, container)| deployment(name, 1, "serve", &container, &json!({}))),
    );
    for (name, state, reason) in [
        ("dies", "CrashLooping", "Restarting"),
        ("hangs", "NotReady", "PostStartHook"),
        ("waits", "NotReady", "Dependency"),
    ] {
        await_status(&ns, name, reason, |status| status["state"] == state && status["reason"] == reason);
    }
    assert_contains(&ns.kubectl(&["get", "lifecyclereports"]), " PostStartHook ");
}

#[test]
fn each_kind_of_workload_owns_its_report() {
    let ns = Namespace::new("owners");
    let mut template = pod::fixture("run", "run", "exit 0");
    template["spec"]["restartPolicy"] = "Never".into();
    let job = json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "once"}, "spec": {"template": {"spec": template["spec"]}}});
    ns.apply_all([policy("all", json!({})), job, pod::fixture("bare", "bare", "serve")]);
    for (report, owner, state) in [("job-once", "job/once", "Idle"), ("pod-bare", "pod/bare", "Ready")] {
        let report = format!("lifecyclereport/{report}");
        let started = ns.await_object(&report, state, |report| report["status"]["state"] == state);
        assert_eq!(started["status"]["start"]["started"]["count"], 1, "{started:#}");
        assert_eq!(started["status"]["counts"]["restarts"], 0);
        ns.kubectl(&["delete", owner]);
        ns.await_gone(&report);
    }
}
