//! The fields of a Pod's status.

use serde::Deserialize;

use crate::{base::moment::Moment, k8s::cpu::Cpu};

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PodStatus {
    pub phase: String,
    pub reason: String,
    pub message: String,
    #[serde(rename = "podIP")]
    pub pod_ip: String,
    pub start_time: Option<Moment>,
    /// 0 from a kubelet before Kubernetes 1.34.
    pub observed_generation: i64,
    conditions: Vec<Condition>,
    pub init_container_statuses: Vec<ContainerStatus>,
    pub container_statuses: Vec<ContainerStatus>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Condition {
    r#type: String,
    pub status: String,
    pub reason: String,
    pub message: String,
    pub last_transition_time: Option<Moment>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ContainerStatus {
    pub name: String,
    restart_count: i64,
    started: Option<bool>,
    pub ready: bool,
    pub state: State,
    last_state: State,
    resources: Resources,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct Resources {
    limits: Limits,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct Limits {
    cpu: serde_json::Value,
}

/// At most one field is set.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct State {
    pub waiting: Option<Waiting>,
    pub running: Option<Running>,
    pub terminated: Option<Terminated>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Waiting {
    pub reason: String,
    pub message: String,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Running {
    pub started_at: Option<Moment>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Terminated {
    reason: String,
    pub message: String,
    pub exit_code: i32,
    started_at: Option<Moment>,
    pub finished_at: Option<Moment>,
}

impl PodStatus {
    pub fn condition(&self, name: &str) -> Option<&Condition> {
        self.conditions.iter().find(|condition| condition.r#type == name)
    }

    /// The message of a condition, or nothing if the Pod does not have it.
    pub fn condition_message(&self, name: &str) -> &str {
        self.condition(name).map_or("", |condition| &condition.message)
    }

    pub fn is_true(&self, name: &str) -> bool {
        self.condition(name).is_some_and(|condition| condition.status == "True")
    }

    /// When the condition last became true, if it is true now.
    pub fn true_since(&self, name: &str) -> Option<Moment> {
        self.condition(name).filter(|condition| condition.status == "True")?.last_transition_time
    }

    pub fn has_ended(&self) -> bool {
        matches!(self.phase.as_str(), "Succeeded" | "Failed")
    }

    pub fn is_gated(&self) -> bool {
        !self.has_ended()
            && self.condition("PodScheduled").is_some_and(|scheduled| scheduled.reason == "SchedulingGated")
    }

    /// Whether the status itself says that the Pod's node has stopped reporting.
    pub fn says_node_is_lost(&self) -> bool {
        self.reason == "NodeLost" || self.phase == "Unknown"
    }

    /// Since when the Pod's node has not reported. The node controller marks such a node's Pods as not ready. It gives
    /// no reason, and does not change the kubelet's fields.
    pub fn node_lost_since(&self) -> Option<Moment> {
        let ready = self.condition("Ready")?;
        let is_marked = ready.status == "False" && ready.reason.is_empty() && self.is_true("ContainersReady");
        ready.last_transition_time.filter(|_| is_marked || self.says_node_is_lost())
    }

    /// Absent until the kubelet has reported on the container.
    pub fn container(&self, name: &str) -> Option<&ContainerStatus> {
        self.init_container_statuses.iter().chain(&self.container_statuses).find(|status| status.name == name)
    }
}

impl ContainerStatus {
    pub fn restarts(&self) -> u32 {
        clamped(self.restart_count)
    }

    /// Whether it runs, and is past its postStart hook and startup probe.
    pub fn has_started(&self) -> bool {
        self.started == Some(true)
    }

    /// The CPU limit that the kubelet has applied, which follows the spec's after a resize.
    pub fn cpu_limit(&self) -> Option<Cpu> {
        Cpu::of(&self.resources.limits.cpu)
    }

    /// Why it waits. Empty if it does not.
    pub fn waiting_reason(&self) -> &str {
        self.state.waiting.as_ref().map_or("", |waiting| &waiting.reason)
    }

    pub fn cannot_pull(&self) -> bool {
        ["ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName", "ImageInspectError"]
            .contains(&self.waiting_reason())
    }

    pub fn is_after_failed_post_start(&self) -> bool {
        self.waiting_reason() == "PostStartHookError"
    }

    pub fn running_since(&self) -> Option<Moment> {
        self.state.running.as_ref()?.started_at
    }

    /// How its previous instance ended.
    pub fn previous_end(&self) -> Option<&Terminated> {
        self.last_state.terminated.as_ref()
    }

    /// The most recent termination.
    pub fn latest_end(&self) -> Option<&Terminated> {
        self.state.terminated.as_ref().or(self.previous_end())
    }
}

impl Terminated {
    pub fn reason(&self) -> &str {
        if self.reason.is_empty() { "Error" } else { &self.reason }
    }

    /// Whether a `RestartAllContainers` rule has removed the container. Such an end has no times.
    pub fn is_restart_of_all(&self) -> bool {
        self.reason == "RestartingAllContainers"
    }

    /// Absent for a container that could not be started. The runtime says that it started in 1970.
    pub fn started_at(&self) -> Option<Moment> {
        self.started_at.filter(|started| *started > Moment::default())
    }
}

/// A number from the API, limited to the range of `u32`.
pub fn clamped(number: i64) -> u32 {
    u32::try_from(number.max(0)).unwrap_or(u32::MAX)
}
