//! What mutation knows about the cluster around a Pod.

use serde_json::Value;

use crate::k8s::{
    network_policy::NetworkPolicy,
    pod::{self, Labels, RESOURCES},
    service::Service,
};

/// The default is a cluster about which nothing is known.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Environment {
    /// Of the Pod's namespace.
    pub limit_ranges: LimitRanges,
    /// The minor version of Kubernetes.
    pub minor_version: Option<u32>,
    /// The most memory that one mutated Pod may take, in bytes.
    pub memory_budget: usize,
}

impl Environment {
    /// Enough for a Pod with 25,000 environment variables.
    pub const MAX_MEMORY_BUDGET: usize = 16 << 20;

    /// From the `minor` of the API server's `/version`, which some providers follow with a `+`.
    pub fn parse_minor_version(minor: &str) -> Option<u32> {
        minor.trim_end_matches('+').parse().ok()
    }
}

impl Default for Environment {
    fn default() -> Self {
        Self { limit_ranges: LimitRanges::default(), minor_version: None, memory_budget: Self::MAX_MEMORY_BUDGET }
    }
}

/// What LimitRanges demand of the CPU and memory of each container, and of each Pod.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct LimitRanges {
    containers: [Bounds; RESOURCES.len()],
    pods: [Bounds; RESOURCES.len()],
}

/// In thousandths, as [`pod::quantity`] gives them.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Bounds {
    pub min: u128,
    pub max: Option<u128>,
    /// Of the limit to the request.
    pub max_ratio: Option<u128>,
}

impl LimitRanges {
    /// From the `spec` of one LimitRange.
    pub fn from_spec(spec: &Value) -> Self {
        let read = |item: &Value| {
            let bounds = RESOURCES.map(|resource| Bounds {
                min: pod::quantity(&item["min"][resource]).unwrap_or(0),
                max: pod::quantity(&item["max"][resource]),
                max_ratio: pod::quantity(&item["maxLimitRequestRatio"][resource]),
            });
            let of = |kind| if item["type"] == kind { bounds } else { Default::default() };
            Self { containers: of("Container"), pods: of("Pod") }
        };
        pod::items(&spec["limits"]).iter().map(read).collect()
    }

    pub(super) fn bounds(&self) -> impl Iterator<Item = (&'static str, Bounds)> {
        RESOURCES.into_iter().zip(self.containers)
    }

    pub(super) fn pod_bounds(&self) -> impl Iterator<Item = (&'static str, Bounds)> {
        RESOURCES.into_iter().zip(self.pods)
    }
}

impl Bounds {
    pub fn allow(self, request: u128, limit: u128) -> bool {
        request >= self.min
            && self.max.is_none_or(|max| limit <= max)
            && self.max_ratio.is_none_or(|ratio| limit.saturating_mul(1000) <= request.saturating_mul(ratio))
    }
}

/// A Pod must satisfy all of them.
impl FromIterator<Self> for LimitRanges {
    fn from_iter<I: IntoIterator<Item = Self>>(ranges: I) -> Self {
        ranges.into_iter().fold(Self::default(), |mut all, one| {
            for (all, one) in all.containers.iter_mut().zip(one.containers).chain(all.pods.iter_mut().zip(one.pods)) {
                all.min = all.min.max(one.min);
                all.max = [all.max, one.max].into_iter().flatten().min();
                all.max_ratio = [all.max_ratio, one.max_ratio].into_iter().flatten().min();
            }
            all
        })
    }
}

/// The environment of one Pod.
#[derive(Clone, Copy, Default)]
pub struct PodEnvironment<'a> {
    pub environment: Environment,
    pub namespace_labels: Option<&'a Labels>,
    /// The Services of the namespace, where they are known.
    pub services: &'a [Service],
    /// Likewise.
    pub network_policies: &'a [NetworkPolicy],
}
