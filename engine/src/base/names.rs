//! The labels, annotations and names that users' files and running Pods depend on.

pub const GROUP: &str = "managed-lifecycle.dev";
/// Our name as a field manager and as the source of Events.
pub const MANAGER: &str = "managed-lifecycle";

/// Pod label: `"true"` keeps every policy's changes off the Pod.
pub const SKIP: &str = "managed-lifecycle.dev/skip";
/// Pod label: the Pod is denied until the policy of this name is loaded.
pub const REQUIRES_POLICY: &str = "managed-lifecycle.dev/requires-policy";
/// Another name for [`REQUIRES_POLICY`].
pub const REQUIRES: &str = "managed-lifecycle.dev/requires";
/// Namespace label: `"true"` makes the webhook fail closed there.
pub const FAIL_CLOSED: &str = "managed-lifecycle.dev/fail-closed";
/// Another name for [`FAIL_CLOSED`].
pub const REQUIRED: &str = "managed-lifecycle.dev/required";

/// Job and Pod label: the client of `kubectl lifecycle verify`.
pub const VERIFY_CLIENT: &str = "managed-lifecycle.dev/verify-client";

/// Pod annotation: the policies that were applied to it, as a [`crate::policy::Stamp`].
pub const POLICIES: &str = "managed-lifecycle.dev/policies";
/// Pod annotation: the policies that `render` wrote into its template, as JSON.
pub const RENDERED: &str = "managed-lifecycle.dev/rendered";
/// Pod annotation: the containers that it had when it was stamped, which a reinvocation leaves alone.
pub const CONTAINERS: &str = "managed-lifecycle.dev/containers";
/// Pod annotation: the containers that a policy made sidecars, in a Pod with `restartPolicy: Never`.
pub const SIDECARS: &str = "managed-lifecycle.dev/sidecars";
/// Pod annotation: one line for each thing that could not be applied as the policy asked.
pub const NOTES: &str = "managed-lifecycle.dev/notes";
/// Pod annotation: the hashes of the waits and init steps that the webhook did not understand, separated by commas.
pub const NOT_UNDERSTOOD: &str = "managed-lifecycle.dev/not-understood";
/// Pod annotation: the migrations that it was gated for, as `POLICY:STEP`, separated by commas.
pub const AWAITS: &str = "managed-lifecycle.dev/awaits";
/// Pod annotation: the labels that a migration's Pod has only while it runs, separated by commas.
pub const BORROWED_LABELS: &str = "managed-lifecycle.dev/borrowed-labels";
/// Report annotation: the steps to run again, each as [`crate::api::report::StepStatus::rerun_request`] gives it,
/// separated by commas.
pub const RERUN: &str = "managed-lifecycle.dev/rerun";
/// Pod annotation: its liveness probes restart nothing for a time, as a [`lifecycle_plan::pause::Pause`].
pub const LIVENESS_PAUSED: &str = lifecycle_plan::pause::ANNOTATION;
/// Pod annotation: the seconds for which a liveness restart waits, under `maxConcurrent`.
pub const RESTART_DELAY: &str = lifecycle_plan::pause::DELAY_ANNOTATION;
/// Pod label: the Pod is being replaced before its eviction, in this [`crate::stored::eviction::Phase`], or is the
/// [`crate::stored::eviction::REPLACEMENT`].
pub const EVICTION: &str = "managed-lifecycle.dev/eviction";
/// Pod annotation: that eviction, as a [`crate::stored::eviction::Request`].
pub const EVICTION_REQUEST: &str = "managed-lifecycle.dev/eviction-request";
/// Pod annotation: the UID of the Pod that this one was created to replace.
pub const REPLACES: &str = "managed-lifecycle.dev/replaces";
/// Pod annotation: the CPU boost that each container gets when it starts, as [`crate::stored::boost::Plans`].
pub const STARTUP_BOOST: &str = "managed-lifecycle.dev/startup-boost";
/// Pod annotation: each container's latest CPU boost, as [`crate::stored::boost::Records`].
pub const BOOSTS: &str = "managed-lifecycle.dev/boosts";
/// Pod annotation: where the operator asks whether it is busy, as [`crate::stored::busy::Sources`].
pub const BUSY_SOURCES: &str = "managed-lifecycle.dev/busy-sources";
/// Pod annotation: that it is busy, or does not say, as a [`crate::stored::busy::State`].
pub const BUSY: &str = "managed-lifecycle.dev/busy";
/// Pod annotation: the time at which an eviction was first refused because the Pod was busy.
pub const EVICTION_HELD_SINCE: &str = "managed-lifecycle.dev/eviction-held-since";
/// Kubernetes' annotation on a Pod. A ReplicaSet that scales down removes the Ready Pods with the lowest value first.
pub const DELETION_COST: &str = "controller.kubernetes.io/pod-deletion-cost";
/// Pod or workload annotation: the rules to ignore, separated by commas.
pub const IGNORE: &str = "managed-lifecycle.dev/ignore";

/// Annotation on the webhook configuration: the chart's selectors, as a [`crate::policy::WebhookScope`].
pub const WEBHOOK_SELECTORS: &str = "managed-lifecycle.dev/selectors";

/// Kubernetes' annotation on the API's copy of a static Pod, which the node runs from a file whatever the copy says.
pub const MIRROR: &str = "kubernetes.io/config.mirror";
/// Helm's and Argo CD's annotations on a hook.
pub const HELM_HOOK: &str = "helm.sh/hook";
pub const ARGO_HOOK: &str = "argocd.argoproj.io/hook";
/// Kubernetes' label on every namespace, which holds its name.
pub const NAMESPACE_NAME: &str = "kubernetes.io/metadata.name";

/// The scheduling gate that holds a Pod for `service` and `job` waits and for migrations.
pub const GATE: &str = "managed-lifecycle.dev/init";

/// On a migration's Job and its Pod: the same value for all that must not run together.
pub const MIGRATION: &str = "managed-lifecycle.dev/migration";
/// A readiness gate that nothing opens. It keeps a migration's Pod out of the Services that select its labels.
pub const NEVER_READY: &str = "managed-lifecycle.dev/never-ready";

/// The agent's init container, which installs it and runs the network waits.
pub const AGENT_CONTAINER: &str = "lifecycle-agent";
/// Installs the agent where a container needs it before the waits may run.
pub const INSTALL_CONTAINER: &str = "lifecycle-install";
pub const AGENT_VOLUME: &str = "managed-lifecycle";
/// The agent's image, where it is mounted instead of installed.
pub const AGENT_IMAGE_VOLUME: &str = "managed-lifecycle-agent";
/// The downwardAPI volume that shows [`LIVENESS_PAUSED`] and [`RESTART_DELAY`] to the agent.
pub const PAUSE_VOLUME: &str = "managed-lifecycle-pause";
/// The sidecar in front of a container's ports.
pub const RELAY_CONTAINER: &str = "lifecycle-relay";
/// An empty volume, which the relay has in the place of an API token.
pub const RELAY_VOLUME: &str = "managed-lifecycle-relay";
/// Marks an init container as one of our steps, where annotations may be gone. It holds a hash of the step.
pub const STEP_ENV: &str = "MANAGED_LIFECYCLE_STEP";

/// The label by which a Deployment tells its revisions apart.
pub const TEMPLATE_HASH: &str = "pod-template-hash";
/// The same for a Deployment, an Argo Rollout, and a StatefulSet or DaemonSet. The chart's guard has this order too.
pub const TEMPLATE_HASHES: [&str; 3] = [TEMPLATE_HASH, "rollouts-pod-template-hash", "controller-revision-hash"];

/// Where the chart installs the operator, which leaves its own namespace alone.
pub const OPERATOR_NAMESPACE: &str = "managed-lifecycle";
