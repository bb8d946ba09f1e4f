//! The agent as an image volume. `e2e/image-volume` runs these, in a cluster that has image volumes.
#![cfg(test)]

use e2e::{Namespace, assert_contains, pod};
use serde_json::{Value, json};

fn apply_policy(ns: &Namespace, spec: &str) {
    let mut spec = e2e::documents(spec).remove(0);
    spec["selector"] = json!({});
    ns.apply(e2e::resource("ManagedLifecycle", "all", &spec));
}

fn restricted(mut pod: Value) -> Value {
    pod["spec"]["securityContext"] =
        json!({"runAsNonRoot": true, "runAsUser": 1234, "seccompProfile": {"type": "RuntimeDefault"}});
    pod["spec"]["containers"][0]["securityContext"] =
        json!({"allowPrivilegeEscalation": false, "readOnlyRootFilesystem": true, "capabilities": {"drop": ["ALL"]}});
    pod
}

#[test]
fn hooks_and_probes_run_in_a_restricted_pod_with_no_init_container() {
    let ns = Namespace::labelled("mounted", &[("pod-security.kubernetes.io/enforce", "restricted")]);
    apply_policy(
        &ns,
        "containers:
           - postStart: {steps: [{name: listening, waitFor: {tcpSocket: {port: 8080}}}]}
             preStop: {steps: [{name: mark, markStopping: {}}, sleep: {seconds: 60}]}
             probes: {readiness: {checks: [tcpSocket: {port: 8080}], periodSeconds: 1}}",
    );
    ns.apply(restricted(pod::fixture("web", "web", "serve")));
    let ready = ns.await_ready("web");
    assert_eq!(pod::init_names(&ready), [""; 0]);
    assert_contains(&ready["spec"]["containers"][0]["readinessProbe"].to_string(), "lifecycle-probe");
    let log = ns.kubectl(&["exec", "web", "--", "/.managed-lifecycle/bin/lifecycle-agent", "log"]);
    assert_contains(&log, r#"postStart step "listening""#);
    ns.await_object("managedlifecycle/all", "FullyApplied", |it| {
        pod::condition(it, "FullyApplied")["status"] == "True"
    });

    ns.kubectl(&["delete", "pod/web", "--wait=false"]);
    ns.await_log("web", "app", r#"preStop step "mark""#);
    ns.kubectl(&["delete", "pod/web", "--force"]);
}

#[test]
fn waits_steps_and_migrations_run() {
    let ns = Namespace::new("steps");
    apply_policy(
        &ns,
        "init:
           waitFor: [dns: {name: kubernetes.default}]
           steps:
             - {name: prepare, from: web, command: [/fixture, exit, '0'], runs: OncePerPod}
             - {name: migrate, from: web, command: [/fixture, exit, '0'], runs: OncePerRevision}",
    );
    ns.apply_file("e2e/manifests/web.yaml");
    ns.await_rollout("deployment/web");
    assert_eq!(pod::init_names(&ns.list("pods", "app=web")[0]), ["lifecycle-agent", "prepare"]);
    let job = &ns.list("jobs", "")[0];
    assert_eq!(job["status"]["succeeded"], 1);
    assert_contains(&job["spec"]["template"]["spec"]["volumes"].to_string(), "managed-lifecycle-agent");
}
