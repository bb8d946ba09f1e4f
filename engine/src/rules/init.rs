//! Rules about what runs before the app, and about what keeps a Job from ending.

use lifecycle_agent::{
    check::Subject,
    plan::{self, Action, Check, HookKind, InitPlan, OnFailure, StepPlan},
};

use super::{
    Findings, Rule, Service,
    view::{Container, PodView},
};
use crate::pod::{
    self, InitCommand, ProxyTrait, Role, items,
    shell::{CLIENTS, Command, Joint, KILLERS, LOOKUPS, Script},
};

/// Signs that one container stops another.
const STOPPERS: [&str; 6] = ["quitquitquit", "/shutdown", "linkerd-await", "scuttle", "kubexit", "envoy_admin"];

pub fn check(pod: &PodView, findings: &mut Findings) {
    let blocked: Vec<&Service> = pod.own_services().filter(|service| !service.has_other_endpoints).collect();
    for service in blocked.iter().filter(|service| pod.subject.awaited_services.contains(&service.name.as_str())) {
        let message = format!(
            "a policy waits for Service {}, which has no endpoint until a Pod of this workload is ready; remove the \
             wait, or narrow the policy's selector",
            service.name
        );
        findings.add_for_pod(Rule::WaitForOwnService, "/metadata/labels", message);
    }
    for container in pod.with_role(Role::Init) {
        check_init_container(pod, container, &blocked, findings);
    }
    for container in pod.long_running().filter(|_| !blocked.is_empty()) {
        check_post_start(pod, container, &blocked, findings);
    }
    if pod.is_job() {
        endless_containers(pod, findings);
    }
}

/// `blocked` are the Services that have no endpoint until this workload is ready.
fn check_init_container(pod: &PodView, container: &Container, blocked: &[&Service], findings: &mut Findings) {
    let argv = pod::argv(container.json);
    let field = if container.json["command"].is_null() { "/args" } else { "/command" };
    let (step, script) = match InitCommand::of(&argv) {
        InitCommand::Agent { .. } if blocked.is_empty() => return,
        InitCommand::Agent { plan } => {
            let waits = plan::decode::<InitPlan>(plan).map(|plan| plan.waits).unwrap_or_default();
            let fatal = waits.iter().filter(|wait| wait.on_failure == OnFailure::Fail);
            for service in fatal.filter_map(|wait| checked_service(pod, &wait.check, blocked)) {
                findings.add(Rule::WaitForOwnService, container, field, own_service("a policy", service));
            }
            return;
        }
        InitCommand::Step { plan, command } => (Some(plan), Script::new(command)),
        InitCommand::Plain(command) => (None, Script::new(command)),
    };
    if let Some(service) = polled_service(pod, &script, blocked) {
        findings.add(Rule::WaitForOwnService, container, field, own_service("the init container", service));
    }
    let has_deadline = step.is_some() || !pod.spec["activeDeadlineSeconds"].is_null();
    if let Some(condition) = script.unbounded_poll().filter(|_| !has_deadline) {
        let message = format!(
            "the init container waits in a loop with no timeout ({}), so the Pod can be stuck in Init forever; run it \
             with the timeout command, or use init.waitFor in a policy",
            condition.excerpt()
        );
        findings.add(Rule::UnboundedWait, container, field, message);
    }
    let runs_once = || {
        pod.spec["restartPolicy"] == "Never"
            || step.is_some_and(|plan| plan::decode::<StepPlan>(plan).is_ok_and(|step| step.once_per_pod))
    };
    if let Some(message) = not_repeatable(container, &script).filter(|_| !runs_once()) {
        findings.add(Rule::InitNotRepeatable, container, field, message);
    }
}

fn check_post_start(pod: &PodView, container: &Container, blocked: &[&Service], findings: &mut Findings) {
    let Some(hook) = container.hook(HookKind::PostStart) else { return };
    let mut fatal = hook.plan.iter().flat_map(|plan| &plan.steps).filter(|step| step.on_failure == OnFailure::Fail);
    let checked = fatal.find_map(|step| match &step.action {
        Action::WaitFor(check) => checked_service(pod, check, blocked),
        _ => None,
    });
    if let Some(service) = checked.or_else(|| polled_service(pod, &hook.script(), blocked)) {
        findings.add(Rule::WaitForOwnService, container, hook.field(), own_service("postStart", service));
    }
}

fn own_service(who: &str, service: &Service) -> String {
    format!(
        "{who} waits for Service {}, which has no endpoint until a Pod of this workload is ready, so the first Pod \
         never starts; remove the wait, or set publishNotReadyAddresses on the Service",
        service.name
    )
}

fn checked_service<'a>(pod: &PodView, check: &Check, services: &[&'a Service]) -> Option<&'a Service> {
    let (host, lookup) = match check.subject() {
        Subject::Name(name) => (name, true),
        Subject::Server(host) => (host?, false),
        Subject::Container => return None,
    };
    needed_service(pod, host, lookup, services)
}

fn polled_service<'a>(pod: &PodView, script: &Script, services: &[&'a Service]) -> Option<&'a Service> {
    let condition = script.unbounded_poll().filter(|_| !script.has_keyword(&["if"]) && !script.runs(&["break"]))?;
    let has = |keyword| condition.keywords.iter().any(|word| word == keyword);
    let waits_for_success = has("until") != has("!") && condition.followed_by != Joint::Or;
    let lookup = LOOKUPS.contains(&condition.program());
    if !waits_for_success || !(lookup || CLIENTS.contains(&condition.program())) {
        return None;
    }
    // The word after one of these is a user or a database, which is often named as the app is.
    let arguments = condition.words.windows(2).filter(|pair| !["-U", "-u", "-d", "-o", "-O"].contains(&&*pair[0]));
    arguments.map(|pair| &pair[1]).find_map(|word| {
        let host = word.rsplit("://").next()?.split([':', '/']).next()?;
        needed_service(pod, host, lookup, services)
    })
}

/// The Service whose endpoints `host` needs. Only a headless Service needs one for a lookup.
fn needed_service<'a>(pod: &PodView, host: &str, lookup: bool, services: &[&'a Service]) -> Option<&'a Service> {
    let mut labels = host.split('.');
    let name = labels.next()?;
    let here = labels.next().is_none_or(|namespace| pod.subject.pod["metadata"]["namespace"] == namespace);
    services.iter().copied().find(|service| here && service.name == name && (service.headless || !lookup))
}

fn not_repeatable(container: &Container, script: &Script) -> Option<String> {
    let guarded = script.has_keyword(&["if", "until", "while"])
        || script.runs(&["test", "[", "[[", "rm", "find", "dropdb", "case"])
        || script.commands.iter().any(|command| matches!(command.followed_by, Joint::Or | Joint::Pipe));
    if guarded {
        return None;
    }
    script.commands.iter().enumerate().find_map(|(index, command)| {
        let fix = repeatable_form(container, command)?;
        // A failure counts where it becomes the script's exit status.
        let rest = &script.commands[index..script.commands.len() - 1];
        let fatal = rest.iter().all(|command| command.followed_by == Joint::And)
            || (script.stops_on_error && command.followed_by == Joint::Next);
        fatal.then(|| {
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
    let (endless, work): (Vec<_>, Vec<_>) = pod.with_role(Role::Ordinary).partition(|container| never_exits(container));
    // With no work beside it, an endless container is what its author meant.
    let Some(work) = work.first().filter(|_| !endless.is_empty()) else { return };
    if pod.spec["shareProcessNamespace"] == true || pod.with_role(Role::Ordinary).any(stops_another) {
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
    let script = Script::new(&pod::argv(container.json));
    let image = container.json["image"].as_str().unwrap_or_default();
    let image = image.rsplit('/').next().and_then(|name| name.split([':', '@']).next()).unwrap_or_default();
    // A script around a proxy is usually there to stop it.
    let is_proxy =
        !script.in_shell && [container.name, image].iter().any(|name| ProxyTrait::NeverExits.applies_to(name));
    is_proxy || script.is_endless()
}
