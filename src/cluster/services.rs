//! The little that admission needs of each Service.

use k8s_openapi::api::core::v1;
use lifecycle_engine::k8s::{pod::Labels, service::Service};
use serde_json::json;

use super::raw::Raw;

/// Every replica keeps one for each Service, and even the smallest map takes over 300 bytes.
#[derive(Clone, Debug, PartialEq)]
pub struct PackedService {
    selector: Box<[(String, String)]>,
    rest: Service,
}

impl PackedService {
    /// One with no selector is kept too, since a policy may wait for it.
    pub fn of(Raw { metadata, spec, .. }: &Raw<v1::Service>) -> Self {
        let mut rest = Service::from_json(&json!({"metadata": {"name": metadata.name}, "spec": spec}));
        let selector: Box<[_]> = std::mem::take(&mut rest.selector).into_iter().collect();
        Self { selector, rest }
    }

    pub fn name(&self) -> &str {
        &self.rest.name
    }

    pub fn if_selects(&self, pod: &Labels) -> Option<Service> {
        let selects = !self.selector.is_empty() && self.selector.iter().all(|(key, value)| pod.get(key) == Some(value));
        selects.then(|| self.unpack())
    }

    pub fn selects_one_revision(&self) -> bool {
        self.selector.iter().any(|(key, _)| key == lifecycle_engine::base::names::TEMPLATE_HASH)
    }

    pub fn unpack(&self) -> Service {
        Service { selector: self.selector.iter().cloned().collect(), ..self.rest.clone() }
    }
}
