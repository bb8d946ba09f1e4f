//! States that one healthy node cannot produce. The cluster tests cover the rest on real Pods.

use lifecycle_engine::base::names;
use lifecycle_plan::{INSTALLED_PATH, MESSAGE_PREFIX};
use serde_json::{Value, json};

use super::{diagnosis::Diagnosis, phase, problem_rank, scheduling::Node};
use crate::{
    input::parse,
    observed::{Awaited, Observed},
};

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
fn a_wait_that_failed_its_pod_is_not_blamed_on_the_node() {
    let diagnosis = diagnose("status: {phase: Failed, reason: WaitTimedOut}", &Node::NotLoaded);
    assert!(diagnosis.cause.starts_with("A wait of a policy timed out"), "{diagnosis:?}");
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

/// Seconds after the Pod's creation.
fn at(seconds: i64) -> jiff::Timestamp {
    "2026-01-01T00:00:00Z".parse::<jiff::Timestamp>().unwrap() + jiff::SignedDuration::from_secs(seconds)
}

fn kubelet_event(seconds: i64, reason: &str, message: &str) -> Value {
    let about = json!({"fieldPath": "spec.containers{app}"});
    json!({"reason": reason, "message": message, "firstTimestamp": at(seconds), "involvedObject": about})
}

fn all_of(diagnosis: Diagnosis) -> String {
    [vec![diagnosis.cause], diagnosis.details, diagnosis.advice, diagnosis.commands].concat().join("\n")
}

#[test]
fn a_deleted_pod_whose_hook_hangs_gets_a_way_out() {
    let plan = json!({"v": 1, "hook": "postStart", "timeoutSeconds": 90, "own": {"exec": {"command": ["a"]}}});
    let bounded = json!({"exec": {"command": [INSTALLED_PATH, "hook", plan.to_string()]}});
    let native = json!({"exec": {"command": ["a"]}});
    let kill = "kubectl -n shop exec web -c app -- sh -c 'kill";
    for (hook, started, present, absent) in [
        (&native, Some(580), &["set postStart.timeoutSeconds", kill, "forced deletion"][..], "probably"),
        (&bounded, Some(580), &["ends by itself within 70s", "The existing hook: a", kill], "timeoutSeconds"),
        (&bounded, Some(100), &[kill], "ends by itself"),
        (&native, None, &["is probably still in its postStart hook", kill], "ends by itself"),
        (&json!({"httpGet": {"port": 80}}), Some(580), &["crictl on the node n1"], "kill"),
        (&json!({"sleep": {"seconds": 25}}), Some(580), &["ends by itself within 5s"], "crictl"),
    ] {
        let mut pod = pod("metadata: {deletionTimestamp: '2026-01-01T00:09:50Z', deletionGracePeriodSeconds: 3}
status: {containerStatuses: [{name: app, state: {waiting: {reason: ContainerCreating}}}]}");
        pod["spec"]["containers"][0]["lifecycle"] = json!({"postStart": hook});
        let events = Vec::from_iter(started.map(|started| kubelet_event(started, "Started", "")));
        let text = all_of(phase::diagnose(&Observed::new(pod, &events, at(600).as_second()), &Node::NotLoaded));
        assert!(present.iter().all(|part| text.contains(part)) && !text.contains(absent), "{text}");
    }
}

#[test]
fn a_probes_failures_are_told_of_the_run_that_they_belong_to() {
    let diagnose = |started: i64, failed: i64, killed: i64| {
        let mut pod = pod("spec: {containers: [{name: app, livenessProbe: {tcpSocket: {port: 80}}}]}");
        pod["status"]["containerStatuses"] = json!([{
            "name": "app", "ready": true, "started": true, "restartCount": 1,
            "state": {"running": {"startedAt": at(started)}},
            "lastState": {"terminated": {"exitCode": 0, "startedAt": at(0), "finishedAt": at(started)}},
        }]);
        let events = [
            kubelet_event(failed, "Unhealthy", "Liveness probe failed: refused"),
            kubelet_event(killed, "Killing", "Container app failed liveness probe, will be restarted"),
        ];
        phase::diagnose(&Observed::new(pod, &events, at(failed + 1).as_second()), &Node::NotLoaded)
    };
    let restarted = diagnose(30, 30, 30);
    assert_eq!(restarted.state, "Running, restarted");
    assert!(restarted.cause.contains("the kubelet killed it"), "{restarted:?}");
    assert!(diagnose(30, 40, 30).cause.ends_with("only if the probe fails 3 times in a row."));
    assert_eq!(diagnose(30, 60, 60).state, "Running, restarting");
}

#[test]
fn the_advice_for_a_probe_fits_what_it_checks() {
    let advice = |failure: &str| {
        let mut pod = pod("spec: {containers: [{name: app, readinessProbe: {tcpSocket: {port: 80}}}]}");
        let plan = json!({
            "v": 2, "probe": "liveness", "action": {"tcpSocket": {"port": 80}}, "timeoutSeconds": 1,
            "restarts": {"failureThreshold": 3, "unlessDown": [{"dns": {"name": "db"}}]},
        });
        let command = json!([lifecycle_plan::PROBE_PATH, "probe", plan.to_string()]);
        pod["spec"]["containers"][0]["livenessProbe"] = json!({"exec": {"command": command}});
        pod["status"]["containerStatuses"] = json!([{"name": "app", "state": {"running": {"startedAt": at(0)}}}]);
        let events = [kubelet_event(30, "Unhealthy", failure)];
        phase::diagnose(&Observed::new(pod, &events, at(31).as_second()), &Node::NotLoaded).advice.remove(0)
    };
    let memory = advice("Liveness probe failed: the container uses 235 MiB of its limit of 256 MiB");
    assert!(memory.contains("what is using the memory"), "{memory}");
    assert!(advice("Liveness probe failed: refused").contains("why it does not respond"));
    assert!(advice("Readiness probe failed: refused").contains("fix the dependency"));
}

#[test]
fn a_network_wait_that_has_passed_is_not_blamed() {
    let wait = |name| json!({"dns": {"name": name}, "timeoutSeconds": 9, "onFailure": "Fail"});
    let plan = json!({"v": 1, "waits": [wait("db"), wait("db2")]}).to_string();
    let cause = |lines: Option<&[&str]>| {
        let mut pod = pod("status: {initContainerStatuses: [{name: lifecycle-agent, state: {running: {}}}]}");
        pod["spec"]["initContainers"] =
            json!([{"name": "lifecycle-agent", "command": ["/lifecycle-agent", "init", plan]}]);
        let mut observed = Observed::new(pod, &[], 0);
        observed.wait_log = lines.map(|lines| lines.iter().map(|line| [MESSAGE_PREFIX, line, "\n"].concat()).collect());
        phase::diagnose(&observed, &Node::NotLoaded).cause.split_once(" for ").unwrap().1.replace(" (up to 9s)", "")
    };
    let (db, db2) = ("waiting for dns db (0s of 9s): no", "waiting for dns db2 (0s of 9s): no");
    assert_eq!(cause(Some(&[db, db2])), "dns db, dns db2.");
    assert_eq!(cause(Some(&[db, db2, "dns db is ready after 1s"])), "dns db2.");
    assert_eq!(cause(Some(&["wait for dns db2 failed after 9s: no; continuing"])), "dns db.");
    assert_eq!(cause(Some(&[db2; 300])), "dns db2.");
    assert_eq!(cause(None), "at least one of dns db, dns db2.");
}

#[test]
fn a_gated_pod_is_explained_by_each_wait_that_still_holds() {
    let db = "Waiting for the Service db, which has no ready endpoint.";
    let seed = "Waiting for the Job seed, which has not completed.";
    let events = [
        ("Waiting", "Waiting for the Service db, which does not exist yet."),
        ("Waiting", "Waiting for the Service mail, which does not exist yet."),
        ("Waiting", seed),
        ("Waiting", db),
        (
            "WaitTimedOut",
            "Stopped waiting after 5 s for the Service mail, which does not exist yet, because of onFailure.",
        ),
    ];
    let events = events
        .map(|(reason, message)| json!({"reason": reason, "message": message, "reportingComponent": names::MANAGER}));
    let pod = pod(&format!("spec: {{nodeName: null, schedulingGates: [name: {}]}}", names::GATE));
    let mut observed = Observed::new(pod, &events, 0);
    assert_eq!(phase::diagnose(&observed, &Node::NotLoaded).details, [db, seed]);
    observed.passed_waits.insert(Awaited::Service("db".into()));
    assert_eq!(phase::diagnose(&observed, &Node::NotLoaded).details, [seed]);
}

#[test]
fn a_restart_of_all_containers_is_named_and_so_is_an_init_container_that_then_hangs() {
    let spec = "{initContainers: [name: setup], containers: [{name: app, restartPolicy: Never,
        restartPolicyRules: [{action: RestartAllContainers}]}]}";
    let removed = "restartCount: 1, state: {waiting: {reason: RestartingAllContainers}},
        lastState: {terminated: {reason: RestartingAllContainers, exitCode: 137}}";
    let with_init = |init: &str| {
        let conditions = "[{type: Initialized, status: 'True', lastTransitionTime: '2026-01-01T00:01:00Z'}]";
        let status = format!(
            "{{phase: Running, conditions: {conditions}, initContainerStatuses: [{{name: setup, {init}}}],
            containerStatuses: [{{name: app, {removed}}}]}}"
        );
        diagnose(&format!("{{spec: {spec}, status: {status}}}").replace('\n', " "), &Node::NotLoaded)
    };
    assert!(with_init(removed).cause.contains("by a RestartAllContainers rule"));
    assert_eq!(with_init("state: {running: {startedAt: '2026-01-01T00:05:00Z'}}").state, "Init:0/1");
}
