//! The steps of `rollout.after`, which run when no Pod of an older release is left.

use lifecycle_engine::{
    api::{
        record::{Migration, MigrationState},
        release::other_build,
    },
    k8s::workload::{self, Workload},
    policy::{Member, Merged, MergedStep},
};

use super::{
    lineage::{Follower, Lineage, Revision},
    migrations::unreadable,
    pass::{Gate, Pass},
    source::{Source, StepName, TOGETHER},
};
use crate::{
    cluster::Pod,
    controllers::gates::{
        jobs::MigrationJob,
        live::{Undecided, has_passed},
    },
    runtime::events::Notice,
};

impl<'a> Pass<'a> {
    /// For a revision that has rolled out. The gate is open if no step is left.
    pub(super) fn check_after_steps(
        &mut self,
        source: &Source<'a>,
        wanted: Revision<'a>,
        policy: &Merged<'_>,
        followers: &[Follower<'a>],
    ) -> Result<Gate, Undecided> {
        let mut own = policy.after.iter().filter(|it| it.step.followed_by(&source.workload).is_none());
        own.try_fold(Gate::Open, |gate, step| {
            gate.and_then(|| self.check_after_step(source, wanted, policy, *step, followers))
        })
    }

    fn check_after_step(
        &mut self,
        source: &Source<'a>,
        wanted: Revision<'a>,
        policy: &Merged<'_>,
        step: MergedStep<'_>,
        followers: &[Follower<'a>],
    ) -> Result<Gate, Undecided> {
        let name = &step.step.name;
        let plan = match self.plan(source, wanted, step) {
            Ok(plan) => plan,
            Err(why) if !is_in_time(source, wanted, step) || self.is_for_another_workload(source, step, &why)? => {
                return Ok(Gate::Open);
            }
            Err(why) => return Ok(self.block_for_policy(source, "post-rollout step", step, &why)),
        };
        let job = &plan.job;
        if source.has_succeeded(job) {
            return Ok(Gate::Open);
        } else if source.stored.may_hide(&job.run) {
            return Ok(unreadable(name));
        } else if let Some(gate) = self.progress_of(source, job)? {
            return Ok(gate);
        }
        // A workload with no Pods has not shown that the release works.
        let is_due = wanted.has_replicas
            && !is_rollback(source, wanted, job)
            && (source.entry(job).is_some() || is_in_time(source, wanted, step));
        if !is_due && job.run.reruns.is_none() {
            return Ok(Gate::Open);
        } else if let Some(why) = plan.in_pod {
            return Ok(self.block(source, job, why));
        }
        match self.older_release(source, wanted, policy, step, followers)? {
            Some(what) => {
                let note = format!("The post-rollout step {name} waits for {what}, which has an older release.");
                Ok(Gate::closed(Notice::normal("Waiting", note)))
            }
            None => self.start(source, wanted, step, job),
        }
    }

    /// A Pod that runs an older release, or a follower that would create one. No cache is trusted with this.
    fn older_release(
        &mut self,
        source: &Source<'a>,
        wanted: Revision<'a>,
        policy: &Merged<'_>,
        step: MergedStep<'_>,
        followers: &[Follower<'a>],
    ) -> Result<Option<String>, Undecided> {
        let state = self.state;
        if !state.has_all_rosters {
            return Err(Undecided::CacheIsBehind("Pods"));
        }
        let release = step.step.release.as_ref();
        let releases = release.map(|release| self.releases_of(step, release)).transpose()?;
        let is_older = |member: &Member| {
            let Some((release, releases)) = release.zip(releases.as_ref()) else { return false };
            let (Some(current), own) = (releases.wanted(), releases.of_member(member, step, release)) else {
                return false;
            };
            let is_current = |own: &&str| current.name.as_ref().is_none_or(|name| release.are_same(name, own));
            let has_other_image = other_build(current.plan.step.image(), &current.images, &member.images).is_some();
            (has_other_image || (release.label.is_some() && !own.iter().all(is_current)))
                && !self.is_needed(member, policy, releases, &own)
        };
        if let Some(follower) = followers.iter().find(|it| is_older(&Member::of(it.template))) {
            return Ok(Some(format!("the {}", follower.workload)));
        }
        let mut pods = Vec::new();
        // Pods of older revisions may lack the labels that the policy selects.
        let by_policy =
            state.policies.get(step.policy).filter(|_| release.is_some()).map(|it| it.selector().to_string());
        for selector in by_policy.into_iter().chain(source.lineage.as_ref().map(Lineage::pod_selector)) {
            pods.extend(state.live.pods(selector)?.iter().filter(|pod| !pod.status.is_gated()));
        }
        let is_old = |pod: &&Pod| {
            let (owner, hash) = (pod.creator_uid(), workload::template_hash(pod.labels()));
            let is_own =
                pod.workload() == source.workload || source.revisions().any(|it| Some(it.object.uid()) == owner);
            if is_own {
                return hash != Some(wanted.hash) && owner != Some(wanted.object.uid());
            }
            let Workload { kind, .. } = pod.workload();
            let is_selected = self.matching(pod.labels(), &kind).enforcing.iter().any(|it| it.id == *step.policy);
            // A follower that has rolled out deletes only the Pods of its older revisions.
            let is_leaving = pod.is_deleted() && followers.iter().any(|it| it.workload == pod.workload());
            is_selected && (is_leaving || is_older(&Member::of(&pod.json())))
        };
        Ok(pods.into_iter().find(is_old).map(|pod| format!("the Pod {}", pod.name())))
    }

    /// A rollback is not held, since the step may be harmless.
    pub(super) fn warn_of_rollback(&mut self, source: &Source<'a>, wanted: Revision<'a>) {
        let begun = source
            .runs
            .migrations
            .iter()
            .filter(|it| it.after_rollout.is_some() && it.state != MigrationState::Blocked);
        let has_gone_back = |entry: &&Migration| {
            let plan = self.plan_by_name(source, wanted, StepName { policy: &entry.policy, step: &entry.step });
            plan.map_or_else(|_| is_newer(entry, wanted), |plan| is_rollback(source, wanted, &plan.job))
        };
        let steps: std::collections::BTreeSet<_> =
            begun.filter(has_gone_back).map(|entry| entry.step.as_str()).collect();
        if !steps.is_empty() {
            let note = format!(
                "The {} goes back to the revision {}, but the post-rollout step {} has run for a later one. Check that this \
                 revision does not need what that step has removed.",
                source.workload,
                wanted.hash,
                Vec::from_iter(steps).join(", ")
            );
            self.tell(source, Notice::warning("RollbackAfterStep", note));
        }
    }
}

/// A step that came long after the revision is meant for the next one.
fn is_in_time(source: &Source<'_>, revision: Revision<'_>, step: MergedStep<'_>) -> bool {
    source
        .runs
        .after_steps
        .iter()
        .any(|it| it.step == step.id() && !has_passed(TOGETHER, revision.created(), it.since.0))
}

fn is_newer(entry: &Migration, revision: Revision<'_>) -> bool {
    entry.replica_set_created.as_ref().is_some_and(|created| created.0 > revision.created())
}

/// Whether the step has last run for a newer revision, or for a newer image than this one.
fn is_rollback(source: &Source<'_>, wanted: Revision<'_>, job: &MigrationJob) -> bool {
    let entries =
        || source.runs.migrations.iter().filter(|it| job.run.has_step_of(it) && it.state != MigrationState::Blocked);
    entries().max_by_key(|entry| &entry.replica_set_created).is_some_and(|last| {
        let is_older_image = last.image != job.run.image && entries().any(|entry| entry.image == job.run.image);
        !job.run.is_covered_by(last)
            && (is_newer(last, wanted)
                || is_older_image
                || source.entry(job).is_some_and(|own| own.state == MigrationState::Succeeded))
    })
}
