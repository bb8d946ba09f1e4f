//! Migration Jobs: what they look like, and what their state means for the record.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{OwnerReference, Time};
use kube::api::ObjectMeta;
use lifecycle_engine::{
    api::record::{Migration, MigrationState},
    base::{digest, names},
    k8s::workload::{Workload, owner::is_object_name},
    mutate::MigrationPod,
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::runtime::events::Notice;

pub const LOCK_LABEL: &str = names::MIGRATION;
/// On a Job: the [`Run`] that it is for, as JSON.
const RUN_ANNOTATION: &str = "managed-lifecycle.dev/run";
/// On a Job: the seconds within which its Pod must be on a node. From there on, the Pod has a deadline of its own.
pub const DEADLINE_ANNOTATION: &str = "managed-lifecycle.dev/deadline-seconds";
/// On a Job that has ended: its outcome is in the record.
pub const RECORDED_ANNOTATION: &str = "managed-lifecycle.dev/recorded";
/// The value of that annotation on a Job that is Complete only because its Pod was stopped.
pub const INTERRUPTED: &str = "interrupted";
/// Stands for the hash of volumes or contents, where there is nothing to hash.
pub const NONE: &str = "none";
/// A rollback to a revision older than these runs its step again.
const KEPT_SUCCESSES_PER_STEP: usize = 50;
const KEPT_OTHERS_PER_STEP: usize = 5;
const KEPT_IN_ALL: usize = 250;

/// One revision of one step, with one set of volumes and contents.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Run {
    pub policy: String,
    pub step: String,
    pub revision: String,
    pub image: String,
    /// Absent for a run that the first release began.
    pub volumes: Option<String>,
    /// Absent for a run that the first or second release began.
    pub contents: Option<String>,
    pub after_rollout: Option<bool>,
    pub reruns: Option<u32>,
    pub replica_set_created: Option<Time>,
}

impl Run {
    pub fn has_step_of(&self, entry: &Migration) -> bool {
        entry.policy == self.policy && entry.step == self.step
    }

    pub fn has_revision_of(&self, entry: &Migration) -> bool {
        self.has_step_of(entry) && entry.revision == self.revision
    }

    pub fn is_covered_by(&self, entry: &Migration) -> bool {
        let covers = |all: &Option<Vec<String>>, own: &Option<String>| {
            own.as_ref().is_some_and(|own| all.as_ref().map_or(own == NONE, |all| all.contains(own)))
        };
        self.has_revision_of(entry) && covers(&entry.volumes, &self.volumes) && covers(&entry.contents, &self.contents)
    }

    pub fn is_same(&self, other: &Self) -> bool {
        let key = |it: &'_ Self| (it.policy.clone(), it.step.clone(), it.revision.clone());
        key(self) == key(other) && (&self.volumes, &self.contents) == (&other.volumes, &other.contents)
    }

    /// The names that its Job can have: that of a revision's first run, of a run with other volumes, and of any other.
    /// They are the same on every leader, so that the API server refuses a second Job for one run.
    pub fn job_names(&self, workload: &OwnerReference) -> [String; 3] {
        let Self { policy, step, revision, .. } = self;
        let [volumes, contents] = [&self.volumes, &self.contents].map(|it| it.as_deref().unwrap_or_default());
        ["", volumes, &format!("/{volumes}/{contents}/{}", self.reruns.unwrap_or(0))].map(|rest| {
            let hash = digest::of_text(&format!("{}/{policy}/{step}/{revision}{rest}", workload.uid));
            digest::suffixed(&format!("{}-{step}", workload.name.replace('.', "-")), &hash, 63)
        })
    }

    /// What messages call it.
    pub fn title(&self) -> String {
        format!("{} {}", if self.after_rollout.is_some() { "post-rollout step" } else { "migration" }, self.step)
    }
}

/// How far a run has come.
#[derive(Clone, Debug, PartialEq)]
pub struct Progress {
    pub state: MigrationState,
    /// Why it is blocked, has failed, or is run again.
    pub message: Option<String>,
}

impl Progress {
    pub const RUNNING: Self = Self { state: MigrationState::Running, message: None };
    pub const SUCCEEDED: Self = Self { state: MigrationState::Succeeded, message: None };

    pub fn blocked(why: String) -> Self {
        Self { state: MigrationState::Blocked, message: Some(why) }
    }

    /// With the time in it, a retry that fails in the same way gets an Event of its own.
    pub fn failed(cause: &str, now: Timestamp) -> Self {
        Self { state: MigrationState::Failed, message: Some(format!("at {now:.0}: {cause}")) }
    }
}

impl From<&Migration> for Progress {
    fn from(entry: &Migration) -> Self {
        Self { state: entry.state, message: entry.message.clone() }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct MigrationJob {
    pub owner: OwnerReference,
    pub run: Run,
    pub name: String,
}

impl MigrationJob {
    pub fn read(job: &ObjectMeta) -> Option<Self> {
        let run: Run = serde_json::from_str(job.annotations.as_ref()?.get(RUN_ANNOTATION)?).ok()?;
        let name = job.name.clone()?;
        // A copy made by hand is not ours.
        let is_ours = |owner: &&OwnerReference| is_object_name(&owner.name) && run.job_names(owner).contains(&name);
        Some(Self { owner: job.owner_references.iter().flatten().find(is_ours)?.clone(), run, name })
    }

    pub fn workload(&self) -> Workload {
        Workload::new(&self.owner.kind, &self.owner.name)
    }

    pub fn lock(&self) -> String {
        lock_of(&self.run.policy)
    }

    pub fn manifest(&self, pod: MigrationPod) -> Value {
        let mut template = pod.template;
        template["metadata"]["labels"][LOCK_LABEL] = self.lock().into();
        json!({
            "apiVersion": "batch/v1",
            "kind": "Job",
            "metadata": {
                "name": self.name,
                "labels": {LOCK_LABEL: self.lock(), "app.kubernetes.io/managed-by": names::MANAGER},
                "annotations": {
                    RUN_ANNOTATION: json!(self.run).to_string(),
                    DEADLINE_ANNOTATION: pod.deadline_seconds.to_string(),
                },
                "ownerReferences": [self.owner],
            },
            "spec": {
                "backoffLimit": 0,
                // A drained or lost node is not the step's failure. With this, the next Pod waits until the last has gone.
                "podFailurePolicy": {"rules": [{"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget", "status": "True"}]}]},
                "template": template,
            },
        })
    }

    pub fn notice(&self, progress: &Progress) -> Notice {
        let (step, name, why) = (self.run.title(), &self.name, progress.message.as_deref().unwrap_or_default());
        let is_after = self.run.after_rollout.is_some();
        match progress.state {
            MigrationState::Running if progress.message.is_some() => {
                Notice::warning("MigrationInterrupted", format!("The {step} runs again, because {why}."))
            }
            MigrationState::Running if is_after => {
                Notice::normal("Migrating", format!("The {step} runs as the Job {name}."))
            }
            MigrationState::Running => {
                Notice::normal("Migrating", format!("Waiting for the {step}, which runs as the Job {name}."))
            }
            MigrationState::Succeeded => {
                Notice::normal("Migrated", format!("The {step} succeeded. It ran as the Job {name}."))
            }
            MigrationState::Blocked => Notice::warning("MigrationBlocked", format!("The {step} cannot start: {why}")),
            MigrationState::Failed => {
                let effect = if is_after {
                    "It holds no Pod. Deploy a fix"
                } else {
                    "New Pods stay gated. Deploy a fix, roll back"
                };
                let workload = self.workload().to_string().to_lowercase();
                let note =
                    format!("The {step} failed {why}. {effect}, or retry with `kubectl lifecycle rerun {workload}`.");
                Notice::warning("MigrationFailed", note)
            }
        }
    }

    fn is_recorded_in(&self, entry: &Migration) -> bool {
        self.run.is_covered_by(entry) || (self.run.has_revision_of(entry) && entry.job == self.name)
    }

    /// Its entry, or that of the latest rerun.
    pub fn entry<'a>(&self, entries: &'a [Migration]) -> Option<&'a Migration> {
        let own = entries.iter().filter(|entry| self.is_recorded_in(entry));
        own.max_by_key(|entry| (entry.reruns, entry.state == MigrationState::Succeeded))
    }

    /// Puts this run's state in the record, and says whether that has changed it. Only a rerun replaces a success.
    pub fn note(&self, entries: &mut Vec<Migration>, progress: &Progress, now: Timestamp) -> bool {
        let known = self.entry(entries).cloned();
        if let Some(known) = known.as_ref().filter(|known| known.reruns >= self.run.reruns)
            && (known.reruns > self.run.reruns
                || known.state == MigrationState::Succeeded
                || (known.job == self.name && Progress::from(known) == *progress))
        {
            return false;
        }
        let Run { policy, step, revision, image, volumes, contents, after_rollout, reruns, replica_set_created } =
            self.run.clone();
        let (volumes, contents) = (volumes.map(|hash| vec![hash]), contents.map(|hash| vec![hash]));
        let first = Migration { policy, step, revision, volumes, contents, after_rollout, ..Migration::default() };
        let Progress { state, message } = progress.clone();
        let (job, since) = (self.name.clone(), Time(now));
        // After a rollback, the first release reads only the first entry of a revision.
        let hides_success = |entry: &Migration| {
            state == MigrationState::Succeeded && self.run.has_revision_of(entry) && entry.state != state
        };
        entries.retain(|entry| !self.is_recorded_in(entry) && !hides_success(entry));
        entries.push(Migration {
            reruns,
            replica_set_created,
            image,
            job,
            state,
            message,
            since,
            ..known.unwrap_or(first)
        });
        for (succeeded, kept) in [(true, KEPT_SUCCESSES_PER_STEP), (false, KEPT_OTHERS_PER_STEP)] {
            let is_alike = |entry: &Migration| {
                self.run.has_step_of(entry) && (entry.state == MigrationState::Succeeded) == succeeded
            };
            keep_newest(entries, kept, is_alike);
        }
        keep_newest(entries, KEPT_IN_ALL, |_| true);
        true
    }
}

/// One for all of a policy's steps: they are likely to work on one database.
pub fn lock_of(policy: &str) -> String {
    digest::of_text(policy)
}

/// The Jobs that exclude each other.
pub fn lock_set(namespace: &str, lock: &str) -> String {
    format!("{namespace}/{lock}")
}

/// Drops the first of the items that `counts` until `kept` of them remain.
pub fn keep_newest<T>(items: &mut Vec<T>, kept: usize, counts: impl Fn(&T) -> bool) {
    let mut excess = items.iter().filter(|item| counts(item)).count().saturating_sub(kept);
    items.retain(|item| {
        let goes = excess > 0 && counts(item);
        excess -= usize::from(goes);
        !goes
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    fn job(workload: &str, revision: usize) -> MigrationJob {
        let owner = OwnerReference { kind: "Deployment".into(), name: workload.into(), ..OwnerReference::default() };
        let run = Run { policy: "p".into(), step: "s".into(), revision: revision.to_string(), ..Run::default() };
        let [name, ..] = run.job_names(&owner);
        MigrationJob { owner, run, name }
    }

    fn metadata(job: &MigrationJob) -> ObjectMeta {
        let pod = MigrationPod { deadline_seconds: 9, template: json!({}) };
        serde_json::from_value(job.manifest(pod)["metadata"].take()).unwrap()
    }

    #[test]
    fn a_job_is_read_back_from_its_manifest_but_not_from_a_copy() {
        let mut metadata = metadata(&job("web", 1));
        assert_eq!(MigrationJob::read(&metadata), Some(job("web", 1)));
        metadata.name = Some("copy".into());
        assert_eq!(MigrationJob::read(&metadata), None);
    }

    #[test]
    fn a_job_whose_owner_can_not_exist_is_not_ours() {
        assert_eq!(MigrationJob::read(&metadata(&job(&format!("{}/b", "a".repeat(63)), 1))), None);
    }

    #[test]
    fn a_success_is_final_and_failures_never_push_it_out() {
        let (mut entries, now) = (Vec::new(), Timestamp::UNIX_EPOCH);
        job("web", 0).note(&mut entries, &Progress::SUCCEEDED, now);
        for revision in 0..100 {
            job("web", revision).note(&mut entries, &Progress::failed("", now), now);
        }
        assert_eq!(job("web", 0).entry(&entries).unwrap().state, MigrationState::Succeeded);
        assert_eq!(job("web", 99).entry(&entries).unwrap().state, MigrationState::Failed);
        assert_eq!(entries.len(), 1 + KEPT_OTHERS_PER_STEP);
    }
}
