//! Pod states → transitions → statistics → reports. Pure: the time comes in as an argument.
//!
//! A Pod is split into a `Shape` that replicas share and a `PodState`. Each Pod's `Tracker` turns successive
//! states into [`Transition`]s, which its workload's `History` counts. The [`Fleet`] holds them all, and drafts the
//! reports and the counts behind each policy's status.

mod busy;
pub(super) mod coverage;
mod fleet;
mod group;
mod history;
pub mod inspect;
mod learn;
mod left_out;
pub mod messages;
pub mod policy_status;
mod record;
mod roster;
mod scope;
mod series;
mod setup;
mod shape;
mod shutdown;
mod slow_start;
mod state;
mod tracker;
mod transition;
mod trouble;

pub use fleet::{Fleet, HookSuspect, PolicyPods, Seen};
pub use group::{Draft, Notice, Work, Written, merge_patch};
pub use lifecycle_engine::k8s::status::Hint;
pub use scope::Scope;
pub use tracker::Source;
pub use transition::{Cause, Change, Hook, Phase, Transition};

#[cfg(test)]
mod tests;
