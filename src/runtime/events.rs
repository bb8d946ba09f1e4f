//! Kubernetes Events, written in the background: work never waits for one, or fails because of one.

use std::{
    collections::HashSet,
    hash::BuildHasher,
    sync::{Arc, Mutex},
    time::Duration,
};

use backon::Retryable;
use jiff::Timestamp;
use k8s_openapi::{
    api::{core::v1::ObjectReference, events::v1::Event},
    apimachinery::pkg::apis::meta::v1::{MicroTime, OwnerReference},
};
use kube::{
    Api, Client,
    api::{ObjectMeta, PostParams},
};
use lifecycle_engine::base::{digest, names};
use tokio::{sync::Notify, time::Instant};

use super::{
    client::{is_gone, is_transient},
    clock,
    fair_queue::FairQueue,
    metrics::{EventLoss, Metrics},
    recovery::{BACK_OFF, lock},
};

/// Each gated Pod gets two Events, and a rollout can have thousands of Pods.
const QUEUE: usize = 8192;
const RETRIES: usize = 2;
const MAX_NOTE_BYTES: usize = 1024;
/// Events expire after an hour by default, so one that is still true is published again.
const REPUBLISH_AFTER: Duration = Duration::from_mins(20);
const MAX_REMEMBERED: usize = 4 * QUEUE;
/// Events are lost in bursts, which must not flood the log.
const BETWEEN_WARNINGS: Duration = Duration::from_mins(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EventType {
    Normal,
    Warning,
}

/// An Event, apart from the object that it is about.
#[derive(Clone, Debug, PartialEq)]
pub struct Notice {
    pub event_type: EventType,
    pub reason: &'static str,
    pub note: String,
}

impl Notice {
    pub fn normal(reason: &'static str, note: String) -> Self {
        Self { event_type: EventType::Normal, reason, note }
    }

    pub fn warning(reason: &'static str, note: String) -> Self {
        Self { event_type: EventType::Warning, reason, note }
    }
}

#[derive(Clone)]
pub struct Events {
    recent: Arc<Mutex<RecentEvents>>,
    queued: Arc<Notify>,
}

/// An Event that is still to be written.
struct Pending {
    /// A hash of the rest.
    content: String,
    regarding: ObjectReference,
    event_type: EventType,
    reason: String,
    note: String,
    time: Timestamp,
}

/// What has become of recent Events.
struct RecentEvents {
    queue: FairQueue<Pending>,
    /// The hashes of those that are queued or written. Repeats are most of what is published, and take no room in the
    /// queue.
    published: HashSet<u64>,
    since: Instant,
    last_warning: Option<Instant>,
    metrics: Arc<Metrics>,
}

impl Events {
    /// The publisher, and the task that writes for it.
    pub fn new(client: Client, instance: &str, metrics: Arc<Metrics>) -> (Self, impl Future<Output = ()> + use<>) {
        let events = Self::with_capacity(QUEUE, metrics);
        (events.clone(), events.write(client, instance.to_owned()))
    }

    fn with_capacity(capacity: usize, metrics: Arc<Metrics>) -> Self {
        let (queue, published) = (FairQueue::new(capacity), HashSet::new());
        let recent = RecentEvents { queue, published, since: Instant::now(), last_warning: None, metrics };
        Self { recent: Arc::new(Mutex::new(recent)), queued: Arc::default() }
    }

    /// Publishes an Event about an object. It is named after its content, so repeating it, on this leader or the
    /// next, adds nothing. It is dropped if the queue is full.
    pub fn publish(&self, regarding: ObjectReference, notice: &Notice) {
        self.publish_as(regarding, notice.event_type, notice.reason, &notice.note);
    }

    /// The same, for a reason that is known only at run time.
    pub fn publish_as(&self, regarding: ObjectReference, event_type: EventType, reason: &str, note: &str) {
        let (pending, mut recent) = (Pending::new(regarding, event_type, reason, note), lock(&self.recent));
        if !recent.insert_if_new(&pending.content) {
            return;
        }
        let namespace = pending.namespace().to_owned();
        if let Some(dropped) = recent.queue.push(&namespace, pending) {
            recent.record_loss(&dropped, EventLoss::QueueFull, "the queue is full");
        }
        self.queued.notify_one();
    }

    async fn write(self, client: Client, instance: String) {
        loop {
            let Some(pending) = lock(&self.recent).queue.pop() else {
                self.queued.notified().await;
                continue;
            };
            if let Err(error) = pending.write(&client, &instance).await {
                lock(&self.recent).record_loss(&pending, EventLoss::WriteFailed, &error.to_string());
            }
        }
    }
}

/// For a program that ends when it has done its work.
pub async fn write_now(client: &Client, regarding: ObjectReference, notice: &Notice) -> kube::Result<()> {
    Pending::new(regarding, notice.event_type, notice.reason, &notice.note).write(client, names::MANAGER).await
}

impl Pending {
    fn new(regarding: ObjectReference, event_type: EventType, reason: &str, note: &str) -> Self {
        let content = digest::of_text(&format!("{}/{reason}/{note}", regarding.uid.as_deref().unwrap_or_default()));
        let note = note[..note.floor_char_boundary(MAX_NOTE_BYTES)].to_owned();
        Self { content, regarding, event_type, reason: reason.to_owned(), note, time: clock::now() }
    }

    async fn write(&self, client: &Client, instance: &str) -> kube::Result<()> {
        let (api, event) = (Api::namespaced(client.clone(), self.namespace()), self.to_event(instance));
        let create = async || api.create(&PostParams::default(), &event).await;
        match create.retry(BACK_OFF.with_max_times(RETRIES)).when(is_transient).await {
            Err(kube::Error::Api(status)) if status.is_already_exists() || is_gone(&status) => Ok(()),
            result => result.map(drop),
        }
    }

    fn namespace(&self) -> &str {
        self.regarding.namespace.as_deref().unwrap_or("default")
    }

    fn name(&self) -> String {
        digest::suffixed(self.regarding.name.as_deref().unwrap_or(names::MANAGER), &self.content, 253)
    }

    fn to_event(&self, instance: &str) -> Event {
        Event {
            metadata: ObjectMeta {
                name: Some(self.name()),
                namespace: Some(self.namespace().to_owned()),
                ..ObjectMeta::default()
            },
            type_: Some(if self.event_type == EventType::Normal { "Normal" } else { "Warning" }.to_owned()),
            reason: Some(self.reason.clone()),
            action: Some(self.reason.clone()),
            note: Some(self.note.clone()),
            event_time: Some(MicroTime(self.time)),
            regarding: Some(self.regarding.clone()),
            reporting_controller: Some(names::MANAGER.to_owned()),
            reporting_instance: Some(instance.to_owned()),
            ..Event::default()
        }
    }
}

impl RecentEvents {
    /// Remembers the Event, and returns whether it was new.
    fn insert_if_new(&mut self, content: &str) -> bool {
        if self.since.elapsed() > REPUBLISH_AFTER || self.published.len() > MAX_REMEMBERED {
            (self.published, self.since) = (HashSet::new(), Instant::now());
        }
        self.published.insert(self.published.hasher().hash_one(content))
    }

    /// Counts a lost Event, and lets it be published again.
    fn record_loss(&mut self, event: &Pending, loss: EventLoss, cause: &str) {
        self.published.remove(&self.published.hasher().hash_one(&event.content));
        self.metrics.dropped_events.with_label_values(&[loss.as_str()]).inc();
        if self.last_warning.is_none_or(|last| last.elapsed() >= BETWEEN_WARNINGS) {
            self.last_warning = Some(Instant::now());
            tracing::warn!(
                event = event.name(),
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

pub fn pod_reference(namespace: &str, name: &str, uid: &str) -> ObjectReference {
    let [api_version, kind, name, uid] = ["v1", "Pod", name, uid].map(str::to_owned);
    reference(&OwnerReference { api_version, kind, name, uid, ..OwnerReference::default() }, namespace)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn repeats_take_no_room_and_a_dropped_event_is_counted_and_can_be_published_again() {
        let metrics = Arc::new(Metrics::new().unwrap());
        let events = Events::with_capacity(2, metrics.clone());
        let say = |notes: &[&str]| {
            for note in notes {
                events.publish_as(ObjectReference::default(), EventType::Normal, "Waiting", note);
            }
            std::iter::from_fn(|| Some(lock(&events.recent).queue.pop()?.note)).collect::<Vec<_>>()
        };
        assert_eq!(say(&["a", "a", "b", "c"]), ["a", "b"]);
        assert_eq!(say(&["a", "b", "c"]), ["c"]);
        assert_eq!(metrics.dropped_events.with_label_values(&["queue_full"]).get(), 1);
    }
}
