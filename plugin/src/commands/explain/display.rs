//! Short descriptions of containers, hooks and probes, and the kubectl commands that `explain` suggests.

use lifecycle_engine::k8s::pod::{self, InitCommand, Role, items, shell};
use lifecycle_plan as plan;
use lifecycle_plan::{InitPlan, OwnHook};
use serde_json::Value;

use crate::observed::{Container, Observed, text};

/// `Container web`, `Sidecar proxy` or `Init container migrate`, to start a sentence.
pub fn subject(container: Container) -> String {
    let role = match container.role {
        Role::Init => "Init container",
        Role::Sidecar => "Sidecar",
        Role::App => "Container",
    };
    format!("{role} {}", container.name)
}

/// A kubectl command on this Pod. The API server has validated its names, so they are safe in a shell.
pub fn kubectl(observed: &Observed, verb: &str) -> String {
    format!("kubectl -n {} {verb} {}", observed.namespace(), observed.name())
}

pub fn describe_node(observed: &Observed) -> String {
    format!("kubectl describe node {}", text(&observed.pod["spec"]["nodeName"]))
}

pub fn logs(observed: &Observed, container: Container, previous: bool) -> String {
    format!("{} -c {}{}", kubectl(observed, "logs"), container.name, if previous { " --previous" } else { "" })
}

/// Prints the agent's file, which has the hook's output also where `kubectl logs` does not.
pub fn hook_log(observed: &Observed, container: Container) -> String {
    format!("{} -c {} -- {} log", kubectl(observed, "exec"), container.name, plan::INSTALLED_PATH)
}

/// The container's command, without the agent that supervises an init step. `None` if it uses the image's entrypoint.
pub fn own_command(container: &Value) -> Option<String> {
    match InitCommand::of(&pod::argv(container)) {
        InitCommand::Agent { .. } | InitCommand::Plain([]) => None,
        InitCommand::Step { command, .. } | InitCommand::Plain(command) => Some(command_line(command.iter().copied())),
    }
}

fn command_line<'a>(words: impl Iterator<Item = &'a str>) -> String {
    shell::excerpt(words, 100)
}

pub fn probe(probe: &Value) -> String {
    let guard = pod::AgentProbe::of(probe).and_then(|wrapped| wrapped.ok()?.plan.restarts).unwrap_or_default();
    let dependencies: Vec<_> = guard.unless_down.iter().map(ToString::to_string).collect();
    let steps: Vec<_> = guard.before.iter().map(|step| step.name.as_str()).collect();
    let sentences = [
        Some(format!("Probe: {}, every {}s.", action(probe), pod::probe_period(probe))),
        post_start(probe).map(|_| "It runs the postStart steps first, so that the CPU boost covers them.".to_owned()),
        (!dependencies.is_empty()).then(|| format!("No restart while {} is down.", dependencies.join(" or "))),
        guard.max_concurrent.map(|limit| format!("At most {limit} of the workload's Pods restart at once.")),
        (!steps.is_empty()).then(|| format!("Before a restart: {}.", steps.join(", then "))),
    ];
    sentences.into_iter().flatten().collect::<Vec<_>>().join(" ")
}

/// The postStart steps that a startup probe runs.
pub fn post_start(probe: &Value) -> Option<String> {
    pod::AgentProbe::of(probe)?.ok()?.plan.post_start.as_ref().map(steps)
}

fn steps(plan: &plan::HookPlan) -> String {
    plan.steps.iter().map(step).collect::<Vec<_>>().join(", then ")
}

fn step(step: &plan::Step) -> String {
    let name = match step.action {
        plan::Action::Sleep { seconds } if step.name == "sleep" => format!("sleep {seconds}s"),
        _ => step.name.clone(),
    };
    let times = step.repeat.map(|repeat| format!(" {} times", repeat.times)).unwrap_or_default();
    let condition = if step.when.is_empty() { String::new() } else { format!(" if {}", all(&step.when)) };
    format!("{name}{times}{condition}")
}

fn all(checks: &[plan::Check]) -> String {
    checks.iter().map(ToString::to_string).collect::<Vec<_>>().join(" and ")
}

/// What a probe or hook does.
pub fn action(handler: &Value) -> String {
    if let Some(wait) = pod::relay::wait_in(handler) {
        return format!(
            "sleep {}s, then up to {}s for the relay's clients to leave",
            wait.sleep_seconds, wait.timeout_seconds
        );
    }
    if let Some(Ok(plan)) = pod::agent_plan(handler) {
        if plan.is_empty() {
            return if plan.busy.is_some() { "start the busy checks" } else { "remove the file of markStopping" }
                .to_owned();
        }
        let steps = plan.steps.iter().map(step);
        let own = matches!(plan.own, Some(OwnHook::Exec { .. } | OwnHook::HttpGet(_)))
            .then(|| "the existing hook".to_owned());
        return steps.chain(own).collect::<Vec<_>>().join(", then ");
    }
    if let Some(Ok(pod::AgentProbe {
        plan: plan::ProbePlan { action: plan::ProbeAction::Checks(checks), post_start, .. },
        ..
    })) = pod::AgentProbe::of(handler)
    {
        return if checks.is_empty() { post_start.as_ref().map(steps).unwrap_or_default() } else { all(&checks) };
    }
    let handler = &*pod::inner_probe(handler);
    let port = |action: &Value| action["port"].as_str().map_or_else(|| action["port"].to_string(), str::to_owned);
    match pod::probe_action(handler) {
        Some(("exec", exec)) => command_line(items(&exec["command"]).iter().map(text)),
        Some(("httpGet", get)) => format!("GET {} on port {}", get["path"].as_str().unwrap_or("/"), port(get)),
        Some(("grpc", grpc)) => format!("gRPC health check on port {}", port(grpc)),
        Some((_, socket)) => format!("TCP connection to port {}", port(socket)),
        None => format!("sleep {}s", handler["sleep"]["seconds"]),
    }
}

/// The container's existing hook, where the agent runs it. Its process has this command line.
pub fn existing_hook(handler: &Value) -> Option<String> {
    let OwnHook::Exec { command } = pod::agent_plan(handler)?.ok()?.own? else { return None };
    Some(format!("The existing hook: {}", command_line(command.iter().map(String::as_str))))
}

/// What the agent's init container waits for, if this is that container.
pub fn agent_waits(container: &Value) -> Option<Vec<plan::Wait>> {
    let argv = pod::argv(container);
    let InitCommand::Agent { plan } = InitCommand::of(&argv) else { return None };
    Some(plan::decode::<InitPlan>(plan).ok()?.waits)
}

/// Quotes a word for a shell. An owner's name, unlike an object's own, can be any text.
pub fn quoted(word: &str) -> String {
    let is_plain = word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-.".contains(&byte));
    if is_plain { word.to_owned() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}
