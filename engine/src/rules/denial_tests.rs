//! `rules.deny` must work for every rule, with only what admission knows.

use serde_json::json;

use crate::{
    admission::Denial,
    api::Rule,
    k8s::service::Service,
    testing::{Cluster, yaml},
};

/// The kind of workload, more of the policy, and a Pod's spec that together break the rule. `None` if no Pod can.
fn breaking(rule: Rule) -> Option<(&'static str, &'static str, String)> {
    let app = |fields: &str| ("Deployment", "", format!("containers: [{{name: app, {fields}}}]"));
    let init = |script: &str| {
        let init = format!("{{name: init, command: [sh, -c, '{script}'], volumeMounts: [mountPath: /data]}}");
        ("Deployment", "", format!("{{initContainers: [{init}], containers: [name: app]}}"))
    };
    let worker = |fields: &str| {
        let waits = "containers: [{busy: {checks: [file: {path: a}]}, preStop: {steps: [waitUntilIdle: {}]}}]";
        ("Deployment", waits, app(fields).2)
    };
    Some(match rule {
        Rule::IdleWaitTakesMoreWork => worker("command: [celery, worker]"),
        Rule::LivenessWaitsForTask => worker("livenessProbe: {grpc: {port: 1}}"),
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
        Rule::LivenessChecksDependency => {
            ("Deployment", "containers: [probes: {liveness: {checks: [redis: {host: cache}]}}]", app("").2)
        }
        Rule::NoReadinessProbe | Rule::NoDrainDelay => app(""),
        Rule::UnboundedWait => init("until nc db 1; do sleep 1; done"),
        Rule::InitNotRepeatable => init("mkdir /data/a"),
        Rule::GraceOverLimit => ("Deployment", "termination: {maxGracePeriodSeconds: 10}", app("").2),
        Rule::SleepNeedsBinary => app("lifecycle: {preStop: {exec: {command: [sleep, '5']}}}"),
        Rule::HookCannotRun => app("lifecycle: {preStop: {exec: {command: [sleep 5]}}}"),
        Rule::ShellIgnoresSigterm => app("command: [sh, -c, app | tee]"),
        Rule::PolicyNotApplied => ("Deployment", "init: {steps: [{name: a, from: apq, command: [a]}]}", app("").2),
        // These need the workload's strategy or other workloads, and admission sees a single Pod.
        Rule::PolicyMatchesNothing
        | Rule::MigrationDowntime
        | Rule::ReleaseDiffers
        | Rule::MigrationCannotRun
        | Rule::MigrationImageCanMove
        | Rule::ReleaseMissing
        | Rule::DisruptionBudgetBlocksDrain => return None,
        Rule::TcpWaitForDatabase => ("Deployment", "init: {waitFor: [tcpSocket: {host: db, port: 5432}]}", app("").2),
        Rule::InitialDelay => app("readinessProbe: {grpc: {port: 1}, initialDelaySeconds: 60}"),
        Rule::ProbeTimeoutOverPeriod => app("readinessProbe: {grpc: {port: 1}, timeoutSeconds: 11}"),
    })
}

#[test]
fn every_rule_can_deny() {
    for rule in Rule::ALL {
        let Some((kind, more, spec)) = breaking(rule) else { continue };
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

#[test]
fn strict_mode_admits_a_pod_whose_notes_only_inform() {
    let pod = yaml("spec: {containers: [name: app, name: proxy]}");
    let decide = |more: &str| {
        Cluster::new(&[("fleet", &format!("{{rules: {{deny: [policy-not-applied]}}, {more}}}"))]).decide(&pod)
    };
    for more in [
        "init: {sidecars: [name: proxy]}",
        "init: {steps: [{name: a, image: a}]}",
        "containers: [preStop: {steps: [drain: {}]}]",
        "containers: [preStop: {timeoutSeconds: 3, steps: [{sleep: {seconds: 9}, timeoutSeconds: 5}]}]",
    ] {
        let decision = decide(more);
        assert!(!decision.notes.is_empty() && decision.denials.is_empty(), "{more}: {decision:?}");
    }
    assert_eq!(decide("init: {steps: [{name: a, from: app, args: [a], runs: OncePerPod}]}").denials.len(), 1);
    assert!(decide("containers: [{name: other, preStop: {steps: [sleep: {seconds: 5}]}}]").denials.is_empty());
}

#[test]
fn what_is_left_out_is_one_warning_and_stays_a_finding_of_the_running_pod() {
    let pod = yaml("{metadata: {ownerReferences: [{}]}, spec: {containers: [name: app]}}");
    let cluster = Cluster::new(&[("fleet", "containers: [postStart: {steps: [httpGet: {port: htp}]}]")]);
    let first = cluster.decide(&pod);
    assert!(matches!(&first.warnings(&pod)[..], [only] if only.starts_with("policy-not-applied: app's postStart")));
    assert_eq!(cluster.decide(first.mutated.as_ref().unwrap()).findings, first.findings);
}

#[test]
fn only_a_liveness_check_of_another_host_with_no_excuse_is_a_dependency() {
    for (probes, expected) in [
        ("liveness: {checks: [redis: {host: cache}, dns: {name: db}, file: {path: /beat}]}", 2),
        ("liveness: {checks: [redis: {host: cache}]}, restarts: {unlessDown: [dns: {name: cache}]}", 1),
        (
            "liveness: {checks: [redis: {host: c}]}, restarts: {unlessDown: [redis: {host: c}]}, startupBudgetSeconds: 60",
            1,
        ),
        ("liveness: {checks: [redis: {host: cache}]}, restarts: {unlessDown: [redis: {host: cache}]}", 0),
        ("liveness: {checks: [redis: {}, redis: {host: localhost}, redis: {host: $(POD_IP)}]}", 0),
        ("readiness: {checks: [redis: {host: cache}]}, startup: {checks: [redis: {host: cache}]}", 0),
    ] {
        let cluster = Cluster::new(&[("fleet", &format!("containers: [probes: {{{probes}}}]"))]);
        let findings = cluster.decide(&yaml("spec: {containers: [name: app]}")).findings;
        assert_eq!(
            findings.iter().filter(|it| it.rule == Rule::LivenessChecksDependency).count(),
            expected,
            "{probes}"
        );
    }
}
