//! Limits the traffic of a check that is tried again and again.
//!
//! One attempt may be a single connection, or a hundred DNS queries, so the pause after it depends on what it sent.

use std::{cell::Cell, time::Duration};

use tokio::time::Instant;

const TIME_PER_REQUEST: Duration = Duration::from_millis(25);
/// However much an attempt sends, a dependency that has come up is noticed soon.
const MAX_PAUSE: Duration = Duration::from_secs(2);

tokio::task_local! {
    static REQUESTS: Cell<u32>;
}

/// Counts a DNS query or a new connection towards the attempt that is running, if there is one.
pub(super) fn count_request() {
    let _ = REQUESTS.try_with(|requests| requests.set(requests.get().saturating_add(1)));
}

/// Gives the result of `attempt`, and how long to pause before another.
pub async fn measure<T>(min_pause: Duration, attempt: impl Future<Output = T>) -> (T, Duration) {
    let started = Instant::now();
    let (result, requests) = REQUESTS.scope(Cell::new(0), async { (attempt.await, REQUESTS.with(Cell::get)) }).await;
    (result, pause(requests, started.elapsed()).max(min_pause))
}

fn pause(requests: u32, elapsed: Duration) -> Duration {
    TIME_PER_REQUEST.saturating_mul(requests).saturating_sub(elapsed).min(MAX_PAUSE)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_pause_grows_with_the_traffic_up_to_a_limit() {
        for (requests, elapsed, expected) in [(4, 0, 100), (40, 0, 1000), (40, 300, 700), (40, 5000, 0), (999, 0, 2000)]
        {
            assert_eq!(pause(requests, Duration::from_millis(elapsed)), Duration::from_millis(expected));
        }
    }
}
