//! The webhook's certificate: rotated, lost, and issued by another.

use std::collections::BTreeSet;

use e2e::{
    Creations, items, kubectl,
    operator::{self, CHART, NAMESPACE, Restore},
    run, try_kubectl, until,
};
use serde_json::{Value, json};

use crate::support::*;

const SECRET: &str = "secret/managed-lifecycle-tls";
const CONFIGURATION: &str = "mutatingwebhookconfiguration/managed-lifecycle";

/// A key of the Secret, in base64; empty if there is none.
fn stored(key: &str) -> String {
    let secret: Value =
        serde_json::from_str(&own(&["get", SECRET, "--ignore-not-found", "-o=json"])).unwrap_or_default();
    secret["data"][key].as_str().unwrap_or_default().to_owned()
}

fn set_ca_bundle(pem: &str) {
    let configuration: Value = serde_json::from_str(&kubectl(&["get", CONFIGURATION, "-o=json"])).unwrap();
    let bundle = if pem.is_empty() { Value::Null } else { base64(pem).into() };
    let set = |webhook: &Value| json!({"name": webhook["name"], "clientConfig": {"caBundle": bundle}});
    let patch = json!({"webhooks": items(&configuration["webhooks"]).iter().map(set).collect::<Vec<_>>()});
    kubectl(&["patch", CONFIGURATION, "--patch", &patch.to_string()]);
}

fn loads() -> Vec<usize> {
    let log = |replica: &Value| own(&["logs", replica["metadata"]["name"].as_str().unwrap()]);
    operator::replicas().iter().map(|replica| log(replica).matches("loaded the certificate").count()).collect()
}

/// Returns once every replica has loaded a certificate since `change` began.
fn await_reload(change: impl FnOnce()) {
    let before = loads();
    change();
    until("every replica to load a new certificate", || loads().iter().zip(&before).all(|(now, before)| now > before));
}

#[test]
#[ignore = "slow: `make e2e-full` runs it"]
fn the_ca_and_the_certificate_rotate_with_no_pod_missed() {
    let ns = managed("rotation");
    let restore = operator::upgrade(&["--set", "certificates.caLifetimeSeconds=45,certificates.lifetimeSeconds=24"]);
    let creations = Creations::start(&ns);
    // What is stored lives for as long as it was issued for.
    await_reload(|| drop(own(&["delete", SECRET])));

    let (mut authorities, mut certificates) = (BTreeSet::new(), BTreeSet::new());
    // By the fourth certificate, the first CA has expired.
    until("a second CA and a fourth certificate", || {
        authorities.insert(stored("ca.crt"));
        certificates.insert(stored("tls.crt"));
        authorities.len() >= 2 && certificates.len() >= 4
    });
    drop(restore);
    await_reload(|| drop(own(&["delete", SECRET])));
    creations.stop().assert_none_refused_or_missed();
}

#[test]
fn a_deleted_or_damaged_secret_heals_with_no_pod_missed() {
    let ns = managed("secret");
    let creations = Creations::start(&ns);
    let damage = json!({"stringData": {"tls.key": "damaged", "ca.crt": "damaged"}}).to_string();
    for fault in [&["delete", SECRET][..], &["patch", SECRET, "--patch", &damage]] {
        let before = stored("ca.crt");
        await_reload(|| drop(own(fault)));
        assert_ne!(stored("ca.crt"), before);
        creations.await_more();
    }
    creations.stop().assert_none_refused_or_missed();
}

#[test]
fn a_wiped_ca_bundle_heals() {
    let ns = managed("bundle");
    let (ca, creations) = (stored("ca.crt"), Creations::start(&ns));
    set_ca_bundle("");
    until("the caBundle", || {
        kubectl(&["get", CONFIGURATION, "-o=jsonpath={.webhooks[*].clientConfig.caBundle}"]) == [&*ca; 10].join(" ")
    });
    operator::await_webhook();
    creations.assert_recovered();
}

#[test]
fn two_replicas_that_start_at_once_agree_on_one_ca() {
    let ns = managed("race");
    let outage = Outage::begin();
    own(&["delete", SECRET, "lease/managed-lifecycle"]);
    set_ca_bundle("");
    let creations = Creations::start(&ns);
    drop(outage);

    creations.assert_recovered();
    assert_eq!(kubectl(&["get", CONFIGURATION, "-o=jsonpath={.webhooks[0].clientConfig.caBundle}"]), stored("ca.crt"));
    assert_eq!(loads(), [1, 1]);
    operator::leader();
}

/// cert-manager's kinds, with no controller behind them.
struct CertManagerKinds;

impl CertManagerKinds {
    const LABEL: &str = "e2e-stand-in";

    fn install() -> Self {
        let kinds = Self;
        for (kind, plural) in [("Certificate", "certificates"), ("Issuer", "issuers")] {
            let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
            let definition = json!({
                "apiVersion": "apiextensions.k8s.io/v1",
                "kind": "CustomResourceDefinition",
                "metadata": {"name": format!("{plural}.cert-manager.io"), "labels": {Self::LABEL: "true"}},
                "spec": {
                    "group": "cert-manager.io",
                    "scope": "Namespaced",
                    "names": {"kind": kind, "plural": plural},
                    "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
                },
            });
            run("kubectl", &["create", "-f", "-"]).input(definition.to_string()).succeed();
        }
        until("the kinds to be served", || {
            try_kubectl(&["get", "certificates.cert-manager.io,issuers.cert-manager.io"]).is_ok()
        });
        kinds
    }
}

impl Drop for CertManagerKinds {
    fn drop(&mut self) {
        let _ = try_kubectl(&["delete", "crd", "-l", Self::LABEL]);
    }
}

#[test]
#[ignore = "slow: `make e2e-full` runs it"]
fn a_certificate_from_cert_manager_is_served_and_reloaded() {
    let (ns, _kinds) = (managed("external"), CertManagerKinds::install());
    let restore = Restore::current();
    restore.apply(CHART, &["--set", "certManager.enabled=true"]);
    operator::settle();
    assert_eq!(own(&["get", "certificate", NAMESPACE, "-o=jsonpath=secret/{.spec.secretName}"]), SECRET);

    // The test plays cert-manager's part. In the end only the newest certificate is trusted.
    for _renewal in 0..2 {
        let identity = Identity::of_service(NAMESPACE, NAMESPACE);
        let data = json!({"tls.crt": base64(&identity.certificate), "tls.key": base64(&identity.key), "ca.key": null});
        await_reload(|| drop(own(&["patch", SECRET, "--patch", &json!({"data": data}).to_string()])));
        set_ca_bundle(&identity.certificate);
        operator::await_webhook();
        Creations::start(&ns).stop().assert_none_refused_or_missed();
        assert_eq!(stored("tls.crt"), base64(&identity.certificate));
    }
}
