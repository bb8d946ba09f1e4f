//! What a Pod asks the scheduler for.

use serde_json::Value;

use super::{all_containers, containers, init_containers, is_sidecar};

/// The resources that decide a Pod's QoS class.
pub const RESOURCES: [&str; 2] = ["cpu", "memory"];

/// A quantity such as `250m`, `64Mi` or `1e3`, in thousandths of its unit, so that sums compare exactly.
pub fn quantity(value: &Value) -> Option<u128> {
    const SUFFIXES: [(&str, f64); 14] = [
        ("", 1.0),
        ("n", 1e-9),
        ("u", 1e-6),
        ("m", 1e-3),
        ("k", 1e3),
        ("M", 1e6),
        ("G", 1e9),
        ("T", 1e12),
        ("P", 1e15),
        ("Ki", 1024.0),
        ("Mi", 1_048_576.0),
        ("Gi", 1_073_741_824.0),
        ("Ti", 1_099_511_627_776.0),
        ("Pi", 1_125_899_906_842_624.0),
    ];
    let units = match value {
        Value::String(text) => {
            SUFFIXES.iter().find_map(|(suffix, scale)| Some(text.strip_suffix(suffix)?.parse::<f64>().ok()? * scale))?
        }
        number => number.as_f64()?,
    };
    #[expect(clippy::cast_possible_truncation, clippy::cast_sign_loss, reason = "the cast saturates, as wanted")]
    Some((units * 1000.0).round() as u128)
}

/// An absent request defaults to the limit.
fn request(holder: &Value, resource: &str) -> Option<u128> {
    quantity(&holder["resources"]["requests"][resource]).or_else(|| quantity(&holder["resources"]["limits"][resource]))
}

/// Whether every container's CPU and memory requests equal its limits.
pub fn is_guaranteed(pod: &Value) -> bool {
    all_containers(pod).all(|container| {
        RESOURCES.iter().all(|resource| {
            let limit = quantity(&container["resources"]["limits"][resource]);
            limit.is_some_and(|limit| limit > 0) && request(container, resource) == limit
        })
    })
}

/// The most that the containers may request together, where the Pod has resources of its own.
pub fn pod_level_request(pod: &Value, resource: &str) -> Option<u128> {
    request(&pod["spec"], resource)
}

/// The greater of: all that runs together in the end, and any init container with the sidecars before it.
pub fn effective_request(pod: &Value, resource: &str) -> u128 {
    let of = |container| request(container, resource).unwrap_or(0);
    let (mut sidecars, mut peak) = (0_u128, 0);
    for container in init_containers(pod) {
        let with_sidecars = sidecars.saturating_add(of(container));
        peak = peak.max(with_sidecars);
        if is_sidecar(container) {
            sidecars = with_sidecars;
        }
    }
    peak.max(containers(pod).iter().map(of).fold(sidecars, u128::saturating_add))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn spellings_of_one_quantity_are_equal() {
        assert_eq!(quantity(&json!("100m")), Some(100));
        assert_eq!(quantity(&json!("0.1")), Some(100));
        assert_eq!(quantity(&json!(0.1)), Some(100));
        assert_eq!(quantity(&json!("1Mi")), quantity(&json!("1024Ki")));
        assert_eq!(quantity(&json!("1e3")), quantity(&json!("1k")));
        assert_eq!(quantity(&json!("lots")), None);
    }

    #[test]
    fn a_sidecar_adds_to_the_init_containers_after_it() {
        let container =
            |cpu, policy: Option<&str>| json!({"restartPolicy": policy, "resources": {"limits": {"cpu": cpu}}});
        let request = |init| {
            effective_request(&json!({"spec": {"initContainers": init, "containers": [container(1, None)]}}), "cpu")
        };
        assert_eq!(request([container(4, None), container(2, Some("Always"))]), 4000);
        assert_eq!(request([container(2, Some("Always")), container(4, None)]), 6000);
    }
}
