//! Narrows the bindings of the admission policy that guards migrations, so that other Pods cost no CEL evaluation.
//!
//! The chart's bindings take every Pod. So one that Helm has reset is slower and no less safe, and none is watched.

mod decide;

use std::time::Duration;

use k8s_openapi::api::admissionregistration::v1::ValidatingAdmissionPolicyBinding as Binding;
use kube::Api;

use super::context::Context;
use crate::{
    cluster::views::View,
    runtime::{
        controller::{Controller, Next},
        queue::{All, Queue},
    },
};

/// The first, and those that select by labels. The chart has as many.
pub const BINDINGS: usize = 5;
const LOOK_AGAIN: Duration = Duration::from_mins(10);

pub struct GuardBindings {
    context: Context,
    queue: Queue<All>,
}

impl GuardBindings {
    pub fn new(context: Context) -> Self {
        Self { context, queue: Queue::default() }
    }
}

pub fn binding_name(installation: &str, number: usize) -> String {
    if number == 0 { format!("{installation}-migrations") } else { format!("{installation}-migrations-{number}") }
}

impl View for GuardBindings {
    fn policies_changed(&self) {
        self.queue.add(All);
    }
}

impl Controller for GuardBindings {
    const NAME: &'static str = "guard-bindings";
    type Key = All;

    fn queue(&self) -> &Queue<All> {
        &self.queue
    }

    async fn reconcile(&self, _: &All) -> anyhow::Result<Next> {
        let Context { client, writer, caches, name, .. } = &self.context;
        let policies = caches.policies();
        if !policies.iter().any(|policy| policy.is_guarded()) {
            // No namespace has a guard, so no binding costs anything.
            return Ok(Next::Idle);
        }
        let (api, mut bindings) = (Api::<Binding>::all(client.clone()), Vec::new());
        for number in 0..BINDINGS {
            bindings.push(api.get_opt(&binding_name(name, number)).await?);
        }
        let (writes, is_last_step) = decide::next_step(&bindings, &policies)?;
        for write in writes {
            writer.write(&write).await?;
        }
        Ok(Next::After(if is_last_step { LOOK_AGAIN } else { Duration::ZERO }))
    }
}
