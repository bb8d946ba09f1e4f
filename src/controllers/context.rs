//! What every controller works with.

use std::sync::Arc;

use k8s_openapi::NamespaceResourceScope;
use kube::{Api, Client, Resource};
use lifecycle_engine::mutate::Settings;

use super::mail::Mail;
use crate::{
    cluster::{Caches, gauges::Gauges},
    runtime::{events::Events, metrics::Metrics, writer::Writer},
};

#[derive(Clone)]
pub struct Context {
    /// Only for reading.
    pub client: Client,
    pub writer: Writer,
    /// Filled before any controller starts.
    pub caches: Arc<Caches>,
    pub gauges: Arc<dyn Gauges>,
    pub events: Events,
    pub metrics: Arc<Metrics>,
    /// `settings.jobs` says whether the operator may create Jobs.
    pub settings: Arc<Settings>,
    /// Whether the operator may restart Deployments.
    pub rollouts: bool,
    /// The chart's name for its objects.
    pub name: String,
    /// Whether the webhook is to be narrowed.
    pub narrows: bool,
    pub mail: Arc<Mail>,
}

impl Context {
    #[must_use]
    pub fn for_term(&self, writer: Writer) -> Self {
        let mail = Mail::default();
        if self.narrows {
            mail.webhook_reach.reset();
        }
        Self { writer, mail: Arc::new(mail), ..self.clone() }
    }

    pub fn api<K: Resource<Scope = NamespaceResourceScope, DynamicType = ()>>(&self, namespace: &str) -> Api<K> {
        Api::namespaced(self.client.clone(), namespace)
    }
}
