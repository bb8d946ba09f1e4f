//! The postStart steps that a startup probe runs in the place of the hook.

use std::process::ExitCode;

use lifecycle_plan::HookPlan;

use super::state_file::StateFile;
use crate::{hook, log::fail, paths, processes::Process};

/// Runs them at the first attempt in a container. If they have failed, every attempt fails, so the container restarts.
pub async fn run_once(plan: &HookPlan) -> Result<(), ExitCode> {
    let main = if plan.host_pid { None } else { Process::main() };
    let instance = hook::instance::identify(&paths::termination_log(plan.termination_log.as_deref()), main);
    let file = StateFile::new("postStart.succeeded", instance);
    match file.get() {
        Some(true) => Ok(()),
        Some(false) => Err(fail("a postStart step has failed; see the container's log")),
        None => {
            let code = hook::run_steps(plan).await;
            let _ = file.set(code == ExitCode::SUCCESS);
            if code == ExitCode::SUCCESS { Ok(()) } else { Err(code) }
        }
    }
}
