//! Fields and defaults of Kubernetes 1.35 to 1.37.

use super::*;
use crate::api::Rule;

const RESTART_ALL: &str = "restartPolicy: Never, restartPolicyRules: [{action: RestartAllContainers, exitCodes: {operator: In, values: [88]}}]";

#[test]
fn the_default_protocol_of_an_http_action_is_no_obstacle() {
    let policy = "containers: [{probes: {restarts: {}}, preStop: {steps: [sleep: {seconds: 1}]}}]";
    let with = |protocol| {
        let get = format!("{{httpGet: {{port: 80, protocol: {protocol}}}}}");
        apply(policy, &format!("containers: [{{name: app, livenessProbe: {get}, lifecycle: {{preStop: {get}}}}}]"))
    };
    let plain = with("HTTP1");
    assert_eq!(plain.notes, "");
    assert!(pod::calls_agent(&plain.container("app")["livenessProbe"]) && plain.plan("app", "preStop").own.is_some());
    assert_eq!(with("HTTP2").container("app")["livenessProbe"]["httpGet"]["protocol"], "HTTP2");
}

#[test]
fn a_rule_that_restarts_all_containers_runs_init_containers_again() {
    let is_found = |more: &str| {
        let init = "{name: init, command: [createdb, shop]}";
        let spec = format!("{{restartPolicy: Never, initContainers: [{init}], containers: [{{name: app, {more}}}]}}");
        let findings = Cluster::new(&[]).decide(&json!({"spec": yaml(&spec)})).findings;
        findings.iter().any(|finding| finding.rule == Rule::InitNotRepeatable)
    };
    assert_eq!(["", RESTART_ALL].map(is_found), [false, true]);
}

#[test]
fn the_stopping_mark_is_cleared_where_another_container_can_restart_all() {
    let has_post_start = |more: &str| {
        let policy = "containers: [{name: app, preStop: {steps: [markStopping: {}]}}]";
        let spec = format!("{{restartPolicy: Never, containers: [name: app, {{name: watcher, {more}}}]}}");
        !apply(policy, &spec).hook("app", "postStart").is_null()
    };
    assert_eq!(["", RESTART_ALL].map(has_post_start), [false, true]);
}
