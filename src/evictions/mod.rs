//! `termination.eviction: ReplaceFirst`: an evicted Pod keeps serving until its replacement is Ready.
//!
//! The webhook refuses the eviction and detaches the Pod, by making the Deployment its controller in place of the
//! ReplicaSet. The ReplicaSet then starts another Pod. The detached one keeps its labels and always has an owner, so
//! Services, budgets, `kubectl drain` and the garbage collector treat it as before.
//!
//! The leader later evicts the Pod, or returns it to its ReplicaSet. All state is in the Pod's metadata.

mod decide;
mod leader;
mod member;
mod notices;
mod registration;
#[cfg(test)]
mod tests;
mod webhook;
mod writes;

use jiff::Timestamp;
pub use leader::run;
use lifecycle_engine::{moment::Moment, policy::Target};
pub use webhook::webhook;
pub use writes::return_all;

use self::member::Member;
use crate::shared::Context;

/// By the current policies. `None` if they do not ask for the Pod to be replaced first.
fn timeout_of(context: &Context, pod: &Member) -> Option<u32> {
    let namespace = pod.namespace();
    let target = Target {
        namespace,
        namespace_labels: &context.caches.namespace_labels(namespace),
        labels: pod.labels(),
        kind: &pod.workload().kind,
    };
    context.caches.policies().for_new_pod(&target).replace_timeout()
}

fn now() -> Moment {
    Timestamp::now().into()
}
