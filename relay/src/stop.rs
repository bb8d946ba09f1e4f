//! When an app may get its stop signal.

use std::time::{Duration, Instant};

use lifecycle_plan::relay::Wait;

/// With no request for this long, the load balancers are taken to have dropped the Pod.
const QUIET: Duration = Duration::from_secs(2);
/// The kubelet starts the relay's hook and the app's together, but the relay's is a new process.
const HOOKS_MAY_DIFFER: Duration = Duration::from_secs(2);
/// On a busy node, that can take seconds. An app that still answers has requests to lose, and is no hung one to restart.
const HOOKS_MAY_DIFFER_UNDER_LOAD: Duration = Duration::from_secs(15);
/// WebSocket clients all connect again at once, so they are moved away over this time at most.
const LONGEST_SPREAD: Duration = Duration::from_secs(10);
/// The Pod's endpoints need about this long to go. A client that is moved earlier may come back.
const FIRST_MOVE: Duration = Duration::from_secs(1);

/// A stop that has begun.
#[derive(Clone, Copy)]
pub struct Stop {
    pub began: Instant,
    pub last_request: Instant,
    /// The connections on which something would be lost.
    pub busy: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// Only the app's container stops, as after a failed liveness probe.
    PodIsStaying,
    Drained,
    TimedOut {
        busy: usize,
    },
}

/// `None` while the wait goes on. `has_answered` says whether the app has sent anything since it began.
pub fn outcome(wait: Wait, since: Instant, stop: Option<Stop>, has_answered: bool, now: Instant) -> Option<Outcome> {
    let (waited, seconds) = (now - since, |seconds: u32| Duration::from_secs(seconds.into()));
    match stop {
        _ if waited < seconds(wait.sleep_seconds) => None,
        None if has_answered && waited < HOOKS_MAY_DIFFER_UNDER_LOAD.min(seconds(wait.most_seconds())) => None,
        None => (waited >= HOOKS_MAY_DIFFER).then_some(Outcome::PodIsStaying),
        Some(stop) if stop.busy == 0 && now - stop.last_request >= QUIET => Some(Outcome::Drained),
        Some(Stop { busy, .. }) => (waited >= seconds(wait.most_seconds())).then_some(Outcome::TimedOut { busy }),
    }
}

impl Stop {
    pub fn moves_clients(&self, now: Instant) -> bool {
        now - self.began >= FIRST_MOVE
    }

    /// How many of the `open` WebSockets to close in this tick. All are closed within half of the timeout.
    pub fn websockets_to_close(&self, open: usize, timeout_seconds: u32, tick: Duration, now: Instant) -> usize {
        let spread = LONGEST_SPREAD.min(Duration::from_secs(timeout_seconds.into()) / 2);
        let ticks_left = (self.began + FIRST_MOVE + spread - now).as_millis() / tick.as_millis();
        open.div_ceil(usize::try_from(ticks_left).unwrap_or(usize::MAX).max(1))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wait_lasts_for_its_sleep_and_then_until_all_is_quiet_or_the_timeout() {
        let began = Instant::now();
        let at = |seconds| began + Duration::from_secs(seconds);
        let stop = |last_request, busy| Some(Stop { began, last_request: at(last_request), busy });
        let wait = Wait { sleep_seconds: 5, timeout_seconds: 30, own_sleep_seconds: None };
        for (case, stop, now, expected) in [
            ("sleeping", stop(0, 0), 4, None),
            ("idle", stop(0, 0), 5, Some(Outcome::Drained)),
            ("a slow load balancer", stop(11, 0), 12, None),
            ("after it", stop(11, 0), 13, Some(Outcome::Drained)),
            ("a long request", stop(0, 1), 34, None),
            ("too long", stop(0, 1), 35, Some(Outcome::TimedOut { busy: 1 })),
            ("endless requests", stop(35, 0), 35, Some(Outcome::TimedOut { busy: 0 })),
            ("a liveness restart", None, 5, Some(Outcome::PodIsStaying)),
        ] {
            assert_eq!(outcome(wait, began, stop, false, at(now)), expected, "{case}");
        }
        assert_eq!(outcome(Wait { sleep_seconds: 0, ..wait }, began, None, false, at(1)), None);
        assert_eq!([14, 15].map(|now| outcome(wait, began, None, true, at(now))), [None, Some(Outcome::PodIsStaying)]);
    }

    #[test]
    fn websockets_are_closed_evenly_and_a_few_do_not_take_long() {
        let (began, tick) = (Instant::now(), Duration::from_millis(100));
        let stop = Stop { began, last_request: began, busy: 0 };
        let closes = |mut open: usize, timeout| {
            let counts = (0..).map(|number| {
                let count = stop.websockets_to_close(open, timeout, tick, began + FIRST_MOVE + tick * number);
                open -= count;
                count
            });
            counts.take_while(|count| *count > 0).collect::<Vec<_>>()
        };
        assert_eq!(closes(10_000, 30), [100; 100]);
        assert_eq!(closes(100, 2), [10; 10]);
        assert_eq!(closes(3, 30), [1; 3]);
    }
}
