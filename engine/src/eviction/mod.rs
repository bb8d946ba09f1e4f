//! `termination.eviction: ReplaceFirst`: where it cannot work, and how a Pod shows that it is being replaced.
//!
//! It changes nothing in a new Pod. So it follows the current policies, and is no part of the policy hash.

mod obstacle;
#[cfg(test)]
mod tests;

use jiff::Timestamp;
pub use obstacle::{Obstacle, TEMPLATE_HASH, claims};
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::moment::Moment;

pub const DEFAULT_TIMEOUT_SECONDS: u32 = 600;
/// How long after the timeout the Pod is kept for the evictor's next attempt. kubectl and the autoscalers try again
/// within 10 seconds.
pub const RETRY_SECONDS: u32 = 30;
/// How far the clocks of two replicas may differ.
const CLOCK_SKEW_SECONDS: u32 = 60;

/// The value of the label [`crate::names::EVICTION`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// Evictions are refused until the timeout.
    Replacing,
    /// The Deployment can do without the Pod. Only a PodDisruptionBudget still keeps it.
    Replaced,
    TimedOut,
}

impl Phase {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Replacing => "Replacing",
            Self::Replaced => "Replaced",
            Self::TimedOut => "TimedOut",
        }
    }

    pub fn parse(label: &str) -> Option<Self> {
        [Self::Replacing, Self::Replaced, Self::TimedOut].into_iter().find(|phase| phase.as_str() == label)
    }
}

/// The first eviction of a Pod, as the annotation [`crate::names::EVICTION_REQUEST`] keeps it.
#[skip_serializing_none]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Request {
    pub time: Timestamp,
    /// The evictor's, as with `kubectl drain --grace-period`.
    pub grace_period_seconds: Option<u32>,
}

impl Request {
    /// Whoever can edit the Pod can write the annotation. One that is unreadable or from the future has long timed out,
    /// so that it cannot hold a drain for longer than the policy says.
    pub fn read(annotation: Option<&str>, now: Moment) -> Self {
        let request = annotation.and_then(|text| serde_json::from_str::<Self>(text).ok());
        request.filter(|it| Moment::from(it.time) <= now.plus(CLOCK_SKEW_SECONDS)).unwrap_or_default()
    }

    pub fn deadline(&self, timeout_seconds: u32) -> Moment {
        Moment::from(self.time).plus(timeout_seconds)
    }
}
