//! The webhook on `pods/eviction`, which every replica serves. Whatever fails, the eviction is allowed.
//!
//! It is a mutating one, so that it can give a busy Pod its whole grace period.

use std::{sync::Arc, time::Duration};

use anyhow::Context as _;
use arc_swap::ArcSwapOption;
use axum::{
    Router,
    body::{Body, to_bytes},
    extract::State,
    http::{StatusCode, Uri, header},
    response::{IntoResponse, Response},
    routing::post,
};
use backon::{ConstantBuilder, Retryable};
use base64::{Engine, prelude::BASE64_STANDARD};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{DeleteOptions, Time};
use lifecycle_engine::{
    base::{moment::Moment, names},
    k8s::workload::owner,
    rules::replace_first::Obstacle,
    stored::eviction::{self},
};
use serde::Deserialize;
use serde_json::json;
use tokio::sync::OnceCell;

use super::{
    decide::{self, Verdict},
    hold::{self, Hold},
    member::timeout_of,
    notices::{self, Notice},
    registration::PREFIX,
    snapshot::{Snapshot, Source},
};
use crate::{
    cluster::{Pod, claims, secret_path},
    controllers::context::Context,
    runtime::{clock, metrics::EvictionResult},
};

const MAX_BODY_BYTES: usize = 64 << 10;
const TIMEOUT: Duration = Duration::from_secs(20);
/// The kubelet may write the Pod between our read and our patch, and the API server may be busy.
const RETRIES: ConstantBuilder = ConstantBuilder::new().with_delay(Duration::from_millis(200)).with_max_times(3);

/// `path` is the secret one that API servers call.
pub fn routes(context: Context, path: Arc<ArcSwapOption<String>>) -> Router {
    Router::new().route(&format!("{PREFIX}{{key}}"), post(serve)).with_state((context, path))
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
    DryRun(&'static str),
    Delay(String),
    Hold(String),
}

/// Whether the eviction's own grace period is to be removed from it.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Grace {
    AsAsked,
    Whole,
}

const WOULD_BE_REPLACED: Answer = Answer::DryRun("would be replaced before it is evicted");

async fn serve(State((context, path)): State<(Context, Arc<ArcSwapOption<String>>)>, uri: Uri, body: Body) -> Response {
    let body = to_bytes(body, MAX_BODY_BYTES).await.unwrap_or_default();
    if path.load().as_ref().is_none_or(|path| !secret_path::is_same(path, uri.path())) {
        return StatusCode::NOT_FOUND.into_response();
    }
    let Ok(Review { request }) = serde_json::from_slice(&body) else { return StatusCode::BAD_REQUEST.into_response() };
    let answer =
        tokio::time::timeout(TIMEOUT, Box::pin(review(&context, &request))).await.context("timed out").flatten();
    context.metrics.count_reconcile("eviction-webhook", answer.is_ok());
    let Request { namespace, name, .. } = &request;
    let answer = answer.inspect_err(|error| tracing::warn!(namespace, name, "allowing an eviction: {error:#}")).ok();
    let (answer, grace) = answer.unzip();

    let mut response = json!({"uid": request.uid, "allowed": true});
    let mut warn = |text: &str| response["warnings"] = json!([format!("{}: {text}", names::MANAGER)]);
    let result = match answer {
        Some(Answer::Allow) => EvictionResult::Allowed,
        Some(Answer::DryRun(effect)) => {
            warn(&format!("Pod {name} {effect}"));
            EvictionResult::Allowed
        }
        Some(Answer::LeftOut(why)) => {
            warn(&why);
            EvictionResult::LeftOut
        }
        None => {
            warn(&format!(
                "no policy is applied to the eviction of Pod {name}, because of an error; see the operator's log"
            ));
            EvictionResult::Fault
        }
        Some(ref refusal @ (Answer::Delay(ref message) | Answer::Hold(ref message))) => {
            response["allowed"] = false.into();
            response["status"] = json!({"code": 429, "reason": "TooManyRequests", "message": message});
            if matches!(refusal, Answer::Hold(_)) { EvictionResult::Held } else { EvictionResult::Delayed }
        }
    };
    if grace == Some(Grace::Whole) && response["allowed"] == true {
        response["patchType"] = "JSONPatch".into();
        response["patch"] =
            BASE64_STANDARD.encode(r#"[{"op":"remove","path":"/deleteOptions/gracePeriodSeconds"}]"#).into();
    }
    context.metrics.evictions.with_label_values(&[result.as_str()]).inc();
    let review = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response});
    // Evictions are rare. A connection that is kept could outlive this replica or its node, and fail the next one open.
    ([(header::CONTENT_TYPE, "application/json"), (header::CONNECTION, "close")], review.to_string()).into_response()
}

async fn review(context: &Context, request: &Request) -> anyhow::Result<(Answer, Grace)> {
    anyhow::ensure!(context.caches.unsynced().is_empty(), "the caches are not filled yet");
    if !context
        .caches
        .policies()
        .reaching(&request.namespace)
        .any(|policy| policy.replaces_first() || policy.holds_evictions())
    {
        return Ok((Answer::Allow, Grace::AsAsked));
    }
    let known = Known::default();
    let answer = (|| attempt(context, request, &known)).retry(RETRIES).await;
    match (answer, known.hold.into_inner()) {
        (Err(error), Some(hold)) => {
            let Request { namespace, name, .. } = request;
            tracing::warn!(namespace, name, "holding an eviction with no replacement yet: {error:#}");
            Ok((Answer::Hold(hold), Grace::AsAsked))
        }
        (answer, _) => answer,
    }
}

/// What one attempt leaves for the next.
#[derive(Default)]
struct Known {
    /// The Pod is asked only once, since that may take much of the time that the API server waits.
    is_busy: OnceCell<bool>,
    /// Why the eviction waits, even if no replacement can be started.
    hold: OnceCell<String>,
}

async fn attempt(context: &Context, request: &Request, known: &Known) -> anyhow::Result<(Answer, Grace)> {
    let Request { namespace, name, .. } = request;
    let Some(mut pod) = context.api::<Pod>(namespace).get_opt(name).await? else {
        return Ok((Answer::Allow, Grace::AsAsked));
    };
    let options = request.object.delete_options.clone().unwrap_or_default();
    let is_dry_run = request.dry_run || options.dry_run.is_some_and(|it| !it.is_empty());
    // The API server refuses an eviction that is meant for another Pod, or for another version of this one.
    let conditions = options.preconditions.unwrap_or_default();
    if conditions.uid.is_some_and(|uid| Some(uid) != pod.metadata.uid)
        || conditions.resource_version.is_some_and(|version| Some(version) != pod.metadata.resource_version)
    {
        return Ok((Answer::Allow, Grace::AsAsked));
    }
    let grace_seconds = options.grace_period_seconds;
    let Some(hold) = Hold::of(&context.caches, &pod) else {
        return Ok((replace_first(context, &pod, is_dry_run, grace_seconds).await?, Grace::AsAsked));
    };
    let is_busy = *known.is_busy.get_or_init(|| hold.is_busy(context, &pod)).await;
    let (now, owner) = (clock::moment(), owner::controller(&pod.metadata).cloned());
    let held_until = match hold.verdict(&pod, is_busy, now) {
        hold::Verdict::Begin(_) | hold::Verdict::Continue(_) if is_dry_run => {
            return Ok((Answer::DryRun("is busy, so its eviction would wait"), Grace::AsAsked));
        }
        hold::Verdict::Begin(deadline) => {
            pod = context.writer.write(&hold::begin(&pod, now)).await?.decode()?;
            Notice::Held(deadline).publish(&context.events, &pod, owner.as_ref());
            Some(deadline)
        }
        hold::Verdict::Continue(deadline) => Some(deadline),
        hold::Verdict::TimedOut if !is_dry_run => {
            Notice::HoldTimedOut.publish(&context.events, &pod, owner.as_ref());
            None
        }
        hold::Verdict::TimedOut | hold::Verdict::Idle => None,
    };
    let hold = held_until.map(|deadline| Notice::Held(deadline).text(&pod));
    if let Some(hold) = &hold {
        drop(known.hold.set(hold.clone()));
    }
    // The replacement starts meanwhile.
    let replacement = replace_first(context, &pod, is_dry_run, grace_seconds).await?;
    let answer = hold.map_or(replacement, Answer::Hold);
    // An idle Pod gets it too, because it may take a task before its stop signal arrives.
    Ok((answer, if hold::shortens_grace(&pod, grace_seconds) { Grace::Whole } else { Grace::AsAsked }))
}

async fn replace_first(
    context: &Context,
    pod: &Pod,
    is_dry_run: bool,
    grace_seconds: Option<i64>,
) -> anyhow::Result<Answer> {
    let (namespace, whole) = (pod.namespace(), pod.json());
    let delay = |deadline: Moment| Answer::Delay(Notice::Replacing(deadline).text(pod));
    let now = clock::moment();
    let (deadline, repeated) = match decide::verdict(pod, timeout_of(&context.caches, pod), now) {
        Verdict::Allow => return Ok(Answer::Allow),
        Verdict::Delay(_) if is_dry_run => return Ok(WOULD_BE_REPLACED),
        Verdict::Delay(deadline) => return Ok(delay(deadline)),
        Verdict::Begin { deadline, repeated } => (deadline, repeated),
    };

    let key = pod.workload_key();
    let snapshot = Snapshot::read(&context.client, &key, &[pod.name().to_owned()], Source::Cache).await?;
    // Without an active ReplicaSet, the Pod is about to be deleted anyway.
    let deployment = snapshot.deployment().filter(|_| snapshot.replica_set_of(pod).is_some() || pod.holder().is_some());
    let services = context.caches.services_of(namespace, pod.labels());
    let mut obstacle = Obstacle::of_pod(&whole, &key.workload.kind, &services, &context.settings);
    if let Some(deployment) = deployment.filter(|_| obstacle.is_none()) {
        obstacle = match Obstacle::of_strategy(&deployment.spec["strategy"]) {
            None => claims::obstacle(&context.client, namespace, &whole).await?,
            found => found,
        };
    }
    if let Some(obstacle) = obstacle {
        let notice = Notice::LeftOut(&obstacle);
        if !is_dry_run {
            notice.publish(&context.events, pod, snapshot.reference().as_ref().or(owner::controller(&pod.metadata)));
        }
        return Ok(Answer::LeftOut(notice.text(pod)));
    }
    if deployment.is_none() {
        return Ok(Answer::Allow);
    }
    if is_dry_run {
        return Ok(WOULD_BE_REPLACED);
    }
    // Nothing is remembered of this attempt. The descheduler and the VPA's updater do not count a refusal against their
    // limits and go on to the next Pod, so remembering it would replace Pods that they never meant to evict together.
    if !snapshot.scene(now).has_room_for(pod) {
        return Ok(Answer::Delay(notices::no_room(pod)));
    }
    let first = eviction::Request {
        time: Time::from(now).0,
        grace_period_seconds: grace_seconds.and_then(|seconds| seconds.try_into().ok()),
        repeated,
    };
    let is_waiting = context.writer.write_unless_gone(&pod.begin_waiting(first)).await?;
    Ok(if is_waiting { delay(deadline) } else { Answer::Allow })
}
