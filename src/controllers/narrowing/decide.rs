//! What to change in the webhook configuration. It sets only fields that the chart leaves out, so no tool sees drift.
//!
//! The chart's entry `pods` takes every namespace, as it does without narrowing, and its entries `pods-N` have no rules,
//! so they take nothing. One write moves the work from the first to the others, and so no Pod falls between them.

use k8s_openapi::{
    api::admissionregistration::v1::{MutatingWebhook, MutatingWebhookConfiguration},
    apimachinery::pkg::apis::meta::v1::LabelSelector,
};
use lifecycle_engine::policy::PolicySet;
use serde_json::{Value, json};

use super::selectors;
use crate::cluster::webhook_entries::{disown, no_pod};

pub const FIELD_MANAGER: &str = "managed-lifecycle-narrowing";
const WIDE_ENTRY: &str = "pods.managed-lifecycle.dev";
const OFF_LABEL: &str = "managed-lifecycle.dev/narrowed";
const NARROW_PREFIX: &str = "pods-";

/// The operations of a JSON Patch. There are none once the configuration is as it should be.
pub fn changes(configuration: &MutatingWebhookConfiguration, policies: &PolicySet) -> Vec<Value> {
    let mut operations = narrow(configuration.webhooks.as_deref().unwrap_or_default(), policies);
    if operations.is_empty() {
        // The chart sets the wide entry's objectSelector again when narrowing is turned off.
        operations.extend(disown(&configuration.metadata, FIELD_MANAGER));
    }
    operations
}

fn narrow(entries: &[MutatingWebhook], policies: &PolicySet) -> Vec<Value> {
    let narrow: Vec<_> = entries.iter().enumerate().filter(|(_, it)| it.name.starts_with(NARROW_PREFIX)).collect();
    let Some((wide_at, wide)) = entries.iter().enumerate().find(|(_, it)| it.name == WIDE_ENTRY) else {
        return Vec::new();
    };
    let set = |at, field, value| json!({"op": "add", "path": format!("/webhooks/{at}/{field}"), "value": value});
    let mut operations = Vec::new();
    if wide.object_selector != Some(no_pod(OFF_LABEL)) {
        let can_be_called = |(_, it): &(_, &MutatingWebhook)| it.client_config == wide.client_config;
        if narrow.is_empty() || !narrow.iter().all(can_be_called) {
            return Vec::new();
        }
        operations.push(set(wide_at, "objectSelector", json!(no_pod(OFF_LABEL))));
    }
    let mut wanted = selectors::covering(policies, narrow.len()).into_iter();
    for (at, entry) in narrow {
        let (selector, rules) = wanted.next().map_or_else(Default::default, |namespaces| {
            let mut selector = wide.namespace_selector.clone().unwrap_or_default();
            selector.match_expressions.get_or_insert_default().extend(namespaces.requirements());
            (selector, wide.rules.clone().unwrap_or_default())
        });
        // GKE Autopilot adds to every selector. Used entries have that from the wide one, and in others it does no harm.
        let stays_unused = rules.is_empty() && entry.rules.as_deref().unwrap_or_default().is_empty();
        if !stays_unused && !is_same(&entry.namespace_selector.clone().unwrap_or_default(), &selector) {
            operations.push(set(at, "namespaceSelector", json!(selector)));
        }
        if entry.rules.as_deref().unwrap_or_default() != rules {
            operations.push(set(at, "rules", json!(rules)));
        }
    }
    operations
}

/// Apart from the order of requirements, and repeats of one.
fn is_same(one: &LabelSelector, other: &LabelSelector) -> bool {
    let covers = |one: &LabelSelector, other: &LabelSelector| {
        one.match_expressions.iter().flatten().all(|it| other.match_expressions.iter().flatten().any(|same| same == it))
    };
    one.match_labels == other.match_labels && covers(one, other) && covers(other, one)
}
