//! What the Pod of a migration Job says of its step.

use jiff::Timestamp;
use lifecycle_engine::{
    base::names,
    k8s::{
        status::{ContainerStatus, Terminated},
        workload::owner::controller,
    },
};
use serde_json::{Value, json};

use crate::{
    cluster::Pod,
    runtime::write::{Subject, Write},
};

/// A kubelet that runs reports the end of a container within a few seconds.
const REPORT_SECONDS: u32 = 20;
const CANNOT_START: [&str; 6] = [
    "ErrImagePull",
    "ImagePullBackOff",
    "ErrImageNeverPull",
    "InvalidImageName",
    "CreateContainerConfigError",
    "CreateContainerError",
];

impl Pod {
    pub(super) fn job_uid(&self) -> Option<&str> {
        controller(&self.metadata).map(|job| job.uid.as_str())
    }

    /// Sidecars end with an error code when they are stopped, so the step itself comes first.
    fn statuses(&self, step: &str) -> impl Iterator<Item = &ContainerStatus> {
        self.status.container(step).into_iter().chain(&self.status.init_container_statuses)
    }

    /// Whether it is being evicted, preempted or deleted, or its node shuts down.
    fn is_disturbed(&self) -> bool {
        self.is_deleted() || self.status.is_true("DisruptionTarget") || !self.status.reason.is_empty()
    }

    /// Whether its node restarted under it. The runtime then no longer knows how the container ended, and the kubelet
    /// fails the Pod with no `DisruptionTarget` condition.
    pub(super) fn was_lost(&self) -> bool {
        let statuses = self.status.container_statuses.iter().chain(&self.status.init_container_statuses);
        let mut ends = statuses.filter_map(|container| container.state.terminated.as_ref());
        !self.is_disturbed() && ends.any(|end| matches!(end.reason(), "Unknown" | "ContainerStatusUnknown"))
    }

    /// Its name, if it should have stopped before this time.
    pub(super) fn if_overdue(&self, time: Timestamp) -> Option<&str> {
        let is_overdue = self.metadata.deletion_timestamp.as_ref().is_some_and(|deadline| deadline.0 < time);
        self.metadata.name.as_deref().filter(|_| is_overdue && !self.status.has_ended())
    }

    /// `None` unless its end is its Job's too. A program that exits with 0 on SIGTERM succeeds when it is stopped, with its work
    /// half done. The agent fails such a step. Where it does not run the step, a shutdown that the kubelet did not take
    /// part in leaves one sign: the kubelet reports the end only after the node's restart.
    pub(super) fn ran_to_its_end(&self) -> Option<bool> {
        if self.status.phase == "Failed" {
            // After a disruption, the Job creates another Pod by itself.
            let has_timed_out = self.status.reason == "DeadlineExceeded";
            return (!self.status.is_true("DisruptionTarget")).then_some(has_timed_out || !self.is_deleted());
        }
        let ends = self.status.container_statuses.iter().filter_map(|it| it.state.terminated.as_ref()?.finished_at);
        let reported = self.status.condition("ContainersReady").and_then(|it| it.last_transition_time);
        let is_late = ends.max().zip(reported).is_some_and(|(end, reported)| reported.since(end) > REPORT_SECONDS);
        let has_agent = self.spec_mentions(&format!("\"{}\",\"step\"", lifecycle_plan::INSTALLED_PATH));
        (self.status.phase == "Succeeded").then_some(!self.is_disturbed() && (has_agent || !is_late))
    }

    /// How the step has ended by itself, in a Pod that other containers keep running.
    pub(super) fn end_of(&self, step: &str) -> Option<&Terminated> {
        let is_running = self.status.phase == "Running" && !self.is_disturbed() && !self.was_lost();
        self.status.container(step)?.state.terminated.as_ref().filter(|_| is_running)
    }

    pub(super) fn why_not_starting(&self, step: &str) -> Option<String> {
        let stuck = self.statuses(step).find(|it| CANNOT_START.contains(&it.waiting_reason()))?;
        // The kubelet goes back and forth between these two, and the record should not.
        let reason = stuck.waiting_reason().replace("ImagePullBackOff", "ErrImagePull");
        Some(format!("its container {} has {reason}; see `kubectl describe pod {}`", stuck.name, self.name()))
    }

    /// Names the exit code, never the output, which may contain secrets.
    pub(super) fn failed_container(&self, step: &str, job: &str) -> Option<String> {
        self.statuses(step).find_map(|container| {
            let end = container.state.terminated.as_ref().filter(|end| end.exit_code != 0)?;
            let (name, code, reason) = (&container.name, end.exit_code, end.reason());
            Some(format!("{name} exited with code {code} ({reason}); see `kubectl logs job/{job} -c {name}`"))
        })
    }

    /// Has the kubelet stop its containers. The Pod stays, with its logs.
    pub(super) fn stop(&self) -> Write {
        Subject::of(self).merge(json!({"spec": {"activeDeadlineSeconds": 1}}))
    }

    /// Once it has ended, it must no longer count for the workload's disruption budgets and autoscalers.
    pub(super) fn return_labels(&self) -> Option<Write> {
        let keys = self.annotation(names::BORROWED_LABELS).filter(|_| self.status.has_ended())?;
        let labels: Value = keys.split(',').map(|key| (key, Value::Null)).collect();
        Some(
            Subject::of(self)
                .merge(json!({"metadata": {"labels": labels, "annotations": {names::BORROWED_LABELS: null}}})),
        )
    }
}
