//! Reads a policy as the API server has it. A newer version may have written it, so what is not understood is set
//! aside, and the rest applies.

use std::{collections::BTreeSet, sync::LazyLock};

use serde::Deserialize;
use serde_json::Value;

use super::{
    id::PolicyId,
    loaded::{NotUnderstood, Policy},
};
use crate::{
    api::{ClusterManagedLifecycle, ClusterPolicySpec},
    base::digest,
    k8s::pod,
    stored::known::{KnownSchema, Path, Segment, Unknown},
};

static SPEC: LazyLock<KnownSchema> = LazyLock::new(|| KnownSchema::of::<ClusterManagedLifecycle>("spec"));

/// The fields of a wait or hook step that do not say what it does.
const OPTIONS: [&str; 5] = ["name", "timeoutSeconds", "retries", "runs", "onFailure"];

/// Why no part of a stored policy can be applied.
#[derive(Debug, thiserror::Error)]
pub enum UnusablePolicy {
    #[error("this version does not understand {0}, so it can't tell which Pods to change")]
    Scope(String),
    #[error(transparent)]
    Undecodable(#[from] serde_json::Error),
    #[error(transparent)]
    Invalid(#[from] super::loaded::InvalidPolicy),
}

impl Policy {
    /// Reads the `spec` of a policy of either kind.
    pub fn read(id: PolicyId, mut spec: Value) -> Result<Self, UnusablePolicy> {
        let mut unknown = SPEC.unknown_in(&spec);
        if let Some(part) = unknown.iter().find(|part| decides_scope(&part.path)) {
            return Err(UnusablePolicy::Scope(part.to_string()));
        }
        unknown.extend(empty_entries(&spec));
        let mut not_understood =
            NotUnderstood { parts: unknown.iter().map(ToString::to_string).collect(), init_entries: Vec::new() };
        let units: BTreeSet<_> = unknown.iter().map(|part| unit_of(&part.path)).collect();
        for unit in units.iter().rev() {
            let removed = unit.remove_from(&mut spec);
            if matches!(unit.pattern()[..], ["init", "waitFor" | "steps", "*"]) {
                not_understood.init_entries.extend(removed.map(digest::of_json));
            }
        }
        let ClusterPolicySpec { namespace_selector, policy } = ClusterPolicySpec::deserialize(spec)?;
        Ok(Self { not_understood, ..Self::new(id, policy, namespace_selector.as_ref())? })
    }
}

fn decides_scope(path: &Path) -> bool {
    matches!(path.pattern()[..], ["selector" | "namespaceSelector" | "kinds" | "mode", ..])
}

/// What is skipped because of an unknown part. Half of a wait, step or probe would do something that nobody asked for.
fn unit_of(path: &Path) -> Path {
    match path.pattern()[..] {
        ["init", "waitFor" | "steps" | "sidecars", "*", ..]
        | ["rollout", "after", "*", ..]
        | ["containers", "*", "relay", ..] => path.prefix(3),
        ["containers", "*", "probes", "readiness" | "liveness" | "startup" | "learn", ..] => path.prefix(4),
        ["containers", "*", "postStart" | "preStop", "steps", "*", ..] => path.prefix(5),
        ["containers", "*", "probes", "restarts", "unlessDown" | "before", "*", ..] => path.prefix(6),
        _ => path.clone(),
    }
}

/// The waits and hook steps that do nothing. An older CRD leaves these behind when it hides a newer action.
fn empty_entries(spec: &Value) -> Vec<Unknown> {
    let field = |name: &str| Segment::Field(name.to_owned());
    let mut lists = vec![(vec![field("init"), field("waitFor")], &spec["init"]["waitFor"])];
    for (at, container) in pod::items(&spec["containers"]).iter().enumerate() {
        lists.extend(["postStart", "preStop"].map(|hook| {
            (vec![field("containers"), Segment::Index(at), field(hook), field("steps")], &container[hook]["steps"])
        }));
    }
    let does_nothing = |(name, value): (&String, &Value)| {
        let is_empty_wait = name == "waitFor" && value.as_object().is_some_and(serde_json::Map::is_empty);
        OPTIONS.contains(&name.as_str()) || value.is_null() || is_empty_wait
    };
    let mut empty = Vec::new();
    for (path, list) in lists {
        for (at, entry) in pod::items(list).iter().enumerate() {
            if entry.as_object().is_some_and(|fields| fields.iter().all(does_nothing)) {
                let path = Path([&path[..], &[Segment::Index(at)]].concat());
                empty.push(Unknown { path, value: Some("no known action".to_owned()) });
            }
        }
    }
    empty
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{
        admission::Denial,
        base::names,
        testing::{Cluster, yaml},
    };

    fn read(spec: &str) -> Result<Policy, UnusablePolicy> {
        let mut spec = yaml(spec);
        spec["selector"] = spec.get("selector").cloned().unwrap_or(json!({}));
        Policy::read("shop/web".into(), spec)
    }

    #[test]
    fn only_the_part_that_is_not_understood_is_skipped() {
        let hook = |steps: &str| format!("containers: [preStop: {{steps: [{steps}]}}]");
        let sleep = "sleep: {seconds: 5}";
        for (newer, understood, part, init_entries) in [
            ("{priority: 1, invented: 1}", "priority: 1", "invented", 0),
            (
                "rules: {deny: [new-rule, hook-tcp-socket]}",
                "rules: {deny: [hook-tcp-socket]}",
                "rules.deny[0] (new-rule)",
                0,
            ),
            ("rollout: {mode: Nightly}", "rollout: {}", "rollout.mode (Nightly)", 0),
            (&hook(&format!("invented: {{}}, {sleep}")), &hook(sleep), "containers[0].preStop.steps[0].invented", 0),
            (&hook("{name: a, waitFor: {}}"), &hook(""), "containers[0].preStop.steps[0] (no known action)", 0),
            (
                "containers: [probes: {liveness: {invented: [], periodSeconds: 9}, startupBudgetSeconds: 9}]",
                "containers: [probes: {startupBudgetSeconds: 9}]",
                "containers[0].probes.liveness.invented",
                0,
            ),
            (
                "init: {waitFor: [invented: {host: db}, service: {name: db}]}",
                "init: {waitFor: [service: {name: db}]}",
                "init.waitFor[0].invented",
                1,
            ),
            (
                "init: {waitFor: [httpGet: {host: db, port: 1, invented: 1}]}",
                "init: {waitFor: []}",
                "init.waitFor[0].httpGet.invented",
                1,
            ),
            ("init: {waitFor: [timeoutSeconds: 9]}", "init: {waitFor: []}", "init.waitFor[0] (no known action)", 1),
            ("init: {steps: [{name: a, image: b, runs: Daily}]}", "init: {steps: []}", "init.steps[0].runs (Daily)", 1),
        ] {
            let (policy, expected) = (read(newer).unwrap(), read(understood).unwrap());
            assert_eq!(policy.spec, expected.spec, "{newer}");
            assert_eq!(policy.not_understood.parts, [part]);
            assert_eq!(policy.not_understood.init_entries.len(), init_entries, "{newer}");
            assert_eq!(expected.not_understood, NotUnderstood::default());
        }
    }

    #[test]
    fn a_host_that_the_api_server_now_refuses_is_still_read() {
        let policy = read("init: {waitFor: [redis: {host: 'redis://cache:6379'}]}").unwrap();
        assert_eq!(policy.not_understood, NotUnderstood::default());
    }

    #[test]
    fn several_unknown_items_of_one_list_are_all_removed() {
        let policy = read("init: {waitFor: [{a: 1, b: 2}, job: {name: seed}, c: 3, {}]}").unwrap();
        assert_eq!(json!(policy.spec.init), yaml("waitFor: [job: {name: seed}]"));
        assert_eq!(policy.not_understood.init_entries.len(), 3);
    }

    #[test]
    fn a_policy_is_unusable_if_its_pods_are_unknown_or_a_value_is_wrong() {
        for spec in [
            "mode: Warn",
            "selector: {matchNames: [a]}",
            "namespaceSelector: {matchExpressions: [{key: a, operator: Gt}]}",
            "termination: {shutdownSeconds: -1}",
            "init: {waitFor: [{job: {name: a}, service: {name: a}}]}",
        ] {
            assert!(read(spec).is_err(), "{spec}");
        }
    }

    #[test]
    fn a_pod_gets_the_rest_and_is_gated_for_a_wait_that_is_not_understood() {
        let newer = "{init: {waitFor: [invented: {}]}, containers: [preStop: {steps: [sleep: {seconds: 5}]}]}";
        let cluster = Cluster::of([read(newer).unwrap()]);
        let decision = cluster.decide(&yaml("spec: {containers: [name: app]}"));
        let pod = decision.mutated.unwrap();
        assert_eq!(pod["spec"]["containers"][0]["lifecycle"]["preStop"]["sleep"]["seconds"], 5);
        assert_eq!(pod["spec"]["schedulingGates"], json!([{"name": names::GATE}]));
        assert_eq!(pod["metadata"]["annotations"][names::NOT_UNDERSTOOD], digest::of_json(yaml("invented: {}")));
        assert!(decision.notes[0].message.contains("init.waitFor[0].invented"), "{:?}", decision.notes);

        let scheduled = cluster.decide(&yaml("spec: {nodeName: node, containers: [name: app]}"));
        assert!(matches!(scheduled.denials[..], [Denial::NotUnderstood(_)]));

        let understood = Cluster::new(&[("shop/web", "init: {waitFor: [dns: {name: db}]}")]);
        let again = understood.decide(&pod).mutated.unwrap();
        assert!(again["spec"]["schedulingGates"].is_null());
        assert!(again["metadata"]["annotations"][names::NOT_UNDERSTOOD].is_null());
    }

    #[test]
    fn an_unknown_rule_holds_no_pod_and_restarts_no_deployment() {
        let policy = read("{rules: {ignore: [new-rule]}, rollout: {mode: Automatic}}").unwrap();
        assert!(!policy.rolls_out());
        let decision = Cluster::of([policy]).decide(&yaml("spec: {containers: [name: app]}"));
        assert!(decision.mutated.unwrap()["spec"]["schedulingGates"].is_null());
    }
}
