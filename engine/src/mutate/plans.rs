//! A policy's steps and a container's own hook, in the agent's terms.

use lifecycle_plan as plan;
use lifecycle_plan::{Check, HookKind, HttpRequest, OwnHook, busy::Sign, gauge::Gauge};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{mesh, pass::Pass};
use crate::{
    api::{
        self, Action, Busy, Drain, DrainUntil, Header, HookRuns, HttpGet, OnFailure, Port, PortNames, ProbeCheck,
        Scheme, UnknownPort,
    },
    k8s::pod,
    policy::NamedStep,
};

const DEFAULT_STEP_SECONDS: u32 = 30;
const DEFAULT_IDLE_SECONDS: u32 = 3600;
const DEFAULT_QUIET_SECONDS: u32 = 2;

/// Why a step can't run in this Pod.
#[derive(Debug, thiserror::Error)]
pub enum Unusable {
    #[error(transparent)]
    UnknownPort(#[from] UnknownPort),
    #[error("with hostPID, the agent cannot tell the container's main process from the node's processes")]
    SignalUnderHostPid,
    #[error("with hostNetwork, it would watch every port of the node: declare the container's ports, or set `ports`")]
    DrainOfWholeNode,
    #[error("the container declares only monitoring ports, which have no clients to wait for: set `ports`")]
    DrainOfMonitoringPorts,
    #[error("{}. Use an httpGet, grpc, postgres, mysql or redis check", mesh::TCP_ALWAYS_PASSES)]
    TcpBehindMesh,
    #[error("it is only for preStop")]
    OnlyForPreStop,
    #[error("the agent cannot run this container's postStart hook, so the file would stay after a restart")]
    MarkWouldStay,
    #[error("the container has no memory limit of its own for the memory check")]
    NoMemoryLimit,
    #[error("it has a check that this version does not know")]
    UnknownCheck,
    #[error("no policy sets busy.checks or busy.gauge for the container")]
    NoSign,
    #[error("with hostNetwork, the Pod's address is the node's, and the operator does not connect to that")]
    AddressIsTheNodes,
    #[error("the agent starts the checks in the container's postStart hook, and cannot run that hook")]
    NoReporter,
}

pub fn check(check: api::Check<'_>, container: &Value, pass: &Pass<'_>) -> Result<Check, Unusable> {
    match check.planned(&|name| pod::named_port(container, name))? {
        check if pass.mesh.defeats(&check, true) => Err(Unusable::TcpBehindMesh),
        Check::Memory(_) if pod::quantity(&container["resources"]["limits"]["memory"]).is_none_or(|it| it == 0) => {
            Err(Unusable::NoMemoryLimit)
        }
        check => Ok(check),
    }
}

/// One check that cannot work leaves all out, because the rest would pass where the policy wants them to fail.
pub fn checks(written: &[ProbeCheck], container: &Value, pass: &Pass<'_>) -> Result<Vec<Check>, Unusable> {
    written.iter().map(|entry| check(entry.0.given().next().ok_or(Unusable::UnknownCheck)?, container, pass)).collect()
}

pub fn sign(busy: &Busy, container: &Value, pass: &Pass<'_>) -> Result<Sign, Unusable> {
    let Some(api::BusyGauge { port, path, name, labels }) = &busy.gauge else {
        return checks(busy.checks.as_ref().ok_or(Unusable::NoSign)?, container, pass).map(Sign::Checks);
    };
    Ok(Sign::Gauge(Gauge {
        port: port.number(&|name| pod::named_port(container, name))?,
        path: path.as_deref().unwrap_or("/metrics").to_owned(),
        name: name.clone(),
        labels: labels.clone().unwrap_or_default(),
    }))
}

pub fn step(
    named: &NamedStep<'_>,
    hook: HookKind,
    busy: Option<&Busy>,
    container: &Value,
    pass: &Pass<'_>,
) -> Result<plan::Step, Unusable> {
    let ports: PortNames<'_> = &|name| pod::named_port(container, name);
    let step = named.step;
    let mut timeout_seconds = Some(step.timeout_seconds.unwrap_or(DEFAULT_STEP_SECONDS));
    let action = match named.action {
        Action::Exec(exec) => plan::Action::Exec { command: exec.command.clone() },
        Action::HttpGet(get) => plan::Action::HttpGet(get.planned(ports)?),
        Action::HttpPost(post) => {
            plan::Action::HttpPost(HttpRequest { body: post.body.clone(), ..post.request.planned(ports)? })
        }
        Action::Sleep(sleep) => {
            timeout_seconds = None;
            plan::Action::Sleep { seconds: sleep.seconds.min(step.timeout_seconds.unwrap_or(u32::MAX)) }
        }
        Action::WaitFor(wait) => plan::Action::WaitFor(check(wait, container, pass)?),
        Action::Drain(options) => drain(options, container, pass)?,
        Action::MarkStopping | Action::WaitUntilIdle if hook == HookKind::PostStart => {
            return Err(Unusable::OnlyForPreStop);
        }
        Action::WaitUntilIdle => {
            timeout_seconds = step.timeout_seconds.or(Some(DEFAULT_IDLE_SECONDS));
            plan::Action::WaitUntilIdle(sign(busy.ok_or(Unusable::NoSign)?, container, pass)?)
        }
        Action::MarkStopping => {
            timeout_seconds = None;
            plan::Action::MarkStopping {}
        }
        Action::Signal(_) if pass.host_pid => return Err(Unusable::SignalUnderHostPid),
        Action::Signal(signal) => {
            plan::Action::Signal { name: format!("SIG{}", signal.name.trim_start_matches("SIG")) }
        }
    };
    Ok(plan::Step {
        name: named.name.unwrap_or(named.action.keyword()).to_owned(),
        action,
        timeout_seconds,
        retries: step.retries.unwrap_or(0),
        once_per_pod: step.runs == Some(HookRuns::OncePerPod),
        on_failure: on_failure(step.on_failure.unwrap_or(match hook {
            HookKind::PostStart => OnFailure::Fail,
            HookKind::PreStop => OnFailure::Continue,
        })),
        when: checks(step.when.as_deref().unwrap_or_default(), container, pass)?,
        repeat: step.repeat,
    })
}

pub fn on_failure(choice: OnFailure) -> plan::OnFailure {
    match choice {
        OnFailure::Fail => plan::OnFailure::Fail,
        OnFailure::Continue => plan::OnFailure::Continue,
    }
}

fn drain(options: &Drain, container: &Value, pass: &Pass<'_>) -> Result<plan::Action, Unusable> {
    let ports: Vec<u16> = if let Some(ports) = &options.ports {
        ports.iter().map(|port| port.number(&|name| pod::named_port(container, name))).collect::<Result<_, _>>()?
    } else {
        let is_tcp = |port: &&Value| port["protocol"].is_null() || port["protocol"] == "TCP";
        let declared = || pod::items(&container["ports"]).iter().filter(is_tcp);
        // A scraper keeps its connection open between scrapes.
        if declared().next().is_some() && !declared().any(pod::serves_clients) {
            return Err(Unusable::DrainOfMonitoringPorts);
        }
        declared()
            .filter(|port| pod::serves_clients(port))
            .filter_map(|port| pod::port_number(container, &port["containerPort"]))
            .collect()
    };
    if ports.is_empty() && pass.host_network {
        return Err(Unusable::DrainOfWholeNode);
    }
    let idle = options.until == Some(DrainUntil::Idle);
    Ok(plan::Action::Drain {
        ports,
        quiet_seconds: idle.then(|| options.quiet_seconds.unwrap_or(DEFAULT_QUIET_SECONDS)),
    })
}

/// A container's own handler as the agent would run it, unless that would lose a field or can't work.
pub fn own_hook(handler: &Value, container: &Value) -> Option<OwnHook> {
    let mut actions = handler.as_object()?.iter().filter(|(_, action)| !action.is_null());
    let (kind, action) = actions.next().filter(|_| actions.next().is_none())?;
    let has_only = |known| pod::has_only(action, known);
    match kind.as_str() {
        "sleep" if has_only(&["seconds"]) => Some(OwnHook::Sleep { seconds: pod::seconds(&action["seconds"])? }),
        "exec" if has_only(&["command"]) => Some(OwnHook::Exec { command: Vec::deserialize(&action["command"]).ok()? }),
        // One with a host is called from the node, which may reach what the Pod can't.
        "httpGet" if has_only(&["port", "path", "scheme", "httpHeaders"]) => {
            let get = HttpGet::deserialize(action).ok()?;
            get.planned(&|name| pod::named_port(container, name)).ok().map(OwnHook::HttpGet)
        }
        _ => None,
    }
}

/// The reverse of [`own_hook`].
pub fn own_handler(own: &OwnHook) -> Value {
    match own {
        OwnHook::Sleep { seconds } => json!({"sleep": {"seconds": seconds}}),
        OwnHook::Exec { command } => json!({"exec": {"command": command}}),
        OwnHook::HttpGet(request) => {
            let headers = request.headers.iter().cloned().map(|(name, value)| Header { name, value });
            json!({"httpGet": HttpGet {
                port: Port::Number(request.port),
                path: Some(request.path.clone()).filter(|path| !path.is_empty()),
                host: request.host.clone(),
                scheme: Some(if request.https { Scheme::Https } else { Scheme::Http }),
                http_headers: Some(headers.collect()).filter(|headers: &Vec<_>| !headers.is_empty()),
            }})
        }
    }
}
