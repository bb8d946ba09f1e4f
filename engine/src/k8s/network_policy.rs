//! A NetworkPolicy, as far as it tells a Pod's ports apart.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube_core::{Selector, SelectorExt};
use serde::Deserialize;
use serde_json::Value;

use super::{
    pod::{Labels, items},
    service::is_tcp,
};

#[derive(Clone, Debug, PartialEq)]
pub struct NetworkPolicy {
    pub name: String,
    selector: Selector,
    /// The TCP ports of each ingress rule that has a number among them.
    rules: Vec<Vec<Ports>>,
}

#[derive(Clone, Debug, PartialEq)]
enum Ports {
    Named(String),
    Numbered { first: u64, last: u64 },
}

impl NetworkPolicy {
    /// `None` if it would treat a port the same under any number.
    pub fn of(name: &str, spec: &Value) -> Option<Self> {
        let ports = |port: &Value| match (port["port"].as_str(), port["port"].as_u64()) {
            (Some(name), _) => Ports::Named(name.to_owned()),
            (_, Some(first)) => Ports::Numbered { first, last: port["endPort"].as_u64().unwrap_or(first) },
            _ => Ports::Numbered { first: 0, last: u64::MAX },
        };
        let rule = |rule: &Value| items(&rule["ports"]).iter().filter(|it| is_tcp(it)).map(ports).collect::<Vec<_>>();
        let has_number = |rule: &Vec<Ports>| rule.iter().any(|it| matches!(it, Ports::Numbered { .. }));
        let rules: Vec<_> = items(&spec["ingress"]).iter().map(rule).filter(has_number).collect();
        let types = items(&spec["policyTypes"]);
        if rules.is_empty() || !(types.is_empty() || types.iter().any(|it| it == "Ingress")) {
            return None;
        }
        let selector = Option::<LabelSelector>::deserialize(&spec["podSelector"]).ok()?.unwrap_or_default();
        Some(Self { name: name.to_owned(), selector: selector.try_into().ok()?, rules })
    }

    pub fn selects(&self, labels: &Labels) -> bool {
        self.selector.matches(labels)
    }

    /// Whether a rule admits its clients to the named port under the number `one`, and not under `other`.
    pub fn admits_only(&self, name: &str, one: u16, other: u16) -> bool {
        let admits = |rule: &[Ports], number: u16| {
            rule.iter().any(|ports| match ports {
                Ports::Named(own) => own == name,
                Ports::Numbered { first, last } => (*first..=*last).contains(&number.into()),
            })
        };
        self.rules.iter().any(|rule| admits(rule, one) && !admits(rule, other))
    }
}
