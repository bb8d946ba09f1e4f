//! Which ports go through the relay, and why the others do not.

use std::collections::BTreeSet;

use lifecycle_plan::relay::{Plan, Port};
use serde_json::Value;

use super::resources;
use crate::{
    api,
    base::names::{RELAY_CONTAINER, RELAY_VOLUME},
    k8s::{
        pod::{self, items},
        service::{Service, is_tcp, retargeting},
    },
    mutate::{
        edit,
        notes::{Notes, Topic},
        pass::Pass,
        pull,
    },
};

/// Keeps the plan small, and the relay's numbers below 65,535.
const MOST_PORTS: usize = 64;

/// The relay's plan and resources.
pub fn choose(pod: &Value, original: &Value, pass: &Pass<'_>, notes: &mut Notes) -> Option<(Plan, Value)> {
    if !pass.request.policy.has_relays() {
        return None;
    }
    let mut skip = |what: &str, why: &str| notes.left_out(Topic::Relay, format!("{what} is left out: {why}"));
    let mut asking = Vec::new();
    for container in pod::long_running(pod) {
        match pass.policy_for(original, container).relay {
            Some(_) if pod::containers(pod).iter().all(|it| pod::name(it) != pod::name(container)) => {
                skip(
                    &format!("the relay for {}", pod::name(container)),
                    "it is a sidecar, and would stop later than the relay",
                );
            }
            policy => asking.extend(policy.map(|policy| (container, policy))),
        }
    }
    asking.first()?;
    if let Some(why) = obstacle(pod, original, pass) {
        skip("the relay", why);
        return None;
    }
    let services: Vec<_> = pass.around.services.iter().filter(|service| service.selects(pod)).collect();
    let mut numbers = Numbers(pod::declared_ports(pod).collect());
    let (mut ports, mut timeout_seconds, mut is_explained) = (Vec::<Port>::new(), 0, false);
    for (container, policy) in &asking {
        for declared in items(&container["ports"]).iter().filter(|port| is_wanted(port, container, policy, &services)) {
            let Some(app) = pod::port_number(container, &declared["containerPort"]) else { continue };
            let (container_name, name) = (pod::name(container).to_owned(), pod::name(declared).to_owned());
            let what = format!("the relay for {container_name}'s port {app}");
            let port = Port { container: container_name, name, relay: numbers.next_from(policy.first_port())?, app };
            let bypassing = services.iter().find_map(|it| Some((it, retargeting(it, declared)?)));
            let by_number = bypassing.map(|(it, fix)| format!("the Service {} targets it by number. {fix}", it.name));
            let is_dialled_by_number = by_number.is_some() || services.iter().any(|service| service.headless);
            let is_targeted = services.iter().any(|service| service.named_target_ports.contains(&port.name));
            let why_not = match port_obstacle(&port, declared, is_dialled_by_number, pod, pass) {
                None if !is_targeted => by_number.clone().or(Some("no Service targets it by name".to_owned())),
                None if ports.len() == MOST_PORTS => Some(format!("the relay has {MOST_PORTS} ports already")),
                why_not => why_not,
            };
            if let Some(why) = why_not.as_ref().or(by_number.as_ref()) {
                skip(&if why_not.is_some() { what } else { format!("for some clients, {what}") }, why);
            }
            is_explained = true;
            if why_not.is_none() {
                numbers.0.insert(port.relay);
                timeout_seconds = policy.timeout().max(timeout_seconds);
                ports.push(port);
            }
        }
    }
    for name in asking.iter().flat_map(|(_, policy)| policy.ports.iter().flatten()) {
        if asking.iter().all(|(container, _)| pod::named_port(container, name).is_none()) {
            skip(&format!("the relay for the port {name}"), "the container has no port of this name");
            is_explained = true;
        }
    }
    if !is_explained {
        skip("the relay", "no Service targets a TCP port that the container declares");
    }
    let control_port = numbers.next_from(ports.iter().map(|port| port.relay).max()?)?;
    let asked = asking.iter().find_map(|(_, policy)| policy.resources.as_ref());
    let (resources, refused) = resources::for_relay(pod, asked, pass);
    if resources::outgrows_limit_range(pod, &resources, pass) {
        skip("the relay", "with it, a LimitRange for whole Pods would refuse the Pod. Lower the app's limits");
        return None;
    }
    refused.inspect(|why| skip("relay.resources", why));
    Some((Plan { ports, control_port, timeout_seconds }, resources))
}

/// The port numbers that are taken.
struct Numbers(BTreeSet<u16>);

impl Numbers {
    fn next_from(&self, first: u16) -> Option<u16> {
        (first..=u16::MAX).find(|number| !self.0.contains(number))
    }
}

/// By default, a port to which a Service sends clients, so that one that it targets by number is reported.
fn is_wanted(port: &Value, container: &Value, policy: &api::Relay, services: &[&Service]) -> bool {
    if let Some(names) = &policy.ports {
        return names.iter().any(|name| name == pod::name(port));
    }
    let mut targets = services.iter().filter(|service| !service.only_monitors).flat_map(|service| &service.targets);
    is_tcp(port) && pod::serves_clients(port) && targets.any(|target| target.declared_in(container) == Some(port))
}

fn obstacle(pod: &Value, original: &Value, pass: &Pass<'_>) -> Option<&'static str> {
    let has_volume = edit::position(items(&pod["spec"]["volumes"]), RELAY_VOLUME).is_some();
    if pod::is_windows(pod) {
        Some("this is a Windows Pod")
    } else if pass.host_network {
        Some("with hostNetwork, its ports would be the node's")
    } else if pass.mesh.takes_traffic() {
        Some("a service mesh takes the Pod's traffic, and moves clients away itself")
    } else if pod::grace_seconds(pod) == 0 {
        Some("the grace period is 0")
    } else if pod::all_containers(pod).any(|it| pod::name(it) == RELAY_CONTAINER)
        || (has_volume && pod::relay::plan(original).is_none())
    {
        Some("a container or volume in the Pod uses a name that is reserved for the relay")
    } else if pass.image_access == pull::Access::Missing {
        Some(pull::MISSING)
    } else {
        resources::obstacle(pod, pass)
    }
}

fn port_obstacle(
    port: &Port,
    declared: &Value,
    is_dialled_by_number: bool,
    pod: &Value,
    pass: &Pass<'_>,
) -> Option<String> {
    let Port { name, relay, app, .. } = port;
    let labels = pod::labels(pod);
    let policies = || pass.around.network_policies.iter().filter(|policy| policy.selects(&labels));
    if !is_tcp(declared) {
        Some("it is not a TCP port".to_owned())
    } else if declared["hostPort"].as_u64().is_some_and(|it| it > 0) {
        Some("it has a hostPort".to_owned())
    } else if name.is_empty() {
        None
    } else if let Some(policy) = policies().find(|policy| policy.admits_only(name, *app, *relay)) {
        Some(format!("the NetworkPolicy {} admits it only by number. Add `- port: {name}` to that rule", policy.name))
    } else if let Some(policy) = policies().find(|it| is_dialled_by_number && it.admits_only_by_name(name, *app)) {
        Some(format!(
            "some clients connect to it by number, and the NetworkPolicy {} admits it only by name. Add `- port: {app}` to that rule",
            policy.name
        ))
    } else {
        let policy = policies().find(|policy| policy.admits_only(name, *relay, *app))?;
        Some(format!("the NetworkPolicy {} would admit more clients to port {relay}. Set relay.firstPort", policy.name))
    }
}
