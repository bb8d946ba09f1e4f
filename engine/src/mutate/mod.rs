//! Merged policy + Pod JSON → the Pod as it should be, and notes on what could not be applied.
//!
//! The Pod stays raw JSON throughout, so fields newer than this build survive. Mutating our own output changes
//! nothing, even without its annotations: each pass recognises its earlier work from the spec alone.

mod agent;
mod agent_probes;
mod annotations;
mod boost;
mod busy;
mod claims;
mod edit;
mod env_files;
mod environment;
mod gate;
mod grace;
mod hooks;
mod image_volume;
mod injected;
mod mesh;
mod migration;
mod mutation;
mod notes;
mod order;
mod pass;
mod patch;
mod pause;
mod pipeline;
mod plans;
mod probes;
mod proxies;
mod pull;
mod relay;
mod request;
mod resources;
mod revision;
mod settings;
mod shape;
mod shell_sleep;
mod sidecars;
mod size;
mod steps;
mod summary;
#[cfg(test)]
mod tests;
mod waits;
mod warm_up;

pub use self::{
    claims::own_claim,
    environment::{Environment, LimitRanges, PodEnvironment},
    grace::GraceLimit,
    injected::is_step,
    migration::{MigrationPod, migration_pod},
    mutation::Mutation,
    notes::{Note, Topic},
    patch::patch,
    pipeline::mutate,
    request::{Budgets, Request},
    revision::StepRevision,
    settings::Settings,
    shape::Malformed,
    size::fits_in_memory,
    steps::Unusable,
    summary::{changes, is_changed},
};
