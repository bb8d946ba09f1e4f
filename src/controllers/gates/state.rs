//! Everything that the decision about one namespace depends on.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use jiff::Timestamp;
use lifecycle_engine::{
    k8s::{pod::Labels, service::Service, workload::Workload},
    mutate::{Environment, Settings},
    policy::{PolicyId, PolicySet},
};

use super::{
    live::Live,
    objects::{Endpoints, GatedPod, Guard, JobView},
};
use crate::{
    cluster::StoredPolicy,
    controllers::roster::{Cohort, Roster},
};

#[derive(Clone, Debug, Default)]
pub struct NamespaceState {
    pub name: String,
    pub labels: Arc<Labels>,
    /// False once the namespace has been deleted.
    pub exists: bool,
    pub settings: Arc<Settings>,
    pub environment: Environment,
    /// When this replica became the leader.
    pub leading_since: Timestamp,
    /// The workloads whose reports an older version had written at that time.
    pub inherited: BTreeSet<Workload>,
    pub policies: Arc<PolicySet>,
    /// The cached policies that have Jobs or that the Pods' stamps name, usable or not.
    pub stored_policies: BTreeMap<PolicyId, StoredPolicy>,
    pub pods: Vec<GatedPod>,
    /// The Pods of each workload whose policies have Jobs.
    pub rosters: BTreeMap<Workload, Arc<Roster>>,
    /// False while a new leader has not seen every workload.
    pub has_all_rosters: bool,
    /// The workloads that have changed, or have a release under way.
    pub surveys: BTreeSet<Workload>,
    /// The names of the containers that a cluster policy's Pods have in any namespace, if a gated Pod lacks one of them.
    pub containers_elsewhere: BTreeSet<(PolicyId, String)>,
    /// `None` until guards have been listed.
    pub guard: Option<Guard>,
    pub endpoints: Vec<Endpoints>,
    /// Only if a policy has Jobs.
    pub services: Vec<Service>,
    pub jobs: Jobs,
    pub live: Live,
}

impl NamespaceState {
    pub fn cohorts<'a>(&'a self, workload: &Workload, hash: &'a str) -> impl Iterator<Item = &'a Cohort> + use<'a> {
        self.rosters.get(workload).into_iter().flat_map(|roster| roster.with_hash(hash))
    }

    /// Whether Pods of this revision are past the gate, or have been.
    pub fn is_known_to_run(&self, workload: &Workload, hash: &str) -> bool {
        let (name, mut known) = (workload.to_string(), self.guard.iter().flat_map(|guard| &guard.spec.workloads));
        self.cohorts(workload, hash).any(|cohort| cohort.started > 0)
            || known.any(|known| known.workload == name && known.revisions.iter().any(|it| it == hash))
    }
}

/// By the Job's name, unless it says otherwise.
#[derive(Clone, Debug, Default)]
pub struct Jobs {
    pub existing: BTreeMap<String, JobView>,
    /// The migration Jobs that have succeeded and are not in a record yet. They may have been deleted since.
    pub unrecorded: BTreeMap<String, JobView>,
    /// Likewise, whether each Job that a policy waits for was Complete when it was last seen.
    pub awaited: BTreeMap<String, bool>,
    /// By the Job's UID: whether its successful Pod ran to its own end. The Pod may have been deleted since.
    pub ran_to_end: BTreeMap<String, bool>,
}

impl Jobs {
    pub fn find(&self, name: &str) -> Option<&JobView> {
        self.unrecorded.get(name).or(self.existing.get(name))
    }

    pub fn all(&self) -> impl Iterator<Item = &JobView> {
        let existing = self.existing.iter().filter(|(name, _)| !self.unrecorded.contains_key(*name));
        existing.chain(&self.unrecorded).map(|(_, view)| view)
    }
}
