//! Readers for Kubernetes's own objects.

pub mod cpu;
pub mod image;
pub mod network_policy;
pub mod pod;
pub mod service;
pub mod status;
pub mod workload;
