//! Reads and writes `status.gates` of reports. Reads are live: a cached record could start a migration twice.

use anyhow::{bail, ensure};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::{
    Api, Client, Resource, ResourceExt,
    api::{ListParams, ObjectMeta, Patch, PatchParams},
};
use lifecycle_engine::{
    api::{LifecycleReport, record::GateRecord},
    workload::Workload,
};
use serde::Deserialize;
use serde_json::json;

use crate::shared::report;

/// The parts of a report that gates use.
#[derive(Clone, Debug, Deserialize, Resource)]
#[resource(inherit = LifecycleReport)]
pub struct Report {
    metadata: ObjectMeta,
    #[serde(default)]
    pub status: Status,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Status {
    pub policies: Vec<String>,
    pub gates: GateRecord,
}

pub struct Records {
    reports: Api<Report>,
    whole: Api<LifecycleReport>,
}

impl Records {
    pub fn new(client: &Client, namespace: &str) -> Self {
        Self { reports: Api::namespaced(client.clone(), namespace), whole: Api::namespaced(client.clone(), namespace) }
    }

    pub async fn list(&self) -> kube::Result<Vec<Report>> {
        Ok(self.reports.list(&ListParams::default()).await?.items)
    }

    /// The Deployment's report, made if there is none yet.
    pub async fn of(&self, deployment: &OwnerReference) -> anyhow::Result<Report> {
        let workload = Workload::new(&deployment.kind, &deployment.name);
        let name = workload.report_name();
        let stored = if let Some(stored) = self.reports.get_opt(&name).await? {
            stored
        } else {
            let exists = report::create(&self.whole, &workload, deployment.clone()).await?;
            ensure!(exists, "the report {name} can't be created, since its namespace is being deleted");
            self.reports.get(&name).await?
        };
        match stored.owner_references().iter().find(|owner| owner.kind == deployment.kind) {
            Some(owner) if owner.uid == deployment.uid => Ok(stored),
            // The garbage collector is about to delete it.
            Some(_) => bail!("the report {name} is still that of an earlier Deployment"),
            // Its record still holds, whatever became of its owner.
            None => Ok(report::adopt(&self.reports, &stored, deployment).await?),
        }
    }

    /// Edits a report's record, and says whether that changed it.
    pub async fn edit(&self, mut report: Report, edit: impl Fn(&mut GateRecord)) -> kube::Result<bool> {
        let name = report.name_any();
        loop {
            let mut gates = report.status.gates.clone();
            edit(&mut gates);
            if gates == report.status.gates {
                return Ok(false);
            }
            let patch =
                json!({"metadata": {"resourceVersion": report.metadata.resource_version}, "status": {"gates": gates}});
            match self.reports.patch_status(&name, &PatchParams::default(), &Patch::Merge(patch)).await {
                // The observer writes the rest of the status.
                Err(kube::Error::Api(status)) if status.is_conflict() => report = self.reports.get(&name).await?,
                result => return result.map(|_| true),
            }
        }
    }
}
