//! What the tests of gates and migrations share.

use serde_json::{Value, json};

use crate::{FIXTURE, Namespace, documents, eventually, items, until};

pub const GATE: &str = "managed-lifecycle.dev/init";

/// A policy whose spec is YAML.
pub fn policy(name: &str, spec: &str) -> Value {
    let spec = &documents(spec)[0];
    crate::resource("ManagedLifecycle", name, spec)
}

/// A Deployment labelled `app: NAME`, whose container `web` serves and has the variable `RELEASE`.
pub fn deployment(name: &str, replicas: u32) -> Value {
    json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": {
        "replicas": replicas,
        "selector": {"matchLabels": {"app": name}},
        "template": {"metadata": {"labels": {"app": name}}, "spec": {"containers": [
            {"name": "web", "image": FIXTURE, "args": ["serve"], "env": [{"name": "RELEASE", "value": "1"}]},
        ]}},
    }})
}

/// A policy for every Pod, whose migration has these fixture actions and any further fields.
pub fn migrating(actions: &str, fields: &str) -> Value {
    let args = json!(actions.split_whitespace().collect::<Vec<_>>());
    policy(
        "web",
        &format!(
            "{{selector: {{}}, init: {{steps: [{{name: migrate, from: web, args: {args}, runs: OncePerRevision, {fields}}}]}}}}"
        ),
    )
}

/// The sample `migration`, whose step calls the stand-in database.
pub fn migration() -> String {
    crate::sample("migration", &[("command: [/app, migrate]", r#"args: [get, "http://db/migrate"]"#)])
}

pub fn gates(pod: &Value) -> Vec<&str> {
    items(&pod["spec"]["schedulingGates"]).iter().filter_map(|gate| gate["name"].as_str()).collect()
}

impl Namespace {
    /// Starts `e2e/manifests/db.yaml`, and returns once its Service answers.
    pub fn start_db(&self) {
        self.apply_file("e2e/manifests/db.yaml");
        self.await_ready("db");
        until("the Service db to answer", || {
            self.try_kubectl(&["exec", "db", "--", "/fixture", "get", "http://db/ready"]).is_ok()
        });
    }

    /// The paths that the stand-in database has been asked for, in order.
    pub fn db_requests(&self) -> Vec<String> {
        let log = crate::api::text(&format!("/api/v1/namespaces/{}/pods/db/log", self.name)).unwrap();
        log.lines().filter_map(|line| Some(line.split_once("GET /")?.1.to_owned())).collect()
    }

    /// The names of the Pods labelled `app: APP` at our gate, once there are `count`.
    #[track_caller]
    pub fn await_gated(&self, app: &str, count: usize) -> Vec<String> {
        eventually(&format!("{count} gated Pods of {app}"), || {
            let pods = self.list("pods", &format!("app={app}"));
            let gated = pods.iter().filter(|pod| gates(pod).contains(&GATE));
            let names: Vec<_> = gated.map(|pod| pod["metadata"]["name"].as_str().unwrap().to_owned()).collect();
            (names.len() == count).then_some(names)
        })
    }

    /// The newest migration in the Deployment's report, once it is in `state`.
    #[track_caller]
    pub fn await_migration(&self, deployment: &str, state: &str) -> Value {
        eventually(&format!("a migration of {deployment} that is {state}"), || {
            let report = self.try_get(&format!("lifecyclereport/deployment-{deployment}"))?;
            items(&report["status"]["gates"]["migrations"]).last().filter(|last| last["state"] == state).cloned()
        })
    }
}
