//! `timeline` on a Pod whose every span is scripted.

use std::{
    io::{BufRead, BufReader},
    process::Stdio,
};

use e2e::assert_contains;

use super::*;

/// The seconds shown in the chart's row with this label.
#[track_caller]
fn seconds(chart: &str, label: &str) -> u32 {
    let row = chart.lines().find(|line| line.starts_with(&format!("  {label} ")));
    let mut words = row.unwrap_or_else(|| panic!("no row {label} in:\n{chart}")).split_whitespace();
    words.find_map(|word| word.strip_suffix('s')?.parse().ok()).unwrap()
}

#[test]
fn a_watch_follows_a_pod_from_its_gate_to_its_kill() {
    let ns = Namespace::new("timeline");
    let container = "lifecycle: {preStop: {sleep: {seconds: 2}}}, \
                     readinessProbe: {exec: {command: [cat, /tmp/up]}, periodSeconds: 1, timeoutSeconds: 9}";
    // The runtime stamps a start late on a busy machine, so both sleeps are longer than what is asked of them below.
    let spec = "schedulingGates: [{name: example.com/hold}], terminationGracePeriodSeconds: 5, \
                initContainers: [{name: migrate, image: BUSYBOX, command: [sleep, '7']}]";
    ns.apply(shell_pod("web", "trap '' TERM; sleep 5; touch /tmp/up", container, spec));

    let mut watch = plugin(&ns, &["timeline", "-w", "web"]).into_command().stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(watch.stdout.take().unwrap()).lines().map(Result::unwrap);
    assert!(lines.any(|line| line == "   +0s scheduling gate"));
    ns.kubectl(&["patch", "pod", "web", "-p", r#"{"spec": {"schedulingGates": null}}"#]);
    ns.await_ready("web");
    assert!(lines.any(|line| line.starts_with("Start: ready after")));

    let start = plugin(&ns, &["timeline", "pod/web"]).succeed();
    assert!(seconds(&start, "migrate") >= 3 && seconds(&start, "app") >= 1, "{start}");
    ns.kubectl(&["delete", "pod", "web", "--wait=false"]);
    let rest = lines.collect::<Vec<_>>().join("\n");
    println!("{start}{rest}");
    assert!(watch.wait().unwrap().success());
    assert_contains(&rest, "of a 5s grace period");
    assert_eq!(seconds(&rest, "app: preStop"), 2);
    assert!(seconds(&rest, "app: SIGTERM") >= 3, "{rest}");
    assert_contains(&rest, "SIGKILL");
}
