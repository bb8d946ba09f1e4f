//! The custom resources. Doc comments on their fields are what `kubectl explain` prints.

mod actions;
mod after;
mod boost;
mod busy;
mod check;
mod crd;
mod env;
pub mod guard;
mod hooks;
mod init;
#[cfg(test)]
mod known_fields;
pub mod load;
mod policy;
mod probes;
pub mod record;
mod relay;
pub mod release;
pub mod report;
mod rule;
mod selector;
mod validation;

pub use lifecycle_plan::check::*;

pub use self::{
    actions::*, after::*, boost::*, busy::*, check::*, crd::crd_files, env::*, hooks::*, init::*, policy::*, probes::*,
    relay::*, report::LifecycleReport, rule::*, selector::*, validation::MAX_SECONDS,
};
