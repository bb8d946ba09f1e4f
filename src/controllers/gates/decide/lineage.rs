//! A workload and its revisions, whatever its kind. Anyone can write an owner reference, so each link is checked.

use jiff::Timestamp;
use k8s_openapi::{
    api::core::v1::ObjectReference,
    apimachinery::pkg::apis::meta::v1::{LabelSelector, OwnerReference},
};
use kube::core::{Selector, SelectorExt};
use lifecycle_engine::{
    base::names,
    k8s::{
        pod,
        workload::{
            self, Workload,
            owner::{controller, is_object_name},
            progress::{self, Progress},
        },
    },
};
use serde::Deserialize;
use serde_json::Value;

use crate::{
    controllers::gates::{
        live::{Live, Undecided},
        objects::{GatedPod, Object},
        state::NamespaceState,
    },
    runtime::events,
};

/// On a ReplicaSet, the number of its latest rollout. On a Deployment, that of the ReplicaSet that it wants.
const ROLLOUT_NUMBERS: [&str; 2] = ["deployment.kubernetes.io/revision", "rollout.argoproj.io/revision"];
/// On a ReplicaSet that has been rolled back to, its earlier numbers, oldest first and separated by commas.
const EARLIER_NUMBERS: [&str; 2] =
    ["deployment.kubernetes.io/revision-history", "rollout.argoproj.io/revision-history"];
/// The kinds that the operator may read.
const BUILT_IN: [&str; 4] = ["Deployment", "StatefulSet", "DaemonSet", "ReplicaSet"];

pub struct Lineage<'a> {
    pub owner: OwnerReference,
    /// `None` for a custom kind, which is known only from the ReplicaSets that it owns.
    pub object: Option<&'a Object>,
    /// Oldest first.
    pub revisions: Vec<Revision<'a>>,
    /// False while the workload has a template that its controller has not made a revision of.
    pub is_current: bool,
}

/// A workload that is a part of another one's release.
pub struct Follower<'a> {
    pub workload: Workload,
    pub template: &'a Value,
    pub progress: Progress,
}

/// A ReplicaSet or a ControllerRevision.
#[derive(Clone, Copy)]
pub struct Revision<'a> {
    pub object: &'a Object,
    /// The label by which its Pods are told from those of other revisions.
    pub hash: &'a str,
    number: Option<u64>,
    /// Whether it is the one that the workload now wants.
    pub is_wanted: bool,
    /// Whether its controller creates Pods from it.
    pub has_replicas: bool,
    pub is_serving: bool,
}

impl<'a> Revision<'a> {
    pub fn template(&self) -> &'a Value {
        self.object.template()
    }

    pub fn created(&self) -> Timestamp {
        self.object.created()
    }

    /// Oldest first. Creation times have whole seconds, so a revision's first rollout number breaks a tie. The number
    /// alone will not do: a rollback gives a new one, and only a ReplicaSet remembers those that it had before.
    pub fn age_order(&self) -> (Timestamp, Option<u64>) {
        (self.created(), annotated_number(self.object, EARLIER_NUMBERS).or(self.number))
    }

    fn of_replica_set(object: &'a Object) -> Self {
        let labels = &object.template()["metadata"]["labels"];
        Self {
            object,
            hash: names::TEMPLATE_HASHES.iter().find_map(|label| labels[label].as_str()).unwrap_or(object.name()),
            number: rollout_number(object),
            is_wanted: false,
            has_replicas: object.spec["replicas"] != 0,
            is_serving: object.status["readyReplicas"].as_u64() > Some(0),
        }
    }
}

/// The others run to an end, or have one template that changes in place.
pub fn may_have_revisions(workload: &Workload) -> bool {
    is_object_name(&workload.name)
        && !["Pod", "Job", "CronJob", "ReplicationController"].contains(&workload.kind.as_str())
}

/// The workload itself, if it is of a built-in kind and is not being deleted.
pub fn object_of<'a>(live: &'a Live, workload: &Workload) -> Result<Option<&'a Object>, Undecided> {
    if !BUILT_IN.contains(&workload.kind.as_str()) || !is_object_name(&workload.name) {
        return Ok(None);
    }
    Ok(live.workload(workload.clone())?.as_ref().filter(|it| it.metadata.deletion_timestamp.is_none()))
}

/// A Pod shows the owner of its ReplicaSet only if that is a Deployment or an Argo Rollout.
pub fn resolve(live: &Live, seen: Workload) -> Result<Workload, Undecided> {
    let replica_set = if seen.kind == "ReplicaSet" { object_of(live, &seen)? } else { None };
    let owner = replica_set.and_then(|it| controller(&it.metadata)).filter(|it| it.kind != "ReplicaSet");
    Ok(owner.map_or(seen, |owner| Workload::new(&owner.kind, &owner.name)))
}

impl<'a> Lineage<'a> {
    pub fn read(state: &'a NamespaceState, workload: &Workload) -> Result<Option<Self>, Undecided> {
        if !may_have_revisions(workload) {
            return Ok(None);
        } else if !BUILT_IN.contains(&workload.kind.as_str()) {
            return Self::of_custom_kind(&state.live, workload);
        }
        let Some(object) = object_of(&state.live, workload)? else { return Ok(None) };
        let is_own = |it: &&Object| controller(&it.metadata).is_some_and(|owner| owner.uid == object.uid());
        let (selector, status) = (selector(object).unwrap_or_default().to_string(), &object.status);
        let mut is_current = progress::is_observed(object.generation(), status);
        let mut revisions: Vec<Revision<'a>> = Vec::new();
        match workload.kind.as_str() {
            "ReplicaSet" => revisions.push(Revision { is_wanted: true, ..Revision::of_replica_set(object) }),
            "Deployment" => {
                revisions
                    .extend(state.live.replica_sets(selector)?.iter().filter(is_own).map(Revision::of_replica_set));
                for revision in &mut revisions {
                    revision.is_wanted = revision.number.is_some() && revision.number == rollout_number(object);
                }
                // With `Recreate`, the ReplicaSet comes only after the old Pods have gone.
                is_current = revisions.iter().any(|it| it.is_wanted && is_copy(it.template(), object.template()));
            }
            kind => {
                let stored: Vec<_> = state.live.controller_revisions(selector)?.iter().filter(is_own).collect();
                let latest = stored.iter().filter_map(|it| it.spec["revision"].as_u64()).max();
                for own in stored {
                    let number = own.spec["revision"].as_u64();
                    let labelled = own.metadata.labels.as_ref().and_then(workload::template_hash);
                    let (hash, is_wanted) = match labelled.filter(|_| kind == "DaemonSet") {
                        Some(hash) => (hash, number == latest),
                        None => (own.name(), status["updateRevision"] == own.name()),
                    };
                    let is_kept = object.spec["updateStrategy"]["rollingUpdate"]["partition"].as_u64() > Some(0)
                        && status["currentRevision"] == hash;
                    let has_replicas = object.spec["replicas"] != 0 && (is_wanted || is_kept);
                    let is_serving = state.cohorts(workload, hash).any(|cohort| cohort.is_serving);
                    revisions.push(Revision { object: own, hash, number, is_wanted, has_replicas, is_serving });
                }
            }
        }
        revisions.sort_by_key(Revision::age_order);
        let (api_version, Workload { kind, name }) = ("apps/v1".to_owned(), workload.clone());
        let owner =
            OwnerReference { api_version, kind, name, uid: object.uid().to_owned(), ..OwnerReference::default() };
        Ok(Some(Self { owner, object: Some(object), revisions, is_current }))
    }

    fn of_custom_kind(live: &'a Live, workload: &Workload) -> Result<Option<Self>, Undecided> {
        let selector = if workload.kind == "Rollout" { names::TEMPLATE_HASHES[1] } else { "" };
        let all = live.replica_sets(selector)?.iter().filter_map(|it| Some((it, controller(&it.metadata)?)));
        let named: Vec<_> = all.filter(|(_, it)| it.kind == workload.kind && it.name == workload.name).collect();
        let Some((_, owner)) = named.iter().max_by_key(|(it, _)| it.created()) else { return Ok(None) };
        let own = named.iter().filter(|(_, it)| it.uid == owner.uid);
        let mut revisions: Vec<_> = own.map(|(it, _)| Revision::of_replica_set(it)).collect();
        revisions.sort_by_key(Revision::age_order);
        if let Some(latest) = revisions.iter_mut().max_by_key(|it| it.number) {
            latest.is_wanted = true;
        }
        // Blocking the owner's deletion would need a right to its finalizers.
        let owner = OwnerReference { controller: None, block_owner_deletion: None, ..(*owner).clone() };
        Ok(Some(Self { owner, object: None, revisions, is_current: true }))
    }

    pub fn wanted(&self) -> Option<Revision<'a>> {
        self.revisions.iter().copied().find(|revision| revision.is_wanted)
    }

    /// `None` unless the Pod's owner exists with that UID, and selects the Pod.
    pub fn revision_of(&self, pod: &GatedPod) -> Option<Revision<'a>> {
        let owner = pod.owner.as_ref()?;
        let owns = |it: &Object| {
            it.uid() == owner.uid
                && it.metadata.deletion_timestamp.is_none()
                && selector(it).is_some_and(|selector| selector.matches(&pod.member.labels))
        };
        let is_direct = self.object.is_some_and(owns);
        self.revisions.iter().copied().find(|it| owns(it.object) || (is_direct && pod.template_hash() == Some(it.hash)))
    }

    pub fn reference(&self, namespace: &str) -> ObjectReference {
        events::reference(&self.owner, namespace)
    }

    /// A label selector for the Pods of all its revisions, and perhaps for others.
    pub fn pod_selector(&self) -> String {
        self.object.and_then(selector).unwrap_or_default().to_string()
    }

    pub fn is_paused(&self) -> bool {
        self.object.is_some_and(|it| progress::is_paused(&it.spec))
    }

    pub fn progress(&self) -> Progress {
        let of = |kind, it: &Object| progress::progress(kind, it.generation(), &it.spec, &it.status);
        let has_pods = |it: &Revision<'_>| it.has_replicas || it.object.status["replicas"].as_u64() > Some(0);
        match (self.object, self.wanted()) {
            (Some(object), _) => of(&self.owner.kind, object),
            (None, Some(wanted)) if !self.revisions.iter().any(|it| !it.is_wanted && has_pods(it)) => {
                of("ReplicaSet", wanted.object)
            }
            (None, _) => Progress::Waiting("an older ReplicaSet has Pods".to_owned()),
        }
    }
}

fn selector(object: &Object) -> Option<Selector> {
    LabelSelector::deserialize(&object.spec["selector"]).ok()?.try_into().ok()
}

fn rollout_number(object: &Object) -> Option<u64> {
    annotated_number(object, ROLLOUT_NUMBERS)
}

/// The first, if the annotation has several.
fn annotated_number(object: &Object, keys: [&str; 2]) -> Option<u64> {
    keys.iter().find_map(|key| object.metadata.annotations.as_ref()?.get(*key)?.split(',').next()?.parse().ok())
}

/// Whether a ReplicaSet's template is this one of its Deployment.
fn is_copy(own: &Value, template: &Value) -> bool {
    let labels = |it| {
        let mut labels = pod::labels(it);
        labels.remove(names::TEMPLATE_HASH);
        labels
    };
    own["spec"] == template["spec"]
        && own["metadata"]["annotations"] == template["metadata"]["annotations"]
        && labels(own) == labels(template)
}
