//! The validating webhook on `pods/eviction`, which every replica serves. Whatever fails, the eviction is allowed.

use std::sync::Arc;

use arc_swap::ArcSwapOption;
use axum::{
    Router,
    body::{Body, to_bytes},
    extract::State,
    http::{StatusCode, Uri, header},
    response::{IntoResponse, Response},
    routing::post,
};
use k8s_openapi::{
    api::{
        apps::v1::{Deployment, ReplicaSet},
        core::v1::Pod,
    },
    apimachinery::pkg::apis::meta::v1::{DeleteOptions, OwnerReference, Time},
};
use kube::Api;
use lifecycle_engine::{
    digest,
    eviction::{self, Obstacle},
    moment::Moment,
    names,
    status::PodStatus,
    workload::owner,
};
use rustls::crypto::SecureRandom;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    decide::{self, Verdict},
    member::{Member, is_apps},
    notices::Notice,
    now,
    registration::{PREFIX, Registration},
    timeout_of, writes,
};
use crate::shared::{Context, Installation, claims, metrics::EvictionResult, raw::Raw};

const MAX_BODY_BYTES: usize = 64 << 10;
/// The kubelet may write the Pod between our read and our patch.
const ATTEMPTS: usize = 3;

/// The webhook's routes, and the task that tells API servers how to call them.
pub fn webhook(
    context: Context,
    installation: Installation,
    copies_ca: bool,
    random: &'static dyn SecureRandom,
) -> (Router, impl Future<Output = ()> + use<>) {
    let path = Arc::new(ArcSwapOption::empty());
    let registration = Registration { installation, copies_ca, random, path: path.clone() };
    (Router::new().route(&format!("{PREFIX}{{key}}"), post(serve)).with_state((context, path)), registration.keep())
}

#[derive(Deserialize)]
struct Review {
    request: Request,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Request {
    uid: String,
    namespace: String,
    name: String,
    dry_run: bool,
    object: Eviction,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Eviction {
    delete_options: Option<DeleteOptions>,
}

enum Answer {
    Allow,
    LeftOut(String),
    /// `kubectl drain --dry-run=server` would retry a refusal for ever, so a dry run only gets a warning.
    DryRun,
    Delay(String),
}

async fn serve(State((context, path)): State<(Context, Arc<ArcSwapOption<String>>)>, uri: Uri, body: Body) -> Response {
    let body = to_bytes(body, MAX_BODY_BYTES).await.unwrap_or_default();
    // The hashes are compared first, so that the time taken says nothing about the path.
    if path
        .load()
        .as_ref()
        .is_none_or(|path| digest::of_text(path) != digest::of_text(uri.path()) || **path != uri.path())
    {
        return StatusCode::NOT_FOUND.into_response();
    }
    let Ok(Review { request }) = serde_json::from_slice(&body) else { return StatusCode::BAD_REQUEST.into_response() };
    let subject = format!("{}/{}", request.namespace, request.name);
    let answer = context.reconcile("eviction-webhook", &subject, Box::pin(review(&context, &request))).await;

    let mut response = json!({"uid": request.uid, "allowed": true});
    let mut warn = |text: &str| response["warnings"] = json!([format!("{}: {text}", names::MANAGER)]);
    let result = match answer {
        Some(Answer::Allow) => EvictionResult::Allowed,
        Some(Answer::DryRun) => {
            warn(&format!("Pod {} would be replaced before it is evicted", request.name));
            EvictionResult::Allowed
        }
        Some(Answer::LeftOut(why)) => {
            warn(&why);
            EvictionResult::LeftOut
        }
        None => {
            warn(&format!("Pod {} is not replaced first, because of an error; see the operator's log", request.name));
            EvictionResult::Fault
        }
        Some(Answer::Delay(message)) => {
            response["allowed"] = false.into();
            response["status"] = json!({"code": 429, "reason": "TooManyRequests", "message": message});
            EvictionResult::Delayed
        }
    };
    context.metrics.evictions.with_label_values(&[result.as_str()]).inc();
    let review = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response});
    // Evictions are rare. A connection that is kept could outlive this replica or its node, and fail the next one open.
    ([(header::CONTENT_TYPE, "application/json"), (header::CONNECTION, "close")], review.to_string()).into_response()
}

async fn review(context: &Context, request: &Request) -> anyhow::Result<Answer> {
    anyhow::ensure!(context.caches.unsynced().is_empty(), "the caches are not filled yet");
    if !context.caches.policies().reaching(&request.namespace).any(|policy| policy.replaces_first()) {
        return Ok(Answer::Allow);
    }
    for _ in 1..ATTEMPTS {
        match attempt(context, request).await {
            Err(kube::Error::Api(status)) if status.is_conflict() => {}
            answer => return Ok(answer?),
        }
    }
    Ok(attempt(context, request).await?)
}

async fn attempt(context: &Context, request: &Request) -> kube::Result<Answer> {
    let Request { namespace, name, .. } = request;
    let api = Api::<Raw<Pod>>::namespaced(context.client.clone(), namespace);
    let Some(Raw { metadata, spec, status, .. }) = api.get_opt(name).await? else { return Ok(Answer::Allow) };
    let whole = json!({"metadata": {"labels": metadata.labels}, "spec": spec});
    let pod = Member { metadata, status: PodStatus::deserialize(status).unwrap_or_default() };

    let options = request.object.delete_options.clone().unwrap_or_default();
    let is_dry_run = request.dry_run || options.dry_run.is_some_and(|it| !it.is_empty());
    // The API server refuses an eviction that is meant for another Pod, or for another version of this one.
    let conditions = options.preconditions.unwrap_or_default();
    if conditions.uid.is_some_and(|uid| Some(uid) != pod.metadata.uid)
        || conditions.resource_version.is_some_and(|version| Some(version) != pod.metadata.resource_version)
    {
        return Ok(Answer::Allow);
    }
    let delay = |deadline: Moment| Answer::Delay(Notice::Replacing(deadline).text(&pod));
    let now = now();
    let deadline = match decide::verdict(&pod, timeout_of(context, &pod), now) {
        Verdict::Allow => return Ok(Answer::Allow),
        Verdict::Delay(_) if is_dry_run => return Ok(Answer::DryRun),
        Verdict::Delay(deadline) => return Ok(delay(deadline)),
        Verdict::Detach(deadline) => deadline,
    };

    let services = context.caches.services_of(namespace, pod.labels());
    let mut obstacle = Obstacle::of_pod(&whole, &pod.workload().kind, &services, &context.settings);
    let deployment = deployment_of(context, &pod).await?;
    if let Some((_, spec)) = deployment.as_ref().filter(|_| obstacle.is_none()) {
        obstacle = match Obstacle::of_strategy(&spec["strategy"]) {
            None => claims::obstacle(&context.client, namespace, &whole).await?,
            found => found,
        };
    }
    let deployment = deployment.map(|(reference, _)| reference);
    if let Some(obstacle) = obstacle {
        let notice = Notice::LeftOut(&obstacle);
        if !is_dry_run {
            notice.publish(&context.events, &pod, deployment.as_ref().or(owner::controller(&pod.metadata)));
        }
        return Ok(Answer::LeftOut(notice.text(&pod)));
    }
    let Some(deployment) = deployment else { return Ok(Answer::Allow) };
    if is_dry_run {
        return Ok(Answer::DryRun);
    }
    let first = eviction::Request {
        time: Time::from(now).0,
        grace_period_seconds: options.grace_period_seconds.and_then(|seconds| seconds.try_into().ok()),
    };
    if !writes::patch(&context.client, &pod, pod.detach(&deployment, first)).await? {
        return Ok(Answer::Allow);
    }
    Notice::Replacing(deadline).publish(&context.events, &pod, Some(&deployment));
    Ok(delay(deadline))
}

/// The Deployment that really owns the Pod, with its spec. `None` also if the Pod is about to be deleted anyway.
async fn deployment_of(context: &Context, pod: &Member) -> kube::Result<Option<(OwnerReference, Value)>> {
    fn is_live<K>(found: &Raw<K>, reference: &OwnerReference) -> bool {
        let Raw { metadata, spec, .. } = found;
        metadata.uid.as_ref() == Some(&reference.uid) && metadata.deletion_timestamp.is_none() && spec["replicas"] != 0
    }
    let (client, namespace) = (&context.client, pod.namespace());
    let Some(parent) = pod.replica_set().filter(|_| pod.holder().is_none()) else { return Ok(None) };
    let replica_set = Api::<Raw<ReplicaSet>>::namespaced(client.clone(), namespace).get_opt(&parent.name).await?;
    let Some(replica_set) = replica_set.filter(|found| is_live(found, parent)) else { return Ok(None) };
    let Some(top) = owner::controller(&replica_set.metadata).filter(|it| is_apps(it, "Deployment")) else {
        return Ok(None);
    };
    let deployment = Api::<Raw<Deployment>>::namespaced(client.clone(), namespace).get_opt(&top.name).await?;
    Ok(deployment.filter(|found| is_live(found, top)).map(|found| (top.clone(), found.spec)))
}
