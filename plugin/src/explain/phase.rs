//! The state of the Pod as a whole. The first thing that holds it up is the cause.

use lifecycle_engine::{
    pod,
    pod::{Role, items},
};
use serde_json::Value;

use super::{
    Node, container,
    diagnosis::{Diagnosis, Health},
    ending, scheduling, words,
};
use crate::{
    observed,
    observed::{Deletion, KILL_SECONDS, Observed, text, time},
    terminal::duration,
};

pub fn diagnose(observed: &Observed, node: &Node) -> Diagnosis {
    let has_ended = observed.status.has_ended();
    if let Some(lost) = lost_node(observed, node).filter(|_| !has_ended) {
        return lost;
    }
    if let Some(deletion) = observed.deletion() {
        return terminating(observed, deletion);
    }
    match observed.status.phase.as_str() {
        "Succeeded" => succeeded(observed),
        "Failed" => failed(observed),
        _ => scheduling::diagnose(observed, node)
            .or_else(|| container::diagnose(observed))
            .unwrap_or_else(|| running(observed)),
    }
}

fn lost_node(observed: &Observed, node: &Node) -> Option<Diagnosis> {
    let (name, status) = (text(&observed.pod["spec"]["nodeName"]), &observed.status);
    let what = match node {
        Node::Gone => "does not exist".to_owned(),
        Node::Found(node) if ready_condition(node)["status"] == "Unknown" => {
            let since = time(&ready_condition(node)["lastTransitionTime"]);
            format!(
                "has not reported{}",
                since.map(|at| format!(" for {}", duration(observed.now - at))).unwrap_or_default()
            )
        }
        _ if status.says_node_is_lost() => "is not reporting on it".to_owned(),
        _ => return None,
    };
    let cause = format!("Its node {name} {what}, so nobody knows whether its containers run.");
    let diagnosis = Diagnosis::new(Health::Failing, "Unknown", cause).detail(&status.message).advise(
        "Check the node and its kubelet. Force the deletion only once the node is sure to be off, or two \
             copies may run.",
    );
    let force = format!("{} --force --grace-period=0", words::kubectl(observed, "delete pod"));
    Some(diagnosis.command(words::describe_node(observed)).command(force))
}

fn ready_condition(node: &Value) -> &Value {
    items(&node["status"]["conditions"]).iter().find(|condition| condition["type"] == "Ready").unwrap_or(&Value::Null)
}

fn terminating(observed: &Observed, Deletion { start, deadline }: Deletion) -> Diagnosis {
    let (elapsed, left) = (observed.now - start, deadline - observed.now);
    let finalizers: Vec<&str> = items(&observed.pod["metadata"]["finalizers"]).iter().map(text).collect();
    let running: Vec<_> = observed.containers().filter(|container| container.is_running()).collect();
    let evicted = observed.status.condition_message("DisruptionTarget");
    if let Some(container) = container::in_post_start(observed) {
        let cause = format!(
            "{} is still in its postStart hook, and the kubelet stops nothing until that ends, whatever the \
             grace period.",
            words::subject(container)
        );
        return Diagnosis::new(Health::Failing, format!("Terminating for {}", duration(elapsed)), cause)
            .detail(format!("The hook: {}", words::action(&container.spec["lifecycle"]["postStart"])))
            .advise("End the hook's process. For later Pods, set postStart.timeoutSeconds in a policy.");
    }
    if running.is_empty() && !finalizers.is_empty() {
        let cause = format!("Nothing runs any more, but finalizers keep the Pod: {}.", finalizers.join(", "));
        return Diagnosis::new(Health::Waiting, format!("Terminating for {}", duration(elapsed)), cause)
            .advise(
                "Check the controller that owns each finalizer. Remove one by hand only if that controller is gone.",
            )
            .command(words::kubectl(observed, "edit pod"));
    }
    if left < -KILL_SECONDS {
        let cause =
            "Its grace period is over, but the kubelet has not confirmed that its containers and volumes are gone.";
        let warning = observed.events().find(|event| event.is_warning && event.last >= start);
        return Diagnosis::new(Health::Failing, format!("Terminating, {} overdue", duration(-left)), cause)
            .detail(warning.map_or("", |event| &event.message))
            .advise("Check the kubelet and the container runtime on its node.")
            .command(words::describe_node(observed));
    }
    let cause = format!("It was deleted {} ago, with a grace period of {}s.", duration(elapsed), deadline - start);
    let mut diagnosis =
        Diagnosis::new(Health::Waiting, format!("Terminating, {} left", duration(left)), cause).detail(evicted);
    let apps_run = running.iter().any(|container| container.role == Role::Ordinary);
    let mut is_signalled = false;
    for container in running {
        let hook = container.hook("preStop");
        let known = hook.map_or(0, |hook| i64::from(pod::known_hook_seconds(hook)));
        let hook_failed = observed.events_of(container.name, "FailedPreStopHook").any(|event| event.last >= start);
        let doing = match hook {
            Some(_) if hook_failed => "had its preStop hook fail, and has been sent SIGTERM".to_owned(),
            Some(hook) if elapsed < known && !hook["sleep"].is_null() => {
                format!("is in its preStop sleep, and gets SIGTERM in {}", duration(known - elapsed))
            }
            // The kubelet reports neither the end of a hook nor the signal.
            Some(hook) if hook["sleep"].is_null() => {
                format!("is in its preStop hook ({}), or has had SIGTERM since", words::action(hook))
            }
            _ if container.role == Role::Sidecar && apps_run => "gets SIGTERM once the app has exited".to_owned(),
            _ => {
                is_signalled = true;
                format!("was sent SIGTERM {} ago, and has not been seen to exit", duration(elapsed - known))
            }
        };
        diagnosis = diagnosis.detail(format!("{} {doing}.", words::subject(container)));
    }
    let hint = if is_signalled {
        " An app that never exits sooner does not handle SIGTERM, or runs under a shell that does not pass it on."
    } else {
        ""
    };
    diagnosis.advise(format!("Wait: SIGKILL comes in {}.{hint}", duration(left))).command(format!(
        "kubectl lifecycle timeline -w -n {} {}",
        observed.namespace(),
        observed.name()
    ))
}

fn succeeded(observed: &Observed) -> Diagnosis {
    let ends = observed.containers().filter_map(|container| observed::finished(container.terminated()?));
    let end = ends.max().unwrap_or(observed.now);
    let cause = format!(
        "Its containers exited with code 0, {} after it was created and {} ago.",
        duration(end - observed.created()),
        duration(observed.now - end)
    );
    // The kubelet also counts a clean exit after a failed hook, or at a node's shutdown, as success.
    let hook_failed = observed.events().find(|event| event.reason == "FailedPostStartHook");
    let stopped =
        observed.containers().find(|it| hook_failed.is_some_and(|event| event.container.as_deref() == Some(it.name)));
    if let Some((container, end)) = stopped.and_then(|container| Some((container, container.terminated()?))) {
        return Diagnosis { state: "Succeeded".to_owned(), ..ending::diagnose(observed, container, end, false) };
    }
    Diagnosis::new(Health::Fine, "Succeeded", cause)
        .detail(&observed.status.message)
        .advise("Nothing: it has done its work, and is kept for its logs.")
        .command(words::kubectl(observed, "logs"))
}

fn failed(observed: &Observed) -> Diagnosis {
    let (reason, message) = (observed.status.reason.as_str(), &observed.status.message);
    let known = |cause: String, advice: &str| {
        Diagnosis::new(Health::Failing, format!("Failed: {reason}"), cause).detail(message).advise(advice)
    };
    match reason {
        "" => {}
        "Evicted" => {
            let advice = "Set its requests and limits to what it really uses, or free the resource on the node.";
            return known("The kubelet evicted it.".to_owned(), advice);
        }
        "DeadlineExceeded" => {
            let cause =
                format!("It ran past its activeDeadlineSeconds of {}.", observed.pod["spec"]["activeDeadlineSeconds"]);
            return known(cause, "Raise the deadline, or find in the log what took so long.")
                .command(words::kubectl(observed, "logs"));
        }
        _ => {
            let advice = "Mend what the message names, and create the Pod again.";
            return known("Its node refused or stopped it.".to_owned(), advice);
        }
    }
    // A sidecar is stopped when the rest has ended, so its exit code is no cause.
    let ends = observed.containers().filter(|container| container.role != Role::Sidecar);
    let mut ends = ends.filter_map(|container| Some((container, container.terminated()?)));
    match ends.find(|(_, end)| end.exit_code != 0) {
        Some((container, end)) => {
            let diagnosis = ending::diagnose(observed, container, end, false);
            Diagnosis { state: format!("Failed: {}", diagnosis.state), ..diagnosis }
        }
        None => Diagnosis::new(Health::Failing, "Failed", "It was stopped before its containers had finished.")
            .detail(observed.status.condition_message("DisruptionTarget"))
            .command(words::kubectl(observed, "describe pod")),
    }
}

fn running(observed: &Observed) -> Diagnosis {
    if let Some(since) = observed.since("Ready") {
        let cause = format!("It has been ready for {}, and nothing is failing.", duration(observed.now - since));
        return Diagnosis::new(Health::Fine, "Running, ready", cause);
    }
    let gates = items(&observed.pod["spec"]["readinessGates"]).iter().map(|gate| text(&gate["conditionType"]));
    let closed: Vec<&str> = gates.filter(|gate| observed.since(gate).is_none()).collect();
    if closed.is_empty() {
        return Diagnosis::new(
            Health::Waiting,
            "Running, not ready",
            "Its containers are ready, but the Pod is not marked so.",
        )
        .detail(observed.status.condition_message("Ready"))
        .advise("If this lasts, check its node.")
        .command(words::describe_node(observed));
    }
    let cause = format!("Its containers are ready, but a readiness gate is not: {}.", closed.join(", "));
    Diagnosis::new(Health::Waiting, "Running, not ready", cause)
        .detail(observed.status.condition_message(closed[0]))
        .advise("Check the controller that sets this condition, often a load balancer's.")
}
