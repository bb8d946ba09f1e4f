use std::collections::HashSet;

use lifecycle_engine::{
    base::{moment::Moment, names},
    stored::eviction::{Phase, REPLACEMENT, RETRY_SECONDS, SAME_EVICTION_SECONDS},
};
use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::{Value, json};

use super::{
    decide::{self, Reason, Scene, Step, Verdict, Wanted},
    replacement,
};
use crate::{cluster::Pod, testing::yaml};

const TIMEOUT: u32 = 100;

/// Seconds after the first eviction.
fn at(seconds: i64) -> Moment {
    Moment::from_unix(1_800_000_000 + seconds)
}

fn pod(name: &str, ready: Option<i64>) -> Pod {
    let conditions =
        ready.map(|since| json!({"type": "Ready", "status": "True", "lastTransitionTime": at(since).to_string()}));
    let pod = json!({
        "metadata": {"name": name, "uid": name, "labels": {}, "annotations": {}, "ownerReferences": [
            {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web-a", "uid": "rs", "controller": true},
        ]},
        "status": {"conditions": Vec::from_iter(conditions)},
    });
    serde_json::from_value(pod).unwrap()
}

fn annotated(mut pod: Pod, key: &str, value: &str) -> Pod {
    pod.metadata.annotations.as_mut().unwrap().insert(key.into(), value.into());
    pod
}

fn labelled(mut pod: Pod, value: &str) -> Pod {
    pod.metadata.labels = Some([(names::EVICTION.into(), value.into())].into());
    pod
}

fn requested(name: &str, repeated: bool) -> Pod {
    let request = json!({"time": at(0).to_string(), "repeated": repeated}).to_string();
    annotated(pod(name, Some(-50)), names::EVICTION_REQUEST, &request)
}

fn waiting(name: &str, phase: Phase) -> Pod {
    labelled(requested(name, false), phase.as_str())
}

fn held_by_deployment(mut pod: Pod) -> Pod {
    let owners = pod.metadata.owner_references.as_mut().unwrap();
    owners.push(owners[0].clone());
    owners[0].controller = Some(false);
    (owners[1].kind, owners[1].name, owners[1].uid) = ("Deployment".into(), "web".into(), "deploy".into());
    pod
}

fn replacing(old: &str, ready: Option<i64>) -> Pod {
    held_by_deployment(annotated(labelled(pod(&format!("for-{old}"), ready), REPLACEMENT), names::REPLACES, old))
}

fn scene(pods: &[Pod], replicas: u32, max_surge: u32, now: u32) -> Scene<'_> {
    let wanted = Some(Wanted { replicas, min_ready_seconds: 0, max_surge, max_unavailable: 0 });
    Scene { wanted, pods, active_replica_sets: HashSet::from(["rs"]), held_until: [].into(), now: at(now.into()) }
}

fn named<'a>(scene: &Scene<'a>, timeout: Option<u32>) -> Vec<(&'a str, Step)> {
    scene.steps(|_| timeout).into_iter().map(|(pod, step)| (pod.name(), step)).collect()
}

/// Of a Deployment with one replica.
fn steps(pods: &[Pod], now: u32) -> Vec<(&str, Step)> {
    named(&scene(pods, 1, 1, now), Some(TIMEOUT))
}

#[test]
fn an_eviction_waits_only_for_a_ready_pod_and_only_until_the_timeout() {
    for (pod, timeout, now, expected) in [
        (pod("a", Some(-50)), Some(TIMEOUT), 0, Verdict::Begin { deadline: at(100), repeated: false }),
        (pod("a", Some(-50)), None, 0, Verdict::Allow),
        (pod("a", None), Some(TIMEOUT), 0, Verdict::Allow),
        (waiting("a", Phase::Replacing), Some(TIMEOUT), 99, Verdict::Delay(at(100))),
        (waiting("a", Phase::Replacing), Some(TIMEOUT), 100, Verdict::Allow),
        (waiting("a", Phase::Replacing), None, 1, Verdict::Allow),
        (waiting("a", Phase::Replaced), Some(TIMEOUT), 1, Verdict::Allow),
    ] {
        assert_eq!(decide::verdict(&pod, timeout, at(now)), expected, "{:?} {timeout:?} {now}", pod.phase());
    }
}

#[test]
fn a_pod_goes_once_its_replacement_is_available_and_the_replacement_is_then_handed_over() {
    let with = |ready| [waiting("old", Phase::Replacing), replacing("old", ready)];
    assert_eq!(steps(&with(None)[..1], 10), [("old", Step::CreateReplacement)]);
    assert_eq!(steps(&with(None), 10), []);
    let both = with(Some(5));
    assert_eq!(steps(&both, 10), [("old", Step::LetGo)]);
    assert_eq!(steps(&[waiting("old", Phase::Replaced), replacing("old", Some(5))], 10), [("old", Step::Evict)]);
    assert_eq!(steps(&both[1..], 10), [("for-old", Step::HandOver)]);
    let slow = Scene {
        wanted: Some(Wanted { replicas: 1, min_ready_seconds: 6, max_surge: 1, max_unavailable: 0 }),
        ..scene(&both, 1, 1, 10)
    };
    assert_eq!(named(&slow, Some(TIMEOUT)), []);
    assert_eq!(steps(&[waiting("old", Phase::Replaced), replacing("old", None)], 10), [("old", Step::WaitAgain)]);
}

#[test]
fn a_deployment_that_lacks_pods_does_not_hold_up_a_pod_that_has_its_replacement() {
    let pods = [waiting("old", Phase::Replacing), replacing("old", Some(5)), pod("stuck", None)];
    assert_eq!(named(&scene(&pods, 2, 1, 10), Some(TIMEOUT)), [("old", Step::LetGo)]);
}

#[test]
fn a_rollout_that_is_stuck_leaves_room_for_one_replacement_and_no_more() {
    let mut pods = vec![pod("a", Some(-50)), pod("b", Some(-50)), pod("stuck-1", None), pod("stuck-2", None)];
    assert!(scene(&pods, 2, 2, 10).has_room_for(&pods[0]));
    pods[0] = waiting("a", Phase::Replacing);
    assert!(!scene(&pods, 2, 2, 10).has_room_for(&pods[1]));
    assert!(scene(&pods[..2], 2, 2, 10).has_room_for(&pods[1]));
}

#[test]
fn a_replacement_that_is_the_only_pod_that_serves_outlives_its_replica_set() {
    let pods = [replacing("gone", Some(5)), pod("fix", None), pod("fix-ready", Some(8))];
    let scaled_down = |pods| Scene { active_replica_sets: HashSet::new(), ..scene(pods, 1, 1, 10_000) };
    assert_eq!(named(&scaled_down(&pods[..2]), Some(TIMEOUT)), []);
    let wanted = Some(Wanted { replicas: 2, min_ready_seconds: 0, max_surge: 1, max_unavailable: 1 });
    assert_eq!(named(&Scene { wanted, ..scaled_down(&pods) }, Some(TIMEOUT)), [("for-gone", Step::Discard)]);
    assert_eq!(named(&scaled_down(&pods[..2]), None), [("for-gone", Step::Discard)]);
    assert_eq!(named(&scaled_down(&pods), Some(TIMEOUT)), [("for-gone", Step::Discard)]);
}

#[test]
fn an_evictor_that_comes_back_at_any_interval_gets_the_pod_evicted() {
    let with = |phase| [waiting("old", phase), replacing("old", None)];
    assert_eq!(steps(&with(Phase::Replacing), TIMEOUT), [("old", Step::TimeOut)]);
    assert_eq!(steps(&with(Phase::TimedOut), TIMEOUT + RETRY_SECONDS - 1), []);
    let given_up = [("old", Step::StopWaiting(Reason::NotEvicted)), ("for-old", Step::Discard)];
    assert_eq!(steps(&with(Phase::TimedOut), TIMEOUT + RETRY_SECONDS), given_up);
    assert!(Reason::NotEvicted.keeps_request(&waiting("old", Phase::TimedOut)));
    assert!(!Reason::NotEvicted.keeps_request(&waiting("old", Phase::Replaced)), "a budget has held it");

    let verdict = |seconds: u32| decide::verdict(&requested("old", false), Some(TIMEOUT), at(seconds.into()));
    assert_eq!(verdict(TIMEOUT + SAME_EVICTION_SECONDS - 1), Verdict::Allow);
    assert!(matches!(verdict(TIMEOUT + SAME_EVICTION_SECONDS), Verdict::Begin { repeated: true, .. }));
    let again = [labelled(requested("old", true), "TimedOut"), replacing("old", None)];
    assert_eq!(steps(&again, TIMEOUT), [("old", Step::EvictWithoutReplacement)]);
}

#[test]
fn a_workload_is_looked_at_again_when_a_timeout_passes_or_a_pod_becomes_available() {
    let pods = [waiting("old", Phase::Replacing), replacing("old", Some(5))];
    let wanted = Some(Wanted { replicas: 1, min_ready_seconds: 20, max_surge: 1, max_unavailable: 0 });
    let after = |now| Scene { wanted, ..scene(&pods, 1, 1, now) }.seconds_until_change(|_| Some(TIMEOUT));
    assert_eq!([10, 25, TIMEOUT, TIMEOUT + RETRY_SECONDS].map(after), [Some(15), Some(75), Some(RETRY_SECONDS), None]);
}

#[test]
fn a_wait_ends_at_once_if_nothing_wants_the_pod_replaced() {
    let pods = [waiting("old", Phase::Replacing), replacing("old", Some(5))];
    let ended = |reason| [("old", Step::StopWaiting(reason)), ("for-old", Step::Discard)];
    assert_eq!(named(&scene(&pods, 1, 1, 10), None), ended(Reason::NoPolicy));
    assert_eq!(named(&scene(&pods, 1, 0, 10), Some(TIMEOUT)), ended(Reason::NotWanted));
    let scaled_down = Scene { active_replica_sets: HashSet::new(), ..scene(&pods, 1, 1, 10) };
    assert_eq!(named(&scaled_down, Some(TIMEOUT)), ended(Reason::NotWanted));

    let restored = [labelled(pod("copy", Some(-50)), REPLACEMENT)];
    assert_eq!(steps(&restored, 10), [("copy", Step::StopWaiting(Reason::NotWanted))]);
}

#[test]
fn a_pod_that_the_second_format_took_from_its_replica_set_goes_back_and_waits_on() {
    let pods = [held_by_deployment(waiting("old", Phase::Replacing)), pod("new", None)];
    assert_eq!(decide::verdict(&pods[0], Some(TIMEOUT), at(10)), Verdict::Delay(at(100)));
    assert_eq!(steps(&pods, 10), [("old", Step::HandOver)]);
    let metadata = pods[0].handed_over();
    assert_eq!((&metadata["labels"], &metadata["ownerReferences"][1]["controller"]), (&Value::Null, &json!(true)));
}

#[test]
fn a_replacement_is_the_templates_pod_and_has_the_same_name_for_every_leader() {
    let template = yaml("{metadata: {labels: {app: web}, annotations: {own: kept}}, spec: {invented: 1}}");
    let deployment = replacing("old", None).holder().unwrap().clone();
    let manifest = |old: &str, now| {
        replacement::manifest(&waiting(old, Phase::Replacing), &template, &deployment, at(now)).unwrap()
    };
    assert_eq!(manifest("old", 1), manifest("old", 9));
    assert_ne!(manifest("old", 1)["metadata"]["name"], manifest("other", 1)["metadata"]["name"]);
    let created = manifest("old", 1);
    assert_eq!((&created["spec"], &created["metadata"]["annotations"]["own"]), (&template["spec"], &json!("kept")));
    let member: Pod = serde_json::from_value(created).unwrap();
    assert!(member.replaces(&pod("old", None)) && member.phase().is_none() && member.replica_set().is_some());
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    /// Each waiting Pod has no replacement, one that is starting, or one that is Ready.
    #[test]
    fn no_step_exceeds_the_surge_or_takes_a_ready_pod_that_is_needed(
        replicas in 1..6_u32,
        surge in 1..4_u32,
        replacements in prop::collection::vec(any::<Option<bool>>(), 1..6),
        others in prop::collection::vec(any::<bool>(), 0..6),
    ) {
        let mut pods: Vec<_> = others.iter().map(|ready| pod("other", ready.then_some(5))).collect();
        for (index, replacement) in replacements.iter().enumerate() {
            let name = format!("old-{index}");
            pods.push(waiting(&name, Phase::Replacing));
            pods.extend(replacement.map(|ready| replacing(&name, ready.then_some(5))));
        }
        let steps = named(&scene(&pods, replicas, surge, 10), Some(TIMEOUT));
        let count = |wanted| steps.iter().filter(|(_, step)| *step == wanted).count();
        let extra = replacements.iter().flatten().count();
        prop_assert!(extra + count(Step::CreateReplacement) <= extra.max(surge as usize));
        let ready: Vec<_> = pods.iter().filter(|pod| pod.ready_since().is_some()).collect();
        let before = ready.iter().filter(|pod| pod.holder().is_none()).count();
        prop_assert!(ready.len() - count(Step::LetGo) >= before.min(replicas as usize));
        prop_assert_eq!(count(Step::Discard), 0);
    }
}

#[test]
fn the_replacement_of_a_busy_pod_is_kept_for_as_long_as_its_eviction_is_held() {
    let pods = [waiting("old", Phase::Replaced), replacing("old", Some(5))];
    let steps =
        |now| named(&Scene { held_until: [("old", at(1000))].into(), ..scene(&pods, 1, 1, now) }, Some(TIMEOUT));
    assert_eq!(steps(1000), [("old", Step::Evict)]);
    assert_eq!(
        steps(1000 + RETRY_SECONDS),
        [("old", Step::StopWaiting(Reason::NotEvicted)), ("for-old", Step::Discard)]
    );
}
