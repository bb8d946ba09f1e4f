//! What the leader's jobs work with.

use std::sync::Arc;

use anyhow::Context as _;
use kube::Client;
use lifecycle_engine::mutate::Settings;

use super::{API_TIMEOUT, cache::Caches, events::Events, metrics::Metrics};

#[derive(Clone)]
pub struct Context {
    pub client: Client,
    /// Filled before any controller starts.
    pub caches: Arc<Caches>,
    pub events: Events,
    pub metrics: Arc<Metrics>,
    /// `settings.jobs` says whether the operator may create Jobs.
    pub settings: Arc<Settings>,
    /// Whether the operator may restart Deployments.
    pub rollouts: bool,
}

impl Context {
    /// Does one piece of work within a deadline, and counts and logs how it went.
    pub(crate) async fn reconcile<T>(
        &self,
        controller: &'static str,
        subject: &(impl std::fmt::Display + Sync),
        work: impl Future<Output = anyhow::Result<T>>,
    ) -> Option<T> {
        let result = tokio::time::timeout(API_TIMEOUT, work).await.context("the API server did not answer").flatten();
        self.metrics.count_reconcile(controller, result.is_ok());
        result.inspect_err(|error| tracing::warn!(controller, %subject, "will try again: {error:#}")).ok()
    }
}
