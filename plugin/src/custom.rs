//! Custom resources that have a Pod template, such as Argo's Rollout.

use std::{
    collections::BTreeMap,
    sync::{Mutex, PoisonError},
};

use lifecycle_engine::pod;
use serde_json::Value;

use crate::manifest::{self, Kind, TEMPLATE};

/// A custom kind whose controller is known.
struct Known {
    group: &'static str,
    name: &'static str,
    template: &'static str,
    /// The kind that admission finds from a Pod's owner, which is what a policy's `kinds` must name.
    seen_as: &'static str,
}

const fn known(group: &'static str, name: &'static str, seen_as: &'static str) -> Known {
    Known { group, name, template: TEMPLATE, seen_as }
}

static KNOWN: [Known; 7] = [
    known("argoproj.io", "Rollout", "Rollout"),
    known("apps.openshift.io", "DeploymentConfig", "ReplicationController"),
    known("", "DeploymentConfig", "ReplicationController"),
    known("apps.kruise.io", "CloneSet", "CloneSet"),
    known("apps.kruise.io", "StatefulSet", "StatefulSet"),
    known("apps.kruise.io", "DaemonSet", "DaemonSet"),
    Known { template: "/spec/jobTargetRef/template", ..known("keda.sh", "ScaledJob", "Job") },
];

fn find(api_version: &str, name: &str) -> Option<&'static Known> {
    KNOWN.iter().find(|known| known.name == name && known.group == manifest::group(api_version))
}

/// The kind of an object that is not a built-in workload, if it has a Pod template.
pub fn kind_of(object: &Value) -> Option<&'static Kind> {
    // A kind is kept for the rest of the run, as the built-in ones are.
    static MET: Mutex<BTreeMap<(String, String), &'static Kind>> = Mutex::new(BTreeMap::new());
    let (api_version, name) = (object["apiVersion"].as_str()?, object["kind"].as_str()?);
    let known = find(api_version, name);
    let template = known.map_or(TEMPLATE, |known| known.template);
    object.pointer(template).filter(|template| known.is_some() || !pod::containers(template).is_empty())?;
    let mut met = MET.lock().unwrap_or_else(PoisonError::into_inner);
    Some(*met.entry((api_version.to_owned(), name.to_owned())).or_insert_with(|| {
        let (api_version, name) = (api_version.to_owned().leak(), name.to_owned().leak());
        Box::leak(Box::new(Kind { name, api_version, plural: "", short: "", template }))
    }))
}

pub fn is_known(kind: &Kind) -> bool {
    find(kind.api_version, kind.name).is_some()
}

/// An unknown controller is taken to own its Pods directly.
pub fn seen_as(kind: &Kind) -> &'static str {
    find(kind.api_version, kind.name).map_or(kind.name, |known| known.seen_as)
}

/// Knative replaces the probes and hooks in its template, and drains each Pod through a proxy of its own.
pub fn rewrites_its_template(kind: &Kind) -> bool {
    manifest::group(kind.api_version) == "serving.knative.dev"
}

/// The kind and name of the workload whose Pod template this Rollout uses in place of its own.
pub fn workload_ref(object: &Value) -> Option<(&str, &str)> {
    let reference = &object["spec"]["workloadRef"];
    let is_rollout = object["kind"] == "Rollout" && pod::containers(&object["spec"]["template"]).is_empty();
    reference["kind"].as_str().zip(reference["name"].as_str()).filter(|_| is_rollout)
}
