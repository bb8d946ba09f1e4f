//! What the operator and the agent agree on: the kinds of check, the plans that the agent runs, and pauses.

pub mod check;
pub mod pause;
pub mod plan;
