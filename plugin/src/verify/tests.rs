//! The diagnosis on made-up runs, and the choice of what to load.

use clap::Parser;
use lifecycle_engine::{
    load::{Client, Connection, Failure, FailureKind, Millis, Progress, Tally},
    pod::HookTime,
};
use serde_json::json;

use super::{
    diagnose::{self, Cause},
    lives::{Life, Setup},
    manifest::{self, Surroundings},
    measure::Run,
    summary::Summary,
    target::Target,
};
use crate::{
    args::{Args, Command, Verify},
    input::parse,
    manifest::KINDS,
};

/// Is deleted at 10 s.
fn old(sleep: u32, exited: Millis) -> Life {
    Life {
        name: "old".into(),
        is_own: true,
        setup: Setup { pre_stop: HookTime { least: sleep, most: sleep, is_endless: false }, ..Setup::default() },
        ready: vec![(0, Some(10_000))],
        deleted: Some(10_000),
        exited: Some(exited),
        gone: Some(exited + 1500),
        ..Life::default()
    }
}

fn new(ready: Millis, has_readiness_probe: bool) -> Life {
    let setup = Setup { has_readiness_probe, ..Setup::default() };
    Life { name: "new".into(), is_own: true, setup, seen: 8000, ready: vec![(ready, None)], ..Life::default() }
}

fn failure(connection: Connection, kind: FailureKind, sent: Millis, ended: Millis) -> Failure {
    let client = if connection == Connection::Reused { Client::KeptAlive } else { Client::New };
    Failure { sent, ended, client, connection, kind, count: 1 }
}

fn refused(from: Millis, to: Millis) -> Vec<Failure> {
    (from..to).step_by(100).map(|at| failure(Connection::NotMade, FailureKind::Refused, at, at)).collect()
}

#[test]
fn each_failure_is_placed_by_its_time() {
    use Cause::{KeptAliveClosed, KilledAtDeadline, NoReadyPod, ReadyTooEarly, StoppedWhileRouted, Unknown};
    use Connection::{Fresh, Reused};
    let reset = |connection, sent, ended| vec![failure(connection, FailureKind::Reset, sent, ended)];
    let errors = (10_000..18_000).step_by(500).map(|at| failure(Reused, FailureKind::ServerError, at, at)).collect();
    let killed = Life { was_killed: true, ..old(5, 18_000) };
    for (case, lives, failures, expected) in [
        ("no hook", [old(0, 10_000), new(9950, true)], refused(10_000, 11_000), &[StoppedWhileRouted][..]),
        ("no hook, a slow exit", [old(0, 30_000), new(9950, true)], refused(10_000, 11_000), &[StoppedWhileRouted]),
        ("no hook or probe", [old(0, 10_000), new(9950, false)], refused(10_000, 11_000), &[StoppedWhileRouted]),
        ("a hook that failed", [old(5, 10_000), new(9950, true)], refused(10_000, 11_000), &[StoppedWhileRouted]),
        ("a slow proxy", [old(5, 15_000), new(9950, true)], refused(15_000, 25_000), &[StoppedWhileRouted]),
        ("a cut request", [old(5, 15_000), new(9950, true)], reset(Fresh, 9000, 15_300), &[StoppedWhileRouted]),
        ("no probe", [old(5, 15_000), new(9950, false)], refused(10_000, 19_000), &[ReadyTooEarly]),
        ("a wrong probe", [old(5, 15_000), new(9950, true)], refused(10_000, 11_000), &[ReadyTooEarly]),
        ("errors while starting", [old(5, 30_000), new(9950, true)], errors, &[ReadyTooEarly]),
        ("both", [old(0, 10_000), new(9950, false)], refused(10_000, 19_000), &[StoppedWhileRouted, ReadyTooEarly]),
        ("killed", [killed, new(9950, true)], reset(Reused, 17_500, 18_400), &[KilledAtDeadline]),
        ("a gap", [old(0, 10_000), new(14_000, true)], refused(10_000, 15_000), &[NoReadyPod]),
        ("kept alive", [old(5, 15_000), new(9950, true)], reset(Reused, 15_200, 15_200), &[KeptAliveClosed]),
        ("long after", [old(5, 15_000), new(9950, true)], refused(40_000, 41_000), &[Unknown]),
        ("long before", [old(5, 15_000), new(9950, true)], reset(Reused, 5000, 5000), &[Unknown]),
    ] {
        let mut causes: Vec<Cause> = diagnose::place(&failures, &lives, false).iter().map(|it| it.cause).collect();
        causes.dedup();
        assert_eq!(causes, expected, "{case}");
    }
    let lives = [old(0, 10_000), new(9950, true)];
    assert_eq!(diagnose::place(&refused(20_000, 20_100), &lives, true)[0].cause, StoppedWhileRouted, "through DNS");
}

fn arguments(line: &str) -> Verify {
    match Args::parse_from(["plugin", "verify", "deploy/web"].into_iter().chain(line.split_whitespace())).command {
        Command::Verify(verify) => *verify,
        _ => unreachable!(),
    }
}

/// Each Service is its name and the rest of its spec.
fn target(spec: &str, services: &[(&str, &str)], line: &str) -> anyhow::Result<Target> {
    let pod = "{metadata: {labels: {app: web}}, spec: {containers: [ports: [{name: http, containerPort: 8080}]]}}";
    let workload =
        parse(&format!("{{metadata: {{name: web}}, spec: {{replicas: 2, template: {pod}, {spec}}}}}")).unwrap();
    let service = |(name, spec): &(&str, &str)| {
        let spec = format!("{{selector: {{app: web}}, {spec}}}");
        json!({"metadata": {"name": name, "namespace": "shop"}, "spec": parse(&spec)})
    };
    Target::new(&KINDS[0], workload, &services.iter().map(service).collect::<Vec<_>>(), &arguments(line))
}

const PLAIN: (&str, &str) = ("shop", "clusterIP: 10.0.0.1, ports: [{port: 80, targetPort: http}]");

#[test]
fn the_service_and_port_are_chosen_or_asked_for() {
    let headless = ("peers", "clusterIP: None, ports: [{port: 80, targetPort: http}]");
    let metrics = ("web", "clusterIP: 10.0.0.2, ports: [{name: metrics, port: 9090}]");
    let two = ("api", "clusterIP: 10.0.0.3, ports: [{name: a, port: 1}, {name: b, port: 2}, {port: 3, protocol: UDP}]");
    for (spec, services, line, expected) in [
        ("", &[headless, metrics, PLAIN][..], "", "10.0.0.1:80"),
        ("", &[headless], "", "peers.shop.svc:8080"),
        ("", &[PLAIN, two], "", "several Services select the Pods of Deployment/web: shop, api"),
        ("", &[PLAIN, two], "--service api", "several ports: 1 a, 2 b; choose"),
        ("", &[two], "--port b", "10.0.0.3:2"),
        ("", &[two], "--port 3", "has no TCP port 3"),
        ("", &[PLAIN], "--service shpo", "use shop"),
        ("", &[], "", "no Service selects"),
        ("", &[PLAIN], "--client-labels app=web", "would select the client"),
        ("paused: true", &[PLAIN], "", "because it is paused"),
        ("updateStrategy: {type: OnDelete}", &[PLAIN], "", "OnDelete"),
        ("updateStrategy: {type: OnDelete}", &[PLAIN], "--evict", "10.0.0.1:80"),
    ] {
        let found = target(spec, services, line)
            .map_or_else(|it| it.to_string(), |it| format!("{}:{}", it.plan.host, it.plan.port));
        assert!(found.contains(expected), "{found}");
    }
}

#[test]
fn the_kubelet_expands_nothing_in_a_path() {
    let line = "--path /$(HOME)$$";
    let job = manifest::job(&target("", &[PLAIN], line).unwrap(), &arguments(line), &Surroundings::default());
    assert!(job["spec"]["template"]["spec"]["containers"][0]["args"][1].as_str().unwrap().contains("/$$(HOME)$$$$"));
}

#[test]
fn only_a_whole_run_at_the_wanted_rate_can_pass() {
    let verdict = |failed, missed, unfinished: Option<&str>| {
        let run = Run {
            last: Progress { at: 20_000, new: Tally { sent: 900, failed }, missed, ..Progress::default() },
            unfinished: unfinished.map(str::to_owned),
            ..Run::default()
        };
        let summary = Summary::of(&run, &target("", &[PLAIN], "").unwrap());
        summary.map_or_else(|error| error.to_string(), |summary| json!(summary).to_string())
    };
    for (found, expected) in [
        (verdict(0, 0, None), r#"{"verdict":"Passed""#),
        (verdict(0, 100, None), "did not send 100 of its requests"),
        (verdict(0, 101, None), "could not keep up with 100 requests a second"),
        (verdict(0, 0, Some("stuck")), "the rollout did not finish: stuck"),
        (verdict(3, 500, Some("stuck")), r#""causes":[{"cause":"Unknown","failed":3"#),
    ] {
        assert!(found.contains(expected), "{found}");
    }
}
