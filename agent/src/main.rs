//! Runs hook steps, probes, init steps and network waits inside users' containers, which may have no shell, libc or root.

mod attempt;
mod busy;
mod deadline;
mod expand;
mod failure;
mod guard;
mod hidden;
mod hook;
mod init;
mod log;
mod memory;
mod net;
mod paths;
mod probe;
mod processes;
mod runtime;
mod signals;
mod step;
mod termination;
mod wait;

use std::{
    env,
    ffi::OsString,
    io::{self, Write},
    os::unix::process::CommandExt,
    process::ExitCode,
};

use lifecycle_plan as plan;
use lifecycle_plan::{MESSAGE_PREFIX, PlanError};
use serde::{Serialize, de::DeserializeOwned};

use self::runtime::block_on;

#[cfg(not(target_os = "linux"))]
compile_error!("the agent builds only for Linux: leave it out with `--workspace --exclude lifecycle-agent`");

const USAGE: &str = "\
Usage: lifecycle-agent COMMAND

  log                      Print the log of this container's hooks
  --version                Print the agent's version and the newest plan format that it supports

Commands that the operator adds to Pods:
  hook PLAN                Run a postStart or preStop hook
  init PLAN                Install the agent and wait for dependencies
  probe PLAN [-- COMMAND]  Run a probe
  step PLAN -- COMMAND...  Run an init step";

#[derive(Debug, thiserror::Error)]
enum StartError {
    #[error("unknown command or missing argument\n\n{USAGE}")]
    Usage,
    #[error(transparent)]
    Plan(#[from] PlanError),
    #[error(transparent)]
    Io(#[from] io::Error),
}

fn main() -> ExitCode {
    let arguments: Vec<OsString> = env::args_os().skip(1).collect();
    dispatch(&arguments).unwrap_or_else(|error| {
        let _ = writeln!(io::stderr(), "{MESSAGE_PREFIX}{error}");
        if matches!(error, StartError::Plan(_)) {
            termination::Message::at(None).add(&error);
        }
        ExitCode::from(2)
    })
}

fn dispatch(arguments: &[OsString]) -> Result<ExitCode, StartError> {
    let (command, rest) = arguments.split_first().ok_or(StartError::Usage)?;
    let hidden_argument = || hidden::argument().ok_or(StartError::Usage);
    match (command.to_str().unwrap_or_default(), rest) {
        ("hook", [plan]) => {
            // This returns only if it fails, and then the hook must run all the same.
            let _ = hidden::command("hook", plan).exec();
            Ok(block_on(signals::until_stopped(hook::run(&decode(plan)?)))?)
        }
        ("hook", []) => Ok(block_on(signals::until_stopped(hook::run(&decode(&hidden_argument()?)?)))?),
        ("init", [plan]) => Ok(block_on(signals::until_stopped(init::run(&decode(plan)?)))?),
        ("step", [plan, dashes, program, arguments @ ..]) if dashes == "--" => {
            Ok(block_on(step::run(&decode(plan)?, program, arguments))?)
        }
        (probe::COMMAND, arguments) => probe::main(arguments).ok_or(StartError::Usage),
        (log::relay::COMMAND, [console]) => {
            log::relay::run(&hidden_argument()?.to_string_lossy(), console);
            Ok(ExitCode::SUCCESS)
        }
        (busy::reporter::COMMAND, []) => Ok(block_on(busy::reporter::run(&decode(&hidden_argument()?)?))?),
        (guard::COMMAND, []) => {
            guard::run(&hidden_argument()?.to_string_lossy());
            Ok(ExitCode::SUCCESS)
        }
        ("log", []) => print(&log::file::read(&paths::log())?),
        ("--version", []) => {
            print(format!("lifecycle-agent {} (plan format {})\n", env!("CARGO_PKG_VERSION"), plan::VERSION).as_bytes())
        }
        ("--help" | "-h", []) => print(format!("{USAGE}\n").as_bytes()),
        _ => Err(StartError::Usage),
    }
}

fn decode<T: DeserializeOwned + Serialize>(argument: &OsString) -> Result<T, PlanError> {
    plan::decode(&argument.to_string_lossy())
}

fn print(text: &[u8]) -> Result<ExitCode, StartError> {
    io::stdout().write_all(text)?;
    Ok(ExitCode::SUCCESS)
}
