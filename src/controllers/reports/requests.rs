//! The requests behind one workload's report. The gate controller writes `status.gates` of the same object, so every
//! write here is a merge patch that leaves that field alone.

use k8s_openapi::{api::core::v1::Pod, apimachinery::pkg::apis::meta::v1::OwnerReference};
use kube::{
    Api, ResourceExt,
    api::{ApiResource, DynamicObject, GroupVersionKind, ObjectMeta},
};
use lifecycle_engine::{
    admission,
    api::{LifecycleReport, report::ReportStatus},
    k8s::workload::owner,
};
use serde_json::{Value, json};

use super::{
    decide::{Draft, inspect::inspect, merge_patch},
    evictions,
};
use crate::{
    cluster::{WorkloadKey, raw::Raw, report},
    controllers::context::Context,
    runtime::{
        write::{Subject, Write},
        writer::{WriteError, unless_gone},
    },
};

/// The Pod controllers that the operator may read.
const READABLE: [(&str, &str); 4] =
    [("apps", "ReplicaSet"), ("apps", "StatefulSet"), ("apps", "DaemonSet"), ("batch", "Job")];

pub struct Requests<'a> {
    context: &'a Context,
    key: &'a WorkloadKey,
    api: Api<Raw<LifecycleReport>>,
    name: String,
}

pub enum Outcome {
    Written(Box<LifecycleReport>),
    /// The report that the draft was to update is gone.
    Deleted,
    /// There is no report, and nothing left to own one.
    NoWorkload,
}

/// A whole Pod, with what owns it.
struct SamplePod {
    pod: DynamicObject,
    /// The metadata of its controller, where that is of a kind that can be read.
    controller: Option<ObjectMeta>,
}

impl<'a> Requests<'a> {
    pub fn new(context: &'a Context, key: &'a WorkloadKey) -> Self {
        let api = context.api(&key.namespace);
        Self { context, key, api, name: key.workload.report_name() }
    }

    pub async fn write(&self, draft: &Draft) -> anyhow::Result<Outcome> {
        let sample = match &draft.newest_pod {
            Some(pod) if !draft.is_owned || draft.inspect.is_some() => self.sample(pod).await?,
            _ => None,
        };
        let owner = sample.as_ref().and_then(|sample| self.owner(sample));
        let mut version = draft.version.unwrap_or_default().to_string();
        if draft.version.is_none() {
            let Some(owner) = owner.clone() else { return Ok(Outcome::NoWorkload) };
            match self.send(&report::create(self.key, owner)).await {
                Ok(created) => version = created.resource_version().unwrap_or_default(),
                Err(WriteError::Gone) => return Ok(Outcome::NoWorkload),
                // The gates have created it.
                Err(WriteError::Outdated) => {}
                Err(error) => return Err(error.into()),
            }
        }
        let mut status = draft.status.clone();
        if let Some((sample, revision)) = sample.zip(draft.inspect.clone()) {
            self.inspect(&mut status, &sample, revision)?;
            evictions::inspect(self.context, self.key, &sample.pod, sample.controller.as_ref(), &mut status).await?;
        }
        Ok(match self.patch(&version, merge_patch(&status)).await? {
            Some(report) => Outcome::Written(Box::new(self.owned(report, owner).await?)),
            None if draft.version.is_some() => Outcome::Deleted,
            None => anyhow::bail!("the report was deleted as soon as it was created"),
        })
    }

    /// Deletes the report, or only empties it if it records migrations, which must not run again.
    pub async fn retire(&self) -> anyhow::Result<()> {
        let Some(report) = self.api.get_opt(&self.name).await? else { return Ok(()) };
        if let Some(status) = report.status.as_object().filter(|status| status.contains_key("gates")) {
            let ours = status.iter().filter(|(field, _)| *field != "gates");
            let emptied = json!({"status": ours.map(|(field, _)| (field, Value::Null)).collect::<Value>()});
            self.context.writer.write_unless_gone(&Subject::of(&report).merge(emptied).to("status")).await?;
        } else {
            self.context.writer.write_unless_gone(&Subject::of(&report).delete()).await?;
        }
        Ok(())
    }

    /// The report, with this owner unless the workload or that owner has it already.
    async fn owned(
        &self,
        stored: LifecycleReport,
        owner: Option<OwnerReference>,
    ) -> Result<LifecycleReport, WriteError> {
        match owner {
            Some(owner) if !stored.is_owned_by_workload() && !stored.owner_references().contains(&owner) => {
                self.send(&report::adopt(&stored, &owner)).await
            }
            _ => Ok(stored),
        }
    }

    /// The version keeps a late write of an earlier leader from replacing ours. Other writers change other fields, so
    /// after a conflict the same patch is still right.
    async fn patch(&self, version: &str, patch: Value) -> Result<Option<LifecycleReport>, WriteError> {
        let known = Subject::version::<LifecycleReport>(&self.key.namespace, &self.name, version);
        let mut result = Err(WriteError::Outdated);
        // To the API server, the version 0 is no precondition.
        if version != "0" {
            result = self.send(&known.merge(patch.clone()).to("status")).await;
        }
        if matches!(result, Err(WriteError::Outdated)) {
            let Some(current) = self.api.get_opt(&self.name).await? else { return Ok(None) };
            result = self.send(&Subject::of(&current).merge(patch).to("status")).await;
        }
        unless_gone(result)
    }

    async fn send(&self, write: &Write) -> Result<LifecycleReport, WriteError> {
        let stored = self.context.writer.write(write).await?.decode::<Raw<LifecycleReport>>();
        Ok(stored.map_err(kube::Error::SerdeError)?.into())
    }

    /// None if the Pod or its controller is on its way out.
    async fn sample(&self, name: &str) -> kube::Result<Option<SamplePod>> {
        let api = |resource| {
            Api::<DynamicObject>::namespaced_with(self.context.client.clone(), &self.key.namespace, &resource)
        };
        let Some(pod) = api(ApiResource::erase::<Pod>(&())).get_opt(name).await? else { return Ok(None) };
        let readable = owner::creator(&pod.metadata).and_then(|owner| {
            let is_it =
                |(group, kind): &&(&str, &str)| owner.kind == *kind && owner.api_version == format!("{group}/v1");
            READABLE.iter().find(is_it).map(|(group, kind)| (owner, GroupVersionKind::gvk(group, "v1", kind)))
        });
        let Some((owner, kind)) = readable.filter(|(owner, _)| owner::is_object_name(&owner.name)) else {
            return Ok(Some(SamplePod { pod, controller: None }));
        };
        let controller =
            api(ApiResource::from_gvk(&kind)).get_metadata_opt(&owner.name).await?.map(|found| found.metadata);
        let controller =
            controller.filter(|found| found.uid.as_ref() == Some(&owner.uid) && found.deletion_timestamp.is_none());
        Ok(controller.map(|controller| SamplePod { pod, controller: Some(controller) }))
    }

    /// The workload, if it does own the Pod's controller; or else that controller, or the bare Pod.
    fn owner(&self, sample: &SamplePod) -> Option<OwnerReference> {
        let workload = &self.key.workload;
        let parent = sample.controller.as_ref().and_then(owner::controller);
        let parent = parent.filter(|parent| parent.kind == workload.kind && parent.name == workload.name);
        Some(match parent.or(owner::controller(&sample.pod.metadata)) {
            // Blocking the owner's deletion would need a right to its finalizers.
            Some(owner) => OwnerReference { controller: None, block_owner_deletion: None, ..owner.clone() },
            None => OwnerReference {
                api_version: "v1".to_owned(),
                kind: "Pod".to_owned(),
                name: sample.pod.name_any(),
                uid: sample.pod.uid()?,
                ..OwnerReference::default()
            },
        })
    }

    fn inspect(&self, status: &mut ReportStatus, sample: &SamplePod, revision: String) -> anyhow::Result<()> {
        let (caches, WorkloadKey { namespace, workload }) = (&self.context.caches, self.key);
        let context = admission::Context {
            policies: &caches.policies(),
            settings: &self.context.settings,
            namespace,
            namespace_labels: &caches.namespace_labels(namespace),
            kind: &workload.kind,
            learned: &caches.learned(namespace, workload),
            services: &caches.services_of(namespace, sample.pod.labels()),
            network_policies: &caches.network_policies_of(namespace, sample.pod.labels()),
        };
        Ok(inspect(
            status,
            json!(sample.pod),
            &json!({"metadata": sample.controller}),
            revision,
            context,
            caches.environment(namespace),
        )?)
    }
}
