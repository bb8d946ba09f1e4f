//! Workloads of fixture Pods, and their `LifecycleReport`s.

use serde_json::{Value, json};

use crate::{Namespace, pod};

/// A Deployment of [`pod::fixture`] Pods. `container` and `spec` add fields to their one container and their spec.
pub fn deployment(name: &str, replicas: u32, actions: &str, container: &Value, spec: &Value) -> Value {
    let mut template = pod::fixture(name, name, actions);
    for (key, value) in container.as_object().unwrap() {
        template["spec"]["containers"][0][key] = value.clone();
    }
    for (key, value) in spec.as_object().unwrap() {
        template["spec"][key] = value.clone();
    }
    json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": {
        "replicas": replicas,
        "selector": {"matchLabels": {"app": name}},
        "template": {"metadata": {"labels": {"app": name}}, "spec": template["spec"]},
    }})
}

/// A policy on every Pod of its namespace, unless `spec` has a selector.
pub fn policy(name: &str, mut spec: Value) -> Value {
    spec.as_object_mut().unwrap().entry("selector").or_insert(json!({}));
    crate::resource("ManagedLifecycle", name, &spec)
}

/// A probe of the fixture's server that fires every second.
pub fn probe(failures: u32) -> Value {
    json!({"tcpSocket": {"port": "http"}, "periodSeconds": 1, "timeoutSeconds": 5, "failureThreshold": failures})
}

/// The status of a Deployment's report, once it `holds`.
#[track_caller]
pub fn await_status(ns: &Namespace, deployment: &str, what: &str, holds: impl Fn(&Value) -> bool) -> Value {
    ns.await_object(&format!("lifecyclereport/deployment-{deployment}"), what, |report| holds(&report["status"]))["status"].take()
}

/// The recommended startup budget of a report's only container.
pub fn budget(status: &Value) -> Option<u64> {
    status["containers"][0]["recommendation"]["startupBudgetSeconds"].as_u64()
}
