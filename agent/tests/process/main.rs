//! The agent as a process, against servers and files that each test sets up.
#![cfg(test)]

mod busy;
mod checks;
mod container;
mod drain;
mod exec;
mod http;
mod init;
mod kubelet_client;
mod mark_stopping;
mod once;
mod probe;
mod sandbox;
mod server;
mod servers;
mod step;
mod step_options;
mod unless_down;
mod waiting;
