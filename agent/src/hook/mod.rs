//! Runs one postStart or preStop hook: its steps in order, then the container's own hook.

mod action;
pub mod before_restart;
mod chain;
mod context;
mod delivery;
mod drain;
mod exec;
mod idle;
pub mod instance;
mod launchers;
mod marker;
mod progress;
mod repeat;
pub mod signal;
mod stop_request;

use std::{
    cell::Cell,
    process::ExitCode,
    time::{Duration, SystemTime},
};

use lifecycle_plan::{HookKind, HookPlan, OnFailure, STOPPING_PATH};

use self::{
    chain::ChainStep,
    context::Context,
    progress::{Outcome, Progress},
};
use crate::{
    busy,
    deadline::Deadline,
    failure::Failure,
    log::{Log, fail},
    processes::Process,
    termination,
};

/// An earlier run of the hook reaches its deadline before this one does, but needs a moment to record that.
const LOCK_GRACE: Duration = Duration::from_secs(2);

pub async fn run(plan: &HookPlan) -> ExitCode {
    // This comes first, because the app is already starting.
    let unmarked = if plan.hook == HookKind::PostStart { marker::remove() } else { Ok(()) };
    // Neither of these is worth the restart that follows a failed hook.
    if let Err(error) = unmarked {
        log_of(plan).1.say(format_args!("{} cannot remove {STOPPING_PATH}: {}", plan.hook, Failure::Io(error)));
    }
    if let Some(Err(error)) = plan.busy.as_ref().map(|_| busy::reporter::start(plan)) {
        log_of(plan).1.say(format_args!("{} cannot start the busy checks: {}", plan.hook, Failure::Io(error)));
    }
    if plan.is_empty() { ExitCode::SUCCESS } else { run_steps(plan).await }
}

fn log_of(plan: &HookPlan) -> (Option<Process>, Log) {
    let main = if plan.host_pid { None } else { Process::main() };
    (main, Log::beside(main, plan.host_pid, plan.hook.as_str()).with_fallback(plan.has_log_fallback()))
}

pub async fn run_steps(plan: &HookPlan) -> ExitCode {
    let (started, cap) = (SystemTime::now(), Deadline::after_seconds(plan.timeout_seconds));
    let (main, log) = log_of(plan);
    let message = termination::Message::at(plan.termination_log.as_deref());

    let instance = instance::identify(message.path(), main);
    let on_wait = || log.say(format_args!("{} is waiting for an earlier run of the same hook to finish", plan.hook));
    let mut progress = match cap.extended(LOCK_GRACE).limit(Progress::open(plan.hook.as_str(), instance, on_wait)).await
    {
        Some(Ok(progress)) => progress,
        Some(Err(error)) => {
            log.say(format_args!(
                "{}: cannot access the agent's state files, so steps may run again: {error}",
                plan.hook
            ));
            Progress::default()
        }
        None => {
            return fail(format_args!(
                "{} timed out while waiting for an earlier run of the same hook to finish",
                plan.hook
            ));
        }
    };

    let (stop_request, mut code) = (Cell::new(None), ExitCode::SUCCESS);
    for (position, step) in ChainStep::chain(plan).iter().enumerate() {
        let context = Context {
            log: &log,
            label: &step.label,
            message: &message,
            deadline: cap,
            main,
            host_pid: plan.host_pid,
            stop_request: &stop_request,
        };
        let outcome = if let Some(outcome) = progress.outcome(position) {
            context.say("skipped: it has already run in this container");
            outcome.clone()
        } else if step.once_per_pod.is_some_and(|name| progress.has_succeeded_in_pod(name)) {
            context.say("skipped: it has already succeeded in this Pod");
            Outcome::Succeeded
        } else {
            let outcome = step.run(&context).await;
            match &outcome {
                Outcome::Succeeded | Outcome::Skipped => {}
                Outcome::GaveUp(how) => message.add(format_args!("{} {how}", step.label)),
                Outcome::Failed(cause) => message.add(format_args!("{} failed: {cause}", step.label)),
            }
            if let Err(error) = progress.record(position, step.once_per_pod, outcome.clone()) {
                context.say(format_args!("may run again, because its result cannot be saved: {error}"));
            }
            outcome
        };
        if let (Outcome::Failed(cause), OnFailure::Fail) = (outcome, step.on_failure) {
            code = fail(format_args!("{} failed: {cause}", step.label));
            break;
        }
    }
    if let (HookKind::PreStop, Some(request)) = (plan.hook, stop_request.take()) {
        request.await_exit(&log).await;
    }
    // A Pod's status does not say when SIGTERM was sent, and the reports time the app's shutdown from then.
    if plan.hook == HookKind::PreStop && !plan.only_sleeps() {
        let [from, to] = [started, SystemTime::now()].map(humantime::format_rfc3339_seconds);
        let timing = format_args!("preStop ran from {from} to {to}");
        // With `FallbackToLogsOnError`, a message would displace the end of the log, which only a failure is worth.
        if plan.has_log_fallback() && message.is_empty() { log.say(timing) } else { message.add(timing) }
    }
    code
}
