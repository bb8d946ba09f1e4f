//! Rules about waiting for a worker's task.

use lifecycle_plan::{Action, HookKind};

use super::{
    finding::Findings,
    view::{Container, PodView},
};
use crate::{
    api::Rule,
    base::names,
    k8s::pod::{self, ProbeKind, shell::basename},
    stored::busy,
};

/// A restart that waits for longer than this is worth a warning.
const LONG_SECONDS: u32 = 120;

pub fn check(pod: &PodView, findings: &mut Findings) {
    let sources = busy::sources(pod::annotation(pod.subject.pod, names::BUSY_SOURCES));
    for container in pod.long_running() {
        let plan = container.hook(HookKind::PreStop).and_then(|hook| hook.plan.as_ref());
        let steps = plan.map_or(&[][..], |plan| &plan.steps);
        let wait = steps.iter().position(|step| matches!(step.action, Action::WaitUntilIdle(_)));
        let may_stop_fetching = |action: &Action| {
            matches!(action, Action::Signal { .. } | Action::Exec { .. } | Action::HttpGet(_) | Action::HttpPost(_))
        };
        if wait.is_some_and(|at| !steps[..at].iter().any(|step| may_stop_fetching(&step.action)))
            && let Some((worker, fix)) = worker(container)
        {
            let message = format!("{worker} keeps taking tasks while waitUntilIdle holds back its SIGTERM; {fix}");
            findings.add(Rule::IdleWaitTakesMoreWork, container, "/lifecycle/preStop", message);
        }
        if let Some(probe) =
            ProbeKind::Liveness.of(container.json).filter(|_| wait.is_some() || sources.contains_key(container.name))
        {
            let seconds = pod::seconds(&probe["terminationGracePeriodSeconds"]);
            if seconds.is_none() && pod.grace_seconds() > LONG_SECONDS {
                let message = format!(
                    "a worker that hangs in a task is restarted only {}s after its liveness probe fails, because that \
                     restart waits for the task too; set terminationGracePeriodSeconds on the liveness probe",
                    pod.grace_seconds()
                );
                findings.add(Rule::LivenessWaitsForTask, container, "/livenessProbe", message);
            }
        }
    }
}

/// A worker that is known to take tasks until it gets a signal, and what to do for it.
fn worker(container: &Container) -> Option<(&'static str, &'static str)> {
    const FINISHES: &str =
        "it finishes its task after SIGTERM by itself, so remove the step, and set termination.shutdownSeconds";
    let argv = pod::argv(container.json);
    let words: Vec<_> = argv.iter().flat_map(|word| word.split_whitespace()).map(basename).collect();
    let runs = |program| words.iter().skip_while(|word| **word != program).any(|word| *word == "worker");
    if runs("celery") {
        Some(("Celery", FINISHES))
    } else if runs("rq") || words.contains(&"rqworker") {
        Some(("RQ", FINISHES))
    } else {
        words.contains(&"sidekiq").then_some(("Sidekiq", "put the step signal: {name: SIGTSTP} before it"))
    }
}
