//! The Pod as the rules see it. A template has no defaults filled in, so they are supplied here.

use lifecycle_agent::plan::{HookKind, HookPlan, OwnHook};
use serde_json::Value;

use super::{Service, Subject};
use crate::pod::{self, items};

const MESH_PROXIES: [&str; 5] = ["istio-proxy", "linkerd-proxy", "consul-dataplane", "kuma-sidecar", "envoy-sidecar"];

pub struct PodView<'a> {
    pub subject: &'a Subject<'a>,
    pub spec: &'a Value,
    /// Init containers first, as they start.
    pub containers: Vec<Container<'a>>,
}

pub struct Container<'a> {
    pub name: &'a str,
    pub json: &'a Value,
    pub role: Role,
    index: usize,
    pub hooks: Vec<Hook<'a>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Init,
    Sidecar,
    Ordinary,
}

pub struct Hook<'a> {
    pub kind: HookKind,
    pub json: &'a Value,
    /// Where the agent runs the hook.
    pub plan: Option<HookPlan>,
}

impl<'a> PodView<'a> {
    pub fn new(subject: &'a Subject<'a>) -> Self {
        let spec = &subject.pod["spec"];
        let init = items(&spec["initContainers"]).iter().enumerate().map(|(index, json)| {
            Container::new(json, index, if pod::is_sidecar(json) { Role::Sidecar } else { Role::Init })
        });
        let ordinary = items(&spec["containers"]).iter().enumerate();
        let containers = init.chain(ordinary.map(|(index, json)| Container::new(json, index, Role::Ordinary)));
        Self { subject, spec, containers: containers.collect() }
    }

    pub fn with_role(&self, role: Role) -> impl Iterator<Item = &Container<'a>> {
        self.containers.iter().filter(move |container| container.role == role)
    }

    /// Those that may have hooks and probes.
    pub fn long_running(&self) -> impl Iterator<Item = &Container<'a>> {
        self.containers.iter().filter(|container| container.role != Role::Init)
    }

    pub fn is_job(&self) -> bool {
        matches!(self.subject.kind, "Job" | "CronJob")
    }

    pub fn is_batch(&self) -> bool {
        self.is_job() || matches!(self.spec["restartPolicy"].as_str(), Some("Never" | "OnFailure"))
    }

    pub fn grace_seconds(&self) -> i64 {
        pod::grace_seconds(self.subject.pod).into()
    }

    pub fn own_services(&self) -> impl Iterator<Item = &'a Service> {
        self.subject.services.iter().filter(|service| service.selects(self.subject.pod))
    }
}

impl<'a> Container<'a> {
    fn new(json: &'a Value, index: usize, role: Role) -> Self {
        let hooks = [HookKind::PostStart, HookKind::PreStop].into_iter().filter_map(|kind| {
            let json = Some(&json["lifecycle"][kind.as_str()]).filter(|hook| hook.is_object())?;
            Some(Hook { kind, json, plan: pod::agent_plan(json).and_then(Result::ok) })
        });
        Self { name: pod::name(json), json, role, index, hooks: hooks.collect() }
    }

    pub fn pointer(&self) -> String {
        let list = if self.role == Role::Ordinary { "containers" } else { "initContainers" };
        format!("/spec/{list}/{}", self.index)
    }

    /// Its probes and hooks are the mesh's business, and the workload's author cannot change them.
    pub fn is_mesh_proxy(&self) -> bool {
        MESH_PROXIES.contains(&self.name)
    }

    pub fn hook(&self, kind: HookKind) -> Option<&Hook<'a>> {
        self.hooks.iter().find(|hook| hook.kind == kind)
    }

    /// `command`, then `args`.
    pub fn argv(&self) -> Vec<&'a str> {
        let mut argv = strings(&self.json["command"]);
        argv.extend(strings(&self.json["args"]));
        argv
    }

    pub fn ports(&self) -> &'a [Value] {
        items(&self.json["ports"])
    }

    pub fn declares_port(&self, port: &Value) -> bool {
        self.ports().iter().any(|declared| declared["name"] == *port || declared["containerPort"] == *port)
    }

    pub fn has_variable(&self, name: &str) -> bool {
        items(&self.json["env"]).iter().any(|variable| variable["name"] == name)
    }
}

impl Hook<'_> {
    pub fn field(&self) -> String {
        format!("/lifecycle/{}", self.kind)
    }

    /// The command of the container's own hook, also where the agent chains it.
    pub fn own_command(&self) -> Vec<&str> {
        match &self.plan {
            Some(HookPlan { own: Some(OwnHook::Exec { command }), .. }) => command.iter().map(String::as_str).collect(),
            Some(_) => Vec::new(),
            None => strings(&self.json["exec"]["command"]),
        }
    }

    /// The request of the container's own hook, also where the agent chains it.
    pub fn own_request(&self) -> Option<Request<'_>> {
        match &self.plan {
            Some(HookPlan { own: Some(OwnHook::HttpGet(request)), .. }) => Some(Request {
                host: request.host.as_deref().unwrap_or_default(),
                port: request.port.into(),
                path: &request.path,
                header_values: request.headers.iter().map(|(_, value)| value.as_str()).collect(),
            }),
            Some(_) => None,
            None => Some(&self.json["httpGet"]).filter(|request| request.is_object()).map(|request| Request {
                host: request["host"].as_str().unwrap_or_default(),
                port: request["port"].clone(),
                path: request["path"].as_str().unwrap_or_default(),
                header_values: items(&request["httpHeaders"]).iter().filter_map(|h| h["value"].as_str()).collect(),
            }),
        }
    }
}

pub struct Request<'a> {
    pub host: &'a str,
    pub port: Value,
    pub path: &'a str,
    pub header_values: Vec<&'a str>,
}

pub fn strings(list: &Value) -> Vec<&str> {
    items(list).iter().filter_map(Value::as_str).collect()
}
