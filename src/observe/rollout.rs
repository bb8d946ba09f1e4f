//! Automatic rollout: which Deployments to restart now, and what has become of a restart.
//!
//! A restart is recorded in the report before it is made, with the very time that goes into the Pod template. Whoever
//! finds the record can therefore tell whether it was made, and no Deployment is restarted twice for one revision.

use std::collections::{BTreeMap, HashMap};

use k8s_openapi::api::apps::v1::{Deployment, DeploymentStatus};

use super::Moment;
use crate::{
    api::report::{RolloutRecord, RolloutState},
    policy::PolicyId,
};

/// The annotation that `kubectl rollout restart` sets.
pub const RESTARTED_AT: &str = "kubectl.kubernetes.io/restartedAt";
/// For each policy, once one Deployment has come back under it.
const AT_A_TIME: u32 = 3;

/// Where one Deployment stands.
#[derive(Clone, Debug, PartialEq)]
pub struct Standing {
    /// The policies on it that ask for automatic rollout.
    pub policies: Vec<PolicyId>,
    pub revision: String,
    pub record: Option<RolloutRecord>,
    /// It has stale Pods that nothing is replacing yet.
    pub is_stale: bool,
    pub is_healthy: bool,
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

impl Standing {
    /// The state of its restart for today's revision.
    pub fn state(&self) -> Option<RolloutState> {
        self.record.as_ref().filter(|record| record.revision == self.revision).map(|record| record.state)
    }

    pub fn wants_restart(&self) -> bool {
        self.is_stale && !self.policies.is_empty() && self.state().is_none()
    }

    pub fn step(&self, deployment: &Deployment) -> Step {
        let Some(record) = &self.record else { return Step::Wait };
        let restarted_at = Moment::from(&record.restarted_at);
        let is_paused = deployment.spec.paused == Some(true);
        let is_wanted = self.is_stale && self.state().is_some() && !self.policies.is_empty();
        match record.state {
            RolloutState::Requested if last_restart(deployment) >= Some(restarted_at) => {
                Step::Become(RolloutState::InProgress)
            }
            RolloutState::Requested | RolloutState::Paused if !is_wanted => Step::Forget,
            RolloutState::Requested if is_paused => Step::Become(RolloutState::Paused),
            RolloutState::Requested => Step::Restart,
            RolloutState::Paused if !is_paused => Step::Forget,
            RolloutState::InProgress | RolloutState::Failed if is_back(deployment) => {
                Step::Become(RolloutState::Complete)
            }
            RolloutState::InProgress if has_given_up(deployment) => Step::Become(RolloutState::Failed),
            _ => Step::Wait,
        }
    }
}

/// The Deployments whose turn it is. A policy's first goes alone, so that a bad policy harms
/// one; and the healthy go before the rest, so that one that was broken already does not stop them.
pub fn next<K: Ord>(standings: &BTreeMap<K, Standing>) -> Vec<&K> {
    #[derive(Default)]
    struct Progress {
        running: u32,
        is_proven: bool,
        is_halted: bool,
    }
    let mut policies: HashMap<&PolicyId, Progress> = HashMap::new();
    for standing in standings.values() {
        for policy in &standing.policies {
            let progress = policies.entry(policy).or_default();
            match standing.state() {
                Some(RolloutState::Requested | RolloutState::InProgress) => progress.running += 1,
                Some(RolloutState::Complete) => progress.is_proven = true,
                Some(RolloutState::Failed) => progress.is_halted = true,
                Some(RolloutState::Paused) | None => {}
            }
        }
    }

    let mut waiting: Vec<_> = standings.iter().filter(|(_, standing)| standing.wants_restart()).collect();
    waiting.sort_by_key(|(_, standing)| !standing.is_healthy);
    let has_room =
        |progress: &Progress| !progress.is_halted && progress.running < if progress.is_proven { AT_A_TIME } else { 1 };
    let mut chosen = Vec::new();
    for (key, standing) in waiting {
        if standing.policies.iter().all(|policy| policies.get(policy).is_some_and(has_room)) {
            for policy in &standing.policies {
                policies.entry(policy).or_default().running += 1;
            }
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
mod tests {
    use RolloutState::{Complete, Failed, InProgress, Paused, Requested};
    use serde_json::{Value, json};

    use super::*;

    const NOON: &str = "2026-01-01T12:00:00Z";

    fn standing(policy: &str, state: Option<RolloutState>) -> Standing {
        let record = state.map(|state| {
            serde_json::from_value(json!({"revision": "r2", "state": state, "restartedAt": NOON})).unwrap()
        });
        Standing { policies: vec![policy.into()], revision: "r2".into(), record, is_stale: true, is_healthy: true }
    }

    fn chosen(standings: Vec<Standing>) -> Vec<usize> {
        next(&standings.into_iter().enumerate().collect()).into_iter().copied().collect()
    }

    fn after(first: Option<RolloutState>) -> Vec<usize> {
        chosen([first, None, None, None, None].map(|state| standing("p", state)).into())
    }

    fn deployment(spec: Value, status: Value) -> Deployment {
        let mut whole = json!({"metadata": {"generation": 2}, "spec": {"replicas": 2, "selector": {}, "template": {}}});
        json_patch::merge(&mut whole, &Value::from_iter([("spec", spec), ("status", status)]));
        serde_json::from_value(whole).unwrap()
    }

    #[test]
    fn one_goes_first_then_a_few_and_none_after_a_failure() {
        assert_eq!(after(None), [0]);
        assert_eq!(after(Some(InProgress)), [0; 0]);
        assert_eq!(after(Some(Complete)), [1, 2, 3]);
        assert_eq!(after(Some(Failed)), [0; 0]);
        assert_eq!(after(Some(Paused)), [1]);
    }

    #[test]
    fn a_failure_halts_only_its_own_policy_and_revision() {
        assert_eq!(chosen(vec![standing("p", Some(Failed)), standing("p", None), standing("q", None)]), [2]);
        assert_eq!(chosen(vec![Standing { revision: "r3".into(), ..standing("p", Some(Failed)) }]), [0]);
    }

    #[test]
    fn the_healthy_go_first() {
        assert_eq!(chosen(vec![Standing { is_healthy: false, ..standing("p", None) }, standing("p", None)]), [1]);
    }

    #[test]
    fn a_requested_restart_is_made_only_if_the_template_lacks_it() {
        let step = |spec| standing("p", Some(Requested)).step(&deployment(spec, json!({})));
        let restarted = |time| json!({"template": {"metadata": {"annotations": {RESTARTED_AT: time}}}});
        assert_eq!(step(json!({})), Step::Restart);
        assert_eq!(step(restarted("2026-01-01T12:30:00+01:00")), Step::Restart);
        assert_eq!(step(restarted(NOON)), Step::Become(InProgress));
        assert_eq!(step(json!({"paused": true})), Step::Become(Paused));
        let manual = Standing { policies: Vec::new(), ..standing("p", Some(Requested)) };
        assert_eq!(manual.step(&deployment(json!({}), json!({}))), Step::Forget);
    }

    #[test]
    fn a_restart_ends_by_the_status_of_the_new_generation() {
        let step = |state, status| standing("p", Some(state)).step(&deployment(json!({}), status));
        let replicas = |generation, all| json!({"observedGeneration": generation, "replicas": all, "updatedReplicas": 2, "availableReplicas": 2});
        assert_eq!(step(InProgress, replicas(1, 2)), Step::Wait);
        assert_eq!(step(InProgress, replicas(2, 3)), Step::Wait);
        assert_eq!(step(InProgress, replicas(2, 2)), Step::Become(Complete));
        assert_eq!(step(Failed, replicas(2, 2)), Step::Become(Complete));
        let gave_up = json!([{"type": "Progressing", "status": "False", "reason": "ProgressDeadlineExceeded"}]);
        assert_eq!(step(InProgress, json!({"observedGeneration": 2, "conditions": gave_up})), Step::Become(Failed));
    }
}
