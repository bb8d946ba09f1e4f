//! What a Pod's migrations need next.

use kube::{Resource, ResourceExt};
use lifecycle_engine::{
    api::record::MigrationState,
    mutate::{Malformed, MigrationPod},
    policy::{Merged, MergedStep},
    workload::strategy::leaves_none_serving,
};
use serde_json::Value;

use super::{
    Gate, Outcome, POLL, Pass,
    order::Turn,
    owners::Owners,
    runs::{NoRun, StepName},
};
use crate::gates::{
    jobs::{MigrationJob, Progress},
    notice::Notice,
    record::UnreadableEntry,
    state::Undecided,
    views::{GatedPod, ROLLOUT_NUMBER},
};

/// A Job to create.
#[derive(Debug)]
pub struct Start {
    pub job: MigrationJob,
    pub manifest: Value,
    /// An Event for the Deployment, once the Job exists.
    pub warning: Option<Notice>,
}

impl Pass<'_> {
    /// The migrations run in order.
    pub(super) fn check_migrations(&mut self, pod: &GatedPod, policy: &Merged<'_>) -> Result<Gate, Undecided> {
        // Where admission could not use a Job, it has made the step an init container.
        let needs_job =
            |merged: &&MergedStep<'_>| merged.step.is_migration() && !pod.init_containers.contains(&merged.step.name);
        let mut steps = policy.steps.iter().filter(needs_job).peekable();
        let (Some(_), Some(owner)) = (steps.peek(), &pod.owner) else { return Ok(Gate::Open) };
        let Some(owners) = Owners::verified(&self.state.live, owner, &pod.labels)? else {
            let note = format!(
                "No migration runs for this Pod, and it stays gated. It names {} as its owner, but it does not belong to \
                 a Deployment's ReplicaSet of that name. Delete the Pod.",
                owner.name
            );
            return Ok(Gate::closed(Notice::warning("OwnerNotVerified", note)));
        };
        steps.try_fold(Gate::Open, |gate, step| {
            gate.and_then(|| {
                let key = (owner.uid.clone(), step.policy.clone(), step.step.name.clone());
                let gate = self.steps.get(&key).cloned().unwrap_or_else(|| self.check_step(owners, step));
                self.steps.entry(key).or_insert(gate).clone()
            })
        })
    }

    fn check_step(&mut self, owners: Owners<'_>, merged: &MergedStep<'_>) -> Result<Gate, Undecided> {
        let (policy, step) = (merged.policy.to_string(), &merged.step.name);
        let (run, pod) = match self.planned(owners.replica_set, StepName { policy: &policy, step }) {
            Ok(planned) => planned,
            Err(NoRun::NotSelected) => {
                let note = format!(
                    "The migration {step} does not run, and the Pod stays gated. The policy {policy} selects the Pod, but \
                     not the Pod template of its Deployment. Select by the labels of the template."
                );
                return Ok(Gate::closed(Notice::warning("OwnerNotVerified", note)));
            }
            Err(NoRun::TooLarge) => {
                let note = format!("The migration {step} cannot start: {}.", Malformed::too_large());
                return Ok(Gate::closed(Notice::warning("MigrationBlocked", note)));
            }
            Err(NoRun::Unusable) => {
                let note = format!(
                    "The migration {step} is skipped. The Pod template does not have the container named in `from`, or \
                     already has a container named {step}."
                );
                self.decision
                    .events
                    .push((owners.deployment.object_ref(&()), Notice::warning("MigrationLeftOut", note)));
                return Ok(Gate::Open);
            }
        };

        let job = self.job_of(owners.deployment, run)?;
        if job.run.volumes.is_none() {
            self.add_volumes_to_records(owners.deployment)?;
        }
        self.check_run(&job, &pod, owners)
    }

    /// Only a recorded success opens the gate, unless a newer ReplicaSet's migration has overtaken this one.
    fn check_run(&mut self, job: &MigrationJob, pod: &MigrationPod, owners: Owners<'_>) -> Result<Gate, Undecided> {
        let entry = match self.recorded(job)? {
            Ok(Some(entry)) if entry.state == MigrationState::Succeeded => return Ok(Gate::Open),
            Ok(entry) => entry.map(Progress::from),
            Err(UnreadableEntry) => {
                let note = format!(
                    "This version of the operator cannot read whether the migration {} has run, in status.gates of the \
                     Deployment's LifecycleReport. The Pod stays gated. Upgrade the operator, or remove the entry that \
                     cannot be read to run the migration again.",
                    job.run.step
                );
                return Ok(Gate::closed(Notice::warning("MigrationRecordUnreadable", note)));
            }
        };
        let step = &job.run.step;
        let waits_for = match self.turn_of(job, owners)? {
            Turn::Migrate => None,
            Turn::Wait(state) => Some(state),
            Turn::Start(why) => {
                let name = owners.replica_set.name_any();
                let note =
                    format!("The Pods of the ReplicaSet {name} start without their migration {step}, because {why}.");
                self.decision
                    .events
                    .push((owners.deployment.object_ref(&()), Notice::normal("MigrationSuperseded", note)));
                return Ok(Gate::Open);
            }
        };
        let notice = match self.state.jobs.find(&job.name()) {
            // Its outcome is not recorded yet, or the report has been lost since.
            Some(view) if !view.is_recorded || view.is_complete() || entry.is_none() => {
                let progress = self.record_job(job, view)?;
                progress.filter(|it| it.state != MigrationState::Succeeded).map(|it| job.notice(&it))
            }
            Some(_) => entry.map(|progress| job.notice(&progress)),
            None if owners.replica_set.spec.replicas == 0 => {
                Some(Notice::normal("Waiting", "The Pod's ReplicaSet is scaled to 0.".to_owned()))
            }
            None => match waits_for {
                Some(state) => {
                    let note = format!(
                        "Waiting for the migration {step} of a newer ReplicaSet, which {state}. An older ReplicaSet does \
                         not migrate after it."
                    );
                    Some(Notice::normal("Waiting", note))
                }
                None => self.start(job, pod, owners, entry)?,
            },
        };
        Ok(Gate::Closed(notice))
    }

    fn start(
        &mut self,
        job: &MigrationJob,
        pod: &MigrationPod,
        owners: Owners<'_>,
        entry: Option<Progress>,
    ) -> Result<Option<Notice>, Undecided> {
        if !self.state.settings.jobs {
            let why = "the operator is not allowed to create Jobs. Set the chart's jobs.enabled, or delete the Pod, so \
                       that the step runs in its replacement";
            let progress = Progress::blocked(why.to_owned());
            let notice = job.notice(&progress);
            if entry.as_ref() != Some(&progress) {
                self.decision
                    .outcomes
                    .insert(job.name(), Outcome { job: job.clone(), progress, job_patch: None, has_ended: false });
            }
            return Ok(Some(notice));
        }
        let users = self.state.live.lock_users(&job.lock())?;
        if users.unfinished.is_empty() && !users.with_running_pod.is_empty() {
            self.decision.recheck_in(POLL);
        }
        Ok(match users.unfinished.first().or(users.with_running_pod.first()) {
            Some(holder) if *holder == job.name() => Some(job.notice(&Progress::RUNNING)),
            Some(holder) => {
                let note = format!("The migration {} waits for the Job {holder} to end or be deleted.", job.run.step);
                Some(Notice::normal("Waiting", note))
            }
            None => {
                let start = Start { job: job.clone(), manifest: job.manifest(pod), warning: downtime(job, owners) };
                let queue = self.decision.starts.entry(job.lock()).or_default();
                // Two ReplicaSets can have the same revision.
                if queue.iter().all(|queued| queued.job.name() != job.name()) {
                    queue.push(start);
                    queue.sort_by_key(|start| start.job.run.replica_set_created.clone());
                }
                entry.filter(|it| it.state == MigrationState::Blocked).map(|it| job.notice(&it))
            }
        })
    }
}

fn downtime(job: &MigrationJob, Owners { deployment, .. }: Owners<'_>) -> Option<Notice> {
    let has_old_pods = deployment.annotations().get(ROLLOUT_NUMBER).is_some_and(|it| it != "1");
    (has_old_pods && leaves_none_serving(&deployment.spec)).then(|| {
        let note = format!(
            "No old Pod serves while the migration {} runs, or after it fails. To keep old Pods, use a RollingUpdate \
             whose maxUnavailable is less than the number of replicas.",
            job.run.step
        );
        Notice::warning("MigrationDowntime", note)
    })
}
