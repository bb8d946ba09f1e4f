//! Signals reach real servers behind a shell or npm.

use std::thread;

use e2e::{Namespace, RUNTIMES, documents, read};
use serde_json::{Value, json};

use super::support::*;

const TASKS: &str = "
import os, time
from celery import Celery
from celery.signals import worker_ready, worker_shutting_down

app = Celery(broker='redis://redis')

@app.task
def work():
    os.write(1, b'working\\n')
    while not os.path.exists('/tmp/stopping'):
        time.sleep(0.1)
    time.sleep(1)
    os.write(1, b'finished\\n')

@worker_ready.connect
def begin(**_):
    work.delay()

@worker_shutting_down.connect
def stop(**_):
    open('/tmp/stopping', 'w').close()
";
const NGINX: &str = "daemon off; pid /tmp/pid; error_log stderr notice; events {} http { access_log off; }";
const SERVER: &str = "
const server = require('node:http').createServer().listen(8080, () => console.log('listening'));
process.on('SIGTERM', () => setTimeout(() => server.close(() => console.log('closed')), 1000));
";

fn pod(name: &str, command: &[&str]) -> Value {
    let mounts = json!([{"name": "app", "mountPath": "/app"}]);
    let app =
        json!({"name": "app", "image": RUNTIMES, "command": command, "workingDir": "/app", "volumeMounts": mounts});
    let spec = json!({
        "securityContext": {"runAsUser": 65534, "runAsGroup": 65534},
        "volumes": [{"name": "app", "configMap": {"name": "app"}}],
        "containers": [app],
    });
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "labels": {"app": name}}, "spec": spec})
}

#[test]
fn celery_and_nginx_behind_a_shell_and_node_behind_npm_stop_gracefully() {
    let ns = Namespace::new("launchers");
    let npm = ["npm", "start", "--cache=/tmp/npm", "--no-update-notifier"];
    let cases = [
        (
            "celery",
            &["sh", "-c", "cd /app; celery -A tasks worker -c 1"][..],
            "SIGTERM",
            "working",
            "python3",
            "finished",
        ),
        (
            "nginx",
            &["sh", "-c", "nginx -e stderr -c /app/nginx.conf 2>&1"],
            "SIGQUIT",
            "start worker",
            "nginx",
            "gracefully",
        ),
        ("node", &npm, "SIGTERM", "listening", "node", "closed"),
    ];
    let package = json!({"scripts": {"start": "node server.js"}}).to_string();
    let files = json!({"tasks.py": TASKS, "nginx.conf": NGINX, "server.js": SERVER, "package.json": package});
    let mut objects = documents(&read("e2e/runtimes/celery.yaml"));
    objects.retain(|object| object["metadata"]["name"] == "redis");
    objects.push(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "app"}, "data": files}));
    for (name, command, signal, ..) in cases {
        let hook = json!({"preStop": {"steps": [{"signal": {"name": signal}, "timeoutSeconds": 120}]}});
        let spec = json!({"selector": {"matchLabels": {"app": name}}, "containers": [hook]});
        objects.extend([e2e::resource("ManagedLifecycle", name, &spec), pod(name, command)]);
    }
    ns.apply_all(objects);

    thread::scope(|scope| {
        for (name, _, signal, started, program, stopped) in cases {
            let ns = &ns;
            scope.spawn(move || {
                let follower = Follower::start(ns, name, started);
                delete(ns, &[name]);
                let log = follower.finish();
                let sent = format!("sends {signal} to {program} (PID ");
                assert_in_order(&log, &[&format!("started: signal {signal}"), &sent, stopped]);
                assert!(log.matches(" sends ").count() == 1 && !log.contains("(PID 1)"), "{log}");
            });
        }
    });
}
