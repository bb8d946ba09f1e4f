//! The diagnosis on made-up runs, and the choice of what to load.

use clap::Parser;
use lifecycle_engine::{
    api::load::{Client, Connection, Failure, FailureKind, Millis, Progress, RequestCounts},
    base::moment::Moment,
    k8s::pod::HookTime,
};
use serde_json::{Value, json};

use super::{
    diagnose::{self, Cause},
    fixes,
    history::{self, PodHistory, Setup},
    manifest::{self, ClientEnvironment},
    recording::{self, Run},
    summary::Summary,
    target::Target,
};
use crate::{
    args::{Args, Command, Verify},
    cluster::installation::Operator,
    input::parse,
    manifest::KINDS,
};

/// Is deleted at 10 s.
fn old(sleep: u32, exited: Millis) -> PodHistory {
    PodHistory {
        name: "old".into(),
        is_own: true,
        setup: Setup { pre_stop: HookTime { least: sleep, most: sleep, is_endless: false }, ..Setup::default() },
        ready: vec![(0, Some(10_000))],
        deleted: Some(10_000),
        exited: Some(exited),
        gone: Some(exited + 1500),
        ..PodHistory::default()
    }
}

fn new(ready: Millis, has_readiness_probe: bool) -> PodHistory {
    let setup = Setup { has_readiness_probe, ..Setup::default() };
    PodHistory {
        name: "new".into(),
        is_own: true,
        setup,
        seen: 8000,
        ready: vec![(ready, None)],
        ..PodHistory::default()
    }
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
    let killed = PodHistory { was_killed: true, ..old(5, 18_000) };
    let unanswered = || vec![failure(Connection::NotMade, FailureKind::Timeout, 11_500, 16_500)];
    let also_refused = [refused(10_000, 11_000), unanswered()].concat();
    for (case, histories, failures, expected) in [
        ("no hook", [old(0, 10_000), new(9950, true)], refused(10_000, 11_000), &[StoppedWhileRouted][..]),
        ("no hook, a slow exit", [old(0, 30_000), new(9950, true)], refused(10_000, 11_000), &[StoppedWhileRouted]),
        ("no hook or probe", [old(0, 10_000), new(9950, false)], refused(10_000, 11_000), &[StoppedWhileRouted]),
        ("a hook that failed", [old(5, 10_000), new(9950, true)], refused(10_000, 11_000), &[StoppedWhileRouted]),
        ("a slow proxy", [old(5, 15_000), new(9950, true)], refused(15_000, 25_000), &[StoppedWhileRouted]),
        ("a cut request", [old(5, 15_000), new(9950, true)], reset(Fresh, 9000, 15_300), &[StoppedWhileRouted]),
        ("no probe", [old(5, 15_000), new(9950, false)], refused(10_000, 19_000), &[ReadyTooEarly]),
        ("a wrong probe", [old(5, 15_000), new(9950, true)], refused(10_000, 11_000), &[ReadyTooEarly]),
        ("a lost connection", [old(5, 15_000), new(9950, true)], unanswered(), &[Unknown]),
        ("one among refusals", [old(5, 15_000), new(9950, true)], also_refused, &[ReadyTooEarly]),
        ("errors while starting", [old(5, 30_000), new(9950, true)], errors, &[ReadyTooEarly]),
        ("both", [old(0, 10_000), new(9950, false)], refused(10_000, 19_000), &[StoppedWhileRouted, ReadyTooEarly]),
        ("killed", [killed, new(9950, true)], reset(Reused, 17_500, 18_400), &[KilledAtDeadline]),
        ("a gap", [old(0, 10_000), new(14_000, true)], refused(10_000, 15_000), &[NoReadyPod]),
        ("kept alive", [old(5, 15_000), new(9950, true)], reset(Reused, 15_200, 15_200), &[KeptAliveClosed]),
        ("long after", [old(5, 15_000), new(9950, true)], refused(40_000, 41_000), &[Unknown]),
        ("long before", [old(5, 15_000), new(9950, true)], reset(Reused, 5000, 5000), &[Unknown]),
    ] {
        let mut causes: Vec<Cause> = diagnose::place(&failures, &histories, false).iter().map(|it| it.cause).collect();
        causes.dedup();
        assert_eq!(causes, expected, "{case}");
    }
    let histories = [old(0, 10_000), new(9950, true)];
    assert_eq!(diagnose::place(&refused(20_000, 20_100), &histories, true)[0].cause, StoppedWhileRouted, "through DNS");
}

#[test]
fn a_request_is_not_slow_because_its_client_notices_the_kill_late() {
    let mut killed = PodHistory { was_killed: true, ..old(5, 18_000) };
    killed.setup.grace_seconds = 8;
    let histories = [killed, new(9950, true)];
    let placed =
        diagnose::place(&[failure(Connection::Reused, FailureKind::Timeout, 18_000, 25_000)], &histories, false);
    let advice = fixes::advise(placed[0].cause, &placed, &target("", &[PLAIN], "").unwrap(), 1000);
    assert!(advice.why.contains("ignored SIGTERM"), "{}", advice.why);
}

fn arguments(line: &str) -> Verify {
    match Args::parse_from(["plugin", "verify", "deploy/web"].into_iter().chain(line.split_whitespace())).command {
        Command::Verify(verify) => *verify,
        _ => unreachable!(),
    }
}

/// Each Service is its name and the rest of its spec.
fn target(spec: &str, services: &[(&str, &str)], line: &str) -> anyhow::Result<Target> {
    target_among(&[], spec, services, line)
}

fn target_among(pods: &[Value], spec: &str, services: &[(&str, &str)], line: &str) -> anyhow::Result<Target> {
    let pod = "{metadata: {labels: {app: web}}, spec: {containers: [ports: [{name: http, containerPort: 8080}]]}}";
    let workload =
        parse(&format!("{{metadata: {{name: web}}, spec: {{replicas: 2, template: {pod}, {spec}}}}}")).unwrap();
    let service = |(name, spec): &(&str, &str)| {
        let spec = format!("{{selector: {{app: web}}, {spec}}}");
        json!({"metadata": {"name": name, "namespace": "shop"}, "spec": parse(&spec)})
    };
    Target::new(&KINDS[0], workload, &services.iter().map(service).collect::<Vec<_>>(), pods, &arguments(line))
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
fn the_request_follows_the_port_the_url_and_the_flags() {
    for (port, line, expected) in [
        ("name: web", "", "http1 GET 10.0.0.1:80/ http://shop:80/"),
        ("name: grpc-api", "", "grpc GET 10.0.0.1:80/grpc.health.v1.Health/Check"),
        ("name: grpc, appProtocol: kubernetes.io/h2c", "--path /a.B/C", "grpc GET 10.0.0.1:80/a.B/C"),
        ("appProtocol: kubernetes.io/h2c", "--body a", "http2 POST"),
        ("appProtocol: kubernetes.io/ws", "", "websocket"),
        ("name: grpc-web", "-X put", "http1 PUT"),
        ("name: grpc", "--protocol http1", "http1 GET 10.0.0.1:80/ "),
        ("name: grpc", "--body a", "--method and --body are for HTTP"),
        (
            "name: http2",
            "--url https://a.example/b?t=s3cret --insecure",
            "http1 GET a.example:443/b?t=s3cret https://a.example/b?... a.example",
        ),
        ("name: web", "--url wss://[::1]:8 --insecure -H Host:b:9", "websocket GET ::1:8/ wss://[::1]:8/ b"),
    ] {
        let found = target("", &[("shop", &format!("clusterIP: 10.0.0.1, ports: [{{port: 80, {port}}}]"))], line);
        let found = found.map_or_else(
            |error| error.to_string(),
            |it| {
                let (plan, name) = (&it.plan, it.plan.tls.as_ref().map_or("", |tls| &tls.server_name));
                assert!(it.needs_secret() || (plan.body.is_none() && plan.tls.is_none()));
                format!(
                    "{} {} {}:{}{} {} {name}",
                    plan.protocol,
                    plan.method.as_deref().unwrap_or("GET"),
                    plan.host,
                    plan.port,
                    plan.path,
                    it.url()
                )
            },
        );
        assert!(found.starts_with(expected), "{found}");
    }
    for url in ["shop.example.com", "ftp://a/", "http://user:s3cret@a/", "http://a:99999/", "http://a/é"] {
        assert!(crate::args::Url::parse(url).is_err(), "{url}");
    }
}

#[test]
fn the_kubelet_expands_nothing_in_a_path() {
    let line = "--path /$(HOME)$$";
    let job = manifest::job("j", &target("", &[PLAIN], line).unwrap(), &arguments(line), &ClientEnvironment::default());
    assert!(job["spec"]["template"]["spec"]["containers"][0]["args"][1].as_str().unwrap().contains("/$$(HOME)$$$$"));
}

#[test]
fn only_a_whole_run_at_the_wanted_rate_can_pass() {
    let verdict = |failed, missed, unfinished: Option<&str>| {
        let run = Run {
            last: Progress { at: 20_000, new: RequestCounts { sent: 900, failed }, missed, ..Progress::default() },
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

#[test]
fn a_header_or_a_query_is_only_in_a_secret_that_the_job_owns() {
    for line in ["-H Authorization:s3cret", "--path /orders?token=s3cret", "-H Host:shop -H Cookie:s3cret"] {
        let target = target("", &[PLAIN], line).unwrap();
        let mut job = manifest::job("j", &target, &arguments(line), &ClientEnvironment::default());
        job["metadata"]["uid"] = "1".into();
        let secret = manifest::secret(&job, &target.plan);
        assert!(secret["stringData"].to_string().contains("s3cret"));
        assert_eq!(secret["metadata"]["ownerReferences"][0]["uid"], "1");
        assert_eq!(job["spec"]["template"]["spec"]["volumes"][0]["secret"]["secretName"], secret["metadata"]["name"]);

        let mut run =
            Run { failures: vec![failure(Connection::Fresh, FailureKind::Status, 10_000, 10_000)], ..Run::default() };
        (run.histories.all, run.last.new) =
            (vec![old(5, 30_000), new(9950, false)], RequestCounts { sent: 9, failed: 1 });
        let result = json!(Summary::of(&run, &target).unwrap()).to_string();
        assert!(result.contains("ReadyTooEarly") && !result.contains("httpGet"), "a probe has no token: {result}");
        for shown in [job.to_string(), result, recording::check_baseline(&run, &target).unwrap_err().to_string()] {
            assert!(!shown.contains("s3cret"), "{shown}");
        }
    }
    assert!(!target("", &[PLAIN], "-H Host:shop --path /orders").unwrap().needs_secret());
}

#[test]
fn a_refused_argument_is_not_repeated() {
    for (flag, value) in [("-H", "Authorization s3cret"), ("-H", "Cookie: s3cret\n"), ("--path", "orders?token=s3cret")]
    {
        let error = Args::try_parse_from(["plugin", "verify", "deploy/web", flag, value]).err().unwrap().to_string();
        assert!(error.contains("invalid value for '--") && !error.contains("s3cret"), "{error}");
    }
}

#[test]
fn the_baselines_class_is_expected_unless_other_statuses_are_named() {
    let accepted = |line| {
        let expected = target("", &[PLAIN], line).unwrap().plan.expected;
        [200, 204, 301, 302, 401, 404]
            .into_iter()
            .filter(|it| expected.iter().any(|one| one.contains(*it)))
            .collect::<Vec<_>>()
    };
    assert_eq!(target("", &[PLAIN], "").unwrap().plan.expected, [lifecycle_engine::api::load::Statuses::AsBaseline]);
    assert_eq!(accepted("--expect-status 3XX,401"), [301, 302, 401]);
    for wrong in ["20", "600", "1xx", "xx", "ok", ""] {
        assert!(Args::try_parse_from(["plugin", "verify", "deploy/web", "--expect-status", wrong]).is_err(), "{wrong}");
    }
    let mut run = Run { failures: vec![failure(Connection::Fresh, FailureKind::Status, 0, 0)], ..Run::default() };
    run.last.unexpected_status = Some(404);
    let error = recording::check_baseline(&run, &target("", &[PLAIN], "").unwrap()).unwrap_err().to_string();
    assert!(error.contains("status 404, not 2xx or 3xx") && error.contains("--expect-status 404"), "{error}");
}

#[test]
fn the_requests_are_sent_so_that_they_reach_the_pods_that_stop() {
    let ready = json!({"conditions": [{"type": "Ready", "status": "True"}]});
    for (setting, pods, line, expected) in [
        ("", 2, "--evict", "100 a second, 16 kept, None"),
        ("sessionAffinity: ClientIP", 2, "--evict", "Some(\"session affinity\")"),
        ("sessionAffinity: ClientIP", 2, "", "Some(\"session affinity\")"),
        ("trafficDistribution: PreferClose", 2, "--evict", "Some(\"topology-aware routing\")"),
        ("trafficDistribution: PreferClose", 2, "", "None"),
        ("", 20, "--evict", "400 a second, 100 kept"),
        ("", 20, "", "200 a second, 50 kept"),
        ("", 20, "--evict --rate 50", "1 in 20 requests would reach a Pod that stops, so 50 a second are too few"),
        ("", 60, "--evict", "use --rate 1200"),
        ("internalTrafficPolicy: Local", 60, "--evict", "100 a second, 16 kept, None"),
    ] {
        let pods =
            (0..pods).map(|node| json!({"spec": {"nodeName": node.to_string()}, "status": ready})).collect::<Vec<_>>();
        let found = target_among(&pods, "", &[("shop", &format!("{}, {setting}", PLAIN.1))], line).map_or_else(
            |error| error.to_string(),
            |it| format!("{} a second, {} kept, {:?}", it.plan.rate, it.plan.pool, it.spread.bypassed),
        );
        assert!(found.contains(expected), "{setting} {line}: {found}");
    }
}

#[test]
fn a_copied_service_prefers_no_pod_and_opens_no_node_port() {
    let spec = "type: NodePort, clusterIP: 10.0.0.1, sessionAffinity: ClientIP, internalTrafficPolicy: Local, \
                trafficDistribution: PreferClose, ports: [{port: 80, targetPort: http, nodePort: 30080}]";
    let mut copy = manifest::service(&json!({}), &target("", &[("shop", spec)], "").unwrap())["spec"].take();
    copy.as_object_mut().unwrap().retain(|_, value| !value.is_null());
    let expected = "{selector: {app: web}, ports: [{port: 80, targetPort: http}], internalTrafficPolicy: Local}";
    assert_eq!(copy, parse(expected).unwrap());
}

#[test]
fn the_evicted_pod_is_one_that_has_the_clients_connections() {
    let own = [("young", 9, "a", true), ("old", 5, "b", true), ("portless", 1, "a", false)].map(
        |(name, since, node, has_port)| {
            let ready_since = Some(Moment::from_unix(since));
            PodHistory { name: name.into(), node: node.into(), has_port, ready_since, ..PodHistory::default() }
        },
    );
    for (setting, own, node, expected) in [
        ("", &own[..], "a", "old"),
        ("internalTrafficPolicy: Local", &own, "a", "young"),
        ("internalTrafficPolicy: Local", &own, "c", "no Pod of Deployment/web runs on the client's node"),
        ("", &own[2..], "a", "have no port named \"http\""),
    ] {
        let target = target("", &[("shop", &format!("{}, {setting}", PLAIN.1))], "--evict").unwrap();
        let found = history::most_used(own, &target, node).map_or_else(|error| error.to_string(), |it| it.name.clone());
        assert!(found.contains(expected), "{found}");
    }
}

#[test]
fn the_client_gets_the_pull_secrets_wherever_its_image_comes_from() {
    let pod = parse("spec: {imagePullSecrets: [name: added], initContainers: [{name: lifecycle-agent, image: agent}]}");
    let pods = [pod.clone().unwrap(), pod.unwrap()];
    let operator = || Some(Operator { image: "operator".into(), pull_secrets: vec!["chart".into()] });
    for (asked, operator, image, secrets) in [
        (None, operator(), "operator", "[name: chart, name: added]"),
        (Some("own"), operator(), "own", "[name: chart, name: added]"),
        (None, None, "agent", "[name: added]"),
    ] {
        let around = ClientEnvironment::of(asked, operator, &pods, Vec::new()).unwrap();
        let job = manifest::job("j", &target("", &[PLAIN], "").unwrap(), &arguments(""), &around);
        let spec = &job["spec"]["template"]["spec"];
        assert_eq!(
            (&spec["containers"][0]["image"], &spec["imagePullSecrets"]),
            (&json!(image), &parse(secrets).unwrap())
        );
    }
}
