//! The conditions `Migrated` and `RolledOut` of a report.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use lifecycle_engine::{
    api::{
        record::MigrationState,
        report::{AwaitedMigration, AwaitedState, ReleaseReason, ReleaseStatus, StepStatus},
    },
    k8s::workload::progress::Progress,
};

use super::{
    lineage::{Follower, Lineage},
    pass::Gate,
};
use crate::runtime::events::EventType;

pub struct Verdict {
    reason: ReleaseReason,
    message: String,
}

impl Verdict {
    pub fn new(reason: ReleaseReason, message: &str) -> Self {
        Self { reason, message: message.to_owned() }
    }

    /// Whether nothing is left to wait for.
    pub fn is_fine(&self) -> bool {
        matches!(self.reason, ReleaseReason::Succeeded | ReleaseReason::NotRun)
    }

    pub fn of(gate: &Gate) -> Self {
        let (reason, otherwise) = match gate {
            Gate::Open => (ReleaseReason::Succeeded, "No migration holds the Pods of this revision."),
            Gate::NotNeeded => (ReleaseReason::NotRun, "The migration runs when a new Pod needs it."),
            Gate::Closed(Some(notice)) if notice.event_type == EventType::Warning => (ReleaseReason::Blocked, ""),
            Gate::Closed(_) => (ReleaseReason::Waiting, "The Pods wait at the gate. Their Events say for what."),
            Gate::Migrating(_, awaited) => match awaited.state {
                AwaitedState::Migrating => (ReleaseReason::Running, "A Job is starting or ending."),
                AwaitedState::MigrationBlocked => (ReleaseReason::Blocked, ""),
                AwaitedState::MigrationFailed => (ReleaseReason::Failed, ""),
            },
        };
        Self::new(reason, gate.notice().map_or(otherwise, |notice| &notice.note))
    }

    /// `None` if no step after the rollout is left.
    pub fn of_after_step(gate: &Gate) -> Option<Self> {
        let Self { reason, message } = Self::of(gate);
        let reason = match reason {
            ReleaseReason::Waiting => ReleaseReason::AfterStepWaiting,
            ReleaseReason::Running => ReleaseReason::AfterStepRunning,
            ReleaseReason::Blocked => ReleaseReason::AfterStepBlocked,
            ReleaseReason::Failed => ReleaseReason::AfterStepFailed,
            _ => return None,
        };
        Some(Self { reason, message })
    }

    pub fn of_rollout(lineage: &Lineage<'_>, followers: &[Follower<'_>]) -> Self {
        let own = (format!("{}/{}", lineage.owner.kind, lineage.owner.name), lineage.progress());
        let all = [own].into_iter().chain(followers.iter().map(|it| (it.workload.to_string(), it.progress.clone())));
        let mut open = all.filter_map(|(workload, progress)| match progress {
            Progress::Done => None,
            Progress::Waiting(what) => Some(Self::new(ReleaseReason::Progressing, &format!("{workload}: {what}."))),
            Progress::Stalled(why) => Some(Self::new(ReleaseReason::Stalled, &format!("{workload}: {why}"))),
        });
        open.next().unwrap_or_else(|| Self::new(ReleaseReason::Succeeded, "The release is complete."))
    }
}

pub fn both(migrated: &Verdict, rolled_out: &Verdict, previous: &ReleaseStatus, now: Timestamp) -> Vec<Condition> {
    let conditions =
        [(ReleaseStatus::MIGRATED, migrated), (ReleaseStatus::ROLLED_OUT, rolled_out)].map(|(name, verdict)| {
            let status = match verdict.reason {
                ReleaseReason::Succeeded => "True",
                ReleaseReason::Blocked
                | ReleaseReason::Failed
                | ReleaseReason::Stalled
                | ReleaseReason::AfterStepBlocked
                | ReleaseReason::AfterStepFailed => "False",
                _ => "Unknown",
            };
            let unchanged = previous.conditions.iter().flatten().find(|it| it.type_ == name && it.status == status);
            Condition {
                type_: name.to_owned(),
                status: status.to_owned(),
                reason: format!("{:?}", verdict.reason),
                message: verdict.message.clone(),
                last_transition_time: unchanged.map_or(Time(now), |it| it.last_transition_time.clone()),
                observed_generation: None,
            }
        });
    conditions.into()
}

/// The step that a follower waits for.
pub fn step_of(awaited: &AwaitedMigration) -> StepStatus {
    let state = match awaited.state {
        AwaitedState::Migrating => MigrationState::Running,
        AwaitedState::MigrationBlocked => MigrationState::Blocked,
        AwaitedState::MigrationFailed => MigrationState::Failed,
    };
    let job = Some(awaited.job.clone()).filter(|name| !name.is_empty());
    StepStatus { name: awaited.step.clone(), after_rollout: None, state: Some(state), job }
}
