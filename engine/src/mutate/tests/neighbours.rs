//! Other software that changes or runs the Pod. Each stand-in is the Pod as that software leaves it.

use super::*;
use crate::{
    k8s::service::Service,
    mutate::{Budgets, PodEnvironment, Request, Settings, migration_pod},
};

const DRAIN: &str = "containers: [preStop: {steps: [sleep: {seconds: 5}, {drain: {}, timeoutSeconds: 20}]}]";
const APP: &str = "{name: app, image: app, ports: [{name: http, containerPort: 80}]}";
const STEP: &str = "init: {steps: [{name: fetch, from: app, command: [fetch]}]}";

fn annotated(policy: &str, annotations: &str, spec: &str) -> Outcome {
    let pod = json!({"metadata": {"annotations": yaml(annotations)}, "spec": yaml(spec)});
    let decision = Cluster::new(&[("shop/p", policy)]).decide(&pod);
    Outcome { notes: decision.notes.iter().map(ToString::to_string).collect(), pod: decision.mutated.unwrap() }
}

#[test]
fn a_probe_that_the_mesh_would_block_or_always_pass_is_not_added() {
    for (proxy, annotations, action, is_added) in [
        ("istio-proxy", "{}", "httpGet: {port: http}", false),
        ("istio-proxy", "{}", "grpc: {port: 80}", false),
        ("istio-proxy", "{}", "tcpSocket: {port: http}", false),
        ("istio-proxy", "{}", "exec: {command: [check]}", true),
        ("istio-proxy", "sidecar.istio.io/rewriteAppHTTPProbers: 'false'", "httpGet: {port: http}", true),
        ("istio-proxy", "traffic.sidecar.istio.io/excludeInboundPorts: '79, 80'", "tcpSocket: {port: http}", true),
        ("kuma-sidecar", "{}", "httpGet: {port: http}", false),
        ("linkerd-proxy", "{}", "httpGet: {port: http}", true),
        ("linkerd-proxy", "{}", "tcpSocket: {port: http}", false),
        ("linkerd-proxy", "config.linkerd.io/skip-inbound-ports: 70-90", "tcpSocket: {port: http}", true),
        ("daprd", "{}", "tcpSocket: {port: http}", true),
    ] {
        let policy = format!("containers: [probes: {{liveness: {{{action}}}}}]");
        let outcome = annotated(&policy, annotations, &format!("containers: [{APP}, name: {proxy}]"));
        assert_eq!(outcome.container("app")["livenessProbe"].is_object(), is_added, "{proxy} {annotations} {action}");
        assert_eq!(outcome.notes.contains("is skipped"), !is_added);
    }
}

#[test]
fn a_probe_that_istio_answers_is_tuned_except_for_a_longer_timeout() {
    let outcome = apply(
        "containers: [probes: {liveness: {timeoutSeconds: 9, periodSeconds: 20}, startup: {timeoutSeconds: 9}, startupBudgetSeconds: 60}]",
        "containers: [{name: app, livenessProbe: {httpGet: {port: 15020, path: /app-health/app/livez}, timeoutSeconds: 2}}, name: istio-proxy]",
    );
    let app = outcome.container("app");
    assert_eq!(app["livenessProbe"]["periodSeconds"], 20);
    assert_eq!([&app["livenessProbe"]["timeoutSeconds"], &app["startupProbe"]["timeoutSeconds"]], [2, 2]);
    outcome.assert_noted("timeoutSeconds of app's livenessProbe is not raised");
}

#[test]
fn a_tcp_wait_that_would_reach_only_the_mesh_is_skipped() {
    let wait = "init: {waitFor: [tcpSocket: {host: db, port: 5432}]}";
    let native = format!(
        "{{initContainers: [name: istio-init, {{name: istio-proxy, restartPolicy: Always}}], containers: [{APP}]}}"
    );
    let regular = format!("{{initContainers: [name: istio-init], containers: [{APP}, name: istio-proxy]}}");
    let skipped = apply(wait, &native);
    skipped.assert_noted("would pass even if the server is down");
    assert_eq!(skipped.init_order(), "istio-init istio-proxy");
    assert_eq!(apply(wait, &regular).init_order(), "lifecycle-agent istio-init");
    assert_eq!(annotated(wait, "traffic.sidecar.istio.io/excludeOutboundPorts: '5432'", &native).notes, "");

    let hook = "containers: [postStart: {steps: [waitFor: {tcpSocket: {host: db, port: 1}}, waitFor: {tcpSocket: {port: 80}}]}]";
    assert_eq!(apply(hook, &regular).step_names("app", "postStart").len(), 1);

    let mut ambient = Cluster::new(&[("shop/p", wait)]);
    ambient.namespace_labels.insert("istio.io/dataplane-mode".into(), "ambient".into());
    run(&ambient, &yaml(&format!("spec: {{containers: [{APP}]}}"))).assert_noted("would pass even if");
}

#[test]
fn defaults_come_from_the_app_where_the_proxy_is_first() {
    let outcome = apply(
        "init: {waitFor: [dns: {name: $(DB)}], steps: [{name: fetch, image: tool, command: [fetch]}]}",
        "containers: [{name: istio-proxy, securityContext: {runAsUser: 1337}, resources: {limits: {cpu: 2}}},
                      {name: app, securityContext: {runAsUser: 1000}, envFrom: [secretRef: {name: db}]}]",
    );
    assert_eq!(outcome.container("fetch")["securityContext"]["runAsUser"], 1000);
    assert_eq!(outcome.container("lifecycle-agent")["envFrom"], outcome.container("app")["envFrom"]);
    assert!(["fetch", "lifecycle-agent"].iter().all(|name| outcome.container(name)["resources"].is_null()));
    assert_eq!(pod::annotation(&outcome.pod, "kubectl.kubernetes.io/default-container"), Some("app"));
}

#[test]
fn an_injected_container_gets_none_of_the_apps_hooks_and_outlasts_them() {
    for proxy in ["istio-proxy", "linkerd-proxy", "kuma-sidecar", "consul-dataplane", "daprd", "vault-agent"] {
        let policy = DRAIN.replace("]}]", "]}, postStart: {steps: [exec: {command: [warm]}]}]");
        let outcome = apply(&policy, &format!("containers: [{APP}, name: {proxy}]"));
        assert_eq!(
            outcome.container(proxy),
            &yaml(&format!("{{name: {proxy}, lifecycle: {{preStop: {{sleep: {{seconds: 25}}}}}}}}"))
        );
        assert_eq!(outcome.grace(), 55);
    }
    let named = apply(
        &DRAIN.replace("[preStop: {", "[{name: app, preStop: {").replace("]}]", "]}}]"),
        &format!("containers: [{APP}, name: istio-proxy]"),
    );
    assert_eq!(named.hook("istio-proxy", "preStop")["sleep"]["seconds"], 25);
    let own = apply(
        DRAIN,
        &format!("containers: [{APP}, {{name: istio-proxy, lifecycle: {{preStop: {{exec: {{command: [stop]}}}}}}}}]"),
    );
    assert_eq!(own.hook("istio-proxy", "preStop")["exec"]["command"][0], "stop");
    own.assert_noted("istio-proxy keeps its existing preStop hook");
}

#[test]
fn a_step_runs_before_the_mesh_takes_its_network_or_says_that_it_has_none() {
    let with_init =
        |init: &str| apply(STEP, &format!("{{initContainers: [{init}], containers: [{APP}, name: istio-proxy]}}"));
    let redirected = with_init("name: own, name: istio-init");
    assert_eq!(
        (redirected.init_order().as_str(), redirected.notes.as_str()),
        ("lifecycle-agent own fetch istio-init", "")
    );
    let promoting = STEP.replace("init: {", "init: {sidecars: [{name: log, waitForReady: false}], ");
    let spec = format!("{{initContainers: [name: istio-init], containers: [{APP}, name: log, name: istio-proxy]}}");
    assert_eq!(apply(&promoting, &spec).init_order(), "lifecycle-agent log fetch istio-init");
    with_init("name: istio-validation").assert_noted("init step fetch has no network");
}

#[test]
fn a_container_is_not_made_a_sidecar_where_that_would_cut_its_traffic() {
    let promote = |sidecars: &str, spec: &str, minor_version| {
        let mut cluster = Cluster::new(&[("shop/p", &format!("init: {{sidecars: [{sidecars}]}}"))]);
        cluster.environment.minor_version = minor_version;
        cluster.services.push(Service::from_json(&yaml(
            "{metadata: {name: web}, spec: {selector: {app: web}, ports: [targetPort: tls]}}",
        )));
        run(&cluster, &json!({"metadata": {"labels": {"app": "web"}}, "spec": yaml(spec)}))
    };
    let with_port = |port: &str, rest: &str| {
        format!("{{containers: [{APP}, {{name: edge, ports: [{{containerPort: 443, {port}}}]}}], {rest}}}")
    };
    let in_mesh = format!("containers: [{APP}, name: edge, name: istio-proxy]");
    for (sidecars, spec, minor_version, order, note) in [
        ("name: edge", with_port("hostPort: 443", ""), Some(34), "", "it has a hostPort"),
        ("name: edge", with_port("hostPort: 443", "hostNetwork: true"), Some(34), "edge", ""),
        ("name: edge", with_port("name: tls", ""), Some(32), "", "the Service web targets its port tls by name"),
        ("name: edge", with_port("name: tls", ""), None, "", "the Service web targets"),
        ("name: edge", with_port("name: tls", ""), Some(33), "edge", ""),
        ("name: edge", with_port("name: admin", ""), Some(32), "edge", ""),
        ("name: edge", in_mesh.clone(), None, "", "istio-proxy starts only after it"),
        ("{name: edge, waitForReady: false}", in_mesh.clone(), None, "edge", ""),
        ("name: edge, name: istio-proxy", in_mesh, None, "istio-proxy edge", ""),
    ] {
        let outcome = promote(sidecars, &spec, minor_version);
        assert_eq!(outcome.init_order(), order, "{sidecars} {spec} {minor_version:?}");
        outcome.assert_noted(note);
    }
}

#[test]
fn the_agent_asks_for_nothing_that_openshift_would_reject() {
    let context = |annotations, pod: &str, app: &str| {
        let spec = format!("{{securityContext: {{{pod}}}, containers: [{{name: app, securityContext: {{{app}}}}}]}}");
        annotated(DRAIN, annotations, &spec).container("lifecycle-agent")["securityContext"].clone()
    };
    let profile = "seccompProfile: {type: RuntimeDefault}";
    let any_uid = context("openshift.io/scc: anyuid", "", "runAsUser: 0");
    assert!(any_uid["seccompProfile"].is_null() && any_uid["runAsUser"] == 65532);
    let restricted = context("openshift.io/scc: restricted-v2", profile, "runAsUser: 1000680000");
    assert!(restricted["seccompProfile"].is_object() && restricted["runAsUser"] == 1_000_680_000);
    let elsewhere = context("{}", "", &format!("runAsUser: 1000, {profile}"));
    assert!(elsewhere["seccompProfile"].is_object() && elsewhere["runAsUser"] == 65532);
}

#[test]
fn a_kata_pod_gets_only_what_needs_no_agent() {
    let outcome = apply(DRAIN, &format!("{{runtimeClassName: kata-qemu, containers: [{APP}]}}"));
    assert_eq!((outcome.hook("app", "preStop"), outcome.init_order()), (&yaml("sleep: {seconds: 5}"), String::new()));
    outcome.assert_noted("runtime class");
    assert_eq!(apply(DRAIN, &format!("{{runtimeClassName: gvisor, containers: [{APP}]}}")).notes, "");
}

#[test]
fn a_step_gets_the_secrets_that_vault_injects_after_it_was_added() {
    let cluster = Cluster::new(&[("shop/p", STEP)]);
    let mut pod = cluster.decide(&yaml(&format!("spec: {{containers: [{APP}]}}"))).mutated.unwrap();
    let secrets = yaml("{name: vault-secrets, mountPath: /vault/secrets}");
    pod["spec"]["initContainers"].as_array_mut().unwrap().push(json!({"name": "vault-agent-init"}));
    pod["spec"]["containers"][0]["volumeMounts"] = json!([secrets]);
    let outcome = run(&cluster, &pod);
    assert_eq!(outcome.init_order(), "lifecycle-agent vault-agent-init fetch");
    assert!(pod::items(&outcome.container("fetch")["volumeMounts"]).contains(&secrets));
}

fn job_template(policy: &str, template: &Value) -> Value {
    let matched = Cluster::new(&[("shop/p", policy)]).decide(template).matched;
    let (policy, stamp) = (&matched.merged(), &matched.stamp());
    let request =
        Request { policy, stamp, kind: "Deployment", learned: &Budgets::new(), settings: &Settings::default() };
    migration_pod(template, policy.steps[0], request, PodEnvironment::default()).unwrap().template
}

#[test]
fn a_migrations_pod_gets_no_injected_container_that_never_exits() {
    let annotations = yaml("{vault.hashicorp.com/agent-inject: 'true', dapr.io/enabled: 'true'}");
    let template = json!({"metadata": {"annotations": annotations}, "spec": {"containers": [yaml(APP)]}});
    let job = job_template(&STEP.replace("[fetch]", "[fetch], runs: OncePerRevision"), &template);
    assert_eq!(pod::annotation(&job, "vault.hashicorp.com/agent-pre-populate-only"), Some("true"));
    assert_eq!(pod::annotation(&job, "dapr.io/enabled"), Some("false"));
}

#[test]
fn the_agent_runs_a_migration_so_that_an_exit_with_0_on_sigterm_is_no_success() {
    let migrate = STEP.replace("[fetch]", "[fetch], runs: OncePerRevision");
    let template = json!({"spec": {"containers": [yaml(APP)]}});
    let job = job_template(&migrate, &template);
    let step = &job["spec"]["containers"][0];
    assert_eq!((&step["command"][1], &step["command"][4]), (&json!("step"), &json!("fetch")));
    assert_eq!(pod::items(&step["volumeMounts"]).len(), 2);
    assert!(job["spec"]["initContainers"][0]["command"][2].as_str().unwrap().contains(r#""install":true"#));
}

#[test]
fn a_variable_from_a_file_is_not_copied_to_a_container_that_runs_before_the_file_is_written() {
    let spec = "{initContainers: [{name: writer, volumeMounts: [{name: config, mountPath: /c}]}], containers: [{name: app, image: app, env: [
        {name: DB, value: db}, {name: TOKEN, valueFrom: {fileKeyRef: {volumeName: config, path: a, key: b}}}, {name: URL, value: /$(TOKEN)}]}]}";
    let names = |container: &Value| pod::items(&container["env"]).iter().map(pod::name).collect::<Vec<_>>().join(" ");
    let waits = apply("init: {waitFor: [dns: {name: $(DB)}, httpGet: {host: db, port: 1, path: $(URL)}]}", spec);
    assert_eq!(names(waits.container("lifecycle-agent")), "DB");
    waits.assert_noted("a wait is skipped: it uses URL");

    assert_eq!(names(apply(STEP, spec).container("fetch")), "DB TOKEN URL MANAGED_LIFECYCLE_STEP");
    let two_first = STEP
        .replace("init: {steps: [", "init: {order: [a, fetch, writer], steps: [{name: a, from: app, command: [a]}, ");
    let first =
        apply(&two_first, &spec.replace("image: app,", "image: app, volumeMounts: [{name: config, mountPath: /c}],"));
    assert_eq!(names(first.container("fetch")), "DB MANAGED_LIFECYCLE_STEP");
    first.assert_noted("init step fetch does not get TOKEN, URL");
}
