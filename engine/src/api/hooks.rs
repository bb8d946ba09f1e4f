//! postStart and preStop.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::{
    Check, Checks, Drain, Exec, HttpGet, HttpPost, MAX_SECONDS, OnFailure, Signal, Sleep, cel, exactly_one, only,
};

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Hook {
    /// What becomes of the container's own hook. Chain (the default) runs it last, Keep adds nothing where there is
    /// one, and Replace drops it.
    pub existing: Option<ExistingHook>,
    /// Caps the whole chain. With no steps, it puts a deadline on the container's own hook.
    #[schemars(range(min = 1, max = MAX_SECONDS))]
    pub timeout_seconds: Option<u32>,
    /// Run in order, after the steps of weaker policies.
    #[schemars(length(max = 16), extend("x-kubernetes-validations" = [cel(
        "self.all(a, !has(a.name) || self.exists_one(b, has(b.name) && b.name == a.name))",
        "two steps have the same name: rename one",
    )]))]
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
        &["exec", "httpGet", "httpPost", "sleep", "waitFor", "drain", "signal"],
        "each action needs a step of its own, starting with a dash",
    ),
    cel(
        "!has(self.retries) || self.retries == 0 || !(has(self.sleep) || has(self.waitFor) || has(self.drain))",
        "remove retries: a sleep can't fail, and waitFor and drain keep trying until timeoutSeconds",
    ),
]))]
pub struct HookStep {
    /// Shown in logs. A step takes the place of a weaker policy's step with the same name. A hook's first sleep and
    /// first drain are named "sleep" and "drain" by default.
    #[schemars(length(max = 63), pattern("^[A-Za-z0-9][-A-Za-z0-9_.]*$"))]
    pub name: Option<String>,
    /// Run a command in the container. $(VAR) expands from its environment.
    pub exec: Option<Exec>,
    /// Send a GET request, which passes with a status from 200 to 399. A refused connection is tried again.
    pub http_get: Option<HttpGet>,
    /// Send a POST request, which passes with a status from 200 to 399. A refused connection is tried again.
    pub http_post: Option<HttpPost>,
    /// Do nothing for a time. In preStop, this lets proxies and load balancers stop sending new connections.
    pub sleep: Option<Sleep>,
    /// Poll until a network condition holds.
    #[schemars(extend("x-kubernetes-validations" = [
        exactly_one(Checks::KEYS, "each condition needs a step of its own")
    ]))]
    pub wait_for: Option<Checks>,
    /// Wait until no inbound TCP connection is open, or until timeoutSeconds, which is not a failure. Put a sleep
    /// before it.
    pub drain: Option<Drain>,
    /// Send a signal to the container's main process.
    pub signal: Option<Signal>,
    /// The deadline of the step with all its retries. Default: 30. A sleep needs none.
    #[schemars(range(min = 1, max = MAX_SECONDS))]
    pub timeout_seconds: Option<u32>,
    /// How often to try again after a failure. Default: 0.
    #[schemars(range(max = 1000))]
    pub retries: Option<u32>,
    /// EveryStart (the default), or OncePerPod: not again after a restart, once it has succeeded.
    pub runs: Option<HookRuns>,
    /// Fail ends the hook, and in postStart restarts the container; Continue goes on to the next step. Default: Fail
    /// in postStart, Continue in preStop.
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
        ])
    }
}
