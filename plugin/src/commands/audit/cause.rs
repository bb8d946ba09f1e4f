//! What can be wrong with a workload, and the harm that it does.

use lifecycle_engine::api::{Rule, Severity};
use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Harm {
    DropsRequests,
    KilledAtDeadline,
    FailsToStart,
    BlocksDrains,
    Other,
}

impl Harm {
    pub const ALL: [Self; 5] =
        [Self::DropsRequests, Self::KilledAtDeadline, Self::FailsToStart, Self::BlocksDrains, Self::Other];

    pub fn title(self) -> &'static str {
        match self {
            Self::DropsRequests => "Drops requests",
            Self::KilledAtDeadline => "Killed at the deadline",
            Self::FailsToStart => "Fails to start",
            Self::BlocksDrains => "Blocks drains",
            Self::Other => "Other",
        }
    }

    /// `field` is the finding's place in its container.
    pub fn of_rule(rule: Rule, field: &str) -> Self {
        match rule {
            Rule::HookTcpSocket | Rule::HookCannotRun if field.contains("preStop") => Self::DropsRequests,
            Rule::NoDrainDelay
            | Rule::NoReadinessProbe
            | Rule::LivenessBeforeReadiness
            | Rule::LivenessChecksDependency
            | Rule::MigrationDowntime => Self::DropsRequests,
            Rule::PrestopExceedsGrace | Rule::ShellIgnoresSigterm | Rule::IdleWaitTakesMoreWork => {
                Self::KilledAtDeadline
            }
            Rule::HookTcpSocket | Rule::HookCannotRun if field.contains("postStart") => Self::FailsToStart,
            Rule::ProbePortUnknown
            | Rule::ProbeInvalid
            | Rule::WaitForOwnService
            | Rule::PoststartHttpRace
            | Rule::LivenessWithoutStartup
            | Rule::UnboundedWait
            | Rule::InitNotRepeatable
            | Rule::MigrationCannotRun
            | Rule::ReleaseDiffers => Self::FailsToStart,
            Rule::DisruptionBudgetBlocksDrain => Self::BlocksDrains,
            Rule::HookTcpSocket
            | Rule::HookCannotRun
            | Rule::JobNeverCompletes
            | Rule::HookVariableNotExpanded
            | Rule::GraceOverLimit
            | Rule::SleepNeedsBinary
            | Rule::InitialDelay
            | Rule::ProbeTimeoutOverPeriod
            | Rule::PolicyNotApplied
            | Rule::PolicyMatchesNothing
            | Rule::TcpWaitForDatabase
            | Rule::MigrationImageCanMove
            | Rule::ReleaseMissing
            | Rule::LivenessWaitsForTask => Self::Other,
        }
    }
}

/// The least serious comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Info,
    Warning,
    Error,
    /// It has happened.
    Observed,
}

impl Level {
    pub fn of(severity: Severity) -> Self {
        match severity {
            Severity::Info => Self::Info,
            Severity::Warning => Self::Warning,
            Severity::Error => Self::Error,
        }
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Info => "info",
            Self::Warning => "warning",
            Self::Error => "error",
            Self::Observed => "observed",
        }
    }

    /// How many warnings it outweighs when choosing what to fix first.
    pub fn weight(self) -> usize {
        match self {
            Self::Info => 0,
            Self::Warning => 1,
            Self::Error => 5,
            Self::Observed => 10,
        }
    }
}

/// What Pods, Events and reports can show.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Incident {
    Killed,
    KilledWhileStarting,
    PostStartFailed,
    CrashLoop,
    PreStopFailed,
    LivenessRestart,
    OutOfMemory,
    TaskCutShort,
}

impl Incident {
    pub fn harm(self) -> Harm {
        match self {
            Self::PreStopFailed => Harm::DropsRequests,
            Self::Killed | Self::TaskCutShort => Harm::KilledAtDeadline,
            Self::KilledWhileStarting | Self::PostStartFailed | Self::CrashLoop => Harm::FailsToStart,
            Self::LivenessRestart | Self::OutOfMemory => Harm::Other,
        }
    }

    /// The name, the summary and the fix.
    fn texts(self) -> [&'static str; 3] {
        match self {
            Self::Killed => [
                "killed-at-deadline",
                "A container did not exit after SIGTERM, and was killed when its grace period ended.",
                "Make the app exit on SIGTERM; if a shell starts it, use `exec`. If it needs more time, raise \
                 `terminationGracePeriodSeconds`.",
            ],
            Self::KilledWhileStarting => [
                "killed-while-starting",
                "A probe killed a container that was still starting.",
                "Give the container more time with a `startupProbe`, or with a policy's `probes.startupBudgetSeconds`.",
            ],
            Self::PostStartFailed => [
                "poststart-failed",
                "A postStart hook failed, so the kubelet killed its container.",
                "Run `kubectl lifecycle explain` on the workload. A hook that calls the app must wait until it listens.",
            ],
            Self::CrashLoop => [
                "crash-loop",
                "A container keeps exiting.",
                "Run `kubectl lifecycle explain` on the workload, which shows the error from its log. If it exits because \
                 a dependency is down, wait for that with a policy's `init.waitFor`.",
            ],
            Self::PreStopFailed => [
                "prestop-failed",
                "A preStop hook failed, so SIGTERM did not wait for it.",
                "Check that the image has the hook's program. For a delay, use the built-in `sleep` action.",
            ],
            Self::LivenessRestart => [
                "liveness-restart",
                "A liveness probe restarted a container.",
                "If the app was only slow, raise the probe's `timeoutSeconds` or `failureThreshold`. The probe must not \
                 call the app's dependencies.",
            ],
            Self::OutOfMemory => [
                "out-of-memory",
                "A container ran out of memory, and was killed with no SIGTERM.",
                "Raise its memory limit. For a leak, a policy's `memory` liveness check restarts it gracefully.",
            ],
            Self::TaskCutShort => [
                "task-cut-short",
                "A Pod was still busy when its time to stop ran out.",
                "Raise `termination.shutdownSeconds`, or the timeout of `waitUntilIdle`, to the length of the longest task.",
            ],
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cause {
    Observed(Incident),
    Rule(Rule),
}

impl Cause {
    pub fn name(self) -> &'static str {
        match self {
            Self::Observed(incident) => incident.texts()[0],
            Self::Rule(rule) => rule.as_str(),
        }
    }

    pub fn summary(self) -> &'static str {
        match self {
            Self::Observed(incident) => incident.texts()[1],
            Self::Rule(rule) => rule.summary(),
        }
    }

    pub fn fix(self) -> &'static str {
        match self {
            Self::Observed(incident) => incident.texts()[2],
            Self::Rule(rule) => rule.fix(),
        }
    }
}

impl Serialize for Cause {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}
