//! `when`, `repeat`, and the checks that they came with.

use super::*;
use crate::{mutate::warm_up, stored::boost};

const APP: &str = "containers: [name: app]";
const SOMETIMES: &str = "containers: [preStop: {steps: [{sleep: {seconds: 9}, when: [redis: {role: Primary}]}]}]";
const WARM_UP: &str = "postStart: {steps: [{httpGet: {port: 80}, repeat: {times: 200, parallel: 4}}]}";

fn limited(more: &str) -> String {
    format!(
        "containers: [{{name: app, resources: {{requests: {{cpu: 100m}}, limits: {{cpu: 200m, memory: 1Gi}}}}, {more}}}]"
    )
}

#[test]
fn a_sleep_with_a_condition_is_never_taken_for_a_plain_one() {
    let outcome = apply(SOMETIMES, APP);
    assert_eq!(outcome.plan("app", "preStop").steps[0].when[0].to_string(), "redis localhost:6379 (role Primary)");
    assert_eq!(outcome.grace(), 30 + 9 + 5);

    let beside_own = apply(SOMETIMES, "containers: [{name: app, lifecycle: {preStop: {sleep: {seconds: 3}}}}]");
    assert_eq!(beside_own.step_names("app", "preStop"), ["own-sleep", "sleep"]);
    assert!(apply(SOMETIMES, &format!("{{{APP}, os: {{name: windows}}}}")).hook("app", "preStop").is_null());

    let fleet = "containers: [preStop: {steps: [sleep: {seconds: 5}]}]";
    let both = run(&Cluster::new(&[("fleet", fleet), ("shop/p", SOMETIMES)]), &json!({"spec": yaml(APP)}));
    assert_eq!(both.plan("app", "preStop").sleep_seconds(), 5);
}

#[test]
fn a_condition_that_cannot_work_leaves_its_step_out() {
    let outcome = apply("containers: [preStop: {steps: [{exec: {command: [x]}, when: [redis: {port: typo}]}]}]", APP);
    outcome.assert_noted("step exec is skipped: there is no port named typo");
    assert!(outcome.hook("app", "preStop").is_null());
}

#[test]
fn a_wait_with_a_password_gets_the_variable() {
    let pod = "containers: [{name: app, env: [{name: PASS, value: secret}]}]";
    let outcome = apply("init: {waitFor: [redis: {host: db, passwordEnv: PASS}]}", pod);
    assert_eq!(outcome.container("lifecycle-agent")["env"][0]["name"], "PASS");
}

#[test]
fn a_memory_probe_needs_a_limit_and_is_quick_by_default() {
    let timing = |fields: &str| {
        let outcome = apply(&format!("containers: [probes: {{liveness: {{{fields}}}}}]"), &limited(""));
        ["periodSeconds", "failureThreshold"].map(|key| outcome.container("app")["livenessProbe"][key].as_u64())
    };
    let memory = "memory: {belowPercent: 90}";
    assert_eq!(timing(&format!("checks: [{memory}]")), [Some(2), Some(2)]);
    assert_eq!(timing(&format!("checks: [{memory}], periodSeconds: 9")), [Some(9), Some(2)]);
    assert_eq!(timing(&format!("checks: [{memory}, httpGet: {{port: 80}}]")), [None, None]);

    let unlimited = apply(&format!("containers: [probes: {{liveness: {{checks: [{memory}]}}}}]"), APP);
    unlimited.assert_noted("the container has no memory limit");
    assert!(unlimited.container("app")["livenessProbe"].is_null());
}

#[test]
fn the_startup_probe_runs_the_warm_up_of_a_boosted_container() {
    let boosted =
        format!("containers: [{{{WARM_UP}, startupBoost: {{cpuLimit: '2'}}, probes: {{startupBudgetSeconds: 60}}}}]");
    for own in ["", "readinessProbe: {httpGet: {port: 80}}", "startupProbe: {exec: {command: [x]}}"] {
        let outcome = apply(&boosted, &limited(own));
        assert_eq!(warm_up::in_probe(outcome.container("app")).unwrap().steps[0].repeat.unwrap().times, 200, "{own}");
        assert!(outcome.hook("app", "postStart").is_null() && outcome.notes.is_empty(), "{}", outcome.notes);
        assert!(outcome.container("app")["startupProbe"]["timeoutSeconds"].as_u64() > Some(30));
        assert_eq!(boost::plans(&outcome.pod)["app"].max_seconds, 90);
    }

    let restored =
        run(&Cluster::new(&[("shop/p", &format!("containers: [{WARM_UP}]"))]), &apply(&boosted, &limited("")).pod);
    assert!(restored.container("app")["startupProbe"].is_null());
    assert_eq!(restored.step_names("app", "postStart"), ["httpGet"]);

    let chained = apply(
        &boosted,
        &limited("readinessProbe: {httpGet: {port: 80}}, lifecycle: {postStart: {exec: {command: [x]}}}"),
    );
    assert_eq!(chained.step_names("app", "postStart"), ["httpGet"]);
    chained.assert_noted("CPU boost begins only after its postStart hook");
}

#[test]
fn a_liveness_probe_that_checks_only_memory_needs_no_startup_probe() {
    let policy = "containers: [probes: {liveness: {checks: [memory: {belowPercent: 90}]}}]";
    let spec = yaml("containers: [{name: app, resources: {limits: {memory: 1Gi}}}]");
    assert_eq!(Cluster::new(&[("shop/p", policy)]).decide(&json!({"spec": spec})).findings, []);
}
