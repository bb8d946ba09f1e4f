//! Looks at a workload as a whole: what its wanted revision still needs, whether or not a Pod waits for that.

use std::collections::BTreeSet;

use lifecycle_engine::{
    api::report::{ReleaseReason, ReleaseStatus, StepStatus},
    k8s::workload::{Workload, progress},
    policy::{Member, Merged, MergedStep},
};

use super::{
    conditions::{self, Verdict},
    lineage::{self, Follower, Lineage, Revision, may_have_revisions},
    pass::{Demand, Gate, Pass, SLOW_POLL},
    source::Source,
};
use crate::controllers::gates::{
    jobs::MigrationJob,
    live::Undecided,
    objects::{GatedPod, Object},
    record::Report,
};

const LISTED_FOLLOWERS: usize = 100;

impl<'a> Pass<'a> {
    pub(super) fn survey_all(&mut self) {
        let state = self.state;
        let of_pods = state.pods.iter().filter(|pod| !pod.awaits.is_empty()).map(GatedPod::workload);
        let of_jobs =
            state.jobs.all().filter(|it| !it.is_recorded).filter_map(|it| Some(it.migration.as_ref()?.workload()));
        let mut due: BTreeSet<_> = state.surveys.iter().cloned().chain(of_pods).chain(of_jobs).collect();
        let mut done = BTreeSet::new();
        while let Some(seen) = due.pop_first() {
            if !done.insert(seen.clone()) {
                continue;
            }
            let followed = self.followed_by_roster(&seen);
            due.extend(followed.into_iter().filter(|source| state.rosters.contains_key(source)));
            let is_settled = self.attempt(|pass| match lineage::resolve(&state.live, seen.clone())? {
                workload if may_have_revisions(&workload) => pass.survey(&workload),
                _ => Ok(true),
            });
            if is_settled != Some(true) {
                self.decision.unsettled.insert(seen);
            }
        }
    }

    /// The sources whose releases a workload may be a part of.
    fn followed_by_roster(&self, workload: &Workload) -> Vec<Workload> {
        let ids = self.state.rosters.get(workload).into_iter().flat_map(|roster| &roster.policies);
        let steps =
            ids.filter_map(|(id, _)| self.state.policies.get(id)).flat_map(|it| it.migrations().chain(&it.after));
        steps.filter_map(|step| Some(step.followed_by(workload)?.source())).collect()
    }

    /// Returns whether nothing is left to do until the workload or its Pods change.
    fn survey(&mut self, workload: &Workload) -> Result<bool, Undecided> {
        let source = &*self.source(workload)?;
        let Some(lineage) = &source.lineage else { return Ok(true) };
        let Some(wanted) = lineage.wanted() else { return Ok(false) };
        let matched = self.matched_by(source, wanted);
        let policy = matched.merged();
        let (own, followed): (Vec<_>, Vec<_>) =
            policy.migrations().partition(|it| it.step.followed_by(workload).is_none());
        let mut all = own.iter().chain(&followed).chain(&policy.after);
        let follows = all.clone().find_map(|it| Some(it.step.followed_by(workload)?.source().to_string()));
        if all.next().is_none() {
            self.close_abandoned(source)?;
            self.decision.unfinished.insert(workload.clone(), None);
            self.set_status(source, ReleaseStatus::default());
            // If its policy comes back at once, its roster never changes.
            return Ok(!self.state.rosters.contains_key(workload));
        }

        let followers = self.followers_of(source, &policy)?;
        let mut gate = Gate::Open;
        for step in &own {
            if let Some(release) = &step.step.release {
                // A release must be recorded while its revision exists, whether or not a follower asks for it now.
                self.releases_of(*step, release)?;
            }
            if lineage.is_current || lineage.is_paused() {
                gate = gate.and_then(|| self.check_step(source, wanted, *step, Demand::Survey))?;
            }
            self.count_early_pods(source, wanted, *step, &followers);
        }
        let held = self.held.get(&(workload.clone(), wanted.hash.to_owned())).cloned();
        let is_starting = wanted.has_replicas && !self.state.is_known_to_run(workload, wanted.hash);
        let migrated = match (&gate, &held) {
            _ if !lineage.is_current => {
                Verdict::new(ReleaseReason::Waiting, "The workload's new revision does not exist yet.")
            }
            (Gate::Open | Gate::Closed(None), Some(held)) => Verdict::of(held),
            (Gate::Open, None) if !followed.is_empty() && is_starting => {
                Verdict::new(ReleaseReason::Waiting, "No Pod of the new revision has passed the gate yet.")
            }
            (gate, _) => Verdict::of(gate),
        };
        let mut rolled_out = Verdict::of_rollout(lineage, &followers);
        let mut last = gate.clone();
        if migrated.is_fine() && rolled_out.is_fine() {
            last = self.check_after_steps(source, wanted, &policy, &followers)?;
            rolled_out = Verdict::of_after_step(&last).unwrap_or(rolled_out);
        } else if rolled_out.is_fine() {
            rolled_out = Verdict::new(ReleaseReason::Progressing, "The migration has not succeeded.");
        }
        self.keep_requested_reruns(source, wanted, &policy);
        self.close_abandoned(source)?;
        self.judge_revisions(source, &own, matches!(gate, Gate::Open | Gate::NotNeeded));
        let previous = source.report.map(Report::release).unwrap_or_default();
        if previous.template_hash.as_deref().is_some_and(|hash| hash != wanted.hash) {
            self.warn_of_rollback(source, wanted);
        }

        let awaited = [&last, held.as_ref().unwrap_or(&last)].into_iter().find_map(|gate| match gate {
            Gate::Migrating(_, awaited) => Some((**awaited).clone()),
            _ => None,
        });
        let mut steps = self.steps_of(source, wanted, &policy);
        steps.extend(awaited.iter().filter(|_| steps.is_empty()).map(conditions::step_of).collect::<Vec<_>>());
        self.decision.unfinished.insert(workload.clone(), awaited);
        let is_settled = migrated.is_fine() && rolled_out.is_fine();
        let names = followers.iter().take(LISTED_FOLLOWERS).map(|follower| follower.workload.to_string());
        let status = ReleaseStatus {
            conditions: Some(conditions::both(&migrated, &rolled_out, &previous, self.now)),
            workload_generation: lineage.object.map(Object::generation),
            template_hash: Some(wanted.hash.to_owned()),
            steps: Some(steps),
            follows,
            followers: Some(names.collect::<Vec<_>>()).filter(|names| !names.is_empty()),
        };
        self.set_status(source, status);
        if !is_settled && (lineage.object.is_none() || followers.iter().any(|it| it.workload.kind == "Rollout")) {
            // No watch shows the ReplicaSets of a custom kind.
            self.decision.recheck_in(SLOW_POLL);
        }
        Ok(is_settled)
    }

    fn set_status(&mut self, source: &Source<'a>, status: ReleaseStatus) {
        // The report is created when the workload's first Pod is seen, and then the workload is looked at again.
        if let Some(report) = source.report.filter(|report| report.release() != status) {
            self.decision.statuses.push((report.clone(), status));
        }
    }

    /// The workloads that roll out, and that a step of this source is meant for.
    fn followers_of(&mut self, source: &Source<'a>, policy: &Merged<'_>) -> Result<Vec<Follower<'a>>, Undecided> {
        let is_own = |it: &MergedStep<'_>| it.step.release.as_ref().is_some_and(|it| it.source() == source.workload);
        let steps: Vec<_> = policy.migrations().chain(policy.after.iter().copied()).filter(is_own).collect();
        let (state, mut followers, mut undecided) = (self.state, Vec::new(), None);
        for (workload, roster) in
            state.rosters.iter().filter(|(it, _)| **it != source.workload && it.kind != "ReplicaSet")
        {
            let Some(step) = steps.iter().find(|step| roster.has_policy(step.policy)) else { continue };
            let follower = match self.follower(workload) {
                Ok(follower) => follower,
                Err(missing) => {
                    // All are asked for at once.
                    self.decision.undecided.insert(undecided.insert(missing).clone());
                    continue;
                }
            };
            if let Some((follower, release)) = follower.zip(step.step.release.as_ref()) {
                let (member, releases) = (Member::of(follower.template), self.releases_of(*step, release)?);
                let is_needed =
                    self.is_needed(&member, policy, &releases, &releases.of_member(&member, *step, release));
                followers.extend((!is_needed).then_some(follower));
            }
        }
        undecided.map_or(Ok(followers), Err)
    }

    fn follower(&self, workload: &Workload) -> Result<Option<Follower<'a>>, Undecided> {
        let of = |template, progress| Follower { workload: workload.clone(), template, progress };
        if workload.kind == "Rollout" {
            let lineage = Lineage::read(self.state, workload)?;
            return Ok(lineage.and_then(|it| Some(of(it.wanted()?.template(), it.progress()))));
        }
        let object = lineage::object_of(&self.state.live, workload)?;
        Ok(object
            .map(|it| of(it.template(), progress::progress(&workload.kind, it.generation(), &it.spec, &it.status))))
    }

    fn steps_of(&self, source: &Source<'a>, wanted: Revision<'a>, policy: &Merged<'_>) -> Vec<StepStatus> {
        let own = policy.migrations().chain(policy.after.iter().copied());
        let own = own.filter(|it| it.step.followed_by(&source.workload).is_none());
        let plans = own.filter_map(|step| self.plan(source, wanted, step).ok()).filter(|plan| plan.in_pod.is_none());
        let status = |job: MigrationJob| {
            let (entry, outcome) = (source.entry(&job), self.decision.outcomes.get(&job.name));
            let state = outcome.map(|it| it.progress.state).or(entry.map(|it| it.state));
            let name = outcome.map(|it| it.job.name.clone()).or(entry.map(|it| it.job.clone()));
            StepStatus {
                name: job.run.step,
                after_rollout: job.run.after_rollout,
                state,
                job: name.filter(|it| !it.is_empty()),
            }
        };
        plans.map(|plan| status(plan.job)).collect()
    }

    /// A rerun may have to wait for an earlier step, or for the rollout.
    fn keep_requested_reruns(&mut self, source: &Source<'a>, wanted: Revision<'a>, policy: &Merged<'_>) {
        for step in policy.migrations().chain(policy.after.iter().copied()) {
            let job = self.plan(source, wanted, step).ok().map(|plan| plan.job);
            self.coming_jobs.extend(job.filter(|job| job.run.reruns.is_some()).map(|job| job.name));
        }
    }
}
