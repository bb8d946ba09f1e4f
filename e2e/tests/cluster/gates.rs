//! `service` and `job` waits.

use std::time::Duration;

use e2e::{
    FIXTURE, Namespace, assert_contains, consistently,
    gated::{GATE, deployment, gates, policy},
    items, pod,
};
use serde_json::json;

fn waiting_for(wait: &str) -> serde_json::Value {
    policy("web", &format!("{{selector: {{matchLabels: {{app: web}}}}, init: {{waitFor: [{wait}]}}}}"))
}

#[test]
fn pods_stay_gated_until_the_service_has_a_ready_endpoint() {
    let ns = Namespace::new("gate-service");
    ns.apply_file("config/wait-for-service.yaml");
    ns.apply(deployment("web", 3));
    let pods = ns.await_gated("web", 3);
    for pod in &pods {
        ns.await_event(pod, "Waiting: Waiting for the Service db, which does not exist yet.");
    }
    assert_eq!(ns.kubectl(&["get", "pods", "--no-headers"]).matches("SchedulingGated").count(), 3);
    ns.apply(&e2e::documents(&e2e::read("e2e/manifests/db.yaml"))[1]);
    ns.await_event(&pods[0], "the Service db, which has no ready endpoint");
    ns.await_gated("web", 3);
    ns.start_db();
    ns.await_rollout("deployment/web");
    ns.await_event(&pods[0], "Released");
}

/// A Job that exits with this code, and is cleaned up at once.
fn seed(code: &str) -> serde_json::Value {
    let container = json!({"name": "seed", "image": FIXTURE, "args": ["exit", code]});
    let template = json!({"spec": {"restartPolicy": "Never", "containers": [container]}});
    let spec = json!({"ttlSecondsAfterFinished": 0, "backoffLimit": 0, "template": template});
    json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "seed"}, "spec": spec})
}

#[test]
fn a_job_wait_still_passes_after_the_job_is_cleaned_up_until_a_later_one_fails() {
    let ns = Namespace::new("gate-job");
    ns.apply(waiting_for("job: {name: seed}"));
    ns.apply(deployment("web", 1));
    ns.await_event(&ns.await_gated("web", 1)[0], "the Job seed, which does not exist yet");
    ns.apply(seed("0"));
    ns.await_rollout("deployment/web");
    ns.await_gone("job/seed");
    ns.await_object("lifecyclereport/deployment-web", "the Job", |report| {
        items(&report["status"]["gates"]["completedJobs"]) == ["seed"]
    });
    ns.kubectl(&["scale", "deployment/web", "--replicas=2"]);
    ns.await_rollout("deployment/web");

    ns.apply(seed("1"));
    ns.await_gone("job/seed");
    ns.kubectl(&["scale", "deployment/web", "--replicas=3"]);
    ns.await_event(&ns.await_gated("web", 1)[0], "the Job seed, which does not exist yet");
}

#[test]
fn timeouts_follow_on_failure() {
    let ns = Namespace::new("gate-timeout");
    for (app, on_failure) in [("patient", "Fail"), ("hasty", "Continue")] {
        let wait = format!("{{service: {{name: db}}, timeoutSeconds: 2, onFailure: {on_failure}}}");
        ns.apply(policy(app, &format!("{{selector: {{matchLabels: {{app: {app}}}}}, init: {{waitFor: [{wait}]}}}}")));
        ns.apply(pod::fixture(app, app, "serve"));
    }
    ns.await_ready("hasty");
    ns.await_event("hasty", "WaitTimedOut: Stopped waiting after 2 s for the Service db");
    ns.await_event("patient", "WaitTimedOut: Still waiting after 2 s for the Service db");
    consistently(Duration::from_secs(1), "the Pod stays gated", || gates(&ns.get("pod/patient")) == [GATE]);
}

#[test]
fn editing_or_deleting_the_policy_releases_our_gate_and_no_other() {
    let ns = Namespace::new("gate-release");
    for name in ["edited", "deleted"] {
        ns.apply(waiting_for("service: {name: db}"));
        let mut pod = pod::fixture(name, "web", "serve");
        pod["spec"]["schedulingGates"] = json!([{"name": "example.com/other"}]);
        ns.apply(pod);
        ns.await_event(name, "Waiting for the Service db");
        if name == "edited" {
            ns.apply(waiting_for(""));
        } else {
            ns.kubectl(&["delete", "mlc/web"]);
        }
        ns.await_object(&format!("pod/{name}"), "only the other gate", |pod| gates(pod) == ["example.com/other"]);
    }
}

#[test]
fn waits_that_could_never_end_are_left_out_and_reported() {
    let ns = Namespace::new("gate-futile");
    ns.apply(waiting_for("service: {name: web}"));
    ns.kubectl(&["create", "service", "clusterip", "web", "--tcp=80:8080"]);
    ns.apply(pod::fixture("own", "web", "serve"));
    ns.await_event("own", "WaitLeftOut: The wait for the Service web is skipped: it selects this Pod");
    let node = ns.await_ready("own")["spec"]["nodeName"].clone();

    let mut placed = pod::fixture("placed", "web", "serve");
    placed["spec"]["nodeName"] = node;
    let admitted = ns.dry_run(placed).unwrap();
    assert!(gates(&admitted).is_empty());
    assert_contains(
        &admitted["metadata"]["annotations"]["managed-lifecycle.dev/notes"].to_string(),
        "nodeName cannot have a scheduling gate",
    );
}
