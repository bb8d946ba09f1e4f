//! The CPU and memory of the relay's container.
//!
//! It has each value that the app has, so the Pod keeps its QoS class, passes a quota that demands values, and can still
//! be scaled on utilization. The requests are small, since they are added to the Pod's for as long as it runs.

use serde_json::{Value, json};

use crate::{
    api::RelayResources,
    k8s::pod::{self, RESOURCES},
    mutate::{
        edit,
        pass::Pass,
        resources::{self, MEBIBYTE, Sizes},
    },
};

/// The container runtime needs most of this to start a container.
const LEAST_MEMORY: u128 = 16 * MEBIBYTE;

fn sizes(resource: &str) -> Sizes {
    if resource == "cpu" {
        Sizes { request: 10, limit: 500, both: 100 }
    } else {
        // The kernel's buffers for its sockets count too.
        Sizes { request: LEAST_MEMORY, limit: 128 * MEBIBYTE, both: 64 * MEBIBYTE }
    }
}

/// The API server refuses containers that request more than `spec.resources`, which it may have set to their exact sum.
fn has_pod_level_request(pod: &Value, resource: &str) -> bool {
    pod::pod_level_request(pod, resource).is_some()
}

pub fn obstacle(pod: &Value, pass: &Pass<'_>) -> Option<&'static str> {
    let mut bounds = pass.around.environment.limit_ranges.bounds();
    bounds
        .any(|(resource, bounds)| {
            has_pod_level_request(pod, resource) && (bounds.min > 0 || bounds.max_ratio.is_some())
        })
        .then_some(
            "a LimitRange demands requests of it, and the containers would request more than spec.resources allows",
        )
}

/// The values, and why those that the policy asks for are not used.
pub fn for_relay(pod: &Value, asked: Option<&RelayResources>, pass: &Pass<'_>) -> (Value, Option<&'static str>) {
    let mut own = resources::sized(pod, pass, sizes);
    for side in ["limits", "requests"] {
        let figures = edit::pick(&own[side], &RESOURCES);
        edit::remove(&mut own, side);
        edit::set_unless_empty(&mut own, side, figures);
    }
    for resource in RESOURCES.into_iter().filter(|resource| has_pod_level_request(pod, resource)) {
        // If only the relay had a request, a missing request of the Pod would default to that, and not to its limit.
        if !own["requests"][resource].is_null() {
            own["requests"][resource] = "0".into();
        }
    }
    let Some(asked) = asked.map(|asked| json!(asked)) else { return (own, None) };
    let mut wanted = own.clone();
    for resource in RESOURCES {
        let [request, limit] =
            ["requests", "limits"].map(|side| Some(&asked[side][resource]).filter(|it| !it.is_null()));
        let Some(either) = request.or(limit) else { continue };
        request.inspect(|it| wanted["requests"][resource] = (*it).clone());
        limit.inspect(|it| wanted["limits"][resource] = (*it).clone());
        let [low, high] = ["requests", "limits"].map(|side| pod::quantity(&wanted[side][resource]));
        let is_one_sided = request.is_none() || limit.is_none();
        if is_one_sided && (pod::is_guaranteed(pod) || low.zip(high).is_some_and(|(low, high)| low > high)) {
            (wanted["requests"][resource], wanted["limits"][resource]) = (either.clone(), either.clone());
        }
    }
    match fault(&wanted, pod, pass) {
        None => (wanted, None),
        why => (own, why),
    }
}

fn fault(wanted: &Value, pod: &Value, pass: &Pass<'_>) -> Option<&'static str> {
    pass.around.environment.limit_ranges.bounds().find_map(|(resource, bounds)| {
        let limit = pod::quantity(&wanted["limits"][resource]);
        let request = pod::quantity(&wanted["requests"][resource]).or(limit)?;
        let most = limit.unwrap_or(request);
        let pods_limit = pod::quantity(&pod["spec"]["resources"]["limits"][resource]);
        if request > most {
            Some("a request is above its limit")
        } else if resource == "memory" && limit.is_some_and(|limit| limit < LEAST_MEMORY) {
            Some("the memory limit is under 16Mi")
        } else if (has_pod_level_request(pod, resource) && request > 0) || pods_limit.is_some_and(|it| most > it) {
            Some("the Pod has spec.resources, which the relay shares")
        } else {
            (!bounds.allow(request, most)).then_some("a LimitRange would refuse the Pod")
        }
    })
}

/// Whether a LimitRange for whole Pods allows this Pod only without the relay. A sidecar adds to the Pod's sums.
pub fn outgrows_limit_range(pod: &Value, relay: &Value, pass: &Pass<'_>) -> bool {
    pass.around.environment.limit_ranges.pod_bounds().any(|(resource, bounds)| {
        let allows = |more: Option<&Value>| {
            let all = || pod::long_running(pod).map(|it| &it["resources"]).chain(more);
            let sum = |side: &str| {
                let of_containers = all().filter_map(|it| pod::quantity(&it[side][resource]));
                let own = pod::quantity(&pod["spec"]["resources"][side][resource]);
                own.unwrap_or_else(|| of_containers.fold(0, u128::saturating_add))
            };
            bounds.allow(sum("requests"), sum("limits").max(sum("requests")))
        };
        allows(None) && !allows(Some(relay))
    })
}

/// From 1.37, a missing limit of the Pod is filled in after the webhooks: its request, or its containers' limits together
/// if that is more. The relay's limit must not lift it above the request, or the Pod would no longer be Guaranteed.
pub fn keep_pod_level_limits(pod: &mut Value, pass: &Pass<'_>) {
    const FIRST_WITH_LATE_DEFAULTS: u32 = 37;
    if pass.around.environment.minor_version.is_none_or(|minor| minor < FIRST_WITH_LATE_DEFAULTS) {
        return;
    }
    for resource in RESOURCES {
        let limit = |holder: &Value| pod::quantity(&holder["resources"]["limits"][resource]);
        let request = pod["spec"]["resources"]["requests"][resource].clone();
        let together = pod::long_running(pod).filter_map(limit).fold(0, u128::saturating_add);
        let fits = |request| {
            together <= request && pod::all_containers(pod).all(|it| limit(it).is_some_and(|it| it <= request))
        };
        if limit(&pod["spec"]).is_none() && pod::quantity(&request).is_some_and(fits) {
            pod["spec"]["resources"]["limits"][resource] = request;
        }
    }
}
