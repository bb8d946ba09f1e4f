//! The pauses between attempts at a write that the API server refuses.
//!
//! The queue's back-off is not enough: every watch event for the key cuts it short, and some Pods change all the time.

use std::{collections::HashMap, time::Duration};

use backon::{BackoffBuilder, ExponentialBackoff};
use kube::core::Status;
use tokio::time::Instant;

use super::{recovery::BACK_OFF, write::Fingerprint};

/// A write goes ahead at most this much later than it could have.
const LONGEST_PAUSE: Duration = Duration::from_secs(4);
/// By then nobody wants the write any longer.
const FORGET_AFTER: Duration = Duration::from_mins(1);
/// Beyond this, only the queue's back-off applies.
const MAX_REFUSALS: usize = 1024;

#[derive(Default)]
pub struct Refusals(HashMap<Fingerprint, Refusal>);

struct Refusal {
    status: Box<Status>,
    paused_until: Instant,
    pauses: ExponentialBackoff,
}

impl Refusals {
    pub fn add(&mut self, write: Fingerprint, status: Box<Status>, now: Instant) {
        self.0.retain(|_, it| now < it.paused_until + FORGET_AFTER);
        let earlier = self.0.remove(&write).map(|it| it.pauses);
        let mut pauses = earlier.unwrap_or_else(|| BACK_OFF.with_max_delay(LONGEST_PAUSE).build());
        let paused_until = now + pauses.next().unwrap_or(LONGEST_PAUSE);
        if self.0.len() < MAX_REFUSALS {
            self.0.insert(write, Refusal { status, paused_until, pauses });
        }
    }

    /// The API server's last answer and the rest of the pause, or `None` if the write may be sent now.
    pub fn standing(&self, write: Fingerprint, now: Instant) -> Option<(&Status, Duration)> {
        self.0.get(&write).filter(|it| now < it.paused_until).map(|it| (&*it.status, it.paused_until - now))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::runtime::write::Write;

    #[test]
    fn an_old_refusal_is_forgotten() {
        let (mut refusals, now) = (Refusals::default(), Instant::now());
        for (pod, at) in [("a", now), ("b", now + LONGEST_PAUSE + FORGET_AFTER)] {
            let request = Write::evict("shop", pod, "1", None).request().unwrap();
            refusals.add(Fingerprint::of(&request), Box::default(), at);
        }
        assert_eq!(refusals.0.len(), 1);
    }
}
