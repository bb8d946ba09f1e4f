//! What one migration of one revision needs next.

use lifecycle_engine::{
    api::{
        record::MigrationState,
        report::{AwaitedMigration, AwaitedState},
    },
    k8s::{pod, workload::Workload},
    mutate::Unusable,
    policy::MergedStep,
};

use super::{
    lineage::{self, Revision},
    order::Turn,
    pass::{Demand, Gate, Pass, SLOW_POLL},
    source::{NoRun, Plan, Source},
};
use crate::{
    controllers::gates::{
        jobs::{MigrationJob, Progress},
        live::Undecided,
        objects::Object,
    },
    runtime::events::Notice,
};

impl<'a> Pass<'a> {
    /// The revision's own migrations in their order, up to this one.
    pub(super) fn check_through(
        &mut self,
        source: &Source<'a>,
        revision: Revision<'a>,
        last: MergedStep<'_>,
        demand: Demand,
    ) -> Result<Gate, Undecided> {
        let matched = self.matched_by(source, revision);
        let policy = matched.merged();
        let is_earlier = |it: &MergedStep<'_>| it.step.followed_by(&source.workload).is_none();
        let earlier = policy.migrations().take_while(|it| it.step.name != last.step.name).filter(is_earlier);
        earlier
            .chain([last])
            .try_fold(Gate::Open, |gate, step| gate.and_then(|| self.check_step(source, revision, step, demand)))
    }

    pub(super) fn check_step(
        &mut self,
        source: &Source<'a>,
        revision: Revision<'a>,
        step: MergedStep<'_>,
        demand: Demand,
    ) -> Result<Gate, Undecided> {
        let key = (revision.object.uid().to_owned(), step.id(), demand);
        let gate = self.steps.get(&key).cloned().unwrap_or_else(|| match self.plan(source, revision, step) {
            Ok(plan) => self.check_run(source, revision, step, &plan, demand),
            Err(NoRun::NotSelected) => {
                let note = format!(
                    "The migration {} does not run, and the Pod stays gated. The policy {} selects the Pod, but not the \
                     Pod template of its {}. Select by the labels of the template.",
                    step.step.name, step.policy, source.workload.kind
                );
                Ok(Gate::closed(Notice::warning("OwnerNotVerified", note)))
            }
            Err(why) => self.cannot_run(source, step, &why, Some(revision.hash).filter(|_| demand != Demand::Follower)),
        });
        self.steps.entry(key).or_insert(gate).clone()
    }

    /// Only a recorded success opens the gate, unless a newer revision's migration has overtaken this one.
    fn check_run(
        &mut self,
        source: &Source<'a>,
        revision: Revision<'a>,
        step: MergedStep<'_>,
        plan: &Plan,
        demand: Demand,
    ) -> Result<Gate, Undecided> {
        let (job, name) = (&plan.job, &step.step.name);
        if source.has_succeeded(job) {
            return Ok(Gate::Open);
        } else if source.stored.may_hide(&job.run) {
            return Ok(unreadable(name));
        } else if plan.in_pod.is_some() || (!self.state.settings.jobs && demand != Demand::OwnPod) {
            let note =
                format!("Waiting for a ready Pod of the {}, since the migration {name} runs in each.", source.workload);
            return Ok(match demand {
                Demand::OwnPod => lacks_init_container(name),
                _ if revision.is_serving => Gate::Open,
                Demand::Survey if !revision.has_replicas => Gate::NotNeeded,
                _ => Gate::closed(Notice::normal("Waiting", note)),
            });
        }
        let is_rerun = revision.is_wanted && job.run.reruns.is_some();
        let waits_for = match if is_rerun { Turn::Migrate } else { self.turn_of(source, revision, job, demand) } {
            Turn::Migrate => None,
            Turn::Wait(state) => Some(state),
            Turn::GiveWay => return Ok(no_longer_wanted()),
            Turn::Start(why) => {
                let name = revision.object.name();
                let note = format!("The Pods of {name} start without their {}, because {why}.", job.run.title());
                if demand != Demand::Survey {
                    self.tell(source, Notice::normal("MigrationSuperseded", note));
                }
                return Ok(Gate::Open);
            }
        };
        if let Some(gate) = self.progress_of(source, job)? {
            return Ok(gate);
        }
        let is_needed = match demand {
            Demand::OwnPod => revision.has_replicas,
            // A follower needs the migration even while the workload is scaled to 0.
            Demand::Follower => revision.has_replicas || revision.is_wanted,
            Demand::Survey => is_rerun || self.is_owed(source, revision, job),
        };
        Ok(match waits_for {
            _ if !is_needed && demand == Demand::OwnPod => no_longer_wanted(),
            _ if !is_needed => Gate::NotNeeded,
            Some(state) => {
                let note = format!(
                    "Waiting for the migration {name} of a newer revision, which {state}. An older revision does not \
                     migrate after it."
                );
                Gate::closed(Notice::normal("Waiting", note))
            }
            None => {
                self.coming_jobs.insert(job.name.clone());
                // A Pod of the revision has passed the waits already.
                let waits = if demand == Demand::OwnPod { Gate::Open } else { self.check_waits_of(source, revision)? };
                waits.and_then(|| self.start(source, revision, step, job))?
            }
        })
    }

    /// `None` if the Job does not exist.
    pub(super) fn progress_of(&mut self, source: &Source<'a>, job: &MigrationJob) -> Result<Option<Gate>, Undecided> {
        let entry = source.entry(job).map(Progress::from);
        Ok(match self.state.jobs.find(&job.name) {
            // Its outcome is not recorded yet, or the record has been lost since.
            Some(view) if !view.is_recorded || view.is_complete() || entry.is_none() => {
                let progress = self.record_job(source, view.migration.as_deref().unwrap_or(job), view)?;
                Some(awaiting(job, progress.filter(|it| it.state != MigrationState::Succeeded).as_ref()))
            }
            Some(_) => Some(awaiting(job, entry.as_ref())),
            None => None,
        })
    }

    /// For a step that no Job can be made from. `hash` is that of the Pods that ask.
    pub(super) fn cannot_run(
        &mut self,
        source: &Source<'a>,
        step: MergedStep<'_>,
        why: &NoRun,
        hash: Option<&str>,
    ) -> Result<Gate, Undecided> {
        if hash.is_some_and(|hash| self.state.is_known_to_run(&source.workload, hash))
            || self.is_for_another_workload(source, step, why)?
        {
            return Ok(Gate::Open);
        }
        // No watch shows that a workload in another namespace has the container.
        if step.policy.namespace.is_none() {
            self.decision.recheck_in(SLOW_POLL);
        }
        Ok(self.block_for_policy(source, "migration", step, why))
    }

    /// For a step that only a change of its policy can unblock. `noun` is what messages call such a step.
    pub(super) fn block_for_policy(
        &mut self,
        source: &Source<'a>,
        noun: &str,
        step: MergedStep<'_>,
        why: &NoRun,
    ) -> Gate {
        let name = &step.step.name;
        let note = format!("The {noun} {name} cannot start: {why}. Correct the policy {}.", step.policy);
        let notice = Notice::warning("MigrationBlocked", note);
        self.tell(source, notice.clone());
        Gate::Migrating(Some(notice), awaited(&source.workload, name, "", AwaitedState::MigrationBlocked).into())
    }

    /// One policy often selects web and worker, and copies its step from the container `web`.
    pub(super) fn is_for_another_workload(
        &self,
        source: &Source<'a>,
        step: MergedStep<'_>,
        why: &NoRun,
    ) -> Result<bool, Undecided> {
        let NoRun::Unusable(Unusable::NoSource(from)) = why else { return Ok(false) };
        let was_renamed = source.revisions().any(|it| it.is_serving && self.plan(source, it, step).is_ok());
        if step.step.release.is_some() || was_renamed {
            return Ok(false);
        }
        let state = self.state;
        let is_other = |workload: &Workload| *workload != source.workload;
        let mut gated = state.pods.iter().filter(|it| it.containers.contains(from) && is_other(&it.workload()));
        let rosters = || state.rosters.iter().filter(|(workload, it)| is_other(workload) && it.has_policy(step.policy));
        if state.containers_elsewhere.contains(&(step.policy.clone(), from.clone()))
            || gated.any(|pod| pod.awaits.contains(&step.id()))
            || rosters().any(|(_, roster)| roster.has_container(from))
        {
            return Ok(true);
        }
        for (idle, _) in rosters().filter(|(_, roster)| roster.cohorts.is_empty()) {
            let template = lineage::object_of(&state.live, idle)?.map(Object::template);
            if template.into_iter().flat_map(pod::all_containers).any(|it| pod::name(it) == from) {
                return Ok(true);
            }
        }
        if state.has_all_rosters { Ok(false) } else { Err(Undecided::CacheIsBehind("Pods")) }
    }

    /// Publishes an Event for the workload.
    pub(super) fn tell(&mut self, source: &Source<'_>, notice: Notice) {
        let Some(lineage) = &source.lineage else { return };
        let event = (lineage.reference(&self.state.name), notice);
        if !self.decision.events.contains(&event) {
            self.decision.events.push(event);
        }
    }
}

fn no_longer_wanted() -> Gate {
    Gate::closed(Notice::normal("Waiting", "The Pod's revision is no longer wanted.".to_owned()))
}

pub fn unreadable(step: &str) -> Gate {
    let note = format!(
        "This version of the operator cannot read whether the migration {step} has run, in the workload's MigrationRecord \
         and report. The Pod stays gated. Upgrade the operator. Or, to run the migration again, stop the operator and \
         remove the entry from both."
    );
    Gate::closed(Notice::warning("MigrationRecordUnreadable", note))
}

pub fn lacks_init_container(step: &str) -> Gate {
    let note = format!(
        "The migration {step} has to run inside this Pod, and cannot be added to it now. Delete the Pod, so that it is \
         created again."
    );
    Gate::closed(Notice::warning("MigrationBlocked", note))
}

/// With no progress, the Job is about to start or to be recorded, and there is nothing to say.
pub fn awaiting(job: &MigrationJob, progress: Option<&Progress>) -> Gate {
    let state = match progress.map(|progress| progress.state) {
        Some(MigrationState::Failed) => AwaitedState::MigrationFailed,
        Some(MigrationState::Blocked) => AwaitedState::MigrationBlocked,
        _ => AwaitedState::Migrating,
    };
    Gate::Migrating(progress.map(|it| job.notice(it)), awaited(&job.workload(), &job.run.step, &job.name, state).into())
}

fn awaited(source: &Workload, step: &str, job: &str, state: AwaitedState) -> AwaitedMigration {
    let (kind, deployment) = (Some(source.kind.clone()), source.name.clone());
    AwaitedMigration { state, step: step.to_owned(), deployment, kind, job: job.to_owned(), pods: 0 }
}
