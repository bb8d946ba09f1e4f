//! `when` and `repeat`, and the postStart steps that a startup probe runs.

use std::{
    io::{Read, Write},
    sync::{Arc, Barrier},
};

use serde_json::json;

use crate::{sandbox::*, server::Port};

#[test]
fn a_step_runs_only_if_all_its_conditions_pass_and_a_skip_is_no_failure() {
    let sandbox = Sandbox::new();
    let step = |name: &str, when| json!({"exec": sh(&format!("echo {name} >> ran")), "when": when});
    let (passes, fails) =
        (json!({"exec": sh("echo tried >> tries")}), json!({"exec": sh("echo tried >> tries; false")}));
    assert_passed(&sandbox.hook(json!({"steps": [step("a", json!([passes, fails])), step("b", json!([passes]))]})));
    assert_eq!((sandbox.read("ran"), sandbox.read("tries").lines().count()), ("b\n".to_owned(), 3));
    assert_has(&sandbox.log(), "\"s0\" skipped: its condition exec sh is not met: exit code 1");
    assert_eq!(sandbox.message(), "");

    sandbox.restart();
    let missing = sandbox.hook(json!({"steps": [step("c", json!([fails, {"exec": {"command": ["/absent"]}}]))]}));
    assert_failed(&missing, "its condition exec /absent cannot be checked");
    assert_has(&sandbox.message(), "postStart step \"s0\" failed");
}

#[test]
fn a_request_is_repeated_until_one_fails() {
    let repeat = |answers: &[&str]| {
        let (sandbox, port) = (Sandbox::new(), Port::reserve());
        let step = json!({"httpPost": {"port": port.number, "body": "b"}, "repeat": {"times": 25}});
        let requests = port.http(answers);
        (sandbox.hook(json!({"steps": [step]})).status.success(), requests.all().len())
    };
    assert_eq!([repeat(&["200 OK"]), repeat(&["200 OK", "200 OK", "500 No"])], [(true, 25), (false, 3)]);
}

#[test]
fn after_the_first_request_the_others_are_sent_in_parallel() {
    let (together, served) = (Arc::new(Barrier::new(4)), Arc::new(std::sync::Mutex::new(0)));
    let count = served.clone();
    let port = Port::reserve().each(move |mut stream| {
        let _ = stream.read(&mut [0; 4096])?;
        let earlier = count.lock().map(|mut count| std::mem::replace(&mut *count, 1)).unwrap();
        (earlier > 0).then(|| together.wait());
        stream.write_all(b"HTTP/1.1 204 \r\n\r\n")
    });
    let sandbox = Sandbox::new();
    assert_passed(
        &sandbox.hook(json!({"steps": [{"httpGet": {"port": port}, "repeat": {"times": 9, "parallel": 4}}]})),
    );
    assert_has(&sandbox.log(), "9 of 9 requests");
}

#[test]
fn a_startup_probe_runs_its_post_start_steps_once_for_each_start() {
    let sandbox = Sandbox::new();
    let steps = hook_plan(json!({"hostPid": true, "steps": [{"exec": sh("echo ran >> ran; test ! -e broken")}]}));
    let plan =
        json!({"probe": "startup", "action": {"checks": []}, "timeoutSeconds": 1, "hostPid": true, "postStart": steps});
    let attempts = || [(); 2].map(|()| sandbox.agent("probe", &plan).output().unwrap().status.success());
    assert_eq!(attempts(), [true, true]);
    sandbox.restart();
    sandbox.write("broken", "");
    assert_eq!((attempts(), sandbox.read("ran").lines().count()), ([false, false], 2));
    assert_has(&sandbox.message(), "postStart step \"s0\" failed");
}
