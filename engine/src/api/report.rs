//! `LifecycleReport`: what was observed, learned and done for one workload.
//!
//! Every struct in the status has `#[serde(default)]`, so that a report stored before a field existed can be read.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use kube_derive::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::record::{GateRecord, MigrationState, long_ago};
use crate::k8s::pod::Role;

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
    printcolumn = r#"{"name":"Reason","type":"string","jsonPath":".status.reason"}"#,
    printcolumn = r#"{"name":"Migration","type":"string","jsonPath":".status.awaitedMigration.state"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#,
    printcolumn = r#"{"name":"Busy","type":"integer","priority":1,"jsonPath":".status.pods.busy"}"#,
    printcolumn = r#"{"name":"Startup-budget","type":"integer","priority":1,"jsonPath":".status.containers[?(@.role==\"App\")].recommendation.startupBudgetSeconds"}"#,
    printcolumn = r#"{"name":"Shutdown-budget","type":"integer","priority":1,"jsonPath":".status.recommendation.shutdownSeconds"}"#,
    printcolumn = r#"{"name":"Message","type":"string","priority":1,"jsonPath":".status.message"}"#
)]
pub struct ReportSpec {
    /// The workload's kind.
    pub kind: String,
    /// The workload's name.
    pub name: String,
}

impl LifecycleReport {
    pub const FORMAT_VERSION: u32 = 3;

    pub fn is_owned_by_workload(&self) -> bool {
        self.metadata.owner_references.iter().flatten().any(|owner| owner.kind == self.spec.kind)
    }
}

/// What the operator has observed, learned and done for the workload.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct ReportStatus {
    /// The current state of the workload's Pods. If several states apply, this is the most serious one.
    pub state: Option<WorkloadState>,
    /// What is wrong with the Pods that keep restarting, or that have not been ready for 30 seconds. Absent if there are
    /// none.
    pub reason: Option<PodReason>,
    /// A description of that state, and what to do about it.
    pub message: Option<String>,
    /// The migration that gated Pods of the workload wait for, or else a step of its current revision that has not
    /// succeeded. If there are several, this is the one in the worst state.
    pub awaited_migration: Option<AwaitedMigration>,
    /// The policies that match the workload's Pods: NAMESPACE/NAME, or NAME for a cluster policy.
    pub policies: Option<Vec<String>>,
    /// The stamp hash: a hash of the policies, with their contents, that a new Pod gets.
    pub revision: Option<String>,
    /// The matched Pods that have not finished and are not being deleted.
    pub pods: Option<WorkloadPods>,
    /// The time from a Pod's creation to each stage of its startup.
    pub start: Option<StartTimes>,
    /// How long deleted Pods took to stop.
    pub stop: Option<StopTimes>,
    /// Counts of failures and boosts since the report was created.
    pub counts: Option<Counts>,
    /// How long each container takes to start, and the startup budget that it needs.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub containers: Vec<ContainerReport>,
    /// The recommended value for termination.shutdownSeconds.
    pub recommendation: Option<ShutdownRecommendation>,
    /// The latest incident of each kind, oldest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub incidents: Vec<Incident>,
    /// The lint rules that the newest Pod breaks after the current policies are applied to it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub findings: Vec<ReportedFinding>,
    /// What each Audit policy would do to the newest Pod if it were enforced.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub audit: Vec<Audit>,
    /// The parts of the policies that were not applied to the newest Pod, each with the reason.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub skipped: Vec<String>,
    /// The Pod that findings, audit and skipped are about.
    pub inspected: Option<Inspected>,
    /// The latest automatic restart.
    pub rollout: Option<RolloutRecord>,
    /// The latest restart for probes.learn.restartWhenKilled.
    pub budget_restart: Option<BudgetRestart>,
    /// The record of migrations, and of the Jobs that Pods wait for.
    pub gates: Option<GateRecord>,
    /// The time of the latest event that was counted. A new leader does not count anything earlier.
    pub counted_through: Option<Time>,
    /// The version of the report's format. Absent before version 3.
    pub format_version: Option<u32>,
    #[serde(flatten)]
    pub release: ReleaseStatus,
}

/// A report has this only if a policy gives its workload a migration, or a step after the rollout.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct ReleaseStatus {
    /// Migrated says whether the migrations of the workload's current revision have succeeded. RolledOut says whether
    /// the workload and its followers have rolled out, and the steps after that have succeeded. Check workloadGeneration
    /// first: until it is the workload's, they are about an earlier release.
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Option<Vec<Condition>>,
    /// The workload's metadata.generation that the conditions are about. Absent for a custom kind of workload.
    pub workload_generation: Option<i64>,
    /// The revision that the conditions are about: its pod-template-hash, rollouts-pod-template-hash or
    /// controller-revision-hash.
    pub template_hash: Option<String>,
    /// The steps of that revision that run as Jobs, in their order.
    pub steps: Option<Vec<StepStatus>>,
    /// The workload whose migrations this one waits for, as KIND/NAME.
    pub follows: Option<String>,
    /// The workloads whose rollouts belong to this one's release, as KIND/NAME.
    pub followers: Option<Vec<String>>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct StepStatus {
    /// The step's name.
    pub name: String,
    /// True for a step of rollout.after.
    pub after_rollout: Option<bool>,
    /// Blocked, Running, Succeeded or Failed. Absent if it has not begun.
    pub state: Option<MigrationState>,
    /// The Job that runs it, if there has been one.
    pub job: Option<String>,
}

impl StepStatus {
    /// Asks for this step of this revision to run again. The request names the last Job, so it works only once.
    pub fn rerun_request(&self, template_hash: &str) -> String {
        format!("{template_hash}/{}/{}", self.name, self.job.as_deref().unwrap_or_default())
    }
}

/// The reasons of the conditions `Migrated` and `RolledOut`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub enum ReleaseReason {
    Succeeded,
    /// The revision is older than the step, or has no Pods. The step runs when a new Pod needs it.
    NotRun,
    Waiting,
    Running,
    Blocked,
    Failed,
    Progressing,
    Stalled,
    AfterStepWaiting,
    AfterStepRunning,
    AfterStepBlocked,
    AfterStepFailed,
}

impl ReleaseStatus {
    pub const MIGRATED: &str = "Migrated";
    pub const ROLLED_OUT: &str = "RolledOut";

    /// The reason and message of a condition. A newer version's reason reads as `Waiting`.
    pub fn condition(&self, name: &str) -> Option<(ReleaseReason, &str)> {
        let condition = self.conditions.iter().flatten().find(|condition| condition.type_ == name)?;
        let reason = serde_json::from_value(condition.reason.as_str().into()).unwrap_or(ReleaseReason::Waiting);
        Some((reason, &condition.message))
    }
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
pub struct AwaitedMigration {
    /// Migrating, MigrationBlocked or MigrationFailed.
    pub state: AwaitedState,
    /// The step's name.
    pub step: String,
    /// The name of the workload that the Job is made from. Its report has the details, in status.gates.
    pub deployment: String,
    /// That workload's kind.
    pub kind: Option<String>,
    /// The Job that runs the step. Empty if none can be made.
    pub job: String,
    /// How many of the workload's Pods wait for it.
    pub pods: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, JsonSchema)]
pub enum AwaitedState {
    #[default]
    Migrating,
    MigrationBlocked,
    MigrationFailed,
}

// The most serious comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, JsonSchema)]
pub enum PodReason {
    Restarting,
    PostStartHook,
    ImagePull,
    ContainerConfig,
    Unscheduled,
    Dependency,
    InitContainer,
    ContainerCreating,
    StartupProbe,
    ReadinessProbe,
}

// The first release cannot read a report with any other value. What is new goes into `PodReason`.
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
#[serde(rename_all = "camelCase", default)]
pub struct WorkloadPods {
    /// The number of these Pods.
    pub matched: u32,
    /// The Pods that are Ready.
    pub ready: u32,
    /// The Pods that were created before a policy was applied or changed.
    pub stale: u32,
    /// The Pods that wait at a scheduling gate.
    pub gated: u32,
    /// The Pods with a container that keeps restarting, or that went into CrashLoopBackOff and has not been ready since.
    pub crash_looping: u32,
    /// The Pods on a node that has stopped reporting.
    pub lost: u32,
    /// The Pods whose eviction waits for a replacement. Absent if there are none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replacing: Option<u32>,
    /// The Pods that are in the middle of a task, including those that are being deleted. It can be a minute old. Absent
    /// if there are none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub busy: Option<u32>,
    /// The Pods that do not tell the operator whether they are busy, and so count as idle. Absent if there are none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub busy_unknown: Option<u32>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
pub struct StartTimes {
    /// Until its scheduling gates were removed, for a Pod that had any.
    pub gated: Option<Timing>,
    /// Until it was assigned to a node.
    pub scheduled: Option<Timing>,
    /// Until its init containers had completed and its sidecars had started.
    pub initialized: Option<Timing>,
    /// Until every regular container was running and had passed its postStart hook and startup probe.
    pub started: Option<Timing>,
    /// Until it was first Ready.
    pub ready: Option<Timing>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct StopTimes {
    /// From the deletion to the exit of the last container.
    pub stopped: Option<Timing>,
    /// From SIGTERM, which follows the preStop hook, to the exit of the last regular container, for Pods in which no container was killed.
    pub shutdown: Option<Timing>,
    /// The longest time after SIGTERM that was too short, so that a container was killed.
    pub cut_short: Option<CutShort>,
    /// The latest kill of a Pod whose template has not been seen to exit on SIGTERM. More time may not help such a Pod,
    /// so no time is recommended from this.
    pub unexplained_kill: Option<UnexplainedKill>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct UnexplainedKill {
    /// The time that the container was given after SIGTERM.
    pub budget_seconds: u32,
    /// A hash of the Pod's template and policies.
    pub template: String,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Timing {
    /// The total number of samples.
    pub count: u32,
    /// The median of the recent samples.
    pub p50_seconds: u32,
    /// The 95th percentile of the recent samples.
    pub p95_seconds: u32,
    /// The maximum of the recent samples.
    pub max_seconds: u32,
    /// The latest 50 samples in seconds, oldest first.
    pub recent: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct CutShort {
    /// The time that the container was given.
    pub budget_seconds: u32,
    /// How many containers have finished in time since then. At 50, this entry is removed.
    pub completed_since: u32,
}

#[skip_serializing_none]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Counts {
    /// Containers that got SIGKILL at the end of the grace period.
    pub deadline_kills: u32,
    /// Failed hooks, hook steps and init steps.
    pub hook_failures: u32,
    /// Container restarts for any reason.
    pub restarts: u32,
    /// Restarts caused by a failed startup or liveness probe.
    pub probe_restarts: u32,
    /// Restarts after OOMKilled.
    pub out_of_memory: u32,
    /// Containers that went into CrashLoopBackOff, each counted once.
    pub crash_loops: u32,
    /// Pods whose node stopped reporting.
    pub lost_pods: u32,
    /// Liveness restarts that probes.restarts is known to have withheld. Absent if there were none.
    pub withheld_restarts: Option<u32>,
    /// Evicted Pods whose replacement was Ready first. Absent if there were none.
    pub replaced_first: Option<u32>,
    /// Evicted Pods whose replacement was not Ready within replaceTimeoutSeconds. Absent if there were none.
    pub replace_timeouts: Option<u32>,
    /// Container starts that got a startup CPU boost. Absent if there were none.
    pub startup_boosts: Option<u32>,
    /// Container starts whose boost was refused, for example by a quota. Absent if there were none.
    pub refused_boosts: Option<u32>,
    /// Containers that were still busy when their time to stop ran out. Absent if there were none.
    pub tasks_cut_short: Option<u32>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct ContainerReport {
    /// The container's name.
    pub name: String,
    /// Init, Sidecar or App.
    pub role: Role,
    /// The time from the container's start until its startup probe passed, or its readiness probe if it has no startup
    /// probe. For an init container, the time until it completed.
    pub start: Option<Timing>,
    /// The largest startup budget that was too short.
    pub cut_short: Option<CutShort>,
    /// The recommended value for probes.startupBudgetSeconds.
    pub recommendation: Option<StartupRecommendation>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct StartupRecommendation {
    /// The time to allow for a start. With learn.mode Apply, new Pods get at least this.
    pub startup_budget_seconds: u32,
    /// The number of completed starts that it is based on.
    pub samples: u32,
    /// How the value was calculated.
    pub reason: String,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct ShutdownRecommendation {
    /// The time to allow after SIGTERM.
    pub shutdown_seconds: u32,
    /// The number of completed stops that it is based on.
    pub samples: u32,
    /// How the value was calculated.
    pub reason: String,
}

#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
pub struct Incident {
    /// When it happened.
    pub time: Time,
    /// The kind of incident, which is also the reason of its Event.
    pub reason: String,
    /// The container's name. Absent if this is about the whole Pod.
    pub container: Option<String>,
    /// What happened, and what to do.
    pub message: String,
}

impl Default for Incident {
    fn default() -> Self {
        Self { time: long_ago(), reason: String::new(), container: None, message: String::new() }
    }
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
pub struct ReportedFinding {
    /// The rule's name.
    pub rule: String,
    /// error, warning or info.
    pub severity: String,
    /// The container's name. Absent if this is about the whole Pod.
    pub container: Option<String>,
    /// What is wrong, and the fix.
    pub message: String,
    /// For policy-not-applied, the policies that the part belongs to. If this is absent, it may belong to any of the
    /// workload's policies.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub policies: Vec<String>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
pub struct Audit {
    /// The policy: NAMESPACE/NAME, or NAME for a cluster policy.
    pub policy: String,
    /// Each field that it would add, change or remove.
    pub changes: Vec<String>,
    /// Why it would deny the Pod.
    pub denial: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
pub struct Inspected {
    /// The Pod that was read.
    pub pod: String,
    /// The inspection key: a hash of the workload's Pod template and its policies. When it changes, a Pod is read again.
    pub revision: String,
    /// How many findings there are. At most 20 are listed.
    pub findings: u32,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct RolloutRecord {
    /// The stamp hash (status.revision) that the restart was requested for.
    pub revision: String,
    /// The stamp that the Pods should have after the restart. A Deployment is restarted only once for each stamp.
    pub stamp: String,
    /// Requested, Paused (the Deployment is paused), InProgress, Complete, Failed, or Skipped (a restart would not
    /// help, or another rollout replaced it).
    pub state: RolloutState,
    /// The time in the Pod template's restartedAt annotation.
    pub restarted_at: Time,
}

/// A restart in an unknown state may be in progress. It is followed to its end, and not requested again.
impl Default for RolloutRecord {
    fn default() -> Self {
        Self {
            revision: String::new(),
            stamp: String::new(),
            state: RolloutState::InProgress,
            restarted_at: long_ago(),
        }
    }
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

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct BudgetRestart {
    /// Requested, Postponed (it cannot be made now), Restarted, or Cancelled (it was no longer needed).
    pub state: BudgetRestartState,
    /// The container that was killed before it had started.
    pub container: String,
    /// The learned startup budget that the restart gives to that container.
    pub budget_seconds: u32,
    /// How many restarts have been made in a row. The count begins again after 24 hours without one.
    pub count: u32,
    /// The time in the Pod template's restartedAt annotation.
    pub restarted_at: Time,
}

impl BudgetRestart {
    /// The most restarts in a row. Each one doubles the budget, so they are enough for a start that is 32 times too slow.
    pub const LIMIT: u32 = 5;
}

impl Default for BudgetRestart {
    fn default() -> Self {
        let (state, container, budget_seconds, count) = Default::default();
        Self { state, container, budget_seconds, count, restarted_at: long_ago() }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub enum BudgetRestartState {
    Requested,
    Postponed,
    /// The default, so that a restart in an unknown state is not made again.
    #[default]
    Restarted,
    Cancelled,
}
