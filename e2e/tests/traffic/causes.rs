//! An app for each cause, and safe ones.

use e2e::{Namespace, assert_contains, documents, items, read, resource, sample};
use serde_json::{Value, json};

use super::{assert_passed, run_verify, verify};

const SLOW: &str = "--path=/slow/0.3";

/// The Deployment and Service of `web.yaml`, with two replicas.
pub fn web(change: impl FnOnce(&mut Value)) -> Vec<Value> {
    let mut objects = documents(&read("e2e/manifests/web.yaml"));
    objects[0]["spec"]["replicas"] = 2.into();
    change(&mut objects[0]);
    objects
}

pub fn pod_spec(workload: &mut Value) -> &mut Value {
    &mut workload["spec"]["template"]["spec"]
}

fn app(hint: &str, policy: Option<&str>, change: impl FnOnce(&mut Value)) -> Namespace {
    let ns = Namespace::new(hint);
    let policy = policy.map(|name| documents(&sample(name, &[]))).unwrap_or_default();
    ns.apply_all(policy.into_iter().chain(web(change)));
    ns
}

#[track_caller]
fn main_cause<'a>(result: &'a Value, expected: &str) -> &'a Value {
    let (cause, failed) = (&result["causes"][0], |of: &Value| of["failed"].as_u64().unwrap());
    assert_eq!(cause["cause"], expected, "{result:#}");
    let explained: u64 = items(&result["causes"]).iter().map(failed).sum();
    assert_eq!(explained, failed(&result["new"]) + failed(&result["keptAlive"]));
    cause
}

/// Applies the lines that verify printed, as a user would.
fn apply_fix(ns: &Namespace, cause: &Value) {
    let mut spec = documents(cause["policy"].as_str().unwrap()).remove(0);
    spec["selector"] = json!({"matchLabels": {"app": "web"}});
    ns.apply(resource("ManagedLifecycle", "fix", &spec));
}

#[test]
fn an_app_without_a_pre_stop_hook_stops_while_routed_until_the_printed_fix_is_applied() {
    let ns = app("no-hook", None, |_| {});
    let arguments = ["deploy/web", SLOW, "--connections=new"];
    let result = verify(&ns, &arguments);
    assert_eq!(result["keptAlive"]["sent"], 0);
    apply_fix(&ns, main_cause(&result, "StoppedWhileRouted"));

    let stale = run_verify(&ns, &arguments);
    assert_eq!(stale.code, Some(1));
    for part in ["Failed: ", "failed: new", "▒", "- sleep: {seconds: ", "created before the policies last changed"] {
        assert_contains(&stale.stdout, part);
    }
    assert_contains(&stale.stderr, "Restarting: ");
    assert_eq!(verify(&ns, &arguments)["verdict"], "Passed");
}

#[test]
fn an_app_without_a_readiness_probe_is_ready_too_early() {
    for policy in [Some("keep-alive"), None] {
        let ns = app("too-early", policy, |web| {
            let container = &mut pod_spec(web)["containers"][0];
            container["args"] = json!(["quiet", "then", "sleep", "8", "then", "serve"]);
            container["readinessProbe"].take();
        });
        for pod in ns.await_pods("app=web", 2) {
            ns.await_log(&pod, "web", "listening");
        }
        let result = verify(&ns, &["deploy/web"]);
        // With no policy, it also has no preStop hook. Both causes then begin at the same moment.
        let named = items(&result["causes"]).iter().find(|cause| cause["cause"] == "ReadyTooEarly");
        let cause = named.filter(|_| policy.is_none()).unwrap_or_else(|| main_cause(&result, "ReadyTooEarly"));
        assert_contains(cause["fix"].as_str().unwrap(), "Add a readiness probe");
    }
}

fn deaf(web: &mut Value, on_term: &str) {
    pod_spec(web)["terminationGracePeriodSeconds"] = 3.into();
    pod_spec(web)["containers"][0]["args"] = json!(["quiet", "then", "on-term", on_term, "then", "serve"]);
}

#[test]
fn requests_longer_than_the_grace_period_are_killed() {
    let ns = app("long", Some("drain"), |web| deaf(web, "60"));
    let result = verify(&ns, &["deploy/web", "--path=/slow/10", "--connections=new"]);
    let fix = &e2e::documents(main_cause(&result, "KilledAtDeadline")["policy"].as_str().unwrap())[0];
    // On a busy machine the requests take longer than they ask for.
    assert!(fix["termination"]["shutdownSeconds"].as_u64() >= Some(10), "{fix}");
}

#[test]
fn an_app_that_ignores_sigterm_is_killed() {
    let ns = app("deaf", Some("drain"), |web| deaf(web, "ignore"));
    let result = verify(&ns, &["deploy/web", "--path=/slow/1"]);
    assert_contains(main_cause(&result, "KilledAtDeadline")["why"].as_str().unwrap(), "ignored SIGTERM");
}

#[test]
fn one_replica_with_recreate_leaves_no_pod_ready() {
    let ns = app("recreate", Some("keep-alive"), |web| {
        web["spec"]["replicas"] = 1.into();
        web["spec"]["strategy"] = json!({"type": "Recreate"});
    });
    let result = verify(&ns, &["deploy/web"]);
    assert_contains(main_cause(&result, "NoReadyPod")["fix"].as_str().unwrap(), "RollingUpdate");
}

#[test]
fn a_sleep_saves_new_connections_but_not_kept_ones() {
    let ns = app("kept", Some("drain"), |_| {});
    let result = verify(&ns, &["deploy/web", "--path=/slow/1"]);
    assert_contains(main_cause(&result, "KeptAliveClosed")["policy"].as_str().unwrap(), "relay: {}");
    assert_eq!(result["new"]["failed"], 0, "{result:#}");
}

#[test]
fn a_safe_rollout_passes_ten_times_in_ten() {
    let pass = |times| {
        let ns = app("safe", Some("keep-alive"), |_| {});
        for _ in 0..times {
            assert_passed(&verify(&ns, &["deploy/web", SLOW]));
        }
    };
    std::thread::scope(|scope| [4, 3, 3].map(|times| scope.spawn(move || pass(times))).map(|it| it.join().unwrap()));
}

#[test]
fn requests_that_fail_only_at_the_start_spoil_no_baseline_and_are_not_counted() {
    let ns = app("early", Some("keep-alive"), |web| web["spec"]["replicas"] = 1.into());
    ns.await_rollout("deploy/web");
    let result = verify(&ns, &["deploy/web", "--path=/lose-first"]);
    let failed = ["new", "keptAlive"].map(|client| result[client]["failed"].as_u64().unwrap());
    assert_eq!(failed.iter().sum::<u64>(), 1, "only the new Pod's first request counts: {result:#}");
}

#[test]
fn a_stateful_set_and_a_daemon_set_can_be_verified() {
    let stateful = app("stateful", Some("keep-alive"), |web| {
        web["kind"] = "StatefulSet".into();
        web["spec"]["serviceName"] = "web".into();
    });
    assert_passed(&verify(&stateful, &["sts/web", SLOW]));
    let daemon = app("daemon", Some("keep-alive"), |web| {
        web["kind"] = "DaemonSet".into();
        web["spec"].as_object_mut().unwrap().remove("replicas");
    });
    daemon.await_rollout("ds/web");
    assert_contains(main_cause(&verify(&daemon, &["ds/web"]), "NoReadyPod")["fix"].as_str().unwrap(), "maxSurge");
}

#[test]
fn an_eviction_replaces_one_pod() {
    let ns = app("evict", Some("keep-alive"), |_| {});
    let before = ns.await_pods("app=web", 2);
    assert_passed(&verify(&ns, &["deploy/web", "--path=/status/302", "--expect-status=3xx", "--evict"]));
    assert_eq!(ns.await_pods("app=web", 2).iter().filter(|pod| before.contains(pod)).count(), 1);

    ns.kubectl(&["create", "pdb", "web", "--selector=app=web", "--min-available=2"]);
    let blocked = run_verify(&ns, &["deploy/web", "--evict", "--timeout=10s"]);
    assert_eq!(blocked.code, Some(2));
    assert_contains(&blocked.stderr, "disruption budget");
}

/// Through the Service itself, the client would stay with one Pod, and two runs in three would pass.
#[test]
fn an_eviction_is_measured_although_the_service_has_session_affinity() {
    let ns = Namespace::new("affinity");
    let mut objects = web(|web| web["spec"]["replicas"] = 3.into());
    objects[1]["spec"]["sessionAffinity"] = "ClientIP".into();
    ns.apply_all(objects);
    ns.await_rollout("deploy/web");
    let result = verify(&ns, &["deploy/web", "--path=/slow/1", "--evict", "--connections=new"]);
    main_cause(&result, "StoppedWhileRouted");
    assert_contains(&result["notes"].to_string(), "without its session affinity");
    assert_eq!(ns.list("services", "").len(), 1);
}

#[test]
fn an_evicted_single_replica_leaves_no_pod_ready_until_the_printed_fix_is_applied() {
    let ns = app("replace", Some("drain"), |web| {
        web["spec"]["replicas"] = 1.into();
        pod_spec(web)["containers"][0]["args"] = json!(["quiet", "then", "sleep", "8", "then", "serve"]);
    });
    let arguments = ["deploy/web", "--evict", "--connections=new"];
    let before = verify(&ns, &arguments);
    apply_fix(&ns, main_cause(&before, "NoReadyPod"));
    let after = verify(&ns, &arguments);
    println!("Immediate: {}, ReplaceFirst: {}", before["new"], after["new"]);
    assert_eq!(after["verdict"], "Passed", "{after:#}");
}

#[test]
fn a_headless_service_is_reached_through_dns() {
    let ns = Namespace::new("headless");
    let mut objects = web(|_| {});
    objects[1]["spec"]["clusterIP"] = "None".into();
    ns.apply_all(objects);
    ns.await_rollout("deploy/web");
    main_cause(&verify(&ns, &["deploy/web", "--connections=new"]), "StoppedWhileRouted");
}
