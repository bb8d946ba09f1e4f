//! The controllers that the leader runs. Each has a pure `decide`, and a `mod.rs` that connects it to the runtime.
//! None imports another: what one has to tell another goes through [`mail`].

mod boosts;
mod busy;
pub mod clean_up;
pub mod context;
pub mod evictions;
mod gates;
pub mod guard_bindings;
mod mail;
mod narrowing;
mod reach;
pub mod reports;
mod restarts;
mod rollouts;
mod roster;
mod sidecars;
mod waves;

use std::{pin::pin, sync::Arc};

use tokio::task::JoinSet;

use self::context::Context;
use crate::{
    cluster::views::{View, Watches},
    runtime::{
        controller::{self, Controller},
        installation::Installation,
        lease,
        metrics::Metrics,
        writer::Writer,
    },
};

/// Runs the controllers whenever this replica is the leader. Returns when it has resigned after `stop`.
pub async fn run(context: &Context, installation: &Installation, stop: impl Future<Output = ()>) -> anyhow::Result<()> {
    let mut stop = pin!(stop);
    tokio::select! {
        biased;
        () = &mut stop => return Ok(()),
        () = context.caches.synced() => {}
    }
    lease::lead(installation, stop, |writer| lead(context, writer)).await
}

/// Runs every controller for one term, until it is dropped. Nothing of their state outlives it.
async fn lead(replica: &Context, writer: Writer) -> anyhow::Result<()> {
    let context = replica.for_term(writer);
    let mut running = Running { tasks: JoinSet::new(), metrics: context.metrics.clone() };
    context.metrics.leader.set(1);
    let reports = reports::Reports::new(context.clone())?;
    let policies = reports.policies();
    let views = vec![
        running.start(gates::Gates::new(context.clone())),
        running.start(boosts::Boosts::new(context.clone())?),
        running.start(busy::Busy::new(context.clone())),
        running.start(waves::Waves::new(context.clone())),
        running.start(evictions::Evictions::new(context.clone())),
        running.start(sidecars::Sidecars::new(context.clone())),
        running.start(narrowing::Narrowing::new(context.clone())),
        running.start(guard_bindings::GuardBindings::new(context.clone())),
        running.start(rollouts::Rollouts::new(context.clone())?),
        running.start(reports),
        running.start(policies),
    ];
    let Context { client, caches, settings, .. } = context;
    running.tasks.spawn(Watches { client, caches, settings, views }.run());
    anyhow::bail!("a controller has ended: {:?}", running.tasks.join_next().await)
}

/// Each controller has a task of its own, so that a busy one delays neither the others nor the renewal of the Lease.
struct Running {
    tasks: JoinSet<()>,
    metrics: Arc<Metrics>,
}

impl Running {
    fn start(&mut self, controller: impl Controller + View) -> Arc<dyn View> {
        let controller = Arc::new(controller);
        self.tasks.spawn(controller::run(controller.clone(), self.metrics.clone()));
        controller
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        for gauge in [&self.metrics.leader, &self.metrics.gated_pods, &self.metrics.replacing_pods] {
            gauge.set(0);
        }
    }
}
