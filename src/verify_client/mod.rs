//! The client of `kubectl lifecycle verify`. It sends at a fixed rate whatever the answers, and never retries.

mod ledger;
mod line;
mod pace;
mod ports;
mod request;
#[cfg(test)]
mod tests;
mod transport;

use std::{convert::Infallible, io::Write, path::Path, rc::Rc, time::Duration};

use anyhow::{Context, Result, anyhow, ensure};
use ledger::Ledger;
use lifecycle_engine::api::load::{Plan, Progress};
use pace::Pace;
use request::Sender;
use tokio::{
    task::{LocalSet, spawn_local},
    time::{Instant, MissedTickBehavior, interval, sleep, sleep_until, timeout},
};

const REPORT_EVERY: Duration = Duration::from_millis(250);
const LOOK_UP_EVERY: Duration = Duration::from_secs(1);
/// A new Pod's network rules can take a moment to come into force.
const WARM_UP: Duration = Duration::from_secs(10);
/// Each request holds a socket and two buffers, and the Pod has 256 MiB.
const MAX_IN_FLIGHT: usize = 5000;

/// The file may hold a token, and errors go to the log. So they say where the fault is, but quote nothing.
pub fn read_plan(file: &Path) -> Result<Plan> {
    let text = std::fs::read(file).with_context(|| format!("cannot read the plan {}", file.display()))?;
    serde_json::from_slice(&text).map_err(|error| {
        let (file, column) = (file.display(), error.column());
        anyhow!("the plan {file} is not understood at column {column}; this image may be older than the plugin")
    })
}

/// Prints a line of [`Progress`] four times a second, until it is dropped.
pub async fn run(plan: Plan) -> Result<()> {
    // One thread needs no locks, and takes at most one core from the Pods that are being measured.
    let (ended, end) = tokio::sync::oneshot::channel();
    std::thread::spawn(move || {
        let print = |progress: &Progress| Ok(writeln!(std::io::stdout(), "{}", serde_json::to_string(progress)?)?);
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        ended.send(runtime.map_err(Into::into).and_then(|it| LocalSet::new().block_on(&it, send(&plan, print))))
    });
    match end.await.context("the client stopped")?? {}
}

async fn send(plan: &Plan, mut report: impl FnMut(&Progress) -> Result<()>) -> Result<Infallible> {
    ensure!(plan.rate > 0 && !plan.clients.is_empty(), "the plan needs a rate and a client");
    let sender = Rc::new(Sender::new(plan)?);
    drop(timeout(WARM_UP, sender.await_server()).await);
    let resolver = sender.clone();
    spawn_local(async move {
        loop {
            sleep(LOOK_UP_EVERY).await;
            resolver.transport.look_up().await;
        }
    });

    let (ledger, started) = (Rc::new(Ledger::new()), Instant::now());
    let mut pace = Pace::new(plan.rate);
    let mut clients = plan.clients.iter().copied().cycle();
    let mut reports = interval(REPORT_EVERY);
    reports.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        tokio::select! {
            biased;
            _ = reports.tick() => report(&ledger.progress())?,
            () = sleep_until(started + pace.next()) => {
                let due = pace.take(started.elapsed(), MAX_IN_FLIGHT.saturating_sub(ledger.in_flight()));
                ledger.miss(due.missed);
                for client in clients.by_ref().take(due.send) {
                    let (sender, ledger, entry) = (sender.clone(), ledger.clone(), ledger.open(client));
                    spawn_local(async move { ledger.close(entry, sender.request(client).await) });
                }
                // A late client's timer is always ready, and would keep the requests from running.
                tokio::task::yield_now().await;
            }
        }
    }
}
