//! Runs the steps of `restarts.before`. No result of theirs changes the probe's.

use std::{cell::Cell, time::Duration};

use lifecycle_plan::{Action, OnFailure, ProbePlan, SIGNAL_SECONDS, Step};

use super::{
    chain::ChainStep,
    context::Context,
    progress::{Outcome, Progress},
};
use crate::{deadline::Deadline, log::Log, processes::Process, termination};

const NAME: &str = "before";
/// For the time between the steps, so that the last one is not cut short.
const SLACK: Duration = Duration::from_secs(2);

pub async fn run(plan: &ProbePlan, steps: &[Step], log: &Log, main: Option<Process>) {
    let cap = Deadline::after_seconds(Some(plan.before_seconds())).extended(SLACK);
    // Only `runs: OncePerPod` needs it, so the steps run without it too.
    let mut progress = cap.limit(Progress::open(NAME, None, || ())).await.and_then(Result::ok).unwrap_or_default();
    let message = termination::Message::at(plan.restarts.as_ref().and_then(|it| it.termination_log.as_deref()));
    for (position, planned) in steps.iter().enumerate() {
        let step = ChainStep::of(NAME, planned);
        let context = Context {
            log,
            label: &step.label,
            deadline: cap,
            message: &message,
            main,
            host_pid: plan.host_pid,
            stop_request: &Cell::new(None),
        };
        if step.once_per_pod.is_some_and(|name| progress.has_succeeded_in_pod(name)) {
            context.say("skipped: it has already succeeded in this Pod");
            continue;
        }
        let outcome = step.run(&context).await;
        match (&outcome, &planned.action) {
            (Outcome::Failed(_), _) if step.on_failure == OnFailure::Fail => return,
            (Outcome::Succeeded, Action::Signal { .. }) => {
                cap.pause(Duration::from_secs(SIGNAL_SECONDS.into())).await;
            }
            _ => {}
        }
        let _ = progress.record(position, step.once_per_pod, outcome);
    }
}
