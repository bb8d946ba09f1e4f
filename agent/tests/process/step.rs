//! Init steps.

use std::process::Command;

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use serde_json::json;

use crate::sandbox::*;

fn step(sandbox: &Sandbox, seconds: u32, once_per_pod: bool, command: &[&str]) -> Command {
    let plan = json!({"name": "migrate", "timeoutSeconds": seconds, "oncePerPod": once_per_pod});
    let mut agent = sandbox.agent("step", &plan);
    agent.arg("--").args(command);
    agent
}

#[test]
fn passes_arguments_and_output_through() {
    let command = ["sh", "-c", "echo \"$1\"; echo err >&2", "-", "$(PATH) $$ --"];
    let output = step(&Sandbox::new(), 60, false, &command).output().unwrap();
    assert_passed(&output);
    assert_has(&text(&output.stdout), "\n$(PATH) $$ --\n");
    assert_eq!(text(&output.stderr), "err\n");
}

#[test]
fn keeps_the_exit_code_and_names_the_cause() {
    for (command, code, cause) in [
        (&["sh", "-c", "exit 15"][..], 15, "exit code 15"),
        (&["sh", "-c", "kill -9 $$"], 137, "killed by SIGKILL"),
        (&["sh", "-c", "kill -35 $$"], 163, "signal: 35"),
        (&["/absent"], 127, "cannot run its command: no such file or directory"),
        (&["./dev/termination-log"], 126, "cannot run its command: permission denied"),
    ] {
        let sandbox = Sandbox::new();
        assert_eq!(step(&sandbox, 60, false, command).output().unwrap().status.code(), Some(code));
        assert_eq!(sandbox.message(), format!("managed-lifecycle: init step \"migrate\" failed: {cause}\n"));
    }
}

#[test]
fn a_deadline_kills_the_whole_process_group() {
    let sandbox = Sandbox::new();
    let output = step(&sandbox, 5, false, &["sh", "-c", "sleep 600 & echo $! > child; wait"]).output().unwrap();
    assert_eq!(output.status.code(), Some(124));
    assert_has(&sandbox.message(), "failed: timed out");
    sandbox.await_death("child");
}

#[test]
fn passes_a_stop_signal_on_and_reports_no_failure() {
    let sandbox = Sandbox::new();
    let script = "trap 'exit 7' TERM; touch ready; sleep 600 & wait";
    let mut step = step(&sandbox, 60, false, &["sh", "-c", script]).spawn().unwrap();
    eventually("the trap", || sandbox.path("ready").exists());
    kill(Pid::from_raw(step.id().cast_signed()), Signal::SIGTERM).unwrap();
    assert_eq!(step.wait().unwrap().code(), Some(7));
    assert_eq!(sandbox.message(), "");
}

#[test]
fn once_per_pod_runs_until_it_has_succeeded() {
    for (once_per_pod, runs) in [(true, 2), (false, 4)] {
        let sandbox = Sandbox::new();
        let second_passes = ["sh", "-c", "echo >> ran; [ `wc -l < ran` -ge 2 ]"];
        let codes = [(); 4].map(|()| step(&sandbox, 60, once_per_pod, &second_passes).output().unwrap().status.code());
        assert_eq!((codes, sandbox.read("ran").len()), ([1, 0, 0, 0].map(Some), runs));
    }
}

#[test]
fn a_step_that_was_told_to_stop_is_not_recorded_as_done() {
    let sandbox = Sandbox::new();
    let script = "trap 'exit 0' TERM; touch ready; sleep 600 & wait";
    let mut first = step(&sandbox, 60, true, &["sh", "-c", script]).spawn().unwrap();
    eventually("the trap", || sandbox.path("ready").exists());
    kill(Pid::from_raw(first.id().cast_signed()), Signal::SIGTERM).unwrap();
    assert_eq!(first.wait().unwrap().code(), Some(143));
    assert_passed(&step(&sandbox, 60, true, &["touch", "ran"]).output().unwrap());
    assert!(sandbox.path("ran").exists());
}
