//! The program that runs hook steps, init steps and network waits inside users' containers.

pub mod plan;
