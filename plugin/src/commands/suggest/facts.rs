//! What is known of one workload.

use lifecycle_engine::{
    api::report::ReportStatus,
    k8s::{
        pod::{self, ProxyTrait, items},
        service::{self, Service, Target, TargetPort},
        workload::strategy,
    },
    rules::Finding,
};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::runtimes::{self, Evidence, Recognized, Runtime};

#[derive(Clone, Copy)]
pub struct WorkloadFacts<'a> {
    /// As the existing policies, and the settings chosen so far, leave it.
    pub pod: &'a Value,
    pub kind: &'a str,
    pub findings: &'a [Finding],
    /// Those that select it.
    pub services: &'a [Service],
    pub update: Update,
    /// Its author or a policy has turned `no-drain-delay` off.
    pub ignores_drain_delay: bool,
    pub report: Option<&'a ReportStatus>,
    /// Given with `--runtime`.
    pub runtime: Option<&'static Runtime>,
    /// `--relay` was given.
    pub wants_relay: bool,
    /// A policy asks for it. It is left out of `pod`, so that the ports have the app's own numbers.
    pub has_relay: bool,
}

/// What serves while one of the workload's Pods is replaced.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Update {
    OtherPods,
    /// The Pods of other nodes, but none on this node.
    OtherNodes,
    /// Each second that the old Pod takes to stop is a second of outage.
    Nothing,
}

impl Update {
    pub fn of(kind: &str, spec: &Value) -> Self {
        let strategy = json!({"replicas": spec["replicas"].as_u64().unwrap_or(1).max(1), "strategy": spec["strategy"]});
        match kind {
            "Deployment" if Deserialize::deserialize(strategy).is_ok_and(|it| strategy::leaves_none_serving(&it)) => {
                Self::Nothing
            }
            "StatefulSet" if spec["replicas"].as_u64().unwrap_or(1) <= 1 => Self::Nothing,
            "DaemonSet" if strategy::stops_old_pod_first(kind, spec).is_some() => Self::OtherNodes,
            "DaemonSet" if spec["updateStrategy"]["type"] == "OnDelete" => Self::OtherNodes,
            _ => Self::OtherPods,
        }
    }
}

impl<'a> WorkloadFacts<'a> {
    /// The regular containers, without those that a mesh injects.
    pub fn apps(&self) -> impl Iterator<Item = &'a Value> + use<'a> {
        pod::containers(self.pod).iter().filter(|container| !ProxyTrait::Injected.applies_to(pod::name(container)))
    }

    pub fn container(&self, name: &str) -> Option<&'a Value> {
        pod::long_running(self.pod).find(|container| pod::name(container) == name)
    }

    /// The TCP ports to which Services send clients.
    pub fn targets(&self) -> impl Iterator<Item = &'a Target> + use<'a> {
        let serving = self.services.iter().filter(|service| !service.only_monitors);
        serving.flat_map(|service| &service.targets).filter(|target| target.is_tcp)
    }

    /// The number of the target, if it is surely a port of this container.
    pub fn number_in(&self, container: &Value, target: &Target) -> Option<u16> {
        match (target.declared_in(container), &target.port) {
            (Some(port), _) => {
                pod::port_number(container, &port["containerPort"]).filter(|_| pod::serves_clients(port))
            }
            (None, TargetPort::Number(number)) if pod::long_running(self.pod).count() == 1 => Some(*number),
            (None, _) => None,
        }
    }

    /// The TCP ports that clients use: those that a Service targets, or else those that are declared.
    pub fn served_ports(&self) -> Vec<u16> {
        let number = |target: &Target| match &target.port {
            TargetPort::Number(number) => Some(*number),
            TargetPort::Name(name) => pod::long_running(self.pod).find_map(|it| pod::named_port(it, name)),
        };
        let mut ports: Vec<u16> = self.targets().filter_map(number).collect();
        if ports.is_empty() {
            ports = self.apps().flat_map(client_ports).collect();
        }
        let mut seen = std::collections::HashSet::new();
        ports.retain(|port| seen.insert(*port));
        ports
    }

    pub fn runtime_of(&self, container: &Value) -> Option<Recognized> {
        let given = || self.runtime.filter(|_| self.named_by_flag().map(pod::name) == Some(pod::name(container)));
        runtimes::recognize(container).or_else(|| given().map(|runtime| Recognized { runtime, by: Evidence::Flag }))
    }

    /// The container that `--runtime` is about: the only one whose program is unknown, or of several the only one that a
    /// Service targets.
    pub fn named_by_flag(&self) -> Option<&'a Value> {
        let runtime = self.runtime?;
        if self.apps().filter_map(runtimes::recognize).any(|found| found.runtime.name == runtime.name) {
            return None;
        }
        let mut unknown: Vec<&Value> = self.apps().filter(|it| runtimes::is_unknown(it)).collect();
        if unknown.len() > 1 && runtime.is_server() {
            unknown.retain(|container| self.targets().any(|target| self.number_in(container, target).is_some()));
        }
        if let [only] = unknown[..] { Some(only) } else { None }
    }
}

pub fn client_ports(container: &Value) -> impl Iterator<Item = u16> {
    let ports = items(&container["ports"]).iter().filter(|port| pod::serves_clients(port) && service::is_tcp(port));
    ports.filter_map(|port| u16::try_from(port["containerPort"].as_u64()?).ok())
}
