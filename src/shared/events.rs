//! Kubernetes Events, written in the background: work never waits for one, or fails because of one.

use std::{
    collections::HashSet,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use jiff::Timestamp;
use k8s_openapi::{
    api::{core::v1::ObjectReference, events::v1::Event},
    apimachinery::pkg::apis::meta::v1::{MicroTime, OwnerReference},
};
use kube::{
    Api, Client, ResourceExt,
    api::{ObjectMeta, PostParams},
};
use lifecycle_engine::{digest, names};
use tokio::sync::mpsc;

use super::{API_TIMEOUT, is_namespace_gone, lock};
use crate::shared::metrics::{EventLoss, Metrics};

const QUEUE: usize = 512;
const MAX_NOTE_BYTES: usize = 1024;
/// Events expire after an hour by default, so one that is still true is published again.
const REPUBLISH_AFTER: Duration = Duration::from_mins(20);
const MAX_REMEMBERED: usize = 8192;
/// Events are lost in bursts, which must not flood the log.
const BETWEEN_WARNINGS: Duration = Duration::from_mins(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EventType {
    Normal,
    Warning,
}

#[derive(Clone)]
pub struct Events {
    queue: mpsc::Sender<Event>,
    instance: String,
    recent: Arc<Mutex<RecentEvents>>,
}

/// What has become of recent Events.
struct RecentEvents {
    /// The names of those that are queued or written. Repeats are most of what is published, and take no room in the
    /// queue.
    published: HashSet<String>,
    since: Instant,
    last_warning: Option<Instant>,
    metrics: Arc<Metrics>,
}

impl Events {
    /// The publisher, and the task that writes for it.
    pub fn new(client: Client, instance: &str, metrics: Arc<Metrics>) -> (Self, impl Future<Output = ()> + use<>) {
        let (queue, receiver) = mpsc::channel(QUEUE);
        let recent = Arc::new(Mutex::new(RecentEvents::new(metrics)));
        (Self { queue, instance: instance.to_owned(), recent: recent.clone() }, write(client, receiver, recent))
    }

    /// Publishes an Event about an object. It is named after its content, so repeating it, on this leader or the
    /// next, adds nothing. It is dropped if the queue is full.
    pub fn publish(&self, regarding: ObjectReference, event_type: EventType, reason: &str, note: &str) {
        let content = digest::of_text(&format!("{}/{reason}/{note}", regarding.uid.as_deref().unwrap_or_default()));
        let name = digest::suffixed(regarding.name.as_deref().unwrap_or(names::MANAGER), &content, 253);
        if !lock(&self.recent).insert_if_new(&name) {
            return;
        }
        let event = Event {
            metadata: ObjectMeta {
                name: Some(name.clone()),
                namespace: Some(regarding.namespace.clone().unwrap_or_else(|| "default".to_owned())),
                ..ObjectMeta::default()
            },
            type_: Some(if event_type == EventType::Normal { "Normal" } else { "Warning" }.to_owned()),
            reason: Some(reason.to_owned()),
            action: Some(reason.to_owned()),
            note: Some(note[..note.floor_char_boundary(MAX_NOTE_BYTES)].to_owned()),
            event_time: Some(MicroTime(Timestamp::now())),
            regarding: Some(regarding),
            reporting_controller: Some(names::MANAGER.to_owned()),
            reporting_instance: Some(self.instance.clone()),
            ..Event::default()
        };
        if self.queue.try_send(event).is_err() {
            lock(&self.recent).record_loss(&name, EventLoss::QueueFull, "the queue is full");
        }
    }
}

impl RecentEvents {
    fn new(metrics: Arc<Metrics>) -> Self {
        Self { published: HashSet::new(), since: Instant::now(), last_warning: None, metrics }
    }

    /// Remembers the Event, and returns whether it was new.
    fn insert_if_new(&mut self, name: &str) -> bool {
        if self.since.elapsed() > REPUBLISH_AFTER || self.published.len() > MAX_REMEMBERED {
            (self.published, self.since) = (HashSet::new(), Instant::now());
        }
        self.published.insert(name.to_owned())
    }

    /// Counts a lost Event, and lets it be published again.
    fn record_loss(&mut self, name: &str, loss: EventLoss, cause: &str) {
        self.published.remove(name);
        self.metrics.dropped_events.with_label_values(&[loss.as_str()]).inc();
        if self.last_warning.is_none_or(|last| last.elapsed() >= BETWEEN_WARNINGS) {
            self.last_warning = Some(Instant::now());
            tracing::warn!(
                event = name,
                cause,
                "Events are being dropped; the metric managed_lifecycle_events_dropped_total counts them"
            );
        }
    }
}

/// The owner of an object in this namespace, as the subject of an Event.
pub fn reference(owner: &OwnerReference, namespace: &str) -> ObjectReference {
    ObjectReference {
        api_version: Some(owner.api_version.clone()),
        kind: Some(owner.kind.clone()),
        namespace: Some(namespace.to_owned()),
        name: Some(owner.name.clone()),
        uid: Some(owner.uid.clone()),
        ..ObjectReference::default()
    }
}

async fn write(client: Client, mut queue: mpsc::Receiver<Event>, recent: Arc<Mutex<RecentEvents>>) {
    while let Some(event) = queue.recv().await {
        let api = Api::namespaced(client.clone(), event.metadata.namespace.as_deref().unwrap_or_default());
        let cause = match tokio::time::timeout(API_TIMEOUT, api.create(&PostParams::default(), &event)).await {
            Ok(Ok(_)) => continue,
            Ok(Err(kube::Error::Api(status))) if status.is_already_exists() || is_namespace_gone(&status) => continue,
            Ok(Err(error)) => error.to_string(),
            Err(_) => "the API server did not respond".to_owned(),
        };
        lock(&recent).record_loss(&event.name_any(), EventLoss::WriteFailed, &cause);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn repeats_take_no_room_and_a_dropped_event_is_counted_and_can_be_published_again() {
        let metrics = Arc::new(Metrics::new().unwrap());
        let (queue, mut queued) = mpsc::channel(2);
        let recent = Arc::new(Mutex::new(RecentEvents::new(metrics.clone())));
        let events = Events { queue, instance: "test".to_owned(), recent };
        let mut say = |notes: &[&str]| {
            for note in notes {
                events.publish(ObjectReference::default(), EventType::Normal, "Waiting", note);
            }
            std::iter::from_fn(|| queued.try_recv().ok()?.note).collect::<Vec<_>>()
        };
        assert_eq!(say(&["a", "a", "b", "c"]), ["a", "b"]);
        assert_eq!(say(&["a", "b", "c"]), ["c"]);
        assert!(metrics.render().unwrap().contains("events_dropped_total{cause=\"queue_full\"} 1\n"));
    }
}
