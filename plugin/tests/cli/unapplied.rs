//! A policy that does less than it says is never silent.

use super::{
    live::{pod, run_live},
    *,
};

const LINT: &str = "lint -o json --fail-on warning -f -";
const TYPO: &str = "containers: [{name: apq, preStop: {steps: [sleep: {seconds: 5}]}}]";
const MIGRATION: &str = "init: {steps: [{name: migrate, from: apq, command: [a], runs: OncePerRevision}]}";

fn with(fields: &str) -> String {
    policy("ManagedLifecycle", &format!("{{selector: {{}}, {fields}}}"))
}

fn service(name: &str) -> String {
    format!("{{apiVersion: v1, kind: Service, metadata: {{name: {name}}}, spec: {{type: ExternalName}}}}\n---\n")
}

#[test]
fn a_misspelt_name_is_a_finding_at_its_line_with_the_most_similar_name() {
    let ran = run(LINT, with(TYPO) + WEB);
    assert_eq!((ran.findings(), ran.code), (vec!["policy-matches-nothing:4".to_owned()], 1));
    assert_eq!(ran.json()[0]["kind"], "ManagedLifecycle");
    assert!(ran.stdout.contains("the most similar name is app"), "{ran:?}");
    assert_eq!(run(LINT, with(MIGRATION) + WEB).findings(), ["policy-not-applied:15", "migration-cannot-run:4"]);
    let ran = run("lint -f -", policy("ManagedLifecycle", "{selector: {matchLabels: {app: wbe}}}") + WEB);
    assert!(ran.stdout.contains("the most similar label is app=web") && ran.stderr.is_empty(), "{ran:?}");
}

#[test]
fn a_name_that_may_fit_something_else_is_no_finding() {
    let other = WEB.replace("name: app", "name: apq");
    for input in [
        format!("{}{WEB}---\n{other}", with(TYPO)),
        with(&TYPO.replace("apq", "istio-proxy")) + WEB,
        with(&format!("{TYPO}, rules: {{ignore: [policy-matches-nothing]}}")) + WEB,
        with(TYPO),
        format!("{}{WEB}---\n{}", with(TYPO), other.replace("Deployment", "deployment")),
    ] {
        assert_eq!(run(LINT, &input).findings(), [""; 0], "{input}");
    }
    assert_eq!(run(&format!("{LINT} --ignore policy-matches-nothing"), with(TYPO) + WEB).code, 0);
}

#[test]
fn an_awaited_service_is_checked_where_services_are_known() {
    let waiting = with("init: {waitFor: [service: {name: db}]}");
    let count = |services: &str| run(LINT, format!("{waiting}{services}{WEB}")).findings().len();
    assert_eq!([count(""), count(&service("db")), count(&service("bd"))], [0, 0, 1]);
    let count = |services: &str| run_live("lint -o json", &format!("{waiting}{services}{WEB}")).findings().len();
    assert_eq!([count(""), count(&service("db"))], [1, 0]);
}

#[test]
fn denying_the_rules_is_a_strict_mode() {
    let strict = |fields, rule| with(&format!("{fields}, rules: {{deny: [{rule}]}}")) + WEB;
    run("preview -f -", strict(MIGRATION, "policy-not-applied")).assert_says(1, "denies policy-not-applied: init step");
    let input = strict(TYPO, "policy-matches-nothing");
    assert_eq!(["lint -f -", "preview -f -"].map(|line| run(line, &input).code), [1, 0]);
}

#[test]
fn live_lint_checks_names_against_every_workload_and_pod_that_the_policy_can_reach() {
    let documents = format!("{}{WEB}---\n", with(TYPO));
    let injected = pod("{name: solo}", "[name: apq]");
    let idle = WEB.replace("name: app", "name: apq").replace("name: web", "name: idle");
    for line in ["lint -o json", "lint -o json deploy/web"] {
        assert_eq!(run_live(line, &documents).findings(), ["policy-matches-nothing:null"]);
        for other in [&injected, &idle] {
            assert_eq!(run_live(line, &format!("{documents}{other}")).findings(), [""; 0]);
        }
    }
    let fleet = documents.replace("ManagedLifecycle", "ClusterManagedLifecycle");
    assert_eq!(["lint -o json", "lint -o json -A"].map(|line| run_live(line, &fleet).findings().len()), [0, 1]);
}

/// What `explain` says of a Deployment's Pod that was admitted with this policy. `status` is added to the Pod.
fn explain(policy: &str, containers: &str, status: &str) -> String {
    let owner = "{apiVersion: apps/v1, kind: ReplicaSet, name: web-5d9c, controller: true}";
    let metadata = format!("{{name: solo, labels: {{pod-template-hash: 5d9c}}, ownerReferences: [{owner}]}}");
    let pod = pod(&metadata, containers).replace("nodeName: a, ", "");
    let mut admitted = run("preview -o json -f -", format!("{policy}{pod}")).json()["items"][0].take();
    admitted["spec"]["nodeName"] = "a".into();
    admitted["status"] = serde_saphyr::from_str(status).unwrap();
    run_live("explain solo", &format!("{policy}{admitted}\n")).stdout
}

#[test]
fn explain_credits_a_policy_with_nothing_that_was_left_out() {
    for fields in [
        MIGRATION,
        TYPO,
        "init: {sidecars: [name: app]}",
        "init: {waitFor: [tcpSocket: {port: 80}]}",
        "init: {order: [a, b]}",
        "containers: [probes: {readiness: {httpGet: {port: htp}}}]",
        "containers: [preStop: {steps: [httpGet: {port: htp}]}]",
        "containers: [preStop: {existing: Keep, steps: [sleep: {seconds: 9}]}]",
    ] {
        let app = "[{name: app, livenessProbe: {grpc: {port: 1}}, lifecycle: {preStop: {sleep: {seconds: 1}}}}]";
        let said = explain(&with(fields), app, "{}");
        assert!(said.contains("default/p: changed nothing in this Pod\n"), "{fields}: {said}");
    }
    let said = explain(&with(MIGRATION), "[name: app]", "{}");
    assert!(said.contains("Left out: init step migrate") && said.contains("Findings  policy-not-applied"), "{said}");
    assert!(explain(&with(TYPO), "[name: app]", "{}").contains("names the container apq, but this Pod has app"));
    assert!(explain(&with(MIGRATION), "[name: apq]", "{}").contains("default/p: migrate as a Job\n"));
}

#[test]
fn explain_does_not_advise_a_budget_that_is_being_learned() {
    let advice = |learn: &str| {
        let app = "[{name: app, startupProbe: {grpc: {port: 1}, periodSeconds: 1, failureThreshold: 20}}]";
        let starting = "{phase: Running, containerStatuses: [{name: app, started: false, state: {running: {}}}]}";
        explain(&with(&format!("containers: [probes: {{learn: {learn}}}]")), app, starting)
    };
    assert!(advice("{mode: Recommend}").contains("check the probe's port"));
    let learning = advice("{mode: Apply}");
    assert!(learning.contains("learns a larger startup budget") && !learning.contains("probe's port"), "{learning}");
    assert!(advice("{mode: Apply, restartWhenKilled: true}").contains("probes.learn.restartWhenKilled is set"));
    assert!(advice("{mode: Apply, maxSeconds: 20}").contains("raise probes.learn.maxSeconds"));
}
