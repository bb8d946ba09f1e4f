//! Reads a source's record, and finds which run of a step each of its revisions needs.

use std::rc::Rc;

use kube::ResourceExt;
use lifecycle_engine::{
    api::record::{MigrationState, Runs},
    k8s::{pod, service::Service, workload::Workload},
    mutate::{self, StepRevision},
    policy::{Matched, MergedStep, has_database_port},
};
use serde_json::json;

use super::{
    lineage::{Lineage, Revision, may_have_revisions},
    pass::Pass,
    source::{NoRun, Plan, Source, StepName, TOGETHER},
};
use crate::controllers::gates::{
    files::RecordFile,
    jobs::{MigrationJob, NONE, Run},
    live::{Undecided, has_passed},
    objects::Object,
    record::Report,
};

impl<'a> Pass<'a> {
    /// The record is never cached: that could start a Job twice.
    pub(super) fn source(&mut self, workload: &Workload) -> Result<Rc<Source<'a>>, Undecided> {
        let source = self.sources.get(workload).cloned().unwrap_or_else(|| self.read_source(workload).map(Rc::new));
        self.sources.entry(workload.clone()).or_insert(source).clone()
    }

    fn read_source(&mut self, workload: &Workload) -> Result<Source<'a>, Undecided> {
        let (live, name) = (&self.state.live, workload.report_name());
        let (lineage, report, stored, runs) = Default::default();
        let mut source = Source { workload: workload.clone(), lineage, report, stored, runs };
        if !may_have_revisions(workload) {
            return Ok(source);
        }
        // All are asked for at once.
        let (lineage, object, report) = (Lineage::read(self.state, workload), live.record(&name), live.report(&name));
        self.decision.undecided.extend(object.as_ref().err().into_iter().chain(report.as_ref().err()).cloned());
        let (object, uid) =
            (object?.as_ref(), lineage.as_ref().map_err(Clone::clone)?.as_ref().map(|it| it.owner.uid.clone()));
        let is_own = |it: &&Report| {
            it.owner_references()
                .iter()
                .all(|it| it.kind != workload.kind || uid.as_ref().is_none_or(|uid| it.uid == *uid))
        };
        (source.lineage, source.report) = (lineage?, report?.as_ref().filter(is_own));

        let copy = source.report.map(Report::gates).unwrap_or_default();
        source.stored = object.map_or_else(|| copy.clone(), |object| object.spec.clone());
        if object.is_some_and(|it| it.spec.0["uid"].as_str() != uid.as_deref())
            && self.may_have_new_database(&source)?
        {
            source.stored.edit(|record| record.runs = Runs::default());
        } else if object.is_some() {
            source.stored.absorb(&copy);
        }
        source.runs = source.stored.runs();
        self.take_over_older_runs(&mut source)?;
        let notices = self.take_requests(&mut source);
        if let Some(lineage) = &source.lineage {
            let keepers =
                source.wanted().map(|it| self.policy_owners(&self.matched_by(&source, it))).unwrap_or_default();
            let (owner, stored, runs) = (lineage.owner.clone(), source.stored.clone(), source.runs.clone());
            let (object, report) = (object.cloned(), source.report.cloned());
            let file = RecordFile { owner, keepers, object, report, stored, runs, notices };
            self.decision.records.insert(workload.clone(), file);
        }
        Ok(source)
    }

    /// For a workload that has been deleted, and perhaps made again. If its database has too, as when a chart is
    /// uninstalled and installed, the record says nothing about the schema. The sign of that is a newer Service.
    fn may_have_new_database(&self, source: &Source<'_>) -> Result<bool, Undecided> {
        let Some(last) = source.stored.runs().migrations.iter().map(|entry| entry.since.0).max() else {
            return Ok(false);
        };
        let is_suspect = |service: &Object| {
            let Some(first) = source.revisions().next() else { return has_database_port(&service.spec) };
            !has_passed(TOGETHER, service.created(), first.created())
                && !Service::from_json(&json!({"spec": service.spec})).selects(first.template())
        };
        Ok(self.state.live.all_services(())?.iter().any(|service| service.created() > last && is_suspect(service)))
    }

    /// Whoever creates a Pod chooses its labels, so only the template's labels decide what runs.
    pub(super) fn matched_by(&self, source: &Source<'_>, revision: Revision<'_>) -> Matched {
        let kind = source.workload.kind.as_str();
        let is_shown_by_pods = source.lineage.as_ref().is_some_and(|it| it.object.is_some()) || kind == "Rollout";
        self.matching(&pod::labels(revision.template()), if is_shown_by_pods { kind } else { "ReplicaSet" })
    }

    pub(super) fn plan(
        &self,
        source: &Source<'_>,
        revision: Revision<'_>,
        step: MergedStep<'_>,
    ) -> Result<Plan, NoRun> {
        self.plan_by_name(source, revision, StepName { policy: &step.policy.to_string(), step: &step.step.name })
    }

    pub(super) fn plan_by_name(
        &self,
        source: &Source<'_>,
        revision: Revision<'_>,
        name: StepName<'_>,
    ) -> Result<Plan, NoRun> {
        let (state, template, matched) = (self.state, revision.template(), self.matched_by(source, revision));
        let policy = matched.merged();
        let mut steps = policy.migrations().map(|it| (it, None)).chain(policy.after.iter().map(|it| (*it, Some(true))));
        let found = steps.find(|(it, _)| it.step.name == name.step && it.policy.to_string() == name.policy);
        let ((merged, after_rollout), lineage) = found.zip(source.lineage.as_ref()).ok_or(NoRun::NotSelected)?;
        if !mutate::fits_in_memory(template, &matched, state.environment) {
            return Err(NoRun::TooLarge);
        }
        let step = StepRevision::of(template, merged.step, &state.settings)?;
        let or_none = |hash: Option<String>| hash.or_else(|| Some(NONE.to_owned()));
        let run = Run {
            policy: name.policy.to_owned(),
            step: name.step.to_owned(),
            revision: step.revision.clone(),
            image: step.image().to_owned(),
            volumes: or_none(step.volumes.clone()),
            contents: or_none(step.contents(revision.object.uid())),
            after_rollout,
            reruns: None,
            replica_set_created: revision.object.metadata.creation_timestamp.clone(),
        };
        let in_pod = mutate::own_claim(template, &source.workload.kind, &step.container);
        let job = self.job_of(source, MigrationJob { owner: lineage.owner.clone(), run, name: String::new() });
        Ok(Plan { step, job, in_pod })
    }

    /// Gives a run the name of its Job, whether or not that exists.
    fn job_of(&self, source: &Source<'_>, mut job: MigrationJob) -> MigrationJob {
        let covering = source.runs.migrations.iter().filter(|entry| job.run.is_covered_by(entry));
        let entry = covering.max_by_key(|entry| (entry.reruns, entry.state == MigrationState::Succeeded));
        job.run.reruns = entry.and_then(|entry| entry.reruns);
        let names = job.run.job_names(&job.owner);
        let views = self.state.jobs.all().filter_map(|view| view.migration.as_deref());
        let siblings: Vec<_> = views.filter(|other| other.run.job_names(&other.owner)[0] == names[0]).collect();
        let recorded = entry.filter(|it| it.state == MigrationState::Succeeded || names.contains(&it.job));
        let begun = siblings.iter().find(|other| other.run.is_same(&job.run) && other.run.reruns == job.run.reruns);
        let is_first = siblings.is_empty() && !source.runs.migrations.iter().any(|it| job.run.has_revision_of(it));
        let [first, _, later] = names;
        let known = recorded.map(|entry| &entry.job).or(begun.map(|other| &other.name));
        job.name = known.cloned().unwrap_or(if is_first { first } else { later });
        job
    }
}
