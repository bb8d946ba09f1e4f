//! What a pass over a namespace decides.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use k8s_openapi::api::core::v1::ObjectReference;
use lifecycle_engine::{
    api::report::{AwaitedMigration, ReleaseStatus},
    k8s::workload::Workload,
};
use serde_json::Value;

use crate::{
    controllers::gates::{
        files::RecordFile,
        jobs::{MigrationJob, Progress},
        live::{Query, Undecided},
        objects::GatedPod,
        record::Report,
    },
    runtime::{events::Notice, write::Write},
};

#[derive(Debug, Default)]
pub struct Decision {
    /// The Pods to remove the gate from. All others stay gated.
    pub release: Vec<GatedPod>,
    /// The Pods whose wait can never end, by name.
    pub fail: BTreeMap<String, (GatedPod, Notice)>,
    pub events: Vec<(ObjectReference, Notice)>,
    /// What to record of each migration Job, by its name.
    pub outcomes: BTreeMap<String, Outcome>,
    /// For each free lock, the Jobs that wait for it. Only one of them may be created.
    pub starts: BTreeMap<String, Vec<Start>>,
    /// The record of each workload that was looked at. The outcomes are still to be put in.
    pub records: BTreeMap<Workload, RecordFile>,
    /// The reports whose conditions have changed.
    pub statuses: Vec<(Report, ReleaseStatus)>,
    /// The writes that depend on no other.
    pub writes: Vec<Write>,
    /// The workloads that the next pass must look at too.
    pub unsettled: BTreeSet<Workload>,
    /// For each workload with gated Pods, the migration that they wait for.
    pub awaited_migrations: BTreeMap<Workload, AwaitedMigration>,
    /// For each workload that was looked at, the step of its wanted revision that has not succeeded.
    pub unfinished: BTreeMap<Workload, Option<AwaitedMigration>>,
    pub awaited: Vec<AwaitedUpdate>,
    /// The Jobs for which a Pod's wait has succeeded. The report of that Pod's workload must get them too.
    pub passed_jobs: BTreeSet<String>,
    /// The successful migration Jobs that can never be recorded, because their workload is gone.
    pub orphaned_jobs: Vec<String>,
    /// When the decision may change without any change in the caches.
    pub recheck: Option<Duration>,
    pub undecided: BTreeSet<Undecided>,
}

impl Decision {
    /// What must be read from the API server to decide more.
    pub fn queries(&self) -> impl Iterator<Item = &Query> {
        self.undecided.iter().filter_map(|it| if let Undecided::Needs(query) = it { Some(query) } else { None })
    }

    pub(super) fn note_awaited(&mut self, workload: Workload, migration: &AwaitedMigration) {
        let worst = self.awaited_migrations.entry(workload).or_insert_with(|| migration.clone());
        if migration.state > worst.state {
            *worst = migration.clone();
        }
        worst.pods += u32::from(worst.job == migration.job);
    }

    pub(super) fn note_outcome(&mut self, job: &MigrationJob, progress: Progress) -> &mut Outcome {
        let outcome = Outcome { job: job.clone(), progress, job_patch: None, then: None, has_ended: false };
        self.outcomes.entry(job.name.clone()).insert_entry(outcome).into_mut()
    }

    pub(super) fn recheck_in(&mut self, delay: Duration) {
        self.recheck = Some(self.recheck.map_or(delay, |earlier| earlier.min(delay)));
    }
}

/// A Job to create.
#[derive(Debug)]
pub struct Start {
    pub job: MigrationJob,
    pub manifest: Value,
    /// Events for the workload, once the Job exists.
    pub warnings: Vec<Notice>,
}

#[derive(Debug)]
pub struct Outcome {
    pub job: MigrationJob,
    pub progress: Progress,
    /// The merge patch for the Job, to be sent once its end is recorded.
    pub job_patch: Option<Value>,
    /// Likewise, a write that stops the Job or its Pod.
    pub then: Option<Write>,
    pub has_ended: bool,
}

/// Adds a Job that is Complete to reports, or removes one that is not: a later Job of the same name may have failed.
#[derive(Debug)]
pub struct AwaitedUpdate {
    pub job: String,
    pub is_complete: bool,
    pub reports: Vec<Report>,
    /// Whether the Job may be dropped from memory once these reports are written.
    pub then_forget: bool,
}
