//! Removes our gate, and no other.

use futures::{StreamExt, stream};
use kube::{
    Api, Client,
    api::{ListParams, Patch, PatchParams},
};
use lifecycle_engine::names;
use serde_json::json;

use super::{
    CONCURRENT_REQUESTS,
    views::{GatedPod, SlimPod, UNSCHEDULED},
};
use crate::shared::cache;

/// Says whether this call removed the gate.
pub async fn release(client: &Client, pod: &GatedPod) -> kube::Result<bool> {
    let pods = Api::<SlimPod>::namespaced(client.clone(), pod.reference.namespace.as_deref().unwrap_or_default());
    // A Pod that has changed since we saw it refuses the patch, and its change brings it back to us if it is still gated.
    let patch = json!({"metadata": {"resourceVersion": pod.version}, "spec": {"schedulingGates": [{"name": names::GATE, "$patch": "delete"}]}});
    match pods.patch(pod.name(), &PatchParams::default(), &Patch::Strategic(patch)).await {
        Err(kube::Error::Api(status)) if status.is_not_found() || status.is_conflict() => Ok(false),
        result => result.map(|_| true),
    }
}

/// Releases every Pod of the cluster, whatever it waits for.
pub async fn release_all(client: Client) -> anyhow::Result<()> {
    let api = Api::<SlimPod>::all(client.clone());
    let mut params = ListParams { limit: cache::paged().page_size, ..ListParams::default().fields(UNSCHEDULED) };
    let mut gated = Vec::new();
    loop {
        let page = api.list(&params).await?;
        gated.extend(page.items.into_iter().filter_map(GatedPod::of).map(|pod| GatedPod { version: None, ..pod }));
        params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
        if params.continue_token.is_none() {
            break;
        }
    }
    // One Pod that refuses must not strand the others, so failures are looked at last.
    let results: Vec<_> =
        stream::iter(&gated).map(|pod| release(&client, pod)).buffer_unordered(CONCURRENT_REQUESTS).collect().await;
    let released = results.into_iter().map(|found| found.map(usize::from)).sum::<kube::Result<usize>>()?;
    tracing::info!(released, "removed the scheduling gate from all Pods");
    Ok(())
}
