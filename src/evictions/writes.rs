//! The writes that the leader and the uninstall Job share.

use std::collections::BTreeSet;

use anyhow::Context as _;
use kube::{
    Api, Client, Config,
    api::{ListParams, Patch, PatchParams, PostParams},
};
use lifecycle_engine::{eviction::TEMPLATE_HASH, names};
use serde_json::{Value, json};

use super::{decide, member::Member, now};
use crate::shared::{cache, found};

/// The usual client retries a 429 for a long time, which is how a budget refuses an eviction.
pub async fn client_without_retries() -> anyhow::Result<Client> {
    let mut config = Config::infer().await.context("found no way to reach a cluster")?;
    config.default_retry = false;
    Ok(Client::try_from(config)?)
}

/// False if the Pod is gone.
pub async fn patch(client: &Client, pod: &Member, patch: Value) -> kube::Result<bool> {
    let api = Api::<Member>::namespaced(client.clone(), pod.namespace());
    let params = PatchParams { field_manager: Some(names::MANAGER.to_owned()), ..PatchParams::default() };
    Ok(found(api.patch(pod.name(), &params, &Patch::Strategic(patch)).await)?.is_some())
}

/// Gives the API server's reason if it refuses for now. A Pod is never deleted in another way, so budgets always hold.
pub async fn evict(client: &Client, pod: &Member) -> kube::Result<Option<String>> {
    let eviction = json!({
        "apiVersion": "policy/v1",
        "kind": "Eviction",
        "metadata": {"name": pod.name()},
        "deleteOptions": {
            "preconditions": {"uid": pod.metadata.uid},
            "gracePeriodSeconds": pod.request(now()).grace_period_seconds,
        },
    });
    let api = Api::<Member>::namespaced(client.clone(), pod.namespace());
    match found(api.create_subresource::<_, Value>("eviction", pod.name(), &PostParams::default(), &eviction).await) {
        Err(kube::Error::Api(status)) if status.code == 429 => Ok(Some(status.message)),
        answer => answer.map(|_| None),
    }
}

/// Returns Pods to their ReplicaSets, and gives the result for each: whether it was returned. `pods` has their siblings.
///
/// A Pod whose ReplicaSet has been deleted would have gone with it, and so is evicted.
pub async fn give_back(client: &Client, returning: &[&Member], pods: &[Member]) -> Vec<kube::Result<bool>> {
    for pod in decide::surplus(returning, pods, now()) {
        if let Err(error) = patch(client, pod, pod.mark_as_surplus()).await {
            tracing::warn!(pod = pod.name(), %error, "cannot mark the replacement, so the ReplicaSet chooses a Pod");
        }
    }
    let mut results = Vec::new();
    for pod in returning {
        results.push(if pod.holder().is_some() && pod.replica_set().is_none() {
            evict(client, pod).await.map(|_| false)
        } else {
            patch(client, pod, pod.attach()).await
        });
    }
    results
}

/// Returns every detached Pod of the cluster.
pub async fn return_all() -> anyhow::Result<()> {
    let client = client_without_retries().await?;
    let revision = |pod: Member| Some((pod.namespace().to_owned(), pod.labels().get(TEMPLATE_HASH)?.clone()));
    let detached = cache::list(Api::all(client.clone()), ListParams::default().labels(names::EVICTION), revision);
    let mut results = Vec::new();
    for (namespace, hash) in detached.await?.into_iter().collect::<BTreeSet<_>>() {
        let siblings = ListParams::default().labels(&format!("{TEMPLATE_HASH}={hash}"));
        // One Pod that refuses must not strand the others, so failures are looked at last.
        match cache::list(Api::<Member>::namespaced(client.clone(), &namespace), siblings, Some).await {
            Ok(pods) => {
                let returning: Vec<_> = pods.iter().filter(|pod| pod.phase().is_some() && !pod.is_deleted()).collect();
                results.extend(give_back(&client, &returning, &pods).await);
            }
            Err(error) => results.push(Err(error)),
        }
    }
    let returned = results.into_iter().map(|result| result.map(usize::from)).sum::<kube::Result<usize>>()?;
    tracing::info!(returned, "returned the detached Pods to their ReplicaSets");
    Ok(())
}
