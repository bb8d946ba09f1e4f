//! The API types of managed-lifecycle, and every decision about a Pod. Nothing here does I/O or reads a clock.
//!
//! ```text
//! api ──► policy (match, merge) ──► mutate ──► rules ──► admission
//! ```

pub mod admission;
pub mod api;
pub mod boost;
pub mod digest;
pub mod eviction;
pub mod load;
pub mod moment;
pub mod mutate;
pub mod names;
pub mod pod;
pub mod policy;
pub mod release;
pub mod rules;
pub mod status;
#[cfg(test)]
mod testing;
pub mod text;
pub mod workload;
