//! An API server without faults.

use std::sync::Arc;

use lifecycle_engine::base::names;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::{
    busy,
    patch::{Selector, strategic_merge},
    promises,
    store::{Object, is_ready, label, name, now},
    workloads,
    world::World,
};

#[derive(Clone, Default)]
pub struct Call {
    pub replica: String,
    /// Whether it is made under the Lease.
    pub is_leaders: bool,
    pub method: hyper::Method,
    pub resource: String,
    pub name: Option<String>,
    pub subresource: Option<String>,
    pub selector: Selector,
    /// For a watch, the version that it starts after.
    pub watch_from: Option<u64>,
    pub content_type: String,
    pub body: Value,
    /// The store's version when it was sent.
    pub sent_at: u64,
}

/// An error has its status code and reason.
pub type Answer = Result<Object, (u16, &'static str)>;

const NOT_FOUND: (u16, &str) = (404, "NotFound");
const CONFLICT: (u16, &str) = (409, "Conflict");

impl Call {
    pub fn parse(head: &hyper::http::request::Parts, body: &[u8]) -> Self {
        let query = |key| {
            let mut pairs = form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes());
            pairs.find(|(it, _)| it == key).map(|(_, value)| value.into_owned())
        };
        let segments: Vec<_> = head.uri.path().split('/').collect();
        let (group, path) = match segments.as_slice() {
            ["", "apis", group, _, path @ ..] => (*group, path),
            ["", "api", _, path @ ..] | [_, path @ ..] => ("", path),
            [] => unreachable!(),
        };
        let path = if let ["namespaces", _, inside @ ..] = path
            && !inside.is_empty()
        {
            inside
        } else {
            path
        };
        Self {
            method: head.method.clone(),
            resource: if group == "events.k8s.io" { "own-events" } else { path[0] }.to_owned(),
            name: path.get(1).map(ToString::to_string),
            subresource: path.get(2).map(ToString::to_string),
            selector: Selector {
                labels: query("labelSelector").unwrap_or_default(),
                fields: query("fieldSelector").unwrap_or_default(),
            },
            watch_from: query("watch").and_then(|_| query("resourceVersion")?.parse().ok()),
            content_type: head.headers.get("content-type").map_or("", |it| it.to_str().unwrap()).to_owned(),
            body: serde_json::from_slice(body).unwrap_or_default(),
            ..Self::default()
        }
    }

    pub fn is_write(&self) -> bool {
        self.method != hyper::Method::GET
    }
}

impl std::fmt::Display for Call {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (name, part) =
            (self.name.as_deref().unwrap_or(name(&self.body)), self.subresource.as_deref().unwrap_or(""));
        write!(f, "{} {} {}/{name} {part}", self.replica, self.method, self.resource)
    }
}

pub fn answer(world: &mut World, call: &Call) -> Answer {
    let (resource, store) = (call.resource.as_str(), &world.store);
    match (call.is_write(), &call.name) {
        _ if resource == "version" => {
            let empty = ["buildDate", "compiler", "gitCommit", "gitTreeState", "gitVersion", "goVersion", "platform"];
            Ok(Arc::new(empty.into_iter().map(|it| (it, "")).chain([("major", "1"), ("minor", "34")]).collect()))
        }
        (false, Some(name)) => store.get(resource, name).ok_or(NOT_FOUND),
        (false, None) => {
            let mut list = json!({"metadata": {"resourceVersion": store.version.to_string()}});
            list["items"] = store
                .all(resource)
                .into_iter()
                .filter(|it| call.selector.selects(it))
                .map(Arc::unwrap_or_clone)
                .collect();
            Ok(Arc::new(list))
        }
        (true, _) => write(world, call),
    }
}

fn write(world: &mut World, call: &Call) -> Answer {
    let (resource, name) = (call.resource.as_str(), call.name.as_deref().unwrap_or(name(&call.body)));
    if resource != "leases" {
        world.last_write = Instant::now();
    }
    let is_creation = call.name.is_none() || call.content_type.contains("apply-patch");
    let new = match world.store.get(resource, name) {
        Some(_) if is_creation => return Err((409, "AlreadyExists")),
        None if is_creation && resource == "pods" => Some(workloads::admitted(&world.store, call.body.clone())),
        None if is_creation => Some(call.body.clone()),
        None => return Err(NOT_FOUND),
        Some(old) => changed(world, call, &old)?,
    };
    let revision = world.put(&call.replica, resource, name, new);
    if let Some(revision) = &revision {
        let kept = promises::after_write(world, call, revision);
        world.check(kept);
    }
    Ok(world.store.get(resource, name).or(revision.and_then(|it| it.old)).unwrap())
}

/// The object after the write, or `None` if that deletes it.
fn changed(world: &mut World, call: &Call, old: &Value) -> Result<Option<Value>, (u16, &'static str)> {
    let (mut new, body) = (old.clone(), &call.body);
    let is_deletion = call.method == hyper::Method::DELETE || call.subresource.as_deref() == Some("eviction");
    match call.content_type.as_str() {
        _ if is_deletion => {
            json_patch::merge(
                &mut new["metadata"],
                body.get("deleteOptions").unwrap_or(body).get("preconditions").unwrap_or(&json!({})),
            );
        }
        "application/merge-patch+json" => json_patch::merge(&mut new, body),
        "application/strategic-merge-patch+json" => strategic_merge(&mut new, body),
        "application/json-patch+json" => {
            let operations: json_patch::Patch = serde_json::from_value(body.clone()).unwrap();
            json_patch::patch(&mut new, &operations).map_err(|_| (422, "Invalid"))?;
        }
        _ => new = body.clone(),
    }
    if ["uid", "resourceVersion"].iter().any(|field| new["metadata"][field] != old["metadata"][field]) {
        return Err(CONFLICT);
    }
    if call.subresource.as_deref() == Some("eviction") && !may_evict(world, old) {
        world.truth.refused_evictions.push((call.name.clone(), Instant::now()));
        return Err((429, "TooManyRequests"));
    }
    if is_deletion && call.resource == "pods" && new["metadata"]["deletionTimestamp"].is_null() {
        new["metadata"]["deletionTimestamp"] = now();
    }
    Ok((!is_deletion || call.resource == "pods").then_some(new))
}

/// As the webhook for evictions and a disruption budget judge it.
pub fn may_evict(world: &World, pod: &Value) -> bool {
    let is_blocked = world.truth.budget_blocks_until.is_some_and(|until| Instant::now() < until);
    !is_ready(pod) || (!is_blocked && !busy::is_held(world, pod) && label(pod, names::EVICTION) != Some("Replacing"))
}
