//! `e2e/runtimes/shop` through the life of a Helm release. Each of its processes records the schema that it starts on.

use std::{thread, time::UNIX_EPOCH};

use e2e::{Load, Namespace, RUNTIMES, assert_contains, cluster, plugin, pod, run, seconds, until};

use crate::support::Outage;

const CHART: &str = "e2e/runtimes/shop";
const EXTRA: &str = "--set=extraSql=CREATE TABLE coupons ()";

fn helm(ns: &Namespace, arguments: &[&str]) -> Result<String, String> {
    run("helm", &[arguments, &["-n", &ns.name]].concat()).result()
}

fn upgrade(ns: &Namespace, release: u32, more: &[&str]) -> Result<String, String> {
    helm(ns, &[&["upgrade", "--install", "shop", CHART, &format!("--set=release={release}")], more].concat())
}

fn sql(ns: &Namespace, query: &str) -> String {
    let psql = r#"/usr/lib/postgresql/*/bin/psql -h /tmp -U postgres -Atc "$0""#;
    ns.kubectl(&["exec", "postgres-0", "--", "sh", "-c", psql, query]).trim().to_owned()
}

/// The release of each start in this role, in order.
fn starts(ns: &Namespace, role: &str) -> String {
    sql(ns, &format!("SELECT string_agg(release, ' ') FROM starts WHERE role = '{role}'"))
}

/// Starts a run of the CronJob at once, and waits for it and the release.
#[track_caller]
fn await_release(ns: &Namespace, name: &str, migrations: &str, contracts: &str) {
    ns.kubectl(&["create", "job", name, "--from=cronjob/report"]);
    println!("{name}:\n{}", plugin(ns, &["wait", "deploy/web", "--timeout=4m"]).succeed());
    ns.await_object(&format!("job/{name}"), "complete", |job| job["status"]["succeeded"] == 1);
    assert_eq!([starts(ns, "migrate"), starts(ns, "contract")], [migrations, contracts], "{name}");
    assert_eq!(sql(ns, "SELECT role, release FROM starts WHERE role <> 'migrate' AND is_behind"), "", "{name}");
}

fn fail_atomically(ns: &Namespace) {
    let generation = ns.get("deployment/web")["metadata"]["generation"].clone();
    thread::scope(|scope| {
        let upgrading = scope.spawn(|| upgrade(ns, 2, &["--atomic", "--timeout=45s"]));
        ns.await_object("deployment/web", "the upgrade", |web| web["metadata"]["generation"] != generation);
        let waited = plugin(ns, &["wait", "deploy/web"]).finish();
        let ended = UNIX_EPOCH.elapsed().unwrap().as_secs_f64();
        assert_eq!(waited.code, Some(1), "{waited:?}");
        assert_contains(&waited.stdout, r#"relation "no_such_table" does not exist"#);
        let job = ns.await_migration("web", "Failed")["job"].as_str().unwrap().to_owned();
        let failed = &ns.list("pods", &format!("job-name={job}"))[0];
        let exited = seconds(&pod::status(failed, "migrate")["state"]["terminated"]["finishedAt"]);
        println!("wait ended {:.1} s after the step had exited:\n{}", ended - exited, waited.stdout);
        assert_contains(&upgrading.join().unwrap().unwrap_err(), "rolled back");
    });
}

#[test]
#[ignore = "slow: `make e2e-full` runs it"]
fn no_process_of_a_helm_release_starts_on_an_old_schema() {
    let ns = Namespace::new("shop-chart");
    for release in 1..=4 {
        cluster(&["runtime", "images", "tag", "--force", RUNTIMES, &format!("localhost/shop:{release}")]).succeed();
    }
    upgrade(&ns, 1, &["--wait"]).unwrap();
    await_release(&ns, "install", "1", "1");
    let job = &ns.list("jobs", "managed-lifecycle.dev/migration")[0];
    assert_eq!(job["spec"]["template"]["metadata"]["labels"]["app"], "web", "the NetworkPolicies select this");
    ns.await_pods("app=web", 2);
    let load = Load::start(&ns, "http://web/");

    fail_atomically(&ns);
    await_release(&ns, "failed", "1 2", "1");
    upgrade(&ns, 3, &[]).unwrap();
    await_release(&ns, "upgrade", "1 2 3", "1 3");
    helm(&ns, &["rollback", "shop"]).unwrap();
    await_release(&ns, "rollback", "1 2 3", "1 3");
    assert_contains(&ns.await_event("web", "RollbackAfterStep"), "contract");
    upgrade(&ns, 3, &[]).unwrap();
    await_release(&ns, "forward", "1 2 3", "1 3");
    upgrade(&ns, 3, &[EXTRA]).unwrap();
    await_release(&ns, "config", "1 2 3 3", "1 3 3");
    {
        let _outage = Outage::begin();
        ns.kubectl(&["scale", "deployment/jobs", "--replicas=2"]);
        ns.await_rollout("deployment/jobs");
        upgrade(&ns, 4, &[EXTRA]).unwrap();
        for name in ["web", "jobs"] {
            until("the refusal", || {
                ns.get(&format!("deployment/{name}"))["status"].to_string().contains("has not had the migration")
            });
        }
    }
    // The ReplicaSets try again with a growing delay.
    ns.await_pods("app=worker,app.kubernetes.io/version=4", 1);
    ns.await_rollout("deployment/web");
    await_release(&ns, "outage", "1 2 3 3 4", "1 3 3 4");

    let tally = load.stop();
    assert_eq!(tally.failed, 0, "{}", tally.log);
    until("the new worker", || starts(&ns, "worker").ends_with('4'));
    assert!(
        ns.list("pods", "app in (web,worker)")
            .iter()
            .all(|it| it["status"]["containerStatuses"][0]["restartCount"] == 0)
    );
    println!("{} requests, {} starts", tally.sent, sql(&ns, "SELECT count(*) FROM starts"));
}
