//! Commands, chains, deadlines and what they leave in the logs.

use std::fs;

use lifecycle_plan as plan;
use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use serde_json::json;

use crate::sandbox::*;

const HANG_WITH_CHILD: &str = "trap '' TERM; sleep 600 & echo $! > child; echo hanging; wait";

#[test]
fn steps_run_in_order_before_the_own_hook() {
    let sandbox = Sandbox::new();
    let output = sandbox.hook(json!({
        "steps": [{"exec": sh("echo 1 >> ran; echo out; echo err >&2")}, {"exec": sh("echo 2 >> ran")}],
        "own": {"exec": sh("echo own >> ran")},
    }));
    assert_passed(&output);
    assert_eq!(sandbox.read("ran"), "1\n2\nown\n");
    let log = text(&sandbox.command(AGENT).arg("log").output().unwrap().stdout);
    for line in ["\"s0\" started: exec sh", "\"s0\" | out", "\"s0\" | err", "\"s0\" succeeded in", "own hook succeeded"]
    {
        assert_has(&log, line);
    }
    assert_eq!(sandbox.message(), "");
}

#[test]
fn a_failure_ends_the_chain_and_leaves_its_cause_without_its_output() {
    let sandbox = Sandbox::new();
    sandbox.write("dev/termination-log", "the app's own\n");
    let output = sandbox.hook(json!({
        "steps": [{"name": "warm", "exec": sh("echo secret; exit 15")}],
        "own": {"exec": sh("touch ran")},
    }));
    let cause = "managed-lifecycle: postStart step \"warm\" failed: exit code 15\n";
    assert_failed(&output, cause);
    assert_eq!(text(&[output.stdout, output.stderr].concat()), cause);
    assert_eq!(sandbox.message(), format!("the app's own\n{cause}"));
    assert_has(&sandbox.log(), "| secret");
    assert!(!sandbox.path("ran").exists());
}

#[test]
fn continue_goes_on_and_still_reports() {
    let sandbox = Sandbox::new();
    sandbox.write("custom", "");
    assert_passed(&sandbox.hook(json!({"hook": "preStop", "terminationLog": "/custom", "steps": [
        {"exec": {"command": ["/absent"]}, "onFailure": "Continue"},
        {"exec": sh("kill -9 $$"), "onFailure": "Continue"},
        {"signal": {"name": "SIGKILL"}, "onFailure": "Continue"},
        {"signal": {"name": "SIGCONT"}, "onFailure": "Continue"},
        {"exec": sh("touch ran")},
    ]})));
    assert!(sandbox.path("ran").exists());
    let message = sandbox.read("custom");
    assert_has(&message, "\"s0\" failed: cannot run \"/absent\": no such file or directory");
    assert_has(&message, "\"s1\" failed: killed by SIGKILL");
    assert_has(&message, "\"s2\" failed: SIGKILL is not allowed");
    assert_has(&message, "\"s3\" failed: signals cannot be sent in a Pod that uses hostPID");
}

#[test]
fn retries_are_counted() {
    let third_passes = sh("echo >> tries; [ `wc -l < tries` = 3 ]");
    for (retries, tries, passes) in [(1, 2, false), (5, 3, true)] {
        let sandbox = Sandbox::new();
        let output = sandbox.hook(json!({"steps": [{"exec": third_passes, "retries": retries}]}));
        assert_eq!((sandbox.read("tries").len(), output.status.success()), (tries, passes));
    }
}

#[test]
fn a_deadline_kills_the_whole_process_group() {
    for plan in [
        json!({"steps": [{"exec": sh(HANG_WITH_CHILD), "timeoutSeconds": 5, "retries": 9}]}),
        json!({"timeoutSeconds": 5, "own": {"exec": sh(HANG_WITH_CHILD)}}),
    ] {
        let sandbox = Sandbox::new();
        assert_failed(&sandbox.hook(plan), "failed: timed out");
        sandbox.await_death("child");
    }
}

#[test]
fn stopping_the_agent_kills_the_running_step() {
    let sandbox = Sandbox::new();
    let mut hook = sandbox.start_hook(json!({"steps": [{"exec": sh(HANG_WITH_CHILD)}]}));
    sandbox.await_log("| hanging");
    kill(Pid::from_raw(hook.id().cast_signed()), Signal::SIGTERM).unwrap();
    assert_eq!(hook.wait().unwrap().code(), Some(143));
    sandbox.await_death("child");
}

#[test]
fn killing_the_agent_kills_the_running_step() {
    let sandbox = Sandbox::new();
    let mut hook = sandbox.start_hook(json!({"steps": [{"exec": sh(HANG_WITH_CHILD)}]}));
    sandbox.await_log("| hanging");
    eventually("the guard", || has_guard(hook.id()));
    hook.kill().unwrap();
    hook.wait().unwrap();
    sandbox.await_death("child");
}

#[test]
fn a_guarded_command_that_succeeds_keeps_its_children() {
    let sandbox = Sandbox::new();
    let await_file = |file| format!("for i in `seq 1000`; do [ -e {file} ] && break; sleep 0.05; done");
    let script = format!("({}; touch survived) & {}", await_file("go"), await_file("end"));
    let hook = sandbox.start_hook(json!({"steps": [{"exec": sh(&script)}]}));
    eventually("the guard", || has_guard(hook.id()));
    sandbox.write("end", "");
    assert_passed(&hook.wait_with_output().unwrap());
    sandbox.write("go", "");
    eventually("the child to go on", || sandbox.path("survived").exists());
}

fn has_guard(agent: u32) -> bool {
    fs::read_dir("/proc").unwrap().flatten().any(|process| {
        let read = |file| fs::read_to_string(process.path().join(file)).unwrap_or_default();
        read("status").contains(&format!("\nPPid:\t{agent}\n")) && read("cmdline") == "lifecycle-agent\0guard\0"
    })
}

#[test]
fn past_the_hooks_deadline_each_step_fails_in_its_own_way() {
    let sandbox = Sandbox::new();
    assert_passed(&sandbox.hook(json!({"timeoutSeconds": 1, "steps": [
        {"sleep": {"seconds": 600}, "onFailure": "Continue"},
        {"exec": sh("touch ran"), "onFailure": "Continue"},
    ]})));
    assert_has(&sandbox.message(), "\"s0\" failed: timed out");
    assert_has(&sandbox.message(), "\"s1\" failed: not run: the hook had already exceeded its timeoutSeconds");
    assert!(!sandbox.path("ran").exists());
}

#[test]
fn a_sleep_fits_a_timeout_of_its_own_length() {
    assert_passed(&Sandbox::new().hook(json!({"steps": [{"sleep": {"seconds": 1}, "timeoutSeconds": 1}]})));
}

#[test]
fn a_background_child_neither_holds_the_hook_nor_loses_its_output() {
    let sandbox = Sandbox::new();
    let script = "(for i in `seq 1000`; do [ -e go ] && break; sleep 0.05; done; echo late; touch survived) &";
    // This returns only once every holder of the hook's own output has closed it, as the runtime does.
    assert_passed(&sandbox.hook(json!({"steps": [{"exec": sh(script)}]})));
    assert!(!sandbox.path("survived").exists());
    sandbox.write("go", "");
    sandbox.await_log("\"s0\" | late");
    eventually("the child to go on after printing", || sandbox.path("survived").exists());
}

#[test]
fn endless_output_is_bounded_and_meets_its_deadline() {
    for printer in ["yes", "cat /dev/zero"] {
        let sandbox = Sandbox::new();
        assert_failed(&sandbox.hook(json!({"steps": [{"exec": sh(printer), "timeoutSeconds": 2}]})), "timed out");
        let files = fs::read_dir(sandbox.path(plan::STATE_DIR)).unwrap();
        assert!(files.map(|file| file.unwrap().metadata().unwrap().len()).sum::<u64>() < 520 * 1024);
        assert_has(&sandbox.log(), "bytes of output");
    }
}

#[test]
fn arguments_arrive_intact_and_only_steps_expand_variables() {
    let sandbox = Sandbox::new();
    let record = |file: &str| {
        let script = format!("printf '[%s]' \"$@\" > {file}");
        json!({"command": ["sh", "-c", script, "-", "'a' \"b\"\n\\c $$", "", "$(NAME)", "$$(NAME)", "$(UNSET)"]})
    };
    let plan = json!({"steps": [{"exec": record("step")}], "own": {"exec": record("own")}});
    assert_passed(&sandbox.hook_command(plan).env("NAME", "x; y").output().unwrap());
    assert_eq!(sandbox.read("step"), "['a' \"b\"\n\\c $$][][x; y][$(NAME)][$(UNSET)]");
    assert_eq!(sandbox.read("own"), "['a' \"b\"\n\\c $$][][$(NAME)][$$(NAME)][$(UNSET)]");
}

#[test]
fn a_damaged_or_newer_plan_is_named() {
    for (plan, cause) in [
        ("{\"v\":1,\"hook\":", "the plan is invalid"),
        (r#"{"v":1,"hook":"postStart","steps":[{"name":"a","fly":{},"onFailure":"Fail"}]}"#, "the plan is invalid"),
        (r#"{"v":2,"hook":"preStop","anything":true}"#, "the plan uses anything, and this agent is too old"),
        (r#"{"v":3,"anything":true}"#, "the plan has format 3, but this agent supports only formats up to 2"),
    ] {
        let sandbox = Sandbox::new();
        let output = sandbox.command(AGENT).args(["hook", plan]).output().unwrap();
        assert_eq!(output.status.code(), Some(2));
        assert_has(&text(&output.stderr), cause);
        assert_has(&sandbox.message(), cause);
    }
}

#[test]
fn a_search_of_command_lines_does_not_find_the_agent() {
    let sandbox = Sandbox::new();
    assert_passed(&sandbox.hook(json!({"own": {"exec": sh("cat /proc/$PPID/cmdline > line; env > env # gunicorn")}})));
    assert_eq!(sandbox.read("line"), "lifecycle-agent\0hook\0");
    assert!(!sandbox.read("env").contains("gunicorn"));
}

#[test]
fn retries_share_one_budget_of_output() {
    let sandbox = Sandbox::new();
    assert_failed(&sandbox.hook(json!({"steps": [{"exec": sh("seq 100000; exit 1"), "retries": 2}]})), "exit code 1");
    let log = text(&sandbox.command(AGENT).arg("log").output().unwrap().stdout);
    assert_eq!((log.matches("| 100\n").count(), log.matches("| 100000\n").count()), (1, 3));
}
