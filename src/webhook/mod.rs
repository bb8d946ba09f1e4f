//! The mutating webhook: HTTPS around [`lifecycle_engine::admission`], answering from the caches alone.

mod certificates;
mod review;
mod rotation;
pub mod tls;

use std::{
    io,
    net::{SocketAddr, TcpListener},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use arc_swap::ArcSwapOption;
use axum::{
    Router,
    body::Bytes,
    extract::{DefaultBodyLimit, State, rejection::BytesRejection},
    http::{HeaderValue, StatusCode, header},
    response::{IntoResponse, Response},
    routing::post,
};
use axum_server::{Handle, accept::NoDelayAcceptor, tls_rustls::RustlsConfig};
pub use certificates::{Issuance, Lifetimes};
use lifecycle_engine::{admission, admission::Context, mutate::Settings, pod, workload::Workload};
pub use rotation::keep_certificate;
use rustls::{
    server::{ClientHello, ResolvesServerCert},
    sign::CertifiedKey,
};
use serde_json::json;

use self::review::{Answer, Request};
use crate::shared::{
    cache::Caches,
    metrics::{Metrics, Verdict},
};

/// The API server takes objects of up to 3 MiB, which JSON's escapes and the envelope can more than double.
const MAX_REVIEW_BYTES: usize = 7 << 20;
const JSON: [(header::HeaderName, &str); 1] = [(header::CONTENT_TYPE, "application/json")];
const NAMESPACE_TIMEOUT: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub struct Webhook {
    caches: Arc<Caches>,
    settings: Arc<Settings>,
    metrics: Arc<Metrics>,
    certificate: ArcSwapOption<CertifiedKey>,
    draining: AtomicBool,
}

impl Webhook {
    pub fn new(caches: Arc<Caches>, settings: Arc<Settings>, metrics: Arc<Metrics>) -> Self {
        Self { caches, settings, metrics, certificate: ArcSwapOption::empty(), draining: AtomicBool::new(false) }
    }

    /// What keeps this replica from taking requests.
    pub fn unready(&self) -> Vec<&'static str> {
        let mut parts = self.caches.unsynced();
        parts.extend(self.certificate.load().is_none().then_some("certificate"));
        parts.extend(self.is_draining().then_some("stopping"));
        parts
    }

    /// From now on each answer closes its connection, which moves API servers to another replica without a failed call.
    pub fn start_draining(&self) {
        self.draining.store(true, Ordering::Relaxed);
    }

    fn is_draining(&self) -> bool {
        self.draining.load(Ordering::Relaxed)
    }

    async fn review(&self, body: Result<Bytes, BytesRejection>) -> Result<Answer, (StatusCode, String)> {
        let body = body.map_err(|rejection| match rejection.status() {
            status @ StatusCode::PAYLOAD_TOO_LARGE => {
                (status, format!("the AdmissionReview is larger than {} MiB", MAX_REVIEW_BYTES >> 20))
            }
            status => (status, rejection.body_text()),
        })?;
        let _timer = self.metrics.admission_seconds.start_timer();
        let request = Request::parse(&body).map_err(|error| (StatusCode::BAD_REQUEST, error.to_string()))?;
        if let unsynced @ [_, ..] = self.caches.unsynced().as_slice() {
            // An error lets the API server apply its failurePolicy; an answer from empty caches would not.
            return Err((StatusCode::SERVICE_UNAVAILABLE, format!("not ready: {}", unsynced.join(", "))));
        }
        let namespace = &request.namespace;
        let policies = self.caches.policies();
        if self.caches.namespaces.get("", namespace).is_none()
            && policies.reaching(namespace).any(|policy| policy.selects_namespaces())
        {
            self.caches.await_namespace(namespace, NAMESPACE_TIMEOUT).await;
        }
        let namespace_labels = self.caches.namespace_labels(namespace);
        Ok(review::answer(&request, &namespace_labels, |pod| {
            let workload = Workload::of_pod(pod, &pod::labels(pod));
            let context = Context {
                policies: &policies,
                settings: &self.settings,
                namespace,
                namespace_labels: &namespace_labels,
                kind: &workload.kind,
                learned: &self.caches.learned(namespace, &workload),
                services: &[],
            };
            admission::decide(pod, context)
        }))
    }
}

impl ResolvesServerCert for Webhook {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        self.certificate.load_full()
    }
}

/// The server, and the handle that stops it.
pub fn serve(
    webhook: Arc<Webhook>,
    listener: TcpListener,
) -> io::Result<(Handle<SocketAddr>, impl Future<Output = io::Result<()>>)> {
    let tls = tls::server_config(webhook.clone()).map_err(io::Error::other)?;
    let routes =
        Router::new().route("/mutate", post(mutate)).layer(DefaultBodyLimit::max(MAX_REVIEW_BYTES)).with_state(webhook);
    let handle = Handle::new();
    let server = axum_server::from_tcp_rustls(listener, RustlsConfig::from_config(Arc::new(tls)))?
        .map(|tls| tls.acceptor(NoDelayAcceptor::new()))
        .http1_only()
        .handle(handle.clone());
    Ok((handle, server.serve(routes.into_make_service())))
}

async fn mutate(State(webhook): State<Arc<Webhook>>, body: Result<Bytes, BytesRejection>) -> Response {
    let (verdict, mut response) = match webhook.review(body).await {
        Ok(answer) => {
            for topic in answer.skipped {
                webhook.metrics.skipped_steps.with_label_values(&[topic.as_str()]).inc();
            }
            (answer.verdict, (JSON, answer.body).into_response())
        }
        Err((status, error)) => {
            tracing::warn!(%status, error, "cannot handle an admission request");
            let verdict = if status.is_server_error() { Verdict::Fault } else { Verdict::Invalid };
            // Kubernetes's clients show a body only if it is a Status.
            let body = json!({"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": status.as_u16(), "message": error});
            (verdict, (status, JSON, body.to_string()).into_response())
        }
    };
    webhook.metrics.admissions.with_label_values(&[verdict.as_str()]).inc();
    if webhook.is_draining() {
        response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
    }
    response
}
