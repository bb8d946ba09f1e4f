//! The three probes, and the threshold that never kills.

use serde_json::Value;

use super::field;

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
