//! Runs two replicas with all their controllers against an API server in memory, on a paused clock.
//!
//! A seed chooses the features in use, what users do, and the faults: of requests, of watches and of replicas. The
//! [`promises`] are checked at every write. Then the faults end, and all work must come to an end too.
//!
//! `SEEDS=1000` runs that many seeds, from `FIRST_SEED` or 0. `SEED=7` runs one and prints its history.

mod api;
mod busy;
mod kubelet;
mod network;
mod patch;
mod promises;
mod releases;
mod replica;
mod store;
mod users;
mod workloads;
mod world;

use std::{
    num::NonZeroUsize,
    sync::atomic::{AtomicU64, Ordering},
    time::Duration,
};

use tokio::time::{Instant, sleep};

use self::{replica::Replicas, users::Users, world::Shared};
use crate::runtime::clock;

/// As in the operator. The system's allocator took a quarter of a seed's time.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const SEEDS_IN_CI: u64 = 200;
/// A long run goes on after a failure, so that one run finds several faults.
const MOST_FAILURES: u64 = 20;
/// One seed in this many has fifty workloads that release at once. It takes as long as a hundred others.
const CROWDED_EVERY: u64 = 1000;
const FAULTS_LAST: Duration = Duration::from_mins(1);
/// Longer than any back-off, and than the timeout of a request.
const QUIET: Duration = Duration::from_secs(35);
/// Fifty workloads take turns, some with several releases.
const MUST_SETTLE_IN: Duration = Duration::from_mins(20);
/// No timer of the operator is a multiple of this, so the two meet in every order.
const TICK: Duration = Duration::from_millis(930);

async fn run(world: &Shared, is_crowded: bool) -> Result<(), String> {
    let mut users = Users::new(world, is_crowded);
    let mut replicas = Replicas::new(world, users.narrows());
    let began = Instant::now();
    loop {
        sleep(TICK).await;
        if began.elapsed() < FAULTS_LAST {
            users.act(&replicas);
            replicas.disturb();
        } else if world.lock().fault_rate.take().is_some() {
            users.finish();
        }
        replicas.keep_running()?;
        let mut world = world.lock();
        workloads::tick(&mut world);
        kubelet::tick(&mut world);
        world.broken_promise.take().map_or(Ok(()), Err)?;
        let is_quiet = world.fault_rate.is_none() && world.last_write.elapsed() >= QUIET;
        if began.elapsed() > MUST_SETTLE_IN {
            promises::at_rest(&world)?;
            return Err("the operator never stops writing".to_owned());
        } else if is_quiet && promises::at_rest(&world).is_ok() {
            return Ok(());
        }
    }
}

/// The history of the seed, and the promise that it has broken, if any.
fn simulate(seed: u64, keeps_history: bool) -> (Vec<String>, Result<(), String>) {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
    runtime.block_on(async {
        clock::set("2030-01-01T00:00:00Z".parse().unwrap());
        let world = Shared::new(seed, keeps_history);
        let result = run(&world, (seed + 1).is_multiple_of(CROWDED_EVERY)).await;
        let history = world.lock().history.take();
        (history.unwrap_or_default(), result)
    })
}

#[test]
fn every_promise_holds() {
    let number = |name| std::env::var(name).ok().map(|text| text.parse::<u64>().expect("a number"));
    if let Some(seed) = number("SEED") {
        let (history, result) = simulate(seed, true);
        println!("{}", history.join("\n"));
        return result.unwrap();
    }
    let first = number("FIRST_SEED").unwrap_or(0);
    let (next, end) = (AtomicU64::new(first), first + number("SEEDS").unwrap_or(SEEDS_IN_CI));
    let failures = AtomicU64::new(0);
    let work = || {
        let seeds = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        for seed in seeds.take_while(|seed| *seed < end && failures.load(Ordering::Relaxed) < MOST_FAILURES) {
            let result = std::panic::catch_unwind(|| simulate(seed, false).1);
            if let Err(broken) = result.unwrap_or_else(|_| Err("the simulation has panicked".to_owned())) {
                failures.fetch_add(1, Ordering::Relaxed);
                println!("seed {seed}: {broken}");
            }
            if (seed + 1) % 5000 == 0 {
                println!("reached seed {seed}");
            }
        }
    };
    std::thread::scope(|scope| {
        for _ in 0..std::thread::available_parallelism().map_or(1, NonZeroUsize::get) {
            scope.spawn(work);
        }
    });
    assert_eq!(failures.into_inner(), 0, "seeds have failed. To see the history of one, run: make simulate SEED=N");
}

/// A change to the simulation's random choices gives these other histories. Then only `make simulate` finds such cases.
#[test]
fn seeds_with_rare_races_keep_their_promises() {
    for (seed, race) in [
        (1035, "a Job is created late, beside the next one"),
        (9341, "a rollback between two ReplicaSets of one second"),
        (61_706, "a replacement goes while the old Pod's label is being written"),
        (64_066, "a rerun ends while the watch of guards is silent"),
        (76_764, "a replacement goes while the eviction is on its way"),
    ] {
        assert_eq!(simulate(seed, false).1, Ok(()), "seed {seed}: {race}");
    }
}

#[test]
fn a_seed_always_has_the_same_history() {
    for seed in 0..4 {
        let [(first, _), (second, _)] = [seed; 2].map(|seed| simulate(seed, true));
        assert!(first.len() > 10);
        assert_eq!(first.iter().zip(&second).find(|(first, second)| first != second), None, "seed {seed}");
    }
}
