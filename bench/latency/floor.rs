//! The least that any webhook can cost: it reads nothing but the request's UID, and answers with a fixed patch.

use std::{
    net::{IpAddr, TcpListener},
    sync::Arc,
};

use anyhow::{Context, Result};
use axum::{Router, body::Bytes, http::header, routing::post};
use axum_server::{accept::NoDelayAcceptor, tls_rustls::RustlsConfig};
use base64::prelude::{BASE64_STANDARD, Engine};
use lifecycle_engine::{
    admission,
    api::ClusterManagedLifecycle,
    k8s::pod::Labels,
    mutate::{self, Budgets, Environment, Settings},
    policy::{Policy, PolicyId, PolicySet},
};
use managed_lifecycle::webhook::tls;
use rustls::{
    pki_types::PrivateKeyDer,
    sign::{CertifiedKey, SingleCertAndKey},
};
use serde_json::{Value, json};

use super::Api;

/// What the built-in policy does, and so the smallest patch that could stand in for `drain.yaml`.
pub fn sleep_patch() -> Value {
    json!([
        {"op": "add", "path": "/spec/containers/0/lifecycle", "value": {"preStop": {"sleep": {"seconds": 5}}}},
        {"op": "replace", "path": "/spec/terminationGracePeriodSeconds", "value": 35},
    ])
}

/// Our own patch for a Pod as the API server has defaulted it.
pub fn patch_of(policy: &str, pod: &Value) -> Result<Value> {
    let mut policies = PolicySet::default();
    let ClusterManagedLifecycle { metadata, spec, .. } = serde_saphyr::from_str(policy)?;
    policies.insert(Policy::new(PolicyId::of(&metadata), spec.policy, spec.namespace_selector.as_ref())?);
    let context = admission::Context {
        policies: &policies,
        settings: &Settings::default(),
        namespace: "",
        namespace_labels: &Labels::new(),
        kind: "Deployment",
        learned: &Budgets::new(),
        services: &[],
        network_policies: &[],
    };
    let mutated =
        admission::decide(pod, context, Environment::default())?.mutated.context("the policy does not match")?;
    Ok(json!(mutate::patch(pod, &mutated)))
}

/// Answers for the Pods of `namespace` until this program ends.
pub async fn start(api: &Api, namespace: &str, patch: Value) -> Result<()> {
    // Not loopback, for which alone the API server would use HTTP/2.
    let address: IpAddr = kube::Config::infer().await?.cluster_url.host().context("no API server")?.parse()?;
    let listener = TcpListener::bind((address, 0))?;
    listener.set_nonblocking(true)?;
    let key = tls::new_key()?;
    let certificate = rcgen::CertificateParams::new([address.to_string()])?.self_signed(&key)?;
    let private = PrivateKeyDer::Pkcs8(key.serialize_der().into());
    let serving = CertifiedKey::from_der(vec![certificate.der().clone()], private, &tls::crypto())?;
    let config = RustlsConfig::from_config(tls::server_config(Arc::new(SingleCertAndKey::from(serving)))?.into());
    let configuration = json!({
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "MutatingWebhookConfiguration",
        "metadata": {"name": namespace},
        "webhooks": [{
            "name": "floor.example.com",
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
            "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}],
            "clientConfig": {
                "url": format!("https://{}/", listener.local_addr()?),
                "caBundle": BASE64_STANDARD.encode(certificate.pem()),
            },
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
        }],
    });
    // A thread of its own, so that it never waits for the clients.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    std::thread::spawn(move || runtime.block_on(serve(listener, config, patch)));
    api.create("/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations", &configuration).await
}

async fn serve(listener: TcpListener, config: RustlsConfig, patch: Value) -> std::io::Result<()> {
    let response = json!({"uid": "UID", "allowed": true, "patchType": "JSONPatch", "patch": BASE64_STANDARD.encode(patch.to_string())});
    let review = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response});
    let review = review.to_string();
    let answer = async move |body: Bytes| {
        // The API server writes the request's UID before the Pod, and so before any other.
        let after = str::from_utf8(&body).ok().and_then(|body| body.split_once(r#""uid":""#));
        let uid = after.and_then(|(_, rest)| rest.split('"').next()).unwrap_or_default();
        ([(header::CONTENT_TYPE, "application/json")], review.replacen("UID", uid, 1))
    };
    axum_server::from_tcp_rustls(listener, config)?
        .map(|tls| tls.acceptor(NoDelayAcceptor::new()))
        .http1_only()
        .serve(Router::new().route("/", post(answer)).into_make_service())
        .await
}
