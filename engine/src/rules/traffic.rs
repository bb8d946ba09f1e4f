//! Rules for Pods that serve traffic.

use std::fmt;

use lifecycle_plan::{Action, HookKind};
use serde_json::Value;

use super::{
    finding::Findings,
    view::{Container, PodView},
};
use crate::{
    api::Rule,
    k8s::{
        pod::{self, ProbeKind, Role, is_windows, items, serves_clients},
        service::{Service, Target, TargetPort},
    },
};

/// Parts of the options by which an app keeps serving after SIGTERM, in lower case with no `-` or `_`.
const OWN_DELAYS: [&str; 5] = ["shutdowndelay", "lameduck", "draintime", "shutdownwait", "requestacceptgracetimeout"];

pub fn check(pod: &PodView, findings: &mut Findings) {
    if pod.is_batch() {
        return;
    }
    drain_without_sleep(pod, findings);
    let apps: Vec<&Container> = pod.long_running().filter(|container| !container.is_mesh_proxy()).collect();
    for server in servers(pod, &apps) {
        let Server { container, why, .. } = &server;
        if !apps.iter().any(|app| server.is_made_ready_by(app)) && items(&pod.spec["readinessGates"]).is_empty() {
            let message =
                format!("{why}, but the Pod is marked as ready before the app is listening; add a readinessProbe");
            findings.add(Rule::NoReadinessProbe, container, "", message);
        }
        if server.needs_drain && !apps.iter().any(|app| server.stops_after(app) && delays_stop(pod, app)) {
            let fix = if container.hook(HookKind::PreStop).is_some() {
                "fix its preStop hook, which cannot run and so gives no delay"
            } else {
                "add lifecycle: {preStop: {sleep: {seconds: 5}}} in the manifest or with a policy"
            };
            let message = format!(
                "{why}, but it gets SIGTERM while new connections still arrive, so rollouts drop requests; {fix}"
            );
            findings.add(Rule::NoDrainDelay, container, "", message);
        }
    }
}

/// A container that takes traffic.
struct Server<'a> {
    container: &'a Container<'a>,
    why: Evidence<'a>,
    /// No `targetPort` leads to it, so another container may be the real server.
    is_guess: bool,
    needs_drain: bool,
}

impl Server<'_> {
    fn is(&self, app: &Container) -> bool {
        self.is_guess || app.name == self.container.name
    }

    /// Another container's probe counts if it checks one of the server's ports.
    fn is_made_ready_by(&self, app: &Container) -> bool {
        let checks_server = |probe: &Value| {
            let port = pod::probe_action(probe).and_then(|(_, action)| pod::port_number(app.json, &action["port"]));
            port.is_some_and(|port| self.container.declares_port(&port.into()))
        };
        let mut probes = app.probes.iter().filter(|(kind, _)| *kind != ProbeKind::Liveness);
        // `markStopping` adds a postStart hook that only removes its file.
        let has_post_start = app
            .hook(HookKind::PostStart)
            .is_some_and(|hook| hook.plan.as_ref().is_none_or(|plan| !plan.steps.is_empty() || plan.own.is_some()));
        probes.any(|(_, probe)| self.is(app) || checks_server(probe)) || (self.is(app) && has_post_start)
    }

    /// A sidecar gets SIGTERM only when the regular containers have exited.
    fn stops_after(&self, app: &Container) -> bool {
        self.is(app) || (self.container.role == Role::Sidecar && app.role == Role::App)
    }
}

fn delays_stop(pod: &PodView, container: &Container) -> bool {
    let hook = container.hook(HookKind::PreStop);
    hook.is_some_and(|hook| !hook.fails_at_once(container.env()) || is_windows(pod.subject.pod))
        || has_own_delay(container)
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

fn servers<'a>(pod: &PodView<'a>, apps: &[&'a Container<'a>]) -> Vec<Server<'a>> {
    let mut servers: Vec<Server> = Vec::new();
    let serving = || pod.own_services().filter(|service| !service.only_monitors);
    // A delay helps only where a proxy can send the traffic to another Pod meanwhile.
    let is_balanced = |service: &Service| !service.headless && pod.grace_seconds() > 0;
    for service in serving() {
        let targeted = |app: &&Container| {
            service.targets.iter().any(|target| target.declared_in(app.json).is_some_and(serves_clients))
        };
        for container in apps.iter().copied().filter(targeted) {
            let (why, needs_drain) = (Evidence::Service(&service.name), is_balanced(service));
            match servers.iter_mut().find(|known| known.container.name == container.name) {
                Some(known) if needs_drain && !known.needs_drain => (known.why, known.needs_drain) = (why, true),
                Some(_) => {}
                None => servers.push(Server { container, why, is_guess: false, needs_drain }),
            }
        }
    }
    if !servers.is_empty() {
        return servers;
    }

    let ordinary = || apps.iter().copied().filter(|container| container.role == Role::App);
    let listening =
        ordinary().find_map(|container| Some((container, container.ports().iter().find(|port| serves_clients(port))?)));
    let guess = |container, why, needs_drain| Server { container, why, is_guess: true, needs_drain };
    if serving().next().is_some() {
        // A port need not be declared, but a name must be.
        let is_undeclared = |target: &Target| {
            matches!(target.port, TargetPort::Number(_))
                && pod.long_running().all(|container| target.declared_in(container.json).is_none())
        };
        let open = || serving().filter(|it| it.targets.is_empty() || it.targets.iter().any(is_undeclared));
        // Where only side ports are declared, the Service is there for those.
        let undeclared = ordinary().next().filter(|_| apps.iter().all(|container| container.ports().is_empty()));
        let found = listening.map(|(container, _)| container).or(undeclared).zip(open().next());
        return Vec::from_iter(
            found.map(|(container, service)| {
                guess(container, Evidence::Service(&service.name), open().any(is_balanced))
            }),
        );
    }
    // With no Service to go by, a port is evidence only outside the usual shapes of exporters and node agents.
    let is_exporter = ordinary().next().is_some_and(|first| first.name.ends_with("exporter"))
        || apps.iter().any(|container| container.name.starts_with("kube-rbac-proxy"));
    let is_monitored_only = pod.own_services().next().is_some() || is_exporter || pod.subject.kind == "DaemonSet";
    // A bare Pod has no other, and a StatefulSet's clients usually choose a Pod themselves.
    let needs_drain = !["Pod", "StatefulSet"].contains(&pod.subject.kind) && pod.grace_seconds() > 0;
    let found = listening.filter(|(_, port)| !is_monitored_only && port["protocol"] != "UDP");
    Vec::from_iter(found.map(|(container, port)| guess(container, Evidence::Port(&port["containerPort"]), needs_drain)))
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
        let first = steps.find(|step| {
            step.when.is_empty() && matches!(step.action, Action::Sleep { seconds: 1.. } | Action::Drain { .. })
        });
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
