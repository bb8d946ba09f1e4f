//! A Service: which Pods it selects, and where it sends their clients.

use std::{collections::BTreeMap, fmt};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::pod;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Service {
    pub name: String,
    pub selector: BTreeMap<String, String>,
    /// It has no cluster IP, so its name resolves only once it has an endpoint.
    pub headless: bool,
    /// It can have an endpoint before this workload is ready: it publishes unready Pods, or also selects others.
    pub has_other_endpoints: bool,
    /// It is there for metrics or health checks, which a missed request does not harm.
    pub only_monitors: bool,
    /// The container ports that it targets by name.
    pub named_target_ports: Vec<String>,
    /// Where it sends clients. Ports for monitoring are left out.
    pub targets: Box<[Target]>,
}

/// One `targetPort`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Target {
    pub port: TargetPort,
    /// The Service's own port.
    pub number: u16,
    pub is_tcp: bool,
    /// The Service's port says so, by its name, `appProtocol` or number.
    pub is_http: bool,
    /// Where its name or `appProtocol` says so.
    pub protocol: Option<Protocol>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Protocol {
    #[default]
    Http1,
    Http2,
    Grpc,
    Websocket,
}

impl Protocol {
    pub const ALL: [Self; 4] = [Self::Http1, Self::Http2, Self::Grpc, Self::Websocket];

    /// For a Service's port. A name that starts with the protocol is the convention of service meshes.
    pub fn of(port: &Value) -> Option<Self> {
        let by_word = |label: &str| match label.split('-').next()? {
            _ if label.starts_with("grpc-web") => Some(Self::Http1),
            "http" => Some(Self::Http1),
            "http2" | "h2c" => Some(Self::Http2),
            "grpc" => Some(Self::Grpc),
            "ws" | "websocket" | "websockets" => Some(Self::Websocket),
            _ => None,
        };
        let declared = port["appProtocol"].as_str().unwrap_or_default().to_ascii_lowercase();
        match (by_word(declared.trim_start_matches("kubernetes.io/")), by_word(pod::name(port))) {
            // Kubernetes has no value of its own for gRPC.
            (Some(Self::Http2), Some(Self::Grpc)) => Some(Self::Grpc),
            (declared, named) => declared.or(named),
        }
    }

    /// Its clients always keep their connections.
    pub fn is_long_lived(self) -> bool {
        self != Self::Http1
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Http1 => "http1",
            Self::Http2 => "http2",
            Self::Grpc => "grpc",
            Self::Websocket => "websocket",
        }
    }
}

impl fmt::Display for Protocol {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TargetPort {
    Number(u16),
    Name(Box<str>),
}

impl Service {
    pub fn from_json(service: &Value) -> Self {
        let spec = &service["spec"];
        let selector = spec["selector"].as_object().into_iter().flatten();
        let (name, ports) = (pod::name(&service["metadata"]), pod::items(&spec["ports"]));
        Self {
            name: name.to_owned(),
            only_monitors: name.ends_with("-metrics") || (!ports.is_empty() && !ports.iter().any(pod::serves_clients)),
            selector: selector.filter_map(|(key, value)| Some((key.clone(), value.as_str()?.to_owned()))).collect(),
            named_target_ports: ports
                .iter()
                .filter_map(|port| port["targetPort"].as_str())
                .map(str::to_owned)
                .collect(),
            targets: ports.iter().filter(|port| pod::serves_clients(port)).filter_map(Target::of).collect(),
            headless: spec["clusterIP"] == "None",
            has_other_endpoints: spec["publishNotReadyAddresses"] == true,
        }
    }

    /// A Service with no selector selects nothing.
    pub fn selects(&self, pod: &Value) -> bool {
        let labels = &pod["metadata"]["labels"];
        !self.selector.is_empty() && self.selector.iter().all(|(key, value)| labels[key] == value.as_str())
    }
}

impl Target {
    fn of(port: &Value) -> Option<Self> {
        let number = |key| u16::try_from(port[key].as_u64()?).ok().filter(|number| *number > 0);
        let target = match port["targetPort"].as_str().filter(|name| !name.is_empty()) {
            Some(name) => TargetPort::Name(name.into()),
            None => TargetPort::Number(number("targetPort").or(number("port"))?),
        };
        Some(Self {
            port: target,
            number: number("port").unwrap_or_default(),
            is_tcp: is_tcp(port),
            is_http: is_http(port) || Protocol::of(port).is_some(),
            protocol: Protocol::of(port),
        })
    }

    /// The entry of the container's `ports` that this leads to.
    pub fn declared_in<'a>(&self, container: &'a Value) -> Option<&'a Value> {
        pod::items(pod::field(container, "ports")).iter().find(|declared| {
            is_tcp(declared) == self.is_tcp
                && match &self.port {
                    TargetPort::Number(number) => declared["containerPort"] == *number,
                    TargetPort::Name(name) => pod::name(declared) == &**name,
                }
        })
    }
}

/// What to change so that the Service reaches the container's port by name, if it does so by number. The clients of a
/// headless Service dial the number in any case.
pub fn retargeting(service: &Service, declared: &Value) -> Option<String> {
    let is_by_number = |target: &&Target| {
        target.is_tcp && matches!(target.port, TargetPort::Number(number) if declared["containerPort"] == number)
    };
    let number = service.targets.iter().find(is_by_number).filter(|_| !service.headless)?.number;
    Some(match pod::name(declared) {
        "" => format!(
            "Give the port a name, such as `name: http`, and roll that out. Then, in the Service, set `targetPort: http` for \
             port {number}"
        ),
        name => format!("In the Service, set `targetPort: {name}` for port {number}"),
    })
}

/// For a container's or a Service's port.
pub fn is_tcp(port: &Value) -> bool {
    port["protocol"].as_str().is_none_or(|protocol| protocol == "TCP")
}

/// Whether a container's or a Service's port is labelled as HTTP, or has one of its usual numbers.
pub fn is_http(port: &Value) -> bool {
    const WORDS: [&str; 7] = ["http", "https", "http2", "h2c", "grpc", "web", "ws"];
    const NUMBERS: [u16; 5] = [80, 443, 8000, 8080, 8443];
    let labels = [pod::name(port), port["appProtocol"].as_str().unwrap_or_default()];
    labels.iter().flat_map(|label| label.split(['-', '/'])).any(|word| WORDS.contains(&word))
        || NUMBERS.iter().any(|number| port["port"] == *number || port["containerPort"] == *number)
}
