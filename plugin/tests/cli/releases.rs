//! What `lint` and `preview` know of migrations that several workloads share.

use super::{policy, run};

fn shop(release: &str, kind: &str, follower_spec: &str, labels: &str, image: &str) -> String {
    let step = format!("{{name: migrate, from: web, command: [m], runs: OncePerRevision, release: {release}}}");
    let workload = |kind, name, spec, labels, image| {
        format!(
            "apiVersion: apps/v1\nkind: {kind}\nmetadata: {{name: {name}}}\nspec: {{{spec} selector: {{matchLabels: {{app: {name}}}}}, \
             template: {{metadata: {{labels: {{app: {name}, {labels}}}}}, spec: {{containers: [{{name: {name}, image: '{image}'}}]}}}}}}\n---\n"
        )
    };
    policy("ManagedLifecycle", &format!("{{selector: {{}}, init: {{steps: [{step}]}}}}"))
        + &workload("Deployment", "web", "", "version: a", "shop:1")
        + &workload(kind, "worker", follower_spec, labels, image)
}

#[test]
fn lint_names_each_way_in_which_a_follower_can_go_wrong() {
    let (by_image, by_label) = ("{deployment: web}", "{deployment: web, label: version}");
    let surge = "updateStrategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 0}},";
    for (input, expected) in [
        (shop(by_image, "Deployment", "", "", "docker.io/library/shop:1"), ""),
        (shop(by_label, "Deployment", "", "version: a", "other:7"), ""),
        (shop(by_image, "DaemonSet", surge, "", "shop:1"), ""),
        (shop(by_image, "Deployment", "", "", "shop:2"), "release-differs"),
        (shop(by_label, "Deployment", "", "version: b", "shop:1"), "release-differs"),
        (shop(by_image, "StatefulSet", "", "", "redis"), "release-missing migration-downtime"),
        (shop(by_label, "StatefulSet", "", "", "shop:1"), "release-missing migration-downtime"),
        (shop(by_image, "StatefulSet", "", "", "shop:1"), "migration-downtime"),
        (shop(by_image, "DaemonSet", "", "", "shop:1"), "migration-downtime"),
        (shop(by_image, "Deployment", "strategy: {type: Recreate},", "", "shop:1"), "migration-downtime"),
        (
            shop(by_image, "Deployment", "replicas: 4, strategy: {rollingUpdate: {maxSurge: 0}},", "", "shop:1"),
            "migration-downtime",
        ),
        (shop("{deployment: wbe}", "Deployment", "", "", "shop:1"), "policy-matches-nothing"),
    ] {
        let ran = run("lint -f - -o json", &input);
        let rules: Vec<String> = ran.findings().iter().map(|it| it.split(':').next().unwrap().to_owned()).collect();
        assert_eq!(rules.join(" "), expected, "{input}\n{ran:?}");
    }
}

#[test]
fn a_follower_gets_the_gate_and_no_init_container() {
    let ran = run("preview -f - -o json", shop("{deployment: web}", "DaemonSet", "", "", "shop:1"));
    for item in ran.json()["items"].as_array().unwrap() {
        let spec = &item["spec"]["template"]["spec"];
        assert!(spec["schedulingGates"].is_array() && spec["initContainers"].is_null(), "{item}");
    }
}

#[test]
fn the_example_has_no_finding_and_a_plain_tcp_wait_is_offered_the_protocol() {
    assert_eq!(run("lint -o json -f examples/shop/policy.yaml -f examples/shop/app.yaml", "").findings(), [""; 0]);
    let plain = include_str!("../../../examples/shop/policy.yaml")
        .replace("postgres: {host: postgres}", "tcpSocket: {host: db, port: 5432}");
    assert!(run("lint -f - -f examples/shop/app.yaml", plain).stdout.contains("use postgres: {host: db, port: 5432}"));
}
