//! How to tell that a container is in the middle of a task.

use serde::{Deserialize, Serialize};

use crate::{check::PlannedCheck as Check, gauge::Gauge};

/// The gauge in which the agent serves the result of `busy.checks`.
pub const METRIC: &str = "lifecycle_busy";
/// The agent answers with this status while the checks give no result.
pub const NO_RESULT_STATUS: u16 = 503;
/// The end of the line that a `waitUntilIdle` step leaves in the termination message when it begins to wait.
pub const FOUND_BUSY: &str = "found the container busy";
/// Likewise, when the task has ended.
pub const FOUND_IDLE: &str = "found the container idle";
/// Likewise, when the step has run out of time.
pub const GAVE_UP: &str = "stopped waiting, although the container is still busy";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Sign {
    /// The container is busy while all pass.
    Checks(Vec<Check>),
    /// It is busy while this is above 0.
    Gauge(Gauge),
}

/// The agent process that stays in a container, runs its checks, and serves their last result.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Reporter {
    pub port: u16,
    pub period_seconds: u32,
    pub checks: Vec<Check>,
}

impl Reporter {
    pub fn gauge(&self) -> Gauge {
        Gauge { port: self.port, path: "/".to_owned(), name: METRIC.to_owned(), labels: [].into() }
    }
}
