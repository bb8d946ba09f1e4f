//! What would otherwise need a script: a hand-over, a warm-up, and a restart for a leak.

use e2e::{
    BUSYBOX, Namespace, RUNTIMES, assert_contains,
    boost::{await_limit, is_left_out},
    consistently, plugin, pod,
    report::{self, await_status},
    sample, seconds,
    workers::roll_out_redis,
};
use serde_json::{Value, json};

#[test]
fn only_the_primary_of_redis_hands_over_and_no_acknowledged_write_is_lost() {
    let ns = Namespace::new("redis");
    ns.apply_file("config/redis-hand-over.yaml");
    let (totals, logs) = roll_out_redis(&ns);
    assert!(totals.ends_with("lost=0"), "{totals}");
    assert_contains(&logs[0], "\"hand-over\" succeeded");
    for log in &logs[1..] {
        assert_contains(log, "\"hand-over\" skipped: its condition redis localhost:6379 (role Primary) is not met");
    }
    for name in ["redis-0", "redis-1", "redis-2"] {
        let log = ns.kubectl(&["logs", name, "-c", "redis", "--timestamps"]);
        let line = log.lines().find(|line| line.contains("Finished with success")).unwrap();
        let ready = seconds(&pod::condition(&ns.get(&format!("pod/{name}")), "Ready")["lastTransitionTime"]);
        assert!(seconds(&json!(line.split(' ').next())) < ready + 1.0, "{name} was Ready before {line}");
    }
    let has_stopped = |report: &Value| report["status"]["stop"]["stopped"]["count"] == 3;
    let report = ns.await_object("lifecyclereport/statefulset-redis", "three stops", has_stopped);
    assert_eq!(report["status"]["counts"]["hookFailures"], 0, "{report}");
}

#[test]
fn a_warm_up_runs_with_the_boosted_limit_and_before_the_pod_is_ready() {
    let ns = Namespace::new("warm-up");
    ns.apply(sample("boosted-warm-up", &[("/warm", "/cgi-bin/warm"), ("times: 200", "times: 20")]));
    let script = "mkdir /tmp/cgi-bin; cd /tmp; \
                  printf '#!/bin/sh\\nuntil [ -e /tmp/go ]; do sleep 0.2; done; echo >>/tmp/count; echo' >cgi-bin/warm; \
                  chmod +x cgi-bin/warm; exec httpd -f -p 8080";
    let mut web = e2e::boost::slow_pod("web");
    web["spec"]["containers"][0]["command"][2] = script.into();
    web["spec"]["containers"][0]["ports"] = json!([{"name": "http", "containerPort": 8080}]);
    web["spec"]["containers"][0]["readinessProbe"].take();
    ns.apply(web);
    if is_left_out(&ns, "web") {
        return;
    }
    assert!(!pod::is_ready(&await_limit(&ns, "web", "Boosted", 2000)));
    ns.kubectl(&["exec", "web", "-c", "app", "--", "touch", "/tmp/go"]);
    assert!(pod::is_ready(&await_limit(&ns, "web", "Completed", 200)));
    assert_eq!(ns.kubectl(&["exec", "web", "-c", "app", "--", "cat", "/tmp/count"]).len(), 20);
    assert_contains(&plugin(&ns, &["explain", "web"]).succeed(), "startup probe");
}

fn limited(image: &str, command: &[&str]) -> Value {
    let resources = json!({"requests": {"memory": "10Mi"}, "limits": {"memory": "100Mi"}});
    let container =
        json!({"image": image, "command": command, "args": [], "resources": resources, "workingDir": "/tmp"});
    report::deployment("web", 1, "", &container, &json!({}))
}

#[test]
fn a_leak_of_one_percent_a_second_gets_its_steps_and_sigterm_and_no_oom_kill() {
    let ns = Namespace::new("memory-leak");
    ns.apply_file("config/memory-leak.yaml");
    let leak = "const kept = [Buffer.alloc(55 << 20, 1)]; setInterval(() => kept.push(Buffer.alloc(1 << 20, 1)), 1000); \
                process.on('SIGTERM', () => { console.log('got SIGTERM'); process.exit(0) })";
    ns.apply(limited(RUNTIMES, &["node", "--report-on-signal", "-e", leak]));
    let web = &ns.await_pods("app=web", 1)[0];
    let restarted = ns.await_object(&format!("pod/{web}"), "a restart", |it| pod::restarts(it, "app") > 0);
    assert_eq!(pod::termination(&restarted, "app")["reason"], "Completed");
    let log = ns.kubectl(&["logs", web, "-c", "app", "--previous"]);
    assert!(log.contains("Node.js report completed") && log.contains("got SIGTERM"), "{log}");
    assert_contains(&ns.await_event(web, "memory below 90%: the container uses 9"), "MiB of its limit of 100 MiB (9");
    await_status(&ns, "web", "the restart", |status| status["counts"]["probeRestarts"] == 1);
    ns.await_event("web", "which checks its memory");
}

#[test]
fn a_page_cache_that_fills_the_limit_does_not_fail_a_memory_check() {
    let ns = Namespace::new("memory-cache");
    ns.apply(sample("memory-leak", &[("belowPercent: 90", "belowPercent: 20")]));
    // A file that is read twice is in the active part of the cache, which the kubelet's working set includes.
    let script = "dd if=/dev/zero of=file bs=1M count=80 conv=fsync && cat file file file >/dev/null && echo cached; exec sleep 3600";
    let mut web = limited(BUSYBOX, &["sh", "-c", script]);
    web["spec"]["template"]["spec"]["terminationGracePeriodSeconds"] = 1.into();
    ns.apply(web);
    let web = &ns.await_pods("app=web", 1)[0];
    ns.await_log(web, "app", "cached");
    let usage = "cat /sys/fs/cgroup/memory.current /sys/fs/cgroup/memory/memory.usage_in_bytes 2>/dev/null || true";
    assert!(ns.kubectl(&["exec", web, "-c", "app", "--", "sh", "-c", usage]).trim().parse::<u64>().unwrap() > 50 << 20);
    consistently(std::time::Duration::from_secs(6), "no probe fails", || {
        ns.events(web).iter().all(|it| !it.starts_with("Unhealthy"))
    });
}
