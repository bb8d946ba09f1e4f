//! The HTTPS server, and the way of one request through it.

use std::{
    io,
    net::{SocketAddr, TcpListener},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    thread,
    time::{Duration, Instant},
};

use arc_swap::ArcSwapOption;
use axum::{
    Router,
    body::Body,
    extract::State,
    http::{HeaderValue, StatusCode, Uri, header},
    response::{IntoResponse, Response},
    routing::post,
};
use axum_server::{Handle, accept::NoDelayAcceptor, tls_rustls::RustlsConfig};
use lifecycle_engine::{
    admission,
    admission::{Context, Decision, Selected},
    k8s::{pod, workload::Workload},
    mutate::{Environment, Malformed, Settings},
    policy::Target,
};
use rustls::{
    server::{ClientHello, ResolvesServerCert},
    sign::CertifiedKey,
};
use serde_json::json;
use tokio::sync::watch;

use super::{
    access::{Access, PUBLIC_PATH, SECRET_PREFIX},
    limits::{self, Limits, Received, Refusal},
    review::{self, Answer, Request},
    tls,
};
use crate::{
    cluster::Caches,
    runtime::metrics::{Metrics, Verdict},
};

const JSON: [(header::HeaderName, &str); 1] = [(header::CONTENT_TYPE, "application/json")];
const NAMESPACE_TIMEOUT: Duration = Duration::from_secs(1);
/// An API server may have loaded a new configuration before this replica has.
const PATH_TIMEOUT: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Caller {
    ApiServer,
    /// An entry that fails closed, or anyone else.
    Unknown,
}

#[derive(Debug)]
pub struct Webhook {
    pub(super) access: watch::Sender<Access>,
    pub(super) caches: Arc<Caches>,
    settings: Arc<Settings>,
    pub(super) metrics: Arc<Metrics>,
    pub(super) certificate: ArcSwapOption<CertifiedKey>,
    draining: AtomicBool,
    limits: Limits,
}

impl Webhook {
    pub fn new(caches: Arc<Caches>, settings: Arc<Settings>, metrics: Arc<Metrics>) -> Self {
        Self {
            access: watch::Sender::default(),
            caches,
            settings,
            metrics,
            certificate: ArcSwapOption::empty(),
            draining: AtomicBool::new(false),
            limits: Limits::default(),
        }
    }

    /// What keeps this replica from taking requests.
    pub fn unready(&self) -> Vec<&'static str> {
        let mut parts = self.caches.unsynced();
        parts.extend(self.certificate.load().is_none().then_some("certificate"));
        parts.extend((!self.access.borrow().is_known()).then_some("webhook configuration"));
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

    async fn comes_to_trust(&self, path: &str) -> bool {
        let mut access = self.access.subscribe();
        let is_trusted = access.wait_for(|access| access.trusts(path, Instant::now()));
        tokio::time::timeout(PATH_TIMEOUT, is_trusted).await.is_ok_and(|found| found.is_ok())
    }

    /// `None` in place of a verdict where the answer only confirms one that has been counted.
    async fn respond(self: &Arc<Self>, path: &str, body: Body) -> Result<(Option<Verdict>, String), Refusal> {
        let is_trusted = self.access.borrow().trusts(path, Instant::now());
        let answer = if is_trusted || (path != PUBLIC_PATH && self.comes_to_trust(path).await) {
            self.review(body, Caller::ApiServer).await?
        } else if path == PUBLIC_PATH {
            let answer = self.review(body, Caller::Unknown).await?;
            if answer.verdict == Verdict::Unchanged {
                return Ok((None, answer.confirmation()));
            } else if !self.comes_to_trust(path).await {
                return Ok((Some(Verdict::Denied), answer.not_confirmed()));
            }
            answer
        } else {
            return Err((StatusCode::NOT_FOUND, "this is not the webhook's path".to_owned()));
        };
        for topic in answer.skipped {
            self.metrics.skipped_steps.with_label_values(&[topic.as_str()]).inc();
        }
        Ok((Some(answer.verdict), answer.body))
    }

    async fn review(self: &Arc<Self>, body: Body, caller: Caller) -> Result<Answer, Refusal> {
        let received = self.limits.receive(body).await?;
        let _timer = self.metrics.admission_seconds.start_timer();
        if received.is_ordinary() {
            let request = self.parse(&received)?;
            self.await_namespace(&request.namespace).await;
            if let Some(answer) = self.answer(&request, caller, limits::ORDINARY_MEMORY) {
                return Ok(answer);
            }
        }
        let (webhook, runtime) = (self.clone(), tokio::runtime::Handle::current());
        let work = move || {
            limits::check_values(&received.bytes)?;
            let request = webhook.parse(&received)?;
            runtime.block_on(webhook.await_namespace(&request.namespace));
            let labels = webhook.caches.namespace_labels(&request.namespace);
            let too_large = || review::answer(&request, &labels, |_| Err(Malformed::too_large()));
            Ok(webhook.answer(&request, caller, Environment::MAX_MEMORY_BUDGET).unwrap_or_else(too_large))
        };
        self.limits.alone(work).await?
    }

    fn parse(&self, received: &Received) -> Result<Request, Refusal> {
        let request = Request::parse(&received.bytes).map_err(|error| (StatusCode::BAD_REQUEST, error.to_string()))?;
        match self.caches.unsynced().as_slice() {
            [] => Ok(request),
            // An error lets the API server apply its failurePolicy; an answer from empty caches would not.
            unsynced => Err((StatusCode::SERVICE_UNAVAILABLE, format!("not ready: {}", unsynced.join(", ")))),
        }
    }

    async fn await_namespace(&self, namespace: &str) {
        if self.caches.namespaces.get("", namespace).is_none()
            && self.caches.policies().reaching(namespace).any(|policy| policy.selects_namespaces())
        {
            self.caches.await_namespace(namespace, NAMESPACE_TIMEOUT).await;
        }
    }

    /// `None` if the Pod needs more memory than this.
    fn answer(&self, request: &Request, caller: Caller, memory_budget: usize) -> Option<Answer> {
        let (caches, namespace) = (&self.caches, &request.namespace);
        let namespace_labels = caches.namespace_labels(namespace);
        let mut fits = true;
        let answer = review::answer(request, &namespace_labels, |pod| {
            let labels = pod::labels(pod);
            let workload = Workload::of_pod(pod, &labels);
            let policies = caches.policies();
            let target =
                Target { namespace, namespace_labels: &namespace_labels, labels: &labels, kind: &workload.kind };
            let selected = Selected::of(pod, &policies, &target);
            if !selected.needs_spec() {
                return Ok(selected.without_rules());
            }
            let context = Context {
                policies: &policies,
                settings: &self.settings,
                namespace,
                namespace_labels: &namespace_labels,
                kind: &workload.kind,
                learned: &caches.learned(namespace, &workload),
                services: &caches.services_of(namespace, &labels),
                network_policies: &caches.network_policies_of(namespace, &labels),
            };
            let environment = Environment { memory_budget, ..caches.environment(namespace) };
            if caller == Caller::Unknown && selected.has_been_applied(pod, context, environment) {
                return Ok(Decision::default());
            }
            match admission::decide_selected(pod, selected, context, environment) {
                Err(error) if error == Malformed::too_large() => {
                    fits = false;
                    Ok(Decision::default())
                }
                decided => decided,
            }
        });
        fits.then_some(answer)
    }
}

impl ResolvesServerCert for Webhook {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        self.certificate.load_full()
    }
}

/// Starts the server, with other routes beside the webhook's. Returns the handle that stops it, and its result.
///
/// It has a thread of its own. A runtime with several wakes a second thread for each request, and a worker that is busy
/// with a list would delay it.
pub fn serve(
    webhook: Arc<Webhook>,
    others: Router,
    listener: TcpListener,
) -> io::Result<(Handle<SocketAddr>, impl Future<Output = io::Result<()>>)> {
    let tls = tls::server_config(webhook.clone()).map_err(io::Error::other)?;
    let routes = Router::new().route(PUBLIC_PATH, post(mutate)).route(&format!("{SECRET_PREFIX}{{key}}"), post(mutate));
    let routes = routes.with_state(webhook).merge(others);
    let handle = Handle::new();
    let stop = handle.clone();
    let server = async move {
        axum_server::from_tcp_rustls(listener, RustlsConfig::from_config(Arc::new(tls)))?
            .map(|tls| tls.acceptor(NoDelayAcceptor::new()))
            .http1_only()
            .handle(handle)
            .serve(routes.into_make_service())
            .await
    };
    let (end, ended) = tokio::sync::oneshot::channel();
    thread::Builder::new().name("webhook".to_owned()).spawn(move || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        drop(end.send(runtime.and_then(|runtime| runtime.block_on(server))));
    })?;
    Ok((stop, async { ended.await.map_err(io::Error::other)? }))
}

async fn mutate(State(webhook): State<Arc<Webhook>>, uri: Uri, body: Body) -> Response {
    let (verdict, mut response) = match webhook.respond(uri.path(), body).await {
        Ok((verdict, body)) => (verdict, (JSON, body).into_response()),
        Err((status, error)) => {
            tracing::warn!(%status, error, "cannot handle an admission request");
            let verdict = if status.is_server_error() { Verdict::Fault } else { Verdict::Invalid };
            // Kubernetes's clients show a body only if it is a Status.
            let body = json!({"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": status.as_u16(), "message": error});
            (Some(verdict), (status, JSON, body.to_string()).into_response())
        }
    };
    if let Some(verdict) = verdict {
        webhook.metrics.admissions.with_label_values(&[verdict.as_str()]).inc();
    }
    if webhook.is_draining() {
        response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
    }
    response
}
