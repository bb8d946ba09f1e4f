//! Hooks in containers that make the agent's work hard.

use e2e::{BUSYBOX, Namespace, assert_contains, pod};
use serde_json::{Value, json};

use super::support::*;

fn post_start(steps: &Value) -> Value {
    policy(json!({"containers": [{"postStart": {"steps": steps}}]}))
}

#[test]
fn each_container_of_a_shared_pid_namespace_gets_its_own_signal_and_log() {
    let (ns, name) = (restricted("two"), MANAGED[1]);
    let steps = |port| json!([{"name": format!("port-{port}"), "waitFor": {"tcpSocket": {"port": port}}}, {"signal": {"name": "SIGUSR1"}}]);
    ns.apply(policy(json!({"containers": [
        {"name": "app", "postStart": {"steps": steps(8080)}},
        {"name": "second", "postStart": {"steps": steps(9090)}},
    ]})));
    let mut pod = app(name, "serve");
    let mut second = with(app(name, "serve 9090"), "ports", json!([]))["spec"]["containers"][0].take();
    second["name"] = "second".into();
    second["securityContext"]["runAsUser"] = 13000.into();
    pod["spec"]["containers"].as_array_mut().unwrap().push(second);
    ns.apply(pod);

    ns.await_ready(name);
    for (container, own, other) in [("app", "port-8080", "port-9090"), ("second", "port-9090", "port-8080")] {
        let log = log_with_signal(&ns, name, container);
        assert!(log.contains(own) && !log.contains(other), "{log}");
    }
}

/// The container's log, once the fixture itself has logged one SIGUSR1.
fn log_with_signal(ns: &Namespace, pod: &str, container: &str) -> String {
    let is_receipt = |line: &&str| line.ends_with(" SIGUSR1") && !line.starts_with("managed-lifecycle");
    e2e::eventually("one SIGUSR1", || {
        Some(ns.logs(pod, container)).filter(|log| log.lines().filter(is_receipt).count() == 1)
    })
}

#[test]
fn a_root_hook_logs_through_a_main_process_that_dropped_its_privileges() {
    let ns = Namespace::new("dropped");
    // By preStop, the main process is sure to have changed its user.
    let steps = json!([{"name": "dropped", "exec": {"command": ["true"]}}]);
    ns.apply(policy(json!({"containers": [{"preStop": {"steps": steps}}]})));
    let script = "echo u:x:77:77::/:/bin/sh >> /etc/passwd
        exec start-stop-daemon -S -n none -c 77:77 -x /bin/sh -- -c 'trap exit TERM; id -u; sleep 600 & wait'";
    let pod = with(pod::fixture("a", "web", ""), "image", BUSYBOX);
    ns.apply(with(pod, "command", ["sh", "-c", script]));

    let follower = Follower::start(&ns, "a", " 77\n");
    delete(&ns, &["a"]);
    assert_contains(&follower.finish(), "preStop step \"dropped\" succeeded");
}

#[test]
fn under_host_pid_nothing_is_signalled_or_logged_through_another_process() {
    let ns = Namespace::new("host-pid");
    ns.apply(post_start(&json!([
        {"signal": {"name": "SIGCONT"}, "onFailure": "Continue"},
        {"name": "warm", "httpGet": {"port": "http"}},
    ])));
    ns.apply(with_spec(pod::fixture("a", "web", "serve"), "hostPID", true));

    let notes = ns.await_ready("a")["metadata"]["annotations"]["managed-lifecycle.dev/notes"].to_string();
    assert_in_order(&notes, &["signal is skipped", "hostPID"]);
    let kept = exec(&ns, "a", &[AGENT, "log"]).unwrap();
    assert_in_order(
        &kept,
        &["logs only to this file, not to the container log: the Pod uses hostPID", "step \"warm\" succeeded"],
    );
    assert!(!ns.await_log("a", "app", "GET /").contains("managed-lifecycle"));
}

#[test]
fn names_and_https_work_whatever_nsswitch_conf_says() {
    let (ns, name) = (restricted("nsswitch"), MANAGED[0]);
    let api_server = json!({"scheme": "HTTPS", "host": "kubernetes.default", "port": 443, "path": "/readyz"});
    ns.apply(post_start(&json!([{"name": "call", "httpGet": api_server}])));
    let mut pod = app(name, "serve");
    pod["spec"]["volumes"] = json!([{"name": "etc", "configMap": {"name": "etc"}}]);
    let mounts = json!([{"name": "etc", "mountPath": "/etc/nsswitch.conf", "subPath": "nsswitch.conf"}]);
    let data = json!({"nsswitch.conf": "hosts: mdns4_minimal [NOTFOUND=return] resolve myhostname\n"});
    ns.apply_all([
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "etc"}, "data": data}),
        with(pod, "volumeMounts", mounts),
    ]);

    assert_in_order(&ns.await_log(name, "app", "step \"call\" succeeded"), &["step \"call\" | ok"]);
}
