//! `ManagedLifecycle` and `ClusterManagedLifecycle`.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube_derive::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::{
    after::AfterStep,
    boost::StartupBoost,
    busy::Busy,
    hooks::{Hook, no_wait_until_idle},
    init::Init,
    probes::Probes,
    relay::Relay,
    rule::Rule,
    selector::LabelSelector,
    validation::{MAX_SECONDS, cel},
};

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
            printcolumn = r#"{"name":"FullyApplied","type":"string","jsonPath":".status.conditions[?(@.type==\"FullyApplied\")].status"}"#,
            printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#,
            printcolumn = r#"{"name":"Priority","type":"integer","priority":1,"jsonPath":".spec.priority"}"#,
            printcolumn = r#"{"name":"Message","type":"string","priority":1,"jsonPath":".status.conditions[?(@.type==\"Ready\")].message"}"#,
            printcolumn = r#"{"name":"FullyApplied-message","type":"string","priority":1,"jsonPath":".status.conditions[?(@.type==\"FullyApplied\")].message"}"#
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
    /// Selects Pods, and says what to add to them. A policy that has only a selector reports on its Pods and changes
    /// nothing in their spec.
    pub struct PolicySpec {
        /// Selects Pods by their labels. {} selects every Pod.
        pub selector: LabelSelector,
        /// Selects only the Pods of these kinds of workload, such as Deployment, StatefulSet, DaemonSet, Job or CronJob.
        /// Use Pod for Pods that have no owner. Job includes the Jobs of CronJobs. Default: all kinds.
        #[schemars(length(min = 1, max = 32), inner(length(max = 63)), extend("x-kubernetes-validations" = [cel(
            "self.all(kind, kind.matches('^[A-Z][A-Za-z0-9]*$'))",
            "write each kind as it appears in a manifest, such as Deployment or StatefulSet",
        )]))]
        pub kinds: Option<Vec<String>>,
        /// In Enforce mode, new Pods are changed. In Audit mode, no Pod is changed or denied, and reports show what
        /// Enforce would do.
        #[serde(default)]
        pub mode: Mode,
        /// If several policies select a Pod, the one with the higher priority takes precedence. With equal priorities, a
        /// namespaced policy comes before a cluster policy, and then the name that sorts first.
        #[serde(default)]
        #[schemars(range(min = i32::MIN, max = i32::MAX))]
        pub priority: i32,
        /// What happens to running Pods that were created before this policy was applied or changed, and the steps that
        /// run after a rollout.
        pub rollout: Option<Rollout>,
        /// Waits, init steps, sidecars and their order.
        pub init: Option<Init>,
        /// Hooks and probes for each container.
        #[schemars(length(max = 32))]
        pub containers: Option<Vec<ContainerPolicy>>,
        /// How the grace period is calculated, and what an eviction does. By default the grace period is increased by
        /// the preStop time that policies add.
        pub termination: Option<Termination>,
        /// Lint rules to enforce or to ignore.
        pub rules: Option<RulePolicy>,
    }
}

policy_resource! {
    #[kube(
        kind = "ClusterManagedLifecycle",
        shortname = "cmlc",
        doc = "How Pods start and stop across namespaces: defaults that a ManagedLifecycle can override, and rules \
               that it cannot override."
    )]
    /// Selects Pods, and says what to add to them. A policy that has only a selector reports on its Pods and changes
    /// nothing in their spec.
    pub struct ClusterPolicySpec {
        /// Selects namespaces by their labels. Default: all except kube-system and the operator's own.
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

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct Rollout {
    /// Manual only reports stale Pods. Automatic also restarts their Deployments, a few at a time.
    #[serde(default)]
    pub mode: RolloutMode,
    /// If true, no automatic restart begins for a Deployment that this policy selects. Restarts that have begun
    /// continue, and new Pods still get the policy.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub suspend: Option<bool>,
    /// Steps that each run once for a revision, in this order, as Jobs. They run when the workload and its followers have
    /// rolled out, and no Pod of an older release is left. A failure holds no Pod.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 16), extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub after: Option<Vec<AfterStep>>,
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
    /// A container's exact name, or a pattern with *. Default: "*". A pattern never matches a sidecar. If it
    /// matches a service mesh proxy, the proxy gets only the preStop sleep.
    #[schemars(length(max = 63), extend("x-kubernetes-validations" = [cel(
        "self.matches('^[-a-z0-9*]+$')",
        "use a container's name, in lower case; * is the only wildcard",
    )]))]
    pub name: Option<String>,
    /// Runs when the container starts, at the same time as its main process. The container is not ready until the hook
    /// ends.
    #[schemars(extend("x-kubernetes-validations" = [no_wait_until_idle("self.steps"), cel(
        "!has(self.steps) || self.steps.all(step, !has(step.markStopping))",
        "move markStopping to preStop: it tells the app that its container is stopping",
    )]))]
    pub post_start: Option<Hook>,
    /// Runs before the container gets SIGTERM.
    pub pre_stop: Option<Hook>,
    /// Probes to add or change, and the startup budget.
    pub probes: Option<Probes>,
    /// Raises the container's CPU limit each time it starts, until the Pod is Ready. A boost lasts at most as long as
    /// the startup budget, and at most 10 minutes. This needs Kubernetes 1.33, and the chart value boost.enabled.
    pub startup_boost: Option<StartupBoost>,
    /// Puts a sidecar in front of the container's ports. When the Pod stops, it moves HTTP/1.1, HTTP/2, gRPC and WebSocket
    /// clients away, and holds back the app's stop signal until they have gone. A Service must target the port by name.
    pub relay: Option<Relay>,
    /// How to tell that the container is in the middle of a task. A scale-down then removes idle Pods first.
    pub busy: Option<Busy>,
}

#[skip_serializing_none]
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Termination {
    /// The time that the app needs after SIGTERM. The grace period is set to the longest preStop hook plus this time,
    /// unless the Pod's own grace period is longer.
    #[schemars(range(max = MAX_SECONDS))]
    pub shutdown_seconds: Option<u32>,
    /// The grace period is not increased above this value. The Pod's own grace period is never reduced.
    #[schemars(range(min = 1, max = MAX_SECONDS))]
    pub max_grace_period_seconds: Option<u32>,
    /// With ReplaceFirst, an evicted Pod of a Deployment keeps serving until its replacement is Ready. This needs the
    /// chart value evictions.enabled, and also applies to running Pods. Default: Immediate.
    pub eviction: Option<EvictionMode>,
    /// With ReplaceFirst, how long an eviction waits for the replacement. After that it goes ahead. Default: 600.
    #[schemars(range(min = 1, max = MAX_SECONDS))]
    pub replace_timeout_seconds: Option<u32>,
}

impl Termination {
    /// The part that changes a Pod's spec. `None` if it is only about evictions.
    pub fn for_grace_period(self) -> Option<Self> {
        let rest = Self { eviction: None, replace_timeout_seconds: None, ..self };
        (rest == self || rest != Self::default()).then_some(rest)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub enum EvictionMode {
    Immediate,
    ReplaceFirst,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct RulePolicy {
    /// Deny Pods that break these rules. A denial by a cluster policy cannot be overridden.
    pub deny: Option<Vec<Rule>>,
    /// Do not warn about these rules, and do not list them in reports.
    pub ignore: Option<Vec<Rule>>,
}

/// The state of the policy, as the operator last observed it.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("default" = {"observedGeneration": -1}))]
pub struct PolicyStatus {
    /// The generation that this status describes. It is -1 until the operator has seen the policy.
    pub observed_generation: Option<i64>,
    /// Ready says whether the policy is in effect and, if it is not, why. FullyApplied says whether every name in it
    /// fits something, and every part of it reaches its Pods.
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Option<Vec<Condition>>,
    /// The running Pods that the policy matches.
    pub pods: Option<PodCounts>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
pub struct PodCounts {
    /// The number of these Pods.
    pub matched: u32,
    /// The Pods that were created with the current policies.
    pub current: u32,
    /// The Pods that were created before a policy was applied or changed. Restart their workload to update them.
    pub stale: u32,
}
