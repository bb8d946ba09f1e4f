//! postStart and preStop.

use lifecycle_plan::{
    Repeat,
    check::{Check, Checks, Exec, HttpGet},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_with::skip_serializing_none;

use super::{
    actions::{Drain, HttpPost, MarkStopping, OnFailure, Signal, Sleep, WaitUntilIdle},
    check::ProbeCheck,
    validation::{MAX_SECONDS, cel, exactly_one, only, unique_step_names},
};

/// A rule for the list of steps at this CEL path.
pub(super) fn no_wait_until_idle(steps: &str) -> Value {
    let is_absent = if steps == "self" { String::new() } else { format!("!has({steps}) || ") };
    cel(
        &format!("{is_absent}{steps}.all(step, !has(step.waitUntilIdle))"),
        "move waitUntilIdle to preStop: it holds back the container's stop signal",
    )
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Hook {
    /// What to do if the container already has this hook. Chain (the default) runs the existing hook after the steps.
    /// Keep leaves the existing hook unchanged and adds no steps. Replace removes the existing hook.
    pub existing: Option<ExistingHook>,
    /// Number of seconds after which the whole hook times out, including all steps and the existing hook. If there are
    /// no steps, it sets a timeout for the existing hook.
    #[schemars(range(min = 1, max = MAX_SECONDS))]
    pub timeout_seconds: Option<u32>,
    /// The steps to run, in order. They run after the steps of policies with lower precedence.
    #[schemars(length(max = 16), extend("x-kubernetes-validations" = [unique_step_names()]))]
    pub steps: Option<Vec<HookStep>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub enum ExistingHook {
    Chain,
    Keep,
    Replace,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    exactly_one(
        &["exec", "httpGet", "httpPost", "sleep", "waitFor", "drain", "signal", "markStopping", "waitUntilIdle"],
        "put each action in a separate step, starting with a dash",
    ),
    cel(
        "!has(self.retries) || self.retries == 0 || !(has(self.sleep) || has(self.waitFor) || has(self.drain))",
        "remove retries: a sleep cannot fail, and waitFor and drain keep retrying until timeoutSeconds",
    ),
    cel(
        "!has(self.markStopping) || !(has(self.timeoutSeconds) || has(self.retries))",
        "remove timeoutSeconds and retries: markStopping only creates a file, which takes no time",
    ),
    cel(
        "!has(self.repeat) || has(self.httpGet) || has(self.httpPost)",
        "remove repeat: it is only for httpGet and httpPost",
    ),
]))]
pub struct HookStep {
    /// The step's name, which is shown in logs. This step replaces a step with the same name from a policy with lower
    /// precedence. A hook's first sleep and first drain are named "sleep" and "drain" by default.
    #[schemars(length(max = 63), pattern("^[A-Za-z0-9][-A-Za-z0-9_.]*$"))]
    pub name: Option<String>,
    /// Run a command in the container. $(VAR) is expanded using the container's environment variables.
    pub exec: Option<Exec>,
    /// Send a GET request. It succeeds if the status code is from 200 to 399. A refused connection is retried.
    pub http_get: Option<HttpGet>,
    /// Send a POST request. It succeeds if the status code is from 200 to 399. A refused connection is retried.
    pub http_post: Option<HttpPost>,
    /// Wait for a fixed time. In preStop, this gives proxies and load balancers time to stop sending new connections.
    pub sleep: Option<Sleep>,
    /// Repeat a check until it succeeds.
    #[schemars(extend("x-kubernetes-validations" = [
        exactly_one(Checks::KEYS, "put each check in a separate step")
    ]))]
    pub wait_for: Option<Checks>,
    /// Wait until no inbound TCP connection is open, or until timeoutSeconds has passed. The timeout does not count as
    /// a failure. Put a sleep step before this step.
    pub drain: Option<Drain>,
    /// Send a signal to the container's main process, or to the program behind it if that is a launcher, such as a shell
    /// or npm. After SIGTERM, SIGQUIT or SIGINT, a preStop hook waits for that process to exit.
    pub signal: Option<Signal>,
    /// Create the file /.managed-lifecycle/state/stopping, so that the app can tell that it is about to stop, and can
    /// answer with `Connection: close`. The file is removed when the container starts again. Only for preStop.
    pub mark_stopping: Option<MarkStopping>,
    /// Wait until the container is idle, as its `busy` defines that, or until timeoutSeconds has passed. Use it for a
    /// worker that would die at SIGTERM. Only for preStop.
    pub wait_until_idle: Option<WaitUntilIdle>,
    /// The step runs only if all of these checks pass. They are tried once, and have 5 seconds. Skipping the step is not
    /// a failure, but a check that cannot be run is.
    #[schemars(length(min = 1, max = 4))]
    pub when: Option<Vec<ProbeCheck>>,
    /// Send the request many times, to warm the app up. The step fails at the first request that fails.
    pub repeat: Option<Repeat>,
    /// Number of seconds after which the step times out, including all retries and repeats. Default: 30, or 3600 for
    /// waitUntilIdle. A sleep step needs no timeout.
    #[schemars(range(min = 1, max = MAX_SECONDS))]
    pub timeout_seconds: Option<u32>,
    /// Number of retries after a failure. Default: 0.
    #[schemars(range(max = 1000))]
    pub retries: Option<u32>,
    /// When the step runs. EveryStart (the default) runs it every time the hook runs. With OncePerPod, a step that has
    /// succeeded does not run again after the container restarts.
    pub runs: Option<HookRuns>,
    /// What happens when the step fails. Fail ends the hook, and in postStart it also restarts the container. Continue
    /// runs the next step. Default: Fail in postStart, Continue in preStop.
    pub on_failure: Option<OnFailure>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub enum HookRuns {
    EveryStart,
    OncePerPod,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action<'a> {
    Exec(&'a Exec),
    HttpGet(&'a HttpGet),
    HttpPost(&'a HttpPost),
    Sleep(&'a Sleep),
    WaitFor(Check<'a>),
    Drain(&'a Drain),
    Signal(&'a Signal),
    MarkStopping,
    WaitUntilIdle,
}

impl Action<'_> {
    /// The field that holds it.
    pub fn keyword(self) -> &'static str {
        match self {
            Self::Exec(_) => "exec",
            Self::HttpGet(_) => "httpGet",
            Self::HttpPost(_) => "httpPost",
            Self::Sleep(_) => "sleep",
            Self::WaitFor(_) => "waitFor",
            Self::Drain(_) => "drain",
            Self::Signal(_) => "signal",
            Self::MarkStopping => "markStopping",
            Self::WaitUntilIdle => "waitUntilIdle",
        }
    }
}

impl HookStep {
    /// Its action, if it has exactly one.
    pub fn action(&self) -> Option<Action<'_>> {
        only([
            self.exec.as_ref().map(Action::Exec),
            self.http_get.as_ref().map(Action::HttpGet),
            self.http_post.as_ref().map(Action::HttpPost),
            self.sleep.as_ref().map(Action::Sleep),
            self.wait_for.as_ref().and_then(|checks| only(checks.given().map(Some))).map(Action::WaitFor),
            self.drain.as_ref().map(Action::Drain),
            self.signal.as_ref().map(Action::Signal),
            self.mark_stopping.map(|MarkStopping {}| Action::MarkStopping),
            self.wait_until_idle.map(|WaitUntilIdle {}| Action::WaitUntilIdle),
        ])
    }
}
