//! The Pod that runs a `OncePerRevision` step.

use kube_core::{Selector, SelectorExt};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    agent, claims, edit, env_files, environment::PodEnvironment, injected, notes::Notes, pass::Pass, pause,
    request::Request, shape, steps,
};
use crate::{
    api::{Dependency, InitStep, JobPod, LabelSelector, Release},
    base::names,
    k8s::{pod, workload::Workload},
    policy::MergedStep,
};

/// Labels that say how a Pod is injected, not what it serves.
const KEPT_LABELS: [&str; 4] =
    ["sidecar.istio.io/inject", "istio.io/rev", "istio.io/dataplane-mode", "azure.workload.identity/use"];
/// A proxy injected as an ordinary container would keep the Job from completing.
const NATIVE_PROXY: [&str; 2] =
    ["sidecar.istio.io/nativeSidecar", "config.alpha.linkerd.io/proxy-enable-native-sidecar"];

#[derive(Clone, Debug, PartialEq)]
pub struct MigrationPod {
    /// For the step and the network waits before it.
    pub deadline_seconds: u32,
    pub template: Value,
}

/// The workload's Pod up to the step, as if that were an init container, with the step as its only container. A step
/// that is not an init step comes after all of those. `None` where the step can't be added to this template.
pub fn migration_pod(
    template: &Value,
    merged: MergedStep<'_>,
    request: Request<'_>,
    around: PodEnvironment<'_>,
) -> Option<MigrationPod> {
    let step = merged.step;
    shape::check_shape(template).ok()?;
    let mut container = steps::container(template, step, request.settings).ok()?;
    container["terminationMessagePolicy"] = "FallbackToLogsOnError".into();

    let mut policy = request.policy.clone();
    policy
        .steps
        .retain(|other| other.id() == merged.id() || (!other.step.is_migration() && other.step.name != step.name));
    if policy.steps.iter().all(|other| other.step.name != step.name) {
        policy.steps.push(merged);
    }
    let pass = Pass {
        settled: Vec::new(),
        no_jobs: Some("this is the Job"),
        workload: step.release.as_ref().map_or_else(|| Workload::new(request.kind, ""), Release::source),
        ..Pass::new(template, Request { policy: &policy, ..request }, around)
    };
    let mut pod = pass.run(template).pod;
    let index = edit::position(pod::init_containers(&pod), &step.name)?;
    edit::list(&mut pod["spec"], "initContainers", |init| init.truncate(index));
    forget_other_containers(&mut pod, &mut container);
    env_files::remove_unwritten(&mut container, pod::init_containers(&pod));
    pod["spec"]["containers"] = json!([container]);
    pause::deliver(&mut pod);

    // The app's hooks have gone with it, and so may the need for a longer grace period and for the agent.
    if pod::init_containers(&pod).iter().all(|container| container["lifecycle"].is_null()) {
        pod["spec"]["terminationGracePeriodSeconds"] = pod::grace_seconds(template).into();
    }
    let mut remaining = policy.clone();
    if edit::position(pod::init_containers(&pod), names::AGENT_CONTAINER).is_none() {
        remaining.waits.clear();
    }
    let network_waits = remaining.waits.iter().filter(|(dependency, _)| matches!(dependency, Dependency::Network(_)));
    let deadline_seconds = step.timeout() + network_waits.map(|(_, wait)| wait.timeout()).max().unwrap_or(0);
    if pass.no_agent.is_none() {
        let pass = Pass { no_agent: None, ..Pass::new(template, Request { policy: &remaining, ..request }, around) };
        agent::deliver(&mut pod, &pass, &mut Notes::default());
        // Only the agent can tell a step that has ended from one that has exited with 0 on SIGTERM.
        let fails_if_stopped = InitStep { runs: None, timeout_seconds: Some(deadline_seconds), ..step.clone() };
        let workload_has_agent = || agent::is_in(&Pass::new(template, request, around).run(template).pod);
        if (!pass.avoids_agent() || agent::is_in(&pod) || workload_has_agent())
            && steps::supervise(&mut pod["spec"]["containers"][0], &fails_if_stopped, &pass).is_ok()
        {
            agent::deliver(&mut pod, &pass, &mut Notes::default());
        }
    }
    // A list of pull secrets, even with only the agent's, keeps the service account's from being added.
    if !agent::is_in(&pod) {
        let own = pod::items(&template["spec"]["imagePullSecrets"]);
        edit::list(&mut pod["spec"], "imagePullSecrets", |secrets| secrets.retain(|secret| own.contains(secret)));
    }
    relax_affinity_to_itself(&mut pod);
    if request.kind == "StatefulSet" {
        claims::replace_with_empty(&mut pod);
    }
    // The kubelet keeps a Pod that passes its own deadline, with its log. A Job's deadline would delete it.
    pod["spec"]["activeDeadlineSeconds"] = deadline_seconds.into();

    Some(MigrationPod { deadline_seconds, template: as_job_template(pod, step.job_pod.as_ref()) })
}

/// Redirects each `resourceFieldRef` to a container that the Job's Pod lacks. It then refers to the step, which has a
/// copy of the app's resources.
fn forget_other_containers(pod: &mut Value, step: &mut Value) {
    fn retarget(node: &mut Value, present: &[String], step: &str) {
        match node {
            Value::Object(fields) => {
                if let Some(Value::String(name)) =
                    fields.get_mut("resourceFieldRef").and_then(|it| it.get_mut("containerName"))
                    && !present.contains(name)
                {
                    step.clone_into(name);
                }
                fields.values_mut().for_each(|child| retarget(child, present, step));
            }
            Value::Array(items) => items.iter_mut().for_each(|child| retarget(child, present, step)),
            _ => {}
        }
    }
    let name = pod::name(step).to_owned();
    let present: Vec<_> = pod::init_containers(pod).iter().map(|container| pod::name(container).to_owned()).collect();
    retarget(pod, &present, &name);
    retarget(step, &present, &name);
}

/// A workload's first Pod satisfies an affinity to its own labels by having them, which the Job's Pod does not.
fn relax_affinity_to_itself(pod: &mut Value) {
    let labels = pod::labels(pod);
    let is_to_itself = |term: &mut Value| {
        LabelSelector::deserialize(&term["labelSelector"])
            .is_ok_and(|selector| Selector::from(&selector).matches(&labels))
    };
    let Some(affinity) = pod.pointer_mut("/spec/affinity/podAffinity").filter(|affinity| affinity.is_object()) else {
        return;
    };
    let relaxed: Vec<_> = edit::list(affinity, "requiredDuringSchedulingIgnoredDuringExecution", |terms| {
        terms.extract_if(.., is_to_itself).collect()
    });
    edit::list(affinity, "preferredDuringSchedulingIgnoredDuringExecution", |terms| {
        terms.extend(relaxed.iter().map(|term| json!({"weight": 100, "podAffinityTerm": term})));
    });
}

fn as_job_template(mut pod: Value, own: Option<&JobPod>) -> Value {
    let mut labels = edit::pick(&pod["metadata"]["labels"], &KEPT_LABELS);
    let own_labels = own.and_then(|own| own.labels.as_ref()).filter(|labels| !labels.is_empty());
    for (key, value) in own_labels.into_iter().flatten() {
        labels[key] = value.0.as_str().into();
    }
    labels[names::SKIP] = "true".into();
    let mut annotations = pod["metadata"]["annotations"].as_object().cloned().unwrap_or_default();
    // Annotations that name a container are refused where that container is missing.
    let names_container =
        |key: &str| key.starts_with("container.") && key.contains("security.") || key.ends_with("/default-container");
    annotations.retain(|key, _| !key.starts_with(names::GROUP) && !names_container(key));
    annotations.extend(NATIVE_PROXY.map(|key| (key.to_owned(), "true".into())));
    // These inject a regular container that never exits.
    if annotations.contains_key("vault.hashicorp.com/agent-inject") {
        annotations.insert("vault.hashicorp.com/agent-pre-populate-only".to_owned(), "true".into());
        if pod::init_containers(&pod).iter().any(injected::is_step) {
            annotations.entry("vault.hashicorp.com/agent-init-first").or_insert("true".into());
        }
    }
    if let Some(enabled) = annotations.get_mut("dapr.io/enabled") {
        *enabled = "false".into();
    }
    let own_annotations = own.and_then(|own| own.annotations.clone()).unwrap_or_default();
    annotations.extend(own_annotations.into_iter().map(|(key, value)| (key, value.into())));
    let spec = &mut pod["spec"];
    let identity = ["hostname", "hostnameOverride", "subdomain", "evictionResponders"];
    // In the gang of the Pods that wait for it, it would never be scheduled.
    for key in ["schedulingGates", "readinessGates", "workloadRef", "schedulingGroup"].into_iter().chain(identity) {
        edit::remove(spec, key);
    }
    // A rule could kill the migration and start it again, which the Job would not count.
    edit::list(spec, "initContainers", |init| {
        for container in init {
            edit::remove(container, "restartPolicyRules");
            if !pod::is_sidecar(container) {
                edit::remove(container, "restartPolicy");
            }
        }
    });
    if own_labels.is_some() {
        spec["readinessGates"] = json!([{"conditionType": names::NEVER_READY}]);
    }
    spec["restartPolicy"] = "Never".into();
    json!({"metadata": {"labels": labels, "annotations": annotations}, "spec": spec})
}
