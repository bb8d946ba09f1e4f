//! The counts of automatic restarts. Only the leader has these metrics.

use lifecycle_engine::api::report::RolloutState;
use prometheus::{IntCounter, IntCounterVec, core::Collector};

use crate::shared::metrics::{Collectors, Registration, opts};

const STATES: [(RolloutState, &str); 3] =
    [(RolloutState::InProgress, "started"), (RolloutState::Complete, "complete"), (RolloutState::Failed, "failed")];

pub struct RolloutMetrics {
    rollouts: IntCounterVec,
    pub budget_restarts: IntCounter,
    _registration: Registration,
}

impl RolloutMetrics {
    pub fn new(collectors: &Collectors) -> prometheus::Result<Self> {
        let rollouts =
            IntCounterVec::new(opts("rollouts_total", "Automatic restarts that reached each state."), &["state"])?;
        for (_, label) in STATES {
            rollouts.with_label_values(&[label]);
        }
        let budget_restarts = IntCounter::with_opts(opts(
            "budget_restarts_total",
            "Restarts of a Deployment that give its Pods a learned startup budget.",
        ))?;
        let all: [Box<dyn Collector>; _] = [Box::new(rollouts.clone()), Box::new(budget_restarts.clone())];
        Ok(Self { rollouts, budget_restarts, _registration: collectors.register(all)? })
    }

    pub fn count(&self, state: RolloutState) {
        if let Some((_, label)) = STATES.iter().find(|(counted, _)| *counted == state) {
            self.rollouts.with_label_values(&[label]).inc();
        }
    }
}
