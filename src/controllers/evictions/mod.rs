//! `termination.eviction: ReplaceFirst`: an evicted Pod keeps serving until its replacement is Ready.
//!
//! The webhook refuses the eviction and labels the Pod. The leader creates a replacement from the ReplicaSet's template,
//! with the Deployment as its controller, so that the ReplicaSet does not count it. When it is Ready, the leader evicts
//! the old Pod and hands the replacement over to the ReplicaSet. All state is in the two Pods' metadata.
//!
//! The same webhook holds the eviction of a busy Pod; see [`hold`].
//!
//! The old Pod never leaves its ReplicaSet. Without it the ReplicaSet would look unavailable, so a rollout would scale
//! it down first. And a ReplicaSet that loses a Pod which it is deleting waits for that deletion, and creates nothing.

mod apply;
mod decide;
mod hold;
mod member;
mod notices;
pub mod registration;
mod replacement;
mod snapshot;
#[cfg(test)]
mod tests;
pub mod webhook;

use std::{collections::BTreeSet, time::Duration};

use kube::Client;

use self::{
    apply::Turn,
    decide::Step,
    hold::Hold,
    member::timeout_of,
    snapshot::{Snapshot, Source},
};
use super::context::Context;
use crate::{
    cluster::{Pod, Table, WorkloadKey, views::View, watch::Change},
    runtime::{
        clock,
        controller::{Controller, Next},
        queue::Queue,
        writer::{Writer, worst},
    },
};

/// Each look reads the Deployment and all its Pods, so a burst of changes is taken together.
const GATHER: Duration = Duration::from_millis(300);
/// No watch says that a Deployment or a ReplicaSet has changed.
const POLL_SECONDS: u32 = 10;
/// A Pod needs two writes at most.
const ROUNDS_TO_END: usize = 3;

/// This also runs while the feature is off, to end the replacements that had begun when it was turned off.
pub struct Evictions {
    context: Context,
    /// The Pods that wait, and the replacements.
    labelled: Table<Labelled>,
    queue: Queue<WorkloadKey>,
}

#[derive(Clone, PartialEq)]
struct Labelled {
    workload: WorkloadKey,
    is_waiting: bool,
}

impl View for Evictions {
    fn policies_changed(&self) {
        let workloads: BTreeSet<_> =
            self.labelled.read(|rows| rows.by_key.values().map(|it| it.workload.clone()).collect());
        self.queue.add_all(workloads);
    }

    fn pod(&self, change: &Change<Pod>) {
        let record = |pod: &Pod| {
            let is_open = pod.is_labelled() && !pod.is_deleted();
            is_open.then(|| Labelled { workload: pod.workload_key(), is_waiting: pod.phase().is_some() })
        };
        if !self.labelled.apply(change, record).is_empty() {
            let waiting = self.labelled.read(|rows| rows.by_key.values().map(|it| i64::from(it.is_waiting)).sum());
            self.context.metrics.replacing_pods.set(waiting);
        }
        match change {
            Change::ListEnded => self.policies_changed(),
            Change::Applied(pod) | Change::Deleted(pod) if self.labelled.has_namespace(pod.namespace()) => {
                let key = pod.workload_key();
                if !self.labelled_pods(&key).is_empty() {
                    self.queue.add_after(key, GATHER);
                }
            }
            _ => {}
        }
    }

    fn needs_pods(&self) -> bool {
        self.labelled.any(|_| true)
    }
}

impl Controller for Evictions {
    const NAME: &'static str = "evictions";
    const WORKERS: usize = 8;
    type Key = WorkloadKey;

    fn queue(&self) -> &Queue<WorkloadKey> {
        &self.queue
    }

    async fn reconcile(&self, key: &WorkloadKey) -> anyhow::Result<Next> {
        let labelled = self.labelled_pods(key);
        if labelled.is_empty() {
            return Ok(Next::Idle);
        }
        let snapshot = Snapshot::read(&self.context.client, key, &labelled, Source::Storage).await?;
        let timeout_of = |pod: &Pod| timeout_of(&self.context.caches, pod).filter(|_| self.context.settings.evictions);
        let mut scene = snapshot.scene(clock::moment());
        let held = |pod| Hold::of(&self.context.caches, pod)?.deadline(pod, scene.now).map(|until| (pod.name(), until));
        scene.held_until = scene.pods.iter().filter(|pod| pod.phase().is_some()).filter_map(held).collect();
        let seconds = scene.seconds_until_change(timeout_of).map_or(POLL_SECONDS, |it| it.min(POLL_SECONDS));
        self.queue.add_after(key.clone(), Duration::from_secs(seconds.into()));

        let turn = Turn { context: &self.context, key, snapshot: &snapshot, queue: &self.queue };
        let mut results = Vec::new();
        for (pod, step) in scene.steps(timeout_of) {
            results.push(turn.take(pod, step).await);
        }
        if results.iter().any(|is_next_due| matches!(is_next_due, Ok(true))) {
            self.queue.add(key.clone());
        }
        let next = if results.is_empty() { Next::Idle } else { Next::BackOff };
        worst(results.into_iter().map(|result| result.map(drop))).map(|()| next)
    }
}

impl Evictions {
    pub fn new(context: Context) -> Self {
        Self { context, labelled: Table::default(), queue: Queue::default() }
    }

    fn labelled_pods(&self, key: &WorkloadKey) -> Vec<String> {
        let pods = self.labelled.in_namespace(&key.namespace).into_iter();
        pods.filter(|(_, pod)| pod.workload == *key).map(|(name, _)| name).collect()
    }
}

/// Ends the workload's waits for a replacement and leaves it no extra Pod, as if no policy had `ReplaceFirst`.
pub async fn end(client: &Client, writer: &Writer, key: &WorkloadKey, labelled: &[String]) -> anyhow::Result<()> {
    for _ in 0..ROUNDS_TO_END {
        let snapshot = Snapshot::read(client, key, labelled, Source::Storage).await?;
        let mut results = Vec::new();
        for (pod, step) in snapshot.scene(clock::moment()).steps(|_| None) {
            let write = match step {
                Step::Discard => pod.discard(),
                Step::HandOver => pod.hand_over(),
                // Without a policy there is no other step.
                _ => pod.stop_waiting(false),
            };
            results.push(writer.write_unless_gone(&write).await.map(drop));
        }
        if results.is_empty() {
            return Ok(());
        }
        worst(results)?;
    }
    anyhow::bail!("its Pods keep changing")
}
