//! Holds Pods at the scheduling gate until their waits are over and their migrations have succeeded. It also runs the
//! steps after a rollout, and writes the conditions of a release into reports.
//!
//! ```text
//! view ──► gather ──► decide (pure) ──► apply
//!            ▲           │
//!            └─ queries ─┘
//! ```
//!
//! A namespace is reconciled as a whole, and never twice at once. That is what keeps two of its workloads from
//! starting migrations together.

mod apply;
mod decide;
mod files;
mod gather;
mod job_pods;
mod jobs;
mod live;
mod objects;
mod read;
mod record;
mod state;
mod view;

use std::time::Duration;

pub use self::{
    objects::{Leftover, leftover},
    view::Gates,
};
use super::context::Context;
use crate::runtime::{
    controller::{Controller, Next},
    queue::Queue,
    recovery::lock,
    writer::worst,
};

/// Gated Pods are looked at this often even when nothing changes, which renews their Events.
const RESYNC: Duration = Duration::from_mins(5);
const FEW_PODS: usize = 10;

impl Controller for Gates {
    const NAME: &'static str = "gates";
    const WORKERS: usize = 10;
    type Key = String;

    fn queue(&self) -> &Queue<String> {
        &self.queue
    }

    async fn follow(&self) {
        let Context { caches, mail, .. } = &self.context;
        let namespaces = async {
            let mut namespaces = caches.namespaces.subscribe();
            while namespaces.changed().await.is_ok() {
                if caches.policies().depends_on_namespace_labels() {
                    self.look_everywhere();
                }
            }
        };
        tokio::join!(namespaces, async {
            loop {
                mail.to_gates.receive().await.into_iter().for_each(|sighting| self.take(sighting));
            }
        });
    }

    /// Fails only after doing all that can be done.
    async fn reconcile(&self, namespace: &String) -> anyhow::Result<Next> {
        let Some(state) = self.cached_state(namespace) else { return Ok(Next::BackOff) };
        let (mut decision, mut errors) = self.gather_and_decide(state).await;
        errors.extend(self.apply(namespace, &mut decision).await);
        errors.extend(decision.undecided.into_iter().map(anyhow::Error::from));
        let mut memory = lock(&self.memory);
        let known = memory.workloads.entry(namespace.clone()).or_default();
        // A write that has failed may be for any of them.
        known.surveying.retain(|_| !errors.is_empty());
        known.surveying.extend(decision.unsettled);
        if *known == view::Workloads::default() {
            memory.workloads.remove(namespace);
        }
        drop(memory);
        worst(errors.into_iter().map(Err))?;
        Ok(if self.has_work(namespace) { Next::After(RESYNC) } else { Next::Idle })
    }

    fn is_large(&self, namespace: &String) -> bool {
        self.pods.read(|rows| rows.in_namespace(namespace).nth(FEW_PODS).is_some())
    }
}
