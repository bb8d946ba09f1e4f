//! Which namespace gets the next pass.

use std::{collections::BTreeMap, time::Duration};

use tokio::time::Instant;

/// Some passes are kept for namespaces with few gated Pods, so that a tenant with thousands delays no other for long.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Lane {
    LongestWaiting,
    FewestPods,
}

const LANES: [(Lane, usize); 2] = [(Lane::LongestWaiting, 6), (Lane::FewestPods, 4)];
const FEW_PODS: usize = 10;

#[derive(Debug, Default)]
pub struct Schedule {
    due: BTreeMap<String, Instant>,
    running: BTreeMap<String, Lane>,
}

impl Schedule {
    /// An earlier time stays, so requests that arrive before it share one pass.
    pub fn request(&mut self, namespace: &str, at: Instant) {
        self.due.entry(namespace.to_owned()).and_modify(|due| *due = at.min(*due)).or_insert(at);
    }

    /// Marks as running a namespace that is due, has no pass running, and has a free lane.
    pub fn start(&mut self, now: Instant, gated_pods: impl Fn(&str) -> usize) -> Option<String> {
        let ready = || self.due.iter().filter(|(namespace, at)| **at <= now && !self.running.contains_key(*namespace));
        let mut free =
            LANES.into_iter().filter(|(lane, size)| self.running.values().filter(|it| *it == lane).count() < *size);
        let (namespace, lane) = free.find_map(|(lane, _)| {
            let chosen = match lane {
                Lane::LongestWaiting => ready().min_by_key(|(_, at)| **at)?.0,
                Lane::FewestPods => {
                    ready().map(|(name, at)| (gated_pods(name), at, name)).min().filter(|it| it.0 <= FEW_PODS)?.2
                }
            };
            Some((chosen.clone(), lane))
        })?;
        self.due.remove(&namespace);
        self.running.insert(namespace.clone(), lane);
        Some(namespace)
    }

    pub fn finish(&mut self, namespace: &str) {
        self.running.remove(namespace);
    }

    /// The next time at which a namespace becomes due.
    pub fn next_after(&self, now: Instant) -> Option<Instant> {
        self.due.values().copied().filter(|at| *at > now).min()
    }
}

/// How long to collect changes that come in bursts. A pass takes time for each gated Pod, so with more Pods there are
/// fewer passes, and the total work grows no faster than the Pods do.
pub fn burst_delay(gated_pods: usize) -> Duration {
    Duration::from_millis(50)
        .saturating_add(Duration::from_micros(500).saturating_mul(gated_pods.try_into().unwrap_or(u32::MAX)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_small_namespace_does_not_queue_behind_large_ones() {
        let (mut schedule, now) = (Schedule::default(), Instant::now());
        let pods = |namespace: &str| if namespace == "small" { 1 } else { 500 };
        (0..100).for_each(|number| schedule.request(&format!("large-{number}"), now));
        assert_eq!(std::iter::from_fn(|| schedule.start(now, pods)).count(), 6);
        let later = now + Duration::from_secs(1);
        schedule.request("small", later);
        assert_eq!((schedule.start(now, pods), schedule.next_after(now)), (None, Some(later)));
        assert_eq!(schedule.start(later, pods).as_deref(), Some("small"));
    }

    #[test]
    fn requests_share_a_pass_and_a_namespace_never_has_two_at_once() {
        let (mut schedule, now) = (Schedule::default(), Instant::now());
        for _ in 0..2 {
            (0..1000).for_each(|_| schedule.request("shop", now));
            assert_eq!(std::iter::from_fn(|| schedule.start(now, |_| 1)).count(), 1);
            schedule.request("shop", now);
            assert_eq!(schedule.start(now, |_| 1), None);
            schedule.finish("shop");
        }
    }
}
