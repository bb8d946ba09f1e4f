//! What reports and Events say: the cause, then the fix.

use lifecycle_engine::{
    api::report::{AwaitedMigration, AwaitedState, BudgetRestart, Incident, PodReason},
    k8s::{
        pod::Role,
        workload::{Workload, owner::is_object_name},
    },
};

use super::{
    setup::Setup,
    transition::{Cause, Change, Hook, Transition},
};
use crate::controllers::mail::WithheldBy;

/// Describes the transition, if users should know about it.
pub fn incident(pod: &str, transition: &Transition) -> Option<Incident> {
    incident_in(pod, transition, Setup::default)
}

/// The same, with advice that fits the container's `setup`, which is looked up only for an incident.
pub(super) fn incident_in(pod: &str, transition: &Transition, setup: impl FnOnce() -> Setup) -> Option<Incident> {
    let is_init = transition.container.as_ref().is_some_and(|container| container.role == Role::Init);
    let container = transition.container.as_ref().map(|container| &*container.name);
    let subject = container.map_or_else(|| format!("Pod {pod}"), |name| format!("Container {name} of Pod {pod}"));
    let (reason, account) = match &transition.change {
        Change::KilledAtDeadline { grace, after_sigterm } => (
            "KilledAtDeadline",
            format!(
                "was killed at the end of its {grace} s grace period. {}",
                if is_init {
                    "Make its command exit on SIGTERM.".to_owned()
                } else {
                    after_kill(*grace, *after_sigterm, setup())
                }
            ),
        ),
        Change::DrainTimedOut { detail } => (
            "DrainTimedOut",
            format!(
                "reported: {detail}. If requests need more time, raise the timeoutSeconds of the step or the relay. If clients keep \
                 their connections open, use the relay, or make the app close them after a markStopping step."
            ),
        ),
        Change::Restarted { budget: Some(budget), .. } => (
            "StartCutShort",
            format!(
                "was restarted by a probe, because it did not finish starting in {budget} s. {}",
                after_cut_start(*budget, setup())
            ),
        ),
        Change::Restarted { cause: Cause::LivenessProbe, .. } => (
            "LivenessRestart",
            if setup().checks_memory {
                "was restarted by its liveness probe, which checks its memory. The Pod's Unhealthy Event has the figures."
            } else {
                "was restarted by its liveness probe. If it was just busy, raise the probe's timeoutSeconds or \
                 failureThreshold."
            }
            .to_owned(),
        ),
        Change::Restarted { cause: Cause::OutOfMemory, .. } => (
            "OutOfMemory",
            "ran out of memory and was restarted. Raise its memory limit, or reduce its memory use.".to_owned(),
        ),
        Change::CrashLooping => {
            ("CrashLooping", format!("is in CrashLoopBackOff. For details, run: kubectl lifecycle explain {pod}"))
        }
        Change::HookFailed { hook, detail } => (
            match hook {
                Hook::PostStart => "PostStartFailed",
                Hook::PreStop => "PreStopFailed",
                Hook::Init => "InitFailed",
            },
            match detail {
                Some(detail) => {
                    format!("reported: {}. The step's output is in the container's log.", detail.trim_end_matches('.'))
                }
                None if setup().agent_runs(*hook) => format!(
                    "had a failed {} hook, and the agent reported no failed step. The container may have exited \
                     while the hook ran. Check the container's log.",
                    hook.as_str()
                ),
                None => format!(
                    "had a failed {0} hook. The kubelet does not keep the hook's output. To get the output in the \
                     container's log, set {0}.timeoutSeconds in a policy, so that the agent runs the hook.",
                    hook.as_str()
                ),
            },
        ),
        Change::TaskCutShort => (
            "TaskCutShort",
            "was still busy when its time to stop ran out. If tasks take longer, raise the timeoutSeconds of \
             waitUntilIdle, or termination.shutdownSeconds. If an eviction has shortened the grace period, set \
             busy.holdEvictionSeconds."
                .to_owned(),
        ),
        Change::NodeLost => (
            "NodeLost",
            "is on a node that stopped reporting its status, so its hooks may never run. Check the node.".to_owned(),
        ),
        Change::Reached { .. } | Change::CameUp { .. } | Change::Restarted { .. } => return None,
    };
    Some(Incident {
        time: transition.at.into(),
        reason: reason.to_owned(),
        container: container.map(str::to_owned),
        message: format!("{subject} {account}"),
    })
}

fn after_kill(grace: u32, after_sigterm: u32, setup: Setup) -> String {
    let field = if setup.max_grace_period.is_some_and(|limit| limit <= grace) {
        "maxGracePeriodSeconds"
    } else {
        "shutdownSeconds"
    };
    let first = if after_sigterm == 0 {
        "It may have been sent SIGTERM late. Check how long its preStop hook and the Pod's other containers take"
    } else {
        "Make its main process exit on SIGTERM (if a shell starts the app, use exec)"
    };
    format!("{first}, or give it more time with termination.{field}.")
}

fn after_cut_start(budget: u32, setup: Setup) -> String {
    match setup.learns_up_to {
        None => "If it just needs more time, raise probes.startupBudgetSeconds or set probes.learn.mode to Apply."
            .to_owned(),
        Some(limit) if limit <= budget => {
            format!("Learning gives at most {limit} s. If it just needs more time, raise probes.learn.maxSeconds.")
        }
        Some(_) if setup.restarts_when_killed => format!(
            "New Pods get a longer budget, which has been learned from this. If the Pod still does not start, the \
             operator restarts the Deployment, at most {} times in a row.",
            BudgetRestart::LIMIT
        ),
        Some(_) => "New Pods get a longer budget, which has been learned from this. A Pod's probes cannot change, so \
                    replace this Pod if it does not start. For a Deployment, probes.learn.restartWhenKilled does that."
            .to_owned(),
    }
}

pub(super) fn withheld(cause: WithheldBy) -> &'static str {
    match cause {
        WithheldBy::MaxConcurrent => {
            "The liveness probe fails on several Pods at once, so they restart in waves (restarts.maxConcurrent). Look \
             for a cause that they share, such as a dependency or high load."
        }
        WithheldBy::UnlessDown => {
            "A liveness probe fails, but its container is not restarted, because a check in restarts.unlessDown fails \
             too. The container's log names the check."
        }
    }
}

/// "1 Pod is" or "3 Pods are".
pub fn pods_are(count: u32) -> String {
    if count == 1 { "1 Pod is".to_owned() } else { format!("{count} Pods are") }
}

/// `what` follows "2 Pods are", and `pod` is one of them.
pub fn to_explain(count: u32, what: &str, namespace: &str, pod: &str) -> String {
    format!("{} {what}. For details, run: kubectl lifecycle explain -n {namespace} {pod}", pods_are(count))
}

/// Follows "2 Pods are".
pub fn stuck(reason: PodReason) -> &'static str {
    match reason {
        PodReason::Restarting => "in a crash loop",
        PodReason::PostStartHook => "in a postStart hook that has not ended",
        PodReason::ImagePull => "unable to pull an image",
        PodReason::ContainerConfig => "unable to create a container",
        PodReason::Unscheduled => "waiting for a node",
        PodReason::Dependency => "waiting for a dependency in init.waitFor",
        PodReason::InitContainer => "waiting for an init container to end",
        PodReason::ContainerCreating => "waiting for a container to be created",
        PodReason::StartupProbe => "not passing a startup probe",
        PodReason::ReadinessProbe => "not passing a readiness probe",
    }
}

/// How to replace a workload's stale Pods, of which `pod` is one.
pub fn how_to_replace(namespace: &str, workload: &Workload, pod: &str) -> String {
    match workload.kind.as_str() {
        kind @ ("Deployment" | "StatefulSet" | "DaemonSet") if is_object_name(&workload.name) => {
            format!("Run: kubectl rollout restart -n {namespace} {}/{}", kind.to_lowercase(), workload.name)
        }
        "Job" | "CronJob" => "The next run gets the current policies.".to_owned(),
        "Pod" => format!(
            "Delete the Pod, then create it again from its manifest. To delete it, run: kubectl delete pod -n \
             {namespace} {pod}"
        ),
        _ => format!("Replace them one at a time, starting with: kubectl delete pod -n {namespace} {pod}"),
    }
}

/// Follows "2 Pods are".
pub fn waiting_for(AwaitedMigration { state, step, job, .. }: &AwaitedMigration) -> String {
    let state = match state {
        AwaitedState::Migrating => "is running",
        AwaitedState::MigrationBlocked => "cannot start",
        AwaitedState::MigrationFailed => "has failed",
    };
    let which = if job.is_empty() { "which".to_owned() } else { format!("whose Job {job}") };
    format!("waiting for the migration {step}, {which} {state}")
}

/// For a step that no Pod waits for.
pub fn step_in_trouble(
    key: &crate::cluster::WorkloadKey,
    AwaitedMigration { state, step, .. }: &AwaitedMigration,
) -> Option<String> {
    let state = match state {
        AwaitedState::Migrating => return None,
        AwaitedState::MigrationBlocked => "cannot start",
        AwaitedState::MigrationFailed => "has failed",
    };
    let (namespace, report) = (&key.namespace, key.workload.report_name());
    Some(format!(
        "The step {step} {state}. For the cause, run: kubectl -n {namespace} describe lifecyclereport {report}"
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_odd_owner_name_stays_out_of_the_command() {
        let advice = |name| how_to_replace("shop", &Workload::new("StatefulSet", name), "db-0");
        assert_eq!(advice("db"), "Run: kubectl rollout restart -n shop statefulset/db");
        assert!(advice("db; true").ends_with("kubectl delete pod -n shop db-0"));
    }
}
