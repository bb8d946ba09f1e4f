//! Brings one workload's report up to date, and publishes its Events.

use std::sync::Arc;

use kube::ResourceExt;

use super::{
    decide::{Draft, Work, Written},
    requests::{Outcome, Requests},
    view::Observer,
};
use crate::{
    cluster::WorkloadKey,
    controllers::{mail::Drafted, restarts::RestartNeed, roster::Sighting},
    runtime::{
        events::{self, EventType, Notice},
        writer::WriteError,
    },
};

pub async fn update(observer: &Observer, key: &Arc<WorkloadKey>) -> anyhow::Result<()> {
    let (work, as_of) = {
        let mut state = observer.current_state();
        (state.fleet.work(key), state.mail_read)
    };
    let (requests, mut need) = (Requests::new(&observer.context, key), RestartNeed::default());
    let mut roster = None;
    let result = match work {
        None => {
            observer.state().metrics.forget(key);
            Ok(())
        }
        Some(Work::Retire) => requests.retire().await.map(|()| {
            let mut state = observer.state();
            state.policies_outdated = true;
            state.fleet.report_gone(key);
        }),
        Some(Work::Write(mut draft)) => {
            (need.stale, need.slow_start) = (draft.stale.take(), draft.slow_start.take());
            roster = draft.roster.take().map(Arc::new);
            observer.state().metrics.set_workload(key, &draft.status);
            if draft.is_idle() { Ok(()) } else { write(observer, key, &requests, &draft).await }
        }
    };
    observer.context.mail.to_gates.send(Sighting::Workload(key.clone(), roster));
    need.is_stored = result.is_ok();
    if observer.context.rollouts && key.workload.kind == "Deployment" {
        observer.context.mail.to_rollouts.send(Drafted::Deployment { key: key.clone(), need: Box::new(need), as_of });
    }
    observer.state().undrafted.iter_mut().for_each(|undrafted| _ = undrafted.remove(key));
    result
}

async fn write(
    observer: &Observer,
    key: &Arc<WorkloadKey>,
    requests: &Requests<'_>,
    draft: &Draft,
) -> anyhow::Result<()> {
    let outcome = requests.write(draft).await;
    let outcome = outcome.inspect_err(|_| observer.state().fleet.return_notices(key, &draft.notices))?;
    let (events, mut workload) = (&observer.context.events, None);
    match &outcome {
        Outcome::Written(report) => {
            let state = &mut *observer.state();
            state.fleet.report_written(key, Written::of(report));
            state.policies_outdated |= state.fleet.report_inspected(key, report);
            workload = report.owner_references().first().map(|owner| events::reference(owner, &key.namespace));
            let skipped = report.status.as_ref().map(|status| status.skipped.join("; ")).unwrap_or_default();
            if let Some(workload) = workload.clone().filter(|_| draft.inspect.is_some() && !skipped.is_empty()) {
                let note = format!("Some parts of the policies could not be applied: {skipped}");
                events.publish(workload, &Notice::warning("PartlyApplied", note));
            }
        }
        Outcome::Deleted => observer.state().fleet.report_gone(key),
        Outcome::NoWorkload => {}
    }
    for notice in &draft.notices {
        if let Some(regarding) = workload.as_ref().or(notice.pod.as_ref()) {
            events.publish_as(regarding.clone(), EventType::Warning, &notice.reason, &notice.message);
        }
    }
    if matches!(outcome, Outcome::Deleted) { Err(WriteError::Gone.into()) } else { Ok(()) }
}
