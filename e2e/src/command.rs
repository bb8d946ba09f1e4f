//! Programs, run with the cluster set up for them and the repository as their working directory.

use std::{
    ffi::OsStr,
    io::Write,
    process::{Command, Stdio},
    thread,
};

use crate::repo;

pub struct Run {
    command: Command,
    input: String,
}

#[derive(Debug)]
pub struct Finished {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

/// `e2e/cluster ARGUMENTS…`
pub fn cluster(arguments: &[&str]) -> Run {
    let mut command = Command::new(repo("e2e/cluster"));
    command.args(arguments).current_dir(repo(""));
    Run { command, input: String::new() }
}

/// `e2e/cluster run PROGRAM ARGUMENTS…`
pub fn run(program: impl AsRef<OsStr>, arguments: &[&str]) -> Run {
    let mut run = cluster(&["run"]);
    run.command.arg(program).args(arguments);
    run
}

#[track_caller]
pub fn kubectl(arguments: &[&str]) -> String {
    run("kubectl", arguments).succeed()
}

pub fn try_kubectl(arguments: &[&str]) -> Result<String, String> {
    run("kubectl", arguments).result()
}

#[track_caller]
pub fn helm(arguments: &[&str]) -> String {
    run("helm", arguments).succeed()
}

impl Run {
    #[must_use]
    pub fn input(self, input: impl Into<String>) -> Self {
        Self { input: input.into(), ..self }
    }

    #[must_use]
    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.command.env(name, value);
        self
    }

    /// For a program that must run beside the test.
    pub fn into_command(self) -> Command {
        self.command
    }

    pub fn finish(mut self) -> Finished {
        self.run()
    }

    /// Its standard output, or its standard error if it fails.
    pub fn result(self) -> Result<String, String> {
        let finished = self.finish();
        if finished.code == Some(0) { Ok(finished.stdout) } else { Err(finished.stderr) }
    }

    /// Its standard output.
    #[track_caller]
    pub fn succeed(mut self) -> String {
        let Finished { code, stdout, stderr } = self.run();
        assert_eq!(code, Some(0), "{:?} failed:\n{stdout}{stderr}", self.command.get_args().collect::<Vec<_>>());
        stdout
    }

    fn run(&mut self) -> Finished {
        let mut child =
            self.command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let (mut stdin, input) = (child.stdin.take().unwrap(), &self.input);
        let output = thread::scope(|scope| {
            scope.spawn(move || stdin.write_all(input.as_bytes()));
            child.wait_with_output().unwrap()
        });
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Finished { code: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }
}
