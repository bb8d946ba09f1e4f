//! `busy`: asks Pods whether they are in the middle of a task, and marks those that are, so that a scale-down removes
//! the others first.
//!
//! The asking is this controller's watch: it updates the view, and queues a Pod only if that has something to write.

mod decide;
mod schedule;

use std::{
    pin::pin,
    sync::{Arc, Mutex},
    time::Duration,
};

use futures::{StreamExt, stream::FuturesUnordered};
use kube::{Api, Client};
use lifecycle_engine::{base::names, policy::PolicySet};
use tokio::{
    sync::Notify,
    time::{Instant, sleep, sleep_until},
};

use self::{
    decide::{IDLE, Marks, Update},
    schedule::{Question, Schedule},
};
use super::context::Context;
use crate::{
    cluster::{
        Key, Pod,
        views::View,
        watch::{self, Change},
    },
    runtime::{
        clock,
        controller::{Controller, Next},
        events::pod_reference,
        memory::release_memory,
        queue::Queue,
        recovery::lock,
        writer::Writer,
    },
};

/// Questions are started at most this often, since each round looks at every Pod.
const ROUND: Duration = Duration::from_millis(100);
/// The longest that a new Pod waits for a round.
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
/// Each question and each write frees its buffers, which the allocator would keep.
const BETWEEN_RELEASES: Duration = Duration::from_millis(500);
/// At most 200 writes a second, however many Pods change at once.
const BETWEEN_WRITES: Duration = Duration::from_millis(5);

pub struct Busy {
    context: Context,
    schedule: Mutex<Schedule>,
    has_pods: Notify,
    next_write: Mutex<Instant>,
    queue: Queue<Arc<Key>>,
}

impl View for Busy {
    fn policies_changed(&self) {
        let mut keys: Vec<_> = lock(&self.schedule).with_state().cloned().collect();
        keys.sort();
        self.queue.add_all(keys.into_iter().filter(|key| self.decide(key).is_some()));
    }

    fn pod(&self, change: &Change<Pod>) {
        let stopped = lock(&self.schedule).apply(change, Instant::now());
        self.queue.add_all(stopped);
        if let Some(pod) = change.object().filter(|pod| pod.annotation(names::BUSY_SOURCES).is_some()) {
            self.has_pods.notify_one();
            // A write of the last leader may arrive late.
            if is_marked(pod) && !is_wanted(&self.context.caches.policies(), pod.namespace()) {
                self.queue.add(Arc::new(Key::of(pod)));
            }
        }
    }

    fn needs_pods(&self) -> bool {
        lock(&self.schedule).with_state().next().is_some()
    }
}

impl Controller for Busy {
    const NAME: &'static str = "busy";
    const WORKERS: usize = 8;
    type Key = Arc<Key>;

    fn queue(&self) -> &Queue<Self::Key> {
        &self.queue
    }

    async fn follow(&self) {
        lock(&self.schedule).forget_questions();
        let (mut open, mut released) = (FuturesUnordered::new(), Instant::now());
        loop {
            let (now, policies) = (Instant::now(), self.context.caches.policies());
            let due = lock(&self.schedule).start_due(now, |namespace| is_wanted(&policies, namespace));
            if !due.is_empty() && now >= released + BETWEEN_RELEASES {
                release_memory();
                released = now;
            }
            open.extend(due.into_iter().map(|question| Box::pin(self.ask(question))));
            let next_due = lock(&self.schedule).next_due();
            let mut pause = pin!(async {
                if let Some(due) = next_due {
                    sleep_until(due.clamp(now + ROUND, now + LONGEST_PAUSE)).await;
                } else {
                    self.has_pods.notified().await;
                    sleep(ROUND).await;
                }
            });
            while tokio::select! { biased; () = &mut pause => false, Some(()) = open.next() => true } {}
        }
    }

    async fn reconcile(&self, key: &Self::Key) -> anyhow::Result<Next> {
        if self.decide(key).is_some() {
            self.await_turn_to_write().await;
        }
        let Some((pod, update)) = self.decide(key) else { return Ok(Next::Idle) };
        if self.context.writer.write_unless_gone(&pod.write(key, &update)).await?
            && let Some(notice) = update.notice()
        {
            self.context.events.publish(pod_reference(&key.namespace, &key.name, &pod.uid.to_string()), &notice);
        }
        Ok(Next::Idle)
    }
}

impl Busy {
    pub fn new(context: Context) -> Self {
        let (schedule, has_pods, queue) = Default::default();
        Self { context, schedule, has_pods, next_write: Mutex::new(Instant::now()), queue }
    }

    async fn ask(&self, question: Question) {
        let gauges = question.sources.values().map(|source| &source.gauge).collect();
        let reading = self.context.gauges.level(question.address, gauges).await;
        lock(&self.schedule).answer(&question, reading, Instant::now());
        if self.decide(&question.key).is_some() {
            self.queue.add(question.key);
        }
    }

    fn decide(&self, key: &Key) -> Option<(Marks, Update)> {
        let is_wanted = is_wanted(&self.context.caches.policies(), &key.namespace);
        let schedule = lock(&self.schedule);
        let (pod, reading) = schedule.get(key, is_wanted)?;
        pod.update(reading, clock::moment().into()).map(|update| (pod.clone(), update))
    }

    async fn await_turn_to_write(&self) {
        let turn = {
            let mut next = lock(&self.next_write);
            *next = Instant::now().max(*next + BETWEEN_WRITES);
            *next
        };
        sleep_until(turn).await;
    }
}

/// A Pod keeps `busy` when its policy changes, as it keeps its hooks. That ends with the last such policy in its reach.
fn is_wanted(policies: &PolicySet, namespace: &str) -> bool {
    !policies.leaves_alone(namespace) && policies.reaching(namespace).any(|policy| policy.has_busy())
}

pub fn is_marked(pod: &Pod) -> bool {
    pod.annotation(names::BUSY).is_some()
}

/// Gives the Pod its own deletion cost back.
pub async fn end(client: &Client, writer: &Writer, key: &Key) -> anyhow::Result<()> {
    let pod = watch::get(Api::<Pod>::namespaced(client.clone(), &key.namespace), &key.name).await?;
    if let Some(pod) = pod.as_ref().map(Marks::of)
        && let Some(update) = pod.update(IDLE, clock::now())
    {
        writer.write_unless_gone(&pod.write(key, &update)).await?;
    }
    Ok(())
}
