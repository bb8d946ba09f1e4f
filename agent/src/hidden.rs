//! Keeps users' words out of the agent's command line, where a hook's `pkill -f NAME` would find them.

use std::{
    env,
    ffi::{OsStr, OsString},
    os::unix::process::CommandExt,
    process::Command,
};

use crate::paths;

/// Carries the argument instead. A step's command must not inherit it.
pub const VARIABLE: &str = "LIFECYCLE_AGENT_ARGUMENT";

/// The agent itself, as `lifecycle-agent MODE`.
pub fn command(mode: &str, argument: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(paths::OWN_PROGRAM);
    command.arg0("lifecycle-agent").arg(mode).env(VARIABLE, argument);
    command
}

pub fn argument() -> Option<OsString> {
    env::var_os(VARIABLE)
}
