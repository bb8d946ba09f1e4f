//! The condition `FullyApplied`.

use lifecycle_engine::{admission::Context, api::report::ReportedFinding, mutate::Settings};

use super::*;
use crate::{
    controllers::reports::decide::{coverage::Coverage, inspect::inspect},
    testing::yaml,
};

fn running(spec: &str) -> Fleet {
    let mut fleet = Fleet::new(scope(&yaml(spec)));
    list(&mut fleet, &while_alive("scripted"));
    fleet
}

fn judge(fleet: &Fleet) -> (Option<bool>, String) {
    let policy = fleet.scope().policies.iter().next().unwrap();
    let verdict = Coverage::of(fleet).judge(policy, |_| vec!["db".to_owned()]);
    (verdict.holds, format!("{}: {}", verdict.reason, verdict.message))
}

fn store_with(fleet: &mut Fleet, policies: &[&str]) -> LifecycleReport {
    let mut report = store(fleet);
    let status = report.status.as_mut().unwrap();
    status.inspected.get_or_insert_default();
    status.findings.push(ReportedFinding {
        rule: "policy-not-applied".to_owned(),
        message: "a wait is skipped".to_owned(),
        policies: policies.iter().map(ToString::to_string).collect(),
        ..ReportedFinding::default()
    });
    fleet.report_inspected(&key(), &report);
    report
}

#[test]
fn a_name_that_fits_nothing_is_named_with_the_most_similar_one() {
    for (spec, cause) in [
        ("containers: [name: apq]", "the container apq, which none of its Pods has; the most similar name is app."),
        ("init: {waitFor: [service: {name: bd}]}", "the most similar name is db."),
        ("selector: {matchLabels: {tier: none}}", "matches no Pods: no Pod has the label tier=none."),
    ] {
        let (holds, said) = judge(&running(spec));
        assert!(holds == Some(false) && said.starts_with("MatchesNothing") && said.ends_with(cause), "{said}");
    }
    assert_eq!(judge(&running("{containers: [name: apq], rules: {ignore: [policy-matches-nothing]}}")).0, None);
}

#[test]
fn it_holds_only_once_a_report_is_about_the_current_policy() {
    let mut fleet = running("containers: [name: app]");
    assert_eq!(judge(&fleet).0, None);
    let report = store(&mut fleet);
    assert!(fleet.report_inspected(&key(), &report));
    assert_eq!(judge(&fleet).0, Some(true));
    fleet.set_scope(scope(&yaml("termination: {shutdownSeconds: 5}")));
    assert_eq!(judge(&fleet).0, None);
    list(&mut fleet, &[]);
    assert!(judge(&fleet).1.starts_with("NoPods"));
}

#[test]
fn what_is_left_out_counts_against_its_own_policy_also_under_a_new_leader() {
    let mut fleet = running("{}");
    store_with(&mut fleet, &["default/other"]);
    assert_eq!(judge(&fleet).0, Some(true));
    let report = store_with(&mut fleet, &["default/all"]);
    let expected = "NotApplied: A part is left out of StatefulSet/web in default: a wait is skipped.";
    assert_eq!(judge(&fleet), (Some(false), expected.to_owned()));

    let mut successor = super::fleet();
    successor.restore(&report);
    list(&mut successor, &while_alive("scripted"));
    assert_eq!(judge(&successor), judge(&fleet));
}

#[test]
fn a_report_says_which_policy_a_running_pod_lacks_a_part_of() {
    let cluster = crate::testing::Cluster::new(&[
        ("shop/good", "containers: [preStop: {steps: [sleep: {seconds: 5}]}]"),
        ("shop/bad", "containers: [postStart: {steps: [httpGet: {port: htp}]}]"),
    ]);
    let admitted = cluster.decide(&yaml("spec: {containers: [name: app]}")).mutated.unwrap();
    let context = Context {
        policies: &cluster.policies,
        settings: &Settings::default(),
        namespace: "shop",
        namespace_labels: &[].into(),
        kind: "Deployment",
        learned: &[].into(),
        services: &[],
        network_policies: &[],
    };
    let mut status = ReportStatus::default();
    inspect(
        &mut status,
        admitted,
        &Value::Null,
        String::new(),
        context,
        lifecycle_engine::mutate::Environment::default(),
    )
    .unwrap();
    let found: Vec<_> = status.findings.iter().map(|it| (&*it.rule, it.policies.join(" "))).collect();
    assert_eq!(found, [("policy-not-applied", "shop/bad".to_owned())]);
}

#[test]
fn a_note_that_is_added_to_a_running_pod_is_inspected_and_boosts_are_counted() {
    let mut fleet = running("{}");
    store(&mut fleet);
    assert_eq!(draft(&mut fleet).inspect, None);
    let mut line = while_alive("scripted").into_iter().rfind(is_pod).unwrap();
    line["object"]["metadata"]["annotations"][lifecycle_engine::base::names::NOTES] = "app gets no CPU boost".into();
    watch(&mut fleet, [&line]);
    assert!(draft(&mut fleet).inspect.is_some());

    for _ in 0..2 {
        (0..2).for_each(|_| _ = fleet.note(key(), crate::controllers::mail::Activity::Boosted));
    }
    let counts = status(&mut fleet).counts.unwrap();
    assert_eq!((counts.startup_boosts, counts.refused_boosts), (Some(4), None));
}
