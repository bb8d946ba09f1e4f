//! What the tests of the operator's own faults share.

use base64::prelude::{BASE64_STANDARD, Engine};
use e2e::{
    Namespace, kubectl,
    operator::{self, NAMESPACE},
    until,
};
use serde_json::{Value, json};

pub const POLICY: &str = "managedlifecycle/all";

/// A namespace whose every Pod gets a preStop sleep from [`POLICY`].
pub fn managed(hint: &str) -> Namespace {
    let ns = Namespace::new(hint);
    ns.apply(policy(5));
    ns
}

pub fn policy(sleep: u32) -> Value {
    let spec = json!({"selector": {}, "containers": [{"preStop": {"steps": [{"sleep": {"seconds": sleep}}]}}]});
    e2e::resource("ManagedLifecycle", "all", &spec)
}

/// Waits for these counts of Pods in the status of [`POLICY`].
#[track_caller]
pub fn await_counts(ns: &Namespace, matched: usize, stale: usize) {
    let counts = json!({"matched": matched, "current": matched - stale, "stale": stale});
    ns.await_object(POLICY, &counts.to_string(), |policy| policy["status"]["pods"] == counts);
}

/// kubectl in the operator's namespace.
#[track_caller]
pub fn own(arguments: &[&str]) -> String {
    kubectl(&[&["-n", NAMESPACE], arguments].concat())
}

/// No replica runs until this is dropped.
pub struct Outage(String);

impl Outage {
    pub fn begin() -> Self {
        let outage = Self(own(&["get", "deployment", NAMESPACE, "-o=jsonpath={.spec.replicas}"]));
        own(&["scale", "deployment", NAMESPACE, "--replicas=0"]);
        until("every replica to go", || own(&["get", "pods", "-o=name"]).is_empty());
        outage
    }
}

impl Drop for Outage {
    fn drop(&mut self) {
        own(&["scale", "deployment", NAMESPACE, "--replicas", &self.0]);
        operator::settle();
    }
}

/// A self-signed certificate for a Service, in PEM.
pub struct Identity {
    pub certificate: String,
    pub key: String,
}

impl Identity {
    pub fn of_service(name: &str, namespace: &str) -> Self {
        let made = rcgen::generate_simple_self_signed([format!("{name}.{namespace}.svc")]).unwrap();
        Self { certificate: made.cert.pem(), key: made.signing_key.serialize_pem() }
    }
}

pub fn base64(text: &str) -> String {
    BASE64_STANDARD.encode(text)
}
