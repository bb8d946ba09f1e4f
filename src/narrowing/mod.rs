//! Keeps the webhook narrowed to the namespaces that a policy can reach. [`selectors`] and [`entries`] are the pure part.

mod entries;
mod selectors;
#[cfg(test)]
mod tests;

use std::{
    pin::pin,
    time::{Duration, Instant},
};

use anyhow::Context as _;
use futures::StreamExt;
use k8s_openapi::api::admissionregistration::v1::MutatingWebhookConfiguration;
use kube::{
    Api,
    api::{Patch, PatchParams},
    runtime::watcher,
};
use lifecycle_engine::policy::PolicySet;
use serde_json::json;
use tokio::time::{sleep, timeout};

use crate::shared::{API_TIMEOUT, Context, cache};

/// Every API server loads each new version, so a burst of policies is taken together.
const GATHER: Duration = Duration::from_millis(200);
const RETRY: Duration = Duration::from_secs(2);
/// A write, the one that gives up its fields, and a few that lose a race.
const MAX_WRITES: usize = 6;

/// Runs until it is dropped. `name` is the webhook configuration's.
pub async fn run(context: Context, name: String) {
    let api = Api::<MutatingWebhookConfiguration>::all(context.client.clone());
    let named = watcher::Config::default().fields(&format!("metadata.name={name}"));
    let mut edits = pin!(cache::events(api.clone(), named).map(drop).ready_chunks(16));
    let (mut policy_changes, reach) = (context.caches.policy_changes(), &context.caches.webhook_reach);
    loop {
        let policies = policy_changes.borrow_and_update().clone().unwrap_or_default();
        let result = timeout(API_TIMEOUT, narrow(&api, &name, &policies)).await;
        let result = result.context("the API server did not answer").flatten();
        context.metrics.count_reconcile("narrowing", result.is_ok());
        match result {
            Ok(Outcome::Covered) => reach.cover(&policies, Instant::now()),
            Ok(Outcome::Missing) => reach.lose(format!("the MutatingWebhookConfiguration {name} does not exist")),
            Err(error) => {
                tracing::warn!(controller = "narrowing", subject = name, "will try again: {error:#}");
                reach.fail(format!("the MutatingWebhookConfiguration {name} cannot be updated: {error}"));
                sleep(RETRY).await;
                continue;
            }
        }
        tokio::select! {
            _ = edits.next() => {}
            _ = policy_changes.changed() => {}
        }
        sleep(GATHER).await;
    }
}

enum Outcome {
    Covered,
    Missing,
}

async fn narrow(api: &Api<MutatingWebhookConfiguration>, name: &str, policies: &PolicySet) -> anyhow::Result<Outcome> {
    let params = PatchParams { field_manager: Some(entries::FIELD_MANAGER.to_owned()), ..PatchParams::default() };
    for _ in 0..MAX_WRITES {
        let Some(configuration) = api.get_opt(name).await? else { return Ok(Outcome::Missing) };
        let mut operations = entries::changes(&configuration, policies);
        if operations.is_empty() {
            return Ok(Outcome::Covered);
        }
        // The operations name entries by their position, which holds only for this version.
        let version = configuration.metadata.resource_version;
        operations.push(json!({"op": "replace", "path": "/metadata/resourceVersion", "value": version}));
        match api.patch(name, &params, &Patch::<()>::Json(serde_json::from_value(operations.into())?)).await {
            Err(kube::Error::Api(status)) if status.is_conflict() => {}
            written => drop(written?),
        }
    }
    anyhow::bail!("something else keeps changing it")
}
