//! The kubectl plugin against real Pods, and the rules at admission.

mod explain;
mod rules;
mod timeline;

use std::{path::PathBuf, process::Command, sync::LazyLock, thread::sleep, time::Instant};

use e2e::{BUSYBOX, Namespace, PATIENCE, Run, documents, repo, run};
use serde_json::{Value, json};

/// Built on first use, since cargo builds only this package's programs for its tests.
static PLUGIN: LazyLock<PathBuf> = LazyLock::new(|| {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--locked", "--message-format=json", "-p", "managed-lifecycle", "--bin", "kubectl-lifecycle"]);
    // Some build scripts run again when they see another package's variables.
    for (name, _) in
        std::env::vars().filter(|(name, _)| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_"))
    {
        cargo.env_remove(name);
    }
    let output = cargo.current_dir(repo("")).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let messages = serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Value>();
    messages.filter_map(|message| Some(message.unwrap()["executable"].as_str()?.into())).last().unwrap()
});

fn plugin(ns: &Namespace, arguments: &[&str]) -> Run {
    run(&*PLUGIN, &[&["-n", &ns.name], arguments].concat())
}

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
