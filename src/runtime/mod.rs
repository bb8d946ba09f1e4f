//! What runs every controller: its queue, the clock, the Lease, guarded writes, Events and metrics.

pub mod client;
pub mod clock;
pub mod collectors;
pub mod controller;
pub mod events;
mod fair_queue;
pub mod installation;
pub mod lease;
pub mod memory;
pub mod metrics;
pub mod queue;
pub mod recovery;
mod refusals;
pub mod term;
pub mod write;
pub mod writer;
