//! The little that the gate controller keeps of Pods, EndpointSlices, Jobs, guards and workloads.

use std::{collections::HashMap, time::Duration};

use jiff::Timestamp;
use k8s_openapi::{api::core::v1::ObjectReference, apimachinery::pkg::apis::meta::v1::OwnerReference};
use kube::{Resource, ResourceExt, api::ObjectMeta};
use lifecycle_engine::{
    api::guard::{self, GuardSpec, MigrationGuard},
    base::names,
    k8s::{
        pod,
        workload::{
            self, Workload,
            owner::{self, controller},
        },
    },
    mutate,
    policy::{Member, Stamp, required_policies},
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::jobs::{DEADLINE_ANNOTATION, INTERRUPTED, MigrationJob, RECORDED_ANNOTATION};
use crate::{
    cluster::{
        Pod,
        objects::{ControllerRevision, Endpoint, EndpointSlice, Job},
        raw::Raw,
    },
    runtime::{
        events::Notice,
        write::{Subject, Write},
    },
};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct GatedPod {
    pub reference: ObjectReference,
    pub member: Member,
    pub stamp: Stamp,
    pub owner: Option<OwnerReference>,
    pub created: Timestamp,
    /// The names of its own containers.
    pub containers: Vec<String>,
    /// The init steps that run inside it.
    pub steps: Vec<String>,
    /// The migrations that it was gated for, as `POLICY:STEP`.
    pub awaits: Vec<String>,
    /// The hashes of the waits and steps that the webhook did not understand.
    pub not_understood: Vec<String>,
    /// It is a Job's, or is never restarted. So a failure of it is counted, where another Pod's would only be retried.
    pub runs_to_an_end: bool,
    pub is_early_hook: bool,
}

impl GatedPod {
    pub fn of(pod: &Pod) -> Option<Self> {
        let json = (!pod.is_deleted() && pod.spec_mentions(names::GATE)).then(|| pod.json())?;
        pod::items(&json["spec"]["schedulingGates"]).iter().find(|gate| pod::name(gate) == names::GATE)?;
        let list = |key| pod.annotation(key).iter().flat_map(|it| it.split(',')).map(str::to_owned).collect();
        let names = |are_steps| {
            let containers = pod::all_containers(&json).filter(|container| mutate::is_step(container) == are_steps);
            containers.map(|container| pod::name(container).to_owned()).collect()
        };
        Some(Self {
            reference: ObjectReference { resource_version: pod.resource_version(), ..pod.object_ref(&()) },
            stamp: Stamp::read(pod.annotation(names::POLICIES)),
            awaits: list(names::AWAITS),
            not_understood: list(names::NOT_UNDERSTOOD),
            runs_to_an_end: json["spec"]["restartPolicy"] == "Never"
                || controller(&pod.metadata).is_some_and(|owner| owner.kind == "Job"),
            is_early_hook: is_early_hook(&pod.metadata),
            owner: owner::creator(&pod.metadata).cloned(),
            created: pod.creation_timestamp()?.0,
            member: Member::of(&json),
            containers: names(false),
            steps: names(true),
        })
    }

    fn subject(&self) -> Subject {
        let [namespace, version] =
            [&self.reference.namespace, &self.reference.resource_version].map(|it| it.as_deref().unwrap_or_default());
        Subject::version::<Pod>(namespace, self.name(), version)
    }

    pub fn release(&self) -> Write {
        remove_gate(&self.subject())
    }

    /// A Pod with no node has no kubelet to do this. A failed Pod is never scheduled, and stays for its message to be read.
    pub fn fail(&self, why: &Notice) -> Write {
        let status = json!({"phase": "Failed", "reason": why.reason, "message": why.note});
        self.subject().merge(json!({"status": status})).to("status")
    }

    pub fn set_awaits(&self, awaits: &[String]) -> Write {
        self.subject().merge(json!({"metadata": {"annotations": {names::AWAITS: awaits.join(",")}}}))
    }

    pub fn name(&self) -> &str {
        self.reference.name.as_deref().unwrap_or_default()
    }

    pub fn age(&self, now: Timestamp) -> Duration {
        now.duration_since(self.created).try_into().unwrap_or_default()
    }

    pub fn template_hash(&self) -> Option<&str> {
        workload::template_hash(&self.member.labels)
    }

    pub fn workload(&self) -> Workload {
        match &self.owner {
            Some(owner) => Workload::of_controller(&owner.kind, &owner.name, &self.member.labels),
            None => Workload::new("Pod", self.name()),
        }
    }
}

fn is_early_hook(metadata: &ObjectMeta) -> bool {
    let annotation = |key: &str| metadata.annotations.as_ref()?.get(key).map(String::as_str);
    workload::is_early_hook(annotation(names::HELM_HOOK), annotation(names::ARGO_HOOK))
}

/// Removes our gate, and no other.
fn remove_gate(pod: &Subject) -> Write {
    pod.strategic_merge(json!({"spec": {"schedulingGates": [{"name": names::GATE, "$patch": "delete"}]}}))
}

/// What becomes of a gated Pod when the operator is uninstalled.
pub enum Leftover {
    Release(Write),
    /// With the Event that says how to go on.
    Keep(ObjectReference, Notice),
}

pub fn leftover(pod: &Pod) -> Option<Leftover> {
    let gated = GatedPod::of(pod)?;
    let what = match (gated.awaits.first(), required_policies(pod.labels()).first()) {
        (Some(step), _) => format!("waits for the migration {step}"),
        (_, Some(policy)) => format!("requires the policy {policy}"),
        _ => return Some(Leftover::Release(remove_gate(&Subject::uid::<Pod>(pod.namespace(), pod.name(), pod.uid())))),
    };
    let note = format!(
        "The operator has been uninstalled. The Pod stays gated, because it {what}. Install the operator again. Or, if \
         the schema is right for this Pod, delete the Pod: its replacement does not wait."
    );
    Some(Leftover::Keep(gated.reference, Notice::warning("MigrationRemoved", note)))
}

#[derive(Clone, Debug, PartialEq)]
pub struct Endpoints {
    pub service: String,
    pub ready: bool,
}

impl Endpoints {
    pub fn of(slice: &EndpointSlice) -> Option<Self> {
        // With `publishNotReadyAddresses`, every endpoint is `ready`. The API says to read an absent value as true.
        let is_ready = |Endpoint { conditions }: &Endpoint| {
            conditions.ready != Some(false) && conditions.serving != Some(false) && conditions.terminating != Some(true)
        };
        let ready = slice.endpoints.iter().flatten().any(is_ready);
        Some(Self { service: slice.labels().get("kubernetes.io/service-name")?.clone(), ready })
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum JobState {
    /// It has no Pod, and has had none.
    #[default]
    Pending,
    Running,
    /// Its Pod has been deleted, and the next one starts only when that one has stopped.
    Stopping,
    Complete,
    /// Complete or failed, but known to have been stopped. It is about to be deleted.
    Interrupted,
    Failed {
        reason: String,
    },
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct JobView {
    pub uid: String,
    pub state: JobState,
    /// Whether its outcome is in the record.
    pub is_recorded: bool,
    pub is_early_hook: bool,
    /// When its Pod must be on a node. Older versions gave the Job itself a deadline.
    pub start_by: Option<Timestamp>,
    pub completed: Option<Timestamp>,
    pub migration: Option<Box<MigrationJob>>,
}

impl JobView {
    pub fn of(job: &Job) -> Self {
        let status = &job.status;
        let condition = |kind| status.conditions.iter().flatten().find(|it| it.type_ == kind && it.status == "True");
        let has_pods = [status.active, status.succeeded, status.failed, status.terminating]
            .iter()
            .flatten()
            .any(|count| *count > 0);
        let recorded = job.annotations().get(RECORDED_ANNOTATION);
        let state = match (condition("Complete"), condition("Failed")) {
            (Some(_), _) | (_, Some(_)) if recorded.is_some_and(|it| it == INTERRUPTED) => JobState::Interrupted,
            (Some(_), _) => JobState::Complete,
            (_, Some(failed)) => JobState::Failed { reason: failed.reason.clone().unwrap_or_default() },
            _ if status.terminating > Some(0) && status.active.unwrap_or(0) == 0 => JobState::Stopping,
            _ if has_pods => JobState::Running,
            _ => JobState::Pending,
        };
        let deadline =
            job.annotations().get(DEADLINE_ANNOTATION).and_then(|it| it.parse().ok()).map(Duration::from_secs);
        Self {
            uid: job.uid().unwrap_or_default(),
            state,
            is_recorded: recorded.is_some(),
            is_early_hook: is_early_hook(&job.metadata),
            start_by: job.creation_timestamp().zip(deadline).and_then(|(created, it)| created.0.checked_add(it).ok()),
            completed: status.completion_time.as_ref().map(|time| time.0),
            migration: MigrationJob::read(&job.metadata).map(Box::new),
        }
    }

    pub fn is_complete(&self) -> bool {
        self.state == JobState::Complete
    }

    pub fn is_finished(&self) -> bool {
        matches!(self.state, JobState::Complete | JobState::Interrupted | JobState::Failed { .. })
    }
}

/// A namespace's `MigrationGuard`. The default stands for one that does not exist.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Guard {
    pub version: Option<String>,
    pub owners: Vec<OwnerReference>,
    pub spec: GuardSpec,
}

impl Guard {
    pub fn of(stored: &Raw<MigrationGuard>) -> Option<Self> {
        (stored.name_any() == guard::NAME).then(|| Self {
            version: stored.resource_version(),
            owners: stored.owner_references().to_vec(),
            spec: GuardSpec::deserialize(&stored.spec).unwrap_or_default(),
        })
    }

    /// The workloads that have a revision here, but not in the later guard.
    pub fn delisted_in(&self, later: &Self) -> Vec<Workload> {
        let kept: HashMap<_, _> = later.spec.workloads.iter().map(|it| (&it.workload, &it.revisions)).collect();
        let is_kept = |workload, hash| kept.get(workload).is_some_and(|revisions| revisions.contains(hash));
        let delisted =
            self.spec.workloads.iter().filter(|it| !it.revisions.iter().all(|hash| is_kept(&it.workload, hash)));
        delisted.filter_map(|it| Workload::parse(&it.workload)).collect()
    }
}

/// A workload, a ReplicaSet, a ControllerRevision or a Service. It stays raw, so that the Job's Pod keeps fields newer
/// than this build.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Object {
    pub metadata: ObjectMeta,
    pub spec: Value,
    pub status: Value,
}

impl<K> From<Raw<K>> for Object {
    fn from(Raw { metadata, spec, status, .. }: Raw<K>) -> Self {
        Self { metadata, spec, status }
    }
}

/// It stores a patch that replaces the workload's template.
impl From<ControllerRevision> for Object {
    fn from(mut stored: ControllerRevision) -> Self {
        let mut template = stored.data.pointer_mut("/spec/template").map(Value::take).unwrap_or_default();
        template.as_object_mut().map(|fields| fields.shift_remove("$patch"));
        let spec = json!({"template": template, "revision": stored.revision});
        Self { metadata: stored.metadata, spec, status: Value::Null }
    }
}

impl Object {
    pub fn name(&self) -> &str {
        self.metadata.name.as_deref().unwrap_or_default()
    }

    pub fn uid(&self) -> &str {
        self.metadata.uid.as_deref().unwrap_or_default()
    }

    pub fn created(&self) -> Timestamp {
        self.metadata.creation_timestamp.as_ref().map(|time| time.0).unwrap_or_default()
    }

    pub fn generation(&self) -> i64 {
        self.metadata.generation.unwrap_or_default()
    }

    pub fn template(&self) -> &Value {
        &self.spec["template"]
    }
}
