//! Runs an init step as its container's first process, with a deadline, and at most until it succeeds once.

use std::{
    ffi::{OsStr, OsString},
    fs, io,
    os::unix::process::{CommandExt, ExitStatusExt},
    process::{Command, ExitCode, ExitStatus},
    time::Instant,
};

use futures_util::{Stream, StreamExt};
use lifecycle_agent::plan::StepPlan;
use nix::{
    sys::{
        signal::{Signal, kill},
        wait::{WaitPidFlag, WaitStatus, waitpid},
    },
    unistd::Pid,
};

use crate::{
    deadline::Deadline,
    failure::Failure,
    log, paths,
    signals::{self, ProcessGroup},
    termination,
};

/// SIGCHLD is ours. The others, which cover every stop signal in use, are passed on.
const SIGNALS: [Signal; 9] = [
    Signal::SIGCHLD,
    Signal::SIGHUP,
    Signal::SIGINT,
    Signal::SIGPWR,
    Signal::SIGQUIT,
    Signal::SIGTERM,
    Signal::SIGUSR1,
    Signal::SIGUSR2,
    Signal::SIGWINCH,
];

pub async fn run(plan: &StepPlan, program: &OsStr, arguments: &[OsString]) -> io::Result<ExitCode> {
    let label = format!("init step \"{}\"", plan.name);
    // Each container has a state directory of its own.
    let marker = paths::state("step.succeeded");
    if plan.once_per_pod && marker.exists() {
        log::print(format_args!("{label} skipped: it has already succeeded in this Pod"));
        return Ok(ExitCode::SUCCESS);
    }

    let signals = signals::listen(&SIGNALS)?;
    log::print(format_args!("{label} started"));
    let started = Instant::now();
    let result = supervise(program, arguments, Deadline::after_seconds(Some(plan.timeout_seconds)), signals).await;
    let seconds = started.elapsed().as_secs_f64();
    if let Err(failure) = result {
        log::print(format_args!("{label} failed after {seconds:.2}s: {failure}"));
        termination::Message::at(None).add(format_args!("{label} failed: {failure}"));
        return Ok(exit_code(&failure));
    }
    if plan.once_per_pod
        && let Err(error) = fs::write(&marker, "")
    {
        log::print(format_args!("{label} cannot be recorded, so it may be repeated: {error}"));
    }
    log::print(format_args!("{label} succeeded in {seconds:.2}s"));
    Ok(ExitCode::SUCCESS)
}

async fn supervise(
    program: &OsStr,
    arguments: &[OsString],
    deadline: Deadline,
    mut signals: impl Stream<Item = Signal> + Unpin,
) -> Result<(), Failure> {
    let child = Command::new(program).args(arguments).process_group(0).spawn();
    let id = child.map_err(|source| Failure::CannotRun { program: program.display().to_string(), source })?.id();
    let (_group, child) = (ProcessGroup::led_by(Some(id)), Pid::from_raw(id.cast_signed()));
    loop {
        match deadline.limit(signals.next()).await.flatten().ok_or(Failure::TimedOut)? {
            Signal::SIGCHLD => match reap(child) {
                Some(status) if status.success() => return Ok(()),
                Some(status) => return Err(Failure::Exited(status)),
                None => {}
            },
            other => drop(kill(child, other)),
        }
    }
}

/// Collects every process that has ended, since orphans fall to PID 1, and gives the status of `child` if it has.
fn reap(child: Pid) -> Option<ExitStatus> {
    loop {
        match waitpid(None, Some(WaitPidFlag::WNOHANG)) {
            Ok(WaitStatus::Exited(pid, code)) if pid == child => return Some(ExitStatus::from_raw(code << 8)),
            Ok(WaitStatus::Signaled(pid, signal, _)) if pid == child => {
                return Some(ExitStatus::from_raw(signal as i32));
            }
            Ok(WaitStatus::StillAlive) | Err(_) => return None,
            Ok(_) => {}
        }
    }
}

/// The command's own code, else what a shell or `timeout` would give.
fn exit_code(failure: &Failure) -> ExitCode {
    match failure {
        Failure::Exited(status) => match status.signal() {
            Some(signal) => signals::exit_code(signal),
            None => status.code().and_then(|code| u8::try_from(code).ok()).map_or(ExitCode::FAILURE, ExitCode::from),
        },
        Failure::CannotRun { source, .. } if source.kind() == io::ErrorKind::NotFound => ExitCode::from(127),
        Failure::CannotRun { .. } => ExitCode::from(126),
        _ => ExitCode::from(124),
    }
}
