//! What one policy did to a Pod. A part counts only if the Pod shows it, or no note says that it was left out.

use lifecycle_engine::{
    api::{ContainerPolicy, Dependency, ExistingHook, Hook, Init, InitStep, LearnMode, Probes},
    base::names,
    k8s::pod::{self, ProbeKind, Role},
    mutate::Settings,
    policy::Policy,
    stored::{boost, busy},
};
use wildmatch::WildMatch;

use super::display;
use crate::{
    input::nearest,
    manifest::POD,
    observed::{Container, Observed},
};

pub fn describe(policy: &Policy, observed: &Observed, settings: &Settings) -> String {
    let spec = &policy.spec;
    let mut effects: Vec<String> = spec.init.iter().flat_map(|init| of_init(init, observed)).collect();
    let boosts = boost::plans(&observed.pod);
    let relay = pod::relay::plan(&observed.pod);
    let sources = busy::sources(pod::annotation(&observed.pod, names::BUSY_SOURCES));
    let mut extends_grace = spec.termination.is_some_and(|it| it.for_grace_period().is_some());
    for entry in spec.containers.iter().flatten() {
        let name = entry.name.as_deref().unwrap_or("*");
        let pattern = WildMatch::new(name);
        let is_named = |it: &Container| it.name == name || (it.role == Role::App && pattern.matches(it.name));
        for container in observed.containers().filter(is_named) {
            for (key, asked) in [("postStart", &entry.post_start), ("preStop", &entry.pre_stop)] {
                let effect = asked.as_ref().and_then(|asked| of_hook(key, asked, container, observed));
                extends_grace |= key == "preStop" && effect.is_some();
                effects.extend(effect);
            }
            // A pattern gives a mesh proxy only the sleep.
            let probes =
                entry.probes.as_ref().filter(|_| container.name == name || !settings.is_mesh_proxy(container.name));
            if probes.is_some_and(|probes| changes_probes(probes, container, observed)) {
                effects.push(format!("{}'s probes", container.name));
            }
            let relayed = relay.iter().flat_map(|plan| &plan.ports).filter(|port| port.container == container.name);
            effects.extend(relayed.filter(|_| entry.relay.is_some()).map(|port| {
                extends_grace = true;
                format!("{}'s port {} through the relay ({} to {})", port.container, port.name, port.relay, port.app)
            }));
            if let Some(source) = sources.get(container.name).filter(|_| entry.busy.is_some()) {
                effects.push(format!("{}'s busy state from port {}", container.name, source.gauge.port));
            }
            let asked = entry.startup_boost.map(|asked| asked.cpu_limit);
            if let Some(plan) = boosts.get(container.name).filter(|plan| Some(plan.cpu_limit) == asked) {
                effects.push(format!("{}'s CPU boost to {}", container.name, plan.cpu_limit));
            }
        }
    }
    if extends_grace {
        effects.push(format!("grace period {}s", pod::grace_seconds(&observed.pod)));
    }
    effects.dedup();
    let asks = |entry: &ContainerPolicy| {
        let only_learns = |probes: &Probes| *probes == Probes { learn: probes.learn, ..Probes::default() };
        entry.post_start.is_some()
            || entry.pre_stop.is_some()
            || entry.startup_boost.is_some()
            || entry.relay.is_some()
            || entry.busy.is_some()
            || !entry.probes.as_ref().is_none_or(only_learns)
    };
    if !effects.is_empty() {
        effects.join("; ")
    } else if spec.init.is_some() || spec.termination.is_some() || spec.containers.iter().flatten().any(asks) {
        "changed nothing in this Pod".to_owned()
    } else {
        "only observes the Pod".to_owned()
    }
}

/// The policy's container names that this Pod almost has. Any other name is likely meant for another workload.
pub fn near_misses(policy: &Policy, observed: &Observed) -> Vec<String> {
    let own = observed.containers().map(|container| container.name.to_owned()).collect();
    let near_miss = |name| {
        let similar = nearest(name, observed.containers().map(|container| container.name))?;
        Some(format!("Note: {} names the container {name}, but this Pod has {similar}", policy.id))
    };
    policy.unmatched_names(&own).filter_map(near_miss).collect()
}

fn has_note(observed: &Observed, part: &str) -> bool {
    pod::annotation(&observed.pod, names::NOTES).is_some_and(|notes| notes.contains(part))
}

fn of_init(init: &Init, observed: &Observed) -> Vec<String> {
    let find = |name: &str| observed.containers().find(|container| container.name == name);
    let has_network_waits = find(names::AGENT_CONTAINER)
        .and_then(|it| display::agent_waits(it.spec))
        .is_some_and(|waits| !waits.is_empty());
    let was_gated = !has_note(observed, "the service and job waits are skipped");
    let waits = init.wait_for.iter().flatten().filter_map(|wait| match wait.dependency()? {
        Dependency::Service(name) => was_gated.then(|| format!("waits for Service {name}")),
        Dependency::Job(name) => was_gated.then(|| format!("waits for Job {name}")),
        Dependency::Network(_) => {
            has_network_waits.then(|| format!("network waits in container {}", names::AGENT_CONTAINER))
        }
    });
    let step = |step @ InitStep { name, .. }: &InitStep| match find(name) {
        _ if ["is skipped", "cannot run", "does not hold"]
            .iter()
            .any(|it| has_note(observed, &format!("init step {name} {it}"))) =>
        {
            None
        }
        _ if let Some(release) = step.followed_by(&POD.workload(&observed.pod)) => {
            Some(format!("follows the migration {name} of {} {}", release.source().kind, release.deployment))
        }
        Some(_) => Some(format!("init step {name}")),
        None => step.is_migration().then(|| format!("{name} as a Job")),
    };
    let steps = init.steps.iter().flatten().filter_map(step);
    let sidecars = init.sidecars.iter().flatten().filter_map(|it| find(&it.name)).filter(|it| it.role == Role::Sidecar);
    let starts_in_order = |name: &&str| match *name {
        "waitFor" => has_network_waits,
        name => find(name).is_some_and(|container| container.role != Role::App),
    };
    let order: Vec<&str> = init.order.iter().flatten().map(String::as_str).filter(starts_in_order).collect();
    let order =
        (order.len() > 1 && !has_note(observed, "init.order ")).then(|| format!("start order {}", order.join(", ")));
    waits.chain(steps).chain(sidecars.map(|it| format!("{} as a sidecar", it.name))).chain(order).collect()
}

fn of_hook(key: &str, asked: &Hook, container: Container, observed: &Observed) -> Option<String> {
    if let Some(steps) = display::post_start(&container.spec[ProbeKind::Startup.key()]).filter(|_| key == "postStart") {
        return Some(format!("{}'s postStart, in its startup probe ({steps})", container.name));
    }
    let handler = container.hook(key)?;
    let is_unchanged = ["the hook is not changed", "no steps are added"]
        .iter()
        .any(|what| has_note(observed, &format!("{}'s {key}: {what}", container.name)));
    // A native sleep may be the container's own.
    let is_policys = pod::seconds(&handler["sleep"]["seconds"]).map_or(
        pod::agent_plan(handler).is_some() || pod::relay::wait_in(handler).is_some(),
        |seconds| {
            let mut sleeps = asked.steps.iter().flatten().filter_map(|step| step.sleep.as_ref());
            sleeps.any(|sleep| asked.existing != Some(ExistingHook::Keep) || sleep.seconds == seconds)
        },
    );
    (is_policys && !is_unchanged).then(|| format!("{}'s {key} ({})", container.name, display::action(handler)))
}

fn changes_probes(probes: &Probes, container: Container, observed: &Observed) -> bool {
    let name = container.name;
    let asked = [
        (ProbeKind::Readiness, probes.readiness.is_some()),
        (ProbeKind::Liveness, probes.liveness.is_some()),
        (ProbeKind::Startup, probes.startup.is_some()),
    ];
    let is_applied = |kind: ProbeKind| {
        kind.of(container.spec).is_some() && !has_note(observed, &format!(" of {name}'s {} is ", kind.key()))
    };
    let has_budget =
        probes.startup_budget_seconds.is_some() || probes.learn.is_some_and(|it| it.mode == Some(LearnMode::Apply));
    asked.into_iter().any(|(kind, is_asked)| is_asked && is_applied(kind))
        || (probes.restarts.is_some() && pod::restart_guard(container.spec).is_some())
        || (has_budget && ProbeKind::Startup.of(container.spec).is_some())
}
