//! postStart under the agent, beside the native hook.

mod containers;
mod launchers;
pub mod support;

use std::time::Duration;

use e2e::{Namespace, assert_contains, consistently, pod, until};
use serde_json::json;
use support::*;

/// A hook that serves this port hangs until it is told to exit.
const HANG: &str = "serve 9090";

fn await_hanging(ns: &Namespace, pod: &str) {
    until("the hook to hang", || act(ns, pod, "get http://127.0.0.1:9090/").is_ok());
}

fn release(ns: &Namespace, pod: &str) {
    let _ = act(ns, pod, "get http://127.0.0.1:9090/exit/0");
}

#[test]
fn a_request_waits_for_a_server_that_listens_late() {
    let ns = restricted("late");
    ns.apply(sample("post-start-warm-up", &[]));
    let native = json!({"postStart": {"httpGet": {"port": "http", "path": "/warm"}}});
    ns.apply_all(MANAGED.map(|name| app(name, "sleep 3 then serve")));
    // Any delay fails the native hook. This one leaves room for a slow kubelet.
    ns.apply(with(app(NATIVE, "sleep 20 then serve"), "lifecycle", native));

    for name in MANAGED {
        assert_eq!(pod::restarts(&ns.await_ready(name), "app"), 0);
        let log = ns.await_log(name, "app", "step \"warm\" succeeded");
        assert_eq!(log.matches("GET /warm").count(), 1, "{log}");
    }
    ns.await_event(NATIVE, "FailedPostStartHook");
    await_end(&ns, NATIVE, "app");
}

#[test]
fn an_answer_of_404_fails_the_hook() {
    let ns = restricted("status");
    ns.apply(sample("post-start-warm-up", &[("/warm", "/status/404")]));
    ns.apply_all(MANAGED.map(|name| app(name, "serve")));
    // The native hook needs a server that is listening already.
    let mut native = with_init(app(NATIVE, "sleep 600"), "server", "serve");
    native["spec"]["initContainers"][0]["restartPolicy"] = "Always".into();
    native["spec"]["initContainers"][0]["startupProbe"] =
        json!({"tcpSocket": {"port": 8080}, "periodSeconds": 1, "failureThreshold": 60});
    ns.apply(with(native, "lifecycle", json!({"postStart": {"httpGet": {"port": 8080, "path": "/status/404"}}})));

    for name in MANAGED {
        assert_contains(message(&await_end(&ns, name, "app")), "step \"warm\" failed: HTTP status 404 Not Found");
    }
    assert_eq!(pod::restarts(&ns.await_ready(NATIVE), "app"), 0);
    ns.await_log(NATIVE, "server", "GET /status/404");
}

#[test]
fn a_hook_that_hangs_is_cut_and_its_pod_can_be_deleted() {
    let ns = restricted("hang");
    ns.apply(sample("post-start-deadline", &[("timeoutSeconds: 15", "timeoutSeconds: 8")]));
    ns.apply_all(
        ALL.map(|name| with_spec(with_hook(app(name, "serve"), "postStart", HANG), "terminationGracePeriodSeconds", 1)),
    );
    let [deleted, kept] = MANAGED;
    for name in [NATIVE, deleted] {
        await_hanging(&ns, name);
        delete(&ns, &[name]);
    }

    assert_contains(message(&await_end(&ns, kept, "app")), "postStart own hook failed: timed out");
    ns.await_gone(&format!("pod/{deleted}"));
    consistently(Duration::from_secs(2), "the native Pod outlives its grace period", || {
        ns.try_get("pod/native").is_some()
    });
    release(&ns, NATIVE);
    ns.await_gone("pod/native");
}

#[test]
fn an_own_hook_that_fails_shows_its_cause_but_not_its_output() {
    let ns = restricted("failure");
    ns.apply(sample("post-start-deadline", &[]));
    let failing = |name| with_hook(app(name, "serve"), "postStart", "say no-seed then exit 15");
    ns.apply_all(ALL.map(|name| with_spec(failing(name), "restartPolicy", "Never")));

    for name in MANAGED {
        assert_eq!(
            message(&await_end(&ns, name, "app")),
            "managed-lifecycle: postStart own hook failed: exit code 15\n"
        );
        assert_contains(&ns.kubectl(&["describe", "pod", name]), "postStart own hook failed: exit code 15");
        let log = ns.logs(name, "app");
        assert!(log.contains("exit code 15") && !log.contains("no-seed"), "{log}");
    }
    assert_eq!(message(&await_end(&ns, NATIVE, "app")), "");
    assert!(!ns.kubectl(&["logs", NATIVE]).contains("no-seed"));
}

#[test]
fn a_background_child_does_not_hang_the_hook_and_goes_on_logging() {
    let ns = restricted("background");
    let spawn = format!("spawn {HANG}");
    ns.apply(policy(json!({"containers": [{"postStart": {"steps": [{"exec": {"command": command(&spawn)}}]}}]})));
    ns.apply_all(MANAGED.map(|name| app(name, "serve")));
    ns.apply(with_hook(app(NATIVE, "serve"), "postStart", &spawn));

    for name in MANAGED {
        assert_eq!(pod::restarts(&ns.await_ready(name), "app"), 0);
        await_hanging(&ns, name);
        act(&ns, name, "get http://127.0.0.1:9090/later").unwrap();
        assert_in_order(&ns.await_log(name, "app", "GET /later"), &["\"exec\" succeeded", "\"exec\" | ", "GET /later"]);
    }
    await_hanging(&ns, NATIVE);
    consistently(Duration::from_secs(2), "the native hook hangs", || !pod::is_ready(&ns.get("pod/native")));
    release(&ns, NATIVE);
    ns.await_ready(NATIVE);
}

#[test]
fn once_per_pod_holds_across_a_restart_and_a_second_delivery_does_nothing() {
    let ns = restricted("once");
    ns.apply(sample("post-start-once", &[]));
    ns.apply_all(ALL.map(|name| with_hook(app(name, "serve"), "postStart", "append /data/own ran")));

    for name in ALL {
        let hook = ns.await_ready(name)["spec"]["containers"][0]["lifecycle"]["postStart"]["exec"]["command"].clone();
        exec(&ns, name, &e2e::items(&hook).iter().map(|word| word.as_str().unwrap()).collect::<Vec<_>>()).unwrap();
        assert_eq!(act(&ns, name, "cat /data/own").unwrap(), if name == NATIVE { "ran\nran\n" } else { "ran\n" });
    }
    for name in MANAGED {
        let log = ns.await_log(name, "app", "own hook skipped");
        assert_eq!(log.matches(&format!("POST /register {{\"pod\": \"{name}\"}}")).count(), 1, "{log}");
        let _ = act(&ns, name, "get http://127.0.0.1:8080/exit/1");
    }
    for name in MANAGED {
        ns.await_object(&format!("pod/{name}"), "a restart", |pod| {
            pod::restarts(pod, "app") == 1 && pod::is_ready(pod)
        });
        let log = ns.await_log(name, "app", "own hook succeeded");
        assert_contains(&log, "step \"register\" skipped: it has already succeeded in this Pod");
        assert!(log.contains("POST /warm") && !log.contains("POST /register"), "{log}");
        assert_eq!(act(&ns, name, "cat /data/own").unwrap(), "ran\nran\n");
    }
}

#[test]
fn variables_expand_and_other_text_arrives_intact() {
    let ns = restricted("text");
    let awkward = "it's \"quoted\"\n\\ $$ $HOME `id` é";
    let more = format!("\"$(POD_NAME)\", {}, \"$$(POD_NAME)\"", json!(awkward));
    ns.apply(sample("post-start-command", &[("/app, announce", "/fixture, say"), ("\"$(POD_NAME)\"", &more)]));
    let env = json!([{"name": "POD_NAME", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}]);
    ns.apply_all(ALL.map(|name| {
        with(with_hook(app(name, "serve"), "postStart", "append /data/own $(POD_NAME)"), "env", env.clone())
    }));

    for name in ALL {
        ns.await_ready(name);
        assert_eq!(act(&ns, name, "cat /data/own").unwrap(), "$(POD_NAME)\n");
    }
    for name in MANAGED {
        ns.await_log(name, "app", &json!([name, awkward, "$(POD_NAME)"]).to_string());
    }
}

#[test]
fn endless_output_fills_neither_memory_nor_disk() {
    let ns = restricted("flood");
    ns.apply(sample(
        "post-start-command",
        &[("/app, announce, \"$(POD_NAME)\"", "/fixture, flood"), ("Seconds: 10", "Seconds: 7")],
    ));
    let limits = json!({"limits": {"memory": "32Mi", "cpu": "300m"}, "requests": {"cpu": "10m"}});
    ns.apply_all(MANAGED.map(|name| with(app(name, "serve"), "resources", limits.clone())));

    for name in MANAGED {
        assert_eq!(pod::restarts(&ns.await_ready(name), "app"), 0);
        let kept = exec(&ns, name, &[AGENT, "log"]).unwrap();
        assert_in_order(&kept, &["| flood", "bytes of output", "timed out; continuing"]);
        let log = ns.await_log(name, "app", "| flood");
        assert!(kept.len() <= 512 * 1024 && log.len() <= 256 * 1024, "{} and {} bytes", kept.len(), log.len());
    }
}

#[test]
fn a_damaged_or_newer_plan_is_named_in_the_pods_status() {
    let ns = restricted("plan");
    ns.apply(sample("post-start-warm-up", &[]));
    let admitted = ns.dry_run(app(MANAGED[0], "serve")).unwrap();
    let cases =
        [("newer", "{\"v\":99}", "the plan has format 99"), ("damaged", "{\"v\":1,\"ho", "the plan is invalid")];
    ns.apply_all(cases.map(|(name, plan, _)| {
        let mut restored = app(name, "");
        restored["spec"] = admitted["spec"].clone();
        with(restored, "lifecycle", json!({"postStart": {"exec": {"command": [AGENT, "hook", plan]}}}))
    }));
    for (name, _, cause) in cases {
        assert_contains(message(&await_end(&ns, name, "app")), cause);
    }
}
