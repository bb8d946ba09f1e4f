//! The relay in front of a container's ports.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::validation::{DNS_LABEL, MAX_SECONDS};
use crate::k8s::cpu::Cpu;

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Relay {
    /// The names of the container's ports that go through the relay. Default: those that a Service targets by name,
    /// except ports for monitoring. [] disables the relay of a policy with lower precedence.
    #[schemars(length(max = 16), inner(length(max = 15), regex(pattern = DNS_LABEL)), extend("x-kubernetes-list-type" = "set"))]
    pub ports: Option<Vec<String>>,
    /// The relay's own port numbers start here: one for each port, and then one for the kubelet. A number that the Pod
    /// declares is skipped. Default: 15880.
    #[schemars(range(min = 1024, max = 65000))]
    pub first_port: Option<u16>,
    /// After the preStop sleep, the longest time that the relay holds back the app's stop signal. The grace period is
    /// increased by this time. Default: 30.
    #[schemars(range(min = 1, max = MAX_SECONDS))]
    pub timeout_seconds: Option<u32>,
    /// The CPU and memory of the relay's container. By default it has small values, of the kinds that the app has.
    pub resources: Option<RelayResources>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct RelayResources {
    /// What the scheduler reserves.
    pub requests: Option<Amounts>,
    /// The most that the relay may use.
    pub limits: Option<Amounts>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct Amounts {
    /// Such as 1 or 250m.
    pub cpu: Option<Cpu>,
    /// Such as 128Mi or 1Gi.
    #[schemars(regex(pattern = "^[1-9][0-9]{0,5}[MG]i?$"))]
    pub memory: Option<String>,
}

impl Relay {
    pub fn first_port(&self) -> u16 {
        self.first_port.unwrap_or(15_880)
    }

    pub fn timeout(&self) -> u32 {
        self.timeout_seconds.unwrap_or(30)
    }

    /// Each field comes from this one if it is set.
    #[must_use]
    pub fn over(&self, weaker: Self) -> Self {
        Self {
            ports: self.ports.clone().or(weaker.ports),
            first_port: self.first_port.or(weaker.first_port),
            timeout_seconds: self.timeout_seconds.or(weaker.timeout_seconds),
            resources: self.resources.clone().or(weaker.resources),
        }
    }
}
