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
    /// The TCP ports of each ingress rule that names any.
    rules: Vec<Vec<Ports>>,
}

#[derive(Clone, Debug, PartialEq)]
enum Ports {
    Named(String),
    Numbered { first: u64, last: u64 },
}

impl NetworkPolicy {
    /// `None` if it treats all ports alike.
    pub fn of(name: &str, spec: &Value) -> Option<Self> {
        let ports = |port: &Value| match (port["port"].as_str(), port["port"].as_u64()) {
            (Some(name), _) => Ports::Named(name.to_owned()),
            (_, Some(first)) => Ports::Numbered { first, last: port["endPort"].as_u64().unwrap_or(first) },
            _ => Ports::Numbered { first: 0, last: u64::MAX },
        };
        let rule = |rule: &Value| items(&rule["ports"]).iter().filter(|it| is_tcp(it)).map(ports).collect::<Vec<_>>();
        let rules: Vec<_> = items(&spec["ingress"]).iter().map(rule).filter(|ports| !ports.is_empty()).collect();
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
        let admits = |rule, number| has_name(rule, name) || has_number(rule, number);
        self.rules.iter().any(|rule| admits(rule, one) && !admits(rule, other))
    }

    /// Whether a rule admits its clients to this number only while the name stands for it.
    pub fn admits_only_by_name(&self, name: &str, number: u16) -> bool {
        self.rules.iter().any(|rule| has_name(rule, name) && !has_number(rule, number))
    }
}

fn has_name(rule: &[Ports], name: &str) -> bool {
    rule.iter().any(|ports| matches!(ports, Ports::Named(own) if own == name))
}

fn has_number(rule: &[Ports], number: u16) -> bool {
    rule.iter()
        .any(|ports| matches!(ports, Ports::Numbered { first, last } if (*first..=*last).contains(&number.into())))
}
