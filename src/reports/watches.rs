//! The watches that feed the fleet.

use std::{collections::HashSet, pin::pin};

use futures::{StreamExt, stream};
use kube::{Api, runtime::watcher::Event};
use lifecycle_engine::api::LifecycleReport;
use tokio::sync::SetOnce;

use super::{Observer, now};
use crate::{
    reports::observe::{Hint, SlimEvent, SlimPod, Source, Uid},
    shared::{
        WorkloadKey,
        cache::{events, paged},
        raw::Raw,
    },
};

/// Restores the reports from the first list. From then on they are ours to write, and only a deletion is news.
pub async fn reports(observer: &Observer, first_list: &SetOnce<()>) {
    let api = Api::<Raw<LifecycleReport>>::all(observer.context.client.clone());
    let mut events = pin!(events(api, paged()));
    let mut listed = HashSet::new();
    while let Some(event) = events.next().await {
        let mut state = observer.state();
        // A deleted workload may have been the last one that a policy matched.
        state.policies_outdated |= matches!(event, Event::Delete(_));
        let fleet = &mut state.fleet;
        match event {
            Event::Init => listed.clear(),
            Event::InitApply(stored) if !first_list.initialized() => {
                let (report, unreadable) = LifecycleReport::read(stored.metadata, &stored.spec, stored.status);
                if !unreadable.is_empty() {
                    observer.context.metrics.unreadable_reports.inc();
                    let (workload, parts) = (WorkloadKey::from(&report), unreadable.join(", "));
                    tracing::warn!(%workload, parts, "this version cannot read parts of the report; it keeps the rest");
                }
                fleet.restore(&report);
            }
            Event::InitApply(stored) => _ = listed.insert(Uid::of(&stored.metadata)),
            Event::InitDone if first_list.set(()).is_err() => {
                fleet.rewrite_reports_not_in(&std::mem::take(&mut listed));
            }
            Event::Delete(stored) => fleet.report_deleted(&stored.into()),
            _ => {}
        }
    }
}

pub async fn pods(observer: &Observer, first_list: &SetOnce<()>) {
    let mut events = pin!(events(Api::<SlimPod>::all(observer.context.client.clone()), paged()));
    while let Some(event) = events.next().await {
        let mut state = observer.state();
        state.policies_outdated = true;
        let seen = match event {
            Event::Init => {
                state.fleet.begin_list();
                None
            }
            Event::InitDone => {
                state.fleet.end_list();
                let _ = first_list.set(());
                None
            }
            Event::InitApply(pod) => state.fleet.apply(&pod, Source::Listed),
            Event::Apply(pod) => state.fleet.apply(&pod, Source::Watched(now())),
            Event::Delete(pod) => state.fleet.remove(&pod, now()),
        };
        if let Some(seen) = seen {
            state.metrics.count(&seen);
        }
    }
}

/// The kubelet's Events on kills and hooks. A field selector can name only one reason, so each has its own watch.
pub async fn hints(observer: &Observer) {
    let watches = Hint::REASONS.map(|reason| {
        let config = paged().fields(&format!("reason={reason},involvedObject.kind=Pod"));
        events(Api::<SlimEvent>::all(observer.context.client.clone()), config).boxed()
    });
    let mut events = stream::select_all(watches);
    while let Some(event) = events.next().await {
        if let Event::InitApply(event) | Event::Apply(event) = event
            && let Some(hint) = Hint::of(&event)
        {
            observer.state().fleet.hint(&hint);
        }
    }
}
