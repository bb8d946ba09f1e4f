use k8s_openapi::{
    api::admissionregistration::v1::MutatingWebhookConfiguration, apimachinery::pkg::apis::meta::v1::LabelSelector,
};
use kube::core::{Selector, SelectorExt};
use lifecycle_engine::{
    api::PolicySpec,
    base::names,
    k8s::pod::Labels,
    policy::{Policy, PolicySet, Target},
};
use proptest::{collection::vec, prelude::*, sample::select, test_runner::RngSeed};
use serde_json::{Value, json};

use super::{decide, selectors::covering};
use crate::testing::yaml;

/// A namespace's name gives a policy in it, and a selector a cluster policy.
fn policies(scopes: impl IntoIterator<Item = Value>) -> PolicySet {
    let mut set = PolicySet::default();
    for (index, scope) in scopes.into_iter().enumerate() {
        let id = scope.as_str().map_or(format!("p{index}"), |namespace| format!("{namespace}/p{index}"));
        let selector = serde_json::from_value(scope).ok();
        set.insert(Policy::new(id.as_str().into(), PolicySpec::default(), selector.as_ref()).unwrap());
    }
    set
}

fn rendered(policies: &PolicySet, limit: usize) -> Value {
    covering(policies, limit).iter().map(|it| json!(it.requirements())).collect()
}

fn any_scope() -> impl Strategy<Value = Value> {
    let keys = select(vec!["team", "tier", names::NAMESPACE_NAME]);
    let requirement = (keys, select(vec!["In", "NotIn", "Exists", "DoesNotExist"]), vec(select(vec!["a", "b"]), 1..3));
    let requirement = requirement.prop_map(|(key, operator, values)| {
        json!({"key": key, "operator": operator, "values": operator.ends_with("In").then_some(values)})
    });
    prop_oneof![
        1 => select(vec!["a", "b"]).prop_map(Value::from),
        3 => vec(requirement, 1..4).prop_map(|all| json!({"matchExpressions": all})),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 400, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn a_namespace_matches_one_selector_if_a_policy_reaches_it_and_else_none(scopes in vec(any_scope(), 0..6)) {
        let policies = policies(scopes);
        let selectors: Vec<Selector> = covering(&policies, 64)
            .iter()
            .map(|it| LabelSelector { match_expressions: Some(it.requirements()), match_labels: None })
            .map(|it| it.try_into().unwrap())
            .collect();
        let values = [None, Some("a"), Some("b"), Some("c")];
        for (team, tier) in values.iter().flat_map(|team| values.map(|tier| (*team, tier))) {
            for namespace in ["a", "b", "c"] {
                let labels = [("team", team), ("tier", tier), (names::NAMESPACE_NAME, Some(namespace))];
                let labels: Labels = labels.iter().filter_map(|(key, it)| Some(((*key).into(), (*it)?.into()))).collect();
                let target = Target { namespace, namespace_labels: &labels, labels: &Labels::new(), kind: "Pod" };
                let calls = selectors.iter().filter(|it| it.matches(&labels)).count();
                prop_assert_eq!(calls, usize::from(!policies.selecting(&target).is_empty()), "{:?}", labels);
            }
        }
    }
}

#[test]
fn policies_that_differ_in_one_value_share_a_selector() {
    let scopes = yaml("[shop, blog, shop, matchLabels: {team: a}, matchLabels: {team: b}]");
    let expected = "[[{key: team, operator: In, values: [a, b]}],
        [{key: kubernetes.io/metadata.name, operator: In, values: [blog, shop]}, {key: team, operator: NotIn, values: [a, b]}]]";
    assert_eq!(rendered(&policies(scopes.as_array().unwrap().clone()), 8), yaml(expected));
}

#[test]
fn what_does_not_fit_widens_to_every_namespace() {
    let labels = policies((0..3).map(|index| json!({"matchLabels": {format!("label-{index}"): "yes"}})));
    assert_eq!(covering(&labels, 3).len(), 3);
    assert_eq!(rendered(&labels, 2), json!([[]]));
    assert_eq!(rendered(&policies((0..10_001).map(|index| json!(format!("team-{index}")))), 8), json!([[]]));
}

fn chart() -> Value {
    let entry = |name| json!({"name": format!("{name}.managed-lifecycle.dev"), "clientConfig": {"caBundle": "Y2E="}});
    let mut configuration = json!({"webhooks": (["pods", "pods-1", "pods-2", "required"].map(entry))});
    configuration["webhooks"][0]["rules"] = yaml("[resources: [pods]]");
    configuration["webhooks"][0]["namespaceSelector"] = yaml("matchExpressions: [{key: own, operator: Exists}]");
    configuration
}

/// Returns whether anything has changed.
fn write(configuration: &mut Value, policies: &PolicySet) -> bool {
    let typed: MutatingWebhookConfiguration = serde_json::from_value(configuration.clone()).unwrap();
    let patch: json_patch::Patch = serde_json::from_value(decide::changes(&typed, policies).into()).unwrap();
    json_patch::patch(configuration, &patch).unwrap();
    !patch.is_empty()
}

#[test]
fn one_write_moves_the_work_to_the_narrow_entries_within_the_charts_selector() {
    let (mut configuration, shop) = (chart(), policies([json!("shop")]));
    assert!(write(&mut configuration, &shop) && !write(&mut configuration, &shop));
    let entries = &configuration["webhooks"];
    assert_eq!(entries[0]["objectSelector"]["matchExpressions"][1]["operator"], "DoesNotExist");
    assert_eq!(entries[1]["rules"], entries[0]["rules"]);
    let expected = "[{key: own, operator: Exists}, {key: kubernetes.io/metadata.name, operator: In, values: [shop]}]";
    assert_eq!(entries[1]["namespaceSelector"]["matchExpressions"], yaml(expected));
    assert_eq!([&entries[2], &entries[3]], [&chart()["webhooks"][2], &chart()["webhooks"][3]]);

    assert!(write(&mut configuration, &PolicySet::default()));
    assert_eq!(configuration["webhooks"][1]["rules"], json!([]));
}

#[test]
fn the_wide_entry_stays_until_narrow_ones_can_be_called() {
    let (mut untrusted, mut absent) = (chart(), chart());
    untrusted["webhooks"][2]["clientConfig"] = json!({});
    absent["webhooks"].as_array_mut().unwrap().drain(1..3);
    for configuration in [&mut untrusted, &mut absent] {
        assert!(!write(configuration, &policies([json!("shop")])));
    }
}

#[test]
fn the_written_fields_are_given_up() {
    let (mut configuration, none) = (chart(), PolicySet::default());
    configuration["metadata"] = json!({"managedFields": [{"manager": "helm"}, {"manager": decide::FIELD_MANAGER}]});
    assert!(write(&mut configuration, &none) && write(&mut configuration, &none) && !write(&mut configuration, &none));
    assert_eq!(configuration["metadata"]["managedFields"], json!([{"manager": "helm"}]));
}

#[test]
fn a_platform_that_adds_to_every_selector_starts_no_fight() {
    let added = yaml("{key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system, gke-gmp-system]}");
    let (mut configuration, policies) = (chart(), policies([json!("shop")]));
    let wrote = [(); 3].map(|()| {
        for entry in configuration["webhooks"].as_array_mut().unwrap() {
            let own = entry["namespaceSelector"]["matchExpressions"].as_array().into_iter().flatten();
            let all: Value = own.filter(|it| **it != added).chain([&added]).cloned().collect();
            entry["namespaceSelector"]["matchExpressions"] = all;
        }
        write(&mut configuration, &policies)
    });
    assert_eq!(wrote, [true, false, false]);
}
