//! Restarts stale Deployments. It runs between the rounds of report writes, so it acts only on stored records.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    sync::Arc,
    time::{Duration, Instant},
};

use k8s_openapi::api::apps::v1::{Deployment, ReplicaSet};
use kube::{
    Api, Resource, ResourceExt,
    api::{Patch, PatchParams},
};
use lifecycle_engine::{
    api::report::{RolloutRecord, RolloutState},
    policy::{Matched, Target},
};
use serde_json::json;

use super::{Observer, now};
use crate::{
    controller::events::Tone,
    observe,
    observe::{
        Moment, WorkloadKey, rollout,
        rollout::{Facts, RESTARTED_AT, Standing, Step},
        words,
    },
};

/// Lets every replica of the webhook load a changed policy, and the rest of a `helm upgrade` arrive.
const SETTLE: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Rollouts {
    standings: BTreeMap<Arc<WorkloadKey>, Standing>,
    /// Since when each has wanted a restart for its present revision.
    waiting: HashMap<Arc<WorkloadKey>, Instant>,
    /// Those whose report could not be written.
    unsaved: HashSet<Arc<WorkloadKey>>,
}

impl Rollouts {
    pub fn update(&mut self, key: &Arc<WorkloadKey>, standing: Option<Standing>, is_saved: bool) {
        let before = self.standings.remove(key);
        let since = self.waiting.remove(key);
        self.unsaved.remove(key);
        let Some(standing) = standing else { return };
        if standing.wants_restart() {
            let since = since.filter(|_| before.is_some_and(|before| before.revision == standing.revision));
            self.waiting.insert(key.clone(), since.unwrap_or_else(Instant::now));
        }
        if !is_saved {
            self.unsaved.insert(key.clone());
        }
        self.standings.insert(key.clone(), standing);
    }

    /// Follows the restarts under way, and with `all` those that are paused or failed; then requests the next.
    pub async fn advance(&self, observer: &Observer, all: bool) {
        for (key, standing) in self.standings.iter().filter(|(key, _)| !self.unsaved.contains(*key)) {
            let record = standing.record.as_ref().filter(|record| match record.state {
                RolloutState::Requested | RolloutState::InProgress => true,
                RolloutState::Paused | RolloutState::Failed => all,
                RolloutState::Complete | RolloutState::Skipped => false,
            });
            if let Some(record) = record {
                observer.reconcile("rollout", key, follow(observer, key, standing, record)).await;
            }
        }

        let mut state = observer.state();
        let has_settled = |key: &Arc<WorkloadKey>| self.waiting.get(key).is_some_and(|since| since.elapsed() >= SETTLE);
        for key in rollout::next(&self.standings).into_iter().filter(|key| has_settled(key)) {
            let Standing { revision, record, .. } = self.standings[key].clone();
            let stamp = record.map(|earlier| earlier.stamp).unwrap_or_default();
            let record = RolloutRecord { revision, stamp, state: RolloutState::Requested, restarted_at: now().into() };
            state.fleet.set_rollout(key, Some(record));
        }
        let failed = rollout::ended_in(RolloutState::Failed, &self.standings);
        let halted = failed.into_iter().map(|(version, key)| (version, key.clone())).collect();
        state.policies_outdated |= state.halted != halted;
        state.halted = halted;
    }
}

async fn follow(
    observer: &Observer,
    key: &Arc<WorkloadKey>,
    standing: &Standing,
    record: &RolloutRecord,
) -> anyhow::Result<()> {
    let api = Api::<Deployment>::namespaced(observer.context.client.clone(), &key.namespace);
    // A deleted Deployment's report follows it, and takes the record along.
    let Some(deployment) = api.get_opt(&key.workload.name).await? else { return Ok(()) };
    // Pods join a workload by their owner's name alone, so what they say is checked against the Deployment itself.
    let matched = policies_on_template(observer, key, &deployment);
    let (stamp, automatic) = (matched.stamp(), rollout::automatic(&matched));
    let facts = Facts {
        deployment: &deployment,
        replica_sets: &replica_sets(observer, standing, &deployment).await?,
        stamp: stamp.as_str(),
        is_automatic: !automatic.is_empty(),
        now: now(),
    };
    let state = match standing.step(facts) {
        Step::Wait => return Ok(()),
        Step::Forget => {
            observer.state().fleet.set_rollout(key, None);
            return Ok(());
        }
        Step::Become(state) => state,
        Step::Restart => {
            let annotations = json!({RESTARTED_AT: Moment::from(&record.restarted_at).to_string()});
            let patch = json!({
                "metadata": {"resourceVersion": deployment.resource_version()},
                "spec": {"template": {"metadata": {"annotations": annotations}}},
            });
            api.patch(&key.workload.name, &PatchParams::default(), &Patch::Merge(patch)).await?;
            RolloutState::InProgress
        }
    };
    tracing::info!(deployment = %key, ?state, "automatic restart");
    let policies = automatic.iter().map(|(policy, _)| policy.to_string()).collect::<Vec<_>>().join(", ");
    let event = match state {
        RolloutState::InProgress => {
            Some((Tone::Normal, "Restarted", format!("Restarted for {policies}, to give its Pods the stamp {stamp}.")))
        }
        RolloutState::Paused => Some((
            Tone::Warning,
            "RestartPostponed",
            "Its Pods are stale. It is restarted once it is resumed.".to_owned(),
        )),
        RolloutState::Failed => Some((Tone::Warning, "RolloutFailed", words::rollout_failed(key))),
        RolloutState::Requested | RolloutState::Complete | RolloutState::Skipped => None,
    };
    if let Some((tone, reason, note)) = event {
        observer.context.events.publish(deployment.object_ref(&()), tone, reason, &note);
    }
    let mut shared = observer.state();
    shared.metrics.count_rollout(state);
    let stamp = if state == RolloutState::InProgress { stamp.to_string() } else { record.stamp.clone() };
    shared.fleet.set_rollout(key, Some(RolloutRecord { stamp, state, ..record.clone() }));
    Ok(())
}

fn policies_on_template(observer: &Observer, key: &WorkloadKey, deployment: &Deployment) -> Matched {
    let caches = &observer.context.caches;
    let labels = deployment.spec.template.metadata.as_ref().and_then(|metadata| metadata.labels.clone());
    caches.policies().matching(&Target {
        namespace: &key.namespace,
        namespace_labels: &caches.namespace_labels(&key.namespace),
        labels: &labels.unwrap_or_default(),
        kind: &key.workload.kind,
    })
}

/// The UIDs of those of the Pods' ReplicaSets that the Deployment controls.
async fn replica_sets(observer: &Observer, standing: &Standing, deployment: &Deployment) -> kube::Result<Vec<String>> {
    let api =
        Api::<ReplicaSet>::namespaced(observer.context.client.clone(), &deployment.namespace().unwrap_or_default());
    let names: BTreeSet<_> = standing.cohorts.iter().map(|cohort| &cohort.replica_set).collect();
    let mut own = Vec::new();
    for name in names.into_iter().filter(|name| observe::is_object_name(name)) {
        let Some(found) = api.get_metadata_opt(name).await? else { continue };
        if observe::controller(&found.metadata).map(|owner| &owner.uid) == deployment.metadata.uid.as_ref() {
            own.extend(found.metadata.uid);
        }
    }
    Ok(own)
}
