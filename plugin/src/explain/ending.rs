//! Why one instance of a container ended. The exit code alone misleads: a container killed by the kubelet may exit 0.

use lifecycle_agent::plan::MESSAGE_PREFIX;
use lifecycle_engine::{
    pod,
    pod::{ProbeKind, Role, is_failure},
};
use serde_json::Value;

use super::{
    diagnosis::{Diagnosis, Health},
    words::{self, subject},
};
use crate::{
    observed::{Container, Event, Observed, text, time},
    terminal::duration,
};

pub const STARTUP_ADVICE: &str = "If the app is only slow, give it more time, as with probes.startupBudgetSeconds in a \
                                  policy. Otherwise check the probe's port and path.";

/// `end` is a `terminated` state, and `previous` says that it is no longer the container's current one.
pub fn diagnose(observed: &Observed, container: Container, end: &Value, previous: bool) -> Diagnosis {
    let (started, finished) = (time(&end["startedAt"]), time(&end["finishedAt"]));
    // A repeated Event keeps only its first and last times.
    let during =
        |event: &Event| started.zip(finished).is_some_and(|(from, to)| event.last >= from && event.first <= to);
    let killed_for = |why: &str| {
        observed.events_of(container.name, "Killing").any(|event| during(event) && event.message.contains(why))
    };
    let lived = match started.zip(finished) {
        Some((from, to)) if to > from => format!(" after {}", duration(to - from)),
        Some(_) => " at once".to_owned(),
        None => String::new(),
    };
    let (reason, message) = (end["reason"].as_str().unwrap_or("Error"), text(&end["message"]));
    let who = subject(container);

    // The agent also leaves a message for a step that may fail, so its word alone does not prove a kill.
    let hook_failed =
        observed.events_of(container.name, "FailedPostStartHook").any(during) || killed_for("FailedPostStartHook");
    let diagnosis = if reason == "OOMKilled" {
        let (limit, advice) = match container.spec["resources"]["limits"]["memory"].as_str() {
            Some(limit) => (format!("its limit is {limit}"), "Raise its memory limit, or find what uses the memory."),
            None => (
                "it has no limit of its own".to_owned(),
                "Set its memory request to what it uses, so that it gets a node with room.",
            ),
        };
        Diagnosis::new(Health::Failing, reason, format!("{who} ran out of memory{lived} (OOMKilled): {limit}."))
            .advise(advice)
    } else if hook_failed
        || (has_fatal_step(container, message)
            && observed.events_of(container.name, "Killing").all(|event| !during(event)))
    {
        return post_start_failed(observed, container, end, previous);
    } else if let Some(kind) = [ProbeKind::Startup, ProbeKind::Liveness]
        .into_iter()
        .find(|kind| killed_for(&format!("failed {} probe", kind.name())))
    {
        let advice = if kind == ProbeKind::Liveness { liveness_advice(container) } else { STARTUP_ADVICE };
        let cause = format!("{who} failed its {} probe, and the kubelet killed it{lived}.", kind.name());
        Diagnosis::new(Health::Failing, "Unhealthy", cause)
            .detail(words::probe(&container.spec[kind.key()]))
            .detail(probe_failure(observed, container, kind).map_or("", |event| &event.message))
            .advise(advice)
    } else if reason == "StartError" || reason == "ContainerCannotRun" {
        return Diagnosis::new(Health::Failing, reason, format!("{who} could not be started."))
            .detail(message)
            .advise("Check that its command exists in the image and is executable, and its mounts.");
    } else if reason == "ContainerStatusUnknown" || reason == "Unknown" {
        return Diagnosis::new(
            Health::Failing,
            reason,
            format!("{who} vanished from its node, as it does at a reboot."),
        )
        .detail(message)
        .command(words::describe_node(observed));
    } else {
        let code = end["exitCode"].as_i64().unwrap_or_default();
        let (meaning, advice) = exit_code(code, container);
        Diagnosis::new(Health::Failing, reason, format!("{who} exited with code {code}{meaning}{lived}."))
            .detail(message.replace(MESSAGE_PREFIX, ""))
            .advise(advice)
    };
    diagnosis.log(container.name, previous).command(words::logs(observed, container, previous))
}

/// Whether the agent's termination message names a postStart step whose failure kills the container.
fn has_fatal_step(container: Container, message: &str) -> bool {
    let Some(Ok(plan)) = container.hook("postStart").and_then(pod::agent_plan) else { return false };
    let fatal = || plan.steps.iter().filter(|step| step.on_failure == lifecycle_agent::plan::OnFailure::Fail);
    // Under FallbackToLogsOnError the message is the log's tail, which also has the lines of steps that went well.
    let failures = message.lines().filter_map(|line| line.strip_prefix(MESSAGE_PREFIX)).filter(|line| is_failure(line));
    let mut lines = failures.filter_map(|line| line.strip_prefix("postStart"));
    lines.any(|line| !line.contains('"') || fatal().any(|step| line.contains(&format!("\"{}\"", step.name))))
}

pub fn post_start_failed(observed: &Observed, container: Container, end: &Value, previous: bool) -> Diagnosis {
    let hook = &container.spec["lifecycle"]["postStart"];
    let cause = format!("{}'s postStart hook failed, so the kubelet killed it.", subject(container));
    let diagnosis = Diagnosis::new(Health::Failing, "PostStartHookError", cause)
        .detail(format!("The hook: {}", words::action(hook)))
        .detail(text(&end["message"]).replace(MESSAGE_PREFIX, ""));
    let diagnosis = if pod::agent_plan(hook).is_some() {
        let advice = format!(
            "Mend that step. Its output is in the log, and in {} in the container.",
            lifecycle_agent::plan::LOG_PATH
        );
        diagnosis.advise(advice).log(container.name, previous)
    } else if !hook["httpGet"].is_null() {
        diagnosis.advise("The request is sent once, as the server starts. Put a policy's waitFor step before it.")
    } else if !hook["tcpSocket"].is_null() {
        diagnosis.advise("tcpSocket always fails in a hook: use exec, httpGet or sleep.")
    } else {
        diagnosis.advise(
            "The kubelet keeps the hook's output from you. With postStart.timeoutSeconds in a policy, it goes \
             to the log.",
        )
    };
    diagnosis.command(words::logs(observed, container, previous))
}

pub fn probe_failure<'a>(observed: &'a Observed, container: Container<'a>, kind: ProbeKind) -> Option<&'a Event> {
    observed.events_of(container.name, "Unhealthy").find(|event| event.message.to_lowercase().starts_with(kind.name()))
}

pub fn liveness_advice(container: Container) -> &'static str {
    if container.spec["startupProbe"].is_null() {
        "If the app was still starting, add a startup probe, as with probes.startupBudgetSeconds in a policy. \
         Otherwise find why it does not answer."
    } else {
        "Find why the app does not answer, or allow it more failures or a longer timeout."
    }
}

fn exit_code(code: i64, container: Container) -> (&'static str, &'static str) {
    const READ_THE_LOG: &str = "Find the error in its log.";
    match code {
        0 if container.role != Role::Init => {
            ("", "It is restarted whenever it exits. Keep its process in the foreground, or make the workload a Job.")
        }
        _ if words::agent_waits(container.spec).is_some() => {
            ("", "Bring up what it waits for, or change the wait in the policy.")
        }
        126 => (" (not executable)", "Check its command's permissions and architecture."),
        127 => (" (command not found)", "Check that its command exists in the image."),
        134 => (" (SIGABRT)", READ_THE_LOG),
        137 => (" (SIGKILL)", "Something killed it. Look for a lack of memory on the node, or a failed probe."),
        139 => (" (SIGSEGV)", READ_THE_LOG),
        143 => (" (SIGTERM)", "Something stopped it. Look for a failed probe or hook."),
        _ => ("", READ_THE_LOG),
    }
}
