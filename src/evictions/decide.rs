//! What becomes of an eviction, and of a Deployment's detached Pods.

use std::{cmp::Reverse, collections::HashSet};

use lifecycle_engine::{
    eviction::{Phase, RETRY_SECONDS},
    moment::Moment,
};

use super::member::Member;

/// What the Pod alone says about its eviction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Allow,
    /// It is being replaced, until this time at the latest.
    Delay(Moment),
    /// Unless there is an obstacle.
    Detach(Moment),
}

pub fn verdict(pod: &Member, timeout: Option<u32>, now: Moment) -> Verdict {
    let Some(timeout) = timeout.filter(|_| pod.ready_since().is_some()) else { return Verdict::Allow };
    let deadline = pod.request(now).deadline(timeout);
    match pod.phase() {
        None => Verdict::Detach(now.plus(timeout)),
        Some(Phase::Replacing) if pod.holder().is_some() && now < deadline => Verdict::Delay(deadline),
        Some(_) => Verdict::Allow,
    }
}

/// One Deployment as it is now.
pub struct Scene<'a> {
    /// `None` if the Deployment is gone, or is being deleted.
    pub wanted: Option<Wanted>,
    pub pods: &'a [Member],
    /// The UIDs of the detached Pods' ReplicaSets that still want Pods.
    pub active_replica_sets: &'a HashSet<String>,
    pub now: Moment,
}

#[derive(Clone, Copy, Debug)]
pub struct Wanted {
    pub replicas: u32,
    pub min_ready_seconds: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// The Deployment can do without the Pod.
    Evict,
    /// It could, but has lost a Pod since.
    WaitAgain,
    TimeOut,
    Return(Reason),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    NotEvicted,
    NoPolicy,
    /// Kubernetes would have deleted the Pod, or it has ended.
    NotWanted,
}

/// The steps that are due, in the order in which they must be taken.
pub fn steps<'a>(scene: &Scene<'a>, timeout_of: impl Fn(&Member) -> Option<u32>) -> Vec<(&'a Member, Step)> {
    let Scene { wanted, pods, now, .. } = *scene;
    let min_ready = wanted.map_or(0, |it| it.min_ready_seconds);
    let is_available = |pod: &Member| pod.ready_since().is_some_and(|since| now.since(since) >= min_ready);
    let mut available = pods.iter().filter(|pod| is_available(pod)).count();
    let mut detached: Vec<_> = pods.iter().filter(|pod| pod.phase().is_some() && !pod.is_deleted()).collect();
    // Those that have been let go come first, since the evictor may be removing them at this moment.
    detached.sort_by_key(|pod| (pod.phase() != Some(Phase::Replaced), pod.request(now).time, pod.name()));

    let mut steps = Vec::new();
    for pod in detached {
        let others = available - usize::from(is_available(pod));
        let is_spare = wanted.is_some_and(|it| others >= it.replicas as usize);
        let step = step(pod, scene, timeout_of(pod), is_spare);
        if matches!(step, Some(Step::Evict | Step::Return(_))) {
            available = others;
        }
        steps.extend(step.map(|step| (pod, step)));
    }
    steps
}

fn step(pod: &Member, scene: &Scene<'_>, timeout: Option<u32>, is_spare: bool) -> Option<Step> {
    let is_unwanted = pod.replica_set().is_some_and(|it| !scene.active_replica_sets.contains(&it.uid));
    if pod.holder().is_none() || scene.wanted.is_none() || is_unwanted || pod.status.has_ended() {
        return Some(Step::Return(Reason::NotWanted));
    }
    let Some(timeout) = timeout else { return Some(Step::Return(Reason::NoPolicy)) };
    let deadline = pod.request(scene.now).deadline(timeout);
    if scene.now >= deadline.plus(RETRY_SECONDS) {
        Some(Step::Return(Reason::NotEvicted))
    } else if is_spare {
        Some(Step::Evict)
    } else if scene.now >= deadline {
        (pod.phase() != Some(Phase::TimedOut)).then_some(Step::TimeOut)
    } else {
        (pod.phase() != Some(Phase::Replacing)).then_some(Step::WaitAgain)
    }
}

/// The replacements that must go when these Pods return. A ReplicaSet would otherwise choose among its Ready Pods, and
/// could delete one that a budget has protected. It deletes those that are not Ready first by itself.
pub fn surplus<'a>(returning: &[&Member], pods: &'a [Member], now: Moment) -> Vec<&'a Member> {
    let mut candidates: Vec<_> = pods.iter().filter(|pod| pod.phase().is_none() && !pod.is_deleted()).collect();
    candidates.sort_by_key(|pod| (pod.ready_since().is_some(), Reverse(pod.created()), pod.name()));
    let replica_set = |pod: &Member| pod.replica_set().map(|it| it.uid.clone());
    let replacements =
        returning.iter().filter(|pod| pod.holder().is_some() && pod.ready_since().is_some()).filter_map(|old| {
            // The API server's clock gave the creation time.
            let since = Moment::from(old.request(now).time).minus(1);
            let index =
                candidates.iter().position(|new| replica_set(new) == replica_set(old) && new.created() >= since)?;
            Some(candidates.remove(index))
        });
    replacements.filter(|pod| pod.ready_since().is_some()).collect()
}
