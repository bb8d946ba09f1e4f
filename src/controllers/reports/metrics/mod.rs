//! The metrics of observed Pods. Their number is bounded, and a series is removed with its object.

mod by_workload;

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use lifecycle_engine::{
    api::report::{AwaitedState, ReportStatus, WorkloadPods},
    policy::PolicyId,
};
use prometheus::{HistogramOpts, HistogramVec, IntGaugeVec, core::Collector};
use tokio::time::Instant;

use self::by_workload::{ByWorkload, WorkloadLabels};
use crate::{
    cluster::WorkloadKey,
    controllers::{
        mail::WithheldBy,
        reports::decide::{Cause, Change, Hook, Phase, Seen, policy_status::Assessment},
    },
    runtime::collectors::{Collectors, Registration, opts},
};

const MAX_NAMESPACES: usize = 200;
const MAX_WORKLOADS: usize = 500;
/// The label value for all namespaces or workloads beyond those limits. No object can have this name.
const OTHER: &str = "(other)";
/// How long a counter outlives its workload after an increase, so that a scrape still sees that.
const LINGER: Duration = Duration::from_secs(90);
const BUCKETS: [f64; 12] = [1.0, 2.0, 3.0, 5.0, 10.0, 15.0, 30.0, 45.0, 60.0, 120.0, 300.0, 900.0];
const POD_STATES: [&str; 9] =
    ["matched", "ready", "stale", "gated", "crash_looping", "lost", "migration_failed", "busy", "busy_unknown"];
const POLICY_STATES: [&str; 2] = ["current", "stale"];

pub struct PodMetrics {
    families: Families,
    workloads: HashMap<Arc<WorkloadKey>, Member>,
    namespaces: HashMap<String, Namespace>,
    /// How many workloads have series of their own.
    named: usize,
    policies: HashSet<PolicyId>,
    _registration: Registration,
}

struct Families {
    start: HistogramVec,
    stop: HistogramVec,
    deadline_kills: ByWorkload,
    drain_timeouts: ByWorkload,
    tasks_cut_short: ByWorkload,
    hook_failures: ByWorkload,
    restarts: ByWorkload,
    withheld_restarts: ByWorkload,
    workload_pods: ByWorkload,
    workload_p95: ByWorkload,
    policy_pods: IntGaugeVec,
    policy_ready: IntGaugeVec,
}

type PodsByState = [u32; POD_STATES.len()];

struct Member {
    labels: Arc<WorkloadLabels>,
    is_named: bool,
    /// Its share of the gauges.
    pods: PodsByState,
    last_trouble: Option<Instant>,
    is_gone: bool,
}

#[derive(Default)]
struct Namespace {
    members: usize,
    /// The series that several workloads add to. They outlive each, so that a last increase is still scraped.
    shared: HashSet<Arc<WorkloadLabels>>,
}

impl PodMetrics {
    pub fn new(collectors: &Collectors) -> prometheus::Result<Self> {
        let families = Families::new()?;
        let mut registration = collectors.registration();
        families.collectors().into_iter().try_for_each(|collector| registration.add_boxed(collector))?;
        let (workloads, namespaces, policies) = Default::default();
        Ok(Self { families, workloads, namespaces, named: 0, policies, _registration: registration })
    }

    pub fn count(&mut self, seen: &Seen) {
        for transition in &seen.transitions {
            let member = self.member(&seen.key);
            if !matches!(transition.change, Change::Reached { .. } | Change::CameUp { .. }) {
                member.last_trouble = Some(Instant::now());
            }
            let labels = member.labels.clone();
            let families = &self.families;
            match transition.change {
                Change::Reached { phase, seconds } => {
                    families
                        .of(phase)
                        .with_label_values(&[labels.namespace.as_str(), phase.as_str()])
                        .observe(seconds.into());
                }
                Change::Restarted { cause, .. } => families.restarts.add(&labels, Some(cause.as_str()), 1.0),
                Change::HookFailed { hook, .. } => families.hook_failures.add(&labels, Some(hook.as_str()), 1.0),
                Change::KilledAtDeadline { .. } => families.deadline_kills.add(&labels, None, 1.0),
                Change::DrainTimedOut { .. } => families.drain_timeouts.add(&labels, None, 1.0),
                Change::TaskCutShort => families.tasks_cut_short.add(&labels, None, 1.0),
                Change::CameUp { .. } | Change::CrashLooping | Change::NodeLost => {}
            }
        }
    }

    pub fn count_withheld(&mut self, key: &Arc<WorkloadKey>, cause: WithheldBy) {
        let member = self.member(key);
        member.last_trouble = Some(Instant::now());
        let labels = member.labels.clone();
        self.families.withheld_restarts.add(&labels, Some(cause.as_label()), 1.0);
    }

    pub fn set_workload(&mut self, key: &Arc<WorkloadKey>, status: &ReportStatus) {
        let WorkloadPods { matched, ready, stale, gated, crash_looping, lost, replacing: _, busy, busy_unknown } =
            status.pods.unwrap_or_default();
        let failed = status.awaited_migration.as_ref().filter(|it| it.state != AwaitedState::Migrating);
        let pods = [
            matched,
            ready,
            stale,
            gated,
            crash_looping,
            lost,
            failed.map_or(0, |it| it.pods),
            busy.unwrap_or(0),
            busy_unknown.unwrap_or(0),
        ];
        let member = self.member(key);
        member.is_gone = false;
        let (before, labels, is_named) =
            (std::mem::replace(&mut member.pods, pods), member.labels.clone(), member.is_named);
        self.families.move_pods(&labels, before, pods);
        let ready = status.start.as_ref().and_then(|start| start.ready.as_ref());
        let stopped = status.stop.as_ref().and_then(|stop| stop.stopped.as_ref());
        if is_named {
            let p95 = [(Phase::Ready, ready), (Phase::Stopped, stopped)]
                .into_iter()
                .filter_map(|(phase, timing)| Some((Some(phase.as_str()), timing?.p95_seconds.into())));
            self.families.workload_p95.set(&labels, p95.collect());
        }
    }

    pub fn forget(&mut self, key: &WorkloadKey) {
        if let Some(member) = self.workloads.get_mut(key) {
            self.families.move_pods(&member.labels, std::mem::take(&mut member.pods), PodsByState::default());
            member.is_gone = true;
        }
    }

    /// Drops the series of forgotten workloads.
    pub fn sweep(&mut self, now: Instant) {
        let is_due = |member: &Member| member.is_gone && member.last_trouble.is_none_or(|last| last + LINGER <= now);
        for (_, member) in self.workloads.extract_if(|_, member| is_due(member)) {
            if member.is_named {
                self.families.remove_workload(&member.labels);
                self.named -= 1;
            }
            if let Some(namespace) = self.namespaces.get_mut(&member.labels.namespace) {
                namespace.members -= 1;
            }
        }
    }

    /// Drops the series of each namespace that has no workload left, unless it `is_watched` for more.
    pub fn keep_namespaces(&mut self, is_watched: impl Fn(&str) -> bool) {
        for (name, namespace) in
            self.namespaces.extract_if(|name, namespace| namespace.members == 0 && !is_watched(name))
        {
            namespace.shared.iter().for_each(|labels| self.families.remove_workload(labels));
            for phase in Phase::ALL {
                let _ = self.families.of(phase).remove_label_values(&[name.as_str(), phase.as_str()]);
            }
        }
    }

    pub fn set_policy(&mut self, id: &PolicyId, assessment: &Assessment) {
        let [namespace, name] = policy_labels(id);
        self.families.policy_ready.with_label_values(&[namespace, name]).set(assessment.is_ready.into());
        for (state, count) in POLICY_STATES.into_iter().zip([assessment.pods.current, assessment.pods.stale]) {
            self.families.policy_pods.with_label_values(&[namespace, name, state]).set(count.into());
        }
        self.policies.insert(id.clone());
    }

    pub fn keep_policies(&mut self, existing: &HashSet<&PolicyId>) {
        for id in self.policies.extract_if(|id| !existing.contains(id)) {
            let [namespace, name] = policy_labels(&id);
            let _ = self.families.policy_ready.remove_label_values(&[namespace, name]);
            for state in POLICY_STATES {
                let _ = self.families.policy_pods.remove_label_values(&[namespace, name, state]);
            }
        }
    }

    fn member(&mut self, key: &Arc<WorkloadKey>) -> &mut Member {
        self.workloads.entry(key.clone()).or_insert_with(|| {
            let fits = self.namespaces.len() < MAX_NAMESPACES || self.namespaces.contains_key(&key.namespace);
            let name = if fits { key.namespace.as_str() } else { OTHER };
            // A bare Pod's workload has the Pod's name, which no label may hold.
            let is_bare = key.workload.kind == "Pod";
            let is_named = fits && !is_bare && self.named < MAX_WORKLOADS;
            let kind = if is_named || is_bare { key.workload.kind.as_str() } else { OTHER };
            let workload = if is_named { key.workload.name.as_str() } else { OTHER };
            let mut labels =
                Arc::new(WorkloadLabels { namespace: name.into(), kind: kind.into(), workload: workload.into() });
            let namespace = self.namespaces.entry(name.to_owned()).or_default();
            namespace.members += 1;
            if is_named {
                self.named += 1;
            } else {
                labels = namespace.shared.get(&labels).cloned().unwrap_or(labels);
                namespace.shared.insert(labels.clone());
            }
            self.families.add_workload(&labels);
            Member { labels, is_named, pods: PodsByState::default(), last_trouble: None, is_gone: false }
        })
    }
}

impl Families {
    fn new() -> prometheus::Result<Self> {
        let histogram = |name, help| {
            HistogramVec::new(HistogramOpts::from(opts(name, help)).buckets(BUCKETS.to_vec()), &["namespace", "phase"])
        };
        Ok(Self {
            start: histogram("pod_start_seconds", "Time from a Pod's creation to each phase of its start.")?,
            stop: histogram("pod_stop_seconds", "Time that a Pod took to stop, in total and after SIGTERM.")?,
            deadline_kills: ByWorkload::counter(
                "deadline_kills_total",
                "Containers that got SIGKILL at the end of the grace period.",
                None,
            )?,
            drain_timeouts: ByWorkload::counter(
                "drain_timeouts_total",
                "Drain steps that reached their timeout with connections still open.",
                None,
            )?,
            tasks_cut_short: ByWorkload::counter(
                "tasks_cut_short_total",
                "Containers that were still busy when their time to stop ran out.",
                None,
            )?,
            hook_failures: ByWorkload::counter("hook_failures_total", "Failed hooks and steps.", Some("hook"))?,
            restarts: ByWorkload::counter("container_restarts_total", "Container restarts, by cause.", Some("cause"))?,
            withheld_restarts: ByWorkload::counter(
                "withheld_restarts_total",
                "Liveness restarts that are known to have been withheld, by cause.",
                Some("cause"),
            )?,
            workload_pods: ByWorkload::gauge("workload_pods", "A workload's matched Pods, by state.", Some("state"))?,
            workload_p95: ByWorkload::gauge(
                "workload_p95_seconds",
                "The 95th percentile of a workload's recent start and stop times.",
                Some("phase"),
            )?,
            policy_pods: IntGaugeVec::new(
                opts("policy_pods", "A policy's Pods, by state."),
                &["namespace", "policy", "state"],
            )?,
            policy_ready: IntGaugeVec::new(
                opts("policy_ready", "1 if the policy is Ready."),
                &["namespace", "policy"],
            )?,
        })
    }

    fn by_workload(&self) -> [&ByWorkload; 8] {
        [
            &self.deadline_kills,
            &self.drain_timeouts,
            &self.tasks_cut_short,
            &self.hook_failures,
            &self.restarts,
            &self.withheld_restarts,
            &self.workload_pods,
            &self.workload_p95,
        ]
    }

    fn collectors(&self) -> Vec<Box<dyn Collector>> {
        let mut all: Vec<Box<dyn Collector>> = vec![
            Box::new(self.start.clone()),
            Box::new(self.stop.clone()),
            Box::new(self.policy_pods.clone()),
            Box::new(self.policy_ready.clone()),
        ];
        all.extend(self.by_workload().map(|family| Box::new(family.clone()) as _));
        all
    }

    fn of(&self, phase: Phase) -> &HistogramVec {
        if phase.is_of_stop() { &self.stop } else { &self.start }
    }

    /// Creates its counters at zero, since a rate can't see the increase that creates a series.
    fn add_workload(&self, labels: &Arc<WorkloadLabels>) {
        self.deadline_kills.add(labels, None, 0.0);
        self.drain_timeouts.add(labels, None, 0.0);
        self.tasks_cut_short.add(labels, None, 0.0);
        for hook in Hook::ALL {
            self.hook_failures.add(labels, Some(hook.as_str()), 0.0);
        }
        for cause in Cause::ALL {
            self.restarts.add(labels, Some(cause.as_str()), 0.0);
        }
        for cause in WithheldBy::ALL {
            self.withheld_restarts.add(labels, Some(cause.as_label()), 0.0);
        }
        for phase in Phase::ALL {
            self.of(phase).with_label_values(&[labels.namespace.as_str(), phase.as_str()]);
        }
    }

    fn remove_workload(&self, labels: &WorkloadLabels) {
        self.by_workload().iter().for_each(|family| family.remove(labels));
    }

    /// Adds the difference, since other workloads may share the gauges.
    fn move_pods(&self, labels: &Arc<WorkloadLabels>, from: PodsByState, to: PodsByState) {
        for ((state, from), to) in POD_STATES.into_iter().zip(from).zip(to) {
            self.workload_pods.add(labels, Some(state), f64::from(to) - f64::from(from));
        }
    }
}

fn policy_labels(id: &PolicyId) -> [&str; 2] {
    [id.namespace.as_deref().unwrap_or_default(), &id.name]
}

#[cfg(test)]
mod tests {
    use lifecycle_engine::{base::moment::Moment, k8s::workload::Workload};

    use super::*;
    use crate::controllers::reports::decide::Transition;

    fn add(metrics: &mut PodMetrics, namespace: &str, kind: &str, name: &str) -> Arc<WorkloadKey> {
        let key = Arc::new(WorkloadKey { namespace: namespace.into(), workload: Workload::new(kind, name) });
        let pods = Some(WorkloadPods { matched: 1, ..WorkloadPods::default() });
        metrics.set_workload(&key, &ReportStatus { pods, ..ReportStatus::default() });
        key
    }

    fn series(collectors: &Collectors) -> Vec<String> {
        let text: String = collectors.scrape().map(Result::unwrap).collect();
        text.lines().filter(|line| line.contains("namespace=")).map(str::to_owned).collect()
    }

    #[test]
    fn workloads_beyond_the_limits_add_to_totals_but_no_series() {
        let collectors = Collectors::default();
        let mut metrics = PodMetrics::new(&collectors).unwrap();
        let mut grow = |range: std::ops::Range<u32>| {
            range.for_each(|index| _ = add(&mut metrics, &format!("n{}", index % 300), "Job", &format!("j{index}")));
            series(&collectors)
        };
        let (before, after) = (grow(0..1200), grow(1200..2400));
        assert_eq!(before.len(), after.len());
        let matched = after.iter().filter(|line| line.contains(r#"state="matched""#));
        assert_eq!(matched.map(|line| line.rsplit(' ').next().unwrap().parse::<u32>().unwrap()).sum::<u32>(), 2400);
    }

    #[test]
    fn series_go_with_their_objects_and_with_the_lease() {
        let collectors = Collectors::default();
        let mut metrics = PodMetrics::new(&collectors).unwrap();
        let keys = [add(&mut metrics, "shop", "Deployment", "web"), add(&mut metrics, "shop", "Pod", "debug-x7")];
        metrics.set_policy(&"shop/all".into(), &Assessment::invalid(""));
        let mentions = |text| series(&collectors).iter().any(|line| line.contains(text));
        assert!(mentions("web") && mentions(r#"policy="all""#) && !mentions("debug-x7"));

        let changes = [
            Change::KilledAtDeadline { grace: 30, after_sigterm: 30 },
            Change::DrainTimedOut { detail: String::new() },
        ];
        let transitions = changes.map(|change| Transition { at: Moment::default(), container: None, change }).into();
        let killed = Instant::now();
        metrics.count(&Seen { key: keys[0].clone(), transitions });
        for key in &keys {
            metrics.forget(key);
        }
        metrics.sweep(killed);
        assert!(mentions(r#"deadline_kills_total{kind="Deployment",namespace="shop",workload="web"} 1"#));
        assert!(mentions(r#"drain_timeouts_total{kind="Deployment",namespace="shop",workload="web"} 1"#));
        metrics.sweep(Instant::now() + LINGER);
        assert!(!mentions("web"));
        metrics.keep_policies(&HashSet::new());
        metrics.keep_namespaces(|_| false);
        assert_eq!(series(&collectors), [""; 0]);
        drop(metrics);
        assert_eq!(collectors.scrape().count(), 0);
    }
}
