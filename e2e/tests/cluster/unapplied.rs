//! A policy that does less than it says: its condition `FullyApplied`, its reports, and the strict mode.

use e2e::{
    Namespace, assert_contains,
    gated::{deployment, policy},
    items, plugin, pod,
    report::{self, await_status},
};
use serde_json::{Value, json};

const MIGRATION: &str = "init: {steps: [{name: migrate, from: wbe, command: [/fixture], runs: OncePerRevision}]}";

/// The condition's message, once it has this reason for the policy's current generation.
#[track_caller]
fn await_reason(ns: &Namespace, policy: &str, reason: &str) -> String {
    let condition = |policy: &Value| {
        let mut conditions = items(&policy["status"]["conditions"]).iter();
        conditions.find(|condition| condition["type"] == "FullyApplied").cloned().unwrap_or_default()
    };
    let policy = ns.await_object(&format!("mlc/{policy}"), reason, |policy| {
        condition(policy)["reason"] == reason
            && policy["status"]["observedGeneration"] == policy["metadata"]["generation"]
    });
    assert!(pod::is_ready(&policy));
    condition(&policy)["message"].as_str().unwrap().to_owned()
}

#[test]
fn a_misspelt_name_shows_in_the_policys_status_until_it_is_fixed() {
    let ns = Namespace::new("unmatched");
    let naming = |app: &str, container: &str| {
        let entry = format!("{{name: {container}, preStop: {{steps: [sleep: {{seconds: 1}}]}}}}");
        policy("typo", &format!("{{selector: {{matchLabels: {{app: {app}}}}}, containers: [{entry}]}}"))
    };
    ns.apply_all([naming("wbe", "wbe"), deployment("web", 1)]);
    ns.await_rollout("deployment/web");
    e2e::until("a hint", || await_reason(&ns, "typo", "MatchesNothing").contains("most similar label is app=web"));

    ns.apply(naming("web", "wbe"));
    assert_contains(&await_reason(&ns, "typo", "MatchesNothing"), "the most similar name is web");
    let table = ns.kubectl(&["get", "mlc"]);
    let column: Vec<_> = table.lines().map(|line| line.split_whitespace().nth(6).unwrap()).collect();
    assert_eq!(column, ["FULLYAPPLIED", "False"]);
    assert_contains(&plugin(&ns, &["lint"]).succeed(), "ManagedLifecycle/typo [policy-matches-nothing]");

    ns.apply(naming("web", "web"));
    await_reason(&ns, "typo", "Applied");
}

#[test]
fn an_awaited_service_is_missed_until_it_is_created() {
    let ns = Namespace::new("no-service");
    ns.apply(policy("wait", "{selector: {}, init: {waitFor: [service: {name: db}]}}"));
    ns.apply(deployment("web", 1));
    e2e::until("the Service's name", || await_reason(&ns, "wait", "MatchesNothing").contains("the Service db"));
    ns.apply("{apiVersion: v1, kind: Service, metadata: {name: db}, spec: {ports: [port: 80]}}");
    await_reason(&ns, "wait", "Applied");
}

#[test]
fn a_part_that_is_left_out_counts_against_its_own_policy_only() {
    let ns = Namespace::new("left-out");
    ns.apply_all([
        policy("good", "{selector: {}, containers: [preStop: {steps: [sleep: {seconds: 1}]}]}"),
        policy("bad", "{selector: {}, containers: [postStart: {steps: [httpGet: {port: admin}]}]}"),
    ]);
    ns.apply(deployment("web", 1));
    assert_contains(&await_reason(&ns, "bad", "NotApplied"), "no port named admin");
    await_reason(&ns, "good", "Applied");
    let status = await_status(&ns, "web", "findings", |status| status["findings"].is_array());
    let finding = items(&status["findings"]).iter().find(|finding| finding["rule"] == "policy-not-applied");
    assert_eq!(finding.unwrap()["policies"], json!([format!("{}/bad", ns.name)]));
}

#[test]
fn strict_mode_denies_a_pod_that_would_start_without_its_migration() {
    let ns = Namespace::new("strict");
    ns.apply(policy("strict", &format!("{{selector: {{}}, {MIGRATION}, rules: {{deny: [policy-not-applied]}}}}")));
    let refusal = ns.dry_run(pod::fixture("p", "web", "serve")).unwrap_err();
    assert_contains(&refusal, "denies policy-not-applied: init step migrate cannot run");
}

#[test]
fn the_wide_list_of_reports_has_the_recommended_budget() {
    let ns = Namespace::new("wide");
    ns.apply(report::policy("observe", json!({})));
    ns.apply(report::deployment("web", 1, "serve", &json!({"startupProbe": report::probe(60)}), &json!({})));
    let status = await_status(&ns, "web", "a budget", |status| report::budget(status).is_some());
    let table = ns.kubectl(&["get", "lifecyclereports", "-o", "wide"]);
    let (header, row) = table.split_once('\n').unwrap();
    let shown = row[header.find("STARTUP-BUDGET").unwrap()..].split(' ').next().unwrap();
    assert_eq!(shown.parse().ok(), report::budget(&status), "{table}");
}
