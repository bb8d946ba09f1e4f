//! Restarts Deployments: those with stale Pods, and those whose Pods need a larger startup budget.
//!
//! A restart is recorded in the report before it is made, with the very time that goes into the Pod template. Whoever
//! finds the record can therefore tell whether it was made, so a new leader neither repeats it nor loses count.

mod budget;
mod decide;
mod facts;
mod metrics;
mod notices;
mod stale;
#[cfg(test)]
mod tests;
mod turns;
mod view;

use std::{
    collections::BTreeSet,
    fmt,
    sync::{Arc, Mutex},
    time::Duration,
};

use k8s_openapi::api::apps::v1::{Deployment, ReplicaSet};
use kube::Resource;
use lifecycle_engine::{
    k8s::workload::owner,
    policy::{PolicySet, Stamp},
};

use self::{
    facts::{Facts, OwnReplicaSet},
    metrics::RolloutMetrics,
    view::Deployments,
};
use super::{
    context::Context,
    mail::{Activity, Drafted},
    restarts::RestartNeed,
};
use crate::{
    cluster::{WorkloadKey, views::View},
    runtime::{
        clock,
        controller::{Controller, Next},
        queue::{Queue, QueueKey},
        recovery::lock,
    },
};

/// Choosing takes time for each Deployment, so it is done this often at most.
const BETWEEN_CHOICES: Duration = Duration::from_secs(1);

pub struct Rollouts {
    context: Context,
    metrics: RolloutMetrics,
    deployments: Mutex<Deployments>,
    queue: Queue<Key>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Key {
    /// Choose the Deployments whose turn it is.
    Turns,
    Deployment(Arc<WorkloadKey>),
}

impl QueueKey for Key {
    fn namespace(&self) -> &str {
        if let Self::Deployment(key) = self { &key.namespace } else { "" }
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Self::Deployment(key) = self { key.fmt(f) } else { f.write_str("all") }
    }
}

/// All that it knows of the cluster comes from the reports.
impl View for Rollouts {}

impl Controller for Rollouts {
    const NAME: &'static str = "rollout";
    type Key = Key;

    fn queue(&self) -> &Queue<Key> {
        &self.queue
    }

    async fn follow(&self) {
        loop {
            for news in self.context.mail.to_rollouts.receive().await {
                match news {
                    Drafted::All => lock(&self.deployments).is_complete = true,
                    Drafted::Deployment { key, need, as_of } if lock(&self.deployments).update(&key, &need, as_of) => {
                        self.queue.add(Key::Deployment(key));
                    }
                    Drafted::Deployment { .. } => continue,
                }
                self.queue.add_after(Key::Turns, BETWEEN_CHOICES);
            }
        }
    }

    async fn reconcile(&self, key: &Key) -> anyhow::Result<Next> {
        let Key::Deployment(key) = key else { return Ok(self.choose()) };
        let Some(need) = lock(&self.deployments).stored(key) else { return Ok(Next::Idle) };
        let Some(interval) = decide::interval(&need, clock::moment()) else { return Ok(Next::Idle) };
        // A deleted Deployment's report is deleted too, with the record in it.
        let Some(facts) = self.read(key, &need).await? else { return Ok(Next::After(interval)) };
        // The report may have moved on during those requests.
        if lock(&self.deployments).stored(key).as_ref() != Some(&need) {
            return Ok(Next::After(interval));
        }
        let decision = decide::decide(key, &need, &facts);
        if let Some(restart) = &decision.restart {
            if !self.has_current_policies(key, &need, &facts).await? {
                return Ok(Next::BackOff);
            }
            self.context.writer.write(restart).await?;
            tracing::info!(deployment = %key, "restarted");
        }
        self.metrics.count(&decision);
        for notice in &decision.notices {
            self.context.events.publish(facts.deployment.object_ref(&()), notice);
        }
        let mut deployments = lock(&self.deployments);
        decision.records.into_iter().for_each(|record| self.record(&mut deployments, key, record));
        Ok(Next::After(interval))
    }
}

impl Rollouts {
    pub fn new(context: Context) -> prometheus::Result<Self> {
        let metrics = RolloutMetrics::new(&context.metrics.collectors)?;
        Ok(Self { context, metrics, deployments: Mutex::default(), queue: Queue::default() })
    }

    fn record(&self, deployments: &mut Deployments, key: &Arc<WorkloadKey>, record: Activity) {
        let number = self.context.mail.report(key, record.clone());
        deployments.expect(key, record, number);
    }

    fn choose(&self) -> Next {
        let mut deployments = lock(&self.deployments);
        for (key, record) in deployments.requests(clock::moment()) {
            self.record(&mut deployments, &key, Activity::Rollout(Some(record)));
        }
        *lock(&self.context.mail.halted) = deployments.halted();
        if deployments.any_waits() { Next::After(BETWEEN_CHOICES) } else { Next::Idle }
    }

    /// To a replica whose cache is behind, Pods that have the latest policies look stale.
    async fn has_current_policies(&self, key: &WorkloadKey, need: &RestartNeed, facts: &Facts) -> anyhow::Result<bool> {
        let stamps = need.stale.iter().flat_map(|state| &state.cohorts).map(|cohort| Stamp::read(Some(&cohort.stamp)));
        let stamped = stamps.flat_map(|stamp| stamp.entries().map(|(id, _)| id).collect::<Vec<_>>());
        let ids: BTreeSet<_> = stamped.chain(facts.matched.enforcing.iter().map(|policy| policy.id.clone())).collect();
        // Anyone who may edit a Pod can write its stamp.
        for id in ids
            .iter()
            .filter(|id| owner::is_object_name(&id.name) && id.namespace.iter().all(|it| *it == key.namespace))
        {
            if !self.context.caches.has_current(&self.context.client, id).await? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Pods join a workload by their owner's name alone, so what they say is checked against the Deployment itself.
    async fn read(&self, key: &WorkloadKey, need: &RestartNeed) -> kube::Result<Option<Facts>> {
        let (Context { caches, .. }, namespace) = (&self.context, &key.namespace);
        let Some(deployment) = self.context.api::<Deployment>(namespace).get_opt(&key.workload.name).await? else {
            return Ok(None);
        };
        let stale = need.stale.iter().flat_map(|state| &state.cohorts).map(|cohort| &cohort.replica_set);
        let killed = need.slow_start.iter().flat_map(|state| &state.killed).map(|killed| &killed.replica_set);
        let names: BTreeSet<_> = stale.chain(killed).filter(|name| owner::is_object_name(name)).collect();
        let mut replica_sets = Vec::new();
        for name in names {
            let found = self.context.api::<ReplicaSet>(namespace).get_metadata_opt(name).await?;
            replica_sets.extend(found.and_then(|it| OwnReplicaSet::of(&it.metadata, &deployment)));
        }
        let labels = deployment.spec.template.metadata.as_ref().and_then(|metadata| metadata.labels.clone());
        let matched = caches.matched(key, &labels.unwrap_or_default(), PolicySet::for_new_pod);
        let learned = caches.learned(namespace, &key.workload);
        Ok(Some(Facts { deployment, replica_sets, matched, learned, now: clock::moment() }))
    }
}
