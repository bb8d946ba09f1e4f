//! The counts of automatic restarts. Only the leader has these metrics.

use lifecycle_engine::api::report::RolloutState;
use prometheus::{IntCounter, IntCounterVec, Registry};

use crate::shared::metrics::opts;

const STATES: [(RolloutState, &str); 3] =
    [(RolloutState::InProgress, "started"), (RolloutState::Complete, "complete"), (RolloutState::Failed, "failed")];

pub struct RolloutMetrics {
    registry: Registry,
    rollouts: IntCounterVec,
    pub budget_restarts: IntCounter,
}

impl RolloutMetrics {
    pub fn new(registry: &Registry) -> prometheus::Result<Self> {
        let rollouts =
            IntCounterVec::new(opts("rollouts_total", "Automatic restarts that reached each state."), &["state"])?;
        registry.register(Box::new(rollouts.clone()))?;
        for (_, label) in STATES {
            rollouts.with_label_values(&[label]);
        }
        let budget_restarts = IntCounter::with_opts(opts(
            "budget_restarts_total",
            "Restarts of a Deployment that give its Pods a learned startup budget.",
        ))?;
        registry.register(Box::new(budget_restarts.clone()))?;
        Ok(Self { registry: registry.clone(), rollouts, budget_restarts })
    }

    pub fn count(&self, state: RolloutState) {
        if let Some((_, label)) = STATES.iter().find(|(counted, _)| *counted == state) {
            self.rollouts.with_label_values(&[label]).inc();
        }
    }
}

impl Drop for RolloutMetrics {
    fn drop(&mut self) {
        let _ = self.registry.unregister(Box::new(self.rollouts.clone()));
        let _ = self.registry.unregister(Box::new(self.budget_restarts.clone()));
    }
}
