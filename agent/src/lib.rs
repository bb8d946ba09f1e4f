//! What the operator and the agent agree on: the kinds of check, and the plans that the agent runs.

pub mod check;
pub mod plan;
