//! Kubernetes Events, written in the background: work never waits for one, or fails because of one.

use std::{
    collections::HashSet,
    time::{Duration, Instant},
};

use jiff::Timestamp;
use k8s_openapi::{
    api::{core::v1::ObjectReference, events::v1::Event},
    apimachinery::pkg::apis::meta::v1::{MicroTime, OwnerReference},
};
use kube::{
    Api, Client,
    api::{ObjectMeta, PostParams},
};
use tokio::sync::mpsc;

use super::API_TIMEOUT;
use crate::{digest, names};

const QUEUE: usize = 512;
const MAX_NOTE_BYTES: usize = 1024;
/// Events expire after an hour by default, so what still holds is said again.
const MEMORY: Duration = Duration::from_mins(20);
const MAX_REMEMBERED: usize = 8192;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tone {
    Normal,
    Warning,
}

#[derive(Clone)]
pub struct Events {
    queue: mpsc::Sender<Event>,
    instance: String,
}

impl Events {
    /// The publisher, and the task that writes for it.
    pub fn new(client: Client, instance: &str) -> (Self, impl Future<Output = ()> + use<>) {
        let (queue, receiver) = mpsc::channel(QUEUE);
        (Self { queue, instance: instance.to_owned() }, write(client, receiver))
    }

    /// Says something about an object. The Event is named after its content, so saying it again, on this leader or the
    /// next, adds nothing. It is dropped if the queue is full.
    pub fn publish(&self, regarding: ObjectReference, tone: Tone, reason: &str, note: &str) {
        let content = digest::of_text(&format!("{}/{reason}/{note}", regarding.uid.as_deref().unwrap_or_default()));
        let event = Event {
            metadata: ObjectMeta {
                name: Some(digest::suffixed(regarding.name.as_deref().unwrap_or(names::MANAGER), &content, 253)),
                namespace: Some(regarding.namespace.clone().unwrap_or_else(|| "default".to_owned())),
                ..ObjectMeta::default()
            },
            type_: Some(if tone == Tone::Normal { "Normal" } else { "Warning" }.to_owned()),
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
            tracing::debug!(reason, "an Event was dropped, since the queue is full");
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

async fn write(client: Client, mut queue: mpsc::Receiver<Event>) {
    let (mut written, mut since) = (HashSet::new(), Instant::now());
    while let Some(event) = queue.recv().await {
        if since.elapsed() > MEMORY || written.len() > MAX_REMEMBERED {
            (written, since) = (HashSet::new(), Instant::now());
        }
        if written.contains(&event.metadata.name) {
            continue;
        }
        let api = Api::namespaced(client.clone(), event.metadata.namespace.as_deref().unwrap_or_default());
        match tokio::time::timeout(API_TIMEOUT, api.create(&PostParams::default(), &event)).await {
            Ok(Ok(_)) => {}
            Ok(Err(kube::Error::Api(status))) if status.is_already_exists() => {}
            failure => {
                tracing::debug!(?failure, "an Event was not written");
                continue;
            }
        }
        written.insert(event.metadata.name);
    }
}
