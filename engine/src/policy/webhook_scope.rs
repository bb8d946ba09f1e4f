//! The Pods for which the API server calls the webhook, where the chart narrows them.

use std::collections::BTreeSet;

use kube_core::{Selector, SelectorExt};
use serde::Deserialize;

use super::loaded::Target;
use crate::{api::LabelSelector, base::names, k8s::pod::Labels};

/// The default is every Pod.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(from = "Selectors")]
pub struct WebhookScope {
    namespaces: Selector,
    pods: Selector,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct Selectors {
    namespace_selector: Option<LabelSelector>,
    object_selector: Option<LabelSelector>,
}

impl From<Selectors> for WebhookScope {
    fn from(selectors: Selectors) -> Self {
        let [namespaces, pods] = [selectors.namespace_selector, selectors.object_selector]
            .map(|selector| selector.as_ref().map(Selector::from).unwrap_or_default());
        Self { namespaces, pods }
    }
}

impl WebhookScope {
    /// The webhook entries that fail closed are never narrowed.
    pub fn includes(&self, target: &Target<'_>) -> bool {
        (self.namespaces.matches(target.namespace_labels) && self.pods.matches(target.labels))
            || fails_closed(target.labels, target.namespace_labels)
    }

    /// What a Pod's labels must meet in a namespace with these labels. `None` if that is outside the scope.
    pub fn pods_in(&self, namespace_labels: &Labels) -> Option<Selector> {
        if fails_closed(&Labels::new(), namespace_labels) {
            return Some(Selector::default());
        }
        self.namespaces.matches(namespace_labels).then(|| self.pods.clone())
    }

    pub fn selects_namespaces(&self) -> bool {
        !self.namespaces.selects_all()
    }
}

pub fn required_policies(labels: &Labels) -> BTreeSet<&str> {
    [names::REQUIRES_POLICY, names::REQUIRES]
        .iter()
        .filter_map(|label| labels.get(*label))
        .map(String::as_str)
        .collect()
}

/// Whether the Pod or its namespace asks to deny the Pod when no decision can be made.
pub fn fails_closed(labels: &Labels, namespace_labels: &Labels) -> bool {
    let is_true = |label: &&str| namespace_labels.get(*label).is_some_and(|value| value == "true");
    [names::FAIL_CLOSED, names::REQUIRED].iter().any(is_true) || !required_policies(labels).is_empty()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{k8s::pod::Labels, testing::yaml};

    #[test]
    fn a_pod_must_match_both_selectors_unless_it_fails_closed() {
        let selectors = "{namespaceSelector: {matchLabels: {team: a}}, objectSelector: {matchLabels: {tier: web}}}";
        let scope = WebhookScope::deserialize(yaml(selectors)).unwrap();
        for (namespace, pod, expected) in [
            ("team: a", "tier: web", true),
            ("team: b", "tier: web", false),
            ("team: a", "tier: db", false),
            ("team: b", "managed-lifecycle.dev/requires-policy: web", true),
            ("managed-lifecycle.dev/fail-closed: 'true'", "tier: db", true),
        ] {
            let [namespace_labels, labels] = &[namespace, pod].map(|labels| Labels::deserialize(yaml(labels)).unwrap());
            let target = Target { namespace: "shop", namespace_labels, labels, kind: "Pod" };
            assert_eq!(scope.includes(&target), expected, "{namespace}, {pod}");
            assert!(WebhookScope::default().includes(&target));
        }
    }
}
