//! What is known of one workload.

use lifecycle_engine::{
    api::report::ReportStatus,
    pod::{self, ProxyTrait, items},
    rules::{Finding, Service},
};
use serde_json::Value;

use super::runtimes::{self, Evidence, Recognized, Runtime};

pub struct Case<'a> {
    /// As the existing policies leave it.
    pub pod: &'a Value,
    pub kind: &'a str,
    pub findings: &'a [Finding],
    /// Those that select it.
    pub services: &'a [Service],
    /// The ports that those send clients to, by number or name.
    pub target_ports: Vec<&'a Value>,
    pub report: Option<&'a ReportStatus>,
    /// Given with `--runtime`.
    pub runtime: Option<&'static Runtime>,
}

impl<'a> Case<'a> {
    /// The regular containers, without those that a mesh injects.
    pub fn apps(&self) -> impl Iterator<Item = &'a Value> + use<'a> {
        pod::containers(self.pod).iter().filter(|container| !ProxyTrait::Injected.applies_to(pod::name(container)))
    }

    pub fn container(&self, name: &str) -> Option<&'a Value> {
        pod::long_running(self.pod).find(|container| pod::name(container) == name)
    }

    /// The TCP ports that clients use: those that a Service targets, or else those that are declared.
    pub fn served_ports(&self) -> Vec<u16> {
        let number = |port: &Value| self.apps().find_map(|container| pod::port_number(container, port));
        let mut ports: Vec<u16> = self.target_ports.iter().filter_map(|port| number(port)).collect();
        if ports.is_empty() {
            ports = self.apps().flat_map(client_ports).collect();
        }
        let mut seen = std::collections::HashSet::new();
        ports.retain(|port| seen.insert(*port));
        ports
    }

    /// `--runtime` is about the first container in which no other runtime is recognized.
    pub fn runtime_of(&self, container: &Value) -> Option<Recognized> {
        let Some(runtime) = self.runtime else { return runtimes::recognize(container) };
        let is = |it: &&Value| runtimes::recognize(it).is_some_and(|found| found.runtime.name == runtime.name);
        let meant = self.apps().find(is).or_else(|| self.apps().find(|it| runtimes::recognize(it).is_none()));
        if meant.or_else(|| self.apps().next()) == Some(container) {
            Some(Recognized { runtime, by: Evidence::Flag })
        } else {
            runtimes::recognize(container)
        }
    }
}

pub fn is_client_port(port: &Value) -> bool {
    pod::serves_clients(port) && port["protocol"].as_str().is_none_or(|protocol| protocol == "TCP")
}

pub fn client_ports(container: &Value) -> impl Iterator<Item = u16> {
    let ports = items(&container["ports"]).iter().filter(|port| is_client_port(port));
    ports.filter_map(|port| u16::try_from(port["containerPort"].as_u64()?).ok())
}
