//! The pauses between refused evictions of one Pod.
//!
//! The queue's back-off is not enough: a change to any Pod of the workload cuts it short, and busy Pods change all the time.

use std::{collections::HashMap, time::Duration};

use backon::{BackoffBuilder, ExponentialBackoff};
use tokio::time::Instant;

use crate::{cluster::Uid, runtime::recovery::BACK_OFF};

/// An eviction goes ahead at most this much later than it could have.
const LONGEST_PAUSE: Duration = Duration::from_secs(4);
/// By then the Pod has gone, or no longer waits.
const FORGET_AFTER: Duration = Duration::from_mins(1);

#[derive(Default)]
pub struct Refusals(HashMap<Uid, (Instant, ExponentialBackoff)>);

impl Refusals {
    pub fn add(&mut self, pod: Uid, now: Instant) {
        self.0.retain(|_, (until, _)| now < *until + FORGET_AFTER);
        let (until, pauses) = self.0.entry(pod).or_insert((now, BACK_OFF.with_max_delay(LONGEST_PAUSE).build()));
        *until = now + pauses.next().unwrap_or(LONGEST_PAUSE);
    }

    /// `None` if its eviction may be tried now.
    pub fn pause_left(&self, pod: Uid, now: Instant) -> Option<Duration> {
        self.0.get(&pod).filter(|(until, _)| now < *until).map(|(until, _)| *until - now)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_pod_has_pauses_of_its_own_that_grow_to_a_limit() {
        let (mut refusals, mut now, [pod, other]) = (Refusals::default(), Instant::now(), ["1", "2"].map(Uid::parse));
        let pauses = [(); 5].map(|()| {
            assert_eq!(refusals.pause_left(pod, now), None);
            refusals.add(pod, now);
            assert_eq!(refusals.pause_left(other, now), None);
            let pause = refusals.pause_left(pod, now).unwrap();
            now += pause;
            pause.as_millis()
        });
        assert_eq!(pauses, [500, 1000, 2000, 4000, 4000]);
        refusals.add(other, now + FORGET_AFTER);
        assert_eq!(refusals.0.len(), 1);
    }
}
