//! Network waits and init steps, beside plain init containers.

use e2e::{Namespace, assert_contains, cluster, pod, until};
use serde_json::{Value, json};

use crate::hooks::support::*;

const AGENT_CONTAINER: &str = "lifecycle-agent";

/// Leads to port 8080 of the Pod named `pod`.
fn service(name: &str, port: u16, pod: &str) -> Value {
    let spec = json!({"selector": {"app": pod}, "ports": [{"port": port, "targetPort": 8080}]});
    json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": name}, "spec": spec})
}

fn is_waiting(ns: &Namespace, name: &str) -> bool {
    pod::termination(&ns.get(&format!("pod/{name}")), AGENT_CONTAINER).is_null()
}

#[test]
fn a_pod_waits_for_two_names_then_downloads_a_file_then_starts() {
    let ns = restricted("download");
    let (download, start) = ("get http://myservice/index.html /data/index.html", "cat /data/index.html then serve");
    ns.apply(sample("wait-and-download", &[("/app, download", "/fixture, get")]));
    ns.apply_all(MANAGED.map(|name| app(name, start)));
    ns.apply_all([with_init(app(NATIVE, start), "download", download), app("files", "serve")]);

    for name in MANAGED {
        // The reason is the node's resolver's: some deny a bare name, and some fail on it.
        assert_in_order(
            &ns.await_log(name, AGENT_CONTAINER, "waiting for dns myservice"),
            &["myservice (", "s of 300s): "],
        );
        ns.await_log(name, AGENT_CONTAINER, "waiting for dns mydb");
    }
    assert_eq!(await_end(&ns, NATIVE, "download")["exitCode"], 1);

    ns.apply(service("myservice", 80, "files"));
    until("myservice to answer", || act(&ns, "files", "get http://myservice/").is_ok());
    for name in MANAGED {
        ns.await_log(name, AGENT_CONTAINER, "dns myservice is ready");
        assert!(is_waiting(&ns, name));
    }
    ns.apply(service("mydb", 5432, "files"));
    for name in MANAGED {
        let pod = ns.await_ready(name);
        assert_eq!(pod::init_names(&pod), [AGENT_CONTAINER, "download"]);
        assert_eq!([AGENT_CONTAINER, "download", "app"].map(|container| pod::restarts(&pod, container)), [0; 3]);
        assert_in_order(&ns.await_log(name, "app", "listening"), &["hello", "listening"]);
    }
}

#[test]
fn three_waits_share_one_init_container_and_end_in_any_order() {
    let (ns, name) = (restricted("waits"), MANAGED[1]);
    ns.apply(sample("wait-for-dependencies", &[]));
    ns.apply_all([app(name, "serve"), app("backend", "serve")]);

    for (service_name, port, wait) in [
        ("api", 80, "httpGet http://api:80/ready"),
        ("cache", 6379, "tcpSocket cache:6379"),
        ("queue", 80, "dns queue"),
    ] {
        let log = ns.await_log(name, AGENT_CONTAINER, &format!("waiting for {wait}"));
        assert!(is_waiting(&ns, name) && !log.contains(&format!("{wait} is ready")), "{log}");
        ns.apply(service(service_name, port, "backend"));
        ns.await_log(name, AGENT_CONTAINER, &format!("{wait} is ready"));
    }
    assert_eq!(pod::init_names(&ns.await_ready(name)), [AGENT_CONTAINER]);
}

#[test]
fn a_grpc_wait_lasts_until_the_server_says_that_it_is_serving() {
    let (ns, name) = (restricted("grpc"), MANAGED[0]);
    ns.apply(app("backend", "grpc 9090 then serve"));
    let host = ns.await_ready("backend")["status"]["podIP"].take();
    ns.apply(policy(json!({"init": {"waitFor": [{"grpc": {"host": host, "port": 9090, "service": "orders"}}]}})));
    ns.apply(app(name, "serve"));

    ns.await_log(name, AGENT_CONTAINER, "gRPC health is NOT_SERVING");
    assert!(is_waiting(&ns, name));
    act(&ns, "backend", "get http://127.0.0.1:8080/release").unwrap();
    ns.await_log(name, AGENT_CONTAINER, ":9090/orders is ready");
    assert_eq!(pod::restarts(&ns.await_ready(name), AGENT_CONTAINER), 0);
}

#[test]
fn a_wait_that_times_out_fails_or_continues_and_one_that_is_deleted_stops() {
    let ns = restricted("timeouts");
    let cases = [("fails", 1, "Fail"), ("continues", 1, "Continue"), ("deleted", 600, "Fail")];
    ns.apply_all(cases.into_iter().flat_map(|(name, seconds, on_failure)| {
        let wait = json!({"dns": {"name": "absent"}, "timeoutSeconds": seconds, "onFailure": on_failure});
        let (mut policy, mut pod) = (policy(json!({"init": {"waitFor": [wait]}})), app(name, "serve"));
        policy["metadata"]["name"] = name.into();
        policy["spec"]["selector"]["matchLabels"]["app"] = name.into();
        pod["metadata"]["labels"] = json!({"app": name});
        // Longer than the test's patience: the Pod goes only if the agent obeys SIGTERM.
        [policy, with_spec(pod, "terminationGracePeriodSeconds", 600)]
    }));

    for (name, code) in [("fails", 1), ("continues", 0)] {
        let end = await_end(&ns, name, AGENT_CONTAINER);
        assert_eq!(end["exitCode"], code);
        assert_contains(message(&end), "wait for dns absent failed after 1s: timed out");
    }
    ns.await_ready("continues");
    ns.await_log("deleted", AGENT_CONTAINER, "waiting for dns absent");
    delete(&ns, &["deleted"]);
    ns.await_gone("pod/deleted");
}

#[test]
fn once_per_pod_holds_across_a_new_sandbox() {
    let ns = restricted("sandbox");
    ns.apply(sample("init-once-per-pod", &[("/app, seed", "/fixture, append, /data/ran, seed")]));
    ns.apply_all(MANAGED.map(|name| with_init(app(name, "serve"), NATIVE, "append /data/ran native")));

    for name in MANAGED {
        let uid = ns.await_ready(name)["metadata"]["uid"].clone();
        let filter = format!("labels.\"io.kubernetes.pod.uid\"=={uid},labels.\"io.cri-containerd.kind\"==sandbox");
        let sandbox = cluster(&["runtime", "containers", "list", "--quiet", &filter]).succeed();
        cluster(&["runtime", "tasks", "kill", "--signal", "SIGKILL", sandbox.trim()]).succeed();
    }
    for name in MANAGED {
        ns.await_object(&format!("pod/{name}"), "a new start", |pod| {
            pod::restarts(pod, "app") > 0 && pod::is_ready(pod)
        });
        assert_eq!(act(&ns, name, "cat /data/ran").unwrap(), "native\nseed\nnative\n");
        assert_contains(&ns.logs(name, "seed"), "skipped: it has already succeeded in this Pod");
    }
}

#[test]
fn a_step_borrows_the_environment_and_is_cut_at_its_deadline() {
    let ns = restricted("step");
    let step = json!({
        "name": "slow",
        "from": "app",
        "command": command("say $(BORROWED) $(OWN) then on-term ignore then sleep 600"),
        "env": [{"name": "OWN", "value": "it's \"mine\""}],
        "timeoutSeconds": 8,
    });
    ns.apply(policy(json!({"init": {"steps": [step]}})));
    let env = json!([{"name": "BORROWED", "value": "the app's"}]);
    ns.apply_all(MANAGED.map(|name| with_spec(with(app(name, "serve"), "env", env.clone()), "restartPolicy", "Never")));

    for name in MANAGED {
        let end = await_end(&ns, name, "slow");
        assert_eq!(
            (&end["exitCode"], message(&end)),
            (&json!(124), "managed-lifecycle: init step \"slow\" failed: timed out\n")
        );
        assert_contains(&ns.logs(name, "slow"), &json!(["the app's", "it's \"mine\""]).to_string());
    }
}

#[test]
fn the_agent_keeps_a_pod_guaranteed_within_a_full_quota_and_a_limit_range() {
    let (ns, name) = (restricted("quota"), MANAGED[0]);
    let figures = json!({"cpu": "100m", "memory": "32Mi"});
    let object = |kind, spec| json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": "tight"}, "spec": spec});
    ns.apply_all([
        object("LimitRange", json!({"limits": [{"type": "Container", "min": figures, "max": figures}]})),
        object(
            "ResourceQuota",
            json!({"hard": {"limits.cpu": "100m", "limits.memory": "32Mi", "cpu": "100m", "memory": "32Mi"}}),
        ),
    ]);
    ns.await_object("resourcequota/tight", "its usage", |quota| quota["status"]["used"].is_object());
    ns.apply(sample("post-start-warm-up", &[]));
    ns.apply(with(app(name, "serve"), "resources", json!({"limits": figures})));

    let pod = ns.await_ready(name);
    assert_eq!((pod::init_names(&pod), &pod["status"]["qosClass"]), (vec![AGENT_CONTAINER], &json!("Guaranteed")));
}
