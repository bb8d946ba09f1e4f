//! The chart values that are off by default because each can fail a Pod on some cluster, and whether this one can use them.

use std::collections::BTreeSet;

use serde_json::Value;

use super::page::Audited;
use crate::observed::text;

/// The first version in which the feature gate `ImageVolume` is on by default.
const FIRST_WITH_IMAGE_VOLUMES: u32 = 35;
/// The first versions of each runtime that mount an image's subdirectories and let its programs run.
const RUNTIMES: [(&str, (u32, u32)); 2] = [("containerd", (2, 1)), ("cri-o", (1, 33))];

fn major_and_minor(version: &str) -> Option<(u32, u32)> {
    let mut numbers = version.trim_start_matches('v').split(['.', '-', '+']).map(|number| number.parse().ok());
    numbers.next()?.zip(numbers.next()?)
}

pub fn mounts_images(node: &Value) -> bool {
    let info = &node["status"]["nodeInfo"];
    let (runtime, version) = text(&info["containerRuntimeVersion"]).split_once("://").unwrap_or_default();
    info["operatingSystem"] == "windows"
        || (major_and_minor(text(&info["kubeletVersion"])) >= Some((1, FIRST_WITH_IMAGE_VOLUMES))
            && RUNTIMES.iter().any(|(name, first)| runtime == *name && major_and_minor(version) >= Some(*first)))
}

/// `all_nodes_mount_images` is absent if the nodes could not be read.
pub fn image_volume(minor_version: Option<u32>, all_nodes_mount_images: Option<bool>) -> Option<String> {
    const GAIN: &str = "Pods that use the agent then start sooner, with no init container to install it.";
    minor_version.filter(|minor| *minor >= FIRST_WITH_IMAGE_VOLUMES)?;
    match all_nodes_mount_images {
        Some(true) => Some(format!("`agent.imageVolume`: every Linux node has image volumes. {GAIN}")),
        Some(false) => None,
        None => {
            Some(format!("`agent.imageVolume`, if every Linux node has containerd 2.1 or CRI-O 1.33, or later. {GAIN}"))
        }
    }
}

/// `workloads` are those of the whole cluster.
pub fn narrowing(workloads: &[Audited], has_policy_for_all_namespaces: bool) -> Option<String> {
    let namespaces = |is_counted: fn(&Audited) -> bool| {
        workloads.iter().filter(|it| is_counted(it)).map(|it| &it.namespace).collect::<BTreeSet<_>>().len()
    };
    let (with_policy, all) = (namespaces(|it| !it.policies.is_empty()), namespaces(|_| true));
    (!has_policy_for_all_namespaces && with_policy > 0 && with_policy * 2 <= all).then(|| {
        format!(
            "`webhook.onlyNamespacesWithPolicies`: policies select workloads in {with_policy} of {all} namespaces. Pods in \
             the others then cost no call to the webhook. Wait for each new policy to be Ready before you create its Pods."
        )
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn image_volumes_need_the_version_and_the_runtime_on_every_node() {
        for (kubelet, runtime, expected) in [
            ("v1.35.2-gke.1", "containerd://2.1.4", true),
            ("v1.36.0", "cri-o://1.36.1", true),
            ("v1.35.0", "containerd://1.7.27", false),
            ("v1.34.3", "containerd://2.2.0", false),
            ("v1.35.0", "docker://28.1.0", false),
        ] {
            let node = json!({"status": {"nodeInfo": {"kubeletVersion": kubelet, "containerRuntimeVersion": runtime}}});
            assert_eq!(mounts_images(&node), expected, "{kubelet} {runtime}");
        }
        let advised = [(34, Some(true)), (35, Some(false)), (35, Some(true)), (35, None)];
        assert_eq!(
            advised.map(|(minor, nodes)| image_volume(Some(minor), nodes).is_some()),
            [false, false, true, true]
        );
    }
}
