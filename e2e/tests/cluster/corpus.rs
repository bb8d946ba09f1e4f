//! Never break a Pod: real manifests and awkward shapes, through the real API server, without and with a policy.

use std::{collections::BTreeMap, fs};

use e2e::{Namespace, gated::policy, items, repo};
use serde_json::{Value, json};

/// What a policy may change in a container; the lists among the rest may only grow.
const SHAPED: [&str; 4] = ["lifecycle", "startupProbe", "livenessProbe", "readinessProbe"];

const CASES: &str = "tests/cases";
const CORPUS: &str = "../shared/corpus";

type Pods = BTreeMap<String, Value>;

fn collect(document: &Value, origin: &str, pods: &mut Pods) {
    for item in items(&document["items"]) {
        collect(item, origin, pods);
    }
    let templates = [document, &document["spec"]["template"], &document["spec"]["jobTemplate"]["spec"]["template"]];
    let Some(template) = templates.into_iter().find(|template| template["spec"]["containers"].is_array()) else {
        return;
    };
    let mut spec = template["spec"].clone();
    // These name objects that the rest of the manifest would have made.
    for key in ["serviceAccountName", "serviceAccount", "priorityClassName", "runtimeClassName"] {
        spec.as_object_mut().unwrap().remove(key);
    }
    let claims = items(&document["spec"]["volumeClaimTemplates"])
        .iter()
        .map(|claim| json!({"name": claim["metadata"]["name"], "emptyDir": {}}));
    let volumes: Vec<_> = items(&spec["volumes"]).iter().cloned().chain(claims).collect();
    spec["volumes"] = volumes.into();
    let name = format!("{origin}-{}", pods.len());
    let metadata = json!({"name": name, "labels": template["metadata"]["labels"], "annotations": template["metadata"]["annotations"]});
    pods.insert(name, json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}));
}

fn pods_in(folder: &str) -> Pods {
    let mut pods = Pods::new();
    let files = fs::read_dir(repo(folder)).unwrap_or_else(|error| panic!("{folder}: {error}"));
    for path in files.map(|file| file.unwrap().path()).filter(|path| path.extension().is_some_and(|it| it == "yaml")) {
        let options = serde_saphyr::options! { legacy_octal_numbers: true, duplicate_keys: serde_saphyr::DuplicateKeyPolicy::LastWins };
        let documents: Vec<Value> =
            serde_saphyr::from_multiple_with_options(&fs::read_to_string(&path).unwrap(), options).unwrap();
        for document in &documents {
            collect(document, path.file_stem().unwrap().to_str().unwrap(), &mut pods);
        }
    }
    pods
}

/// Those that a server-side dry run accepts, as it would store them, and what it says of the rest.
fn admit<'a>(ns: &Namespace, pods: impl IntoIterator<Item = &'a Value>) -> (Pods, String) {
    let list = json!({"apiVersion": "v1", "kind": "List", "items": pods.into_iter().collect::<Vec<_>>()});
    let run = ns
        .command(&["create", "--dry-run=server", "--validate=false", "-o", "json", "-f", "-"])
        .input(list.to_string())
        .finish();
    let admitted = serde_json::Deserializer::from_str(&run.stdout).into_iter::<Value>().map(Result::unwrap);
    let errors = run.stderr.lines().filter(|line| !line.starts_with("Warning:")).collect::<Vec<_>>().join("\n");
    (admitted.map(|pod| (pod["metadata"]["name"].as_str().unwrap().to_owned(), pod)).collect(), errors)
}

/// The token volume's name ends in five random characters.
fn comparable(value: &Value) -> Value {
    let text = value.to_string();
    let mut parts = text.split("kube-api-access-");
    let first = parts.next().unwrap().to_owned();
    serde_json::from_str(&parts.fold(first, |text, part| text + "token" + &part[5..])).unwrap()
}

fn assert_kept(before: &Value, after: &Value, path: &str) {
    match before {
        Value::Object(fields) => {
            let is_ours = |key: &str| {
                SHAPED.contains(&key)
                    || ["terminationGracePeriodSeconds", "containers", "initContainers"].contains(&key)
            };
            fields
                .iter()
                .filter(|(key, _)| !is_ours(key))
                .for_each(|(key, value)| assert_kept(value, &after[key], &format!("{path}.{key}")));
        }
        Value::Array(list) => assert!(items(after).starts_with(list), "{path}: {before} became {after}"),
        _ if path.ends_with("safe-to-evict-local-volumes") => {
            assert!(after.as_str().unwrap().starts_with(before.as_str().unwrap()));
        }
        _ => assert_eq!(before, after, "{path}"),
    }
}

fn containers(pod: &Value) -> impl Iterator<Item = &Value> {
    items(&pod["spec"]["initContainers"]).iter().chain(items(&pod["spec"]["containers"]))
}

fn assert_nothing_lost(name: &str, before: &Value, after: &Value) {
    assert_eq!(before["status"]["qosClass"], after["status"]["qosClass"], "{name}");
    for part in ["/spec", "/metadata/labels", "/metadata/annotations"] {
        before.pointer(part).inspect(|kept| assert_kept(kept, after.pointer(part).unwrap(), &format!("{name}{part}")));
    }
    for own in containers(before) {
        let now = containers(after).find(|container| container["name"] == own["name"]).unwrap();
        assert_kept(own, now, &format!("{name}/{}", own["name"]));
        for probe in SHAPED.iter().filter(|key| key.ends_with("Probe")) {
            for action in ["exec", "httpGet", "tcpSocket", "grpc"].iter().filter(|action| !own[probe][action].is_null())
            {
                assert_eq!(own[probe][action], now[probe][action], "{name}");
            }
        }
        for (hook, handler) in
            own["lifecycle"].as_object().into_iter().flatten().filter(|(_, it)| it["exec"].is_object())
        {
            let command = &now["lifecycle"][hook]["exec"]["command"];
            let plan =
                command[2].as_str().and_then(|plan| serde_json::from_str::<Value>(plan).ok()).unwrap_or_default();
            assert!(
                [command, &plan["own"]["exec"]["command"]].contains(&&handler["exec"]["command"]),
                "{name}: its {hook} is lost"
            );
        }
    }
}

/// Tries each policy in turn on the Pods that the namespace accepts without one.
fn check(ns: &Namespace, folder: &str, at_least: usize) {
    let pods = pods_in(folder);
    let (plain, _) = admit(ns, pods.values());
    assert!(plain.len() >= at_least, "only {} Pods are accepted without a policy", plain.len());
    eprintln!("{}: {} of {} Pods are accepted without a policy", ns.name, plain.len(), pods.len());
    let reorders = policy(
        "reorders",
        "{selector: {}, termination: {shutdownSeconds: 40}, init: {sidecars: [name: istio-proxy, name: envoy, name: kube-rbac-proxy], \
         order: [tool, envoy, waitFor], waitFor: [service: {name: db}], steps: [{name: tool, image: tool, command: [x]}]}}",
    );
    let files = ["drain", "full"].map(|name| e2e::read(format!("e2e/manifests/policies/{name}.yaml")));
    for manifest in files.into_iter().chain([reorders.to_string()]) {
        // The last one comes on top of the one before it.
        if manifest.contains("name: full") {
            e2e::kubectl(&["delete", "cmlc", &ns.cluster_policy_name("drain")]);
        }
        ns.apply(manifest);
        let (mutated, errors) = admit(ns, plain.keys().map(|name| &pods[name]));
        assert_eq!(mutated.len(), plain.len(), "{errors}");
        let stripped = mutated.iter().map(|(name, pod)| {
            json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "labels": pod["metadata"]["labels"]}, "spec": pod["spec"]})
        });
        let (again, errors) = admit(ns, &stripped.collect::<Vec<_>>());
        assert_eq!(again.len(), plain.len(), "{errors}");
        for (name, pod) in &mutated {
            assert!(
                pod["metadata"]["annotations"]["managed-lifecycle.dev/policies"].is_string(),
                "{name} is not stamped"
            );
            assert_nothing_lost(name, &comparable(&plain[name]), &comparable(pod));
            assert_eq!(again[name]["spec"], pod["spec"], "{name} changed when it came again");
        }
    }
}

fn restricted(name: &str) -> Namespace {
    Namespace::labelled(name, &[("pod-security.kubernetes.io/enforce", "restricted")])
}

fn with_quota(name: &str) -> Namespace {
    let ns = Namespace::new(name);
    ns.apply(
        "{apiVersion: v1, kind: ResourceQuota, metadata: {name: q}, spec: {hard: {requests.cpu: 1, limits.cpu: 4, limits.memory: 2Gi}}}\n---\n\
         {apiVersion: v1, kind: LimitRange, metadata: {name: l}, spec: {limits: [{type: Container, min: {cpu: 10m, memory: 16Mi}, \
          default: {cpu: 500m, memory: 512Mi}, defaultRequest: {cpu: 250m, memory: 256Mi}}]}}",
    );
    ns.await_object("resourcequota/q", "its usage", |quota| quota["status"]["used"].is_object());
    ns
}

#[test]
fn every_pod_is_still_accepted_whole_and_only_changed_once() {
    check(&Namespace::new("cases"), CASES, 14);
}

#[test]
fn so_it_is_under_the_restricted_pod_security_level() {
    check(&restricted("cases-restricted"), CASES, 1);
}

#[test]
fn so_it_is_under_a_quota_and_a_limit_range() {
    check(&with_quota("cases-quota"), CASES, 10);
}

#[test]
#[ignore = "needs ../shared/corpus, which is not in the repository"]
fn so_are_the_pods_of_other_projects() {
    check(&Namespace::new("corpus"), CORPUS, 14);
}

#[test]
#[ignore = "needs ../shared/corpus, which is not in the repository"]
fn so_are_they_under_the_restricted_pod_security_level() {
    check(&restricted("corpus-restricted"), CORPUS, 1);
}

#[test]
#[ignore = "needs ../shared/corpus, which is not in the repository"]
fn so_are_they_under_a_quota_and_a_limit_range() {
    check(&with_quota("corpus-quota"), CORPUS, 10);
}
