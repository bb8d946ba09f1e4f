//! The jobs that only the leader does. Each runs until it is dropped, which happens when the replica loses the Lease.

use std::sync::Arc;

use crate::{
    gates, reports,
    rollouts::Rollouts,
    shared::{Context, metrics::Metrics},
};

/// Runs all jobs, and shows in the metrics that this replica is the leader.
pub(super) async fn lead(context: Context) {
    struct Leading(Arc<Metrics>);
    impl Drop for Leading {
        fn drop(&mut self) {
            self.0.leader.set(0);
            self.0.gated_pods.set(0);
        }
    }
    context.metrics.leader.set(1);
    let _leading = Leading(context.metrics.clone());
    Box::pin(run(context)).await;
}

pub async fn run(context: Context) {
    tokio::join!(gates::run(context.clone()), report_and_restart(context));
}

pub async fn report_and_restart(context: Context) {
    match Rollouts::new(context.clone()) {
        Ok(rollouts) => reports::run(context, rollouts).await,
        Err(error) => tracing::error!(%error, "no reports are written, because a metric can't be registered"),
    }
}
