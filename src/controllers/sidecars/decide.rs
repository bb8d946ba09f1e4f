//! Whether a sidecar keeps a Pod from starting for good.

use k8s_openapi::api::core::v1::ObjectReference;
use kube::Resource;
use lifecycle_engine::{
    base::names,
    k8s::{
        pod,
        status::{ContainerStatus, PodStatus},
    },
};
use serde_json::{Value, json};

use crate::{
    cluster::Pod,
    runtime::{
        events::Notice,
        write::{Subject, Write},
    },
};

/// The kubelet's back-off makes this about 40 seconds, which allows for a dependency that is briefly down.
const MAX_RESTARTS: u32 = 3;

/// A Pod that is never restarted, and waits for a container that a policy made a sidecar.
pub struct StartingPod<'a> {
    pod: &'a Pod,
    status: &'a PodStatus,
    sidecars: &'a str,
    json: Value,
}

#[derive(Clone, PartialEq)]
pub struct Failure {
    pub write: Write,
    pub pod: ObjectReference,
    pub notice: Notice,
}

impl<'a> StartingPod<'a> {
    pub fn of(pod: &'a Pod) -> Option<Self> {
        let status = &pod.status;
        let sidecars =
            pod.annotation(names::SIDECARS).filter(|_| status.phase == "Pending" && !status.is_true("Initialized"))?;
        let json = pod.json();
        let can_fail = json["spec"]["restartPolicy"] == "Never" && json["spec"]["activeDeadlineSeconds"] != 1;
        can_fail.then_some(Self { pod, status, sidecars, json })
    }

    /// A deadline is the one field that makes the kubelet fail a Pod, and keeps the Pod and its logs.
    pub fn failure(&self) -> Option<Failure> {
        let note = format!(
            "The Pod is failed, because it cannot start: the container {}, which a policy made a sidecar, keeps exiting \
             or has not become ready in time. Its log says why.",
            self.failed_sidecar()?
        );
        Some(Failure {
            write: Subject::of(self.pod).merge(json!({"spec": {"activeDeadlineSeconds": 1}})),
            pod: self.pod.object_ref(&()),
            notice: Notice::warning("SidecarFailed", note),
        })
    }

    fn failed_sidecar(&self) -> Option<&'a str> {
        let has_failed = |status: &ContainerStatus| {
            let is_own_fault = status.latest_end().is_none_or(|end| !end.is_restart_of_all());
            let keeps_crashing = status.restarts() >= MAX_RESTARTS && status.state.running.is_none() && is_own_fault;
            keeps_crashing || (self.has_used_up_its_time(status) && !status.has_started() && self.is_awaited(status))
        };
        self.sidecars.split(',').find(|name| self.status.container(name).is_some_and(has_failed))
    }

    /// Whether its last instance ran for as long as its startup probe allows.
    fn has_used_up_its_time(&self, sidecar: &ContainerStatus) -> bool {
        let container = pod::init_containers(&self.json).iter().find(|it| pod::name(it) == sidecar.name);
        let probe = container.map(|it| &it["startupProbe"]).filter(|probe| probe.is_object());
        let run = sidecar.latest_end().and_then(|end| Some(end.finished_at?.since(end.started_at()?)));
        // The first probe may come at once, and a status has whole seconds.
        probe.zip(run).is_some_and(|(probe, run)| {
            u64::from(run) + u64::from(pod::probe_period(probe)) + 1 >= pod::probe_allowance(probe)
        })
    }

    /// Whether nothing after it has started. Otherwise it was ready once, and has only been restarted since.
    fn is_awaited(&self, sidecar: &ContainerStatus) -> bool {
        let mut later = self.status.init_container_statuses.iter().skip_while(|it| it.name != sidecar.name).skip(1);
        later.all(|it| it.state.running.is_none() && it.latest_end().is_none())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::yaml;

    #[test]
    fn only_a_promoted_sidecar_that_keeps_the_pod_from_starting_counts() {
        let killed = "lastState: {terminated: {startedAt: '2026-01-01T00:00:00Z', finishedAt: '2026-01-01T00:10:00Z'}}";
        let (unready, ready) =
            (format!("{{name: proxy, {killed}}}"), format!("{{name: proxy, started: true, {killed}}}"));
        let was_ready = format!("{unready}, {{name: later, state: {{running: {{}}}}}}");
        for (promoted, phase, status, is_stuck) in [
            ("proxy", "Pending", unready.as_str(), true),
            ("proxy", "Pending", &unready.replace("10:00", "01:00"), false),
            ("proxy", "Pending", &ready, false),
            ("proxy", "Pending", &was_ready, false),
            ("log,proxy", "Pending", "{name: proxy, restartCount: 3, state: {waiting: {}}}", true),
            ("proxy", "Pending", "{name: proxy, restartCount: 2, state: {waiting: {}}}", false),
            ("proxy", "Pending", "{name: proxy, restartCount: 3, state: {running: {}}}", false),
            (
                "proxy",
                "Pending",
                "{name: proxy, restartCount: 3, lastState: {terminated: {reason: RestartingAllContainers}}}",
                false,
            ),
            ("proxy", "Running", "{name: proxy, restartCount: 3, state: {waiting: {}}}", false),
            ("log", "Pending", "{name: proxy, restartCount: 3, state: {waiting: {}}}", false),
        ] {
            let pod = json!({
                "metadata": {"annotations": {names::SIDECARS: promoted}},
                "spec": yaml("{restartPolicy: Never,
                    initContainers: [{name: proxy, startupProbe: {periodSeconds: 1, failureThreshold: 601}}]}"),
                "status": {"phase": phase, "initContainerStatuses": yaml(&format!("[{status}]"))},
            });
            let pod = serde_json::from_value(pod).unwrap();
            let failed = StartingPod::of(&pod).and_then(|pod| pod.failed_sidecar());
            assert_eq!(failed, is_stuck.then_some("proxy"), "{promoted} {phase} {status}");
        }
    }
}
