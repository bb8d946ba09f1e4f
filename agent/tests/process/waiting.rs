//! A wait that a test follows while it changes what the wait sees.

use std::{
    io::{BufRead, BufReader, Lines},
    process::{Child, ChildStdout},
};

use serde_json::{Value, json};

use crate::sandbox::*;

pub struct Waiting {
    agent: Child,
    lines: Lines<BufReader<ChildStdout>>,
    log: String,
    _sandbox: Sandbox,
}

/// A check of a server on loopback.
pub fn at(kind: &str, port: u16) -> Value {
    json!({kind: {"host": "127.0.0.1", "port": port}})
}

impl Waiting {
    pub fn start(check: &Value) -> Self {
        Self::within(60, check)
    }

    pub fn within(seconds: u32, check: &Value) -> Self {
        let (sandbox, mut wait) = (Sandbox::new(), check.clone());
        (wait["timeoutSeconds"], wait["onFailure"]) = (seconds.into(), "Fail".into());
        let mut agent = sandbox.agent("init", &json!({"waits": [wait]})).spawn().unwrap();
        let lines = BufReader::new(agent.stdout.take().unwrap()).lines();
        Self { agent, lines, log: String::new(), _sandbox: sandbox }
    }

    /// Reads its log until a line has `text`.
    #[track_caller]
    pub fn says(&mut self, text: &str) -> &mut Self {
        let log = &mut self.log;
        let found = self
            .lines
            .by_ref()
            .map(Result::unwrap)
            .inspect(|line| log.extend([line, "\n"]))
            .any(|line| line.contains(text));
        assert!(found, "the wait ended without {text:?}:\n{}", self.log);
        self
    }

    #[track_caller]
    pub fn passes(&mut self) {
        assert!(self.says("is ready after").agent.wait().unwrap().success());
    }

    #[track_caller]
    pub fn times_out(&mut self, cause: &str) {
        assert_eq!(self.says(&format!("s: timed out: {cause}")).agent.wait().unwrap().code(), Some(1));
    }

    /// The most memory of its own that it has had, in KiB. The pages of its program are not counted.
    pub fn heap_kib(&self) -> u32 {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.agent.id())).unwrap();
        let field = |key| -> u32 {
            let line = status.lines().find_map(|line| line.strip_prefix(key)).unwrap();
            line.trim_end_matches("kB").trim().parse().unwrap()
        };
        field("VmHWM:").saturating_sub(field("RssFile:") + field("RssShmem:"))
    }
}

impl Drop for Waiting {
    fn drop(&mut self) {
        let _ = self.agent.kill();
        let _ = self.agent.wait();
    }
}
