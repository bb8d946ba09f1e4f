//! What reports and Events say: the cause, then the fix.

use lifecycle_engine::{
    api::report::Incident,
    workload::{Workload, owner::is_object_name},
};

use super::{Cause, Change, Hook, Transition};

/// Describes the transition, if users should know about it.
pub fn incident(pod: &str, transition: &Transition) -> Option<Incident> {
    let container = transition.container.as_ref().map(|container| &*container.name);
    let subject = container.map_or_else(|| format!("Pod {pod}"), |name| format!("Container {name} of Pod {pod}"));
    let (reason, account) = match &transition.change {
        Change::KilledAtDeadline { grace, .. } => (
            "KilledAtDeadline",
            format!(
                "was killed at the end of its {grace} s grace period. Make its main process exit on SIGTERM, or give \
                 it more time with termination.shutdownSeconds."
            ),
        ),
        Change::Restarted { budget: Some(budget), .. } => (
            "StartCutShort",
            format!(
                "was restarted by a probe, because it did not finish starting in {budget} s. If it just needs more \
                 time, raise probes.startupBudgetSeconds or set probes.learn.mode to Apply."
            ),
        ),
        Change::Restarted { cause: Cause::LivenessProbe, .. } => (
            "LivenessRestart",
            "was restarted by its liveness probe. If it was just busy, raise the probe's timeoutSeconds or \
             failureThreshold."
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
                None => format!(
                    "had a failed {0} hook. The kubelet does not keep the hook's output. To get the output in the \
                     container's log, set {0}.timeoutSeconds in a policy, so that the agent runs the hook.",
                    hook.as_str()
                ),
            },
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

/// "1 Pod is" or "3 Pods are".
pub fn pods_are(count: u32) -> String {
    if count == 1 { "1 Pod is".to_owned() } else { format!("{count} Pods are") }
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
