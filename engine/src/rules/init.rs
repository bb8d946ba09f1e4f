//! Rules about what runs before the app, and about what keeps a Job from ending.

use lifecycle_plan as plan;
use lifecycle_plan::StepPlan;
use serde_json::Value;

use super::{
    finding::Findings,
    view::{Container, PodView},
};
use crate::{
    api::Rule,
    k8s::pod::{
        self, InitCommand, ProxyTrait, Role, items,
        shell::{Command, KILLERS, Script, Separator},
    },
};

/// Signs that one container stops another.
const STOPPERS: [&str; 6] = ["quitquitquit", "/shutdown", "linkerd-await", "scuttle", "kubexit", "envoy_admin"];

pub fn check(pod: &PodView, findings: &mut Findings) {
    for container in pod.with_role(Role::Init) {
        check_init_container(pod, container, findings);
    }
    if pod.is_job() {
        endless_containers(pod, findings);
    }
}

fn check_init_container(pod: &PodView, container: &Container, findings: &mut Findings) {
    let (argv, field) = (pod::argv(container.json), container.command_field());
    let (step, script) = match InitCommand::of(&argv) {
        InitCommand::Agent { .. } => return,
        InitCommand::Step { plan, command } => (Some(plan), Script::behind_wrappers(command)),
        InitCommand::Plain(command) => (None, Script::behind_wrappers(command)),
    };
    let has_deadline = step.is_some() || !pod.spec["activeDeadlineSeconds"].is_null();
    if let Some(condition) = script.unbounded_poll().filter(|_| !has_deadline) {
        let message = format!(
            "the init container waits in a loop with no timeout ({condition}), so the Pod can be stuck in Init forever; \
             run it with the timeout command, or use init.waitFor in a policy"
        );
        findings.add(Rule::UnboundedWait, container, field, message);
    }
    let runs_once = || {
        let has_own_policy = pod::RestartRules::of(container.json).after(1) == Some(true);
        (pod.spec["restartPolicy"] == "Never" && !has_own_policy && !pod::may_restart_all(pod.subject.pod))
            || step.is_some_and(|plan| plan::decode::<StepPlan>(plan).is_ok_and(|step| step.once_per_pod))
    };
    if let Some(message) = not_repeatable(container, &script).filter(|_| !runs_once()) {
        findings.add(Rule::InitNotRepeatable, container, field, message);
    }
}

fn not_repeatable(container: &Container, script: &Script) -> Option<String> {
    let guarded = script.has_keyword(&["if", "until", "while"])
        || script.runs(&["test", "[", "[[", "rm", "find", "dropdb", "case"])
        || script.commands.iter().any(|command| matches!(command.followed_by, Separator::Or | Separator::Pipe));
    if guarded {
        return None;
    }
    script.commands.iter().enumerate().find_map(|(index, command)| {
        let fix = repeatable_form(container, command)?;
        script.fails_with(index).then(|| {
            format!(
                "{} fails when init containers run again, for example after a node reboot; {fix}",
                command.excerpt()
            )
        })
    })
}

fn repeatable_form(container: &Container, command: &Command) -> Option<&'static str> {
    let mounts = items(&container.json["volumeMounts"]).iter().filter_map(|mount| mount["mountPath"].as_str());
    // The container's own file system is new at each run.
    let into_volume = || {
        let target = std::path::Path::new(command.arguments().last().unwrap_or_default());
        mounts.clone().any(|mount| target.starts_with(mount))
    };
    let creates_sql_object = |word: &str| {
        let sql = word.to_ascii_uppercase();
        (sql.contains("CREATE TABLE") || sql.contains("CREATE DATABASE")) && !sql.contains("EXISTS")
    };
    match (command.program(), command.arguments().next()) {
        ("mkdir", _) if !command.has_flag('p', "--parents") && into_volume() => Some("use mkdir -p"),
        ("ln", _) if !command.has_flag('f', "--force") && into_volume() => Some("use ln -sfn"),
        ("git", Some("clone")) if into_volume() => Some("clone only if the directory has no .git yet"),
        ("createdb", _) => Some("create the database only if it is missing"),
        ("kubectl", Some("create"))
            if !command.arguments().any(|word| word == "token" || word.starts_with("--dry")) =>
        {
            Some("use kubectl apply")
        }
        ("psql" | "mysql" | "mariadb", _) if command.arguments().any(creates_sql_object) => {
            Some("create the table or database only if it is missing")
        }
        _ => None,
    }
}

fn endless_containers(pod: &PodView, findings: &mut Findings) {
    let (endless, work): (Vec<_>, Vec<_>) = pod.with_role(Role::App).partition(|container| never_exits(container));
    // With no work beside it, an endless container is what its author meant.
    let Some(work) = work.first().filter(|_| !endless.is_empty()) else { return };
    if pod.spec["shareProcessNamespace"] == true || pod.with_role(Role::App).any(stops_another) {
        return;
    }
    for container in endless {
        let message = format!(
            "{} keeps running after {} has exited, so the Job never completes; move it to initContainers with \
             restartPolicy: Always, or list it in a policy's init.sidecars",
            container.name, work.name
        );
        findings.add(Rule::JobNeverCompletes, container, "", message);
    }
}

fn stops_another(container: &Container) -> bool {
    container.options().map(str::to_ascii_lowercase).any(|text| {
        STOPPERS.iter().any(|sign| text.contains(sign))
            || text.split([' ', '\n', ';', '"', '\'']).any(|word| KILLERS.contains(&word))
    })
}

fn never_exits(container: &Container) -> bool {
    is_endless_proxy(container.json) || Script::behind_wrappers(&pod::argv(container.json)).is_endless()
}

/// Whether the container is a known proxy that never exits by itself.
pub fn is_endless_proxy(container: &Value) -> bool {
    let image = container["image"].as_str().unwrap_or_default();
    let image = image.rsplit('/').next().and_then(|name| name.split([':', '@']).next()).unwrap_or_default();
    [pod::name(container), image].iter().any(|name| ProxyTrait::NeverExits.applies_to(name))
        // A script around a proxy is usually there to stop it.
        && !Script::behind_wrappers(&pod::argv(container)).in_shell
}
