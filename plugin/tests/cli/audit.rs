use serde_json::json;

use super::{live::run_live, *};

const FLEET: &str = "audit -f examples/fleet.yaml";

fn causes(workload: &Value) -> Vec<&str> {
    workload["problems"].as_array().unwrap().iter().map(|problem| problem["cause"].as_str().unwrap()).collect()
}

#[test]
fn workloads_with_no_policy_are_counted_by_harm_and_listed_worst_first() {
    let page = run(&format!("{FLEET} -o json"), "").json();
    let by_harm = json!({"dropsRequests": 1, "killedAtDeadline": 1, "failsToStart": 1, "blocksDrains": 1, "other": 0});
    assert_eq!(page["totals"], json!({"workloads": 5, "withProblems": 4, "withPolicy": 0, "byHarm": by_harm}));
    let names: Vec<_> = page["workloads"].as_array().unwrap().iter().map(|it| it["name"].as_str().unwrap()).collect();
    assert_eq!([names[0], names[4]], ["mailer", "checkout"]);
    assert_eq!(page["causes"][0]["cause"], "prestop-exceeds-grace");
    let markdown = run(FLEET, "");
    assert!(
        markdown.code == 0 && markdown.stdout.contains("**4 of 5 workloads can start or stop badly.**"),
        "{markdown:?}"
    );
}

/// A Pod of [`WEB`], with these fields of its container and of its container's status.
fn pod(name: &str, spec: &str, status: &str) -> String {
    format!(
        "---\n{{apiVersion: v1, kind: Pod, metadata: {{name: {name}, uid: {name}, labels: {{app: web, pod-template-hash: abc}}, \
         ownerReferences: [{{apiVersion: apps/v1, kind: ReplicaSet, name: web-abc, controller: true}}]}}, \
         spec: {{containers: [{{name: app, image: 'web:1', {spec}}}]}}, status: {{phase: Running, \
         conditions: [{{type: ContainersReady, status: 'True', lastTransitionTime: '2026-01-01T00:01:25Z'}}], \
         containerStatuses: [{{name: app, {status}}}]}}}}\n"
    )
}

fn event(pod: &str, reason: &str, message: &str) -> String {
    format!(
        "---\n{{apiVersion: v1, kind: Event, metadata: {{name: e}}, reason: {reason}, message: '{message}', \
         firstTimestamp: '2026-01-01T00:00:29Z', involvedObject: {{name: {pod}, namespace: default, uid: {pod}, \
         fieldPath: 'spec.containers{{app}}'}}}}\n"
    )
}

#[test]
fn pods_events_and_reports_give_evidence_and_times_from_a_cluster_or_its_dump() {
    let probe = "livenessProbe: {tcpSocket: {port: 80}}";
    let killed = "restartCount: 1, state: {running: {startedAt: '2026-01-01T00:01:00Z'}}, lastState: {terminated: \
                  {exitCode: 143, message: hunter2, startedAt: '2026-01-01T00:00:00Z', finishedAt: '2026-01-01T00:00:30Z'}}";
    let report = "---\n{apiVersion: managed-lifecycle.dev/v1alpha1, kind: LifecycleReport, metadata: {name: deployment-web}, \
                  spec: {kind: Deployment, name: web}, status: {counts: {deadlineKills: 3}, stop: {stopped: {p95Seconds: 29}}}}\n";
    let objects = [
        format!("{WEB}          {probe}\n"),
        pod("web-abc-1", probe, killed),
        event("web-abc-1", "Killing", "Container app failed liveness probe, will be restarted"),
        event("web-abc-gone", "FailedPreStopHook", "hunter2"),
        report.to_owned(),
    ];
    for ran in [run("audit -f - -o json", objects.concat()), run_live("audit -o json", &objects.concat())] {
        let page = ran.json();
        let [web] = &page["workloads"].as_array().unwrap()[..] else { panic!("{page:#}") };
        assert_eq!(causes(web), ["prestop-failed", "killed-at-deadline", "killed-while-starting"]);
        assert_eq!(web["start"], json!({"seconds": 25, "budgetSeconds": 30}));
        assert_eq!(web["stop"], json!({"seconds": 29, "budgetSeconds": 30}));
        assert!(!ran.stdout.contains("hunter2"), "{ran:?}");
    }
}

#[test]
fn names_stay_text_and_no_value_or_command_is_shown() {
    let workload = WEB.replacen("name: web", "name: \"<script>[a](b)\\e\\\"\"", 1)
        + "          env: [{name: PASSWORD, value: hunter2}]
          lifecycle: {preStop: {exec: {command: ['redis-cli -a hunter2 save']}}}
      initContainers:
        - {name: wait, image: a, command: [sh, -c, 'until login hunter2; do sleep 1; done; createdb hunter2']}
---
{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {containers: [{name: a, env: {PASSWORD: hunter2}}]}}";
    for (format, markup) in [("html", "<script>[a]"), ("markdown", "[a](b)"), ("json", "\u{1b}")] {
        let ran = run(&format!("audit -f - -o {format}"), &workload);
        assert_eq!(ran.code, 2);
        for text in ["hook-cannot-run", "unbounded-wait", ":19, which has an error"] {
            assert!(ran.stdout.contains(text), "{text} is not in {ran:?}");
        }
        assert!([markup, "hunter2", "\u{1b}"].iter().all(|text| !ran.stdout.contains(text)), "{ran:?}");
    }
}

#[test]
fn nothing_to_audit_is_an_error_and_no_clean_page() {
    let ran = run("audit -f config/drain.yaml", "");
    ran.assert_says(2, "found no workload to audit");
    assert_eq!(ran.stdout, "");
}
