//! What users do with migrations, and what must hold for them.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::{Selector, SelectorExt};
use lifecycle_engine::{
    api::report::ReleaseStatus,
    base::names,
    k8s::pod::{self, Labels},
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    promises::promise,
    replica::INSTALLATION,
    store::{BINDINGS, Object, Store, is_deleted, is_gated, is_true, label, name, now, release},
    workloads::is_finished,
    world::World,
};
use crate::controllers::guard_bindings::{self, binding_name};

/// The step of `rollout.after`.
pub const AFTER: &str = "contract";

/// The app whose migration these Pods need, which is the name of their image.
pub fn app_of(pod: &Value) -> &str {
    pod["spec"]["containers"][0]["image"].as_str().unwrap().split(':').next().unwrap()
}

fn release_of(store: &Store, deployment: &str) -> u32 {
    release(&store.get("deployments", deployment).unwrap()["spec"]["template"])
}

fn has_replica_set(store: &Store, app: &str, number: u32) -> bool {
    let sets = store.all("replicasets");
    sets.iter().map(|set| &set["spec"]["template"]).any(|it| (app_of(it), release(it)) == (app, number))
}

fn set_release(world: &mut World, deployment: &str, number: u32) {
    let mut template = world.store.get("deployments", deployment).unwrap()["spec"]["template"].clone();
    template["spec"]["containers"][0]["image"] = format!("{}:{number}", app_of(&template)).into();
    world.edit("deployments", deployment, &json!({"spec": {"template": template}}));
}

pub fn deploy(world: &mut World, deployment: &str) {
    set_release(world, deployment, release_of(&world.store, deployment) + 1);
}

/// Web and its follower get each release one after the other, in either order.
pub fn deploy_one_of(world: &mut World, deployments: [&str; 2], is_last: bool) {
    let [one, other] = deployments.map(|it| release_of(&world.store, it));
    if one != other || !is_last {
        let at = if one == other { world.random.usize(0..2) } else { usize::from(other < one) };
        deploy(world, deployments[at]);
    }
}

/// Anything that a user or another controller may do to a workload with a migration. `policy` is its manifest.
pub fn disturb(world: &mut World, app: &str, policy: &Value) {
    let (report, number) = (format!("deployment-{app}"), release_of(&world.store, app));
    let jobs = world.store.all("jobs");
    let job = world.random.choice(&jobs).map(|job| name(job).to_owned()).unwrap_or_default();
    let action = world.random.u32(0..16);
    if world.store.get("managedlifecycles", name(policy)).is_none() && action < 8 {
        return world.create("managedlifecycles", policy.clone());
    }
    match action {
        // A release that never had a ReplicaSet would be the newest revision, whatever its number.
        0 | 1 if has_replica_set(&world.store, app, number - 1) => {
            world.truth.rolled_back_to.insert((app.to_owned(), number - 1));
            set_release(world, app, number - 1);
        }
        2 => drop(world.put("cluster", "lifecyclereports", &report, None)),
        3 | 4 => {
            world.truth.may_repeat = true;
            world.put("cluster", "jobs", &job, None);
        }
        5 => {
            let own = world.store.all("pods").into_iter().filter(|pod| label(pod, "job-name") == Some(&job));
            own.for_each(|pod| world.edit("pods", name(&pod), &json!({"metadata": {"deletionTimestamp": now()}})));
            world.truth.may_repeat = true;
        }
        6 => {
            world.truth.may_repeat = true;
            world.put("cluster", "managedlifecycles", name(policy), None);
        }
        7 => {
            let status = world.store.get("lifecyclereports", &report).unwrap_or_default()["status"].clone();
            let ReleaseStatus { steps, template_hash, .. } = ReleaseStatus::deserialize(&status).unwrap_or_default();
            if let Some((step, hash)) = steps.unwrap_or_default().first().zip(template_hash) {
                world.truth.may_repeat = true;
                let annotations = json!({names::RERUN: step.rerun_request(&hash)});
                world.edit("lifecyclereports", &report, &json!({"metadata": {"annotations": annotations}}));
            }
        }
        _ => deploy(world, app),
    }
}

pub fn install_bindings(world: &mut World) {
    for number in 0..guard_bindings::BINDINGS {
        world.create(BINDINGS, json!({"metadata": {"name": binding_name(INSTALLATION, number)}, "spec": {"policyName": "guard", "validationActions": ["Deny"]}}));
    }
}

/// How many bindings of the guard take this Pod. No policy here is left over for the binding that selects by namespace.
fn count_bindings(store: &Store, pod: &Value) -> usize {
    let labels = Labels::deserialize(&pod["metadata"]["labels"]).unwrap();
    let takes = |binding: &&Object| {
        let selector = Option::<LabelSelector>::deserialize(&binding["spec"]["matchResources"]["objectSelector"]);
        Selector::try_from(selector.unwrap().unwrap_or_default()).unwrap().matches(&labels)
    };
    store.all(BINDINGS).iter().filter(takes).count()
}

/// The policy of the feature `releases` is there from the start, until users finish.
pub fn binding_written(world: &World) -> Result<(), String> {
    let Some(web) = world.store.get("deployments", "web") else { return Ok(()) };
    let is_taken = count_bindings(&world.store, &web["spec"]["template"]) > 0;
    promise!(is_taken || !world.store.has_policies(), "no binding of the guard takes the Pods of web");
    Ok(())
}

pub fn retry_failed_jobs(world: &mut World) {
    for job in world.store.all("jobs").iter().filter(|job| is_true(job, "Failed")) {
        world.put("cluster", "jobs", name(job), None);
    }
}

/// A newer release's migration covers an older one. A release that has started while there was no policy may go on.
fn may_start(world: &World, pod: &Value) -> bool {
    let (app, number) = (app_of(pod), release(pod));
    world.truth.migrated.iter().any(|(it, done)| it == app && *done >= number)
        || world.truth.started_without_policy.contains(&(app.to_owned(), number))
}

pub fn has_migration(pod: &Value) -> bool {
    matches!(label(pod, "feature"), Some("migrations" | "releases"))
}

pub fn pod_released(world: &World, pod: &Value) -> Result<(), String> {
    promise!(!has_migration(pod) || may_start(world, pod), "{} is released before its migration", name(pod));
    Ok(())
}

pub fn guard_written(world: &World, guard: &Value) -> Result<(), String> {
    let listed: Vec<_> =
        pod::items(&guard["spec"]["workloads"]).iter().flat_map(|it| pod::items(&it["revisions"])).collect();
    for set in world.store.all("replicasets") {
        let template = &set["spec"]["template"];
        let is_listed = listed.contains(&&template["metadata"]["labels"][names::TEMPLATE_HASH]);
        promise!(!is_listed || may_start(world, template), "the guard lets {} start before its migration", name(&set));
    }
    Ok(())
}

pub fn job_created(world: &mut World, job: &Value) -> Result<(), String> {
    let (lock, template) = (label(job, names::MIGRATION), &job["spec"]["template"]);
    let jobs = world.store.all("jobs").into_iter().filter(|it| label(it, names::MIGRATION) == lock && !is_finished(it));
    let pods = world.store.all("pods");
    let runs = |pod: &Value| label(pod, names::MIGRATION) == lock && pod["status"]["phase"] == "Running";
    promise!(jobs.count() == 1 && !pods.iter().any(|pod| runs(pod)), "{} runs beside another migration", name(job));
    let (app, number) = (app_of(template), release(template));
    let is_after = pod::name(&template["spec"]["containers"][0]) == AFTER;
    let run = (app.to_owned(), number);
    // After a rollback to a release whose migration has failed.
    let was_tried = !is_after && !world.truth.tried.insert(run.clone());
    let is_retry = was_tried && world.truth.rolled_back_to.contains(&run) && !world.truth.migrated.contains(&run);
    let done = if is_after { &world.truth.contracted } else { &world.truth.migrated };
    let latest = done.iter().filter(|(it, _)| it == app).map(|(_, number)| *number).max();
    promise!(
        world.truth.may_repeat || is_retry || latest < Some(number),
        "release {number} of {app} runs again, or after a newer one"
    );
    let is_old = |pod: &Value| has_migration(pod) && app_of(pod) == app && release(pod) < number && !is_gated(pod);
    promise!(!is_after || !pods.iter().any(|pod| is_old(pod)), "{} runs while an older Pod is left", name(job));
    Ok(())
}

/// Whether a Warning Event tells a gated Pod's owner what to do.
pub fn is_told_why(store: &Store, pod: &Value) -> bool {
    let is_for_it = |event: &Value| event["regarding"]["uid"] == pod["metadata"]["uid"] && event["type"] == "Warning";
    let is_possible = |event: &Value| match event["reason"].as_str() {
        Some("MigrationRemoved") => store.get("managedlifecycles", label(pod, "feature").unwrap()).is_none(),
        Some("MigrationFailed") => store.all("jobs").iter().any(|job| is_true(job, "Failed")),
        _ => false,
    };
    !is_deleted(pod) && store.all("own-events").iter().any(|event| is_for_it(event) && is_possible(event))
}

/// For a Deployment whose policy has a migration.
pub fn at_rest(world: &World, deployment: &Value) -> Result<(), String> {
    let (store, app, template) = (&world.store, name(deployment), &deployment["spec"]["template"]);
    let report = store.get("lifecyclereports", &format!("deployment-{app}")).unwrap_or_default();
    let status = ReleaseStatus::deserialize(&report["status"]).unwrap_or_default();
    promise!(
        status.workload_generation == deployment["metadata"]["generation"].as_i64(),
        "the conditions of {app} are old"
    );
    let bindings = count_bindings(store, template);
    promise!(bindings == 1, "{bindings} bindings of the guard take the Pods of {app}");
    let record = store.get("migrationrecords", name(&report)).unwrap_or_default();
    let entries = pod::items(&record["spec"]["migrations"]);
    promise!(entries.iter().all(|it| it["state"] != "Running"), "a record of {app} stays Running");
    promise!(entries == pod::items(&report["status"]["gates"]["migrations"]), "the two records of {app} differ");
    if is_true(&report, ReleaseStatus::ROLLED_OUT) {
        let guard = store.get("migrationguards", "migrations").unwrap_or_default().to_string();
        promise!(guard.contains(&status.template_hash.unwrap_or_default()), "the guard does not know what {app} runs");
        let has_contracted = world.truth.contracted.contains(&(app_of(template).to_owned(), release(template)));
        promise!(status.followers.is_none() || has_contracted, "the step after the rollout of {app} never runs");
    } else {
        let has_failed = store.all("jobs").iter().any(|job| is_true(job, "Failed"));
        promise!(has_failed, "the release of {app} never ends: {}", report["status"]["conditions"]);
    }
    Ok(())
}
