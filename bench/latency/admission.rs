//! What a Pod's creation costs: with no admission, with the built-in policy, with the cheapest webhook, and with ours.

use std::{
    ops::Range,
    time::{Duration, Instant},
};

use anyhow::Result;
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};

use super::{Api, POLICIES, apply_policy, floor, percentile, pods_of};

/// Each arm's namespace and title. The first is the baseline.
const ARMS: [(&str, &str); 6] = [
    ("none", "no admission"),
    ("map", "MutatingAdmissionPolicy, a sleep"),
    ("drain", "drain.yaml"),
    ("full", "full.yaml"),
    ("floor", "a webhook with a fixed answer"),
    ("unmatched", "our webhook, no policy"),
];

const MUTATING: Range<usize> = 1..5;

/// A Deployment's Pod of ordinary size.
fn pod() -> Value {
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
    apply_policy(api, "drain", include_str!("../../e2e/manifests/policies/drain.yaml")).await?;
    apply_policy(api, "full", include_str!("../../e2e/manifests/policies/full.yaml")).await?;
    floor::start(api, "floor").await?;
    for (namespace, _) in &ARMS[MUTATING] {
        api.await_mark(namespace, &pod(), "preStop").await?;
    }
    anyhow::ensure!(!api.post(&pods_of("none"), &pod(), true).await?.contains("preStop"), "the baseline is mutated");
    measure(api, 1, 1, 200).await?;
    let few = report("One client, 2,000 dry runs an arm", measure(api, 1, 1, 2000).await?);
    report("200 clients, 5,000 dry runs an arm", measure(api, 200, 1000, 5).await?);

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
    let many = report("One client, 1,000 policies loaded", measure(api, 1, 1, 2000).await?);
    println!(
        "drain.yaml among 1,000 policies costs {:.2} times what it does alone, each relative to no admission\n",
        many[2] / few[2]
    );
    for (name, (_, collection)) in others() {
        api.delete(collection, &name).await?;
    }
    Ok(())
}

/// The leader's status writes would otherwise compete with the measurement.
async fn await_statuses(api: &Api, collections: &[&str]) -> Result<()> {
    for collection in collections {
        let list = || kube::core::Request::new(*collection).list(&kube::api::ListParams::default());
        let mut tries = 0..120;
        while api.0.request_text(list()?).await?.contains("\"observedGeneration\":-1") {
            anyhow::ensure!(tries.next().is_some(), "the policies got no status");
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    }
    Ok(())
}

/// The arms take turns, `batch` requests each, and each round starts with another, so that noise hits them alike.
async fn measure(api: &Api, clients: usize, batch: usize, rounds: usize) -> Result<[Vec<Duration>; ARMS.len()]> {
    let (pod, mut samples) = (pod(), [const { Vec::new() }; ARMS.len()]);
    for round in 0..rounds {
        for arm in (0..ARMS.len()).map(|turn| (round + turn) % ARMS.len()) {
            let (namespace, _) = ARMS[arm];
            let request = async |_| {
                let started = Instant::now();
                let admitted = api.post(&pods_of(namespace), &pod, true).await?;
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
fn report(title: &str, samples: [Vec<Duration>; ARMS.len()]) -> [f64; ARMS.len()] {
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
    figures.map(|(median, _)| median / base_median)
}
