use lifecycle_plan::{Action, OwnHook, busy::Sign};

use super::*;
use crate::{
    api::Rule,
    base::names,
    stored::busy::{self, Sources},
    testing::policy,
};

const CHECKS: &str = "busy: {checks: [file: {path: /tmp/working}]}";
const GAUGE: &str = "busy: {gauge: {port: metrics, name: jobs}}";
const WAIT: &str = "preStop: {steps: [waitUntilIdle: {}]}";
const APP: &str = "containers: [{name: app, ports: [{name: metrics, containerPort: 9090}]}]";

fn with(fields: &str, pod: &str) -> Outcome {
    apply(&format!("containers: [{{{fields}}}]"), pod)
}

impl Outcome {
    fn sources(&self) -> Sources {
        busy::sources(pod::annotation(&self.pod, names::BUSY_SOURCES))
    }
}

#[test]
fn a_gauge_needs_no_agent_and_no_change_to_the_spec() {
    let outcome = with(GAUGE, APP);
    assert_eq!(outcome.pod["spec"], yaml(APP));
    assert_eq!(
        pod::annotation(&outcome.pod, names::BUSY_SOURCES),
        Some(r#"{"app":{"port":9090,"path":"/metrics","name":"jobs","periodSeconds":10}}"#)
    );
    assert_eq!(
        crate::mutate::changes(&json!({"spec": yaml(APP)}), &outcome.pod),
        ["ask app every 10 s whether it is busy"]
    );
}

#[test]
fn each_container_with_checks_gets_a_free_port_and_keeps_its_hook() {
    let outcome = with(
        CHECKS,
        "containers: [{name: a, ports: [containerPort: 15870], lifecycle: {postStart: {exec: {command: [x]}}}}, name: b]",
    );
    let ports: Vec<_> = outcome.sources().into_values().map(|source| source.gauge.port).collect();
    assert_eq!(ports, [15871, 15872]);
    assert_eq!(outcome.plan("b", "postStart").busy.unwrap().port, 15872);
    assert_eq!(outcome.plan("a", "postStart").own, Some(OwnHook::Exec { command: vec!["x".into()] }));
    assert!(outcome.hook("b", "preStop").is_null() && outcome.grace() == 30, "waitUntilIdle is never implied");

    let without = run(&Cluster::new(&[("shop/p", "{}")]), &outcome.pod);
    assert!(without.sources().is_empty() && without.hook("b", "postStart").is_null());
}

#[test]
fn the_wait_has_the_sign_and_extends_the_grace_period_but_not_that_of_a_probe() {
    let pod = "containers: [{name: app, livenessProbe: {tcpSocket: {port: 1}, terminationGracePeriodSeconds: 20}}]";
    let outcome = with(&format!("{CHECKS}, preStop: {{steps: [sleep: {{seconds: 5}}, waitUntilIdle: {{}}]}}"), pod);
    assert!(matches!(outcome.plan("app", "preStop").steps[1].action, Action::WaitUntilIdle(Sign::Checks(_))));
    assert_eq!(outcome.grace(), 3635);
    assert_eq!(outcome.container("app")["livenessProbe"]["terminationGracePeriodSeconds"], 25);
}

#[test]
fn what_cannot_work_is_left_out_with_its_reason() {
    let kept = "containers: [{name: app, lifecycle: {postStart: {exec: {command: [x]}}}}]";
    for (fields, pod, note) in [
        (WAIT.to_owned(), APP.to_owned(), "step waitUntilIdle is skipped: no policy sets busy.checks or busy.gauge"),
        ("busy: {holdEvictionSeconds: 9}".into(), APP.into(), "whether app is busy: no policy sets busy.checks"),
        (GAUGE.into(), "containers: [name: app]".into(), "whether app is busy: there is no port named metrics"),
        (GAUGE.into(), format!("{{{APP}, hostNetwork: true}}"), "with hostNetwork"),
        (format!("{CHECKS}, postStart: {{existing: Keep}}"), kept.into(), "cannot run that hook"),
        (CHECKS.into(), format!("{{{APP}, os: {{name: windows}}}}"), "cannot run that hook"),
    ] {
        let outcome = with(&fields, &pod);
        outcome.assert_noted(note);
        assert!(outcome.sources().is_empty(), "{fields}");
    }
    let on_node = with(&format!("{CHECKS}, {WAIT}"), &format!("{{{APP}, hostNetwork: true}}"));
    assert!(on_node.hook("app", "postStart").is_null() && on_node.step_names("app", "preStop") == ["waitUntilIdle"]);

    let cluster = Cluster { kind: "StatefulSet", ..Cluster::new(&[("shop/p", &format!("containers: [{GAUGE}]"))]) };
    let stateful = run(&cluster, &json!({"spec": yaml(APP)}));
    stateful.assert_noted("a StatefulSet always removes its last ones");
    assert_eq!(stateful.sources().len(), 1);
}

#[test]
fn a_stronger_policy_changes_single_fields_or_turns_it_off() {
    let merged = |stronger: &str| {
        let policies = [("fleet", format!("containers: [{CHECKS}]")), ("shop/p", format!("containers: [{stronger}]"))];
        let cluster = Cluster::new(&policies.each_ref().map(|(id, spec)| (*id, spec.as_str())));
        run(&cluster, &json!({"spec": yaml(APP)})).sources().remove("app").map(|it| (it.gauge.port, it.period_seconds))
    };
    assert_eq!(merged("busy: {periodSeconds: 3}"), Some((15870, 3)));
    assert_eq!(merged(GAUGE), Some((9090, 10)));
    assert_eq!(merged("busy: {checks: []}"), None);
}

#[test]
fn the_hold_makes_no_pod_stale_and_is_reported_without_the_webhook_for_evictions() {
    let spec = |hold| format!("containers: [busy: {{gauge: {{port: 1, name: a}}, holdEvictionSeconds: {hold}}}]");
    assert_eq!(policy("p", yaml(&spec(0))).hash, policy("p", yaml(&spec(60))).hash);
    let mut cluster = Cluster::new(&[("shop/p", &spec(60))]);
    cluster.settings.evictions = false;
    let decision = cluster.decide(&json!({"spec": yaml(APP)}));
    assert_eq!(decision.matched.longest_hold(&decision.mutated.unwrap()), Some(60));
    assert!(decision.findings.iter().any(|it| it.message.contains("evictions.enabled is false")));
}

#[test]
fn the_rules_know_which_workers_take_more_work_and_which_restarts_would_wait() {
    let (takes, waits) = (Some(Rule::IdleWaitTakesMoreWork), Some(Rule::LivenessWaitsForTask));
    let quiet = "preStop: {steps: [signal: {name: SIGTSTP}, waitUntilIdle: {}]}";
    for (fields, container, expected) in [
        (WAIT, "command: [celery, -A, shop, worker]", takes),
        (WAIT, "command: [sh, -c, 'exec /venv/bin/rq worker high']", takes),
        (WAIT, "command: [bundle, exec, sidekiq]", takes),
        (quiet, "command: [bundle, exec, sidekiq]", None),
        (WAIT, "command: [celery, -A, shop, beat]", None),
        (WAIT, "command: [/encode]", None),
        ("probes: {}", "command: [celery, worker]", None),
        (WAIT, "livenessProbe: {exec: {command: [x]}}", waits),
        (WAIT, "livenessProbe: {exec: {command: [x]}, terminationGracePeriodSeconds: 30}", None),
        ("probes: {}", "livenessProbe: {exec: {command: [x]}}", None),
    ] {
        let cluster = Cluster::new(&[("shop/p", &format!("containers: [{{{CHECKS}, {fields}}}]"))]);
        let findings = cluster.decide(&yaml(&format!("spec: {{containers: [{{name: app, {container}}}]}}"))).findings;
        let found = findings.iter().map(|it| Some(it.rule)).find(|rule| [takes, waits].contains(rule));
        assert_eq!(found.flatten(), expected, "{fields} {container}");
    }
}
