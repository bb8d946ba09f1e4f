//! The settings that let a workload's programs stop without losing work.

use lifecycle_agent::plan::HookKind;
use lifecycle_engine::{
    pod::{self, HookTime, items, shell::Script},
    rules::{self, Rule, Subject},
};
use serde_json::{Value, json};

use super::{
    case::Case,
    runtimes::Recognized,
    settings::{Field, Setting},
};

/// Enough for kube-proxy.
const USUAL_SLEEP: u32 = 5;

/// The length of a hook that does nothing but sleep.
fn only_sleep(container: &Value, kind: HookKind) -> Option<u32> {
    let hook = &container["lifecycle"][kind.as_str()];
    let command: Vec<&str> = items(&hook["exec"]["command"]).iter().filter_map(Value::as_str).collect();
    let is_sleep =
        hook["sleep"].is_object() || matches!(&Script::new(&command).commands[..], [only] if only.program() == "sleep");
    Some(HookTime::of(hook, items(&container["env"])).least).filter(|seconds| is_sleep && *seconds > 0)
}

pub fn sleep(container: &Value) -> Setting {
    let (seconds, why) = match only_sleep(container, HookKind::PreStop) {
        Some(own) => (own, "The sleep that the container has now."),
        None => (
            USUAL_SLEEP,
            "Keeps serving until proxies stop sending new connections. A cloud load balancer may need longer.",
        ),
    };
    Setting::new(pod::name(container), Field::PreStopStep, json!({"sleep": {"seconds": seconds}}), why)
}

/// In place of a hook that runs the `sleep` program.
pub fn built_in_sleep(container: &Value, kind: HookKind) -> Option<Vec<Setting>> {
    let (name, seconds) = (pod::name(container), only_sleep(container, kind)?);
    let (existing, step) = match kind {
        HookKind::PostStart => (Field::ExistingPostStart, Field::PostStartStep),
        HookKind::PreStop => (Field::ExistingPreStop, Field::PreStopStep),
    };
    container["lifecycle"][kind.as_str()]["exec"].is_object().then(|| {
        vec![
            Setting::new(name, existing, "Replace", "The existing hook fails if the image has no sleep program."),
            Setting::new(name, step, json!({"sleep": {"seconds": seconds}}), "The sleep that the container has now."),
        ]
    })
}

/// The steps for a Pod that serves traffic with a known program. A hook that does more than sleep is its author's
/// answer to the same question, so such a Pod is left alone.
pub fn server_steps(case: &Case) -> Option<Vec<Setting>> {
    let server = |container| case.runtime_of(container).filter(|it| !it.runtime.pre_stop.is_empty());
    let is_plain = |it: &Value| it["lifecycle"]["preStop"].is_null() || only_sleep(it, HookKind::PreStop).is_some();
    if !case.apps().any(|it| server(it).is_some()) || !case.apps().all(is_plain) || !is_balanced(case) {
        return None;
    }
    // A container behind another one must wait for that one's clients.
    let ports = Some(case.served_ports()).filter(|ports| !ports.is_empty());
    let drain = ports.filter(|_| case.apps().count() > 1).map_or_else(|| json!({}), |ports| json!({"ports": ports}));
    let mut settings = Vec::new();
    for container in case.apps() {
        let step = |step: Value, why: String| Setting::new(pod::name(container), Field::PreStopStep, step, why);
        settings.extend(built_in_sleep(container, HookKind::PreStop).unwrap_or_else(|| vec![sleep(container)]));
        let Some(recognized) = server(container) else {
            settings
                .push(step(json!({"drain": drain}), "Keeps running until the Pod's clients have disconnected.".into()));
            continue;
        };
        let is_behind_shell = case.findings.iter().any(|finding| {
            finding.rule == Rule::ShellIgnoresSigterm && finding.container.as_deref() == Some(pod::name(container))
        });
        if is_behind_shell && recognized.runtime.pre_stop.iter().any(|row| row.step["signal"].is_object()) {
            let why = "A signal would reach only its shell, so this waits until the clients have disconnected.";
            settings.push(step(json!({"drain": drain}), introduced(recognized, why)));
            continue;
        }
        for (index, row) in recognized.runtime.pre_stop.iter().enumerate() {
            let mut value = row.step.clone();
            if value["drain"].is_object() {
                value["drain"] = drain.clone();
            }
            settings.push(step(value, if index == 0 { introduced(recognized, &row.why) } else { row.why.clone() }));
        }
    }
    Some(settings)
}

fn introduced(recognized: Recognized, why: &str) -> String {
    format!("{}\n{why}", recognized.sentence())
}

/// Whether it would need a drain delay if it had none.
fn is_balanced(case: &Case) -> bool {
    let needs_delay = |findings: &[rules::Finding]| findings.iter().any(|it| it.rule == Rule::NoDrainDelay);
    if case.apps().all(|container| container["lifecycle"]["preStop"].is_null()) {
        return needs_delay(case.findings);
    }
    let mut pod = case.pod.clone();
    for container in pod["spec"]["containers"].as_array_mut().into_iter().flatten() {
        container["lifecycle"]["preStop"].take();
    }
    let subject =
        Subject { pod: &pod, kind: case.kind, services: case.services, awaited_services: &[], grace_limit: None };
    needs_delay(&rules::check(&subject))
}

/// The time after SIGTERM that a known worker needs, or that the report has measured.
pub fn shutdown_time(case: &Case) -> Option<Setting> {
    let hook_time = |it: &Value| HookTime::of(&it["lifecycle"]["preStop"], items(&it["env"])).most;
    let has = pod::grace_seconds(case.pod).saturating_sub(case.apps().map(hook_time).max().unwrap_or(0));
    // Any other time is one that somebody chose.
    let worker = case.apps().filter(|_| has == pod::DEFAULT_GRACE_SECONDS).find_map(|container| {
        let recognized = case.runtime_of(container)?;
        let shutdown = recognized.runtime.shutdown.as_ref()?;
        Some((shutdown.seconds, introduced(recognized, &shutdown.why)))
    });
    let measured = case.report.and_then(|report| report.recommendation.as_ref());
    let measured = measured.map(|it| (it.shutdown_seconds, format!("From the workload's report: {}", it.reason)));
    let (seconds, why) = worker.into_iter().chain(measured).max().filter(|(seconds, _)| *seconds > has)?;
    Some(Setting::new("", Field::Shutdown, seconds, why))
}
