//! The metrics, the dashboard and the alerts, against a real Prometheus.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
    process::{self, Child},
};

use e2e::{
    Namespace, Run, documents, eventually, helm, items, operator, read,
    report::{await_status, deployment, policy, probe},
    run, until,
};
use serde_json::{Value, json};

const DASHBOARD: &str = "charts/managed-lifecycle/dashboards/managed-lifecycle.json";
const RULES: &str = "charts/managed-lifecycle/alerts/rules.yaml";

/// A program that serves on a port of its own choice until it is dropped.
struct Server {
    process: Child,
    address: String,
}

impl Server {
    /// The address ends the first line of its output that has `announcement`.
    fn start(program: Run, log: &Path, announcement: &str) -> Self {
        let output = File::create(log).unwrap();
        let process = program.into_command().stdout(output.try_clone().unwrap()).stderr(output).spawn().unwrap();
        let mut server = Self { process, address: String::new() };
        server.address = eventually(&format!("{announcement:?} in {}", log.display()), || {
            let output = fs::read_to_string(log).ok()?;
            let (rest_of_line, _) = output.split_once(announcement)?.1.split_once('\n')?;
            rest_of_line.rsplit([' ', '=']).next().map(str::to_owned)
        });
        server
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// Scrapes each replica through the API server, which reaches a Pod wherever the tests run.
struct Prometheus {
    server: Server,
    _proxy: Server,
}

impl Prometheus {
    fn start(folder: &Path) -> Self {
        let proxy =
            Server::start(run("kubectl", &["proxy", "--port=0"]), &folder.join("proxy.log"), "Starting to serve on ");
        let target = |replica: &Value| {
            let labels =
                json!({"instance": replica["metadata"]["name"], "__metrics_path__": operator::metrics_path(replica)});
            json!({"targets": [proxy.address], "labels": labels})
        };
        let targets: Value = operator::replicas().iter().map(target).collect();
        let config =
            json!({"scrape_configs": [{"job_name": "operator", "scrape_interval": "2s", "static_configs": targets}]});
        fs::write(folder.join("prometheus.yaml"), config.to_string()).unwrap();
        let arguments = [
            &format!("--config.file={}/prometheus.yaml", folder.display()),
            &format!("--storage.tsdb.path={}/data", folder.display()),
            "--web.listen-address=127.0.0.1:0",
        ];
        let server = Server::start(run("prometheus", &arguments), &folder.join("prometheus.log"), r#""Listening on""#);
        Self { server, _proxy: proxy }
    }

    /// Whether the query gives at least one number.
    fn has_data(&self, query: &str) -> bool {
        let url = format!("http://{}", self.server.address);
        let answer = run("promtool", &["query", "instant", "-o", "json", &url, query]).result().unwrap_or_default();
        let samples: Value = serde_json::from_str(&answer).unwrap_or_default();
        items(&samples).iter().any(|sample| sample["value"][1] != "NaN")
    }
}

/// Each query of the dashboard, with its variables filled in as Grafana would.
fn dashboard_queries(namespace: &str) -> Vec<String> {
    let dashboard: Value = read(DASHBOARD).parse().unwrap();
    let targets = items(&dashboard["panels"]).iter().flat_map(|panel| items(&panel["targets"]));
    let variable = dashboard["templating"]["list"][1]["query"].as_str().unwrap();
    let (series, label) =
        variable.strip_prefix("label_values(").unwrap().trim_end_matches(')').split_once(", ").unwrap();
    let fill = |target: &Value| {
        let query = target["expr"].as_str().unwrap();
        query.replace("$namespace", namespace).replace("$__rate_interval", "10m").replace("$__range", "10m")
    };
    targets.map(fill).chain([format!(r#"{series}{{{label}="{namespace}"}}"#)]).collect()
}

/// The names of our metrics in a text, less the endings of a histogram's series.
fn metric_names(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    words.filter(|word| word.starts_with("managed_lifecycle_")).map(|name| name.trim_end_matches("_bucket"))
}

#[test]
fn every_query_of_the_dashboard_returns_data() {
    let folder = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join(format!("prometheus-{}", process::id()));
    fs::create_dir_all(&folder).unwrap();
    let prometheus = Prometheus::start(&folder);

    // A stale Pod; one that waits, fails its preStop and is killed; and one that a probe restarts.
    let ns = Namespace::new("dashboard");
    let (ready, grace) = (json!({"readinessProbe": probe(3)}), json!({"terminationGracePeriodSeconds": 2}));
    ns.apply(deployment("stale", 1, "serve", &json!({}), &json!({})));
    ns.await_rollout("deployment/stale");
    let troubled = json!({
        "selector": {"matchLabels": {"app": "deaf"}},
        "init": {"waitFor": [{"service": {"name": "stale"}}]},
        "containers": [{"preStop": {"steps": [{"exec": {"command": ["/fixture", "exit", "1"]}, "timeoutSeconds": 3}]}}],
    });
    ns.apply_all([
        policy("all", json!({})),
        policy("troubled", troubled),
        deployment("deaf", 1, "on-term ignore then serve", &ready, &grace),
        deployment("slow", 1, "sleep 3600", &json!({"startupProbe": probe(3)}), &grace),
    ]);
    // A rate needs a sample from before the increase.
    let gated =
        format!(r#"managed_lifecycle_workload_pods{{namespace="{}", workload="deaf", state="gated"}} == 1"#, ns.name);
    until("Prometheus to see the gated Pod", || prometheus.has_data(&gated));
    ns.kubectl(&["expose", "deployment", "stale", "--port=8080"]);
    await_status(&ns, "deaf", "Ready", |status| status["state"] == "Ready");
    ns.kubectl(&["delete", "pods", "-l", "app=deaf"]);

    let queries = dashboard_queries(&ns.name);
    assert!(queries.len() > 25);
    for query in queries {
        until(&format!("data from {query}"), || prometheus.has_data(&query));
    }
    // Counters start at zero, which is data too: those that were provoked must have moved.
    for query in dashboard_queries(&ns.name) {
        let provoked =
            ["deadline_kills", "hook_failures", "container_restarts", "admissions", "reconciles", r#""stale""#];
        if provoked.iter().any(|name| query.contains(name)) {
            until(&format!("{query} to rise"), || prometheus.has_data(&format!("({query}) > 0")));
        }
    }
    let (rules, docs) = (read(RULES), read("docs/reports.md"));
    let pages: Vec<_> = operator::replicas().iter().map(|replica| operator::scrape(replica).unwrap()).collect();
    for page in &pages {
        run("promtool", &["check", "metrics"]).input(page).succeed();
    }
    let declared = pages.iter().flat_map(|page| page.lines()).filter(|line| line.starts_with("# TYPE"));
    let served: Vec<_> = declared.flat_map(metric_names).collect();
    for name in metric_names(&rules) {
        assert!(served.contains(&name), "an alert uses {name}, which is not served");
    }
    for name in served {
        assert!(
            docs.contains(&format!("`{}`", name.trim_start_matches("managed_lifecycle_"))),
            "{name} is not in the docs"
        );
    }
    drop(prometheus);
    fs::remove_dir_all(folder).unwrap();
}

#[test]
fn the_alerts_pass_their_unit_tests() {
    let tests = "e2e/manifests/alert-tests.yaml";
    run("promtool", &["check", "rules", RULES]).succeed();
    run("promtool", &["test", "rules", tests]).succeed();
    let rules = documents(&read(RULES)).remove(0);
    for rule in items(&rules["groups"]).iter().flat_map(|group| items(&group["rules"])) {
        assert!(read(tests).contains(&format!("alertname={}", rule["alert"])), "{} has no test", rule["alert"]);
    }
}

#[test]
fn the_chart_carries_the_dashboard_and_alerts_as_they_are_and_only_on_request() {
    let render = |values: &str| {
        documents(&helm(&["template", "managed-lifecycle", "charts/managed-lifecycle", "--set", values]))
    };
    let kinds = ["ConfigMap", "ServiceMonitor", "PrometheusRule", "Service"];
    let find = |objects: Vec<Value>| kinds.map(|kind| objects.iter().find(|object| object["kind"] == kind).cloned());
    assert_eq!(find(render("replicas=2"))[..3], [None, None, None]);

    let all = "dashboard.enabled=true,dashboard.namespace=grafana,serviceMonitor.enabled=true,alerts.enabled=true,alerts.labels.release=x";
    let [dashboard, monitor, alerts, service] = find(render(all)).map(Option::unwrap);
    assert_eq!(dashboard["data"]["managed-lifecycle.json"], read(DASHBOARD));
    assert_eq!(dashboard["metadata"]["labels"]["grafana_dashboard"], "1");
    assert_eq!(dashboard["metadata"]["namespace"], "grafana");
    assert_eq!(alerts["spec"], documents(&read(RULES))[0]);
    assert_eq!(alerts["metadata"]["labels"]["release"], "x");
    for (label, value) in monitor["spec"]["selector"]["matchLabels"].as_object().unwrap() {
        assert_eq!(service["metadata"]["labels"][label], *value);
    }
    assert!(
        items(&service["spec"]["ports"]).iter().any(|port| port["name"] == monitor["spec"]["endpoints"][0]["port"])
    );
}
