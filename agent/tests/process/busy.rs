//! `waitUntilIdle`, and the process that serves the result of `busy.checks`.

use std::{
    fs,
    io::{self, Write},
    net::TcpStream,
    process::Child,
};

use lifecycle_plan::{
    self as plan,
    busy::{FOUND_BUSY, FOUND_IDLE, GAVE_UP},
};
use serde_json::{Value, json};

use crate::{sandbox::*, server::Port};

fn wait(sign: &Value, seconds: u32) -> Value {
    json!({"hook": "preStop", "steps": [{"waitUntilIdle": sign, "timeoutSeconds": seconds}]})
}

fn working() -> Value {
    json!([{"file": {"path": "working"}}])
}

#[test]
fn the_wait_ends_with_the_task_and_says_how_it_ended() {
    let (sandbox, sign) = (Sandbox::new(), json!({"checks": working()}));
    assert_passed(&sandbox.hook(wait(&sign, 60)));
    assert!(!sandbox.message().contains("found"));

    sandbox.restart();
    sandbox.write("working", "");
    let mut hook = sandbox.start_hook(wait(&sign, 60));
    eventually("the wait", || sandbox.message().contains(FOUND_BUSY));
    assert!(hook.try_wait().unwrap().is_none());
    fs::remove_file(sandbox.path("working")).unwrap();
    assert!(hook.wait().unwrap().success());
    assert_has(&sandbox.message(), FOUND_IDLE);

    sandbox.restart();
    sandbox.write("working", "");
    assert_passed(&sandbox.hook(wait(&sign, 1)));
    assert_has(&sandbox.message(), &format!("preStop step \"s0\" {GAVE_UP}"));
}

#[test]
fn the_wait_outlasts_an_error_of_the_gauge_but_fails_if_it_can_never_be_read() {
    let gauge = |answers: &[&str]| {
        let (sandbox, port) = (Sandbox::new(), Port::reserve());
        let sign = json!({"gauge": {"port": port.number, "path": "/metrics", "name": "jobs"}});
        let requests = port.raw(answers);
        (sandbox.hook(wait(&sign, 60)), requests.all().len())
    };
    let [two, none, other] = ["jobs 2", "jobs 0", "other 1"].map(|page| format!("HTTP/1.1 200 OK\r\n\r\n{page}\n"));
    let (output, requests) = gauge(&[&two, "HTTP/1.1 503 Busy\r\n\r\n", &two, &none]);
    assert_eq!((output.status.success(), requests), (true, 4));
    assert_failed(&gauge(&[&other]).0, "the answer has no metric of that name");
    let missing = json!({"checks": [{"exec": {"command": ["/absent"]}}]});
    assert_failed(&Sandbox::new().hook(wait(&missing, 60)), "cannot run the command");
}

/// Ends with the test. A postStart hook would start it in the same way.
struct Reporter(Child, Port);

impl Reporter {
    fn start(sandbox: &Sandbox, checks: &Value) -> Self {
        let port = Port::for_program();
        let busy = json!({"port": port.number, "periodSeconds": 1, "checks": checks});
        let plan = plan::encode(&json!({"hook": "postStart", "hostPid": true, "busy": busy})).unwrap();
        Self(sandbox.command(AGENT).arg("busy").env("LIFECYCLE_AGENT_ARGUMENT", plan).spawn().unwrap(), port)
    }

    fn connect(&self) -> io::Result<TcpStream> {
        TcpStream::connect(("127.0.0.1", self.1.number))
    }

    #[track_caller]
    fn says(&self, text: &str) {
        let ask = || {
            let mut stream = self.connect()?;
            stream.write_all(b"GET /any HTTP/1.1\r\nHost: a\r\n\r\n")?;
            io::read_to_string(stream)
        };
        eventually(text, || ask().is_ok_and(|answer| answer.contains(text)));
    }
}

impl Drop for Reporter {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[test]
fn the_last_result_is_served_also_beside_clients_that_never_ask() {
    let sandbox = Sandbox::new();
    let reporter = Reporter::start(&sandbox, &working());
    reporter.says("\r\n\r\nlifecycle_busy 0\n");
    let _silent: Vec<_> = (0..20).map(|_| reporter.connect().unwrap()).collect();
    sandbox.write("working", "");
    reporter.says("\r\n\r\nlifecycle_busy 1\n");
}

#[test]
fn a_check_that_cannot_run_is_not_served_as_idle() {
    let sandbox = Sandbox::new();
    let reporter = Reporter::start(&sandbox, &json!([{"exec": {"command": ["/absent"]}}]));
    sandbox.await_log("the busy checks give no result: cannot run the command");
    reporter.says("HTTP/1.1 503");
}
