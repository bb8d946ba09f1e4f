//! Which policies apply to a Pod, and what they say together.

mod id;
mod loaded;
mod merge;
mod needed;
mod rendered;
mod set;
pub(crate) mod size;
mod stamp;
mod stored;
#[cfg(test)]
mod tests;
mod unmatched;
mod webhook_scope;

pub use self::{
    id::PolicyId,
    loaded::{InvalidPolicy, NotUnderstood, Policy, Target},
    merge::{ContainerRole, Merged, MergedContainer, MergedHook, MergedProbes, MergedRestarts, MergedStep, NamedStep},
    needed::{Connection, Member, has_database_port},
    rendered::MAX_RENDERED_BYTES,
    set::{Matched, PolicySet},
    stamp::Stamp,
    stored::UnusablePolicy,
    unmatched::{KnownLabels, Selection, Unmatched},
    webhook_scope::{WebhookScope, fails_closed, required_policies},
};
