//! The agent's own files.

use std::{env, path::PathBuf};

use lifecycle_plan as plan;

/// The running program, also after a newer copy has taken its name.
pub const OWN_PROGRAM: &str = "/proc/self/exe";

/// Names a directory that is used as `/`, so that the agent can run outside a container.
const ROOT_VARIABLE: &str = "LIFECYCLE_AGENT_ROOT";

fn rooted(path: &str) -> PathBuf {
    let mut rooted = env::var_os(ROOT_VARIABLE).unwrap_or_default();
    rooted.push(path);
    rooted.into()
}

pub fn bin() -> PathBuf {
    rooted(plan::BIN_DIR)
}

pub fn installed() -> PathBuf {
    rooted(plan::INSTALLED_PATH)
}

pub fn probe_program() -> PathBuf {
    rooted(plan::PROBE_PATH)
}

pub fn pause() -> PathBuf {
    rooted(plan::PAUSE_DIR).join(plan::PAUSE_FILE)
}

pub fn restart_delay() -> PathBuf {
    rooted(plan::PAUSE_DIR).join(lifecycle_plan::pause::DELAY_FILE)
}

pub fn state(name: &str) -> PathBuf {
    rooted(plan::STATE_DIR).join(name)
}

pub fn log() -> PathBuf {
    rooted(plan::LOG_PATH)
}

pub fn stopping() -> PathBuf {
    rooted(plan::STOPPING_PATH)
}

pub fn termination_log(custom: Option<&str>) -> PathBuf {
    rooted(custom.unwrap_or("/dev/termination-log"))
}

pub fn cgroups() -> PathBuf {
    rooted("/sys/fs/cgroup")
}

pub fn hosts() -> PathBuf {
    rooted("/etc/hosts")
}

pub fn resolv_conf() -> PathBuf {
    rooted("/etc/resolv.conf")
}
