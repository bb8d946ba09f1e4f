//! Unchanged workers with tasks of a minute, with the samples of `config/` and with no policy. Each test prints its
//! figures. It needs two nodes. `RUNS` is the number of scale-downs.
#![cfg(test)]

use std::{
    sync::{Barrier, Mutex},
    thread,
    time::{Duration, Instant},
};

use e2e::{
    Namespace, eventually, kubectl, run, until,
    workers::{Kind, WORKER, Workers, roll_out_redis},
};

const TASK_SECONDS: u32 = 60;
const PERIOD_SECONDS: u32 = 10;
/// The age that the manual gives for the operator's knowledge: two periods, and at most one for the checks.
const OLDEST_STATE: Duration = Duration::from_secs(3 * PERIOD_SECONDS as u64);

/// Runs `arm` for each kind with no policy and with one, all at once, and prints the results. Gives them in those pairs.
fn compare<T: Send + std::fmt::Debug>(
    what: &str,
    hold: u32,
    arm: impl Fn(&Workers, &Barrier) -> T + Sync,
) -> [[T; 2]; 3] {
    kubectl(&["uncordon", "--selector=kubernetes.io/os"]);
    kubectl(&["cordon", "node2"]);
    let together = Barrier::new(6);
    let results = thread::scope(|scope| {
        let start = |kind: Kind, policy| {
            scope.spawn({
                let (arm, together) = (&arm, &together);
                move || arm(&Workers::new(kind, policy), together)
            })
        };
        let arms = Kind::ALL.map(|kind| [start(kind, None), start(kind, Some(kind.policy(PERIOD_SECONDS, hold)))]);
        arms.map(|pair| pair.map(|arm| arm.join().unwrap()))
    });
    kubectl(&["uncordon", "--selector=kubernetes.io/os"]);
    for (kind, [without, with]) in Kind::ALL.iter().zip(&results) {
        println!("{kind:?}, {what}: {without:?} with no policy, {with:?} with it");
    }
    results
}

/// Does this once for all arms, when all have come so far.
fn once(together: &Barrier, work: impl FnOnce()) {
    together.wait().is_leader().then(work);
    together.wait();
}

#[test]
fn a_scale_down_removes_only_idle_pods() {
    let runs = std::env::var("RUNS").map_or(20, |runs| runs.parse().unwrap());
    // Dozens of interpreters that start at once would leave no processor time for the checks.
    let starting = Mutex::new(());
    let arm = |kind: Kind, policy: Option<String>| {
        let workers = Workers::new(kind, policy);
        let fill = |work: &dyn Fn()| {
            let _turn = starting.lock().unwrap();
            work();
            workers.await_working(10);
        };
        fill(&|| drop(workers.start(10)));
        let is_right = |_: &usize| {
            let (busy, began) = (workers.occupy(4, TASK_SECONDS), Instant::now());
            thread::sleep(OLDEST_STATE);
            workers.scale(5);
            let staying = eventually("the scale-down", || Some(workers.staying()).filter(|pods| pods.len() == 5));
            fill(&|| workers.scale(10));
            thread::sleep(Duration::from_secs((TASK_SECONDS + 2).into()).saturating_sub(began.elapsed()));
            busy.iter().all(|pod| staying.contains(pod))
        };
        (0..runs).filter(is_right).count()
    };
    // With no policy, the ReplicaSet's choice does not depend on the program.
    let (without, with) = thread::scope(|scope| {
        let with = Kind::ALL.map(|kind| scope.spawn(move || arm(kind, Some(kind.policy(PERIOD_SECONDS, 3600)))));
        (arm(Kind::Script, None), with.map(|arm| arm.join().unwrap()))
    });
    println!(
        "Scale-downs of {runs} that removed no busy Pod: {without} with no policy, {with:?} for {:?} with it",
        Kind::ALL
    );
    assert_eq!(with, [runs; 3]);
}

#[test]
fn a_rollout_cuts_no_task_short() {
    let results = compare("tasks of 2 cut short by a rollout", 3600, |workers, _| {
        let old = workers.start(3);
        workers.occupy(2, TASK_SECONDS);
        workers.ns.kubectl(&["rollout", "restart", "deployment/worker"]);
        workers.cut_short_in(&old)
    });
    assert_eq!(results.map(|[_, with]| with), [0; 3]);
}

#[test]
fn an_idle_pod_goes_about_as_soon_as_with_no_policy() {
    let turn = std::sync::Mutex::new(());
    compare("seconds until each of 5 idle Pods has gone", 3600, |workers, together| {
        let pods = workers.start(5);
        together.wait();
        let _turn = turn.lock().unwrap();
        workers.ns.kubectl(&["delete", "deployment/worker", "--cascade=orphan"]);
        workers.ns.kubectl(&["delete", "replicasets", "--all", "--cascade=orphan"]);
        let time = |pod: &String| {
            let began = Instant::now();
            workers.ns.evict(pod).unwrap();
            workers.ns.await_gone(&format!("pod/{pod}"));
            (began.elapsed().as_secs_f32() * 10.0).round() / 10.0
        };
        pods.iter().map(time).collect::<Vec<_>>()
    });
}

/// Starts the workers on node2, gives them work, and drains that node as an autoscaler would. Counts what is cut short.
fn drain(workers: &Workers, together: &Barrier, give_work: impl FnOnce()) -> usize {
    once(together, || {
        kubectl(&["uncordon", "node2"]);
        kubectl(&["cordon", "--selector=kubernetes.io/hostname!=node2"]);
    });
    let old = workers.start(3);
    once(together, || drop(kubectl(&["uncordon", "--selector=kubernetes.io/os"])));
    give_work();
    once(together, || {
        let selector = format!("--pod-selector={WORKER}");
        run("kubectl", &["drain", "node2", "--grace-period=30", "--delete-emptydir-data", "--timeout=5m", &selector])
            .succeed();
    });
    workers.cut_short_in(&old)
}

#[test]
fn a_drain_with_a_short_grace_period_cuts_no_task_short() {
    let results = compare("tasks of 2 cut short by a drain", 3600, |workers, together| {
        drain(workers, together, || drop(workers.occupy(2, TASK_SECONDS)))
    });
    assert_eq!(results.map(|[_, with]| with), [0; 3]);
}

#[test]
fn with_a_queue_that_is_never_empty_the_policy_cuts_no_more_tasks_short_than_no_policy() {
    let results = compare("tasks cut short by a drain of 3 Pods with a full queue", 20, |workers, together| {
        drain(workers, together, || {
            workers.add_tasks(15, TASK_SECONDS);
            until("every worker to be busy", || workers.runs("started").len() >= 3);
        })
    });
    assert!(results.iter().all(|[without, with]| with <= without));
}

#[test]
fn redis_loses_no_acknowledged_write_in_a_rollout() {
    let (without, with) = (Namespace::new("redis"), Namespace::new("redis"));
    with.apply_file("config/redis-hand-over.yaml");
    let [without, with] = [without, with].map(|ns| roll_out_redis(&ns).0);
    println!("Redis: {without} with no policy, {with} with it");
    assert!(with.ends_with("lost=0"));
}
