//! Policies as users meet them: refused when bad, overlapping, audited, required, and with a status.

use e2e::{
    Namespace, assert_contains, eventually,
    gated::{deployment, policy},
    kubectl, operator, pod,
};
use serde_json::{Value, json};

const SLEEP: &str = "{selector: {}, containers: [preStop: {steps: [sleep: {seconds: 5}]}]}";

fn sleep_of(pod: &Value) -> Option<u64> {
    pod["spec"]["containers"][0]["lifecycle"]["preStop"]["sleep"]["seconds"].as_u64()
}

fn labelled(label: &str, value: &str) -> Value {
    let mut pod = pod::fixture("p", "web", "serve");
    pod["metadata"]["labels"][format!("managed-lifecycle.dev/{label}")] = value.into();
    pod
}

#[test]
fn a_bad_policy_is_refused_with_its_fix() {
    let ns = Namespace::new("bad-policy");
    let container = |entry: &str| format!("{{selector: {{}}, containers: [{entry}]}}");
    let step = |step: &str| container(&format!("preStop: {{steps: [{step}]}}"));
    let init = |init: &str| format!("{{selector: {{}}, init: {{{init}}}}}");
    for (spec, fix) in [
        (step("{sleep: {seconds: 1}, drain: {}}"), "put each action in a separate step"),
        (step("{name: empty}"), "set exactly one of exec, httpGet"),
        (step("sleep: {seconds: -1}"), "should be greater than or equal to 0"),
        (step("{sleep: {seconds: 1}, retries: 2}"), "remove retries"),
        (step("signal: {name: SIGKILL}"), "use SIGHUP"),
        (step("drain: {quietSeconds: 3}"), "quietSeconds needs `until: Idle`"),
        (step("httpGet: {port: 70000}"), "should be less than or equal to 65535"),
        (step("{name: a, drain: {}}, {name: a, drain: {}}"), "rename one"),
        (step("waitFor: {}"), "set exactly one of dns"),
        (
            container("probes: {liveness: {successThreshold: 2}}"),
            "successThreshold must be 1 on liveness and startup probes: remove it",
        ),
        (container("probes: {readiness: {terminationGracePeriodSeconds: 2}}"), "remove terminationGracePeriodSeconds"),
        (container("probes: {startup: {exec: {command: [x]}, tcpSocket: {port: 1}}}"), "keep only one"),
        (container("probes: {learn: {minSeconds: 9, maxSeconds: 3}}"), "lower it"),
        (container("name: 'web?'"), "* is the only wildcard"),
        (container("prestop: {}"), "unknown field \"spec.containers[].prestop\""),
        (container("{postStart: null, preStop: {steps: [drain: {quiet: 1}]}}"), "preStop.steps[].drain.quiet\""),
        (
            container(
                "probes: {restarts: {before: [waitFor: {httpGet: {port: 1, httpHeaders: [{name: a, value: b, c: d}]}}]}}",
            ),
            "unknown field \"spec.containers[].probes.restarts.before[].waitFor.httpGet.httpHeaders[].c\"",
        ),
        (init("waitFor: [{service: {name: a}, dns: {name: b}}]"), "put each dependency in a separate list item"),
        (init("steps: [{name: a, image: x, env: [{name: A, valueFrom: {}}]}]"), "a variable can have only one source"),
        (
            init("steps: [{name: a, image: x, env: [{name: A, valueFrom: {fieldRef: {fieldPath: metadata.nam}}}]}]"),
            "should match",
        ),
        (init("steps: [{name: a, command: [x]}]"), "a step needs an image"),
        (init("steps: [{name: a, image: x, runs: OncePerPod}]"), "set `command`"),
        ("selector: {matchExpressions: [{key: a, operator: In}]}".into(), "give at least one value with In"),
        ("selector: {matchExpressions: [{key: a, operator: Is, values: [b]}]}".into(), "supported values: \"In\""),
        ("selector: {matchLabels: {app: 'web-*'}}".into(), "use matchExpressions with the operator Exists"),
        ("selector: {matchLabels: {'my app': web}}".into(), "a label key is"),
        ("selector: {app: web}".into(), "unknown field \"spec.selector.app\""),
        ("{selector: {}, kinds: [deployment]}".into(), "such as Deployment"),
        ("priority: 1".into(), "spec.selector: Required value"),
    ] {
        assert_contains(&ns.dry_run(policy("bad", &spec)).expect_err(&spec), fix);
    }
}

#[test]
fn kubectl_explains_the_fields() {
    assert_contains(&kubectl(&["explain", "mlc.spec.containers.preStop.steps.drain"]), "no inbound TCP connection");
    assert_contains(&kubectl(&["explain", "cmlc.spec.namespaceSelector"]), "Selects namespaces by their labels");
}

#[test]
fn a_team_overrides_the_fleets_defaults_and_a_label_skips_both() {
    let ns = Namespace::new("overlap");
    let mut pod = pod::fixture("p", "web", "serve");
    pod["metadata"]["labels"]["pod-template-hash"] = "1".into();
    pod["metadata"]["ownerReferences"] =
        json!([{"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web-1", "uid": "1", "controller": true}]);
    ns.apply_file("config/fleet-defaults.yaml");
    assert_eq!(sleep_of(&ns.dry_run(&pod).unwrap()), Some(10));
    assert_eq!(sleep_of(&ns.dry_run(pod::fixture("bare", "web", "serve")).unwrap()), None, "kinds leaves it out");

    ns.apply(policy("team", SLEEP));
    let admitted = ns.dry_run(&pod).unwrap();
    assert_eq!((sleep_of(&admitted), &admitted["spec"]["terminationGracePeriodSeconds"]), (Some(5), &json!(35)));
    let stamp = admitted["metadata"]["annotations"]["managed-lifecycle.dev/policies"].as_str().unwrap();
    let named: Vec<_> = stamp.split(',').map(|entry| entry.split_once('@').unwrap().0).collect();
    assert_eq!(named, [format!("{}/team", ns.name), ns.cluster_policy_name("fleet-defaults")]);

    let skipped = ns.dry_run(labelled("skip", "true")).unwrap();
    assert!(sleep_of(&skipped).is_none() && skipped["metadata"]["annotations"].is_null());
}

#[test]
fn an_audit_policy_only_warns() {
    let ns = Namespace::new("audit");
    let mut audit = policy("trial", SLEEP);
    audit["spec"]["mode"] = "Audit".into();
    ns.apply(audit);
    let create = ns.command(&["create", "--dry-run=server", "-o", "json", "-f", "-"]);
    let created = create.input(pod::fixture("p", "web", "serve").to_string()).finish();
    assert_contains(&created.stderr, "would give app a preStop, raise the grace period from 30 s to 35 s");
    assert!(
        !created.stdout.contains("preStop") && !created.stdout.contains("managed-lifecycle.dev"),
        "{}",
        created.stdout
    );
}

#[test]
fn a_pod_is_refused_until_the_policy_it_requires_is_loaded() {
    let closed = ["fail-closed", "required"]
        .map(|it| Namespace::labelled(it, &[(&format!("managed-lifecycle.dev/{it}"), "true")]));
    let pods = ["requires-policy", "requires"].map(|label| labelled(label, "web"));
    for ns in closed.into_iter().chain([Namespace::new("requires")]) {
        for pod in &pods {
            assert_contains(&ns.dry_run(pod).unwrap_err(), "requires the policy web, which is not loaded");
        }
        ns.apply(policy("web", SLEEP));
        for pod in &pods {
            assert_eq!(sleep_of(&eventually("the policy to be loaded", || ns.dry_run(pod).ok())), Some(5));
        }
    }
}

#[test]
fn status_counts_stale_pods_until_they_are_restarted() {
    let ns = Namespace::new("status");
    ns.apply(deployment("web", 2));
    ns.await_rollout("deployment/web");
    ns.apply_file("config/drain.yaml");
    let counts = |stale: u32| json!({"matched": 2, "current": 2 - stale, "stale": stale});
    let stale = ns.await_object("mlc/drain", "2 stale Pods", |policy| policy["status"]["pods"] == counts(2));
    assert!(pod::is_ready(&stale) && stale["status"]["observedGeneration"] == stale["metadata"]["generation"]);
    let table = ns.kubectl(&["get", "managedlifecycles"]);
    let columns: Vec<Vec<_>> = table.lines().map(|line| line.split_whitespace().take(6).collect()).collect();
    assert_eq!(
        columns,
        [["NAME", "MODE", "READY", "MATCHED", "CURRENT", "STALE"], ["drain", "Enforce", "True", "2", "0", "2"]]
    );
    ns.kubectl(&["rollout", "restart", "deployment/web"]);
    ns.await_object("mlc/drain", "no stale Pod", |policy| policy["status"]["pods"] == counts(0));
}

#[test]
fn bad_reviews_get_clear_errors_and_a_fault_admits_the_pod() {
    let ns = Namespace::new("reviews");
    ns.apply(policy("sleep", SLEEP));
    let replica = &operator::replicas()[0];
    let faults = || operator::metric("managed_lifecycle_admissions_total", &[("result", "fault")]);
    let before = faults();
    assert_contains(
        &operator::review(replica, "{\"request\": 1}").result().unwrap_err(),
        "the body is not an AdmissionReview",
    );

    let object = json!({"spec": {"containers": "not a list"}});
    let review = json!({"request": {"uid": "1", "kind": {"kind": "Pod"}, "operation": "CREATE", "namespace": ns.name, "object": object}});
    let answer: Value = serde_json::from_str(&operator::review(replica, review.to_string()).succeed()).unwrap();
    assert!(answer["response"]["allowed"] == true && answer["response"]["patch"].is_null(), "{answer}");
    assert_contains(&answer["response"]["warnings"].to_string(), "spec.containers is not a list of maps");
    assert!(faults() > before);

    // The proxy in between may see the connection close before it has read the refusal.
    eventually("the refusal of an oversized review", || {
        operator::review(replica, " ".repeat((7 << 20) + 1))
            .result()
            .err()
            .filter(|error| error.contains("larger than 7 MiB"))
    });
    let now =
        operator::replicas().into_iter().find(|now| now["metadata"]["uid"] == replica["metadata"]["uid"]).unwrap();
    assert_eq!(pod::restarts(&now, "operator"), pod::restarts(replica, "operator"));
}
