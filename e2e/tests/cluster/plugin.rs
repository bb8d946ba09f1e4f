//! The kubectl plugin against real Pods, and the rules at admission.

mod explain;
mod rules;
mod timeline;

use std::{sync::LazyLock, thread::sleep, time::Instant};

use e2e::{BUSYBOX, Namespace, PATIENCE, PLUGIN, documents, plugin, run};
use serde_json::{Value, json};

fn yaml(text: &str) -> Value {
    documents(text).remove(0)
}

/// A busybox Pod whose container `app` runs `script` and then waits for SIGTERM. The two texts are YAML fields to
/// add to the container and to the Pod's spec.
fn shell_pod(name: &str, script: &str, container: &str, spec: &str) -> Value {
    let fields = |text: &str| yaml(&format!("{{{}}}", text.replace("BUSYBOX", BUSYBOX))).as_object().unwrap().clone();
    let script = format!("trap 'exit 0' TERM\n{script}\nsleep 3600 & wait");
    let mut app = json!({"name": "app", "image": BUSYBOX, "command": ["sh", "-c", script]});
    app.as_object_mut().unwrap().extend(fields(container));
    let mut pod = json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "labels": {"app": name}},
        "spec": {"containers": [app], "automountServiceAccountToken": false},
    });
    pod["spec"].as_object_mut().unwrap().extend(fields(spec));
    pod
}

/// `spec` is YAML fields, beside a selector for the Pods labelled `app: APP`.
fn policy(kind: &str, app: &str, spec: &str) -> Value {
    let spec = yaml(&format!("{{selector: {{matchLabels: {{app: {app}}}}}, {spec}}}"));
    e2e::resource(kind, app, &spec)
}

/// The first screen of `explain` that has all these texts.
#[track_caller]
fn await_explanation(ns: &Namespace, pod: &str, texts: &[&str]) -> String {
    let started = Instant::now();
    loop {
        let screen = plugin(ns, &["explain", pod]).result().unwrap_or_else(|error| error);
        if texts.iter().all(|text| screen.contains(text)) {
            assert!(screen.lines().count() <= 24, "more than one screen:\n{screen}");
            println!("{screen}");
            return screen;
        }
        assert!(started.elapsed() < PATIENCE, "explain {pod} never said {texts:?}; at last:\n{screen}");
        sleep(PATIENCE / 300);
    }
}
