//! Which workload a Pod belongs to, told from the Pod alone.

pub mod owner;
pub mod progress;
pub mod strategy;

use std::fmt;

use serde_json::Value;

use super::pod::{self, Labels};
use crate::base::{digest, names};

const BUILT_IN_KINDS: [&str; 8] =
    ["Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "ReplicationController", "Job", "CronJob", "Pod"];

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Workload {
    pub kind: String,
    /// Empty for a bare Pod that is still to get a generated name.
    pub name: String,
}

impl Workload {
    pub fn new(kind: &str, name: &str) -> Self {
        Self { kind: kind.to_owned(), name: name.to_owned() }
    }

    /// Reads `KIND/NAME`.
    pub fn parse(text: &str) -> Option<Self> {
        text.split_once('/').map(|(kind, name)| Self::new(kind, name))
    }

    pub fn of_pod(pod: &Value, labels: &Labels) -> Self {
        match controller(pod) {
            Some(owner) => Self::of_controller(owner["kind"].as_str().unwrap_or_default(), pod::name(owner), labels),
            None => Self::new("Pod", pod::name(&pod["metadata"])),
        }
    }

    /// The workload behind a Pod's controlling owner. Controllers name what they create after themselves, which saves
    /// the webhook a look-up. This is a claim: verify it before acting on the workload.
    pub fn of_controller(kind: &str, name: &str, pod_labels: &Labels) -> Self {
        let without_hash = |label| name.strip_suffix(pod_labels.get(label)?.as_str())?.strip_suffix('-');
        let parent = match kind {
            "ReplicaSet" => without_hash("pod-template-hash")
                .map(|name| ("Deployment", name))
                .or_else(|| without_hash("rollouts-pod-template-hash").map(|name| ("Rollout", name))),
            "Job" => {
                name.rsplit_once('-').filter(|(_, time)| is_schedule_time(time)).map(|(name, _)| ("CronJob", name))
            }
            _ => None,
        };
        let (kind, name) = parent.unwrap_or((kind, name));
        Self::new(kind, name)
    }

    /// The name of its `LifecycleReport`.
    pub fn report_name(&self) -> String {
        const MAX_NAME: usize = 253;
        let plain = format!("{}-{}", self.kind, self.name).to_lowercase();
        let valid = plain.replace(|c: char| !c.is_ascii_alphanumeric() && c != '.', "-");
        // Another kind that differs from a built-in one only by case would take its report.
        let ambiguous = BUILT_IN_KINDS.iter().any(|kind| *kind != self.kind && kind.eq_ignore_ascii_case(&self.kind))
            || self.kind.contains('-')
            || self.name.contains(|c: char| c.is_ascii_uppercase());
        if valid == plain && plain.len() <= MAX_NAME && !ambiguous {
            plain
        } else {
            digest::suffixed(&valid, &digest::of_text(&self.to_string()), MAX_NAME)
        }
    }
}

impl fmt::Display for Workload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.kind, self.name)
    }
}

/// The value that a Pod's controller gives all Pods of one revision, if it does that.
pub fn template_hash(labels: &Labels) -> Option<&str> {
    names::TEMPLATE_HASHES.iter().find_map(|label| labels.get(*label)).map(String::as_str)
}

/// Whether an object with these values of `helm.sh/hook` and `argocd.argoproj.io/hook` must end before its tool applies
/// the rest.
pub fn is_early_hook(helm: Option<&str>, argo: Option<&str>) -> bool {
    helm.is_some_and(|it| it.split(',').any(|it| it.trim().starts_with("pre-")))
        || argo.is_some_and(|it| it.split(',').any(|it| it.trim() == "PreSync"))
}

/// The owner reference of the object's controller.
pub fn controller(object: &Value) -> Option<&Value> {
    pod::items(&object["metadata"]["ownerReferences"]).iter().find(|owner| owner["controller"] == true)
}

/// A CronJob's Jobs end in their scheduled time, in minutes since 1970. Dates written as YYYYMMDD lie below this range.
fn is_schedule_time(suffix: &str) -> bool {
    suffix.parse().is_ok_and(|minutes: u32| (26_000_000..70_000_000).contains(&minutes))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_workload_is_told_from_the_owners_name() {
        let labels = Labels::from([("pod-template-hash".into(), "5d9c".into())]);
        for (kind, name, expected) in [
            ("ReplicaSet", "web-api-5d9c", "Deployment/web-api"),
            ("ReplicaSet", "by-hand", "ReplicaSet/by-hand"),
            ("Job", "backup-29970000", "CronJob/backup"),
            ("Job", "backup-20261225", "Job/backup-20261225"),
            ("StatefulSet", "db", "StatefulSet/db"),
        ] {
            assert_eq!(Workload::of_controller(kind, name, &labels).to_string(), expected);
        }
    }

    #[test]
    fn report_names_are_plain_where_they_can_be_and_always_distinct() {
        assert_eq!(Workload::new("Deployment", "web").report_name(), "deployment-web");
        assert_ne!(Workload::new("DEPLOYMENT", "web").report_name(), "deployment-web");
        let long = |last| Workload::new("Deployment", &format!("{}{last}", "a".repeat(250))).report_name();
        assert_eq!(long('x').len(), 253);
        assert_ne!(long('x'), long('y'));
    }
}
