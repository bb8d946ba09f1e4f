//! A workload that Jobs are made from, with its record and its releases.

use std::{rc::Rc, time::Duration};

use lifecycle_engine::{
    api::record::{Migration, MigrationState, Runs},
    k8s::workload::Workload,
    mutate::{Malformed, StepRevision, Unusable},
};

use super::lineage::{Lineage, Revision};
use crate::controllers::gates::{
    jobs::MigrationJob,
    record::{Report, StoredRecord},
};

/// Objects that are created within this time of each other count as applied together.
pub const TOGETHER: Duration = Duration::from_mins(10);

pub struct Source<'a> {
    pub workload: Workload,
    /// `None` if the workload does not exist. Its record may.
    pub lineage: Option<Lineage<'a>>,
    /// `None` also if it belongs to an earlier workload of this name, and is about to be deleted.
    pub report: Option<&'a Report>,
    pub stored: StoredRecord,
    /// What it has, and what this pass knows without running anything.
    pub runs: Runs,
}

/// A step, for one revision of a workload.
pub struct Plan {
    pub step: StepRevision,
    pub job: MigrationJob,
    /// Why it runs in each Pod instead, if it does.
    pub in_pod: Option<&'static str>,
}

/// Why a revision has no run of a step.
#[derive(Clone, Debug, thiserror::Error)]
pub enum NoRun {
    #[error("the policy does not select the Pod template")]
    NotSelected,
    #[error(transparent)]
    Unusable(#[from] Unusable),
    #[error("{}", Malformed::too_large())]
    TooLarge,
}

/// A step, as the record names it.
#[derive(Clone, Copy)]
pub struct StepName<'a> {
    pub policy: &'a str,
    pub step: &'a str,
}

impl<'a> Source<'a> {
    pub fn revisions(&self) -> impl Iterator<Item = Revision<'a>> {
        self.lineage.iter().flat_map(|lineage| &lineage.revisions).copied()
    }

    pub fn wanted(&self) -> Option<Revision<'a>> {
        self.lineage.as_ref()?.wanted()
    }

    pub fn entry(&self, job: &MigrationJob) -> Option<&Migration> {
        job.entry(&self.runs.migrations)
    }

    pub fn has_succeeded(&self, job: &MigrationJob) -> bool {
        self.entry(job).is_some_and(|entry| entry.state == MigrationState::Succeeded)
    }
}

/// What the source knows of one step's releases.
pub struct Releases<'a> {
    pub source: Rc<Source<'a>>,
    /// Oldest first.
    pub revisions: Vec<Released<'a>>,
    pub migrated: Vec<String>,
    /// Why the wanted revision has no run of the step, if it has none.
    pub no_run: Option<NoRun>,
}

pub struct Released<'a> {
    pub revision: Revision<'a>,
    pub plan: Plan,
    /// `None` if it lacks the label.
    pub name: Option<String>,
    /// Those of its own Pods.
    pub images: Vec<String>,
}

impl<'a> Releases<'a> {
    pub fn wanted(&self) -> Option<&Released<'a>> {
        self.revisions.iter().find(|it| it.revision.is_wanted)
    }
}
