//! The settings that fix a finding.

use lifecycle_agent::plan::HookKind;
use lifecycle_engine::{
    pod::{self, HookTime, ProbeKind, items},
    rules::{self, Finding, Rule},
};
use serde_json::{Value, json};

use super::{
    case::{Case, client_ports},
    settings::{Field, Setting},
    stopping,
};

/// A budget costs nothing while starts are fast, so it is generous.
const LEAST_BUDGET: u64 = 120;
const POST_START_TIMEOUT: u32 = 300;

/// None where the fix is in the manifest, or needs knowledge of the app.
pub fn fix(case: &Case, finding: &Finding) -> Option<Vec<Setting>> {
    let name = finding.container.as_deref()?;
    let container = case.container(name)?;
    let kind = if finding.pointer.contains("/postStart") { HookKind::PostStart } else { HookKind::PreStop };
    let hook = &container["lifecycle"][kind.as_str()];
    let set = |field, value: Value, why: &str| Setting::new(name, field, value, format!("{why} [{}]", finding.rule));
    let wait_for_port =
        |port: &Value, why| set(Field::PostStartStep, json!({"waitFor": {"tcpSocket": {"port": port}}}), why);
    Some(match finding.rule {
        Rule::NoDrainDelay if hook.is_object() => vec![stopping::sleep(container)],
        // The containers behind the first one must outlive it too.
        Rule::NoDrainDelay => case.apps().map(stopping::sleep).collect(),
        Rule::SleepNeedsBinary => stopping::built_in_sleep(container, kind)?,
        Rule::PrestopExceedsGrace => {
            let why = "The preStop hook uses up the grace period. This leaves time after it.";
            let mut settings = vec![set(Field::Shutdown, pod::DEFAULT_GRACE_SECONDS.into(), why)];
            if HookTime::of(hook, items(&container["env"])).is_endless {
                let why = "The hook never ends. It keeps the time that it has now.";
                settings.push(set(Field::PreStopTimeout, pod::grace_seconds(case.pod).into(), why));
            }
            settings
        }
        Rule::HookTcpSocket if kind == HookKind::PostStart => vec![
            set(Field::ExistingPostStart, "Replace".into(), "A tcpSocket hook always fails."),
            wait_for_port(&hook["tcpSocket"]["port"], "Waits for the same port."),
        ],
        Rule::PoststartHttpRace => {
            vec![wait_for_port(
                &rules::port_called_by_post_start(container)?,
                "The hook calls this port, so wait until it is open.",
            )]
        }
        Rule::UnboundedWait if kind == HookKind::PostStart => {
            let why = "The hook can wait forever. After this time, the container is restarted.";
            vec![set(Field::PostStartTimeout, POST_START_TIMEOUT.into(), why)]
        }
        Rule::JobNeverCompletes => {
            vec![set(Field::Sidecar, json!({"name": name}), "As a sidecar, it stops when the Job's work is done.")]
        }
        Rule::NoReadinessProbe => {
            let (port, why) = readiness_port(case, container)?;
            vec![set(Field::Readiness, json!({"tcpSocket": {"port": port}, "periodSeconds": 2}), why)]
        }
        Rule::LivenessBeforeReadiness if let Some(failures) = patient_liveness(container) => {
            let why = "A Pod that fails should leave its Service before it is restarted.";
            vec![set(Field::Liveness, json!({"failureThreshold": failures}), why)]
        }
        Rule::LivenessBeforeReadiness | Rule::LivenessWithoutStartup | Rule::InitialDelay => {
            let had = ProbeKind::ALL.iter().filter_map(|kind| kind.of(container)).map(pod::probe_allowance).max();
            let budget = had.unwrap_or(0).next_multiple_of(60).max(LEAST_BUDGET);
            let why = "A slow start is not killed, and a fast one is Ready at once. No start was measured.";
            let guessed = || Setting::new(name, Field::StartupBudget, budget, why);
            vec![measured_budget(case, name).unwrap_or_else(guessed)]
        }
        Rule::ProbeTimeoutOverPeriod => {
            let (field, kind) = if finding.pointer.contains("/livenessProbe") {
                (Field::Liveness, ProbeKind::Liveness)
            } else {
                (Field::Readiness, ProbeKind::Readiness)
            };
            let why = "A probe that hangs already takes this long. A shorter timeout could fail a healthy app.";
            vec![set(field, json!({"periodSeconds": pod::inner_probe(kind.of(container)?)["timeoutSeconds"]}), why)]
        }
        _ => return None,
    })
}

/// What the workload's report recommends.
pub fn measured_budget(case: &Case, container: &str) -> Option<Setting> {
    let measured = case.report?.containers.iter().find(|it| it.name == container)?.recommendation.as_ref()?;
    let why = format!("From the workload's report: {}", measured.reason);
    Some(Setting::new(container, Field::StartupBudget, measured.startup_budget_seconds, why))
}

/// A probe on a port that stays closed would keep every Pod from becoming Ready, so the surest port comes first.
fn readiness_port(case: &Case, container: &Value) -> Option<(u16, &'static str)> {
    let declared: Vec<u16> = client_ports(container).collect();
    let mut served = case.served_ports();
    served.retain(|port| declared.contains(port) || container["ports"].is_null());
    let liveness = ProbeKind::Liveness.of(container).map(pod::inner_probe);
    let liveness = liveness.as_deref().and_then(pod::probe_action).filter(|(_, it)| it["host"].is_null());
    let probed = liveness.and_then(|(_, action)| pod::port_number(container, &action["port"]));
    Some(match probed.filter(|port| served.contains(port)) {
        Some(port) => (port, "The Pod gets no traffic until the port that its liveness probe checks is open."),
        None if case.target_ports.is_empty() => {
            (*served.first()?, "The Pod gets no traffic until this port is open. Make sure that the app listens on it.")
        }
        None => (*served.first()?, "The Pod gets no traffic until the port that its Service uses is open."),
    })
}

/// The liveness probe's `failureThreshold` that lets the readiness probe fail first, if its own is too low.
fn patient_liveness(container: &Value) -> Option<u64> {
    let (liveness, readiness) = (ProbeKind::Liveness.of(container)?, ProbeKind::Readiness.of(container)?);
    let window = |probe: &Value| {
        pod::probe_allowance(probe) - u64::from(pod::seconds(&probe["initialDelaySeconds"]).unwrap_or(0))
    };
    let action = |probe| {
        let probe = pod::inner_probe(probe);
        pod::probe_action(&probe).map_or(&probe[pod::CHECKS], |(_, action)| action).clone()
    };
    (action(liveness) == action(readiness) && window(liveness) < window(readiness))
        .then(|| window(readiness) / u64::from(pod::probe_period(liveness)) + 1)
}
