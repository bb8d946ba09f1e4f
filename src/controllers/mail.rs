//! What the controllers of one term tell each other.

use std::{
    collections::BTreeMap,
    mem,
    sync::{Arc, Mutex},
};

use lifecycle_engine::api::report::{AwaitedMigration, BudgetRestart, RolloutRecord};
use tokio::sync::Notify;

use super::{
    reach::WebhookReach,
    restarts::{RestartNeed, Version},
    roster::Sighting,
};
use crate::{
    cluster::WorkloadKey,
    runtime::{metrics::Replacement, recovery::lock},
};

#[derive(Default)]
pub struct Mail {
    pub to_reports: Mailbox<(WorkloadKey, Activity)>,
    pub to_gates: Mailbox<Sighting>,
    pub to_rollouts: Mailbox<Drafted>,
    /// For each policy whose automatic rollout has stopped, the Deployment that stopped it.
    pub halted: Mutex<BTreeMap<Version, Arc<WorkloadKey>>>,
    pub webhook_reach: WebhookReach,
}

/// What a workload's report is to show.
#[derive(Clone, Debug)]
pub enum Activity {
    Boosted,
    BoostRefused,
    RestartWithheld(WithheldBy),
    Replacement(Replacement),
    Awaits(Option<AwaitedMigration>),
    /// `None` removes the record.
    Rollout(Option<RolloutRecord>),
    BudgetRestart(BudgetRestart),
}

pub enum Drafted {
    /// `as_of` is the number of the last activity that went into its report.
    Deployment { key: Arc<WorkloadKey>, need: Box<RestartNeed>, as_of: u64 },
    /// Every Deployment has come up once, so no restart of the last leader is unknown.
    All,
}

/// The field of `probes.restarts` that withheld a restart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum WithheldBy {
    MaxConcurrent,
    UnlessDown,
}

impl WithheldBy {
    pub const ALL: [Self; 2] = [Self::MaxConcurrent, Self::UnlessDown];

    pub fn as_label(self) -> &'static str {
        match self {
            Self::MaxConcurrent => "max_concurrent",
            Self::UnlessDown => "unless_down",
        }
    }
}

/// Its messages are numbered from 1.
pub struct Mailbox<T> {
    /// With the number of the latest.
    unread: Mutex<(Vec<T>, u64)>,
    sent: Notify,
}

impl<T> Default for Mailbox<T> {
    fn default() -> Self {
        Self { unread: Mutex::new((Vec::new(), 0)), sent: Notify::new() }
    }
}

impl<T> Mailbox<T> {
    pub fn send(&self, message: T) -> u64 {
        let (messages, latest) = &mut *lock(&self.unread);
        messages.push(message);
        self.sent.notify_one();
        *latest += 1;
        *latest
    }

    /// The unread messages, and the number of the last.
    pub fn take(&self) -> (Vec<T>, u64) {
        let (messages, latest) = &mut *lock(&self.unread);
        (mem::take(messages), *latest)
    }

    pub async fn receive(&self) -> Vec<T> {
        self.sent.notified().await;
        self.take().0
    }
}

impl Mail {
    pub fn report(&self, key: &WorkloadKey, activity: Activity) -> u64 {
        self.to_reports.send((key.clone(), activity))
    }
}
