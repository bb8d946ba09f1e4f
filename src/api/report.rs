//! `LifecycleReport`: what was seen, learned and done for one workload.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::record::GateRecord;

/// The workload that the report is about.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[kube(
    group = "managed-lifecycle.dev",
    version = "v1alpha1",
    kind = "LifecycleReport",
    shortname = "lcr",
    category = "lifecycle",
    namespaced,
    status = "ReportStatus",
    doc = "How the Pods of one workload start and stop. The operator writes it."
)]
pub struct ReportSpec {
    /// The workload's kind.
    pub kind: String,
    /// The workload's name.
    pub name: String,
}

/// What was seen, learned and done.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ReportStatus {
    /// The policies that match the workload's Pods: NAMESPACE/NAME, or NAME for a cluster policy.
    pub policies: Option<Vec<String>>,
    /// Migrations and awaited Jobs.
    pub gates: Option<GateRecord>,
}
