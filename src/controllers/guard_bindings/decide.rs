//! Which Pods each binding takes. Together they take at least every Pod that a policy with a migration selects.
//!
//! A selector cannot say "or". So the policies that name the same label keys share a binding, which lists all their
//! values. The first binding takes what is left over, by namespace.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::admissionregistration::v1::{MatchResources, ValidatingAdmissionPolicyBinding as Binding};
use kube::core::{Expression, Selector};
use lifecycle_engine::{
    base::names,
    policy::{Policy, PolicySet},
};
use serde_json::json;

use crate::{
    cluster::webhook_entries::no_pod,
    runtime::write::{Subject, Write},
};

const OFF_LABEL: &str = "managed-lifecycle.dev/unused";
/// The API server parses every value again for each Pod of the cluster. More would cost as much as they save.
const MOST_VALUES: usize = 100;
/// So that one policy cannot use up the values of all tenants.
const MOST_VALUES_OF_A_POLICY: usize = 8;

/// The labels that a Pod must have, each with one of its values. No values means any.
type Required = BTreeMap<String, BTreeSet<String>>;

#[derive(Clone, Debug, PartialEq)]
enum Takes {
    Nothing,
    Labelled(Required),
    Namespaces(BTreeSet<String>),
    Everything,
}

/// The writes to make in order, and whether the bindings are then as they should be. While the others change, the first
/// takes everything, so that no Pod falls between two writes.
pub fn next_step(bindings: &[Option<Binding>], policies: &PolicySet) -> serde_json::Result<(Vec<Write>, bool)> {
    let Some((Some(first), others)) = bindings.split_first() else { return Ok((Vec::new(), true)) };
    let others: Vec<_> = others.iter().flatten().collect();
    let (rest, labelled) = share_out(policies, others.len());
    let mut writes = Vec::new();
    for (binding, takes) in others.into_iter().zip(&labelled) {
        writes.extend(change(binding, takes)?);
    }
    let is_last_step = writes.is_empty();
    writes.splice(..0, change(first, if is_last_step { &rest } else { &Takes::Everything })?);
    Ok((writes, is_last_step))
}

fn change(binding: &Binding, takes: &Takes) -> serde_json::Result<Option<Write>> {
    let selector = |required: &Required| {
        let expression = |(key, values): (&String, &BTreeSet<String>)| match values.len() {
            0 => Expression::Exists(key.clone()),
            _ => Expression::In(key.clone(), values.clone()),
        };
        required.iter().map(expression).collect::<Selector>().into()
    };
    let all = || selector(&Required::new());
    let wanted = match takes {
        Takes::Nothing => (all(), no_pod(OFF_LABEL)),
        Takes::Labelled(required) => (all(), selector(required)),
        Takes::Namespaces(them) => (selector(&[(names::NAMESPACE_NAME.to_owned(), them.clone())].into()), all()),
        Takes::Everything => (all(), all()),
    };
    let MatchResources { namespace_selector, object_selector, .. } =
        binding.spec.match_resources.clone().unwrap_or_default();
    if (namespace_selector.unwrap_or_default(), object_selector.unwrap_or_default()) == wanted {
        return Ok(None);
    }
    let value = json!({"namespaceSelector": wanted.0, "objectSelector": wanted.1});
    Subject::of(binding)
        .json_patch(vec![json!({"op": "add", "path": "/spec/matchResources", "value": value})])
        .map(Some)
}

/// What the first binding takes, and what each of the `others` does.
fn share_out(policies: &PolicySet, others: usize) -> (Takes, Vec<Takes>) {
    let mut groups: BTreeMap<Vec<String>, Vec<(&Policy, Required)>> = BTreeMap::new();
    let mut left_over: Vec<&Policy> = Vec::new();
    for policy in policies.iter().filter(|policy| policy.is_guarded()) {
        let required = required_by(policy);
        if (1..=MOST_VALUES_OF_A_POLICY).contains(&count(&required)) {
            groups.entry(required.keys().cloned().collect()).or_default().push((policy, required));
        } else {
            left_over.push(policy);
        }
    }
    let mut groups: Vec<_> = groups.into_values().collect();
    // A cluster policy that is left over costs every namespace. Otherwise, the keys that most namespaces use come first.
    groups.sort_by_cached_key(|group| {
        let namespaces: BTreeSet<_> = group.iter().map(|(policy, _)| policy.id.namespace.as_ref()).collect();
        std::cmp::Reverse((namespaces.contains(&None), namespaces.len()))
    });
    left_over.extend(groups.split_off(others.min(groups.len())).into_iter().flatten().map(|(policy, _)| policy));
    let labelled: Vec<_> = groups.into_iter().filter_map(|it| it.into_iter().map(|it| it.1).reduce(either)).collect();
    let namespaces: Option<BTreeSet<_>> = left_over.iter().map(|policy| policy.id.namespace.clone()).collect();
    let Some(namespaces) = namespaces.filter(|it| it.len() + labelled.iter().map(count).sum::<usize>() <= MOST_VALUES)
    else {
        return (Takes::Everything, vec![Takes::Nothing; others]);
    };
    let labelled = labelled.into_iter().map(Takes::Labelled).chain(std::iter::repeat(Takes::Nothing)).take(others);
    (if namespaces.is_empty() { Takes::Nothing } else { Takes::Namespaces(namespaces) }, labelled.collect())
}

/// Leaves out what a Pod must not have, and a second rule for one key. Both only take more Pods.
fn required_by(policy: &Policy) -> Required {
    let required = |expression| match expression {
        Expression::In(key, values) => Some((key, values)),
        Expression::Equal(key, value) => Some((key, [value].into())),
        Expression::Exists(key) => Some((key, BTreeSet::new())),
        Expression::NotIn(..) | Expression::NotEqual(..) | Expression::DoesNotExist(_) => None,
    };
    policy.selector().clone().into_iter().filter_map(required).collect()
}

/// Both have the same keys.
fn either(mut one: Required, other: Required) -> Required {
    for (values, more) in one.values_mut().zip(other.into_values()) {
        if values.is_empty() || more.is_empty() {
            values.clear();
        } else {
            values.extend(more);
        }
    }
    one
}

fn count(required: &Required) -> usize {
    required.values().map(|values| values.len().max(1)).sum()
}

#[cfg(test)]
mod tests;
