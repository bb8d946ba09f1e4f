//! A mutation in words, for Audit policies.

use serde_json::Value;

use crate::{
    base::names,
    k8s::pod::{self, ProbeKind},
    stored::{boost, busy},
};

/// Whether a mutation does more than record that it was made.
pub fn is_changed(before: &Value, after: &Value) -> bool {
    before["spec"] != after["spec"] || !boosts(before, after).is_empty() || !questions(before, after).is_empty()
}

fn boosts(before: &Value, after: &Value) -> Vec<String> {
    let old = boost::plans(before);
    let new = boost::plans(after).into_iter().filter(|(name, plan)| {
        old.get(name).is_none_or(|old| (old.cpu_limit, old.extra_seconds) != (plan.cpu_limit, plan.extra_seconds))
    });
    new.map(|(name, plan)| format!("raise {name}'s CPU limit to {} while it starts", plan.cpu_limit)).collect()
}

fn questions(before: &Value, after: &Value) -> Vec<String> {
    let [old, new] = [before, after].map(|pod| busy::sources(pod::annotation(pod, names::BUSY_SOURCES)));
    let new = new.into_iter().filter(|(name, source)| old.get(name) != Some(source));
    new.map(|(name, source)| format!("ask {name} every {} s whether it is busy", source.period_seconds)).collect()
}

/// What differs between a Pod and its mutation, one phrase each.
pub fn changes(before: &Value, after: &Value) -> Vec<String> {
    let mut changes = Vec::new();
    for container in pod::all_containers(after) {
        let name = pod::name(container);
        let Some(old) = pod::all_containers(before).find(|old| pod::name(old) == name) else {
            let what = if pod::is_sidecar(container) { "sidecar" } else { "init container" };
            changes.push(format!("add the {what} {name}"));
            continue;
        };
        if pod::is_sidecar(container) && !pod::is_sidecar(old) {
            changes.push(format!("make {name} a sidecar"));
        }
        let hooks = ["postStart", "preStop"].map(|key| (key, &old["lifecycle"][key], &container["lifecycle"][key]));
        let probes = ProbeKind::ALL.map(ProbeKind::key).map(|key| (key, &old[key], &container[key]));
        for (key, old, new) in hooks.into_iter().chain(probes).filter(|(_, old, new)| old != new) {
            changes.push(match (old.is_null(), new.is_null()) {
                (true, _) => format!("give {name} a {key}"),
                (_, true) => format!("remove {name}'s {key}"),
                _ => format!("change {name}'s {key}"),
            });
        }
    }
    changes.extend(boosts(before, after));
    changes.extend(questions(before, after));
    let own: Vec<_> = pod::init_containers(before).iter().map(pod::name).collect();
    let now: Vec<_> = pod::init_containers(after).iter().map(pod::name).filter(|name| own.contains(name)).collect();
    if now.len() == own.len() && now != own {
        changes.push(format!("start the init containers in the order {}", now.join(", ")));
    }
    let (old, new) = (pod::grace_seconds(before), pod::grace_seconds(after));
    if old != new {
        changes.push(format!("raise the grace period from {old} s to {new} s"));
    }
    let is_gated =
        |pod: &Value| pod::items(&pod["spec"]["schedulingGates"]).iter().any(|gate| pod::name(gate) == names::GATE);
    if is_gated(after) && !is_gated(before) {
        changes.push("hold the Pod at a scheduling gate".to_owned());
    }
    changes
}
