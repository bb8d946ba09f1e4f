//! The checks that need a container or a database. The agent's own tests have the real databases.

use e2e::{assert_contains, until};

use crate::hooks::support::*;

const POD: &str = MANAGED[0];

#[test]
fn post_start_waits_for_a_file_a_command_and_a_response() {
    let ns = restricted("checks");
    ns.apply(sample("post-start-checks", &[("[/app/status]", "[/fixture, cat, /data/status]"), ("UP", "hello")]));
    ns.apply(app(POD, "serve"));
    let log = || exec(&ns, POD, &[AGENT, "log"]).unwrap_or_default();
    for (waiting, file) in
        [("\"cache\" is waiting: no such file", "cache"), ("\"status\" is waiting: exit code 1", "status")]
    {
        until(waiting, || log().contains(waiting));
        act(&ns, POD, &format!("append /data/{file} done")).unwrap();
    }
    ns.await_ready(POD);
    assert_contains(&log(), "\"health\" succeeded");
}

#[test]
fn a_database_wait_does_not_pass_on_an_open_port() {
    let ns = restricted("databases");
    ns.apply(app("other", "serve 6379"));
    let address = ns.await_ready("other")["status"]["podIP"].as_str().unwrap().to_owned();
    let hosts = ["postgres", "mysql", "redis"].map(|name| (format!("host: {name}"), format!("host: {address}")));
    ns.apply(sample("wait-for-databases", &hosts.each_ref().map(|(from, to)| (from.as_str(), to.as_str()))));
    ns.apply(app(POD, "serve"));

    for wait in [format!("postgres {address}:5432"), format!("mysql {address}:3306"), format!("redis {address}:6379")] {
        ns.await_log(POD, "lifecycle-agent", &format!("waiting for {wait}"));
    }
    assert!(!ns.logs(POD, "lifecycle-agent").contains("is ready"));
}
