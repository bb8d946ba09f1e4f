//! Advice for a container that may only be slow to start. It must not ask for what a policy already does.

use std::collections::BTreeMap;

use lifecycle_engine::{
    api::{Learn, LearnMode, report::BudgetRestart},
    k8s::{
        pod::{self, ProbeKind, Role},
        workload::controller,
    },
    mutate::Settings,
    policy::{ContainerRole, Matched},
};
use lifecycle_plan::OVER_MEMORY;

use crate::{
    manifest::POD,
    observed::{Container, Observed},
};

/// The containers whose new Pods get a learned startup budget. A Pod with no owner has no later Pods.
pub fn learning(observed: &Observed, matched: &Matched, settings: &Settings) -> BTreeMap<String, Learn> {
    let merged = matched.merged();
    let learn = |container: Container| {
        let role = match container.role {
            Role::Init => return None,
            Role::Sidecar => ContainerRole::Sidecar,
            Role::App if settings.is_mesh_proxy(container.name) => ContainerRole::MeshProxy,
            Role::App => ContainerRole::App,
        };
        let learn = merged.container(container.name, role).probes.learn?;
        (learn.mode == Some(LearnMode::Apply)).then(|| (container.name.to_owned(), learn))
    };
    observed.containers().filter(|_| controller(&observed.pod).is_some()).filter_map(learn).collect()
}

/// For a container that fails its startup probe, or its liveness probe.
pub fn advice(observed: &Observed, container: Container, kind: ProbeKind) -> String {
    if observed.probe_failure(container.name, kind).is_some_and(|event| event.message.contains(OVER_MEMORY)) {
        return "Find out what is using the memory, or raise the container's memory limit.".to_owned();
    }
    let startup = ProbeKind::Startup.of(container.spec);
    let limit = |learn: &Learn| u64::from(learn.largest_budget());
    match (observed.learning.get(container.name), kind, startup) {
        (_, ProbeKind::Liveness, Some(_)) => {
            "Find out why the app does not respond, or raise the probe's failureThreshold or timeoutSeconds.".to_owned()
        }
        (Some(learn), _, Some(probe)) if pod::never_kills(probe) || pod::probe_allowance(probe) >= limit(learn) => {
            let more = if pod::never_kills(probe) {
                "If the app is just slow to start, wait for it.".to_owned()
            } else {
                format!(
                    "The startup budget has reached the most that is learned, {}s. If the app needs longer, raise \
                     probes.learn.maxSeconds.",
                    limit(learn)
                )
            };
            format!("{more} Otherwise, check the probe's port and path.")
        }
        (Some(learn), ..) if learn.restarts_when_killed() && POD.workload(&observed.pod).kind == "Deployment" => format!(
            "probes.learn.restartWhenKilled is set, so the operator learns a larger startup budget when a probe kills \
             the container before it has started, and restarts the Deployment, at most {} times in a row. If that does \
             not happen, the Deployment's Events or the policy's status say why.",
            BudgetRestart::LIMIT
        ),
        (Some(_), ..) => "probes.learn.mode is Apply, so the operator learns a larger startup budget when a probe kills \
                          the container before it has started. Only new Pods get that budget. After such a kill, delete \
                          this Pod or restart the workload. For a Deployment, probes.learn.restartWhenKilled does that."
            .to_owned(),
        (None, ProbeKind::Liveness, None) => "If the app was still starting, add a startup probe, for example with \
                                              probes.startupBudgetSeconds in a policy. Otherwise, find out why it does \
                                              not respond."
            .to_owned(),
        (None, ..) => "If the app is just slow to start, give it more time, for example with \
                       probes.startupBudgetSeconds in a policy. Otherwise, check the probe's port and path."
            .to_owned(),
    }
}
