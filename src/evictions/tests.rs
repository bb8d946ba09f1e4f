use std::collections::HashSet;

use lifecycle_engine::{
    eviction::{Phase, RETRY_SECONDS},
    moment::Moment,
    names,
};
use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::json;

use super::{
    decide::{self, Reason, Scene, Step, Verdict, Wanted},
    member::Member,
};

const TIMEOUT: u32 = 100;

/// Seconds after the first eviction.
fn at(seconds: i64) -> Moment {
    Moment::from_unix(1_800_000_000 + seconds)
}

fn pod(name: &str, created: i64, ready: Option<i64>) -> Member {
    let conditions =
        ready.map(|since| json!({"type": "Ready", "status": "True", "lastTransitionTime": at(since).to_string()}));
    let pod = json!({
        "metadata": {"name": name, "creationTimestamp": at(created).to_string(), "ownerReferences": [
            {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web-a", "uid": "rs", "controller": true},
        ]},
        "status": {"conditions": Vec::from_iter(conditions)},
    });
    serde_json::from_value(pod).unwrap()
}

fn detached(name: &str, phase: Phase) -> Member {
    let mut pod = pod(name, -50, Some(-50));
    let owners = pod.metadata.owner_references.as_mut().unwrap();
    owners.push(owners[0].clone());
    owners[0].controller = Some(false);
    (owners[1].kind, owners[1].name, owners[1].uid) = ("Deployment".into(), "web".into(), "deploy".into());
    pod.metadata.labels = Some([(names::EVICTION.into(), phase.as_str().into())].into());
    let request = json!({"time": at(0).to_string()}).to_string();
    pod.metadata.annotations = Some([(names::EVICTION_REQUEST.into(), request)].into());
    pod
}

fn steps_in(pods: &[Member], change: impl FnOnce(&mut Scene<'_>), timeout: Option<u32>) -> Vec<(String, Step)> {
    let active_replica_sets = &HashSet::from(["rs".to_owned()]);
    let wanted = Some(Wanted { replicas: 1, min_ready_seconds: 0 });
    let mut scene = Scene { wanted, pods, active_replica_sets, now: at(10) };
    change(&mut scene);
    decide::steps(&scene, |_| timeout).into_iter().map(|(pod, step)| (pod.name().to_owned(), step)).collect()
}

fn steps(pods: &[Member], replicas: u32, now: u32) -> Vec<(String, Step)> {
    let change = |scene: &mut Scene<'_>| {
        (scene.wanted, scene.now) = (Some(Wanted { replicas, min_ready_seconds: 0 }), at(now.into()));
    };
    steps_in(pods, change, Some(TIMEOUT))
}

fn only(name: &str, step: Step) -> Vec<(String, Step)> {
    vec![(name.to_owned(), step)]
}

#[test]
fn an_eviction_waits_only_for_a_ready_pod_and_only_until_the_timeout() {
    for (pod, timeout, now, expected) in [
        (pod("a", -50, Some(-50)), Some(TIMEOUT), 0, Verdict::Detach(at(100))),
        (pod("a", -50, Some(-50)), None, 0, Verdict::Allow),
        (pod("a", -50, None), Some(TIMEOUT), 0, Verdict::Allow),
        (detached("a", Phase::Replacing), Some(TIMEOUT), 99, Verdict::Delay(at(100))),
        (detached("a", Phase::Replacing), Some(TIMEOUT), 100, Verdict::Allow),
        (detached("a", Phase::Replacing), None, 1, Verdict::Allow),
        (detached("a", Phase::Replaced), Some(TIMEOUT), 1, Verdict::Allow),
    ] {
        assert_eq!(decide::verdict(&pod, timeout, at(now)), expected, "{:?} {timeout:?} {now}", pod.phase());
    }
}

#[test]
fn a_pod_goes_once_its_replacement_is_available() {
    let with = |ready| [detached("old", Phase::Replacing), pod("new", 0, ready)];
    assert_eq!(steps(&with(None), 1, 10), []);
    assert_eq!(steps(&with(Some(5)), 1, 10), only("old", Step::Evict));
    let slow = |scene: &mut Scene<'_>| scene.wanted = Some(Wanted { replicas: 1, min_ready_seconds: 6 });
    assert_eq!(steps_in(&with(Some(5)), slow, Some(TIMEOUT)), []);
    assert_eq!(steps(&[detached("old", Phase::Replaced), pod("new", 0, None)], 1, 10), only("old", Step::WaitAgain));
}

#[test]
fn each_replacement_lets_one_pod_go() {
    let pods = [detached("a", Phase::Replacing), detached("b", Phase::Replacing), pod("new", 0, Some(5))];
    assert_eq!(steps(&pods, 2, 10), only("a", Step::Evict));
    let pods = [detached("a", Phase::Replacing), detached("b", Phase::Replaced), pod("new", 0, Some(5))];
    assert_eq!(steps(&pods, 2, 10), only("b", Step::Evict));
}

#[test]
fn after_the_timeout_the_pod_is_left_to_the_evictor_and_then_returned() {
    let with = |phase| [detached("old", phase), pod("new", 0, None)];
    assert_eq!(steps(&with(Phase::Replacing), 1, TIMEOUT), only("old", Step::TimeOut));
    assert_eq!(steps(&with(Phase::TimedOut), 1, TIMEOUT + RETRY_SECONDS - 1), []);
    let returned = only("old", Step::Return(Reason::NotEvicted));
    assert_eq!(steps(&with(Phase::TimedOut), 1, TIMEOUT + RETRY_SECONDS), returned);
    let protected = [detached("old", Phase::Replaced), pod("new", 0, Some(5))];
    assert_eq!(steps(&protected, 1, TIMEOUT + RETRY_SECONDS), returned);
}

#[test]
fn a_pod_is_returned_at_once_if_nothing_wants_it_replaced() {
    static NONE: std::sync::LazyLock<HashSet<String>> = std::sync::LazyLock::new(HashSet::new);
    let pods = [detached("old", Phase::Replacing)];
    let unwanted = only("old", Step::Return(Reason::NotWanted));
    assert_eq!(steps_in(&pods, |_| (), None), only("old", Step::Return(Reason::NoPolicy)));
    assert_eq!(steps_in(&pods, |scene| scene.wanted = None, Some(TIMEOUT)), unwanted);
    assert_eq!(steps_in(&pods, |scene| scene.active_replica_sets = &NONE, Some(TIMEOUT)), unwanted);

    let mut restored = pod("old", -50, Some(-50));
    restored.metadata.labels.clone_from(&pods[0].metadata.labels);
    assert!(restored.attach()["metadata"]["ownerReferences"].is_null());
    assert_eq!(steps(&[restored], 1, 10), unwanted);
}

#[test]
fn a_returning_pod_displaces_its_replacement_and_no_older_pod() {
    let pods = [
        detached("a", Phase::Replaced),
        detached("b", Phase::Replacing),
        detached("c", Phase::Replacing),
        pod("older", -50, Some(-50)),
        pod("ready", 0, Some(5)),
        pod("pending", 0, None),
    ];
    let surplus = |count| {
        let returning: Vec<_> = pods.iter().take(count).collect();
        decide::surplus(&returning, &pods, at(10)).into_iter().map(Member::name).collect::<Vec<_>>()
    };
    assert_eq!([surplus(1), surplus(2), surplus(3)], [vec![], vec!["ready"], vec!["ready"]]);
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn exactly_the_pods_that_can_be_spared_are_evicted(
        replicas in 1..6_u32,
        phases in prop::collection::vec(prop::sample::select(&[Phase::Replacing, Phase::Replaced][..]), 1..6),
        others in prop::collection::vec(any::<bool>(), 0..6),
    ) {
        let old = phases.iter().enumerate().map(|(index, phase)| detached(&format!("old-{index}"), *phase));
        let pods: Vec<_> = old.chain(others.iter().map(|ready| pod("new", 0, ready.then_some(5)))).collect();
        let ready = pods.iter().filter(|pod| pod.ready_since().is_some()).count();
        let evicted = steps(&pods, replicas, 10).iter().filter(|(_, step)| *step == Step::Evict).count();
        prop_assert_eq!(evicted, ready.saturating_sub(replicas as usize).min(phases.len()));
    }
}
