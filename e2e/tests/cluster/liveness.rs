//! Probes that the agent runs: checks, the four actions of a container's own probe, pauses, and the agent's own faults.

use e2e::{BUSYBOX, Namespace, assert_contains, items, pod, until};
use serde_json::{Value, json};

use crate::hooks::support::*;

const PAUSED: &str = "managed-lifecycle.dev/liveness-paused";

fn guarded(hint: &str, restarts: &Value) -> Namespace {
    let ns = Namespace::new(hint);
    ns.apply(policy(json!({"containers": [{"probes": {"restarts": restarts}}]})));
    ns
}

/// A server whose liveness probe begins once it listens.
fn probed(name: &str, mut liveness: Value, failures: u32) -> Value {
    let mut pod = app(MANAGED[0], "grpc 9090 then serve");
    pod["metadata"]["name"] = name.into();
    liveness["periodSeconds"] = 3.into();
    liveness["failureThreshold"] = failures.into();
    let startup = json!({"tcpSocket": {"port": 8080}, "periodSeconds": 1, "failureThreshold": 120});
    with(with(pod, "startupProbe", startup), "livenessProbe", liveness)
}

fn get(path: &str) -> Value {
    json!({"httpGet": {"port": "http", "path": path}, "timeoutSeconds": 3})
}

fn restarts(ns: &Namespace, name: &str) -> u64 {
    pod::restarts(&ns.get(&format!("pod/{name}")), "app")
}

fn await_restart(ns: &Namespace, name: &str) {
    ns.await_object(&format!("pod/{name}"), "a restart", |pod| pod::restarts(pod, "app") > 0);
}

fn await_probes(ns: &Namespace, name: &str, count: usize) {
    until("several probes", || ns.logs(name, "app").matches("GET /").count() >= count);
}

#[test]
fn a_failed_check_is_named_in_the_event() {
    let ns = restricted("liveness-checks");
    ns.apply(sample("readiness-checks", &[("UP", "hello")]));
    ns.apply(app(MANAGED[0], "serve"));
    ns.await_event(MANAGED[0], "Readiness probe failed: managed-lifecycle: file /data/cache: no such file");
    act(&ns, MANAGED[0], "append /data/cache done").unwrap();
    ns.await_ready(MANAGED[0]);
}

#[test]
fn each_kind_of_probe_passes_and_fails_through_the_agent() {
    let ns = guarded("liveness-kinds", &json!({}));
    let kinds = [
        ("http", get("/health"), get("/status/500"), "httpGet http://POD_IP:8080/status/500: HTTP status 500"),
        (
            "tcp",
            json!({"tcpSocket": {"port": "http"}}),
            json!({"tcpSocket": {"port": 81}}),
            "POD_IP:81: connection refused",
        ),
        ("grpc", json!({"grpc": {"port": 9090}}), json!({"grpc": {"port": 81}}), "grpc POD_IP:81: connection refused"),
        (
            "exec",
            json!({"exec": {"command": command("exit $(GOOD)")}}),
            json!({"exec": {"command": command("say $(BAD) then exit $(BAD)")}}),
            "[\"7\"]\nmanaged-lifecycle: exec: exit code 7",
        ),
    ];
    let env = json!([{"name": "GOOD", "value": "0"}, {"name": "BAD", "value": "7"}]);
    for (kind, good, bad, _) in &kinds {
        let pods = [(format!("{kind}-good"), good), (format!("{kind}-bad"), bad)];
        ns.apply_all(pods.map(|(name, probe)| {
            let mut pod = with(probed(&name, probe.clone(), 2), "env", env.clone());
            pod["spec"]["containers"][0]["livenessProbe"]["timeoutSeconds"] = 15.into();
            // This request makes the gRPC service healthy.
            let startup =
                json!({"httpGet": {"port": 8080, "path": "/release"}, "periodSeconds": 1, "failureThreshold": 120});
            with(pod, "startupProbe", startup)
        }));
    }
    for (kind, _, _, cause) in kinds {
        let bad = format!("{kind}-bad");
        await_restart(&ns, &bad);
        let address = ns.get(&format!("pod/{bad}"))["status"]["podIP"].as_str().unwrap().to_owned();
        ns.await_event(&bad, &cause.replace("POD_IP", &address));
        delete(&ns, &[&bad]);
    }
    await_probes(&ns, "http-good", 4);
    let events = ns.list("events", "");
    let of_good = events.iter().filter(|event| event["involvedObject"]["name"].as_str().unwrap().ends_with("-good"));
    assert_eq!(of_good.filter(|event| event["message"].to_string().contains("Liveness")).count(), 0, "{events:?}");
}

#[test]
fn a_pause_withholds_the_restart_but_not_readiness_and_ends_whatever_the_clock_says() {
    let ns = guarded("liveness-pause", &json!({}));
    let readiness = json!({"httpGet": {"port": "http", "path": "/ready"}, "periodSeconds": 1});
    ns.apply(with(probed("paused", get("/ready"), 2), "readinessProbe", readiness));
    ns.await_ready("paused");
    let pause = |seconds: u32| {
        let value = json!({"by": "user", "until": "2999-01-01T00:00:00Z", "seconds": seconds}).to_string();
        ns.kubectl(&["annotate", "pod/paused", "--overwrite", &format!("{PAUSED}={value}")]);
        until("the pause to arrive", || {
            act(&ns, "paused", "cat /.managed-lifecycle/pause/liveness") == Ok(value.clone())
        });
    };
    pause(600);
    act(&ns, "paused", "get http://127.0.0.1:8080/unready").unwrap();
    ns.await_log("paused", "app", "restart withheld: paused by a user");
    let unready = ns.await_object("pod/paused", "not Ready", |pod| !pod::is_ready(pod));
    assert_eq!(pod::restarts(&unready, "app"), 0);
    pause(10);
    await_restart(&ns, "paused");
}

#[test]
fn a_slow_start_of_the_agent_restarts_nothing() {
    let ns = guarded("liveness-cpu", &json!({}));
    let pod = probed("slow", json!({"httpGet": {"port": "http"}, "timeoutSeconds": 1}), 1);
    ns.apply(with(pod, "resources", json!({"limits": {"cpu": "10m"}})));
    await_probes(&ns, "slow", 8);
    assert_eq!(restarts(&ns, "slow"), 0);
}

#[test]
fn a_dependency_check_that_hangs_restarts_nothing() {
    let ns = guarded("liveness-slow", &json!({"unlessDown": [{"exec": {"command": command("sleep 600")}}]}));
    ns.apply(probed("failing", get("/status/500"), 1));
    ns.await_log("failing", "app", "restart withheld: a dependency is down: exec /fixture: the command did not end");
    await_probes(&ns, "failing", 3);
    assert_eq!(restarts(&ns, "failing"), 0);
}

/// The mutated Pod of a shell that sleeps, for a test to change. It fails its probe while `/data/broken` exists.
fn mutated_shell(ns: &Namespace, failures: u32) -> Value {
    let script = "echo GET / > /proc/1/fd/1; test ! -e /data/broken";
    let probe = json!({"exec": {"command": ["sh", "-c", script]}, "periodSeconds": 2, "timeoutSeconds": 5, "failureThreshold": failures});
    let pod = with(with(app(MANAGED[0], ""), "image", BUSYBOX), "command", ["sleep", "3600"]);
    let pod = with_spec(with(pod, "livenessProbe", probe), "terminationGracePeriodSeconds", 1);
    let mut pod = ns.dry_run(pod).unwrap();
    pod["metadata"] = json!({"name": "shell", "labels": {"managed-lifecycle.dev/skip": "true"}});
    pod
}

#[test]
fn a_full_volume_neither_causes_nor_prevents_a_restart() {
    let ns = guarded("liveness-full", &json!({"before": [{"exec": {"command": ["sh", "-c", "echo evidence"]}}]}));
    let mut pod = mutated_shell(&ns, 2);
    let at = items(&pod["spec"]["volumes"]).iter().position(|volume| volume["name"] == "managed-lifecycle").unwrap();
    pod["spec"]["volumes"][at]["emptyDir"] = json!({"medium": "Memory", "sizeLimit": "8Mi"});
    ns.apply(pod);
    ns.await_ready("shell");
    let fill = exec(&ns, "shell", &["sh", "-c", "dd if=/dev/zero of=/.managed-lifecycle/state/fill bs=4k"]);
    assert_contains(&fill.unwrap_err(), "No space left");
    await_probes(&ns, "shell", ns.logs("shell", "app").lines().count() + 3);
    assert_eq!(restarts(&ns, "shell"), 0);

    exec(&ns, "shell", &["sh", "-c", ": > /data/broken"]).unwrap();
    await_restart(&ns, "shell");
    // The container keeps failing, and has no previous log for a moment at each restart.
    until("the evidence", || {
        ns.try_kubectl(&["logs", "shell", "-c", "app", "--previous"]).is_ok_and(|log| log.contains("| evidence"))
    });
}

#[test]
fn an_agent_from_before_probes_restarts_nothing() {
    let ns = guarded("liveness-old", &json!({}));
    let mut pod = mutated_shell(&ns, 1);
    // This leaves what such an agent installs.
    pod["spec"]["initContainers"].as_array_mut().unwrap().push(json!({
        "name": "older",
        "image": BUSYBOX,
        "command": ["sh", "-c", "rm /volume/bin/lifecycle-probe"],
        "volumeMounts": [{"name": "managed-lifecycle", "mountPath": "/volume"}],
    }));
    ns.apply(pod);
    until("three probes that could not be started", || {
        let events = ns.list("events", "");
        let errors = events.iter().filter(|event| event["message"].to_string().contains("Liveness probe errored"));
        errors.filter_map(|event| event["count"].as_u64()).sum::<u64>() >= 3
    });
    assert_eq!(restarts(&ns, "shell"), 0);
}
