//! Probes, and what guards a liveness probe.

use std::{
    fs::{self, File},
    io::Write,
    process::Output,
    thread,
    time::{Duration, SystemTime},
};

use lifecycle_plan as plan;
use serde_json::{Value, json};

use crate::{sandbox::*, server::Port};

const PAUSE: &str = "/.managed-lifecycle/pause/liveness";

fn probe(sandbox: &Sandbox, mut plan: Value, command: &[&str]) -> Output {
    let fields = plan.as_object_mut().unwrap();
    fields.entry("probe").or_insert("liveness".into());
    fields.entry("timeoutSeconds").or_insert(30.into());
    fields.insert("hostPid".to_owned(), true.into());
    sandbox.agent("probe", &plan).arg("--").args(command).output().unwrap()
}

/// Passes while the file `alive` exists, and needs the file `database`.
fn guarded(sandbox: &Sandbox, threshold: u32) -> Output {
    let before = json!([
        {"name": "hangs", "exec": sh("echo ran >> before; sleep 600"), "timeoutSeconds": 5, "onFailure": "Continue"},
        {"name": "last", "exec": sh("echo too >> before"), "timeoutSeconds": 30, "onFailure": "Continue"},
    ]);
    let restarts =
        json!({"failureThreshold": threshold, "unlessDown": [{"file": {"path": "database"}}], "before": before});
    probe(sandbox, json!({"action": {"checks": [{"file": {"path": "alive"}}]}, "restarts": restarts}), &[])
}

fn passes(sandbox: &Sandbox) -> bool {
    guarded(sandbox, 1000).status.success()
}

fn paused(pause: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("database", "");
    fs::create_dir(sandbox.path(plan::PAUSE_DIR)).unwrap();
    sandbox.write(PAUSE, pause);
    sandbox
}

fn pause_until(until: &str, seconds: u32) -> String {
    json!({"by": "operator", "until": until, "seconds": seconds}).to_string()
}

#[test]
fn every_failed_check_is_named_with_its_cause() {
    let (sandbox, closed) = (Sandbox::new(), Port::reserve());
    let checks = json!([
        {"file": {"path": "absent"}},
        {"exec": sh("true")},
        {"redis": {"host": "127.0.0.1", "port": closed.number}},
    ]);
    let output = probe(&sandbox, json!({"probe": "readiness", "action": {"checks": checks}}), &[]);
    assert_failed(&output, "file absent: no such file or directory; redis 127.0.0.1:");
}

#[test]
fn a_wrapped_request_is_the_kubelets() {
    let (sandbox, port) = (Sandbox::new(), Port::reserve());
    let get = json!({"host": "127.0.0.1", "port": port.number, "path": "/a", "headers": [["X-Home", "$(PATH)"]]});
    let requests = port.http(&["302 Found\r\nLocation: /b", "200 OK", "503 Unavailable"]);
    let plan = json!({"action": {"httpGet": get}});
    assert_passed(&probe(&sandbox, plan.clone(), &[]));
    assert_eq!(requests.first_lines(), ["GET /a", "GET /b"]);
    assert_has(&requests.all()[1], "X-Home: $(PATH)");
    assert_has(&requests.all()[1], "User-Agent: kube-probe/");
    assert_failed(&probe(&sandbox, plan, &[]), "HTTP status 503");
}

#[test]
fn a_wrapped_command_keeps_its_output_and_timeout_and_cannot_find_itself_in_the_agent() {
    let sandbox = Sandbox::new();
    let run = |seconds: u32, script| {
        probe(&sandbox, json!({"action": {"exec": {}}, "timeoutSeconds": seconds}), &["sh", "-c", script])
    };
    assert_failed(&run(30, "echo why >&2; exit 3"), "why\nmanaged-lifecycle: exec: exit code 3");
    assert_failed(&run(30, "grep needle /proc/$PPID/cmdline"), "exit code 1");
    assert_failed(&run(5, "sleep 600 & echo $! > pid; wait"), "did not end in time");
    sandbox.await_death("pid");
}

#[test]
fn a_probe_that_cannot_run_restarts_nothing_and_makes_nothing_ready() {
    let sandbox = Sandbox::new();
    assert_passed(&probe(&sandbox, json!({"action": {"exec": {}}}), &["/absent"]));
    assert_has(&sandbox.log(), "a probe is ignored: exec: cannot run the command");
    let startup = probe(&sandbox, json!({"probe": "startup", "action": {"exec": {}}}), &["/absent"]);
    assert_failed(&startup, "cannot run the command");
    let newer = |role| probe(&sandbox, json!({"probe": role, "action": {"checks": [{"future": {}}]}}), &[]);
    assert_passed(&newer("liveness"));
    assert_passed(&newer("startup"));
    assert_failed(&newer("readiness"), "this agent is too old");
}

#[test]
fn a_server_whose_cipher_suites_the_agent_lacks_is_not_restarted() {
    const HANDSHAKE_FAILURE: [u8; 7] = [0x15, 3, 3, 0, 2, 2, 40];
    let (sandbox, port) = (Sandbox::new(), Port::reserve());
    let get = json!({"host": "127.0.0.1", "port": port.number, "path": "/", "https": true});
    let listener = port.listen();
    let server = thread::spawn(move || {
        let mut stream = listener.accept().unwrap().0;
        stream.write_all(&HANDSHAKE_FAILURE).unwrap();
        stream
    });
    assert_passed(&probe(&sandbox, json!({"action": {"httpGet": get}}), &[]));
    assert_has(&sandbox.log(), "no TLS version or cipher suite in common");
    drop(server.join().unwrap());
}

#[test]
fn a_dependency_that_is_down_is_reported_once_and_the_count_starts_again() {
    let sandbox = Sandbox::new();
    assert_passed(&guarded(&sandbox, 3));
    assert_failed(&guarded(&sandbox, 3), "restart withheld: a dependency is down: file database");
    (0..4).for_each(|_| assert_passed(&guarded(&sandbox, 3)));
    assert_eq!(sandbox.log().matches(plan::RESTART_WITHHELD).count(), 1);

    sandbox.write("database", "");
    for expected in ["", "", "ran\ntoo\n", "ran\ntoo\n"] {
        assert_failed(&guarded(&sandbox, 3), "file alive");
        assert_eq!(sandbox.read("before"), expected);
    }
}

#[test]
fn a_success_or_a_new_container_starts_the_count_again() {
    let sandbox = paused("");
    assert_failed(&guarded(&sandbox, 2), "file alive");
    sandbox.write("alive", "");
    assert_passed(&guarded(&sandbox, 2));
    fs::remove_file(sandbox.path("alive")).unwrap();
    assert_failed(&guarded(&sandbox, 2), "file alive");
    sandbox.restart();
    assert_failed(&guarded(&sandbox, 2), "file alive");
    assert_eq!(sandbox.read("before"), "");
}

#[test]
fn a_garbled_or_past_pause_pauses_nothing() {
    assert!(passes(&paused(&pause_until("2999-01-01T00:00:00Z", 600))));
    assert!(!passes(&paused(&pause_until("2001-01-01T00:00:00Z", 600))));
    for garbled in ["true", "{\"by\":", &pause_until("soon", 600)] {
        assert_failed(&guarded(&paused(garbled), 3), "liveness-paused is not valid");
    }
}

#[test]
fn a_pause_ends_even_if_the_clock_has_been_set_back() {
    let sandbox = paused(&pause_until("2999-01-01T00:00:00Z", 2));
    let tomorrow = SystemTime::now() + Duration::from_hours(24);
    File::open(sandbox.path(PAUSE)).unwrap().set_modified(tomorrow).unwrap();
    assert!(passes(&sandbox));
    eventually("the pause to end", || !passes(&sandbox));
    assert!(!passes(&sandbox));
}

#[test]
fn without_its_state_the_agent_still_guards_and_a_pause_still_ends() {
    let sandbox = paused(&pause_until("2999-01-01T00:00:00Z", 600));
    fs::remove_dir(sandbox.path(plan::STATE_DIR)).unwrap();
    assert!(passes(&sandbox));
    let earlier = SystemTime::now() - Duration::from_mins(11);
    File::open(sandbox.path(PAUSE)).unwrap().set_modified(earlier).unwrap();
    assert!(!passes(&sandbox));
    fs::remove_file(sandbox.path("database")).unwrap();
    assert!((0..4).all(|_| passes(&sandbox)));
}

#[test]
fn a_delay_holds_back_only_the_failure_that_restarts_and_then_ends() {
    let delay = format!("{}/{}", plan::PAUSE_DIR, lifecycle_plan::pause::DELAY_FILE);
    let sandbox = paused("");
    let passes = |threshold| guarded(&sandbox, threshold).status.success();
    sandbox.write(&delay, "150");
    assert_eq!([passes(2), passes(2), passes(2), passes(2)], [false, true, false, true]);
    assert!(!sandbox.path("before").exists());

    sandbox.write(&delay, "1");
    let restarts = json!({"action": {"checks": [{"file": {"path": "alive"}}]}, "restarts": {"failureThreshold": 1}});
    assert!((0..100_000).any(|_| !probe(&sandbox, restarts.clone(), &[]).status.success()));
}
