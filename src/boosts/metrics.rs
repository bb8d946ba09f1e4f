//! The metrics of boosts. Only the leader has them.

use lifecycle_engine::{
    boost::{Record, State},
    moment::Moment,
};
use prometheus::{IntCounter, IntCounterVec, IntGauge, Registry, core::Collector};

use crate::shared::metrics::opts;

pub struct BoostMetrics {
    registry: Registry,
    ended: IntCounterVec,
    seconds: IntCounter,
    pub boosted: IntGauge,
}

impl BoostMetrics {
    pub fn new(registry: &Registry) -> prometheus::Result<Self> {
        let metrics = Self {
            registry: registry.clone(),
            ended: IntCounterVec::new(opts("boosts_total", "Startup CPU boosts, by how they ended."), &["result"])?,
            seconds: IntCounter::with_opts(opts("boost_seconds_total", "Time that ended boosts have lasted."))?,
            boosted: IntGauge::with_opts(opts("boosted_containers", "Containers whose CPU limit is raised now."))?,
        };
        for state in State::ENDS {
            metrics.ended.with_label_values(&[state.as_label()]);
        }
        metrics.collectors().into_iter().try_for_each(|collector| registry.register(collector))?;
        Ok(metrics)
    }

    pub fn count_end(&self, record: &Record) {
        self.ended.with_label_values(&[record.state.as_label()]).inc();
        if let Some(until) = record.until.filter(|_| record.state != State::Refused) {
            self.seconds.inc_by(Moment::from(until).since(record.since.into()).into());
        }
    }

    fn collectors(&self) -> [Box<dyn Collector>; 3] {
        [Box::new(self.ended.clone()), Box::new(self.seconds.clone()), Box::new(self.boosted.clone())]
    }
}

impl Drop for BoostMetrics {
    fn drop(&mut self) {
        for collector in self.collectors() {
            let _ = self.registry.unregister(collector);
        }
    }
}
