//! The ports of containers and Services.

use serde_json::Value;

use super::fields::{all_containers, items, name};

/// The number of the container's port with this name.
pub fn named_port(container: &Value, port: &str) -> Option<u16> {
    let declared = items(&container["ports"]).iter().find(|declared| name(declared) == port)?;
    u16::try_from(declared["containerPort"].as_u64()?).ok()
}

/// The number that a probe's or hook's `port` stands for in this container.
pub fn port_number(container: &Value, port: &Value) -> Option<u16> {
    match port {
        Value::String(name) => named_port(container, name),
        number => u16::try_from(number.as_u64()?).ok(),
    }
}

/// The number of each port that a container of the Pod declares.
pub fn declared_ports(pod: &Value) -> impl Iterator<Item = u16> {
    let declared = all_containers(pod).flat_map(|container| items(&container["ports"]));
    declared.filter_map(|port| port_number(&Value::Null, &port["containerPort"]))
}

/// Whether clients may depend on a container's or Service's port. Its name can show that only monitoring uses it.
pub fn serves_clients(port: &Value) -> bool {
    const MONITORING: [&str; 14] = [
        "metric",
        "health",
        "healthz",
        "healthcheck",
        "healthchecks",
        "prom",
        "prometheus",
        "promhttp",
        "telemetry",
        "monitor",
        "monitoring",
        "pprof",
        "debug",
        "debugger",
    ];
    // Whole words only, since `promo` and `healthcare` have clients. `metricshttps` has none, unlike `biometrics`.
    let mut words = name(port).split('-').map(|word| word.trim_end_matches(|it: char| it.is_ascii_digit()));
    !words.any(|word| MONITORING.contains(&word) || (word.contains("metrics") && !word.contains("ometrics")))
}
