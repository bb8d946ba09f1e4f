//! Probes, the startup budget and learning.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_with::skip_serializing_none;

use super::{Exec, HttpGet, MAX_SECONDS, TcpSocket, cel, count_set};

fn succeeds_once() -> Value {
    cel(
        "!has(self.successThreshold) || self.successThreshold == 1",
        "successThreshold must be 1 on liveness and startup probes: remove it",
    )
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Probes {
    /// Override (the default) changes the fields given here in the container's own probes. Keep only adds a probe
    /// that is missing.
    pub existing: Option<ExistingProbe>,
    /// Fields of the readiness probe. Without an action, they only tune a probe that exists.
    pub readiness: Option<ReadinessProbe>,
    /// Fields of the liveness probe. Without an action, they only tune a probe that exists.
    pub liveness: Option<KillingProbe>,
    /// Fields of the startup probe. Without an action, they only tune a probe that exists.
    pub startup: Option<KillingProbe>,
    /// How long the container may take to start. It gets a startup probe that fires every second, and its other
    /// probes lose their initial delay. It never gets less time than it had. 0 switches a weaker policy's budget off.
    #[schemars(range(max = MAX_SECONDS))]
    pub startup_budget_seconds: Option<u32>,
    /// Learn the startup budget from the workload's starts.
    pub learn: Option<Learn>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub enum ExistingProbe {
    Override,
    Keep,
}

fn one_action_at_most() -> Value {
    cel(
        &format!("{} <= 1", count_set(&["exec", "httpGet", "tcpSocket", "grpc"])),
        "a probe has one action: keep only one of exec, httpGet, tcpSocket, grpc",
    )
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[schemars(extend("x-kubernetes-validations" = [one_action_at_most(), cel(
    "!has(self.terminationGracePeriodSeconds)",
    "a readiness probe stops nothing: remove terminationGracePeriodSeconds",
)]))]
pub struct ReadinessProbe(pub Probe);

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[schemars(extend("x-kubernetes-validations" = [one_action_at_most(), succeeds_once()]))]
pub struct KillingProbe(pub Probe);

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Probe {
    /// Run a command in the container.
    pub exec: Option<Exec>,
    /// Send a GET request.
    pub http_get: Option<HttpGet>,
    /// Open a TCP connection.
    pub tcp_socket: Option<TcpSocket>,
    /// Ask the gRPC health service.
    pub grpc: Option<GrpcProbe>,
    /// How long after the container's start the first probe fires.
    #[schemars(range(max = MAX_SECONDS))]
    pub initial_delay_seconds: Option<u32>,
    /// The time between probes.
    #[schemars(range(min = 1, max = MAX_SECONDS))]
    pub period_seconds: Option<u32>,
    /// How long one probe may take.
    #[schemars(range(min = 1, max = MAX_SECONDS))]
    pub timeout_seconds: Option<u32>,
    /// How many passes in a row undo a failure. Only readiness may have more than 1.
    #[schemars(range(min = 1, max = i32::MAX))]
    pub success_threshold: Option<u32>,
    /// How many failures in a row count as failed.
    #[schemars(range(min = 1, max = i32::MAX))]
    pub failure_threshold: Option<u32>,
    /// The grace period when this probe kills the container. Where a policy gives the container preStop steps, the
    /// hook's time is added.
    #[schemars(range(min = 1, max = MAX_SECONDS))]
    pub termination_grace_period_seconds: Option<u32>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct GrpcProbe {
    /// The port's number.
    #[schemars(range(min = 1))]
    pub port: u16,
    /// The service to ask about. Default: the whole server.
    pub service: Option<String>,
}

#[skip_serializing_none]
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [cel(
    "!has(self.minSeconds) || !has(self.maxSeconds) || self.minSeconds <= self.maxSeconds",
    "minSeconds is above maxSeconds: lower it, or raise maxSeconds",
)]))]
pub struct Learn {
    /// Recommend (the default) only writes the budget in the report. Apply also gives it to new Pods.
    pub mode: Option<LearnMode>,
    /// The least that is recommended.
    #[schemars(range(min = 1, max = MAX_SECONDS))]
    pub min_seconds: Option<u32>,
    /// The most that is recommended.
    #[schemars(range(min = 1, max = MAX_SECONDS))]
    pub max_seconds: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub enum LearnMode {
    Recommend,
    Apply,
}
