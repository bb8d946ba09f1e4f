//! The relay: a sidecar that carries a Pod's connections, and moves its clients away when the Pod stops.
//!
//! ```text
//! client ──► relay's port ──► connection ──► app's port       the framing only watches, until the Pod stops
//! kubelet ─► the relay's preStop ─► stop begins
//! kubelet ─► the app's preStop ───► control port ─► answered when the clients have gone
//! ```
//!
//! One thread serves every connection from one buffer, so that an idle connection costs a few hundred bytes.

mod connection;
mod control;
mod dialer;
mod end;
pub mod framing;
mod listener;
pub mod server;
mod stop;
pub mod trigger;
