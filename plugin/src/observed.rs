//! A live Pod with its Events, as `explain` and `timeline` read them. Times are seconds since 1970.

use lifecycle_engine::{
    pod,
    pod::{Role, items},
};
use serde_json::Value;

use super::manifest;

/// The kubelet needs a moment after the deadline to kill, and to report it.
pub const KILL_SECONDS: i64 = 5;

pub struct Observed {
    pub pod: Value,
    /// Oldest first.
    events: Vec<Event>,
    pub now: i64,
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
    /// Null until the kubelet has reported on it.
    pub status: &'a Value,
}

/// When a deletion began, and when its grace period ends.
#[derive(Clone, Copy)]
pub struct Deletion {
    pub start: i64,
    pub deadline: i64,
}

pub fn time(value: &Value) -> Option<i64> {
    // The runtime reports the epoch for a container that never started.
    Some(value.as_str()?.parse::<jiff::Timestamp>().ok()?.as_second()).filter(|second| *second > 0)
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn now() -> i64 {
    jiff::Timestamp::now().as_second()
}

pub fn condition<'a>(object: &'a Value, name: &str) -> &'a Value {
    items(&object["status"]["conditions"]).iter().find(|condition| condition["type"] == name).unwrap_or(&Value::Null)
}

pub fn has_ended(pod: &Value) -> bool {
    matches!(text(&pod["status"]["phase"]), "Succeeded" | "Failed")
}

impl Event {
    fn new(json: &Value) -> Self {
        let first = [&json["firstTimestamp"], &json["eventTime"], &json["metadata"]["creationTimestamp"]];
        let first = first.into_iter().find_map(time).unwrap_or_default();
        let field = text(&json["involvedObject"]["fieldPath"]);
        Self {
            reason: text(&json["reason"]).to_owned(),
            message: text(&json["message"]).trim_start_matches("(combined from similar events): ").trim().to_owned(),
            container: field.split_once('{').map(|(_, name)| name.trim_end_matches('}').to_owned()),
            is_warning: json["type"] == "Warning",
            is_ours: text(&json["reportingComponent"]).starts_with(lifecycle_engine::names::MANAGER),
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
        Self { pod, events: Event::sorted(events), now }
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
        let condition = condition(&self.pod, name);
        time(&condition["lastTransitionTime"]).filter(|_| condition["status"] == "True")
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
            if let Some(start) = start.filter(|_| has_ended(&self.pod)) {
                return Some(Deletion { start, deadline: start + own });
            }
        }
        Some(Deletion { start: deadline.saturating_sub(grace), deadline })
    }

    /// In the order in which they start.
    pub fn containers(&self) -> impl Iterator<Item = Container<'_>> {
        pod::with_roles(&self.pod).map(|(role, _, spec)| {
            let name = pod::name(spec);
            let list = if role == Role::Ordinary { "containerStatuses" } else { "initContainerStatuses" };
            let status = items(&self.pod["status"][list]).iter().find(|status| pod::name(status) == name);
            Container { name, role, spec, status: status.unwrap_or(&Value::Null) }
        })
    }

    /// Newest first.
    pub fn events(&self) -> impl Iterator<Item = &Event> {
        self.events.iter().rev()
    }

    /// The container's Events with this reason, newest first.
    pub fn events_of(&self, container: &str, reason: &str) -> impl Iterator<Item = &Event> {
        self.events().filter(move |event| event.reason == reason && event.container.as_deref() == Some(container))
    }
}

impl<'a> Container<'a> {
    /// Its `waiting`, `running` or `terminated` state, if that is the one it is in.
    pub fn state(self, name: &str) -> Option<&'a Value> {
        Some(&self.status["state"][name]).filter(|state| state.is_object())
    }

    /// How its previous instance ended.
    pub fn previous_end(self) -> Option<&'a Value> {
        Some(&self.status["lastState"]["terminated"]).filter(|end| end.is_object())
    }

    pub fn running_since(self) -> Option<i64> {
        time(&self.state("running")?["startedAt"])
    }

    pub fn restarts(self) -> i64 {
        self.status["restartCount"].as_i64().unwrap_or_default()
    }

    pub fn hook(self, name: &str) -> Option<&'a Value> {
        Some(&self.spec["lifecycle"][name]).filter(|hook| hook.is_object())
    }
}
