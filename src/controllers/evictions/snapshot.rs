//! Reads one Deployment with its Pods, and the ReplicaSets of those that have to do with an eviction.

use std::collections::BTreeSet;

use k8s_openapi::{
    api::apps::v1::{Deployment, ReplicaSet},
    apimachinery::pkg::apis::meta::v1::{LabelSelector, OwnerReference},
};
use kube::{
    Api, Client, Resource,
    api::{GetParams, ListParams},
    core::Selector,
};
use lifecycle_engine::{
    base::moment::Moment,
    k8s::{
        pod,
        workload::{owner, strategy},
    },
};
use serde::Deserialize;

use super::decide::{Scene, Wanted};
use crate::cluster::{Pod, WorkloadKey, raw::Raw};

/// Turns "not found" into `None`.
fn found<T>(result: kube::Result<T>) -> kube::Result<Option<T>> {
    match result {
        Err(kube::Error::Api(status)) if status.is_not_found() => Ok(None),
        other => other.map(Some),
    }
}

#[derive(Clone, Copy)]
pub enum Source {
    /// The API server's cache, which is cheap enough for every attempt at an eviction.
    Cache,
    Storage,
}

#[derive(Default)]
pub struct Snapshot {
    /// Unless it is being deleted.
    deployment: Option<Raw<Deployment>>,
    pods: Vec<Pod>,
    /// Only those that the Deployment controls, and that want Pods.
    replica_sets: Vec<Raw<ReplicaSet>>,
}

impl Snapshot {
    /// The Pods in `named` are read even if the Deployment does not select them.
    pub async fn read(client: &Client, key: &WorkloadKey, named: &[String], source: Source) -> anyhow::Result<Self> {
        let (get, list) = match source {
            Source::Cache => (GetParams::any(), ListParams::default().match_any()),
            Source::Storage => (GetParams::default(), ListParams::default()),
        };
        let WorkloadKey { namespace, workload } = key;
        let pods = Api::<Pod>::namespaced(client.clone(), namespace);
        let mut seen = Self::default();
        if workload.kind == "Deployment" && owner::is_object_name(&workload.name) {
            let api = Api::<Raw<Deployment>>::namespaced(client.clone(), namespace);
            let deployment = found(api.get_with(&workload.name, &get).await)?;
            seen.deployment = deployment.filter(|it| it.metadata.deletion_timestamp.is_none());
        }
        if let Some(Raw { spec, .. }) = &seen.deployment {
            let selector = Selector::try_from(LabelSelector::deserialize(&spec["selector"])?)?;
            seen.pods = pods.list(&list.labels_from(&selector)).await?.items;
            // Selectors can overlap.
            seen.pods.retain(|pod| pod.workload() == *workload);
        }
        for name in named {
            if seen.pods.iter().all(|pod| pod.name() != name) {
                seen.pods.extend(found(pods.get_with(name, &get).await)?);
            }
        }
        let Some(parent) = seen.reference() else { return Ok(seen) };
        let concerned = seen.pods.iter().filter(|pod| pod.is_labelled() || named.iter().any(|it| it == pod.name()));
        let owners: BTreeSet<_> = concerned.filter_map(Pod::replica_set).map(|owner| owner.name.clone()).collect();
        let replica_sets = Api::<Raw<ReplicaSet>>::namespaced(client.clone(), namespace);
        for name in owners {
            let is_active = |it: &Raw<ReplicaSet>| {
                let is_own = owner::controller(&it.metadata).is_some_and(|owner| owner.uid == parent.uid);
                is_own && it.spec["replicas"] != 0 && it.metadata.deletion_timestamp.is_none()
            };
            seen.replica_sets.extend(found(replica_sets.get_with(&name, &get).await)?.filter(is_active));
        }
        Ok(seen)
    }

    pub fn deployment(&self) -> Option<&Raw<Deployment>> {
        self.deployment.as_ref()
    }

    /// To the Deployment.
    pub fn reference(&self) -> Option<OwnerReference> {
        self.deployment.as_ref()?.owner_ref(&())
    }

    pub fn replica_set_of(&self, pod: &Pod) -> Option<&Raw<ReplicaSet>> {
        let uid = &pod.replica_set()?.uid;
        self.replica_sets.iter().find(|it| it.metadata.uid.as_ref() == Some(uid))
    }

    pub fn scene(&self, now: Moment) -> Scene<'_> {
        let wanted = self.deployment.as_ref().map(|Raw { spec, .. }| {
            let number = |field: &str| pod::seconds(&spec[field]).unwrap_or(0);
            Wanted {
                replicas: number("replicas"),
                min_ready_seconds: number("minReadySeconds"),
                max_surge: strategy::max_surge(spec),
                max_unavailable: strategy::max_unavailable(spec),
            }
        });
        let active_replica_sets = self.replica_sets.iter().filter_map(|it| it.metadata.uid.as_deref()).collect();
        Scene { wanted, pods: &self.pods, active_replica_sets, held_until: [].into(), now }
    }
}
