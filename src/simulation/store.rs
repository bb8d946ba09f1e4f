//! The objects of the simulated cluster, and every change that has been made to them.

use std::{collections::BTreeMap, sync::Arc};

use lifecycle_engine::k8s::pod;
use serde_json::Value;
use tokio::sync::Notify;

/// All namespaced objects are in this one.
pub use crate::testing::NAMESPACE;

pub const BINDINGS: &str = "validatingadmissionpolicybindings";

pub type Object = Arc<Value>;

#[derive(Clone, Debug)]
pub struct Revision {
    pub version: u64,
    pub old: Option<Object>,
    /// `None` if it was deleted.
    pub new: Option<Object>,
}

/// The objects of one resource, by name.
#[derive(Default)]
pub struct Collection {
    pub objects: BTreeMap<String, Object>,
    pub revisions: Vec<Revision>,
    /// Not a `watch` channel, which wakes its receivers in a random order.
    pub changed: Arc<Notify>,
}

#[derive(Default)]
pub struct Store {
    pub version: u64,
    collections: BTreeMap<String, Collection>,
}

impl Store {
    pub fn collection(&mut self, resource: &str) -> &mut Collection {
        self.collections.entry(resource.to_owned()).or_default()
    }

    pub fn get(&self, resource: &str, name: &str) -> Option<Object> {
        self.collections.get(resource)?.objects.get(name).cloned()
    }

    pub fn all(&self, resource: &str) -> Vec<Object> {
        self.collections.get(resource).into_iter().flat_map(|it| it.objects.values().cloned()).collect()
    }

    /// The objects as they are now, and as they were before each change since that version.
    pub fn all_since(&self, resource: &str, version: u64) -> Vec<Object> {
        let revisions = self.collections.get(resource).into_iter().flat_map(|it| &it.revisions);
        let earlier = revisions.filter(|it| it.version > version).filter_map(|it| it.old.clone());
        earlier.chain(self.all(resource)).collect()
    }

    /// The Pods with this `app` label that are not being deleted.
    pub fn pods_of(&self, app: &str) -> Vec<Object> {
        self.all("pods").into_iter().filter(|pod| label(pod, "app") == Some(app) && !is_deleted(pod)).collect()
    }

    pub fn has_policies(&self) -> bool {
        !self.all("managedlifecycles").is_empty()
    }

    /// Fills in what an API server would. A write that changes nothing makes no revision.
    pub fn put(&mut self, resource: &str, name: &str, new: Option<Value>) -> Option<Revision> {
        let (old, version) = (self.get(resource, name), self.version + 1);
        if old.as_deref() == new.as_ref() {
            return None;
        }
        self.version = version;
        let new = new.map(|mut new| {
            let generation = old.as_ref().and_then(|old| old["metadata"]["generation"].as_u64()).unwrap_or(0);
            let is_new_spec = old.as_ref().is_none_or(|old| old["spec"] != new["spec"]);
            let metadata = &mut new["metadata"];
            metadata["resourceVersion"] = version.to_string().into();
            metadata["generation"] = (generation + u64::from(is_new_spec)).into();
            if old.is_none() {
                metadata["uid"] = format!("00000000-0000-4000-8000-{version:012x}").into();
                metadata["creationTimestamp"] = now();
                if !["namespaces", "mutatingwebhookconfigurations", BINDINGS].contains(&resource) {
                    metadata["namespace"] = NAMESPACE.into();
                }
            }
            Arc::new(new)
        });
        let collection = self.collection(resource);
        match &new {
            Some(new) => collection.objects.insert(name.to_owned(), new.clone()),
            None => collection.objects.remove(name),
        };
        collection.revisions.push(Revision { version, old, new });
        collection.changed.notify_waiters();
        collection.revisions.last().cloned()
    }
}

pub fn now() -> Value {
    crate::runtime::clock::moment().to_string().into()
}

pub fn name(object: &Value) -> &str {
    pod::name(&object["metadata"])
}

pub fn label<'a>(object: &'a Value, key: &str) -> Option<&'a str> {
    object["metadata"]["labels"][key].as_str()
}

pub fn is_deleted(object: &Value) -> bool {
    !object["metadata"]["deletionTimestamp"].is_null()
}

pub fn is_true(object: &Value, condition: &str) -> bool {
    pod::items(&object["status"]["conditions"]).iter().any(|it| it["type"] == condition && it["status"] == "True")
}

pub fn is_ready(pod: &Value) -> bool {
    is_true(pod, "Ready") && !is_deleted(pod)
}

pub fn is_gated(pod: &Value) -> bool {
    !pod::items(&pod["spec"]["schedulingGates"]).is_empty()
}

pub fn is_controlled_by(object: &Value, owner: &Value) -> bool {
    let mut owners = pod::items(&object["metadata"]["ownerReferences"]).iter();
    owners.any(|it| it["controller"] == true && it["uid"] == owner["metadata"]["uid"])
}

/// The number after the colon in the first container's image.
pub fn release(pod: &Value) -> u32 {
    let image = pod["spec"]["containers"][0]["image"].as_str().unwrap();
    image.rsplit(':').next().unwrap().parse().unwrap()
}
