//! Rules for Pods that serve traffic.

use std::fmt;

use lifecycle_agent::plan::{Action, HookKind};
use serde_json::Value;

use super::{
    Findings, Rule,
    view::{Container, PodView},
};
use crate::pod::{ProbeKind, Role, is_windows, items, serves_clients};

/// Parts of the options by which an app keeps serving after SIGTERM, in lower case with no `-` or `_`.
const OWN_DELAYS: [&str; 5] = ["shutdowndelay", "lameduck", "draintime", "shutdownwait", "requestacceptgracetimeout"];

pub fn check(pod: &PodView, findings: &mut Findings) {
    if pod.is_batch() {
        return;
    }
    drain_without_sleep(pod, findings);
    let apps: Vec<&Container> = pod.long_running().filter(|container| !container.is_mesh_proxy()).collect();
    let Some((server, why)) = server(pod, &apps) else { return };

    let orders_readiness = |container: &&Container| {
        [ProbeKind::Readiness, ProbeKind::Startup].iter().any(|kind| kind.of(container.json).is_some())
            // `markStopping` adds a postStart hook that only removes its file.
            || container.hook(HookKind::PostStart).is_some_and(|hook| {
                hook.plan.as_ref().is_none_or(|plan| !plan.steps.is_empty() || plan.own.is_some())
            })
    };
    if !apps.iter().any(orders_readiness) && items(&pod.spec["readinessGates"]).is_empty() {
        let message =
            format!("{why}, but the Pod is marked as ready before the app is listening; add a readinessProbe");
        findings.add(Rule::NoReadinessProbe, server, "", message);
    }
    let has_pre_stop = apps.iter().any(|container| {
        let hook = container.hook(HookKind::PreStop);
        hook.is_some_and(|hook| !hook.fails_at_once(container.env()) || is_windows(pod.subject.pod))
    });
    if !has_pre_stop && needs_drain(pod) && !apps.iter().any(|container| has_own_delay(container)) {
        let fix = if server.hook(HookKind::PreStop).is_some() {
            "fix its preStop hook, which cannot run and so gives no delay"
        } else {
            "add lifecycle: {preStop: {sleep: {seconds: 5}}} in the manifest or with a policy"
        };
        let message =
            format!("{why}, but it gets SIGTERM while new connections still arrive, so rollouts drop requests; {fix}");
        findings.add(Rule::NoDrainDelay, server, "", message);
    }
}

/// What shows that a container takes traffic.
enum Evidence<'a> {
    Service(&'a str),
    Port(&'a Value),
}

impl fmt::Display for Evidence<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Service(name) => write!(f, "Service {name} sends traffic to the container"),
            Self::Port(number) => write!(f, "the container serves port {number}"),
        }
    }
}

fn server<'a>(pod: &PodView<'a>, apps: &[&'a Container<'a>]) -> Option<(&'a Container<'a>, Evidence<'a>)> {
    let ordinary = || apps.iter().copied().filter(|container| container.role == Role::Ordinary);
    let listening =
        ordinary().find_map(|container| Some((container, container.ports().iter().find(|port| serves_clients(port))?)));
    if let Some(service) = pod.own_services().find(|service| !service.only_monitors) {
        // Where only side ports are declared, the Service is there for those.
        let undeclared = ordinary().next().filter(|_| apps.iter().all(|container| container.ports().is_empty()));
        let container = listening.map(|(container, _)| container).or(undeclared)?;
        return Some((container, Evidence::Service(&service.name)));
    }
    // With no Service to go by, a port is evidence only outside the usual shapes of exporters and node agents.
    let is_exporter = ordinary().next()?.name.ends_with("exporter")
        || apps.iter().any(|container| container.name.starts_with("kube-rbac-proxy"));
    let is_monitored_only = pod.own_services().next().is_some() || is_exporter || pod.subject.kind == "DaemonSet";
    let (container, port) = listening.filter(|(_, port)| !is_monitored_only && port["protocol"] != "UDP")?;
    Some((container, Evidence::Port(&port["containerPort"])))
}

/// A delay helps only where a proxy can send the traffic to another Pod meanwhile. A bare Pod has no other, and a
/// StatefulSet's clients usually choose a Pod themselves.
fn needs_drain(pod: &PodView) -> bool {
    let mut services = pod.own_services().filter(|service| !service.only_monitors).peekable();
    let is_balanced = match services.peek() {
        Some(_) => services.any(|service| !service.headless),
        None => !["Pod", "StatefulSet"].contains(&pod.subject.kind),
    };
    is_balanced && pod.grace_seconds() > 0
}

fn has_own_delay(container: &Container) -> bool {
    let mut plain = String::new();
    container.options().any(|option| {
        plain.clear();
        plain.extend(option.chars().filter(|c| !['-', '_'].contains(c)).map(|c| c.to_ascii_lowercase()));
        OWN_DELAYS.iter().any(|part| plain.contains(part))
    })
}

fn drain_without_sleep(pod: &PodView, findings: &mut Findings) {
    for container in pod.long_running() {
        let Some(hook) = container.hook(HookKind::PreStop) else { continue };
        let mut steps = hook.plan.iter().flat_map(|plan| &plan.steps);
        let first = steps.find(|step| matches!(step.action, Action::Sleep { seconds: 1.. } | Action::Drain { .. }));
        if let Some(step) = first.filter(|step| matches!(step.action, Action::Drain { .. })) {
            let message = format!(
                "preStop step {} has no sleep before it, so it can end while new connections still arrive; add a \
                 sleep: {{seconds: 5}} step before it",
                step.name
            );
            findings.add(Rule::NoDrainDelay, container, hook.field(), message);
        }
    }
}
