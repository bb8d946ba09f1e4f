//! How many of a workload's Pods are busy. That can change every second, and a report is not written that often.

use lifecycle_engine::base::moment::Moment;

use super::{record::PodRecord, state::Task};

const BETWEEN_UPDATES_SECONDS: u32 = 60;

/// What the report shows.
#[derive(Clone, Copy, Debug, Default)]
pub struct BusyCounts {
    pub busy: u16,
    pub unknown: u16,
    updated: Option<Moment>,
    /// Whether the Pods have changed since.
    pub is_behind: bool,
}

impl BusyCounts {
    pub fn update(&mut self, pods: &[&PodRecord], now: Moment) {
        let count = |task| {
            let having = pods.iter().filter(|pod| pod.tracker.state.task == task && pod.tracker.state.is_running());
            u16::try_from(having.count()).unwrap_or(u16::MAX)
        };
        let (busy, unknown) = (count(Task::Busy), count(Task::Unknown));
        self.is_behind = (busy, unknown) != (self.busy, self.unknown);
        if self.is_behind && self.is_due(now) {
            *self = Self { busy, unknown, updated: Some(now), is_behind: false };
        }
    }

    pub fn is_due(self, now: Moment) -> bool {
        self.updated.is_none_or(|updated| now.since(updated) >= BETWEEN_UPDATES_SECONDS)
    }
}
