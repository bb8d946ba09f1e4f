use kube::core::SelectorExt;
use lifecycle_engine::k8s::pod::Labels;
use proptest::{collection::vec, prelude::*, sample::select, test_runner::RngSeed};
use serde_json::Value;

use super::*;
use crate::testing::yaml;

/// Each with its namespace, which is empty for a cluster policy, and its selector.
fn policies(all: impl IntoIterator<Item = (String, Value)>) -> PolicySet {
    let mut set = PolicySet::default();
    for (index, (namespace, selector)) in all.into_iter().enumerate() {
        let mut spec = yaml("init: {steps: [{name: migrate, from: app, command: [a], runs: OncePerRevision}]}");
        spec["selector"] = selector;
        let id = format!("{namespace}/p{index}");
        set.insert(
            Policy::new(id.trim_start_matches('/').into(), serde_json::from_value(spec).unwrap(), None).unwrap(),
        );
    }
    set
}

fn shared_out(all: &[(&str, &str)]) -> (Takes, Vec<Takes>) {
    share_out(
        &policies(all.iter().map(|(namespace, it)| ((*namespace).to_owned(), json!({"matchLabels": yaml(it)})))),
        2,
    )
}

fn labelled(required: &str) -> Takes {
    Takes::Labelled(serde_json::from_value(yaml(required)).unwrap())
}

#[test]
fn policies_with_the_same_keys_share_a_binding() {
    let found = shared_out(&[("a", "{app: web}"), ("b", "{app: api}"), ("a", "{app: shop, tier: web}")]);
    assert_eq!(found, (Takes::Nothing, vec![labelled("{app: [api, web]}"), labelled("{app: [shop], tier: [web]}")]));
}

#[test]
fn a_tenant_with_many_keys_or_no_selector_slows_only_its_own_namespace() {
    let noisy = [("noisy", "{}"), ("noisy", "{a: x}"), ("noisy", "{b: x}"), ("noisy", "{c: x}")];
    let (rest, others) = shared_out(&[&noisy[..], &[("a", "{z: web}"), ("b", "{z: api}")]].concat());
    assert_eq!((rest, &others[0]), (Takes::Namespaces(["noisy".to_owned()].into()), &labelled("{z: [api, web]}")));
}

#[test]
fn too_many_values_are_not_listed() {
    let many =
        |count| (0..count).map(|it: usize| (format!("n{it}"), json!({"matchLabels": {"app": format!("a{it}")}})));
    assert_eq!(share_out(&policies(many(MOST_VALUES)), 1).0, Takes::Nothing);
    assert_eq!(share_out(&policies(many(MOST_VALUES + 1)), 1), (Takes::Everything, vec![Takes::Nothing]));
}

fn any_policy() -> impl Strategy<Value = (String, Value)> {
    let operators = select(vec!["In", "In", "NotIn", "Exists", "DoesNotExist"]);
    let requirement = (select(vec!["x", "y", "z"]), operators, vec(select(vec!["1", "2"]), 1..3));
    let requirement = requirement.prop_map(|(key, operator, values)| {
        json!({"key": key, "operator": operator, "values": operator.ends_with("In").then_some(values)})
    });
    (select(vec!["a", "a", "b", "b", ""]), vec(requirement, 0..4))
        .prop_map(|(namespace, all)| (namespace.to_owned(), json!({"matchExpressions": all})))
}

fn takes(takes: &Takes, namespace: &str, labels: &Labels) -> bool {
    match takes {
        Takes::Nothing => false,
        Takes::Labelled(required) => required
            .iter()
            .all(|(key, values)| labels.get(key).is_some_and(|it| values.is_empty() || values.contains(it))),
        Takes::Namespaces(them) => them.contains(namespace),
        Takes::Everything => true,
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 300, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn a_binding_takes_every_pod_that_a_policy_selects(all in vec(any_policy(), 0..6), others in 0..4_usize) {
        let policies = policies(all);
        let (rest, labelled) = share_out(&policies, others);
        for (number, namespace) in (0..27).flat_map(|number| [(number, "a"), (number, "b")]) {
            let values = [("x", number % 3), ("y", number / 3 % 3), ("z", number / 9)];
            let labels: Labels =
                values.iter().filter(|it| it.1 > 0).map(|(key, it)| ((*key).to_owned(), it.to_string())).collect();
            let is_selected = policies.reaching(namespace).any(|policy| policy.selector().matches(&labels));
            prop_assert!(!is_selected || labelled.iter().chain([&rest]).any(|it| takes(it, namespace, &labels)));
        }
    }
}
