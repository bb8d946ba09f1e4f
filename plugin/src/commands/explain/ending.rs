//! Explains why one instance of a container ended.

use lifecycle_engine::k8s::{
    pod::{self, Role},
    status::{End, Evidence, Terminated},
};
use lifecycle_plan::MESSAGE_PREFIX;

use super::{
    diagnosis::{Diagnosis, Health},
    display::{self, subject},
    log, slow_start,
};
use crate::{
    observed::{Container, Observed},
    terminal::duration,
};

/// `previous` says that `end` is no longer the container's current state.
pub fn diagnose(observed: &Observed, container: Container, end: &Terminated, previous: bool) -> Diagnosis {
    let lived = match end.started_at().zip(end.finished_at) {
        Some((from, to)) if to > from => format!(" after {}", duration(to.since(from).into())),
        Some(_) => " immediately".to_owned(),
        None => String::new(),
    };
    let who = subject(container);
    let failing = |cause: String| Diagnosis::new(Health::Failing, end.reason(), cause);
    let exited = || {
        let (meaning, advice) = exit_code(end.exit_code, container);
        let diagnosis = failing(format!("{who} exited with code {}{meaning}{lived}.", end.exit_code));
        Diagnosis { has_logged_error: end.exit_code != 0, ..diagnosis }.detail(message(end)).advise(advice)
    };
    let diagnosis = match observed.why_ended(container, end) {
        End::OutOfMemory => {
            let [own, pods] =
                [container.spec, &observed.pod["spec"]].map(|it| it["resources"]["limits"]["memory"].as_str());
            let (limit, advice) = match (own, pods) {
                (None, Some(limit)) => (
                    format!("it shares the Pod's limit of {limit}"),
                    "Raise the Pod's memory limit, or find out what is using the memory.",
                ),
                (Some(limit), _) => {
                    (format!("its limit is {limit}"), "Raise its memory limit, or find out what is using the memory.")
                }
                (None, None) => (
                    "it has no memory limit".to_owned(),
                    "Set its memory request to what it uses, so that it is scheduled to a node with enough memory.",
                ),
            };
            failing(format!("{who} ran out of memory{lived} (OOMKilled): {limit}.")).advise(advice)
        }
        End::PostStartFailed => return post_start_failed(observed, container, end, previous),
        End::ProbeFailed(kind, Evidence::Event) => {
            let advice = slow_start::advice(observed, container, kind);
            let cause = format!("{who} failed its {} probe, and the kubelet killed it{lived}.", kind.name());
            Diagnosis::new(Health::Failing, "Unhealthy", cause)
                .detail(display::probe(&container.spec[kind.key()]))
                .detail(observed.probe_failure(container.name, kind).map_or("", |event| &event.message))
                .advise(advice)
        }
        End::ProbeFailed(kind, Evidence::Timing) => {
            let guess =
                format!("The timing suggests that its {} probe failed, but no Event confirms this.", kind.name());
            let learning = observed.learning.get(container.name).map(|_| slow_start::advice(observed, container, kind));
            learning.into_iter().fold(exited().detail(guess), Diagnosis::advise)
        }
        End::NotStarted => {
            return failing(format!("{who} could not be started."))
                .detail(&end.message)
                .advise("Check that its command exists in the image and is executable. Also check its volume mounts.");
        }
        End::Lost => {
            return failing(format!("{who} disappeared from its node. This happens when the node reboots."))
                .detail(&end.message)
                .command(display::describe_node(observed));
        }
        End::RestartedWithAll => {
            return failing(format!(
                "{who} was stopped with all the Pod's containers, by a RestartAllContainers rule."
            ))
            .detail("No preStop hook runs for that, and the init containers run again.")
            .advise("Find out why the container that has this rule in its restartPolicyRules exited.");
        }
        End::Exited => exited(),
    };
    diagnosis.log(container.name, previous).command(display::logs(observed, container, previous))
}

/// With `FallbackToLogsOnError` it is the end of the log, of which only the start would fit.
fn message(end: &Terminated) -> String {
    let lines = log::error_and_end(&end.message);
    lines.iter().map(|line| line.trim().replace(MESSAGE_PREFIX, "")).collect::<Vec<_>>().join(" ")
}

pub fn post_start_failed(observed: &Observed, container: Container, end: &Terminated, previous: bool) -> Diagnosis {
    let hook = &container.spec["lifecycle"]["postStart"];
    let cause = format!("{}'s postStart hook failed, so the kubelet killed it.", subject(container));
    let diagnosis = Diagnosis::new(Health::Failing, "PostStartHookError", cause)
        .detail(format!("Hook: {}", display::action(hook)))
        .detail(message(end));
    let diagnosis = if pod::agent_plan(hook).is_some() && !end.message.contains("own hook failed") {
        let advice = format!(
            "Fix the failed step. Its output is in the container's log, and in the file {} in the container.",
            lifecycle_plan::LOG_PATH
        );
        diagnosis.advise(advice).log(container.name, previous)
    } else if !hook["httpGet"].is_null() {
        diagnosis.advise(
            "The request is sent only once, while the server is still starting. Use a policy to add a waitFor step \
             before it.",
        )
    } else if !hook["tcpSocket"].is_null() {
        diagnosis.advise("tcpSocket always fails in a hook. Use exec, httpGet or sleep.")
    } else {
        diagnosis.advise(
            "The hook's output is not kept. To get it in the container's log, make the hook a postStart step of a \
             policy, with `existing: Replace`.",
        )
    };
    diagnosis.command(display::logs(observed, container, previous))
}

fn exit_code(code: i32, container: Container) -> (&'static str, &'static str) {
    const READ_THE_LOG: &str = "Look for the error in the container's log.";
    match code {
        0 if container.role != Role::Init => (
            "",
            "The container is restarted whenever it exits. Keep its process in the foreground, or make the workload a \
             Job.",
        ),
        _ if display::agent_waits(container.spec).is_some() => {
            ("", "Start the dependency that it is waiting for, or change the wait in the policy.")
        }
        126 => (" (not executable)", "Check its command's permissions and architecture."),
        127 => (" (command not found)", "Check that its command exists in the image."),
        134 => (" (SIGABRT)", READ_THE_LOG),
        137 => (" (SIGKILL)", "The container was killed. Check for low memory on the node, or for a failed probe."),
        139 => (" (SIGSEGV)", READ_THE_LOG),
        143 => (" (SIGTERM)", "The container was stopped. Check for a failed probe or hook."),
        _ => ("", READ_THE_LOG),
    }
}
