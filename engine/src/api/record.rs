//! What the gate controller has done for a workload: its `MigrationRecord`, and `status.gates` of its report.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube_derive::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

/// The workload, and what has run for it.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[kube(
    crates(kube_core = "::kube_core"),
    group = "managed-lifecycle.dev",
    version = "v1alpha1",
    kind = "MigrationRecord",
    namespaced,
    doc = "The migrations of one workload. It outlives the workload and its report, and is deleted with its policies. \
           The operator writes it.",
    printcolumn = r#"{"name":"Step","type":"string","jsonPath":".spec.migrations[-1:].step"}"#,
    printcolumn = r#"{"name":"State","type":"string","jsonPath":".spec.migrations[-1:].state"}"#,
    printcolumn = r#"{"name":"Image","type":"string","jsonPath":".spec.migrations[-1:].image"}"#,
    printcolumn = r#"{"name":"Since","type":"date","jsonPath":".spec.migrations[-1:].since"}"#
)]
pub struct RecordSpec {
    /// The workload's kind.
    pub kind: String,
    /// The workload's name.
    pub name: String,
    /// The UID that the workload last had.
    pub uid: String,
    #[serde(flatten)]
    pub runs: Runs,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct GateRecord {
    /// The Jobs that Pods wait for and that have completed. A wait for one still succeeds after the Job is deleted.
    pub completed_jobs: Vec<String>,
    #[serde(flatten)]
    pub runs: Runs,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Runs {
    /// The runs of OncePerRevision steps and of steps after a rollout, oldest first. One that has succeeded is not
    /// repeated.
    pub migrations: Vec<Migration>,
    /// For each step with a release that this workload migrates, the releases whose Pods no longer wait.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub releases: Vec<Releases>,
    /// When each step of rollout.after first applied as it is now. It does not run for a revision from before that.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub after_steps: Vec<SeenStep>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct SeenStep {
    /// POLICY:STEP.
    pub step: String,
    /// A hash of what the step runs.
    pub hash: String,
    /// When the operator first saw it.
    pub since: Time,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Releases {
    /// The policy: NAMESPACE/NAME, or NAME for a cluster policy.
    pub policy: String,
    /// The step's name.
    pub step: String,
    /// The label that names the releases. Absent if their images do.
    pub label: Option<String>,
    /// Oldest first. The first were being served when `release` was added to the step.
    pub migrated: Vec<String>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Migration {
    /// The policy: NAMESPACE/NAME, or NAME for a cluster policy.
    pub policy: String,
    /// The step's name.
    pub step: String,
    /// A hash of the step's image, command, args and environment.
    pub revision: String,
    /// Hashes of the volumes that the step had mounted, or "none". With other volumes, the revision runs again. Absent
    /// in a record from a version that did not look at volumes.
    pub volumes: Option<Vec<String>>,
    /// Hashes of the signs that an image, ConfigMap or Secret has changed under the same name, or "none". With other
    /// signs, the revision runs again. Absent in a record from a version that did not look at them.
    pub contents: Option<Vec<String>>,
    /// True for a step of rollout.after.
    pub after_rollout: Option<bool>,
    /// How often `kubectl lifecycle rerun` has run it again.
    pub reruns: Option<u32>,
    /// How many Pods had started before it had succeeded, because they were created before the step applied.
    pub started_early: Option<u32>,
    /// When the ReplicaSet or ControllerRevision that it ran for was created. An older one does not migrate after it.
    pub replica_set_created: Option<Time>,
    /// The image that ran it.
    pub image: String,
    /// The Job that runs it. Empty if the revision was serving before an upgrade of the operator, and needed none.
    pub job: String,
    /// Blocked (its Job or the Job's Pod can't be created or started), Running, Succeeded or Failed.
    // With a list of values in the CRD, a newer version's entry would make the whole record unwritable after a rollback.
    #[schemars(with = "String")]
    pub state: MigrationState,
    /// Why it is blocked or failed, and what to do.
    pub message: Option<String>,
    /// When it entered this state.
    pub since: Time,
}

impl Default for Migration {
    fn default() -> Self {
        let [policy, step, revision, image, job] = Default::default();
        Self {
            policy,
            step,
            revision,
            volumes: None,
            contents: None,
            after_rollout: None,
            reruns: None,
            started_early: None,
            replica_set_created: None,
            image,
            job,
            state: MigrationState::Running,
            message: None,
            since: long_ago(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub enum MigrationState {
    Blocked,
    Running,
    Succeeded,
    Failed,
}

impl MigrationState {
    pub const ALL: [Self; 4] = [Self::Blocked, Self::Running, Self::Succeeded, Self::Failed];

    pub fn as_label(self) -> &'static str {
        match self {
            Self::Blocked => "blocked",
            Self::Running => "running",
            Self::Succeeded => "succeeded",
            Self::Failed => "failed",
        }
    }
}

/// The default of a time that a stored status lacks.
pub(super) fn long_ago() -> Time {
    Time(jiff::Timestamp::UNIX_EPOCH)
}
