//! Keeps the webhook narrowed to the namespaces that a policy can reach.

mod decide;
mod selectors;
#[cfg(test)]
mod tests;

use std::time::Duration;

use k8s_openapi::api::admissionregistration::v1::MutatingWebhookConfiguration;
use kube::Api;
use tokio::time::Instant;

use super::context::Context;
use crate::{
    cluster::views::View,
    runtime::{
        controller::{Controller, Next},
        queue::{All, Queue},
        write::Subject,
        writer::is_routine,
    },
};

/// Every API server loads each new version, so a burst of policies is taken together.
const GATHER: Duration = Duration::from_millis(200);
/// A write, the one that gives up its fields, and a few that lose a race.
const MAX_WRITES: usize = 6;

pub struct Narrowing {
    context: Context,
    queue: Queue<All>,
}

impl View for Narrowing {
    fn policies_changed(&self) {
        self.look_soon();
    }
}

impl Controller for Narrowing {
    const NAME: &'static str = "narrowing";
    type Key = All;

    fn queue(&self) -> &Queue<All> {
        &self.queue
    }

    async fn follow(&self) {
        let mut configuration = self.context.caches.webhook_configuration.subscribe();
        while configuration.changed().await.is_ok() {
            self.look_soon();
        }
    }

    async fn reconcile(&self, _: &All) -> anyhow::Result<Next> {
        let name = &self.context.name;
        self.narrow(name).await.inspect_err(|error| {
            let cause = format!("the MutatingWebhookConfiguration {name} cannot be updated: {error}");
            self.context.mail.webhook_reach.fail(cause);
        })?;
        Ok(Next::Idle)
    }
}

impl Narrowing {
    pub fn new(context: Context) -> Self {
        Self { context, queue: Queue::default() }
    }

    fn look_soon(&self) {
        if self.context.narrows {
            self.queue.add_after(All, GATHER);
        }
    }

    /// Reads no cache, which could show a policy as covered by a version that has been replaced.
    async fn narrow(&self, name: &str) -> anyhow::Result<()> {
        let Context { client, writer, caches, mail, .. } = &self.context;
        let (api, policies) = (Api::<MutatingWebhookConfiguration>::all(client.clone()), caches.policies());
        for _ in 0..MAX_WRITES {
            let Some(configuration) = api.get_opt(name).await? else {
                mail.webhook_reach.lose(format!("the MutatingWebhookConfiguration {name} does not exist"));
                return Ok(());
            };
            let operations = decide::changes(&configuration, &policies);
            if operations.is_empty() {
                mail.webhook_reach.cover(&policies, Instant::now());
                return Ok(());
            }
            let write = Subject::of(&configuration).json_patch(operations)?.by(decide::FIELD_MANAGER);
            if let Err(error) = writer.write(&write).await.map_err(anyhow::Error::from)
                && !is_routine(&error)
            {
                return Err(error);
            }
        }
        anyhow::bail!("something else keeps changing it")
    }
}
