//! managed-lifecycle: policies for how Pods start and stop.
//!
//! ```text
//! policy ──► webhook ──► Pod spec ──► kubelet ──► Pod status ──► observer ──► report, metrics, Events
//!               ▲                    (+ agent)                                   │
//!               └──────────────────────── learned budgets ◄──────────────────────┘
//! ```
//!
//! [`admission`], [`policy`], [`workload`], [`pod`], [`mutate`], [`rules`] and [`observe`] decide and do no I/O.

pub mod cache;
pub mod controller;
pub mod metrics;
pub mod observe;
pub mod operator;
#[cfg(test)]
#[path = "../engine/src/testing.rs"]
mod testing;
pub mod webhook;

pub use lifecycle_engine::{admission, api, digest, mutate, names, pod, policy, rules, workload};
pub use lifecycle_plugin as cli;
