//! The ReplicaSet and Deployment behind a Pod. Anyone can write an owner reference, so each link is checked.

use k8s_openapi::{
    api::apps::v1::{Deployment, ReplicaSet},
    apimachinery::pkg::apis::meta::v1::{LabelSelector, OwnerReference},
};
use kube::{
    Api, Client, Resource,
    api::ObjectMeta,
    core::{Selector, SelectorExt},
};
use serde::Deserialize;
use serde_json::Value;

use super::views::controller;
use crate::pod::Labels;

/// Its template stays raw, so that the Job's Pod keeps fields newer than this build.
#[derive(Clone, Debug, Deserialize, Resource)]
#[resource(inherit = ReplicaSet)]
struct RawReplicaSet {
    metadata: ObjectMeta,
    spec: RawSpec,
}

#[derive(Clone, Debug, Deserialize)]
struct RawSpec {
    replicas: i32,
    selector: LabelSelector,
    template: Value,
}

#[derive(Debug)]
pub struct Revision {
    pub deployment: Deployment,
    pub template: Value,
    /// Whether the ReplicaSet is meant to have any Pod.
    pub is_wanted: bool,
    selector: Selector,
}

impl Revision {
    /// `None` unless the owner is a ReplicaSet that exists with that UID, and likewise its Deployment.
    pub async fn verified(client: &Client, namespace: &str, owner: &OwnerReference) -> anyhow::Result<Option<Self>> {
        let set = Api::<RawReplicaSet>::namespaced(client.clone(), namespace).get_opt(&owner.name).await?;
        let Some(set) = set.filter(|set| is(owner, &set.metadata)) else { return Ok(None) };
        let Some(parent) = controller(&set.metadata).filter(|parent| parent.kind == "Deployment") else {
            return Ok(None);
        };
        let deployment = Api::<Deployment>::namespaced(client.clone(), namespace).get_opt(&parent.name).await?;
        let Some(deployment) = deployment.filter(|deployment| is(parent, &deployment.metadata)) else {
            return Ok(None);
        };
        let RawSpec { replicas, selector, template } = set.spec;
        Ok(Some(Self { deployment, template, is_wanted: replicas > 0, selector: selector.try_into()? }))
    }

    pub fn selects(&self, pod: &Labels) -> bool {
        self.selector.matches(pod)
    }
}

fn is(reference: &OwnerReference, object: &ObjectMeta) -> bool {
    object.uid.as_ref() == Some(&reference.uid) && object.deletion_timestamp.is_none()
}
