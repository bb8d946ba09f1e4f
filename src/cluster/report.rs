//! Creating and adopting a workload's report, which the gates and the reports both may be the first to need.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::{Resource, api::ObjectMeta};
use lifecycle_engine::api::{LifecycleReport, report::ReportSpec};
use serde_json::json;

use super::{
    keys::{Uid, WorkloadKey},
    raw::Raw,
};
use crate::runtime::write::{Subject, Write};

#[derive(Clone, Debug)]
pub struct ReportVersion {
    pub key: WorkloadKey,
    pub uid: Uid,
    pub version: u64,
    /// Whether it has the part of the status that follows from Pods.
    pub has_state: bool,
}

/// The versions of one kind of object are rising numbers. This is 0, which no object has, for any other text.
pub fn version_number(metadata: &ObjectMeta) -> u64 {
    metadata.resource_version.as_ref().and_then(|version| version.parse().ok()).unwrap_or(0)
}

impl From<Raw<Self>> for LifecycleReport {
    fn from(stored: Raw<Self>) -> Self {
        Self::read(stored.metadata, &stored.spec, stored.status).0
    }
}

pub fn create(WorkloadKey { namespace, workload }: &WorkloadKey, owner: OwnerReference) -> Write {
    let spec = ReportSpec { kind: workload.kind.clone(), name: workload.name.clone() };
    let mut report = LifecycleReport::new(&workload.report_name(), spec);
    report.metadata.owner_references = Some(vec![owner]);
    Write::create::<LifecycleReport>(namespace, json!(report))
}

/// Gives an owner to a report that was orphaned or restored from a backup.
pub fn adopt(report: &impl Resource<DynamicType = ()>, owner: &OwnerReference) -> Write {
    Subject::of(report).merge(json!({"metadata": {"ownerReferences": [owner]}}))
}
