//! The client Pod: where it can run, that it never stays behind, and that it causes no failures itself.

use std::{
    process::{Child, Stdio},
    time::Duration,
};

use e2e::{FIXTURE, Namespace, assert_contains, eventually_within, items, operator, plugin, until};
use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use serde_json::{Value, json};

use super::{
    causes::{pod_spec, web},
    run_verify,
};

const CLIENT: &str = "managed-lifecycle.dev/verify-client";

fn is_clean(ns: &Namespace) -> bool {
    ns.list("jobs,pods,secrets,services", CLIENT).is_empty()
}

#[track_caller]
fn assert_no_verdict(ns: &Namespace, arguments: &[&str], why: &str) {
    let ran = run_verify(ns, &[&["deploy/web"], arguments].concat());
    assert_eq!((ran.code, ran.stdout.as_str()), (Some(2), ""), "{ran:#?}");
    assert_contains(&ran.stderr, why);
    if ran.stderr.contains("It will soon remove itself") {
        until("the client to go", || is_clean(ns));
    }
    assert!(is_clean(ns));
    assert_eq!(ns.get("deploy/web")["metadata"]["generation"], 1, "it was restarted");
}

#[test]
fn nothing_is_restarted_without_consent_a_client_or_a_clean_baseline() {
    let ns = Namespace::new("no-verdict");
    ns.apply_all(web(|_| {}));
    let unasked = plugin(&ns, &["verify", "deploy/web"]).input("y\n").finish();
    assert_eq!(unasked.code, Some(2));
    assert_contains(&unasked.stderr, "pass --yes");
    assert_no_verdict(&ns, &["--path=/status/500"], "already fail (5xx: status 500)");
    assert_no_verdict(&ns, &["--path=/status/404"], "answers with status 404, not 2xx");
    assert_no_verdict(&ns, &["--path=/status/403"], "--expect-status 403");
    assert_no_verdict(&ns, &["--image", FIXTURE], "cannot start (CreateContainerConfigError)");
    assert_no_verdict(&ns, &["--image=Not A Name"], "InvalidImageName");
    ns.kubectl(&["create", "quota", "full", "--hard=pods=2"]);
    ns.await_object("quota/full", "counted", |quota| quota["status"]["used"]["pods"] == "2");
    assert_no_verdict(&ns, &[], "exceeded quota");
}

/// Its baseline takes a minute, so it is still measuring that when it is stopped.
fn start(ns: &Namespace) -> Child {
    let arguments = ["verify", "deploy/web", "--yes", "--rate=2", "--path=/slow/58", "-H", "Authorization: s3cret"];
    let child = plugin(ns, &arguments).into_command().stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    ns.await_log(&ns.await_pods(CLIENT, 1)[0], "client", "settled");
    child
}

#[test]
fn the_client_runs_in_a_restricted_namespace_and_goes_however_the_plugin_ends() {
    let ns = Namespace::labelled("restricted", &[("pod-security.kubernetes.io/enforce", "restricted")]);
    let limits = json!({"limits": [{"type": "Container", "max": {"cpu": "500m"}, "defaultRequest": {"cpu": "10m"}}]});
    ns.apply(json!({"apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": "small"}, "spec": limits}));
    ns.apply_all(web(|web| {
        pod_spec(web)["containers"][0]["securityContext"] = json!({
            "runAsNonRoot": true, "runAsUser": 1000, "allowPrivilegeEscalation": false,
            "capabilities": {"drop": ["ALL"]}, "seccompProfile": {"type": "RuntimeDefault"},
        });
    }));
    for signal in [Signal::SIGINT, Signal::SIGTERM] {
        let mut plugin = start(&ns);
        let readable = json!(ns.list("jobs,pods,events", "")).to_string() + &ns.kubectl(&["logs", "-l", CLIENT]);
        assert!(!readable.contains("s3cret"), "{readable}");
        assert_eq!(items(&ns.list("pods", CLIENT)[0]["spec"]["volumes"]).len(), 1, "it has an API token");
        assert_eq!(ns.list("secrets", CLIENT).len(), 1);
        kill(Pid::from_raw(plugin.id().try_into().unwrap()), signal).unwrap();
        assert_eq!(plugin.wait().unwrap().code(), Some(2));
        assert!(is_clean(&ns));
    }
    let mut plugin = start(&ns);
    plugin.kill().unwrap();
    plugin.wait().unwrap();
    until("Kubernetes to remove the client", || is_clean(&ns));
}

#[test]
fn requests_stop_failing_once_a_pod_that_has_gone_has_left_the_service() {
    let ns = Namespace::new("gone-endpoint");
    ns.apply_all(web(|_| {}));
    ns.await_rollout("deploy/web");
    let gone = ns.list("pods", "app=web").remove(0);
    ns.kubectl(&["delete", "pod", gone["metadata"]["name"].as_str().unwrap()]);
    ns.apply(json!({
        "apiVersion": "discovery.k8s.io/v1", "kind": "EndpointSlice", "addressType": "IPv4",
        "metadata": {"name": "gone", "labels": {"kubernetes.io/service-name": "web"}},
        "endpoints": [{"addresses": [gone["status"]["podIP"]]}], "ports": [{"name": "", "port": 8080}],
    }));
    let plan = json!({
        "host": "web", "port": 80, "path": "/", "headers": [], "rate": 40, "clients": ["new"], "timeoutSeconds": 15,
    });
    // With so few ports, the kernel reuses each one within seconds.
    let few_ports = json!({"name": "net.ipv4.ip_local_port_range", "value": "40000 41000"});
    ns.apply(json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "client"}, "spec": {
        "securityContext": {"sysctls": [few_ports]},
        "containers": [{"name": "client", "image": operator::image(), "args": ["load", plan.to_string()]}],
    }}));
    ns.await_log("client", "client", r#""connection":"notMade""#);
    ns.kubectl(&["delete", "endpointslice/gone"]);
    // Conntrack would forget the Pod by itself after two minutes.
    eventually_within(Duration::from_mins(1), "5 s without a failure", || {
        let log = ns.logs("client", "client");
        let lines: Vec<Value> = log.lines().filter_map(|line| line.parse().ok()).collect();
        let last_failed = lines.iter().flat_map(|line| items(&line["failures"])).filter_map(|it| it["sent"].as_i64());
        (lines.last()?["settled"].as_i64()? > last_failed.max()? + 5000).then_some(())
    });
}
