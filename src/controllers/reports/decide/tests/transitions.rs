//! What the state machine makes of each recording.

use super::*;
use crate::controllers::reports::decide::{Cause, Change, Hook, Phase};

fn changes<'a>(lines: impl IntoIterator<Item = &'a Value>) -> Vec<Change> {
    watch(&mut fleet(), lines).into_iter().map(|transition| transition.change).collect()
}

fn seconds(changes: &[Change], wanted: Phase) -> Option<u32> {
    changes.iter().find_map(|change| match *change {
        Change::Reached { phase, seconds } if phase == wanted => Some(seconds),
        _ => None,
    })
}

/// All but the timings, with repeats folded.
fn troubles<'a>(lines: impl IntoIterator<Item = &'a Value>) -> Vec<Change> {
    let mut troubles = Vec::new();
    for change in changes(lines) {
        if !matches!(change, Change::Reached { .. } | Change::CameUp { .. }) && !troubles.contains(&change) {
            troubles.push(change);
        }
    }
    troubles
}

fn restarted(cause: Cause, budget: Option<u32>) -> Change {
    Change::Restarted { cause, budget }
}

#[test]
fn a_scripted_pod_has_its_scripted_times() {
    let lines = recording("scripted");
    let changes = changes(&lines);
    let at = |phase| seconds(&changes, phase).unwrap();
    let about = |seen: u32, scripted: u32| assert!((scripted..=scripted + 2).contains(&seen), "{changes:?}");
    about(at(Phase::Gated), 3);
    about(at(Phase::Scheduled), at(Phase::Gated));
    about(at(Phase::Initialized), at(Phase::Scheduled) + 2);
    about(at(Phase::Started), at(Phase::Initialized) + 4);
    about(at(Phase::Ready), at(Phase::Started));
    about(at(Phase::Shutdown), 3);
    about(at(Phase::Stopped), 2 + 3);
    let came_up =
        changes.iter().filter_map(|change| if let Change::CameUp { seconds } = change { Some(*seconds) } else { None });
    let [init, app] = came_up.collect::<Vec<_>>()[..] else { panic!("{changes:?}") };
    about(init, 2);
    about(app, 4);
    assert_eq!(changes.len(), Phase::ALL.len() + 2, "{changes:?}");
}

#[test]
fn each_trouble_is_told_from_status_alone_and_events_agree() {
    let killed = |grace| Change::KilledAtDeadline { grace, after_sigterm: grace };
    let pre_stop_failed =
        Change::HookFailed { hook: Hook::PreStop, detail: Some("preStop step flush failed: exit code 1".into()) };
    let post_start_failed = Change::HookFailed { hook: Hook::PostStart, detail: None };
    for (name, expected) in [
        ("ignores-sigterm", vec![killed(4)]),
        ("job-with-sidecar", vec![killed(2)]),
        ("out-of-memory", vec![]),
        ("force-deleted", vec![]),
        ("slow-starter", vec![restarted(Cause::StartupProbe, Some(5)), Change::CrashLooping]),
        ("crashes", vec![restarted(Cause::Exited, None), Change::CrashLooping]),
        ("init-fails", vec![restarted(Cause::Exited, None), Change::CrashLooping]),
        ("fails-liveness", vec![restarted(Cause::LivenessProbe, None), killed(2)]),
        ("poststart-fails", vec![post_start_failed, restarted(Cause::PostStartHook, None), Change::CrashLooping]),
        ("prestop-fails", vec![pre_stop_failed]),
        ("lost-node", vec![Change::NodeLost]),
    ] {
        let lines = recording(name);
        assert_eq!(troubles(lines.iter().filter(|line| is_pod(line))), expected, "{name}, without Events");
        assert_eq!(troubles(&lines), expected, "{name}");
    }
}

#[test]
fn probe_restarts_are_as_many_as_the_kubelet_says() {
    for name in ["slow-starter", "fails-liveness"] {
        let lines = recording(name);
        let kills =
            lines.iter().filter(|line| line["object"]["message"].as_str().is_some_and(|text| text.contains(" probe")));
        let restarts = changes(&lines).into_iter().filter(|change| matches!(change, Change::Restarted { .. }));
        assert_eq!(restarts.count(), kills.count(), "{name}");
    }
}

#[test]
fn a_stop_that_was_cut_short_is_no_sample_of_the_shutdown_time() {
    for (name, is_timed) in
        [("ignores-sigterm", true), ("out-of-memory", true), ("force-deleted", false), ("crashes", false)]
    {
        let changes = changes(&recording(name));
        assert_eq!(seconds(&changes, Phase::Shutdown), None, "{name}");
        assert_eq!(seconds(&changes, Phase::Stopped).is_some(), is_timed, "{name}");
    }
}

fn edited(name: &str, from: &str, to: &str) -> Vec<Value> {
    let text = json!(recording(name)).to_string();
    assert!(text.contains(from), "{name} has no {from}");
    serde_json::from_str(&text.replace(from, to)).unwrap()
}

#[test]
fn an_event_tells_what_status_can_not() {
    let exits_cleanly = edited("fails-liveness", r#""exitCode":137"#, r#""exitCode":0"#);
    assert_eq!(troubles(exits_cleanly.iter().filter(|line| is_pod(line))), [restarted(Cause::Exited, None)]);
    assert_eq!(troubles(&exits_cleanly), [restarted(Cause::LivenessProbe, None)]);

    let own_hook = edited("prestop-fails", r#""message":"managed-lifecycle: "#, r#""message":""#);
    assert_eq!(troubles(&own_hook), [Change::HookFailed { hook: Hook::PreStop, detail: None }]);
}

#[test]
fn a_liveness_probe_that_never_passed_cut_the_start_short() {
    let lines = edited("slow-starter", "startup", "liveness");
    assert_eq!(troubles(&lines)[0], restarted(Cause::LivenessProbe, Some(5)));
}

#[test]
fn a_kill_for_memory_is_neither_a_probes_nor_the_deadlines() {
    let lines = edited("fails-liveness", r#""reason":"Error""#, r#""reason":"OOMKilled""#);
    assert_eq!(troubles(&lines), [restarted(Cause::OutOfMemory, None)]);
}

#[test]
fn the_end_of_a_log_in_a_termination_message_is_no_failure() {
    let log = [
        r#"step \"warm\" started: exec /warm --token=1"#,
        r#"step \"warm\" | login failed: 1"#,
        "own hook succeeded in 1s",
    ];
    let log = log.map(|line| format!("postStart {line}")).join("\\nmanaged-lifecycle: ");
    let lines = edited("prestop-fails", "preStop step flush failed: exit code 1", &log);
    assert_eq!(troubles(lines.iter().filter(|line| is_pod(line))), []);
}

#[test]
fn a_restart_of_all_containers_counts_once() {
    let mut lines = recording("crashes");
    let is_running = |line: &Value| line.to_string().contains(r#""running""#);
    lines.truncate(lines.iter().position(is_running).unwrap() + 1);
    let mut removed = lines.last().unwrap().clone();
    removed["object"]["status"]["containerStatuses"][0] = serde_json::json!({
        "name": "app", "restartCount": 1, "state": {"waiting": {"reason": "RestartingAllContainers"}},
        "lastState": {"terminated": {"reason": "RestartingAllContainers", "exitCode": 137}},
    });
    let mut changes = changes(lines.iter().chain([&removed, &removed]));
    changes.retain(|change| !matches!(change, Change::Reached { .. } | Change::CameUp { .. }));
    assert_eq!(changes, [restarted(Cause::Exited, None)]);
}
