//! Remembers in reports which awaited Jobs have completed, so that cleaning one up strands no later Pod.

use std::time::Duration;

use lifecycle_engine::{
    api::{Dependency, record::GateRecord},
    policy::Policy,
};

use super::{Gates, in_namespace, jobs::keep_newest, lock, records::Records};
use crate::shared::cache::Key;

const KEPT_COMPLETED_JOBS: usize = 100;
/// The time that the observer gets to make a report for a new workload.
const REPORT_PATIENCE: Duration = Duration::from_secs(10);

impl Gates {
    /// The policies that have a wait for this Job.
    pub(super) fn policies_awaiting(&self, job: &Key) -> Vec<String> {
        let awaits = |policy: &Policy| {
            let mut waits = policy.spec.init.iter().flat_map(|init| init.wait_for.iter().flatten());
            waits.any(|wait| wait.dependency() == Some(Dependency::Job(&job.name)))
        };
        let policies = self.context.caches.policies();
        policies.reaching(&job.namespace).filter(|policy| awaits(policy)).map(|policy| policy.id.to_string()).collect()
    }

    /// A Pod has passed its wait for this Job, so its workload's report must learn of the Job too, once there is one.
    pub(super) fn pass_on(&self, job: Key) {
        self.schedule(&job.namespace, REPORT_PATIENCE);
        lock(&self.awaited).insert(job, true);
    }

    /// Adds each Job that is Complete to the reports of the workloads that wait for it, and takes out one that is not:
    /// a later Job of the same name may have failed.
    pub(super) async fn record_awaited_jobs(&self, namespace: &str) -> anyhow::Result<()> {
        let records = Records::new(&self.context.client, namespace);
        for (job, is_complete) in in_namespace(&self.awaited, namespace) {
            let awaiting = self.policies_awaiting(&job);
            let mut reports = records.list().await?;
            reports.retain(|report| !is_complete || report.status.policies.iter().any(|id| awaiting.contains(id)));
            let namespace_exists = self.context.caches.namespaces.get("", namespace).is_some();
            if is_complete && reports.is_empty() && !awaiting.is_empty() && namespace_exists {
                // It stays in memory until a workload comes.
                continue;
            }
            for report in reports {
                records.edit(report, |record| set_completed(record, &job.name, is_complete)).await?;
            }
            // While Pods are at the gate, one may belong to a workload whose report is still to come.
            if !is_complete || !self.pods.has_namespace(namespace) {
                lock(&self.awaited).retain(|key, now| *key != job || *now != is_complete);
            }
        }
        Ok(())
    }
}

fn set_completed(record: &mut GateRecord, job: &str, is_complete: bool) {
    let jobs = &mut record.completed_jobs;
    if !is_complete {
        jobs.retain(|name| name != job);
    } else if jobs.iter().all(|name| name != job) {
        jobs.push(job.to_owned());
        keep_newest(jobs, KEPT_COMPLETED_JOBS, |_| true);
    }
}
