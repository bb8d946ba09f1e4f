//! `rules.deny` must work for every rule, with only what admission knows.

use serde_json::json;

use super::{Rule, Service};
use crate::{
    admission::Denial,
    testing::{Cluster, yaml},
};

/// The kind of workload, more of the policy, and a Pod's spec that together break the rule.
fn breaking(rule: Rule) -> (&'static str, &'static str, String) {
    let app = |fields: &str| ("Deployment", "", format!("containers: [{{name: app, {fields}}}]"));
    let init = |script: &str| {
        let init = format!("{{name: init, command: [sh, -c, '{script}'], volumeMounts: [mountPath: /data]}}");
        ("Deployment", "", format!("{{initContainers: [{init}], containers: [name: app]}}"))
    };
    match rule {
        Rule::PrestopExceedsGrace => app("lifecycle: {preStop: {sleep: {seconds: 30}}}"),
        Rule::HookTcpSocket => app("lifecycle: {postStart: {tcpSocket: {port: 80}}}"),
        Rule::ProbePortUnknown => app("readinessProbe: {httpGet: {port: http}}"),
        Rule::ProbeInvalid => app("readinessProbe: {periodSeconds: 5}"),
        Rule::WaitForOwnService => ("Deployment", "init: {waitFor: [service: {name: web}]}", app("").2),
        Rule::JobNeverCompletes => ("Job", "", "containers: [name: app, name: cloud-sql-proxy]".to_owned()),
        Rule::PoststartHttpRace => app("lifecycle: {postStart: {httpGet: {port: 80}}}"),
        Rule::HookVariableNotExpanded => app("lifecycle: {preStop: {exec: {command: [leave, $(POD_NAME)]}}}"),
        Rule::LivenessBeforeReadiness => {
            app("livenessProbe: {grpc: {port: 1}}, readinessProbe: {grpc: {port: 1}, failureThreshold: 4}")
        }
        Rule::LivenessWithoutStartup => app("livenessProbe: {grpc: {port: 1}, periodSeconds: 2}"),
        Rule::NoReadinessProbe | Rule::NoDrainDelay => app(""),
        Rule::UnboundedWait => init("until nc db 1; do sleep 1; done"),
        Rule::InitNotRepeatable => init("mkdir /data/a"),
        Rule::GraceOverLimit => ("Deployment", "termination: {maxGracePeriodSeconds: 10}", app("").2),
        Rule::SleepNeedsBinary => app("lifecycle: {preStop: {exec: {command: [sleep, '5']}}}"),
        Rule::HookCannotRun => app("lifecycle: {preStop: {exec: {command: [sleep 5]}}}"),
        Rule::ShellIgnoresSigterm => app("command: [sh, -c, app | tee]"),
        Rule::InitialDelay => app("readinessProbe: {grpc: {port: 1}, initialDelaySeconds: 60}"),
        Rule::ProbeTimeoutOverPeriod => app("readinessProbe: {grpc: {port: 1}, timeoutSeconds: 11}"),
    }
}

#[test]
fn every_rule_can_deny() {
    for rule in Rule::ALL {
        let (kind, more, spec) = breaking(rule);
        let mut cluster = Cluster::new(&[("fleet", &format!("{{rules: {{deny: [{rule}]}}, {more}}}"))]);
        cluster.kind = kind;
        cluster.services.push(Service::from_json(&yaml("{metadata: {name: web}, spec: {selector: {app: web}}}")));
        let denials = cluster.decide(&json!({"metadata": {"labels": {"app": "web"}}, "spec": yaml(&spec)})).denials;
        assert!(
            matches!(&denials[..], [Denial::Rule { finding, .. }, ..] if finding.rule == rule),
            "{rule}: {denials:?}"
        );
    }
}
