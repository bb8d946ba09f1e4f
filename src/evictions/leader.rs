//! Follows each Deployment that has a detached Pod, until that Pod has gone or is returned.

use std::{
    collections::{BTreeMap, HashSet},
    time::Duration,
};

use futures::{StreamExt, stream};
use k8s_openapi::{
    api::apps::v1::{Deployment, ReplicaSet},
    apimachinery::pkg::apis::meta::v1::LabelSelector,
};
use kube::{
    Api, Client,
    api::{GetParams, ListParams},
    core::Selector,
};
use lifecycle_engine::{eviction::Phase, names, pod};
use serde::Deserialize;

use super::{
    decide::{self, Scene, Step, Wanted},
    member::Member,
    notices::Notice,
    now, timeout_of, writes,
};
use crate::shared::{
    Context, WorkloadKey,
    cache::{self, Replacement, Table},
    found,
    raw::Raw,
};

const ROUND: Duration = Duration::from_secs(1);
const CONCURRENT_DEPLOYMENTS: usize = 8;

/// This also runs while the feature is off, to return the Pods that were detached when it was turned off.
pub async fn run(context: Context) {
    let client = match writes::client_without_retries().await {
        Ok(client) => client,
        Err(error) => return tracing::error!(%error, "detached Pods cannot be followed"),
    };
    let leader = Leader { context: &context, client };
    let detached = Table::default();
    let events = cache::events(Api::<Member>::all(context.client.clone()), cache::paged().labels(names::EVICTION));
    let record = |pod: Member| (!pod.is_deleted()).then(|| pod.workload());
    let rounds = async {
        loop {
            let mut workloads: BTreeMap<WorkloadKey, Vec<String>> = BTreeMap::new();
            for (pod, workload) in detached.read(|rows| rows.by_key.clone()) {
                workloads.entry(WorkloadKey { namespace: pod.namespace, workload }).or_default().push(pod.name);
            }
            let count = workloads.values().map(Vec::len).sum::<usize>();
            context.metrics.replacing_pods.set(count.try_into().unwrap_or(i64::MAX));
            let turns = stream::iter(workloads).map(|(key, names)| leader.take_turn(key, names));
            turns.buffer_unordered(CONCURRENT_DEPLOYMENTS).count().await;
            tokio::time::sleep(ROUND).await;
        }
    };
    tokio::join!(detached.follow(events, record, |_| ()), rounds);
}

struct Leader<'a> {
    context: &'a Context,
    client: Client,
}

/// What a [`Scene`] is made of.
#[derive(Default)]
struct Seen {
    wanted: Option<Wanted>,
    pods: Vec<Member>,
    active_replica_sets: HashSet<String>,
}

#[derive(Clone, Copy)]
enum Source {
    /// The API server's cache, which is cheap enough for every round.
    Cache,
    Storage,
}

impl Leader<'_> {
    async fn take_turn(&self, key: WorkloadKey, detached: Vec<String>) {
        self.context.reconcile("evictions", &key, Box::pin(self.reconcile(&key, &detached))).await;
    }

    async fn reconcile(&self, key: &WorkloadKey, detached: &[String]) -> anyhow::Result<()> {
        if self.steps(&self.read(key, detached, Source::Cache).await?).is_empty() {
            return Ok(());
        }
        let seen = self.read(key, detached, Source::Storage).await?;
        let (mut returning, mut results) = (Vec::new(), Vec::new());
        for (pod, step) in self.steps(&seen) {
            match step {
                Step::Evict => results.push(self.evict(key, pod).await),
                Step::WaitAgain => results.push(self.set_phase(pod, Phase::Replacing).await.map(drop)),
                Step::TimeOut => results.push(self.time_out(key, pod).await),
                Step::Return(reason) => returning.push((pod, reason)),
            }
        }
        let pods: Vec<_> = returning.iter().map(|(pod, _)| *pod).collect();
        for (result, (pod, reason)) in
            writes::give_back(&self.client, &pods, &seen.pods).await.into_iter().zip(returning)
        {
            if matches!(result, Ok(true)) && pod.holder().is_some() {
                self.announce(key, pod, &Notice::Returned(reason), Replacement::Returned);
            }
            results.push(result.map(drop));
        }
        Ok(results.into_iter().collect::<kube::Result<()>>()?)
    }

    fn steps<'a>(&self, seen: &'a Seen) -> Vec<(&'a Member, Step)> {
        let Seen { wanted, pods, active_replica_sets } = seen;
        let scene = Scene { wanted: *wanted, pods, active_replica_sets, now: now() };
        decide::steps(&scene, |pod| timeout_of(self.context, pod).filter(|_| self.context.settings.evictions))
    }

    async fn read(&self, key: &WorkloadKey, detached: &[String], source: Source) -> anyhow::Result<Seen> {
        let (get, list) = match source {
            Source::Cache => (GetParams::any(), ListParams::default().match_any()),
            Source::Storage => (GetParams::default(), ListParams::default()),
        };
        let (client, WorkloadKey { namespace, workload }) = (&self.client, key);
        let pods = Api::<Member>::namespaced(client.clone(), namespace);
        let mut seen = Seen::default();
        let mut deployment = None;
        if workload.kind == "Deployment" && lifecycle_engine::workload::owner::is_object_name(&workload.name) {
            let api = Api::<Raw<Deployment>>::namespaced(client.clone(), namespace);
            deployment = found(api.get_with(&workload.name, &get).await)?;
        }
        if let Some(Raw { spec, .. }) = deployment.filter(|it| it.metadata.deletion_timestamp.is_none()) {
            let number = |field: &str| pod::seconds(&spec[field]).unwrap_or(0);
            seen.wanted = Some(Wanted { replicas: number("replicas"), min_ready_seconds: number("minReadySeconds") });
            let selector = Selector::try_from(LabelSelector::deserialize(&spec["selector"])?)?;
            seen.pods = pods.list(&list.labels_from(&selector)).await?.items;
            // Selectors can overlap.
            seen.pods.retain(|pod| pod.workload() == *workload);
        }
        // Someone may have changed a detached Pod's labels.
        for name in detached {
            if seen.pods.iter().all(|pod| pod.name() != name) {
                seen.pods.extend(found(pods.get_with(name, &get).await)?);
            }
        }
        let owners = seen.pods.iter().filter(|pod| pod.phase().is_some()).filter_map(Member::replica_set);
        let names: HashSet<_> = owners.map(|owner| owner.name.clone()).collect();
        let replica_sets = Api::<Raw<ReplicaSet>>::namespaced(client.clone(), namespace);
        for name in names {
            let found = found(replica_sets.get_with(&name, &get).await)?;
            let active = found.filter(|it| it.spec["replicas"] != 0 && it.metadata.deletion_timestamp.is_none());
            seen.active_replica_sets.extend(active.and_then(|it| it.metadata.uid));
        }
        Ok(seen)
    }

    /// The label comes first: it is what makes the webhook allow the eviction.
    async fn evict(&self, key: &WorkloadKey, pod: &Member) -> kube::Result<()> {
        if self.set_phase(pod, Phase::Replaced).await? {
            self.announce(key, pod, &Notice::Replaced, Replacement::Ready);
        }
        // A budget counts the replacement a moment later than we do, so a first refusal is no news.
        if let Some(why) = writes::evict(&self.client, pod).await?
            && pod.phase() == Some(Phase::Replaced)
        {
            Notice::Blocked(&why).publish(&self.context.events, pod, pod.holder());
        }
        Ok(())
    }

    async fn time_out(&self, key: &WorkloadKey, pod: &Member) -> kube::Result<()> {
        if self.set_phase(pod, Phase::TimedOut).await? {
            self.announce(key, pod, &Notice::TimedOut, Replacement::TimedOut);
        }
        Ok(())
    }

    /// Whether that has changed the Pod.
    async fn set_phase(&self, pod: &Member, phase: Phase) -> kube::Result<bool> {
        Ok(pod.phase() != Some(phase) && writes::patch(&self.client, pod, pod.set_phase(phase)).await?)
    }

    fn announce(&self, key: &WorkloadKey, pod: &Member, notice: &Notice<'_>, outcome: Replacement) {
        tracing::info!(workload = %key, pod = pod.name(), outcome = outcome.as_label(), "replacement before an eviction");
        notice.publish(&self.context.events, pod, pod.holder());
        self.context.metrics.replacements.with_label_values(&[outcome.as_label()]).inc();
        self.context.caches.replacements.add(key.clone(), outcome);
    }
}
