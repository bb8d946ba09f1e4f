//! What a Pod's creation costs: with no admission, with the built-in policy, with the cheapest webhook, and with ours.

use std::{
    ops::Range,
    time::{Duration, Instant},
};

use anyhow::Result;
use futures::{StreamExt, TryStreamExt, stream};
use kube::{
    api::{DeleteParams, ListParams},
    core::Request,
};
use serde_json::{Value, json};

use super::{Api, POLICIES, apply_policy, floor, percentile, pods_of};

pub const DRAIN: &str = include_str!("../../e2e/manifests/policies/drain.yaml");
const FULL: &str = include_str!("../../e2e/manifests/policies/full.yaml");

/// Each arm's namespace and title. The first is the baseline.
const ARMS: [(&str, &str); 11] = [
    ("none", "no admission"),
    ("unmatched", "our webhook, no policy"),
    ("map", "built-in policy, as an apply"),
    ("map-json", "built-in policy, as a JSON patch"),
    ("floor-sleep", "fixed: only a sleep, on the node"),
    ("floor-drain", "fixed: its patch, on the node"),
    ("floor-drain-pods", "fixed: its patch, in Pods"),
    ("drain", "drain.yaml"),
    ("floor-full", "fixed: its patch, on the node"),
    ("floor-full-pods", "fixed: its patch, in Pods"),
    ("full", "full.yaml"),
];
const MUTATING: Range<usize> = 2..ARMS.len();
const BUILT_IN_ARMS: [usize; 2] = [2, 3];
/// Each comes right after its two fixed answers.
const DRAIN_ARM: usize = 7;
const FULL_ARM: usize = 10;

type Samples = [Vec<Duration>; ARMS.len()];

/// How the requests of one table are sent.
#[derive(Clone, Copy)]
struct Load {
    clients: usize,
    /// An arm's requests in one turn.
    batch: usize,
    rounds: usize,
    dry_run: bool,
}

const ONE_CLIENT: Load = Load { clients: 1, batch: 1, rounds: 2000, dry_run: true };

/// A Deployment's Pod of ordinary size.
pub fn pod() -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {
            "generateName": "web-5d9c7b6f4-",
            "labels": {"app": "web", "pod-template-hash": "5d9c7b6f4"},
            "ownerReferences": [{"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web-5d9c7b6f4", "uid": "1", "controller": true}],
        },
        "spec": {"containers": [{
            "name": "web",
            "image": "example.com/web:1",
            "ports": [{"name": "http", "containerPort": 8080}],
            "env": [{"name": "PORT", "value": "8080"}, {"name": "DB", "value": "db:5432"}],
            "resources": {"requests": {"cpu": "100m", "memory": "64Mi"}, "limits": {"memory": "128Mi"}},
            "readinessProbe": {"httpGet": {"port": "http", "path": "/ready"}},
            "livenessProbe": {"tcpSocket": {"port": "http"}, "initialDelaySeconds": 30},
        }]},
    })
}

pub async fn run(api: &Api) -> Result<()> {
    apply_policy(api, "drain", DRAIN).await?;
    apply_policy(api, "full", FULL).await?;
    let untouched = api.post(&pods_of("none"), &pod(), true).await?;
    anyhow::ensure!(!untouched.contains("preStop"), "the baseline is mutated");
    floor::start_on_node(api, "floor-sleep", floor::sleep_patch()).await?;
    for (arm, policy) in [(DRAIN_ARM, DRAIN), (FULL_ARM, FULL)] {
        let patch = floor::patch_of(policy, &serde_json::from_str(&untouched)?)?;
        floor::start_on_node(api, ARMS[arm - 2].0, patch.clone()).await?;
        floor::start_in_pods(api, ARMS[arm - 1].0, patch).await?;
    }
    for (namespace, _) in &ARMS[MUTATING] {
        api.await_mark(namespace, &pod(), "preStop").await?;
    }
    let pods = ARMS.map(|_| pod());
    measure(api, &pods, Load { rounds: 200, ..ONE_CLIENT }).await?;
    let alone = report("One client, 2,000 dry runs an arm", measure(api, &pods, ONE_CLIENT).await?);
    let crowd = Load { clients: 200, batch: 500, rounds: ARMS.len(), dry_run: true };
    report("200 clients, 5,500 dry runs an arm", measure(api, &pods, crowd).await?);
    let among = among_many_policies(api, &pods).await?;
    println!(
        "drain.yaml among 1,000 policies costs {:.2} times what it does alone, each relative to no admission\n",
        among[DRAIN_ARM] / alone[DRAIN_ARM]
    );
    stored(api, pods).await
}

/// Pods that reach etcd and every watcher, but no node.
async fn stored(api: &Api, mut pods: [Value; ARMS.len()]) -> Result<()> {
    for ((namespace, _), pod) in ARMS.iter().zip(&mut pods) {
        // An owner that exists, or the Pods would be collected, and that has no controller to delete them.
        let owner = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "web"}});
        let owner = api.post(&format!("/api/v1/namespaces/{namespace}/configmaps"), &owner, false).await?;
        let uid = &serde_json::from_str::<Value>(&owner)?["metadata"]["uid"];
        pod["metadata"]["ownerReferences"] =
            json!([{"apiVersion": "v1", "kind": "ConfigMap", "name": "web", "uid": uid, "controller": true}]);
        pod["spec"]["schedulerName"] = "none".into();
    }
    let load = Load { rounds: 700, dry_run: false, ..ONE_CLIENT };
    report("One client, 700 stored Pods an arm", measure(api, &pods, load).await?);
    for (namespace, _) in ARMS {
        let request = Request::new(pods_of(namespace));
        api.0.request_text(request.delete_collection(&DeleteParams::default(), &ListParams::default())?).await?;
    }
    Ok(())
}

async fn among_many_policies(api: &Api, pods: &[Value; ARMS.len()]) -> Result<[f64; ARMS.len()]> {
    // All of them can reach the measured Pod, so each must be tried against it.
    let namespaced = format!("{POLICIES}/namespaces/drain/managedlifecycles");
    let collections =
        [("ManagedLifecycle", namespaced), ("ClusterManagedLifecycle", format!("{POLICIES}/clustermanagedlifecycles"))];
    let others = || (0..999).map(|index| (format!("other-{index}"), &collections[index % 2]));
    for (name, (kind, collection)) in others() {
        let spec = json!({"selector": {"matchLabels": {"app": name}}, "containers": [{"probes": {"startupBudgetSeconds": 9}}]});
        api.create(collection, &json!({"apiVersion": "managed-lifecycle.dev/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": spec})).await?;
    }
    let mut last = pod();
    last["metadata"]["labels"]["app"] = "other-998".into();
    api.await_mark("drain", &last, "startupProbe").await?;
    await_statuses(api, &collections.each_ref().map(|(_, collection)| collection.as_str())).await?;
    let ratios = report("One client, 1,000 policies loaded", measure(api, pods, ONE_CLIENT).await?);
    for (name, (_, collection)) in others() {
        api.delete(collection, &name).await?;
    }
    Ok(ratios)
}

/// The leader's status writes would otherwise compete with the measurement.
async fn await_statuses(api: &Api, collections: &[&str]) -> Result<()> {
    for collection in collections {
        let list = || Request::new(*collection).list(&ListParams::default());
        let mut tries = 0..120;
        while api.0.request_text(list()?).await?.contains("\"observedGeneration\":-1") {
            anyhow::ensure!(tries.next().is_some(), "the policies got no status");
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    }
    Ok(())
}

/// The arms take turns, and each round starts with another, so that noise hits them alike.
async fn measure(api: &Api, pods: &[Value; ARMS.len()], load: Load) -> Result<Samples> {
    let Load { clients, batch, rounds, dry_run } = load;
    let mut samples = Samples::default();
    for round in 0..rounds {
        for arm in (0..ARMS.len()).map(|turn| (round + turn) % ARMS.len()) {
            let (namespace, _) = ARMS[arm];
            let request = async |_| {
                let started = Instant::now();
                let admitted = api.post(&pods_of(namespace), &pods[arm], dry_run).await?;
                let took = started.elapsed();
                anyhow::ensure!(
                    !MUTATING.contains(&arm) || admitted.contains("preStop"),
                    "a Pod in {namespace} was missed"
                );
                Ok(took)
            };
            samples[arm]
                .extend(stream::iter(0..batch).map(request).buffer_unordered(clients).try_collect::<Vec<_>>().await?);
        }
    }
    Ok(samples)
}

/// Prints a table, and gives each arm's median as a multiple of the baseline's.
fn report(title: &str, samples: Samples) -> [f64; ARMS.len()] {
    let figures = samples.map(|mut samples| (percentile(&mut samples, 50), percentile(&mut samples, 99)));
    let (base_median, base_p99) = figures[0];
    println!("{title}");
    for ((_, arm), (median, p99)) in ARMS.iter().zip(figures) {
        println!(
            "  {arm:34} median {median:7.2} ms {:5.2}x   p99 {p99:8.2} ms {:5.2}x",
            median / base_median,
            p99 / base_p99
        );
    }
    let ratios = figures.map(|(median, _)| median / base_median);
    let [apply, json] = BUILT_IN_ARMS;
    let faster = if ratios[json] < ratios[apply] { json } else { apply };
    for arm in [DRAIN_ARM, FULL_ARM] {
        let [in_pods, on_node] = [1, 2].map(|before| ratios[arm] / ratios[arm - before]);
        println!(
            "  {} takes {in_pods:.2} times its fixed answer in Pods, and {on_node:.2} times that on the node",
            ARMS[arm].1
        );
    }
    println!("  drain.yaml takes {:.2} times the faster {}", ratios[DRAIN_ARM] / ratios[faster], ARMS[faster].1);
    ratios
}
