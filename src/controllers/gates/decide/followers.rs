//! A follower waits for the migration of its release, which runs for another workload.

use std::time::Duration;

use lifecycle_engine::{
    api::{
        Release,
        record::MigrationState,
        release::{from_repositories_of, other_build},
    },
    policy::{Connection, Member, Merged, MergedStep},
};

use super::{
    pass::{Demand, Gate, POLL, Pass, SLOW_POLL},
    source::{NoRun, Released, Releases},
};
use crate::{
    controllers::gates::{live::Undecided, objects::GatedPod},
    runtime::events::Notice,
};

/// Workloads are applied one after another, so a follower is often a little early.
const USUAL_DELAY: Duration = Duration::from_secs(20);
/// How long a new revision waits for the source to change too, where its release does not show whether that will happen.
const SETTLE: Duration = Duration::from_secs(5);
/// How long the Pod of a CronJob waits for a release that has been rolled back.
const ABANDON_AFTER: Duration = Duration::from_mins(1);

/// One follower Pod, and one step.
struct Case<'c, 'a> {
    pod: &'c GatedPod,
    step: MergedStep<'c>,
    release: &'c Release,
    releases: &'c Releases<'a>,
    /// The Pod's releases.
    own: Vec<&'c str>,
    /// Pods of its revision have run before.
    has_run: bool,
}

impl Releases<'_> {
    pub fn of_member<'m>(&self, member: &'m Member, step: MergedStep<'_>, release: &Release) -> Vec<&'m str> {
        let names =
            self.revisions.iter().filter_map(|it| it.name.as_ref()).chain(&self.migrated).chain(&step.step.image);
        release.of_follower(&member.labels, &member.images, &names.map(String::as_str).collect::<Vec<_>>())
    }

    fn has_image_of(&self, member: &Member) -> bool {
        let known: Vec<_> = self.revisions.iter().map(|it| it.plan.step.image()).collect();
        !from_repositories_of(&known, &member.images).is_empty()
    }
}

impl<'a> Pass<'a> {
    /// Whether the migration connects to these Pods, which are then no followers.
    pub(super) fn is_needed(
        &self,
        member: &Member,
        policy: &Merged<'_>,
        releases: &Releases<'a>,
        own: &[&str],
    ) -> bool {
        let services = &self.state.services;
        let connection = releases.wanted().and_then(|it| member.connection_from(&it.plan.step.container, services));
        // A part of the app may be named in the environment too. It has the app's image, or a release that the source has had.
        let is_app = |labels: &_| {
            let is_known = |name: &String| {
                releases.migrated.contains(name) || releases.revisions.iter().any(|it| it.name.as_ref() == Some(name))
            };
            let mut values = own.iter().map(ToString::to_string).chain(self.earlier_releases(labels, policy));
            releases.has_image_of(member) || values.any(|it| is_known(&it))
        };
        member.is_needed(policy, services)
            || connection == Some(Connection::Certain)
            || (connection == Some(Connection::Possible) && !is_app(member))
    }

    /// The release labels of the running Pods that share a Service with this one.
    fn earlier_releases(&self, member: &Member, policy: &Merged<'_>) -> Vec<String> {
        let keys = || policy.migrations().filter_map(|it| it.step.release.as_ref()?.label.as_ref());
        let cohorts = self.state.rosters.values().flat_map(|roster| &roster.cohorts);
        let peers = cohorts.filter(|cohort| member.shares_service_with(&cohort.labels, &self.state.services));
        peers.flat_map(|cohort| keys().filter_map(|key| cohort.labels.get(key)).cloned()).collect()
    }

    pub(super) fn check_follower(
        &mut self,
        pod: &GatedPod,
        policy: &Merged<'_>,
        step: MergedStep<'_>,
        release: &Release,
    ) -> Result<Gate, Undecided> {
        // Such a hook ends before its tool applies the source.
        let job = pod.owner.iter().filter(|it| it.kind == "Job").find_map(|it| self.state.jobs.existing.get(&it.name));
        if pod.is_early_hook || job.is_some_and(|job| job.is_early_hook) {
            return Ok(Gate::Open);
        }
        let releases = &*self.releases_of(step, release)?;
        let own = releases.of_member(&pod.member, step, release);
        if self.is_needed(&pod.member, policy, releases, &own) {
            return Ok(Gate::Open);
        }
        let has_run = pod.template_hash().is_some_and(|hash| self.state.is_known_to_run(&pod.workload(), hash));
        let case = Case { pod, step, release, releases, own, has_run };
        let gate =
            self.check_release(&case)?.and_then(|| self.check_image(&case))?.and_then(|| self.check_wanted(&case))?;
        // No watch shows the Service that makes it the migration's database, which may be applied after it.
        if !matches!(gate, Gate::Open) && pod.age(self.now) < USUAL_DELAY {
            self.decision.recheck_in(POLL);
        }
        Ok(gate)
    }

    fn check_release(&mut self, case: &Case<'_, 'a>) -> Result<Gate, Undecided> {
        let Case { release, releases, .. } = *case;
        let mut missing = case.own.iter().filter(|own| !releases.migrated.iter().any(|it| release.are_same(it, own)));
        missing.try_fold(Gate::Open, |gate, own| {
            let has_it = |it: &&Released<'a>| it.name.as_ref().is_some_and(|name| release.are_same(name, own));
            gate.and_then(|| self.check_one_of(case, releases.revisions.iter().filter(has_it), own))
        })
    }

    /// With a label, the image is a part of the release too.
    fn check_image(&mut self, case: &Case<'_, 'a>) -> Result<Gate, Undecided> {
        let (Releases { source, revisions, .. }, images) = (case.releases, &case.pod.member.images);
        let Some(label) = case.own.first().filter(|_| case.release.label.is_some() && !case.has_run) else {
            return Ok(Gate::Open);
        };
        let labelled = || revisions.iter().filter(|it| it.name.as_deref() == Some(label));
        let differing = |it: &Released<'a>| other_build(it.plan.step.image(), &it.images, images);
        let is_done = |it: &Released<'a>| {
            source.has_succeeded(&it.plan.job) || self.predates_step(source, it.revision, &it.plan.job)
        };
        let has_migrated = |image: &str| {
            source.runs.migrations.iter().any(|it| it.state == MigrationState::Succeeded && it.image == image)
        };
        let other = labelled().filter(|it| is_done(it)).map(differing).min().flatten().filter(|it| !has_migrated(it));
        let Some(image) = other else { return Ok(Gate::Open) };
        let with_image = revisions.iter().filter(|it| differing(it).is_none());
        self.check_one_of(case, with_image, &format!("{label} with the image {image}"))
    }

    /// Decides as for a Pod of the source's revision that has this release.
    fn check_one_of<'r>(
        &mut self,
        case: &Case<'_, 'a>,
        revisions: impl Iterator<Item = &'r Released<'a>>,
        own: &str,
    ) -> Result<Gate, Undecided>
    where
        'a: 'r,
    {
        let source = &case.releases.source;
        let gate = match revisions.map(|it| it.revision).max_by_key(|revision| revision.is_wanted) {
            Some(revision) => {
                let is_rolled_back =
                    !revision.has_replicas && source.wanted().is_some_and(|it| it.age_order() < revision.age_order());
                let gate = self.check_through(source, revision, case.step, Demand::Follower)?;
                if is_rolled_back && !matches!(gate, Gate::Open) {
                    self.abandon_scheduled_run(case.pod);
                }
                gate
            }
            None => Gate::NotNeeded,
        };
        match gate {
            Gate::NotNeeded if case.has_run => Ok(Gate::Open),
            Gate::NotNeeded => self.await_source(case, Some(own)),
            gate => Ok(gate),
        }
    }

    /// With `concurrencyPolicy: Forbid`, it would keep every later run from starting.
    fn abandon_scheduled_run(&mut self, pod: &GatedPod) {
        if pod.workload().kind == "CronJob" {
            match ABANDON_AFTER.checked_sub(pod.age(self.now)).filter(|left| !left.is_zero()) {
                Some(left) => self.decision.recheck_in(left),
                None => self.fail(pod, "Its release has been rolled back."),
            }
        }
    }

    /// A new revision may have new code under an old release, or no release at all. So it waits for the source's wanted
    /// revision, unless it is known to belong to another release.
    fn check_wanted(&mut self, case: &Case<'_, 'a>) -> Result<Gate, Undecided> {
        let Case { pod, release, releases, .. } = *case;
        if case.has_run {
            return Ok(Gate::Open);
        }
        let Some(wanted) = releases.wanted() else {
            let is_remembered = !releases.migrated.is_empty() && releases.source.lineage.is_none();
            return if is_remembered { Ok(self.settle(case)) } else { self.await_source(case, None) };
        };
        let is_its_release = |own: &&str| wanted.name.as_ref().is_some_and(|name| release.are_same(name, own));
        let is_older_image = release.label.is_some()
            && other_build(wanted.plan.step.image(), &wanted.images, &pod.member.images).is_some();
        if !case.own.is_empty() && (is_older_image || !case.own.iter().any(is_its_release)) {
            return Ok(Gate::Open);
        }
        let (source, step) = (&releases.source, &wanted.plan.step);
        let gate = if self.predates_step(source, wanted.revision, &wanted.plan.job) {
            Gate::Open
        } else {
            self.check_through(source, wanted.revision, case.step, Demand::Follower)?
        };
        let is_in_doubt =
            step.image_can_move || step.reads_config || case.own.is_empty() || !releases.has_image_of(&pod.member);
        gate.and_then(|| {
            if source.lineage.as_ref().is_some_and(|it| is_in_doubt && !it.is_current && !it.is_paused()) {
                let note =
                    format!("Waiting for the migration {}. The {} has changed.", case.step.step.name, source.workload);
                return Ok(Gate::closed(Notice::normal("Waiting", note)));
            }
            // A migration that has ended since the Pod was created is its own.
            let has_just_migrated = source.entry(&wanted.plan.job).is_some_and(|entry| entry.since.0 > pod.created);
            Ok(if is_in_doubt && !has_just_migrated { self.settle(case) } else { Gate::Open })
        })
    }

    fn settle(&mut self, case: &Case<'_, 'a>) -> Gate {
        let left = SETTLE.saturating_sub(case.pod.age(self.now));
        if left.is_zero() || case.pod.workload().kind == "CronJob" {
            return Gate::Open;
        }
        self.decision.recheck_in(left);
        Gate::Closed(None)
    }

    /// For a Pod whose release the source does not have.
    fn await_source(&mut self, case: &Case<'_, 'a>, own: Option<&str>) -> Result<Gate, Undecided> {
        let Case { pod, step, release, releases, .. } = *case;
        let (name, policy, source) = (&step.step.name, step.policy, &releases.source);
        let why = match (&source.lineage, releases.wanted(), &releases.no_run, &release.label) {
            (None, ..) => format!("does not exist. Create it, or remove `release` from the policy {policy}"),
            (_, Some(Released { name: Some(current), plan, .. }), _, label) => {
                let image = label.as_ref().filter(|_| case.own.contains(&current.as_str())).map(|_| plan.step.image());
                let image = image.map(|image| format!(" with the image {image}")).unwrap_or_default();
                format!("has the release {current}{image}. Give both workloads the same release")
            }
            (_, _, Some(NoRun::NotSelected), _) => {
                format!("does not get this step from the policy {policy}. Make the policy select its Pods")
            }
            (_, _, Some(why), _) => return self.cannot_run(source, step, why, None),
            (_, Some(_), _, Some(label)) => format!("has no label {label} in its Pod template. Add the label"),
            _ => "has no revision that can run it. Check its Events".to_owned(),
        };
        let own = own.map(|own| format!(" of the Pod's release {own}")).unwrap_or_default();
        let (kind, workload) = (&source.workload.kind, &source.workload.name);
        let note = format!("Waiting for the migration {name}{own}. It runs for the {kind} {workload}, which {why}.");
        // No watch shows the ReplicaSets of a custom kind.
        self.decision.recheck_in(SLOW_POLL);
        let is_late = pod.age(self.now) >= USUAL_DELAY;
        Ok(Gate::closed(if is_late {
            Notice::warning("ReleaseNotDeployed", note)
        } else {
            Notice::normal("Waiting", note)
        }))
    }
}
