//! What a Pod's spec says of its lifecycle. Replicas share one copy, and workloads share that of a common sidecar.

use std::sync::Arc;

use lifecycle_engine::k8s::{
    pod,
    pod::Role,
    status::{ContainerShape, ContainerSpec, clamped},
};
use serde::Deserialize;

use crate::cluster::{Pod, Pool};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    init_containers: Vec<ContainerSpec>,
    containers: Vec<ContainerSpec>,
    restart_policy: String,
    termination_grace_period_seconds: Option<i64>,
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Shape {
    /// Init containers, then ordinary ones.
    pub containers: Box<[Arc<ContainerShape>]>,
    pub restart_policy: RestartPolicy,
    pub grace: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum RestartPolicy {
    Always,
    OnFailure,
    Never,
}

impl Shape {
    pub(super) fn of(pod: &Pod, pool: &mut Pool<ContainerShape>) -> Self {
        let spec: Spec = pod.spec();
        let grace = spec.termination_grace_period_seconds.map_or(pod::DEFAULT_GRACE_SECONDS, clamped);
        let init = spec.init_containers.iter().map(|container| {
            let role = if container.restart_policy == "Always" { Role::Sidecar } else { Role::Init };
            ContainerShape::of(container, role, grace)
        });
        let apps = spec.containers.iter().map(|container| ContainerShape::of(container, Role::App, grace));
        let restart_policy = match spec.restart_policy.as_str() {
            "Never" => RestartPolicy::Never,
            "OnFailure" => RestartPolicy::OnFailure,
            _ => RestartPolicy::Always,
        };
        Self { containers: init.chain(apps).map(|container| pool.share(container)).collect(), restart_policy, grace }
    }
}
