//! The Job that runs the client, and the objects that it owns.

use anyhow::{Context, Result};
use lifecycle_engine::{
    api::load::Plan,
    base::names,
    k8s::pod::{self, items},
};
use serde_json::{Value, json};

use super::target::Target;
use crate::{args::Verify, cluster::installation::Operator};

pub const CONTAINER: &str = "client";
/// How far ahead the plugin keeps the Job's deadline. If the plugin is killed, Kubernetes removes the Job after this.
pub const LEASE_SECONDS: u64 = 30;

const PLAN_DIRECTORY: &str = "/verify";
const PLAN_FILE: &str = "plan.json";

/// What the cluster says about how the client can run.
#[derive(Default)]
pub struct ClientEnvironment {
    pub image: String,
    pub pull_secrets: Vec<String>,
    pub limit_ranges: Vec<Value>,
}

impl ClientEnvironment {
    /// `pods` are the workload's. They also have the pull secrets that the webhook or their ServiceAccount added.
    pub fn of(
        image: Option<&str>,
        operator: Option<Operator>,
        pods: &[Value],
        limit_ranges: Vec<Value>,
    ) -> Result<Self> {
        let agent = pods
            .iter()
            .flat_map(pod::init_containers)
            .find(|it| pod::name(it) == names::AGENT_CONTAINER || pod::relay::is_relay(it));
        let mut volumes = pods.iter().flat_map(|pod| items(&pod["spec"]["volumes"]));
        let mounted = volumes.find(|it| pod::name(it) == names::AGENT_IMAGE_VOLUME).map(|it| &it["image"]["reference"]);
        let of_agent = agent.map(|agent| &agent["image"]).or(mounted).and_then(Value::as_str);
        let image = image.or(operator.as_ref().map(|it| it.image.as_str())).or(of_agent).map(str::to_owned).context(
            "cannot find the operator's image, which contains the client: the operator is not installed, or you may \
             not read its Deployment. Name the image with --image",
        )?;
        let mut pull_secrets = operator.map(|it| it.pull_secrets).unwrap_or_default();
        let of_pods = pods.iter().flat_map(|pod| items(&pod["spec"]["imagePullSecrets"]));
        pull_secrets.extend(of_pods.map(|secret| pod::name(secret).to_owned()));
        Ok(Self { image, pull_secrets, limit_ranges })
    }
}

pub fn job(name: &str, target: &Target, args: &Verify, around: &ClientEnvironment) -> Value {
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
    let mut job = json!({
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"name": name, "labels": {names::VERIFY_CLIENT: "true"}},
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
    });
    let pod = &mut job["spec"]["template"]["spec"];
    if target.needs_secret() {
        // The kubelet waits for a volume's Secret, which can only be created once its owner has been.
        pod["volumes"] = json!([{"name": "plan", "secret": {"secretName": name}}]);
        pod["containers"][0]["volumeMounts"] = json!([{"name": "plan", "mountPath": PLAN_DIRECTORY, "readOnly": true}]);
        pod["containers"][0]["args"] = json!(["load", format!("--plan-file={PLAN_DIRECTORY}/{PLAN_FILE}")]);
    } else {
        // The kubelet would expand $(NAME) in a path.
        pod["containers"][0]["args"] = json!(["load", json!(target.plan).to_string().replace('$', "$$")]);
    }
    job
}

/// Kubernetes deletes an object with this metadata when the Job goes, whatever has become of the plugin.
fn owned_by(job: &Value) -> Value {
    let (name, uid) = (&job["metadata"]["name"], &job["metadata"]["uid"]);
    json!({
        "name": name,
        "labels": {names::VERIFY_CLIENT: "true"},
        "ownerReferences": [{"apiVersion": "batch/v1", "kind": "Job", "name": name, "uid": uid}],
    })
}

pub fn secret(job: &Value, plan: &Plan) -> Value {
    let data = json!({PLAN_FILE: json!(plan).to_string()});
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": owned_by(job), "immutable": true, "stringData": data})
}

/// The target's Service, without the settings that make it prefer some Pods, and not reachable from outside the cluster.
pub fn service(job: &Value, target: &Target) -> Value {
    let kept =
        ["selector", "ports", "publishNotReadyAddresses", "internalTrafficPolicy", "ipFamilies", "ipFamilyPolicy"];
    let mut spec: Value = kept.into_iter().map(|field| (field, target.service_spec[field].clone())).collect();
    for port in spec["ports"].as_array_mut().into_iter().flatten().filter_map(Value::as_object_mut) {
        port.shift_remove("nodePort");
    }
    json!({"apiVersion": "v1", "kind": "Service", "metadata": owned_by(job), "spec": spec})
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
