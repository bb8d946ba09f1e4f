//! What the operator reads from the cluster: its watches, and the small records that are made from them.

mod budgets;
mod caches;
pub mod claims;
pub mod gauges;
mod guard;
mod keys;
pub mod objects;
mod pod;
mod pool;
pub mod raw;
pub mod report;
pub mod secret_path;
mod services;
mod table;
pub mod views;
pub mod watch;
pub mod webhook_entries;

pub use self::{
    caches::{Caches, PolicyVersion, StoredPolicy},
    keys::{Key, Uid, WorkloadKey, hash},
    pod::{Pod, PodEvent},
    pool::Pool,
    table::{Rows, Table},
};
