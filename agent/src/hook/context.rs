//! What a running step knows of its surroundings.

use std::{cell::Cell, fmt::Display};

use super::stop_request::StopRequest;
use crate::{deadline::Deadline, log::Log, processes::Process, termination};

#[derive(Clone, Copy)]
pub(super) struct Context<'a> {
    pub log: &'a Log,
    pub label: &'a str,
    pub message: &'a termination::Message,
    /// The hook's, until a step adds its own timeout.
    pub deadline: Deadline,
    pub main: Option<Process>,
    pub host_pid: bool,
    pub stop_request: &'a Cell<Option<StopRequest>>,
}

impl Context<'_> {
    pub fn say(&self, message: impl Display) {
        self.log.say(format_args!("{} {message}", self.label));
    }
}
