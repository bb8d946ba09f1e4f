//! Holds Pods at our scheduling gate until their waits are over and their migrations done.
//!
//! A namespace is reconciled as a whole, and never twice at once: that is what keeps two of its Deployments from
//! starting migrations together. Each pass judges by today's policies, so editing or deleting one releases its Pods.

mod awaited;
mod jobs;
mod migrations;
mod namespace;
mod notice;
mod outcomes;
mod records;
mod release;
mod revision;
mod views;
mod waits;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Mutex,
    time::Duration,
};

use anyhow::Context as _;
use futures::{StreamExt, stream::FuturesUnordered};
use k8s_openapi::{NamespaceResourceScope, api::core::v1::ObjectReference};
use kube::{Api, Resource, runtime::watcher::Event};
pub use release::release_all;
use tokio::{
    sync::Notify,
    time::{Instant, sleep_until, timeout},
};

use self::{
    notice::Notice,
    views::{Endpoints, GatedPod, JobView, SlimJob, SlimPod, SlimSlice},
};
use crate::shared::{
    API_TIMEOUT, Context, cache,
    cache::{Key, Table},
    lock,
};

const CONCURRENT_NAMESPACES: usize = 8;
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
    tokio::join!(
        gates.follow_pods(),
        gates.follow_slices(),
        gates.follow_jobs(),
        gates.follow_policies(),
        gates.work()
    );
}

fn in_namespace<V: Clone>(map: &Mutex<BTreeMap<Key, V>>, namespace: &str) -> Vec<(Key, V)> {
    lock(map)
        .iter()
        .filter(|(key, _)| key.namespace == namespace)
        .map(|(key, value)| (key.clone(), value.clone()))
        .collect()
}

impl Gates {
    fn schedule(&self, namespace: &str, delay: Duration) {
        let at = Instant::now() + delay;
        lock(&self.due).entry(namespace.to_owned()).and_modify(|due| *due = at.min(*due)).or_insert(at);
        self.wake.notify_one();
    }

    fn schedule_if_gated(&self, namespace: &str) {
        if self.pods.has_namespace(namespace) {
            self.schedule(namespace, Duration::ZERO);
        }
    }

    fn count_gated_pods(&self) {
        let count = self.pods.read(|rows| rows.by_key.len());
        self.context.metrics.gated_pods.set(count.try_into().unwrap_or(i64::MAX));
    }

    fn tell(&self, object: &ObjectReference, notice: &Notice) {
        self.context.events.publish(object.clone(), notice.event_type, notice.reason, &notice.note);
    }

    fn api<K: Resource<Scope = NamespaceResourceScope, DynamicType = ()>>(&self, namespace: &str) -> Api<K> {
        Api::namespaced(self.context.client.clone(), namespace)
    }

    async fn follow_pods(&self) {
        let unscheduled =
            cache::events(Api::<SlimPod>::all(self.context.client.clone()), cache::paged().fields(views::UNSCHEDULED));
        let changed = |key: &Key| {
            self.count_gated_pods();
            self.schedule_if_gated(&key.namespace);
        };
        self.pods.follow(unscheduled, GatedPod::of, changed).await;
    }

    async fn follow_slices(&self) {
        let slices = cache::events(Api::<SlimSlice>::all(self.context.client.clone()), cache::paged());
        self.slices.follow(slices, Endpoints::of, |key| self.schedule_if_gated(&key.namespace)).await;
    }

    async fn follow_jobs(&self) {
        let events = cache::events(Api::<SlimJob>::all(self.context.client.clone()), cache::paged()).inspect(|event| {
            if let Event::Apply(job) | Event::InitApply(job) | Event::Delete(job) = event {
                self.notice_job(&Key::of(job), &JobView::of(job));
            }
        });
        self.jobs.follow(events, |job| Some(JobView::of(&job)), |key| self.schedule_if_gated(&key.namespace)).await;
    }

    fn notice_job(&self, key: &Key, job: &JobView) {
        if job.migration.is_some() && !job.is_recorded {
            if job.is_complete() {
                lock(&self.unrecorded).insert(key.clone(), job.clone());
            }
            self.schedule(&key.namespace, Duration::ZERO);
        } else if !self.policies_awaiting(key).is_empty() {
            lock(&self.awaited).insert(key.clone(), job.is_complete());
            self.schedule(&key.namespace, Duration::ZERO);
        }
    }

    async fn follow_policies(&self) {
        let (mut policies, mut namespaces) =
            (self.context.caches.policy_changes(), self.context.caches.namespaces.subscribe());
        loop {
            tokio::select! {
                _ = policies.changed() => self.jobs.read(|rows| rows.by_key.iter().for_each(|(key, job)| self.notice_job(key, job))),
                _ = namespaces.changed() => {}
            }
            self.pods.read(|rows| rows.by_key.keys().for_each(|key| self.schedule(&key.namespace, Duration::ZERO)));
        }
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
                        let result = timeout(API_TIMEOUT * 3, namespace::reconcile(self, &namespace)).await;
                        (namespace, result.context("timed out").flatten())
                    });
                }
                Some((namespace, result)) = running.next() => {
                    busy.remove(&namespace);
                    self.context.metrics.count_reconcile("gates", result.is_ok());
                    let last_delay = retry_after.remove(&namespace);
                    if let Err(error) = result {
                        tracing::warn!(namespace, error = format!("{error:#}"), "gates were not reconciled");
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
