//! The operator is killed, stopped or removed while a Pod is busy.

use std::time::{Duration, Instant};

use e2e::{
    assert_contains, operator, until,
    workers::{Kind, Workers, deletion_cost, state},
};

use crate::support::Outage;

#[test]
#[ignore = "the simulation tests this logic: `make e2e-full` runs it on a kubelet too"]
fn a_pod_that_is_always_busy_is_held_for_its_time_and_no_longer_across_a_change_of_leader() {
    let workers = Workers::new(
        Kind::Script,
        Some(Kind::Script.policy(1, 60).replace("timeoutSeconds: 3600", "timeoutSeconds: 1")),
    );
    let (ns, pod) = (&workers.ns, &workers.start(1)[0]);
    workers.occupy(1, 3600);
    workers.await_marked(pod);
    let began = Instant::now();
    assert_contains(&ns.evict(pod).unwrap_err(), "is busy");
    operator::kill(&operator::leader());
    operator::settle();
    operator::leader();
    assert!(began.elapsed() < Duration::from_secs(55), "the new leader came too late to show anything");
    ns.drain(pod);
    let held = began.elapsed().as_secs_f32();
    println!("the eviction was refused for {held:.1} s");
    assert!((59.0..70.0).contains(&held), "{held}");
}

#[test]
#[ignore = "slow: `make e2e-full` runs it"]
fn a_deleted_pod_finishes_its_task_with_the_operator_down() {
    let workers = Workers::new(Kind::Script, Some(Kind::Script.policy(1, 60)));
    let pods = workers.start(1);
    let _outage = Outage::begin();
    workers.occupy(1, 60);
    workers.scale(0);
    assert_eq!(workers.cut_short_in(&pods), 0);
}

#[test]
#[ignore = "slow: `make e2e-full` runs it"]
fn an_uninstall_gives_a_busy_pod_its_own_deletion_cost_back() {
    let workers = Workers::new(
        Kind::Script,
        Some(Kind::Script.policy(1, 60).replace("timeoutSeconds: 3600", "timeoutSeconds: 1")),
    );
    let pod = &workers.start(1)[0];
    workers.occupy(1, 3600);
    workers.await_marked(pod);
    let _reinstall = operator::uninstall();
    until("the marks to go", || {
        let pod = workers.ns.get(&format!("pod/{pod}"));
        state(&pod).is_null() && deletion_cost(&pod).is_none()
    });
}
