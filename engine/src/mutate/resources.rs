//! The CPU and memory of injected init containers.
//!
//! A Pod reserves the greater of its containers' requests and its largest init container's. Autoscalers lower only the
//! former, so an init container that had the app's requests would keep them reserved. The values here are small, but
//! each is present exactly where the app has it and is never above the app's. So the Pod keeps its QoS class, and passes
//! every quota and LimitRange that it passed.

use serde_json::{Value, json};

use super::{edit, environment::Bounds, pass::Pass};
use crate::{base::names, k8s::pod};

/// In thousandths, as [`pod::quantity`] gives them.
pub const MEBIBYTE: u128 = 1000 << 20;

pub struct Sizes {
    pub request: u128,
    /// Starting a container takes CPU time too, so a lower limit would slow every start.
    pub limit: u128,
    /// For a Guaranteed Pod, in which the two must be equal.
    pub both: u128,
}

fn sizes(resource: &str) -> Sizes {
    if resource == "cpu" {
        Sizes { request: 10, limit: 500, both: 100 }
    } else {
        Sizes { request: 16 * MEBIBYTE, limit: 64 * MEBIBYTE, both: 32 * MEBIBYTE }
    }
}

/// The app's own CPU, memory and ephemeral storage values.
pub fn like(app: &Value) -> Value {
    let mut resources = json!({});
    for side in ["limits", "requests"] {
        let figures = edit::pick(&app["resources"][side], &["cpu", "ephemeral-storage", "memory"]);
        edit::set_unless_empty(&mut resources, side, figures);
    }
    resources
}

pub fn for_agent(pod: &Value, pass: &Pass<'_>) -> Value {
    sized(pod, pass, sizes)
}

/// The app's values, lowered to these sizes.
pub fn sized(pod: &Value, pass: &Pass<'_>, sizes: fn(&str) -> Sizes) -> Value {
    let mut resources = like(pass.request.settings.app_container(pod));
    let is_guaranteed = pod::is_guaranteed(pod);
    for (resource, bounds) in pass.around.environment.limit_ranges.bounds() {
        let Sizes { request, limit, both } = sizes(resource);
        let (request, limit) = if is_guaranteed { (both, both) } else { (request, limit) };
        lower(&mut resources, "limits", resource, limit.max(bounds.min));
        lower_request(&mut resources, resource, request, bounds);
    }
    resources
}

/// A step runs the user's program, so it keeps its limits. It can still use what the Pod has reserved for the app.
pub fn lower_requests_of_step(step: &mut Value, pod: &Value, pass: &Pass<'_>) {
    // Such a variable often sizes a heap or a thread pool.
    let reads_request = |variable: &Value| {
        let resource = variable["valueFrom"]["resourceFieldRef"]["resource"].as_str();
        resource.is_some_and(|resource| resource.starts_with("requests."))
    };
    if !step["resources"].is_object() || pod::is_guaranteed(pod) || pod::items(&step["env"]).iter().any(reads_request) {
        return;
    }
    for (resource, bounds) in pass.around.environment.limit_ranges.bounds() {
        lower_request(&mut step["resources"], resource, sizes(resource).request, bounds);
    }
}

fn lower_request(resources: &mut Value, resource: &str, wanted: u128, bounds: Bounds) {
    let limit = resources["limits"][resource].clone();
    let by_ratio = pod::quantity(&limit).zip(bounds.max_ratio.filter(|ratio| *ratio > 0));
    let by_ratio = by_ratio.map_or(0, |(limit, ratio)| limit.saturating_mul(1000).div_ceil(ratio));
    // The API server takes an absent request to be the limit.
    if !limit.is_null() && resources["requests"][resource].is_null() {
        resources["requests"][resource] = limit;
    }
    lower(resources, "requests", resource, wanted.max(bounds.min).max(by_ratio));
}

/// Lowers a value that is present.
fn lower(resources: &mut Value, side: &str, resource: &str, amount: u128) {
    let (rounded, text) = if resource == "cpu" {
        (amount, format!("{amount}m"))
    } else {
        let mebibytes = amount.div_ceil(MEBIBYTE);
        (mebibytes.saturating_mul(MEBIBYTE), format!("{mebibytes}Mi"))
    };
    if pod::quantity(&resources[side][resource]).is_some_and(|present| present > rounded) {
        resources[side][resource] = text.into();
    }
}

/// The agent's copy and its log count towards the Pod's ephemeral storage limit, and the kubelet evicts a Pod that is
/// over it. They take about 4 MiB, which should be no more than a tenth.
pub fn has_no_room_for_agent(pod: &Value) -> bool {
    let limit = |container: &Value| pod::quantity(&container["resources"]["limits"]["ephemeral-storage"]);
    let together = pod::long_running(pod).filter_map(limit).reduce(u128::saturating_add);
    let init = pod::init_containers(pod).iter().filter(|container| pod::name(container) != names::AGENT_CONTAINER);
    together.max(init.filter_map(limit).max()).is_some_and(|limit| limit < 40 * MEBIBYTE)
}
