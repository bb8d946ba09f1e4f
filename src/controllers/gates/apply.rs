//! Carries out a decision. A request that fails does not stop the others.

use std::{collections::BTreeMap, mem, time::Duration};

use futures::{StreamExt, stream};
use k8s_openapi::api::core::v1::ObjectReference;
use lifecycle_engine::{
    api::report::{AwaitedMigration, ReleaseStatus},
    k8s::workload::Workload,
};
use serde_json::{Value, json};

use super::{
    decide::{AwaitedUpdate, Decision, Outcome, Start, set_completed},
    files::{Files, RecordFile},
    gather::CONCURRENT_REQUESTS,
    jobs::{MigrationJob, Progress, lock_set},
    objects::GatedPod,
    record::Report,
    view::Gates,
};
use crate::{
    cluster::{Key, WorkloadKey, objects::Job},
    controllers::{context::Context, mail::Activity},
    runtime::{
        clock,
        events::{self, Notice},
        recovery::lock,
        write::{Subject, Write},
        writer::{WriteError, unless_gone},
    },
};

/// No watch says when the cause of a rejected Job has gone.
const REJECTED_JOB_RETRY: Duration = Duration::from_secs(10);

struct Turn<'a> {
    gates: &'a Gates,
    context: &'a Context,
    namespace: &'a str,
    files: Files<'a>,
}

impl Gates {
    pub(super) async fn apply(&self, namespace: &str, decision: &mut Decision) -> Vec<anyhow::Error> {
        let context = &self.context;
        let turn = Turn { gates: self, context, namespace, files: Files { context, namespace } };
        decision.events.iter().for_each(|(object, notice)| turn.publish(object, notice));
        decision.recheck.iter().for_each(|delay| turn.look_again(*delay));
        turn.report_awaited(decision);
        let (mut results, mut saved) = (Vec::new(), BTreeMap::new());
        for (workload, mut file) in mem::take(&mut decision.records) {
            let outcomes: Vec<_> = decision.outcomes.values().filter(|it| it.job.workload() == workload).collect();
            let result = turn.record(&mut file, outcomes.iter().map(|it| (&it.job, &it.progress)), false).await;
            if result.is_ok() {
                for outcome in outcomes {
                    results.push(turn.finish(outcome).await);
                }
                saved.insert(workload, file);
            }
            results.push(result);
        }
        for queue in decision.starts.values() {
            results.push(turn.start_first(queue, &mut saved).await);
        }
        for update in &decision.awaited {
            results.push(turn.record_awaited(update).await);
        }
        for job in &decision.orphaned_jobs {
            lock(&self.memory).unrecorded.remove(&Key::new(namespace, job));
        }
        for job in &decision.passed_jobs {
            lock(&self.memory).awaited.entry(Key::new(namespace, job)).or_insert(true);
        }
        let releases: Vec<_> = decision.release.iter().map(|pod| turn.release(pod)).collect();
        results.extend(stream::iter(releases).buffer_unordered(CONCURRENT_REQUESTS).collect::<Vec<_>>().await);
        let failures = decision.fail.values().map(|(pod, why)| pod.fail(why));
        for write in failures
            .chain(decision.writes.clone())
            .chain(self.ended_pods.pick::<_, Vec<_>>(namespace, |it| Some(it.clone())))
        {
            results.push(context.writer.write_unless_gone(&write).await.map(drop).map_err(Into::into));
        }
        for file in saved.values() {
            results.push(turn.files.copy_to_report(file).await);
        }
        for (report, status) in &decision.statuses {
            results.push(turn.set_status(report, status).await);
        }
        results.into_iter().filter_map(Result::err).collect()
    }
}

impl Turn<'_> {
    fn publish(&self, object: &ObjectReference, notice: &Notice) {
        self.context.events.publish(ObjectReference { resource_version: None, ..object.clone() }, notice);
    }

    fn look_again(&self, delay: Duration) {
        self.gates.queue.add_after(self.namespace.to_owned(), delay);
    }

    fn report_awaited(&self, decision: &Decision) {
        // A Pod that could not be judged may still be waiting.
        if !decision.undecided.is_empty() {
            return;
        }
        let unfinished = decision.unfinished.iter().filter_map(|(workload, it)| Some((workload.clone(), it.clone()?)));
        let now: BTreeMap<Workload, AwaitedMigration> = unfinished.chain(decision.awaited_migrations.clone()).collect();
        let reported = &mut lock(&self.gates.memory).awaited_migrations;
        let before = reported.remove(self.namespace).unwrap_or_default();
        for workload in before.keys().chain(now.keys()).filter(|it| before.get(it) != now.get(it)) {
            let key = WorkloadKey { namespace: self.namespace.to_owned(), workload: workload.clone() };
            self.context.mail.report(&key, Activity::Awaits(now.get(workload).cloned()));
        }
        reported.extend((!now.is_empty()).then(|| (self.namespace.to_owned(), now)));
    }

    async fn release(&self, pod: &GatedPod) -> anyhow::Result<()> {
        match self.context.writer.write(&pod.release()).await {
            Ok(_) => {
                self.context.metrics.gate_seconds.observe(pod.age(clock::now()).as_secs_f64());
                let note = "The scheduling gate was removed, because there is nothing left to wait for.";
                self.publish(&pod.reference, &Notice::normal("Released", note.to_owned()));
                Ok(())
            }
            Err(error) => {
                if !error.is_routine() {
                    let note = format!("The scheduling gate cannot be removed: {error}");
                    self.publish(&pod.reference, &Notice::warning("ReleaseRefused", note));
                }
                Err(error.into())
            }
        }
    }

    /// Writes the record with this news, and then tells of it.
    async fn record<'n>(
        &self,
        file: &mut RecordFile,
        news: impl IntoIterator<Item = (&'n MigrationJob, &'n Progress)>,
        is_needed: bool,
    ) -> anyhow::Result<()> {
        let (workload, metrics) = (events::reference(&file.owner, self.namespace), &self.context.metrics);
        let early = |runs: &[lifecycle_engine::api::record::Migration]| {
            runs.iter().filter_map(|it| it.started_early).sum::<u32>()
        };
        let early = early(&file.runs.migrations).saturating_sub(early(&file.stored.runs().migrations));
        let mut entered = Vec::new();
        for (job, progress) in news {
            let was = job.entry(&file.runs.migrations).map(|entry| entry.state);
            if job.note(&mut file.runs.migrations, progress, clock::now()) {
                file.notices.push(job.notice(progress));
                entered.extend((was != Some(progress.state)).then_some(progress.state));
            }
        }
        self.files.save(file, is_needed).await.inspect_err(|error| {
            if matches!(error, WriteError::Refused(_) | WriteError::Gone) {
                let note = format!("No migration can run, because the MigrationRecord cannot be written: {error}. Check that its CRD is installed.");
                self.publish(&workload, &Notice::warning("MigrationBlocked", note));
            }
        })?;
        file.stored.edit(|record| record.runs.clone_from(&file.runs));
        metrics.early_starts.inc_by(early.into());
        for notice in mem::take(&mut file.notices) {
            self.publish(&workload, &notice);
        }
        for state in entered {
            metrics.migrations.with_label_values(&[state.as_label()]).inc();
            // Pods are judged by what is recorded, so the next pass is the one that releases them.
            self.gates.look_at(&WorkloadKey {
                namespace: self.namespace.to_owned(),
                workload: Workload::new(&file.owner.kind, &file.owner.name),
            });
            self.look_again(Duration::ZERO);
        }
        Ok(())
    }

    /// For an outcome that has been recorded.
    async fn finish(&self, Outcome { job, job_patch, then, has_ended, .. }: &Outcome) -> anyhow::Result<()> {
        if *has_ended {
            lock(&self.gates.memory).unrecorded.remove(&Key::new(self.namespace, &job.name));
        }
        let patch = job_patch.as_ref().map(|patch| {
            let uid = patch["metadata"]["uid"].as_str().unwrap_or_default();
            Subject::uid::<Job>(self.namespace, &job.name, uid).merge(patch.clone())
        });
        for write in patch.iter().chain(then) {
            self.context.writer.write_unless_gone(write).await?;
        }
        Ok(())
    }

    /// Creates at most one of these Jobs. One that the API server rejects does not block those behind it.
    async fn start_first(&self, queue: &[Start], saved: &mut BTreeMap<Workload, RecordFile>) -> anyhow::Result<()> {
        let mut outcome = Ok(());
        for Start { job, manifest, warnings } in queue {
            // The outcome needs a place to be recorded before the Job starts.
            let Some(file) = saved.get_mut(&job.workload()) else { continue };
            self.record(file, [], true).await?;
            let create = Write::create::<Job>(self.namespace, manifest.clone());
            match self.context.writer.create_exclusive(&lock_set(self.namespace, &job.lock()), &create).await {
                Ok(_) => {
                    tracing::info!(namespace = self.namespace, job = job.name, "started a migration");
                    file.notices.extend_from_slice(warnings);
                    return self.record(file, [(job, &Progress::RUNNING)], true).await;
                }
                // The Job that may be on its way can be further back in the queue.
                Err(WriteError::Claimed) => outcome = Err(WriteError::Claimed.into()),
                Err(WriteError::Refused(status)) => {
                    self.look_again(REJECTED_JOB_RETRY);
                    let blocked = Progress::blocked(format!("its Job was rejected: {}", status.message));
                    self.record(file, [(job, &blocked)], true).await?;
                }
                Err(error) => return Err(error.into()),
            }
        }
        outcome
    }

    async fn set_status(&self, report: &Report, status: &ReleaseStatus) -> anyhow::Result<()> {
        let patch = |report: &Report| {
            let (stored, mut patch) = (report.release(), json!(status));
            for (field, _) in json!(stored).as_object()? {
                patch.as_object_mut()?.entry(field).or_insert(Value::Null);
            }
            (stored != *status).then_some(patch)
        };
        Ok(unless_gone(self.files.patch_status(report.clone(), patch).await).map(drop)?)
    }

    async fn record_awaited(&self, update: &AwaitedUpdate) -> anyhow::Result<()> {
        let patch = |report: &Report| {
            let gates = report.gates().patch(|record| set_completed(record, &update.job, update.is_complete))?;
            Some(json!({"gates": gates}))
        };
        for report in &update.reports {
            unless_gone(self.files.patch_status(report.clone(), patch).await)?;
        }
        if update.then_forget {
            let job = Key::new(self.namespace, &update.job);
            lock(&self.gates.memory)
                .awaited
                .retain(|key, is_complete| *key != job || *is_complete != update.is_complete);
        }
        Ok(())
    }
}
