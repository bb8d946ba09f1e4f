//! What hooks, waits and probes can do, in the Pod spec's own shapes.

use lifecycle_plan::check::{HttpGet, Port};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::validation::{MAX_SECONDS, cel};

#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct HttpPost {
    #[serde(flatten)]
    pub request: HttpGet,
    /// The request body. Set its Content-Type in httpHeaders.
    pub body: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct Sleep {
    /// Number of seconds to sleep. 0 removes the sleep step with the same name from a policy with lower precedence.
    #[schemars(range(max = MAX_SECONDS))]
    pub seconds: u32,
}

#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [cel(
    "!has(self.quietSeconds) || (has(self.until) && self.until == 'Idle')",
    "quietSeconds needs `until: Idle`: add that, or remove quietSeconds",
)]))]
pub struct Drain {
    /// The ports to watch, by number or name. Default: the container's declared TCP ports, except those with names
    /// such as metrics or health.
    #[schemars(length(min = 1))]
    pub ports: Option<Vec<Port>>,
    /// When the drain ends. Closed (the default) waits for every connection to close. Idle does not wait for
    /// connections that have no pending response and have had no traffic for quietSeconds. Idle is best effort, and is
    /// only safe for plain HTTP/1.1.
    pub until: Option<DrainUntil>,
    /// Number of seconds without traffic after which a connection is idle. Default: 2.
    #[schemars(range(min = 1, max = MAX_SECONDS))]
    pub quiet_seconds: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub enum DrainUntil {
    Closed,
    Idle,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct Signal {
    /// The name of the signal, such as SIGQUIT, SIGHUP or SIGUSR1. Any standard signal is allowed except SIGKILL and
    /// SIGSTOP.
    #[schemars(length(max = 16), extend("x-kubernetes-validations" = [cel(
        "self.matches('^(SIG)?(HUP|INT|QUIT|ILL|TRAP|ABRT|BUS|FPE|USR1|SEGV|USR2|PIPE|ALRM|TERM|CHLD|CONT|TSTP|TTIN|TTOU\
         |URG|XCPU|XFSZ|VTALRM|PROF|WINCH|IO|PWR|SYS)$')",
        "use SIGHUP, SIGQUIT, SIGUSR1 or another standard signal, by name; SIGKILL and SIGSTOP cannot be sent to a \
         container's main process from inside the container",
    )]))]
    pub name: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[schemars(extend("maxProperties" = 0))]
pub struct MarkStopping {}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[schemars(extend("maxProperties" = 0))]
pub struct WaitUntilIdle {}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub enum OnFailure {
    Fail,
    Continue,
}
