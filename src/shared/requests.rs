//! The deadline of requests to the API server, and the errors that are expected from it.

use std::time::Duration;

use kube::core::Status;

/// The client retries by itself and has no timeout, so each piece of work needs one.
pub const API_TIMEOUT: Duration = Duration::from_secs(20);

/// Turns "not found" into `None`.
pub fn found<T>(result: kube::Result<T>) -> kube::Result<Option<T>> {
    match result {
        Err(kube::Error::Api(status)) if status.is_not_found() => Ok(None),
        other => other.map(Some),
    }
}

/// Whether a creation was refused because its namespace is being deleted, or has been.
pub fn is_namespace_gone(refusal: &Status) -> bool {
    let mut causes = refusal.details.iter().flat_map(|details| &details.causes);
    refusal.is_not_found() || causes.any(|cause| cause.reason == "NamespaceTerminating")
}
