//! A live Pod with its Events, as `explain` and `timeline` read them. Times are seconds since 1970.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::LazyLock,
};

use lifecycle_engine::{
    api::Learn,
    base::moment::Moment,
    k8s::{
        pod::{self, Role},
        status::{
            ContainerShape, ContainerSpec, ContainerStatus, End, Ending, Exit, Hint, Hints, KubeletEvent, PodStatus,
            Terminated, unfinished_start,
        },
    },
};
use serde::Deserialize;
use serde_json::Value;

use crate::manifest;

/// The kubelet needs a moment after the deadline to kill, and to report it.
pub const KILL_SECONDS: i64 = 5;

static NO_STATUS: LazyLock<ContainerStatus> = LazyLock::new(ContainerStatus::default);

pub struct Observed {
    pub pod: Value,
    pub status: PodStatus,
    /// Oldest first.
    events: Vec<Event>,
    pub now: i64,
    /// The containers whose startup budget the current policies learn and apply.
    pub learning: BTreeMap<String, Learn>,
    /// The waits at the scheduling gate that are known to have passed.
    pub passed_waits: BTreeSet<Awaited>,
    /// The end of the log of the agent's init container, while that runs and if it can be read.
    pub wait_log: Option<String>,
}

pub struct Event {
    pub reason: String,
    pub message: String,
    pub container: Option<String>,
    pub is_warning: bool,
    /// The operator sent it.
    pub is_ours: bool,
    pub first: i64,
    pub last: i64,
}

#[derive(Clone, Copy)]
pub struct Container<'a> {
    pub name: &'a str,
    pub role: Role,
    pub spec: &'a Value,
    /// Empty until the kubelet has reported on it.
    pub status: &'a ContainerStatus,
}

/// When a deletion began, and when its grace period ends.
#[derive(Clone, Copy)]
pub struct Deletion {
    pub start: i64,
    pub deadline: i64,
}

pub fn time(value: &Value) -> Option<i64> {
    Some(value.as_str()?.parse::<jiff::Timestamp>().ok()?.as_second())
}

pub fn finished(end: &Terminated) -> Option<i64> {
    end.finished_at.map(Moment::unix)
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn now() -> i64 {
    jiff::Timestamp::now().as_second()
}

pub fn status_of(pod: &Value) -> PodStatus {
    // A Pod from the API server always has this shape.
    PodStatus::deserialize(&pod["status"]).unwrap_or_default()
}

impl Event {
    fn new(json: &Value) -> Self {
        let first = [&json["firstTimestamp"], &json["eventTime"], &json["metadata"]["creationTimestamp"]];
        let first = first.into_iter().find_map(time).unwrap_or_default();
        let field = text(&json["involvedObject"]["fieldPath"]);
        Self {
            reason: text(&json["reason"]).to_owned(),
            message: text(&json["message"]).trim_start_matches("(combined from similar events): ").trim().to_owned(),
            container: pod::container_in_field_path(field).map(str::to_owned),
            is_warning: json["type"] == "Warning",
            is_ours: text(&json["reportingComponent"]).starts_with(lifecycle_engine::base::names::MANAGER),
            first,
            last: time(&json["series"]["lastObservedTime"]).or_else(|| time(&json["lastTimestamp"])).unwrap_or(first),
        }
    }

    /// Oldest first. Times have whole seconds, and within one the server's order is by name, which ends in nanoseconds.
    pub fn sorted(events: &[Value]) -> Vec<Self> {
        let mut events: Vec<Self> = events.iter().map(Self::new).collect();
        events.sort_by_key(|event| event.last);
        events
    }
}

impl Observed {
    pub fn new(pod: Value, events: &[Value], now: i64) -> Self {
        let (learning, passed_waits, wait_log) = Default::default();
        Self { status: status_of(&pod), pod, events: Event::sorted(events), now, learning, passed_waits, wait_log }
    }

    pub fn set_pod(&mut self, pod: Value) {
        (self.status, self.pod) = (status_of(&pod), pod);
    }

    pub fn set_events(&mut self, events: &[Value]) {
        self.events = Event::sorted(events);
    }

    pub fn name(&self) -> &str {
        manifest::name(&self.pod)
    }

    pub fn namespace(&self) -> &str {
        text(&self.pod["metadata"]["namespace"])
    }

    pub fn created(&self) -> i64 {
        time(&self.pod["metadata"]["creationTimestamp"]).unwrap_or(self.now)
    }

    /// When the condition last became true, if it is.
    pub fn since(&self, name: &str) -> Option<i64> {
        self.status.true_since(name).map(Moment::unix)
    }

    pub fn deletion(&self) -> Option<Deletion> {
        let deadline = time(&self.pod["metadata"]["deletionTimestamp"])?;
        let grace = self.pod["metadata"]["deletionGracePeriodSeconds"].as_i64().unwrap_or_default();
        if grace == 0 {
            // The kubelet's final delete overwrites both fields, and only its Events still say when the stop began.
            let own = i64::from(pod::grace_seconds(&self.pod));
            let stops =
                self.events().filter(|event| event.reason == "Killing" && event.message.starts_with("Stopping"));
            let start = stops.map(|event| event.last).filter(|start| deadline - start <= own + KILL_SECONDS).min();
            if let Some(start) = start.filter(|_| self.status.has_ended()) {
                return Some(Deletion { start, deadline: start + own });
            }
        }
        Some(Deletion { start: deadline.saturating_sub(grace), deadline })
    }

    /// In the order in which they start.
    pub fn containers(&self) -> impl Iterator<Item = Container<'_>> {
        pod::with_roles(&self.pod).map(|(role, _, spec)| {
            let name = pod::name(spec);
            Container { name, role, spec, status: self.status.container(name).unwrap_or(&NO_STATUS) }
        })
    }

    /// Why this instance of the container ended.
    pub fn why_ended(&self, container: Container<'_>, end: &Terminated) -> End {
        let exit = Exit::of(end);
        let mut hints = Hints::default();
        for event in self.events.iter().filter(|event| event.container.as_deref() == Some(container.name)) {
            // A repeated Event keeps only its first and last times.
            if event.first <= exit.finished.unix() && event.last >= exit.started.unix() {
                let at = Moment::from_unix(event.last).min(exit.finished);
                let Event { reason, message, .. } = event;
                let event = KubeletEvent { pod_uid: "", container: container.name, reason, message, at };
                Hint::of(event).inspect(|hint| hints.add(hint));
            }
        }
        let spec = ContainerSpec::deserialize(container.spec).unwrap_or_default();
        let shape = ContainerShape::of(&spec, container.role, pod::grace_seconds(&self.pod));
        let is_after_failed_post_start = container.status.is_after_failed_post_start();
        // The status does not say whether an earlier instance had passed its startup probe.
        Ending { container: &shape, exit: &exit, is_after_failed_post_start, came_up: false, hints }.end()
    }

    /// The container whose postStart hook is running, and since when.
    pub fn in_post_start(&self) -> Option<(Container<'_>, i64)> {
        let started =
            unfinished_start(self.events.iter().map(|Event { reason, message, container, last, .. }| {
                let container = container.as_deref().unwrap_or_default();
                KubeletEvent { pod_uid: "", container, reason, message, at: Moment::from_unix(*last) }
            }))?;
        let container = self.containers().find(|container| container.name == started.container)?;
        let ended = container.status.latest_end().and_then(|end| end.finished_at);
        let is_unreported = !container.is_running() && ended.is_none_or(|ended| ended < started.at);
        (container.hook("postStart").is_some() && is_unreported).then_some((container, started.at.unix()))
    }

    /// Newest first.
    pub fn events(&self) -> impl Iterator<Item = &Event> {
        self.events.iter().rev()
    }

    /// The container's Events with this reason, newest first.
    pub fn events_of(&self, container: &str, reason: &str) -> impl Iterator<Item = &Event> {
        self.events().filter(move |event| event.reason == reason && event.container.as_deref() == Some(container))
    }

    /// The latest Event about a failure of this probe.
    pub fn probe_failure(&self, container: &str, kind: pod::ProbeKind) -> Option<&Event> {
        self.events_of(container, "Unhealthy").find(|event| event.message.to_lowercase().starts_with(kind.name()))
    }
}

impl<'a> Container<'a> {
    pub fn is_running(self) -> bool {
        self.status.state.running.is_some()
    }

    /// How it ended, unless it has been restarted or waits for that.
    pub fn terminated(self) -> Option<&'a Terminated> {
        self.status.state.terminated.as_ref()
    }

    pub fn running_since(self) -> Option<i64> {
        self.status.running_since().map(Moment::unix)
    }

    pub fn hook(self, name: &str) -> Option<&'a Value> {
        Some(&self.spec["lifecycle"][name]).filter(|hook| hook.is_object())
    }
}

/// The subject of a `service` or `job` wait.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Awaited {
    Service(String),
    Job(String),
}
