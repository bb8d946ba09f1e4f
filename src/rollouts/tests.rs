use RolloutState::{Complete, Failed, InProgress, Paused, Requested, Skipped};
use serde_json::{Value, json};

use super::*;
use crate::shared::restarts::Cohort;

const NOON: &str = "2026-01-01T12:00:00Z";
const NONE: [usize; 0] = [];

fn cohort(stamp: &str) -> Cohort {
    Cohort {
        replica_set: "web-1".into(),
        replica_set_uid: "own".into(),
        stamp: stamp.into(),
        is_stale: stamp != "p@2",
        is_ready: true,
    }
}

/// A Deployment with stale Pods, under version 2 of one policy.
fn known(policy: &str, state: Option<RolloutState>) -> DeploymentState {
    let revision = format!("{policy}@2");
    let stamp = if state == Some(Requested) { "" } else { &revision };
    let record = state.map(|state| json!({"revision": revision, "stamp": stamp, "state": state, "restartedAt": NOON}));
    DeploymentState {
        policies: vec![(policy.into(), "2".into())],
        record: record.map(|record| serde_json::from_value(record).unwrap()),
        revision,
        is_stale: true,
        cohorts: [cohort("p@1")].into(),
    }
}

fn current(state: RolloutState) -> DeploymentState {
    DeploymentState { is_stale: false, cohorts: [cohort("p@2")].into(), ..known("p", Some(state)) }
}

fn chosen(states: impl IntoIterator<Item = DeploymentState>) -> Vec<usize> {
    next(&states.into_iter().enumerate().collect()).into_iter().copied().collect()
}

fn step_with(known: &DeploymentState, changes: &Value, is_automatic: bool) -> Step {
    let mut whole = json!({
        "metadata": {"generation": 2},
        "spec": {"replicas": 2, "selector": {}, "template": {}},
        "status": {"observedGeneration": 2, "replicas": 2, "updatedReplicas": 2, "availableReplicas": 2},
    });
    json_patch::merge(&mut whole, changes);
    let now = Moment::from(NOON.parse::<jiff::Timestamp>().unwrap()).plus(LAG_SECONDS);
    let deployment = &serde_json::from_value(whole).unwrap();
    known.step(Facts { deployment, replica_sets: &["own".into()], stamp: "p@2", is_automatic, now })
}

fn step(known: &DeploymentState, changes: &Value) -> Step {
    step_with(known, changes, true)
}

#[test]
fn one_goes_first_then_a_few_and_none_after_a_failure() {
    let after = |first| chosen([first, None, None, None, None].map(|state| known("p", state)));
    assert_eq!(after(None), [0]);
    assert_eq!(after(Some(InProgress)), NONE);
    assert_eq!(after(Some(Complete)), [1, 2, 3]);
    assert_eq!(after(Some(Failed)), NONE);
    assert_eq!(after(Some(Paused)), [1]);
    assert_eq!(after(Some(Skipped)), [1]);
}

#[test]
fn a_failure_halts_its_policy_until_that_changes() {
    assert_eq!(chosen([known("p", Some(Failed)), known("p", None), known("q", None)]), [2]);
    let with_another_policy = DeploymentState { revision: "p@2,q@1".into(), ..known("p", Some(Failed)) };
    assert_eq!(chosen([known("p", None), with_another_policy]), [1]);
    let fixed = |state| DeploymentState {
        policies: vec![("p".into(), "3".into())],
        revision: "p@3".into(),
        ..known("p", state)
    };
    assert_eq!(chosen([fixed(None), fixed(Some(Failed))]), [1]);
    assert_eq!(chosen([fixed(None), DeploymentState { is_stale: false, ..fixed(Some(Failed)) }]), [0]);
    assert_eq!(chosen([fixed(None), fixed(Some(InProgress))]), [1]);
}

#[test]
fn a_new_combination_of_policies_has_a_first_of_its_own() {
    let combined = DeploymentState { revision: "p@2,q@1".into(), ..known("p", None) };
    assert_eq!(chosen([current(Complete), combined.clone(), combined]), [1]);
}

#[test]
fn the_healthy_go_first() {
    let unready = DeploymentState { cohorts: [Cohort { is_ready: false, ..cohort("p@1") }].into(), ..known("p", None) };
    assert_eq!(chosen([unready, known("p", None)]), [1]);
}

#[test]
fn a_requested_restart_is_made_once() {
    let mut requested = known("p", Some(Requested));
    let restarted = |time| json!({"spec": {"template": {"metadata": {"annotations": {RESTARTED_AT: time}}}}});
    assert_eq!(step(&requested, &json!({})), Step::Restart);
    assert_eq!(step(&requested, &restarted("2026-01-01T12:30:00+01:00")), Step::Restart);
    assert_eq!(step(&requested, &restarted(NOON)), Step::Become(InProgress));
    assert_eq!(step(&requested, &json!({"spec": {"paused": true}})), Step::Become(Paused));
    requested.record.as_mut().unwrap().stamp = "p@2".into();
    assert_eq!(step(&requested, &json!({})), Step::Become(InProgress));
}

#[test]
fn only_its_own_template_and_pods_can_get_a_deployment_restarted() {
    let requested = known("p", Some(Requested));
    assert_eq!(step_with(&requested, &json!({}), false), Step::Become(Skipped));
    let foreign = Cohort { replica_set_uid: "foreign".into(), ..cohort("p@1") };
    let labelled_later = Cohort { is_stale: true, ..cohort("p@2") };
    for odd in [foreign, labelled_later] {
        let known = DeploymentState { cohorts: [cohort("p@2"), odd].into(), ..requested.clone() };
        assert_eq!(step(&known, &json!({})), Step::Become(Skipped));
    }
}

#[test]
fn a_restart_ends_by_the_status_of_the_new_generation() {
    assert_eq!(step(&current(InProgress), &json!({"status": {"observedGeneration": 1}})), Step::Wait);
    assert_eq!(step(&current(InProgress), &json!({"status": {"replicas": 3}})), Step::Wait);
    assert_eq!(step(&current(InProgress), &json!({})), Step::Become(Complete));
    assert_eq!(step(&current(Failed), &json!({})), Step::Become(Complete));
    let gave_up = json!([{"type": "Progressing", "status": "False", "reason": "ProgressDeadlineExceeded"}]);
    assert_eq!(
        step(&current(InProgress), &json!({"status": {"replicas": 3, "conditions": gave_up}})),
        Step::Become(Failed)
    );
}

#[test]
fn an_undo_or_a_scale_to_zero_proves_nothing() {
    assert_eq!(step(&known("p", Some(InProgress)), &json!({})), Step::Become(Failed));
    assert_eq!(step(&known("p", Some(Failed)), &json!({})), Step::Wait);
    let empty = |state| DeploymentState { cohorts: Box::default(), ..current(state) };
    let zero =
        json!({"spec": {"replicas": 0}, "status": {"replicas": 0, "updatedReplicas": 0, "availableReplicas": 0}});
    assert_eq!(step(&empty(InProgress), &zero), Step::Become(Skipped));
    assert_eq!(step(&empty(Failed), &zero), Step::Wait);
}
