//! The operator is killed, turned off or removed while a Pod waits for its replacement.

use e2e::{
    Namespace, assert_contains,
    eviction::{WEB, name},
    kubectl,
    operator::{self, CHART, NAMESPACE, Restore},
    pod, until,
};

use crate::{chart::may, support::own};

#[test]
#[ignore = "the simulation tests this logic: `make e2e-full` runs it on a kubelet too"]
fn a_new_leader_finishes_a_replacement() {
    let ns = Namespace::new("replace-leader");
    let old = ns.start_web(1, 600).remove(0);
    ns.hold_new_pods();
    ns.begin_replacement(&old);
    operator::kill(&operator::leader());
    ns.release_new_pods();
    assert_ne!(name(&ns.await_exactly(1)[0]), old);
    operator::settle();
}

#[test]
#[ignore = "slow: `make e2e-full` runs it"]
fn an_uninstall_or_turning_evictions_off_returns_the_pod() {
    let ns = Namespace::new("replace-uninstall");
    let old = ns.start_web(1, 600).remove(0);
    // With this budget, the replacement becomes Ready and the old Pod stays.
    ns.kubectl(&["create", "pdb", "web", "--selector", WEB, "--min-available=2"]);
    let replace = || {
        until("the webhook to answer", || ns.evict(&old).is_err_and(|it| it.contains("is replaced before")));
        ns.await_phase(&old, "Replaced");
    };
    let path = || {
        kubectl(&["get", "mutatingwebhookconfiguration/managed-lifecycle-evictions", "-o=jsonpath={..service.path}"])
    };
    let before = path();
    let restore = Restore::current();
    restore.apply(CHART, &[]);
    assert_eq!((before.len(), path()), (39, before));

    replace();
    e2e::helm(&["uninstall", NAMESPACE, "-n", NAMESPACE, "--wait"]);
    assert_eq!(name(&ns.await_exactly(1)[0]), old);
    until("the old replicas to go", || own(&["get", "pods", "-o=name"]).is_empty());

    restore.apply(CHART, &[]);
    operator::settle();
    replace();
    restore.apply(CHART, &["--set", "evictions.enabled=false"]);
    assert_eq!(name(&ns.await_exactly(1)[0]), old);
    ns.await_object("managedlifecycle/replace-first", "the value that it needs", |policy| {
        pod::condition(policy, "FullyApplied")["message"].to_string().contains("evictions.enabled is false")
    });
    let operator = "system:serviceaccount:managed-lifecycle:managed-lifecycle";
    for request in ["create pods", "delete pods", "create pods --subresource=eviction", "get persistentvolumeclaims"] {
        assert!(!may(operator, &format!("{request} -n default")), "{request}");
    }
    assert_contains(&ns.evict(&old).unwrap_err(), "disruption budget");
}
