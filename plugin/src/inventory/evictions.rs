//! The obstacles to `eviction: ReplaceFirst` that need more than the Pod. The webhook for new Pods does not see them.

use lifecycle_engine::eviction::Obstacle;
use serde_json::Value;

use super::{Inventory, Pods};

impl Inventory {
    pub(super) fn eviction_obstacle(&self, pods: &Pods, object: &Value, pod: &Value) -> Option<Obstacle> {
        let claim = |name: &str| self.claims.get(&(pods.namespace.clone(), name.to_owned()));
        Obstacle::of_strategy(&object["spec"]["strategy"]).or_else(|| Obstacle::of_claims(pod, claim)).or_else(|| {
            let service = self.services.selecting_one_revision(&pods.namespace, &pods.labels)?;
            Some(Obstacle::Service(service.name.clone()))
        })
    }
}
