//! Keeps the status of each policy true.

use std::{
    mem,
    time::{Duration, Instant},
};

use futures::{StreamExt, stream};
use kube::{
    Api,
    api::{Patch, PatchParams},
};
use lifecycle_engine::{
    api::{ClusterManagedLifecycle, ManagedLifecycle, PolicyStatus},
    policy::PolicyId,
};
use serde_json::json;
use tokio::time::{sleep, timeout};

use super::{CONCURRENCY, Observer, State, now};
use crate::{
    reports::observe::{
        coverage::Coverage,
        policy_status::{Assessment, Permissions},
    },
    shared::{
        cache::{Reach, StoredPolicy},
        found,
        raw::Raw,
    },
};

/// Pod counts are written this often at most. A changed policy does not wait for it.
const ROUND: Duration = Duration::from_secs(1);
/// Lets a burst of new policies gather, since each round that follows one matches every Pod anew.
const GATHER: Duration = Duration::from_millis(100);
const RETRY: Duration = Duration::from_secs(2);

pub async fn run(observer: &Observer) {
    let caches = &observer.context.caches;
    let mut specs = caches.policy_changes();
    let mut tables = [caches.namespaced_policies.subscribe(), caches.cluster_policies.subscribe()];
    let mut have_services_changed = caches.service_changes();
    let mut obstacle = None;
    loop {
        let mut is_edited = have_services_changed();
        is_edited |= mem::replace(&mut obstacle, caches.webhook_reach.obstacle()) != obstacle;
        for table in &mut tables {
            is_edited |= table.has_changed().unwrap_or(false);
            table.mark_unchanged();
        }
        let is_outdated = mem::take(&mut observer.current_state().policies_outdated);
        if is_edited || is_outdated {
            let changes = assess(observer, &mut observer.state(), caches.stored_policies());
            let writes = stream::iter(changes).map(|(stored, status)| async move {
                observer.context.reconcile("policy", &stored.id, write(observer, &stored.id, &status)).await
            });
            let written: Vec<_> = writes.buffer_unordered(CONCURRENCY).collect().await;
            if written.iter().any(Option::is_none) {
                observer.state().policies_outdated = true;
                sleep(RETRY).await;
            }
        }
        sleep(GATHER).await;
        let _ = timeout(ROUND, specs.changed()).await;
    }
}

/// Sets the policies' metrics, and returns those whose status is to change.
fn assess(observer: &Observer, state: &mut State, stored: Vec<StoredPolicy>) -> Vec<(StoredPolicy, PolicyStatus)> {
    let allowed = Permissions { jobs: observer.context.settings.jobs, rollouts: observer.context.rollouts };
    let mut census = state.fleet.census();
    let coverage = Coverage::of(&state.fleet);
    state.metrics.keep_policies(&stored.iter().map(|stored| &stored.id).collect());
    let mut is_pending = false;
    let changed = stored.into_iter().filter_map(|stored| {
        let assessment = match &stored.policy {
            Ok(policy) => {
                // A spec that the Pods have not been matched against yet has its turn in the next round.
                state.fleet.scope().policies.get(&stored.id).filter(|matched| matched.spec == policy.spec)?;
                let failed = state.halted.get(&(stored.id.clone(), policy.hash.clone())).map(AsRef::as_ref);
                let applied = coverage.judge(policy, |namespace| observer.context.caches.service_names(namespace));
                let census = census.remove(&stored.id).unwrap_or_default();
                let assessment = Assessment::of(policy, &census, allowed, failed).with(applied);
                match observer.context.caches.webhook_reach.of(policy, Instant::now()) {
                    Reach::Reached => assessment,
                    Reach::Blocked(cause) => assessment.unreached(&cause),
                    // The status stays as it is: a new policy has none, and a new leader must not make it flap.
                    Reach::Pending => {
                        is_pending = true;
                        return None;
                    }
                }
            }
            Err(error) => Assessment::invalid(error),
        };
        state.metrics.set_policy(&stored.id, &assessment);
        let status = assessment.status(Some(stored.generation), stored.status.as_ref(), now());
        (stored.status.as_ref() != Some(&status)).then_some((stored, status))
    });
    let changed = changed.collect();
    state.policies_outdated |= is_pending;
    changed
}

async fn write(observer: &Observer, id: &PolicyId, status: &PolicyStatus) -> anyhow::Result<()> {
    let client = observer.context.client.clone();
    let (params, patch) = (PatchParams::default(), Patch::Merge(json!({"status": status})));
    // The answer is the whole policy, which may not decode.
    if let Some(namespace) = &id.namespace {
        let api = Api::<Raw<ManagedLifecycle>>::namespaced(client, namespace);
        found(api.patch_status(&id.name, &params, &patch).await)?;
    } else {
        let api = Api::<Raw<ClusterManagedLifecycle>>::all(client);
        found(api.patch_status(&id.name, &params, &patch).await)?;
    }
    Ok(())
}
