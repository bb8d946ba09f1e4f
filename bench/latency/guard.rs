//! What the admission policy that guards migrations costs a Pod that no migration selects.

use std::time::{Duration, Instant};

use anyhow::Result;
use kube::{
    api::{Patch, PatchParams},
    core::Request,
};
use serde_json::json;

use super::{Api, POLICIES, admission::pod, apply_policy, percentile, pods_of};

const MIGRATION: &str = "{apiVersion: managed-lifecycle.dev/v1alpha1, metadata: {name: other}, spec: {selector: {matchLabels: \
    {app: other}}, init: {steps: [{name: migrate, from: web, command: [migrate], runs: OncePerRevision}]}}}";
/// As many label values as the operator lists in the bindings.
const MOST_POLICIES: usize = 100;
const ROUNDS: usize = 4000;

/// Each case has two namespaces that are alike, except that the admission policy leaves the first out.
const CASES: [(&str, [&str; 2]); 2] = [
    ("in a namespace with no migration", ["plain-before", "plain"]),
    ("beside another workload's migration", ["guarded-before", "guarded"]),
];

pub async fn run(api: &Api) -> Result<()> {
    let namespaces = CASES.map(|(_, pair)| pair).concat();
    for name in &namespaces {
        api.create("/api/v1/namespaces", &json!({"metadata": {"name": name}})).await?;
    }
    let left_out =
        json!({"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": CASES.map(|it| it.1[0])});
    let patch =
        Patch::Merge(json!({"spec": {"matchConstraints": {"namespaceSelector": {"matchExpressions": [left_out]}}}}));
    let policies = Request::new("/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies");
    api.0.request_text(policies.patch("managed-lifecycle-migrations", &PatchParams::default(), &patch)?).await?;
    let mut selected = pod();
    selected["metadata"]["labels"]["app"] = "other".into();
    for namespace in CASES[1].1 {
        apply_policy(api, namespace, MIGRATION).await?;
        api.await_mark(namespace, &selected, "schedulingGates").await?;
        let guards = Request::new(format!("{POLICIES}/namespaces/{namespace}/migrationguards"));
        api.0.request_text(guards.get("migrations", &kube::api::GetParams::default())?).await?;
    }

    // The API server parses the label values of all policies for every Pod.
    let mut policies = 1;
    for wanted in [1, MOST_POLICIES] {
        while policies < wanted {
            let name = format!("tenant-{policies}");
            api.create("/api/v1/namespaces", &json!({"metadata": {"name": name}})).await?;
            apply_policy(api, &name, &MIGRATION.replace("app: other", &format!("app: {name}"))).await?;
            policies += 1;
        }
        // The API server loads admission policies and their bindings once a second.
        tokio::time::sleep(Duration::from_secs(5)).await;
        println!("A Pod that no migration selects, {ROUNDS} dry runs an arm; selectors of migrations: {policies}");
        measure(api, &namespaces).await?;
    }
    Ok(())
}

async fn measure(api: &Api, namespaces: &[&str]) -> Result<()> {
    let mut samples = vec![Vec::<Duration>::new(); namespaces.len()];
    for round in 0..ROUNDS {
        for arm in (0..namespaces.len()).map(|turn| (round + turn) % namespaces.len()) {
            let (collection, pod, started) = (pods_of(namespaces[arm]), pod(), Instant::now());
            api.post(&collection, &pod, true).await?;
            samples[arm].push(started.elapsed());
        }
    }
    for ((title, _), pair) in CASES.iter().zip(samples.chunks_mut(2)) {
        let [without, with] = [0, 1].map(|arm| percentile(&mut pair[arm], 50));
        println!("  {title:36} median {without:.2} ms, and {with:.2} ms with the guard {:5.3}x", with / without);
    }
    Ok(())
}
