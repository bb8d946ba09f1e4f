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
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Api, pods_of};

const POD_NAMESPACE: &str = "default";
const POD_PORT: u16 = 8443;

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

/// All that a server needs. It travels to a Pod as an argument.
#[derive(Serialize, Deserialize)]
pub struct Server {
    patch: Value,
    key: Vec<u8>,
    certificate: Vec<u8>,
}

impl Server {
    /// Also gives its certificate as PEM.
    fn new(host: String, patch: Value) -> Result<(Self, String)> {
        let key = tls::new_key()?;
        let certificate = rcgen::CertificateParams::new([host])?.self_signed(&key)?;
        Ok((Self { patch, key: key.serialize_der(), certificate: certificate.der().to_vec() }, certificate.pem()))
    }

    pub async fn serve_in_pod(self) -> Result<()> {
        self.serve(TcpListener::bind(("0.0.0.0", POD_PORT))?).await
    }

    async fn serve(self, listener: TcpListener) -> Result<()> {
        listener.set_nonblocking(true)?;
        let private = PrivateKeyDer::Pkcs8(self.key.into());
        let serving = CertifiedKey::from_der(vec![self.certificate.into()], private, &tls::crypto())?;
        let config = RustlsConfig::from_config(tls::server_config(Arc::new(SingleCertAndKey::from(serving)))?.into());
        Ok(serve(listener, config, self.patch).await?)
    }
}

/// Answers for the Pods of `namespace` from this process, until it ends.
pub async fn start_on_node(api: &Api, namespace: &str, patch: Value) -> Result<()> {
    // Not loopback, for which alone the API server would use HTTP/2.
    let address: IpAddr = kube::Config::infer().await?.cluster_url.host().context("no API server")?.parse()?;
    let listener = TcpListener::bind((address, 0))?;
    let url = format!("https://{}/", listener.local_addr()?);
    let (server, certificate) = Server::new(address.to_string(), patch)?;
    // A thread of its own, so that it never waits for the clients.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    std::thread::spawn(move || runtime.block_on(server.serve(listener)));
    register(api, namespace, json!({"url": url}), &certificate).await
}

/// Answers for them as the operator does: from two Pods behind a Service.
pub async fn start_in_pods(api: &Api, namespace: &str, patch: Value) -> Result<()> {
    let (server, certificate) = Server::new(format!("{namespace}.{POD_NAMESPACE}.svc"), patch)?;
    let labels = json!({"app": namespace});
    let container = json!({
        "name": "server",
        "image": "localhost/latency:test",
        "args": ["serve", serde_json::to_string(&server)?],
        "resources": {"requests": {"cpu": "50m"}},
    });
    let pod = json!({"metadata": {"generateName": "floor-", "labels": labels}, "spec": {"containers": [container]}});
    for _ in 0..2 {
        api.create(&pods_of(POD_NAMESPACE), &pod).await?;
    }
    let service = json!({"metadata": {"name": namespace}, "spec": {"selector": labels, "ports": [{"port": POD_PORT}]}});
    api.create(&format!("/api/v1/namespaces/{POD_NAMESPACE}/services"), &service).await?;
    let service = json!({"service": {"namespace": POD_NAMESPACE, "name": namespace, "port": POD_PORT}});
    register(api, namespace, service, &certificate).await
}

async fn register(api: &Api, namespace: &str, mut client: Value, certificate: &str) -> Result<()> {
    client["caBundle"] = BASE64_STANDARD.encode(certificate).into();
    let configuration = json!({
        "metadata": {"name": namespace},
        "webhooks": [{
            "name": "floor.example.com",
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
            "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}],
            "clientConfig": client,
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
        }],
    });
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
