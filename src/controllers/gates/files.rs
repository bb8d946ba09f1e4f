//! Writes a workload's record: first its `MigrationRecord`, and then the copy in its report.

use anyhow::bail;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::{Api, ResourceExt};
use lifecycle_engine::{
    api::record::{MigrationRecord, RecordSpec, Runs},
    k8s::workload::Workload,
};
use serde_json::{Value, json};

use super::record::{RecordObject, Report, StoredRecord};
use crate::{
    cluster::{WorkloadKey, report},
    controllers::context::Context,
    runtime::{
        events::Notice,
        write::{Subject, Write},
        writer::WriteError,
    },
};

/// A record as it was read, and as it should be.
#[derive(Clone, Debug)]
pub struct RecordFile {
    pub owner: OwnerReference,
    /// The policies that the record is deleted with.
    pub keepers: Vec<OwnerReference>,
    pub object: Option<RecordObject>,
    pub report: Option<Report>,
    /// What the two copies have together.
    pub stored: StoredRecord,
    pub runs: Runs,
    /// Events for the workload, once `runs` is written.
    pub notices: Vec<Notice>,
}

impl RecordFile {
    fn lists(&self) -> serde_json::Map<String, Value> {
        let mut next = self.stored.clone();
        next.edit(|record| record.runs.clone_from(&self.runs));
        next.shared()
    }

    /// `None` if the `MigrationRecord` is as it should be. An empty one is created only if `is_needed`.
    pub fn write(&self, namespace: &str, is_needed: bool) -> Option<Write> {
        let OwnerReference { kind, name, uid, .. } = self.owner.clone();
        let own_name = Workload::new(&kind, &name).report_name();
        let mut record = json!(MigrationRecord::new(&own_name, RecordSpec { kind, name, uid, runs: Runs::default() }));
        let lists = self.lists();
        let is_empty = lists.values().all(|list| *list == json!([]));
        let has = |object: &RecordObject| {
            lists.iter().all(|(field, list)| object.spec.0[field] == *list)
                && object.spec.0["uid"] == self.owner.uid.as_str()
                && (self.keepers.is_empty() || object.owner_references() == self.keepers)
        };
        // One that has gone with its policies comes back only for something new.
        let is_retired = self.keepers.is_empty() && self.runs == self.stored.runs();
        if self.object.as_ref().map_or((is_empty || is_retired) && !is_needed, has) {
            return None;
        }
        record["spec"].as_object_mut()?.extend(lists);
        // A Job can end after its policy has been deleted.
        let owners = if self.keepers.is_empty() { std::slice::from_ref(&self.owner) } else { &self.keepers };
        record["metadata"]["ownerReferences"] = json!(owners);
        Some(match &self.object {
            Some(object) => Subject::of(object).merge(record),
            None => Write::create::<MigrationRecord>(namespace, record),
        })
    }

    /// The merge patch for a report's status, if its copy differs.
    fn copy_for(&self, report: Option<&Report>) -> Option<Value> {
        let (mut lists, copy) = (self.lists(), report.map(Report::gates).unwrap_or_default());
        lists.retain(|field, list| copy.0[field] != *list && !(copy.0[field].is_null() && *list == json!([])));
        (!lists.is_empty()).then(|| json!({"gates": lists}))
    }
}

pub struct Files<'a> {
    pub context: &'a Context,
    pub namespace: &'a str,
}

impl Files<'_> {
    fn reports(&self) -> Api<Report> {
        self.context.api(self.namespace)
    }

    pub async fn save(&self, file: &mut RecordFile, is_needed: bool) -> Result<(), WriteError> {
        if let Some(write) = file.write(self.namespace, is_needed) {
            file.object = Some(self.context.writer.write(&write).await?.decode().map_err(kube::Error::SerdeError)?);
        }
        Ok(())
    }

    pub async fn copy_to_report(&self, file: &RecordFile) -> anyhow::Result<()> {
        if file.copy_for(file.report.as_ref()).is_some() {
            self.patch_status(self.report_of(&file.owner).await?, |report| file.copy_for(Some(report))).await?;
        }
        Ok(())
    }

    /// The workload's report, which is created if there is none yet.
    async fn report_of(&self, owner: &OwnerReference) -> anyhow::Result<Report> {
        let workload = Workload::new(&owner.kind, &owner.name);
        let (name, writer) = (workload.report_name(), &self.context.writer);
        let key = WorkloadKey { namespace: self.namespace.to_owned(), workload };
        let stored = match self.reports().get_opt(&name).await? {
            Some(stored) => stored,
            None => match writer.write(&report::create(&key, owner.clone())).await {
                Err(WriteError::Outdated) => self.reports().get(&name).await?,
                created => created?.decode()?,
            },
        };
        match stored.owner_references().iter().find(|it| it.kind == owner.kind) {
            Some(own) if own.uid == owner.uid => Ok(stored),
            // The garbage collector is about to delete it.
            Some(_) => bail!("the report {name} still belongs to an earlier {}", owner.kind),
            // Its record is still true, whatever happened to its owner.
            None => Ok(writer.write(&report::adopt(&stored, owner)).await?.decode()?),
        }
    }

    /// `patch` gives the merge patch that a report's status needs, if it needs one.
    pub async fn patch_status(
        &self,
        mut report: Report,
        patch: impl Fn(&Report) -> Option<Value>,
    ) -> Result<(), WriteError> {
        let uid = report.uid();
        while let Some(status) = patch(&report).filter(|_| report.uid() == uid) {
            match self.context.writer.write(&Subject::of(&report).merge(json!({"status": status})).to("status")).await {
                // The rest of the status has another writer.
                Err(WriteError::Outdated) => report = self.reports().get(&report.name_any()).await?,
                result => return result.map(drop),
            }
        }
        Ok(())
    }
}
