//! `rollout.after`, `kubectl lifecycle wait` and `kubectl lifecycle rerun`.

use e2e::{Namespace, assert_contains, gated::deployment, plugin, sample, until};
use serde_json::{Value, json};

fn wait(ns: &Namespace, workload: &str, more: &[&str]) -> (Option<i32>, Value) {
    let finished = plugin(ns, &[&["wait", workload, "-o", "json"], more].concat()).finish();
    (finished.code, serde_json::from_str(&finished.stdout).unwrap_or_else(|_| panic!("{finished:?}")))
}

/// Its Pods take a while to stop, and call the stand-in database when they have.
fn workload(name: &str, release: &str, after: &str) -> Value {
    let mut workload = deployment(name, 1);
    let template = &mut workload["spec"]["template"];
    template["metadata"]["labels"]["example.com/schema"] = "shop".into();
    let container = &mut template["spec"]["containers"][0];
    container["name"] = name.into();
    container["env"] = json!([{"name": "RELEASE", "value": release}, {"name": "AFTER", "value": after}]);
    let stops = format!("sleep {} then get http://db/{name}-{release}-stops", if name == "web" { 0 } else { 4 });
    container["lifecycle"] =
        json!({"preStop": {"exec": {"command": format!("/fixture {stops}").split(' ').collect::<Vec<_>>()}}});
    workload
}

#[test]
fn a_step_runs_after_the_last_old_pod_and_its_failure_fails_the_pipeline_but_holds_no_pod() {
    let ns = Namespace::new("after");
    ns.start_db();
    let steps = [
        ("[/app, migrate]", r#"[/fixture, get, "http://db/expand-$(RELEASE)"]"#),
        ("[/app, migrate, --contract]", r#"[/fixture, get, "http://db/$(AFTER)"]"#),
    ];
    ns.apply(sample("after-rollout", &steps));
    let ship = |release, after| ns.apply_all([workload("worker", release, ""), workload("web", release, after)]);
    ship("1", "contract-1");
    assert_eq!(wait(&ns, "deploy/web", &[]).1["result"], "Succeeded");
    assert_eq!(ns.db_requests(), ["expand-1", "contract-1"]);

    ship("2", "status/500");
    let (code, ending) = wait(&ns, "deploy/web", &[]);
    assert!(code == Some(1) && ending["log"].to_string().contains("500"), "{ending}");
    assert_contains(&ending["message"].to_string(), "post-rollout step contract failed");
    // The worker's image is unchanged, so its new Pod need not wait for `expand`.
    let requests = ns.db_requests().split_off(2);
    let without = |one: &str| requests.iter().filter(|it| *it != one).cloned().collect::<Vec<_>>();
    assert_eq!(without("worker-1-stops"), ["expand-2", "web-1-stops", "status/500"]);
    assert!(requests[..3].iter().any(|it| it == "worker-1-stops"), "{requests:?}");
    until("the report", || ns.kubectl(&["get", "lcr/deployment-web"]).contains("MigrationFailed"));
    assert_contains(&plugin(&ns, &["explain", "deploy/web"]).succeed(), "contract failed");
    ns.kubectl(&["scale", "deployment/web", "--replicas=2"]);
    ns.await_rollout("deployment/web");

    let rerun = |more: &[&str]| plugin(&ns, &[&["rerun", "deploy/worker"], more].concat()).result();
    assert_contains(&rerun(&[]).unwrap_err(), "pass --yes");
    assert_contains(&rerun(&["--yes"]).unwrap(), "contract runs again");
    assert_eq!(wait(&ns, "deploy/web", &[]).0, Some(1));
    assert_contains(&rerun(&["--yes", "--step=expand"]).unwrap(), "expand runs again");
    until("both reruns", || ns.db_requests()[6..] == ["status/500", "expand-2"]);

    ship("1", "contract-1");
    assert_contains(&ns.await_event("web", "RollbackAfterStep"), "contract");
    let generation =
        format!("--for=jsonpath={{.status.workloadGeneration}}={}", ns.get("deployment/web")["metadata"]["generation"]);
    for condition in [generation.as_str(), "--for=condition=Migrated", "--for=condition=RolledOut"] {
        ns.kubectl(&["wait", "lcr/deployment-web", condition, "--timeout=3m"]);
    }
}

#[test]
fn wait_works_with_no_policy_and_shows_why_a_new_pod_cannot_start() {
    let ns = Namespace::new("wait");
    let with_args = |args: &str| {
        let mut web = deployment("web", 1);
        let container = &mut web["spec"]["template"]["spec"]["containers"][0];
        container["args"] = json!(args.split(' ').collect::<Vec<_>>());
        container["readinessProbe"] = json!({"tcpSocket": {"port": 8080}, "periodSeconds": 1});
        ns.apply(web);
    };
    with_args("serve");
    assert_eq!(wait(&ns, "deploy/web", &[]).0, Some(0));
    with_args("sleep 3600");
    let (code, ending) = wait(&ns, "deploy/web", &["--timeout=3s"]);
    assert_eq!((code, &ending["result"]), (Some(2), &json!("TimedOut")));
    with_args("say no-such-column then exit 3");
    let (code, ending) = wait(&ns, "deploy/web", &[]);
    assert!(code == Some(1) && ending["log"].to_string().contains("no-such-column"), "{ending}");
}
