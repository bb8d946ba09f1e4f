//! What a Pod costs where no policy can reach it, with `webhook.onlyNamespacesWithPolicies`.
//!
//! The API server reads a webhook's selectors for every Pod, so no namespace is a fair baseline. Here the baseline is
//! the same namespace with the webhook configuration deleted, and the two take turns. A virtual machine's speed changes
//! more between two turns than the webhook costs, so each Pod is timed against a control request sent right after it.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use k8s_openapi::api::{apps::v1::Deployment, core::v1::Pod};
use kube::{
    api::{ListParams, Patch, PatchParams},
    core::Request,
};
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

use super::{
    Api,
    admission::{DRAIN, pod},
    apply_policy, percentile, pods_of,
};

const OPERATOR: &str = "managed-lifecycle";
const CONFIGURATIONS: &str = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations";
/// The API server consults no webhook about a webhook configuration, so this request is the same in both arms.
const CONTROLS: &str = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations";
const ROUNDS: usize = 20;
const BATCH: usize = 200;

/// Leaves the webhook configuration deleted: a copy that this program has created would not be Helm's.
pub async fn run(api: &Api) -> Result<()> {
    apply_policy(api, "reached", DRAIN).await?;
    api.await_mark("reached", &pod(), "preStop").await?;
    let mut configuration = narrowed_configuration(api).await?;
    configuration["metadata"] = json!({"name": OPERATOR, "labels": configuration["metadata"]["labels"]});
    api.delete(CONFIGURATIONS, OPERATOR).await?;

    println!("One client, in a namespace that no policy can reach, {} dry runs an arm", ROUNDS * BATCH);
    compare(api, &configuration, "the narrowed webhook").await?;
    let replicas = scale(api, 0).await?;
    compare(api, &configuration, "the same, the operator down").await?;
    scale(api, replicas).await?;
    println!();
    Ok(())
}

async fn narrowed_configuration(api: &Api) -> Result<Value> {
    for _ in 0..60 {
        let stored = api.0.request_text(Request::new(CONFIGURATIONS).get(OPERATOR, &kube::api::GetParams::default())?);
        let stored = stored.await?;
        if stored.contains(r#""reached""#) {
            return Ok(serde_json::from_str(&stored)?);
        }
        sleep(Duration::from_secs(1)).await;
    }
    anyhow::bail!("the webhook is not narrowed")
}

async fn compare(api: &Api, configuration: &Value, title: &str) -> Result<()> {
    let (pod, unreached) = (pod(), pods_of("unmatched"));
    let control = json!({"metadata": {"name": "control"}});
    let time = async |collection: &str, object: &Value| {
        let started = Instant::now();
        api.post(collection, object, true).await.map(|_| started.elapsed())
    };
    let mut samples = [Vec::new(), Vec::new()];
    for _ in 0..ROUNDS {
        for (is_installed, samples) in [false, true].into_iter().zip(&mut samples) {
            if is_installed {
                api.create(CONFIGURATIONS, configuration).await?;
            }
            // For the API server to load the change, and for the operator to finish with it.
            sleep(Duration::from_secs(2)).await;
            for _ in 0..BATCH {
                samples.push((time(&unreached, &pod).await?, time(CONTROLS, &control).await?));
            }
        }
        api.delete(CONFIGURATIONS, OPERATOR).await?;
    }
    let [base, ours] = samples.map(Medians::of);
    for (arm, Medians { pod, control, ratio }) in [("no webhook configuration", base), (title, ours)] {
        println!(
            "  {arm:34} median {pod:7.2} ms   control {control:5.2} ms   against the control {:5.2}x",
            ratio / base.ratio
        );
    }
    Ok(())
}

#[derive(Clone, Copy)]
struct Medians {
    pod: f64,
    control: f64,
    /// Of each Pod's time to its own control's.
    ratio: f64,
}

impl Medians {
    fn of(pairs: Vec<(Duration, Duration)>) -> Self {
        let mut ratios: Vec<_> = pairs.iter().map(|(pod, control)| pod.div_duration_f64(*control)).collect();
        ratios.sort_by(f64::total_cmp);
        let (mut pods, mut controls): (Vec<_>, Vec<_>) = pairs.into_iter().unzip();
        Self { pod: percentile(&mut pods, 50), control: percentile(&mut controls, 50), ratio: ratios[ratios.len() / 2] }
    }
}

/// Returns the earlier count, once the operator has this many Pods.
async fn scale(api: &Api, replicas: usize) -> Result<usize> {
    let pods = kube::Api::<Pod>::namespaced(api.0.clone(), OPERATOR);
    let count = async || anyhow::Ok(pods.list_metadata(&ListParams::default()).await?.items.len());
    let before = count().await?;
    let patch = Patch::Merge(json!({"spec": {"replicas": replicas}}));
    let deployments = kube::Api::<Deployment>::namespaced(api.0.clone(), OPERATOR);
    deployments.patch_scale(OPERATOR, &PatchParams::default(), &patch).await?;
    let scaled = async {
        while count().await? != replicas {
            sleep(Duration::from_secs(1)).await;
        }
        Ok(before)
    };
    timeout(Duration::from_mins(2), scaled).await.context("the operator did not scale")?
}
