//! The state of the Pod as a whole. The first thing that blocks it is the cause.

use lifecycle_engine::k8s::pod::{self, Role, items};
use serde_json::Value;

use super::{
    container,
    diagnosis::{Diagnosis, Health},
    display, ending, post_start,
    scheduling::{self, Node},
};
use crate::{
    observed::{self, Deletion, KILL_SECONDS, Observed, text, time},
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
                "has not reported its status{}",
                since.map(|at| format!(" for {}", duration(observed.now - at))).unwrap_or_default()
            )
        }
        _ if status.says_node_is_lost() => "is not reporting the Pod's status".to_owned(),
        _ => return None,
    };
    let cause = format!("The Pod's node {name} {what}, so it is unknown whether the containers are running.");
    let diagnosis = Diagnosis::new(Health::Failing, "Unknown", cause).detail(&status.message).advise(
        "Check the node and its kubelet. Force delete the Pod only if you are sure that the node is shut down. \
         Otherwise, two copies of the Pod may run.",
    );
    let force = format!("{} --force --grace-period=0", display::kubectl(observed, "delete pod"));
    Some(diagnosis.command(display::describe_node(observed)).command(force))
}

fn ready_condition(node: &Value) -> &Value {
    items(&node["status"]["conditions"]).iter().find(|condition| condition["type"] == "Ready").unwrap_or(&Value::Null)
}

fn terminating(observed: &Observed, Deletion { start, deadline }: Deletion) -> Diagnosis {
    let (elapsed, left) = (observed.now - start, deadline - observed.now);
    let finalizers: Vec<&str> = items(&observed.pod["metadata"]["finalizers"]).iter().map(text).collect();
    let running: Vec<_> = observed.containers().filter(|container| container.is_running()).collect();
    let evicted = observed.status.condition_message("DisruptionTarget");
    let state = format!("Terminating for {}", duration(elapsed));
    if let Some(diagnosis) = post_start::holding_up_stop(observed, &state, left < -KILL_SECONDS) {
        return diagnosis;
    }
    if running.is_empty() && !finalizers.is_empty() {
        let cause = format!(
            "No container is running, but these finalizers block the Pod's deletion: {}.",
            finalizers.join(", ")
        );
        return Diagnosis::new(Health::Waiting, state, cause)
            .advise(
                "Check the controller that owns each finalizer. Remove a finalizer manually only if its controller no \
                 longer exists.",
            )
            .command(display::kubectl(observed, "edit pod"));
    }
    if left < -KILL_SECONDS {
        let cause = "The grace period has ended, but the kubelet has not confirmed that the Pod's containers and \
                     volumes are removed.";
        let warning = observed.events().find(|event| event.is_warning && event.last >= start);
        return Diagnosis::new(Health::Failing, format!("Terminating, {} overdue", duration(-left)), cause)
            .detail(warning.map_or("", |event| &event.message))
            .advise("Check the kubelet and the container runtime on the Pod's node.")
            .command(display::describe_node(observed));
    }
    let cause = format!("The Pod was deleted {} ago, with a grace period of {}s.", duration(elapsed), deadline - start);
    let mut diagnosis =
        Diagnosis::new(Health::Waiting, format!("Terminating, {} left", duration(left)), cause).detail(evicted);
    let apps_run = running.iter().any(|container| container.role == Role::App);
    let mut is_signalled = false;
    for container in running {
        let hook = container.hook("preStop");
        let known = hook.map_or(0, |hook| i64::from(pod::known_hook_seconds(hook)));
        let hook_failed = observed.events_of(container.name, "FailedPreStopHook").any(|event| event.last >= start);
        let doing = match hook {
            _ if pod::relay::is_relay(container.spec) && apps_run => {
                "moves clients away, and stops after the app has exited".to_owned()
            }
            Some(_) if hook_failed => "was sent SIGTERM after its preStop hook failed".to_owned(),
            Some(hook) if elapsed < known && !hook["sleep"].is_null() => {
                format!("is in its preStop sleep, and gets SIGTERM in {}", duration(known - elapsed))
            }
            // The kubelet reports neither the end of a hook nor the signal.
            Some(hook) if hook["sleep"].is_null() => {
                format!(
                    "is in its preStop hook ({}), or has finished the hook and was sent SIGTERM",
                    display::action(hook)
                )
            }
            _ if container.role == Role::Sidecar && apps_run => "gets SIGTERM after the app has exited".to_owned(),
            _ => {
                is_signalled = true;
                format!("was sent SIGTERM {} ago, and is still reported as running", duration(elapsed - known))
            }
        };
        diagnosis = diagnosis.detail(format!("{} {doing}.", display::subject(container)));
    }
    let hint = if is_signalled {
        " If the app never exits before SIGKILL, it does not handle SIGTERM, or it runs under a shell that does not \
         forward the signal."
    } else {
        ""
    };
    diagnosis
        .advise(format!("Wait for the Pod to stop. The kubelet sends SIGKILL in {}.{hint}", duration(left)))
        .command(format!("kubectl lifecycle timeline -w -n {} {}", observed.namespace(), observed.name()))
}

fn succeeded(observed: &Observed) -> Diagnosis {
    let ends = observed.containers().filter_map(|container| observed::finished(container.terminated()?));
    let end = ends.max().unwrap_or(observed.now);
    let cause = format!(
        "The containers exited with code 0, {} after the Pod was created. That was {} ago.",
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
        .advise("No action is needed. The Pod has completed, and is kept so that you can read its logs.")
        .command(display::kubectl(observed, "logs"))
}

fn failed(observed: &Observed) -> Diagnosis {
    let (reason, message) = (observed.status.reason.as_str(), &observed.status.message);
    let known = |cause: String, advice: &str| {
        Diagnosis::new(Health::Failing, format!("Failed: {reason}"), cause).detail(message).advise(advice)
    };
    match reason {
        "" => {}
        "Evicted" => {
            let advice = "Set its requests and limits to what it actually uses, or free up that resource on the node.";
            return known("The kubelet evicted the Pod.".to_owned(), advice);
        }
        "WaitTimedOut" => {
            let advice = "Start the dependency, or raise the wait's timeoutSeconds. Then run the Job again.";
            return known("A wait of a policy timed out, so the operator failed the Pod.".to_owned(), advice);
        }
        "DeadlineExceeded" => {
            let cause = format!(
                "The Pod ran longer than its activeDeadlineSeconds of {}.",
                observed.pod["spec"]["activeDeadlineSeconds"]
            );
            return known(cause, "Raise the deadline, or check the log to see what took so long.")
                .command(display::kubectl(observed, "logs"));
        }
        _ => {
            let advice = "Fix the error shown above, and create the Pod again.";
            return known("The node rejected or stopped the Pod.".to_owned(), advice);
        }
    }
    // A sidecar is stopped when the rest has ended, so its exit code is not the cause.
    let ends = observed.containers().filter(|container| container.role != Role::Sidecar);
    let mut ends = ends.filter_map(|container| Some((container, container.terminated()?)));
    match ends.find(|(_, end)| end.exit_code != 0) {
        Some((container, end)) => {
            let diagnosis = ending::diagnose(observed, container, end, false);
            Diagnosis { state: format!("Failed: {}", diagnosis.state), ..diagnosis }
        }
        None => Diagnosis::new(Health::Failing, "Failed", "The Pod was stopped before its containers had finished.")
            .detail(observed.status.condition_message("DisruptionTarget"))
            .command(display::kubectl(observed, "describe pod")),
    }
}

fn running(observed: &Observed) -> Diagnosis {
    if let Some(since) = observed.since("Ready") {
        let cause = format!("The Pod has been ready for {}, and nothing is failing.", duration(observed.now - since));
        return Diagnosis::new(Health::Fine, "Running, ready", cause);
    }
    let gates = items(&observed.pod["spec"]["readinessGates"]).iter().map(|gate| text(&gate["conditionType"]));
    let closed: Vec<&str> = gates.filter(|gate| observed.since(gate).is_none()).collect();
    if closed.is_empty() {
        return Diagnosis::new(
            Health::Waiting,
            "Running, not ready",
            "The containers are ready, but the Pod is not marked as Ready.",
        )
        .detail(observed.status.condition_message("Ready"))
        .advise("If this continues, check the Pod's node.")
        .command(display::describe_node(observed));
    }
    let cause = format!("The containers are ready, but a readiness gate is not True: {}.", closed.join(", "));
    Diagnosis::new(Health::Waiting, "Running, not ready", cause)
        .detail(observed.status.condition_message(closed[0]))
        .advise("Check the controller that sets this condition. It is often a load balancer controller.")
}
