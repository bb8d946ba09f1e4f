//! Tests that drain node2 or cut its power. They need `CLUSTER_NODES=2`, and `--test-threads 1`.
#![cfg(test)]

mod drains;
mod lost;
mod support;
