//! The leader's work: gates and migrations, and all that follows from watching Pods.

pub mod events;
pub mod gates;
pub mod leader;
pub mod observer;
mod report;

use std::{
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use kube::{Client, core::Status};
use lifecycle_engine::mutate::Settings;

use self::events::Events;
use crate::{cache::Caches, metrics::Metrics};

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

/// Turns "not found" into `None`.
fn found<T>(result: kube::Result<T>) -> kube::Result<Option<T>> {
    match result {
        Err(kube::Error::Api(status)) if status.is_not_found() => Ok(None),
        other => other.map(Some),
    }
}

/// Whether a creation was refused because its namespace is being deleted, or has been.
fn is_namespace_gone(refusal: &Status) -> bool {
    let mut causes = refusal.details.iter().flat_map(|details| &details.causes);
    refusal.is_not_found() || causes.any(|cause| cause.reason == "NamespaceTerminating")
}

/// Passes over poison: a panic in a controller or the Event writer ends the process anyway.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
