//! The relay, for servers whose clients keep their connections alive. Admission cannot see all that it could break, so it
//! is written only on request.

use lifecycle_engine::k8s::{
    pod,
    service::{Protocol, Target, retargeting},
};
use serde_json::{Value, json};

use super::{
    facts::{Update, WorkloadFacts},
    settings::{Field, Setting},
    signal_path::SignalPath,
    stopping,
};

pub const ADVICE: &str = "clients that keep their connections alive can still lose requests when a Pod stops. The relay \
                          prevents that with no change to the app: run suggest with --relay. Do not use it if a firewall or a \
                          client's egress policy allows only the app's own port number, or if the app needs the IP addresses \
                          of its clients";
pub const CHECKS: &str = "with the relay, clients connect to port 15880 and up, so a firewall or a client's egress policy must \
                          allow that. The app sees the Pod's own IP address as its client";
pub const RETARGET: &str =
    "the relay is left out until the Service targets the port by name. The policy has the change to make";
pub const LEFT_OUT: &str = "the relay cannot be added. To see why, add `relay: {}` to the policy, and run lint";

/// The settings for all of a Pod's servers.
pub struct Proposed {
    pub settings: Vec<Setting>,
    /// A Service must be changed first, so the settings cannot be tried.
    pub needs_retargeting: bool,
}

/// Whether the runtime or the port's protocol shows that clients keep their connections.
pub fn is_needed(facts: &WorkloadFacts) -> bool {
    let shows_need = |container| {
        let by_runtime = facts.runtime_of(container).is_some_and(|it| it.runtime.keeps_connections);
        served(facts, container).any(|(target, _)| by_runtime || target.protocol.is_some_and(Protocol::is_long_lived))
    };
    facts.apps().any(shows_need) && could_help(facts)
}

pub fn proposal(facts: &WorkloadFacts) -> Option<Proposed> {
    let mut proposed = Proposed { settings: Vec::new(), needs_retargeting: false };
    for container in facts.apps() {
        let runtime = facts.runtime_of(container).filter(|it| it.runtime.is_server());
        let is_wanted = |target: &Target| target.is_http || runtime.is_some_and(|it| it.runtime.keeps_connections);
        let mut why = vec![
            "Moves clients to another Pod before the app stops, and holds SIGTERM until they have gone.".to_owned(),
        ];
        let mut names = Vec::new();
        for (_, port) in served(facts, container).filter(|(target, _)| is_wanted(target)) {
            let name = Some(pod::name(port)).filter(|name| !name.is_empty()).unwrap_or("http");
            if !names.contains(&name) {
                names.push(name);
                let changes = facts.services.iter().filter_map(|it| Some((&it.name, retargeting(it, port)?)));
                why.extend(
                    changes.map(|(service, change)| format!("The Service {service} bypasses the relay. {change}.")),
                );
            }
        }
        if !names.is_empty() {
            proposed.needs_retargeting |= why.len() > 1;
            proposed.settings.push(Setting::new(pod::name(container), Field::RelayPorts, json!(names), why.join("\n")));
        }
        if runtime.is_some_and(|it| SignalPath::of(container, it.by) == SignalPath::PastLauncher) {
            let (step, why) = stopping::sigterm_past_launcher();
            proposed.settings.push(Setting::new(pod::name(container), Field::PreStopStep, step, why));
        }
    }
    let has_relay = proposed.settings.iter().any(|it| it.field == Field::RelayPorts);
    if proposed.needs_retargeting {
        proposed.settings.retain(|it| it.field == Field::RelayPorts);
    }
    (has_relay && could_help(facts)).then_some(proposed)
}

/// Each port of the container to which a Service with a cluster IP sends clients.
fn served<'a>(facts: &WorkloadFacts<'a>, container: &'a Value) -> impl Iterator<Item = (&'a Target, &'a Value)> {
    let balancing = facts.services.iter().filter(|service| !service.only_monitors && !service.headless);
    let targets = balancing.flat_map(|service| &service.targets).filter(|target| target.is_tcp);
    targets
        .filter_map(move |target| Some((target, target.declared_in(container).filter(|it| pod::serves_clients(it))?)))
}

fn could_help(facts: &WorkloadFacts) -> bool {
    let has_mesh = pod::long_running(facts.pod).any(|it| {
        pod::ProxyTrait::Injected.applies_to(pod::name(it)) && !pod::ProxyTrait::CalledByApp.applies_to(pod::name(it))
    });
    !facts.has_relay
        && facts.update != Update::Nothing
        && !has_mesh
        && !stopping::uses_node_port(facts)
        && stopping::is_balanced(facts)
}
