//! Logs that outlive their Pod.

use std::{
    io::{BufRead, BufReader},
    process::{Child, Stdio},
    sync::mpsc::{self, Receiver, RecvTimeoutError},
    thread,
};

use crate::{Namespace, PATIENCE};

/// `kubectl logs --follow --timestamps`, which sees a container's last lines before its Pod is gone.
pub struct Follower {
    kubectl: Child,
    lines: Receiver<String>,
    log: String,
}

impl Follower {
    /// Returns once the container `app` has logged `text`.
    pub fn start(ns: &Namespace, pod: &str, text: &str) -> Self {
        Self::of_container(ns, pod, "app", text)
    }

    pub fn of_container(ns: &Namespace, pod: &str, container: &str, text: &str) -> Self {
        ns.await_ready(pod);
        let mut command = ns.command(&["logs", pod, "-c", container, "--follow", "--timestamps"]).into_command();
        let mut kubectl = command.stdout(Stdio::piped()).spawn().unwrap();
        let (stdout, (sender, lines)) = (kubectl.stdout.take().unwrap(), mpsc::channel());
        thread::spawn(move || {
            BufReader::new(stdout).lines().map_while(Result::ok).try_for_each(|line| sender.send(line))
        });
        let mut follower = Self { kubectl, lines, log: String::new() };
        follower.await_text(text);
        follower
    }

    pub fn await_text(&mut self, text: &str) {
        while !self.log.contains(text) {
            assert!(self.read_line(), "the log ended without {text:?}:\n{}", self.log);
        }
    }

    /// The whole log, once the container has exited.
    pub fn finish(mut self) -> String {
        while self.read_line() {}
        assert!(self.kubectl.wait().unwrap().success(), "kubectl logs failed after:\n{}", self.log);
        self.log.clone()
    }

    fn read_line(&mut self) -> bool {
        match self.lines.recv_timeout(PATIENCE) {
            Ok(line) => self.log.extend([&line, "\n"]),
            Err(RecvTimeoutError::Disconnected) => return false,
            Err(RecvTimeoutError::Timeout) => panic!("the log has stalled:\n{}", self.log),
        }
        true
    }
}

impl Drop for Follower {
    fn drop(&mut self) {
        let _ = self.kubectl.kill();
        let _ = self.kubectl.wait();
    }
}
