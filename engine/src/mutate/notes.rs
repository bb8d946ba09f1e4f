//! What the engine could not apply as asked.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Topic {
    Hook,
    Probe,
    Wait,
    Step,
    Sidecar,
    Order,
    Stamp,
    Policy,
    Boost,
}

impl Topic {
    pub const ALL: [Self; 9] = [
        Self::Hook,
        Self::Probe,
        Self::Wait,
        Self::Step,
        Self::Sidecar,
        Self::Order,
        Self::Stamp,
        Self::Policy,
        Self::Boost,
    ];

    /// Its value as a metric label.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Hook => "hook",
            Self::Probe => "probe",
            Self::Wait => "wait",
            Self::Step => "step",
            Self::Sidecar => "sidecar",
            Self::Order => "order",
            Self::Stamp => "stamp",
            Self::Policy => "policy",
            Self::Boost => "boost",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Note {
    pub topic: Topic,
    pub message: String,
}

/// A note on something that was applied as the policy asks. Every other note says that a part was left out.
///
/// A Pod's annotation keeps only the text of a note, so each remark is known by a phrase. Running Pods have these
/// phrases: do not change them.
#[derive(Clone, Copy, Debug)]
pub(super) enum Remark {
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
}

impl Remark {
    const ALL: [Self; 13] = [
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

/// Whether the note with this text says that a part of a policy was left out.
pub fn says_left_out(note: &str) -> bool {
    !Remark::ALL.iter().any(|remark| note.contains(remark.phrase()))
}

impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

#[derive(Debug, Default)]
pub(super) struct Notes(Vec<Note>);

impl Notes {
    pub fn add(&mut self, topic: Topic, message: String) {
        let note = Note { topic, message };
        if !self.0.contains(&note) {
            self.0.push(note);
        }
    }
}

impl From<Notes> for Vec<Note> {
    fn from(notes: Notes) -> Self {
        notes.0
    }
}
