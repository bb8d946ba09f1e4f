//! Tells Kustomize's own files and its patches from manifests. A patch has only what it changes, so every rule would
//! misjudge it.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

use anyhow::Result;
use lifecycle_engine::k8s::pod::{self, items};
use serde_json::Value;

use super::source::Origin;
use crate::{
    manifest::{self, Kind},
    terminal,
};

const FILE_NAMES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];
const DIRECTIVES: [&str; 4] = ["$patch", "$retainKeys", "$setElementOrder/", "$deleteFromPrimitiveList/"];
pub const HOW_TO_CHECK: &str = "pipe the output of kubectl kustomize DIR to this command with -f -";

/// What kustomization files say of the files around them. All paths are canonical.
#[derive(Default)]
pub struct Kustomizations {
    searched: HashSet<PathBuf>,
    patches: HashSet<PathBuf>,
    resources: HashSet<PathBuf>,
    /// The kustomizations that name a Helm chart or a URL.
    fetching: HashSet<PathBuf>,
}

impl Kustomizations {
    /// Reads the kustomization in each folder above this file.
    pub fn search_above(&mut self, file: &Path) {
        for folder in file.ancestors().skip(1) {
            if !self.searched.insert(folder.to_owned()) {
                return;
            }
            let Some(path) = FILE_NAMES.iter().map(|name| folder.join(name)).find(|it| it.is_file()) else { continue };
            let kustomization = read(&path).unwrap_or_else(|error| {
                terminal::warn(&format!("{error:#}; so the patches that it lists may be taken for manifests"));
                Value::Null
            });
            self.fetching.extend(fetches(&kustomization).then_some(path));
            let files = |key: &str| {
                let names = items(&kustomization[key]).iter().filter_map(|it| it.as_str().or(it["path"].as_str()));
                names.filter_map(|name| folder.join(name).canonicalize().ok())
            };
            self.patches.extend(["patches", "patchesStrategicMerge", "patchesJson6902"].into_iter().flat_map(files));
            self.resources.extend(files("resources"));
        }
    }

    pub fn is_fetching(&self, file: &Path) -> bool {
        self.fetching.contains(file)
    }

    pub fn lists_as_patch(&self, file: &Path) -> bool {
        self.patches.contains(file) && !self.lists_as_resource(file)
    }

    pub fn lists_as_resource(&self, file: &Path) -> bool {
        self.resources.contains(file)
    }
}

fn read(path: &Path) -> Result<Value> {
    let mut first = Value::Null;
    let mut keep = |value, _| {
        if first.is_null() {
            first = value;
        }
    };
    super::file::read_path(path, Origin::default(), &mut keep)?;
    Ok(first)
}

fn fetches(kustomization: &Value) -> bool {
    let is_remote = |name: &str| name.contains("://") || name.starts_with("git@") || name.starts_with("github.com/");
    let mut resources = ["resources", "bases"].into_iter().flat_map(|key| items(&kustomization[key]));
    !items(&kustomization["helmCharts"]).is_empty() || resources.any(|it| it.as_str().is_some_and(is_remote))
}

pub fn is_own_file(path: &Path) -> bool {
    FILE_NAMES.iter().any(|name| path.ends_with(name))
}

/// A Kustomization or a Component. Flux's Kustomization is in another group, and is an object like any other.
pub fn is_own_object(document: &Value) -> bool {
    document["apiVersion"].as_str().is_some_and(|version| manifest::group(version) == "kustomize.config.k8s.io")
}

/// What Kustomize and kpt give a function, and expect back.
pub fn is_resource_list(document: &Value) -> bool {
    document["kind"] == "ResourceList"
        && document["apiVersion"].as_str().is_some_and(|version| manifest::group(version) == "config.kubernetes.io")
}

/// A list of JSON 6902 operations.
pub fn is_json_patch(document: &Value) -> bool {
    let operations = items(document);
    !operations.is_empty() && operations.iter().all(|it| it["op"].is_string() && it["path"].is_string())
}

/// Whether it has a key that only a strategic merge patch can have.
pub fn has_directive(value: &Value) -> bool {
    match value {
        Value::Object(fields) => {
            let is_directive = |key: &str| key.starts_with('$') && DIRECTIVES.iter().any(|it| key.starts_with(it));
            fields.iter().any(|(key, value)| is_directive(key) || has_directive(value))
        }
        Value::Array(items) => items.iter().any(has_directive),
        _ => false,
    }
}

/// Whether the workload lacks something that every complete one of its kind has.
pub fn is_partial(kind: &Kind, object: &Value) -> bool {
    let (spec, template) = (&object["spec"], kind.template(object));
    let has_image = pod::containers(template).iter().any(|container| !container["image"].is_null());
    let has_labels = !template["metadata"]["labels"].is_null();
    match kind.name {
        "Pod" => false,
        "CronJob" => !has_image || spec["schedule"].is_null(),
        // Its triggers can supply the images.
        "DeploymentConfig" if !spec["triggers"].is_null() => !has_labels,
        _ if kind.needs_pod_labels() => !has_image || !has_labels,
        _ => !has_image,
    }
}
