//! Writes the reports that have changed, in rounds, and publishes their Events.

use std::{
    collections::HashSet,
    sync::Arc,
    time::{Duration, Instant},
};

use futures::{StreamExt, stream};
use kube::ResourceExt;

use super::{
    CONCURRENCY, Observer, evictions,
    requests::{Outcome, Reports},
};
use crate::{
    reports::observe::{Draft, Work, Written},
    shared::{
        WorkloadKey, events,
        events::EventType,
        restarts::{DeploymentState, Progress, Restarter, SlowStart},
    },
};

/// The pause between rounds, and so the least time between two writes of one report.
const ROUND: Duration = Duration::from_secs(2);
/// Failed writes are tried again, and unused memory is freed, once in this many rounds.
const SLOW_ROUNDS: u32 = 5;

/// What became of one workload in a round.
struct Turn {
    key: Arc<WorkloadKey>,
    succeeded: bool,
    deployment: Option<DeploymentState>,
    slow_start: Option<SlowStart>,
}

pub async fn run(observer: &Observer, mut restarter: impl Restarter) {
    let mut failed = HashSet::new();
    let mut obstacles = evictions::Known::default();
    for round in (0..SLOW_ROUNDS).cycle() {
        let is_slow = round == 0;
        for (key, migration) in observer.context.caches.awaited_migrations.take_changes() {
            observer.state().fleet.set_awaited_migration(key, migration);
        }
        count_withheld(observer);
        follow_evictions(observer, &mut obstacles);
        for (key, counts) in observer.context.caches.boosts.take() {
            observer.state().fleet.count_boosts(&key, counts);
        }
        let mut due = observer.current_state().fleet.take_changed();
        if is_slow {
            due.extend(failed.drain());
        }
        let mut turns = stream::iter(due).map(|key| take_turn(observer, key)).buffer_unordered(CONCURRENCY);
        while let Some(Turn { key, succeeded, deployment, slow_start }) = turns.next().await {
            restarter.update(&key, deployment, succeeded);
            restarter.update_slow_start(&key, slow_start.filter(|_| succeeded));
            if !succeeded {
                failed.insert(key);
            }
        }
        if observer.context.rollouts {
            store(observer, restarter.advance(is_slow).await);
        }
        if is_slow {
            sweep(observer);
        }
        tokio::time::sleep(ROUND).await;
    }
}

fn count_withheld(observer: &Observer) {
    for ((key, cause), count) in observer.context.caches.withheld_restarts.take() {
        let mut state = observer.state();
        if let Some(key) = state.fleet.count_withheld(&key, cause, count) {
            state.metrics.count_withheld(&key, cause, count);
        }
    }
}

fn follow_evictions(observer: &Observer, obstacles: &mut evictions::Known) {
    let changed = observer.obstacles.changes(&observer.context, obstacles);
    let fleet = &mut observer.current_state().fleet;
    if changed.as_ref().is_none_or(|namespaces| !namespaces.is_empty()) {
        fleet.inspect_evictions_again(|namespace| changed.as_ref().is_none_or(|changed| changed.contains(namespace)));
    }
    for (key, outcome) in observer.context.caches.replacements.take() {
        fleet.count_replacement(&key, outcome);
    }
}

fn store(observer: &Observer, Progress { records, budget_restarts, halted }: Progress) {
    let mut state = observer.state();
    for (key, record) in records {
        state.fleet.set_rollout(&key, record);
    }
    for (key, record) in budget_restarts {
        state.fleet.set_budget_restart(&key, record);
    }
    state.policies_outdated |= state.halted != halted;
    state.halted = halted;
}

fn sweep(observer: &Observer) {
    let (caches, mut state) = (&observer.context.caches, observer.state());
    let policies = caches.policies();
    state.metrics.sweep(Instant::now());
    state
        .metrics
        .keep_namespaces(|name| caches.namespaces.get("", name).is_some() && policies.reaching(name).next().is_some());
    state.fleet.sweep();
}

async fn take_turn(observer: &Observer, key: Arc<WorkloadKey>) -> Turn {
    let work = observer.current_state().fleet.work(&key);
    let reports = Reports::new(&observer.context, &key);
    let mut slow_start = None;
    let (succeeded, deployment) = match work {
        None => {
            observer.state().metrics.forget(&key);
            (true, None)
        }
        Some(Work::Retire) => {
            let retired = observer.context.reconcile("report", &key, reports.retire()).await;
            let mut state = observer.state();
            state.policies_outdated = true;
            (retired.map(|()| state.fleet.report_gone(&key)).is_some(), None)
        }
        Some(Work::Write(mut draft)) => {
            slow_start = draft.slow_start.take();
            observer.state().metrics.set_workload(&key, &draft.status);
            (draft.is_idle() || write(observer, &key, &reports, &draft).await, draft.standing)
        }
    };
    Turn { key, succeeded, deployment, slow_start }
}

async fn write(observer: &Observer, key: &Arc<WorkloadKey>, reports: &Reports<'_>, draft: &Draft) -> bool {
    let outcome = observer.context.reconcile("report", key, Box::pin(reports.write(draft))).await;
    let mut workload = None;
    match &outcome {
        Some(Outcome::Written(report)) => {
            observer.state().fleet.report_written(key, Written::of(report));
            let has_news = observer.state().fleet.report_inspected(key, report);
            observer.state().policies_outdated |= has_news;
            workload = report.owner_references().first().map(|owner| events::reference(owner, &key.namespace));
            let skipped = report.status.as_ref().map(|status| status.skipped.join("; ")).unwrap_or_default();
            if let Some(workload) = workload.clone().filter(|_| draft.inspect.is_some() && !skipped.is_empty()) {
                let note = format!("Some parts of the policies could not be applied: {skipped}");
                observer.context.events.publish(workload, EventType::Warning, "PartlyApplied", &note);
            }
        }
        Some(Outcome::Deleted) => observer.state().fleet.report_gone(key),
        Some(Outcome::NoWorkload) => {}
        None => {
            observer.state().fleet.return_notices(key, &draft.notices);
            return false;
        }
    }
    for notice in &draft.notices {
        if let Some(regarding) = workload.as_ref().or(notice.pod.as_ref()) {
            observer.context.events.publish(regarding.clone(), EventType::Warning, &notice.reason, &notice.message);
        }
    }
    matches!(outcome, Some(Outcome::Written(_) | Outcome::NoWorkload))
}
