//! What the reports tell the gates about the Pods of a workload whose policies have Jobs.

use std::sync::Arc;

use jiff::Timestamp;
use lifecycle_engine::{
    k8s::{pod::Labels, workload},
    policy::{PolicyId, Stamp},
};

use crate::cluster::WorkloadKey;

pub enum Sighting {
    /// With no roster, the workload is gone, or no longer has such a policy.
    Workload(Arc<WorkloadKey>, Option<Arc<Roster>>),
    /// Every workload has come up once.
    All,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Roster {
    /// The policies with Jobs, each with a hash of its spec.
    pub policies: Vec<(PolicyId, String)>,
    pub cohorts: Vec<Cohort>,
}

/// The Pods of one template and stamp that have not ended.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Cohort {
    /// Those of one of the Pods.
    pub labels: Labels,
    pub containers: Vec<String>,
    pub stamp: Stamp,
    /// Of the oldest.
    pub created: Timestamp,
    /// How many are past the gate, including those that are being deleted.
    pub started: u32,
    pub is_serving: bool,
}

impl Roster {
    pub fn has_policy(&self, id: &PolicyId) -> bool {
        self.policies.iter().any(|(own, _)| own == id)
    }

    pub fn has_container(&self, name: &String) -> bool {
        self.cohorts.iter().any(|cohort| cohort.containers.contains(name))
    }

    pub fn with_hash<'a>(&'a self, hash: &'a str) -> impl Iterator<Item = &'a Cohort> {
        self.cohorts.iter().filter(move |cohort| workload::template_hash(&cohort.labels) == Some(hash))
    }
}
