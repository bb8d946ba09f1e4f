//! What the operator keeps in Pods' annotations and in reports. Another version may have written it.

pub mod boost;
pub mod busy;
pub mod eviction;
pub(crate) mod known;
pub mod notes;
mod report;
