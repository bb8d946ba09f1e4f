//! Tests that stop, break or reconfigure the operator. Run them with `--test-threads 1`.
#![cfg(test)]

mod boost;
mod busy;
mod certificates;
mod chart;
mod evictions;
mod migrations;
mod narrowing;
mod observer;
mod operator;
mod other_webhooks;
mod shop_chart;
mod support;
mod versions;
mod waves;
