//! Each row of the table of runtimes, and each recipe and each protocol of the relay, with the real program.

use e2e::{Namespace, assert_contains, eventually, plugin, read, sample, until};

use super::{assert_passed, verify};

/// Starts an app of `e2e/runtimes` under the policy that `suggest` prints for it, with these flags.
fn suggested(runtime: &str, workload: &str, flags: &[&str]) -> Namespace {
    let ns = Namespace::new(runtime);
    ns.apply_file(&format!("e2e/runtimes/{runtime}.yaml"));
    ns.await_rollout(workload);
    let suggest = || plugin(&ns, &[&["suggest", workload], flags].concat()).succeed();
    let policy = suggest();
    assert_contains(
        &policy,
        &if flags.is_empty() { format!("runs {runtime}, recognized from its command") } else { "relay:".into() },
    );
    ns.apply(policy);
    assert_eq!(suggest(), "");
    ns.kubectl(&["rollout", "restart", workload]);
    ns.await_rollout(workload);
    ns
}

const SLOW: &str = "--path=/slow/0.3";

fn loses_no_request(runtime: &str) {
    passes(&suggested(runtime, "deploy/web", &[]), &[SLOW]);
}

fn relayed(runtime: &str) -> Namespace {
    suggested(runtime, "deploy/web", &["--relay"])
}

fn passes(ns: &Namespace, arguments: &[&str]) {
    let result = verify(ns, &[&["deploy/web"], arguments].concat());
    assert_passed(&result);
    // A busy machine makes the client miss a few requests. With more than a tenth, there is no verdict.
    let is_about_pace = |note: &serde_json::Value| note.as_str().unwrap().starts_with("The client could not keep up");
    assert!(e2e::items(&result["notes"]).iter().all(is_about_pace), "{result:#}");
    let counts = &ns.get("lifecyclereport/deployment-web")["status"]["counts"];
    assert_eq!(counts["hookFailures"], 0, "{:#?}", ns.kubectl(&["get", "events"]));
}

#[test]
fn nginx() {
    loses_no_request("nginx");
}

#[test]
fn haproxy() {
    loses_no_request("haproxy");
}

#[test]
fn php_fpm() {
    loses_no_request("php-fpm");
}

#[test]
fn gunicorn_behind_the_relay() {
    passes(&relayed("gunicorn"), &[SLOW]);
}

#[test]
fn node_behind_the_relay() {
    passes(&relayed("node"), &["--url=http://web/slow/0.3", "--body=hello"]);
}

#[test]
fn grpc_behind_the_relay() {
    passes(&relayed("grpc"), &[]);
}

#[test]
fn celery_finishes_a_task_that_is_longer_than_the_default_grace_period() {
    let ns = suggested("celery", "deploy/worker", &[]);
    // The recipe gives the same Pod.
    ns.apply(sample("queue-worker", &[]));
    ns.kubectl(&["delete", "managedlifecycle/suggested-worker"]);
    ns.await_ready("redis");
    let worker = &ns.await_pods("app=worker", 1)[0];
    assert_eq!(ns.get(&format!("pod/{worker}"))["spec"]["terminationGracePeriodSeconds"], 300);
    ns.kubectl(&["exec", worker, "--", "celery", "-A", "tasks", "call", "tasks.work"]);
    let task = || ns.kubectl(&["exec", "redis", "--", "redis-cli", "get", "task"]);
    until("the task to start", || task() == "started\n");
    ns.kubectl(&["delete", "pod", worker]);
    assert_eq!(task(), "finished\n");
    assert_eq!(ns.list("pods", "app=worker")[0]["spec"]["terminationGracePeriodSeconds"], 300);
}

#[test]
fn the_relay_closes_websockets_cleanly_and_not_all_at_once() {
    let ns = relayed("websockets");
    ns.await_pods("app=web", 2);
    ns.apply_file("e2e/runtimes/websockets-clients.yaml");
    let count = |text: &str| ns.logs("client", "client").matches(text).count();
    until("20 connections", || count("connected") == 20);
    passes(&ns, &[]);
    let closed = eventually("all to connect again", || {
        Some(count("closed")).filter(|it| *it >= 20 && count("connected") == it + 20)
    });
    let log = ns.kubectl(&["logs", "client", "--timestamps"]);
    assert_eq!(count("closed with 1012"), closed, "{log}");
    assert_contains(log.lines().rfind(|line| line.contains("failed")).unwrap(), r#""failed": 0"#);
    let tenths: std::collections::HashSet<_> =
        log.lines().filter(|line| line.contains("closed")).map(|line| &line[..21]).collect();
    assert!(tenths.len() >= 5, "{log}");
}

#[test]
fn the_manual_has_the_recipes_that_are_tested() {
    let lines = |text: &str| text.lines().map(str::trim).filter(|it| !it.is_empty()).collect::<Vec<_>>().join("\n");
    let manual = lines(&read("docs/rollouts.md"));
    for runtime in ["haproxy", "nginx"] {
        let app = read(format!("e2e/runtimes/{runtime}.yaml"));
        let recipe = app.split_once("The recipe begins.").unwrap().1.split_once("The recipe ends.").unwrap().0;
        assert_contains(&manual, &lines(recipe.trim_end_matches([' ', '#', '/'])));
    }
}
