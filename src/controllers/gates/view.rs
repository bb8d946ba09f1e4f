//! What the gates keep of the cluster, and which changes call for a pass over a namespace.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, Mutex},
    time::Duration,
};

use jiff::Timestamp;
use kube::ResourceExt;
use lifecycle_engine::{
    api::{LifecycleReport, guard::MigrationGuard, report::AwaitedMigration},
    k8s::{pod, workload::Workload},
};
use tokio::time::Instant;

use super::{
    decide::policies_awaiting,
    jobs::LOCK_LABEL,
    objects::{Endpoints, GatedPod, Guard, JobView},
};
use crate::{
    cluster::{
        Key, Pod, Table, WorkloadKey,
        objects::{EndpointSlice, Job},
        raw::Raw,
        report::ReportVersion,
        views::View,
        watch::Change,
    },
    controllers::{
        context::Context,
        roster::{Roster, Sighting},
    },
    runtime::{clock, queue::Queue, recovery::lock, write::Write},
};

/// Far longer than a pass needs to record the Job.
const REMEMBER_POD_ENDS: Duration = Duration::from_hours(1);

pub struct Gates {
    pub(super) context: Context,
    pub(super) queue: Queue<String>,
    pub(super) pods: Table<GatedPod>,
    /// For each Pod of a migration that has ended, the write that removes the workload's labels from it.
    pub(super) ended_pods: Table<Write>,
    pub(super) slices: Table<Endpoints>,
    pub(super) jobs: Table<JobView>,
    pub(super) guards: Table<Guard>,
    pub(super) memory: Mutex<Memory>,
    pub(super) leading_since: Timestamp,
}

/// What the tables do not show any longer, or not at all.
#[derive(Default)]
pub(super) struct Memory {
    /// Migration Jobs that have succeeded and are not in a record yet. They may be deleted before a pass gets to them.
    pub unrecorded: BTreeMap<Key, JobView>,
    /// Likewise, whether each awaited Job was Complete when last seen.
    pub awaited: BTreeMap<Key, bool>,
    /// By the Job's UID: whether the last Pod of a migration ran to its own end, and when that was seen.
    pub pod_ends: BTreeMap<Key, (bool, Instant)>,
    /// By namespace.
    pub workloads: BTreeMap<String, Workloads>,
    pub has_all_rosters: bool,
    /// What the reports have been told, by namespace.
    pub awaited_migrations: BTreeMap<String, BTreeMap<Workload, AwaitedMigration>>,
    /// The namespaces that have a pass scheduled for a burst of changes.
    pub bursts: BTreeSet<String>,
    /// The namespaces that have a policy with a migration.
    with_migrations: BTreeSet<String>,
}

/// Those of one namespace whose policies have Jobs.
#[derive(Default, PartialEq)]
pub(super) struct Workloads {
    pub rosters: BTreeMap<Workload, Arc<Roster>>,
    /// An older version had written their reports when this replica became the leader.
    pub inherited: BTreeSet<Workload>,
    /// Since the last pass began.
    pub changed: BTreeSet<Workload>,
    /// Every pass looks at these, until one finds that they need nothing more.
    pub surveying: BTreeSet<Workload>,
}

impl Gates {
    pub fn new(context: Context) -> Self {
        let (queue, pods, ended_pods, slices, jobs, guards, memory) = Default::default();
        Self { context, queue, pods, ended_pods, slices, jobs, guards, memory, leading_since: clock::now() }
    }

    pub(super) fn has_work(&self, namespace: &str) -> bool {
        self.pods.has_namespace(namespace)
            || lock(&self.memory)
                .workloads
                .get(namespace)
                .is_some_and(|it| !it.surveying.is_empty() || !it.changed.is_empty())
    }

    /// For changes that come in bursts. A pass takes time for each gated Pod and each workload, so with more of them there
    /// are fewer passes, and the total work grows no faster than they do.
    fn look_soon(&self, namespace: &str) {
        let mut memory = lock(&self.memory);
        // Counting the Pods takes time too, so it is done once for each burst.
        if memory.bursts.insert(namespace.to_owned()) {
            let workloads = memory.workloads.get(namespace).map_or(0, |it| it.surveying.len());
            let size = self.pods.read(|rows| rows.in_namespace(namespace).count()) + 40 * workloads;
            let delay = Duration::from_millis(50) + Duration::from_micros(500) * size.try_into().unwrap_or(u32::MAX);
            self.queue.add_after(namespace.to_owned(), delay);
        }
    }

    fn look_soon_if_busy(&self, namespace: &str) {
        if self.has_work(namespace) {
            self.look_soon(namespace);
        }
    }

    pub(super) fn look_at(&self, WorkloadKey { namespace, workload }: &WorkloadKey) {
        lock(&self.memory).workloads.entry(namespace.clone()).or_default().changed.insert(workload.clone());
        self.look_soon(namespace);
    }

    fn is_known(&self, WorkloadKey { namespace, workload }: &WorkloadKey) -> bool {
        lock(&self.memory).workloads.get(namespace).is_some_and(|it| it.rosters.contains_key(workload))
    }

    /// Every namespace that has a gated Pod, a guard, or a workload with Jobs.
    pub(super) fn look_everywhere(&self) {
        let of_tables = [self.pods.keys(), self.guards.keys()].into_iter().flatten().map(|key| key.namespace);
        let others: Vec<_> = {
            let memory = lock(&self.memory);
            let with_workloads = memory.workloads.iter().filter(|(_, it)| !it.rosters.is_empty()).map(|(name, _)| name);
            with_workloads.chain(&memory.with_migrations).cloned().collect()
        };
        of_tables.chain(others).for_each(|namespace| self.look_soon(&namespace));
    }

    pub(super) fn take(&self, sighting: Sighting) {
        let Sighting::Workload(key, roster) = sighting else {
            lock(&self.memory).has_all_rosters = true;
            return self.look_everywhere();
        };
        if roster.is_none() && !self.is_known(&key) {
            return;
        }
        let mut memory = lock(&self.memory);
        let rosters = &mut memory.workloads.entry(key.namespace.clone()).or_default().rosters;
        let old = match &roster {
            Some(roster) => rosters.insert(key.workload.clone(), roster.clone()),
            None => rosters.remove(&key.workload),
        };
        drop(memory);
        if old != roster {
            self.look_at(&key);
        }
    }

    /// A Job may be deleted before a pass gets to it.
    fn remember_job(&self, key: &Key, job: &JobView) {
        if job.migration.is_some() && !job.is_recorded {
            lock(&self.memory).unrecorded.extend(job.is_complete().then(|| (key.clone(), job.clone())));
        } else if !policies_awaiting(&self.context.caches.policies(), &key.namespace, &key.name).is_empty() {
            lock(&self.memory).awaited.insert(key.clone(), job.is_complete());
            self.queue.add(key.namespace.clone());
        }
    }
}

impl View for Gates {
    fn policies_changed(&self) {
        self.jobs.read(|rows| rows.by_key.iter().for_each(|(key, job)| self.remember_job(key, job)));
        let policies = self.context.caches.policies();
        let with_migrations = policies.iter().filter(|policy| policy.migrations().next().is_some());
        lock(&self.memory).with_migrations = with_migrations.filter_map(|policy| policy.id.namespace.clone()).collect();
        self.look_everywhere();
    }

    fn stored_report(&self, report: &Raw<LifecycleReport>) {
        let (policies, status) = (self.context.caches.policies(), &report.status);
        let mut own = pod::items(&status["policies"]).iter().filter_map(|id| policies.get(&id.as_str()?.into()));
        if status["formatVersion"].is_null() && own.any(|policy| policy.needs_jobs()) {
            let workload = Workload::new(report.spec["kind"].as_str().unwrap_or_default(), pod::name(&report.spec));
            lock(&self.memory)
                .workloads
                .entry(report.namespace().unwrap_or_default())
                .or_default()
                .inherited
                .insert(workload);
        }
    }

    fn report(&self, change: &Change<ReportVersion>) {
        // Another writer may have asked for a rerun. Or a write of the last leader has come late.
        if let Some(report) = change.object().filter(|report| self.is_known(&report.key)) {
            self.look_at(&report.key);
        }
    }

    fn workload(&self, key: &WorkloadKey) {
        // Followers may wait for a workload that has no Pod.
        if self.is_known(key) {
            self.look_at(key);
        } else if self.pods.has_namespace(&key.namespace) {
            self.look_soon(&key.namespace);
        }
    }

    /// The Pod of a migration is deleted at once if it was stopped, and may be when it has ended.
    fn pod(&self, change: &Change<Pod>) {
        if change.object().is_some_and(|pod| !pod.labels().contains_key(LOCK_LABEL)) {
            return;
        }
        self.ended_pods.apply(change, Pod::return_labels).iter().for_each(|key| self.look_soon(&key.namespace));
        let Some(pod) = change.object() else { return };
        if let Some((job, ran_to_end)) = pod.job_uid().zip(pod.ran_to_its_end()) {
            let ends = &mut lock(&self.memory).pod_ends;
            ends.retain(|_, (_, seen)| seen.elapsed() < REMEMBER_POD_ENDS);
            // A deletion after the end changes nothing.
            ends.entry(Key::new(pod.namespace(), job)).or_insert((ran_to_end, Instant::now()));
        }
        self.look_soon_if_busy(pod.namespace());
    }

    fn unscheduled_pod(&self, change: &Change<Pod>) {
        for key in self.pods.apply(change, GatedPod::of) {
            // A Pod that has gone, or has been released, changes nothing for the others.
            if self.pods.read(|rows| rows.by_key.contains_key(&key)) {
                self.look_soon(&key.namespace);
            }
        }
        self.context.metrics.gated_pods.set(self.pods.read(|rows| rows.by_key.len()).try_into().unwrap_or(i64::MAX));
    }

    fn job(&self, change: &Change<Job>) {
        let view = change.object().map(|job| (Key::of(job), JobView::of(job)));
        if let Some((key, job)) = &view {
            self.remember_job(key, job);
        }
        for key in self.jobs.apply(change, |_| view.as_ref().map(|(_, job)| job.clone())) {
            let job = self.jobs.get(&key.namespace, &key.name).filter(|job| !job.is_recorded);
            match job.as_ref().or(view.as_ref().map(|(_, job)| job)).and_then(|job| job.migration.as_ref()) {
                Some(job) => self.look_at(&WorkloadKey { namespace: key.namespace, workload: job.workload() }),
                None => self.look_soon_if_busy(&key.namespace),
            }
        }
        if matches!(change, Change::ListEnded) {
            self.look_everywhere();
        }
    }

    fn endpoint_slice(&self, change: &Change<EndpointSlice>) {
        let changed = self.slices.apply(change, Endpoints::of).into_iter().map(|key| key.namespace);
        self.queue.add_all(changed.filter(|namespace| self.has_work(namespace)));
        if matches!(change, Change::ListEnded) {
            self.look_everywhere();
        }
    }

    fn guard(&self, change: &Change<Raw<MigrationGuard>>) {
        let cached = |key: &Key| self.guards.get(&key.namespace, &key.name);
        let before = change.object().and_then(|guard| cached(&Key::of(guard)));
        for key in self.guards.apply(change, Guard::of) {
            let now = cached(&key);
            if let Some(known) = lock(&self.memory).workloads.get_mut(&key.namespace) {
                match (&before, &now) {
                    (None, Some(_)) => {}
                    // A workload may have settled while the cache still showed its revision as listed.
                    (Some(before), Some(now)) if before.owners == now.owners => {
                        known
                            .changed
                            .extend(before.delisted_in(now).into_iter().filter(|it| known.rosters.contains_key(it)));
                    }
                    // Only a survey finds the revisions that a new guard must list. And if a policy has been made again,
                    // the records have gone with the old one.
                    _ => known.changed.extend(known.rosters.keys().cloned()),
                }
            }
            self.look_soon(&key.namespace);
        }
        if matches!(change, Change::ListEnded) {
            for known in lock(&self.memory).workloads.values_mut() {
                known.changed.extend(known.rosters.keys().cloned());
            }
            self.look_everywhere();
        }
    }

    fn needs_pods(&self) -> bool {
        self.needs_jobs() || self.ended_pods.any(|_| true)
    }

    fn needs_jobs(&self) -> bool {
        self.jobs.any(|job| job.migration.is_some() && !job.is_finished())
            || self.guards.any(|_| true)
            || !lock(&self.memory).unrecorded.is_empty()
    }
}
