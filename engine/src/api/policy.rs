//! `ManagedLifecycle` and `ClusterManagedLifecycle`.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube_derive::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::{Hook, Init, LabelSelector, MAX_SECONDS, Probes, cel};
use crate::rules::Rule;

/// Both kinds have the same status and columns.
macro_rules! policy_resource {
    (#[kube($($own:tt)*)] $(#[$attribute:meta])* pub struct $($definition:tt)*) => {
        #[skip_serializing_none]
        #[derive(CustomResource, Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
        #[serde(rename_all = "camelCase")]
        #[kube(
            $($own)*,
            crates(kube_core = "::kube_core"),
            group = "managed-lifecycle.dev",
            version = "v1alpha1",
            category = "lifecycle",
            status = "PolicyStatus",
            printcolumn = r#"{"name":"Mode","type":"string","jsonPath":".spec.mode"}"#,
            printcolumn = r#"{"name":"Ready","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].status"}"#,
            printcolumn = r#"{"name":"Matched","type":"integer","jsonPath":".status.pods.matched"}"#,
            printcolumn = r#"{"name":"Current","type":"integer","jsonPath":".status.pods.current"}"#,
            printcolumn = r#"{"name":"Stale","type":"integer","jsonPath":".status.pods.stale"}"#,
            printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#,
            printcolumn = r#"{"name":"Priority","type":"integer","priority":1,"jsonPath":".spec.priority"}"#,
            printcolumn = r#"{"name":"Message","type":"string","priority":1,"jsonPath":".status.conditions[?(@.type==\"Ready\")].message"}"#
        )]
        $(#[$attribute])*
        pub struct $($definition)*
    };
}

policy_resource! {
    #[kube(
        kind = "ManagedLifecycle",
        shortname = "mlc",
        namespaced,
        doc = "How the Pods of this namespace start and stop: init order, hooks, probes and grace period, written \
               into each new Pod."
    )]
    /// Which Pods, and what they get. A policy with only a selector just observes.
    pub struct PolicySpec {
        /// The Pods, by their labels. {} is every Pod.
        pub selector: LabelSelector,
        /// Only Pods of these kinds of workload, such as Deployment, StatefulSet, DaemonSet, Job, CronJob, or Pod for
        /// one with no owner. Job includes the Jobs of CronJobs. Default: any.
        #[schemars(length(min = 1, max = 32), inner(length(max = 63)), extend("x-kubernetes-validations" = [cel(
            "self.all(kind, kind.matches('^[A-Z][A-Za-z0-9]*$'))",
            "write each kind as its manifest does, such as Deployment or StatefulSet",
        )]))]
        pub kinds: Option<Vec<String>>,
        /// Enforce changes Pods. Audit changes and denies nothing, and reports what would be.
        #[serde(default)]
        pub mode: Mode,
        /// Where policies overlap, the higher priority wins; then a namespaced policy over a cluster policy; then the
        /// name that sorts first.
        #[serde(default)]
        #[schemars(range(min = i32::MIN, max = i32::MAX))]
        pub priority: i32,
        /// What happens to running Pods that don't have this policy as it is now.
        pub rollout: Option<Rollout>,
        /// Waits, init steps, sidecars and their order.
        pub init: Option<Init>,
        /// Hooks and probes, by container.
        #[schemars(length(max = 32))]
        pub containers: Option<Vec<ContainerPolicy>>,
        /// How the grace period is sized. By default it grows by the preStop time that policies add.
        pub termination: Option<Termination>,
        /// Lint rules to enforce or to pass over.
        pub rules: Option<RulePolicy>,
    }
}

policy_resource! {
    #[kube(
        kind = "ClusterManagedLifecycle",
        shortname = "cmlc",
        doc = "How Pods start and stop across namespaces: defaults that a ManagedLifecycle may override, and rules \
               that it may not."
    )]
    /// Which Pods, and what they get. A policy with only a selector just observes.
    pub struct ClusterPolicySpec {
        /// The namespaces, by their labels. Default: all but kube-system and the operator's own.
        pub namespace_selector: Option<LabelSelector>,
        #[serde(flatten)]
        pub policy: PolicySpec,
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
pub enum Mode {
    #[default]
    Enforce,
    Audit,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct Rollout {
    /// Manual only reports stale Pods. Automatic restarts their Deployments, a few at a time.
    #[serde(default)]
    pub mode: RolloutMode,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
pub enum RolloutMode {
    #[default]
    Manual,
    Automatic,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ContainerPolicy {
    /// A container's exact name, or a pattern with *. Default: "*". A pattern never matches a sidecar, and gives a
    /// mesh proxy only the preStop sleep.
    #[schemars(length(max = 63), extend("x-kubernetes-validations" = [cel(
        "self.matches('^[-a-z0-9*]+$')",
        "use a container's name, in lower case; * is the only wildcard",
    )]))]
    pub name: Option<String>,
    /// Runs beside the container's main process, as it starts. The container is not ready until it ends.
    pub post_start: Option<Hook>,
    /// Runs before the container gets SIGTERM.
    pub pre_stop: Option<Hook>,
    /// Probes to add or tune, and the startup budget.
    pub probes: Option<Probes>,
}

#[skip_serializing_none]
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Termination {
    /// What the app needs after SIGTERM. The grace period becomes the longest preStop plus this, or stays the Pod's
    /// own if that is greater.
    #[schemars(range(max = MAX_SECONDS))]
    pub shutdown_seconds: Option<u32>,
    /// The grace period is not raised above this. The Pod's own is never lowered.
    #[schemars(range(min = 1, max = MAX_SECONDS))]
    pub max_grace_period_seconds: Option<u32>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct RulePolicy {
    /// Refuse Pods that break these rules. Nothing lifts a cluster policy's denial.
    pub deny: Option<Vec<Rule>>,
    /// Neither warn of these rules nor report them.
    pub ignore: Option<Vec<Rule>>,
}

/// What the operator has seen of the policy.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("default" = {"observedGeneration": -1}))]
pub struct PolicyStatus {
    /// The generation that this status describes; -1 until the operator has seen the policy.
    pub observed_generation: Option<i64>,
    /// Ready says whether the policy is in force, and if not, why.
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Option<Vec<Condition>>,
    /// The running Pods that the policy matches.
    pub pods: Option<PodCounts>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub struct PodCounts {
    /// All of them.
    pub matched: u32,
    /// Those made under today's policies.
    pub current: u32,
    /// Those made before a policy was applied or changed. Restarting their workload mends them.
    pub stale: u32,
}
