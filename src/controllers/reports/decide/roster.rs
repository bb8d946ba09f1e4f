//! Sums up a workload's Pods for the gates.

use std::collections::BTreeMap;

use lifecycle_engine::{base::digest, policy::Matched};
use serde_json::json;

use super::{record::PodRecord, state::Stage};
use crate::controllers::roster::{Cohort, Roster};

/// `None` unless one of the policies has Jobs.
pub fn of(pods: &[&PodRecord], matched: &Matched) -> Option<Roster> {
    let with_jobs = matched.enforcing.iter().filter(|policy| policy.needs_jobs());
    let policies: Vec<_> = with_jobs.map(|it| (it.id.clone(), digest::of_json(json!(it.spec)))).collect();
    if policies.is_empty() {
        return None;
    }
    let mut pods: Vec<_> = pods.iter().filter(|pod| pod.tracker.state.stage != Stage::Finished).collect();
    pods.sort_by_key(|pod| (pod.tracker.state.created, &pod.name));
    let mut cohorts = BTreeMap::new();
    for pod in pods {
        let (state, origin) = (&pod.tracker.state, &pod.origin);
        let cohort = cohorts.entry((&origin.template, origin.stamp.as_str())).or_insert_with(|| Cohort {
            labels: pod.labels.unpack(),
            containers: pod.shape.containers.iter().map(|container| container.name.to_string()).collect(),
            stamp: (*origin.stamp).clone(),
            created: state.created.into(),
            ..Cohort::default()
        });
        cohort.started += u32::from(!state.gated);
        cohort.is_serving |= pod.is_active() && state.ready_since().is_some();
    }
    Some(Roster { policies, cohorts: cohorts.into_values().collect() })
}
