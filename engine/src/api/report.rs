//! `LifecycleReport`: what was seen, learned and done for one workload.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube_derive::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::record::GateRecord;

/// The workload that the report is about.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[kube(
    crates(kube_core = "::kube_core"),
    group = "managed-lifecycle.dev",
    version = "v1alpha1",
    kind = "LifecycleReport",
    shortname = "lcr",
    category = "lifecycle",
    namespaced,
    status = "ReportStatus",
    doc = "How the Pods of one workload start and stop. The operator writes it.",
    printcolumn = r#"{"name":"State","type":"string","jsonPath":".status.state"}"#,
    printcolumn = r#"{"name":"Pods","type":"integer","jsonPath":".status.pods.matched"}"#,
    printcolumn = r#"{"name":"Stale","type":"integer","jsonPath":".status.pods.stale"}"#,
    printcolumn = r#"{"name":"Start-p95","type":"integer","jsonPath":".status.start.ready.p95Seconds"}"#,
    printcolumn = r#"{"name":"Stop-p95","type":"integer","jsonPath":".status.stop.stopped.p95Seconds"}"#,
    printcolumn = r#"{"name":"Killed","type":"integer","jsonPath":".status.counts.deadlineKills"}"#,
    printcolumn = r#"{"name":"Hook-fails","type":"integer","jsonPath":".status.counts.hookFailures"}"#,
    printcolumn = r#"{"name":"Probe-restarts","type":"integer","jsonPath":".status.counts.probeRestarts"}"#,
    printcolumn = r#"{"name":"Findings","type":"integer","jsonPath":".status.inspected.findings"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#,
    printcolumn = r#"{"name":"Message","type":"string","priority":1,"jsonPath":".status.message"}"#
)]
pub struct ReportSpec {
    /// The workload's kind.
    pub kind: String,
    /// The workload's name.
    pub name: String,
}

impl LifecycleReport {
    pub fn is_owned_by_workload(&self) -> bool {
        self.metadata.owner_references.iter().flatten().any(|owner| owner.kind == self.spec.kind)
    }
}

/// What was seen, learned and done.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ReportStatus {
    /// The most pressing thing about the workload's Pods now.
    pub state: Option<WorkloadState>,
    /// That state in words, with what to do.
    pub message: Option<String>,
    /// The policies that match the workload's Pods: NAMESPACE/NAME, or NAME for a cluster policy.
    pub policies: Option<Vec<String>>,
    /// A hash of the stamp that a new Pod gets.
    pub revision: Option<String>,
    /// The matched Pods that have not finished and are not being deleted.
    pub pods: Option<WorkloadPods>,
    /// The time from a Pod's creation to each point of its start.
    pub start: Option<StartTimes>,
    /// How long deleted Pods took to stop.
    pub stop: Option<StopTimes>,
    /// What has gone wrong since the report was created.
    pub counts: Option<Counts>,
    /// How long each container takes to come up, and the startup budget that it needs.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub containers: Vec<ContainerReport>,
    /// The value for termination.shutdownSeconds.
    pub recommendation: Option<ShutdownRecommendation>,
    /// The latest incident of each kind, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub incidents: Vec<Incident>,
    /// The lint rules that the newest Pod breaks, as today's policies would leave it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub findings: Vec<ReportedFinding>,
    /// What each Audit policy would do to the newest Pod if it were enforced.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub audit: Vec<Audit>,
    /// What policies asked for and the newest Pod did not get, with the reason.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub skipped: Vec<String>,
    /// Where findings, audit and skipped come from.
    pub inspected: Option<Inspected>,
    /// The latest automatic restart.
    pub rollout: Option<RolloutRecord>,
    /// Migrations and awaited Jobs.
    pub gates: Option<GateRecord>,
    /// The time of the latest thing counted. A new leader counts nothing from before it.
    pub counted_through: Option<Time>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub enum WorkloadState {
    RolloutFailed,
    NodeLost,
    CrashLooping,
    Gated,
    Stale,
    NotReady,
    Ready,
    Idle,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct WorkloadPods {
    /// All of them.
    pub matched: u32,
    /// Those that are Ready.
    pub ready: u32,
    /// Those made before a policy was applied or changed.
    pub stale: u32,
    /// Those held at a scheduling gate.
    pub gated: u32,
    /// Those with a container that went into CrashLoopBackOff and has not been ready since.
    pub crash_looping: u32,
    /// Those on a node that has stopped reporting.
    pub lost: u32,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct StartTimes {
    /// Until its scheduling gates were lifted, for a Pod that had any.
    pub gated: Option<Timing>,
    /// Until it had a node.
    pub scheduled: Option<Timing>,
    /// Until its init containers had completed and its sidecars had started.
    pub initialized: Option<Timing>,
    /// Until every ordinary container ran and was past its postStart hook and startup probe.
    pub started: Option<Timing>,
    /// Until it was first Ready.
    pub ready: Option<Timing>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct StopTimes {
    /// From the deletion to the exit of the last container.
    pub stopped: Option<Timing>,
    /// From the end of the preStop sleep to the exit of the last ordinary container, where none was killed.
    pub shutdown: Option<Timing>,
    /// The longest time after SIGTERM that was not enough.
    pub cut_short: Option<CutShort>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Timing {
    /// How many samples there have been.
    pub count: u32,
    /// The median of the recent samples.
    pub p50_seconds: u32,
    /// Their 95th percentile.
    pub p95_seconds: u32,
    /// The greatest of them.
    pub max_seconds: u32,
    /// The latest 50 samples in seconds, oldest first.
    pub recent: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CutShort {
    /// The time that the container had.
    pub budget_seconds: u32,
    /// How many have ended in time since. At 50 this entry lapses.
    pub completed_since: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Counts {
    /// Containers that got SIGKILL at the end of the grace period.
    pub deadline_kills: u32,
    /// Failed hooks, hook steps and init steps.
    pub hook_failures: u32,
    /// Container restarts of any cause.
    pub restarts: u32,
    /// Restarts by a startup or liveness probe.
    pub probe_restarts: u32,
    /// Restarts for want of memory.
    pub out_of_memory: u32,
    /// Containers that went into CrashLoopBackOff, each counted once.
    pub crash_loops: u32,
    /// Pods whose node stopped reporting.
    pub lost_pods: u32,
}

#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ContainerReport {
    /// The container's name.
    pub name: String,
    /// Init, Sidecar or App.
    #[serde(default)]
    pub role: Role,
    /// From its start until it passed its startup probe, or without one its readiness probe. For an init container,
    /// until it completed.
    pub start: Option<Timing>,
    /// The greatest startup budget that was not enough.
    pub cut_short: Option<CutShort>,
    /// The value for probes.startupBudgetSeconds.
    pub recommendation: Option<StartupRecommendation>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Deserialize, Serialize, JsonSchema)]
pub enum Role {
    Init,
    Sidecar,
    #[default]
    App,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct StartupRecommendation {
    /// The time to allow for a start. With learn.mode Apply, new Pods get at least this.
    pub startup_budget_seconds: u32,
    /// How many completed starts it rests on.
    pub samples: u32,
    /// How it was reached.
    pub reason: String,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ShutdownRecommendation {
    /// The time to allow after SIGTERM.
    pub shutdown_seconds: u32,
    /// How many completed stops it rests on.
    pub samples: u32,
    /// How it was reached.
    pub reason: String,
}

#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct Incident {
    /// When it happened.
    pub time: Time,
    /// Its kind, which is also the reason of its Event.
    pub reason: String,
    /// The container, unless it is about the whole Pod.
    pub container: Option<String>,
    /// What happened, and what to do.
    pub message: String,
}

#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct ReportedFinding {
    /// The rule's name.
    pub rule: String,
    /// error, warning or info.
    pub severity: String,
    /// The container, unless it is about the whole Pod.
    pub container: Option<String>,
    /// What is wrong, and the fix.
    pub message: String,
}

#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct Audit {
    /// The policy: NAMESPACE/NAME, or NAME for a cluster policy.
    pub policy: String,
    /// Each field that it would add, change or remove.
    pub changes: Vec<String>,
    /// Why it would refuse the Pod.
    pub denial: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct Inspected {
    /// The Pod that was read.
    pub pod: String,
    /// A hash of the workload's revision and its policies. When it changes, a Pod is read again.
    pub revision: String,
    /// How many findings there are. At most 20 are listed.
    pub findings: u32,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RolloutRecord {
    /// The status.revision that called for it.
    pub revision: String,
    /// The stamp that the last restart was to give the Pods. A Deployment is restarted once for each.
    #[serde(default)]
    pub stamp: String,
    /// Requested, Paused (the Deployment is), InProgress, Complete, Failed, or Skipped (a restart would not help, or
    /// was overtaken).
    pub state: RolloutState,
    /// The time in the Pod template's restartedAt annotation.
    pub restarted_at: Time,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub enum RolloutState {
    Requested,
    Paused,
    InProgress,
    Complete,
    Failed,
    Skipped,
}
