//! A report names what is wrong with its Pods, in states that every release can read.

use lifecycle_engine::api::report::{PodReason, WorkloadState};

use super::*;
use crate::cluster::Uid;

const UID: &str = "0b5c1d2e-0000-4000-8000-00000000000f";

fn at(seconds: u32) -> Moment {
    Moment::from_unix(1_800_000_000).plus(seconds)
}

/// A fleet with one Pod, which was created and scheduled at 0.
fn fleet_with(spec: &Value, statuses: &Value, is_ready: bool) -> Fleet {
    let mut line = recording("scripted").into_iter().find(is_pod).unwrap();
    line["seen"] = at(1).to_string().into();
    let pod = &mut line["object"];
    (pod["spec"], pod["status"]) = (spec.clone(), statuses.clone());
    (pod["metadata"]["uid"], pod["metadata"]["creationTimestamp"]) = (UID.into(), at(0).to_string().into());
    let condition = |name| json!({"type": name, "status": "True", "lastTransitionTime": at(0).to_string()});
    pod["status"]["conditions"] =
        [Some("PodScheduled"), is_ready.then_some("Ready")].into_iter().flatten().map(condition).collect();
    let mut fleet = Fleet::new(scope(&json!({"mode": "Audit"})));
    watch(&mut fleet, [&line]);
    fleet
}

fn shown(fleet: &mut Fleet, seconds: u32) -> (WorkloadState, Option<PodReason>) {
    fleet.advance_to(at(seconds), 0);
    let status = status(fleet);
    (status.state.unwrap(), status.reason)
}

fn running(since: u32) -> Value {
    json!({"running": {"startedAt": at(since).to_string()}})
}

#[test]
fn a_ready_pod_that_keeps_restarting_is_in_a_crash_loop_until_it_has_lasted() {
    // It ended at 1000, and started again after a back-off of 160 s.
    let restarted = |restarts: u32, lifetime: u32| {
        let end =
            json!({"exitCode": 137, "startedAt": at(1000 - lifetime).to_string(), "finishedAt": at(1000).to_string()});
        let app = json!({
            "name": "app", "ready": true, "started": true, "restartCount": restarts,
            "state": running(1160), "lastState": {"terminated": end},
        });
        fleet_with(&json!({"containers": [{"name": "app"}]}), &json!({"containerStatuses": [app]}), true)
    };
    let mut fleet = restarted(2, 28);
    assert_eq!(shown(&mut fleet, 1187), (WorkloadState::CrashLooping, Some(PodReason::Restarting)));
    assert_eq!(status(&mut fleet).pods.unwrap().crash_looping, 1);
    fleet.take_changed();
    assert_eq!(shown(&mut fleet, 1230), (WorkloadState::Ready, None));
    assert_eq!(fleet.take_changed().len(), 1, "the report would not be written");
    for (restarts, lifetime) in [(1, 28), (9, 900)] {
        assert_eq!(shown(&mut restarted(restarts, lifetime), 1161), (WorkloadState::Ready, None));
    }
}

#[test]
fn repeated_restarts_of_all_containers_are_a_crash_loop() {
    let restarted = |restarts: u32, since: u32| {
        let app = json!({
            "name": "app", "ready": true, "started": true, "restartCount": restarts, "state": running(since),
            "lastState": {"terminated": {"reason": "RestartingAllContainers", "exitCode": 137}},
        });
        fleet_with(&json!({"containers": [{"name": "app"}]}), &json!({"containerStatuses": [app]}), true)
    };
    let mut fleet = restarted(3, 90);
    assert_eq!(shown(&mut fleet, 100), (WorkloadState::CrashLooping, Some(PodReason::Restarting)));
    assert_eq!(shown(&mut fleet, 170), (WorkloadState::Ready, None));
    for (restarts, since) in [(1, 30), (3, 9000)] {
        assert_eq!(shown(&mut restarted(restarts, since), since + 1), (WorkloadState::Ready, None));
    }
}

#[test]
fn a_pod_that_stays_not_ready_gets_a_reason() {
    let waiting = |reason| json!({"waiting": {"reason": reason}});
    let done = json!({"terminated": {"exitCode": 0}});
    for (init, init_state, app_state, expected) in [
        ("lifecycle-agent", running(1), waiting("PodInitializing"), PodReason::Dependency),
        ("seed", running(1), waiting("PodInitializing"), PodReason::InitContainer),
        ("seed", waiting("ImagePullBackOff"), waiting("PodInitializing"), PodReason::ImagePull),
        ("seed", done.clone(), waiting("CreateContainerConfigError"), PodReason::ContainerConfig),
        ("seed", done.clone(), waiting("PodInitializing"), PodReason::ContainerCreating),
        ("seed", done, running(1), PodReason::StartupProbe),
    ] {
        let spec = json!({"initContainers": [{"name": init}], "containers": [{"name": "app"}]});
        let statuses = json!({
            "initContainerStatuses": [{"name": init, "state": init_state}],
            "containerStatuses": [{"name": "app", "state": app_state}],
        });
        let mut fleet = fleet_with(&spec, &statuses, false);
        assert_eq!(shown(&mut fleet, 29), (WorkloadState::NotReady, None));
        assert_eq!(shown(&mut fleet, 30), (WorkloadState::NotReady, Some(expected)));
    }
}

#[test]
fn a_wait_that_has_timed_out_is_still_named() {
    let message = "managed-lifecycle: wait for dns db failed after 300s: not found";
    let agent = json!({
        "name": "lifecycle-agent", "restartCount": 2, "state": {"waiting": {"reason": "CrashLoopBackOff"}},
        "lastState": {"terminated": {"exitCode": 1, "finishedAt": at(900).to_string(), "message": message}},
    });
    let spec = json!({"initContainers": [{"name": "lifecycle-agent"}], "containers": [{"name": "app"}]});
    let mut fleet = fleet_with(&spec, &json!({"initContainerStatuses": [agent]}), false);
    assert_eq!(shown(&mut fleet, 901), (WorkloadState::CrashLooping, Some(PodReason::Dependency)));
}

#[test]
fn a_hung_hook_is_told_from_a_slow_pull_by_the_pods_events() {
    let hooked = json!({"name": "app", "lifecycle": {"postStart": {"exec": {"command": ["a"]}}}});
    let mut fleet = fleet_with(&json!({"containers": [hooked, {"name": "big"}]}), &json!({}), false);
    let events = [("Started", "app"), ("Pulling", "big")].map(|(reason, name)| {
        let about = json!({"fieldPath": format!("spec.containers{{{name}}}")});
        serde_json::from_value(json!({"reason": reason, "lastTimestamp": at(2).to_string(), "involvedObject": about}))
            .unwrap()
    });
    assert!(fleet.advance_to(at(29), 9).is_empty());
    for (seconds, events, expected) in [
        (30, &events[..1], PodReason::PostStartHook),
        (90, &[], PodReason::PostStartHook),
        (150, &events, PodReason::ContainerCreating),
    ] {
        assert_eq!(fleet.advance_to(at(seconds), 9)[0].uid.to_string(), UID);
        fleet.check_hook(Uid::parse(UID), events);
        assert!(fleet.advance_to(at(seconds + 59), 9).is_empty());
        assert_eq!(status(&mut fleet).reason, Some(expected));
    }
}

#[test]
fn the_states_are_those_that_the_first_release_reads() {
    let crd = json!(<LifecycleReport as kube::CustomResourceExt>::crd());
    let state = &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["status"]["properties"]["state"];
    let states: Vec<_> = state["enum"].as_array().unwrap().iter().filter_map(Value::as_str).collect();
    assert_eq!(states, ["RolloutFailed", "NodeLost", "CrashLooping", "Gated", "Stale", "NotReady", "Ready", "Idle"]);
}
