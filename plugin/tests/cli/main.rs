//! The plugin's commands, run as a user runs them, with no real cluster.
#![cfg(test)]

mod audit;
mod baseline;
mod boost;
mod budgets;
mod evictions;
mod habits;
mod input;
mod lint;
mod live;
mod liveness;
mod manual;
mod policies;
mod preview;
mod relay;
mod releases;
mod render;
mod repository;
mod suggest;
mod suggest_safely;
mod unapplied;

use std::{
    io::Write,
    path::Path,
    process::{Command, Stdio},
    thread,
};

use serde_json::Value;

const PROGRAM: &str = env!("CARGO_BIN_EXE_kubectl-lifecycle");

/// Line 12 starts the container.
const WEB: &str = "\
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
        - name: app
          image: web:1
";

/// Continues [`WEB`], with the hook on line 15.
const LONG_HOOK: &str = "          lifecycle:
            preStop:
              exec:
                command: [sh, -c, 'flush; sleep 45']
";

const SLEEP: &str = "{selector: {}, containers: [{preStop: {steps: [{sleep: {seconds: 5}}]}}]}";

/// One document with its separator. The spec is on its fourth line.
fn policy(kind: &str, spec: &str) -> String {
    format!("apiVersion: managed-lifecycle.dev/v1alpha1\nkind: {kind}\nmetadata: {{name: p}}\nspec: {spec}\n---\n")
}

#[derive(Debug)]
struct Ran {
    code: i32,
    stdout: String,
    stderr: String,
}

fn repository_root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

fn command(arguments: &[&str]) -> Command {
    let mut command = Command::new(PROGRAM);
    command.args(arguments).current_dir(repository_root()).env_clear();
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

fn finish(mut command: Command, input: &[u8]) -> Ran {
    let mut child = command.spawn().unwrap();
    let mut stdin = child.stdin.take().unwrap();
    let output = thread::scope(|scope| {
        scope.spawn(move || stdin.write_all(input));
        child.wait_with_output().unwrap()
    });
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Ran { code: output.status.code().unwrap(), stdout: text(output.stdout), stderr: text(output.stderr) }
}

/// `line` holds the arguments, with spaces between.
fn run(line: &str, input: impl AsRef<[u8]>) -> Ran {
    finish(command(&line.split_whitespace().collect::<Vec<_>>()), input.as_ref())
}

impl Ran {
    #[track_caller]
    fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }

    /// Each of lint's findings as `RULE:LINE`.
    #[track_caller]
    fn findings(&self) -> Vec<String> {
        let rows = self.json();
        rows.as_array()
            .unwrap()
            .iter()
            .map(|row| format!("{}:{}", row["rule"].as_str().unwrap(), row["line"]))
            .collect()
    }

    #[track_caller]
    fn assert_says(&self, code: i32, text: &str) {
        assert!(self.code == code && self.stderr.contains(text), "wanted exit {code} and {text:?}: {self:?}");
    }
}
