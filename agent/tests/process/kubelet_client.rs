//! The agent sends, accepts and refuses what the kubelet's HTTP client does.

use std::{
    fmt::Write as _,
    io::{BufRead, BufReader, Write},
    process::Output,
    thread,
};

use serde_json::{Value, json};

use crate::{sandbox::*, server::Port};

const OK: &str = "HTTP/1.1 200 OK\r\n";
const CHUNKED: &str = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n";

fn step(get: &Value, seconds: u32) -> Value {
    json!({"steps": [{"httpGet": get, "timeoutSeconds": seconds}]})
}

fn wait(get: &Value, seconds: u32) -> Value {
    json!({"steps": [{"waitFor": {"httpGet": get}, "timeoutSeconds": seconds}]})
}

fn own(get: &Value, seconds: u32) -> Value {
    json!({"own": {"httpGet": get}, "timeoutSeconds": seconds})
}

fn to(port: &Port) -> Value {
    json!({"host": "127.0.0.1", "port": port.number})
}

fn run(plan: fn(&Value, u32) -> Value, response: &str) -> Output {
    let port = Port::reserve();
    let plan = plan(&to(&port), 60);
    port.raw(&[response]);
    Sandbox::new().hook(plan)
}

/// Runs `plan` against a server that sends `start` and keeps the connection open. Also gives the log.
fn run_unfinished(plan: fn(&Value, u32) -> Value, seconds: u32, start: &str) -> (Output, String) {
    let (sandbox, port, start) = (Sandbox::new(), Port::reserve(), start.to_owned());
    let plan = plan(&to(&port), seconds);
    let listener = port.listen();
    thread::spawn(move || {
        let mut open = Vec::new();
        for mut stream in listener.incoming().flatten() {
            BufReader::new(&stream).lines().map_while(Result::ok).find(String::is_empty);
            let _ = stream.write_all(start.as_bytes());
            open.push(stream);
        }
    });
    (sandbox.hook(plan), sandbox.log())
}

fn with_headers(count: usize) -> String {
    let mut response = OK.to_owned();
    for index in 0..count {
        write!(response, "X-{index}: value\r\n").unwrap();
    }
    response + "\r\n"
}

#[test]
fn accepts_large_and_odd_responses() {
    for response in [
        &with_headers(300),
        &with_headers(6000),
        &format!("{OK}Big: {}\r\n\r\n", "x".repeat(1_000_000)),
        &format!("{OK}Folded: a\r\n b\r\n\tc\r\n\r\n"),
        &format!("{OK}Two Words: a\r\nContent-Length : 99\r\nEmpty:\r\nText: é\r\n\r\n"),
        &format!("{OK}Content-Length: 2\r\nContent-Length: 2\r\n\r\nok and more"),
        &format!("HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n{OK}\r\n"),
        &format!("{CHUNKED}2;name=value\r\nok\r\n0\r\nTrailer: a\r\n\r\n"),
        "HTTP/1.1 200 OK\nBare: LF\n\nok",
        "HTTP/2.0  200 \x01\r\n\r\n",
        "HTTP/1.0 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n",
        "HTTP/1.0 200\r\n\r\nok",
        "HTTP/1.1 304 Not Modified\r\nContent-Length: 99\r\n\r\n",
        "HTTP/1.1 302 Found\r\nLocation:\r\n\r\n",
    ] {
        let output = run(step, response);
        assert!(output.status.success(), "{response:.80}: {output:?}");
    }
}

#[test]
fn refuses_broken_and_oversized_responses() {
    for (response, cause) in [
        ("", "the HTTP request failed"),
        ("ok\r\n\r\n", "the HTTP request failed"),
        ("HTTP/1.1 2000 OK\r\n\r\n", "the HTTP request failed"),
        (OK, "the HTTP request failed"),
        (&with_headers(6001), "too large"),
        (&format!("{OK}Big: {}\r\n\r\n", "x".repeat(1 << 20)), "too large"),
        (&format!("{OK}Content-Length: 1\r\nContent-Length: 2\r\n\r\nok"), "content-length"),
        (&format!("{OK}Transfer-Encoding: gzip, chunked\r\n\r\n0\r\n\r\n"), "unsupported Transfer-Encoding"),
        (&format!("{OK}Content-Length: 9\r\n\r\nshort"), "body is incomplete"),
        (&format!("{CHUNKED}2\r\nok\r\n"), "body is incomplete"),
        (&format!("{CHUNKED}not a size\r\n"), "body is incomplete"),
        ("HTTP/1.1 101 Switching Protocols\r\n\r\n", "HTTP status 101"),
        ("HTTP/1.1 302 Found\r\nLocation: /%zz\r\n\r\n", "invalid Location"),
    ] {
        assert_failed(&run(step, response), cause);
    }
}

#[test]
fn a_response_that_is_unfinished_at_the_deadline_fails() {
    thread::scope(|scope| {
        for plan in [step, wait, own] {
            for start in [
                OK.to_owned(),
                format!("{OK}\r\nworking"),
                format!("{OK}Content-Length: 99\r\n\r\nworking"),
                format!("{CHUNKED}7\r\nworking\r\n"),
            ] {
                scope.spawn(move || {
                    let (output, log) = run_unfinished(plan, 2, &start);
                    assert_failed(&output, "timed out");
                    assert!(!log.contains("succeeded"), "{log}");
                });
            }
        }
    });
}

#[test]
fn a_step_awaits_the_whole_body_and_logs_what_has_arrived() {
    let (output, log) = run_unfinished(step, 3, &format!("{OK}\r\nworking\n{}", ".".repeat(20_000)));
    assert_failed(&output, "timed out: the response body is incomplete");
    assert_has(&log, "| working");
}

#[test]
fn a_wait_reads_ten_kibibytes_of_a_body() {
    assert_passed(&run_unfinished(wait, 60, &format!("{OK}\r\n{}", ".".repeat(10 * 1024))).0);
    let port = Port::reserve();
    let plan = wait(&to(&port), 60);
    let requests = port.raw(&[&format!("{OK}Content-Length: 9\r\n\r\nshort"), &format!("{OK}\r\n")]);
    assert_passed(&Sandbox::new().hook(plan));
    assert_eq!(requests.all().len(), 2);
}

#[test]
fn the_own_hook_ignores_a_body_that_is_long_or_breaks_off() {
    assert_passed(&run_unfinished(own, 60, &format!("{OK}Content-Length: 10241\r\n\r\n")).0);
    assert_passed(&run(own, &format!("{OK}Content-Length: 9\r\n\r\nshort")));
}

#[test]
fn a_body_may_end_with_an_abrupt_close_of_tls() {
    let port = Port::reserve();
    let plan = step(&json!({"https": true, "port": port.number}), 60);
    port.raw_https(vec![format!("{OK}\r\nok")]);
    assert_passed(&Sandbox::new().hook(plan));
}

#[test]
fn empty_headers_remove_defaults_and_framing_headers_are_ignored() {
    let port = Port::reserve();
    let number = port.number;
    let mut get = to(&port);
    get["headers"] = json!([
        ["accept", ""],
        ["User-Agent", ""],
        ["Host", ""],
        ["Content-Length", "5"],
        ["Transfer-Encoding", "chunked"],
        ["A", " é "],
        ["A", ""],
    ]);
    let requests = port.http(&["200 OK"]);
    assert_passed(&Sandbox::new().hook(step(&get, 60)));
    let expected = format!("GET / HTTP/1.1\r\nHost: 127.0.0.1:{number}\r\nA: é\r\nA:\r\nConnection: close\r\n\r\n");
    assert_eq!(requests.all()[0].replace(": \r", ":\r"), expected);
}

#[test]
fn a_host_header_lasts_until_an_absolute_redirect() {
    let port = Port::reserve();
    let address = format!("127.0.0.1:{}", port.number);
    let plan = step(&json!({"port": port.number, "headers": [["Host", "shop"]]}), 60);
    let absolute = format!("302 Found\r\nLocation: http://{address}/b");
    let requests = port.http(&["302 Found\r\nLocation: /a", &absolute, "200 OK"]);
    assert_passed(&Sandbox::new().hook(plan));
    let requests = requests.all();
    assert_has(&requests[1], "Host: shop\r\n");
    assert_has(&requests[2], &format!("Host: {address}\r\n"));
    assert_has(&requests[2], &format!("Referer: http://{address}/a\r\n"));
}

#[test]
fn a_wait_slows_down_when_each_attempt_opens_many_connections() {
    let (sandbox, port) = (Sandbox::new(), Port::reserve());
    // Each request is refused at two addresses before the third takes it.
    let _reserved = [2, 3].map(|last| {
        let socket = tokio::net::TcpSocket::new_v4().unwrap();
        socket.bind(([127, 0, 0, last], port.number).into()).unwrap();
        socket
    });
    sandbox.write("etc/hosts", "127.0.0.2 web\n127.0.0.3 web\n127.0.0.1 web\n");
    let plan = wait(&json!({"host": "web", "port": port.number}), 2);
    let requests = port.http(&["302 Found\r\nLocation: /"]);
    assert_failed(&sandbox.hook(plan), "timed out");
    assert!(requests.all().len() <= 40);
}
