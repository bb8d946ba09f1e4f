//! What the relay is told: its plan, and the request with which an app's preStop hook waits for it.

use serde::{Deserialize, Serialize};

/// The relay in its image.
pub const PATH: &str = "/lifecycle-relay";
/// On the control port. It answers while the relay works.
pub const READY_PATH: &str = "/ready";
const WAIT_PATH: &str = "/managed-lifecycle/wait?";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Plan {
    pub ports: Vec<Port>,
    /// Answers the relay's readiness probe and each [`Wait`]. No request to it starts a stop, or ends another wait.
    pub control_port: u16,
    /// The longest [`Wait::timeout_seconds`] in the Pod.
    pub timeout_seconds: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Port {
    pub container: String,
    pub name: String,
    /// The number that the name has while the relay is in the Pod.
    pub relay: u16,
    /// The number that it had before, on which the app listens.
    pub app: u16,
}

/// It is answered when the app may get its stop signal.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Wait {
    /// The least time until the answer.
    pub sleep_seconds: u32,
    /// The most time after the sleep.
    pub timeout_seconds: u32,
    /// The container's own sleep, which is part of `sleep_seconds`. It is kept so that the hook can be restored.
    pub own_sleep_seconds: Option<u32>,
}

impl Wait {
    pub fn path(&self) -> String {
        let own = self.own_sleep_seconds.map(|seconds| format!("&ownSleep={seconds}")).unwrap_or_default();
        format!("{WAIT_PATH}sleep={}&timeout={}{own}", self.sleep_seconds, self.timeout_seconds)
    }

    pub fn from_path(path: &str) -> Option<Self> {
        let query = path.strip_prefix(WAIT_PATH)?;
        let number = |key| query.split('&').find_map(|pair| pair.strip_prefix(key)?.strip_prefix('=')?.parse().ok());
        Some(Self {
            sleep_seconds: number("sleep")?,
            timeout_seconds: number("timeout")?,
            own_sleep_seconds: number("ownSleep"),
        })
    }

    pub fn most_seconds(&self) -> u32 {
        self.sleep_seconds.saturating_add(self.timeout_seconds)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wait_is_read_from_its_path() {
        let wait = Wait { sleep_seconds: 7, timeout_seconds: 30, own_sleep_seconds: Some(2) };
        assert_eq!(wait.path(), "/managed-lifecycle/wait?sleep=7&timeout=30&ownSleep=2");
        assert_eq!(Wait::from_path(&wait.path()), Some(wait));
        assert_eq!(Wait::from_path("/managed-lifecycle/wait?sleep=-1&timeout=30"), None);
        assert_eq!(Wait::from_path("/wait?sleep=1&timeout=30"), None);
    }
}
