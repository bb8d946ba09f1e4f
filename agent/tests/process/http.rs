//! HTTP steps and waits.

use serde_json::json;

use crate::{sandbox::*, server::Port};

#[test]
fn a_refused_connection_is_not_an_attempt() {
    let (sandbox, port) = (Sandbox::new(), Port::reserve());
    let get = json!({"host": "127.0.0.1", "port": port.number, "path": "shutdown"});
    let hook = sandbox.start_hook(json!({"steps": [{"httpGet": get}]}));
    sandbox.await_log("is waiting: connection refused");
    let requests = port.http(&["200 OK"]);
    assert_passed(&hook.wait_with_output().unwrap());
    assert_eq!(requests.first_lines(), ["GET /shutdown"]);
}

#[test]
fn a_deadline_names_what_was_in_the_way() {
    let (closed, silent) = (Port::reserve(), Port::reserve());
    let [to_closed, to_silent] = [&closed, &silent].map(|port| json!({"host": "127.0.0.1", "port": port.number}));
    let _silent = silent.listen();
    for (mut step, cause) in [
        (json!({"httpGet": to_closed}), "timed out: connection refused\n"),
        (json!({"httpGet": to_silent}), "timed out\n"),
        (json!({"waitFor": {"grpc": to_silent}}), "timed out: no response\n"),
    ] {
        step["timeoutSeconds"] = 1.into();
        assert_failed(&Sandbox::new().hook(json!({"steps": [step]})), cause);
    }
}

#[test]
fn an_error_status_is_an_attempt() {
    let (sandbox, port) = (Sandbox::new(), Port::reserve());
    let plan = json!({"steps": [{"httpGet": {"port": port.number}, "retries": 1}]});
    let requests = port.http(&["503 Busy", "404 Gone"]);
    assert_failed(&sandbox.hook(plan), "failed: HTTP status 404 Not Found");
    assert_eq!(requests.all().len(), 2);
    assert_has(&sandbox.log(), "| the body");
}

#[test]
fn https_posts_with_variables_that_stay_out_of_the_log() {
    let (sandbox, port) = (Sandbox::new(), Port::reserve());
    sandbox.write("etc/hosts", "127.0.0.1 api\n");
    let plan = json!({"steps": [{"httpPost": {
        "https": true, "host": "$(HOST)", "port": port.number, "path": "/warm/$(TOKEN)",
        "headers": [["Authorization", "Bearer $(TOKEN)"], ["host", "shop"]], "body": "{\"t\": \"$(TOKEN)\"}",
    }}]});
    let requests = port.https(&["204 Done"]);
    assert_passed(&sandbox.hook_command(plan).envs([("HOST", "api"), ("TOKEN", "s3cret")]).output().unwrap());
    let request = &requests.all()[0];
    for part in ["POST /warm/s3cret ", "Authorization: Bearer s3cret\r\n", "Host: shop\r\n", "\n{\"t\": \"s3cret\"}"] {
        assert_has(request, part);
    }
    assert_eq!(request.matches("Host:").count(), 1);
    assert!(!sandbox.log().contains("s3cret"));
}

#[test]
fn a_value_cannot_add_a_header() {
    let port = Port::reserve();
    let plan = json!({"steps": [{"httpGet": {"port": port.number, "headers": [["A", "b\r\nC: d"]]}}]});
    let requests = port.http(&["200 OK"]);
    assert_failed(&Sandbox::new().hook(plan), "the request is not valid");
    assert!(requests.all().is_empty());
}

#[test]
fn redirects_are_followed_on_the_same_host_only() {
    let run = |action: &str, answers: &[&str]| {
        let (sandbox, port) = (Sandbox::new(), Port::reserve());
        let plan = json!({"steps": [{action: {"port": port.number}}]});
        let requests = port.http(answers);
        (sandbox.hook(plan).status.success(), requests.first_lines().join(", "))
    };
    let moved = "302 Found\r\nLocation: /next";
    assert_eq!(run("httpGet", &[moved, "404 No"]), (false, "GET /, GET /next".into()));
    assert_eq!(run("httpGet", &["302 Found\r\nLocation: http://127.0.0.2:1/"]), (true, "GET /".into()));
    assert_eq!(run("httpPost", &[moved, "404 No"]), (true, "POST /".into()));
    assert_eq!(run("httpPost", &["307 Again\r\nLocation: /b", "200 OK"]), (true, "POST /, POST /b".into()));
    assert_eq!(run("httpGet", &[moved]), (false, format!("GET /{}", ", GET /next".repeat(9))));
}

#[test]
fn the_own_hook_keeps_the_kubelets_semantics() {
    let port = Port::reserve();
    let plan = json!({"own": {"httpGet": {
        "https": true, "host": "127.0.0.1", "port": port.number, "path": "$(PATH)", "headers": [["authorization", "x"]],
    }}});
    assert_failed(&Sandbox::new().hook(plan.clone()), "own hook failed: connection refused");
    let requests = port.http(&["500 Broken"]);
    assert_passed(&Sandbox::new().hook(plan));
    assert_eq!(requests.first_lines(), ["GET /$(PATH)"]);
    assert!(!requests.all()[0].contains("Authorization"));
}

#[test]
fn waits_poll_until_they_pass() {
    let (sandbox, web, grpc) = (Sandbox::new(), Port::reserve(), Port::reserve());
    let plan = json!({"steps": [
        {"waitFor": {"httpGet": {"port": web.number}}},
        {"waitFor": {"grpc": {"port": grpc.number, "service": "shop"}}},
    ]});
    let (gets, checks) = (web.http(&["503 Busy", "503 Busy", "200 OK"]), grpc.grpc(&[2, 1]));
    assert_passed(&sandbox.hook(plan));
    assert_eq!(gets.all().len(), 3);
    assert_eq!(checks.all(), ["/grpc.health.v1.Health/Check shop"; 2]);
    assert_has(&sandbox.log(), "is waiting: HTTP status 503");
    assert_has(&sandbox.log(), "is waiting: gRPC health is NOT_SERVING");
}

#[test]
fn a_hash_in_a_value_does_not_cut_the_path() {
    let port = Port::reserve();
    let plan = json!({"steps": [{"httpGet": {"port": port.number, "path": "/w?t=$(T)&y=2#part"}}]});
    let (sandbox, requests) = (Sandbox::new(), port.http(&["200 OK"]));
    assert_passed(&sandbox.hook_command(plan).env("T", "a#b").output().unwrap());
    assert_eq!(requests.first_lines(), ["GET /w?t=a%23b&y=2"]);
}
