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
}

impl Topic {
    pub const ALL: [Self; 8] =
        [Self::Hook, Self::Probe, Self::Wait, Self::Step, Self::Sidecar, Self::Order, Self::Stamp, Self::Policy];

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
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Note {
    pub topic: Topic,
    pub message: String,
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
