//! Reports remember which awaited Jobs have completed, so that deleting such a Job blocks no later Pod.

use lifecycle_engine::{
    api::{Dependency, record::GateRecord},
    policy::{Policy, PolicySet},
};

use super::{decision::AwaitedUpdate, pass::Pass};
use crate::controllers::gates::{jobs::keep_newest, live::Undecided, record::Report};

const KEPT_COMPLETED_JOBS: usize = 100;

/// The policies that have a wait for this Job.
pub fn policies_awaiting(policies: &PolicySet, namespace: &str, job: &str) -> Vec<String> {
    let awaits = |policy: &Policy| policy.waits().any(|wait| wait.dependency() == Some(Dependency::Job(job)));
    policies.reaching(namespace).filter(|policy| awaits(policy)).map(|policy| policy.id.to_string()).collect()
}

pub fn set_completed(record: &mut GateRecord, job: &str, is_complete: bool) {
    let jobs = &mut record.completed_jobs;
    if !is_complete {
        jobs.retain(|name| name != job);
    } else if jobs.iter().all(|name| name != job) {
        jobs.push(job.to_owned());
        keep_newest(jobs, KEPT_COMPLETED_JOBS, |_| true);
    }
}

impl Pass<'_> {
    pub(super) fn record_awaited_jobs(&mut self) {
        for (job, is_complete) in &self.state.jobs.awaited {
            match self.awaited_update(job, *is_complete) {
                Ok(update) => self.decision.awaited.extend(update),
                Err(undecided) => _ = self.decision.undecided.insert(undecided),
            }
        }
    }

    fn awaited_update(&self, job: &str, is_complete: bool) -> Result<Option<AwaitedUpdate>, Undecided> {
        let state = self.state;
        let awaiting = policies_awaiting(&state.policies, &state.name, job);
        let is_concerned = |report: &&Report| !is_complete || awaiting.iter().any(|id| report.has_policy(id));
        let concerned: Vec<_> = state.live.all_reports(())?.iter().filter(is_concerned).collect();
        if is_complete && concerned.is_empty() && !awaiting.is_empty() && state.exists {
            // It stays in memory until there is a workload.
            return Ok(None);
        }
        let outdated = concerned.into_iter().filter(|report| report.gates().has_completed(job) != is_complete);
        Ok(Some(AwaitedUpdate {
            job: job.to_owned(),
            is_complete,
            reports: outdated.cloned().collect(),
            // A gated Pod may belong to a workload that has no report yet.
            then_forget: !is_complete || state.pods.is_empty(),
        }))
    }
}
