//! The releases of the workload that a step's Job is made from, and which of them have been migrated.
//!
//! A revision ties a release to a run of the step. Revisions are pruned, so the migrated releases are also recorded.

use std::rc::Rc;

use lifecycle_engine::{
    api::{Release, record},
    policy::{Member, MergedStep},
};

use super::{
    pass::Pass,
    source::{Released, Releases},
};
use crate::controllers::gates::{jobs::keep_newest, live::Undecided};

/// A follower of an older release waits, unless its revision still exists.
const KEPT_RELEASES: usize = 50;
const KEPT_STEPS: usize = 32;

impl<'a> Pass<'a> {
    pub(super) fn releases_of(
        &mut self,
        step: MergedStep<'_>,
        release: &Release,
    ) -> Result<Rc<Releases<'a>>, Undecided> {
        if let Some(known) = self.releases.get(&step.id()) {
            return Ok(known.clone());
        }
        let releases = Rc::new(self.read_releases(step, release)?);
        Ok(self.releases.entry(step.id()).or_insert(releases).clone())
    }

    fn read_releases(&mut self, step: MergedStep<'_>, release: &Release) -> Result<Releases<'a>, Undecided> {
        let source = self.source(&release.source())?;
        let (policy, label) = (step.policy.to_string(), release.label.clone());
        let mut entry = record::Releases { policy, step: step.step.name.clone(), label, migrated: Vec::new() };
        let is_of_step = |it: &record::Releases| (&it.policy, &it.step) == (&entry.policy, &entry.step);
        let stored = source.runs.releases.iter().find(|it| is_of_step(it) && it.label == entry.label);

        let (mut revisions, mut no_run, mut migrated) = (Vec::new(), None, Vec::new());
        for revision in source.revisions() {
            let plan = match self.plan(&source, revision, step) {
                Ok(plan) => plan,
                Err(why) => {
                    no_run = revision.is_wanted.then_some(why).or(no_run);
                    continue;
                }
            };
            let Member { labels, images, .. } = Member::of(revision.template());
            let name = release.of_source(&labels, plan.step.image());
            let runs_in_pods = plan.in_pod.is_some() || !self.state.settings.jobs;
            // With no entry, `release` has just been added. A step with an image of its own may have the next release.
            let is_paused = source.lineage.as_ref().is_some_and(super::lineage::Lineage::is_paused);
            let is_older = stored.is_none() && (is_paused || !revision.is_wanted || !self.is_young(&source, revision));
            let is_taken = revision.is_serving && (runs_in_pods || is_older);
            let served =
                name.iter().filter(|_| is_taken).flat_map(|name| release.of_follower(&labels, &images, &[name]));
            for name in served.chain(name.as_deref().filter(|_| source.has_succeeded(&plan.job))) {
                if !migrated.iter().any(|it| it == name) {
                    migrated.push(name.to_owned());
                }
            }
            revisions.push(Released { revision, plan, name, images });
        }

        let mut earlier = stored.map(|it| it.migrated.clone()).unwrap_or_default();
        let has_news = migrated.iter().rev().take(KEPT_RELEASES).any(|name| !earlier.contains(name));
        let is_first = stored.is_none() && revisions.iter().any(|it| it.name.is_some());
        earlier.retain(|name| !migrated.contains(name));
        let migrated = [earlier, migrated].concat();
        let is_after = revisions.iter().any(|it| it.plan.job.run.after_rollout.is_some());
        if let Some(file) =
            self.decision.records.get_mut(&source.workload).filter(|_| (has_news || is_first) && !is_after)
        {
            file.runs.releases.retain(|it| !is_of_step(it));
            entry.migrated.clone_from(&migrated);
            keep_newest(&mut entry.migrated, KEPT_RELEASES, |_| true);
            file.runs.releases.push(entry);
            keep_newest(&mut file.runs.releases, KEPT_STEPS, |_| true);
        }
        Ok(Releases { source, revisions, migrated, no_run })
    }
}
