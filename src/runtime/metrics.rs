//! The operator's own metrics. The metrics of Pods are in `controllers::reports`.

use std::sync::LazyLock;

use lifecycle_engine::{api::record::MigrationState, mutate::Topic};
use prometheus::{Histogram, IntCounter, IntCounterVec, IntGauge, IntGaugeVec};

use super::collectors::{Collectors, Registration, opts};

/// How an admission ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Mutated,
    Unchanged,
    Denied,
    /// The engine failed on the Pod.
    Fault,
    /// The request was no AdmissionReview, or too large.
    Invalid,
}

impl Verdict {
    const ALL: [Self; 5] = [Self::Mutated, Self::Unchanged, Self::Denied, Self::Fault, Self::Invalid];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Mutated => "mutated",
            Self::Unchanged => "unchanged",
            Self::Denied => "denied",
            Self::Fault => "fault",
            Self::Invalid => "invalid",
        }
    }
}

/// How the webhook answered an eviction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EvictionResult {
    Allowed,
    Delayed,
    /// It was refused because the Pod is busy.
    Held,
    /// It was allowed, although a policy asks for a replacement first.
    LeftOut,
    /// It was allowed because of an error.
    Fault,
}

impl EvictionResult {
    const ALL: [Self; 5] = [Self::Allowed, Self::Delayed, Self::Held, Self::LeftOut, Self::Fault];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Allowed => "allowed",
            Self::Delayed => "delayed",
            Self::Held => "held",
            Self::LeftOut => "left_out",
            Self::Fault => "fault",
        }
    }
}

/// How a wait for a replacement has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Replacement {
    /// The replacement was Ready in time.
    Ready,
    TimedOut,
    /// The Pod was not evicted, and waits no longer. This can follow either of the others.
    Returned,
}

impl Replacement {
    const ALL: [Self; 3] = [Self::Ready, Self::TimedOut, Self::Returned];

    pub fn as_label(self) -> &'static str {
        match self {
            Self::Ready => "ready",
            Self::TimedOut => "timed_out",
            Self::Returned => "returned",
        }
    }
}

/// Why an Event did not reach the API server.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EventLoss {
    QueueFull,
    WriteFailed,
}

impl EventLoss {
    const ALL: [Self; 2] = [Self::QueueFull, Self::WriteFailed];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::QueueFull => "queue_full",
            Self::WriteFailed => "write_failed",
        }
    }
}

#[derive(Debug)]
pub struct Metrics {
    pub collectors: Collectors,
    pub admission_seconds: Histogram,
    pub admissions: IntCounterVec,
    pub skipped_steps: IntCounterVec,
    pub gated_pods: IntGauge,
    pub gate_seconds: Histogram,
    pub migrations: IntCounterVec,
    pub early_starts: IntCounter,
    pub evictions: IntCounterVec,
    pub replacements: IntCounterVec,
    pub replacing_pods: IntGauge,
    pub unreadable_reports: IntCounter,
    reconciles: IntCounterVec,
    pub dropped_events: IntCounterVec,
    pub leader: IntGauge,
    pub certificate_expiry: IntGaugeVec,
    _registration: Registration,
}

/// One for the process, because objects are decoded inside the client, where no context can be passed.
pub static WATCHES: LazyLock<WatchMetrics> = LazyLock::new(|| {
    let by_kind = |name, help| IntCounterVec::new(opts(name, help), &["kind"]).ok();
    WatchMetrics {
        errors: by_kind("watch_errors_total", "Failed attempts to list or watch a kind of object."),
        undecodable: by_kind("undecodable_objects_total", "Times that an object could not be decoded, by kind."),
    }
});

pub struct WatchMetrics {
    errors: Option<IntCounterVec>,
    undecodable: Option<IntCounterVec>,
}

impl WatchMetrics {
    fn all(&self) -> impl Iterator<Item = &IntCounterVec> {
        self.errors.iter().chain(&self.undecodable)
    }

    /// Creates the series, so that their first increase shows in a rate.
    pub fn start(&self, kind: &str) {
        self.all().for_each(|counters| counters.with_label_values(&[kind]).inc_by(0));
    }

    pub fn count_error(&self, kind: &str) {
        self.errors.iter().for_each(|counters| counters.with_label_values(&[kind]).inc());
    }

    pub fn count_undecodable(&self, kind: &str) {
        self.undecodable.iter().for_each(|counters| counters.with_label_values(&[kind]).inc());
    }
}

impl Metrics {
    pub fn new() -> prometheus::Result<Self> {
        let collectors = Collectors::default();
        let mut own = collectors.registration();
        #[cfg(target_os = "linux")]
        own.add_boxed(Box::new(prometheus::process_collector::ProcessCollector::for_self()))?;
        WATCHES.all().try_for_each(|counters| own.add_boxed(Box::new(counters.clone())))?;
        Ok(Self {
            admission_seconds: own.histogram(
                "admission_duration_seconds",
                "Time from receiving an admission request to answering it.",
                &[0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.5, 2.5],
            )?,
            admissions: own.counters(
                "admissions_total",
                "Admission requests, by result.",
                "result",
                &Verdict::ALL.map(Verdict::as_str),
            )?,
            skipped_steps: own.counters(
                "admission_skipped_steps_total",
                "Parts of a policy that could not be applied to a Pod, by topic.",
                "topic",
                &Topic::ALL.map(Topic::as_str),
            )?,
            gated_pods: own.gauge("gated_pods", "Pods that wait at the operator's scheduling gate.")?,
            gate_seconds: own.histogram(
                "gate_wait_seconds",
                "Time from a Pod's creation until the operator removed its scheduling gate.",
                &[1.0, 2.5, 5.0, 10.0, 30.0, 60.0, 120.0, 300.0, 600.0, 1800.0],
            )?,
            migrations: own.counters(
                "migrations_total",
                "Jobs of migrations and of post-rollout steps that entered each state.",
                "state",
                &MigrationState::ALL.map(MigrationState::as_label),
            )?,
            early_starts: own.counter(
                "migration_early_starts_total",
                "Pods that started before their migration, because they were created before its step applied.",
            )?,
            evictions: own.counters(
                "evictions_total",
                "Eviction requests, by result.",
                "result",
                &EvictionResult::ALL.map(EvictionResult::as_str),
            )?,
            replacements: own.counters(
                "replacements_total",
                "Replacements before an eviction that reached each outcome.",
                "outcome",
                &Replacement::ALL.map(Replacement::as_label),
            )?,
            replacing_pods: own.gauge("replacing_pods", "Pods whose eviction waits for a replacement.")?,
            unreadable_reports: own.counter(
                "unreadable_reports_total",
                "Times that a LifecycleReport was loaded and a part of it could not be read.",
            )?,
            reconciles: own.add(IntCounterVec::new(
                opts("reconciles_total", "Reconciles, by controller and result."),
                &["controller", "result"],
            )?)?,
            dropped_events: own.counters(
                "events_dropped_total",
                "Events that were not written, by cause.",
                "cause",
                &EventLoss::ALL.map(EventLoss::as_str),
            )?,
            leader: own.gauge("leader", "1 on the replica that holds the Lease.")?,
            certificate_expiry: own.add(IntGaugeVec::new(
                opts(
                    "certificate_expiry_timestamp_seconds",
                    "When the webhook's serving certificate and its CA expire.",
                ),
                &["certificate"],
            )?)?,
            collectors,
            _registration: own,
        })
    }

    pub fn count_reconcile(&self, controller: &'static str, succeeded: bool) {
        for (result, happened) in [("ok", succeeded), ("error", !succeeded)] {
            self.reconciles.with_label_values(&[controller, result]).inc_by(happened.into());
        }
    }
}
