//! What must hold for any Pod under any policies.

use std::collections::BTreeSet;

use proptest::{
    collection::vec,
    option,
    prelude::*,
    sample::{select, subsequence},
    test_runner::RngSeed,
};

use super::*;
use crate::{base::names, k8s::service::Service, testing::policy};

const ORDINARY: [&str; 4] = ["app", "proxy", "istio-proxy", "logs"];
const INIT: [&str; 5] = ["restore-wait", "istio-init", "linkerd-proxy", "setup", "helper"];

type Json = BoxedStrategy<Value>;

/// One of these YAML values.
fn one_of(choices: &[&str]) -> Json {
    select(choices.iter().map(|text| yaml(text)).collect::<Vec<_>>()).boxed()
}

/// A map with each of these fields, or not.
fn some_of<const N: usize>(fields: [(&'static str, Json); N]) -> Json {
    let fields = fields.map(|(key, value)| option::of(value.prop_map(move |value| (key.to_owned(), value))));
    fields.prop_map(|fields| Value::Object(fields.into_iter().flatten().collect())).boxed()
}

fn joined(a: Json, b: Json) -> Json {
    let fields = |map: Value| map.as_object().cloned().unwrap();
    (a, b).prop_map(move |(a, b)| Value::Object(fields(a).into_iter().chain(fields(b)).collect())).boxed()
}

fn list(item: Json, most: usize) -> Json {
    vec(item, 0..=most).prop_map(Value::from).boxed()
}

fn probe(kills: bool, needs_action: bool) -> Json {
    let mut actions =
        vec!["exec: {command: [x]}", "tcpSocket: {port: web}", "httpGet: {port: 80}", "tcpSocket: {port: typo}"];
    actions.extend(["{}", "{}"].into_iter().filter(|_| !needs_action));
    let own = if kills {
        ("terminationGracePeriodSeconds", one_of(&["1", "50"]))
    } else {
        ("successThreshold", one_of(&["2"]))
    };
    let timing = some_of([
        ("initialDelaySeconds", one_of(&["0", "20", "200"])),
        ("periodSeconds", one_of(&["1", "7"])),
        ("failureThreshold", one_of(&["1", "40"])),
        ("timeoutSeconds", one_of(&["3"])),
        own,
    ]);
    joined(one_of(&actions), timing)
}

fn container(name: &str, long_running: bool) -> Json {
    let handler = || {
        one_of(&[
            "sleep: {seconds: 1}",
            "exec: {command: [sh, -c, 'sleep 45']}",
            "exec: {command: [x]}",
            "httpGet: {port: web}",
            "tcpSocket: {port: 1}",
        ])
    };
    let common = some_of([
        (
            "resources",
            one_of(&["{requests: {cpu: 1, memory: 1Gi}, limits: {cpu: 1, memory: 1Gi}}", "requests: {cpu: 3}"]),
        ),
        ("ports", one_of(&["[{name: web, containerPort: 80}]"])),
    ]);
    let identity = Just(json!({"name": name, "image": name, "invented": {"of": name}})).boxed();
    let running = some_of([
        ("lifecycle", some_of([("postStart", handler()), ("preStop", handler()), ("stopSignal", one_of(&["SIGINT"]))])),
        ("readinessProbe", probe(false, true)),
        ("livenessProbe", probe(true, true)),
        ("startupProbe", probe(true, true)),
    ]);
    if long_running { joined(identity, joined(common, running)) } else { joined(identity, common) }
}

fn any_pod() -> Json {
    let ordinary = subsequence(&ORDINARY, 1..=3)
        .prop_shuffle()
        .prop_flat_map(|names| names.iter().map(|name| container(name, true)).collect::<Vec<_>>());
    let init_container = |name: &&str| match *name {
        "helper" | "linkerd-proxy" => joined(container(name, true), one_of(&["restartPolicy: Always"])),
        _ => container(name, false),
    };
    let init = subsequence(&INIT, 0..=4)
        .prop_shuffle()
        .prop_flat_map(move |names| names.iter().map(init_container).collect::<Vec<_>>());
    let rest = joined(
        some_of([("terminationGracePeriodSeconds", one_of(&["1", "30", "100"]))]),
        one_of(&[
            "{}",
            "{}",
            "{}",
            "os: {name: windows}",
            "{hostPID: true, hostNetwork: true}",
            "nodeName: node",
            "resources: {requests: {cpu: 4}}",
        ]),
    );
    (ordinary, init, rest)
        .prop_map(|(ordinary, init, mut spec)| {
            (spec["containers"], spec["initContainers"]) = (ordinary.into(), init.into());
            json!({"metadata": {"labels": {"app": "a"}}, "spec": spec})
        })
        .boxed()
}

fn any_policy() -> Json {
    let hook = || {
        let steps = one_of(&[
            "sleep: {seconds: 0}",
            "sleep: {seconds: 5}",
            "sleep: {seconds: 60}",
            "{sleep: {seconds: 5}, runs: OncePerPod}",
            "drain: {}",
            "{name: x, exec: {command: [x]}}",
            "httpPost: {port: web}",
            "signal: {name: QUIT}",
            "{sleep: {seconds: 9}, when: [file: {path: x}]}",
            "{httpGet: {port: web}, repeat: {times: 9}}",
            "waitUntilIdle: {}",
        ]);
        some_of([
            ("existing", one_of(&["Chain", "Keep", "Replace"])),
            ("timeoutSeconds", one_of(&["3", "90"])),
            ("steps", list(steps, 2)),
        ])
    };
    let probes = some_of([
        ("existing", one_of(&["Override", "Keep"])),
        ("readiness", probe(false, false)),
        ("liveness", probe(true, false)),
        ("startup", probe(true, false)),
        ("startupBudgetSeconds", one_of(&["1", "120"])),
    ]);
    let entry = some_of([
        ("name", one_of(&["app", "proxy", "helper", "'*proxy'"])),
        ("postStart", hook()),
        ("preStop", hook()),
        ("probes", probes),
        ("busy", one_of(&["checks: [file: {path: x}]", "gauge: {port: web, name: jobs}", "checks: []"])),
        ("startupBoost", one_of(&["cpuLimit: '4'"])),
        ("relay", one_of(&["{}", "{ports: [web], timeoutSeconds: 7}", "ports: []"])),
    ]);
    let orderable = [&ORDINARY[..], &INIT, &["waitFor", "fetch", "migrate"]].concat();
    let steps = [
        "{name: fetch, from: app, command: [x]}",
        "{name: tool, image: tool}",
        "{name: migrate, from: proxy, command: [x], runs: OncePerRevision}",
    ];
    let init = some_of([
        ("waitFor", list(one_of(&["dns: {name: db}", "tcpSocket: {port: web}", "service: {name: db}"]), 2)),
        ("steps", subsequence(steps.map(yaml).to_vec(), 0..=3).prop_map(Value::from).boxed()),
        (
            "sidecars",
            list(one_of(&["name: proxy", "{name: logs, waitForReady: false}", "name: istio-proxy", "name: helper"]), 2),
        ),
        ("order", subsequence(orderable, 0..=5).prop_shuffle().prop_map(Value::from).boxed()),
    ]);
    let termination =
        some_of([("shutdownSeconds", one_of(&["0", "40"])), ("maxGracePeriodSeconds", one_of(&["10", "50"]))]);
    some_of([("init", init), ("containers", list(entry, 2)), ("termination", termination)])
}

/// The API server's rules for what we write.
fn assert_valid(pod: &Value) {
    let names: BTreeSet<_> = pod::all_containers(pod).map(pod::name).collect();
    assert_eq!(names.len(), pod::all_containers(pod).count());
    assert!(!pod::containers(pod).is_empty());
    assert!(pod["spec"]["nodeName"].is_null() || pod["spec"]["schedulingGates"].is_null());
    let probes = ["readinessProbe", "livenessProbe", "startupProbe"];
    for plain in pod::init_containers(pod).iter().filter(|container| !pod::is_sidecar(container)) {
        assert!(plain["lifecycle"].is_null() && probes.iter().all(|probe| plain[probe].is_null()));
    }
    for container in pod::long_running(pod) {
        for hook in
            ["postStart", "preStop"].map(|hook| &container["lifecycle"][hook]).iter().filter(|hook| !hook.is_null())
        {
            assert_eq!(hook.as_object().unwrap().len(), 1);
            assert!(
                pod::seconds(&hook["sleep"]["seconds"])
                    .is_none_or(|sleep| (1..=pod::grace_seconds(pod)).contains(&sleep))
            );
        }
        for (key, probe) in probes.map(|key| (key, &container[key])).iter().filter(|(_, probe)| !probe.is_null()) {
            assert_eq!(pod::PROBE_ACTIONS.iter().filter(|action| !probe[action].is_null()).count(), 1);
            assert!(
                probe["failureThreshold"]
                    .as_u64()
                    .is_none_or(|failures| failures > 0 && i32::try_from(failures).is_ok())
            );
            assert!(
                probe[if *key == "readinessProbe" { "terminationGracePeriodSeconds" } else { "successThreshold" }]
                    .is_null()
            );
        }
    }
}

/// The agent is installed before anything calls it, and is mounted wherever it is called.
fn assert_agent_reaches_its_users(pod: &Value) {
    let volumes = pod::items(&pod["spec"]["volumes"]);
    let mut installed = volumes.iter().any(|volume| pod::name(volume) == names::AGENT_IMAGE_VOLUME);
    assert_eq!(installed, crate::mutate::image_volume::is_mounted(pod));
    for container in pod::all_containers(pod) {
        let text = container.to_string();
        if text.contains(lifecycle_plan::INSTALLED_PATH) {
            assert!(installed && text.contains(&format!("state/{}", pod::name(container))), "{text}");
            assert!(pod::items(&pod["spec"]["volumes"]).iter().any(|volume| pod::name(volume) == names::AGENT_VOLUME));
        }
        installed |= text.contains(r#"\"install\":true"#);
    }
    assert!(!(installed && pod::is_windows(pod)));
}

/// Whether any container asks for resources, and whether all have limits: the two facts behind the QoS class.
fn qos(pod: &Value) -> (bool, bool) {
    let resources = || pod::all_containers(pod).map(|container| &container["resources"]);
    (resources().any(|resources| !resources.is_null()), resources().all(|resources| !resources["limits"].is_null()))
}

fn cluster(specs: &[Value], image_volume: bool) -> Cluster {
    let mut cluster = Cluster::of(specs.iter().zip(["fleet", "shop/team"]).map(|(spec, id)| policy(id, spec.clone())));
    cluster.settings.image_volume = image_volume;
    cluster.services =
        vec![Service::from_json(&yaml("spec: {selector: {app: a}, ports: [{port: 80, targetPort: web}]}"))];
    cluster
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn the_result_is_valid_keeps_what_it_had_and_is_a_fixed_point(original in any_pod(), specs in vec(any_policy(), 1..=2), image_volume: bool) {
        let cluster = cluster(&specs, image_volume);
        let pod = run(&cluster, &original).pod;
        assert_valid(&pod);
        assert_agent_reaches_its_users(&pod);
        assert!(qos(&pod) == qos(&original) || original["spec"]["resources"].is_object());
        assert!(pod::grace_seconds(&pod) >= pod::grace_seconds(&original));
        let without_relay = pod::relay::without(&pod);
        for own in pod::all_containers(&original) {
            let now = pod::all_containers(&without_relay).find(|container| container["name"] == own["name"]).unwrap();
            for field in ["/invented", "/image", "/resources", "/ports", "/lifecycle/stopSignal"] {
                assert_eq!(now.pointer(field), own.pointer(field));
            }
        }
        assert_eq!(cluster.decide(&pod).mutated.unwrap()["spec"], pod["spec"], "a reinvocation changed the Pod");

        let mut patched = original.clone();
        json_patch::patch(&mut patched, &crate::mutate::patch(&original, &pod)).unwrap();
        assert_eq!(patched, pod);
    }

    #[test]
    fn a_pod_restored_under_other_policies_is_still_valid(original in any_pod(), before in any_policy(), after in any_policy(), image_volume: [bool; 2]) {
        let restored = cluster(&[before], image_volume[0]).decide(&original).mutated.unwrap();
        let pod = cluster(&[after], image_volume[1]).decide(&restored).mutated.unwrap();
        assert_valid(&pod);
        assert_agent_reaches_its_users(&pod);
    }
}
