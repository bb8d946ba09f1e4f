//! The steps that run after a rollout.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::{
    env::EnvVar,
    init::{InitRuns, InitStep, JobPod, Release, step_rules},
    validation::{DNS_LABEL, MAX_SECONDS},
};

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = step_rules()))]
pub struct AfterStep {
    /// The name of the Job's container. This step replaces a step with the same name from a policy with lower precedence.
    #[schemars(length(max = 63), pattern(DNS_LABEL))]
    pub name: String,
    /// The name of a container in the workload's Pods. The step copies its image, environment variables, volume mounts,
    /// resources and security context.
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
    /// Number of seconds after which the step times out. Default: 600.
    #[schemars(range(min = 1, max = MAX_SECONDS))]
    pub timeout_seconds: Option<u32>,
    /// Run the step once for all workloads that the policy selects, when all of them have rolled out. Default: the
    /// release of the policy's first migration that has one. With none, the step runs for each workload.
    pub release: Option<Release>,
    /// Labels and annotations for the Pod of the step's Job.
    pub job_pod: Option<JobPod>,
}

impl AfterStep {
    /// Its Job is made like a migration's.
    pub(crate) fn as_migration(&self, default_release: Option<&Release>) -> InitStep {
        let Self { name, from, image, command, args, env, timeout_seconds, release, job_pod } = self.clone();
        let (runs, release) = (Some(InitRuns::OncePerRevision), release.or_else(|| default_release.cloned()));
        InitStep { name, from, image, command, args, env, runs, timeout_seconds, release, job_pod }
    }
}
