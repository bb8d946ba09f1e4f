//! What becomes of an eviction, of the Pods that wait for a replacement, and of the replacements.

use std::collections::{HashMap, HashSet};

use lifecycle_engine::{
    base::moment::Moment,
    stored::eviction::{Phase, RETRY_SECONDS, SAME_EVICTION_SECONDS},
};

use crate::cluster::Pod;

/// How long the disruption controller may take to count a Pod.
const BUDGET_LAG_SECONDS: u32 = 2;

/// What the Pod alone says about its eviction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Allow,
    /// It is being replaced, until this time at the latest.
    Delay(Moment),
    /// Unless there is an obstacle, or no room.
    Begin {
        deadline: Moment,
        repeated: bool,
    },
}

pub fn verdict(pod: &Pod, timeout: Option<u32>, now: Moment) -> Verdict {
    let Some(timeout) = timeout.filter(|_| pod.ready_since().is_some()) else { return Verdict::Allow };
    let deadline = pod.request(now).deadline(timeout);
    let repeated = pod.timed_out_request(now).is_some();
    match pod.phase() {
        None if repeated && now < deadline.plus(SAME_EVICTION_SECONDS) => Verdict::Allow,
        None => Verdict::Begin { deadline: now.plus(timeout), repeated },
        Some(Phase::Replacing) if now < deadline => Verdict::Delay(deadline),
        Some(_) => Verdict::Allow,
    }
}

/// One Deployment as it is now.
pub struct Scene<'a> {
    /// `None` if the Deployment is gone, or is being deleted.
    pub wanted: Option<Wanted>,
    pub pods: &'a [Pod],
    /// The UIDs of the labelled Pods' ReplicaSets that still want Pods.
    pub active_replica_sets: HashSet<&'a str>,
    /// By name, the latest end of each hold that has begun because the Pod was busy.
    pub held_until: HashMap<&'a str, Moment>,
    pub now: Moment,
}

#[derive(Clone, Copy, Debug)]
pub struct Wanted {
    pub replicas: u32,
    pub min_ready_seconds: u32,
    pub max_surge: u32,
    pub max_unavailable: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    CreateReplacement,
    /// The Deployment can do without the Pod, so label it: the label makes the webhook allow the eviction.
    LetGo,
    /// This is a step of its own, because the replacement may be lost while the label is written.
    Evict,
    /// The Deployment could do without the Pod, but has lost another since.
    WaitAgain,
    TimeOut,
    EvictWithoutReplacement,
    StopWaiting(Reason),
    /// Give this extra Pod to its ReplicaSet. If that then has one too many, it deletes one that is not Ready first.
    HandOver,
    /// Delete this extra Pod.
    Discard,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    NotEvicted,
    NoPolicy,
    /// Kubernetes deletes the Pod anyway, it has ended, or the Deployment no longer allows an extra Pod.
    NotWanted,
    /// Several evictions arrived together, and each saw the same free place.
    NoRoom,
}

impl Reason {
    /// Whether the Pod remembers its eviction, so that the evictor's next attempt does not start from the beginning.
    pub fn keeps_request(self, pod: &Pod) -> bool {
        self == Self::NotEvicted && pod.phase() != Some(Phase::Replaced)
    }
}

impl<'a> Scene<'a> {
    /// The steps that are due, in the order in which they must be taken.
    pub fn steps(&self, timeout_of: impl Fn(&Pod) -> Option<u32>) -> Vec<(&'a Pod, Step)> {
        let mut waiting: Vec<_> = self.own().filter(|pod| pod.is_labelled() && !pod.is_deleted()).collect();
        // Those that have been let go come first, since the evictor may be removing them at this moment.
        waiting.sort_by_key(|pod| (pod.phase() != Some(Phase::Replaced), pod.request(self.now).time, pod.name()));
        let mut surplus = self.surplus();
        let mut room = self.surge().saturating_sub(self.extra().filter(|pod| pod.is_live()).count());

        let mut steps = Vec::new();
        for pod in waiting {
            let step = self.step_of_waiting(pod, timeout_of(pod), &mut surplus, &mut room);
            steps.extend(step.map(|step| (pod, step)));
        }
        let stops_waiting =
            |pod: &Pod| steps.iter().any(|(it, step)| it.name() == pod.name() && matches!(step, Step::StopWaiting(_)));
        let of_extra = self.extra().filter(|pod| !pod.is_deleted()).filter_map(|pod| {
            let old = self.own().find(|old| old.is_live() && pod.replaces(old));
            let is_awaited = old.is_some_and(|old| old.phase().is_some() && !stops_waiting(old));
            let step = if is_awaited && pod.is_live() { None } else { self.step_of_extra(pod, old, timeout_of(pod)) };
            Some((pod, step?))
        });
        let of_extra: Vec<_> = of_extra.collect();
        [steps, of_extra].concat()
    }

    /// How long it is until time alone changes the steps.
    pub fn seconds_until_change(&self, timeout_of: impl Fn(&Pod) -> Option<u32>) -> Option<u32> {
        let waiting = self.own().filter(|pod| pod.phase().is_some());
        let deadlines = waiting.filter_map(|pod| Some(pod.request(self.now).deadline(timeout_of(pod)?)));
        let times = deadlines.flat_map(|it| [it, it.plus(RETRY_SECONDS)]).chain(self.available_times());
        times.filter(|time| *time > self.now).min().map(|time| time.since(self.now))
    }

    pub fn has_just_gained_a_pod(&self) -> bool {
        self.pods.iter().filter_map(Pod::ready_since).any(|since| self.now.since(since) < BUDGET_LAG_SECONDS)
    }

    fn available_times(&self) -> impl Iterator<Item = Moment> {
        let min_ready = self.wanted.map_or(0, |it| it.min_ready_seconds);
        self.pods.iter().filter_map(Pod::ready_since).map(move |since| since.plus(min_ready))
    }

    /// Whether an eviction of this Pod may begin to wait.
    pub fn has_room_for(&self, pod: &Pod) -> bool {
        let waiting: Vec<_> = self.own().filter(|it| it.is_live() && it.phase().is_some()).collect();
        let is_unclaimed = |it: &&Pod| it.is_live() && !waiting.iter().any(|old| it.replaces(old));
        pod.holder().is_some() || waiting.len() + self.extra().filter(is_unclaimed).count() < self.surge()
    }

    /// Takes from `surplus` if the Pod goes without a replacement, and from `room` if it gets one.
    fn step_of_waiting(&self, pod: &Pod, timeout: Option<u32>, surplus: &mut usize, room: &mut usize) -> Option<Step> {
        let stop = |reason| Some(Step::StopWaiting(reason));
        let Some(phase) = pod.phase().filter(|_| pod.is_live() && self.is_active(pod) && self.surge() > 0) else {
            return stop(Reason::NotWanted);
        };
        let Some(timeout) = timeout else { return stop(Reason::NoPolicy) };
        let request = pod.request(self.now);
        let deadline = request.deadline(timeout);
        let replacement = self.extra().find(|it| it.replaces(pod));
        let last_attempt = self.held_until.get(pod.name()).map_or(deadline, |until| deadline.max(*until));
        let leave = if phase == Phase::Replaced { Step::Evict } else { Step::LetGo };
        if self.now >= last_attempt.plus(RETRY_SECONDS) {
            stop(Reason::NotEvicted)
        } else if replacement.is_some_and(|it| self.is_available(it)) {
            Some(leave)
        } else if *surplus > 0 {
            *surplus -= usize::from(self.is_available(pod));
            Some(leave)
        } else if self.now >= deadline {
            if phase == Phase::TimedOut {
                request.repeated.then_some(Step::EvictWithoutReplacement)
            } else {
                Some(Step::TimeOut)
            }
        } else if phase != Phase::Replacing {
            Some(Step::WaitAgain)
        } else if replacement.is_some() {
            None
        } else if *room > 0 {
            *room -= 1;
            Some(Step::CreateReplacement)
        } else {
            stop(Reason::NoRoom)
        }
    }

    /// For an extra Pod that no eviction waits for. `old` is the Pod that it was to replace, if that has stayed.
    fn step_of_extra(&self, pod: &Pod, old: Option<&Pod>, timeout: Option<u32>) -> Option<Step> {
        if !pod.is_live() || old.is_some_and(|old| old.ready_since().is_some()) {
            Some(Step::Discard)
        } else if self.is_active(pod) || (self.wanted.is_none() && pod.replica_set().is_some()) {
            Some(Step::HandOver)
        } else {
            // A rollout scales down a ReplicaSet that has no available Pod, as it does for a moment before a hand-over.
            // This may then be the only Pod that serves.
            let is_needed = timeout.is_some() && self.surge() > 0 && self.is_available(pod) && self.is_short();
            (!is_needed).then_some(Step::Discard)
        }
    }

    /// The Pods that a ReplicaSet controls.
    fn own(&self) -> impl Iterator<Item = &'a Pod> + use<'a> {
        self.pods.iter().filter(|pod| pod.holder().is_none())
    }

    fn extra(&self) -> impl Iterator<Item = &'a Pod> + use<'a> {
        self.pods.iter().filter(|pod| pod.holder().is_some())
    }

    fn is_active(&self, pod: &Pod) -> bool {
        pod.replica_set().is_some_and(|it| self.active_replica_sets.contains(it.uid.as_str()))
    }

    fn is_available(&self, pod: &Pod) -> bool {
        let min_ready = self.wanted.map_or(0, |it| it.min_ready_seconds);
        pod.ready_since().is_some_and(|since| self.now.since(since) >= min_ready)
    }

    /// Of the ReplicaSets' own Pods.
    fn available(&self) -> usize {
        self.own().filter(|pod| self.is_available(pod)).count()
    }

    /// How many available Pods the Deployment can do without. A ReplicaSet with too many is about to delete some itself.
    fn surplus(&self) -> usize {
        let Some(replicas) = self.wanted.map(|it| it.replicas as usize) else { return self.available() };
        let mut by_replica_set = HashMap::new();
        for pod in self.own().filter(|pod| self.is_available(pod)) {
            *by_replica_set.entry(pod.replica_set().map(|it| &it.uid)).or_insert(0) += 1;
        }
        by_replica_set.into_values().map(|count| replicas.min(count)).sum::<usize>().saturating_sub(replicas)
    }

    /// Whether fewer Pods are available than a rollout has to leave.
    fn is_short(&self) -> bool {
        self.wanted.is_some_and(|it| self.available() < it.replicas.saturating_sub(it.max_unavailable) as usize)
    }

    /// How many extra Pods there may be. A rollout takes its share first, but leaves one: it may be stuck for ever.
    fn surge(&self) -> usize {
        let Some(Wanted { replicas, max_surge, .. }) = self.wanted.filter(|it| it.max_surge > 0) else { return 0 };
        let of_rollout = self.own().filter(|pod| pod.is_live()).count().saturating_sub(replicas as usize);
        (max_surge as usize).saturating_sub(of_rollout).max(1)
    }
}
