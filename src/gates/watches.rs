//! Keeps the gates' caches current, and schedules a pass over each namespace in which something changes.

use std::{collections::BTreeSet, time::Duration};

use futures::StreamExt;
use kube::{Api, ResourceExt, api::ListParams, runtime::watcher::Event};
use lifecycle_engine::{api::record::MigrationState, policy::PolicyId};
use tokio::time::{Instant, sleep};

use super::{
    Gates, PodEnd,
    decide::{policies_awaiting, release_steps},
    jobs::LOCK_LABEL,
    record::Report,
    schedule::burst_delay,
    views::{Endpoints, GatedPod, JobPod, JobView, SlimJob, SlimPod, SlimSlice, UNSCHEDULED},
};
use crate::shared::{
    cache::{self, Key},
    lock,
};

/// Far longer than a pass needs to record the Job.
const REMEMBER_POD_ENDS: Duration = Duration::from_hours(1);
const LIST_RETRY: Duration = Duration::from_secs(5);

impl Gates {
    pub(super) async fn watch(&self) {
        tokio::join!(
            self.follow_pods(),
            self.follow_slices(),
            self.follow_jobs(),
            self.follow_job_pods(),
            self.follow_policies(),
            self.find_old_records()
        );
    }

    /// For changes that come in bursts.
    fn schedule_soon(&self, namespace: &str) {
        // Counting the Pods takes time too, so it is done once for each burst.
        if lock(&self.bursts).insert(namespace.to_owned()) {
            self.schedule(namespace, burst_delay(self.gated_pods(namespace)));
        }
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
            // A Pod that has gone, or has been released, changes nothing for the others.
            if self.pods.read(|rows| rows.by_key.contains_key(key)) {
                self.schedule_soon(&key.namespace);
            }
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
        let changed = |key: &Key| {
            if self.pods.has_namespace(&key.namespace) {
                self.schedule_soon(&key.namespace);
            }
        };
        self.jobs.follow(events, |job| Some(JobView::of(&job)), changed).await;
    }

    /// A Pod that was stopped is deleted at once, and one that has ended may be.
    async fn follow_job_pods(&self) {
        let succeeded = cache::paged().labels(LOCK_LABEL).fields("status.phase=Succeeded");
        let remember = async |event: Event<JobPod>| {
            let (Event::Apply(pod) | Event::InitApply(pod) | Event::Delete(pod)) = event else { return };
            let Some((job, ran_to_end)) = pod.job_uid().zip(pod.ran_to_its_end()) else { return };
            let mut ends = lock(&self.pod_ends);
            ends.retain(|_, end| end.seen.elapsed() < REMEMBER_POD_ENDS);
            // A deletion after the end changes nothing.
            let key = Key::new(&pod.namespace().unwrap_or_default(), job);
            ends.entry(key).or_insert(PodEnd { ran_to_end, seen: Instant::now() });
        };
        cache::events(Api::all(self.context.client.clone()), succeeded).for_each(remember).await;
    }

    /// Finds the records that have no hash of their volumes, once.
    async fn find_old_records(&self) {
        let deployment_if_old = |report: Report| {
            let entries = report.status.gates.migrations();
            entries.iter().find(|entry| entry.volumes.is_none() && entry.state == MigrationState::Succeeded)?;
            let owner = report.owner_references().iter().find(|owner| owner.kind == "Deployment")?;
            Some(Key::new(&report.namespace()?, &owner.name))
        };
        let found = loop {
            match cache::list(Api::all(self.context.client.clone()), ListParams::default(), deployment_if_old).await {
                Ok(found) => break found,
                Err(error) => tracing::warn!(%error, "cannot list the reports; retrying"),
            }
            sleep(LIST_RETRY).await;
        };
        for deployment in found {
            lock(&self.with_old_records).insert(deployment.clone());
            self.schedule(&deployment.namespace, Duration::ZERO);
        }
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

    /// The release that is being served counts as migrated when `release` is added, so it must be recorded then.
    /// Returns the policies that have one, each with its hash.
    fn schedule_new_releases(&self, known: &BTreeSet<(PolicyId, String)>) -> BTreeSet<(PolicyId, String)> {
        let policies = self.context.caches.policies();
        let with_releases = policies.iter().filter(|policy| release_steps(policy).next().is_some());
        let current: BTreeSet<_> = with_releases.map(|policy| (policy.id.clone(), policy.hash.clone())).collect();
        for (id, _) in current.difference(known) {
            let all =
                || self.context.caches.namespaces.read(|rows| rows.by_key.keys().map(|it| it.name.clone()).collect());
            for namespace in id.namespace.clone().map_or_else(all, |own| vec![own]) {
                self.schedule(&namespace, Duration::ZERO);
            }
        }
        current
    }

    async fn follow_policies(&self) {
        let (mut policies, mut namespaces) =
            (self.context.caches.policy_changes(), self.context.caches.namespaces.subscribe());
        let mut with_releases = BTreeSet::new();
        loop {
            with_releases = self.schedule_new_releases(&with_releases);
            tokio::select! {
                _ = policies.changed() => {
                    self.jobs.read(|rows| rows.by_key.iter().for_each(|(key, job)| self.remember_job(key, job)));
                }
                _ = namespaces.changed() => if !self.context.caches.policies().iter().any(|it| it.selects_namespaces()) { continue },
            }
            let gated: BTreeSet<_> =
                self.pods.read(|rows| rows.by_key.keys().map(|key| key.namespace.clone()).collect());
            for namespace in &gated {
                self.schedule_soon(namespace);
            }
        }
    }
}
