use super::*;

fn probes(policy: &str, container: &str) -> Outcome {
    apply(
        &format!("containers: [probes: {policy}]"),
        &format!("containers: [{{name: app, ports: [{{name: web, containerPort: 80}}], {container}}}]"),
    )
}

#[test]
fn fields_override_and_an_action_displaces_the_old_one() {
    let outcome = probes(
        "{readiness: {tcpSocket: {port: web}}, liveness: {failureThreshold: 6}, startup: {periodSeconds: 2}}",
        "readinessProbe: {exec: {command: [x]}, periodSeconds: 3}, livenessProbe: {grpc: {port: 1}}",
    );
    let app = outcome.container("app");
    assert_eq!(app["readinessProbe"], yaml("{tcpSocket: {port: web}, periodSeconds: 3}"));
    assert_eq!(app["livenessProbe"], yaml("{grpc: {port: 1}, failureThreshold: 6}"));
    assert!(app["startupProbe"].is_null(), "a probe without an action only tunes one that exists");
}

#[test]
fn keep_only_adds_what_is_missing() {
    let outcome = probes(
        "{existing: Keep, readiness: {tcpSocket: {port: 1}}, liveness: {tcpSocket: {port: 1}}}",
        "livenessProbe: {grpc: {port: 2}}",
    );
    assert_eq!(outcome.container("app")["readinessProbe"], yaml("tcpSocket: {port: 1}"));
    assert_eq!(outcome.container("app")["livenessProbe"], yaml("grpc: {port: 2}"));
}

#[test]
fn a_budget_makes_a_startup_probe_from_liveness_and_takes_only_the_readiness_delay_away() {
    let outcome = probes(
        "{startupBudgetSeconds: 120}",
        "livenessProbe: {tcpSocket: {port: web}, initialDelaySeconds: 20}, readinessProbe: {grpc: {port: 1}, initialDelaySeconds: 20, successThreshold: 2}",
    );
    let app = outcome.container("app");
    assert_eq!(app["startupProbe"], yaml("{tcpSocket: {port: web}, periodSeconds: 1, failureThreshold: 120}"));
    assert_eq!(app["livenessProbe"], yaml("{tcpSocket: {port: web}, initialDelaySeconds: 20}"));
    assert_eq!(app["readinessProbe"], yaml("{grpc: {port: 1}, successThreshold: 2}"));
}

#[test]
fn a_budget_removes_a_delay_only_where_a_probe_can_tell_that_the_app_is_ready() {
    const HTTP: &str = "httpGet: {port: web}";
    const TCP: &str = "tcpSocket: {port: web}";
    for (key, action, other, is_kept) in [
        ("readinessProbe", TCP, String::new(), true),
        ("readinessProbe", TCP, format!("livenessProbe: {{{HTTP}}}"), true),
        ("readinessProbe", "exec: {command: [sh, -c, 'nc -z localhost 80']}", String::new(), true),
        ("readinessProbe", "exec: {command: [sh, -c, 'echo ruok | nc localhost 80 | grep imok']}", String::new(), true),
        ("readinessProbe", "httpGet: {port: 15020, path: /app-health/app/readyz}", String::new(), true),
        ("readinessProbe", HTTP, String::new(), false),
        ("startupProbe", TCP, String::new(), true),
        ("startupProbe", TCP, format!("readinessProbe: {{{TCP}}}"), true),
        ("startupProbe", TCP, format!("readinessProbe: {{{HTTP}}}"), false),
        ("startupProbe", HTTP, String::new(), false),
    ] {
        let container = format!("{key}: {{{action}, initialDelaySeconds: 90}}, {other}");
        let outcome = probes("{startupBudgetSeconds: 60}", &container);
        assert_eq!(outcome.container("app")[key]["initialDelaySeconds"] == 90, is_kept, "{container}");
    }
    let waived = probes(
        "{startupBudgetSeconds: 60, readiness: {initialDelaySeconds: 0}}",
        &format!("readinessProbe: {{{TCP}, initialDelaySeconds: 90}}"),
    );
    assert!(waived.container("app")["readinessProbe"]["initialDelaySeconds"].is_null());
}

#[test]
fn a_command_or_a_check_keeps_its_delay_unless_it_is_known_to_show_readiness() {
    let is_kept = |policy: &str, action: &str| {
        let policy = format!("{{startupBudgetSeconds: 60, {policy}}}");
        let outcome = probes(&policy, &format!("readinessProbe: {{{action}, initialDelaySeconds: 90}}"));
        outcome.container("app")["readinessProbe"]["initialDelaySeconds"] == 90
    };
    for (script, expected) in [
        ("redis-cli ping", true),
        ("mysqladmin ping", true),
        ("/app/ready.sh", true),
        ("test -e /run/pid", true),
        ("curl -s localhost", true),
        ("curl -f localhost || true", true),
        ("curl -f localhost; echo", true),
        ("pg_isready -U app", true),
        ("pg_isready -h /run/postgresql", true),
        ("exec pg_isready -h 127.0.0.1", false),
        ("timeout 2 curl -sf localhost || exit 1", false),
        ("wget -qO- localhost", false),
        ("/bin/grpc_health_probe -addr=:80", false),
        ("redis-cli ping | grep -q PONG", false),
    ] {
        assert_eq!(is_kept("", &format!("exec: {{command: [sh, -c, '{script}']}}")), expected, "{script}");
    }
    for (check, expected) in [
        ("mysql: {}", true),
        ("redis: {}", true),
        ("exec: {command: [redis-cli, ping]}", true),
        ("postgres: {}", false),
        ("httpGet: {port: 80}", false),
        ("httpGet: {port: 80, expect: {bodyContains: UP}}", false),
    ] {
        assert_eq!(is_kept(&format!("readiness: {{checks: [{check}]}}"), "tcpSocket: {port: 1}"), expected, "{check}");
    }
}

#[test]
fn the_budget_is_never_less_than_the_container_had() {
    for (container, period, failures) in [
        ("livenessProbe: {tcpSocket: {port: 1}, initialDelaySeconds: 300}", 1, 330),
        ("startupProbe: {tcpSocket: {port: 1}, failureThreshold: 30}", 1, 300),
        ("readinessProbe: {tcpSocket: {port: 1}}", 1, i32::MAX),
        ("livenessProbe: {exec: {command: [x]}, periodSeconds: 10}", 10, 7),
        ("readinessProbe: {exec: {command: [x]}, periodSeconds: 10}", 10, i32::MAX),
    ] {
        let outcome = probes("{startupBudgetSeconds: 60}", container);
        let startup = &outcome.container("app")["startupProbe"];
        assert_eq!(
            (&startup["periodSeconds"], &startup["failureThreshold"]),
            (&json!(period), &json!(failures)),
            "{container}"
        );
    }
}

#[test]
fn a_probe_on_an_unknown_port_is_neither_added_nor_copied() {
    let outcome = probes(
        "{startupBudgetSeconds: 60, readiness: {tcpSocket: {port: admin}}}",
        "livenessProbe: {tcpSocket: {port: typo}}",
    );
    assert!(outcome.container("app")["readinessProbe"].is_null() && outcome.container("app")["startupProbe"].is_null());
    outcome.assert_noted("no port named \"admin\"");
    outcome.assert_noted("no startup budget");
}

#[test]
fn no_http_action_is_added_beside_a_meshs_rewrites() {
    let rewritten = "{httpGet: {port: 15020, path: /app-health/app/livez}}";
    let outcome =
        probes("{startupBudgetSeconds: 60, readiness: {httpGet: {port: web}}}", &format!("livenessProbe: {rewritten}"));
    assert!(outcome.container("app")["readinessProbe"].is_null());
    assert_eq!(outcome.container("app")["startupProbe"]["httpGet"], yaml(rewritten)["httpGet"]);
    outcome.assert_noted("mesh");
}

#[test]
fn only_apply_uses_what_was_learned_and_takes_the_greatest() {
    let pod = json!({"spec": yaml("containers: [{name: app, livenessProbe: {tcpSocket: {port: 1}}}]")});
    for (mode, learned, expected) in [("Recommend", 90, 40), ("Apply", 90, 90), ("Apply", 10, 40)] {
        let mut cluster = Cluster::new(&[(
            "shop/p",
            &format!("containers: [probes: {{startupBudgetSeconds: 40, learn: {{mode: {mode}}}}}]"),
        )]);
        cluster.learned.insert("app".into(), learned);
        assert_eq!(run(&cluster, &pod).container("app")["startupProbe"]["failureThreshold"], expected);
    }
}

/// Some kubelets skip the startup probe after a restart.
#[test]
fn liveness_keeps_its_delay_whatever_the_startup_probe_checks() {
    let liveness = "livenessProbe: {httpGet: {port: web}, initialDelaySeconds: 120}";
    for startup in ["tcpSocket", "httpGet"] {
        let outcome =
            probes("{startupBudgetSeconds: 180}", &format!("{liveness}, startupProbe: {{{startup}: {{port: web}}}}"));
        assert_eq!(outcome.container("app")["livenessProbe"]["initialDelaySeconds"], 120);
    }
}

#[test]
fn tuning_does_not_make_a_budget_from_readiness_kill() {
    let outcome =
        probes("{startupBudgetSeconds: 60, startup: {failureThreshold: 3}}", "readinessProbe: {tcpSocket: {port: 1}}");
    assert_eq!(outcome.container("app")["startupProbe"]["failureThreshold"], i32::MAX);
}

#[test]
fn a_team_switches_the_fleets_budget_off_with_0() {
    let policies = [
        ("fleet", "containers: [probes: {startupBudgetSeconds: 60}]"),
        ("shop/team", "containers: [probes: {startupBudgetSeconds: 0}]"),
    ];
    let pod = json!({"spec": yaml("containers: [{name: app, livenessProbe: {tcpSocket: {port: 1}}}]")});
    assert_eq!(run(&Cluster::new(&policies), &pod).pod["spec"], pod["spec"]);
}

#[test]
fn a_budget_never_makes_the_app_wait_for_a_sidecar_that_may_need_it() {
    let budget = "containers: [{name: proxy, probes: {startupBudgetSeconds: 60}}]";
    let sidecar = |probe| {
        format!(
            "{{initContainers: [{{name: proxy, restartPolicy: Always, {probe}: {{tcpSocket: {{port: 1}}}}}}], containers: [name: app]}}"
        )
    };
    assert!(apply(budget, &sidecar("readinessProbe")).container("proxy")["startupProbe"].is_null());
    let unawaited = format!("{{init: {{sidecars: [{{name: proxy, waitForReady: false}}]}}, {budget}}}");
    assert!(apply(&unawaited, &sidecar("livenessProbe")).container("proxy")["startupProbe"].is_null());
}

#[test]
fn a_probe_that_is_left_out_does_not_raise_the_containers_grace_period_again() {
    let liveness = "{tcpSocket: {port: typo}, terminationGracePeriodSeconds: 9}";
    let policy =
        format!("containers: [{{preStop: {{steps: [sleep: {{seconds: 5}}]}}, probes: {{liveness: {liveness}}}}}]");
    let outcome = apply(
        &policy,
        "containers: [{name: a, livenessProbe: {exec: {command: [x]}, terminationGracePeriodSeconds: 1}}]",
    );
    assert_eq!(outcome.container("a")["livenessProbe"]["terminationGracePeriodSeconds"], 6);
}
