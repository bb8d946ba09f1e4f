//! A Pod and a kubelet's Event, as every controller reads them. Each field is lenient, and the parser skips the rest.

use std::{collections::BTreeMap, fmt};

use k8s_openapi::{
    api::core::v1,
    apimachinery::pkg::apis::meta::v1::{ObjectMeta, OwnerReference, Time},
};
use kube::{Resource, ResourceExt};
use lifecycle_engine::{
    base::{moment::Moment, names},
    k8s::{
        pod::{self, Labels},
        status::{KubeletEvent, PodStatus},
        workload::{Workload, owner},
    },
};
use serde::{
    Deserialize, Deserializer,
    de::{DeserializeOwned, IgnoredAny, MapAccess, Visitor},
};
use serde_json::{Value, json, value::RawValue};

use super::keys::{Key, WorkloadKey};

#[derive(Clone, Debug, Default, Deserialize, Resource)]
#[resource(inherit = v1::Pod)]
#[serde(default)]
pub struct Pod {
    /// With only the operator's own annotations, those that mark a hook, and the deletion cost.
    #[serde(deserialize_with = "slim_metadata")]
    pub metadata: ObjectMeta,
    /// As text, since most changes to most Pods need none of it.
    spec: Box<RawValue>,
    pub status: PodStatus,
}

impl Pod {
    pub fn name(&self) -> &str {
        self.metadata.name.as_deref().unwrap_or_default()
    }

    pub fn namespace(&self) -> &str {
        self.metadata.namespace.as_deref().unwrap_or_default()
    }

    pub fn uid(&self) -> &str {
        self.metadata.uid.as_deref().unwrap_or_default()
    }

    pub fn labels(&self) -> &Labels {
        ResourceExt::labels(self)
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.annotations().get(key).map(String::as_str)
    }

    pub fn workload(&self) -> Workload {
        match owner::controller(&self.metadata) {
            Some(owner) => Workload::of_controller(&owner.kind, &owner.name, self.labels()),
            None => Workload::new("Pod", self.name()),
        }
    }

    pub fn creator_uid(&self) -> Option<&str> {
        owner::creator(&self.metadata).map(|owner| owner.uid.as_str())
    }

    pub fn workload_key(&self) -> WorkloadKey {
        WorkloadKey { namespace: self.namespace().to_owned(), workload: self.workload() }
    }

    pub fn is_deleted(&self) -> bool {
        self.metadata.deletion_timestamp.is_some()
    }

    /// Whether it runs, or is about to.
    pub fn is_live(&self) -> bool {
        !self.is_deleted() && !self.status.has_ended()
    }

    /// A quick test that saves decoding the spec. `text` must need no escaping in JSON.
    pub fn spec_mentions(&self, text: &str) -> bool {
        self.spec.get().contains(text)
    }

    pub fn spec<T: DeserializeOwned + Default>(&self) -> T {
        serde_json::from_str(self.spec.get()).unwrap_or_default()
    }

    /// Its labels and spec, in the form that the engine reads.
    pub fn json(&self) -> Value {
        let mut pod = json!({"metadata": {"labels": self.metadata.labels}});
        pod["spec"] = self.spec();
        pod
    }
}

#[derive(Clone, Debug, Default, Deserialize, Resource)]
#[resource(inherit = v1::Event)]
#[serde(default, rename_all = "camelCase")]
pub struct PodEvent {
    #[serde(deserialize_with = "slim_metadata")]
    metadata: ObjectMeta,
    involved_object: Involved,
    pub reason: String,
    pub message: String,
    pub last_timestamp: Option<Moment>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Involved {
    name: String,
    uid: String,
    field_path: String,
}

impl PodEvent {
    /// Anyone in a namespace can forge an Event, so it counts only for a Pod of its own namespace.
    pub fn pod(&self) -> Key {
        Key::new(self.metadata.namespace.as_deref().unwrap_or_default(), &self.involved_object.name)
    }

    pub fn pod_uid(&self) -> &str {
        &self.involved_object.uid
    }

    pub fn container(&self) -> Option<&str> {
        pod::container_in_field_path(&self.involved_object.field_path)
    }
}

impl<'a> From<&'a PodEvent> for KubeletEvent<'a> {
    fn from(event: &'a PodEvent) -> Self {
        let (container, at) = (event.container().unwrap_or_default(), event.last_timestamp.unwrap_or_default());
        Self { pod_uid: event.pod_uid(), container, reason: &event.reason, message: &event.message, at }
    }
}

/// Leaves out `managedFields` and others' annotations, which are most of an object's metadata.
fn slim_metadata<'de, D: Deserializer<'de>>(deserializer: D) -> Result<ObjectMeta, D::Error> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Metadata {
        name: Option<String>,
        namespace: Option<String>,
        uid: Option<String>,
        resource_version: Option<String>,
        creation_timestamp: Option<Time>,
        deletion_timestamp: Option<Time>,
        deletion_grace_period_seconds: Option<i64>,
        labels: Option<Labels>,
        annotations: Option<OwnAnnotations>,
        owner_references: Option<Vec<OwnerReference>>,
    }
    let slim = Metadata::deserialize(deserializer)?;
    Ok(ObjectMeta {
        name: slim.name,
        namespace: slim.namespace,
        uid: slim.uid,
        resource_version: slim.resource_version,
        creation_timestamp: slim.creation_timestamp,
        deletion_timestamp: slim.deletion_timestamp,
        deletion_grace_period_seconds: slim.deletion_grace_period_seconds,
        labels: slim.labels,
        annotations: slim.annotations.map(|own| own.0),
        owner_references: slim.owner_references,
        ..ObjectMeta::default()
    })
}

#[derive(Default)]
struct OwnAnnotations(BTreeMap<String, String>);

impl<'de> Deserialize<'de> for OwnAnnotations {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for OwnAnnotations {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("annotations")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(key) = map.next_key::<String>()? {
            if key.starts_with(names::GROUP)
                || [names::HELM_HOOK, names::ARGO_HOOK, names::DELETION_COST].contains(&&*key)
            {
                self.0.insert(key, map.next_value()?);
            } else {
                map.next_value::<IgnoredAny>()?;
            }
        }
        Ok(self)
    }
}
