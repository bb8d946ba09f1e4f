//! `examples/shop` through three releases, the second of which has a broken migration.
//!
//! No image can be built here. So each release is a tag of one image, with the app's files in a ConfigMap.

use std::path::Path;

use e2e::{Load, Namespace, RUNTIMES, assert_contains, cluster, documents, items, plugin, read, repo, until};
use serde_json::{Value, json};

const POSTGRES: &str = "PATH=$(echo /usr/lib/postgresql/*/bin):$PATH
    initdb -D /tmp/data -U postgres --no-sync --no-locale && echo 'host all all all trust' >>/tmp/data/pg_hba.conf
    exec postgres -D /tmp/data -k /tmp -h '*' -F -c jit=off";

fn start_backends(ns: &Namespace) {
    let mut objects = documents(&read("examples/shop/backends.yaml"));
    objects[0]["stringData"]["DJANGO_SETTINGS_MODULE"] = "audit".into();
    for object in objects.iter_mut().filter(|object| object["kind"] == "Deployment") {
        let container = &mut object["spec"]["template"]["spec"]["containers"][0];
        container["image"] = RUNTIMES.into();
        container["securityContext"] = json!({"runAsUser": 65534, "runAsGroup": 65534});
        container["command"] = match container["name"].as_str() {
            Some("postgres") => json!(["sh", "-c", POSTGRES]),
            _ => json!(["redis-server", "--protected-mode", "no", "--save", ""]),
        };
    }
    ns.apply_all(objects);
    let create = "CREATE TABLE IF NOT EXISTS starts (role text, release text, is_behind bool)";
    until("PostgreSQL", || try_sql(ns, create).is_ok());
}

fn try_sql(ns: &Namespace, query: &str) -> Result<String, String> {
    let psql = r#"/usr/lib/postgresql/*/bin/psql -h /tmp -U postgres -Atc "$0""#;
    ns.try_kubectl(&["exec", "deploy/postgres", "--", "sh", "-c", psql, query]).map(|rows| rows.trim().to_owned())
}

fn sql(ns: &Namespace, query: &str) -> String {
    try_sql(ns, query).unwrap()
}

/// Each file's path below the folder, and its text.
fn files(folder: &Path) -> Vec<(String, String)> {
    let entries = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let below = |path: &Path| {
        let name = path.file_name().unwrap().to_str().unwrap();
        if path.is_dir() {
            files(path).into_iter().map(|(rest, text)| (format!("{name}/{rest}"), text)).collect()
        } else {
            Vec::from_iter(std::fs::read_to_string(path).ok().map(|text| (name.to_owned(), text)))
        }
    };
    entries.flat_map(|path| below(&path)).collect()
}

/// Applies the followers first, which is the hard order.
fn ship(ns: &Namespace, release: u32) {
    let (image, name) = (format!("localhost/shop:{release}"), format!("release-{release}"));
    cluster(&["runtime", "images", "tag", "--force", RUNTIMES, &image]).succeed();
    let mut files = files(&repo("examples/shop/app"));
    files.push(("audit.py".to_owned(), read("e2e/runtimes/shop/audit.py")));
    if release > 1 {
        files.push(("shop/migrations/0002_note.py".to_owned(), read("e2e/runtimes/shop/0002_note.py")));
        let (_, models) = files.iter_mut().find(|(path, _)| path == "shop/models.py").unwrap();
        models.push_str("    note = models.TextField(null=True)\n");
    }
    let key = |path: &str| path.replace('/', "-");
    let data: Value = files.iter().map(|(path, text)| (key(path), text.as_str())).collect();
    let paths: Vec<_> = files.iter().map(|(path, _)| json!({"key": key(path), "path": path})).collect();

    let mut objects = documents(&read("examples/shop/app.yaml"));
    for object in objects.iter_mut().filter(|object| object["kind"] != "Service") {
        let at =
            if object["kind"] == "CronJob" { "/spec/jobTemplate/spec/template/spec" } else { "/spec/template/spec" };
        let spec = object.pointer_mut(at).unwrap();
        spec["volumes"] = json!([{"name": "app", "configMap": {"name": name, "items": paths}}]);
        let container = &mut spec["containers"][0];
        container["image"] = image.as_str().into();
        container["workingDir"] = "/app".into();
        container["volumeMounts"] = json!([{"name": "app", "mountPath": "/app"}]);
        container["securityContext"] = json!({"runAsUser": 65534, "runAsGroup": 65534});
        container["env"] =
            json!([{"name": "RELEASE", "value": release.to_string()}, {"name": "ROLE", "value": container["name"]}]);
    }
    objects.push(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data}));
    ns.apply_all(objects.into_iter().rev());
}

fn run_report(ns: &Namespace, name: &str) {
    ns.kubectl(&["create", "job", name, "--from=cronjob/report"]);
}

fn await_release(ns: &Namespace, report: &str) {
    ns.await_rollout("deploy/web");
    ns.await_rollout("deploy/worker");
    ns.await_object(&format!("job/{report}"), "complete", |job| job["status"]["succeeded"] == 1);
}

#[test]
fn three_releases_migrate_once_each_and_no_pod_sees_an_old_schema() {
    let ns = Namespace::new("shop");
    ns.apply_file("examples/shop/policy.yaml");
    start_backends(&ns);
    ship(&ns, 1);
    run_report(&ns, "first");
    await_release(&ns, "first");
    let order = || ns.kubectl(&["exec", "deploy/web", "-c", "web", "--", "python3", "-c", ORDER]);
    assert_contains(&order(), "order 1");
    let load = Load::start(&ns, "http://web/");

    ship(&ns, 2);
    for report in ["deployment-web", "deployment-worker"] {
        ns.await_object(&format!("lifecyclereport/{report}"), "a failed migration", |report| {
            report["status"]["awaitedMigration"]["state"] == "MigrationFailed"
        });
    }
    assert_contains(&plugin(&ns, &["explain", "deploy/worker"]).succeed(), "ProgrammingError: relation");
    ship(&ns, 1);
    run_report(&ns, "rolled-back");
    await_release(&ns, "rolled-back");

    ship(&ns, 3);
    run_report(&ns, "third");
    await_release(&ns, "third");
    let tally = load.stop();
    assert_eq!(tally.failed, 0, "{}", tally.log);
    ns.await_pods("app=web", 2);
    assert_contains(&order(), "order 2");
    until("both orders to be shipped", || sql(&ns, "SELECT count(*) FROM shop_order WHERE is_shipped") == "2");

    let started =
        |filter| sql(&ns, &format!("SELECT string_agg(DISTINCT role || release, ' ') FROM starts WHERE {filter}"));
    until("the new worker", || started("role <> 'migrate'") == "report1 report3 web1 web3 worker1 worker3");
    assert_eq!(started("role <> 'migrate' AND is_behind"), "");
    assert_eq!(
        sql(&ns, "SELECT string_agg(release, ' ' ORDER BY release) FROM starts WHERE role = 'migrate'"),
        "1 2 3"
    );
    assert_eq!(items(&ns.get("lifecyclereport/deployment-web")["status"]["gates"]["migrations"]).len(), 3);
}

const ORDER: &str = "import urllib.request as r; print(r.urlopen('http://127.0.0.1:8000/order').read())";
