//! The operator goes away in the middle of a wave of restarts.

use e2e::{
    Namespace, eventually,
    liveness::{Endpoints, break_all, has_recovered, pause, web},
    operator, pod, seconds, until,
};

use crate::support::*;

/// The probe's four failures, and as long again for a busy node.
const RESTART_SECONDS: f64 = 16.0;

#[test]
#[ignore = "slow: `make e2e-full` runs it"]
fn a_new_leader_continues_the_waves_and_with_none_every_pause_expires() {
    let ns = Namespace::new("waves-faults");
    ns.apply_file("config/restart-in-waves.yaml");
    web(&ns, 6, 1, 2);
    let (endpoints, first_leader) = (Endpoints::watch(&ns, 6), operator::leader());
    let waiting = || {
        let pods = ns.list("pods", "").into_iter();
        pods.filter(|pod| pause(pod).is_object() && pod::restarts(pod, "app") == 0).collect::<Vec<_>>()
    };

    break_all(&ns);
    until("the first wave", || waiting().len() == 4);
    own(&["delete", "pod", first_leader["metadata"]["name"].as_str().unwrap(), "--wait=false"]);
    until("the next leader to begin the second wave", || waiting().len() == 2);
    // The two Pods of one wave need not be down at the same moment.
    assert!(matches!(endpoints.fewest(), 4 | 5), "{} endpoints were left", endpoints.fewest());
    operator::kill(&operator::leader());
    let _outage = Outage::begin();

    let left = waiting();
    assert_eq!(left.len(), 2);
    let pods = eventually("all six to restart", || Some(ns.list("pods", "")).filter(|it| it.iter().all(has_recovered)));
    for pod in pods.iter().filter(|pod| left.iter().any(|it| it["metadata"]["uid"] == pod["metadata"]["uid"])) {
        let late = seconds(&pod::termination(pod, "app")["finishedAt"]) - seconds(&pause(pod)["until"]);
        let delay = pod["metadata"]["annotations"]["managed-lifecycle.dev/restart-delay-seconds"].as_str().unwrap();
        // The kubelet counts its failures before the delay, and may count them again after it.
        let allowed = delay.parse::<f64>().unwrap() + 2.0 * RESTART_SECONDS;
        assert!((0.0..=allowed).contains(&late), "restarted {late} s after its pause had expired");
    }
}
