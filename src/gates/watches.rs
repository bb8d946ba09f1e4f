//! Keeps the gates' caches current, and schedules a pass over each namespace in which something changes.

use std::time::Duration;

use futures::StreamExt;
use kube::{Api, runtime::watcher::Event};

use super::{
    Gates,
    decide::policies_awaiting,
    views::{Endpoints, GatedPod, JobView, SlimJob, SlimPod, SlimSlice, UNSCHEDULED},
};
use crate::shared::{
    cache::{self, Key},
    lock,
};

impl Gates {
    pub(super) async fn watch(&self) {
        tokio::join!(self.follow_pods(), self.follow_slices(), self.follow_jobs(), self.follow_policies());
    }

    fn schedule_if_gated(&self, namespace: &str) {
        if self.pods.has_namespace(namespace) {
            self.schedule(namespace, Duration::ZERO);
        }
    }

    async fn follow_pods(&self) {
        let unscheduled =
            cache::events(Api::<SlimPod>::all(self.context.client.clone()), cache::paged().fields(UNSCHEDULED));
        let changed = |key: &Key| {
            let count = self.pods.read(|rows| rows.by_key.len());
            self.context.metrics.gated_pods.set(count.try_into().unwrap_or(i64::MAX));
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
                self.remember_job(&Key::of(job), &JobView::of(job));
            }
        });
        self.jobs.follow(events, |job| Some(JobView::of(&job)), |key| self.schedule_if_gated(&key.namespace)).await;
    }

    /// A Job may be deleted before a pass gets to it.
    fn remember_job(&self, key: &Key, job: &JobView) {
        if job.migration.is_some() && !job.is_recorded {
            if job.is_complete() {
                lock(&self.unrecorded).insert(key.clone(), job.clone());
            }
            self.schedule(&key.namespace, Duration::ZERO);
        } else if !policies_awaiting(&self.context.caches.policies(), &key.namespace, &key.name).is_empty() {
            lock(&self.awaited).insert(key.clone(), job.is_complete());
            self.schedule(&key.namespace, Duration::ZERO);
        }
    }

    async fn follow_policies(&self) {
        let (mut policies, mut namespaces) =
            (self.context.caches.policy_changes(), self.context.caches.namespaces.subscribe());
        loop {
            tokio::select! {
                _ = policies.changed() => {
                    self.jobs.read(|rows| rows.by_key.iter().for_each(|(key, job)| self.remember_job(key, job)));
                }
                _ = namespaces.changed() => {}
            }
            self.pods.read(|rows| rows.by_key.keys().for_each(|key| self.schedule(&key.namespace, Duration::ZERO)));
        }
    }
}
