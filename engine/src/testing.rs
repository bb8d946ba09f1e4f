//! Shorthand for unit tests: policies and Pods written as YAML.

use serde_json::Value;

use crate::{
    admission::{self, Context, Decision},
    api::PolicySpec,
    k8s::{network_policy::NetworkPolicy, pod::Labels, service::Service},
    mutate::{Budgets, Environment, Settings},
    policy::{Policy, PolicySet},
};

pub const NAMESPACE: &str = "shop";

pub fn yaml(text: &str) -> Value {
    serde_saphyr::from_str(text).unwrap()
}

/// A policy that selects every Pod unless its spec says otherwise. `id` is `shop/NAME`, or `NAME` for a cluster policy.
pub fn policy(id: &str, mut spec: Value) -> Policy {
    if spec["selector"].is_null() {
        spec["selector"] = serde_json::json!({});
    }
    Policy::new(id.into(), serde_json::from_value::<PolicySpec>(spec).unwrap(), None).unwrap()
}

/// An installation with some policies, deciding on the Pods of a Deployment in [`NAMESPACE`].
pub struct Cluster {
    pub policies: PolicySet,
    pub settings: Settings,
    pub learned: Budgets,
    pub kind: &'static str,
    pub environment: Environment,
    pub services: Vec<Service>,
    pub network_policies: Vec<NetworkPolicy>,
    pub namespace_labels: Labels,
}

impl Cluster {
    pub fn new(policies: &[(&str, &str)]) -> Self {
        Self::of(policies.iter().map(|(id, spec)| policy(id, yaml(spec))))
    }

    pub fn of(policies: impl IntoIterator<Item = Policy>) -> Self {
        let mut set = PolicySet::new("managed-lifecycle");
        set.extend(policies);
        Self {
            policies: set,
            settings: Settings::default(),
            learned: Budgets::new(),
            kind: "Deployment",
            environment: Environment::default(),
            services: Vec::new(),
            network_policies: Vec::new(),
            namespace_labels: Labels::new(),
        }
    }

    pub fn context(&self) -> Context<'_> {
        Context {
            policies: &self.policies,
            settings: &self.settings,
            namespace: NAMESPACE,
            namespace_labels: &self.namespace_labels,
            kind: self.kind,
            learned: &self.learned,
            services: &self.services,
            network_policies: &self.network_policies,
        }
    }

    pub fn decide(&self, pod: &Value) -> Decision {
        admission::decide(pod, self.context(), self.environment).unwrap()
    }
}
