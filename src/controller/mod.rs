//! The leader's work: gates and migrations, and all that follows from watching Pods.

pub mod events;
pub mod gates;
pub mod leader;
pub mod observer;

use std::{sync::Arc, time::Duration};

use kube::Client;

use self::events::Events;
use crate::{cache::Caches, metrics::Metrics, mutate::Settings};

/// The client retries by itself and has no timeout, so each piece of work needs one.
pub const API_TIMEOUT: Duration = Duration::from_secs(20);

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

/// Runs until it is dropped, which happens when this replica loses the Lease.
pub async fn run(context: Context) {
    tokio::join!(gates::run(context.clone()), observer::run(context));
}
