//! All that one seed's tasks share.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

use serde_json::Value;
use tokio::time::Instant;

use super::store::{Object, Revision, Store, name};
use crate::runtime::recovery::lock;

#[derive(Clone)]
pub struct Shared(Arc<Mutex<World>>);

pub struct World {
    pub store: Store,
    pub random: fastrand::Rng,
    /// The share of requests that meet a fault. `None` once the faults have ended.
    pub fault_rate: Option<f64>,
    /// Until when each replica's requests fail, and whether only those for the Lease do.
    pub cut_off: BTreeMap<String, (Instant, bool)>,
    /// The writes that the network is holding back.
    pub late_writes: Vec<LateWrite>,
    /// Of the operator, apart from its Lease.
    pub last_write: Instant,
    /// Each has the replica's name, and lasts as long as its watch.
    pub watches: Vec<std::sync::Weak<String>>,
    pub truth: Truth,
    pub broken_promise: Option<String>,
    pub history: Option<Vec<String>>,
    began: Instant,
}

pub struct LateWrite {
    pub replica: String,
    pub sent: Instant,
    pub due: Instant,
    /// Lasts while the replica waits for the answer.
    pub awaited: std::sync::Weak<()>,
    /// It was awaited when the replica was told to stop.
    pub precedes_stop: bool,
}

/// What has really happened, whatever the objects say.
#[derive(Default)]
pub struct Truth {
    /// The app and release of each migration that has run to its end.
    pub migrated: BTreeSet<(String, u32)>,
    /// Likewise, for those that have had a Job.
    pub tried: BTreeSet<(String, u32)>,
    /// Likewise, for those that users have rolled back to.
    pub rolled_back_to: BTreeSet<(String, u32)>,
    /// Likewise, for the step after a rollout.
    pub contracted: BTreeSet<(String, u32)>,
    /// Likewise, for the Pods that were admitted while their policy was deleted.
    pub started_without_policy: BTreeSet<(String, u32)>,
    /// A user has done something after which a step may run again.
    pub may_repeat: bool,
    /// The Pods whose liveness probe fails until they restart.
    pub broken: BTreeSet<String>,
    /// When each Pod's kubelet takes its next step.
    pub due: BTreeMap<String, Instant>,
    pub budget_blocks_until: Option<Instant>,
    /// Which Pod the operator was not allowed to evict, and when.
    pub refused_evictions: Vec<(Option<String>, Instant)>,
    /// By the Pod's address. Any other Pod is idle.
    pub workers: BTreeMap<String, Worker>,
    /// The deletion cost that a user last gave each Pod.
    pub own_costs: BTreeMap<String, String>,
    pub policy_edits: u32,
    pub restarts: BTreeMap<String, u32>,
}

/// What a worker does when it is asked whether it is busy.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Worker {
    Has(u16),
    Hangs,
    Babbles,
}

impl Shared {
    pub fn new(seed: u64, keeps_history: bool) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        Self(Arc::new(Mutex::new(World {
            store: Store::default(),
            fault_rate: random.choice([0.0, 0.01, 0.03, 0.1]),
            random,
            cut_off: BTreeMap::new(),
            late_writes: Vec::new(),
            last_write: Instant::now(),
            watches: Vec::new(),
            truth: Truth::default(),
            broken_promise: None,
            history: keeps_history.then(Vec::new),
            began: Instant::now(),
        })))
    }

    pub fn lock(&self) -> MutexGuard<'_, World> {
        lock(&self.0)
    }
}

impl World {
    pub fn chance(&mut self, probability: f64) -> bool {
        self.random.f64() < probability
    }

    pub fn delay(&mut self, seconds: std::ops::Range<u64>) -> Duration {
        Duration::from_millis(self.random.u64(seconds.start * 1000..seconds.end * 1000))
    }

    pub fn log(&mut self, line: impl FnOnce() -> String) {
        let seconds = self.began.elapsed().as_secs_f64();
        self.history
            .iter_mut()
            .zip([line])
            .for_each(|(history, line)| history.push(format!("{seconds:7.2} {}", line())));
    }

    pub fn check(&mut self, promise: Result<(), String>) {
        if let Err(broken) = promise {
            self.log(|| format!("BROKEN: {broken}"));
            self.broken_promise.get_or_insert(broken);
        }
    }

    pub fn put(&mut self, actor: &str, resource: &str, name: &str, new: Option<Value>) -> Option<Revision> {
        let revision = self.store.put(resource, name, new)?;
        let holder = |lease: &Option<Object>| lease.as_ref().map(|it| it["spec"]["holderIdentity"].clone());
        if resource != "leases" || holder(&revision.old) != holder(&revision.new) {
            self.log(|| match (&revision.old, &revision.new) {
                (Some(old), Some(new)) => format!("{actor} changes {resource}/{name}: {}", json_patch::diff(old, new)),
                (_, Some(new)) => {
                    format!("{actor} creates {resource}/{name}: {}", new.get("note").unwrap_or(&new["spec"]))
                }
                (_, None) => format!("{actor} deletes {resource}/{name}"),
            });
        }
        Some(revision)
    }

    /// For everything but the operator, whose writes come through the API.
    pub fn create(&mut self, resource: &str, object: Value) {
        let name = name(&object).to_owned();
        self.put("cluster", resource, &name, Some(object));
    }

    pub fn edit(&mut self, resource: &str, name: &str, patch: &Value) {
        let Some(mut object) = self.store.get(resource, name).as_deref().cloned() else { return };
        json_patch::merge(&mut object, patch);
        self.put("cluster", resource, name, Some(object));
    }
}
