//! The startup budgets that reports recommend. Every replica keeps them for every workload, so each takes two strings,
//! and a new list updates them in place.

use std::collections::HashMap;

use kube::{Resource, ResourceExt, api::ObjectMeta};
use lifecycle_engine::{
    api::LifecycleReport,
    k8s::{pod, workload::Workload},
    mutate::Budgets,
};
use serde::Deserialize;
use tokio::sync::watch;

use super::{
    keys::{Uid, WorkloadKey},
    raw::without_managed_fields,
    report::{ReportVersion, version_number},
    watch::Change,
};

#[derive(Debug, Default)]
pub struct LearnedBudgets(watch::Sender<State>);

#[derive(Debug, Default)]
struct State {
    /// Whether the first list has been read.
    synced: bool,
    /// By `NAMESPACE/REPORT`, as `CONTAINER=SECONDS,…`, and whether the latest list has had it.
    by_report: HashMap<Box<str>, (Box<str>, bool)>,
}

/// The one part of a report that admission uses. It stays raw, so that no report can fail the watch.
#[derive(Clone, Debug, Deserialize, Resource)]
#[resource(inherit = LifecycleReport)]
pub struct Recommendations {
    #[serde(deserialize_with = "without_managed_fields")]
    metadata: ObjectMeta,
    #[serde(default)]
    spec: serde_json::Value,
    #[serde(default)]
    status: RecommendingStatus,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct RecommendingStatus {
    containers: serde_json::Value,
    state: Option<serde::de::IgnoredAny>,
}

impl LearnedBudgets {
    pub fn get(&self, namespace: &str, report: &str) -> Budgets {
        let state = self.0.borrow();
        let packed = state.by_report.get(&*format!("{namespace}/{report}"));
        let pairs = packed.iter().flat_map(|(packed, _)| packed.split(',')).filter_map(|pair| pair.split_once('='));
        pairs.filter_map(|(container, seconds)| Some((container.to_owned(), seconds.parse().ok()?))).collect()
    }

    pub fn is_synced(&self) -> bool {
        self.0.borrow().synced
    }

    pub async fn synced(&self) {
        // This fails only once the sender has gone, and we hold it.
        let _ = self.0.subscribe().wait_for(|state| state.synced).await;
    }

    pub fn apply(&self, change: &Change<Recommendations>) {
        self.0.send_modify(|State { synced, by_report }| match change {
            Change::ListBegan => by_report.values_mut().for_each(|(_, is_listed)| *is_listed = false),
            Change::ListEnded => {
                by_report.retain(|_, (_, is_listed)| *is_listed);
                *synced = true;
            }
            Change::Listed(report) | Change::Applied(report) => match report.packed() {
                Some(packed) => drop(by_report.insert(report.key(), (packed, true))),
                None => drop(by_report.remove(&report.key())),
            },
            Change::Deleted(report) => drop(by_report.remove(&report.key())),
            Change::Stopped => {}
        });
    }
}

impl Recommendations {
    pub fn version(&self) -> ReportVersion {
        let workload = Workload::new(self.spec["kind"].as_str().unwrap_or_default(), pod::name(&self.spec));
        let key = WorkloadKey { namespace: self.namespace().unwrap_or_default(), workload };
        let (uid, version) = (Uid::of(&self.metadata), version_number(&self.metadata));
        ReportVersion { key, uid, version, has_state: self.status.state.is_some() }
    }

    fn key(&self) -> Box<str> {
        [self.namespace().unwrap_or_default(), self.name_any()].join("/").into()
    }

    fn packed(&self) -> Option<Box<str>> {
        let budget = |container: &serde_json::Value| {
            let seconds = pod::seconds(&container["recommendation"]["startupBudgetSeconds"])?;
            Some(format!("{}={seconds}", pod::name(container)))
        };
        let budgets: Vec<_> = pod::items(&self.status.containers).iter().filter_map(budget).collect();
        (!budgets.is_empty()).then(|| budgets.join(",").into())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn report(name: &str, seconds: Option<u32>) -> Recommendations {
        let recommending = |name| json!({"name": name, "recommendation": {"startupBudgetSeconds": seconds}});
        let containers = json!([{"name": "init"}, recommending("app"), recommending("proxy")]);
        let report = json!({"metadata": {"namespace": "shop", "name": name}, "status": {"containers": containers}});
        serde_json::from_value(report).unwrap()
    }

    #[test]
    fn a_workload_has_learned_what_its_report_recommends_also_during_a_list() {
        let (budgets, names) = (LearnedBudgets::default(), ["web", "unlisted", "deleted", "emptied"]);
        let follow = |changes: &[Change<Recommendations>]| changes.iter().for_each(|change| budgets.apply(change));
        let known = || names.into_iter().filter(|name| !budgets.get("shop", name).is_empty()).collect::<Vec<_>>();
        follow(&names.map(|name| Change::Applied(report(name, Some(45)))));
        assert_eq!(budgets.get("shop", "web"), Budgets::from([("app".to_owned(), 45), ("proxy".to_owned(), 45)]));
        assert_eq!(budgets.get("blog", "web"), Budgets::new());

        let changes =
            [Change::Deleted(report("deleted", Some(45))), Change::Applied(report("emptied", None)), Change::ListBegan];
        follow(&changes);
        assert_eq!((known(), budgets.is_synced()), (vec!["web", "unlisted"], false));
        follow(&[Change::Listed(report("web", Some(45))), Change::ListEnded]);
        assert_eq!((known(), budgets.is_synced()), (vec!["web"], true));
    }
}
