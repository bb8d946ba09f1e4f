//! Objects that a newer version of the operator wrote. Each test extends a CRD for a moment, as an upgrade would.

use e2e::{
    Namespace, assert_contains,
    gated::{GATE, deployment, gates, migration},
    kubectl, operator, pod,
    report::await_status,
    until,
};
use serde_json::{Value, json};

use crate::support::{Outage, POLICY, managed};

/// Restores the schema when it is dropped.
struct NewerSchema {
    crd: String,
    versions: Value,
}

impl NewerSchema {
    fn new(plural: &str, extend: impl FnOnce(&mut Value)) -> Self {
        let crd = format!("crd/{plural}.managed-lifecycle.dev");
        let versions: Value = serde_json::from_str(&kubectl(&["get", &crd, "-o=jsonpath={.spec.versions}"])).unwrap();
        let mut newer = versions.clone();
        extend(&mut newer[0]["schema"]["openAPIV3Schema"]["properties"]);
        let schema = Self { crd, versions };
        schema.write(&newer);
        schema
    }

    fn write(&self, versions: &Value) {
        let patch = ["patch", &self.crd, "--type=merge", "--patch-file=/dev/stdin", "--field-manager=helm"];
        e2e::run("kubectl", &patch).input(json!({"spec": {"versions": versions}}).to_string()).succeed();
    }
}

impl Drop for NewerSchema {
    fn drop(&mut self) {
        self.write(&self.versions);
    }
}

/// Turns off the check for unknown fields, which a newer chart would extend, until it is dropped.
struct NewerFields;

impl NewerFields {
    fn allow() -> Self {
        Self::set_action("Audit");
        Self
    }

    fn set_action(action: &str) {
        let (binding, patch) = (
            "validatingadmissionpolicybinding/managed-lifecycle-fields",
            json!({"spec": {"validationActions": [action]}}),
        );
        kubectl(&["patch", binding, "--type=merge", "--field-manager=helm", "--patch", &patch.to_string()]);
    }
}

impl Drop for NewerFields {
    fn drop(&mut self) {
        Self::set_action("Deny");
    }
}

fn add_choice(schema: &mut Value, choice: &str) {
    schema["enum"].as_array_mut().unwrap().push(choice.into());
}

#[test]
fn a_newer_policy_applies_in_part_and_no_pod_passes_an_unknown_wait() {
    let _schema = NewerSchema::new("managedlifecycles", |schema| {
        let spec = &mut schema["spec"]["properties"];
        add_choice(&mut spec["rules"]["properties"]["deny"]["items"], "new-rule");
        let wait = &mut spec["init"]["properties"]["waitFor"]["items"];
        wait["properties"]["invented"] = json!({"type": "string"});
        wait["x-kubernetes-validations"] = json!([]);
    });
    let (ns, _fields) = (managed("newer-policy"), NewerFields::allow());
    let change = |spec: Value, message: &str| {
        let patch = json!({"spec": spec}).to_string();
        until(message, || {
            let _ = ns.try_kubectl(&["patch", POLICY, "--type=merge", "--patch", &patch]);
            pod::condition(&ns.get(POLICY), "Ready")["message"].to_string().contains(message)
        });
        operator::await_policies("ManagedLifecycle");
    };

    change(json!({"rules": {"deny": ["new-rule"]}}), "does not understand rules.deny[0] (new-rule)");
    assert_eq!(pod::condition(&ns.get(POLICY), "Ready")["reason"], "NotUnderstood");
    let admitted = ns.dry_run(pod::fixture("free", "web", "serve")).unwrap();
    assert!(admitted["spec"]["containers"][0]["lifecycle"]["preStop"].is_object() && gates(&admitted).is_empty());

    change(json!({"init": {"waitFor": [{"invented": "db"}]}}), "init.waitFor[0].invented");
    ns.apply(pod::fixture("held", "web", "serve"));
    assert_contains(&ns.await_event("held", "PolicyNotUnderstood"), "init.waitFor[0].invented");
    assert_eq!(gates(&ns.get("pod/held")), [GATE]);

    ns.kubectl(&["patch", POLICY, "--type=merge", "--patch", r#"{"spec": {"init": null}}"#]);
    ns.await_ready("held");
}

#[test]
fn a_rollback_of_the_crds_deletes_no_newer_field() {
    let ns = managed("rolled-back");
    let newer = json!({"spec": {"termination": {"invented": 1}}}).to_string();
    let patch = || ns.try_kubectl(&["patch", POLICY, "--type=merge", "--patch", &newer]);
    until("a misspelt field to be refused", || {
        let typo = ns.try_kubectl(&["patch", POLICY, "--dry-run=server", "--type=merge", "--patch", &newer]);
        typo.is_err_and(|error| error.contains(r#"unknown field "spec.termination.invented""#))
    });
    {
        let _fields = NewerFields::allow();
        let _schema = NewerSchema::new("managedlifecycles", |schema| {
            schema["spec"]["properties"]["termination"]["properties"]["invented"] = json!({"type": "integer"});
        });
        until("the newer chart", || patch().is_ok());
    }
    ns.kubectl(&["annotate", POLICY, "written=again"]);
    ns.apply(pod::fixture("counted", "web", "serve"));
    let policy = ns.await_object(POLICY, "a new status", |policy| policy["status"]["pods"]["matched"] == 1);
    assert_eq!(policy["spec"]["termination"]["invented"], 1);
    assert_eq!(pod::condition(&policy, "Ready")["reason"], "NotUnderstood");
}

#[test]
fn a_newer_report_keeps_its_counts_and_its_migration_records() {
    let _schema = NewerSchema::new("lifecyclereports", |schema| {
        let status = &mut schema["status"]["properties"];
        add_choice(&mut status["state"], "Newer");
        status["counts"]["properties"]["invented"] = json!({"type": "integer"});
    });
    let ns = Namespace::new("newer-report");
    ns.start_db();
    ns.apply(migration());
    ns.apply(deployment("web", 1));
    ns.await_rollout("deployment/web");
    let known = await_status(&ns, "web", "Ready", |status| status["state"] == "Ready")["gates"]["migrations"][0].take();

    let unknown = json!({"policy": "other", "step": "other", "revision": "other", "state": "Newer"});
    let status =
        json!({"state": "Newer", "counts": {"restarts": 7, "invented": 3}, "gates": {"migrations": [known, unknown]}});
    let patch = json!({"status": status}).to_string();
    {
        // The running leader would write the counts that it has in memory.
        let _stopped = Outage::begin();
        ns.kubectl(&[
            "patch",
            "lifecyclereport/deployment-web",
            "--subresource=status",
            "--type=merge",
            "--patch",
            &patch,
        ]);
    }
    ns.kubectl(&["set", "env", "deployment/web", "RELEASE=2"]);
    ns.await_rollout("deployment/web");
    let status = await_status(&ns, "web", "Ready again", |status| status["state"] == "Ready");
    assert_eq!((&status["counts"]["restarts"], &status["counts"]["invented"]), (&json!(7), &json!(3)));
    assert_eq!(e2e::items(&status["gates"]["migrations"])[..2], [known, unknown]);
    assert_eq!(ns.db_requests(), ["migrate"; 2]);
    assert!(operator::metric("managed_lifecycle_unreadable_reports_total", &[]) > 0.0);
}
