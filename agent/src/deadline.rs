//! A point in time that may be never.

use std::time::Duration;

use tokio::time::{Instant, timeout_at};

#[derive(Clone, Copy, Debug)]
pub struct Deadline(Option<Instant>);

impl Deadline {
    pub const NEVER: Self = Self(None);

    pub fn after(duration: Duration) -> Self {
        Self(Instant::now().checked_add(duration))
    }

    pub fn after_seconds(seconds: Option<u32>) -> Self {
        seconds.map_or(Self::NEVER, |seconds| Self::after(Duration::from_secs(seconds.into())))
    }

    pub fn earlier(self, other: Self) -> Self {
        Self(self.0.into_iter().chain(other.0).min())
    }

    pub fn extended(self, by: Duration) -> Self {
        Self(self.0.and_then(|at| at.checked_add(by)))
    }

    pub fn is_within(self, duration: Duration) -> bool {
        self.0.is_some_and(|at| at.saturating_duration_since(Instant::now()) <= duration)
    }

    pub fn has_passed(self) -> bool {
        self.is_within(Duration::ZERO)
    }

    /// The result of `work`, or `None` if the deadline comes first.
    pub async fn limit<T>(self, work: impl Future<Output = T>) -> Option<T> {
        match self.0 {
            Some(at) => timeout_at(at, work).await.ok(),
            None => Some(work.await),
        }
    }

    /// Sleeps, and tells whether there is time left afterwards.
    pub async fn pause(self, duration: Duration) -> bool {
        self.limit(tokio::time::sleep(duration)).await.is_some() && !self.has_passed()
    }
}
