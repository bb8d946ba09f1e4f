//! `v1/` has objects from a cluster that ran the first release. They must never be edited or generated again.
#![allow(clippy::unwrap_used)]

use lifecycle_engine::{
    admission::{self, Context},
    api::LifecycleReport,
    base::names,
    k8s::pod::{self, Labels},
    mutate::{Budgets, Environment, Settings},
    policy::{Policy, PolicyId, PolicySet},
};
use lifecycle_plan::{self as plan, HookPlan, InitPlan, StepPlan};
use serde_json::{Value, json};

fn stored(name: &str) -> String {
    std::fs::read_to_string(format!("{}/tests/released/v1/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

fn object(name: &str) -> Value {
    serde_json::from_str(&stored(name)).unwrap()
}

fn policy(object: &Value) -> Policy {
    let id = PolicyId::of(&serde_json::from_value(object["metadata"].clone()).unwrap());
    let policy = Policy::read(id, object["spec"].clone()).unwrap();
    assert!(policy.is_understood(), "{:?}", policy.not_understood);
    policy
}

/// The agent's subcommand and plan, in each place of the Pod that has one.
fn plans(pod: &Value) -> Vec<(&str, &str)> {
    let commands = pod::all_containers(pod).flat_map(|container| {
        let hook = |name| &container["lifecycle"][name]["exec"]["command"];
        [&container["command"], hook("postStart"), hook("preStop")]
    });
    commands.filter_map(|command| command[1].as_str().zip(command[2].as_str())).collect()
}

#[test]
fn every_policy_keeps_its_hash() {
    let samples = stored("samples.jsonl");
    assert!(samples.lines().count() > 20);
    for sample in samples.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()) {
        assert_eq!(policy(&sample["policy"]).hash, sample["hash"], "{sample}");
    }
}

#[test]
fn a_running_pod_is_current_and_a_new_one_gets_the_same_plans() {
    let mut policies = PolicySet::default();
    policies.extend(["policy.json", "cluster-policy.json"].map(|name| policy(&object(name))));
    let context = Context {
        policies: &policies,
        settings: &Settings::default(),
        namespace: "shop",
        namespace_labels: &Labels::from([(names::NAMESPACE_NAME.to_owned(), "shop".to_owned())]),
        kind: "Deployment",
        learned: &Budgets::new(),
        services: &[],
        network_policies: &[],
    };
    let decision =
        admission::decide(&object("replica-set.json")["spec"]["template"], context, Environment::default()).unwrap();
    let (old, new) = (object("pod.json"), decision.mutated.unwrap());
    assert_eq!(pod::annotation(&new, names::POLICIES), pod::annotation(&old, names::POLICIES));
    assert_eq!(plans(&new), plans(&old));
    assert_eq!(new["spec"]["initContainers"][1]["env"], old["spec"]["initContainers"][1]["env"]);
    assert_eq!(decision.audits.len(), 1);
}

#[test]
fn the_agent_reads_every_plan_whole() {
    let pod = object("pod.json");
    let plans = plans(&pod);
    assert_eq!(plans.iter().map(|(command, _)| *command).collect::<Vec<_>>(), ["init", "step", "hook", "hook"]);
    for (command, text) in plans {
        let again = match command {
            "init" => plan::encode(&plan::decode::<InitPlan>(text).unwrap()),
            "step" => plan::encode(&plan::decode::<StepPlan>(text).unwrap()),
            _ => plan::encode(&plan::decode::<HookPlan>(text).unwrap()),
        };
        assert_eq!(again.unwrap(), text);
    }
}

#[test]
fn a_report_is_read_whole() {
    let stored = object("report.json");
    let metadata = serde_json::from_value(stored["metadata"].clone()).unwrap();
    let (report, unreadable) = LifecycleReport::read(metadata, &stored["spec"], stored["status"].clone());
    assert_eq!((json!(report), unreadable), (stored, vec![]));
}
