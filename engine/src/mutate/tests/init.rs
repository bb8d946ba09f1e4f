use lifecycle_plan as plan;
use lifecycle_plan::{InitPlan, StepPlan};

use super::*;
use crate::{
    base::names,
    mutate::{MigrationPod, PodEnvironment, Request, Settings, StepRevision, migration_pod},
    policy::Target,
};

const WAIT: &str = "waitFor: [dns: {name: db}]";
const STEP: &str = "steps: [{name: fetch, from: app, command: [get]}]";
const MIGRATE: &str = "steps: [{name: migrate, from: app, command: [migrate], runs: OncePerRevision}]";

fn init_plan(outcome: &Outcome, container: &str) -> InitPlan {
    plan::decode(outcome.container(container)["command"][2].as_str().unwrap()).unwrap()
}

#[test]
fn the_default_order_is_agent_own_sidecars_steps() {
    let outcome = apply(
        &format!("init: {{{WAIT}, {STEP}, sidecars: [name: proxy]}}"),
        "{initContainers: [name: own], containers: [name: proxy, name: app]}",
    );
    assert_eq!(outcome.init_order(), "lifecycle-agent own proxy fetch");
    assert!(init_plan(&outcome, "lifecycle-agent").install);
    assert_eq!(pod::annotation(&outcome.pod, "kubectl.kubernetes.io/default-container"), Some("proxy"));
}

#[test]
fn order_moves_containers_only_as_far_as_needed() {
    for (order, expected) in [
        ("[c, absent, b]", "lifecycle-agent a c b fetch"),
        ("[fetch, c, a]", "lifecycle-agent fetch c a b"),
        ("[b, waitFor]", "b lifecycle-agent a c fetch"),
        ("[fetch, waitFor]", "lifecycle-install fetch lifecycle-agent a b c"),
    ] {
        let outcome = apply(
            &format!("init: {{{WAIT}, {STEP}, order: {order}}}"),
            "{initContainers: [name: a, name: b, name: c], containers: [name: app]}",
        );
        assert_eq!(outcome.init_order(), expected, "{order}");
    }
}

#[test]
fn the_agent_follows_restore_helpers_and_native_proxies_and_never_parts_a_redirect_from_its_proxy() {
    for (init, expected) in [
        ("[name: restore-wait, name: own]", "restore-wait lifecycle-agent own"),
        (
            "[name: istio-init, {name: istio-proxy, restartPolicy: Always}, name: own]",
            "istio-init istio-proxy lifecycle-agent own",
        ),
        ("[name: istio-init, name: restore-wait]", "lifecycle-agent istio-init restore-wait"),
        ("[name: istio-validation]", "istio-validation"),
    ] {
        assert_eq!(
            apply(&format!("init: {{{WAIT}}}"), &format!("{{initContainers: {init}, containers: [name: app]}}"))
                .init_order(),
            expected
        );
    }
}

#[test]
fn a_native_proxy_injected_after_us_still_precedes_the_waits() {
    let cluster = Cluster::new(&[("shop/p", &format!("init: {{{WAIT}}}"))]);
    let mut pod = run(&cluster, &json!({"spec": yaml("containers: [name: app]")})).pod;
    pod["spec"]["initContainers"].as_array_mut().unwrap().push(yaml("{name: istio-proxy, restartPolicy: Always}"));
    assert_eq!(run(&cluster, &pod).init_order(), "istio-proxy lifecycle-agent");
}

#[test]
fn a_sidecar_that_needs_the_agent_gets_it_before_the_waits() {
    let policy = format!(
        "{{init: {{{WAIT}, sidecars: [name: proxy], order: [proxy, waitFor]}}, containers: [{{name: proxy, postStart: {{steps: [exec: {{command: [x]}}]}}}}]}}"
    );
    let outcome = apply(&policy, "containers: [name: app, name: proxy]");
    assert_eq!(outcome.init_order(), "lifecycle-install proxy lifecycle-agent");
    assert!(init_plan(&outcome, "lifecycle-install").install && !init_plan(&outcome, "lifecycle-agent").install);
}

#[test]
fn a_sidecar_is_awaited_by_its_readiness_unless_told_otherwise() {
    let pod = "containers: [name: app, {name: proxy, readinessProbe: {tcpSocket: {port: 1}, successThreshold: 2}}, name: logs]";
    let outcome = apply("init: {sidecars: [name: proxy, name: logs, name: app]}", pod);
    assert_eq!(
        outcome.container("proxy")["startupProbe"],
        yaml("{tcpSocket: {port: 1}, periodSeconds: 1, failureThreshold: 2147483647}")
    );
    assert_eq!(outcome.init_order(), "proxy logs");
    outcome.assert_noted("sidecar logs has no readiness probe");
    outcome.assert_noted("a Pod needs at least one regular container");
    let unawaited = "{init: {sidecars: [{name: proxy, waitForReady: false}]}, containers: [{name: proxy, probes: {startupBudgetSeconds: 9}}]}";
    assert!(apply(unawaited, pod).container("proxy")["startupProbe"].is_null());
}

#[test]
fn a_step_borrows_from_its_source_and_runs_under_the_agent() {
    let outcome = apply(
        "init: {steps: [{name: fetch, from: app, command: [get, $(URL)], env: [{name: A, value: new}], runs: OncePerPod}]}",
        "containers: [{name: app, image: web, args: [serve], env: [{name: A, value: old}, {name: B, value: b}], ports: [containerPort: 1], securityContext: {runAsUser: 7}}]",
    );
    let step = outcome.container("fetch");
    let command = pod::items(&step["command"]);
    assert_eq!(
        plan::decode::<StepPlan>(command[2].as_str().unwrap()).unwrap(),
        StepPlan { name: "fetch".into(), timeout_seconds: 600, once_per_pod: true }
    );
    assert_eq!(command[3..], ["--", "get", "$(URL)"]);
    assert_eq!(
        (&step["image"], &step["env"][0]["value"], &step["env"][1]["value"]),
        (&json!("web"), &json!("new"), &json!("b"))
    );
    assert_eq!(step["securityContext"]["runAsUser"], 7);
    assert!(step["args"].is_null() && step["ports"].is_null());
}

#[test]
fn a_step_with_its_own_image_keeps_the_apps_restrictions_but_not_its_privileges() {
    let outcome = apply(
        "init: {steps: [{name: fetch, image: curl, command: [get]}]}",
        "containers: [{name: app, resources: {limits: {cpu: 1, nvidia.com/gpu: 1}}, securityContext: {privileged: true, runAsNonRoot: true, capabilities: {add: [X], drop: [ALL]}}}]",
    );
    assert_eq!(
        outcome.container("fetch")["securityContext"],
        yaml("{runAsNonRoot: true, runAsUser: 65532, capabilities: {drop: [ALL]}}")
    );
    assert_eq!(outcome.container("fetch")["resources"], yaml("{limits: {cpu: 1}, requests: {cpu: 10m}}"));
}

#[test]
fn what_would_collide_with_the_pods_own_is_left_out() {
    let policy = format!("init: {{{WAIT}, {STEP}}}");
    apply(&policy, "{initContainers: [name: fetch], containers: [name: app]}")
        .assert_noted("already has a container with that name");
    apply(&policy, "containers: [name: web]").assert_noted("no container app");
    let outcome = apply(&policy, "{volumes: [name: managed-lifecycle], containers: [name: app]}");
    outcome.assert_noted("a volume in the Pod uses the name");
    assert_eq!(outcome.container("fetch")["command"], json!(["get"]));
}

#[test]
fn an_order_that_would_outgrow_pod_level_resources_is_left_out() {
    let outcome = apply(
        "init: {sidecars: [name: proxy], order: [proxy, big]}",
        "{resources: {requests: {cpu: 2}}, initContainers: [{name: big, resources: {requests: {cpu: 2}}}], containers: [name: app, {name: proxy, resources: {requests: {cpu: 1}}}]}",
    );
    assert_eq!(outcome.init_order(), "big proxy");
    outcome.assert_noted("spec.resources");
}

#[test]
fn the_agent_sees_the_apps_environment_only_where_a_wait_refers_to_it() {
    let pod = "containers: [{name: app, env: [{name: DB, value: db}]}]";
    assert!(apply(&format!("init: {{{WAIT}}}"), pod).container("lifecycle-agent")["env"].is_null());
    assert_eq!(
        apply("init: {waitFor: [dns: {name: $(DB)}]}", pod).container("lifecycle-agent")["env"][0]["name"],
        "DB"
    );
}

#[test]
fn our_gate_joins_others_unless_the_pod_has_a_node() {
    let policy = "init: {waitFor: [service: {name: db}]}";
    let gated = apply(policy, "{schedulingGates: [name: other], containers: [name: app]}");
    assert_eq!(gated.pod["spec"]["schedulingGates"], json!([{"name": "other"}, {"name": names::GATE}]));
    let placed = apply(policy, "{nodeName: node, containers: [name: app]}");
    assert!(placed.pod["spec"]["schedulingGates"].is_null());
    placed.assert_noted("nodeName");
}

#[test]
fn a_migration_gates_a_workload_with_revisions_and_is_an_init_container_elsewhere() {
    let pod = json!({"spec": yaml("containers: [{name: app, image: web}]")});
    for (kind, jobs, order) in [
        ("Deployment", true, ""),
        ("StatefulSet", true, ""),
        ("DaemonSet", true, ""),
        ("Rollout", true, ""),
        ("Job", true, "lifecycle-agent migrate"),
        ("Deployment", false, "lifecycle-agent migrate"),
    ] {
        let mut cluster = Cluster::new(&[("shop/p", &format!("init: {{{MIGRATE}}}"))]);
        (cluster.kind, cluster.settings.jobs) = (kind, jobs);
        let outcome = run(&cluster, &pod);
        assert_eq!(
            (outcome.init_order().as_str(), outcome.pod["spec"]["schedulingGates"].is_array()),
            (order, order.is_empty())
        );
        assert_eq!(outcome.notes.contains("not once per revision"), !order.is_empty());
    }
}

fn job_pod(policy: &str, template: &str) -> MigrationPod {
    let cluster = Cluster::new(&[("shop/p", policy)]);
    let labels = pod::Labels::new();
    let matched = cluster.policies.matching(&Target {
        namespace: "shop",
        namespace_labels: &labels,
        labels: &labels,
        kind: "Deployment",
    });
    let policy = matched.merged();
    let request = Request {
        policy: &policy,
        stamp: &matched.stamp(),
        kind: "Deployment",
        learned: &cluster.learned,
        settings: &cluster.settings,
    };
    migration_pod(&yaml(template), *policy.steps.last().unwrap(), request, PodEnvironment::default()).unwrap()
}

#[test]
fn the_migrations_pod_has_what_precedes_the_step_and_joins_no_service() {
    let policy = format!(
        "{{init: {{{MIGRATE}, sidecars: [name: proxy], waitFor: [service: {{name: db}}]}}, containers: [preStop: {{steps: [sleep: {{seconds: 5}}]}}]}}"
    );
    // With no command, the agent is not added.
    let job = job_pod(
        &policy.replace("command: [migrate]", "args: [migrate]"),
        "{metadata: {labels: {app: web}}, spec: {serviceAccountName: web, subdomain: web, initContainers: [name: config], \
        volumes: [{name: v, downwardAPI: {items: [resourceFieldRef: {containerName: app}]}}], containers: [{name: app, image: web}, name: proxy]}}",
    );
    let expected = "{serviceAccountName: web, restartPolicy: Never, terminationGracePeriodSeconds: 30, activeDeadlineSeconds: 600, initContainers: [name: config, {name: proxy, restartPolicy: Always}], \
        volumes: [{name: v, downwardAPI: {items: [resourceFieldRef: {containerName: migrate}]}}], \
        containers: [{name: migrate, image: web, args: [migrate], terminationMessagePolicy: FallbackToLogsOnError}]}";
    assert_eq!(job.template["spec"], yaml(expected));
    assert_eq!(job.template["metadata"]["labels"], json!({names::SKIP: "true"}));
}

#[test]
fn a_revision_is_the_steps_image_command_args_and_env() {
    let revision = |app: &str| {
        let step = serde_json::from_value(yaml(MIGRATE)["steps"][0].take()).unwrap();
        let template = yaml(&format!("spec: {{containers: [{{name: app, {app}}}]}}"));
        StepRevision::of(&template, &step, &Settings::default()).unwrap().revision
    };
    assert_eq!(revision("image: web"), "5732d0b1b301", "stored in reports, so it must never change");
    assert_eq!(revision("image: web, args: [serve], resources: {limits: {cpu: 1}}"), revision("image: web"));
    assert_ne!(revision("image: web2"), revision("image: web"));
    assert_ne!(revision("image: web, env: [{name: DB, value: b}]"), revision("image: web"));
}

#[test]
fn a_steps_variables_win_and_see_those_they_refer_to() {
    let outcome = apply(
        "init: {steps: [{name: s, from: app, command: [x], env: [{name: DB, value: admin}, {name: PW, value: p}, {name: URL, value: $(PW)}]}]}",
        "containers: [{name: app, env: [{name: URL, value: u}, {name: DB, value: a}, {name: DB, value: b}]}]",
    );
    let env = pod::items(&outcome.container("s")["env"])
        .iter()
        .map(|variable| format!("{}={}", pod::name(variable), variable["value"].as_str().unwrap()));
    assert_eq!(env.take(5).collect::<Vec<_>>(), ["URL=u", "DB=admin", "DB=admin", "PW=p", "URL=$(PW)"]);
}

#[test]
fn a_step_with_its_own_image_gets_a_user_where_root_is_forbidden() {
    let user = |security| {
        let outcome = apply(
            "init: {steps: [{name: s, image: busybox}]}",
            &format!("{{securityContext: {security}, containers: [name: app]}}"),
        );
        outcome.container("s")["securityContext"]["runAsUser"].as_u64()
    };
    assert_eq!(
        [user("{runAsNonRoot: true}"), user("{runAsNonRoot: true, runAsUser: 7}"), user("{}")],
        [Some(65532), None, None]
    );
}

#[test]
fn a_step_from_a_sidecar_does_not_request_its_resources_twice() {
    let outcome = apply(
        "init: {sidecars: [name: model], steps: [{name: s, from: model, command: [x]}]}",
        "containers: [{name: app, resources: {limits: {cpu: 1}}}, {name: model, resources: {limits: {cpu: 8, nvidia.com/gpu: 1}}}]",
    );
    assert_eq!(outcome.container("s")["resources"], yaml("{limits: {cpu: 1}, requests: {cpu: 10m}}"));
}

#[test]
fn waits_that_could_never_pass_where_they_stand_are_left_out() {
    let pod = "{initContainers: [name: istio-init], containers: [name: app, name: proxy]}";
    let local = "waitFor: [tcpSocket: {port: 5432}], sidecars: [name: proxy]";
    apply(&format!("init: {{{local}}}"), pod).assert_noted("nothing in this Pod is listening yet");
    assert_eq!(
        apply(&format!("init: {{{local}, order: [proxy, waitFor]}}"), pod).init_order(),
        "proxy lifecycle-agent istio-init"
    );
    apply(&format!("init: {{{WAIT}, order: [istio-init, waitFor]}}"), pod).assert_noted("blocks network access");
}

#[test]
fn the_migrations_pod_only_prefers_the_workloads_own_pods() {
    let term = |app| format!("{{topologyKey: zone, labelSelector: {{matchLabels: {{app: {app}}}}}}}");
    let (required, preferred) =
        ("requiredDuringSchedulingIgnoredDuringExecution", "preferredDuringSchedulingIgnoredDuringExecution");
    let spec = format!(
        "{{affinity: {{podAffinity: {{{required}: [{}, {}]}}}}, containers: [{{name: app, image: web}}]}}",
        term("web"),
        term("db")
    );
    let job =
        job_pod(&format!("init: {{{MIGRATE}}}"), &format!("{{metadata: {{labels: {{app: web}}}}, spec: {spec}}}"));
    let expected =
        format!("{{{required}: [{}], {preferred}: [{{weight: 100, podAffinityTerm: {}}}]}}", term("db"), term("web"));
    assert_eq!(job.template["spec"]["affinity"]["podAffinity"], yaml(&expected));
}

#[test]
fn the_wait_for_a_sidecar_has_an_end_in_a_job_and_where_it_suspends_a_liveness_probe() {
    for (probes, restart_policy, liveness, attempts) in [
        ("{}", "Always", "null", i32::MAX),
        ("{}", "Never", "null", 601),
        ("{}", "OnFailure", "null", 601),
        ("{}", "Always", "{tcpSocket: {port: 1}}", 3601),
        ("{}", "Never", "{tcpSocket: {port: 1}, initialDelaySeconds: 900}", 931),
        ("{startupBudgetSeconds: 45}", "Never", "null", 46),
    ] {
        let proxy = format!("{{name: proxy, readinessProbe: {{tcpSocket: {{port: 1}}}}, livenessProbe: {liveness}}}");
        let outcome = apply(
            &format!("{{init: {{sidecars: [name: proxy]}}, containers: [{{name: proxy, probes: {probes}}}]}}"),
            &format!("{{restartPolicy: {restart_policy}, containers: [{{name: app}}, {proxy}]}}"),
        );
        assert_eq!(outcome.container("proxy")["startupProbe"]["failureThreshold"], attempts, "{probes} {proxy}");
    }
}
