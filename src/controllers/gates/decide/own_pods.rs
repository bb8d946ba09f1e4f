//! Which migrations a gated Pod waits for: those of its own revision, or those of a release that it follows.

use std::time::Duration;

use lifecycle_engine::{
    mutate::Unusable,
    policy::{Merged, MergedStep},
};

use super::{
    lineage::{self, may_have_revisions},
    pass::{Demand, Gate, Pass},
    source::NoRun,
};
use crate::{
    controllers::gates::{live::Undecided, objects::GatedPod},
    runtime::events::Notice,
};

/// Keeps a StatefulSet that made the same Pod again from doing so in a tight loop.
const BEFORE_REPLACING: Duration = Duration::from_secs(5);

impl Pass<'_> {
    /// The migrations run in order.
    pub(super) fn check_migrations(&mut self, pod: &GatedPod, policy: &Merged<'_>) -> Result<Gate, Undecided> {
        let gate = policy.migrations().try_fold(Gate::Open, |gate, step| {
            gate.and_then(|| match step.step.followed_by(&lineage::resolve(&self.state.live, pod.workload())?) {
                Some(release) => self.check_follower(pod, policy, step, release),
                // Where admission could not use a Job, it has made the step an init container.
                None if pod.steps.contains(&step.step.name) => Ok(Gate::Open),
                None => self.check_own(pod, step),
            })
        })?;
        if !matches!(gate, Gate::Open) {
            self.replace_if_outdated(pod)?;
        }
        Ok(gate)
    }

    fn check_own(&mut self, pod: &GatedPod, step: MergedStep<'_>) -> Result<Gate, Undecided> {
        let source = self.source(&lineage::resolve(&self.state.live, pod.workload())?)?;
        if let Some(revision) = source.lineage.as_ref().and_then(|lineage| lineage.revision_of(pod)) {
            return self.check_step(&source, revision, step, Demand::OwnPod);
        }
        let (name, owner) = (&step.step.name, pod.owner.as_ref().filter(|_| may_have_revisions(&source.workload)));
        let missing = step.step.from.clone().filter(|from| !pod.containers.contains(from)).map(Unusable::NoSource);
        let unusable = pod.containers.contains(name).then_some(Unusable::NameTaken).or(missing);
        Ok(match (unusable, owner) {
            (Some(why), _) => self.cannot_run(&source, step, &NoRun::Unusable(why), pod.template_hash())?,
            (None, Some(owner)) => {
                let note = format!(
                    "No migration runs for this Pod, and it stays gated. It names {} as its owner, but it does not belong \
                     to a revision of the {} {}. Delete the Pod.",
                    owner.name, source.workload.kind, source.workload.name
                );
                Gate::closed(Notice::warning("OwnerNotVerified", note))
            }
            (None, None) => super::migrations::lacks_init_container(name),
        })
    }

    /// A StatefulSet does not replace a Pod that has never been ready, whatever it is rolled back or forward to. It does
    /// replace one that has failed.
    fn replace_if_outdated(&mut self, pod: &GatedPod) -> Result<(), Undecided> {
        if pod.workload().kind != "StatefulSet" {
            return Ok(());
        }
        let source = self.source(&pod.workload())?;
        let Some(lineage) = source.lineage.as_ref().filter(|it| it.is_current && !it.is_paused()) else {
            return Ok(());
        };
        if lineage.revision_of(pod).is_some_and(|own| !own.is_wanted && !own.has_replicas) {
            match BEFORE_REPLACING.checked_sub(pod.age(self.now)).filter(|left| !left.is_zero()) {
                Some(left) => self.decision.recheck_in(left),
                None => {
                    self.fail(pod, "The StatefulSet has another revision now, and creates the Pod again from that.");
                }
            }
        }
        Ok(())
    }

    /// Ends a Pod that waits for a release that is no longer wanted.
    pub(super) fn fail(&mut self, pod: &GatedPod, why: &str) {
        let notice =
            Notice::normal("ReleaseAbandoned", format!("The Pod has not started, and is marked as failed. {why}"));
        self.decision.events.push((pod.reference.clone(), notice.clone()));
        self.decision.fail.insert(pod.name().to_owned(), (pod.clone(), notice));
    }
}
