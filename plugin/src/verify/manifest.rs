//! The Job that runs the client.

use lifecycle_engine::{names, pod::items};
use serde_json::{Value, json};

use super::target::Target;
use crate::args::Verify;

pub const CONTAINER: &str = "client";
/// How far ahead the plugin keeps the Job's deadline. If the plugin is killed, Kubernetes removes the Job after this.
pub const LEASE_SECONDS: u64 = 30;

/// What the cluster says about how the client can run.
#[derive(Default)]
pub struct Surroundings {
    pub image: String,
    pub pull_secrets: Vec<String>,
    pub limit_ranges: Vec<Value>,
}

pub fn job(target: &Target, args: &Verify, around: &Surroundings) -> Value {
    let own = &target.kind.template(&target.object)["spec"];
    let mut labels: Value = args.client_labels.iter().cloned().collect();
    labels[names::SKIP] = "true".into();
    labels[names::VERIFY_CLIENT] = "true".into();
    let mut pull_secrets = items(&own["imagePullSecrets"]).to_vec();
    for secret in around.pull_secrets.iter().map(|name| json!({"name": name})) {
        if !pull_secrets.contains(&secret) {
            pull_secrets.push(secret);
        }
    }
    json!({
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"generateName": "lifecycle-verify-", "labels": {names::VERIFY_CLIENT: "true"}},
        "spec": {
            "activeDeadlineSeconds": LEASE_SECONDS,
            "ttlSecondsAfterFinished": 0,
            // A Job that failed would be removed at once, with the log that says why. This one waits to retry.
            "backoffLimit": 6,
            "template": {
                "metadata": {"labels": labels},
                "spec": {
                    "restartPolicy": "Never",
                    "terminationGracePeriodSeconds": 1,
                    "automountServiceAccountToken": false,
                    "enableServiceLinks": false,
                    "nodeSelector": {"kubernetes.io/os": "linux"},
                    "tolerations": own["tolerations"],
                    "imagePullSecrets": pull_secrets,
                    "containers": [{
                        "name": CONTAINER,
                        "image": around.image,
                        "imagePullPolicy": "IfNotPresent",
                        // The kubelet would expand $(NAME) in a path or header.
                        "args": ["load", json!(target.plan).to_string().replace('$', "$$")],
                        "resources": resources(&around.limit_ranges),
                        "terminationMessagePolicy": "FallbackToLogsOnError",
                        // The image names its user, so a platform that assigns another one can do so.
                        "securityContext": {
                            "runAsNonRoot": true,
                            "allowPrivilegeEscalation": false,
                            "readOnlyRootFilesystem": true,
                            "capabilities": {"drop": ["ALL"]},
                            "seccompProfile": {"type": "RuntimeDefault"},
                        },
                    }],
                },
            },
        },
    })
}

/// A quota may demand values, and a LimitRange may refuse ours. Its own defaults are sure to pass.
fn resources(limit_ranges: &[Value]) -> Value {
    let limits = || limit_ranges.iter().flat_map(|range| items(&range["spec"]["limits"]));
    let mut resources = json!({});
    for (name, request, limit) in [("cpu", "100m", "1"), ("memory", "64Mi", "256Mi")] {
        if limits().all(|limit| limit["default"][name].is_null() && limit["defaultRequest"][name].is_null()) {
            resources["requests"][name] = request.into();
            resources["limits"][name] = limit.into();
        }
    }
    resources
}
