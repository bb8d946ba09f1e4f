//! Collects the state of a namespace: first from the caches, then from the API server what the decision asks for.
//! Nothing here writes.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Mutex,
};

use anyhow::Context as _;
use futures::{StreamExt, stream};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Event, Namespace, Service};
use kube::{Api, ResourceExt, api::ListParams};
use lifecycle_engine::{
    api::{ClusterManagedLifecycle, ManagedLifecycle},
    policy::PolicyId,
};
use tokio::time::timeout;

use super::{
    CONCURRENT_REQUESTS, Gates,
    decide::{Decision, decide},
    jobs::LOCK_LABEL,
    record::Report,
    state::{Jobs, Live, LockUsers, NamespaceState, PolicyVersion, Query},
    views::{JobPod, JobView, SlimJob},
};
use crate::shared::{
    API_TIMEOUT,
    cache::{self, Key},
    lock,
    raw::Raw,
};

impl Gates {
    /// A query that fails leaves only the Pods that depend on it undecided. Its error is returned beside the decision.
    pub(super) async fn gather_and_decide(&self, namespace: &str) -> (Decision, Vec<anyhow::Error>) {
        let mut state = self.cached_state(namespace);
        let (mut asked, mut errors) = (BTreeSet::new(), Vec::new());
        loop {
            // Read in each round, since a Job may have come while the reports were read.
            state.jobs = self.cached_jobs(namespace);
            let decision = decide(&state, Timestamp::now());
            let queries: Vec<_> = decision.queries().filter(|query| asked.insert((*query).clone())).cloned().collect();
            if queries.is_empty() {
                return (decision, errors);
            }
            let reads = stream::iter(queries).map(|query| async move {
                let answer = timeout(API_TIMEOUT, self.read(namespace, query.clone())).await;
                answer.with_context(|| format!("timed out reading {query:?}"))?
            });
            for answer in reads.buffer_unordered(CONCURRENT_REQUESTS).collect::<Vec<_>>().await {
                match answer {
                    Ok(answer) => state.live.extend(answer),
                    Err(error) => errors.push(error),
                }
            }
        }
    }

    fn cached_state(&self, namespace: &str) -> NamespaceState {
        let caches = &self.context.caches;
        let pods: Vec<_> = self.pods.in_namespace(namespace).into_iter().map(|(_, pod)| pod).collect();
        let stamped: BTreeSet<_> = pods.iter().flat_map(|pod| pod.stamp.entries()).map(|(id, _)| id).collect();
        NamespaceState {
            name: namespace.to_owned(),
            labels: caches.namespace_labels(namespace),
            exists: caches.namespaces.get("", namespace).is_some(),
            settings: self.context.settings.clone(),
            environment: caches.environment(namespace),
            leading_since: self.leading_since,
            with_old_records: lock(&self.with_old_records)
                .iter()
                .filter(|key| key.namespace == namespace)
                .map(|key| key.name.clone())
                .collect(),
            policies: caches.policies(),
            stored_policies: stamped
                .into_iter()
                .filter_map(|id| Some((id.clone(), caches.stored_policy(&id)?)))
                .collect(),
            pods,
            publishing_unready: caches.services_publishing_unready(namespace),
            endpoints: self.slices.in_namespace(namespace).into_iter().map(|(_, endpoints)| endpoints).collect(),
            ..NamespaceState::default()
        }
    }

    /// A success is put in `unrecorded` before its Job leaves the table. So in this order, one of the two shows it.
    fn cached_jobs(&self, namespace: &str) -> Jobs {
        let existing = self.jobs.in_namespace(namespace).into_iter().collect();
        let ran_to_end =
            by_name(&self.pod_ends, namespace).into_iter().map(|(uid, end)| (uid, end.ran_to_end)).collect();
        Jobs {
            existing,
            ran_to_end,
            unrecorded: by_name(&self.unrecorded, namespace),
            awaited: by_name(&self.awaited, namespace),
        }
    }

    async fn read(&self, namespace: &str, query: Query) -> anyhow::Result<Live> {
        let mut live = Live::default();
        match query {
            Query::NamespaceLabels => {
                let found = cache::get(Api::<Raw<Namespace>>::all(self.context.client.clone()), namespace).await?;
                live.namespace_labels = Some(found.and_then(|found| found.metadata.labels).unwrap_or_default());
            }
            Query::PolicyVersion(id) => live.policy_versions = [(id.clone(), self.policy_version(&id).await?)].into(),
            Query::Service(name) => {
                let service = cache::get(self.api::<Service>(namespace), &name).await?;
                live.services.insert(name, service.and_then(|service| service.spec));
            }
            Query::ReplicaSet(name) => {
                live.replica_sets = [(name.clone(), cache::get(self.api(namespace), &name).await?)].into();
            }
            Query::ReplicaSets(selector) => {
                let selected = cache::list(self.api(namespace), ListParams::default().labels(&selector), Some).await?;
                live.selected_replica_sets.insert(selector, selected);
            }
            Query::Deployment(name) => {
                live.deployments = [(name.clone(), cache::get(self.api(namespace), &name).await?)].into();
            }
            Query::Report(name) => {
                let report = cache::get(self.api::<Report>(namespace), &name).await?;
                if report.as_ref().is_some_and(|report| !report.status.gates.is_readable()) {
                    self.context.metrics.unreadable_reports.inc();
                    tracing::warn!(
                        namespace,
                        report = name,
                        "cannot read some migration records; they are kept unchanged"
                    );
                }
                live.reports.insert(name, report);
            }
            Query::AllReports => {
                live.all_reports = Some(cache::list(self.api(namespace), ListParams::default(), Some).await?);
            }
            Query::LockUsers(lock) => {
                live.lock_users = [(lock.clone(), self.lock_users(namespace, &lock).await?)].into();
            }
            Query::JobRefusal(uid) => {
                live.job_refusals = [(uid.clone(), self.job_refusal(namespace, &uid).await?)].into();
            }
            Query::JobPods(uid) => {
                let own = ListParams::default().labels(&format!("batch.kubernetes.io/controller-uid={uid}"));
                live.job_pods.insert(uid, cache::list(self.api(namespace), own, Some).await?);
            }
        }
        Ok(live)
    }

    async fn policy_version(&self, id: &PolicyId) -> anyhow::Result<Option<PolicyVersion>> {
        let metadata = if let Some(namespace) = &id.namespace {
            cache::get(self.api::<Raw<ManagedLifecycle>>(namespace), &id.name).await?.map(|policy| policy.metadata)
        } else {
            let api = Api::<Raw<ClusterManagedLifecycle>>::all(self.context.client.clone());
            cache::get(api, &id.name).await?.map(|policy| policy.metadata)
        };
        Ok(metadata
            .map(|it| PolicyVersion { uid: it.uid.unwrap_or_default(), generation: it.generation.unwrap_or_default() }))
    }

    async fn lock_users(&self, namespace: &str, lock: &str) -> anyhow::Result<LockUsers> {
        let same_lock = ListParams::default().labels(&format!("{LOCK_LABEL}={lock}"));
        let jobs = cache::list(self.api::<SlimJob>(namespace), same_lock.clone(), Some).await?;
        let running = same_lock.fields("status.phase!=Succeeded,status.phase!=Failed");
        let pods = cache::list(self.api::<JobPod>(namespace), running, Some).await?;
        Ok(LockUsers {
            unfinished: jobs.iter().filter(|job| !JobView::of(job).is_finished()).map(ResourceExt::name_any).collect(),
            with_running_pod: pods
                .iter()
                .map(|pod| pod.labels().get("job-name").cloned().unwrap_or_else(|| pod.name_any()))
                .collect(),
        })
    }

    /// The Job controller says only in an Event why it can't create a Pod.
    async fn job_refusal(&self, namespace: &str, uid: &str) -> anyhow::Result<Option<String>> {
        let failures = ListParams::default().fields(&format!("involvedObject.uid={uid},reason=FailedCreate"));
        let events = cache::list(self.api::<Event>(namespace), failures, Some).await?;
        // Each attempt names another Pod. Using the first keeps the message the same.
        Ok(events.into_iter().min_by_key(|event| event.metadata.creation_timestamp.clone()).and_then(|it| it.message))
    }
}

fn by_name<V: Clone>(map: &Mutex<BTreeMap<Key, V>>, namespace: &str) -> BTreeMap<String, V> {
    let map = lock(map);
    map.range(Key::new(namespace, "")..)
        .take_while(|(key, _)| key.namespace == namespace)
        .map(|(key, it)| (key.name.clone(), it.clone()))
        .collect()
}
