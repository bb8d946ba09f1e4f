//! A Pod's status, boiled down to a few dozen bytes.

use lifecycle_agent::plan::MESSAGE_PREFIX;
use lifecycle_engine::{moment::Moment, pod::is_failure};

use super::{
    messages,
    shape::{Shape, whole},
    wire,
    wire::SlimPod,
};

/// The most failed steps that are taken from one termination message.
const MAX_FAILURES: usize = 4;

#[derive(Clone, Debug)]
pub struct PodState {
    pub created: Moment,
    pub stage: Stage,
    pub gated: bool,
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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Readiness {
    NotYet,
    Since(Moment),
    NoLonger,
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
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Run {
    #[default]
    Waiting,
    BackingOff,
    PostStartFailed,
    Running {
        since: Moment,
        started: bool,
        ready: bool,
    },
    Ended,
}

#[derive(Clone, Debug)]
pub struct Exit {
    /// The container's restart count when this instance ran.
    pub instance: u32,
    pub started: Moment,
    pub finished: Moment,
    pub code: i32,
    pub out_of_memory: bool,
    /// What the agent wrote of failed steps, a line each.
    pub failures: Option<Box<str>>,
}

impl PodState {
    pub(super) fn of(pod: &SlimPod, shape: &Shape) -> Self {
        let (metadata, status) = (&pod.metadata, &pod.status);
        let condition = |name: &str| status.conditions.iter().find(|condition| condition.r#type == name);
        let true_since = |name| condition(name).filter(|condition| condition.status == "True")?.last_transition_time;
        let statuses = || status.init_container_statuses.iter().chain(&status.container_statuses);
        let containers = shape.containers.iter().map(|container| {
            statuses().find(|status| *status.name == *container.name).map(ContainerState::of).unwrap_or_default()
        });
        let grace = metadata.deletion_grace_period_seconds.map(whole).filter(|grace| *grace > 0);
        let deletion = metadata.deletion_timestamp.as_ref().zip(grace);
        Self {
            created: metadata.creation_timestamp.as_ref().map(Moment::from).unwrap_or_default(),
            stage: match status.phase.as_str() {
                _ if metadata.deletion_timestamp.is_some() => Stage::Deleting,
                "Succeeded" | "Failed" => Stage::Finished,
                _ => Stage::Active,
            },
            gated: condition("PodScheduled").is_some_and(|scheduled| scheduled.reason == "SchedulingGated"),
            scheduled: true_since("PodScheduled"),
            initialized: true_since("Initialized"),
            readiness: Readiness::of(condition("Ready"), status.start_time),
            lost: condition("Ready")
                .filter(|ready| is_lost(status, ready))
                .and_then(|ready| ready.last_transition_time),
            deletion: deletion.map(|(end, grace)| Deadline { requested: Moment::from(end).minus(grace), grace }),
            containers: containers.collect(),
        }
    }

    pub fn ready_since(&self) -> Option<Moment> {
        if let Readiness::Since(since) = self.readiness { Some(since) } else { None }
    }
}

/// The node controller marks a silent node's Pods unready, giving no reason and leaving the kubelet's fields alone.
fn is_lost(status: &wire::Status, ready: &wire::Condition) -> bool {
    let containers_ready =
        |condition: &wire::Condition| condition.r#type == "ContainersReady" && condition.status == "True";
    status.reason == "NodeLost"
        || status.phase == "Unknown"
        || (ready.status == "False" && ready.reason.is_empty() && status.conditions.iter().any(containers_ready))
}

impl Readiness {
    fn of(condition: Option<&wire::Condition>, accepted: Option<Moment>) -> Self {
        match condition.and_then(|condition| Some((condition.status == "True", condition.last_transition_time?))) {
            Some((true, since)) => Self::Since(since),
            // The kubelet's first status sets both times. A later transition means that the Pod was ready in between.
            Some((false, since)) if accepted.is_some_and(|accepted| since.since(accepted) > 1) => Self::NoLonger,
            _ => Self::NotYet,
        }
    }
}

impl ContainerState {
    fn of(status: &wire::ContainerStatus) -> Self {
        let restarts = whole(status.restart_count);
        let last = status.last_state.terminated.as_ref();
        let (run, ended, instance) = match &status.state {
            wire::State { terminated: Some(ended), .. } => (Run::Ended, Some(ended), restarts),
            wire::State { running: Some(wire::Detail { started_at: Some(since), .. }), .. } => {
                let run = Run::Running { since: *since, started: status.started == Some(true), ready: status.ready };
                (run, last, restarts.saturating_sub(1))
            }
            // The count rises only when the next instance is created.
            wire::State { waiting, .. } => match waiting.as_ref().map(|waiting| waiting.reason.as_str()) {
                Some("CrashLoopBackOff") => (Run::BackingOff, last, restarts),
                Some("PostStartHookError") => (Run::PostStartFailed, last, restarts),
                _ => (Run::Waiting, last, restarts),
            },
        };
        Self { restarts, run, exit: ended.and_then(|ended| Exit::of(ended, instance)).map(Box::new) }
    }

    pub fn is_running(&self) -> bool {
        matches!(self.run, Run::Running { .. })
    }
}

impl Exit {
    /// None for the placeholder that the kubelet writes for a container that it can't find.
    fn of(ended: &wire::Detail, instance: u32) -> Option<Self> {
        let finished = ended.finished_at?;
        let failures =
            ended.message.lines().filter_map(|line| line.strip_prefix(MESSAGE_PREFIX)).filter(|line| is_failure(line));
        let failures: Vec<_> = failures.take(MAX_FAILURES).map(messages::one_line).collect();
        Some(Self {
            instance,
            // A container that could not be started is said to have started in 1970.
            started: ended.started_at.filter(|started| *started > Moment::default()).unwrap_or(finished),
            finished,
            code: ended.exit_code,
            out_of_memory: ended.reason == "OOMKilled",
            failures: (!failures.is_empty()).then(|| failures.join("\n").into()),
        })
    }

    pub fn lifetime(&self) -> u32 {
        self.finished.since(self.started)
    }

    /// Ended by SIGKILL, and not for want of memory.
    pub fn was_killed(&self) -> bool {
        self.code == 128 + 9 && !self.out_of_memory
    }

    pub fn died_of_sigterm(&self) -> bool {
        self.code == 128 + 15
    }
}
