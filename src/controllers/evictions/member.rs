//! What a Pod's metadata says of its eviction, and the writes that change that.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use lifecycle_engine::{
    base::{moment::Moment, names},
    k8s::workload::owner,
    policy::PolicySet,
    stored::eviction::{Phase, REPLACEMENT, Request},
};
use serde_json::{Value, json};

use crate::{
    cluster::{Caches, Pod},
    runtime::write::{Subject, Write},
};

/// By the current policies. `None` if they do not ask for the Pod to be replaced first.
pub fn timeout_of(caches: &Caches, pod: &Pod) -> Option<u32> {
    caches.matched(&pod.workload_key(), pod.labels(), PolicySet::for_new_pod).replace_timeout()
}

impl Pod {
    pub(super) fn ready_since(&self) -> Option<Moment> {
        self.status.true_since("Ready").filter(|_| self.is_live())
    }

    pub(super) fn is_labelled(&self) -> bool {
        self.labels().contains_key(names::EVICTION)
    }

    /// `None` unless an eviction of it is waiting.
    pub(super) fn phase(&self) -> Option<Phase> {
        let label = self.labels().get(names::EVICTION).filter(|label| *label != REPLACEMENT)?;
        Some(Phase::parse(label).unwrap_or(Phase::TimedOut))
    }

    pub(super) fn request(&self, now: Moment) -> Request {
        Request::read(self.annotation(names::EVICTION_REQUEST), now)
    }

    /// An earlier eviction that timed out, after which the Pod stayed.
    pub(super) fn timed_out_request(&self, now: Moment) -> Option<Request> {
        (self.phase().is_none() && self.annotation(names::EVICTION_REQUEST).is_some()).then(|| self.request(now))
    }

    /// The Deployment that controls an extra Pod: a replacement, or a waiting Pod that an earlier version of the
    /// operator took from its ReplicaSet.
    pub(super) fn holder(&self) -> Option<&OwnerReference> {
        owner::controller(&self.metadata).filter(|it| is_apps(it, "Deployment") && self.is_labelled())
    }

    pub(super) fn replaces(&self, other: &Self) -> bool {
        let uid = self.annotation(names::REPLACES);
        self.holder().is_some() && uid.is_some() && uid == other.metadata.uid.as_deref()
    }

    /// The ReplicaSet of its template. The garbage collector removes this reference when the ReplicaSet is deleted.
    pub(super) fn replica_set(&self) -> Option<&OwnerReference> {
        owner::creator(&self.metadata).filter(|it| is_apps(it, "ReplicaSet"))
    }

    fn patch(&self, metadata: &Value) -> Write {
        Subject::of(self).strategic_merge(json!({"metadata": metadata}))
    }

    pub(super) fn begin_waiting(&self, request: Request) -> Write {
        self.patch(&json!({
            "labels": {names::EVICTION: Phase::Replacing.as_str()},
            "annotations": {names::EVICTION_REQUEST: json!(request).to_string()},
        }))
    }

    pub(super) fn set_phase(&self, phase: Phase) -> Write {
        self.patch(&json!({"labels": {names::EVICTION: phase.as_str()}}))
    }

    pub(super) fn stop_waiting(&self, keeps_request: bool) -> Write {
        let mut annotations = json!({names::REPLACES: null});
        if !keeps_request {
            annotations[names::EVICTION_REQUEST] = Value::Null;
        }
        self.patch(&json!({"labels": {names::EVICTION: null}, "annotations": annotations}))
    }

    /// Makes its ReplicaSet the controller of an extra Pod. An eviction of it goes on waiting.
    pub(super) fn hand_over(&self) -> Write {
        self.patch(&self.handed_over())
    }

    /// Has its ReplicaSet delete it, as the Pod that it has too many.
    pub(super) fn hand_over_as_surplus(&self) -> Write {
        let mut metadata = self.handed_over();
        metadata["annotations"][names::DELETION_COST] = (-i32::MAX).to_string().into();
        self.patch(&metadata)
    }

    pub(super) fn handed_over(&self) -> Value {
        let mut metadata = json!({"annotations": {names::REPLACES: null}});
        if self.phase().is_none() {
            metadata["labels"] = json!({names::EVICTION: null});
        }
        if let Some((holder, replica_set)) = self.holder().zip(self.replica_set()) {
            metadata["ownerReferences"] =
                json!([{"uid": holder.uid, "$patch": "delete"}, {"uid": replica_set.uid, "controller": true}]);
        }
        metadata
    }

    /// Deletes an extra Pod, as a ReplicaSet does with one that it has too many. Its preStop hook runs.
    pub(super) fn discard(&self) -> Write {
        Subject::of(self).delete()
    }
}

/// Anyone who creates an object can write its references, so the name is checked before it goes into a request.
fn is_apps(reference: &OwnerReference, kind: &str) -> bool {
    reference.api_version == "apps/v1" && reference.kind == kind && owner::is_object_name(&reference.name)
}
