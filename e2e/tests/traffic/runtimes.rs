//! Each row of the table of runtimes, and each recipe, with the real program.

use e2e::{Namespace, assert_contains, eventually, plugin, read, sample, until};

use super::{assert_passed, verify};

/// Starts an app of `e2e/runtimes` under the policy that `suggest` prints for it.
fn suggested(runtime: &str, workload: &str) -> Namespace {
    let ns = Namespace::new(runtime);
    ns.apply_file(&format!("e2e/runtimes/{runtime}.yaml"));
    ns.await_rollout(workload);
    let policy = plugin(&ns, &["suggest", workload]).succeed();
    assert_contains(&policy, &format!("runs {runtime}, recognized from its command"));
    ns.apply(policy);
    assert_eq!(plugin(&ns, &["suggest", workload]).succeed(), "");
    ns.kubectl(&["rollout", "restart", workload]);
    ns.await_rollout(workload);
    ns
}

fn loses_no_request(runtime: &str) {
    let ns = suggested(runtime, "deploy/web");
    let result = verify(&ns, &["deploy/web", "--path=/slow/0.3"]);
    assert_passed(&result);
    assert_eq!(result["notes"], serde_json::json!([]));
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
fn gunicorn() {
    loses_no_request("gunicorn");
}

#[test]
fn node() {
    loses_no_request("node");
}

#[test]
fn celery_finishes_a_task_that_is_longer_than_the_default_grace_period() {
    let ns = suggested("celery", "deploy/worker");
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
fn websockets_are_closed_cleanly_and_not_all_at_once() {
    let ns = Namespace::new("websockets");
    ns.apply(format!("{}\n---\n{}", sample("websockets", &[]), read("e2e/runtimes/websockets.yaml")));
    ns.await_rollout("deploy/web");
    let count = |text: &str| ns.logs("client", "client").matches(text).count();
    until("20 connections", || count("connected") == 20);
    ns.kubectl(&["rollout", "restart", "deploy/web"]);
    ns.await_rollout("deploy/web");
    ns.await_pods("app=web", 2);
    let closed = eventually("all to connect again", || {
        Some(count("closed")).filter(|it| *it >= 20 && count("connected") == it + 20)
    });
    assert_eq!(count("closed with 1012"), closed, "{}", ns.logs("client", "client"));
    let log = ns.kubectl(&["logs", "client", "--timestamps"]);
    let seconds: std::collections::HashSet<_> =
        log.lines().filter(|line| line.contains("closed")).map(|line| &line[..19]).collect();
    assert!(seconds.len() >= 4, "{log}");
}

#[test]
fn the_manual_has_the_recipes_that_are_tested() {
    let lines = |text: &str| text.lines().map(str::trim).filter(|it| !it.is_empty()).collect::<Vec<_>>().join("\n");
    let manual = lines(&read("docs/recipes.md"));
    for runtime in ["gunicorn", "haproxy", "nginx", "node", "websockets"] {
        let app = read(format!("e2e/runtimes/{runtime}.yaml"));
        let recipe = app.split_once("The recipe begins.").unwrap().1.split_once("The recipe ends.").unwrap().0;
        assert_contains(&manual, &lines(recipe.trim_end_matches([' ', '#', '/'])));
    }
}
