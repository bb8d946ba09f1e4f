//! Latencies through a real API server and kubelet. `bench/cluster` sets the cluster up and runs this inside it.

mod admission;
mod floor;
mod guard;
mod narrowed;
mod pods;

use std::time::Duration;

use anyhow::Result;
use kube::{
    Client,
    api::{DeleteParams, PostParams},
    core::Request,
};
use serde_json::{Value, json};

const POLICIES: &str = "/apis/managed-lifecycle.dev/v1alpha1";

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let only: Vec<_> = std::env::args().skip(1).collect();
    if let [command, server] = only.as_slice()
        && command == "serve"
    {
        return serde_json::from_str::<floor::Server>(server)?.serve_in_pod().await;
    }
    let api = Api(Client::try_default().await?);
    let wanted = |name: &str| only.is_empty() || only.iter().any(|chosen| chosen == name);
    if wanted("admission") {
        admission::run(&api).await?;
    }
    if wanted("admission") || wanted("guard") {
        guard::run(&api).await?;
    }
    if wanted("gate") {
        pods::gate_release(&api).await?;
    }
    if wanted("start") {
        pods::time_to_ready(&api).await?;
    }
    if wanted("agent") {
        pods::agent_delivery(&api).await?;
    }
    // It needs the chart installed with other values, so it runs only by name.
    if only.iter().any(|chosen| chosen == "narrowed") {
        narrowed::run(&api).await?;
    }
    Ok(())
}

/// Requests by path, so that the client spends next to nothing on decoding.
struct Api(Client);

impl Api {
    async fn post(&self, collection: &str, object: &Value, dry_run: bool) -> Result<String> {
        let params = PostParams { dry_run, ..PostParams::default() };
        Ok(self.0.request_text(Request::new(collection).create(&params, object.to_string().into_bytes())?).await?)
    }

    async fn create(&self, collection: &str, object: &Value) -> Result<()> {
        self.post(collection, object, false).await.map(drop)
    }

    async fn delete(&self, collection: &str, name: &str) -> Result<()> {
        self.0.request_text(Request::new(collection).delete(name, &DeleteParams::default())?).await?;
        Ok(())
    }

    /// Returns once a Pod in the namespace has come back with `mark` in it many times running, so from every replica.
    async fn await_mark(&self, namespace: &str, pod: &Value, mark: &str) -> Result<()> {
        let mut running = 0;
        for _ in 0..600 {
            let admitted = self.post(&pods_of(namespace), pod, true).await.unwrap_or_default();
            running = if admitted.contains(mark) { running + 1 } else { 0 };
            if running == 20 {
                return Ok(());
            }
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        anyhow::bail!("Pods in {namespace} don't get {mark}")
    }
}

fn pods_of(namespace: &str) -> String {
    format!("/api/v1/namespaces/{namespace}/pods")
}

/// A policy file of this repository, as a policy of one namespace.
async fn apply_policy(api: &Api, namespace: &str, text: &str) -> Result<()> {
    let mut policy: Value = serde_saphyr::from_str(text)?;
    policy["kind"] = json!("ManagedLifecycle");
    api.create(&format!("{POLICIES}/namespaces/{namespace}/managedlifecycles"), &policy).await
}

/// In milliseconds.
fn percentile(samples: &mut [Duration], percent: usize) -> f64 {
    samples.sort();
    samples[(samples.len() * percent / 100).min(samples.len() - 1)].as_secs_f64() * 1000.0
}
