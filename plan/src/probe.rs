//! The plan of a probe that the agent runs.

use std::{borrow::Cow, fmt, str::FromStr};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

use crate::{
    check::{HttpRequest, PlannedCheck as Check},
    format::is_default,
    hook::{Action, HookPlan, Step},
};

/// The agent's words, in the container's log, for a failed liveness probe that it reports as passed.
///
/// The kubelet makes no Event for an `exec` probe that passes. So when an `unlessDown` check begins to withhold
/// restarts, the agent lets one probe fail with this phrase in its output, and passes the next one whatever happens.
/// An `Unhealthy` Event that contains it therefore means "withheld", and does not mean that a restart is near.
///
/// The operator can know the pauses, from their annotation, and that an `unlessDown` check has begun to withhold
/// restarts. It cannot know when that ends, or whether a paused probe is still failing. It does not learn of
/// `unlessDown` at all where `failureThreshold` is under 3, the agent cannot write its state, or the kubelet drops the
/// Event.
pub const RESTART_WITHHELD: &str = "restart withheld";

/// In the output of a probe whose `memory` check has failed.
pub const OVER_MEMORY: &str = "MiB of its limit of";

/// The timeout of the `unlessDown` checks, which run in parallel.
pub const UNLESS_DOWN_SECONDS: u32 = 5;
/// The longest that one attempt of a startup probe waits for a dependency that is down.
pub const STARTUP_HOLD_SECONDS: u32 = 86_400;
/// How long that attempt goes on after the dependency has returned, since the app retries at its own pace.
pub const RECONNECT_SECONDS: u32 = 30;
/// The time that an app gets to act on a signal of a `before` step, before the kubelet stops it.
pub const SIGNAL_SECONDS: u32 = 1;
/// What the kubelet's timeout allows for starting the agent, which is slow under a low CPU limit. A hung app is not
/// noticed any later for it, because the agent enforces the probe's own timeout.
pub const START_SECONDS: u32 = 30;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum ProbeRole {
    Liveness,
    Readiness,
    Startup,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ProbePlan {
    pub probe: ProbeRole,
    pub action: ProbeAction,
    /// The name by which the action gave its port. It is kept only so that the operator can unwrap the plan.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub port_name: Option<String>,
    /// For the action alone. The kubelet's timeout is [`Self::kubelet_timeout_seconds`].
    pub timeout_seconds: u32,
    /// On a liveness probe. A startup probe has it only for `unlessDown`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub restarts: Option<RestartGuard>,
    /// The Pod shares the node's PID namespace, so no other process may be signalled or written through.
    #[serde(default, skip_serializing_if = "is_default")]
    pub host_pid: bool,
    /// The Pod has all of the node's addresses, and the agent cannot tell which one the kubelet would use.
    #[serde(default, skip_serializing_if = "is_default")]
    pub host_network: bool,
    /// On a startup probe: the postStart steps that it runs once before its action. The kubelet resizes no container
    /// during a real hook, so a startup boost would not cover them there.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub post_start: Option<HookPlan>,
}

/// All but `Checks` keep the kubelet's semantics: they go to the Pod's IP, and the agent expands no `$(VAR)` in them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum ProbeAction {
    /// They run in parallel, and all must pass.
    Checks(Vec<Check>),
    /// Its command follows the plan as ordinary arguments, which the kubelet has already expanded.
    Exec {},
    HttpGet(HttpRequest),
    TcpSocket {
        #[serde(default, skip_serializing_if = "Option::is_none")]
        host: Option<String>,
        port: u16,
    },
    Grpc {
        port: u16,
        #[serde(default, skip_serializing_if = "is_default")]
        service: String,
    },
}

/// `probes.restarts`. A liveness probe that has it also obeys a [`crate::pause::Pause`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RestartGuard {
    /// The probe's own, so that the agent can tell which failure is the last.
    pub failure_threshold: u32,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unless_down: Vec<Check>,
    /// Only the operator reads this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_concurrent: Option<MaxConcurrent>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub before: Vec<Step>,
    /// The container's `terminationMessagePath`, where it is not `/dev/termination-log`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub termination_log: Option<String>,
}

impl ProbePlan {
    /// The most that a failing probe takes, without the `before` steps that follow the last one.
    pub fn failure_seconds(&self) -> u32 {
        let has_dependencies = self.restarts.as_ref().is_some_and(|guard| !guard.unless_down.is_empty());
        self.timeout_seconds.saturating_add(if has_dependencies { UNLESS_DOWN_SECONDS } else { 0 })
    }

    /// The most that the `before` steps take.
    pub fn before_seconds(&self) -> u32 {
        let seconds = |step: &Step| match step.action {
            Action::Signal { .. } => SIGNAL_SECONDS + step.when_seconds(),
            _ => step.most_seconds(),
        };
        self.restarts.iter().flat_map(|guard| &guard.before).map(seconds).fold(0, u32::saturating_add)
    }

    /// The kubelet counts a timeout as a failure, so its timeout covers everything that the agent may do.
    pub fn kubelet_timeout_seconds(&self) -> u32 {
        let seconds = self.failure_seconds().saturating_add(self.before_seconds()).saturating_add(START_SECONDS);
        // The last round of a hold may begin just before its end.
        let is_held = self.probe == ProbeRole::Startup && self.restarts.is_some();
        let hold = if is_held { STARTUP_HOLD_SECONDS.saturating_add(self.failure_seconds()) } else { 0 };
        let post_start = self.post_start.as_ref().map_or(0, HookPlan::step_seconds);
        seconds.saturating_add(hold).saturating_add(post_start).min(i32::MAX.unsigned_abs())
    }
}

/// How many of a workload's Pods may restart at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "IntOrString", into = "IntOrString")]
pub enum MaxConcurrent {
    Pods(u32),
    Percent(u32),
}

impl MaxConcurrent {
    /// The limit for a workload with this many Pods. A percentage is rounded down, and the limit is at least one.
    pub fn of(self, pods: usize) -> usize {
        match self {
            Self::Pods(count) => count as usize,
            Self::Percent(percent) => pods.saturating_mul(percent as usize) / 100,
        }
        .max(1)
    }
}

impl fmt::Display for MaxConcurrent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Pods(count) => count.fmt(f),
            Self::Percent(percent) => write!(f, "{percent}%"),
        }
    }
}

impl JsonSchema for MaxConcurrent {
    fn schema_name() -> Cow<'static, str> {
        "MaxConcurrent".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"x-kubernetes-int-or-string": true, "minimum": 1, "maximum": i32::MAX, "pattern": "^(100|[1-9][0-9]?)%$"})
    }
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum IntOrString {
    Int(u32),
    String(String),
}

impl TryFrom<IntOrString> for MaxConcurrent {
    type Error = &'static str;

    fn try_from(written: IntOrString) -> Result<Self, Self::Error> {
        match written {
            IntOrString::Int(count) => Some(Self::Pods(count)),
            IntOrString::String(text) => {
                text.strip_suffix('%').and_then(|it| u32::from_str(it).ok()).map(Self::Percent)
            }
        }
        .ok_or("maxConcurrent must be a number, or a percentage such as 25%")
    }
}

impl From<MaxConcurrent> for IntOrString {
    fn from(limit: MaxConcurrent) -> Self {
        match limit {
            MaxConcurrent::Pods(count) => Self::Int(count),
            MaxConcurrent::Percent(_) => Self::String(limit.to_string()),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_limit_is_rounded_down_but_never_to_nothing() {
        for (written, pods, expected) in [(json!(2), 6, 2), (json!("25%"), 11, 2), (json!("25%"), 3, 1)] {
            let limit = MaxConcurrent::deserialize(&written).unwrap();
            assert_eq!((limit.of(pods), json!(limit)), (expected, written));
        }
        assert!(MaxConcurrent::deserialize(json!("2")).is_err());
    }
}
