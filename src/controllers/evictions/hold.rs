//! `busy.holdEvictionSeconds`: the eviction of a busy Pod waits. All state is one annotation, so any replica can answer.

use lifecycle_engine::{
    base::{moment::Moment, names},
    policy::PolicySet,
    stored::busy::{self, State},
};
use serde_json::json;

use crate::{
    cluster::{Caches, Pod},
    controllers::context::Context,
    runtime::write::{Subject, Write},
};

/// What the current policies ask for a Pod.
pub struct Hold {
    containers: Vec<String>,
    seconds: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Idle,
    /// This is the first attempt. The hold lasts until this time at the latest.
    Begin(Moment),
    Continue(Moment),
    /// The Pod is still busy, and is evicted all the same.
    TimedOut,
}

impl Hold {
    pub fn of(caches: &Caches, pod: &Pod) -> Option<Self> {
        let sources = busy::sources(Some(pod.annotation(names::BUSY_SOURCES)?));
        let holds = caches.matched(&pod.workload_key(), pod.labels(), PolicySet::matching).eviction_holds(&sources);
        Some(Self { seconds: *holds.values().max()?, containers: holds.into_keys().map(str::to_owned).collect() })
    }

    /// When the hold ends, if it has begun.
    pub fn deadline(&self, pod: &Pod, now: Moment) -> Option<Moment> {
        busy::held_since(pod.annotation(names::EVICTION_HELD_SINCE), self.seconds, now).map(|it| it.plus(self.seconds))
    }

    /// Asks the Pod, since what the leader has recorded is up to a period old. That is used only if the Pod gives no answer.
    pub async fn is_busy(&self, context: &Context, pod: &Pod) -> bool {
        let Some((address, sources)) = pod.busy_sources().filter(|_| !pod.is_deleted()) else { return false };
        let gauges = self.containers.iter().filter_map(|name| Some(&sources.get(name)?.gauge)).collect();
        match context.gauges.level(address, gauges).await {
            Ok(level) => level > 0,
            Err(_) => State::read(pod.annotation(names::BUSY)).is_some_and(|state| state.is_busy()),
        }
    }

    pub fn verdict(&self, pod: &Pod, is_busy: bool, now: Moment) -> Verdict {
        match self.deadline(pod, now) {
            _ if !is_busy => Verdict::Idle,
            None => Verdict::Begin(now.plus(self.seconds)),
            Some(deadline) if now < deadline => Verdict::Continue(deadline),
            Some(_) => Verdict::TimedOut,
        }
    }
}

pub fn begin(pod: &Pod, now: Moment) -> Write {
    Subject::of(pod).merge(json!({"metadata": {"annotations": {names::EVICTION_HELD_SINCE: now.to_string()}}}))
}

/// Whether an eviction with this grace period would give the Pod less than its own.
pub fn shortens_grace(pod: &Pod, asked: Option<i64>) -> bool {
    // A negative value counts as one second.
    asked.is_some_and(|asked| asked < lifecycle_engine::k8s::pod::grace_seconds(&pod.json()).into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hold_counts_from_the_first_attempt_and_no_annotation_makes_it_longer() {
        let at = |seconds: i64| Moment::from_unix(1_800_000_000 + seconds);
        let verdict = |since: Option<&str>, is_busy, now| {
            let annotations: serde_json::Value = since.map(|it| (names::EVICTION_HELD_SINCE, it)).into_iter().collect();
            let pod = serde_json::from_value(json!({"metadata": {"annotations": annotations}})).unwrap();
            Hold { containers: Vec::new(), seconds: 100 }.verdict(&pod, is_busy, at(now))
        };
        let first = at(0).to_string();
        for (since, is_busy, now, expected) in [
            (None, false, 0, Verdict::Idle),
            (None, true, 0, Verdict::Begin(at(100))),
            (Some(&*first), true, 99, Verdict::Continue(at(100))),
            (Some(&*first), false, 99, Verdict::Idle),
            (Some(&*first), true, 100, Verdict::TimedOut),
            (Some(&*first), true, 3600, Verdict::TimedOut),
            (Some(&*first), true, 90_000, Verdict::Begin(at(90_100))),
            (Some(&*first), true, -500, Verdict::Begin(at(-400))),
            (Some("soon"), true, 0, Verdict::Begin(at(100))),
        ] {
            assert_eq!(verdict(since, is_busy, now), expected, "{since:?} at {now}");
        }
    }
}
