//! Which container keeps a scheduled Pod from becoming ready, and why.

use lifecycle_engine::k8s::{
    pod::{self, ProbeKind, Role},
    status::Terminated,
};
use lifecycle_plan::RESTART_WITHHELD;
use serde_json::Value;

use super::{
    diagnosis::{Diagnosis, Health},
    display::{self, subject},
    ending, post_start, slow_start, waits,
};
use crate::{
    observed::{Container, Event, Observed, text},
    terminal::{count, duration},
};

/// The kubelet forgets a container's crashes after this long, so an older crash is not reported.
const RECENT_SECONDS: i64 = 600;

/// `None` if no container has a problem.
pub fn diagnose(observed: &Observed) -> Option<Diagnosis> {
    if let Some((container, started)) = observed.in_post_start() {
        return Some(post_start::running(observed, container, started));
    }
    let init: Vec<_> = observed.containers().filter(|container| container.role != Role::App).collect();
    // The condition stays true while a RestartAllContainers rule runs the init containers again.
    let is_rerun = pod::may_restart_all(&observed.pod)
        && !observed.status.has_ended()
        && observed.containers().all(|it| it.role != Role::App || !(it.is_running() || it.terminated().is_some()));
    let is_initializing = observed.since("Initialized").is_none() || is_rerun;
    if let Some(done) = init.iter().position(|container| !has_let_others_start(*container)).filter(|_| is_initializing)
    {
        let mut diagnosis = of(observed, init[done]).unwrap_or_else(|| creating(observed, init[done]));
        let state =
            if diagnosis.health == Health::Failing { diagnosis.state } else { format!("{done}/{}", init.len()) };
        diagnosis.state = format!("Init:{state}");
        return Some(diagnosis);
    }
    let long_running = observed.containers().filter(|container| container.role != Role::Init);
    let mut all: Vec<Diagnosis> = long_running.filter_map(|container| of(observed, container)).collect();
    all.sort_by_key(|diagnosis| std::cmp::Reverse(diagnosis.health));
    let mut all = all.into_iter();
    let worst = all.next()?;
    Some(
        all.filter(|other| other.health == Health::Failing)
            .fold(worst, |worst, other| worst.detail(format!("Also: {}", other.cause))),
    )
}

fn has_let_others_start(container: Container) -> bool {
    match container.role {
        Role::Init => container.terminated().is_some_and(|end| end.exit_code == 0),
        _ => container.status.has_started(),
    }
}

fn of(observed: &Observed, container: Container) -> Option<Diagnosis> {
    if container.is_running() {
        return running(observed, container);
    }
    if let Some(end) = container.terminated() {
        let by_own_rules = pod::RestartRules::of(container.spec).after(end.exit_code);
        let is_restarted = by_own_rules.unwrap_or(observed.pod["spec"]["restartPolicy"] == "Always");
        let is_done = end.exit_code == 0 && (container.role == Role::Init || !is_restarted);
        return (!is_done).then(|| restarting(ending::diagnose(observed, container, end, false), container));
    }
    let reason = container.status.waiting_reason();
    let message = container.status.state.waiting.as_ref().map_or("", |waiting| &waiting.message);
    Some(match (reason, container.status.previous_end()) {
        _ if container.status.cannot_pull() => image(observed, container, reason, message),
        ("PostStartHookError", end) => {
            let diagnosis = ending::post_start_failed(observed, container, end.unwrap_or(&Terminated::default()), true);
            if diagnosis.details.len() > 1 { diagnosis } else { diagnosis.detail(message) }
        }
        ("CrashLoopBackOff" | "RunContainerError", Some(end)) => {
            let diagnosis = ending::diagnose(observed, container, end, true);
            let pause = message.strip_prefix("back-off ").and_then(|rest| rest.split(' ').next());
            let diagnosis = Diagnosis { state: reason.to_owned(), ..diagnosis };
            let pause =
                pause.map(|pause| format!(". The kubelet now waits {pause} before each restart")).unwrap_or_default();
            diagnosis.detail(format!("Restarts so far: {}{pause}.", container.status.restarts()))
        }
        ("RestartingAllContainers", Some(end)) => {
            restarting(ending::diagnose(observed, container, end, true), container)
        }
        ("" | "ContainerCreating" | "PodInitializing", _) => creating(observed, container),
        _ => Diagnosis::new(Health::Failing, reason, format!("{} cannot be created.", subject(container)))
            .detail(message)
            .advise("Fix the error shown above, such as a missing Secret or ConfigMap. The kubelet keeps retrying."),
    })
}

fn restarting(diagnosis: Diagnosis, container: Container) -> Diagnosis {
    match container.status.restarts() {
        0 => diagnosis,
        restarts => diagnosis.detail(format!("Restarts so far: {restarts}.")),
    }
}

fn image(observed: &Observed, container: Container, reason: &str, message: &str) -> Diagnosis {
    // In back-off, older kubelets keep the error only in an Event.
    let failure =
        observed.events_of(container.name, "Failed").find(|event| event.message.starts_with("Failed to pull"));
    let message = failure.map_or(message, |event| &event.message);
    let says = |signs: &[&str]| signs.iter().any(|sign| message.to_lowercase().contains(sign));
    let advice = match reason {
        "ErrImageNeverPull" => "Load the image onto the node, or change imagePullPolicy from Never.",
        "InvalidImageName" => "Fix the image name.",
        _ if says(&["unauthorized", "access denied", "forbidden", "authorization failed"]) => {
            "Check the image name, and check that imagePullSecrets has credentials for the registry."
        }
        _ if says(&["no match for platform"]) => "Publish the image for this node's architecture.",
        _ if says(&["not found", "manifest unknown"]) => {
            "The registry does not have this image. Check the image name and tag."
        }
        _ if says(&["too many requests", "toomanyrequests"]) => {
            "The registry's rate limit was reached. Log in to the registry, or use a mirror."
        }
        _ => "Check the image name, and check that the node can reach the registry.",
    };
    let cause = format!("{} cannot pull its image, {}.", subject(container), text(&container.spec["image"]));
    Diagnosis::new(Health::Failing, reason, cause).detail(message).advise(advice)
}

fn creating(observed: &Observed, container: Container) -> Diagnosis {
    let state = "ContainerCreating";
    let is_blocker = |event: &&Event| {
        event.is_warning && event.container.is_none() && !event.is_ours && event.reason != "FailedScheduling"
    };
    if let Some(event) =
        observed.events().find(is_blocker).filter(|_| observed.since("PodReadyToStartContainers").is_none())
    {
        let (cause, advice) = match event.reason.as_str() {
            "FailedMount" | "FailedAttachVolume" | "FailedMapVolume" => (
                "A volume cannot be mounted.",
                "Make sure that the volume's source exists and is not in use elsewhere. The kubelet keeps retrying.",
            ),
            "FailedCreatePodSandBox" | "NetworkNotReady" => (
                "The node cannot set up the Pod's sandbox or network.",
                "Check the node's network plugin and container runtime.",
            ),
            _ => ("The node cannot set up the Pod.", "Fix the error shown above. The kubelet keeps retrying."),
        };
        return Diagnosis::new(Health::Failing, state, cause).detail(&event.message).advise(advice);
    }
    let pulling = observed.events().find(|event| event.reason == "Pulling" || event.reason == "Pulled");
    if let Some(event) = pulling.filter(|event| event.reason == "Pulling") {
        let cause = format!("The node has been pulling an image for {}.", duration(observed.now - event.last));
        return Diagnosis::new(Health::Waiting, state, cause)
            .detail(&event.message)
            .advise("Wait for the pull to finish. A smaller image or a closer registry makes it faster.");
    }
    let diagnosis = Diagnosis::new(Health::Waiting, state, format!("{} has not been started yet.", subject(container)));
    // Events are kept for an hour.
    match observed.containers().find(|it| it.hook("postStart").is_some()).filter(|_| observed.events().next().is_none())
    {
        Some(hooked) => diagnosis
            .detail(format!(
                "No Event shows the reason. The cause may be a postStart hook that hangs, because container {} has a \
                 postStart hook.",
                hooked.name
            ))
            .advise("To give the hook a timeout, set postStart.timeoutSeconds in a policy."),
        None => diagnosis
            .advise("This usually takes a few seconds. If it takes longer, check the kubelet on the Pod's node."),
    }
}

fn running(observed: &Observed, container: Container) -> Option<Diagnosis> {
    let since = container.running_since().unwrap_or(observed.now);
    let age = observed.now - since;
    let recent_end = container.status.previous_end().filter(|_| age < RECENT_SECONDS);
    let before = || recent_end.map(|end| restarting(ending::diagnose(observed, container, end, true), container));
    if container.role == Role::Init {
        let diagnosis = init_running(observed, container, age);
        return Some(
            diagnosis.detail(before().map(|before| format!("Previous run: {}", before.cause)).unwrap_or_default()),
        );
    }
    let probe = |kind: ProbeKind| kind.of(container.spec);
    // Times are whole seconds, and a restart often takes less. An Event of that second is about the previous run.
    let first_own = since + i64::from(container.status.restarts() > 0);
    let failure = |kind| observed.probe_failure(container.name, kind).filter(|event| event.last >= first_own);
    let with_history = |diagnosis: Diagnosis| {
        let diagnosis =
            diagnosis.detail(before().map(|before| format!("Previous run: {}", before.cause)).unwrap_or_default());
        restarting(diagnosis, container).log(container.name, false).command(display::logs(observed, container, false))
    };

    if let Some(diagnosis) = being_restarted(observed, container, first_own) {
        return Some(with_history(diagnosis));
    }
    if let Some(startup) = probe(ProbeKind::Startup).filter(|_| !container.status.has_started()) {
        let left = i64::try_from(pod::probe_allowance(startup)).unwrap_or(i64::MAX) - age;
        let limit = if pod::never_kills(startup) {
            "This probe will never kill it".to_owned()
        } else if matches!(pod::AgentProbe::of(&container.spec["startupProbe"]), Some(Ok(it)) if it.plan.restarts.is_some())
        {
            "It is killed when its startup budget is used up, which pauses while a check of unlessDown fails".to_owned()
        } else {
            format!("If the probe keeps failing, the container will be killed in about {}", duration(left))
        };
        let cause = format!(
            "{} has not passed its startup probe in the {} since it started. {limit}.",
            subject(container),
            duration(age)
        );
        let diagnosis = Diagnosis::new(Health::Waiting, "Running, starting", cause)
            .detail(display::probe(startup))
            .detail(failure(ProbeKind::Startup).map_or("", |event| &event.message))
            .advise(slow_start::advice(observed, container, ProbeKind::Startup));
        return Some(with_history(diagnosis));
    }
    // The kubelet sends no Event when a probe passes again, so only a fresh failure counts.
    let is_fresh =
        |probe: &Value, event: &Event| observed.now - event.last <= 2 * i64::from(pod::probe_period(probe)) + 5;
    if let Some((liveness, event)) =
        probe(ProbeKind::Liveness).zip(failure(ProbeKind::Liveness)).filter(|(probe, event)| is_fresh(probe, event))
    {
        let failures = liveness["failureThreshold"].as_u64().and_then(|it| it.try_into().ok()).unwrap_or(3);
        let is_withheld = event.message.contains(RESTART_WITHHELD);
        let (outlook, advice) = if is_withheld {
            let advice = "Fix the dependency that the message names.".to_owned();
            (", but is not restarted while a check of unlessDown fails".to_owned(), advice)
        } else {
            let advice = slow_start::advice(observed, container, ProbeKind::Liveness);
            (format!(". The kubelet restarts it only if the probe fails {} in a row", count(failures, "time")), advice)
        };
        let cause = format!("{} is failing its liveness probe{outlook}.", subject(container));
        let diagnosis = Diagnosis::new(Health::Failing, "Running, unhealthy", cause)
            .detail(display::probe(liveness))
            .detail(&event.message);
        return Some(with_history(diagnosis.advise(advice)));
    }
    if container.status.ready {
        return before().map(|before| Diagnosis {
            health: Health::Waiting,
            state: "Running, restarted".to_owned(),
            ..before
        });
    }
    Some(with_history(not_ready(observed, container, age, failure(ProbeKind::Readiness))?))
}

/// `event` is the latest failure of its readiness probe. `None` if it has no such probe.
fn not_ready(observed: &Observed, container: Container, age: i64, event: Option<&Event>) -> Option<Diagnosis> {
    let readiness = ProbeKind::Readiness.of(container.spec)?;
    let delay = readiness["initialDelaySeconds"].as_i64().unwrap_or_default();
    Some(if age < delay {
        let cause = format!(
            "{} has a readiness probe with an initial delay of {delay}s. The first probe runs in {}.",
            subject(container),
            duration(delay - age)
        );
        let later = if observed.learning.contains_key(container.name) {
            "Once a startup budget has been learned, new Pods get a startup probe in place of the delay."
        } else {
            "To replace the delay with a startup probe, set probes.startupBudgetSeconds in a policy."
        };
        Diagnosis::new(Health::Waiting, "Running, not ready", cause)
            .advise(format!("Wait for the delay to end. {later}"))
    } else {
        let (health, verb) =
            if event.is_some() { (Health::Failing, "is failing") } else { (Health::Waiting, "has not passed") };
        let cause =
            format!("{} {verb} its readiness probe, so Services do not send traffic to the Pod.", subject(container));
        let mut diagnosis = Diagnosis::new(health, "Running, not ready", cause)
            .detail(display::probe(readiness))
            .detail(event.map_or("", |event| &event.message));
        // The kubelet drops Events of a Pod that has many, and then only the log shows a withheld restart.
        if has_unless_down(container) {
            diagnosis =
                diagnosis.advise(format!("If the log says `{RESTART_WITHHELD}`, fix the dependency that it names."));
        }
        diagnosis.advise(format!(
            "The container started {} ago. If it should be ready by now, check that it responds on the probe's \
             port and path. It must listen on the Pod's IP, not only on localhost.",
            duration(age)
        ))
    })
}

fn has_unless_down(container: Container) -> bool {
    let probe = pod::AgentProbe::of(&container.spec[ProbeKind::Liveness.key()]).and_then(Result::ok);
    probe.and_then(|it| it.plan.restarts).is_some_and(|guard| !guard.unless_down.is_empty())
}

/// A container that a probe has killed since this time is reported as running until it has exited.
fn being_restarted(observed: &Observed, container: Container, since: i64) -> Option<Diagnosis> {
    let kills = || observed.events_of(container.name, "Killing").filter(|event| event.last >= since);
    let has_killed = |kind: &ProbeKind| kills().any(|it| it.message.contains(&format!("failed {} probe", kind.name())));
    let kind = ProbeKind::ALL.into_iter().find(has_killed)?;
    let cause = format!(
        "{} failed its {} probe, and the kubelet is restarting it. That can take a whole grace period.",
        subject(container),
        kind.name()
    );
    let diagnosis = Diagnosis::new(Health::Failing, "Running, restarting", cause)
        .detail(display::probe(&container.spec[kind.key()]))
        .detail(observed.probe_failure(container.name, kind).map_or("", |event| &event.message));
    Some(diagnosis.advise(slow_start::advice(observed, container, kind)))
}

fn init_running(observed: &Observed, container: Container, age: i64) -> Diagnosis {
    let (who, age) = (subject(container), duration(age));
    let waits = display::agent_waits(container.spec).unwrap_or_default();
    let diagnosis = if waits.is_empty() {
        let cause = format!("{who} has been running for {age}. Later containers do not start until it exits.");
        Diagnosis::new(Health::Waiting, "Running", cause)
            .detail(display::own_command(container.spec).map(|line| format!("Command: {line}")).unwrap_or_default())
            .advise("Check the container's log to see what it is doing or waiting for.")
    } else {
        let pending = observed.wait_log.as_ref().map(|log| waits::pending(&waits, log)).filter(|it| !it.is_empty());
        let qualifier = if pending.is_none() && waits.len() > 1 { "at least one of " } else { "" };
        let named = pending.unwrap_or_else(|| waits.iter().collect()).into_iter();
        let named: Vec<_> = named.map(|wait| format!("{} (up to {}s)", wait.check, wait.timeout_seconds)).collect();
        Diagnosis::new(
            Health::Waiting,
            "Running",
            format!("{who} has waited {age} for {qualifier}{}.", named.join(", ")),
        )
        .advise("Start the dependency that it is waiting for. The log shows what is missing.")
    };
    diagnosis.log(container.name, false).command(display::logs(observed, container, false))
}
