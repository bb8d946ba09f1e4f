//! The few fields that the leader reads of other kinds.

use k8s_openapi::api::{
    apps,
    batch::{self, v1::JobStatus},
    discovery::{self, v1::EndpointConditions},
};
use kube::{Resource, api::ObjectMeta};
use serde::Deserialize;
use serde_json::Value;

use super::raw::without_managed_fields;

#[derive(Clone, Debug, Deserialize, Resource)]
#[resource(inherit = batch::v1::Job)]
pub struct Job {
    #[serde(deserialize_with = "without_managed_fields")]
    pub metadata: ObjectMeta,
    #[serde(default)]
    pub status: JobStatus,
}

#[derive(Clone, Debug, Deserialize, Resource)]
#[resource(inherit = discovery::v1::EndpointSlice)]
pub struct EndpointSlice {
    #[serde(deserialize_with = "without_managed_fields")]
    pub metadata: ObjectMeta,
    pub endpoints: Option<Vec<Endpoint>>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Endpoint {
    #[serde(default)]
    pub conditions: EndpointConditions,
}

#[derive(Clone, Debug, Deserialize, Resource)]
#[resource(inherit = apps::v1::ControllerRevision)]
pub struct ControllerRevision {
    #[serde(deserialize_with = "without_managed_fields")]
    pub metadata: ObjectMeta,
    #[serde(default)]
    pub data: Value,
    #[serde(default)]
    pub revision: u64,
}

#[derive(Clone, Debug, Deserialize, Resource)]
#[resource(inherit = apps::v1::Deployment)]
pub struct Deployment {
    #[serde(deserialize_with = "without_managed_fields")]
    metadata: ObjectMeta,
    #[serde(default)]
    pub spec: DeploymentSpec,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct DeploymentSpec {
    pub strategy: Value,
}
