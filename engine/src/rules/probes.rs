//! Rules about probes, and about the actions that probes and hooks share.

use lifecycle_plan::HookKind;
use serde_json::Value;

use super::{
    finding::Findings,
    view::{Container, Hook, PodView},
};
use crate::{
    api::Rule,
    k8s::pod::{self, CHECKS, PROBE_ACTIONS, ProbeKind, Role, items},
};

const HOOK_ACTIONS: [&str; 4] = ["exec", "httpGet", "tcpSocket", "sleep"];
const NUMBERS: [&str; 5] =
    ["initialDelaySeconds", "timeoutSeconds", "periodSeconds", "successThreshold", "failureThreshold"];
/// What a liveness probe with default numbers is sure to leave for the start.
const DEFAULT_ALLOWANCE_SECONDS: i64 = 20;

#[derive(Clone, Copy)]
struct Probe<'a> {
    kind: ProbeKind,
    json: &'a Value,
}

impl<'a> Probe<'a> {
    fn of(container: &'a Container<'_>, kind: ProbeKind) -> Option<Self> {
        container.probes.iter().find(|(its, _)| *its == kind).map(|(_, json)| Self { kind, json })
    }

    fn key(self) -> &'static str {
        self.kind.key()
    }

    fn field(self, name: &str) -> String {
        format!("/{}{name}", self.key())
    }

    /// The API server also replaces an explicit 0.
    fn number(self, name: &str, default: i64) -> i64 {
        self.json[name].as_i64().filter(|&number| number > 0).map_or(default, |number| number.min(i32::MAX.into()))
    }

    fn delay(self) -> i64 {
        self.number("initialDelaySeconds", 0)
    }

    fn period(self) -> i64 {
        self.number("periodSeconds", 10)
    }

    fn failures(self) -> i64 {
        self.number("failureThreshold", 3)
    }

    /// The first attempt can come at once after the delay, so only the gaps between attempts are sure.
    fn allowance(self) -> i64 {
        self.delay() + (self.failures() - 1) * self.period()
    }

    fn same_check(self, other: Self) -> bool {
        PROBE_ACTIONS.iter().chain(&[CHECKS]).all(|action| self.json[action] == other.json[action])
    }
}

pub fn check(pod: &PodView, findings: &mut Findings) {
    for container in &pod.containers {
        let probes =
            [ProbeKind::Readiness, ProbeKind::Startup, ProbeKind::Liveness].map(|kind| Probe::of(container, kind));
        if container.role == Role::Init {
            forbidden_on_init(container, probes, findings);
            continue;
        }
        for hook in &container.hooks {
            check_action(container, "/lifecycle", hook.kind.as_str(), hook.json, HOOK_ACTIONS, findings);
            check_post_start_sleep(pod, container, hook, findings);
        }
        for probe in probes.into_iter().flatten() {
            // The policy's schema has checked `checks`. In a manifest, they are no action.
            if probe.json[CHECKS].is_null() || !pod::calls_agent(&container.json[probe.key()]) {
                check_action(container, "", probe.key(), probe.json, PROBE_ACTIONS, findings);
            }
            check_numbers(container, probe, findings);
        }
        if !container.is_mesh_proxy() {
            check_timing(container, probes, findings);
            check_liveness(container, probes, findings);
        }
    }
}

fn forbidden_on_init(container: &Container, probes: [Option<Probe>; 3], findings: &mut Findings) {
    let lifecycle = container.json["lifecycle"].is_object().then_some("lifecycle");
    for key in probes.into_iter().flatten().map(Probe::key).chain(lifecycle) {
        let message = format!(
            "{key} is not allowed on an init container; remove it, or make the container a sidecar with restartPolicy: \
             Always"
        );
        findings.add(Rule::ProbeInvalid, container, &format!("/{key}"), message);
    }
}

/// In preStop, such a sleep is `prestop-exceeds-grace`.
fn check_post_start_sleep(pod: &PodView, container: &Container, hook: &Hook, findings: &mut Findings) {
    let Some(sleep) = pod::seconds(&hook.json["sleep"]["seconds"]) else { return };
    let grace = pod.grace_seconds();
    if hook.kind == HookKind::PostStart && sleep > grace {
        let message = format!(
            "postStart sleeps for {sleep}s, but the API server rejects a sleep that is longer than the {grace}s grace \
             period; raise terminationGracePeriodSeconds, or use a sleep step in a policy"
        );
        findings.add(Rule::ProbeInvalid, container, "/lifecycle/postStart/sleep/seconds", message);
    }
}

/// `handler` is the field `what` of `parent`, a pointer within the container.
fn check_action(
    container: &Container,
    parent: &str,
    what: &str,
    handler: &Value,
    actions: [&str; 4],
    findings: &mut Findings,
) {
    let present = actions.into_iter().filter(|action| !handler[action].is_null());
    let mut found = present.clone();
    let (Some(action), None) = (found.next(), found.next()) else {
        let present: Vec<&str> = present.collect();
        let has = if present.is_empty() { "no action".to_owned() } else { present.join(" and ") };
        let message = format!("{what} has {has}; give it exactly one of {}", actions.join(", "));
        return findings.add(Rule::ProbeInvalid, container, &format!("{parent}/{what}"), message);
    };
    let body = &handler[action];
    let mut add = |rule, name: &str, message: String| {
        findings.add(rule, container, &format!("{parent}/{what}/{action}/{name}"), format!("{what} {message}"));
    };
    match (action, &body["port"]) {
        ("exec", _) if items(&body["command"]).is_empty() => {
            add(Rule::ProbeInvalid, "command", "has no command; set exec.command to a list".to_owned());
        }
        ("sleep", _) if body["seconds"].as_i64().is_some_and(|seconds| seconds < 0) => {
            add(Rule::ProbeInvalid, "seconds", format!("sleeps for {}s; use 0 or more", body["seconds"]));
        }
        ("exec" | "sleep", _) => {}
        (_, Value::Null) => add(Rule::ProbeInvalid, "port", format!("has no port; set {action}.port")),
        (_, port) if port.as_i64().is_some_and(|number| (1..=65535).contains(&number)) => {}
        (_, Value::String(name)) if name.parse::<i64>().is_ok() => {
            add(
                Rule::ProbeInvalid,
                "port",
                format!("has port {name:?} in quotes, so it is read as a port name; write {name} without quotes"),
            );
        }
        ("grpc", Value::String(name)) => {
            add(
                Rule::ProbeInvalid,
                "port",
                format!("uses the port name {name:?}, but grpc accepts only a number; use the port number"),
            );
        }
        (_, port @ Value::String(_)) if container.declares_port(port) => {}
        (_, Value::String(name)) => {
            let names: Vec<&str> = container.ports().iter().filter_map(|port| port["name"].as_str()).collect();
            let names = if names.is_empty() { "none".to_owned() } else { names.join(", ") };
            let message = format!(
                "uses port {name:?}, which is not among the container's port names ({names}); use a number, or add \
                 the name to ports"
            );
            add(Rule::ProbePortUnknown, "port", message);
        }
        (_, port) => add(Rule::ProbeInvalid, "port", format!("has port {port}; use a number from 1 to 65535")),
    }
    if let Some(scheme) = body["scheme"].as_str().filter(|scheme| !["", "HTTP", "HTTPS"].contains(scheme)) {
        add(Rule::ProbeInvalid, "scheme", format!("has scheme {scheme:?}; use HTTP or HTTPS"));
    }
}

fn check_numbers(container: &Container, probe: Probe, findings: &mut Findings) {
    let mut add = |name: &str, fix: &str| {
        let message = format!("{} has {name}: {}; {fix}", probe.key(), probe.json[name]);
        findings.add(Rule::ProbeInvalid, container, &probe.field(&format!("/{name}")), message);
    };
    for name in NUMBERS {
        let in_range = probe.json[name].as_i64().is_some_and(|number| (0..=i32::MAX.into()).contains(&number));
        if !in_range && !probe.json[name].is_null() {
            add(name, "use a whole number, 0 or more, with no unit or quotes");
        }
    }
    if probe.kind != ProbeKind::Readiness && probe.number("successThreshold", 1) != 1 {
        add("successThreshold", "set it to 1, because only a readiness probe can have a higher value");
    }
    match probe.json["terminationGracePeriodSeconds"].as_i64() {
        Some(_) if probe.kind == ProbeKind::Readiness => {
            add("terminationGracePeriodSeconds", "remove it, because a readiness probe never stops the container");
        }
        Some(..=0) => add("terminationGracePeriodSeconds", "use 1 or more"),
        _ => {}
    }
}

fn check_timing(container: &Container, probes: [Option<Probe>; 3], findings: &mut Findings) {
    for probe in probes.into_iter().flatten() {
        let (timeout, period) = (probe.number("timeoutSeconds", 1), probe.period());
        // A startup probe that runs every second with its liveness probe's timeout is the recommended setup.
        if timeout > period && probe.kind != ProbeKind::Startup {
            let message = format!(
                "{} has a timeoutSeconds ({timeout}) above its periodSeconds ({period}), so a hung container is \
                 detected after {}s instead of {}s; lower the timeout or raise the period",
                probe.key(),
                timeout * probe.failures(),
                period * probe.failures()
            );
            findings.add(Rule::ProbeTimeoutOverPeriod, container, &probe.field("/timeoutSeconds"), message);
        }
    }
    // One fix serves all three probes, so one finding does too.
    // Some kubelets skip the startup probe after a restart, so a liveness probe needs its delay even beside one.
    let has_startup = ProbeKind::Startup.of(container.json).is_some();
    let is_long = |probe: &Probe| match probe.kind {
        ProbeKind::Liveness => probe.delay() >= 30 && !has_startup,
        _ => probe.delay() >= 10,
    };
    if let Some(probe) = probes.into_iter().flatten().find(is_long) {
        const STARTUP: &str = "a startupProbe that runs every second, or set probes.startupBudgetSeconds in a policy";
        let rest = if probe.kind == ProbeKind::Liveness {
            format!("a start that takes any longer can get the container killed; add {STARTUP}")
        } else if pod::delay_guards_traffic(container.json, probe.kind) {
            "the Pod cannot become ready sooner; keep the delay unless the probe fails while the app is still \
             loading, which an open port or a command such as redis-cli ping does not show"
                .to_owned()
        } else {
            format!("the Pod cannot become ready sooner; replace the delay with {STARTUP}")
        };
        let message = format!("{} waits {}s after every start, so {rest}", probe.key(), probe.delay());
        findings.add(Rule::InitialDelay, container, &probe.field("/initialDelaySeconds"), message);
    }
}

fn check_liveness(container: &Container, [readiness, startup, liveness]: [Option<Probe>; 3], findings: &mut Findings) {
    let Some(liveness) = liveness.filter(|probe| !pod::checks_only_memory(&probe.json[CHECKS])) else { return };
    let (allowance, field) = (liveness.allowance(), "/livenessProbe");
    let window = |probe: Probe| probe.failures() * probe.period();
    match readiness {
        Some(readiness) if startup.is_none() && allowance < readiness.delay() => {
            let message = format!(
                "livenessProbe can restart the container {allowance}s after it starts, before readinessProbe's initial \
                 delay of {}s is over; add a startupProbe",
                readiness.delay()
            );
            return findings.add(Rule::LivenessBeforeReadiness, container, field, message);
        }
        Some(readiness) if liveness.same_check(readiness) && window(liveness) < window(readiness) => {
            let message = format!(
                "livenessProbe restarts the container after {}s of failures, but readinessProbe makes the same check \
                 and marks the Pod as not ready only after {}s; raise livenessProbe.failureThreshold to {} or more",
                window(liveness),
                window(readiness),
                window(readiness) / liveness.period() + 1
            );
            findings.add(Rule::LivenessBeforeReadiness, container, field, message);
        }
        _ => {}
    }
    if startup.is_none() && allowance < DEFAULT_ALLOWANCE_SECONDS {
        let message = format!(
            "livenessProbe can kill the container if it takes more than {allowance}s to start ({}s delay + {} x {}s \
             between failures); add a startupProbe, or set probes.startupBudgetSeconds in a policy",
            liveness.delay(),
            liveness.failures() - 1,
            liveness.period()
        );
        findings.add(Rule::LivenessWithoutStartup, container, field, message);
    }
}
