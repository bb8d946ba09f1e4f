//! What happens before a Pod's containers start.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::{Check, Checks, DNS_LABEL, DNS_SUBDOMAIN, EnvVar, MAX_SECONDS, OnFailure, cel, exactly_one, only};

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Init {
    /// What must be there before the Pod starts. All are awaited at once.
    #[schemars(length(max = 32))]
    pub wait_for: Option<Vec<Wait>>,
    /// Init containers to add, after the Pod's own and its sidecars.
    #[schemars(length(max = 16), extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub steps: Option<Vec<InitStep>>,
    /// Ordinary containers to turn into native sidecars, which start first, stop last and let Jobs finish.
    #[schemars(length(max = 16), extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub sidecars: Option<Vec<Sidecar>>,
    /// Init containers, sidecars and steps that must start in this order; "waitFor" stands for the network waits.
    /// Each moves earlier only as far as needed, and absent names are ignored.
    #[schemars(length(max = 64), inner(length(min = 1, max = 63)), extend("x-kubernetes-list-type" = "set"))]
    pub order: Option<Vec<String>>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(description = "One thing to wait for.", extend("x-kubernetes-validations" = [exactly_one(
    &[&["service", "job"], Checks::KEYS].concat(),
    "each dependency needs an entry of its own, starting with a dash",
)]))]
pub struct Wait {
    /// Until this Service has a ready endpoint. The Pod waits at a scheduling gate.
    pub service: Option<ObjectName>,
    /// Until this Job is Complete. The Pod waits at a scheduling gate.
    pub job: Option<ObjectName>,
    #[serde(flatten)]
    pub network: Checks,
    /// How long to wait. Default: 300.
    #[schemars(range(min = 1, max = MAX_SECONDS))]
    pub timeout_seconds: Option<u32>,
    /// At the timeout, Continue starts the Pod anyway. Fail (the default) reports it and keeps the Pod from starting.
    pub on_failure: Option<OnFailure>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct ObjectName {
    /// Its name, in the Pod's namespace.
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
#[schemars(extend("x-kubernetes-validations" = [
    cel("has(self.from) || has(self.image)", "a step needs an image: set `from` to one of the Pod's containers, or set `image`"),
    cel("has(self.command) || has(self.args) || has(self.image)", "set `command`: without it the step would run the app itself"),
    cel(
        "has(self.command) || !has(self.image) || (has(self.runs) && self.runs == 'OncePerRevision') \
         || (!has(self.timeoutSeconds) && (!has(self.runs) || self.runs == 'EveryStart'))",
        "set `command`: timeoutSeconds and OncePerPod wrap the command, and an image's entrypoint is unknown at admission",
    ),
    cel("!(self.name in ['lifecycle-agent', 'lifecycle-install'])", "this name is taken by the agent's container: choose another"),
]))]
pub struct InitStep {
    /// The init container's name. A step takes the place of a weaker policy's step with the same name.
    #[schemars(length(max = 63), pattern(DNS_LABEL))]
    pub name: String,
    /// The container whose image, environment, mounts, resources and security context the step borrows.
    #[schemars(length(max = 63), pattern(DNS_LABEL))]
    pub from: Option<String>,
    /// The image, in place of the borrowed one.
    #[schemars(pattern(r"^\S+$"))]
    pub image: Option<String>,
    /// The program and its first arguments. No shell is involved.
    #[schemars(length(min = 1))]
    pub command: Option<Vec<String>>,
    /// Further arguments.
    pub args: Option<Vec<String>>,
    /// Environment variables, which take the place of borrowed ones with the same name.
    #[schemars(length(max = 128))]
    pub env: Option<Vec<EnvVar>>,
    /// EveryStart (the default); OncePerPod, which is not repeated when the Pod's sandbox is made again; or
    /// OncePerRevision, which runs as one Job while a Deployment's new Pods wait at a scheduling gate.
    pub runs: Option<InitRuns>,
    /// The step's deadline. Default: 600.
    #[schemars(range(min = 1, max = MAX_SECONDS))]
    pub timeout_seconds: Option<u32>,
}

impl InitStep {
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
    /// Hold later containers until this one's readiness check passes. Default: true. Set it to false where its
    /// readiness needs the app, or the Pod never starts.
    pub wait_for_ready: Option<bool>,
}
