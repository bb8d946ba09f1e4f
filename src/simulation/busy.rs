//! Workers that take tasks, and the promises about them.

use std::{net::IpAddr, time::Duration};

use futures::{FutureExt, future::BoxFuture};
use lifecycle_engine::{
    base::{moment::Moment, names},
    k8s::pod,
    stored::busy::{Problem, State},
};
use lifecycle_plan::gauge::Gauge;
use serde_json::{Value, json};
use tokio::time::sleep;

use super::{
    promises::promise,
    store::{is_deleted, is_ready, label, name},
    world::{Shared, Worker, World},
};
use crate::{
    cluster::gauges::{Gauges, Reading},
    runtime::clock,
};

pub const POLICY: &str =
    "{containers: [{busy: {gauge: {port: 9090, name: tasks}, periodSeconds: 5, holdEvictionSeconds: 20}}],
    termination: {eviction: ReplaceFirst, replaceTimeoutSeconds: 5}}";
const HOLD_SECONDS: u32 = 20;

impl Gauges for Shared {
    fn read<'a>(&'a self, address: IpAddr, _: &'a Gauge) -> BoxFuture<'a, Reading> {
        async move {
            sleep(Duration::from_millis(3)).await;
            let worker = self.lock().truth.workers.get(&address.to_string()).copied();
            match worker.unwrap_or(Worker::Has(0)) {
                Worker::Has(tasks) => Ok(tasks),
                Worker::Hangs => std::future::pending().await,
                Worker::Babbles => Err(Problem::NotANumber),
            }
        }
        .boxed()
    }
}

fn worker(world: &World, pod: &Value) -> Worker {
    pod["status"]["podIP"].as_str().and_then(|it| world.truth.workers.get(it).copied()).unwrap_or(Worker::Has(0))
}

/// Changes what each worker does, and now and then sets a deletion cost as a user would.
pub fn disturb(world: &mut World, app: &str) {
    for pod in world.store.pods_of(app) {
        let Some(address) = pod["status"]["podIP"].as_str() else { continue };
        let choices = [
            Worker::Has(0),
            Worker::Has(0),
            Worker::Has(1),
            Worker::Has(1),
            Worker::Has(3),
            Worker::Hangs,
            Worker::Babbles,
        ];
        let next = world.random.choice(choices).unwrap();
        world.log(|| format!("{} now {next:?}", name(&pod)));
        world.truth.workers.insert(address.to_owned(), next);
        if world.chance(0.2) {
            let cost = world.random.i32(-100..100).to_string();
            world.truth.own_costs.insert(pod["metadata"]["uid"].to_string(), cost.clone());
            world.edit("pods", name(&pod), &json!({"metadata": {"annotations": {names::DELETION_COST: cost}}}));
        }
    }
}

/// After a write of the operator.
pub fn pod_changed(world: &World, old: &Value, new: &Value) -> Result<(), String> {
    let (pod, [before, after]) = (name(new), [old, new].map(|pod| pod::annotation(pod, names::EVICTION_HELD_SINCE)));
    promise!(before.is_none() || before == after, "the hold of {pod} begins again");
    let own_cost = world.truth.own_costs.get(&new["metadata"]["uid"].to_string());
    let is_own = pod::annotation(new, names::DELETION_COST) == own_cost.map(String::as_str);
    let is_busy = State::read(pod::annotation(new, names::BUSY)).is_some_and(|state| state.is_busy());
    promise!(label(new, "feature") != Some("busy") || is_busy || is_own, "{pod} has lost its own deletion cost");
    Ok(())
}

/// The webhook has refused an eviction because the Pod is busy, which it had last read at `asked`.
pub fn held(pod: &Value, asked: Moment) -> Result<(), String> {
    let since = pod::annotation(pod, names::EVICTION_HELD_SINCE)
        .map(|text| Moment::from(text.parse::<jiff::Timestamp>().unwrap()));
    promise!(since.is_some_and(|since| asked < since.plus(HOLD_SECONDS)), "{} is held for too long", name(pod));
    Ok(())
}

/// As the webhook would answer the operator's own eviction.
pub fn is_held(world: &World, pod: &Value) -> bool {
    matches!(worker(world, pod), Worker::Has(1..)) && held(pod, clock::moment()).is_ok()
}

pub fn at_rest(world: &World, app: &str) -> Result<(), String> {
    let is_wanted = world.store.get("managedlifecycles", "busy").is_some();
    let (mut busy, mut unknown) = (0, 0);
    for pod in world.store.pods_of(app).iter().filter(|pod| is_ready(pod) && !is_deleted(pod)) {
        let expected = match worker(world, pod) {
            // A Pod that was created during an outage has not been given the policy.
            _ if !is_wanted || pod::annotation(pod, names::BUSY_SOURCES).is_none() => None,
            Worker::Has(tasks) => (tasks > 0).then_some(tasks),
            Worker::Hangs | Worker::Babbles => Some(0),
        };
        let state = State::read(pod::annotation(pod, names::BUSY));
        promise!(state.map(|it| it.level) == expected, "{} has the state {state:?}", name(pod));
        pod_changed(world, pod, pod)?;
        (busy, unknown) = (busy + u64::from(expected > Some(0)), unknown + u64::from(expected == Some(0)));
    }
    let report = world.store.get("lifecyclereports", &format!("deployment-{app}")).unwrap_or_default();
    let shown = ["busy", "busyUnknown"].map(|count| report["status"]["pods"][count].as_u64().unwrap_or(0));
    promise!(shown == [busy, unknown], "the report of {app} counts {shown:?}");
    Ok(())
}
