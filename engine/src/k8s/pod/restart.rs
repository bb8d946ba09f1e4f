//! A container's own `restartPolicy` and `restartPolicyRules`, which come before the Pod's policy.

use serde::Deserialize;
use serde_json::Value;

use super::fields::{all_containers, field, items};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct RestartRules {
    pub(crate) restart_policy: String,
    pub(crate) restart_policy_rules: Vec<RestartRule>,
}

/// Each action that there is restarts the container.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct RestartRule {
    exit_codes: ExitCodes,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default)]
struct ExitCodes {
    operator: String,
    values: Vec<i32>,
}

impl RestartRules {
    pub fn of(container: &Value) -> Self {
        Self::deserialize(container).unwrap_or_default()
    }

    /// Whether the container is restarted after this exit. `None` leaves that to the Pod's policy.
    pub fn after(&self, code: i32) -> Option<bool> {
        let applies = |RestartRule { exit_codes }: &RestartRule| {
            exit_codes.values.contains(&code) == (exit_codes.operator == "In")
        };
        match self.restart_policy.as_str() {
            "" => None,
            "Always" => Some(true),
            policy => Some(self.restart_policy_rules.iter().any(applies) || (policy == "OnFailure" && code != 0)),
        }
    }
}

/// Whether one container's exit can make the kubelet kill all, with no preStop, and run the init containers again.
pub fn may_restart_all(pod: &Value) -> bool {
    let mut rules = all_containers(pod).flat_map(|container| items(field(container, "restartPolicyRules")));
    rules.any(|rule| rule["action"] == "RestartAllContainers")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::yaml;

    #[test]
    fn a_rule_comes_before_the_containers_policy() {
        let rule = |operator| {
            format!(
                "{{restartPolicy: Never, restartPolicyRules: [{{exitCodes: {{operator: {operator}, values: [42]}}}}]}}"
            )
        };
        for (container, expected) in [
            ("{name: a}".to_owned(), [None; 3]),
            ("{restartPolicy: Always}".to_owned(), [Some(true); 3]),
            ("{restartPolicy: OnFailure}".to_owned(), [false, true, true].map(Some)),
            (rule("In"), [false, false, true].map(Some)),
            (rule("NotIn"), [true, true, false].map(Some)),
        ] {
            assert_eq!([0, 1, 42].map(|code| RestartRules::of(&yaml(&container)).after(code)), expected, "{container}");
        }
    }
}
