//! The resources that the plugin reads and writes, besides workloads.

use std::sync::LazyLock;

use k8s_openapi::api::{
    admissionregistration::v1::MutatingWebhookConfiguration,
    apps::v1::{Deployment, ReplicaSet},
    batch::v1::Job,
    core::v1::{Event, LimitRange, Namespace, Node, PersistentVolumeClaim, Pod, Secret, Service},
    discovery::v1::EndpointSlice,
    networking::v1::NetworkPolicy,
    policy::v1::PodDisruptionBudget,
};
use kube::{
    Resource,
    api::{ApiResource, DynamicObject},
    core::Request,
};
use lifecycle_engine::api::{ClusterManagedLifecycle, LifecycleReport, ManagedLifecycle};

pub static BUDGETS: LazyLock<ApiResource> = of::<PodDisruptionBudget>();
pub static CLAIMS: LazyLock<ApiResource> = of::<PersistentVolumeClaim>();
pub static CLUSTER_POLICIES: LazyLock<ApiResource> = of::<ClusterManagedLifecycle>();
pub static DEPLOYMENTS: LazyLock<ApiResource> = of::<Deployment>();
pub static ENDPOINT_SLICES: LazyLock<ApiResource> = of::<EndpointSlice>();
pub static EVENTS: LazyLock<ApiResource> = of::<Event>();
pub static JOBS: LazyLock<ApiResource> = of::<Job>();
pub static LIMIT_RANGES: LazyLock<ApiResource> = of::<LimitRange>();
pub static NAMESPACES: LazyLock<ApiResource> = of::<Namespace>();
pub static NETWORK_POLICIES: LazyLock<ApiResource> = of::<NetworkPolicy>();
pub static NODES: LazyLock<ApiResource> = of::<Node>();
pub static PODS: LazyLock<ApiResource> = of::<Pod>();
pub static POLICIES: LazyLock<ApiResource> = of::<ManagedLifecycle>();
pub static REPLICA_SETS: LazyLock<ApiResource> = of::<ReplicaSet>();
pub static REPORTS: LazyLock<ApiResource> = of::<LifecycleReport>();
pub static SECRETS: LazyLock<ApiResource> = of::<Secret>();
pub static SERVICES: LazyLock<ApiResource> = of::<Service>();
pub static WEBHOOKS: LazyLock<ApiResource> = of::<MutatingWebhookConfiguration>();

const fn of<K: Resource<DynamicType = ()>>() -> LazyLock<ApiResource> {
    LazyLock::new(|| ApiResource::erase::<K>(&()))
}

pub(super) fn request_for(resource: &ApiResource, namespace: Option<&str>) -> Request {
    Request::new(DynamicObject::url_path(resource, namespace))
}
