//! The ReplicaSet and Deployment behind a Pod. Anyone can write an owner reference, so each link is checked.

use std::fmt::Debug;

use k8s_openapi::{
    NamespaceResourceScope,
    api::apps::v1::{Deployment, ReplicaSet},
    apimachinery::pkg::apis::meta::v1::{LabelSelector, OwnerReference},
};
use kube::{
    Api, Client, Resource,
    api::ObjectMeta,
    core::{Selector, SelectorExt},
};
use lifecycle_engine::{
    pod::Labels,
    workload::owner::{controller, is_object_name},
};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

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
        let Some(set) = fetch::<RawReplicaSet>(client, namespace, owner).await? else { return Ok(None) };
        let Some(parent) = controller(&set.metadata).filter(|parent| parent.kind == "Deployment") else {
            return Ok(None);
        };
        let Some(deployment) = fetch(client, namespace, parent).await? else { return Ok(None) };
        let RawSpec { replicas, selector, template } = set.spec;
        Ok(Some(Self { deployment, template, is_wanted: replicas > 0, selector: selector.try_into()? }))
    }

    pub fn selects(&self, pod: &Labels) -> bool {
        self.selector.matches(pod)
    }
}

/// The very object that is referred to, unless it is on its way out.
async fn fetch<K>(client: &Client, namespace: &str, reference: &OwnerReference) -> kube::Result<Option<K>>
where
    K: Resource<Scope = NamespaceResourceScope, DynamicType = ()> + Clone + DeserializeOwned + Debug,
{
    if !is_object_name(&reference.name) {
        return Ok(None);
    }
    let object = Api::<K>::namespaced(client.clone(), namespace).get_opt(&reference.name).await?;
    Ok(object.filter(|it| it.meta().uid.as_ref() == Some(&reference.uid) && it.meta().deletion_timestamp.is_none()))
}
