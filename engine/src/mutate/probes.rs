//! Probe overrides, the startup budget, and the startup probes that order sidecars.

use serde_json::{Map, Value, json};

use super::{
    agent_probes, edit, mesh,
    notes::{Notes, Topic},
    pass::Pass,
    warm_up,
};
use crate::{
    api::{ExistingProbe, LearnMode, Probe, Sidecar},
    k8s::pod::{self, CHECKS, ProbeKind},
    policy::{MergedContainer, MergedProbes},
    stored::notes::Remark,
};

const READINESS: &str = ProbeKind::Readiness.key();
const LIVENESS: &str = ProbeKind::Liveness.key();
const STARTUP: &str = ProbeKind::Startup.key();
/// How long a Job's Pod waits for a sidecar, which is the default of every wait.
const JOB_SIDECAR_SECONDS: u32 = 600;
/// The same in another Pod. There nothing is gained by giving up, unless the sidecar hangs and is not just slow.
const SIDECAR_SECONDS: u32 = 3600;
/// The actions of an unwrapped probe.
const ACTIONS: [&str; 5] = ["exec", "httpGet", "tcpSocket", "grpc", CHECKS];

pub fn apply(container: &mut Value, policy: &MergedContainer<'_>, pass: &Pass<'_>, notes: &mut Notes) {
    if let Err(error) = agent_probes::unwrap(container) {
        return notes
            .left_out(Topic::Probe, format!("{}'s probes are not changed, because {error}", pod::name(container)));
    }
    apply_unwrapped(container, &policy.probes, pass, notes);
    let post_start = warm_up::steps(container, policy, pass);
    agent_probes::wrap(container, policy.probes.restarts.as_ref(), post_start.as_ref(), pass, notes);
}

/// The container's startup budget, whether it is set or learned.
pub fn budget(name: &str, policy: &MergedProbes<'_>, pass: &Pass<'_>) -> Option<u32> {
    let learned = policy.learn.filter(|learn| learn.mode == Some(LearnMode::Apply)).and(pass.request.learned.get(name));
    policy.startup_budget_seconds.max(learned.copied()).filter(|budget| *budget > 0)
}

fn apply_unwrapped(container: &mut Value, policy: &MergedProbes<'_>, pass: &Pass<'_>, notes: &mut Notes) {
    let request = pass.request;
    let name = pod::name(container).to_owned();
    let budget = budget(&name, policy, pass);
    let start_order = StartOrder::of(container, &request.policy.sidecars);

    // The most time that the container has had to start in, at any stage below: the budget never goes under it.
    let mut had = killing_allowance(container);
    let mut startup_fields = Map::new();
    let overrides = policy.existing != Some(ExistingProbe::Keep);
    for (key, layers) in [(READINESS, &policy.readiness), (LIVENESS, &policy.liveness), (STARTUP, &policy.startup)] {
        let fields = usable_fields(container, key, layers, pass, notes);
        if container[key].is_null() {
            overlay(container, key, &fields);
            had = had.max(killing_allowance(container).filter(|_| key == STARTUP));
        }
        if overrides && key == STARTUP {
            startup_fields = fields;
        } else if overrides {
            overlay(container, key, &fields);
        }
    }
    if container[STARTUP].is_null() {
        add_startup(container, start_order, budget.is_some(), notes);
        if start_order == StartOrder::Awaited && (pass.runs_to_an_end() || !container[LIVENESS].is_null()) {
            let default = if pass.runs_to_an_end() { JOB_SIDECAR_SECONDS } else { SIDECAR_SECONDS };
            limit_wait(container, policy.startup_budget_seconds.filter(|seconds| *seconds > 0).unwrap_or(default));
        }
        had = had.max(killing_allowance(container));
    } else if start_order == StartOrder::Unawaited {
        notes.left_out(
            Topic::Sidecar,
            format!(
                "sidecar {name} has a startup probe, so later containers wait for it even though waitForReady is false"
            ),
        );
    }
    overlay(container, STARTUP, &startup_fields);
    if let Some(budget) = budget.filter(|_| !container[STARTUP].is_null()) {
        // What the policy's startup fields allow is taken from them alone: mixed with the container's it would differ
        // next time.
        let asked =
            startup_fields.contains_key("failureThreshold").then(|| pod::probe_allowance(&startup_fields.into()));
        spend_budget(container, budget, had.max(allowance(container, LIVENESS)).max(asked).unwrap_or(0));
    }
}

/// What waits for a container's startup probe.
#[derive(Clone, Copy, PartialEq)]
enum StartOrder {
    /// Only its other probes.
    App,
    /// Every later container, and the policy wants them to wait until it is ready.
    Awaited,
    /// Every later container, and the policy wants them not to wait.
    Unawaited,
    /// Every later container, and the policy doesn't say.
    OwnSidecar,
}

impl StartOrder {
    fn of(container: &Value, sidecars: &[Sidecar]) -> Self {
        match sidecars.iter().find(|sidecar| sidecar.name == pod::name(container)) {
            _ if !pod::is_sidecar(container) => Self::App,
            Some(listed) if listed.wait_for_ready == Some(false) => Self::Unawaited,
            Some(_) => Self::Awaited,
            None => Self::OwnSidecar,
        }
    }
}

fn add_startup(container: &mut Value, start_order: StartOrder, has_budget: bool, notes: &mut Notes) {
    let sources: &[&str] = match (start_order, has_budget) {
        (StartOrder::App, true) => &[LIVENESS, READINESS],
        (StartOrder::Awaited, true) => &[READINESS, LIVENESS],
        (StartOrder::Awaited, false) => &[READINESS],
        // Its readiness may need the app.
        (StartOrder::OwnSidecar, true) => &[LIVENESS],
        _ => &[],
    };
    let name = pod::name(container);
    if let Some(derived) = sources.iter().find_map(|source| derive_startup(container, source)) {
        container[STARTUP] = derived;
    } else if start_order == StartOrder::Awaited {
        notes.info(Topic::Sidecar, format!("sidecar {name} {}", Remark::NothingToAwait));
    } else if has_budget && [READINESS, LIVENESS].iter().any(|key| !container[key].is_null()) {
        notes.left_out(
            Topic::Probe,
            format!("{name} gets no startup budget: none of its probes can be used as a startup probe"),
        );
    }
}

/// A wait for a sidecar that never ends would hang a Job, and would keep the sidecar's liveness probe from ever running.
fn limit_wait(container: &mut Value, budget: u32) {
    if pod::never_kills(&container[STARTUP]) {
        let own = allowance(container, READINESS).max(allowance(container, LIVENESS)).unwrap_or(0);
        let seconds = own.max(budget.into());
        let attempts = seconds.div_ceil(startup_period(&container[STARTUP]).into()) + 1;
        container[STARTUP]["failureThreshold"] = attempts.min(pod::NEVER_KILLS).into();
    }
}

fn allowance(container: &Value, key: &str) -> Option<u64> {
    Some(pod::field(container, key)).filter(|probe| !probe.is_null()).map(pod::probe_allowance)
}

/// How long the container may take to start before one of its probes kills it, if one does.
fn killing_allowance(container: &Value) -> Option<u64> {
    allowance(container, STARTUP).max(allowance(container, LIVENESS))
}

/// The policies' fields for one probe, without those that can't work in this container.
fn usable_fields(
    container: &Value,
    key: &str,
    layers: &[&Probe],
    pass: &Pass<'_>,
    notes: &mut Notes,
) -> Map<String, Value> {
    let mut fields = Map::new();
    for layer in layers {
        if let Value::Object(stronger) = json!(layer) {
            merge_fields(&mut fields, &stronger);
        }
    }
    check_action(container, key, &mut fields, pass, notes);
    if key == LIVENESS && fields.get(CHECKS).is_some_and(pod::checks_only_memory) {
        // Kubernetes's 30 s would let a leak reach the limit first.
        for field in ["periodSeconds", "failureThreshold"] {
            fields.entry(field).or_insert(2.into());
        }
    }
    // A startup probe that is missing is copied from another probe.
    let probes: &[&str] = if key == STARTUP && container[key].is_null() { &[LIVENESS, READINESS] } else { &[key] };
    let source =
        probes.iter().find(|probe| !container[**probe].is_null()).filter(|it| mesh::is_rewritten(container, it));
    let timeout = source.map(|probe| pod::seconds(&container[*probe]["timeoutSeconds"]).unwrap_or(1));
    let is_raised = timeout.is_some() && fields.get("timeoutSeconds").and_then(pod::seconds) > timeout;
    if is_raised && ACTIONS.iter().all(|kind| !fields.contains_key(*kind)) {
        fields.shift_remove("timeoutSeconds");
        let message = format!(
            "timeoutSeconds of {}'s {key} is not raised: Istio runs the probe with the timeout in the Pod template",
            pod::name(container)
        );
        notes.left_out(Topic::Probe, message);
    }
    fields
}

/// Removes an action that can't work in this container. Its numbers go too: they could make the container's own action
/// restart it.
fn check_action(container: &Value, key: &str, fields: &mut Map<String, Value>, pass: &Pass<'_>, notes: &mut Notes) {
    let Some(kind) = ACTIONS.into_iter().find(|kind| fields.contains_key(*kind)) else { return };
    let obstacle = if kind == CHECKS {
        agent_probes::checks_action(container, &fields[kind], pass).map(|planned| fields[kind] = planned).err()
    } else if port_resolves(container, &fields[kind]) {
        pass.mesh.probe_obstacle(container, kind, &fields[kind]).map(str::to_owned)
    } else {
        Some(format!("it has no port named {}", fields[kind]["port"]))
    };
    if let Some(obstacle) = obstacle {
        notes.left_out(
            Topic::Probe,
            format!("the {kind} action of {}'s {key} is skipped: {obstacle}", pod::name(container)),
        );
        fields.clear();
    } else if let Some(Value::Object(action)) = fields.get_mut(kind) {
        // The API server's defaults, so that the action compares equal when it comes back.
        let defaults: &[_] = match kind {
            "httpGet" => &[("path", "/"), ("scheme", "HTTP")],
            "grpc" => &[("service", "")],
            _ => &[],
        };
        for (field, default) in defaults {
            action.entry(*field).or_insert_with(|| (*default).into());
        }
    }
}

/// A probe's action is one value: a new one displaces the old, whatever its kind.
fn merge_fields(probe: &mut Map<String, Value>, stronger: &Map<String, Value>) {
    if ACTIONS.iter().any(|kind| stronger.contains_key(*kind)) {
        probe.retain(|key, _| !ACTIONS.contains(&key.as_str()) || stronger.contains_key(key));
    }
    probe.extend(stronger.clone());
}

fn overlay(container: &mut Value, key: &str, fields: &Map<String, Value>) {
    if container[key].is_null() && ACTIONS.iter().any(|kind| fields.contains_key(*kind)) {
        container[key] = json!({});
    }
    if let Some(Value::Object(probe)) = container.get_mut(key) {
        merge_fields(probe, fields);
        if fields.get("initialDelaySeconds").is_some_and(|delay| delay == 0) {
            probe.shift_remove("initialDelaySeconds");
        }
    }
}

/// A probe on an unknown port never passes and never fails, which as a startup probe would hold the container for ever.
fn port_resolves(container: &Value, action: &Value) -> bool {
    !action["port"].is_string() || pod::port_number(container, &action["port"]).is_some()
}

fn derive_startup(container: &Value, source: &str) -> Option<Value> {
    let probe = &container[source];
    let kind = ACTIONS.into_iter().find(|kind| !probe[kind].is_null())?;
    if !port_resolves(container, &probe[kind]) {
        return None;
    }
    let mut derived = edit::pick(probe, &[kind, "timeoutSeconds", "terminationGracePeriodSeconds"]);
    derived["periodSeconds"] = startup_period(probe).into();
    // A failing readiness probe never killed the container, so the startup probe made from it must not either.
    derived["failureThreshold"] = if source == READINESS { pod::NEVER_KILLS } else { 1 }.into();
    Some(derived)
}

/// An exec probe starts a process each time, which is too costly to do every second.
fn startup_period(probe: &Value) -> u32 {
    if probe["exec"].is_null() && probe[CHECKS].is_null() { 1 } else { pod::probe_period(probe) }
}

fn spend_budget(container: &mut Value, budget: u32, had: u64) {
    let period = startup_period(&container[STARTUP]);
    // The first probe may fire at once, so only the gaps between probes are sure to be waited.
    let for_budget = u64::from(budget.saturating_sub(1).div_ceil(period)) + 1;
    // The liveness probe keeps its delay. Some kubelets skip the startup probe after a container's restart, and without
    // the delay a slow app would then never start again.
    for kind in [ProbeKind::Startup, ProbeKind::Readiness] {
        // Istio turns a tcpSocket probe into an httpGet too.
        let is_needed = pod::delay_guards_traffic(container, kind) || mesh::is_rewritten(container, kind.key());
        if kind.of(container).is_some() && !is_needed {
            edit::remove(&mut container[kind.key()], "initialDelaySeconds");
        }
    }
    let had = had.saturating_sub(pod::seconds(&container[STARTUP]["initialDelaySeconds"]).unwrap_or(0).into());
    container[STARTUP]["periodSeconds"] = period.into();
    container[STARTUP]["failureThreshold"] = for_budget.max(had.div_ceil(period.into())).min(pod::NEVER_KILLS).into();
}
