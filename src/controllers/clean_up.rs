//! `lifecycle-operator clean-up`: undoes what is under way in Pods, for when no leader will finish it.

use std::{collections::BTreeMap, fmt::Display, time::Duration};

use anyhow::{Context as _, ensure};
use backon::Retryable;
use clap::ValueEnum;
use futures::{StreamExt, stream};
use k8s_openapi::api::apps::v1::Deployment;
use kube::{Api, Client, api::ListParams};
use lifecycle_engine::base::names;

use super::{
    boosts, busy, evictions,
    gates::{self, Leftover},
};
use crate::{
    cluster::{Key, Pod, views::UNSCHEDULED, watch},
    runtime::{client::is_transient, events, recovery::BACK_OFF, writer::Writer},
};

const CONCURRENT_REQUESTS: usize = 8;
/// For conflicts with the kubelet, and for an API server that is busy.
const RETRIES: backon::ExponentialBuilder = BACK_OFF.with_min_delay(Duration::from_millis(100)).with_max_times(6);

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Part {
    /// Remove the operator's scheduling gate from every Pod that needs no migration and requires no policy.
    Gates,
    /// End the wait of each Pod for its replacement, and remove the extra Pods.
    Evictions,
    /// Lower every CPU limit that a startup boost has raised.
    Boosts,
    /// Give every busy Pod its own deletion cost back.
    Busy,
}

/// Whether the operator's Deployment exists, in the client's namespace, and is not being deleted.
pub async fn is_installed(client: &Client, name: &str) -> kube::Result<bool> {
    let api = Api::<Deployment>::default_namespaced(client.clone());
    let found = (|| api.get_metadata_opt(name)).retry(RETRIES).when(is_transient).await?;
    Ok(found.is_some_and(|deployment| deployment.metadata.deletion_timestamp.is_none()))
}

/// Does every part if none is named. A part or a Pod that fails does not stop the others.
pub async fn run(client: &Client, parts: &[Part]) -> anyhow::Result<()> {
    let writer = Writer::without_lease(client.clone());
    let mut results = Vec::new();
    for part in Part::value_variants().iter().filter(|part| parts.is_empty() || parts.contains(part)) {
        let result = clean(client, &writer, *part).await.with_context(|| format!("cannot clean up {part:?}"));
        results.push(result.inspect_err(|error| tracing::error!("{error:#}")));
    }
    results.into_iter().collect()
}

async fn clean(client: &Client, writer: &Writer, part: Part) -> anyhow::Result<()> {
    let all = ListParams::default();
    match part {
        Part::Gates => {
            let gated = pods(client, all.fields(UNSCHEDULED), |pod| Some((Key::of(&pod), gates::leftover(&pod)?)));
            each(part, gated.await?, async |_, leftover| match leftover {
                Leftover::Release(write) => Ok(writer.write_unless_gone(write).await.map(drop)?),
                Leftover::Keep(pod, notice) => Ok(events::write_now(client, pod.clone(), notice).await?),
            })
            .await
        }
        Part::Evictions => {
            let labelled = pods(client, all.labels(names::EVICTION), |pod| Some((pod.workload_key(), Key::of(&pod))));
            let mut workloads: BTreeMap<_, Vec<_>> = BTreeMap::new();
            for (workload, pod) in labelled.await? {
                workloads.entry(workload).or_default().push(pod.name);
            }
            each(part, workloads.into_iter().collect(), async |key, names| {
                evictions::end(client, writer, key, names).await
            })
            .await
        }
        Part::Boosts => {
            let boosted = pods(client, all, |pod| boosts::is_boosted(&pod).then(|| (Key::of(&pod), ())));
            each(part, boosted.await?, async |key, ()| boosts::end(client, writer, key).await).await
        }
        Part::Busy => {
            let marked = pods(client, all, |pod| busy::is_marked(&pod).then(|| (Key::of(&pod), ())));
            each(part, marked.await?, async |key, ()| busy::end(client, writer, key).await).await
        }
    }
}

async fn pods<T>(client: &Client, params: ListParams, pick: impl Fn(Pod) -> Option<T>) -> kube::Result<Vec<T>> {
    (|| watch::list(Api::all(client.clone()), params.clone(), &pick)).retry(RETRIES).when(is_transient).await
}

async fn each<K: Display, V>(
    part: Part,
    subjects: Vec<(K, V)>,
    undo: impl AsyncFn(&K, &V) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    let has_failed = async |(key, value): &(K, V)| {
        let result = (|| undo(key, value)).retry(RETRIES).await;
        result.inspect_err(|error| tracing::error!(?part, subject = %key, "{error:#}")).is_err()
    };
    let results: Vec<_> = stream::iter(&subjects).map(has_failed).buffer_unordered(CONCURRENT_REQUESTS).collect().await;
    let failed = results.into_iter().filter(|has_failed| *has_failed).count();
    ensure!(failed == 0, "{failed} of {} objects could not be cleaned up", subjects.len());
    tracing::info!(?part, count = subjects.len(), "cleaned up");
    Ok(())
}
