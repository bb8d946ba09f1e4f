//! A policy must not cost a Pod resources or time that it has no need for.

use super::*;
use crate::{
    admission::{self, Context},
    api::Rule,
    mutate::{Environment, LimitRanges, Malformed},
};

const WAIT_AND_STEP: &str = "init: {waitFor: [dns: {name: db}], steps: [{name: fetch, from: app, command: [fetch]}]}";

#[test]
fn injected_containers_request_little_within_the_qos_class_and_limit_ranges() {
    let burstable = "{requests: {cpu: 2, memory: 1Gi}, limits: {cpu: 4, memory: 2Gi}}";
    let guaranteed = "{requests: {cpu: 2, memory: 1Gi}, limits: {cpu: 2, memory: 1Gi}}";
    let tiny = "{requests: {cpu: 5m, memory: 8Mi}, limits: {memory: 20Mi}}";
    // For the agent and the step: the CPU request and limit, then the memory request and limit.
    for (app, limit_range, agent, step) in [
        ("{}", "", "- - - -", "- - - -"),
        (burstable, "", "10m 500m 16Mi 64Mi", "10m 4 16Mi 2Gi"),
        ("requests: {cpu: 2}", "", "10m - - -", "10m - - -"),
        ("limits: {memory: 1Gi}", "", "- - 16Mi 64Mi", "- - 16Mi 1Gi"),
        (tiny, "", "5m - 8Mi 20Mi", "5m - 8Mi 20Mi"),
        (guaranteed, "", "100m 100m 32Mi 32Mi", "2 2 1Gi 1Gi"),
        (guaranteed, "min: {cpu: 1, memory: 100M}", "1000m 1000m 96Mi 96Mi", "2 2 1Gi 1Gi"),
        (burstable, "min: {cpu: 200m, memory: 1Gi}", "200m 500m 1Gi 1024Mi", "200m 4 1Gi 2Gi"),
        (burstable, "maxLimitRequestRatio: {cpu: 3, memory: 2}", "167m 500m 32Mi 64Mi", "1334m 4 1Gi 2Gi"),
    ] {
        let mut cluster = Cluster::new(&[("shop/p", WAIT_AND_STEP)]);
        let limits = format!("limits: [{{type: Pod, min: {{cpu: 2}}}}, {{type: Container, {limit_range}}}]");
        cluster.environment.limit_ranges = LimitRanges::from_spec(&yaml(&limits));
        let pod = json!({"spec": {"containers": [{"name": "app", "image": "app", "resources": yaml(app)}]}});
        let outcome = run(&cluster, &pod);
        let figures = |name| {
            let resources = &outcome.container(name)["resources"];
            let values = pod::RESOURCES.iter().flat_map(|it| [&resources["requests"][it], &resources["limits"][it]]);
            values.map(|it| it.to_string().replace("null", "-").replace('"', "")).collect::<Vec<_>>().join(" ")
        };
        assert_eq!([figures("lifecycle-agent"), figures("fetch")], [agent, step], "{app} {limit_range}");
        assert_eq!(pod::is_guaranteed(&outcome.pod), pod::is_guaranteed(&pod));
    }
}

#[test]
fn a_step_that_reads_its_request_keeps_it() {
    let app = "{name: app, image: app, resources: {requests: {memory: 1Gi}},
                env: [{name: HEAP, valueFrom: {resourceFieldRef: {resource: requests.memory}}}]}";
    let outcome = apply(WAIT_AND_STEP, &format!("containers: [{app}]"));
    assert_eq!(outcome.container("fetch")["resources"]["requests"]["memory"], "1Gi");
}

#[test]
fn the_agent_stays_out_of_a_pod_with_little_ephemeral_storage() {
    let policy = "containers: [preStop: {steps: [sleep: {seconds: 1}, drain: {}]}]";
    for (limits, has_agent) in [(&["2Mi"][..], false), (&["39Mi"], false), (&["20Mi", "20Mi"], true), (&["1Gi"], true)]
    {
        let containers = limits
            .iter()
            .enumerate()
            .map(|(at, it)| format!("{{name: c{at}, resources: {{limits: {{ephemeral-storage: {it}}}}}}}"));
        let outcome = apply(policy, &format!("containers: [{}]", containers.collect::<Vec<_>>().join(", ")));
        assert_eq!(
            (!outcome.init_order().is_empty(), outcome.notes.contains("ephemeral-storage")),
            (has_agent, !has_agent)
        );
    }
}

#[test]
fn a_default_drain_does_not_wait_for_monitoring() {
    let policy = "containers: [preStop: {steps: [sleep: {seconds: 1}, drain: {}]}]";
    let metrics = "{name: metrics, containerPort: 9102}";
    let both =
        apply(policy, &format!("containers: [{{name: app, ports: [{{name: grpc, containerPort: 80}}, {metrics}]}}]"));
    assert_eq!(json!(both.plan("app", "preStop").steps[1])["drain"]["ports"], json!([80]));
    let only = apply(policy, &format!("containers: [{{name: app, ports: [{metrics}]}}]"));
    assert_eq!(only.hook("app", "preStop"), &yaml("sleep: {seconds: 1}"));
    only.assert_noted("only monitoring ports");
}

#[test]
fn a_probes_grace_period_grows_only_by_the_hook_time_that_is_added() {
    let spec = "containers: [{name: app, livenessProbe: {exec: {command: [a]}, terminationGracePeriodSeconds: 5}}]";
    for (hook, expected) in [("", 5), ("containers: [preStop: {steps: [sleep: {seconds: 7}]}]", 12)] {
        let outcome = apply(&format!("{{termination: {{shutdownSeconds: 60}}, {hook}}}"), spec);
        assert_eq!(outcome.container("app")["livenessProbe"]["terminationGracePeriodSeconds"], expected);
    }
}

#[test]
fn the_grace_period_and_the_rules_agree_on_an_existing_hooks_time() {
    for (script, grace) in
        [("sleep $DELAY", 5 + 40 + 30), ("sleep 40", 5 + 40 + 30), ("nginx -s quit; sleep 600", 5 + 30)]
    {
        let policy = "{termination: {shutdownSeconds: 30}, containers: [preStop: {steps: [sleep: {seconds: 5}]}]}";
        let hook = format!("preStop: {{exec: {{command: [sh, -c, '{script}']}}}}");
        let pod = yaml(&format!(
            "spec: {{containers: [{{name: app, env: [{{name: DELAY, value: '40'}}], lifecycle: {{{hook}}}}}]}}"
        ));
        let cluster = Cluster::new(&[("shop/p", policy)]);
        assert_eq!(run(&cluster, &pod).grace(), grace, "{script}");
        assert!(cluster.decide(&pod).findings.iter().all(|finding| finding.rule != Rule::PrestopExceedsGrace));
    }
}

#[test]
fn a_timeout_that_shortens_a_sleep_is_reported() {
    let with = |hook: &str| apply(&format!("containers: [preStop: {{{hook}}}]"), "containers: [name: app]");
    with("steps: [{sleep: {seconds: 20}, timeoutSeconds: 5}]")
        .assert_noted("the sleep of 20 s is cut to the step's timeoutSeconds, 5 s");
    with("steps: [sleep: {seconds: 20}], timeoutSeconds: 5").assert_noted("cut to the hook's timeoutSeconds, 5 s");
    assert_eq!(with("steps: [{sleep: {seconds: 5}, timeoutSeconds: 5}], timeoutSeconds: 5").notes, "");
}

#[test]
fn a_large_pod_is_mutated_but_not_one_that_a_policy_would_multiply() {
    let env: Vec<_> = (0..20_000).map(|at| json!({"name": format!("VARIABLE_{at}"), "value": "value"})).collect();
    let pod =
        json!({"spec": {"containers": [{"name": "app", "image": "app", "env": env, "args": ["a|".repeat(500_000)]}]}});
    let decide = |policies: &[_]| {
        let cluster = Cluster::new(policies);
        let context = Context {
            policies: &cluster.policies,
            settings: &cluster.settings,
            namespace: "shop",
            namespace_labels: &cluster.namespace_labels,
            kind: "Job",
            learned: &cluster.learned,
            services: &[],
            network_policies: &[],
        };
        admission::decide(&pod, context, Environment::default()).map(|decision| decision.mutated.is_some())
    };
    assert_eq!(decide(&[("shop/p", "containers: [preStop: {steps: [sleep: {seconds: 5}]}]")]), Ok(true));
    assert_eq!(decide(&[("shop/p", WAIT_AND_STEP)]), Err(Malformed::too_large()));
}
