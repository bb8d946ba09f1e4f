//! The little that is read of a Deployment's Pod, and the patches that detach and return it.

use k8s_openapi::{
    api::core::v1::Pod,
    apimachinery::pkg::apis::meta::v1::{ObjectMeta, OwnerReference},
};
use kube::{Resource, ResourceExt};
use lifecycle_engine::{
    eviction::{Phase, Request},
    moment::Moment,
    names,
    pod::Labels,
    status::PodStatus,
    workload::{Workload, owner},
};
use serde::Deserialize;
use serde_json::{Value, json};

#[derive(Clone, Debug, Default, Deserialize, Resource)]
#[resource(inherit = Pod)]
#[serde(default)]
pub struct Member {
    pub metadata: ObjectMeta,
    pub status: PodStatus,
}

impl Member {
    pub fn name(&self) -> &str {
        self.metadata.name.as_deref().unwrap_or_default()
    }

    pub fn namespace(&self) -> &str {
        self.metadata.namespace.as_deref().unwrap_or_default()
    }

    pub fn labels(&self) -> &Labels {
        ResourceExt::labels(self)
    }

    pub fn created(&self) -> Moment {
        self.metadata.creation_timestamp.as_ref().map(Moment::from).unwrap_or_default()
    }

    pub fn workload(&self) -> Workload {
        match owner::controller(&self.metadata) {
            Some(owner) => Workload::of_controller(&owner.kind, &owner.name, self.labels()),
            None => Workload::new("Pod", self.name()),
        }
    }

    pub fn is_deleted(&self) -> bool {
        self.metadata.deletion_timestamp.is_some()
    }

    pub fn ready_since(&self) -> Option<Moment> {
        self.status.true_since("Ready").filter(|_| !self.is_deleted() && !self.status.has_ended())
    }

    pub fn phase(&self) -> Option<Phase> {
        self.labels().get(names::EVICTION).map(|label| Phase::parse(label).unwrap_or(Phase::TimedOut))
    }

    pub fn request(&self, now: Moment) -> Request {
        Request::read(self.annotations().get(names::EVICTION_REQUEST).map(String::as_str), now)
    }

    /// The Deployment that controls the Pod while it is detached.
    pub fn holder(&self) -> Option<&OwnerReference> {
        owner::controller(&self.metadata).filter(|it| is_apps(it, "Deployment"))
    }

    /// The ReplicaSet that made the Pod. The garbage collector removes this reference when the ReplicaSet is deleted.
    pub fn replica_set(&self) -> Option<&OwnerReference> {
        owner::creator(&self.metadata).filter(|it| is_apps(it, "ReplicaSet"))
    }

    /// A strategic merge patch, like the others. It fails if the Pod has changed since it was read.
    pub fn detach(&self, deployment: &OwnerReference, request: Request) -> Value {
        // Blocking the Deployment's deletion would need a right to its finalizers.
        let holder = OwnerReference { controller: Some(true), block_owner_deletion: None, ..deployment.clone() };
        json!({"metadata": {
            "resourceVersion": self.metadata.resource_version,
            "labels": {names::EVICTION: Phase::Replacing.as_str()},
            "annotations": {names::EVICTION_REQUEST: json!(request).to_string()},
            "ownerReferences": [{"uid": self.replica_set().map(|it| &it.uid), "controller": false}, holder],
        }})
    }

    pub fn set_phase(&self, phase: Phase) -> Value {
        json!({"metadata": {"uid": self.metadata.uid, "labels": {names::EVICTION: phase.as_str()}}})
    }

    /// Undoes [`Self::detach`]. A Pod that only has our label, as a restored one may, loses just that.
    pub fn attach(&self) -> Value {
        let mut patch = json!({"metadata": {
            "uid": self.metadata.uid,
            "labels": {names::EVICTION: null},
            "annotations": {names::EVICTION_REQUEST: null},
        }});
        if let Some((holder, replica_set)) = self.holder().zip(self.replica_set()) {
            patch["metadata"]["ownerReferences"] =
                json!([{"uid": holder.uid, "$patch": "delete"}, {"uid": replica_set.uid, "controller": true}]);
        }
        patch
    }

    /// Makes this the Pod that its ReplicaSet deletes when it has one too many.
    pub fn mark_as_surplus(&self) -> Value {
        let cost = json!({"controller.kubernetes.io/pod-deletion-cost": (-i32::MAX).to_string()});
        json!({"metadata": {"uid": self.metadata.uid, "annotations": cost}})
    }
}

/// Anyone who creates an object can write its references, so the name is checked before it goes into a request.
pub fn is_apps(reference: &OwnerReference, kind: &str) -> bool {
    reference.api_version == "apps/v1" && reference.kind == kind && owner::is_object_name(&reference.name)
}
