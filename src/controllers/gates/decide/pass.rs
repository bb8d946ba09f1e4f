//! One pass over a namespace, and what it remembers from one Pod to the next.

use std::{
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
    time::Duration,
};

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::Resource;
use lifecycle_engine::{
    api::{ClusterManagedLifecycle, ManagedLifecycle, report::AwaitedMigration},
    k8s::{pod::Labels, workload::Workload},
    policy::{Matched, PolicyId, Stamp, Target},
};

use super::{
    decision::Decision,
    source::{Releases, Source},
};
use crate::{
    controllers::gates::{live::Undecided, state::NamespaceState},
    runtime::events::Notice,
};

/// How soon to look again at what no watch reports: a Job that can't create its Pod, or the last Pod of a deleted Job.
pub const POLL: Duration = Duration::from_secs(2);
/// The same, for what is in no hurry.
pub const SLOW_POLL: Duration = Duration::from_secs(10);

/// Whether one condition lets a Pod start.
#[derive(Clone, Debug)]
pub enum Gate {
    Open,
    /// With the Event for the Pod, if there is something to say.
    Closed(Option<Notice>),
    /// Closed until this migration has succeeded.
    Migrating(Option<Notice>, Box<AwaitedMigration>),
    /// The migration has not succeeded, and whoever asks is no reason to run it.
    NotNeeded,
}

impl Gate {
    pub fn closed(notice: Notice) -> Self {
        Self::Closed(Some(notice))
    }

    /// Looks at the next condition only if this one is met.
    pub fn and_then(self, next: impl FnOnce() -> Result<Self, Undecided>) -> Result<Self, Undecided> {
        match self {
            Self::Open => next(),
            closed => Ok(closed),
        }
    }

    pub fn notice(&self) -> Option<&Notice> {
        if let Self::Closed(notice) | Self::Migrating(notice, _) = self { notice.as_ref() } else { None }
    }
}

/// Who asks for a revision's step.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Demand {
    OwnPod,
    Follower,
    /// No Pod does. The workload has changed, or its release is under way.
    Survey,
}

pub struct Pass<'a> {
    pub state: &'a NamespaceState,
    pub now: Timestamp,
    pub decision: Decision,
    pub sources: BTreeMap<Workload, Result<Rc<Source<'a>>, Undecided>>,
    /// Each step is decided once for all Pods of a revision. By the revision's UID and the step's ID.
    pub steps: BTreeMap<(String, String, Demand), Result<Gate, Undecided>>,
    /// By the step's ID.
    pub releases: BTreeMap<String, Rc<Releases<'a>>>,
    /// The Jobs that do not exist, and are going to.
    pub coming_jobs: BTreeSet<String>,
    /// For each workload and template hash, a gate that holds one of those Pods.
    pub held: BTreeMap<(Workload, String), Gate>,
    /// For each workload, the template hashes that are found to be fit or unfit to start without the operator.
    pub verdicts: BTreeMap<Workload, BTreeMap<String, bool>>,
}

impl<'a> Pass<'a> {
    pub fn new(state: &'a NamespaceState, now: Timestamp) -> Self {
        let (decision, sources, steps, releases, coming_jobs, held, verdicts) = Default::default();
        Self { state, now, decision, sources, steps, releases, coming_jobs, held, verdicts }
    }

    pub fn matching(&self, labels: &Labels, kind: &str) -> Matched {
        let state = self.state;
        state.policies.matching(&Target { namespace: &state.name, namespace_labels: &state.labels, labels, kind })
    }

    /// Whether Pods with this stamp were admitted under the policy as it is now.
    pub fn has_current(&self, stamp: &Stamp, id: &PolicyId) -> bool {
        let policy = self.state.policies.get(id);
        stamp.entries().any(|(own, hash)| own == *id && policy.is_some_and(|it| it.hash == hash))
    }

    /// Those of the policies that have Jobs, as the owners of an object that is to be deleted with the last of them.
    pub fn policy_owners(&self, matched: &Matched) -> Vec<OwnerReference> {
        let owners = matched.enforcing.iter().filter(|policy| policy.needs_jobs()).filter_map(|policy| {
            let is_namespaced = policy.id.namespace.is_some();
            Some(OwnerReference {
                api_version: ManagedLifecycle::api_version(&()).into(),
                kind: if is_namespaced { ManagedLifecycle::kind(&()) } else { ClusterManagedLifecycle::kind(&()) }
                    .into(),
                name: policy.id.name.clone(),
                uid: self.state.stored_policies.get(&policy.id)?.uid.clone(),
                ..OwnerReference::default()
            })
        });
        owners.collect()
    }

    /// Keeps the reason why a part of the pass could not be decided.
    pub fn attempt<T>(&mut self, part: impl FnOnce(&mut Self) -> Result<T, Undecided>) -> Option<T> {
        part(self).map_err(|undecided| self.decision.undecided.insert(undecided)).ok()
    }
}
