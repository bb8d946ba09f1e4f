//! The three probes, and the threshold that never kills.

use serde_json::Value;

use super::fields::{field, seconds};

/// The largest `failureThreshold`: 68 years at one probe a second.
pub const NEVER_KILLS: u64 = i32::MAX as u64;

pub fn never_kills(probe: &Value) -> bool {
    *field(probe, "failureThreshold") == NEVER_KILLS
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ProbeKind {
    Readiness,
    Startup,
    Liveness,
}

impl ProbeKind {
    /// In the order in which they begin to matter.
    pub const ALL: [Self; 3] = [Self::Startup, Self::Liveness, Self::Readiness];

    /// Its field in a container.
    pub const fn key(self) -> &'static str {
        match self {
            Self::Readiness => "readinessProbe",
            Self::Startup => "startupProbe",
            Self::Liveness => "livenessProbe",
        }
    }

    /// As the kubelet's Events call it.
    pub fn name(self) -> &'static str {
        self.key().trim_end_matches("Probe")
    }

    /// The container's probe of this kind, if it has one.
    pub fn of(self, container: &Value) -> Option<&Value> {
        Some(field(container, self.key())).filter(|probe| probe.is_object())
    }
}

pub const PROBE_ACTIONS: [&str; 4] = ["exec", "httpGet", "tcpSocket", "grpc"];

/// A probe's action: its key and its fields.
pub fn probe_action(probe: &Value) -> Option<(&'static str, &Value)> {
    PROBE_ACTIONS.into_iter().map(|key| (key, field(probe, key))).find(|(_, action)| !action.is_null())
}

/// Whether a probe's or hook's action sets no other field. Newer API servers fill in the protocol that was always used.
pub fn has_only(action: &Value, known: &[&str]) -> bool {
    let is_default = |key: &str, value: &Value| value.is_null() || (key == "protocol" && value == "HTTP1");
    action.as_object().is_some_and(|all| all.iter().all(|(key, it)| known.contains(&&**key) || is_default(key, it)))
}

pub fn probe_period(probe: &Value) -> u32 {
    seconds(field(probe, "periodSeconds")).filter(|period| *period > 0).unwrap_or(10)
}

/// The most time that a container has from its start until this probe, always failing, gives up on it.
pub fn probe_allowance(probe: &Value) -> u64 {
    let failures = seconds(field(probe, "failureThreshold")).filter(|failures| *failures > 0).unwrap_or(3);
    u64::from(seconds(field(probe, "initialDelaySeconds")).unwrap_or(0))
        + u64::from(failures) * u64::from(probe_period(probe))
}
