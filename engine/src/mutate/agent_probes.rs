//! Hands probes to the agent: those with `checks`, and a liveness or startup probe that `restarts` guards.
//!
//! A container's probes are unwrapped first and wrapped last, so that all other changes see the probes themselves.

use std::borrow::Cow;

use lifecycle_plan as plan;
use lifecycle_plan::{Check, HookKind, HookPlan, PlanError, ProbeAction, ProbePlan, ProbeRole, RestartGuard};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    agent, hooks, mesh,
    notes::{Notes, Topic},
    pass::Pass,
    plans::{self, Unusable},
    warm_up,
};
use crate::{
    api::{self, GrpcProbe, HttpGet, ProbeCheck, TcpSocket},
    k8s::pod::{self, AgentProbe, CHECKS, PROBE_ACTIONS, ProbeKind},
    policy::MergedRestarts,
};

/// Changes nothing if any plan cannot be read.
pub fn unwrap(container: &mut Value) -> Result<(), PlanError> {
    for kind in ProbeKind::ALL {
        AgentProbe::of(&container[kind.key()]).transpose()?;
    }
    for key in ProbeKind::ALL.map(ProbeKind::key) {
        if let Cow::Owned(inner) = pod::inner_probe(&container[key]) {
            container[key] = inner;
        }
    }
    if warm_up::is_empty_probe(pod::field(container, ProbeKind::Startup.key())) {
        super::edit::remove(container, ProbeKind::Startup.key());
    }
    Ok(())
}

/// `post_start` are the steps that the startup probe is to run.
pub fn wrap(
    container: &mut Value,
    restarts: Option<&MergedRestarts<'_>>,
    post_start: Option<&HookPlan>,
    pass: &Pass<'_>,
    notes: &mut Notes,
) {
    for kind in ProbeKind::ALL {
        let post_start = post_start.filter(|_| kind == ProbeKind::Startup);
        let Some(probe) = kind.of(container) else {
            let added =
                post_start.map(|_| through_agent(container, &warm_up::empty_probe(), kind, None, post_start, pass));
            if let Some(Ok(added)) = added {
                container[kind.key()] = added;
            }
            continue;
        };
        let wrapped = |guard| through_agent(container, probe, kind, guard, post_start, pass);
        let subject = format!("{}'s {}", pod::name(container), kind.key());
        let mut note = |message: String| notes.left_out(Topic::Probe, format!("{subject}: {message}"));
        let guarded = restarts.filter(|restarts| is_guarded(kind, probe, restarts)).and_then(|restarts| {
            let guarded = match guard(container, kind, restarts, pass, &mut note) {
                Ok(guard) if kind == ProbeKind::Startup && guard.unless_down.is_empty() => return None,
                guard => guard.and_then(|guard| wrapped(Some(guard))),
            };
            guarded.map_err(|reason| note(format!("restarts is skipped, because {reason}"))).ok()
        });
        let checks = Vec::<Check>::deserialize(&probe[CHECKS]).unwrap_or_default();
        if checks.iter().any(|check| pass.mesh.defeats_in_probe(check)) {
            note(format!("a mysql check {}", mesh::MYSQL_ALWAYS_PASSES));
        }
        let unguarded = || (probe.get(CHECKS).is_some() || post_start.is_some()).then(|| wrapped(None).ok()).flatten();
        if let Some(wrapped) = guarded.or_else(unguarded) {
            container[kind.key()] = wrapped;
        }
    }
}

/// A startup probe gets only `unlessDown`, and only if it can kill.
fn is_guarded(kind: ProbeKind, probe: &Value, restarts: &MergedRestarts<'_>) -> bool {
    match kind {
        ProbeKind::Liveness => true,
        ProbeKind::Startup => !restarts.unless_down.is_empty() && probe["failureThreshold"] != pod::NEVER_KILLS,
        ProbeKind::Readiness => false,
    }
}

/// A policy's `checks` as the action of an unwrapped probe, or why they cannot run.
pub fn checks_action(container: &Value, written: &Value, pass: &Pass<'_>) -> Result<Value, String> {
    if let Some(obstacle) = agent_obstacle(container, pass) {
        return Err(obstacle.to_owned());
    }
    let written = Vec::<ProbeCheck>::deserialize(written).map_err(|error| error.to_string())?;
    let checks = json!(plans::checks(&written, container, pass).map_err(|reason| reason.to_string())?);
    if pod::items(&checks).is_empty() {
        return Err("it has no check that this version knows".to_owned());
    }
    match plan::encode(&json!({CHECKS: checks})) {
        Ok(text) if text.len() <= plan::MAX_BYTES / 2 => Ok(checks),
        _ => Err("the checks are too large for a command line".to_owned()),
    }
}

fn agent_obstacle(container: &Value, pass: &Pass<'_>) -> Option<&'static str> {
    pass.no_agent.or_else(|| agent::mount_obstacle(container))
}

fn guard(
    container: &Value,
    kind: ProbeKind,
    restarts: &MergedRestarts<'_>,
    pass: &Pass<'_>,
    note: &mut impl FnMut(String),
) -> Result<RestartGuard, String> {
    if let Some(obstacle) = agent_obstacle(container, pass).or(pass.no_pause) {
        return Err(obstacle.to_owned());
    }
    let probe = &container[kind.key()];
    let mut guard = RestartGuard {
        failure_threshold: pod::seconds(&probe["failureThreshold"]).filter(|failures| *failures > 0).unwrap_or(3),
        termination_log: hooks::termination_log(container),
        ..RestartGuard::default()
    };
    for check in restarts.unless_down.iter().flat_map(|check| check.0.given()) {
        match plans::check(check, container, pass) {
            Ok(check) if pass.mesh.defeats_in_probe(&check) => {
                note(format!("a check of unlessDown is skipped: a mysql check {}", mesh::MYSQL_ALWAYS_PASSES));
            }
            Ok(check) => guard.unless_down.push(check),
            Err(reason) => note(format!("a check of unlessDown is skipped: {reason}")),
        }
    }
    if kind == ProbeKind::Startup {
        return Ok(guard);
    }
    guard.max_concurrent = restarts.max_concurrent;
    for named in &restarts.before {
        // These steps have the defaults of preStop.
        let step = match named.action {
            api::Action::MarkStopping | api::Action::WaitUntilIdle => Err(Unusable::OnlyForPreStop),
            _ => plans::step(named, HookKind::PreStop, None, container, pass),
        };
        match step {
            Ok(plan::Step { action: plan::Action::Sleep { seconds: 0 }, .. }) => {}
            Ok(step) => guard.before.push(step),
            Err(reason) => note(format!("step {} is skipped: {reason}", named.name.unwrap_or(named.action.keyword()))),
        }
    }
    hooks::number_repeated_names(&mut guard.before);
    Ok(guard)
}

fn through_agent(
    container: &Value,
    probe: &Value,
    kind: ProbeKind,
    restarts: Option<RestartGuard>,
    post_start: Option<&HookPlan>,
    pass: &Pass<'_>,
) -> Result<Value, String> {
    let mut probe = probe.as_object().cloned().unwrap_or_default();
    let keys = PROBE_ACTIONS.into_iter().chain([CHECKS]);
    let actions: Vec<_> =
        keys.filter_map(|key| Some((key, probe.shift_remove(key).filter(|it| !it.is_null())?))).collect();
    let [(key, fields)] = &actions[..] else { return Err("the probe does not have exactly one action".to_owned()) };
    if fields["host"].as_str().is_some_and(|host| !host.is_empty()) && !pass.host_network {
        return Err("the probe has a host, which the node may reach in a way that the Pod cannot".to_owned());
    }
    let plan = ProbePlan {
        probe: match kind {
            ProbeKind::Liveness => ProbeRole::Liveness,
            ProbeKind::Readiness => ProbeRole::Readiness,
            ProbeKind::Startup => ProbeRole::Startup,
        },
        action: action(container, key, fields).ok_or("the agent cannot run the probe's action")?,
        port_name: fields["port"].as_str().map(str::to_owned),
        timeout_seconds: probe.get("timeoutSeconds").and_then(pod::seconds).unwrap_or(1).max(1),
        restarts,
        host_pid: pass.host_pid,
        host_network: pass.host_network,
        post_start: post_start.cloned(),
    };
    let text = plan::encode(&plan).map_err(|error| error.to_string())?;
    let mut command = vec![json!(plan::PROBE_PATH), json!("probe"), json!(text)];
    if *key == "exec" {
        command.push(json!("--"));
        command.extend_from_slice(pod::items(&fields["command"]));
    }
    probe.insert("exec".to_owned(), json!({"command": command}));
    probe.insert("timeoutSeconds".to_owned(), plan.kubelet_timeout_seconds().into());
    Ok(probe.into())
}

/// The action as the agent would run it, unless that would lose a field or can't work.
fn action(container: &Value, key: &str, fields: &Value) -> Option<ProbeAction> {
    let ports = &|name: &str| pod::named_port(container, name);
    let has_only = |known| pod::has_only(fields, known);
    Some(match key {
        CHECKS => ProbeAction::Checks(Vec::deserialize(fields).ok()?),
        "exec" if has_only(&["command"]) && !pod::items(&fields["command"]).is_empty() => ProbeAction::Exec {},
        "httpGet" if has_only(&["host", "port", "path", "scheme", "httpHeaders"]) => {
            ProbeAction::HttpGet(HttpGet::deserialize(fields).ok()?.planned(ports).ok()?)
        }
        "tcpSocket" if has_only(&["host", "port"]) => {
            let TcpSocket { host, port } = TcpSocket::deserialize(fields).ok()?;
            ProbeAction::TcpSocket { host: host.filter(|host| !host.is_empty()), port: port.number(ports).ok()? }
        }
        "grpc" if has_only(&["port", "service"]) => {
            let GrpcProbe { port, service } = GrpcProbe::deserialize(fields).ok()?;
            ProbeAction::Grpc { port, service: service.unwrap_or_default() }
        }
        _ => return None,
    })
}
