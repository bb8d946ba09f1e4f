//! Holds Pods at the scheduling gate until their waits are over and their migrations have succeeded.
//!
//! ```text
//! watches ──► gather ──► decide (pure) ──► apply
//!               ▲           │
//!               └─ queries ─┘
//! ```
//!
//! A namespace is reconciled as a whole, and never twice at once. That is what keeps two of its Deployments from
//! starting migrations together.

mod apply;
mod decide;
mod gather;
mod jobs;
mod notice;
mod record;
mod release;
mod reports;
mod schedule;
mod state;
mod views;
mod watches;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Mutex,
    time::Duration,
};

use anyhow::Context as _;
use futures::{StreamExt, stream::FuturesUnordered};
use jiff::Timestamp;
use k8s_openapi::{NamespaceResourceScope, api::core::v1::ObjectReference};
use kube::{Api, Resource};
pub use release::release_all;
use tokio::{
    sync::Notify,
    time::{Instant, sleep_until, timeout},
};

use self::{
    notice::Notice,
    schedule::Schedule,
    views::{Endpoints, GatedPod, JobView},
};
use crate::shared::{
    API_TIMEOUT, Context,
    cache::{Key, Table},
    lock,
};

/// In each pass. With more, one namespace's passes would fill the API server's queue and delay the others.
const CONCURRENT_REQUESTS: usize = 4;
const FIRST_RETRY: Duration = Duration::from_millis(250);
const LAST_RETRY: Duration = Duration::from_secs(15);
/// Gated Pods are looked at this often even when nothing changes, which renews their Events.
const RESYNC: Duration = Duration::from_mins(5);

struct Gates {
    context: Context,
    pods: Table<GatedPod>,
    slices: Table<Endpoints>,
    jobs: Table<JobView>,
    /// Migration Jobs that have succeeded and are not in a report yet. They may be deleted before a pass gets to them.
    unrecorded: Mutex<BTreeMap<Key, JobView>>,
    /// Likewise, whether each awaited Job was Complete when last seen.
    awaited: Mutex<BTreeMap<Key, bool>>,
    /// How the successful Pod of each migration Job ended, by the Job's UID.
    pod_ends: Mutex<BTreeMap<Key, PodEnd>>,
    /// The Deployments whose records from the first release are still to be looked at.
    with_old_records: Mutex<BTreeSet<Key>>,
    leading_since: Timestamp,
    schedule: Mutex<Schedule>,
    /// The namespaces that have a pass scheduled for a burst of changes.
    bursts: Mutex<BTreeSet<String>>,
    wake: Notify,
}

#[derive(Clone, Copy)]
struct PodEnd {
    ran_to_end: bool,
    seen: Instant,
}

pub async fn run(context: Context) {
    // What this replica knew when it last led is out of date.
    context.caches.awaited_migrations.clear();
    let gates = Gates {
        context,
        pods: Table::default(),
        slices: Table::default(),
        jobs: Table::default(),
        unrecorded: Mutex::default(),
        awaited: Mutex::default(),
        pod_ends: Mutex::default(),
        with_old_records: Mutex::default(),
        leading_since: Timestamp::now(),
        schedule: Mutex::default(),
        bursts: Mutex::default(),
        wake: Notify::new(),
    };
    tokio::join!(gates.watch(), gates.work());
}

impl Gates {
    fn schedule(&self, namespace: &str, delay: Duration) {
        lock(&self.schedule).request(namespace, Instant::now() + delay);
        self.wake.notify_one();
    }

    fn gated_pods(&self, namespace: &str) -> usize {
        self.pods.pick::<_, Vec<()>>(namespace, |_| Some(())).len()
    }

    fn publish(&self, object: &ObjectReference, notice: &Notice) {
        self.context.events.publish(object.clone(), notice.event_type, notice.reason, &notice.note);
    }

    fn api<K: Resource<Scope = NamespaceResourceScope, DynamicType = ()>>(&self, namespace: &str) -> Api<K> {
        Api::namespaced(self.context.client.clone(), namespace)
    }

    /// Returns the first error, after doing all that can be done.
    async fn reconcile(&self, namespace: &str) -> anyhow::Result<()> {
        let (decision, mut errors) = self.gather_and_decide(namespace).await;
        errors.extend(self.apply(namespace, &decision).await);
        errors.extend(decision.undecided.into_iter().map(anyhow::Error::from));
        errors.into_iter().next().map_or(Ok(()), Err)
    }

    async fn work(&self) {
        tokio::join!(self.pods.synced(), self.slices.synced(), self.jobs.synced());
        let mut running = FuturesUnordered::new();
        let mut retry_after: BTreeMap<String, Duration> = BTreeMap::new();
        loop {
            let now = Instant::now();
            while let Some(namespace) = lock(&self.schedule).start(now, |namespace| self.gated_pods(namespace)) {
                lock(&self.bursts).remove(&namespace);
                running.push(async move {
                    let result = timeout(API_TIMEOUT * 3, self.reconcile(&namespace)).await;
                    (namespace, result.context("timed out").flatten())
                });
            }
            let next = lock(&self.schedule).next_after(now);
            tokio::select! {
                () = self.wake.notified() => {}
                () = sleep_until(next.unwrap_or(now)), if next.is_some() => {}
                Some((namespace, result)) = running.next() => {
                    lock(&self.schedule).finish(&namespace);
                    self.context.metrics.count_reconcile("gates", result.is_ok());
                    let last_delay = retry_after.remove(&namespace);
                    if let Err(error) = result {
                        tracing::warn!(namespace, error = format!("{error:#}"), "cannot reconcile the gated Pods; retrying");
                        let delay = last_delay.map_or(FIRST_RETRY, |delay| LAST_RETRY.min(delay * 2));
                        self.schedule(&namespace, delay);
                        retry_after.insert(namespace, delay);
                    } else if self.pods.has_namespace(&namespace) {
                        self.schedule(&namespace, RESYNC);
                    }
                }
            }
        }
    }
}
