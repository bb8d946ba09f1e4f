//! The preStop steps that let a server stop without losing requests.

use lifecycle_engine::{
    api::Rule,
    k8s::pod::{self, items, shell::Script},
    rules::{self, Subject},
};
use serde_json::{Value, json};

use super::{
    facts::{Update, WorkloadFacts},
    settings::{Field, Proposal, Setting},
    signal_path::SignalPath,
};
use crate::runtimes::Recognized;

/// Enough for kube-proxy.
const USUAL_SLEEP: u32 = 5;
const NO_OTHER_POD: &str = "No other Pod serves while this one is replaced, so a slower stop would lengthen the outage";

/// Whether the container has no preStop hook, or only the built-in sleep. Any other hook is its author's answer to how
/// the app should stop.
pub fn has_plain_stop(container: &Value) -> bool {
    let hook = &container["lifecycle"]["preStop"];
    hook.is_null() || hook["sleep"].is_object()
}

fn sleep(container: &Value) -> Setting {
    let (seconds, why) = match pod::seconds(&container["lifecycle"]["preStop"]["sleep"]["seconds"]).filter(|it| *it > 0)
    {
        Some(own) => (own, "The sleep that the container has now."),
        None => (
            USUAL_SLEEP,
            "Keeps serving until proxies stop sending new connections. A cloud load balancer may need longer.",
        ),
    };
    Setting::new(pod::name(container), Field::PreStopStep, json!({"sleep": {"seconds": seconds}}), why)
}

/// A sleep for the server, and for the containers behind it, which must outlive it.
pub fn drain_delay(facts: &WorkloadFacts, server: &Value) -> Proposal {
    if facts.update == Update::Nothing {
        return Err(NO_OTHER_POD);
    }
    let needs_sleep = |it: &&Value| it["lifecycle"]["preStop"].is_null() || pod::name(it) == pod::name(server);
    Ok(facts
        .apps()
        .chain([server].into_iter().filter(|it| pod::is_sidecar(it)))
        .filter(needs_sleep)
        .map(sleep)
        .collect())
}

/// The steps for a Pod that serves traffic with a known program.
pub fn server_steps(facts: &WorkloadFacts) -> Proposal {
    let server = |container| facts.runtime_of(container).filter(|it| it.runtime.is_server());
    let may_change = |it: &Value| has_plain_stop(it) || runs_only_sleep(it);
    if !facts.apps().any(|it| server(it).is_some()) || !facts.apps().all(may_change) || !is_balanced(facts) {
        return Ok(Vec::new());
    }
    if facts.update == Update::Nothing || (facts.update == Update::OtherNodes && uses_node_port(facts)) {
        return Err(NO_OTHER_POD);
    }
    if !facts.apps().all(has_plain_stop) {
        return Err(
            "To get the steps for its server, change its preStop hook to the built-in sleep, and run suggest again",
        );
    }
    // A container behind another one must wait for that one's clients.
    let ports = Some(facts.served_ports()).filter(|ports| !ports.is_empty());
    let drain = ports.filter(|_| facts.apps().count() > 1).map_or_else(|| json!({}), |ports| json!({"ports": ports}));
    let mut settings = Vec::new();
    for container in facts.apps() {
        let steps = server(container).map_or_else(
            || vec![(json!({"drain": drain}), "Keeps running until the Pod's clients have disconnected.".to_owned())],
            |recognized| steps_of(recognized, SignalPath::of(container, recognized.by), &drain),
        );
        settings.push(sleep(container));
        settings
            .extend(steps.into_iter().map(|(it, why)| Setting::new(pod::name(container), Field::PreStopStep, it, why)));
    }
    Ok(settings)
}

/// Each step after the sleep, with its reason.
fn steps_of(recognized: Recognized, signal_path: SignalPath, drain: &Value) -> Vec<(Value, String)> {
    let mut steps: Vec<_> = recognized.runtime.pre_stop.iter().map(|row| (row.step.clone(), row.why.clone())).collect();
    let has_signal = steps.iter().any(|(step, _)| step["signal"].is_object());
    if has_signal && signal_path == SignalPath::Blocked {
        let why = "A signal could reach another of its processes, so this waits until the clients have disconnected.";
        steps = vec![(json!({"drain": {}}), why.to_owned())];
    } else if !has_signal && signal_path == SignalPath::PastLauncher {
        steps.push(sigterm_past_launcher());
    }
    for (step, _) in steps.iter_mut().filter(|(step, _)| step["drain"].is_object()) {
        step["drain"] = drain.clone();
    }
    if let Some((_, why)) = steps.first_mut() {
        *why = recognized.introduce(why);
    }
    steps
}

/// The step, and its reason.
pub fn sigterm_past_launcher() -> (Value, String) {
    let step = json!({"signal": {"name": "SIGTERM"}, "timeoutSeconds": pod::DEFAULT_GRACE_SECONDS});
    (step, "The kubelet's SIGTERM may reach only the shell or npm. This one goes to the app.".to_owned())
}

fn runs_only_sleep(container: &Value) -> bool {
    let command = items(&container["lifecycle"]["preStop"]["exec"]["command"]).iter().filter_map(Value::as_str);
    matches!(&Script::new(&command.collect::<Vec<_>>()).commands[..], [only] if only.program() == "sleep")
}

/// Its clients come to this node, so the Pods of other nodes cannot take them.
pub fn uses_node_port(facts: &WorkloadFacts) -> bool {
    let mut ports = facts.apps().flat_map(|container| items(&container["ports"]));
    facts.pod["spec"]["hostNetwork"] == true || ports.any(|port| port["hostPort"].as_u64() > Some(0))
}

/// Whether it would need a drain delay if it had none.
pub fn is_balanced(facts: &WorkloadFacts) -> bool {
    let mut pod = facts.pod.clone();
    for container in pod["spec"]["containers"].as_array_mut().into_iter().flatten() {
        container["lifecycle"]["preStop"].take();
    }
    let subject =
        Subject { pod: &pod, kind: facts.kind, services: facts.services, awaited_services: &[], grace_limit: None };
    !facts.ignores_drain_delay && rules::check(&subject).iter().any(|it| it.rule == Rule::NoDrainDelay)
}
