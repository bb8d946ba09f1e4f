//! How far a workload's rollout has come, by the status that its controller writes.

use serde_json::Value;

use crate::k8s::pod::items;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Progress {
    Done,
    /// With what is missing.
    Waiting(String),
    /// Its controller has given up, for this reason.
    Stalled(String),
}

/// Whether the status is about this generation. Argo Rollouts writes the number as text.
pub fn is_observed(generation: i64, status: &Value) -> bool {
    let observed = &status["observedGeneration"];
    observed.as_i64().or_else(|| observed.as_str()?.parse().ok()) >= Some(generation)
}

/// Whether a new template replaces no Pod for now.
pub fn is_paused(spec: &Value) -> bool {
    let partition = spec["updateStrategy"]["rollingUpdate"]["partition"].as_u64().unwrap_or(0);
    spec["paused"] == true
        || spec["updateStrategy"]["type"] == "OnDelete"
        || (partition > 0 && partition >= spec["replicas"].as_u64().unwrap_or(1))
}

/// Any kind that is not named here is read like a Deployment.
pub fn progress(kind: &str, generation: i64, spec: &Value, status: &Value) -> Progress {
    if !is_observed(generation, status) {
        return Progress::Waiting("its controller has not seen the change yet".to_owned());
    }
    let count = |field: &str| status[field].as_u64().unwrap_or(0);
    let replicas = spec["replicas"].as_u64().unwrap_or(1);
    let (wanted, updated, present, available) = match kind {
        "DaemonSet" => {
            let wanted = count("desiredNumberScheduled");
            (wanted, count("updatedNumberScheduled"), wanted, count("numberAvailable"))
        }
        "StatefulSet" => {
            let kept = spec["updateStrategy"]["rollingUpdate"]["partition"].as_u64().unwrap_or(0);
            (replicas, count("updatedReplicas") + kept, count("replicas"), count("availableReplicas"))
        }
        "ReplicaSet" => (replicas, count("replicas"), count("replicas"), count("availableReplicas")),
        _ => (replicas, count("updatedReplicas"), count("replicas"), count("availableReplicas")),
    };
    let missing = if updated < wanted {
        format!("{updated} of {wanted} Pods are updated")
    } else if present > wanted {
        format!("{} of {present} Pods are old", present - wanted)
    } else if available < wanted {
        format!("{available} of {wanted} Pods are available")
    } else if let Some(phase) = status["phase"].as_str().filter(|phase| *phase != "Healthy") {
        format!("it is {phase}")
    } else {
        return Progress::Done;
    };
    let gave_up = items(&status["conditions"]).iter().find(|it| it["reason"] == "ProgressDeadlineExceeded");
    match gave_up.or(Some(status).filter(|it| it["phase"] == "Degraded")) {
        Some(cause) => Progress::Stalled(cause["message"].as_str().map_or(missing, str::to_owned)),
        None if is_paused(spec) => Progress::Waiting(format!("{missing}, and the rollout is paused")),
        None => Progress::Waiting(missing),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::yaml;

    #[test]
    fn a_rollout_is_done_when_every_pod_is_new_and_available() {
        let all = "updatedReplicas: 2, replicas: 2, availableReplicas: 2";
        let stalled = "conditions: [{reason: ProgressDeadlineExceeded, message: late}]";
        for (kind, spec, status, expected) in [
            ("Deployment", "", all, "Done"),
            ("Deployment", "", "updatedReplicas: 1, replicas: 3", "1 of 2 Pods are updated"),
            ("Deployment", "", "updatedReplicas: 2, replicas: 3, availableReplicas: 3", "1 of 3 Pods are old"),
            ("Deployment", "", "updatedReplicas: 2, replicas: 2", "0 of 2 Pods are available"),
            ("Deployment", "paused: true", "replicas: 2", "the rollout is paused"),
            ("Deployment", "", stalled, "Stalled(\"late\")"),
            ("StatefulSet", "", "updatedReplicas: 1, replicas: 2, availableReplicas: 2", "1 of 2 Pods are updated"),
            (
                "StatefulSet",
                "updateStrategy: {rollingUpdate: {partition: 1}}",
                "updatedReplicas: 1, replicas: 2, availableReplicas: 2",
                "Done",
            ),
            ("DaemonSet", "", "desiredNumberScheduled: 3, updatedNumberScheduled: 3", "0 of 3 Pods are available"),
            ("Rollout", "", &format!("{all}, phase: Paused"), "it is Paused"),
            ("Rollout", "", "phase: Degraded, message: aborted", "Stalled(\"aborted\")"),
        ] {
            let (spec, status) = (format!("{{replicas: 2, {spec}}}"), format!("{{observedGeneration: 4, {status}}}"));
            let found = |generation| format!("{:?}", progress(kind, generation, &yaml(&spec), &yaml(&status)));
            assert!(found(4).contains(expected), "{kind} {status}: {}", found(4));
            assert!(found(5).contains("has not seen the change"));
        }
        assert!(is_observed(4, &yaml("observedGeneration: '4'")));
    }
}
