//! The result of mutating a Pod.

use serde_json::Value;

use super::{grace::GraceLimit, notes::Note};

#[derive(Debug)]
pub struct Mutation {
    pub pod: Value,
    pub notes: Vec<Note>,
    /// The migrations that the Pod is gated for.
    pub awaits: Vec<String>,
    /// The arithmetic behind `maxGracePeriodSeconds`, where a policy sets it.
    pub grace_limit: Option<GraceLimit>,
}
