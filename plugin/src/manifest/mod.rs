//! The kinds of workload, and the Pod that each one's manifest describes.

mod controllers;
pub mod custom;
pub mod policy;
pub mod print;

use kube::api::{ApiResource, GroupVersionKind};
use lifecycle_engine::k8s::{
    pod::{self, Labels},
    workload::{Workload, controller},
};
use serde_json::{Value, json};

use self::controllers::find;
pub use self::controllers::{TEMPLATE, group};

pub struct Kind {
    pub name: &'static str,
    pub api_version: &'static str,
    /// Empty, like `short`, for a custom kind. Those are read only from files.
    pub plural: &'static str,
    pub short: &'static str,
    /// Points to the Pod template.
    pub template: &'static str,
}
pub const POD: Kind = Kind { name: "Pod", api_version: "v1", plural: "pods", short: "po", template: "" };
pub static ROLLOUT: Kind =
    Kind { name: "Rollout", api_version: "argoproj.io/v1alpha1", plural: "rollouts", short: "ro", template: TEMPLATE };
/// Owners come before what they own.
pub static KINDS: [Kind; 8] = [
    Kind { name: "Deployment", api_version: "apps/v1", plural: "deployments", short: "deploy", template: TEMPLATE },
    Kind { name: "StatefulSet", api_version: "apps/v1", plural: "statefulsets", short: "sts", template: TEMPLATE },
    Kind { name: "DaemonSet", api_version: "apps/v1", plural: "daemonsets", short: "ds", template: TEMPLATE },
    Kind { name: "ReplicaSet", api_version: "apps/v1", plural: "replicasets", short: "rs", template: TEMPLATE },
    Kind {
        name: "ReplicationController",
        api_version: "v1",
        plural: "replicationcontrollers",
        short: "rc",
        template: TEMPLATE,
    },
    Kind {
        name: "CronJob",
        api_version: "batch/v1",
        plural: "cronjobs",
        short: "cj",
        template: "/spec/jobTemplate/spec/template",
    },
    Kind { name: "Job", api_version: "batch/v1", plural: "jobs", short: "job", template: TEMPLATE },
    POD,
];

impl Kind {
    /// A kind of the same name in another API group does not match.
    pub fn of(object: &Value) -> Option<&'static Self> {
        let own = match group(object["apiVersion"].as_str()?) {
            "extensions" => "apps",
            own => own,
        };
        KINDS.iter().find(|kind| object["kind"] == kind.name && group(kind.api_version) == own)
    }

    /// As kubectl takes it: `deploy`, `Deployment` or `deployments.apps`.
    pub fn named(word: &str) -> Option<&'static Self> {
        KINDS.iter().find(|kind| kind.is_named(word))
    }

    pub fn is_named(&self, word: &str) -> bool {
        let word = word.split('.').next().unwrap_or_default();
        [self.name, self.plural, self.short].iter().any(|name| name.eq_ignore_ascii_case(word))
    }

    pub fn resource(&self) -> ApiResource {
        let version = self.api_version.rsplit('/').next().unwrap_or_default();
        ApiResource::from_gvk_with_plural(
            &GroupVersionKind::gvk(group(self.api_version), version, self.name),
            self.plural,
        )
    }

    pub fn is_built_in(&self) -> bool {
        !self.plural.is_empty()
    }

    /// Whether its controller finds its Pods by the labels in the template.
    pub fn needs_pod_labels(&self) -> bool {
        (self.is_built_in() || is_known(self)) && !["Pod", "Job", "CronJob"].contains(&seen_as(self))
    }

    pub fn template<'a>(&self, object: &'a Value) -> &'a Value {
        object.pointer(self.template).unwrap_or(&Value::Null)
    }

    /// The labels of the object's Pods, with those that its controller adds.
    pub fn pod_labels(&self, object: &Value) -> Labels {
        let mut labels = pod::labels(self.template(object));
        let job = match self.name {
            "Job" => name(object).to_owned(),
            // The number is a placeholder for the scheduled time.
            "CronJob" => format!("{}-30000000", name(object)),
            "DeploymentConfig" => {
                labels.entry("deploymentconfig".to_owned()).or_insert_with(|| name(object).to_owned());
                return labels;
            }
            _ => return labels,
        };
        for key in ["job-name", "batch.kubernetes.io/job-name"] {
            labels.entry(key.to_owned()).or_insert_with(|| job.clone());
        }
        labels
    }

    /// The Pod as its controller would submit it.
    pub fn pod(&self, object: &Value, namespace: &str) -> Value {
        let mut pod = self.template(object).clone();
        pod["metadata"]["namespace"] = namespace.into();
        if self.name != POD.name {
            pod["metadata"]["labels"] = json!(self.pod_labels(object));
            pod["metadata"]["ownerReferences"] =
                json!([{"apiVersion": self.api_version, "kind": self.name, "name": name(object), "controller": true}]);
        }
        pod
    }

    /// What a policy's `kinds` is matched against: for a ReplicaSet that a Deployment owns, the Deployment.
    pub fn workload(&self, object: &Value) -> Workload {
        let is_parent = |owner: &Value| ["Deployment", "Rollout", "CronJob"].iter().any(|kind| owner["kind"] == *kind);
        match (self.name, controller(object)) {
            ("Pod", Some(_)) => Workload::of_pod(object, &pod::labels(object)),
            ("ReplicaSet" | "Job", Some(owner)) if is_parent(owner) => {
                Workload::new(owner["kind"].as_str().unwrap_or_default(), pod::name(owner))
            }
            _ => Workload::new(seen_as(self), name(object)),
        }
    }

    /// Writes what the policies changed in the Pod back into the object's template.
    pub fn write_back(&self, object: &mut Value, mut mutated: Value) {
        let Some(template) = object.pointer_mut(self.template) else { return };
        template["spec"] = mutated["spec"].take();
        let annotations = mutated["metadata"]["annotations"].take();
        if !annotations.is_null() {
            template["metadata"]["annotations"] = annotations;
        }
    }
}

/// The object's name, or else the prefix of the one that it will be given.
pub fn name(object: &Value) -> &str {
    let metadata = &object["metadata"];
    metadata["name"].as_str().or_else(|| metadata["generateName"].as_str()).unwrap_or_default()
}

pub fn is_known(kind: &Kind) -> bool {
    find(kind.api_version, kind.name).is_some()
}

/// An unknown controller is taken to own its Pods directly.
pub fn seen_as(kind: &Kind) -> &'static str {
    find(kind.api_version, kind.name).map_or(kind.name, |known| known.seen_as)
}
