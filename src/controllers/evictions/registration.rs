//! Completes the configuration of the webhook for evictions with a path and the CA. Every replica does this, so it needs no leader.
//!
//! A request to this webhook replaces a Pod, and API servers do not authenticate themselves to webhooks. So the path is
//! random, and known only to those who may read the configuration.

use std::sync::Arc;

use anyhow::Context as _;
use arc_swap::ArcSwapOption;
use futures::StreamExt;
use k8s_openapi::api::admissionregistration::v1::MutatingWebhookConfiguration;
use kube::Api;
use rustls::crypto::SecureRandom;
use serde_json::json;

use crate::{
    cluster::{
        secret_path,
        watch::{changes, named},
    },
    controllers::context::Context,
    runtime::{
        controller::{Controller, Next},
        queue::{All, Queue},
        write::Subject,
    },
};

pub const PREFIX: &str = "/evict/";

pub struct Registration {
    pub context: Context,
    /// Of the configuration of the webhook for Pods.
    pub name: String,
    /// Whether to copy the CA from the other webhook's configuration. If not, cert-manager sets it.
    pub copies_ca: bool,
    pub random: &'static dyn SecureRandom,
    /// The path that API servers call.
    pub path: Arc<ArcSwapOption<String>>,
    pub queue: Queue<All>,
}

impl Controller for Registration {
    const NAME: &'static str = "eviction-webhook-path";
    type Key = All;

    fn queue(&self) -> &Queue<All> {
        &self.queue
    }

    async fn follow(&self) {
        let mut source = self.context.caches.webhook_configuration.subscribe();
        tokio::join!(
            changes(self.api(), &named(&self.own_name())).map(|_| self.queue.add(All)).collect::<()>(),
            async {
                while source.changed().await.is_ok() {
                    self.queue.add(All);
                }
            }
        );
    }

    async fn reconcile(&self, _: &All) -> anyhow::Result<Next> {
        let configuration = self.api().get(&self.own_name()).await?;
        let webhook = configuration.webhooks.iter().flatten().next().context("the configuration has no webhook")?;
        let stored = &webhook.client_config;
        let stored_path = stored.service.as_ref().and_then(|it| it.path.clone()).filter(|it| it.starts_with(PREFIX));
        self.path.store(stored_path.clone().map(Arc::new));
        let mut ca = stored.ca_bundle.clone();
        if self.copies_ca {
            // Not from the cache: a replica that is behind would put an old CA back.
            let source = self.api().get(&self.name).await?;
            ca = source.webhooks.into_iter().flatten().find_map(|it| it.client_config.ca_bundle).or(ca);
        }
        if stored_path.is_none() || ca != stored.ca_bundle {
            let path = stored_path.map_or_else(|| secret_path::new(PREFIX, self.random), Ok)?;
            let entry = json!({"name": webhook.name, "clientConfig": {"caBundle": ca, "service": {"path": path}}});
            self.context
                .writer
                .write(&Subject::of(&configuration).strategic_merge(json!({"webhooks": [entry]})))
                .await?;
            self.path.store(Some(Arc::new(path)));
        }
        Ok(Next::Idle)
    }
}

impl Registration {
    fn own_name(&self) -> String {
        format!("{}-evictions", self.name)
    }

    fn api(&self) -> Api<MutatingWebhookConfiguration> {
        Api::all(self.context.client.clone())
    }
}
