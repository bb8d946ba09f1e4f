//! What every replica knows of the cluster: all that the webhook needs to answer without a request of its own.

use std::{
    collections::BTreeMap,
    fmt::Debug,
    sync::{
        Arc, Mutex,
        atomic::{AtomicU32, Ordering},
    },
    time::Duration,
};

use futures::StreamExt;
use k8s_openapi::api::{
    admissionregistration::v1::MutatingWebhookConfiguration,
    core::v1::{LimitRange, Namespace},
    networking,
};
use kube::{Api, Client, Resource, api::PartialObjectMeta};
use lifecycle_engine::{
    api::{ClusterManagedLifecycle, ManagedLifecycle, PolicyStatus},
    base::names,
    k8s::{network_policy::NetworkPolicy, pod::Labels, service::Service, workload::Workload},
    mutate::{Budgets, Environment, LimitRanges},
    policy::{Matched, Policy, PolicyId, PolicySet, Target, WebhookScope},
};
use serde::Deserialize;
use tokio::sync::{mpsc, watch};

use super::{
    budgets::{LearnedBudgets, Recommendations},
    keys::{Key, WorkloadKey},
    raw::Raw,
    report::ReportVersion,
    services::PackedService,
    table::Table,
    watch::{Change, changes, get, named},
};
use crate::runtime::{installation::Installation, recovery::lock};

/// A policy as the API server has it.
#[derive(Clone, Debug)]
pub struct StoredPolicy {
    pub id: PolicyId,
    pub uid: String,
    pub generation: i64,
    pub version: String,
    /// Absent where it can't be decoded.
    pub status: Option<PolicyStatus>,
    /// The policy, or why it can't be used.
    pub policy: Result<Arc<Policy>, String>,
}

impl PartialEq for StoredPolicy {
    fn eq(&self, other: &Self) -> bool {
        (&self.uid, self.generation, &self.status) == (&other.uid, other.generation, &other.status)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct PolicyVersion {
    pub uid: String,
    pub generation: i64,
}

impl PolicyVersion {
    pub async fn read(client: &Client, id: &PolicyId) -> anyhow::Result<Option<Self>> {
        let metadata = if let Some(namespace) = &id.namespace {
            get(Api::<Raw<ManagedLifecycle>>::namespaced(client.clone(), namespace), &id.name)
                .await?
                .map(|it| it.metadata)
        } else {
            get(Api::<Raw<ClusterManagedLifecycle>>::all(client.clone()), &id.name).await?.map(|it| it.metadata)
        };
        Ok(metadata.map(|it| Self { uid: it.uid.unwrap_or_default(), generation: it.generation.unwrap_or_default() }))
    }
}

#[derive(Debug, Default)]
pub struct Caches {
    /// Policies of both kinds, usable or not. These wake their subscribers for a change of status too.
    pub namespaced_policies: Table<StoredPolicy>,
    pub cluster_policies: Table<StoredPolicy>,
    /// The labels of each namespace.
    pub namespaces: Table<Arc<Labels>>,
    /// The operator's own, if it exists.
    pub webhook_configuration: Table<Arc<MutatingWebhookConfiguration>>,
    /// Set while this replica leads.
    report_changes: Mutex<Option<mpsc::UnboundedSender<Change<ReportVersion>>>>,
    budgets: LearnedBudgets,
    services: Table<PackedService>,
    limit_ranges: Table<LimitRanges>,
    /// Only those that name ports.
    network_policies: Table<NetworkPolicy>,
    /// Of Kubernetes. 0 until it is known.
    minor_version: AtomicU32,
    webhook_scope: WebhookScope,
    /// `None` until both kinds have been listed.
    policies: watch::Sender<Option<Arc<PolicySet>>>,
}

impl Caches {
    pub fn new(webhook_scope: WebhookScope) -> Self {
        Self { webhook_scope, ..Self::default() }
    }

    /// Keeps the caches current, for ever.
    pub async fn follow(&self, Installation { client, namespace, name, .. }: &Installation) {
        let namespaces = changes(Api::<PartialObjectMeta<Namespace>>::all(client.clone()), "");
        let limit_ranges = changes(Api::<Raw<LimitRange>>::all(client.clone()), "");
        let network_policies = changes(Api::<Raw<networking::v1::NetworkPolicy>>::all(client.clone()), "");
        let configuration = changes(Api::<MutatingWebhookConfiguration>::all(client.clone()), &named(name));
        tokio::join!(
            follow_policies::<ManagedLifecycle>(&self.namespaced_policies, client),
            follow_policies::<ClusterManagedLifecycle>(&self.cluster_policies, client),
            self.namespaces.follow(namespaces, |namespace| namespace.metadata.labels.clone().map(Arc::new)),
            self.services.follow(changes(Api::all(client.clone()), ""), |it| Some(PackedService::of(it))),
            self.limit_ranges.follow(limit_ranges, |range| Some(LimitRanges::from_spec(&range.spec))),
            self.network_policies
                .follow(network_policies, |it| NetworkPolicy::of(it.metadata.name.as_ref()?, &it.spec)),
            self.webhook_configuration.follow(configuration, |it| Some(Arc::new(it.clone()))),
            changes(Api::all(client.clone()), "").map(|change| self.apply_report(&change)).collect::<()>(),
            self.follow_version(client),
            self.index_policies(namespace),
        );
    }

    fn apply_report(&self, change: &Change<Recommendations>) {
        self.budgets.apply(change);
        lock(&self.report_changes).take_if(|leader| leader.send(change.map(Recommendations::version)).is_err());
    }

    /// The changes to reports from now on. Only the latest caller gets them.
    pub fn report_changes(&self) -> mpsc::UnboundedReceiver<Change<ReportVersion>> {
        let (sender, receiver) = mpsc::unbounded_channel();
        *lock(&self.report_changes) = Some(sender);
        receiver
    }

    /// A cluster can be upgraded while the operator runs.
    async fn follow_version(&self, client: &Client) {
        loop {
            let info = client.apiserver_version().await.ok();
            let minor = info.and_then(|info| Environment::parse_minor_version(&info.minor));
            if let Some(minor) = minor {
                self.minor_version.store(minor, Ordering::Relaxed);
            }
            tokio::time::sleep(if minor.is_some() { Duration::from_mins(10) } else { Duration::from_secs(5) }).await;
        }
    }

    async fn index_policies(&self, own_namespace: &str) {
        let (mut namespaced, mut cluster) = (self.namespaced_policies.subscribe(), self.cluster_policies.subscribe());
        tokio::join!(self.namespaced_policies.synced(), self.cluster_policies.synced());
        let mut indexed = None;
        loop {
            let stored = self.stored_policies();
            let versions: BTreeMap<_, _> =
                stored.iter().map(|stored| (stored.uid.clone(), stored.generation)).collect();
            if indexed.as_ref() != Some(&versions) {
                let mut set = PolicySet::new(own_namespace);
                set.webhook_scope = self.webhook_scope.clone();
                set.extend(stored.into_iter().filter_map(|stored| stored.policy.ok()));
                self.policies.send_replace(Some(Arc::new(set)));
                indexed = Some(versions);
            }
            tokio::select! {
                _ = namespaced.changed() => {}
                _ = cluster.changed() => {}
            }
        }
    }

    /// The caches that have not been filled yet.
    pub fn unsynced(&self) -> Vec<&'static str> {
        let caches = [
            ("policies", self.policies.borrow().is_some()),
            ("namespaces", self.namespaces.is_synced()),
            ("services", self.services.is_synced()),
            ("limitranges", self.limit_ranges.is_synced()),
            ("networkpolicies", self.network_policies.is_synced()),
            ("reports", self.budgets.is_synced()),
        ];
        caches.into_iter().filter(|(_, synced)| !synced).map(|(name, _)| name).collect()
    }

    pub async fn synced(&self) {
        let _ = self.policy_changes().wait_for(Option::is_some).await;
        tokio::join!(
            self.namespaces.synced(),
            self.budgets.synced(),
            self.services.synced(),
            self.limit_ranges.synced(),
            self.network_policies.synced()
        );
    }

    /// The usable policies.
    pub fn policies(&self) -> Arc<PolicySet> {
        self.policies.borrow().clone().unwrap_or_default()
    }

    /// Wakes when a policy comes, goes or changes its spec.
    pub fn policy_changes(&self) -> watch::Receiver<Option<Arc<PolicySet>>> {
        self.policies.subscribe()
    }

    /// Whether there is any policy, usable or not.
    pub fn has_policies(&self) -> bool {
        self.namespaced_policies.any(|_| true) || self.cluster_policies.any(|_| true)
    }

    /// What `match_with` makes of the current policies and a Pod of this workload.
    pub fn matched(
        &self,
        key: &WorkloadKey,
        labels: &Labels,
        match_with: fn(&PolicySet, &Target<'_>) -> Matched,
    ) -> Matched {
        let (namespace, kind) = (&key.namespace, &key.workload.kind);
        match_with(
            &self.policies(),
            &Target { namespace, namespace_labels: &self.namespace_labels(namespace), labels, kind },
        )
    }

    pub fn stored_policies(&self) -> Vec<StoredPolicy> {
        let tables = [&self.namespaced_policies, &self.cluster_policies];
        tables.iter().flat_map(|table| table.read(|rows| rows.by_key.values().cloned().collect::<Vec<_>>())).collect()
    }

    pub fn stored_policy(&self, id: &PolicyId) -> Option<StoredPolicy> {
        match &id.namespace {
            Some(namespace) => self.namespaced_policies.get(namespace, &id.name),
            None => self.cluster_policies.get("", &id.name),
        }
    }

    /// Whether the policy is on the API server as it is here, or is absent from both. A watch can lag for minutes.
    pub async fn has_current(&self, client: &Client, id: &PolicyId) -> anyhow::Result<bool> {
        let cached =
            self.stored_policy(id).map(|stored| PolicyVersion { uid: stored.uid, generation: stored.generation });
        Ok(PolicyVersion::read(client, id).await? == cached)
    }

    /// A namespace's labels. One that the watch has not brought yet has the label that every namespace has.
    pub fn namespace_labels(&self, namespace: &str) -> Arc<Labels> {
        let name_only = || Arc::new([(names::NAMESPACE_NAME.to_owned(), namespace.to_owned())].into());
        self.namespaces.get("", namespace).unwrap_or_else(name_only)
    }

    /// Gives the watch a moment to bring a namespace: one file often creates it and its first Pod.
    pub async fn await_namespace(&self, namespace: &str, patience: Duration) {
        let (key, mut rows) = (Key::new("", namespace), self.namespaces.subscribe());
        let _ = tokio::time::timeout(patience, async {
            rows.wait_for(|rows| rows.by_key.contains_key(&key)).await.is_ok()
        })
        .await;
    }

    /// The Services that select a Pod with these labels.
    pub fn services_of(&self, namespace: &str, pod: &Labels) -> Vec<Service> {
        self.services.pick(namespace, |service| service.if_selects(pod))
    }

    pub fn network_policies_of(&self, namespace: &str, pod: &Labels) -> Vec<NetworkPolicy> {
        self.network_policies.pick(namespace, |policy| policy.selects(pod).then(|| policy.clone()))
    }

    pub fn services(&self, namespace: &str) -> Vec<Service> {
        self.services.pick(namespace, |service| Some(service.unpack()))
    }

    /// The namespace of each Service that selects on `pod-template-hash`, and its name and selector as text.
    pub fn services_of_one_revision(&self) -> Vec<(String, String)> {
        self.services.read(|rows| {
            let pinned = rows.by_key.iter().filter(|(_, service)| service.selects_one_revision());
            pinned.map(|(key, service)| (key.namespace.clone(), format!("{service:?}"))).collect()
        })
    }

    pub fn service_names(&self, namespace: &str) -> Vec<String> {
        self.services.pick(namespace, |service| Some(service.name().to_owned()))
    }

    /// A function that says whether any Service has changed since its last call.
    pub fn service_changes(&self) -> impl FnMut() -> bool + use<> {
        let mut services = self.services.subscribe();
        move || services.borrow_and_update().has_changed()
    }

    pub fn environment(&self, namespace: &str) -> Environment {
        Environment {
            limit_ranges: self.limit_ranges.pick(namespace, |range| Some(*range)),
            minor_version: Some(self.minor_version.load(Ordering::Relaxed)).filter(|minor| *minor > 0),
            ..Environment::default()
        }
    }

    /// The startup budgets that the workload's report recommends.
    pub fn learned(&self, namespace: &str, workload: &Workload) -> Budgets {
        self.budgets.get(namespace, &workload.report_name())
    }
}

async fn follow_policies<K>(table: &Table<StoredPolicy>, client: &Client)
where
    K: Resource<DynamicType = ()> + Clone + Debug + Send + 'static,
{
    let record = |Raw { metadata, spec, status, .. }: &Raw<K>| {
        let (id, uid, generation) = (PolicyId::of(metadata), metadata.uid.clone()?, metadata.generation?);
        let policy = Policy::read(id.clone(), spec.clone()).map(Arc::new).map_err(|error| error.to_string());
        let known = table.get(id.namespace.as_deref().unwrap_or_default(), &id.name);
        if known.is_none_or(|known| (&known.uid, known.generation) != (&uid, generation)) {
            match policy.as_ref().map(|policy| policy.not_understood.parts.join(", ")) {
                Err(error) => tracing::warn!(policy = %id, error, "the policy cannot be used"),
                Ok(parts) if parts.is_empty() => {}
                Ok(parts) => {
                    tracing::warn!(policy = %id, parts, "this version does not understand parts of the policy");
                }
            }
        }
        let version = metadata.resource_version.clone()?;
        Some(StoredPolicy { id, uid, generation, version, status: PolicyStatus::deserialize(status).ok(), policy })
    };
    table.follow(changes(Api::all(client.clone()), ""), record).await;
}
