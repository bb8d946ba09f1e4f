//! What tells one run of a migration from another. The hashes are stored, so their methods must never change.

use serde_json::{Map, Value, json};

use super::{
    edit,
    settings::Settings,
    steps::{self, Unusable},
};
use crate::{
    api::InitStep,
    base::{digest, names},
    k8s::{image, pod},
};

const RESTARTED_AT: &str = "kubectl.kubernetes.io/restartedAt";

/// A step as it would run for one Pod template.
#[derive(Clone, Debug)]
pub struct StepRevision {
    pub container: Value,
    /// A hash of the step's image, command, args and environment.
    pub revision: String,
    /// A hash of the volumes that the step mounts. Scripts often come in a ConfigMap whose name changes with them.
    /// `None` where it mounts nothing that could hold any.
    pub volumes: Option<String>,
    /// Whether the same image name can bring other code.
    pub image_can_move: bool,
    /// Whether it reads a ConfigMap or Secret, whose contents the operator cannot see.
    pub reads_config: bool,
    /// The template's annotations, if it reads one. Helm charts put a checksum of the contents there.
    annotations: Map<String, Value>,
}

impl StepRevision {
    pub fn of(template: &Value, step: &InitStep, settings: &Settings) -> Result<Self, Unusable> {
        let container = steps::container(template, step, settings)?;
        let mut sources = mounted_sources(template, &container);
        let (mut image_can_move, mut reads_config) = (image::can_move(&container), reads_config(&container, &sources));
        // The Pod's own init containers may copy scripts into a volume that the step reads.
        let is_shared =
            |mount: &Value| edit::position(pod::items(&container["volumeMounts"]), pod::name(mount)).is_some();
        for writer in pod::init_containers(template).iter().filter(|it| !pod::is_sidecar(it)) {
            if pod::items(&writer["volumeMounts"]).iter().any(|mount| is_shared(mount) && mount["readOnly"] != true) {
                let (program, own) =
                    (edit::pick(writer, &["image", "command", "args"]), mounted_sources(template, writer));
                image_can_move |= image::can_move(writer);
                reads_config |= self::reads_config(writer, &own);
                sources.insert(pod::name(writer).to_owned(), json!([program, own]));
            }
        }
        let mut annotations = template["metadata"]["annotations"].as_object().cloned().unwrap_or_default();
        annotations.retain(|key, _| reads_config && key != RESTARTED_AT && !key.starts_with(names::GROUP));
        Ok(Self {
            revision: digest::of_json(edit::pick(&container, &["image", "command", "args", "env", "envFrom"])),
            volumes: (!sources.is_empty()).then(|| digest::of_json(sources.into())),
            container,
            image_can_move,
            reads_config,
            annotations,
        })
    }

    pub fn image(&self) -> &str {
        self.container["image"].as_str().unwrap_or_default()
    }

    /// A hash of the signs that its contents may have changed under the same names, if there are any. `holder` is the UID
    /// of the ReplicaSet or ControllerRevision that has the template.
    pub fn contents(&self, holder: &str) -> Option<String> {
        if self.image_can_move {
            Some(digest::of_text(holder))
        } else {
            (!self.annotations.is_empty()).then(|| digest::of_json(self.annotations.clone().into()))
        }
    }
}

/// The source of each volume that has contents of its own, by the hash of where it is mounted.
fn mounted_sources(template: &Value, container: &Value) -> Map<String, Value> {
    let volumes = pod::items(&template["spec"]["volumes"]);
    let sources = pod::items(&container["volumeMounts"]).iter().filter_map(|mount| {
        let mut source = volumes[edit::position(volumes, pod::name(mount))?].clone();
        edit::remove(&mut source, "name");
        let starts_empty = ["emptyDir", "ephemeral", "downwardAPI"].iter().any(|kind| source.get(kind).is_some());
        let place = edit::pick(mount, &["mountPath", "subPath", "subPathExpr"]);
        (!starts_empty).then(|| (digest::of_json(place), source))
    });
    sources.collect()
}

fn reads_config(container: &Value, mounted: &Map<String, Value>) -> bool {
    let has_any = |value: &Value, keys: &[&str]| keys.iter().any(|key| value.get(key).is_some());
    let volumes =
        mounted.values().flat_map(|source| pod::items(&source["projected"]["sources"]).iter().chain([source]));
    !pod::items(&container["envFrom"]).is_empty()
        || pod::items(&container["env"])
            .iter()
            .any(|it| has_any(&it["valueFrom"], &["configMapKeyRef", "secretKeyRef"]))
        || volumes.into_iter().any(|source| has_any(source, &["configMap", "secret", "csi"]))
}
