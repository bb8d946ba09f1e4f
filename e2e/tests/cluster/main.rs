//! Tests that share the installed operator, each in a namespace of its own, so that they can run at once.
#![cfg(test)]

mod audit;
mod boost;
mod budget_restarts;
mod busy;
mod checks;
mod corpus;
mod evictions;
mod gates;
mod hook_stops;
mod hooks;
mod init_steps;
mod liveness;
mod liveness_runtimes;
mod main_job;
mod mark_stopping;
mod max_concurrent;
mod migration_defaults;
mod migrations;
mod monitoring;
mod neighbours;
mod pipeline;
mod plugin;
mod policies;
mod relay;
mod releases;
mod reports;
mod rollouts;
mod step_options;
mod stop_reports;
mod tenants;
mod unapplied;
