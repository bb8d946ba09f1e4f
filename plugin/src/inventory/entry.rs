//! One object of the input.

use anyhow::Result;
use lifecycle_engine::k8s::{pod::Labels, workload::Workload};
use serde_json::Value;

use crate::{
    input::Source,
    manifest::{self, Kind},
};

pub struct Entry {
    /// A policy may come last, so every object must be held. As text it takes a tenth of the memory.
    pub(super) json: Box<str>,
    /// Absent for an object from the cluster.
    pub source: Option<Source>,
    pub pods: Option<Pods>,
}

/// What is known of a workload's Pods without reading it again.
pub struct Pods {
    pub kind: &'static Kind,
    pub namespace: String,
    pub workload: Workload,
    pub labels: Labels,
    pub replicas: Option<u64>,
    /// The object only holds the template. `workload` is the Rollout that refers to it.
    pub(super) is_referenced: bool,
}

impl Pods {
    /// The workload under the kind and name that its manifest has.
    pub fn as_written(&self, object: &Value) -> Workload {
        if self.is_referenced { self.workload.clone() } else { Workload::new(self.kind.name, manifest::name(object)) }
    }
}

impl Entry {
    pub fn object(&self) -> Result<Value> {
        Ok(serde_json::from_str(&self.json)?)
    }
}
