//! The verdict on a run. This is also the output of `-o json`.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail};
use lifecycle_engine::api::load::{Client, FailureKind, Millis, RequestCounts, Statuses};
use serde::Serialize;

use super::{
    chart,
    diagnose::{self, Cause, DiagnosedFailure},
    fixes::{self, Advice},
    history::{PodHistory, SECOND},
    recording::{Run, check_pace},
    target::Target,
};
use crate::terminal::{Line, count};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    verdict: Verdict,
    pub workload: String,
    pub url: String,
    pub seconds: Millis,
    pub new: Requests,
    pub kept_alive: Requests,
    /// Requests that the client could not send in time.
    missed: u64,
    pub causes: Vec<Explained>,
    pub notes: Vec<String>,
    #[serde(skip)]
    pub chart: Vec<Line>,
}

#[derive(Serialize)]
enum Verdict {
    Passed,
    Failed,
}

#[derive(Serialize)]
pub struct Requests {
    #[serde(flatten)]
    pub tally: RequestCounts,
    pub kinds: BTreeMap<FailureKind, u64>,
}

#[derive(Serialize)]
pub struct Explained {
    pub cause: Cause,
    pub failed: u64,
    pub pods: BTreeSet<String>,
    pub why: String,
    pub fix: String,
    pub policy: Option<String>,
}

impl Summary {
    pub fn of(run: &Run, target: &Target) -> Result<Self> {
        let Run { first, last, failures, histories, .. } = run;
        let requests = |client, first: RequestCounts, last: RequestCounts| {
            let of_kind = |kind| failures.iter().filter(move |it| (it.client, it.kind) == (client, kind));
            Requests {
                tally: RequestCounts { sent: last.sent - first.sent, failed: last.failed - first.failed },
                kinds: FailureKind::ALL.map(|kind| (kind, of_kind(kind).map(|it| it.count).sum())).into(),
            }
        };
        let failed = last.total().failed - first.total().failed;
        // A failure stands whatever else went wrong, but a pass needs a whole run.
        if failed == 0 {
            check_pace(first, last, target.plan.rate)?;
            if let Some(why) = &run.unfinished {
                bail!("no request has failed, but the rollout did not finish: {why}");
            }
        }
        let placed = if target.is_behind_proxy {
            diagnose::place_behind_proxy(failures, &histories.all)
        } else {
            diagnose::place(failures, &histories.all, target.service.headless)
        };
        Ok(Self {
            verdict: if failed == 0 { Verdict::Passed } else { Verdict::Failed },
            workload: target.workload.to_string(),
            url: target.url(),
            seconds: (last.at - first.at) / SECOND,
            new: requests(Client::New, first.new, last.new),
            kept_alive: requests(Client::KeptAlive, first.kept_alive, last.kept_alive),
            missed: last.missed - first.missed,
            causes: explain(&placed, failed, run, target),
            notes: notes(run, &placed, target),
            chart: chart::draw(run),
        })
    }
}

fn explain(placed: &[DiagnosedFailure], failed: u64, run: &Run, target: &Target) -> Vec<Explained> {
    let mut by_cause = BTreeMap::<Cause, (u64, Vec<DiagnosedFailure>)>::new();
    for it in placed {
        let (count, all) = by_cause.entry(it.cause).or_default();
        *count += it.failure.count;
        all.push(*it);
    }
    // The kubelet may have rotated the log while the plugin was not connected.
    let untold = failed.saturating_sub(by_cause.values().map(|(count, _)| count).sum());
    if untold > 0 {
        by_cause.entry(Cause::Unknown).or_default().0 += untold;
    }
    let explained = by_cause.into_iter().map(|(cause, (failed, placed))| {
        let Advice { why, fix, policy } = fixes::advise(cause, &placed, target, run.last.slowest);
        let pods = placed.iter().filter_map(|it| Some(it.pod?.name.clone())).collect();
        Explained { cause, failed, pods, why, fix, policy }
    });
    let mut explained: Vec<_> = explained.collect();
    explained.sort_by_key(|it| std::cmp::Reverse(it.failed));
    explained
}

fn notes(run: &Run, placed: &[DiagnosedFailure], target: &Target) -> Vec<String> {
    let own = || run.histories.all.iter().filter(|history| history.is_own);
    let old = || own().filter(|history| history.seen <= run.disrupted && history.deleted > Some(run.disrupted));
    let new = || own().filter(|history| history.seen > run.disrupted);
    let mut notes = Vec::from_iter(run.unfinished.as_ref().map(|why| format!("The rollout did not finish: {why}")));
    if new().next_back().is_some_and(|newest| old().any(|old| old.setup.stamp != newest.setup.stamp)) {
        notes.push(
            "The old Pods were created before the policies last changed, so this run does not show how Pods stop \
             under the current policies. Run verify again."
                .to_owned(),
        );
    }
    let killed = old().filter(|history| history.was_killed).count();
    if killed > 0 && placed.iter().all(|it| it.cause != Cause::KilledAtDeadline) {
        notes.push(format!(
            "{} got SIGKILL at the end of the grace period. No request was running then, but the app may ignore SIGTERM.",
            count(killed, "old Pod")
        ));
    }
    if let Some(PodHistory { name, .. }) = new().find(|history| history.restarts > 0) {
        notes.push(format!("A container of the new Pod {name} was restarted. Run: kubectl lifecycle explain {name}"));
    }
    if let Some(status) =
        run.last.unexpected_status.filter(|_| placed.iter().any(|it| it.failure.kind == FailureKind::Status))
    {
        notes.push(format!("Some answers had a status that was not expected. The latest was {status}."));
    }
    if let Some(status) =
        run.last.status.filter(|status| *status >= 300 && target.plan.expected == [Statuses::AsBaseline])
    {
        notes.push(format!(
            "The answers were redirects, with status {status}. If a proxy or a login check sent them, this run says little \
             about the app's real requests."
        ));
    }
    if let Some(setting) = target.spread.bypassed {
        let service = &target.service.name;
        notes.push(format!(
            "The requests went through a copy of Service {service} without its {setting}, to reach every Pod."
        ));
    }
    let others = run.histories.all.iter().filter(|history| !history.is_own && !history.ready.is_empty()).count();
    if others > 0 {
        let (service, others) = (&target.service.name, count(others, "Pod"));
        notes.push(format!("Service {service} also sent requests to {others} outside this workload."));
    }
    if run.last.missed > run.first.missed {
        let missed = run.last.missed - run.first.missed;
        notes.push(format!("The client could not keep up, and did not send {missed} of its requests. Lower --rate."));
    }
    notes
}
