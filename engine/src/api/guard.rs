//! `MigrationGuard`: the parameter of the chart's ValidatingAdmissionPolicy, which has the same field names.

use kube_derive::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A namespace has at most one, so that a Pod costs the API server one evaluation.
pub const NAME: &str = "migrations";

/// Which Pods need a migration, and which revisions have had theirs.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[kube(
    crates(kube_core = "::kube_core"),
    group = "managed-lifecycle.dev",
    version = "v1alpha1",
    kind = "MigrationGuard",
    namespaced,
    doc = "Lets the API server refuse the Pods of a revision that has not migrated, while the operator does not answer. \
           The operator writes it."
)]
pub struct GuardSpec {
    /// One for each migration of each policy that reaches this namespace.
    pub rules: Vec<GuardRule>,
    /// The revisions whose Pods may start without the operator.
    pub workloads: Vec<KnownRevisions>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct GuardRule {
    /// The policy: NAMESPACE/NAME, or NAME for a cluster policy.
    pub policy: String,
    /// What a Pod's labels must all meet.
    pub labels: Vec<LabelTest>,
    /// The kinds of workload. Empty for all kinds.
    pub kinds: Vec<String>,
    /// A container that the Pod must have. Empty for any Pod.
    pub container: String,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct LabelTest {
    /// The label's key.
    pub key: String,
    /// The label has one of these values. Empty for any value.
    pub values: Vec<String>,
    /// If true, the test is met where it would otherwise not be.
    pub negated: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct KnownRevisions {
    /// KIND/NAME.
    pub workload: String,
    /// Values of pod-template-hash, rollouts-pod-template-hash or controller-revision-hash, oldest first.
    pub revisions: Vec<String>,
}
