//! Takes the steps that have been decided for one Deployment.

use anyhow::Context as _;
use lifecycle_engine::stored::eviction::Phase;

use super::{
    decide::{Reason, Step},
    member::timeout_of,
    notices::{self, Notice},
    replacement,
    snapshot::Snapshot,
};
use crate::{
    cluster::{Pod, WorkloadKey},
    controllers::{context::Context, mail::Activity},
    runtime::{clock, metrics::Replacement, queue::Queue, write::Write, writer::WriteError},
};

pub struct Turn<'a> {
    pub context: &'a Context,
    pub key: &'a WorkloadKey,
    pub snapshot: &'a Snapshot,
    pub queue: &'a Queue<WorkloadKey>,
}

impl Turn<'_> {
    /// Whether the next step is due at once. After an eviction the ReplicaSet creates a Pod of its own, and a hand-over
    /// removes that before it starts.
    pub async fn take(&self, pod: &Pod, step: Step) -> anyhow::Result<bool> {
        match step {
            Step::CreateReplacement => self.create_replacement(pod).await?,
            Step::LetGo => {
                if self.set_phase(pod, Phase::Replaced).await? {
                    self.announce(pod, &Notice::Replaced, Replacement::Ready);
                }
                return Ok(true);
            }
            Step::Evict | Step::EvictWithoutReplacement => return self.evict(pod).await,
            Step::WaitAgain => _ = self.set_phase(pod, Phase::Replacing).await?,
            Step::TimeOut => {
                if self.set_phase(pod, Phase::TimedOut).await? {
                    let notice = Notice::TimedOut { is_evicted: pod.request(clock::moment()).repeated };
                    self.announce(pod, &notice, Replacement::TimedOut);
                }
            }
            Step::StopWaiting(reason) => {
                let has_waited = pod.phase().is_some() && reason != Reason::NoRoom;
                if self.write(&pod.stop_waiting(reason.keeps_request(pod))).await? && has_waited {
                    self.announce(pod, &Notice::Returned(reason), Replacement::Returned);
                }
            }
            Step::HandOver => _ = self.write(&pod.hand_over()).await?,
            // With the feature off, the operator may not delete Pods any longer.
            Step::Discard if !self.context.settings.evictions && pod.replica_set().is_some() => {
                self.write(&pod.hand_over_as_surplus()).await?;
            }
            Step::Discard => _ = self.write(&pod.discard()).await?,
        }
        Ok(false)
    }

    /// False if the Pod is gone.
    async fn write(&self, write: &Write) -> Result<bool, WriteError> {
        self.context.writer.write_unless_gone(write).await
    }

    async fn create_replacement(&self, old: &Pod) -> anyhow::Result<()> {
        let (now, owners) = (clock::moment(), self.snapshot.replica_set_of(old).zip(self.snapshot.reference()));
        let manifest =
            owners.and_then(|(it, deployment)| replacement::manifest(old, &it.spec["template"], &deployment, now));
        let create = Write::create::<Pod>(old.namespace(), manifest.context("the Pod has no ReplicaSet")?);
        let deadline = old.request(now).deadline(timeout_of(&self.context.caches, old).unwrap_or_default());
        match self.context.writer.write(&create).await {
            // Another leader may have created it, or an earlier replacement is still stopping.
            Ok(_) | Err(WriteError::Outdated) => self.publish(old, &Notice::Replacing(deadline)),
            Err(WriteError::Refused(status) | WriteError::Failed(kube::Error::Api(status))) => {
                self.publish(old, &Notice::NotCreated(&status.message));
            }
            Err(error) => return Err(error.into()),
        }
        Ok(())
    }

    /// An evicted Pod goes in no other way, so budgets always hold.
    async fn evict(&self, pod: &Pod) -> anyhow::Result<bool> {
        let now = clock::moment();
        let evict = Write::evict(pod.namespace(), pod.name(), pod.uid(), pod.request(now).grace_period_seconds);
        if let Some(pause) = self.context.writer.pause_left(&evict) {
            self.queue.add_after(self.key.clone(), pause);
            return Ok(false);
        }
        match self.write(&evict).await {
            Err(WriteError::Failed(kube::Error::Api(status))) if status.code == 429 => {
                // A budget counts the replacement a moment later than we do, so an early refusal is no news.
                if !status.message.contains(notices::IS_BUSY) && !self.snapshot.scene(now).has_just_gained_a_pod() {
                    self.publish(pod, &Notice::Blocked(&status.message));
                }
                Ok(false)
            }
            result => Ok(result.map(|_| true)?),
        }
    }

    /// Whether that has changed the Pod.
    async fn set_phase(&self, pod: &Pod, phase: Phase) -> Result<bool, WriteError> {
        Ok(pod.phase() != Some(phase) && self.write(&pod.set_phase(phase)).await?)
    }

    fn publish(&self, pod: &Pod, notice: &Notice<'_>) {
        notice.publish(&self.context.events, pod, self.snapshot.reference().as_ref());
    }

    fn announce(&self, pod: &Pod, notice: &Notice<'_>, outcome: Replacement) {
        let (workload, label) = (self.key, outcome.as_label());
        tracing::info!(%workload, pod = pod.name(), outcome = label, "replacement before an eviction");
        self.publish(pod, notice);
        self.context.metrics.replacements.with_label_values(&[label]).inc();
        self.context.mail.report(workload, Activity::Replacement(outcome));
    }
}
