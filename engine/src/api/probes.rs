//! Probes, the startup budget and learning.

pub use lifecycle_plan::MaxConcurrent;
use lifecycle_plan::check::{Exec, HttpGet, TcpSocket};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_with::skip_serializing_none;

use super::{
    check::ProbeCheck,
    hooks::{HookStep, no_wait_until_idle},
    validation::{MAX_SECONDS, cel, count_set, unique_step_names},
};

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
    /// What to do if the container already has a probe. Override (the default) changes the fields that are set here.
    /// Keep leaves existing probes unchanged, and only adds missing ones.
    pub existing: Option<ExistingProbe>,
    /// Fields of the readiness probe. If no action (exec, httpGet, tcpSocket, grpc or checks) is set, they only
    /// change an existing probe.
    pub readiness: Option<ReadinessProbe>,
    /// Fields of the liveness probe. If no action (exec, httpGet, tcpSocket, grpc or checks) is set, they only
    /// change an existing probe.
    pub liveness: Option<KillingProbe>,
    /// Fields of the startup probe. If no action (exec, httpGet, tcpSocket, grpc or checks) is set, they only
    /// change an existing probe.
    pub startup: Option<KillingProbe>,
    /// Number of seconds that the container may take to start. The container gets a startup probe that runs every
    /// second, and the initial delay of its readiness probe is removed, unless that probe can pass while the app is still
    /// loading, as tcpSocket and most commands can. It never gets less time to start than it had before. 0 disables the budget of a policy with lower precedence.
    #[schemars(range(max = MAX_SECONDS))]
    pub startup_budget_seconds: Option<u32>,
    /// Calculate the startup budget from the workload's measured start times.
    pub learn: Option<Learn>,
    /// Guards the liveness probe, whether it is the container's own or a policy's. The agent then runs the probe. Even
    /// with no fields, it allows `kubectl lifecycle liveness pause`.
    pub restarts: Option<Restarts>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Restarts {
    /// Checks of the app's dependencies. While one of them fails, a failed liveness or startup probe does not
    /// restart the container. They run only after the probe has failed, and have 5 seconds to pass. A check whose host has
    /// never resolved is ignored.
    #[schemars(length(max = 8))]
    pub unless_down: Option<Vec<ProbeCheck>>,
    /// How many of the workload's Pods may be restarted at once by their liveness probes: a number, or a percentage
    /// such as 25%. A percentage is rounded down, to at least one Pod. This is a soft limit.
    pub max_concurrent: Option<MaxConcurrent>,
    /// Hook steps that run once before the liveness probe restarts the container, for example to save a thread dump.
    /// They do not run when the Pod is deleted, and they cannot prevent the restart. onFailure is Continue by default.
    #[schemars(length(max = 8), extend("x-kubernetes-validations" = [unique_step_names(), no_wait_until_idle("self"), cel(
        "self.all(step, !has(step.markStopping))",
        "markStopping is only for preStop, which also runs before a restart: move the step there",
    )]))]
    pub before: Option<Vec<HookStep>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub enum ExistingProbe {
    Override,
    Keep,
}

fn one_action_at_most() -> Value {
    cel(
        &format!("{} <= 1", count_set(&["exec", "httpGet", "tcpSocket", "grpc", "checks"])),
        "a probe can have only one action: keep only one of exec, httpGet, tcpSocket, grpc, checks",
    )
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[schemars(extend("x-kubernetes-validations" = [one_action_at_most(), cel(
    "!has(self.terminationGracePeriodSeconds)",
    "a readiness probe never stops a container: remove terminationGracePeriodSeconds",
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
    /// Call the gRPC health service.
    pub grpc: Option<GrpcProbe>,
    /// Checks that the agent runs in parallel, in place of an action. All must pass within timeoutSeconds.
    #[schemars(length(min = 1, max = 8))]
    pub checks: Option<Vec<ProbeCheck>>,
    /// Number of seconds after the container has started before the first probe runs.
    #[schemars(range(max = MAX_SECONDS))]
    pub initial_delay_seconds: Option<u32>,
    /// Number of seconds between probes.
    #[schemars(range(min = 1, max = MAX_SECONDS))]
    pub period_seconds: Option<u32>,
    /// Number of seconds after which the probe times out.
    #[schemars(range(min = 1, max = MAX_SECONDS))]
    pub timeout_seconds: Option<u32>,
    /// Number of consecutive successes for the probe to be considered successful after it has failed. Must be 1 for
    /// liveness and startup probes.
    #[schemars(range(min = 1, max = i32::MAX))]
    pub success_threshold: Option<u32>,
    /// Number of consecutive failures for the probe to be considered failed.
    #[schemars(range(min = 1, max = i32::MAX))]
    pub failure_threshold: Option<u32>,
    /// The grace period when this probe kills the container. If a policy adds preStop steps to the container, the
    /// duration of the hook is added to this value.
    #[schemars(range(min = 1, max = MAX_SECONDS))]
    pub termination_grace_period_seconds: Option<u32>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct GrpcProbe {
    /// The port number.
    #[schemars(range(min = 1))]
    pub port: u16,
    /// The name of the service to check. Default: the whole server.
    pub service: Option<String>,
}

#[skip_serializing_none]
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [cel(
    "!has(self.minSeconds) || !has(self.maxSeconds) || self.minSeconds <= self.maxSeconds",
    "minSeconds is greater than maxSeconds: lower it, or raise maxSeconds",
), cel(
    "!has(self.restartWhenKilled) || !self.restartWhenKilled || (has(self.mode) && self.mode == 'Apply')",
    "restartWhenKilled needs mode: Apply, because only then do new Pods get the learned budget",
)]))]
pub struct Learn {
    /// Recommend (the default) only writes the budget to the report. Apply also sets it on new Pods.
    pub mode: Option<LearnMode>,
    /// The smallest budget to recommend, in seconds.
    #[schemars(range(min = 1, max = MAX_SECONDS))]
    pub min_seconds: Option<u32>,
    /// The largest budget to recommend, in seconds.
    #[schemars(range(min = 1, max = MAX_SECONDS))]
    pub max_seconds: Option<u32>,
    /// If true, a Deployment is restarted when a probe kills its starting Pods and a larger budget has been learned
    /// since they were created. It is restarted at most 5 times in a row. This needs mode Apply, and the chart value
    /// rollouts.enabled.
    pub restart_when_killed: Option<bool>,
}

impl Learn {
    /// A policy with higher precedence may have changed the mode.
    pub fn restarts_when_killed(&self) -> bool {
        self.mode == Some(LearnMode::Apply) && self.restart_when_killed == Some(true)
    }

    /// `maxSeconds`, or its default.
    pub fn largest_budget(&self) -> u32 {
        self.max_seconds.unwrap_or(self.min_seconds.unwrap_or(0).max(900))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub enum LearnMode {
    Recommend,
    Apply,
}
