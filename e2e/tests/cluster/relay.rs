//! The relay in a Pod. `e2e/tests/traffic` has it under load.

use e2e::{Namespace, assert_contains, cluster, operator, plugin, pod, report::await_status, sample, until};
use serde_json::{Value, json};

use crate::hooks::support::{MANAGED, app, restricted, with_spec};

const RELAY: &str = "lifecycle-relay";

/// The objects of `web.yaml` with one replica, after a policy with a sleep of 1 s.
fn start(ns: &Namespace, timeout_seconds: u32, container: &Value) {
    let mut objects = e2e::documents(&e2e::read("e2e/manifests/web.yaml"));
    objects[0]["spec"]["replicas"] = 1.into();
    let template = &mut objects[0]["spec"]["template"];
    template["spec"] = app("web", "serve")["spec"].take();
    template["spec"]["containers"][0].as_object_mut().unwrap().extend(container.as_object().unwrap().clone());
    ns.apply(&objects[1]);
    let entry =
        format!("{{relay: {{timeoutSeconds: {timeout_seconds}}}, preStop: {{steps: [sleep: {{seconds: 1}}]}}}}");
    ns.apply(sample("relay", &[("relay: {}", &entry)]));
    until("each replica to know the Service", || {
        let has_relay = |_| pod::init_names(&ns.dry_run(app(MANAGED[0], "serve")).unwrap()) == [RELAY];
        (0..6).all(has_relay)
    });
    ns.apply(&objects[0]);
}

#[test]
fn the_pod_is_unready_while_its_relay_is_down_and_a_timeout_is_reported() {
    let ns = restricted("relay");
    start(&ns, 2, &json!({}));
    let name = &ns.await_pods("app=web", 1)[0];
    let running = ns.await_ready(name);
    let mounts = e2e::items(&running["spec"]["initContainers"][0]["volumeMounts"]);
    assert_eq!(mounts.iter().map(|it| &it["name"]).collect::<Vec<_>>(), ["managed-lifecycle-relay"], "it has a token");
    assert_contains(&plugin(&ns, &["explain", name]).succeed(), "port http through the relay (15880 to 8080)");

    // The kubelet waits before the second restart, which leaves time to see the Pod unready.
    let object = format!("pod/{name}");
    for restarts in 0..2 {
        let is_up = |it: &Value| pod::restarts(it, RELAY) == restarts && pod::status(it, RELAY)["ready"] == true;
        let relay = pod::status(&ns.await_object(&object, "the relay", is_up), RELAY).clone();
        let id = relay["containerID"].as_str().unwrap().trim_start_matches("containerd://");
        cluster(&["runtime", "tasks", "kill", "--signal", "SIGKILL", id]).succeed();
    }
    ns.await_object(&object, "unready", |it| {
        !pod::is_ready(it) && pod::status(it, RELAY)["state"]["waiting"].is_object()
    });
    let address = ns.await_ready(name)["status"]["podIP"].as_str().unwrap().to_owned();

    ns.apply(with_spec(app("slow", &format!("get http://{address}:15880/slow/600")), "restartPolicy", "Never"));
    ns.await_log(name, "app", "GET /slow/600");
    ns.kubectl(&["scale", "deployment", "web", "--replicas=0"]);
    assert_contains(&ns.await_event("web", "DrainTimedOut"), "with 1 connection still in use");
    until("the metric", || {
        operator::metric("managed_lifecycle_drain_timeouts_total", &[("namespace", &ns.name)]) >= 1.0
    });
    assert_eq!(
        await_status(&ns, "web", "a stop", |it| it["stop"]["stopped"]["count"] == 1)["counts"]["hookFailures"],
        0
    );
}

#[test]
fn a_liveness_restart_does_not_wait_for_the_relay_and_a_network_policy_can_leave_it_out() {
    let ns = Namespace::new("relay-liveness");
    let probe = json!({"httpGet": {"port": "http", "path": "/status/500"}, "periodSeconds": 1, "failureThreshold": 1});
    start(&ns, 3600, &json!({"livenessProbe": probe}));
    let name = &ns.await_pods("app=web", 1)[0];
    ns.await_object(&format!("pod/{name}"), "a restart", |it| pod::restarts(it, "app") > 0);
    assert!(!ns.logs(name, RELAY).contains("stopping"));

    ns.apply("{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: a}, spec: {ingress: [ports: [port: 8080]]}}");
    until("the note", || {
        ns.dry_run(app(MANAGED[0], "serve")).unwrap()["metadata"].to_string().contains("admits it only by number")
    });
    assert_contains(&plugin(&ns, &["lint"]).finish().stdout, "Add `- port: http` to that rule");
}
