//! Pods that share their cluster with quotas, autoscalers and scrapers, or have little room of their own.

use e2e::{
    FIXTURE, Namespace, assert_contains, documents,
    gated::{GATE, gates},
    pod, read,
    report::policy,
    sample, until,
};
use serde_json::{Value, json};

/// Applies the objects of a file in `e2e/manifests/cases` one by one, so that its policy is loaded before its Pods come.
fn apply_case(ns: &Namespace, name: &str) {
    for object in documents(&read(format!("e2e/manifests/cases/{name}.yaml"))) {
        ns.apply(object);
    }
}

fn object(kind: &str, spec: &Value) -> Value {
    json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": "bounds"}, "spec": spec})
}

#[test]
fn small_init_containers_pass_the_quota_and_limit_range_and_keep_the_qos_class() {
    let ns = Namespace::new("small-requests");
    let bounds =
        json!({"type": "Container", "min": {"cpu": "20m", "memory": "20Mi"}, "maxLimitRequestRatio": {"cpu": 4}});
    ns.apply(object("LimitRange", &json!({"limits": [bounds]})));
    let hard =
        json!({"requests.cpu": "300m", "limits.cpu": "600m", "requests.memory": "384Mi", "limits.memory": "512Mi"});
    ns.apply(object("ResourceQuota", &json!({"hard": hard})));
    ns.await_object("resourcequota/bounds", "its usage", |quota| quota["status"]["used"].is_object());
    let step = json!({"name": "step", "from": "guaranteed", "command": ["/fixture", "exit", "0"]});
    let other = json!({"name": "other", "from": "burstable", "command": ["/fixture", "exit", "0"]});
    ns.apply(policy("steps", json!({"init": {"steps": [step, other]}})));
    for (name, class, requests, limits) in [
        ("guaranteed", "Guaranteed", ["200m", "256Mi"], ["200m", "256Mi"]),
        ("burstable", "Burstable", ["100m", "128Mi"], ["400m", "256Mi"]),
    ] {
        let mut pod = pod::fixture(name, name, "serve");
        let [requests, limits] = [requests, limits].map(|[cpu, memory]| json!({"cpu": cpu, "memory": memory}));
        pod["spec"]["containers"][0]["resources"] = json!({"requests": requests, "limits": limits});
        ns.apply(pod);
        let ready = ns.await_ready(name);
        assert_eq!(ready["status"]["qosClass"], class);
        assert_ne!(ready["spec"]["initContainers"][0]["resources"]["requests"]["memory"], requests["memory"]);
    }
}

#[test]
fn a_pod_with_little_ephemeral_storage_runs_without_the_agent() {
    let ns = Namespace::new("small-storage");
    apply_case(&ns, "small-ephemeral-limit");
    let ready = ns.await_ready("tight");
    assert!(pod::init_names(&ready).is_empty());
    assert_contains(&ready["metadata"]["annotations"].to_string(), "ephemeral-storage limit");
}

#[test]
fn a_drain_waits_neither_for_a_scraper_nor_for_another_containers_clients() {
    let ns = Namespace::new("drain-others");
    let steps = json!([{"sleep": {"seconds": 1}}, {"drain": {}, "timeoutSeconds": 3600}]);
    ns.apply(policy("drain", json!({"containers": [{"name": "app", "preStop": {"steps": steps}}]})));
    let mut declared = pod::fixture("declared", "declared", "");
    declared["spec"]["containers"] = json!([{
        "name": "app", "image": FIXTURE, "args": ["grpc", "8080", "then", "serve", "9102"],
        "ports": [{"name": "grpc", "containerPort": 8080}, {"name": "metrics", "containerPort": 9102}],
    }]);
    let mut undeclared = pod::fixture("undeclared", "undeclared", "");
    undeclared["spec"]["containers"] = json!([{"name": "app", "image": FIXTURE, "args": ["serve"]}]);
    undeclared["spec"]["initContainers"] =
        json!([{"name": "exporter", "image": FIXTURE, "args": ["serve", "9102"], "restartPolicy": "Always"}]);
    for (name, pod, server) in [("declared", declared, "app"), ("undeclared", undeclared, "exporter")] {
        ns.apply(pod);
        let address = ns.await_ready(name)["status"]["podIP"].as_str().unwrap().to_owned();
        ns.await_log(name, server, "listening");
        ns.apply(pod::fixture(&format!("scrapes-{name}"), "scraper", &format!("hold http://{address}:9102/metrics")));
        ns.await_log(name, server, "GET /metrics");
        ns.kubectl(&["delete", "pod", name, "--wait=false"]);
        ns.await_gone(&format!("pod/{name}"));
    }
}

#[test]
fn a_service_that_publishes_unready_pods_opens_the_gate_only_when_one_is_ready() {
    let ns = Namespace::new("unready");
    apply_case(&ns, "wait-service-publishes-unready");
    until("the unready endpoint", || {
        ns.list("endpointslices", "").iter().any(|slice| slice["endpoints"][0]["conditions"]["ready"] == true)
    });
    ns.apply(pod::fixture("later", "notes", "serve"));
    ns.await_event("later", "the Service db, which has no ready endpoint");
    assert_eq!(gates(&ns.get("pod/notes")), [GATE]);
    ns.apply(pod::fixture("ready-db", "db", "serve"));
    ns.await_ready("notes");
}

#[test]
fn a_job_fails_if_the_container_that_became_its_sidecar_keeps_crashing() {
    let ns = Namespace::new("crashing-sidecar");
    ns.apply(sample("job-with-proxy", &[]));
    let sidecar = documents(&sample("job-with-proxy", &[]))[0]["spec"]["init"]["sidecars"][0]["name"].clone();
    let labels = documents(&sample("job-with-proxy", &[]))[0]["spec"]["selector"]["matchLabels"].clone();
    let containers = json!([
        {"name": "work", "image": FIXTURE, "args": ["exit", "0"]},
        {"name": sidecar, "image": FIXTURE, "args": ["exit", "1"], "readinessProbe": {"tcpSocket": {"port": 5432}}},
    ]);
    let template =
        json!({"metadata": {"labels": labels}, "spec": {"restartPolicy": "Never", "containers": containers}});
    ns.apply(json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "work"}, "spec": {"backoffLimit": 0, "template": template}}));
    e2e::eventually_within(e2e::PATIENCE * 2, "the Job to fail", || {
        (pod::condition(&ns.get("job/work"), "Failed")["status"] == "True").then_some(())
    });
    ns.await_event(ns.list("pods", "")[0]["metadata"]["name"].as_str().unwrap(), "SidecarFailed");
}

#[test]
fn a_job_fails_if_its_sidecar_never_becomes_ready_or_its_wait_times_out() {
    let ns = Namespace::new("hanging-jobs");
    let unready = json!({
        "init": {"sidecars": [{"name": "proxy"}]},
        "containers": [{"name": "proxy", "probes": {"startupBudgetSeconds": 10}}],
    });
    let waiting = json!({"init": {"waitFor": [{"service": {"name": "absent"}, "timeoutSeconds": 2}]}});
    for (name, mut spec) in [("unready", unready), ("waiting", waiting)] {
        spec["selector"] = json!({"matchLabels": {"job-name": name}});
        ns.apply(e2e::resource("ManagedLifecycle", name, &spec));
        let readiness = json!({"tcpSocket": {"port": 5432}, "periodSeconds": 2});
        let template = json!({"spec": {"restartPolicy": "Never", "terminationGracePeriodSeconds": 1, "containers": [
            {"name": "work", "image": FIXTURE, "args": ["exit", "0"]},
            {"name": "proxy", "image": FIXTURE, "args": ["serve"], "readinessProbe": readiness},
        ]}});
        ns.apply(json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name}, "spec": {"backoffLimit": 0, "template": template}}));
    }
    for (name, reason) in [("waiting", "WaitTimedOut"), ("unready", "SidecarFailed")] {
        e2e::eventually_within(e2e::PATIENCE * 2, "the Job to fail", || {
            (pod::condition(&ns.get(&format!("job/{name}")), "Failed")["status"] == "True").then_some(())
        });
        ns.await_event(ns.list("pods", &format!("job-name={name}"))[0]["metadata"]["name"].as_str().unwrap(), reason);
    }
    assert_contains(&e2e::plugin(&ns, &["explain", "job/waiting"]).finish().stdout, "for the Service absent");
}

#[test]
fn a_policy_can_deny_a_pod_that_waits_for_its_own_service() {
    let ns = Namespace::new("deny-own-service");
    ns.kubectl(&["create", "service", "clusterip", "web", "--tcp=80:8080"]);
    let waits = json!({"waitFor": [{"service": {"name": "web"}}]});
    ns.apply(policy("own", json!({"init": waits, "rules": {"deny": ["wait-for-own-service"]}})));
    let refusal =
        e2e::eventually("the webhook to know the Service", || ns.dry_run(pod::fixture("web", "web", "serve")).err());
    assert_contains(&refusal, "denies wait-for-own-service");
    assert!(ns.dry_run(pod::fixture("other", "other", "serve")).is_ok());
}

#[test]
fn a_proxy_that_exits_on_sigterm_outlasts_the_apps_hook() {
    let ns = Namespace::new("proxy-outlasts");
    let through_proxy =
        json!({"name": "deregister", "httpGet": {"port": 15001, "path": "/deregister"}, "timeoutSeconds": 10});
    let steps = json!([{"sleep": {"seconds": 1}}, {"name": "longer", "sleep": {"seconds": 3}}, through_proxy]);
    ns.apply(policy("drain", json!({"containers": [{"preStop": {"steps": steps}}]})));
    let mut meshed = pod::fixture("meshed", "meshed", "serve");
    let proxy = json!({"name": "istio-proxy", "image": FIXTURE, "args": ["serve", "15001"]});
    meshed["spec"]["containers"].as_array_mut().unwrap().insert(0, proxy);
    ns.apply(meshed);
    ns.await_ready("meshed");
    ns.kubectl(&["delete", "pod", "meshed", "--wait=false"]);
    ns.await_log("meshed", "istio-proxy", "GET /deregister");
}

/// Like OpenShift's `anyuid` constraint, the stand-in rejects every container that has a seccomp profile.
#[test]
fn a_pod_that_may_have_no_seccomp_profile_gets_the_agent() {
    let ns = Namespace::new("anyuid");
    let object = |kind: &str, spec: Value| json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": {"name": ns.name}, "spec": spec});
    let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]});
    let selector = json!({"matchLabels": {"kubernetes.io/metadata.name": ns.name}});
    let expression = "(object.spec.containers + object.spec.?initContainers.orValue([])).all(c, !c.?securityContext.?seccompProfile.hasValue())";
    ns.apply_all([
        object(
            "ValidatingAdmissionPolicy",
            json!({"matchConstraints": {"resourceRules": [rule], "namespaceSelector": selector}, "validations": [{"expression": expression}]}),
        ),
        object("ValidatingAdmissionPolicyBinding", json!({"policyName": ns.name, "validationActions": ["Deny"]})),
    ]);
    let mut with_profile = pod::fixture("a", "a", "serve");
    with_profile["spec"]["containers"][0]["securityContext"] = json!({"seccompProfile": {"type": "RuntimeDefault"}});
    until("the stand-in to reject a profile", || ns.dry_run(&with_profile).is_err());

    ns.apply(policy(
        "drain",
        json!({"containers": [{"preStop": {"steps": [{"sleep": {"seconds": 1}}, {"drain": {}}]}}]}),
    ));
    ns.apply(pod::fixture("a", "a", "serve"));
    assert_eq!(pod::init_names(&ns.await_ready("a")), ["lifecycle-agent"]);
    ns.kubectl(&["delete", "validatingadmissionpolicy,validatingadmissionpolicybinding", &ns.name]);
}
