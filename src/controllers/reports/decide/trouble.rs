//! What is wrong with a Pod now. Some of that shows only as time passes, with no change to the Pod.

use lifecycle_engine::{
    api::report::PodReason,
    base::{moment::Moment, names},
    k8s::{
        pod::Role,
        status::{ContainerShape, KubeletEvent, unfinished_start},
    },
};

use super::{
    record::PodRecord,
    state::{ContainerState, Readiness, Run, Stage},
};

/// A usual start gets no reason, which also spares its report the writes.
const PATIENCE_SECONDS: u32 = 30;
/// The kubelet, too, forgets a container's restarts once it has run for this long.
const STABLE_SECONDS: u32 = 600;

/// `is_in_post_start` comes from the Pod's Events.
pub fn reason(pod: &PodRecord, now: Moment, is_in_post_start: bool) -> Option<PodReason> {
    let state = &pod.tracker.state;
    if is_in_post_start && may_be_in_post_start(pod, now) {
        return Some(PodReason::PostStartHook);
    }
    if !pod.is_active() || state.gated || state.lost.is_some() {
        return None;
    }
    // A wait that times out is restarted like any init container.
    let has_timed_out = |it: &ContainerState| {
        it.exit.as_ref().is_some_and(|exit| exit.failures().any(|line| line.starts_with("wait ")) && exit.code != 0)
    };
    if containers(pod).any(|(shape, it)| *shape.name == *names::AGENT_CONTAINER && has_timed_out(it)) {
        return Some(PodReason::Dependency);
    }
    if pod.tracker.is_crash_looping()
        || containers(pod).any(|(shape, it)| shape.role != Role::Init && keeps_restarting(it, state.created, now))
    {
        return Some(PodReason::Restarting);
    }
    if !is_late(pod, now) {
        return None;
    }
    if state.scheduled.is_none() {
        return Some(PodReason::Unscheduled);
    }
    // Containers that only wait for their turn are not the cause.
    containers(pod)
        .filter_map(|(shape, it)| obstacle(shape, it))
        .min_by_key(|it| (*it == PodReason::ContainerCreating, *it))
}

/// Whether the Pod's Events are worth reading. Its status looks the same during a hook, a pull and a mount.
pub fn may_be_in_post_start(pod: &PodRecord, now: Moment) -> bool {
    let state = &pod.tracker.state;
    let is_unreported = |it: &ContainerState| it.run == Run::Waiting || (it.run == Run::Ended && pod.is_active());
    containers(pod).any(|(shape, it)| shape.has_post_start && is_unreported(it))
        && !containers(pod).any(|(shape, it)| shape.role == Role::Init && it.is_running())
        && state.scheduled.is_some()
        && state.stage != Stage::Finished
        && state.lost.is_none()
        && is_late(pod, now)
}

pub fn is_in_post_start<'a>(pod: &PodRecord, events: impl Iterator<Item = KubeletEvent<'a>>) -> bool {
    unfinished_start(events).is_some_and(|started| {
        containers(pod).any(|(shape, it)| {
            let is_unreported = !it.is_running() && it.exit.as_ref().is_none_or(|exit| exit.finished < started.at);
            *shape.name == *started.container && shape.has_post_start && is_unreported
        })
    })
}

fn containers(pod: &PodRecord) -> impl Iterator<Item = (&ContainerShape, &ContainerState)> {
    pod.shape.containers.iter().map(AsRef::as_ref).zip(&pod.tracker.state.containers)
}

fn is_late(pod: &PodRecord, now: Moment) -> bool {
    let state = &pod.tracker.state;
    let since = match state.readiness {
        Readiness::Since(_) => return false,
        Readiness::NoLonger(since) => since,
        Readiness::NotYet => state.scheduled.unwrap_or(state.created),
    };
    now.since(since) >= PATIENCE_SECONDS
}

/// A container that a probe kills is seldom seen in back-off, and its Pod can be Ready nearly all the time.
fn keeps_restarting(container: &ContainerState, created: Moment, now: Moment) -> bool {
    let running_since = if let Run::Running { since, .. } = container.run { Some(since) } else { None };
    let (lifetime, since) = match container.exit.as_deref() {
        // From the second restart on, the run that ended last lay between two restarts.
        _ if container.restarts < 2 => return false,
        Some(exit) => (exit.lifetime(), running_since.unwrap_or(exit.finished)),
        // Such an end has no times, so the mean of all runs stands for the last one.
        None if container.is_restarted_with_all => {
            let since = running_since.unwrap_or(now);
            (since.since(created) / container.restarts, since)
        }
        None => return false,
    };
    // It has recovered once it has clearly outlived that run. A back-off in between is no sign of health.
    lifetime < STABLE_SECONDS && now.since(since) < (2 * lifetime + 10).min(STABLE_SECONDS)
}

fn obstacle(shape: &ContainerShape, container: &ContainerState) -> Option<PodReason> {
    Some(match container.run {
        Run::CannotPull => PodReason::ImagePull,
        Run::CannotCreate => PodReason::ContainerConfig,
        Run::Running { .. } if *shape.name == *names::AGENT_CONTAINER => PodReason::Dependency,
        Run::Running { .. } if shape.role == Role::Init => PodReason::InitContainer,
        Run::Running { started: false, .. } => PodReason::StartupProbe,
        Run::Running { ready: false, .. } => PodReason::ReadinessProbe,
        Run::Waiting => PodReason::ContainerCreating,
        Run::Running { .. } | Run::Ended | Run::BackingOff | Run::PostStartFailed => return None,
    })
}
