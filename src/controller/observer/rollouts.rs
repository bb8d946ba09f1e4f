//! Restarts stale Deployments. It runs between the rounds of report writes, so it acts only on stored records.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
    time::{Duration, Instant},
};

use k8s_openapi::api::apps::v1::Deployment;
use kube::{
    Api, Resource, ResourceExt,
    api::{Patch, PatchParams},
};
use serde_json::json;

use super::{Observer, now};
use crate::{
    api::report::{RolloutRecord, RolloutState},
    controller::events::Tone,
    observe::{
        Moment, WorkloadKey,
        rollout::{self, RESTARTED_AT, Standing, Step},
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
                RolloutState::Complete => false,
            });
            if let Some(record) = record {
                observer.reconcile("rollout", key, follow(observer, key, standing, record)).await;
            }
        }

        let mut state = observer.state();
        let has_settled = |key: &Arc<WorkloadKey>| self.waiting.get(key).is_some_and(|since| since.elapsed() >= SETTLE);
        for key in rollout::next(&self.standings).into_iter().filter(|key| has_settled(key)) {
            let revision = self.standings[key].revision.clone();
            let record = RolloutRecord { revision, state: RolloutState::Requested, restarted_at: now().into() };
            state.fleet.set_rollout(key, Some(record));
        }
        let failed = self.standings.iter().filter(|(_, standing)| standing.state() == Some(RolloutState::Failed));
        let halted =
            failed.flat_map(|(key, it)| it.policies.iter().map(|policy| (policy.clone(), key.clone()))).collect();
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
    let state = match standing.step(&deployment) {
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
    let policies = standing.policies.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ");
    let event = match state {
        RolloutState::InProgress => Some((
            Tone::Normal,
            "Restarted",
            format!("Restarted for {policies}, to give its Pods revision {}.", record.revision),
        )),
        RolloutState::Paused => Some((
            Tone::Warning,
            "RestartPostponed",
            "Its Pods are stale. It is restarted once it is resumed.".to_owned(),
        )),
        RolloutState::Failed => Some((Tone::Warning, "RolloutFailed", words::rollout_failed(key))),
        RolloutState::Requested | RolloutState::Complete => None,
    };
    if let Some((tone, reason, note)) = event {
        observer.context.events.publish(deployment.object_ref(&()), tone, reason, &note);
    }
    let mut shared = observer.state();
    shared.metrics.count_rollout(state);
    shared.fleet.set_rollout(key, Some(RolloutRecord { state, ..record.clone() }));
    Ok(())
}
