//! Runs one probe. The kubelet copies the output of a probe that fails into its `Unhealthy` Event.

mod action;
mod delay;
mod dependencies;
mod failure_state;
mod pause;
mod periodic;
mod post_start;
mod reachable;
mod restarts;
mod startup;
mod state_file;

use std::{
    ffi::OsString,
    fmt::Display,
    os::unix::process::CommandExt,
    panic,
    process::{self, ExitCode},
};

use lifecycle_plan as plan;
use lifecycle_plan::{ProbeAction, ProbePlan, ProbeRole};
use serde::Deserialize;

use self::action::Outcome;
use crate::{
    hidden,
    log::{Log, fail},
    processes::Process,
    runtime::block_on,
    signals,
};

pub const COMMAND: &str = "probe";

/// Takes `PLAN [-- COMMAND…]`, or nothing once those are hidden.
pub fn main(arguments: &[OsString]) -> Option<ExitCode> {
    let mut words: Vec<String> = arguments.iter().map(|word| word.to_string_lossy().into_owned()).collect();
    if words.is_empty() {
        words = serde_json::from_str(hidden::argument()?.to_str()?).ok()?;
    } else if let Ok(text) = serde_json::to_string(&words) {
        // A probe such as `pgrep -f worker` would find the agent. If this fails, the probe must run all the same.
        let _ = hidden::command(COMMAND, text).exec();
    }
    let (text, rest) = words.split_first()?;
    let header: Header = serde_json::from_str(text).unwrap_or_default();
    panic::set_hook(Box::new(move |fault| process::exit(header.without_verdict(fault).into())));
    let code = match plan::decode::<ProbePlan>(text) {
        Ok(plan) => block_on(signals::until_stopped(run(&plan, header, rest.get(1..).unwrap_or_default())))
            .unwrap_or_else(|error| header.without_verdict(error).into()),
        Err(error) => header.without_verdict(error).into(),
    };
    Some(code)
}

async fn run(plan: &ProbePlan, header: Header, command: &[String]) -> ExitCode {
    let is_startup = plan.probe == ProbeRole::Startup;
    if let Some(steps) = &plan.post_start
        && let Err(code) = Box::pin(post_start::run_once(steps)).await
    {
        return code;
    }
    match (action::run(plan, command).await, &plan.restarts) {
        (Outcome::Failed(cause), Some(guard)) if is_startup => startup::on_failure(plan, guard, command, cause).await,
        (Outcome::Failed(cause), Some(guard)) => restarts::on_failure(plan, guard, &cause).await,
        (Outcome::Failed(cause), None) => fail(cause),
        // A failure costs one attempt. A success would end the startup budget. But the kubelet might have passed a
        // request that the agent cannot make.
        (Outcome::NotRun(why), _) if is_startup && !matches!(plan.action, ProbeAction::HttpGet(_)) => fail(why),
        (outcome, guard) => {
            if let Some(guard) = guard {
                restarts::on_success(plan, guard).await;
            }
            if let Outcome::NotRun(why) = outcome { header.without_verdict(why).into() } else { ExitCode::SUCCESS }
        }
    }
}

/// What can be read even of a plan that a newer operator wrote.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Header {
    probe: Option<ProbeRole>,
    host_pid: bool,
}

impl Header {
    /// The exit code for a probe that the agent could not run. That says nothing about the app, so it never restarts
    /// the container, and never passes a readiness probe.
    fn without_verdict(self, why: impl Display) -> u8 {
        if self.probe == Some(ProbeRole::Readiness) {
            fail(why);
            return 1;
        }
        let main = if self.host_pid || self.probe.is_none() { None } else { Process::main() };
        Log::beside(main, self.host_pid, "the probe").say(format_args!("a probe is ignored: {why}"));
        0
    }
}
