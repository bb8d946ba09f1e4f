//! One change to the cluster, as a value. None can be built without a precondition.

use std::hash::{DefaultHasher, Hash, Hasher};

use hyper::Request;
use k8s_openapi::api::core::v1::Pod;
use kube::{
    Resource,
    api::{DeleteParams, Patch, PatchParams, PostParams, Preconditions},
};
use lifecycle_engine::base::names;
use serde_json::{Value, json};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Precondition {
    /// The object has not changed since it was read.
    Version(String),
    /// It is the same object. Only for a write that is right whatever has become of it.
    Uid(String),
    /// There is no object of this name.
    Absent,
}

/// The object that a write is decided on.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Subject {
    collection: String,
    name: String,
    precondition: Precondition,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Write {
    pub(super) subject: Subject,
    verb: Verb,
    subresource: Option<&'static str>,
    manager: &'static str,
}

#[derive(Clone, Debug, PartialEq)]
enum Verb {
    Post(Value),
    Patch(Patch<Value>),
    Delete,
}

/// Equal for requests with the same method, path and body.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Fingerprint(u64);

impl Fingerprint {
    pub fn of(request: &Request<Vec<u8>>) -> Self {
        let mut hasher = DefaultHasher::new();
        (request.method(), request.uri(), request.body()).hash(&mut hasher);
        Self(hasher.finish())
    }
}

impl Subject {
    fn new<K: Resource<DynamicType = ()>>(namespace: &str, name: &str, precondition: Precondition) -> Self {
        let collection = K::url_path(&(), Some(namespace).filter(|it| !it.is_empty()));
        Self { collection, name: name.to_owned(), precondition }
    }

    /// This version of the object.
    pub fn of<K: Resource<DynamicType = ()>>(object: &K) -> Self {
        let metadata = object.meta();
        let [namespace, name, version] = [&metadata.namespace, &metadata.name, &metadata.resource_version];
        let [namespace, name, version] = [namespace, name, version].map(|it| it.as_deref().unwrap_or_default());
        Self::version::<K>(namespace, name, version)
    }

    /// `namespace` is empty for a cluster-scoped object.
    pub fn version<K: Resource<DynamicType = ()>>(namespace: &str, name: &str, version: &str) -> Self {
        Self::new::<K>(namespace, name, Precondition::Version(version.to_owned()))
    }

    /// Any version of the object.
    pub fn uid<K: Resource<DynamicType = ()>>(namespace: &str, name: &str, uid: &str) -> Self {
        Self::new::<K>(namespace, name, Precondition::Uid(uid.to_owned()))
    }

    pub(super) fn read_version(&self) -> Option<&str> {
        if let Precondition::Version(version) = &self.precondition { Some(version) } else { None }
    }

    /// The field of the metadata that states the precondition.
    fn guard(&self) -> Option<(&'static str, &str)> {
        match &self.precondition {
            Precondition::Version(version) => Some(("resourceVersion", version)),
            Precondition::Uid(uid) => Some(("uid", uid)),
            Precondition::Absent => None,
        }
    }

    fn guarded(&self, mut patch: Value) -> Value {
        if let Some((field, value)) = self.guard() {
            patch["metadata"][field] = value.into();
        }
        patch
    }

    fn write(&self, verb: Verb) -> Write {
        Write { subject: self.clone(), verb, subresource: None, manager: names::MANAGER }
    }

    pub fn merge(&self, patch: Value) -> Write {
        self.write(Verb::Patch(Patch::Merge(self.guarded(patch))))
    }

    pub fn strategic_merge(&self, patch: Value) -> Write {
        self.write(Verb::Patch(Patch::Strategic(self.guarded(patch))))
    }

    pub fn json_patch(&self, mut operations: Vec<Value>) -> serde_json::Result<Write> {
        let guard = |(field, value)| json!({"op": "replace", "path": format!("/metadata/{field}"), "value": value});
        operations.extend(self.guard().map(guard));
        Ok(self.write(Verb::Patch(Patch::Json(serde_json::from_value(operations.into())?))))
    }

    pub fn delete(&self) -> Write {
        self.write(Verb::Delete)
    }
}

impl Write {
    /// The manifest's name must follow from what it is for, so that a repeated creation is refused.
    pub fn create<K: Resource<DynamicType = ()>>(namespace: &str, manifest: Value) -> Self {
        let name = manifest["metadata"]["name"].as_str().unwrap_or_default();
        Subject::new::<K>(namespace, name, Precondition::Absent).write(Verb::Post(manifest))
    }

    /// Names no version: the API server takes a disruption from the Pod's budget before it would find a conflict.
    pub fn evict(namespace: &str, name: &str, uid: &str, grace_seconds: Option<u32>) -> Self {
        let eviction = json!({
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": {"name": name},
            "deleteOptions": {"preconditions": {"uid": uid}, "gracePeriodSeconds": grace_seconds},
        });
        Subject::uid::<Pod>(namespace, name, uid).write(Verb::Post(eviction)).to("eviction")
    }

    #[must_use]
    pub fn to(self, subresource: &'static str) -> Self {
        Self { subresource: Some(subresource), ..self }
    }

    /// Names another field manager than the usual one.
    #[must_use]
    pub fn by(self, manager: &'static str) -> Self {
        Self { manager, ..self }
    }

    pub fn name(&self) -> &str {
        &self.subject.name
    }

    #[cfg(test)]
    pub fn body(&self) -> Option<&Value> {
        if let Verb::Post(body) | Verb::Patch(Patch::Merge(body)) = &self.verb { Some(body) } else { None }
    }

    pub(super) fn request(&self) -> kube::Result<Request<Vec<u8>>> {
        let Subject { collection, name, precondition } = &self.subject;
        let (collection, field_manager) = (kube::core::Request::new(collection), Some(self.manager.to_owned()));
        let post = PostParams { field_manager: field_manager.clone(), ..PostParams::default() };
        let params = PatchParams { field_manager, ..PatchParams::default() };
        let request = match (&self.verb, self.subresource) {
            (Verb::Post(body), None) => collection.create(&post, body.to_string().into()),
            (Verb::Post(body), Some(part)) => collection.create_subresource(part, name, &post, body.to_string().into()),
            (Verb::Patch(patch), None) => collection.patch(name, &params, patch),
            (Verb::Patch(patch), Some(part)) => collection.patch_subresource(part, name, &params, patch),
            (Verb::Delete, _) => {
                let uid = if let Precondition::Uid(uid) = precondition { Some(uid.clone()) } else { None };
                let unchanged = Preconditions { uid, resource_version: self.subject.read_version().map(str::to_owned) };
                collection.delete(name, &DeleteParams::default().preconditions(unchanged))
            }
        };
        request.map_err(kube::Error::BuildRequest)
    }
}
