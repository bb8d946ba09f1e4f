//! What is read from the API server, because no cache has it or a cache could be too old.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use k8s_openapi::api::core::v1::ServiceSpec;
use kube::core::Selector;
use lifecycle_engine::{
    k8s::{pod::Labels, workload::Workload},
    policy::PolicyId,
};
use serde_json::Value;

use super::{
    objects::Object,
    record::{RecordObject, Report},
};
use crate::cluster::{Pod, PolicyVersion};

/// Why something can't be decided from this state. The Pods that it concerns stay gated.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub enum Undecided {
    #[error("{0:?} has not been read")]
    Needs(Query),
    #[error("the cache of {0} is out of date")]
    CacheIsBehind(&'static str),
}

macro_rules! queries {
    ($($(#[$doc:meta])* $query:ident($key:ty) => $field:ident: $answer:ty,)*) => {
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Query {
            $($(#[$doc])* $query($key),)*
        }

        /// The answers to queries. Each is read once in a pass, so a thousand replicas cost as much as one.
        #[derive(Clone, Debug, Default)]
        pub struct Live {
            $(pub $field: BTreeMap<$key, $answer>,)*
        }

        impl Live {
            $(pub fn $field(&self, key: impl Into<$key>) -> Result<&$answer, Undecided> {
                let key = key.into();
                self.$field.get(&key).ok_or(Undecided::Needs(Query::$query(key)))
            })*

            /// Adds the answers of a later read.
            pub fn extend(&mut self, other: Self) {
                $(self.$field.extend(other.$field);)*
            }

            #[cfg(test)]
            pub fn copy_answer(&mut self, query: &Query, all: &Self) {
                match query {
                    $(Query::$query(key) => {
                        self.$field.insert(key.clone(), all.$field.get(key).cloned().unwrap_or_default());
                    })*
                }
            }
        }
    };
}

queries! {
    NamespaceLabels(()) => namespace_labels: Labels,
    PolicyVersion(PolicyId) => policy_version: Option<PolicyVersion>,
    Service(String) => service: Option<ServiceSpec>,
    AllServices(()) => all_services: Vec<Object>,
    /// Of a built-in kind.
    Workload(Workload) => workload: Option<Object>,
    /// By a label selector.
    ReplicaSets(String) => replica_sets: Vec<Object>,
    /// By a label selector.
    ControllerRevisions(String) => controller_revisions: Vec<Object>,
    /// By a label selector, without those that have ended.
    Pods(String) => pods: Vec<Pod>,
    Record(String) => record: Option<RecordObject>,
    Report(String) => report: Option<Report>,
    AllReports(()) => all_reports: Vec<Report>,
    /// By the value of the lock label.
    LockUsers(String) => lock_users: LockUsers,
    /// By the Job's UID: why it can't create its Pod, if it can't.
    JobRefusal(String) => job_refusal: Option<String>,
    /// By the Job's UID.
    JobPods(String) => job_pods: Vec<Pod>,
    /// The Pod selectors of all NetworkPolicies that can apply to a Pod of this namespace.
    NetworkSelectors(()) => network_selectors: Vec<Selector>,
    /// By the service account's name.
    PullSecrets(String) => pull_secrets: Vec<Value>,
}

/// The names of the Jobs under one lock.
#[derive(Clone, Debug, Default)]
pub struct LockUsers {
    pub all: BTreeSet<String>,
    pub unfinished: Vec<String>,
    /// A Pod can outlive its Job.
    pub with_running_pod: Vec<String>,
}

/// Whether `span` has passed since `time`.
pub fn has_passed(span: std::time::Duration, time: Timestamp, now: Timestamp) -> bool {
    time.checked_add(span).is_ok_and(|end| end <= now)
}
