//! What can happen to a Pod.

use std::sync::Arc;

use lifecycle_engine::{
    base::moment::Moment,
    k8s::{
        pod::{ProbeKind, Role},
        status::End,
    },
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Transition {
    pub at: Moment,
    /// Absent where it is about the whole Pod.
    pub container: Option<ContainerId>,
    pub change: Change,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ContainerId {
    pub name: Arc<str>,
    pub role: Role,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Change {
    Reached {
        phase: Phase,
        seconds: u32,
    },
    /// A container passed its startup or readiness probe, or an init container completed, this long after its start.
    CameUp {
        seconds: u32,
    },
    /// `budget` is set where a probe cut a start short, to the time that the probe allowed.
    Restarted {
        cause: Cause,
        budget: Option<u32>,
    },
    CrashLooping,
    /// `detail` is the agent's message about the step.
    HookFailed {
        hook: Hook,
        detail: Option<String>,
    },
    /// A drain ended with connections open. `detail` is the agent's message about the step.
    DrainTimedOut {
        detail: String,
    },
    /// `after_sigterm` is what its preStop hook left of the grace period. It is 0 if that is not known.
    KilledAtDeadline {
        grace: u32,
        after_sigterm: u32,
    },
    /// It was still busy when its time to stop ran out.
    TaskCutShort,
    NodeLost,
}

/// A span of a Pod's start, from its creation, or of its stop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    Gated,
    Scheduled,
    Initialized,
    Started,
    Ready,
    /// From SIGTERM to the exit of the last ordinary container.
    Shutdown,
    /// From the deletion to the exit of the last container.
    Stopped,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    StartupProbe,
    LivenessProbe,
    PostStartHook,
    OutOfMemory,
    /// It ended by itself.
    Exited,
    /// It ended between two looks at the Pod.
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hook {
    PostStart,
    PreStop,
    /// An init step, or the agent's waits.
    Init,
}

impl Phase {
    pub const ALL: [Self; 7] =
        [Self::Gated, Self::Scheduled, Self::Initialized, Self::Started, Self::Ready, Self::Shutdown, Self::Stopped];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Gated => "gated",
            Self::Scheduled => "scheduled",
            Self::Initialized => "initialized",
            Self::Started => "started",
            Self::Ready => "ready",
            Self::Shutdown => "shutdown",
            Self::Stopped => "stopped",
        }
    }

    pub fn is_of_stop(self) -> bool {
        matches!(self, Self::Shutdown | Self::Stopped)
    }
}

impl Cause {
    pub const ALL: [Self; 6] =
        [Self::StartupProbe, Self::LivenessProbe, Self::PostStartHook, Self::OutOfMemory, Self::Exited, Self::Unknown];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::StartupProbe => "startup_probe",
            Self::LivenessProbe => "liveness_probe",
            Self::PostStartHook => "post_start_hook",
            Self::OutOfMemory => "out_of_memory",
            Self::Exited => "exited",
            Self::Unknown => "unknown",
        }
    }

    pub fn is_probe(self) -> bool {
        matches!(self, Self::StartupProbe | Self::LivenessProbe)
    }
}

impl From<End> for Cause {
    fn from(end: End) -> Self {
        match end {
            End::OutOfMemory => Self::OutOfMemory,
            End::PostStartFailed => Self::PostStartHook,
            End::ProbeFailed(ProbeKind::Startup, _) => Self::StartupProbe,
            End::ProbeFailed(..) => Self::LivenessProbe,
            End::NotStarted | End::Lost | End::RestartedWithAll | End::Exited => Self::Exited,
        }
    }
}

impl Hook {
    pub const ALL: [Self; 3] = [Self::PostStart, Self::PreStop, Self::Init];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::PostStart => "postStart",
            Self::PreStop => "preStop",
            Self::Init => "init",
        }
    }
}
