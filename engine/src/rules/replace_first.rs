//! Why a Pod cannot be replaced before its eviction.

use std::fmt;

use serde_json::Value;

use super::finding::Finding;
use crate::{
    base::names::TEMPLATE_HASH,
    k8s::{pod, service::Service},
    mutate::Settings,
};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Obstacle {
    Disabled,
    /// With the kind of the workload.
    NotDeployment(String),
    Recreate,
    NoSurge,
    /// With the name of a claim that only one node or Pod can mount.
    Claim(String),
    /// With the name of a Service that sends requests to one revision. The Deployment's other Pods may be of another.
    Service(String),
}

impl Obstacle {
    /// What admission can tell.
    pub fn of_pod(pod: &Value, kind: &str, services: &[Service], settings: &Settings) -> Option<Self> {
        if !settings.evictions {
            return Some(Self::Disabled);
        }
        if kind != "Deployment" {
            return Some(Self::NotDeployment(kind.to_owned()));
        }
        let pinned = services.iter().find(|it| it.selector.contains_key(TEMPLATE_HASH) && it.selects(pod));
        pinned.map(|service| Self::Service(service.name.clone()))
    }

    /// From a Deployment's `spec.strategy`.
    pub fn of_strategy(strategy: &Value) -> Option<Self> {
        if strategy["type"] == "Recreate" {
            return Some(Self::Recreate);
        }
        let surge = &strategy["rollingUpdate"]["maxSurge"];
        (*surge == 0 || surge == "0%").then_some(Self::NoSurge)
    }

    /// `spec_of` gives the spec of one of the Pod's [`claims`], if it is known.
    pub fn of_claims<'a>(pod: &Value, spec_of: impl Fn(&str) -> Option<&'a Value>) -> Option<Self> {
        claim_volumes(pod).find_map(|(name, volume)| {
            let modes = pod::items(&spec_of(name)?["accessModes"]);
            let has = |mode: &str| modes.iter().any(|it| it == mode);
            let is_shared = has("ReadWriteMany") || (has("ReadOnlyMany") && volume["readOnly"] == true);
            ((has("ReadWriteOnce") || has("ReadWriteOncePod")) && !is_shared).then(|| Self::Claim(name.to_owned()))
        })
    }

    pub fn finding(&self) -> Finding {
        Finding::not_applied(self.to_string())
    }
}

/// The PersistentVolumeClaims that a replacement would mount too. An ephemeral volume's claim is the Pod's own.
pub fn claims(pod: &Value) -> impl Iterator<Item = &str> {
    claim_volumes(pod).map(|(name, _)| name)
}

fn claim_volumes(pod: &Value) -> impl Iterator<Item = (&str, &Value)> {
    let sources = pod::items(&pod["spec"]["volumes"]).iter().map(|volume| &volume["persistentVolumeClaim"]);
    sources.filter_map(|source| Some((source["claimName"].as_str()?, source)))
}

impl fmt::Display for Obstacle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("eviction: ReplaceFirst is skipped, because ")?;
        match self {
            Self::Disabled => f.write_str("the chart value evictions.enabled is false"),
            Self::NotDeployment(kind) => write!(f, "the workload is a {kind}, not a Deployment"),
            Self::Recreate => f.write_str("the Deployment's strategy is Recreate, so two Pods may not run at once"),
            Self::NoSurge => f.write_str("the Deployment has maxSurge: 0, so no extra Pod may run"),
            Self::Claim(name) => {
                write!(f, "the claim {name} is ReadWriteOnce or ReadWriteOncePod, so a second Pod may not mount it")
            }
            Self::Service(name) => {
                write!(f, "Service {name} selects on {TEMPLATE_HASH}, so it may not select the replacement")
            }
        }
    }
}
