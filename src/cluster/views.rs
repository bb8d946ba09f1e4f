//! The leader's watches. Each serves all controllers, and runs only while something needs it.

use std::{
    fmt::Debug,
    future::ready,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
    time::Duration,
};

use futures::StreamExt;
use k8s_openapi::api::apps::v1::{DaemonSet, StatefulSet};
use kube::{Api, Client, Resource, api::PartialObjectMeta};
use lifecycle_engine::{
    api::{LifecycleReport, guard::MigrationGuard},
    base::names,
    k8s::workload::Workload,
    mutate::Settings,
    policy::Policy,
};
use serde::de::DeserializeOwned;
use tokio::{
    sync::watch,
    time::{Instant, timeout},
};

use super::{
    caches::Caches,
    keys::{Key, WorkloadKey},
    objects::{Deployment, EndpointSlice, Job},
    pod::{Pod, PodEvent},
    raw::Raw,
    report::ReportVersion,
    watch::{Change, changes},
};
use crate::runtime::recovery::restart_on_panic;

/// No field selector can ask for gated Pods, but they are all among these.
pub const UNSCHEDULED: &str = "spec.nodeName=,status.phase=Pending";
/// A field selector can name only one reason to include, but any number to exclude. Every Pod has these.
const ROUTINE_EVENTS: [&str; 6] = ["Scheduled", "FailedScheduling", "Pulling", "Pulled", "Created", "BackOff"];
/// How long a watch outlasts its last need. Other replicas may act on a deleted policy for almost as long.
const LINGER: Duration = Duration::from_mins(1);
const POLL: Duration = Duration::from_secs(1);

/// What one controller keeps of the cluster. Each method updates that, and queues the keys that it concerns.
#[expect(unused_variables, reason = "the names document the methods")]
pub trait View: Send + Sync {
    /// A policy has come, gone or changed its spec.
    fn policies_changed(&self) {}
    /// Each report as the last leader left it. These come before the first Pod.
    fn stored_report(&self, report: &Raw<LifecycleReport>) {}
    fn report(&self, change: &Change<ReportVersion>) {}
    fn pod(&self, change: &Change<Pod>) {}
    /// These have a watch of their own, so that no gate waits for a list of all Pods, or for a policy to exist.
    fn unscheduled_pod(&self, change: &Change<Pod>) {}
    /// These come after the first list of Pods.
    fn pod_event(&self, change: &Change<PodEvent>) {}
    fn job(&self, change: &Change<Job>) {}
    fn endpoint_slice(&self, change: &Change<EndpointSlice>) {}
    fn deployment(&self, change: &Change<Deployment>) {}
    /// A Deployment, StatefulSet or DaemonSet has come, changed or gone.
    fn workload(&self, key: &WorkloadKey) {}
    fn guard(&self, change: &Change<Raw<MigrationGuard>>) {}

    /// Whether it has work to finish even if there is no policy.
    fn needs_pods(&self) -> bool {
        false
    }

    fn needs_jobs(&self) -> bool {
        false
    }
}

pub fn reads_jobs(policy: &Policy) -> bool {
    policy.needs_jobs() || policy.waits().any(|wait| wait.job.is_some())
}

pub fn reads_endpoints(policy: &Policy) -> bool {
    policy.waits().any(|wait| wait.service.is_some())
}

pub struct Watches {
    pub client: Client,
    pub caches: Arc<Caches>,
    pub settings: Arc<Settings>,
    pub views: Vec<Arc<dyn View>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Start {
    /// The last leader may have left work, and the last policy may have been deleted since.
    AtOnce,
    WhenNeeded,
}

impl Watches {
    /// Runs until it is dropped.
    pub async fn run(self) {
        restart_on_panic("watches", || Box::pin(self.follow_all())).await;
    }

    async fn follow_all(&self) {
        let all_if = |is_needed: bool| is_needed.then(String::new);
        let any_policy = |needs: fn(&Policy) -> bool| self.caches.policies().iter().any(|policy| needs(policy));
        let any_view = |needs: fn(&dyn View) -> bool| self.views.iter().any(|view| needs(&**view));
        let (has_pods, reports_read) = (watch::Sender::new(false), watch::Sender::new(false));

        let pods = async {
            let _ = reports_read.subscribe().wait_for(|is_read| *is_read).await;
            let wanted = || all_if(self.caches.has_policies() || any_view(|view| view.needs_pods()));
            let deliver = |change: &Change<Pod>| {
                self.tell(|view| view.pod(change));
                if matches!(change, Change::ListEnded | Change::Stopped) {
                    has_pods.send_replace(matches!(change, Change::ListEnded));
                }
            };
            self.follow(Start::AtOnce, wanted, deliver).await;
        };
        let events = || {
            let is_boosting = self.settings.boost && any_policy(Policy::has_boosts);
            let excluded = ROUTINE_EVENTS.into_iter().chain((!is_boosting).then_some("Started"));
            let reasons: Vec<_> = excluded.map(|reason| format!("reason!={reason}")).collect();
            let fields =
                format!("involvedObject.kind=Pod,reportingComponent!={},{}", names::MANAGER, reasons.join(","));
            (*has_pods.borrow() && self.caches.has_policies()).then_some(fields)
        };
        let jobs = || all_if(any_policy(reads_jobs) || any_view(|view| view.needs_jobs()));
        let slices = || all_if(any_policy(reads_endpoints));
        let guards = || all_if(any_policy(Policy::needs_jobs) || any_view(|view| view.needs_jobs()));
        let workloads = || all_if(any_policy(Policy::needs_jobs));
        let deployments = || workloads().or(all_if(self.settings.evictions && any_policy(Policy::replaces_first)));
        let unscheduled = || Some(UNSCHEDULED.to_owned());
        tokio::join!(
            self.follow(Start::WhenNeeded, unscheduled, |change| self.tell(|view| view.unscheduled_pod(change))),
            self.follow(Start::AtOnce, jobs, |change| self.tell(|view| view.job(change))),
            self.follow(Start::WhenNeeded, slices, |change| self.tell(|view| view.endpoint_slice(change))),
            self.follow(Start::AtOnce, guards, |change| self.tell(|view| view.guard(change))),
            self.follow(Start::WhenNeeded, deployments, |change| {
                self.tell(|view| view.deployment(change));
                self.tell_of_workload(change);
            }),
            self.follow::<PartialObjectMeta<StatefulSet>>(Start::WhenNeeded, workloads, |it| self.tell_of_workload(it)),
            self.follow::<PartialObjectMeta<DaemonSet>>(Start::WhenNeeded, workloads, |it| self.tell_of_workload(it)),
            self.follow(Start::WhenNeeded, events, |change| self.tell(|view| view.pod_event(change))),
            pods,
            self.follow_reports(&reports_read),
            self.follow_policies(),
        );
    }

    /// A view that panics misses only this change, and the other views still get it.
    fn tell(&self, news: impl Fn(&dyn View)) {
        for view in &self.views {
            drop(catch_unwind(AssertUnwindSafe(|| news(&**view))));
        }
    }

    fn tell_of_workload<K: Resource<DynamicType = ()>>(&self, change: &Change<K>) {
        if let Some(Key { namespace, name }) = change.object().map(Key::of) {
            let key = WorkloadKey { namespace, workload: Workload { kind: K::kind(&()).into(), name } };
            self.tell(|view| view.workload(&key));
        }
    }

    async fn follow_policies(&self) {
        let mut policies = self.caches.policy_changes();
        loop {
            self.tell(|view| view.policies_changed());
            let _ = policies.changed().await;
        }
    }

    /// Every replica watches the reports already, but keeps too little of them to take over from another leader.
    async fn follow_reports(&self, is_read: &watch::Sender<bool>) {
        let mut later = self.caches.report_changes();
        let list = changes(Api::all(self.client.clone()), "").take_while(|it| ready(!matches!(it, Change::ListEnded)));
        list.for_each(async |it| it.object().into_iter().for_each(|it| self.tell(|view| view.stored_report(it)))).await;
        is_read.send_replace(true);
        while let Some(change) = later.recv().await {
            self.tell(|view| view.report(&change));
        }
    }

    /// `wanted` gives the field selector to watch with, if the kind is needed.
    async fn follow<K>(&self, start: Start, wanted: impl Fn() -> Option<String>, deliver: impl Fn(&Change<K>))
    where
        K: Resource<DynamicType = ()> + Clone + DeserializeOwned + Debug + Send + 'static,
    {
        let mut policies = self.caches.policy_changes();
        let mut fields = wanted().or((start == Start::AtOnce).then(String::new));
        loop {
            let Some(current) = &fields else {
                let _ = timeout(POLL, policies.changed()).await;
                fields = wanted();
                continue;
            };
            let is_listed = watch::Sender::new(false);
            let watch = changes(Api::all(self.client.clone()), current).for_each(async |change| {
                deliver(&change);
                is_listed.send_modify(|is_listed| *is_listed |= matches!(change, Change::ListEnded));
                // A page of a list is ready all at once, and the other watches share this task.
                tokio::task::coop::consume_budget().await;
            });
            let outdated = async {
                let mut last_needed = Instant::now();
                loop {
                    let _ = timeout(POLL, policies.changed()).await;
                    match wanted() {
                        Some(other) if other != *current => return Some(other),
                        None if last_needed.elapsed() >= LINGER => return None,
                        None if *is_listed.borrow() => {}
                        _ => last_needed = Instant::now(),
                    }
                }
            };
            fields = tokio::select! {
                biased;
                next = outdated => next,
                () = watch => None,
            };
            deliver(&Change::Stopped);
        }
    }
}
