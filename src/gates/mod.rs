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
use k8s_openapi::{NamespaceResourceScope, api::core::v1::ObjectReference};
use kube::{Api, Resource};
pub use release::release_all;
use tokio::{
    sync::Notify,
    time::{Instant, sleep_until, timeout},
};

use self::{
    notice::Notice,
    views::{Endpoints, GatedPod, JobView},
};
use crate::shared::{
    API_TIMEOUT, Context,
    cache::{Key, Table},
    lock,
};

const CONCURRENT_NAMESPACES: usize = 8;
/// In each of those namespaces.
const CONCURRENT_REQUESTS: usize = 16;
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
    /// When each namespace is next to be reconciled.
    due: Mutex<BTreeMap<String, Instant>>,
    wake: Notify,
}

pub async fn run(context: Context) {
    let gates = Gates {
        context,
        pods: Table::default(),
        slices: Table::default(),
        jobs: Table::default(),
        unrecorded: Mutex::default(),
        awaited: Mutex::default(),
        due: Mutex::default(),
        wake: Notify::new(),
    };
    tokio::join!(gates.watch(), gates.work());
}

impl Gates {
    fn schedule(&self, namespace: &str, delay: Duration) {
        let at = Instant::now() + delay;
        lock(&self.due).entry(namespace.to_owned()).and_modify(|due| *due = at.min(*due)).or_insert(at);
        self.wake.notify_one();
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
        let (mut running, mut busy) = (FuturesUnordered::new(), BTreeSet::new());
        let mut retry_after: BTreeMap<String, Duration> = BTreeMap::new();
        loop {
            let has_room = busy.len() < CONCURRENT_NAMESPACES;
            let next = {
                let due = lock(&self.due);
                let idle = due.iter().filter(|(namespace, _)| has_room && !busy.contains(*namespace));
                idle.min_by_key(|(_, at)| **at).map(|(namespace, at)| (namespace.clone(), *at))
            };
            let (namespace, at) = next.clone().unwrap_or_else(|| (String::new(), Instant::now()));
            tokio::select! {
                () = self.wake.notified() => {}
                () = sleep_until(at), if next.is_some() => {
                    lock(&self.due).remove(&namespace);
                    busy.insert(namespace.clone());
                    running.push(async move {
                        let result = timeout(API_TIMEOUT * 3, self.reconcile(&namespace)).await;
                        (namespace, result.context("timed out").flatten())
                    });
                }
                Some((namespace, result)) = running.next() => {
                    busy.remove(&namespace);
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
