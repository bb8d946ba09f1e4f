//! Automatic rollout: which Deployments to restart now, and what has become of a restart.
//!
//! A restart is recorded in the report before it is made, with the very time that goes into the Pod template. Whoever
//! finds the record can therefore tell whether it was made, and no Deployment is restarted twice for one revision.

use std::collections::{BTreeMap, HashMap, HashSet};

use k8s_openapi::api::apps::v1::{Deployment, DeploymentStatus};
use lifecycle_engine::{
    api::report::{RolloutRecord, RolloutState},
    policy::{Matched, PolicyId, Stamp},
};

use super::Moment;

/// The annotation that `kubectl rollout restart` sets.
pub const RESTARTED_AT: &str = "kubectl.kubernetes.io/restartedAt";
/// For each policy, once one Deployment has come back under it.
const AT_A_TIME: u32 = 3;
/// What is known of Pods may lag behind their Deployment's status. After this long it has caught up.
const LAG_SECONDS: u32 = 30;

/// A policy, and the hash of what it does to a Pod.
pub type Version = (PolicyId, String);

/// Where one Deployment stands, going by the Pods that claim to be its own.
#[derive(Clone, Debug, PartialEq)]
pub struct Standing {
    /// The policies on it that ask for automatic rollout.
    pub policies: Vec<Version>,
    pub revision: String,
    pub record: Option<RolloutRecord>,
    /// It has stale Pods that nothing is replacing yet.
    pub is_stale: bool,
    /// Without repeats.
    pub cohorts: Box<[Cohort]>,
}

/// Running Pods that are alike.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cohort {
    pub replica_set: String,
    pub replica_set_uid: String,
    pub stamp: String,
    pub is_stale: bool,
    pub is_ready: bool,
}

/// The Deployment as the API server has it.
#[derive(Clone, Copy, Debug)]
pub struct Facts<'a> {
    pub deployment: &'a Deployment,
    /// The UIDs of those that it controls.
    pub replica_sets: &'a [String],
    /// What a Pod made from its template would get.
    pub stamp: &'a str,
    /// Whether a policy on its template asks for automatic rollout.
    pub is_automatic: bool,
    pub now: Moment,
}

/// What to do about a recorded restart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Wait,
    Restart,
    Become(RolloutState),
    /// It was never made: let the Deployment queue again.
    Forget,
}

pub fn automatic(matched: &Matched) -> Vec<Version> {
    let policies = matched.enforcing.iter().filter(|policy| policy.rolls_out());
    policies.map(|policy| (policy.id.clone(), policy.hash.clone())).collect()
}

impl Standing {
    pub fn wants_restart(&self) -> bool {
        let is_settled = self.record.as_ref().is_some_and(|record| record.revision == self.revision);
        self.is_stale && !self.policies.is_empty() && !is_settled
    }

    pub fn step(&self, facts: Facts<'_>) -> Step {
        use RolloutState::{Complete, Failed, InProgress, Paused, Requested, Skipped};
        let Some(record) = &self.record else { return Step::Wait };
        let Facts { deployment, stamp, is_automatic, .. } = facts;
        let restarted_at = Moment::from(&record.restarted_at);
        let is_paused = deployment.spec.paused == Some(true);
        let is_same_stamp = record.stamp == stamp;
        let own = || self.cohorts.iter().filter(|cohort| facts.replica_sets.contains(&cohort.replica_set_uid));
        // A Pod that was labelled after its creation can be stale though its successor would get the same stamp.
        let would_gain = own().any(|cohort| cohort.is_stale && cohort.stamp != stamp);
        let is_current = !would_gain && own().any(|cohort| cohort.is_ready);
        let is_back = is_back(deployment);
        Step::Become(match record.state {
            Requested if (is_same_stamp && is_automatic) || last_restart(deployment) >= Some(restarted_at) => {
                InProgress
            }
            Requested if record.revision != self.revision || self.policies.is_empty() => return Step::Forget,
            Requested if !is_automatic || !would_gain => Skipped,
            Requested if is_paused => Paused,
            Requested => return Step::Restart,
            Paused if !is_paused || !is_automatic => return Step::Forget,
            InProgress if is_back && !is_same_stamp => Skipped,
            Failed if is_back && (!is_automatic || (is_current && !is_same_stamp)) => Skipped,
            InProgress | Failed if is_back && is_current => Complete,
            InProgress if is_back && deployment.spec.replicas == Some(0) => Skipped,
            // The restart was undone, or the webhook missed the new Pods.
            InProgress if is_back && would_gain && facts.now.since(restarted_at) >= LAG_SECONDS => Failed,
            InProgress if has_given_up(deployment) => Failed,
            _ => return Step::Wait,
        })
    }
}

/// Each version of a policy that some Deployment's restart ended in this state with, and one such Deployment.
pub fn ended_in<K>(state: RolloutState, standings: &BTreeMap<K, Standing>) -> BTreeMap<Version, &K> {
    let mut versions = BTreeMap::new();
    for (key, standing) in standings {
        if let Some(record) = standing.record.as_ref().filter(|record| record.state == state) {
            versions.extend(Stamp::read(Some(&record.stamp)).entries().map(|(id, hash)| ((id, hash.to_owned()), key)));
        }
    }
    versions
}

/// The Deployments whose turn it is. The first under a policy, or under a combination of policies, goes alone, so that
/// a bad one harms one; and the healthy go before the rest, so that one that was broken already does not stop them.
pub fn next<K: Ord>(standings: &BTreeMap<K, Standing>) -> Vec<&K> {
    let (proven, halted) = (ended_in(RolloutState::Complete, standings), ended_in(RolloutState::Failed, standings));
    let mut running: HashMap<&PolicyId, u32> = HashMap::new();
    let (mut proven_revisions, mut running_revisions) = (HashSet::new(), HashSet::new());
    for standing in standings.values() {
        match standing.record.as_ref().map(|record| (record.state, &record.revision)) {
            Some((RolloutState::Requested | RolloutState::InProgress, revision)) => {
                running_revisions.insert(revision);
                standing.policies.iter().for_each(|(policy, _)| *running.entry(policy).or_default() += 1);
            }
            Some((RolloutState::Complete, revision)) => _ = proven_revisions.insert(revision),
            _ => {}
        }
    }

    let state = |standing: &Standing| standing.record.as_ref().map(|record| record.state);
    let mut waiting: Vec<_> = standings.iter().filter(|(_, standing)| standing.wants_restart()).collect();
    // One that was given a bad policy is the first to get its mended successor.
    let is_harmed = |standing| state(standing) == Some(RolloutState::Failed);
    waiting.sort_by_key(|(_, standing)| (!is_harmed(standing), standing.cohorts.iter().any(|cohort| !cohort.is_ready)));
    let mut chosen = Vec::new();
    for (key, standing) in waiting {
        // One that is still under way with an earlier revision does not wait for itself.
        let own = u32::from(state(standing) == Some(RolloutState::InProgress));
        let has_room = |version: &Version| {
            let limit = own + if proven.contains_key(version) { AT_A_TIME } else { 1 };
            !halted.contains_key(version) && running.get(&version.0).copied().unwrap_or(0) < limit
        };
        let may_join = proven_revisions.contains(&standing.revision) || !running_revisions.contains(&standing.revision);
        if is_harmed(standing) || (may_join && standing.policies.iter().all(has_room)) {
            running_revisions.insert(&standing.revision);
            standing.policies.iter().for_each(|(policy, _)| *running.entry(policy).or_default() += 1);
            chosen.push(key);
        }
    }
    chosen
}

fn last_restart(deployment: &Deployment) -> Option<Moment> {
    let annotations = deployment.spec.template.metadata.as_ref()?.annotations.as_ref()?;
    annotations.get(RESTARTED_AT)?.parse::<jiff::Timestamp>().ok().map(Moment::from)
}

/// The status, if it is about the spec as it is now.
fn current_status(deployment: &Deployment) -> Option<&DeploymentStatus> {
    deployment.status.as_ref().filter(|status| status.observed_generation >= deployment.metadata.generation)
}

/// As `kubectl rollout status` judges it.
fn is_back(deployment: &Deployment) -> bool {
    let wanted = deployment.spec.replicas.unwrap_or(1);
    current_status(deployment).is_some_and(|status| {
        let [all, updated, available] =
            [status.replicas, status.updated_replicas, status.available_replicas].map(Option::unwrap_or_default);
        updated >= wanted && all <= updated && available >= updated
    })
}

fn has_given_up(deployment: &Deployment) -> bool {
    let mut conditions = current_status(deployment).into_iter().flat_map(|status| status.conditions.iter().flatten());
    conditions.any(|condition| condition.reason.as_deref() == Some("ProgressDeadlineExceeded"))
}

#[cfg(test)]
mod tests;
