//! Where a release stands.

use lifecycle_engine::{
    api::{
        record::MigrationState,
        report::{ReleaseReason, ReleaseStatus},
    },
    base::names,
    k8s::{
        pod,
        status::ContainerStatus,
        workload::progress::{self, Progress},
    },
};
use serde_json::Value;

use super::look::{Look, Rolling};
use crate::{manifest, observed};

/// From the chart's admission policy for migrations.
const GUARD_REFUSAL: &str = "the managed-lifecycle operator did not answer";

/// Each has what to tell the user.
#[derive(Debug)]
pub enum Standing {
    Done(String),
    Waiting(String),
    /// A failure, unless it clears at once.
    Blocked(String, Culprit),
    Failed(String, Culprit),
}

/// Where the evidence of a failure is.
#[derive(Debug)]
pub enum Culprit {
    Job(String),
    Pod(Box<Value>),
    None,
}

impl Standing {
    pub fn message(&self) -> &str {
        let (Self::Done(text) | Self::Waiting(text) | Self::Blocked(text, _) | Self::Failed(text, _)) = self;
        text
    }

    fn rank(&self) -> u8 {
        match self {
            Self::Failed(..) => 0,
            Self::Blocked(..) => 1,
            Self::Waiting(_) => 2,
            Self::Done(_) => 3,
        }
    }
}

/// The worst part decides, and of equal ones the first in the order of a release.
pub fn judge(look: &Look) -> Standing {
    let of_report = |condition| look.release.as_ref().map(|release| of_report(release, condition, &look.own));
    let rollouts = [&look.own].into_iter().chain(&look.followers).map(of_rollout);
    let parts =
        of_report(ReleaseStatus::MIGRATED).into_iter().chain(rollouts).chain(of_report(ReleaseStatus::ROLLED_OUT));
    let unfinished = parts.filter(|part| !matches!(part, Standing::Done(_))).min_by_key(Standing::rank);
    unfinished.unwrap_or_else(|| Standing::Done("The release is complete.".to_owned()))
}

fn of_report(release: &ReleaseStatus, condition: &str, own: &Rolling) -> Standing {
    let (generation, status) = (own.object["metadata"]["generation"].as_i64(), &own.object["status"]);
    let is_current = match release.workload_generation {
        Some(reported) => Some(reported) == generation,
        None => {
            progress::is_observed(generation.unwrap_or(0), status)
                && release.template_hash.as_deref().is_some_and(|hash| status["currentPodHash"] == hash)
        }
    };
    let Some((reason, message)) = release.condition(condition).filter(|_| is_current) else {
        return Standing::Waiting("Waiting for the operator to report on this release.".to_owned());
    };
    let troubled = |state| matches!(state, Some(MigrationState::Failed | MigrationState::Blocked));
    let job = release.steps.iter().flatten().filter(|step| troubled(step.state)).find_map(|step| step.job.clone());
    let (message, culprit) = (message.to_owned(), job.map_or(Culprit::None, Culprit::Job));
    match reason {
        ReleaseReason::Succeeded | ReleaseReason::NotRun => Standing::Done(message),
        ReleaseReason::Failed | ReleaseReason::AfterStepFailed => Standing::Failed(message, culprit),
        ReleaseReason::Blocked | ReleaseReason::AfterStepBlocked => Standing::Blocked(message, culprit),
        // A rollout that has stalled is found in the workload's own status, which may be newer.
        _ => Standing::Waiting(message),
    }
}

fn of_rollout(Rolling { kind, object, new_pods }: &Rolling) -> Standing {
    let (name, status) = (format!("{kind}/{}", manifest::name(object)), &object["status"]);
    let generation = object["metadata"]["generation"].as_i64().unwrap_or(0);
    let missing = match progress::progress(kind, generation, &object["spec"], status) {
        Progress::Done => return Standing::Done(String::new()),
        // The status is still about the last release, and so is the revision that it names.
        Progress::Waiting(what) if !progress::is_observed(generation, status) => {
            return Standing::Waiting(format!("{name}: {what}."));
        }
        Progress::Waiting(what) => Standing::Waiting(format!("{name}: {what}.")),
        // The time at the gate counts towards a Deployment's deadline, and a migration has a deadline of its own.
        Progress::Stalled(why) if new_pods.iter().any(|it| observed::status_of(it).is_gated()) => {
            Standing::Waiting(format!("{name}: {why}"))
        }
        Progress::Stalled(why) => Standing::Blocked(format!("{name}: {why}"), Culprit::None),
    };
    let refusal =
        pod::items(&status["conditions"]).iter().find(|it| it["type"] == "ReplicaFailure" && it["status"] == "True");
    let refusal = refusal.map(|it| {
        let message = format!("{name} cannot create a Pod: {}", observed::text(&it["message"]));
        if is_operator_down(&message) { Standing::Waiting(message) } else { Standing::Blocked(message, Culprit::None) }
    });
    new_pods.iter().filter_map(of_pod).chain(refusal).min_by_key(Standing::rank).unwrap_or(missing)
}

/// The release goes on when the operator is back, so a pipeline must not take it for failed and roll it back.
fn is_operator_down(refusal: &str) -> bool {
    let webhook = refusal.split_once("failed calling webhook \"").and_then(|(_, rest)| rest.split('"').next());
    refusal.contains(GUARD_REFUSAL)
        || webhook.is_some_and(|name| name.strip_suffix(names::GROUP).is_some_and(|it| it.ends_with('.')))
}

/// `None` if the Pod may still start.
fn of_pod(pod: &Value) -> Option<Standing> {
    let status = observed::status_of(pod);
    let message = |container: &ContainerStatus, what: &str| {
        format!("The new Pod {} cannot start: its container {} {what}.", manifest::name(pod), container.name)
    };
    let culprit = || Culprit::Pod(Box::new(pod.clone()));
    let containers = status.init_container_statuses.iter().chain(&status.container_statuses);
    containers.filter(|container| !container.ready && !status.has_ended()).find_map(|container| {
        let is_down = container.state.running.is_none() && container.latest_end().is_some();
        match container.waiting_reason() {
            reason @ ("InvalidImageName" | "ErrImageNeverPull") => {
                Some(Standing::Failed(message(container, &format!("has {reason}")), culprit()))
            }
            // One restart can be a dependency that was late.
            _ if is_down && container.restarts() > 0 => {
                Some(Standing::Failed(message(container, "keeps exiting"), culprit()))
            }
            "ErrImagePull" | "ImagePullBackOff" => {
                Some(Standing::Blocked(message(container, "has an image that cannot be pulled"), culprit()))
            }
            reason @ ("CreateContainerConfigError" | "CreateContainerError") => {
                Some(Standing::Blocked(message(container, &format!("has {reason}")), culprit()))
            }
            _ => None,
        }
    })
}

#[cfg(test)]
mod tests {
    use lifecycle_engine::k8s::pod::items;
    use serde_json::json;

    use super::*;

    fn yaml(text: &str) -> Value {
        serde_saphyr::from_str(text).unwrap()
    }

    fn rolling(available: u32, containers: &str) -> Rolling {
        let status =
            json!({"observedGeneration": 2, "replicas": 1, "updatedReplicas": 1, "availableReplicas": available});
        let object = json!({"metadata": {"name": "web", "generation": 2}, "spec": {}, "status": status});
        let pod = |it| json!({"metadata": {"name": "web-1"}, "status": {"containerStatuses": [it]}});
        Rolling { kind: "Deployment", object, new_pods: items(&yaml(containers)).iter().map(pod).collect() }
    }

    fn release(generation: i64, migrated: &str, rolled_out: &str) -> ReleaseStatus {
        let condition = |name, reason| json!({"type": name, "status": "", "reason": reason, "message": "", "lastTransitionTime": "2030-01-01T00:00:00Z"});
        let conditions = [condition("Migrated", migrated), condition("RolledOut", rolled_out)];
        let steps = yaml("[{name: a, state: Succeeded, job: first}, {name: b, state: Failed, job: second}]");
        serde_json::from_value(json!({"workloadGeneration": generation, "conditions": conditions, "steps": steps}))
            .unwrap()
    }

    #[test]
    fn only_a_report_about_this_generation_gives_a_verdict() {
        for (generation, migrated, rolled_out, expected) in [
            (2, "Succeeded", "Succeeded", "Done"),
            (2, "NotRun", "Succeeded", "Done"),
            (1, "Succeeded", "Succeeded", "Waiting"),
            (1, "Failed", "Progressing", "Waiting"),
            (2, "Failed", "Progressing", r#"Failed("", Job("second"))"#),
            (2, "Blocked", "Progressing", "Blocked"),
            (2, "Succeeded", "AfterStepRunning", "Waiting"),
            (2, "Succeeded", "AfterStepFailed", "Failed"),
            (2, "FromANewerVersion", "Succeeded", "Waiting"),
        ] {
            let release = Some(release(generation, migrated, rolled_out));
            let found = format!("{:?}", judge(&Look { own: rolling(1, "[]"), followers: Vec::new(), release }));
            assert!(found.starts_with(expected), "{generation} {migrated} {rolled_out}: {found}");
        }
    }

    #[test]
    fn a_pod_that_is_refused_only_while_the_operator_is_down_is_waited_for() {
        let chart = include_str!("../../../../charts/managed-lifecycle/templates/admission-policies.yaml");
        for (refusal, expected) in [
            (chart.lines().find(|line| line.contains("when the operator is back")).unwrap(), "Waiting"),
            (r#"failed calling webhook "required.managed-lifecycle.dev": no endpoints available"#, "Waiting"),
            (r#"admission webhook "pods.managed-lifecycle.dev" denied the request"#, "Blocked"),
            (r#"failed calling webhook "mesh.example.com": no endpoints available"#, "Blocked"),
        ] {
            let mut own = rolling(0, "[]");
            own.object["status"]["conditions"] =
                json!([{"type": "ReplicaFailure", "status": "True", "message": refusal}]);
            let found = format!("{:?}", judge(&Look { own, ..Look::default() }));
            assert!(found.starts_with(expected) && found.contains("cannot create a Pod"), "{found}");
        }
    }

    #[test]
    fn a_new_pod_of_the_workload_or_of_a_follower_fails_the_release_if_it_cannot_start() {
        let exited = "state: {waiting: {reason: CrashLoopBackOff}}, lastState: {terminated: {exitCode: 1}}";
        for (container, expected) in [
            ("state: {waiting: {reason: ContainerCreating}}", "Waiting"),
            ("state: {terminated: {exitCode: 1}}", "Waiting"),
            ("restartCount: 1, state: {running: {}}, lastState: {terminated: {exitCode: 1}}", "Waiting"),
            (&format!("restartCount: 1, {exited}"), "Failed"),
            ("state: {waiting: {reason: InvalidImageName}}", "Failed"),
            ("state: {waiting: {reason: ImagePullBackOff}}", "Blocked"),
        ] {
            let stuck = || rolling(0, &format!("[{{name: app, {container}}}]"));
            let as_follower = Look { own: rolling(1, "[]"), followers: vec![stuck()], release: None };
            for look in [Look { own: stuck(), ..Look::default() }, as_follower] {
                assert!(format!("{:?}", judge(&look)).starts_with(expected), "{container}");
            }
        }
    }
}
