//! What holds for one Pod throughout its mutation.

use serde_json::Value;

use super::{claims::own_claim, environment::PodEnvironment, mesh::Mesh, pull, request::Request};
use crate::{
    k8s::{pod, workload::Workload},
    policy::{ContainerRole, MergedContainer},
};

#[derive(Clone)]
#[expect(clippy::struct_excessive_bools, reason = "each is a fact about the Pod")]
pub(super) struct Pass<'a> {
    pub request: Request<'a>,
    pub around: PodEnvironment<'a>,
    pub mesh: Mesh<'a>,
    /// Containers that an earlier call in this admission has seen. Another webhook may have rewritten them since.
    pub settled: Vec<&'a str>,
    /// Why this Pod can't have the agent, if it can't.
    pub no_agent: Option<&'static str>,
    /// Why it can't have the volume for pauses, if it can't.
    pub no_pause: Option<&'static str>,
    /// Why its migrations can't run as Jobs, if they can't.
    pub no_jobs: Option<&'static str>,
    pub workload: Workload,
    /// It would be a follower, but the migration may need it.
    pub is_needed: bool,
    /// The same, and a wait of the policy is for it.
    pub is_awaited: bool,
    /// Whether it can pull the agent's image.
    pub image_access: pull::Access,
    pub may_restart_all: bool,
    pub host_pid: bool,
    pub host_network: bool,
    pub restart_policy: RestartPolicy,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum RestartPolicy {
    Always,
    OnFailure,
    Never,
}

impl<'a> Pass<'a> {
    /// Its containers are not restarted for ever, as in a Job.
    pub fn runs_to_an_end(&self) -> bool {
        self.restart_policy != RestartPolicy::Always
    }

    pub fn restarts_containers(&self) -> bool {
        self.restart_policy != RestartPolicy::Never
    }

    /// A Pod that may be unable to pull the agent does not get it only for a sleep.
    pub fn avoids_agent(&self) -> bool {
        self.image_access != pull::Access::Likely
    }

    /// Why the migration that is this container can't run as a Job, if it can't.
    pub fn no_job_for(&self, pod: &Value, container: &Value) -> Option<&'static str> {
        self.no_jobs.or_else(|| own_claim(pod, self.request.kind, container))
    }

    pub fn is_settled(&self, container: &Value) -> bool {
        self.settled.contains(&pod::name(container))
    }

    pub fn policy_for(&self, original: &Value, container: &Value) -> MergedContainer<'a> {
        let name = pod::name(container);
        let role = if pod::is_sidecar(container) && !is_ordinary(original, container) {
            ContainerRole::Sidecar
        } else if self.request.settings.is_mesh_proxy(name) {
            ContainerRole::MeshProxy
        } else {
            ContainerRole::App
        };
        self.request.policy.container(name, role)
    }
}

/// An ordinary container may have `restartPolicy: Always` of its own, and is then never promoted.
fn is_ordinary(original: &Value, container: &Value) -> bool {
    pod::containers(original).iter().any(|own| pod::name(own) == pod::name(container) && pod::is_sidecar(own))
}
