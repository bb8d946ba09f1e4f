//! All loaded policies, indexed for matching.

use std::{collections::BTreeMap, sync::Arc};

use super::{
    id::PolicyId,
    loaded::{Policy, Target},
    merge::{ContainerRole, Merged},
    stamp::Stamp,
    webhook_scope::WebhookScope,
};
use crate::{
    api::{EvictionMode, Mode},
    base::names,
    k8s::pod::Labels,
    stored::{busy::Sources, eviction},
};

type ByName = BTreeMap<String, Arc<Policy>>;

#[derive(Clone, Debug, Default)]
pub struct PolicySet {
    cluster: ByName,
    namespaced: BTreeMap<String, ByName>,
    /// The operator's own namespace, which is left alone like kube-system.
    own_namespace: Option<String>,
    pub webhook_scope: WebhookScope,
}

impl PolicySet {
    pub fn new(own_namespace: &str) -> Self {
        Self { own_namespace: Some(own_namespace.to_owned()), ..Self::default() }
    }

    pub fn insert(&mut self, policy: impl Into<Arc<Policy>>) {
        let policy = policy.into();
        let scope = match &policy.id.namespace {
            Some(namespace) => self.namespaced.entry(namespace.clone()).or_default(),
            None => &mut self.cluster,
        };
        scope.insert(policy.id.name.clone(), policy);
    }

    pub fn get(&self, id: &PolicyId) -> Option<&Arc<Policy>> {
        id.namespace.as_ref().map_or(Some(&self.cluster), |namespace| self.namespaced.get(namespace))?.get(&id.name)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Arc<Policy>> {
        self.cluster.values().chain(self.namespaced.values().flat_map(ByName::values))
    }

    /// The policies that can reach this namespace: its own, and the cluster's.
    pub fn reaching(&self, namespace: &str) -> impl Iterator<Item = &Arc<Policy>> {
        self.cluster.values().chain(self.namespaced.get(namespace).into_iter().flat_map(ByName::values))
    }

    pub fn leaves_alone(&self, namespace: &str) -> bool {
        namespace == "kube-system" || self.own_namespace.as_deref() == Some(namespace)
    }

    /// The policies that apply to a Pod: none where it is labelled to be skipped.
    pub fn matching(&self, target: &Target<'_>) -> Matched {
        if Self::is_skipped(target.labels) { Matched::default() } else { self.selecting(target) }
    }

    /// The policies that a new Pod would get: none where the API server does not call the webhook for it.
    pub fn for_new_pod(&self, target: &Target<'_>) -> Matched {
        if self.webhook_scope.includes(target) { self.matching(target) } else { Matched::default() }
    }

    /// Whether the labels of a namespace can change what applies in it.
    pub fn depends_on_namespace_labels(&self) -> bool {
        self.webhook_scope.selects_namespaces() || self.iter().any(|policy| policy.selects_namespaces())
    }

    pub fn is_skipped(labels: &Labels) -> bool {
        labels.get(names::SKIP).is_some_and(|skip| skip == "true")
    }

    /// The policies that select a Pod, skipped or not.
    pub fn selecting(&self, target: &Target<'_>) -> Matched {
        if self.leaves_alone(target.namespace) {
            return Matched::default();
        }
        let mut all: Vec<_> =
            self.reaching(target.namespace).filter(|policy| policy.matches(target)).cloned().collect();
        all.sort_by(|a, b| a.rank().cmp(&b.rank()));
        let (enforcing, auditing) = all.into_iter().partition(|policy| policy.spec.mode == Mode::Enforce);
        Matched { enforcing, auditing }
    }
}

impl<P: Into<Arc<Policy>>> Extend<P> for PolicySet {
    fn extend<I: IntoIterator<Item = P>>(&mut self, policies: I) {
        for policy in policies {
            self.insert(policy);
        }
    }
}

/// The policies that apply to one Pod, strongest first.
#[derive(Clone, Debug, Default)]
pub struct Matched {
    pub enforcing: Vec<Arc<Policy>>,
    pub auditing: Vec<Arc<Policy>>,
}

impl Matched {
    pub fn all(&self) -> impl Iterator<Item = &Arc<Policy>> {
        self.enforcing.iter().chain(&self.auditing)
    }

    pub fn is_empty(&self) -> bool {
        self.enforcing.is_empty() && self.auditing.is_empty()
    }

    /// The stamp that a Pod made now would get.
    pub fn stamp(&self) -> Stamp {
        Stamp::of(&self.enforcing)
    }

    pub fn merged(&self) -> Merged<'_> {
        Merged::new(&self.enforcing)
    }

    /// How long an eviction waits for a replacement, if the policies ask for `eviction: ReplaceFirst`.
    pub fn replace_timeout(&self) -> Option<u32> {
        // Every admission asks this, and merging allocates.
        let termination = self.enforcing.iter().any(|it| it.replaces_first()).then(|| self.merged().termination)?;
        (termination.eviction == Some(EvictionMode::ReplaceFirst))
            .then(|| termination.replace_timeout_seconds.unwrap_or(eviction::DEFAULT_TIMEOUT_SECONDS))
    }

    /// For each of these containers whose policies hold an eviction while it is busy, the longest hold.
    pub fn eviction_holds<'a>(&self, sources: &'a Sources) -> BTreeMap<&'a str, u32> {
        if !self.enforcing.iter().any(|policy| policy.holds_evictions()) {
            return BTreeMap::new();
        }
        let merged = self.merged();
        // The sources have only the containers that a name reached.
        let hold =
            |name: &'a String| Some((name.as_str(), merged.container(name, ContainerRole::App).busy?.hold_seconds()));
        sources.keys().filter_map(hold).filter(|(_, seconds)| *seconds > 0).collect()
    }

    /// The longest that an eviction of this mutated Pod is held, if it is.
    pub fn longest_hold(&self, pod: &serde_json::Value) -> Option<u32> {
        let sources = crate::stored::busy::sources(crate::k8s::pod::annotation(pod, names::BUSY_SOURCES));
        self.eviction_holds(&sources).into_values().max()
    }

    /// The match as it would be if this one Audit policy were enforced.
    #[must_use]
    pub fn enforcing_also(&self, audit: &Arc<Policy>) -> Self {
        let mut enforcing: Vec<_> = self.enforcing.iter().chain([audit]).cloned().collect();
        enforcing.sort_by(|a, b| a.rank().cmp(&b.rank()));
        Self { enforcing, auditing: Vec::new() }
    }
}
