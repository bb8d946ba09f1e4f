//! What to restart, and where to send the requests.

use anyhow::{Context, Result, bail, ensure};
use lifecycle_engine::{
    api::load::{self, Client, Statuses},
    k8s::{
        pod::{self, Labels, ProxyTrait, items},
        service::{self, Protocol, Service},
        workload::Workload,
    },
};
use serde_json::Value;

use super::{disruption::Disruption, endpoint, spread::TrafficSpread};
use crate::{
    args::{Connections, Verify},
    manifest::{self, Kind},
};

pub struct Target {
    pub kind: &'static Kind,
    pub workload: Workload,
    pub object: Value,
    pub disruption: Disruption,
    pub service: Service,
    /// The Service's spec.
    pub service_spec: Value,
    pub spread: TrafficSpread,
    /// The URL without its path.
    origin: String,
    /// The requests go through a proxy, which has connections of its own to the Pods.
    pub is_behind_proxy: bool,
    /// The Pods' port, by number or name.
    pub pod_port: Value,
    pub plan: load::Plan,
    /// The requests have a header, a query or a body, which may hold a token.
    is_confidential: bool,
    /// A probe of the path alone would get the same answer, and would take it for a success.
    pub path_suits_probe: bool,
}

pub fn check_kind(kind: &Kind) -> Result<()> {
    ensure!(
        ["Deployment", "StatefulSet", "DaemonSet"].contains(&kind.name),
        "verify needs a Deployment, StatefulSet or DaemonSet, such as deploy/web, and not a {}",
        kind.name
    );
    Ok(())
}

impl Target {
    /// `pods` are those that the [`service_selector`] selects.
    pub fn new(kind: &'static Kind, object: Value, services: &[Value], pods: &[Value], args: &Verify) -> Result<Self> {
        let workload = Workload::new(kind.name, manifest::name(&object));
        let disruption = if args.evict { Disruption::Evict } else { Disruption::Restart };
        ensure!(wanted_pods(&object) > 0, "{workload} has no Pods; scale it up first");
        if let Some(why) = obstacle_to_restart(&object).filter(|_| !args.evict) {
            bail!("a restart would not replace the Pods of {workload}, because {why}; change that, or use --evict");
        }
        let template = kind.template(&object);
        let json = choose_service(template, &workload, services, args.service.as_deref())?;
        let service = Service::from_json(json);
        let chosen = choose_port(json, args.port.as_deref())?;
        let port = pod::port_number(&Value::Null, &chosen["port"]).context("the Service's port has no number")?;
        let pod_port = if chosen["targetPort"].is_null() { port.into() } else { chosen["targetPort"].clone() };
        check_client_labels(&args.client_labels.iter().cloned().collect(), &service, &object)?;

        let name = format!("{}.{}.svc", service.name, json["metadata"]["namespace"].as_str().unwrap_or_default());
        let (host, number) = match json["spec"]["clusterIP"].as_str() {
            Some(address) if !service.headless => (address.to_owned(), Some(port)),
            // The name gives the Pods' own addresses, and nothing translates the port.
            _ => (name, pod::long_running(template).find_map(|container| pod::port_number(container, &pod_port))),
        };
        let number = number.with_context(|| format!("no container of {workload} has a port named {pod_port}"))?;
        let authority = if number == 80 { service.name.clone() } else { format!("{}:{number}", service.name) };
        let (origin, authority) = match &args.url {
            Some(url) => (format!("{}://{}", url.scheme, url.authority), url.authority.clone()),
            None => (format!("http://{}:{port}", service.name), authority),
        };
        let mut headers = args.headers.clone();
        for (name, value) in [("host", authority), ("user-agent", "kubectl-lifecycle-verify".to_owned())] {
            if headers.iter().all(|(given, _)| given != name) {
                headers.push((name.to_owned(), value));
            }
        }
        let mut spread = TrafficSpread::of(json, pods, wanted_pods(&object), disruption);
        spread.bypassed.take_if(|_| args.url.is_some());
        let clients = match args.connections {
            Connections::Both => vec![Client::New, Client::KeptAlive],
            Connections::New => vec![Client::New],
            Connections::KeptAlive => vec![Client::KeptAlive],
        };
        let mut plan = load::Plan {
            host,
            port: number,
            headers,
            rate: spread.rate(args.rate, clients.len())?,
            clients,
            expected: if args.expect_status.is_empty() {
                vec![Statuses::AsBaseline]
            } else {
                args.expect_status.clone()
            },
            pool: spread.pool(),
            timeout_seconds: args.response_timeout.as_secs().max(1).try_into().unwrap_or(u32::MAX),
            ..load::Plan::default()
        };
        endpoint::describe_request(&mut plan, Protocol::of(chosen), args)?;
        let is_confidential =
            plan.path.contains('?') || plan.body.is_some() || args.headers.iter().any(|(name, _)| name != "host");
        let is_plain_get = plan.protocol == Protocol::Http1 && plan.method.is_none() && args.url.is_none();
        let path_suits_probe =
            is_plain_get && !is_confidential && args.headers.is_empty() && args.expect_status.is_empty();
        let service_spec = json["spec"].clone();
        Ok(Self {
            kind,
            workload,
            object,
            disruption,
            service,
            service_spec,
            spread,
            origin,
            is_behind_proxy: args.url.is_some(),
            pod_port,
            plan,
            is_confidential,
            path_suits_probe,
        })
    }

    /// The path without its query, which is never shown.
    pub fn shown_path(&self) -> &str {
        self.plan.path.split('?').next().unwrap_or_default()
    }

    pub fn url(&self) -> String {
        let query = if self.plan.path.contains('?') { "?..." } else { "" };
        format!("{}{}{query}", self.origin, self.shown_path())
    }

    /// Whether the client gets its plan in a Secret. The address of a copied Service is known only after the Job exists,
    /// and CA certificates are too long for an argument.
    pub fn needs_secret(&self) -> bool {
        self.is_confidential || self.plan.tls.is_some() || self.spread.bypassed.is_some()
    }

    /// What to change in the Service before the relay can serve it.
    pub fn retargeting(&self) -> Option<String> {
        let ports = items(&self.server(self.kind.template(&self.object))["ports"]);
        let declared = ports.iter().find(|port| port["containerPort"] == self.pod_port);
        let undeclared = serde_json::json!({"containerPort": self.pod_port});
        service::retargeting(&self.service, declared.unwrap_or(&undeclared))
    }

    /// The container that gets the requests.
    pub fn server<'a>(&self, pod: &'a Value) -> &'a Value {
        let is_it = |port: &Value| port["name"] == self.pod_port || port["containerPort"] == self.pod_port;
        let declaring = pod::long_running(pod).find(|container| items(&container["ports"]).iter().any(is_it));
        let first_app = || pod::containers(pod).iter().find(|it| !ProxyTrait::Injected.applies_to(pod::name(it)));
        declaring.or_else(first_app).unwrap_or(&Value::Null)
    }
}

pub fn wanted_pods(workload: &Value) -> usize {
    let count = workload["status"]["desiredNumberScheduled"].as_u64().or(workload["spec"]["replicas"].as_u64());
    count.and_then(|count| count.try_into().ok()).unwrap_or(0)
}

fn obstacle_to_restart(workload: &Value) -> Option<&'static str> {
    let strategy = &workload["spec"]["updateStrategy"];
    if workload["spec"]["paused"] == true {
        Some("it is paused")
    } else if strategy["type"] == "OnDelete" {
        Some("its update strategy is OnDelete")
    } else {
        (strategy["rollingUpdate"]["partition"].as_u64() > Some(0)).then_some("its update strategy has a partition")
    }
}

/// The only item that is left once each preference has been applied, where it leaves any.
fn narrow<'a>(mut items: Vec<&'a Value>, preferences: &[&dyn Fn(&Value) -> bool]) -> Result<&'a Value, Vec<&'a Value>> {
    for prefers in preferences {
        if items.iter().any(|item| prefers(item)) {
            items.retain(|item| prefers(item));
        }
    }
    if let [only] = items[..] { Ok(only) } else { Err(items) }
}

/// The selector of the Service that will get the requests.
pub fn service_selector(kind: &Kind, object: &Value, services: &[Value], args: &Verify) -> Result<Labels> {
    let workload = Workload::new(kind.name, manifest::name(object));
    Ok(Service::from_json(choose_service(kind.template(object), &workload, services, args.service.as_deref())?)
        .selector)
}

fn choose_service<'a>(
    template: &Value,
    workload: &Workload,
    services: &'a [Value],
    wanted: Option<&str>,
) -> Result<&'a Value> {
    let own: Vec<&Value> = services.iter().filter(|service| Service::from_json(service).selects(template)).collect();
    let names = |services: &[&Value]| services.iter().map(|it| manifest::name(it)).collect::<Vec<_>>().join(", ");
    ensure!(!own.is_empty(), "no Service selects the Pods of {workload}, so there is nowhere to send requests");
    if let Some(wanted) = wanted {
        let found = own.iter().copied().find(|service| manifest::name(service) == wanted);
        return found
            .with_context(|| format!("no Service named {wanted} selects the Pods of {workload}; use {}", names(&own)));
    }
    let preferences: [&dyn Fn(&Value) -> bool; 3] = [
        &|service| !Service::from_json(service).only_monitors,
        &|service| !Service::from_json(service).headless,
        &|service| manifest::name(service) == workload.name,
    ];
    narrow(own, &preferences).or_else(|several| {
        bail!("several Services select the Pods of {workload}: {}; choose one with --service", names(&several))
    })
}

fn choose_port<'a>(service: &'a Value, wanted: Option<&str>) -> Result<&'a Value> {
    let name = manifest::name(service);
    let is_tcp = |port: &&Value| port["protocol"].as_str().is_none_or(|protocol| protocol == "TCP");
    let ports: Vec<&Value> = items(&service["spec"]["ports"]).iter().filter(is_tcp).collect();
    ensure!(!ports.is_empty(), "Service {name} has no TCP port");
    let list = |ports: &[&Value]| {
        let each = ports.iter().map(|port| format!("{} {}", port["port"], pod::name(port)).trim_end().to_owned());
        each.collect::<Vec<_>>().join(", ")
    };
    if let Some(wanted) = wanted {
        let number = wanted.parse::<u64>().ok();
        let found = ports.iter().copied().find(|port| port["name"] == wanted || port["port"].as_u64() == number);
        return found.with_context(|| format!("Service {name} has no TCP port {wanted}; it has {}", list(&ports)));
    }
    let is_http = |port: &Value| port["name"] == "http" || port["appProtocol"] == "http" || port["port"] == 80;
    narrow(ports, &[&pod::serves_clients, &is_http])
        .or_else(|several| bail!("Service {name} has several ports: {}; choose one with --port", list(&several)))
}

/// A client that the Service or the workload selects would get requests, or be counted as a replica.
fn check_client_labels(labels: &Labels, service: &Service, workload: &Value) -> Result<()> {
    let own: Labels = serde_json::from_value(workload["spec"]["selector"]["matchLabels"].clone()).unwrap_or_default();
    for (selector, owner) in [(&service.selector, "the Service"), (&own, "the workload")] {
        let selects = !selector.is_empty() && selector.iter().all(|(key, value)| labels.get(key) == Some(value));
        ensure!(!selects, "with these --client-labels, {owner} would select the client Pod; use other labels");
    }
    Ok(())
}
