//! What a service mesh changes about a Pod's traffic, and so about the probes, waits and hooks that can work in it.

use lifecycle_plan::Check;
use serde_json::Value;

use super::{environment::PodEnvironment, settings::Settings};
use crate::k8s::pod::{self, ProbeKind, ProxyTrait};

/// Each lists ports, and in Linkerd's also ranges of ports, whose traffic does not go through the proxy.
const DIRECT_INBOUND: [&str; 4] = [
    "traffic.sidecar.istio.io/excludeInboundPorts",
    "config.linkerd.io/skip-inbound-ports",
    "traffic.kuma.io/exclude-inbound-ports",
    "consul.hashicorp.com/transparent-proxy-exclude-inbound-ports",
];
const DIRECT_OUTBOUND: [&str; 4] = [
    "traffic.sidecar.istio.io/excludeOutboundPorts",
    "config.linkerd.io/skip-outbound-ports",
    "traffic.kuma.io/exclude-outbound-ports",
    "consul.hashicorp.com/transparent-proxy-exclude-outbound-ports",
];
const DATAPLANE_MODE: &str = "istio.io/dataplane-mode";

pub const TCP_ALWAYS_PASSES: &str = "the service mesh accepts every TCP connection itself, so a tcpSocket check would \
                                     pass even if the server is down";

pub const MYSQL_ALWAYS_PASSES: &str = "always passes here: in a probe it only looks for an open port, and the service \
                                       mesh accepts every TCP connection itself. Use an exec check that logs in";

#[derive(Clone, Copy)]
pub struct Mesh<'a> {
    pod: &'a Value,
    /// The container that the Pod's traffic is redirected to.
    proxy: Option<&'a str>,
    /// A proxy on the node takes the traffic, from before the first container starts.
    is_ambient: bool,
    has_rewritten_probes: bool,
}

impl<'a> Mesh<'a> {
    pub fn of(pod: &'a Value, settings: &Settings, around: PodEnvironment<'_>) -> Self {
        // A gateway is a proxy with no app beside it, and nothing is redirected there.
        let has_app = pod::long_running(pod).any(|container| !settings.is_mesh_proxy(pod::name(container)));
        let in_namespace = around.namespace_labels.and_then(|labels| labels.get(DATAPLANE_MODE)).map(String::as_str);
        let shows_rewriting = |container: &Value| {
            ProbeKind::ALL.iter().any(|kind| is_rewritten(container, kind.key()))
                || pod::items(&container["env"]).iter().any(|variable| pod::name(variable) == "ISTIO_KUBE_APP_PROBERS")
        };
        Self {
            pod,
            proxy: pod::long_running(pod).map(pod::name).find(|name| has_app && settings.intercepts_traffic(name)),
            is_ambient: pod["metadata"]["labels"][DATAPLANE_MODE].as_str().or(in_namespace) == Some("ambient")
                && pod["spec"]["hostNetwork"] != true,
            has_rewritten_probes: pod::long_running(pod).any(shows_rewriting),
        }
    }

    pub fn takes_traffic(&self) -> bool {
        self.proxy.is_some() || self.is_ambient
    }

    /// Why a probe action that is added now can't work. The mesh's injector has run, and will not rewrite it.
    pub fn probe_obstacle(&self, container: &Value, kind: &str, action: &Value) -> Option<&'static str> {
        let port = pod::port_number(container, &action["port"])?;
        if self.lists(&DIRECT_INBOUND, port) || self.proxy == Some(pod::name(container)) {
            return None;
        }
        let would_rewrite = self.proxy.is_some_and(|proxy| ProxyTrait::RewritesProbes.applies_to(proxy))
            && pod::annotation(self.pod, "sidecar.istio.io/rewriteAppHTTPProbers") != Some("false");
        if kind == "tcpSocket" {
            (self.proxy.is_some() || self.has_rewritten_probes).then_some(TCP_ALWAYS_PASSES)
        } else {
            (would_rewrite || self.has_rewritten_probes).then_some(
                "a service mesh has already been injected, and would block a probe that it has not rewritten. Put the \
                 probe in the Pod template",
            )
        }
    }

    /// Whether the check would reach only the mesh. `proxy_runs` says whether the Pod's proxy has started by then.
    pub fn defeats(&self, check: &Check, proxy_runs: bool) -> bool {
        let is_redirected = |port| self.proxy.is_some() && proxy_runs && !self.lists(&DIRECT_OUTBOUND, port);
        matches!(check, Check::TcpSocket { port, .. } if self.is_ambient || is_redirected(*port))
            && !check.subject().is_this_pod()
    }

    /// The same for a check that does less in a probe than in a wait.
    pub fn defeats_in_probe(&self, check: &Check) -> bool {
        let Check::Mysql(server) = check else { return false };
        self.defeats(&Check::TcpSocket { host: server.host.clone(), port: server.port }, true)
    }

    fn lists(&self, annotations: &[&str], port: u16) -> bool {
        let mut items =
            annotations.iter().filter_map(|key| pod::annotation(self.pod, key)).flat_map(|it| it.split(','));
        items.any(|item| {
            let (first, last) = item.split_once('-').unwrap_or((item, item));
            matches!((first.trim().parse(), last.trim().parse()), (Ok(first), Ok(last)) if (first..=last).contains(&port))
        })
    }
}

/// Whether Istio's agent answers this probe. It uses the timeout that the probe had at injection.
pub fn is_rewritten(container: &Value, probe: &str) -> bool {
    let probe = pod::inner_probe(&container[probe]);
    let path = probe["httpGet"]["path"].as_str().and_then(|path| path.strip_prefix("/app-health/"));
    path.is_some_and(|path| path.split('/').next() == Some(pod::name(container)))
}
