//! The annotations of `busy`: where the operator asks a Pod, what the Pod last said, and since when its eviction waits.
//!
//! Whoever can change a Pod can write all three. That makes the operator ask only the Pod's own address, and holds an
//! eviction only under a policy that says so.

use std::{collections::BTreeMap, fmt};

use jiff::Timestamp;
use lifecycle_plan::gauge::{Gauge, Unreadable};
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::eviction::CLOCK_SKEW_SECONDS;
use crate::base::moment::Moment;

/// The most containers of a Pod that are asked.
pub const MAX_SOURCES: usize = 4;
/// How long after the end of a hold an eviction counts as another attempt at the same one. The cluster autoscaler gives
/// up after two minutes and may come back much later, and must still succeed in the end.
const SAME_EVICTION_SECONDS: u32 = 86_400;

/// By container.
pub type Sources = BTreeMap<String, Source>;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Source {
    #[serde(flatten)]
    pub gauge: Gauge,
    pub period_seconds: u32,
}

/// An entry that cannot be read is ignored, and does not hide the others.
pub fn sources(annotation: Option<&str>) -> Sources {
    const MAX_BYTES: usize = 8 << 10;
    super::boost::read(annotation.filter(|text| text.len() <= MAX_BYTES)).into_iter().take(MAX_SOURCES).collect()
}

/// A Pod that is idle has none.
#[skip_serializing_none]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct State {
    /// When the operator first saw it busy, or first had the problem.
    pub since: Timestamp,
    /// The sum of its gauges. 0 if there is a problem.
    #[serde(default)]
    pub level: u16,
    pub problem: Option<Problem>,
    /// The deletion cost that the operator has written. Any other value in the Pod is someone else's.
    pub cost: Option<i32>,
    /// The deletion cost to go back to.
    pub own_cost: Option<i32>,
}

impl State {
    pub fn read(annotation: Option<&str>) -> Option<Self> {
        serde_json::from_str(annotation?).ok()
    }

    pub fn is_busy(&self) -> bool {
        self.level > 0
    }
}

/// Why the operator does not know whether a Pod is busy. It then counts as idle.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub enum Problem {
    Refused,
    NoAnswer,
    BadStatus,
    ChecksGiveNoResult,
    NoMetric,
    NotANumber,
    TooLong,
    #[serde(other)]
    InvalidAnswer,
}

impl From<Unreadable> for Problem {
    fn from(cause: Unreadable) -> Self {
        match cause {
            Unreadable::NoMetric => Self::NoMetric,
            Unreadable::NotANumber => Self::NotANumber,
            Unreadable::TooLong => Self::TooLong,
        }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Refused => f.write_str("nothing listens on that port of the Pod's IP address"),
            Self::NoAnswer => f.write_str(
                "no whole answer came in time; check that NetworkPolicies and the service mesh let the operator connect",
            ),
            Self::BadStatus => f.write_str("the HTTP status is not 200, and the operator follows no redirect"),
            Self::ChecksGiveNoResult => f.write_str("the checks cannot run, or time out; the container's log says why"),
            Self::NoMetric => Unreadable::NoMetric.fmt(f),
            Self::NotANumber => Unreadable::NotANumber.fmt(f),
            Self::TooLong => Unreadable::TooLong.fmt(f),
            Self::InvalidAnswer => f.write_str("the answer is not valid HTTP"),
        }
    }
}

/// Whether the workload's controller reads a Pod's deletion cost when it scales down. One of a custom kind may.
pub fn has_scale_down_order(kind: &str) -> bool {
    !["StatefulSet", "DaemonSet", "Job", "CronJob", "Pod"].contains(&kind)
}

/// The time of the first refused attempt at the current eviction. A time from the future would hold it for longer than
/// the policy says, so it does not count.
pub fn held_since(annotation: Option<&str>, hold_seconds: u32, now: Moment) -> Option<Moment> {
    let since = Moment::from(annotation?.parse::<Timestamp>().ok()?);
    (since <= now.plus(CLOCK_SKEW_SECONDS) && now < since.plus(hold_seconds).plus(SAME_EVICTION_SECONDS))
        .then_some(since)
}
