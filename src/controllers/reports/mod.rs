//! Follows every Pod, and writes what follows from them: reports, the status of policies, Events and metrics.
//!
//! The watches fold their changes into one [`decide::Fleet`]. Two controllers write from it: this one for each
//! workload, and [`policies`] for all policies at once.

mod apply;
pub mod decide;
mod evictions;
mod metrics;
mod policies;
mod requests;
mod view;

use std::{sync::Arc, time::Duration};

use kube::api::ListParams;
use lifecycle_engine::api::LifecycleReport;
use tokio::time::sleep;

use self::{
    decide::{Hint, HookSuspect, Source},
    policies::Policies,
    view::Observer,
};
use super::{
    context::Context,
    mail::{Activity, Drafted},
    roster::Sighting,
};
use crate::{
    cluster::{
        Pod, PodEvent, WorkloadKey, objects::Deployment, raw::Raw, report::ReportVersion, views::View, watch::Change,
    },
    runtime::{
        clock,
        controller::{Controller, Next},
        queue::Queue,
    },
};

/// Changes are collected for this long, so that a burst of them makes one write.
const ROUND: Duration = Duration::from_secs(2);
/// Unused memory is freed once in this many rounds.
const ROUNDS_PER_SWEEP: u32 = 5;
const CLOCK_TICK: Duration = Duration::from_secs(5);

pub struct Reports {
    observer: Arc<Observer>,
    queue: Queue<Arc<WorkloadKey>>,
}

impl View for Reports {
    fn stored_report(&self, stored: &Raw<LifecycleReport>) {
        let (report, unreadable) = LifecycleReport::read(stored.metadata.clone(), &stored.spec, stored.status.clone());
        if !unreadable.is_empty() {
            self.observer.context.metrics.unreadable_reports.inc();
            let (workload, parts) = (WorkloadKey::from(&report), unreadable.join(", "));
            tracing::warn!(%workload, parts, "this version cannot read parts of the report; it keeps the rest");
        }
        self.observer.state().fleet.restore(&report);
    }

    fn report(&self, change: &Change<ReportVersion>) {
        let state = &mut *self.observer.state();
        match change {
            Change::ListBegan | Change::Stopped => state.listed_reports.clear(),
            Change::Listed(report) => {
                state.listed_reports.insert(report.uid);
                state.fleet.report_changed(report);
            }
            Change::ListEnded => state.fleet.rewrite_reports_not_in(&std::mem::take(&mut state.listed_reports)),
            Change::Applied(report) => state.fleet.report_changed(report),
            Change::Deleted(report) => {
                state.fleet.report_deleted(&report.key, report.uid);
                // The workload may have been the last one that a policy matched.
                state.policies_outdated = true;
            }
        }
    }

    fn pod(&self, change: &Change<Pod>) {
        let state = &mut *self.observer.state();
        state.policies_outdated = true;
        let seen = match change {
            Change::ListBegan => return state.fleet.begin_list(),
            Change::ListEnded => {
                state.has_pods = true;
                return state.fleet.end_list();
            }
            Change::Stopped => {
                state.has_pods = false;
                state.fleet.begin_list();
                return state.fleet.end_list();
            }
            Change::Listed(pod) => state.fleet.apply(pod, Source::Listed),
            Change::Applied(pod) => state.fleet.apply(pod, Source::Watched(clock::moment())),
            Change::Deleted(pod) => state.fleet.remove(pod, clock::moment()),
        };
        if let Some(seen) = seen {
            state.metrics.count(&seen);
        }
    }

    fn pod_event(&self, change: &Change<PodEvent>) {
        if let Change::Listed(event) | Change::Applied(event) = change
            && let Some(hint) = Hint::of(event)
        {
            self.observer.state().fleet.hint(&hint);
        }
    }

    fn deployment(&self, change: &Change<Deployment>) {
        self.observer.obstacles.apply(change);
    }

    /// A report that no policy needs any longer has to be deleted.
    fn needs_pods(&self) -> bool {
        self.observer.state().fleet.has_workloads()
    }
}

impl Controller for Reports {
    const NAME: &'static str = "report";
    type Key = Arc<WorkloadKey>;

    fn queue(&self) -> &Queue<Self::Key> {
        &self.queue
    }

    async fn follow(&self) {
        let rounds = async {
            let mut obstacles = evictions::Known::default();
            for round in (0..ROUNDS_PER_SWEEP).cycle() {
                self.take_mail();
                self.queue_changed(&mut obstacles);
                if round == 0 {
                    self.observer.sweep();
                }
                sleep(ROUND).await;
            }
        };
        tokio::join!(rounds, self.follow_clock());
    }

    async fn reconcile(&self, key: &Self::Key) -> anyhow::Result<Next> {
        apply::update(&self.observer, key).await.map(|()| Next::Idle)
    }
}

impl Reports {
    pub fn new(context: Context) -> prometheus::Result<Self> {
        Ok(Self { observer: Arc::new(Observer::new(context)?), queue: Queue::default() })
    }

    pub fn policies(&self) -> Policies {
        Policies::new(self.observer.clone())
    }

    fn take_mail(&self) {
        let state = &mut *self.observer.state();
        let (activities, latest) = self.observer.context.mail.to_reports.take();
        state.mail_read = latest;
        for (key, activity) in activities {
            let withheld = if let Activity::RestartWithheld(cause) = activity { Some(cause) } else { None };
            if let Some((key, cause)) = state.fleet.note(key, activity).zip(withheld) {
                state.metrics.count_withheld(&key, cause);
            }
        }
    }

    /// No count is written from half a list of Pods.
    fn queue_changed(&self, obstacles: &mut evictions::Known) {
        let (observer, state) = (&self.observer, &mut *self.observer.current_state());
        if !state.has_pods {
            return;
        }
        let changed = observer.obstacles.changes(&observer.context.caches, obstacles);
        if changed.as_ref().is_none_or(|namespaces| !namespaces.is_empty()) {
            state.fleet.inspect_evictions_again(|name| changed.as_ref().is_none_or(|changed| changed.contains(name)));
        }
        let due = state.fleet.take_changed();
        let undrafted = state.undrafted.get_or_insert_with(|| due.clone());
        if undrafted.is_empty() && !std::mem::replace(&mut state.has_drafted_all, true) {
            observer.context.mail.to_rollouts.send(Drafted::All);
            observer.context.mail.to_gates.send(Sighting::All);
        }
        self.queue.add_all(due);
    }

    /// Tells the fleet the time, and reads the Events of the few Pods that may hang in a postStart hook. A watch on the
    /// kubelet's `Started` and `Pulling` Events would cost something for every container in the cluster.
    async fn follow_clock(&self) {
        loop {
            let suspects = self.observer.state().fleet.advance_to(clock::moment(), Self::WORKERS);
            for HookSuspect { uid, key } in suspects {
                let own = ListParams::default().fields(&format!("involvedObject.uid={uid}"));
                let events = self.observer.context.api::<PodEvent>(&key.namespace).list(&own).await;
                let events = events.inspect_err(|error| tracing::debug!(workload = %key, %error, "cannot read Events"));
                self.observer.state().fleet.check_hook(uid, &events.map(|list| list.items).unwrap_or_default());
            }
            sleep(CLOCK_TICK).await;
        }
    }
}
