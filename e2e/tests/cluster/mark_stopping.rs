//! The file of `markStopping`, when one of two containers restarts.

use e2e::{Namespace, items, pod, until};
use serde_json::json;

use crate::hooks::support::*;

const POD: &str = MANAGED[0];

fn run_in(ns: &Namespace, container: &str, command: &[&str]) -> Result<String, String> {
    ns.try_kubectl(&[&["exec", POD, "-c", container, "--"], command].concat())
}

/// `None` if the container does not run.
fn is_marked(ns: &Namespace, container: &str) -> Option<bool> {
    match run_in(ns, container, &command("cat /.managed-lifecycle/state/stopping")) {
        Ok(_) => Some(true),
        Err(error) => error.contains("exit code 1\n").then_some(false),
    }
}

#[test]
fn a_liveness_kill_marks_only_its_container_and_only_until_the_restart() {
    let ns = restricted("mark");
    ns.apply(sample("keep-alive", &[("sleep: {seconds: 5}", "sleep: {seconds: 1}")]));
    // The app lingers after SIGTERM, so that the test can see its file.
    let mut two = app(POD, "on-term 15 then serve");
    let mut other = two["spec"]["containers"][0].clone();
    other["name"] = "other".into();
    other["args"] = json!(["serve", "9090"]);
    other["ports"] = json!([{"containerPort": 9090}]);
    other["securityContext"]["runAsUser"] = 13000.into();
    two["spec"]["containers"].as_array_mut().unwrap().push(other);
    let get = json!({"port": "http", "path": "/ready"});
    let probe =
        |failures: u32| json!({"httpGet": get, "periodSeconds": 1, "timeoutSeconds": 5, "failureThreshold": failures});
    ns.apply(with(with(two, "livenessProbe", probe(5)), "startupProbe", probe(120)));
    let created = ns.await_ready(POD);
    assert_eq!(created["spec"]["terminationGracePeriodSeconds"], 30 + 1 + 30);
    assert_eq!([is_marked(&ns, "app"), is_marked(&ns, "other")], [Some(false); 2]);

    act(&ns, POD, "get http://127.0.0.1:8080/unready").unwrap();
    until("the app to be marked", || is_marked(&ns, "app") == Some(true));
    assert_eq!(is_marked(&ns, "other"), Some(false));
    let hook = items(&created["spec"]["containers"][1]["lifecycle"]["preStop"]["exec"]["command"]);
    run_in(&ns, "other", &hook.iter().map(|word| word.as_str().unwrap()).collect::<Vec<_>>()).unwrap();

    ns.await_object(&format!("pod/{POD}"), "a restart", |it| pod::restarts(it, "app") == 1 && pod::is_ready(it));
    assert_eq!([is_marked(&ns, "app"), is_marked(&ns, "other")], [Some(false), Some(true)]);
}
