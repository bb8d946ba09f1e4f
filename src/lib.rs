//! managed-lifecycle: policies for how Pods start and stop.
//!
//! ```text
//! policy ──► webhook ──► Pod spec ──► kubelet ──► Pod status ──► observer ──► report, metrics, Events
//!               ▲                    (+ agent)                                   │
//!               └──────────────────────── learned budgets ◄──────────────────────┘
//! ```
//!
//! [`admission`], [`policy`], [`workload`], [`pod`], [`mutate`], [`rules`] and [`observe`] decide and do no I/O.

pub mod admission;
pub mod api;
pub mod cache;
pub mod cli;
pub mod controller;
pub mod digest;
pub mod metrics;
pub mod mutate;
pub mod names;
pub mod observe;
pub mod operator;
pub mod pod;
pub mod policy;
pub mod rules;
#[cfg(test)]
mod testing;
pub mod webhook;
pub mod workload;
