//! States that one healthy node cannot produce. The cluster tests cover the rest on real Pods.

use serde_json::{Value, json};

use super::{Node, diagnosis::Diagnosis, phase, problem_rank};
use crate::{input::parse, observed::Observed};

const NOW: &str = "2026-01-01T00:10:00Z";

fn pod(overlay: &str) -> Value {
    let mut pod = json!({
        "metadata": {"name": "web", "namespace": "shop", "creationTimestamp": "2026-01-01T00:00:00Z"},
        "spec": {"nodeName": "n1", "restartPolicy": "Always", "containers": [{"name": "app", "image": "app:1"}]},
        "status": {"phase": "Pending"},
    });
    json_patch::merge(&mut pod, &parse(overlay).unwrap());
    pod
}

fn diagnose(overlay: &str, node: &Node) -> Diagnosis {
    phase::diagnose(&Observed::new(pod(overlay), &[], NOW.parse::<jiff::Timestamp>().unwrap().as_second()), node)
}

#[test]
fn an_unreachable_node_outranks_what_the_pod_last_reported() {
    let node =
        parse("status: {conditions: [{type: Ready, status: Unknown, lastTransitionTime: '2026-01-01T00:07:00Z'}]}");
    let diagnosis = diagnose(
        "{metadata: {deletionTimestamp: '2026-01-01T00:09:00Z'}, status: {phase: Running}}",
        &Node::Found(node.unwrap()),
    );
    assert_eq!(diagnosis.state, "Unknown");
    assert!(diagnosis.cause.contains("n1 has not reported its status for 3m"), "{diagnosis:?}");
    assert_eq!(diagnose("status: {phase: Unknown}", &Node::NotLoaded).state, "Unknown");
    assert_eq!(diagnose("status: {phase: Succeeded}", &Node::Gone).state, "Succeeded");
}

#[test]
fn the_time_left_counts_down_to_the_deletion_timestamp() {
    let overlay = |deadline: &str| {
        format!(
            "metadata: {{deletionTimestamp: '2026-01-01T{deadline}Z', deletionGracePeriodSeconds: 45}}
spec: {{containers: [{{name: app, lifecycle: {{preStop: {{sleep: {{seconds: 15}}}}}}}}]}}
status: {{phase: Running, containerStatuses: [{{name: app, state: {{running: {{}}}}}}]}}"
        )
    };
    let early = diagnose(&overlay("00:10:40"), &Node::NotLoaded);
    assert_eq!(early.state, "Terminating, 40s left");
    assert_eq!(early.details, ["Container app is in its preStop sleep, and gets SIGTERM in 10s."]);
    assert!(diagnose(&overlay("00:10:20"), &Node::NotLoaded).details[0].contains("was sent SIGTERM 10s ago"));
    assert_eq!(diagnose(&overlay("00:09:00"), &Node::NotLoaded).state, "Terminating, 60s overdue");
}

#[test]
fn an_eviction_gives_the_kubelets_reason() {
    let diagnosis = diagnose("status: {phase: Failed, reason: Evicted, message: low on memory}", &Node::NotLoaded);
    assert_eq!((&*diagnosis.state, &*diagnosis.details[0]), ("Failed: Evicted", "low on memory"));
}

#[test]
fn a_registrys_answer_decides_the_advice() {
    for (message, advice) in [
        ("401 Unauthorized", "imagePullSecrets"),
        ("app:1: not found", "tag"),
        ("no match for platform in manifest: not found", "architecture"),
    ] {
        let overlay = format!(
            "status: {{containerStatuses: [{{name: app, state: {{waiting: {{reason: ErrImagePull, message: \
             '{message}'}}}}}}]}}"
        );
        assert!(diagnose(&overlay, &Node::NotLoaded).advice[0].contains(advice), "{message}");
    }
}

#[test]
fn every_reason_of_the_scheduler_is_named() {
    let diagnosis = diagnose(
        "spec: {nodeName: null, containers: [{name: app, resources: {requests: {memory: 2Gi, nvidia.com/gpu: 1}}}]}
status:
  conditions:
    - type: PodScheduled
      reason: Unschedulable
      message: >-
        0/4 nodes are available: 1 node(s) had untolerated taint {a: b}, 1 node(s) didn't match pod anti-affinity rules,
        1 Insufficient memory, 1 Insufficient nvidia.com/gpu. preemption: 0/4 nodes are available: 4 Insufficient cpu.",
        &Node::NotLoaded,
    );
    assert_eq!(
        diagnosis.cause,
        "The Pod does not fit on any node: it requests 2048Mi of memory, more than is available; it requests 1 \
         nvidia.com/gpu, more than is available; pod anti-affinity keeps it away from other Pods; it does not tolerate \
         a taint."
    );
}

#[test]
fn a_hung_hook_is_suspected_once_its_events_have_expired() {
    let diagnosis =
        diagnose("spec: {containers: [{name: app, lifecycle: {postStart: {exec: {command: [a]}}}}]}", &Node::NotLoaded);
    assert!(diagnosis.details[0].contains("postStart hook that hangs"), "{diagnosis:?}");
}

#[test]
fn a_later_containers_pull_is_not_taken_for_a_running_hook() {
    let pod = pod("spec: {containers: [{name: app, lifecycle: {postStart: {exec: {command: [a]}}}}, {name: big}]}");
    let events = [("Started", "app"), ("Pulling", "big")].map(|(reason, container)| {
        let field = format!("spec.containers{{{container}}}");
        json!({"reason": reason, "firstTimestamp": NOW, "involvedObject": {"fieldPath": field}})
    });
    let cause = |events: &[Value]| phase::diagnose(&Observed::new(pod.clone(), events, 0), &Node::NotLoaded).cause;
    assert!(cause(&events[..1]).contains("in its postStart hook"));
    assert!(cause(&events).contains("pulling an image"));
}

#[test]
fn the_pod_with_the_most_serious_problem_is_chosen() {
    let ranked = [
        "status: {phase: Failed}",
        "status: {conditions: [{type: Ready, status: 'True'}]}",
        "status: {conditions: [{type: Ready, status: 'True'}], containerStatuses: [{restartCount: 2}]}",
        "metadata: {deletionTimestamp: '2026-01-01T00:09:00Z'}",
        "status: {phase: Pending}",
    ];
    assert!(ranked.map(|overlay| problem_rank(&pod(overlay))).is_sorted_by(|a, b| a < b));
}

#[test]
fn a_hook_that_has_a_timeout_is_not_told_to_get_one() {
    let advice = |command: Value| {
        let mut pod = pod("metadata: {deletionTimestamp: '2026-01-01T00:10:20Z', deletionGracePeriodSeconds: 30}");
        pod["spec"]["containers"][0]["lifecycle"] = json!({"postStart": {"exec": {"command": command}}});
        let started = json!({"reason": "Started", "firstTimestamp": NOW, "involvedObject": {"fieldPath": "spec.containers{app}"}});
        phase::diagnose(&Observed::new(pod, &[started], 0), &Node::NotLoaded).advice.remove(0)
    };
    assert!(advice(json!(["a"])).contains("set postStart.timeoutSeconds"));
    let plan = json!({"v": 1, "hook": "postStart", "timeoutSeconds": 90, "own": {"exec": {"command": ["a"]}}});
    let bounded = advice(json!([lifecycle_agent::plan::INSTALLED_PATH, "hook", plan.to_string()]));
    assert_eq!(bounded, "Wait for the hook, which ends within 90s.");
}
