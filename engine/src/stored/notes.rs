//! The notes in a Pod's annotation, one on each line.

use std::fmt;

use serde_json::Value;

use crate::{base::names, k8s::pod};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NoteKind {
    /// A part of a policy was not applied.
    LeftOut,
    /// Something was applied as the policy asks. The note's text has a [`Remark`].
    Info,
}

/// The annotation keeps only a note's text, so an `Info` note is read back by its phrase. Running Pods have these
/// phrases: do not change them.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Remark {
    HigherRequests,
    NoStamp,
    OwnHookMayNotRun,
    SleepCutByStep,
    SleepCutByHook,
    DrainWithoutSleep,
    ProxyMayExit,
    NothingToAwait,
    NoNetwork,
    RunsEntrypoint,
    LimitIsHighEnough,
    ReadyAtOnce,
    BoostAfterPostStart,
    NeededByMigration,
    AwaitedByPolicy,
}

impl Remark {
    const ALL: [Self; 15] = [
        Self::HigherRequests,
        Self::NoStamp,
        Self::OwnHookMayNotRun,
        Self::SleepCutByStep,
        Self::SleepCutByHook,
        Self::DrainWithoutSleep,
        Self::ProxyMayExit,
        Self::NothingToAwait,
        Self::NoNetwork,
        Self::RunsEntrypoint,
        Self::LimitIsHighEnough,
        Self::ReadyAtOnce,
        Self::BoostAfterPostStart,
        Self::NeededByMigration,
        Self::AwaitedByPolicy,
    ];

    fn phrase(self) -> &'static str {
        match self {
            Self::HigherRequests => {
                "the Pod now requests more resources, because a sidecar's requests are added to those of each init \
                 container after it"
            }
            Self::NoStamp => "the Pod's annotations are too large to add the stamp, so the Pod will count as stale",
            Self::OwnHookMayNotRun => {
                "the steps may use all of timeoutSeconds, and then the existing hook does not run"
            }
            Self::SleepCutByStep => "is cut to the step's timeoutSeconds",
            Self::SleepCutByHook => "are cut to the hook's timeoutSeconds",
            Self::DrainWithoutSleep => {
                "drain has no sleep before it, so new connections may still arrive after it ends"
            }
            Self::ProxyMayExit => "keeps its existing preStop hook, so it may exit during the app's preStop hook",
            Self::NothingToAwait => "has no readiness probe, so nothing waits for it to be ready",
            Self::NeededByMigration => "does not hold this Pod, because the migration may need its Service",
            Self::AwaitedByPolicy => "the waits do not hold this Pod, because one of them is for its own Service",
            Self::NoNetwork => "has no network, because the service mesh proxy starts after it",
            Self::RunsEntrypoint => "has no timeout, because it has no command for the agent to run",
            Self::LimitIsHighEnough => {
                "needs no CPU boost, because its limit is already at least startupBoost.cpuLimit"
            }
            Self::ReadyAtOnce => {
                "has no time for a CPU boost, because the Pod is Ready as soon as it runs: add a readiness probe, or set \
                 startupBoost.extraSeconds"
            }
            Self::BoostAfterPostStart => {
                "CPU boost begins only after its postStart hook, because the kubelet resizes nothing while a hook runs"
            }
        }
    }
}

impl fmt::Display for Remark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.phrase())
    }
}

/// The notes that the Pod got at admission, or later from the operator.
pub fn read(pod: &Value) -> impl Iterator<Item = (NoteKind, &str)> {
    pod::annotation(pod, names::NOTES).unwrap_or_default().lines().map(|line| {
        let has_remark = Remark::ALL.iter().any(|remark| line.contains(remark.phrase()));
        (if has_remark { NoteKind::Info } else { NoteKind::LeftOut }, line)
    })
}
