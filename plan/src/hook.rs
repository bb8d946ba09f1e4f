//! The plan of a postStart or preStop hook.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    busy::{Reporter, Sign},
    check::{HttpRequest, PlannedCheck as Check},
    format::is_default,
};

/// Starts every line that the agent leaves in a termination message.
pub const MESSAGE_PREFIX: &str = "managed-lifecycle: ";

/// The timeout of a step's `when` checks, which run in parallel.
pub const WHEN_SECONDS: u32 = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum HookKind {
    PostStart,
    PreStop,
}

impl HookKind {
    /// The hook's key under a container's `lifecycle`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::PostStart => "postStart",
            Self::PreStop => "preStop",
        }
    }
}

impl fmt::Display for HookKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

/// One hook of one container: its steps in order, then the container's own hook.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct HookPlan {
    pub hook: HookKind,
    /// The timeout for all steps and the existing hook together.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timeout_seconds: Option<u32>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub steps: Vec<Step>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub own: Option<OwnHook>,
    /// The container's `terminationMessagePath`, where it is not `/dev/termination-log`. See also [`with_log_fallback`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub termination_log: Option<String>,
    /// The Pod shares the node's PID namespace, so no other process may be signalled or written through.
    #[serde(default, skip_serializing_if = "is_default")]
    pub host_pid: bool,
    /// A postStart hook starts this before its steps.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub busy: Option<Reporter>,
}

/// Says in [`HookPlan::termination_log`] that the container has `FallbackToLogsOnError`. An older agent would refuse a
/// new field, and so break a Pod whose policy has not changed. It takes this for the same path.
pub fn with_log_fallback(termination_log: &str) -> String {
    format!("{LOG_FALLBACK}{}", termination_log.trim_start_matches('/'))
}

const LOG_FALLBACK: &str = "/./";

/// Whether a `signal` step with this name asks any app to stop.
pub fn is_stop_signal(name: &str) -> bool {
    ["SIGTERM", "SIGINT", "SIGQUIT"].contains(&name)
}

impl HookPlan {
    /// Whether any termination message would replace the end of the log, which the container has asked for.
    pub fn has_log_fallback(&self) -> bool {
        self.termination_log.as_ref().is_some_and(|path| path.starts_with(LOG_FALLBACK))
    }

    /// Whether it has nothing to wait for. Such a postStart hook only removes [`STOPPING_PATH`], or starts [`Self::busy`].
    pub fn is_empty(&self) -> bool {
        self.steps.is_empty() && self.own.is_none()
    }

    /// The most that its steps take, whatever its own timeout is.
    pub fn step_seconds(&self) -> u32 {
        self.steps.iter().map(Step::most_seconds).fold(0, u32::saturating_add)
    }

    /// The time that its steps are sure to sleep.
    pub fn sleep_seconds(&self) -> u32 {
        self.steps.iter().filter_map(Step::sure_sleep).fold(0, u32::saturating_add)
    }

    /// Whether the plan alone tells how long it takes. For any other preStop hook, the agent reports that.
    pub fn only_sleeps(&self) -> bool {
        self.steps
            .iter()
            .all(|it| it.when.is_empty() && matches!(it.action, Action::Sleep { .. } | Action::MarkStopping {}))
            && matches!(self.own, None | Some(OwnHook::Sleep { .. }))
    }
}

/// The hook that the container came with. It keeps the kubelet's semantics: one attempt, no deadline of its own,
/// no `$(VAR)`, any HTTP status passes, and HTTP goes to the Pod's IP.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum OwnHook {
    Exec {
        command: Vec<String>,
    },
    HttpGet(HttpRequest),
    /// Already among the steps, at their front: kept here only so that the operator can unwrap the plan.
    Sleep {
        seconds: u32,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Step {
    /// Unique within its hook.
    pub name: String,
    #[serde(flatten)]
    pub action: Action,
    /// For the step with all its retries. Only `sleep` and `markStopping` have no timeout.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timeout_seconds: Option<u32>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub retries: u32,
    #[serde(default, skip_serializing_if = "is_default")]
    pub once_per_pod: bool,
    pub on_failure: OnFailure,
    /// The step is skipped unless all of these pass.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub when: Vec<Check>,
    /// Only for an HTTP request.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub repeat: Option<Repeat>,
}

impl Step {
    /// A step that always runs, once, and whose failure does not end its hook.
    pub fn plain(name: &str, action: Action, timeout_seconds: Option<u32>) -> Self {
        let (name, on_failure) = (name.to_owned(), OnFailure::Continue);
        Self {
            name,
            action,
            timeout_seconds,
            retries: 0,
            once_per_pod: false,
            on_failure,
            when: Vec::new(),
            repeat: None,
        }
    }

    /// Its length, if it is a sleep that has no condition.
    pub fn sure_sleep(&self) -> Option<u32> {
        if let (Action::Sleep { seconds }, []) = (&self.action, &*self.when) { Some(*seconds) } else { None }
    }

    /// The same, if the kubelet could do it too.
    pub fn native_sleep(&self) -> Option<u32> {
        self.sure_sleep().filter(|_| !self.once_per_pod)
    }

    /// The most that it takes.
    pub fn most_seconds(&self) -> u32 {
        let own = if let Action::Sleep { seconds } = self.action { seconds } else { self.timeout_seconds.unwrap_or(0) };
        own.saturating_add(self.when_seconds())
    }

    pub fn when_seconds(&self) -> u32 {
        if self.when.is_empty() { 0 } else { WHEN_SECONDS }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Repeat {
    /// How many requests to send.
    #[schemars(range(min = 1, max = 100_000))]
    pub times: u32,
    /// How many of them may be open at once. Default: 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 64))]
    pub parallel: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum OnFailure {
    Fail,
    Continue,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Action {
    Exec {
        command: Vec<String>,
    },
    HttpGet(HttpRequest),
    HttpPost(HttpRequest),
    Sleep {
        seconds: u32,
    },
    WaitFor(Check),
    Drain {
        /// Empty where the container declares none: then every port that the Pod listens on.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        ports: Vec<u16>,
        /// Set for `until: Idle`.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        quiet_seconds: Option<u32>,
    },
    Signal {
        /// With its `SIG` prefix.
        name: String,
    },
    /// Creates [`STOPPING_PATH`].
    MarkStopping {},
    WaitUntilIdle(Sign),
}
