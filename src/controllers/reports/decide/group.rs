//! One workload: its matched Pods, its history, and the report that they add up to.

use std::{collections::BTreeSet, mem, num::NonZeroU64, sync::Arc};

use k8s_openapi::api::core::v1::ObjectReference;
use kube::{ResourceExt, api::ObjectMeta};
use lifecycle_engine::{
    api::{
        LifecycleReport,
        report::{
            AwaitedMigration, BudgetRestart, PodReason, ReportStatus, RolloutRecord, RolloutState, WorkloadPods,
            WorkloadState,
        },
    },
    base::{digest, moment::Moment},
    k8s::{pod::Role, status::PreStopTime, workload::owner::is_object_name},
    policy::{ContainerRole, Matched, PolicyId},
};
use serde_json::{Value, json};

use super::{
    busy::BusyCounts,
    history::History,
    left_out::Inspection,
    messages,
    record::PodRecord,
    roster,
    scope::Scope,
    slow_start,
    state::{Stage, Task},
    transition::Transition,
};
use crate::{
    cluster::{Pool, Uid, WorkloadKey, hash, report::version_number},
    controllers::{
        restarts,
        restarts::{Cohort, DeploymentState, SlowStart},
        roster::Roster,
    },
    runtime::events::pod_reference,
};

const MAX_POLICIES: usize = 32;

#[derive(Debug, Default)]
pub struct Group {
    /// Sorted. Most workloads have a few Pods, for which a set takes several times the room.
    pub pods: Vec<Uid>,
    pub history: History,
    /// What was counted before the Pods now being listed or matched were.
    pub baseline: Option<Moment>,
    /// Since the last Pod joined, a Pod has stopped matching the policies, or a new Pod did not match them.
    pub has_unmatched_pods: bool,
    pub rollout: Option<Box<RolloutRecord>>,
    pub budget_restart: Option<Box<BudgetRestart>>,
    /// Events still to publish, one for each reason.
    pub notices: Vec<Notice>,
    pub inspection: Inspection,
    pub busy: BusyCounts,
    /// Those that matched when it last had Pods.
    policies: Arc<[PolicyId]>,
    /// The stamp hash for which stale Pods were announced.
    announced: Option<NonZeroU64>,
    stored: Option<Stored>,
}

/// What the API server has.
#[derive(Clone, Copy, Debug)]
struct Stored {
    uid: Uid,
    version: u64,
    content: Option<NonZeroU64>,
    inspected: Option<NonZeroU64>,
    /// By the workload, which shows that the Pods' names were right about it.
    is_owned: bool,
}

/// A warning Event for the workload.
#[derive(Clone, Debug, PartialEq)]
pub struct Notice {
    pub reason: String,
    pub message: String,
    /// Where it goes if the workload is gone.
    pub pod: Option<ObjectReference>,
}

#[derive(Debug)]
pub enum Work {
    Write(Box<Draft>),
    /// No policy matches the workload any longer.
    Retire,
}

#[derive(Debug)]
pub struct Draft {
    /// Everything except the gate controller's fields and those that come from reading a Pod.
    pub status: ReportStatus,
    /// The version of the stored report, if there is one.
    pub version: Option<u64>,
    /// Whether the stored report is owned by the workload.
    pub is_owned: bool,
    /// Whether the stored status differs.
    pub changed: bool,
    /// The newest Pod that is not being deleted.
    pub newest_pod: Option<String>,
    /// The new inspection key, if the `newest_pod` Pod must be read again.
    pub inspect: Option<String>,
    pub notices: Vec<Notice>,
    /// Set for a Deployment under automatic rollout, or with a restart under way.
    pub stale: Option<DeploymentState>,
    /// Set for a Deployment whose Pods need a larger startup budget, or needed one when a restart was requested.
    pub slow_start: Option<SlowStart>,
    /// Set for a workload whose policies have Jobs.
    pub roster: Option<Roster>,
}

/// The proof of a successful write.
#[derive(Clone, Copy, Debug)]
pub struct Written(Stored);

impl Written {
    /// From the report as the API server has it.
    pub fn of(report: &LifecycleReport) -> Self {
        let status = report.status.as_ref();
        Self(Stored {
            uid: Uid::of(&report.metadata),
            version: version_number(&report.metadata),
            content: status.map(content_hash),
            inspected: status.and_then(|status| status.inspected.as_ref()).map(|seen| hash(&seen.revision)),
            is_owned: report.is_owned_by_workload(),
        })
    }
}

impl Draft {
    pub fn is_idle(&self) -> bool {
        let can_write = self.version.is_some() || self.newest_pod.is_some();
        self.notices.is_empty() && !(can_write && (self.changed || self.inspect.is_some()))
    }
}

impl Group {
    /// None for a report that only the gate controller has written to.
    pub fn restore(report: &LifecycleReport, policy_lists: &mut Pool<[PolicyId]>) -> Option<Self> {
        let status =
            report.status.as_ref().filter(|_| report.name_any() == WorkloadKey::from(report).workload.report_name())?;
        let history = History::restore(status);
        let policies: Vec<_> = status.policies.as_ref()?.iter().map(|id| PolicyId::from(id.as_str())).collect();
        Some(Self {
            policies: policy_lists.share(policies),
            baseline: history.counted_through,
            history,
            rollout: status.rollout.clone().map(Box::new),
            budget_restart: status.budget_restart.clone().map(Box::new),
            announced: status.revision.as_ref().filter(|_| status.pods.is_some_and(|pods| pods.stale > 0)).map(hash),
            stored: Some(Written::of(report).0),
            inspection: Inspection::of(status),
            ..Self::default()
        })
    }

    pub fn admit(&mut self, uid: Uid) {
        if let Err(index) = self.pods.binary_search(&uid) {
            self.pods.reserve_exact(1);
            self.pods.insert(index, uid);
        }
        self.has_unmatched_pods = false;
    }

    pub fn dismiss(&mut self, uid: Uid) {
        if let Ok(index) = self.pods.binary_search(&uid) {
            self.pods.remove(index);
        }
    }

    /// Counts what has just happened, which unlike the past is worth an Event.
    pub fn count_live(&mut self, record: &PodRecord, pod: &ObjectMeta, transition: &Transition) {
        let Some(incident) = self.history.count(record, transition) else { return };
        let [namespace, name, uid] = [&pod.namespace, &pod.name, &pod.uid].map(|it| it.as_deref().unwrap_or_default());
        let pod = pod_reference(namespace, name, uid);
        self.notices.retain(|earlier| earlier.reason != incident.reason);
        self.notices.push(Notice {
            reason: incident.reason.clone(),
            message: incident.message.clone(),
            pod: Some(pod),
        });
    }

    pub fn policies(&self) -> &[PolicyId] {
        &self.policies
    }

    pub fn report_uid(&self) -> Option<Uid> {
        self.stored.map(|stored| stored.uid)
    }

    pub fn is_owned(&self) -> bool {
        self.stored.is_some_and(|stored| stored.is_owned)
    }

    pub fn written(&mut self, written: Written) {
        self.stored = Some(written.0);
    }

    /// Returns whether this is a later version of its report than the known one.
    pub fn take_version(&mut self, uid: Uid, version: u64) -> bool {
        // A write that got no answer may have created it, and it must be deleted with its policy all the same.
        self.stored.get_or_insert(Stored { uid, version: 0, content: None, inspected: None, is_owned: false });
        let stored = self.stored.as_mut().filter(|stored| stored.uid == uid && stored.version < version);
        stored.map(|stored| *stored = Stored { version, content: None, ..*stored }).is_some()
    }

    pub fn mark_for_rewrite(&mut self) {
        self.stored = self.stored.map(|stored| Stored { content: None, ..stored });
    }

    pub fn mark_for_inspection(&mut self) {
        self.stored = self.stored.map(|stored| Stored { inspected: None, ..stored });
    }

    pub fn work(
        &mut self,
        key: &WorkloadKey,
        pods: &[&PodRecord],
        awaited: Option<&AwaitedMigration>,
        scope: &Scope,
        policy_lists: &mut Pool<[PolicyId]>,
    ) -> Option<Work> {
        if !pods.is_empty() {
            self.policies = policy_lists.share(policies_of(pods));
        } else if self.notices.is_empty() {
            self.stored?;
            // What was learned outlasts a scale to zero, and a policy that is broken for a while.
            let is_wanted = !self.has_unmatched_pods && self.policies.iter().any(|id| scope.policies.get(id).is_some());
            if !is_wanted && !self.policies.iter().any(|id| scope.invalid.contains(id)) {
                return Some(Work::Retire);
            }
        }
        Some(Work::Write(Box::new(self.draft(key, pods, awaited, scope))))
    }

    fn draft(
        &mut self,
        key: &WorkloadKey,
        pods: &[&PodRecord],
        awaited: Option<&AwaitedMigration>,
        scope: &Scope,
    ) -> Draft {
        let is_staying = |pod: &PodRecord| pod.tracker.state.stage != Stage::Deleting;
        let newest = pods.iter().copied().max_by_key(|pod| (is_staying(pod), pod.tracker.state.created, &pod.name));
        let policy_match = newest.and_then(|pod| pod.policy_match.as_deref());
        let matched =
            policy_match.map_or_else(|| scope.recall(&self.policies), |policy_match| policy_match.matched.clone());
        let revision = digest::of_text(matched.stamp().as_str());
        let [busy, busy_unknown] = [self.busy.busy, self.busy.unknown].map(|it| (it > 0).then_some(it.into()));
        let counts = WorkloadPods { busy, busy_unknown, ..count(pods) };

        let first_stale = pods.iter().filter(|pod| pod.is_stale()).map(|pod| &*pod.name).min();
        let advice = first_stale.map(|pod| {
            let fix = messages::how_to_replace(&key.namespace, &key.workload, pod);
            format!("{} stale (not created with the current policies). {fix}", messages::pods_are(counts.stale))
        });
        let announced_before = mem::replace(&mut self.announced, advice.as_ref().map(|_| hash(&revision)));
        if let Some(message) = advice.clone().filter(|_| announced_before != self.announced) {
            self.notices.push(Notice { reason: "StalePods".to_owned(), message, pod: None });
        }
        let rollout = self.rollout.as_deref().cloned();
        let has_failed = rollout.as_ref().is_some_and(|rollout| rollout.state == RolloutState::Failed);
        // The gates do not look again when a Pod is deleted.
        let awaited = awaited.filter(|it| it.pods == 0 || counts.gated > 0);
        let awaited = awaited.map(|it| AwaitedMigration { pods: it.pods.min(counts.gated), ..it.clone() });
        let (state, message) =
            summarize(key, pods, counts, advice, awaited.as_ref().filter(|it| it.pods > 0), has_failed);
        let message = message.or_else(|| messages::step_in_trouble(key, awaited.as_ref()?));
        let reason = pods.iter().filter_map(|pod| pod.reason).min();
        let message = add_reason(key, pods, state, reason, message);

        let merged = matched.merged();
        let mut status = ReportStatus {
            state: Some(state),
            reason,
            message,
            awaited_migration: awaited,
            policies: Some(self.policies.iter().map(ToString::to_string).collect()),
            revision: Some(revision.clone()),
            pods: Some(counts),
            rollout: rollout.clone(),
            budget_restart: self.budget_restart.as_deref().cloned(),
            format_version: Some(LifecycleReport::FORMAT_VERSION),
            ..self.history.status(|container| {
                let role = match container.role {
                    Role::Init => return None,
                    Role::Sidecar => ContainerRole::Sidecar,
                    Role::App => ContainerRole::App,
                };
                Some(merged.container(&container.name, role).probes.learn.unwrap_or_default())
            })
        };
        let has_untimed_hook = |pod: &PodRecord| {
            pod.shape.containers.iter().any(|it| it.role == Role::App && it.pre_stop_time == PreStopTime::Unknown)
        };
        if let Some(recommendation) = status.recommendation.as_mut().filter(|_| newest.is_some_and(has_untimed_hook)) {
            recommendation.reason +=
                "; the time includes a preStop hook that the agent does not run, except its sleeps";
        }
        let newest_pod = newest.filter(|pod| is_staying(pod));
        let inspect = newest_pod.zip(policy_match).map(|(pod, policy_match)| {
            // A new release of the operator may have new rules.
            let parts =
                [env!("CARGO_PKG_VERSION"), &pod.origin.template, pod.origin.stamp.as_str(), &policy_match.digest];
            // Pods of one template differ in their notes when a boost is refused for one of them.
            let notes = pod.origin.notes.as_deref();
            digest::of_text(&parts.into_iter().chain(notes).collect::<Vec<_>>().join(" "))
        });
        Draft {
            version: self.stored.map(|stored| stored.version),
            is_owned: self.is_owned(),
            changed: self.stored.and_then(|stored| stored.content) != Some(content_hash(&status)),
            slow_start: slow_start::of(key, pods, newest_pod, &merged, &status).filter(|_| self.is_owned()),
            status,
            newest_pod: newest_pod.map(|pod| pod.name.to_string()),
            inspect: inspect.filter(|new| self.stored.and_then(|stored| stored.inspected) != Some(hash(new))),
            notices: mem::take(&mut self.notices),
            roster: roster::of(pods, &matched),
            stale: deployment_state(key, pods, newest_pod, &matched, revision, rollout).filter(|_| self.is_owned()),
        }
    }
}

fn policies_of(pods: &[&PodRecord]) -> Vec<PolicyId> {
    let matches = pods.iter().filter_map(|pod| pod.policy_match.as_ref());
    let ids: BTreeSet<_> =
        matches.flat_map(|policy_match| policy_match.matched.all()).map(|policy| &policy.id).collect();
    ids.into_iter().take(MAX_POLICIES).cloned().collect()
}

fn count(pods: &[&PodRecord]) -> WorkloadPods {
    let mut counts = WorkloadPods::default();
    for pod in pods {
        let state = &pod.tracker.state;
        // A lost node's Pods stay in deletion until the node is back or gone.
        counts.lost += u32::from(state.lost.is_some() && state.stage != Stage::Finished);
        if pod.is_active() {
            counts.matched += 1;
            counts.ready += u32::from(state.ready_since().is_some());
            counts.stale += u32::from(pod.is_stale());
            counts.gated += u32::from(state.gated);
            if pod
                .labels
                .get(lifecycle_engine::base::names::EVICTION)
                .and_then(lifecycle_engine::stored::eviction::Phase::parse)
                .is_some()
            {
                *counts.replacing.get_or_insert(0) += 1;
            }
            counts.crash_looping += u32::from(pod.is_crash_looping());
        }
    }
    counts
}

fn summarize(
    key: &WorkloadKey,
    pods: &[&PodRecord],
    counts: WorkloadPods,
    stale: Option<String>,
    awaited: Option<&AwaitedMigration>,
    rollout_failed: bool,
) -> (WorkloadState, Option<String>) {
    let explain = |count, what: &str, has_it: fn(&PodRecord) -> bool| {
        let candidates = pods.iter().filter(|pod| has_it(pod));
        let (_, pod) = candidates.map(|pod| (!pod.is_active(), &pod.name)).min()?;
        Some(messages::to_explain(count, what, &key.namespace, pod))
    };
    match counts {
        _ if rollout_failed => (WorkloadState::RolloutFailed, Some(restarts::rollout_failed(key))),
        WorkloadPods { lost: count @ 1.., .. } => (
            WorkloadState::NodeLost,
            explain(count, "on a node that stopped reporting its status", |pod| pod.tracker.state.lost.is_some()),
        ),
        WorkloadPods { crash_looping: count @ 1.., .. } => {
            (WorkloadState::CrashLooping, explain(count, "in a crash loop", PodRecord::is_crash_looping))
        }
        WorkloadPods { gated: count @ 1.., .. } => {
            let (count, what) = awaited
                .map_or((count, "waiting at a scheduling gate".to_owned()), |it| (it.pods, messages::waiting_for(it)));
            (WorkloadState::Gated, explain(count, &what, |pod| pod.tracker.state.gated))
        }
        WorkloadPods { stale: 1.., .. } => (WorkloadState::Stale, stale),
        WorkloadPods { matched: 0, .. } => (WorkloadState::Idle, None),
        WorkloadPods { matched, ready, .. } if ready < matched => (
            WorkloadState::NotReady,
            explain(matched - ready, "not ready", |pod| pod.tracker.state.ready_since().is_none()),
        ),
        WorkloadPods { busy_unknown: Some(count), .. } => (
            WorkloadState::Ready,
            explain(count, "counted as idle, because the operator gets no usable answer", |pod| {
                pod.tracker.state.task == Task::Unknown
            }),
        ),
        _ => (WorkloadState::Ready, None),
    }
}

/// The message, with what is wrong with the Pods that have this reason.
fn add_reason(
    key: &WorkloadKey,
    pods: &[&PodRecord],
    state: WorkloadState,
    reason: Option<PodReason>,
    message: Option<String>,
) -> Option<String> {
    let Some(reason) = reason.filter(|it| (state, *it) != (WorkloadState::CrashLooping, PodReason::Restarting)) else {
        return message;
    };
    let names = || pods.iter().filter(|pod| pod.reason == Some(reason)).map(|pod| &pod.name);
    let count = u32::try_from(names().count()).unwrap_or(u32::MAX);
    let what = messages::stuck(reason);
    Some(match message.filter(|_| state != WorkloadState::NotReady) {
        // That message ends with a command to paste.
        Some(message) => format!("{} {what}. {message}", messages::pods_are(count)),
        None => messages::to_explain(count, what, &key.namespace, names().min()?),
    })
}

fn deployment_state(
    key: &WorkloadKey,
    pods: &[&PodRecord],
    newest: Option<&PodRecord>,
    matched: &Matched,
    revision: String,
    record: Option<RolloutRecord>,
) -> Option<DeploymentState> {
    let policies = restarts::automatic(matched);
    let is_deployment = key.workload.kind == "Deployment" && is_object_name(&key.workload.name);
    if !is_deployment || (record.is_none() && policies.is_empty()) {
        return None;
    }
    // A restart that would only change a Pod's stamp is of no use.
    let needs_restart = |pod: &PodRecord| {
        pod.is_stale() && pod.policy_match.as_ref().is_some_and(|it| !it.stamp.asks_the_same_as(&pod.origin.stamp))
    };
    let cohorts = pods.iter().filter(|pod| pod.is_active()).map(|pod| Cohort {
        replica_set: pod.origin.controller.to_string(),
        replica_set_uid: pod.origin.template.to_string(),
        stamp: pod.origin.stamp.to_string(),
        is_stale: needs_restart(pod),
        is_ready: pod.tracker.state.ready_since().is_some(),
    });
    let cohorts = cohorts.collect::<BTreeSet<_>>().into_iter().collect();
    // Stale Pods of an older template are being replaced already.
    let is_of_newest = |pod: &PodRecord| newest.is_some_and(|newest| newest.origin.template == pod.origin.template);
    let is_stale = !restarts::is_suspended(matched) && pods.iter().any(|pod| needs_restart(pod) && is_of_newest(pod));
    Some(DeploymentState { policies, revision, record, is_stale, cohorts })
}

/// The patch that stores a drafted status. It has to name what is absent in order to remove it.
pub fn merge_patch(status: &ReportStatus) -> Value {
    let mut fields = json!(status);
    let inspected = status.inspected.iter().flat_map(|_| ["findings", "audit", "skipped"]);
    for field in [
        "reason",
        "message",
        "awaitedMigration",
        "rollout",
        "budgetRestart",
        "containers",
        "recommendation",
        "incidents",
    ]
    .into_iter()
    .chain(inspected)
    {
        fields[field] = fields[field].take();
    }
    for count in
        ["withheldRestarts", "startupBoosts", "refusedBoosts", "replacedFirst", "replaceTimeouts", "tasksCutShort"]
    {
        fields["counts"][count] = fields["counts"][count].take();
    }
    for count in ["replacing", "busy", "busyUnknown"] {
        fields["pods"][count] = fields["pods"][count].take();
    }
    for field in ["cutShort", "unexplainedKill"] {
        fields["stop"][field] = fields["stop"][field].take();
    }
    json!({"status": fields})
}

/// Of the fields that a [`Draft`] has.
fn content_hash(status: &ReportStatus) -> NonZeroU64 {
    let (findings, audit, skipped, release) = Default::default();
    let drafted = ReportStatus { findings, audit, skipped, release, inspected: None, gates: None, ..status.clone() };
    hash(json!(drafted).to_string())
}
