//! What must hold, whatever goes wrong. Each function returns the first promise that is broken.

use std::time::Duration;

use lifecycle_engine::{base::names, k8s::pod, stored::boost};
use serde_json::Value;
use tokio::time::Instant;

use super::{
    api::Call,
    busy, releases,
    replica::INSTALLATION,
    store::{BINDINGS, Revision, is_deleted, is_gated, is_ready, is_true, label, name},
    workloads::admitted,
    world::{LateWrite, World},
};

/// Of both kinds of policy, namespaces, Services, LimitRanges, NetworkPolicies, reports, the webhook configuration and unscheduled Pods.
const WATCHES_WITH_NO_POLICY: usize = 9;
/// For each Pod.
const EVICTIONS_IN_20_SECONDS: usize = 12;

macro_rules! promise {
    ($holds:expr, $($broken:tt)+) => {
        if !$holds {
            return Err(format!($($broken)+));
        }
    };
}
pub(super) use promise;

pub fn holder(world: &World) -> Value {
    world.store.get("leases", INSTALLATION).unwrap_or_default()["spec"]["holderIdentity"].clone()
}

pub fn when_sent(world: &World, call: &Call) -> Result<(), String> {
    promise!(!(call.is_leaders && call.is_write()) || holder(world) == call.replica, "a deposed leader writes: {call}");
    if call.subresource.as_deref() == Some("eviction") {
        let is_recent = |(pod, at): &&(_, Instant)| *pod == call.name && at.elapsed() < Duration::from_secs(20);
        let recent = world.truth.refused_evictions.iter().filter(is_recent).count();
        promise!(world.fault_rate.is_some() || recent < EVICTIONS_IN_20_SECONDS, "a blocked eviction is polled");
    }
    Ok(())
}

/// After each write of the operator that has changed something.
pub fn after_write(world: &mut World, call: &Call, Revision { old, new, .. }: &Revision) -> Result<(), String> {
    // A Job that has ended never changes in a way that matters, and an eviction is judged anew when it arrives.
    if let Some(old) = old.as_ref().filter(|_| call.resource != "jobs" && call.method != hyper::Method::POST) {
        let version: u64 = old["metadata"]["resourceVersion"].as_str().unwrap().parse().unwrap();
        promise!(version <= call.sent_at, "a write replaces a version that it was not decided on: {call}");
    }
    match (call.resource.as_str(), old, new) {
        ("pods", Some(old), Some(new)) => pod_changed(world, call, old, new)?,
        ("jobs", None, Some(job)) => releases::job_created(world, job)?,
        ("migrationguards", _, Some(guard)) => releases::guard_written(world, guard)?,
        (BINDINGS, _, _) => releases::binding_written(world)?,
        ("leases", _, Some(_)) if holder(world).is_null() => {
            let mut own = world.late_writes.iter().filter(|it| it.replica == call.replica && it.precedes_stop);
            // It may have given up on a write after the request's timeout.
            let is_early = |it: &LateWrite| Instant::now() < it.due && it.sent.elapsed() < Duration::from_secs(30);
            promise!(!own.any(is_early), "{} resigns before its writes have ended", call.replica);
        }
        ("deployments", _, Some(deployment)) => {
            let restarts = world.truth.restarts.entry(name(deployment).to_owned()).or_default();
            *restarts += 1;
            promise!(*restarts <= world.truth.policy_edits, "{} is restarted twice for one policy", name(deployment));
        }
        ("own-events", _, Some(event)) if event["reason"] == "Restarted" => {
            let app = pod::name(&event["regarding"]);
            promise!(world.truth.restarts.contains_key(app), "a restart of {app} is reported, and was never made");
        }
        _ => {}
    }
    Ok(())
}

fn pod_changed(world: &World, call: &Call, old: &Value, new: &Value) -> Result<(), String> {
    let (pod, app, feature) = (name(new), label(new, "app").unwrap_or_default(), label(new, "feature"));
    busy::pod_changed(world, old, new)?;
    if is_gated(old) && !is_gated(new) {
        releases::pod_released(world, new)?;
        let is_up = world.store.get("endpointslices", "db").is_some();
        promise!(
            feature != Some("waits") || is_up || !has_policy(world, new),
            "{pod} is released before its wait is over"
        );
    }
    if is_ready(old) && is_deleted(new) && has_policy(world, new) && feature != Some("busy") {
        // A user may delete the replacement while our request is on its way. No precondition covers another object.
        let was_replacement = |it: &Value| {
            pod::annotation(it, names::REPLACES) == new["metadata"]["uid"].as_str() && is_true(it, "Ready")
        };
        let is_covered = world.store.pods_of(app).iter().any(|it| is_ready(it))
            || world.store.all_since("pods", call.sent_at).iter().any(|it| was_replacement(it));
        promise!(is_covered, "{pod} goes, and nothing else serves");
    }
    Ok(())
}

fn has_policy(world: &World, pod: &Value) -> bool {
    label(pod, "feature").is_some_and(|feature| world.store.get("managedlifecycles", feature).is_some())
}

/// What must come to hold once the faults have ended.
pub fn at_rest(world: &World) -> Result<(), String> {
    let (store, has_policies) = (&world.store, world.store.has_policies());
    promise!(world.late_writes.iter().all(|write| write.due < Instant::now()), "a write is still on its way");
    promise!(world.truth.broken.is_empty(), "{:?} are never restarted", world.truth.broken);
    for pod in store.all("pods") {
        let name = name(&pod);
        let is_explained = || releases::has_migration(&pod) && releases::is_told_why(store, &pod);
        promise!(
            pod["status"]["phase"] != "Pending" || is_explained(),
            "{name} never starts or fails, and is not told why"
        );
        let is_boosted = boost::records(&pod).values().any(|record| record.state.is_open());
        let limit = pod["spec"]["containers"][0]["resources"]["limits"]["cpu"].as_str();
        promise!(!is_boosted && limit.is_none_or(|limit| limit == "200m"), "{name} is left boosted");
        promise!(pod::annotation(&pod, names::LIVENESS_PAUSED).is_none(), "{name} is left paused");
        let is_detached = pod::items(&pod["metadata"]["ownerReferences"]).iter().any(|it| it["kind"] == "Deployment");
        promise!(label(&pod, names::EVICTION).is_none() && !is_detached, "{name} is left in a replacement");
    }
    for deployment in store.all("deployments") {
        let (app, wanted) = (name(&deployment), &deployment["spec"]["replicas"]);
        let status = &deployment["status"];
        let (template, is_held) = (&deployment["spec"]["template"], store.pods_of(app).iter().any(|pod| is_gated(pod)));
        let is_complete = [&status["replicas"], &status["readyReplicas"]] == [wanted; 2];
        promise!(is_complete || is_held, "{app} does not finish its rollout");
        if label(template, "feature") == Some("busy") {
            busy::at_rest(world, app)?;
        }
        let report = store.get("lifecyclereports", &format!("deployment-{app}")).unwrap_or_default();
        let (state, ready) = (&report["status"]["state"], &report["status"]["pods"]["ready"]);
        if has_policy(world, template) && releases::has_migration(template) {
            releases::at_rest(world, &deployment)?;
            promise!(is_held == (state == "Gated") && !state.is_null(), "the report of {app} says {state}");
        } else if has_policy(world, template) {
            let stamp = |pod: &Value| pod::annotation(pod, names::POLICIES).map(str::to_owned);
            let current = stamp(&admitted(store, deployment["spec"]["template"].clone()));
            let mut pods = store.pods_of(app).into_iter().filter(|pod| is_ready(pod));
            promise!(pods.all(|pod| stamp(&pod) == current), "{app} keeps stale Pods");
            promise!(
                ready == wanted && (state == "Ready" || state == "CrashLooping"),
                "the report of {app} says {state}"
            );
        } else {
            promise!(state.is_null(), "the report of {app} outlasts its policy");
        }
    }
    for policy in store.all("managedlifecycles") {
        let is_current = policy["status"]["observedGeneration"] == policy["metadata"]["generation"];
        promise!(is_current, "the policy {} has no current status", name(&policy));
    }
    if let Some(configuration) = store.get("mutatingwebhookconfigurations", INSTALLATION) {
        let [wide, narrow] = pod::items(&configuration["webhooks"]) else { unreachable!() };
        let is_called = !pod::items(&narrow["rules"]).is_empty();
        promise!(!wide["objectSelector"].is_null() && is_called == has_policies, "the webhook is not narrowed");
    }
    let watches = world.watches.iter().filter_map(std::sync::Weak::upgrade).filter(|it| holder(world) == **it).count();
    promise!(has_policies || watches <= WATCHES_WITH_NO_POLICY, "with no policy, the leader has {watches} watches");
    Ok(())
}
