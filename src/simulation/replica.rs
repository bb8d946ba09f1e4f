//! The operator's replicas, started as `startup` starts them, and what can happen to them.

use std::{sync::Arc, time::Duration};

use arc_swap::ArcSwapOption;
use axum::Router;
use lifecycle_engine::mutate::Settings;
use tokio::{sync::Notify, task::JoinSet, time::Instant};

use super::{
    network,
    promises::{self, promise},
    world::Shared,
};
use crate::{
    cluster::Caches,
    controllers::{self, context::Context, evictions},
    runtime::{events::Events, installation::Installation, metrics::Metrics, writer::Writer},
};

pub const INSTALLATION: &str = "managed-lifecycle";
pub const EVICTION_PATH: &str = "/evict/secret";

struct Replica {
    name: String,
    /// Dropping them kills the replica.
    tasks: JoinSet<()>,
    stop: Arc<Notify>,
    is_stopping: bool,
    webhook: Router,
    /// All that lasts from one term to the next.
    context: Context,
}

pub struct Replicas {
    world: Shared,
    narrows: bool,
    started: u32,
    running: Vec<Replica>,
}

impl Replicas {
    pub fn new(world: &Shared, narrows: bool) -> Self {
        Self { world: world.clone(), narrows, started: 0, running: Vec::new() }
    }

    /// Replaces those that have been stopped or killed. None may end by itself, or keep work from a term that has ended.
    pub fn keep_running(&mut self) -> Result<(), String> {
        for at in (0..self.running.len()).rev() {
            if self.running[at].tasks.try_join_next().is_some() && !self.running.remove(at).is_stopping {
                return Err("a replica has ended, and its webhook with it".to_owned());
            }
        }
        let holder = promises::holder(&self.world.lock());
        for Replica { name, context, .. } in self.running.iter().filter(|it| holder != it.name) {
            promise!(context.mail.to_reports.take().0.is_empty(), "mail of {name} outlives its term");
        }
        while self.running.len() < 2 {
            self.started += 1;
            self.running.push(self.start(format!("replica-{}", self.started)));
        }
        Ok(())
    }

    fn start(&self, name: String) -> Replica {
        let client = network::client(&self.world, &name, true);
        let (namespace, replica) = (INSTALLATION.to_owned(), name.clone());
        let installation = Installation { client: client.clone(), namespace, name: INSTALLATION.to_owned(), replica };
        let (caches, metrics) = (Arc::new(Caches::default()), Arc::new(Metrics::new().unwrap()));
        let (events, write_events) = Events::new(client.clone(), &name, metrics.clone());
        let context = Context {
            client,
            writer: Writer::without_lease(network::client(&self.world, &name, false)),
            caches: caches.clone(),
            gauges: Arc::new(self.world.clone()),
            events,
            metrics,
            settings: Arc::new(Settings::default()),
            rollouts: true,
            name: INSTALLATION.to_owned(),
            narrows: self.narrows,
            mail: Arc::default(),
        };
        let path = Arc::new(ArcSwapOption::from_pointee(EVICTION_PATH.to_owned()));
        let webhook = evictions::webhook::routes(context.clone(), path);
        let (mut tasks, stop) = (JoinSet::new(), Arc::new(Notify::new()));
        let (followed, stopped, own) = (installation.clone(), stop.clone(), context.clone());
        tasks.spawn(write_events);
        tasks.spawn(async move { Box::pin(caches.follow(&followed)).await });
        tasks.spawn(async move { drop(Box::pin(controllers::run(&own, &installation, stopped.notified())).await) });
        Replica { name, tasks, stop, is_stopping: false, webhook, context }
    }

    pub fn any_webhook(&self) -> Option<Router> {
        self.world.lock().random.choice(&self.running).map(|replica| replica.webhook.clone())
    }

    /// Now and then kills, stops or cuts off the leader. It does so more often while a write of the leader is late.
    pub fn disturb(&mut self) {
        let mut world = self.world.lock();
        let lease = world.store.get("leases", INSTALLATION).unwrap_or_default();
        let Some(at) = self.running.iter().position(|it| lease["spec"]["holderIdentity"] == it.name) else { return };
        let (leader, now) = (&mut self.running[at], Instant::now());
        let is_writing = world.late_writes.iter().any(|it| it.replica == leader.name && it.due > now);
        if leader.is_stopping || !world.chance(if is_writing { 0.08 } else { 0.02 }) {
            return;
        }
        let fate = world.random.choice(["is killed", "is stopped", "is cut off", "cannot reach the Lease"]).unwrap();
        world.log(|| format!("fault: {} {fate}", leader.name));
        match fate {
            "is killed" => {
                drop(world);
                self.running.remove(at);
            }
            "is stopped" => {
                let own = world.late_writes.iter_mut().filter(|it| it.replica == leader.name);
                own.for_each(|write| write.precedes_stop = write.awaited.strong_count() > 0);
                leader.is_stopping = true;
                leader.stop.notify_one();
            }
            _ => {
                let until = now + Duration::from_secs(world.random.u64(5..30));
                world.cut_off.insert(leader.name.clone(), (until, fate != "is cut off"));
            }
        }
    }
}
