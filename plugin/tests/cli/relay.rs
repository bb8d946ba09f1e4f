//! What `suggest` and `lint` say about the relay.

use super::{
    run,
    suggest::{service, web},
};

const NODE: &str =
    "command: [node, a.js], ports: [{name: http, containerPort: 8080}], readinessProbe: {httpGet: {port: http}}";

fn manifests(fields: &str, port: &str) -> String {
    web(fields) + &service(&format!("ports: [{{port: 80, {port}}}]"))
}

#[test]
fn it_is_advised_where_the_runtime_or_the_port_shows_a_need_and_never_written_unasked() {
    let unknown = NODE.replace("node,", "shop,");
    for (fields, port, is_advised) in [
        (NODE, "targetPort: http", true),
        (&unknown, "targetPort: http", false),
        (&unknown, "name: grpc, targetPort: http", true),
    ] {
        let ran = run("suggest -f -", manifests(fields, port));
        assert!(!ran.stdout.contains("relay"), "{ran:?}");
        assert_eq!(
            ran.stderr.contains("run suggest with --relay") && ran.stderr.contains("firewall"),
            is_advised,
            "{ran:?}"
        );
    }
}

#[test]
fn with_the_flag_it_takes_the_place_of_the_servers_steps_and_a_second_run_adds_nothing() {
    let input = manifests(NODE, "targetPort: http");
    let policy = run("suggest --relay -f -", &input).stdout;
    assert!(policy.contains("ports: [http]") && !policy.contains("markStopping"), "{policy}");
    let applied = input + &policy;
    assert_eq!(run("suggest --relay -f -", &applied).stdout, "");
    assert!(!run("suggest -f -", &applied).stderr.contains("--relay"));
    assert_eq!(run("lint -o json -f -", &applied).findings().len(), 0);
    assert!(run("preview -f -", &applied).stdout.contains("containerPort: 15880"));
}

#[test]
fn a_service_that_targets_the_number_gets_its_one_line_change() {
    const CHANGE: &str = "set `targetPort: http` for port 80";
    let input = manifests(NODE, "targetPort: 8080");
    let policy = run("suggest --relay -f -", &input).stdout;
    assert!(policy.contains(CHANGE) && policy.contains("ports: [http]"), "{policy}");
    let applied = input + &policy;
    assert!(run("lint -o json -f -", &applied).stdout.contains(CHANGE));
    assert_eq!(run("suggest --relay -f -", &applied).stdout, "");
    assert_eq!(run("lint -o json -f -", applied.replace("targetPort: 8080", "targetPort: http")).findings().len(), 0);
}
