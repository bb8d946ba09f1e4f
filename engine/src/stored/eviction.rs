//! `termination.eviction: ReplaceFirst`: how a Pod shows that it is being replaced.
//!
//! It changes nothing in a new Pod. So it follows the current policies, and is no part of the policy hash.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::base::moment::Moment;

pub const DEFAULT_TIMEOUT_SECONDS: u32 = 600;
/// How long after the timeout the replacement is kept. `kubectl drain` and the node autoscalers try again within 20
/// seconds, and their eviction then finds it already starting.
pub const RETRY_SECONDS: u32 = 30;
/// How long after the timeout an eviction counts as another attempt at the same one, and goes ahead. The VPA's updater
/// and the descheduler come back within 5 minutes.
pub const SAME_EVICTION_SECONDS: u32 = 900;
/// The value of the label [`crate::base::names::EVICTION`] on a replacement that its ReplicaSet does not control yet.
pub const REPLACEMENT: &str = "Replacement";
/// How far the clocks of two replicas may differ.
pub(super) const CLOCK_SKEW_SECONDS: u32 = 60;

/// The value of the label [`crate::base::names::EVICTION`] on a Pod that is to be evicted.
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

/// The first attempt at an eviction, as the annotation [`crate::base::names::EVICTION_REQUEST`] keeps it. It outlasts the
/// label if the replacement was not Ready in time.
#[skip_serializing_none]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Request {
    pub time: Timestamp,
    /// The evictor's, as with `kubectl drain --grace-period`.
    pub grace_period_seconds: Option<u32>,
    /// An earlier eviction has timed out, and the evictor came back only long after that. It would miss this timeout
    /// too, so the operator then evicts the Pod.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub repeated: bool,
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
