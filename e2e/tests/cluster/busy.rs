//! `busy`, with short tasks. `e2e/tests/workers` has the long runs.

use std::time::{Duration, Instant};

use e2e::{
    BUSYBOX, Namespace, assert_contains, consistently,
    eviction::name,
    operator, plugin,
    report::{await_status, deployment},
    sample, until,
    workers::{Kind, WORKER, Workers, deletion_cost, state},
};
use serde_json::{Value, json};

/// One line, whatever the terminal's width.
fn explain(ns: &Namespace, subject: &str) -> String {
    plugin(ns, &["explain", subject]).succeed().split_whitespace().collect::<Vec<_>>().join(" ")
}

fn await_refusal(ns: &Namespace, pod: &str) {
    let refusal = ns.evict_with(pod, "", &json!({"gracePeriodSeconds": 1})).expect_err("the eviction was allowed");
    assert!(refusal.contains("(TooManyRequests)") && refusal.contains("is busy, so its eviction waits"), "{refusal}");
}

#[test]
fn a_scale_down_removes_idle_pods_and_a_busy_one_is_waited_for_until_its_timeout() {
    let policy = Kind::Script.policy(1, 3600).replace("timeoutSeconds: 3600", "timeoutSeconds: 8");
    let workers = Workers::new(Kind::Script, Some(policy));
    let ns = &workers.ns;
    workers.start(4);
    ns.kubectl(&["annotate", "pods", "-l", WORKER, "controller.kubernetes.io/pod-deletion-cost=7"]);
    let busy = workers.occupy(2, 600);
    assert!(busy.iter().all(|pod| deletion_cost(&workers.await_marked(pod)) == Some((1 << 27) + 7)));
    await_status(ns, "worker", "a busy Pod", |status| status["pods"]["busy"].as_u64() > Some(0));
    assert_contains(
        &explain(ns, "deploy/worker"),
        "Busy Pods of the workload: 2. A scale-down removes idle Pods first.",
    );
    workers.scale(2);
    until("the idle Pods to go", || ns.list("pods", WORKER).len() == 2);
    assert!(workers.staying().iter().all(|pod| busy.contains(pod)));

    ns.kubectl(&["exec", &busy[1], "-c", "worker", "--", "rm", "/tmp/working"]);
    let idle = ns.await_object(&format!("pod/{}", busy[1]), "idle", |pod| state(pod).is_null());
    assert_eq!(deletion_cost(&idle), Some(7));

    ns.kubectl(&["delete", "pod", &busy[0], "--wait=false"]);
    let status = await_status(ns, "worker", "a task cut short", |status| status["counts"]["tasksCutShort"] == 1);
    assert_eq!(status["counts"]["hookFailures"], 0);
    ns.await_event("worker", "TaskCutShort: Container worker of Pod");
    until("the metric", || {
        operator::metric("managed_lifecycle_tasks_cut_short_total", &[("namespace", &ns.name)]) > 0.0
    });
}

#[test]
fn an_eviction_waits_for_its_hold_and_then_the_task_gets_the_whole_grace_period() {
    let workers = Workers::new(Kind::Script, Some(Kind::Script.policy(1, 10)));
    let (ns, pod) = (&workers.ns, &workers.start(1)[0]);
    workers.occupy(1, 600);
    workers.await_marked(pod);
    assert_contains(&ns.evict_with(pod, "?dryRun=All", &json!({})).unwrap(), "is busy, so its eviction would wait");
    let began = Instant::now();
    await_refusal(ns, pod);
    ns.await_event(pod, "EvictionHeld");
    assert_contains(&explain(ns, pod), "Its eviction was first refused");
    until("the hold to end", || ns.evict_with(pod, "", &json!({"gracePeriodSeconds": 1})).is_ok());
    // Its start is stored in whole seconds.
    assert!(began.elapsed() >= Duration::from_secs(9));
    ns.await_event(pod, "EvictionHoldTimedOut");

    assert_eq!(ns.get(&format!("pod/{pod}"))["metadata"]["deletionGracePeriodSeconds"], 3630);
    ns.await_log(pod, "worker", "found the container busy");
    assert_contains(&explain(ns, pod), "Its deletion waits for the task: worker gets its stop signal when it is idle.");
    ns.kubectl(&["exec", pod, "-c", "worker", "--", "rm", "/tmp/working"]);
    ns.await_gone(&format!("pod/{pod}"));
}

fn finishes_its_task(kind: Kind, seconds: u32) {
    let workers = Workers::new(kind, Some(kind.policy(5, 3600)));
    let pods = workers.start(1);
    workers.occupy(1, seconds);
    workers.await_marked(&pods[0]);
    workers.scale(0);
    assert_eq!(workers.cut_short_in(&pods), 0);
}

#[test]
fn celery_shows_that_it_is_busy_and_finishes_its_task() {
    finishes_its_task(Kind::Celery, 45);
}

#[test]
fn sidekiq_shows_that_it_is_busy_and_finishes_its_job() {
    finishes_its_task(Kind::Sidekiq, 45);
}

/// Serves its own `/tmp/metrics`.
fn with_gauge(replicas: u32) -> Value {
    let script = "trap 'exit 0' TERM; echo jobs_running 0 >/tmp/metrics; httpd -p 9090 -h /tmp; sleep 3600 & wait";
    let ports = json!([{"name": "metrics", "containerPort": 9090}]);
    let container = json!({"image": BUSYBOX, "command": ["sh", "-c", script], "args": [], "ports": ports});
    deployment("worker", replicas, "", &container, &json!({}))
}

fn say(ns: &Namespace, pod: &str, page: &str) {
    ns.kubectl(&["exec", pod, "--", "sh", "-c", r#"printf '%s\n' "$0" >/tmp/metrics"#, page]);
}

#[test]
fn a_gauge_ranks_pods_nonsense_is_reported_and_no_mark_outlasts_the_policy() {
    let ns = Namespace::new("busy-gauge");
    ns.apply(sample("busy-gauge", &[("periodSeconds: 10", "periodSeconds: 1")]));
    ns.apply(with_gauge(3));
    ns.await_rollout("deployment/worker");
    let pods = ns.await_pods(WORKER, 3);
    for (pod, page) in pods.iter().zip(["jobs_running 1", "jobs_running{q=\"a\"} 2\njobs_running{q=\"b\"} 3", "<html>"])
    {
        say(&ns, pod, page);
    }
    let cost = |at: usize, level: u32| {
        deletion_cost(&ns.await_object(&format!("pod/{}", pods[at]), "its level", |pod| state(pod)["level"] == level))
    };
    assert!(cost(2, 0) < cost(0, 1) && cost(0, 1) < cost(1, 5));
    ns.await_event(&pods[2], "BusyUnknown: The operator cannot tell whether the Pod is busy");
    until("explain to name the cause", || {
        explain(&ns, "deploy/worker")
            .contains("jobs_running at :9090/metrics, but the answer has no metric of that name")
    });

    let versions =
        || ns.list("pods", WORKER).iter().map(|pod| pod["metadata"]["resourceVersion"].clone()).collect::<Vec<_>>();
    let before = versions();
    consistently(Duration::from_secs(3), "no Pod is written", || versions() == before);
    ns.evict(&pods[2]).unwrap();
    ns.kubectl(&["delete", "managedlifecycle", "busy-gauge"]);
    until("the marks to go", || {
        ns.list("pods", WORKER).iter().all(|pod| state(pod).is_null() && deletion_cost(pod).is_none())
    });
}

#[test]
fn the_replacement_of_a_busy_pod_starts_while_its_eviction_waits() {
    let ns = Namespace::new("busy-replace");
    ns.apply(sample(
        "busy-gauge",
        &[("periodSeconds: 10", "periodSeconds: 1"), ("shutdownSeconds: 3600", "eviction: ReplaceFirst")],
    ));
    ns.apply(with_gauge(1));
    ns.await_rollout("deployment/worker");
    let old = &ns.await_pods(WORKER, 1)[0];
    say(&ns, old, "jobs_running 1");
    ns.await_object(&format!("pod/{old}"), "its level", |pod| state(pod)["level"] == 1);
    await_refusal(&ns, old);
    ns.await_phase(old, "Replaced");
    consistently(Duration::from_secs(3), "the busy Pod stays", || {
        ns.get(&format!("pod/{old}"))["metadata"]["deletionTimestamp"].is_null()
    });
    say(&ns, old, "jobs_running 0");
    until("only the replacement to be left", || matches!(&ns.list("pods", WORKER)[..], [only] if name(only) != *old));
    assert!(ns.events(old).iter().all(|event| !event.starts_with("EvictionBlocked")));
}
