//! Every Pod's record, and every matched workload's history.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    mem,
    sync::Arc,
};

use kube::{ResourceExt, api::ObjectMeta};
use lifecycle_engine::{
    api::{LifecycleReport, PodCounts, report::AwaitedMigration},
    base::moment::Moment,
    k8s::status::{ContainerShape, Hint},
    policy::{PolicyId, Stamp},
};

use super::{
    group::{Group, Notice, Work, Written},
    left_out::Inspection,
    messages,
    record::{Origin, PackedLabels, PodRecord},
    scope::{Matcher, PolicyMatch, Scope},
    shape::Shape,
    state::{PodState, Stage},
    tracker::{Source, Tracker},
    transition::Transition,
    trouble,
};
use crate::{
    cluster::{Pod, PodEvent, Pool, Uid, WorkloadKey, report::ReportVersion},
    controllers::mail::Activity,
};

/// A Pod's Events are read at most once in this time.
const HOOK_CHECK_SECONDS: u32 = 60;

#[derive(Debug, Default)]
pub struct Fleet {
    matcher: Matcher,
    /// Boxed, since a table has up to twice as many slots as entries, and twice that while it grows.
    pods: HashMap<Uid, Box<PodRecord>>,
    groups: Groups,
    listing: u32,
    /// The latest time that was given.
    now: Moment,
    /// Only for the Pods that may be in a postStart hook.
    hook_checks: HashMap<Uid, HookCheck>,
    keys: Pool<WorkloadKey>,
    labels: Pool<str>,
    origins: Pool<Origin>,
    stamps: Pool<Stamp>,
    shapes: Pool<Shape>,
    containers: Pool<ContainerShape>,
    policy_lists: Pool<[PolicyId]>,
}

#[derive(Debug, Default)]
struct Groups {
    all: HashMap<Arc<WorkloadKey>, Box<Group>>,
    changed: BTreeSet<Arc<WorkloadKey>>,
    /// Apart from the groups, since the gates may know of a Pod before the fleet does.
    awaited: HashMap<Arc<WorkloadKey>, AwaitedMigration>,
}

#[derive(Clone, Copy, Debug, Default)]
struct HookCheck {
    at: Option<Moment>,
    is_in_hook: bool,
}

/// A Pod whose Events would show whether it is in a postStart hook.
#[derive(Debug)]
pub struct HookSuspect {
    pub uid: Uid,
    pub key: Arc<WorkloadKey>,
}

/// What has just happened to a matched Pod. What happened before the fleet knew of it goes only into its report.
#[derive(Debug)]
pub struct Seen {
    pub key: Arc<WorkloadKey>,
    pub transitions: Vec<Transition>,
}

/// One policy's Pods.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PolicyPods {
    pub pods: PodCounts,
    /// How to fix one of the stale workloads.
    pub fix: Option<String>,
}

impl Fleet {
    pub fn new(scope: Scope) -> Self {
        Self { matcher: Matcher::new(scope), ..Self::default() }
    }

    pub fn scope(&self) -> &Scope {
        &self.matcher.scope
    }

    /// Takes up a report where an earlier leader left it. All reports must come before the first Pod.
    pub fn restore(&mut self, report: &LifecycleReport) {
        if let Some(group) = Group::restore(report, &mut self.policy_lists) {
            let key = self.keys.share(WorkloadKey::from(report));
            *self.groups.touch(&key) = group;
        }
    }

    /// Matches every Pod again.
    pub fn set_scope(&mut self, scope: Scope) {
        self.matcher = Matcher::new(scope);
        for (key, group) in &mut self.groups.all {
            group.baseline = group.history.counted_through;
            if group.pods.is_empty() {
                self.groups.changed.insert(key.clone());
            }
        }
        let mut known = HashMap::new();
        for (uid, record) in &mut self.pods {
            let policy_match = known
                .entry((Arc::as_ptr(&record.key), record.labels.clone()))
                .or_insert_with(|| self.matcher.policy_match(&record.key, &record.labels.unpack()));
            match (mem::replace(&mut record.policy_match, policy_match.clone()), policy_match) {
                (None, Some(_)) => self.groups.join(*uid, record, |group| group.baseline),
                (Some(_), None) => self.groups.leave(*uid, &record.key).has_unmatched_pods = true,
                (Some(old), Some(new)) if old.digest != new.digest => _ = self.groups.touch(&record.key),
                _ => {}
            }
        }
    }

    pub fn begin_list(&mut self) {
        self.listing = self.listing.wrapping_add(1);
    }

    /// Forgets the Pods that the list did not have.
    pub fn end_list(&mut self) {
        for (uid, record) in self.pods.extract_if(|_, record| record.listing != self.listing) {
            if record.policy_match.is_some() {
                self.groups.leave(uid, &record.key);
            }
        }
    }

    pub fn apply(&mut self, pod: &Pod, source: Source) -> Option<Seen> {
        if let Source::Watched(now) = source {
            self.now = now;
        }
        let seen = self.track(pod, source);
        self.update_reason(Uid::of(&pod.metadata));
        seen
    }

    /// Lets time pass. Returns at most `limit` Pods for [`Self::check_hook`], first those that have waited longest.
    pub fn advance_to(&mut self, now: Moment, limit: usize) -> Vec<HookSuspect> {
        self.now = now;
        let behind = self.groups.all.iter().filter(|(_, group)| group.busy.is_behind && group.busy.is_due(now));
        self.groups.changed.extend(behind.map(|(key, _)| key.clone()));
        let earlier = mem::take(&mut self.hook_checks);
        let mut due = Vec::new();
        for (uid, record) in self.pods.iter_mut().filter(|(_, record)| record.policy_match.is_some()) {
            let check = earlier.get(uid).copied().unwrap_or_default();
            if trouble::may_be_in_post_start(record, now) {
                self.hook_checks.insert(*uid, check);
                if check.at.is_none_or(|at| now.since(at) >= HOOK_CHECK_SECONDS) {
                    due.push((check.at, HookSuspect { uid: *uid, key: record.key.clone() }));
                }
            }
            self.groups.update_reason(record, now, check.is_in_hook);
        }
        due.sort_by_key(|(at, _)| *at);
        // One Pod is enough for a report, so a large workload does not hold up the others.
        let mut workloads = HashSet::new();
        due.into_iter().map(|(_, it)| it).filter(|it| workloads.insert(it.key.clone())).take(limit).collect()
    }

    /// Takes all of a suspect's Events, or none if they could not be read.
    pub fn check_hook(&mut self, uid: Uid, events: &[PodEvent]) {
        if let Some((record, check)) = self.pods.get(&uid).zip(self.hook_checks.get_mut(&uid)) {
            check.at = Some(self.now);
            // A hook can outlast its Events.
            if events.iter().any(|event| event.container().is_some()) {
                check.is_in_hook = trouble::is_in_post_start(record, events.iter().map(Into::into));
            }
            self.update_reason(uid);
        }
    }

    fn update_reason(&mut self, uid: Uid) {
        if let Some(record) = self.pods.get_mut(&uid).filter(|record| record.policy_match.is_some()) {
            let is_in_hook = self.hook_checks.get(&uid).is_some_and(|check| check.is_in_hook);
            self.groups.update_reason(record, self.now, is_in_hook);
        }
    }

    fn track(&mut self, pod: &Pod, source: Source) -> Option<Seen> {
        let key = pod.workload_key();
        // A node owns only its mirror Pods.
        if key.workload.kind == "Node" || self.scope().policies.leaves_alone(&key.namespace) {
            return None;
        }
        let uid = Uid::of(&pod.metadata);
        let (key, labels) = (self.keys.share(key), PackedLabels::new(pod.labels(), &mut self.labels));
        let origin = self.origins.share(Origin::of(pod, &mut self.stamps));
        let Some(record) = self.pods.get_mut(&uid) else {
            let shape = self.shapes.share(Shape::of(pod, &mut self.containers));
            let (tracker, transitions) = Tracker::start(&shape, PodState::of(pod, &shape), source);
            let policy_match = self.matcher.policy_match(&key, pod.labels());
            let (name, listing) = (pod.name_any().into(), self.listing);
            let record = PodRecord { name, key, labels, origin, shape, policy_match, tracker, listing, reason: None };
            return self.add(uid, record, (source != Source::Listed).then_some(transitions), pod);
        };

        record.listing = self.listing;
        record.origin = origin;
        let transitions = record.tracker.advance(&record.shape, PodState::of(pod, &record.shape), source);
        let seen = record.policy_match.is_some().then(|| self.groups.count(record, transitions, &pod.metadata));
        if (&record.key, &record.labels) != (&key, &labels) {
            let policy_match = self.matcher.policy_match(&key, pod.labels());
            let stays = record.key == key && record.policy_match.is_some() && policy_match.is_some();
            if record.policy_match.is_some() && !stays {
                self.groups.leave(uid, &record.key);
            }
            (record.key, record.labels, record.policy_match) = (key, labels, policy_match);
            if record.policy_match.is_some() && !stays {
                self.groups.join(uid, record, |group| group.history.counted_through);
            }
        }
        seen
    }

    /// `since_creation` is given for a Pod that the watch saw being created.
    fn add(
        &mut self,
        uid: Uid,
        mut record: PodRecord,
        since_creation: Option<Vec<Transition>>,
        pod: &Pod,
    ) -> Option<Seen> {
        let mut seen = None;
        if record.policy_match.is_none() {
            if self.groups.all.contains_key(&record.key) {
                self.groups.touch(&record.key).has_unmatched_pods = true;
            }
        } else if let Some(transitions) = since_creation {
            self.groups.touch(&record.key).admit(uid);
            seen = Some(self.groups.count(&record, transitions, &pod.metadata));
        } else {
            self.groups.join(uid, &mut record, |group| group.baseline);
        }
        self.pods.insert(uid, Box::new(record));
        seen
    }

    /// Takes the Pod's last state, and forgets it.
    pub fn remove(&mut self, pod: &Pod, now: Moment) -> Option<Seen> {
        let uid = Uid::of(&pod.metadata);
        let seen = self.pods.contains_key(&uid).then(|| self.apply(pod, Source::Watched(now)))?;
        if let Some(record) = self.pods.remove(&uid).filter(|record| record.policy_match.is_some()) {
            self.groups.leave(uid, &record.key);
        }
        seen
    }

    pub fn hint(&mut self, hint: &Hint<'_>) {
        if let Some(record) = self.pods.get_mut(&Uid::parse(hint.pod_uid)) {
            record.tracker.hint(&record.shape, hint);
        }
    }

    /// The workloads whose reports may have changed since the last call.
    pub fn take_changed(&mut self) -> BTreeSet<Arc<WorkloadKey>> {
        mem::take(&mut self.groups.changed)
    }

    /// What the workload's report needs now. None once there is nothing left of the workload.
    pub fn work(&mut self, key: &WorkloadKey) -> Option<Work> {
        let group = self.groups.all.get_mut(key)?;
        let pods: Vec<_> = group.pods.iter().filter_map(|uid| self.pods.get(uid)).map(Box::as_ref).collect();
        group.busy.update(&pods, self.now);
        let work = group.work(key, &pods, self.groups.awaited.get(key), &self.matcher.scope, &mut self.policy_lists);
        if work.is_none() {
            self.groups.all.remove(key);
        } else if pods.is_empty() && matches!(&work, Some(Work::Write(draft)) if !draft.notices.is_empty()) {
            // It was kept for those Events, and may be due to go.
            self.groups.changed.extend(self.groups.all.get_key_value(key).map(|(key, _)| key.clone()));
        }
        work
    }

    pub fn report_written(&mut self, key: &Arc<WorkloadKey>, written: Written) {
        let Some(group) = self.groups.all.get_mut(key) else { return };
        let was_owned = group.is_owned();
        group.written(written);
        if was_owned && !group.is_owned() {
            // The next write gives it its owner back.
            group.mark_for_rewrite();
        }
        // Ownership also decides whether the workload may be restarted.
        if group.is_owned() != was_owned {
            self.groups.changed.insert(key.clone());
        }
    }

    /// Keeps what a written report says was left out. Returns whether that has changed.
    pub fn report_inspected(&mut self, key: &WorkloadKey, report: &LifecycleReport) -> bool {
        let (Some(group), Some(status)) = (self.groups.all.get_mut(key), &report.status) else { return false };
        mem::replace(&mut group.inspection, Inspection::of(status)) != group.inspection
    }

    pub(super) fn groups(&self) -> impl Iterator<Item = (&WorkloadKey, &Group)> {
        self.groups.all.iter().map(|(key, group)| (&**key, &**group))
    }

    pub(super) fn pods(&self) -> impl Iterator<Item = &PodRecord> {
        self.pods.values().map(Box::as_ref)
    }

    pub(super) fn pods_of<'a>(&'a self, group: &'a Group) -> impl Iterator<Item = &'a PodRecord> {
        group.pods.iter().filter_map(|uid| self.pods.get(uid)).map(Box::as_ref)
    }

    /// Takes back the Events of a draft that could not be written.
    pub fn return_notices(&mut self, key: &WorkloadKey, notices: &[Notice]) {
        let Some(group) = self.groups.all.get_mut(key) else { return };
        for notice in notices {
            if group.notices.iter().all(|newer| newer.reason != notice.reason) {
                group.notices.push(notice.clone());
            }
        }
    }

    /// Restarts the workload's history from the Pods that it has, whoever deleted its report.
    pub fn report_gone(&mut self, key: &WorkloadKey) {
        let Some((key, old)) = self.groups.all.remove_entry(key) else { return };
        let group = self.groups.touch(&key);
        // A restart was made whether or not its record is kept.
        (group.notices, group.rollout, group.budget_restart) = (old.notices, old.rollout, old.budget_restart);
        for uid in old.pods {
            match self.pods.get_mut(&uid) {
                Some(record) if record.tracker.state.stage != Stage::Deleting => {
                    self.groups.join(uid, record, |_| None);
                }
                _ => self.groups.touch(&key).admit(uid),
            }
        }
    }

    /// The same from a watch, which may be about an earlier report of that name.
    pub fn report_deleted(&mut self, key: &WorkloadKey, uid: Uid) {
        if self.groups.all.get(key).is_some_and(|group| group.report_uid() == Some(uid)) {
            self.report_gone(key);
        }
    }

    /// Writes a report again if its latest version is not ours. A write of the last leader may have come late.
    pub fn report_changed(&mut self, ReportVersion { key, uid, version, has_state }: &ReportVersion) {
        // It may even have come after its policy was deleted. A group with no Pod and no policy retires its report.
        if *has_state && !self.groups.all.contains_key(key) {
            self.groups.touch(&self.keys.share(key.clone()));
        }
        if let Some(key) = self.groups.all.get_key_value(key).map(|(key, _)| key.clone())
            && self.groups.all.get_mut(&key).is_some_and(|group| group.take_version(*uid, *version))
        {
            self.groups.changed.insert(key);
        }
    }

    pub fn has_workloads(&self) -> bool {
        !self.groups.all.is_empty()
    }

    /// Rewrites each report that is missing from a list. This detects the reports whose deletion was missed.
    pub fn rewrite_reports_not_in(&mut self, listed: &HashSet<Uid>) {
        let is_listed = |group: &Group| group.report_uid().is_some_and(|uid| listed.contains(&uid));
        for (key, group) in self.groups.all.iter_mut().filter(|(_, group)| !is_listed(group)) {
            group.mark_for_rewrite();
            self.groups.changed.insert(key.clone());
        }
    }

    /// Takes what another controller has done. Returns the workload's key, unless it has no report.
    pub fn note(&mut self, key: WorkloadKey, activity: Activity) -> Option<Arc<WorkloadKey>> {
        let key = self.keys.share(key);
        self.groups.changed.insert(key.clone());
        if let Activity::Awaits(migration) = &activity {
            self.groups.awaited.remove(&key);
            self.groups.awaited.extend(migration.clone().map(|migration| (key.clone(), migration)));
        }
        let group = self.groups.all.get_mut(&key)?;
        match activity {
            Activity::Awaits(_) => {}
            Activity::Boosted => group.history.count_boosts(1, 0),
            Activity::BoostRefused => group.history.count_boosts(0, 1),
            Activity::Replacement(outcome) => group.history.count_replacement(outcome),
            Activity::Rollout(record) => group.rollout = record.map(Box::new),
            Activity::BudgetRestart(record) => group.budget_restart = Some(Box::new(record)),
            Activity::RestartWithheld(cause) => {
                let (reason, message) = ("RestartWithheld".to_owned(), messages::withheld(cause).to_owned());
                group.history.count_withheld();
                group.notices.retain(|earlier| earlier.reason != reason);
                group.notices.push(Notice { reason, message, pod: None });
            }
        }
        Some(key)
    }

    /// Has a Pod read again for each workload in these namespaces that has a policy with `eviction: ReplaceFirst`.
    pub(crate) fn inspect_evictions_again(&mut self, in_namespace: impl Fn(&str) -> bool) {
        let policies = &self.matcher.scope.policies;
        for (key, group) in self.groups.all.iter_mut().filter(|(key, _)| in_namespace(&key.namespace)) {
            if group.policies().iter().filter_map(|id| policies.get(id)).any(|policy| policy.replaces_first()) {
                group.mark_for_inspection();
                self.groups.changed.insert(key.clone());
            }
        }
    }

    /// Counts the Pods of each policy that has any.
    pub fn count_by_policy(&self) -> BTreeMap<PolicyId, PolicyPods> {
        #[derive(Default)]
        struct Tally<'a> {
            matched: u32,
            stale: u32,
            /// The first by name, so that the same Pods always give the same words.
            example: Option<(&'a WorkloadKey, &'a str)>,
        }
        impl<'a> Tally<'a> {
            fn add_stale(&mut self, stale: u32, example: Option<(&'a WorkloadKey, &'a str)>) {
                self.stale += stale;
                self.example = self.example.into_iter().chain(example).min();
            }
        }

        let mut by_match: HashMap<*const PolicyMatch, (&PolicyMatch, Tally<'_>)> = HashMap::new();
        for record in self.pods.values().filter(|record| record.is_active()) {
            let Some(policy_match) = &record.policy_match else { continue };
            let (_, tally) =
                by_match.entry(Arc::as_ptr(policy_match)).or_insert_with(|| (policy_match, Tally::default()));
            tally.matched += 1;
            if record.is_stale() {
                tally.add_stale(1, Some((&record.key, &record.name)));
            }
        }
        let mut by_policy: BTreeMap<&PolicyId, Tally<'_>> = BTreeMap::new();
        for (policy_match, tally) in by_match.values() {
            for policy in policy_match.matched.all() {
                by_policy.entry(&policy.id).or_default().matched += tally.matched;
            }
            for policy in &policy_match.matched.enforcing {
                by_policy.entry(&policy.id).or_default().add_stale(tally.stale, tally.example);
            }
        }
        let counted = |Tally { matched, stale, example }: Tally<'_>| PolicyPods {
            pods: PodCounts { matched, current: matched - stale, stale },
            fix: example.map(|(key, pod)| messages::how_to_replace(&key.namespace, &key.workload, pod)),
        };
        by_policy.into_iter().map(|(id, tally)| (id.clone(), counted(tally))).collect()
    }

    /// Frees what only deleted Pods used.
    pub fn sweep(&mut self) {
        self.keys.sweep();
        self.labels.sweep();
        self.origins.sweep();
        self.stamps.sweep();
        self.shapes.sweep();
        self.containers.sweep();
        self.policy_lists.sweep();
    }
}

impl Groups {
    /// The workload's group, marked as changed.
    fn touch(&mut self, key: &Arc<WorkloadKey>) -> &mut Group {
        self.changed.insert(key.clone());
        self.all.entry(key.clone()).or_default()
    }

    fn update_reason(&mut self, record: &mut PodRecord, now: Moment, is_in_post_start: bool) {
        let reason = trouble::reason(record, now, is_in_post_start);
        if mem::replace(&mut record.reason, reason) != reason {
            self.touch(&record.key);
        }
    }

    /// Adds a Pod with a past, and counts as much of that as is later than `counted_through`.
    fn join(&mut self, uid: Uid, record: &mut PodRecord, counted_through: impl Fn(&Group) -> Option<Moment>) {
        let group = self.touch(&record.key);
        group.admit(uid);
        let (tracker, past) = Tracker::catch_up(&record.shape, record.tracker.state.clone(), counted_through(group));
        record.tracker = tracker;
        for transition in &past {
            group.history.count(record, transition);
        }
    }

    fn leave(&mut self, uid: Uid, key: &Arc<WorkloadKey>) -> &mut Group {
        let group = self.touch(key);
        group.dismiss(uid);
        group
    }

    fn count(&mut self, record: &PodRecord, transitions: Vec<Transition>, pod: &ObjectMeta) -> Seen {
        let group = self.touch(&record.key);
        for transition in &transitions {
            group.count_live(record, pod, transition);
        }
        Seen { key: record.key.clone(), transitions }
    }
}
