//! A namespace written as data, and the decision about it.

mod after;
mod defaults;
mod followers;
mod guarantee;
mod guard;
mod jobs;
mod kinds;
mod order;
mod policies;
mod random_releases;
mod released;
mod volumes;
mod waits;

use std::{collections::BTreeMap, sync::Arc};

use jiff::Timestamp;
use lifecycle_engine::{
    api::{record::MigrationState, report::ReleaseStatus},
    k8s::workload::Workload,
    policy::{Policy, PolicySet},
};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{Decision, decide};
use crate::{
    cluster::{PolicyVersion, StoredPolicy},
    controllers::{
        gates::{
            jobs::{MigrationJob, Progress},
            live::{Live, LockUsers, Query},
            objects::{GatedPod, JobState, JobView, Object},
            record::StoredRecord,
            state::NamespaceState,
        },
        roster::{Cohort, Roster},
    },
    testing::{Cluster, NAMESPACE, yaml},
};

const ROLLOUT_NUMBER: &str = "deployment.kubernetes.io/revision";
const MIGRATE: &str = "init: {steps: [{name: migrate, from: app, command: [migrate], runs: OncePerRevision}]}";
const APP: &str = "{name: app, image: 'app:1'}";
/// When Pods are created. Revisions are an hour older, unless a test says otherwise.
const CREATED: Timestamp = Timestamp::constant(3600, 0);

fn typed<T: DeserializeOwned>(value: Value) -> T {
    serde_json::from_value(value).unwrap()
}

fn owner(kind: &str, name: &str) -> Value {
    json!([{"apiVersion": "apps/v1", "kind": kind, "name": name, "uid": format!("uid-{name}"), "controller": true}])
}

/// Its `live` has what exists on the API server, and its map the ReplicaSets and ControllerRevisions.
/// [`Self::decide`] shows the decision only what it asks for.
#[derive(Clone)]
struct Shop(NamespaceState, BTreeMap<String, Object>);

impl Shop {
    /// With the policy `shop/db`.
    fn new(spec: &str) -> Self {
        let state = NamespaceState {
            name: NAMESPACE.to_owned(),
            exists: true,
            has_all_rosters: true,
            ..NamespaceState::default()
        };
        let mut shop = Self(state, BTreeMap::new());
        shop.set_policies(&[("shop/db", spec)]);
        shop
    }

    fn set_policies(&mut self, policies: &[(&str, &str)]) {
        let mut set = PolicySet::default();
        self.0.stored_policies.clear();
        self.0.live.policy_version.clear();
        for (id, spec) in policies {
            let mut spec = yaml(spec);
            spec["selector"] = spec.get("selector").cloned().unwrap_or(json!({}));
            let policy = Policy::read((*id).into(), spec).map(Arc::new).map_err(|error| error.to_string());
            set.extend(policy.clone());
            let stored = StoredPolicy {
                id: (*id).into(),
                uid: "uid".into(),
                generation: 1,
                version: String::new(),
                status: None,
                policy,
            };
            self.0.stored_policies.insert((*id).into(), stored);
            self.0.live.policy_version.insert((*id).into(), Some(PolicyVersion { uid: "uid".into(), generation: 1 }));
        }
        self.0.policies = Arc::new(set);
    }

    /// Admits a Pod under the current policies, which must gate it.
    fn admit(&mut self, name: &str, mut pod: Value) {
        pod["metadata"]["name"] = name.into();
        pod["metadata"]["creationTimestamp"] = json!(CREATED);
        let kind = Workload::of_pod(&pod, &lifecycle_engine::k8s::pod::labels(&pod)).kind.leak();
        let admitted = Cluster { policies: (*self.0.policies).clone(), kind, ..Cluster::new(&[]) }.decide(&pod);
        self.0.pods.push(GatedPod::of(&typed(admitted.mutated.unwrap())).unwrap());
    }

    /// Adds the ReplicaSet `DEPLOYMENT-HASH`, with one Pod of the same name. The hash is a number, and gives its age.
    fn roll_out(&mut self, deployment: &str, hash: &str, container: &str) {
        self.roll_out_with(deployment, hash, container, "{}");
    }

    /// The same, with a merge patch for the template.
    fn roll_out_with(&mut self, deployment: &str, hash: &str, container: &str, patch: &str) {
        let (name, labels) = (format!("{deployment}-{hash}"), json!({"app": deployment, "pod-template-hash": hash}));
        let mut template = json!({"metadata": {"labels": labels}, "spec": {"containers": [yaml(container)]}});
        template["metadata"]["labels"]["version"] = format!("v{hash}").into();
        json_patch::merge(&mut template, &yaml(patch));
        let spec = json!({"replicas": 1, "selector": {"matchLabels": labels}, "template": template});
        let created = Timestamp::from_second(hash.parse().unwrap()).unwrap();
        let metadata = |name: &str, owners| json!({"name": name, "uid": format!("uid-{name}"), "creationTimestamp": created, "ownerReferences": owners});
        self.1.insert(
            name.clone(),
            typed(json!({"metadata": metadata(&name, owner("Deployment", deployment)), "spec": spec})),
        );
        let parent =
            json!({"metadata": metadata(deployment, Value::Null), "spec": spec, "status": {"observedGeneration": 0}});
        self.0.live.workload.insert(Workload::new("Deployment", deployment), typed(parent));
        template["metadata"]["ownerReferences"] = owner("ReplicaSet", &name);
        if self.0.policies.iter().any(|policy| policy.spec.init.is_some() || !policy.is_understood()) {
            self.admit(&name, template);
        }
        self.make_wanted(deployment, hash);
    }

    fn replica_set(&mut self, name: &str) -> &mut Object {
        self.1.get_mut(name).unwrap()
    }

    fn deployment(&mut self, name: &str) -> &mut Object {
        self.0.live.workload.get_mut(&Workload::new("Deployment", name)).unwrap().as_mut().unwrap()
    }

    fn make_wanted(&mut self, deployment: &str, hash: &str) {
        let numbers = self.1.values().filter_map(|it| it.metadata.annotations.as_ref()?.get(ROLLOUT_NUMBER));
        let next = (numbers.map(|number| number.parse::<u32>().unwrap()).max().unwrap_or(0) + 1).to_string();
        let replica_set = self.replica_set(&format!("{deployment}-{hash}"));
        let annotations = replica_set.metadata.annotations.get_or_insert_default();
        if let Some(earlier) = annotations.insert(ROLLOUT_NUMBER.to_owned(), next.clone()) {
            let history = annotations.entry(format!("{ROLLOUT_NUMBER}-history"));
            history.and_modify(|list| list.extend([",", &earlier])).or_insert(earlier);
        }
        let template = replica_set.template().clone();
        self.deployment(deployment).metadata.annotations = typed(json!({ROLLOUT_NUMBER: next}));
        self.deployment(deployment).spec["template"] = template;
    }

    /// The Deployment has a ready Pod of this ReplicaSet, which was admitted under the current policies or under none.
    fn serve(&mut self, deployment: &str, hash: &str, has_stamp: bool) {
        let replica_set = self.replica_set(&format!("{deployment}-{hash}"));
        replica_set.status = json!({"readyReplicas": 1});
        let (template, created) = (replica_set.template().clone(), replica_set.created());
        self.add_running(Workload::new("Deployment", deployment), &template, created, has_stamp);
    }

    fn add_running(&mut self, workload: Workload, template: &Value, created: Timestamp, has_stamp: bool) {
        use lifecycle_engine::k8s::pod;
        let matched = Cluster { policies: (*self.0.policies).clone(), ..Cluster::new(&[]) }.decide(template).matched;
        let cohort = Cohort {
            labels: pod::labels(template),
            containers: pod::containers(template).iter().map(|it| pod::name(it).to_owned()).collect(),
            stamp: if has_stamp { matched.stamp() } else { lifecycle_engine::policy::Stamp::default() },
            created,
            started: 1,
            is_serving: true,
        };
        let policies = matched.enforcing.iter().map(|policy| (policy.id.clone(), String::new())).collect();
        let roster = self
            .0
            .rosters
            .entry(workload.clone())
            .or_insert_with(|| Arc::new(Roster { policies, cohorts: Vec::new() }));
        Arc::make_mut(roster).cohorts.push(cohort);
        let report = json!({"metadata": {"name": workload.report_name()}, "status": {"policies": ["shop/db"]}});
        self.0.live.report.entry(workload.report_name()).or_insert(typed(report));
        self.0.surveys.insert(workload);
    }

    /// With the ReplicaSet `web-1`, and the Job that it needs, which has not been created.
    fn migrating() -> (Self, MigrationJob) {
        let mut shop = Self::new(MIGRATE);
        shop.roll_out("web", "1", APP);
        let job = shop.next_job();
        (shop, job)
    }

    /// Like [`Self::migrating`], after the migration has succeeded, its Job has been deleted and its Pod has started.
    fn migrated() -> (Self, MigrationJob) {
        let (mut shop, job) = Self::migrating();
        shop.record(&job, MigrationState::Succeeded);
        shop.0.pods.clear();
        (shop, job)
    }

    fn next_job(&self) -> MigrationJob {
        self.decide().starts.into_values().flatten().next().unwrap().job
    }

    fn set_job(&mut self, job: &MigrationJob, state: JobState, is_recorded: bool) {
        let migration = Some(Box::new(job.clone()));
        let view = JobView {
            uid: "job".into(),
            state,
            is_recorded,
            completed: Some(CREATED),
            migration,
            ..JobView::default()
        };
        self.0.jobs.ran_to_end.extend(view.is_complete().then(|| (view.uid.clone(), true)));
        self.0.jobs.existing.insert(job.name.clone(), view);
    }

    /// As an older version would have stored it.
    fn set_gates(&mut self, deployment: &str, gates: &Value) {
        let name = format!("deployment-{deployment}");
        let metadata = json!({"name": name, "ownerReferences": owner("Deployment", deployment)});
        let report = json!({"metadata": metadata, "status": {"policies": ["shop/db"], "gates": gates}});
        self.0.live.report.insert(name, typed(report));
    }

    fn record(&mut self, job: &MigrationJob, state: MigrationState) {
        self.record_progress(job, &Progress { state, message: None });
    }

    fn record_progress(&mut self, job: &MigrationJob, progress: &Progress) {
        let mut stored = self.stored(&job.workload());
        stored.edit(|record| _ = job.note(&mut record.runs.migrations, progress, Timestamp::UNIX_EPOCH));
        self.store(&job.workload(), &job.owner.uid, stored);
    }

    fn stored(&self, workload: &Workload) -> StoredRecord {
        self.0.live.record.get(&workload.report_name()).cloned().flatten().map(|it| it.spec).unwrap_or_default()
    }

    fn store(&mut self, workload: &Workload, uid: &str, mut stored: StoredRecord) {
        stored.0["uid"] = uid.into();
        self.0.live.record.insert(workload.report_name(), typed(json!({"metadata": {}, "spec": stored.0})));
    }

    /// Writes what the decision has put in records, apart from the outcomes of Jobs.
    fn save(&mut self, decision: &Decision) {
        for (workload, file) in &decision.records {
            let mut stored = file.stored.clone();
            stored.edit(|record| record.runs.clone_from(&file.runs));
            self.store(workload, &file.owner.uid, stored);
        }
    }

    /// The status that the decision gives the report of the Deployment.
    fn status(&self, deployment: &str) -> ReleaseStatus {
        let is_it = |it: &(crate::controllers::gates::record::Report, _)| {
            it.0.metadata.name == Some(format!("deployment-{deployment}"))
        };
        self.decide().statuses.into_iter().find(is_it).unwrap().1
    }

    fn reasons(&self, deployment: &str) -> String {
        self.status(deployment).conditions.iter().flatten().map(|it| it.reason.as_str()).collect::<Vec<_>>().join(" ")
    }

    fn decide(&self) -> Decision {
        self.decide_after(0)
    }

    fn decide_after(&self, seconds: i64) -> Decision {
        self.decide_without(|_| false, seconds)
    }

    /// Answers each query of the decision, except those that `fails`.
    fn decide_without(&self, fails: impl Fn(&Query) -> bool, seconds: i64) -> Decision {
        let (all, mut state) = (&self.0.live, self.0.clone());
        state.live = Live::default();
        loop {
            let decision = decide(&state, CREATED + jiff::SignedDuration::from_secs(seconds));
            let Some(query) = decision.queries().find(|query| !fails(query)) else { return decision };
            let (live, revisions) = (&mut state.live, || self.1.values().cloned().collect());
            match query {
                Query::ReplicaSets(selector) => _ = live.replica_sets.insert(selector.clone(), revisions()),
                Query::ControllerRevisions(selector) => {
                    _ = live.controller_revisions.insert(selector.clone(), revisions());
                }
                Query::Pods(selector) => {
                    _ = live.pods.insert(selector.clone(), all.pods.values().flatten().cloned().collect());
                }
                Query::AllReports(()) => {
                    _ = live.all_reports.insert((), all.report.values().flatten().cloned().collect());
                }
                Query::LockUsers(lock) => _ = live.lock_users.insert(lock.clone(), self.lock_users(lock)),
                other => live.copy_answer(other, all),
            }
        }
    }

    fn lock_users(&self, lock: &str) -> LockUsers {
        let mut users = self.0.live.lock_users.get(lock).cloned().unwrap_or_default();
        let holds = |view: &JobView| !view.is_finished() && view.migration.as_ref().is_some_and(|it| it.lock() == lock);
        users.unfinished.extend(self.0.jobs.existing.iter().filter(|(_, it)| holds(it)).map(|(name, _)| name.clone()));
        users.all.extend(self.0.jobs.existing.keys().cloned());
        users
    }
}

impl Decision {
    /// What it does, in short: `release POD`, `fail POD`, `start DEPLOYMENT/STEP` (and `then` for each Job queued behind it),
    /// `record DEPLOYMENT STATE`, and `OBJECT: REASON` for an Event.
    fn summary(&self) -> String {
        let releases = self.release.iter().map(|pod| format!("release {}", pod.name()));
        let starts = self.starts.values().map(|queue| {
            let runs = queue.iter().map(|start| format!("{}/{}", start.job.owner.name, start.job.run.step));
            format!("start {}", runs.collect::<Vec<_>>().join(" then "))
        });
        let outcomes = self.outcomes.values().map(|it| format!("record {} {:?}", it.job.owner.name, it.progress.state));
        let events = self.events.iter().map(|(object, it)| format!("{}: {}", object.name.as_ref().unwrap(), it.reason));
        let undecided = self.undecided.iter().map(ToString::to_string);
        let failures = self.fail.keys().map(|pod| format!("fail {pod}"));
        releases
            .chain(failures)
            .chain(starts)
            .chain(outcomes)
            .chain(events)
            .chain(undecided)
            .collect::<Vec<_>>()
            .join(", ")
    }
}

fn failed(reason: &str) -> JobState {
    JobState::Failed { reason: reason.to_owned() }
}

/// A name, a change to the namespace, and the summary of the decision after that change.
type Case<'a> = (&'a str, &'a dyn Fn(&mut Shop, &MigrationJob), &'a str);

#[track_caller]
fn check(start: fn() -> (Shop, MigrationJob), cases: &[Case<'_>]) {
    for (name, change, expected) in cases {
        let (mut shop, job) = start();
        change(&mut shop, &job);
        assert_eq!(shop.decide().summary(), *expected, "{name}");
    }
}
