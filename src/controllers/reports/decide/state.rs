//! A Pod's status, reduced to a few dozen bytes.

use lifecycle_engine::{
    base::{moment::Moment, names},
    k8s::status::{Condition, ContainerStatus, Exit, clamped},
    stored::busy,
};

use super::shape::Shape;
use crate::cluster::Pod;

#[derive(Clone, Debug)]
pub struct PodState {
    pub created: Moment,
    pub stage: Stage,
    pub gated: bool,
    pub task: Task,
    pub scheduled: Option<Moment>,
    pub initialized: Option<Moment>,
    pub readiness: Readiness,
    /// Since when its node has not been heard from.
    pub lost: Option<Moment>,
    /// A graceful deletion. A forced one leaves nothing to time.
    pub deletion: Option<Deadline>,
    /// In the order of the Pod's [`Shape`].
    pub containers: Box<[ContainerState]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// Pending or running.
    Active,
    /// Succeeded or failed, and not being deleted.
    Finished,
    Deleting,
}

/// What the Pod last said when the operator asked whether it is busy.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Task {
    Idle,
    Busy,
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Readiness {
    NotYet,
    Since(Moment),
    NoLonger(Moment),
}

#[derive(Clone, Copy, Debug)]
pub struct Deadline {
    pub requested: Moment,
    pub grace: u32,
}

#[derive(Clone, Debug, Default)]
pub struct ContainerState {
    pub restarts: u32,
    pub run: Run,
    /// The latest instance that has ended. Boxed, since most containers have none.
    pub exit: Option<Box<Exit>>,
    /// Its latest end was by a `RestartAllContainers` rule, which leaves no `exit`.
    pub is_restarted_with_all: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Run {
    #[default]
    Waiting,
    CannotPull,
    /// For example, a Secret that it needs is missing.
    CannotCreate,
    BackingOff,
    PostStartFailed,
    Running {
        since: Moment,
        started: bool,
        ready: bool,
    },
    Ended,
}

impl PodState {
    pub(super) fn of(pod: &Pod, shape: &Shape) -> Self {
        let (metadata, status) = (&pod.metadata, &pod.status);
        let containers = shape
            .containers
            .iter()
            .map(|container| status.container(&container.name).map(ContainerState::of).unwrap_or_default());
        let grace = metadata.deletion_grace_period_seconds.map(clamped).filter(|grace| *grace > 0);
        let deletion = metadata.deletion_timestamp.as_ref().zip(grace);
        Self {
            created: metadata.creation_timestamp.as_ref().map(Moment::from).unwrap_or_default(),
            stage: match metadata.deletion_timestamp {
                Some(_) => Stage::Deleting,
                None if status.has_ended() => Stage::Finished,
                None => Stage::Active,
            },
            gated: status.is_gated(),
            task: match busy::State::read(pod.annotation(names::BUSY)) {
                None => Task::Idle,
                Some(state) if state.is_busy() => Task::Busy,
                Some(_) => Task::Unknown,
            },
            scheduled: status.true_since("PodScheduled"),
            initialized: status.true_since("Initialized"),
            readiness: Readiness::of(status.condition("Ready"), status.start_time),
            lost: status.node_lost_since(),
            deletion: deletion.map(|(end, grace)| Deadline { requested: Moment::from(end).minus(grace), grace }),
            containers: containers.collect(),
        }
    }

    pub fn is_running(&self) -> bool {
        self.containers.iter().any(ContainerState::is_running)
    }

    pub fn ready_since(&self) -> Option<Moment> {
        if let Readiness::Since(since) = self.readiness { Some(since) } else { None }
    }
}

impl Readiness {
    fn of(condition: Option<&Condition>, accepted: Option<Moment>) -> Self {
        match condition.and_then(|condition| Some((condition.status == "True", condition.last_transition_time?))) {
            Some((true, since)) => Self::Since(since),
            // The kubelet's first status sets both times. A later transition means that the Pod was ready in between.
            Some((false, since)) if accepted.is_some_and(|accepted| since.since(accepted) > 1) => Self::NoLonger(since),
            _ => Self::NotYet,
        }
    }
}

impl ContainerState {
    fn of(status: &ContainerStatus) -> Self {
        let run = match (&status.state.terminated, status.running_since()) {
            (Some(_), _) => Run::Ended,
            (_, Some(since)) => Run::Running { since, started: status.has_started(), ready: status.ready },
            _ if status.waiting_reason() == "CrashLoopBackOff" => Run::BackingOff,
            _ if status.is_after_failed_post_start() => Run::PostStartFailed,
            _ if status.cannot_pull() => Run::CannotPull,
            _ if status.waiting_reason().starts_with("CreateContainer") => Run::CannotCreate,
            _ => Run::Waiting,
        };
        // The kubelet writes an end with no time for a container that it can't find.
        let end = status.latest_end().filter(|end| end.finished_at.is_some());
        let is_restarted_with_all =
            status.latest_end().is_some_and(lifecycle_engine::k8s::status::Terminated::is_restart_of_all);
        Self { restarts: status.restarts(), run, exit: end.map(Exit::of).map(Box::new), is_restarted_with_all }
    }

    pub fn is_running(&self) -> bool {
        matches!(self.run, Run::Running { .. })
    }

    /// The restart count of the instance that `exit` is about. The count rises only when the next one is created.
    pub fn ended_instance(&self) -> u32 {
        self.restarts.saturating_sub(self.is_running().into())
    }
}
