//! The objects that were read, indexed.

use std::collections::{BTreeSet, HashMap};

use anyhow::Result;
use lifecycle_engine::{
    base::names::{self, OPERATOR_NAMESPACE},
    k8s::{
        network_policy::NetworkPolicy,
        pod::{self, Labels},
        workload::Workload,
    },
    mutate::{LimitRanges, Settings},
    policy::{Matched, PolicyId, PolicySet, Target},
};
use serde_json::Value;

use super::{
    budgets::DisruptionBudgets,
    entry::{Entry, Pods},
    services::Services,
};
use crate::{
    input::{self, Source},
    manifest::{self, Kind},
};

pub struct Inventory {
    /// All but the policies, in their order.
    pub entries: Vec<Entry>,
    pub settings: Settings,
    pub policies: PolicySet,
    /// Each policy from a file, as it was written and where.
    pub(super) written: HashMap<PolicyId, (Value, Source)>,
    pub extent: Extent,
    pub(super) unchecked: UncheckedWorkloads,
    default_namespace: String,
    namespaces: HashMap<String, Labels>,
    /// Given on the command line, for every namespace.
    pub(super) extra_labels: Labels,
    pub services: Services,
    network_policies: HashMap<String, Vec<NetworkPolicy>>,
    pub(super) limit_ranges: HashMap<String, LimitRanges>,
    /// The spec of each PersistentVolumeClaim, by namespace and name.
    pub(super) claims: HashMap<(String, String), Value>,
    pub(super) budgets: DisruptionBudgets,
    /// The files have workloads that only another tool can render.
    pub has_unrendered: bool,
    /// Of Kubernetes, where a cluster is read.
    pub minor_version: Option<u32>,
}

impl Inventory {
    pub fn new(default_namespace: &str) -> Self {
        Self {
            entries: Vec::new(),
            settings: Settings::default(),
            policies: PolicySet::new(OPERATOR_NAMESPACE),
            written: HashMap::new(),
            extent: Extent::Incomplete,
            unchecked: UncheckedWorkloads::new(),
            default_namespace: default_namespace.to_owned(),
            namespaces: HashMap::new(),
            extra_labels: Labels::new(),
            services: Services::default(),
            network_policies: HashMap::new(),
            limit_ranges: HashMap::new(),
            claims: HashMap::new(),
            budgets: DisruptionBudgets::default(),
            has_unrendered: false,
            minor_version: None,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty() && self.policies.iter().next().is_none()
    }

    pub fn namespace_of(&self, object: &Value) -> String {
        let own = object["metadata"]["namespace"].as_str().filter(|namespace| !namespace.is_empty());
        own.unwrap_or(&self.default_namespace).to_owned()
    }

    /// Any object but a policy.
    pub fn add(&mut self, object: &Value, source: Option<Source>) -> Result<()> {
        let namespace = self.namespace_of(object);
        match (object["apiVersion"].as_str(), object["kind"].as_str()) {
            (Some("v1"), Some("Namespace")) => {
                self.namespaces.insert(manifest::name(object).to_owned(), pod::labels(object));
            }
            (Some("v1"), Some("LimitRange")) => {
                let all = self.limit_ranges.entry(namespace.clone()).or_default();
                *all = [*all, LimitRanges::from_spec(&object["spec"])].into_iter().collect();
            }
            (Some("v1"), Some("PersistentVolumeClaim")) => {
                self.claims.insert((namespace.clone(), manifest::name(object).to_owned()), object["spec"].clone());
            }
            (Some("v1"), Some("Service")) => self.services.add(&namespace, object),
            (Some("networking.k8s.io/v1"), Some("NetworkPolicy")) => {
                let policy = NetworkPolicy::of(manifest::name(object), &object["spec"]);
                self.network_policies.entry(namespace.clone()).or_default().extend(policy);
            }
            _ => self.budgets.add(&namespace, object),
        }
        let kind = match &source {
            Some(source) => input::workload::kind_to_check(object, source)?,
            None => Kind::of(object),
        };
        let pods = kind.map(|kind| Pods {
            kind,
            namespace,
            workload: kind.workload(object),
            labels: kind.pod_labels(object),
            replicas: object["spec"]["replicas"].as_u64(),
            is_referenced: false,
        });
        self.entries.push(Entry { json: serde_json::to_string(object)?.into(), source, pods });
        Ok(())
    }

    /// Ties Services and budgets to their workloads. Call it once all objects are in.
    pub fn link(&mut self) {
        let knows_all = matches!(self.extent, Extent::Files | Extent::Namespace | Extent::Cluster);
        self.budgets.count_pods(self.entries.iter().filter_map(|entry| entry.pods.as_ref()), knows_all);
        for pods in self.entries.iter().filter_map(|entry| entry.pods.as_ref()) {
            self.services.link(&pods.namespace, &pods.labels, &pods.workload);
        }
    }

    /// The policies that would apply to this live Pod if it were created now.
    pub fn matching(&self, pod: &Value) -> Matched {
        if pod::annotation(pod, names::MIRROR).is_some() {
            return Matched::default();
        }
        let namespace = self.namespace_of(pod);
        self.policies.for_new_pod(&Target {
            namespace: &namespace,
            namespace_labels: &self.namespace_labels(&namespace),
            labels: &pod::labels(pod),
            kind: &manifest::POD.workload(pod).kind,
        })
    }

    pub fn network_policies(&self, namespace: &str) -> &[NetworkPolicy] {
        self.network_policies.get(namespace).map_or(&[], Vec::as_slice)
    }

    pub(super) fn namespace_labels(&self, namespace: &str) -> Labels {
        let mut labels = self.namespaces.get(namespace).cloned().unwrap_or_default();
        labels.extend(self.extra_labels.clone());
        labels.insert(names::NAMESPACE_NAME.to_owned(), namespace.to_owned());
        labels
    }
}

/// How much was read. A name may fit a workload that was not.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Extent {
    Files,
    Cluster,
    Namespace,
    /// The whole namespace was read, but only the policies of the named workloads are of interest.
    NamedWorkloads,
    Incomplete,
}

/// A live Pod or workload that is not checked itself, but that a policy's names may fit.
pub(super) struct UncheckedWorkload {
    pub(super) labels: Labels,
    pub(super) containers: BTreeSet<String>,
}

pub(super) type UncheckedWorkloads = HashMap<(String, Workload), UncheckedWorkload>;
