//! managed-lifecycle: policies for how Pods start and stop.
//!
//! ```text
//! policy ──► webhook ──► Pod spec ──► kubelet ──► Pod status ──► observer ──► report, metrics, Events
//!               ▲                    (+ agent)                                   │
//!               └──────────────────────── learned budgets ◄──────────────────────┘
//! ```
//!

pub mod api;
pub mod cli;
pub mod controller;
pub mod digest;
pub mod mutate;
pub mod names;
pub mod observe;
pub mod pod;
pub mod policy;
pub mod rules;
pub mod workload;
