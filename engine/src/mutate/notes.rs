//! What the engine could not apply as asked.

use std::fmt;

use crate::stored::notes::NoteKind;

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
    Relay,
    Busy,
}

impl Topic {
    pub const ALL: [Self; 11] = [
        Self::Hook,
        Self::Probe,
        Self::Wait,
        Self::Step,
        Self::Sidecar,
        Self::Order,
        Self::Stamp,
        Self::Policy,
        Self::Boost,
        Self::Relay,
        Self::Busy,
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
            Self::Relay => "relay",
            Self::Busy => "busy",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Note {
    pub topic: Topic,
    pub kind: NoteKind,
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
    pub fn left_out(&mut self, topic: Topic, message: String) {
        self.add(topic, NoteKind::LeftOut, message);
    }

    pub fn info(&mut self, topic: Topic, message: String) {
        self.add(topic, NoteKind::Info, message);
    }

    pub fn add(&mut self, topic: Topic, kind: NoteKind, message: String) {
        let note = Note { topic, kind, message };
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
