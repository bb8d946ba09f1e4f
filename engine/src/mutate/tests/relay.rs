use lifecycle_plan::Action;

use super::*;
use crate::{
    api::Rule,
    k8s::{network_policy::NetworkPolicy, service::Service},
    mutate::LimitRanges,
};

const RELAY: &str = "containers: [relay: {}]";
const BY_NAME: &str = "{port: 80, targetPort: http}";

fn cluster(policy: &str, service_ports: &str) -> Cluster {
    let service = format!("{{metadata: {{name: shop}}, spec: {{selector: {{app: a}}, ports: [{service_ports}]}}}}");
    Cluster { services: vec![Service::from_json(&yaml(&service))], ..Cluster::new(&[("shop/p", policy)]) }
}

/// With more fields for its container and for its spec.
fn web(container: &str, spec: &str) -> Value {
    let mut pod = yaml(
        "{metadata: {labels: {app: a}}, spec: {containers: [{name: web, ports: [{name: http, containerPort: 8080}]}]}}",
    );
    json_patch::merge(&mut pod["spec"]["containers"][0], &yaml(&format!("{{{container}}}")));
    json_patch::merge(&mut pod["spec"], &yaml(&format!("{{{spec}}}")));
    pod
}

fn relayed(policy: &str, container: &str) -> Outcome {
    run(&cluster(policy, BY_NAME), &web(container, ""))
}

#[test]
fn the_name_gets_the_relays_number_and_the_app_needs_no_agent() {
    let outcome = relayed(RELAY, "");
    assert_eq!(outcome.container("web")["ports"], yaml("[{name: http, containerPort: 15880}]"));
    let wait = yaml("httpGet: {path: '/managed-lifecycle/wait?sleep=5&timeout=30', port: 15881}");
    assert_eq!((outcome.hook("web", "preStop"), outcome.grace()), (&wait, 65));
    assert_eq!((outcome.init_order().as_str(), outcome.notes.as_str()), ("lifecycle-relay", ""));
    let plan = r#"{"v":2,"ports":[{"container":"web","name":"http","relay":15880,"app":8080}],"controlPort":15881,"timeoutSeconds":30}"#;
    assert_eq!(outcome.container("lifecycle-relay")["command"], json!(["/lifecycle-relay", "serve", plan]));
    let findings = cluster(RELAY, BY_NAME).decide(&web("", "")).findings;
    assert_eq!(findings.iter().map(|it| it.rule).collect::<Vec<_>>(), [Rule::NoReadinessProbe]);
}

#[test]
fn only_a_plain_http_readiness_probe_goes_through_the_relay() {
    for (readiness, expected) in [
        ("httpGet: {port: http}", json!("http")),
        ("httpGet: {port: http, scheme: HTTPS}", json!(8080)),
        ("tcpSocket: {port: http}", json!(8080)),
    ] {
        let others = "livenessProbe: {httpGet: {port: http}}, lifecycle: {postStart: {httpGet: {port: http}}}";
        let outcome = relayed(RELAY, &format!("readinessProbe: {{{readiness}}}, {others}"));
        let web = outcome.container("web");
        assert_eq!(pod::probe_action(&web["readinessProbe"]).unwrap().1["port"], expected);
        assert_eq!(
            [&web["livenessProbe"]["httpGet"]["port"], &web["lifecycle"]["postStart"]["httpGet"]["port"]],
            [8080; 2]
        );
    }
}

#[test]
fn the_wait_follows_the_sleep_and_a_drain_covers_both_numbers() {
    let steps = "[sleep: {seconds: 9}, signal: {name: QUIT}, drain: {}]";
    let outcome = relayed(&format!("containers: [{{relay: {{timeoutSeconds: 10}}, preStop: {{steps: {steps}}}}}]"), "");
    assert_eq!(outcome.step_names("web", "preStop"), ["sleep", "relay", "signal", "drain"]);
    assert_eq!(
        outcome.plan("web", "preStop").steps[3].action,
        Action::Drain { ports: vec![8080, 15880], quiet_seconds: None }
    );
    assert_eq!(
        (outcome.init_order().as_str(), outcome.grace()),
        ("lifecycle-agent lifecycle-relay", 30 + 9 + 12 + 30 + 30)
    );
    assert_eq!(
        relayed(RELAY, "lifecycle: {preStop: {exec: {command: [x]}}}").step_names("web", "preStop"),
        ["sleep", "relay"]
    );
    let kept =
        relayed("containers: [{relay: {}, preStop: {existing: Keep}}]", "lifecycle: {preStop: {exec: {command: [x]}}}");
    kept.assert_noted("the relay cannot hold back web's stop signal");
}

#[test]
fn a_container_behind_the_server_waits_too() {
    let mut pod = web("", "");
    pod["spec"]["containers"].as_array_mut().unwrap().push(yaml("name: php"));
    let outcome = run(&cluster("containers: [{name: web, relay: {}}]", BY_NAME), &pod);
    assert_eq!(outcome.hook("php", "preStop"), outcome.hook("web", "preStop"));
}

#[test]
fn a_restored_pod_loses_a_relay_that_no_policy_asks_for() {
    let original = web("lifecycle: {preStop: {sleep: {seconds: 12}}}", "terminationGracePeriodSeconds: 99");
    let with = run(&cluster(RELAY, BY_NAME), &original);
    assert_eq!(
        with.hook("web", "preStop")["httpGet"]["path"],
        "/managed-lifecycle/wait?sleep=12&timeout=30&ownSleep=12"
    );
    let mut without = run(&cluster("{}", BY_NAME), &stripped(&with.pod)).pod;
    without["spec"]["terminationGracePeriodSeconds"] = 99.into();
    assert_eq!(without["spec"], original["spec"]);
}

#[test]
fn a_second_call_keeps_the_relay_that_a_later_mesh_has_seen() {
    let cluster = cluster(RELAY, BY_NAME);
    let mut pod = run(&cluster, &web("", "")).pod;
    pod["spec"]["initContainers"][0]["image"] = "mirror/relay".into();
    pod["spec"]["initContainers"].as_array_mut().unwrap().push(yaml("{name: istio-proxy, restartPolicy: Always}"));
    assert_eq!(cluster.decide(&pod).mutated.unwrap()["spec"], pod["spec"]);
}

#[test]
fn ports_are_numbered_in_order_around_those_in_use() {
    let ports = "ports: [{name: http, containerPort: 8080}, {name: metrics, containerPort: 20001}, {name: grpc, containerPort: 9090}]";
    let targets =
        format!("{BY_NAME}, {{port: 81, targetPort: grpc}}, {{name: metrics, port: 82, targetPort: metrics}}");
    let outcome = run(&cluster("containers: [relay: {firstPort: 20000}]", &targets), &web(ports, ""));
    let plan = pod::relay::plan(&outcome.pod).unwrap();
    assert_eq!(plan.ports.iter().map(|it| (it.relay, it.app)).collect::<Vec<_>>(), [(20000, 8080), (20002, 9090)]);
    assert_eq!(plan.control_port, 20003);
}

#[test]
fn it_is_left_out_where_it_would_break_or_do_nothing() {
    let unnamed = "ports: [containerPort: 8080]";
    for (policy, service, container, spec, expected) in [
        (RELAY, BY_NAME, "", "hostNetwork: true", "with hostNetwork"),
        (RELAY, BY_NAME, "", "os: {name: windows}", "Windows"),
        (RELAY, BY_NAME, "", "terminationGracePeriodSeconds: 0", "the grace period is 0"),
        (RELAY, BY_NAME, "", "initContainers: [{name: linkerd-proxy, restartPolicy: Always}]", "a service mesh"),
        (RELAY, BY_NAME, "", "initContainers: [name: lifecycle-relay]", "reserved for the relay"),
        (RELAY, BY_NAME, "ports: [{name: http, containerPort: 8080, hostPort: 80}]", "", "it has a hostPort"),
        (RELAY, "{port: 80, targetPort: 8080}", "", "", "In the Service, set `targetPort: http` for port 80"),
        (RELAY, "port: 8080", unnamed, "", "Give the port a name, such as `name: http`"),
        (RELAY, "port: 81", "", "", "no Service targets a TCP port"),
        ("containers: [relay: {ports: [http]}]", "port: 81", "", "", "no Service targets it by name"),
        ("containers: [relay: {ports: [htp]}]", BY_NAME, "", "", "no port of this name"),
    ] {
        let original = web(container, spec);
        let outcome = run(&cluster(policy, service), &original);
        outcome.assert_noted(expected);
        assert_eq!((&outcome.pod["spec"], outcome.notes.lines().count()), (&original["spec"], 1), "{expected}");
    }
    let off = Cluster::new(&[("fleet", RELAY), ("shop/p", "containers: [relay: {ports: []}]")]);
    let outcome = run(&Cluster { services: cluster(RELAY, BY_NAME).services, ..off }, &web("", ""));
    assert_eq!((outcome.init_order(), outcome.notes), Default::default());
}

#[test]
fn a_network_policy_must_treat_both_numbers_alike() {
    for (spec, expected) in [
        ("ingress: [ports: [port: 8080]]", "admits it only by number. Add `- port: http`"),
        ("ingress: [ports: [{port: 8000, endPort: 9000}]]", "admits it only by number"),
        ("ingress: [ports: [{port: 15000, endPort: 16000}]]", "would admit more clients to port 15880"),
        ("ingress: [ports: [port: 8080, port: http]]", ""),
        ("ingress: [ports: [port: 8080, port: 15880], {}, ports: [protocol: TCP]]", ""),
        ("ingress: [ports: [{port: 8080, protocol: UDP}]]", ""),
        ("{podSelector: {matchLabels: {app: b}}, ingress: [ports: [port: 8080]]}", ""),
        ("{policyTypes: [Egress], ingress: [ports: [port: 8080]]}", ""),
    ] {
        let network_policies = Vec::from_iter(NetworkPolicy::of("n", &yaml(spec)));
        let outcome = run(&Cluster { network_policies, ..cluster(RELAY, BY_NAME) }, &web("", ""));
        outcome.assert_noted(expected);
        assert_eq!(pod::relay::plan(&outcome.pod).is_some(), expected.is_empty(), "{spec}");
    }
}

#[test]
fn clients_of_the_apps_own_number_are_not_cut_off() {
    let network_policies = Vec::from_iter(NetworkPolicy::of("n", &yaml("ingress: [ports: [port: http]]")));
    let mut cluster = Cluster { network_policies, ..cluster(RELAY, BY_NAME) };
    assert_eq!(run(&cluster, &web("", "")).init_order(), "lifecycle-relay");
    cluster.services.push(Service { headless: true, ..cluster.services[0].clone() });
    run(&cluster, &web("", "")).assert_noted("admits it only by name. Add `- port: 8080`");
}

#[test]
fn a_limit_range_for_whole_pods_is_kept() {
    for (range, expected) in [
        ("max: {memory: 1Gi}", ""),
        ("maxLimitRequestRatio: {memory: 1}", ""),
        ("max: {memory: 2Gi}", "lifecycle-relay"),
    ] {
        let mut cluster = cluster(RELAY, BY_NAME);
        cluster.environment.limit_ranges = LimitRanges::from_spec(&yaml(&format!("limits: [{{type: Pod, {range}}}]")));
        let outcome = run(&cluster, &web("resources: {requests: {memory: 1Gi}, limits: {memory: 1Gi}}", ""));
        assert_eq!(outcome.init_order(), expected, "{range}");
    }
}

#[test]
fn a_regular_container_with_a_restart_policy_waits_too() {
    assert!(pod::relay::wait_in(relayed(RELAY, "restartPolicy: Always").hook("web", "preStop")).is_some());
}

#[test]
fn its_resources_keep_the_pod_valid_and_in_its_class() {
    let burstable = "resources: {requests: {cpu: 1, memory: 1Gi}, limits: {memory: 1Gi, ephemeral-storage: 1Gi}}";
    let guaranteed = "resources: {requests: {cpu: 1, memory: 1Gi}, limits: {cpu: 1, memory: 1Gi}}";
    let small = "{requests: {cpu: 10m, memory: 16Mi}, limits: {memory: 128Mi}}";
    for (asked, app, spec, expected, note) in [
        ("{}", "", "", "null", ""),
        ("{}", burstable, "", small, ""),
        ("{}", guaranteed, "", "{requests: {cpu: 100m, memory: 64Mi}, limits: {cpu: 100m, memory: 64Mi}}", ""),
        ("{}", "resources: {requests: {cpu: 1}}", "resources: {requests: {cpu: 1}}", "requests: {cpu: '0'}", ""),
        (
            "{limits: {cpu: 1}}",
            guaranteed,
            "",
            "{requests: {cpu: '1', memory: 64Mi}, limits: {cpu: '1', memory: 64Mi}}",
            "",
        ),
        ("{requests: {memory: 1Gi}}", burstable, "", "{requests: {cpu: 10m, memory: 1Gi}, limits: {memory: 1Gi}}", ""),
        ("{requests: {cpu: 2}, limits: {cpu: 1}}", burstable, "", small, "a request is above its limit"),
        ("{limits: {memory: 4Mi}}", burstable, "", small, "under 16Mi"),
        ("{limits: {memory: 9Gi}}", burstable, "", small, "a LimitRange would refuse"),
    ] {
        let mut cluster = cluster(&format!("containers: [relay: {{resources: {asked}}}]"), BY_NAME);
        cluster.environment.limit_ranges =
            LimitRanges::from_spec(&yaml("limits: [{type: Container, max: {memory: 2Gi}}]"));
        let outcome = run(&cluster, &web(app, spec));
        assert_eq!(outcome.container("lifecycle-relay")["resources"], yaml(expected), "{asked} {app}");
        outcome.assert_noted(note);
        assert_eq!(outcome.notes.is_empty(), note.is_empty(), "{}", outcome.notes);
    }
}

#[test]
fn the_relay_does_not_change_what_the_pods_own_resources_default_to() {
    let only_limits = run(&cluster(RELAY, BY_NAME), &web("", "resources: {limits: {cpu: 1, memory: 1Gi}}"));
    assert_eq!(only_limits.container("lifecycle-relay")["resources"], Value::Null);

    let only_requests = web("resources: {limits: {memory: 1Gi}}", "resources: {requests: {memory: 1Gi}}");
    for (minor, limit) in [(36, Value::Null), (37, json!("1Gi"))] {
        let mut cluster = cluster(RELAY, BY_NAME);
        cluster.environment.minor_version = Some(minor);
        assert_eq!(run(&cluster, &only_requests).pod["spec"]["resources"]["limits"]["memory"], limit);
    }
}
