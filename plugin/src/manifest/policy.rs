//! Recognizes and decodes policies.

use anyhow::Result;
use lifecycle_engine::{
    api::ClusterPolicySpec,
    base::names,
    policy::{Policy, PolicyId},
};
use serde::Deserialize;
use serde_json::Value;

use crate::manifest;

/// Also true if its kind or apiVersion has a typo, so that it is not mistaken for some other kind.
pub fn is_policy(object: &Value) -> bool {
    let kind = object["kind"].as_str().unwrap_or_default();
    let in_policy_group = object["apiVersion"].as_str().is_some_and(|version| manifest::group(version) == names::GROUP);
    kind.ends_with("ManagedLifecycle") || (in_policy_group && kind != "LifecycleReport")
}

fn id_of(object: &Value) -> PolicyId {
    let namespace = object["metadata"]["namespace"].as_str().filter(|_| object["kind"] == "ManagedLifecycle");
    PolicyId { namespace: namespace.map(str::to_owned), name: manifest::name(object).to_owned() }
}

/// From a cluster, where a newer version may have written it.
pub fn decode_policy(mut object: Value) -> Result<Policy> {
    Ok(Policy::read(id_of(&object), object["spec"].take())?)
}

/// One that has passed this version's schema. Looking for unknown parts would derive that schema, which is slow.
pub fn decode_valid_policy(object: &Value) -> Result<Policy> {
    let ClusterPolicySpec { namespace_selector, policy } = ClusterPolicySpec::deserialize(&object["spec"])?;
    Ok(Policy::new(id_of(object), policy, namespace_selector.as_ref())?)
}
