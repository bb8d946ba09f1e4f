//! Why a Pod has no node.

use std::collections::BTreeSet;

use lifecycle_engine::{
    base::names::{self, OPERATOR_NAMESPACE},
    k8s::pod::{self, items},
};
use serde_json::Value;

use super::{
    diagnosis::{Diagnosis, Health},
    display,
};
use crate::{
    observed::{Observed, text},
    terminal::duration,
};

pub fn diagnose(observed: &Observed, node: &Node) -> Option<Diagnosis> {
    let spec = &observed.pod["spec"];
    if !text(&spec["nodeName"]).is_empty() {
        return None;
    }
    let gates: Vec<&str> = items(&spec["schedulingGates"]).iter().map(pod::name).collect();
    let condition = observed.status.condition("PodScheduled").cloned().unwrap_or_default();
    Some(if !gates.is_empty() {
        gated(observed, &gates)
    } else if condition.reason == "Unschedulable" {
        unschedulable(observed, node, &condition.message)
    } else {
        let scheduler = spec["schedulerName"].as_str().unwrap_or("default-scheduler");
        Diagnosis::new(Health::Waiting, "Pending", format!("The scheduler {scheduler} has not scheduled the Pod yet."))
            .detail(if condition.reason == "SchedulerError" { &condition.message } else { "" })
            .advise("If this continues, check that a scheduler with that name is running.")
    })
}

fn gated(observed: &Observed, gates: &[&str]) -> Diagnosis {
    let age = duration(observed.now - observed.created());
    if !gates.contains(&names::GATE) {
        let cause = format!("The Pod has been blocked for {age} by the scheduling gate {}.", gates.join(" and "));
        return Diagnosis::new(Health::Waiting, "SchedulingGated", cause)
            .advise(
                "Check the controller that added the gate. To release the Pod yourself, remove the gate from \
                 spec.schedulingGates.",
            )
            .command(display::kubectl(observed, "edit pod"));
    }
    let cause = format!(
        "A policy has gated the Pod for {age}. It will be scheduled after its waits and migrations have finished."
    );
    let diagnosis = Diagnosis::new(Health::Waiting, "SchedulingGated", cause);
    match &observed.gate_holds()[..] {
        holds @ [_, ..] => {
            let (health, advice) = if holds.iter().any(|event| event.is_warning) {
                (Health::Failing, "Fix the error shown above. The operator then releases the Pod.")
            } else {
                (
                    Health::Waiting,
                    "Start the dependency that the Pod is waiting for. The operator then releases the Pod.",
                )
            };
            // A Pod that waits for no Service or Job waits for a migration, which may belong to another workload.
            let is_wait = holds.iter().any(|event| event.awaited().is_some());
            let kinds = if is_wait { "endpointslices,jobs" } else { "deployments,statefulsets,lifecyclereports" };
            let command = format!("kubectl -n {} get {kinds}", observed.namespace());
            let diagnosis = holds.iter().fold(diagnosis, |diagnosis, event| diagnosis.detail(&event.message));
            Diagnosis { health, ..diagnosis }.advise(advice).command(command)
        }
        [] => diagnosis
            .advise(
                "The operator must release the Pod, but no recent Event says what it is waiting for. If this continues, check \
                 that the operator is running.",
            )
            .command(format!("kubectl -n {OPERATOR_NAMESPACE} get pods")),
    }
}

fn unschedulable(observed: &Observed, node: &Node, message: &str) -> Diagnosis {
    let pod = &observed.pod;
    // What follows says only that evicting other Pods would not help.
    let end = [" no new claims", " preemption:"].iter().filter_map(|tail| message.find(tail)).min();
    let message = &message[..end.unwrap_or(message.len())];
    let mut reasons: Vec<(String, String)> = Vec::new();
    let mut add = |signs: &[&str], reason: &str, advice: &str| {
        if signs.iter().any(|sign| message.contains(sign)) {
            reasons.push((reason.to_owned(), advice.to_owned()));
        }
    };
    for resource in message.split("Insufficient ").skip(1).filter_map(|rest| rest.split([',', ' ']).next()) {
        let resource = resource.trim_end_matches('.');
        let reason = format!("it requests {}, more than is available", request(pod, resource));
        add(&[resource], &reason, &format!("Lower its {resource} request, or add nodes with enough capacity."));
    }
    let selector = pod["spec"]["nodeSelector"].as_object().into_iter().flatten();
    let selector: Vec<String> = selector.map(|(key, value)| format!("{key}={}", text(value))).collect();
    let placement = if selector.is_empty() {
        "its node affinity does not match".to_owned()
    } else {
        format!("its nodeSelector ({}) or node affinity does not match", selector.join(", "))
    };
    add(
        &["node affinity/selector", "[NodeAffinity]"],
        &placement,
        "Label a node to match, or make the selector or affinity less strict.",
    );
    add(
        &["pod affinity"],
        "no node has the Pods that its pod affinity requires",
        "Start those Pods, or change the rule from required to preferred.",
    );
    add(
        &["anti-affinity"],
        "pod anti-affinity keeps it away from other Pods",
        "Add nodes, or change the rule from required to preferred.",
    );
    add(
        &["topology spread"],
        "its topology spread constraints cannot be satisfied",
        "Add nodes, or use whenUnsatisfiable: ScheduleAnyway.",
    );
    add(
        &["ersistentVolume", "persistentvolume", "persistent volume", "volume node affinity"],
        "a PersistentVolumeClaim is missing, unbound or in another zone",
        "Check its PersistentVolumeClaims and their StorageClass.",
    );
    add(
        &["free ports"],
        "one of its hostPorts is already in use",
        "Use a Service instead of the hostPort, or add nodes.",
    );
    add(&["were unschedulable"], "nodes are cordoned", "Uncordon a node.");
    add(&["Too many pods"], "nodes have reached their maximum number of Pods", "Add nodes.");
    // Last, since most clusters have tainted nodes that the Pod was never meant for.
    let taints = format!("it does not tolerate a taint{}", untolerated(pod, node));
    add(&["untolerated taint"], &taints, "Add a toleration if the Pod should run on a tainted node.");

    let (reasons, advice): (Vec<String>, Vec<String>) = reasons.into_iter().unzip();
    let cause = if reasons.is_empty() {
        "The Pod does not fit on any node.".to_owned()
    } else {
        format!("The Pod does not fit on any node: {}.", reasons.join("; "))
    };
    let diagnosis = Diagnosis { advice, ..Diagnosis::new(Health::Failing, "Pending, unschedulable", cause) };
    diagnosis.detail(message).command("kubectl describe nodes".to_owned())
}

/// The taints that keep the Pod off nodes, in brackets, if they are known.
fn untolerated(pod: &Value, node: &Node) -> String {
    let Node::Tainted(taints) = node else { return String::new() };
    let is_tolerated = |taint: &Value| {
        items(&pod["spec"]["tolerations"]).iter().any(|toleration| {
            let covers = |field| text(&toleration[field]).is_empty() || toleration[field] == taint[field];
            let has_value = toleration["operator"] == "Exists" || text(&toleration["value"]) == text(&taint["value"]);
            covers("key") && covers("effect") && has_value
        })
    };
    let barring = taints.iter().filter(|taint| taint["effect"] != "PreferNoSchedule" && !is_tolerated(taint));
    let names: BTreeSet<String> = barring
        .map(|taint| {
            let value = taint["value"].as_str().map(|value| format!("={value}")).unwrap_or_default();
            format!("{}{value}:{}", text(&taint["key"]), text(&taint["effect"]))
        })
        .collect();
    if names.is_empty() { String::new() } else { format!(" ({})", Vec::from_iter(names).join(", ")) }
}

fn request(pod: &Value, resource: &str) -> String {
    let thousandths = pod::pod_level_request(pod, resource).unwrap_or_else(|| pod::effective_request(pod, resource));
    match resource {
        "memory" | "ephemeral-storage" => format!("{}Mi of {resource}", (thousandths / 1000).div_ceil(1 << 20)),
        _ if thousandths.is_multiple_of(1000) => format!("{} {resource}", thousandths / 1000),
        _ => format!("{thousandths}m {resource}"),
    }
}

/// What is known of the Pod's node.
pub enum Node {
    /// This user may not see it, or it does not matter.
    NotLoaded,
    /// The Pod has no node, and these are the taints of all nodes.
    Tainted(Vec<Value>),
    Gone,
    Found(Value),
}
