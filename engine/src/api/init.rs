//! What happens before a Pod's containers start.

use std::collections::BTreeMap;

use lifecycle_plan::check::{Check, Checks};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use serde_with::skip_serializing_none;

use super::{
    actions::OnFailure,
    env::EnvVar,
    selector::{KEY as LABEL_KEY, KEY_FIX, LabelValue},
    validation::{DNS_LABEL, DNS_SUBDOMAIN, MAX_SECONDS, cel, count_set, only},
};
use crate::{base::names, k8s::workload::Workload};

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Init {
    /// Dependencies that must be available before the Pod starts. All of them are checked in parallel.
    #[schemars(length(max = 32))]
    pub wait_for: Option<Vec<Wait>>,
    /// Init containers to add. They run after the Pod's existing init containers and its sidecars.
    #[schemars(length(max = 16), extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub steps: Option<Vec<InitStep>>,
    /// Regular containers to convert to native sidecars. A sidecar starts before the app, stops after it, and does not
    /// keep a Job from completing.
    #[schemars(length(max = 16), extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub sidecars: Option<Vec<Sidecar>>,
    /// Names of init containers, sidecars and init steps, in the order in which they must start. Use "waitFor" for the
    /// network waits. A container is moved earlier only as far as needed. Names that the Pod does not have are ignored.
    #[schemars(length(max = 64), inner(length(min = 1, max = 63)), extend("x-kubernetes-list-type" = "set"))]
    pub order: Option<Vec<String>>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(description = "One dependency to wait for.", extend("x-kubernetes-validations" = wait_rules()))]
pub struct Wait {
    /// Wait until this Service has a ready endpoint. The Pod waits at a scheduling gate.
    pub service: Option<ObjectName>,
    /// Wait until this Job is Complete. The Pod waits at a scheduling gate.
    pub job: Option<ObjectName>,
    #[serde(flatten)]
    pub network: Checks,
    /// Number of seconds to wait. Default: 300.
    #[schemars(range(min = 1, max = MAX_SECONDS))]
    pub timeout_seconds: Option<u32>,
    /// What happens when the wait times out. Fail (the default) reports the timeout and keeps the Pod from starting. A
    /// Job's Pod fails. Continue starts the Pod anyway.
    pub on_failure: Option<OnFailure>,
}

/// A check of the container breaks only the second rule, whose message says what to do instead.
fn wait_rules() -> [Value; 2] {
    let all = [&["service", "job"], Checks::KEYS].concat();
    let allowed: Vec<_> = all.iter().copied().filter(|key| !Checks::CONTAINER_KEYS.contains(key)).collect();
    let (allowed, refused) = (allowed.join(", "), Checks::CONTAINER_KEYS.join(", "));
    [
        cel(
            &format!("{} == 1", count_set(&all)),
            &format!("set exactly one of {allowed}: put each dependency in a separate list item, starting with a dash"),
        ),
        cel(
            &format!("{} == 0", count_set(Checks::CONTAINER_KEYS)),
            &format!(
                "{refused} are not allowed in init.waitFor, whose container has only the agent: use a waitFor step in \
                 postStart, or a command in init.steps"
            ),
        ),
    ]
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct ObjectName {
    /// The name of the object. It must be in the Pod's namespace.
    #[schemars(length(max = 253), pattern(DNS_SUBDOMAIN))]
    pub name: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Dependency<'a> {
    Service(&'a str),
    Job(&'a str),
    Network(Check<'a>),
}

impl Wait {
    /// What it waits for, if that is exactly one thing.
    pub fn dependency(&self) -> Option<Dependency<'_>> {
        let objects = [
            self.service.as_ref().map(|service| Dependency::Service(&service.name)),
            self.job.as_ref().map(|job| Dependency::Job(&job.name)),
        ];
        only(objects.into_iter().chain(self.network.given().map(Dependency::Network).map(Some)))
    }

    pub fn timeout(&self) -> u32 {
        self.timeout_seconds.unwrap_or(300)
    }

    pub fn on_timeout(&self) -> OnFailure {
        self.on_failure.unwrap_or(OnFailure::Fail)
    }
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = init_step_rules()))]
pub struct InitStep {
    /// The init container's name. This step replaces a step with the same name from a policy with lower precedence.
    #[schemars(length(max = 63), pattern(DNS_LABEL))]
    pub name: String,
    /// The name of a container in the Pod. The step copies its image, environment variables, volume mounts, resources
    /// and security context.
    #[schemars(length(max = 63), pattern(DNS_LABEL))]
    pub from: Option<String>,
    /// The image to run. It overrides the image of the `from` container.
    #[schemars(pattern(r"^\S+$"))]
    pub image: Option<String>,
    /// The program and its first arguments. The command is not run in a shell.
    #[schemars(length(min = 1))]
    pub command: Option<Vec<String>>,
    /// Additional arguments for the command.
    pub args: Option<Vec<String>>,
    /// Environment variables. They override variables with the same name that are copied from the `from` container.
    #[schemars(length(max = 128))]
    pub env: Option<Vec<EnvVar>>,
    /// When the step runs. EveryStart (the default) runs it whenever the Pod's init containers run. OncePerPod does not
    /// run it again when the Pod's sandbox is recreated. OncePerRevision runs it as one Job while a workload's new
    /// Pods wait at a scheduling gate.
    pub runs: Option<InitRuns>,
    /// Number of seconds after which the step times out. Default: 600.
    #[schemars(range(min = 1, max = MAX_SECONDS))]
    pub timeout_seconds: Option<u32>,
    /// Run the migration once for all workloads that the policy selects. The Job is made from one workload, and the
    /// new Pods of the other workloads wait until the migration of their release has succeeded.
    pub release: Option<Release>,
    /// Labels and annotations for the Pod of the migration's Job.
    pub job_pod: Option<JobPod>,
}

pub(super) fn step_rules() -> Vec<Value> {
    vec![
        cel(
            "has(self.from) || has(self.image)",
            "a step needs an image: set `from` to one of the Pod's containers, or set `image`",
        ),
        cel(
            "has(self.command) || has(self.args) || has(self.image)",
            "set `command`: without it the step would run the app itself",
        ),
        cel(
            "!(self.name in ['lifecycle-agent', 'lifecycle-install'])",
            "this name is reserved for the agent's container: choose another name",
        ),
    ]
}

fn init_step_rules() -> Vec<Value> {
    let own = vec![
        cel(
            "has(self.command) || !has(self.image) || (has(self.runs) && self.runs == 'OncePerRevision') \
             || (!has(self.timeoutSeconds) && (!has(self.runs) || self.runs == 'EveryStart'))",
            "set `command`: timeoutSeconds and OncePerPod need it, because the agent runs the command and the webhook \
             cannot read an image's entrypoint",
        ),
        cel(
            "!(has(self.release) || has(self.jobPod)) || (has(self.runs) && self.runs == 'OncePerRevision')",
            "release and jobPod are only for a migration: add `runs: OncePerRevision`, or remove them",
        ),
    ];
    [step_rules(), own].concat()
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct Release {
    /// The kind of the workload that the Job is made from: Deployment (the default), StatefulSet, DaemonSet, or another
    /// kind that owns ReplicaSets, such as Rollout.
    #[schemars(length(max = 63), extend("x-kubernetes-validations" = [cel(
        "self.matches('^[A-Z][A-Za-z0-9]*$') && !(self in ['Pod', 'Job', 'CronJob', 'ReplicationController'])",
        "use Deployment, StatefulSet, DaemonSet, or the kind of another owner of ReplicaSets, such as Rollout",
    )]))]
    pub kind: Option<String>,
    /// The name of that workload, in the Pod's namespace.
    #[schemars(length(max = 253), pattern(DNS_SUBDOMAIN))]
    pub deployment: String,
    /// The Pod label whose value names the release, such as app.kubernetes.io/version. A Pod's image from the same
    /// repository as the step's image is always a part of its release.
    #[schemars(length(max = 317), pattern(LABEL_KEY))]
    pub label: Option<String>,
}

fn own_keys() -> Value {
    json!([
        cel(&format!("self.all(key, key.matches('{LABEL_KEY}'))"), KEY_FIX),
        cel(
            &format!("self.all(key, !key.startsWith('{}/'))", names::GROUP),
            "keys that start with managed-lifecycle.dev/ are set by the operator: use another key",
        ),
    ])
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct JobPod {
    /// Labels, in addition to those of the workload that a NetworkPolicy selects. The Pod never becomes Ready, so it gets
    /// no traffic from a Service that selects these labels.
    #[schemars(extend("maxProperties" = 32, "x-kubernetes-validations" = own_keys()))]
    pub labels: Option<BTreeMap<String, LabelValue>>,
    /// Annotations. They override those that are copied from the workload's Pod template.
    #[schemars(extend("maxProperties" = 32, "x-kubernetes-validations" = own_keys()))]
    pub annotations: Option<BTreeMap<String, String>>,
}

impl InitStep {
    /// The release that the workload's Pods wait for, if they do not run this step themselves.
    pub fn followed_by(&self, workload: &Workload) -> Option<&Release> {
        self.release.as_ref().filter(|release| self.is_migration() && release.source() != *workload)
    }

    pub fn timeout(&self) -> u32 {
        self.timeout_seconds.unwrap_or(600)
    }

    pub fn is_migration(&self) -> bool {
        self.runs == Some(InitRuns::OncePerRevision)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub enum InitRuns {
    EveryStart,
    OncePerPod,
    OncePerRevision,
}

#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Sidecar {
    /// The container's exact name.
    #[schemars(length(max = 63), pattern(DNS_LABEL))]
    pub name: String,
    /// Whether later containers wait until this sidecar's readiness probe succeeds. Default: true. Set it to false if
    /// the sidecar cannot become ready without the app. Otherwise, the Pod never starts.
    pub wait_for_ready: Option<bool>,
}
