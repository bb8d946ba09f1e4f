//! The one small record that is kept of each Pod.

use std::sync::Arc;

use kube::ResourceExt;
use lifecycle_engine::{
    api::report::PodReason,
    base::{digest, names},
    k8s::{pod::Labels, workload::owner::creator},
    policy::Stamp,
};

use super::{scope::PolicyMatch, shape::Shape, state::Stage, tracker::Tracker};
use crate::cluster::{Pod, Pool, WorkloadKey};

#[derive(Debug)]
pub struct PodRecord {
    pub name: Box<str>,
    pub key: Arc<WorkloadKey>,
    pub labels: PackedLabels,
    pub origin: Arc<Origin>,
    pub shape: Arc<Shape>,
    /// None while no policy matches. The Pod is tracked all the same, so that a new policy needs no new list.
    pub policy_match: Option<Arc<PolicyMatch>>,
    pub tracker: Tracker,
    /// The latest list that it is known to have outlived.
    pub listing: u32,
    /// What was wrong with it when it last changed, or when the clock last moved.
    pub reason: Option<PodReason>,
}

/// What a Pod was made from.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Origin {
    pub stamp: Arc<Stamp>,
    /// The same for Pods of one template.
    pub template: Box<str>,
    /// Its controller's name.
    pub controller: Box<str>,
    /// A hash of its notes, if it has any.
    pub notes: Option<Box<str>>,
}

/// Labels as `key=value,…`, which is a tenth of the size of a map. Neither character is valid in a label.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct PackedLabels(Arc<str>);

impl PodRecord {
    pub fn is_active(&self) -> bool {
        self.tracker.state.stage == Stage::Active
    }

    pub fn is_crash_looping(&self) -> bool {
        self.tracker.is_crash_looping() || self.reason == Some(PodReason::Restarting)
    }

    pub fn is_stale(&self) -> bool {
        self.is_active()
            && self.policy_match.as_ref().is_some_and(|policy_match| policy_match.stamp != *self.origin.stamp)
    }
}

impl Origin {
    /// The same for Pods that run the same programs with the same hooks.
    pub fn digest(&self) -> String {
        digest::of_text(&format!("{} {}", self.template, self.stamp.as_str()))
    }

    pub fn of(pod: &Pod, stamps: &mut Pool<Stamp>) -> Self {
        // A StatefulSet or DaemonSet owns Pods of all its revisions, and labels them apart.
        let revision = pod.labels().get("controller-revision-hash").map(String::as_str).unwrap_or_default();
        Self {
            notes: pod.annotations().get(names::NOTES).map(|notes| digest::of_text(notes).into()),
            stamp: stamps.share(Stamp::read(pod.annotations().get(names::POLICIES).map(String::as_str))),
            controller: creator(&pod.metadata).map(|owner| owner.name.as_str().into()).unwrap_or_default(),
            template: creator(&pod.metadata).map(|owner| [&owner.uid, revision].concat().into()).unwrap_or_default(),
        }
    }
}

impl PackedLabels {
    pub fn new(labels: &Labels, pool: &mut Pool<str>) -> Self {
        let pairs: Vec<_> = labels.iter().map(|(key, value)| format!("{key}={value}")).collect();
        Self(pool.share(pairs.join(",")))
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.split(',').find_map(|pair| pair.strip_prefix(key)?.strip_prefix('='))
    }

    pub fn unpack(&self) -> Labels {
        let pairs = self.0.split(',').filter_map(|pair| pair.split_once('='));
        pairs.map(|(key, value)| (key.to_owned(), value.to_owned())).collect()
    }
}
