//! preStop under the agent, beside a Pod that just gets SIGTERM.

use std::thread;

use e2e::{NGINX, Namespace, assert_contains, items, until};
use serde_json::json;

use crate::hooks::support::*;

const SHORT_SLEEP: (&str, &str) = ("sleep: {seconds: 5}", "sleep: {seconds: 1}");
const CLIENT: &str = "client";

fn address(ns: &Namespace, pod: &str) -> String {
    format!("http://{}", ns.await_ready(pod)["status"]["podIP"].as_str().unwrap())
}

/// Runs `test` on each of the three Pods at once.
fn on_each<T: Send>(test: impl Fn(&'static str) -> T + Sync) -> [T; 3] {
    thread::scope(|scope| {
        ALL.map(|name| {
            scope.spawn({
                let test = &test;
                move || test(name)
            })
        })
        .map(|run| run.join().unwrap())
    })
}

/// Deletes a Pod during a request of at least 8 s, and tells whether the request was answered.
///
/// The fixture on `port` holds its answer until the app is `stopping`, so the Pod's stop is sure to find the
/// request in flight. The native Pod just dies.
fn survives_deletion(ns: &Namespace, pod: &str, (container, port): (&str, u16), stopping: impl FnOnce()) -> bool {
    let address = address(ns, pod);
    ns.await_ready(CLIENT);
    thread::scope(|scope| {
        let answer = scope.spawn(|| act(ns, CLIENT, &format!("get {address}:8080/slow/8/held")));
        ns.await_log(pod, container, "GET /slow/8");
        delete(ns, &[pod]);
        if pod != NATIVE {
            stopping();
            // The server may exit as soon as the held answer has gone.
            let _ = act(ns, CLIENT, &format!("get {address}:{port}/release"));
        }
        answer.join().unwrap().is_ok()
    })
}

#[test]
fn a_slow_request_survives_its_pods_deletion_under_drain() {
    let ns = restricted("drain");
    ns.apply(sample("drain-connections", &[SHORT_SLEEP]));
    ns.apply_all(ALL.into_iter().chain([CLIENT]).map(|name| app(name, "serve")));

    let survived = on_each(|name| {
        let mut follower = Follower::start(&ns, name, "listening");
        let survived = survives_deletion(&ns, name, ("app", 8080), || follower.await_text("is waiting for"));
        if name != NATIVE {
            assert_in_order(&follower.finish(), &["is waiting for 1 connection", "\"drain\" succeeded", "SIGTERM"]);
        }
        survived
    });
    assert_eq!(survived, [true, true, false]);
}

#[test]
fn an_idle_pod_goes_as_soon_as_its_sleep_ends() {
    let ns = restricted("idle");
    ns.apply(sample("drain-connections", &[]));
    ns.apply_all(MANAGED.map(|name| app(name, "serve")));
    let followers = MANAGED.map(|name| Follower::start(&ns, name, "listening"));
    assert_eq!(ns.get("pod/private-pids")["spec"]["terminationGracePeriodSeconds"], 30 + 5 + 60);

    // A log line gets its time when it is read, which may be late. So the sleep counts from the deletion.
    let deleted = std::time::UNIX_EPOCH.elapsed().unwrap().as_secs_f64();
    delete(&ns, &MANAGED);
    for (name, follower) in MANAGED.into_iter().zip(followers) {
        let log = follower.finish();
        assert_in_order(&log, &["\"sleep\" succeeded", "\"drain\" succeeded", "SIGTERM"]);
        assert!(!log.contains("is waiting"), "{log}");
        assert!(time_of(&log, "SIGTERM") - deleted >= 5.0, "{log}");
        ns.await_gone(&format!("pod/{name}"));
    }
}

#[test]
fn until_idle_waits_for_an_answer_but_not_for_a_keep_alive_connection() {
    let (ns, name) = (restricted("keep-alive"), MANAGED[0]);
    ns.apply(sample("drain-until-idle", &[SHORT_SLEEP]));
    ns.apply_all([app(name, "serve"), app(CLIENT, "serve")]);
    let mut follower = Follower::start(&ns, name, "listening");
    ns.apply(with_spec(app("holder", &format!("hold {}:8080/", address(&ns, name))), "restartPolicy", "Never"));
    ns.await_log("holder", "app", "holding");

    assert!(survives_deletion(&ns, name, ("app", 8080), || follower.await_text("is waiting for")));
    let log = follower.finish();
    assert_in_order(&log, &["is waiting for", "\"drain\" succeeded", "SIGTERM"]);
    assert!(!log.contains("reached its timeout"), "{log}");
    ns.await_log("holder", "app", "closed");
}

#[test]
fn nginx_finishes_its_requests_on_a_signal() {
    // nginx passes each request on to the fixture beside it, which outlasts it and shows that the request has arrived.
    const CONFIG: &str = "daemon off; pid /data/pid; error_log stderr notice; events {}
        http {
            access_log off;
            client_body_temp_path /data/a; proxy_temp_path /data/b; fastcgi_temp_path /data/c;
            uwsgi_temp_path /data/d; scgi_temp_path /data/e;
            server { listen 8080; location / { proxy_pass http://127.0.0.1:9090; } }
        }";
    let ns = restricted("nginx");
    ns.apply(sample("nginx-quit", &[SHORT_SLEEP, ("app: nginx", "app: web")]));
    let nginx = |name| {
        let mut pod = with_init(app(name, ""), "backend", "serve 9090");
        pod["spec"]["initContainers"][0]["restartPolicy"] = "Always".into();
        pod["spec"]["volumes"].as_array_mut().unwrap().push(json!({"name": "etc", "configMap": {"name": "etc"}}));
        let container = &mut pod["spec"]["containers"][0];
        container["image"] = NGINX.into();
        container["command"] = json!(["/usr/sbin/nginx", "-e", "stderr", "-c", "/config/nginx.conf"]);
        container["volumeMounts"].as_array_mut().unwrap().push(json!({"name": "etc", "mountPath": "/config"}));
        pod
    };
    let config =
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "etc"}, "data": {"nginx.conf": CONFIG}});
    ns.apply_all([config, app(CLIENT, "serve")].into_iter().chain(ALL.map(nginx)));

    let survived = on_each(|name| {
        let mut follower = Follower::start(&ns, name, "start worker process");
        ns.await_log(name, "backend", "listening");
        let survived =
            survives_deletion(&ns, name, ("backend", 9090), || follower.await_text("gracefully shutting down"));
        let log = follower.finish();
        assert_eq!(log.contains("gracefully shutting down"), name != NATIVE, "{log}");
        survived
    });
    assert_eq!(survived, [true, true, false]);
}

#[test]
fn a_shutdown_endpoint_is_called_before_sigterm_even_after_a_failed_step() {
    let ns = restricted("shutdown");
    ns.apply(sample("shutdown-endpoint", &[("/deregister", "/status/500"), ("/shutdown", "shutdown")]));
    // A native chain needs a shell, or stops at its first failure as this one does.
    let chain = "get http://127.0.0.1:8080/status/500 then get http://127.0.0.1:8080/shutdown";
    ns.apply_all(MANAGED.map(|name| app(name, "serve")).into_iter().chain([with_hook(
        app(NATIVE, "serve"),
        "preStop",
        chain,
    )]));
    let [private, shared, native] = ALL.map(|name| Follower::start(&ns, name, "listening"));

    delete(&ns, &ALL);
    for log in [private.finish(), shared.finish()] {
        assert_in_order(&log, &["POST /status/500", "HTTP status 500", "continuing", "GET /shutdown", "SIGTERM"]);
    }
    let log = native.finish();
    assert_in_order(&log, &["GET /status/500", "SIGTERM"]);
    assert!(!log.contains("/shutdown"), "{log}");
}

#[test]
fn a_hook_delivered_twice_at_once_works_once() {
    let ns = restricted("twice");
    ns.apply(sample("shutdown-endpoint", &[]));
    ns.apply_all(ALL.map(|name| with_hook(app(name, "serve"), "preStop", "get http://127.0.0.1:8080/slow/0/held")));

    let calls = on_each(|name| {
        let mut follower = Follower::start(&ns, name, "listening");
        let pod = ns.get(&format!("pod/{name}"));
        let hook = items(&pod["spec"]["containers"][0]["lifecycle"]["preStop"]["exec"]["command"]);
        let hook: Vec<_> = hook.iter().map(|word| word.as_str().unwrap()).collect();
        thread::scope(|scope| {
            scope.spawn(|| exec(&ns, name, &hook).unwrap());
            follower.await_text("GET /slow/0");
            scope.spawn(|| exec(&ns, name, &hook).unwrap());
            if name != NATIVE {
                follower.await_text("waiting for an earlier run of the same hook");
            }
            act(&ns, name, "get http://127.0.0.1:8080/release").unwrap();
        });
        // The kubelet's own delivery is the third.
        delete(&ns, &[name]);
        let log = follower.finish();
        ["GET /shutdown", "GET /slow/0"].map(|call| log.matches(call).count())
    });
    assert_eq!(calls, [[1, 1], [1, 1], [0, 3]]);
}

#[test]
fn policies_chain_before_the_containers_own_hook_within_the_grace_period() {
    let ns = restricted("chain");
    ns.apply(sample("chained-hooks", &[]));
    let own = json!({"preStop": {"httpGet": {"port": "http", "path": "status/404"}}});
    ns.apply_all(
        MANAGED.map(|name| {
            with_spec(with(app(name, "serve"), "lifecycle", own.clone()), "terminationGracePeriodSeconds", 1)
        }),
    );
    let followers = MANAGED.map(|name| Follower::start(&ns, name, "listening"));
    assert_eq!(ns.get("pod/private-pids")["spec"]["terminationGracePeriodSeconds"], 1 + 2 + 10 + 20);

    delete(&ns, &MANAGED);
    for log in followers.map(Follower::finish) {
        assert_contains(&log, "own hook succeeded");
        assert_in_order(&log, &["sleep 2s", "POST /deregister", "POST /flush", "GET /status/404", "SIGTERM"]);
    }
    until("the Pods to go", || ns.list("pods", "").is_empty());
}

#[test]
fn a_pre_stop_hook_leaves_fallback_to_logs_on() {
    let (ns, name) = (restricted("fallback"), MANAGED[0]);
    ns.apply(policy(json!({"containers": [{"preStop": {"steps": [{"exec": {"command": command("say flushed")}}]}}]})));
    // It ignores SIGTERM, so the failure of its probe ends in SIGKILL.
    let probe = json!({"tcpSocket": {"port": 1}, "periodSeconds": 1, "terminationGracePeriodSeconds": 1});
    let pod = with(
        with(app(name, "say last-words then on-term ignore then sleep 600"), "livenessProbe", probe),
        "terminationMessagePolicy",
        "FallbackToLogsOnError",
    );
    ns.apply(with_spec(pod, "restartPolicy", "Never"));
    assert_in_order(message(&await_end(&ns, name, "app")), &["last-words", "managed-lifecycle: preStop ran from "]);
}
