//! `rerun`: asks the operator to run a failed or recorded step of a workload's current revision again.

use std::time::{Duration, Instant};

use anyhow::{Context as _, Result, bail, ensure};
use lifecycle_engine::{
    api::{
        record::MigrationState,
        report::{ReleaseStatus, StepStatus},
    },
    base::names,
    k8s::{pod::items, workload::Workload},
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::verdict::Verdict;
use crate::{
    args::{Rerun, Scope},
    cluster::{Cluster, Reference, resources::REPORTS},
    terminal::{self, Output, PLAIN},
};

const POLL: Duration = Duration::from_millis(200);
/// Longer than a change of leader takes.
const PATIENCE: Duration = Duration::from_secs(30);

pub async fn run(args: &Rerun, scope: &Scope, out: &mut Output) -> Result<Verdict> {
    let reference = Reference::parse_rolling(&args.workload)?;
    let cluster = Cluster::connect_to_write(scope).await?;
    let (mut workload, mut release) = current_release(&cluster, &reference).await?;
    if let Some(source) = release.follows.clone() {
        terminal::note(&format!("{workload} follows the migrations of {source}"));
        (workload, release) = current_release(&cluster, &Reference::parse_rolling(&[source])?).await?;
    }
    let steps = choose(release.steps.as_deref().unwrap_or_default(), args.step.as_deref(), &workload)?;
    let listed = steps.iter().map(|step| step.name.as_str()).collect::<Vec<_>>().join(", then ");
    let plan = format!(
        "In the namespace {} at {}, rerun will run {listed} again for {workload}.",
        cluster.namespace, cluster.server
    );
    let effect =
        if steps.iter().any(|it| it.after_rollout.is_none()) { "New Pods wait until it has succeeded. " } else { "" };
    terminal::confirm(&[plan], effect, args.yes)?;

    let hash = release.template_hash.as_deref().unwrap_or_default();
    let requests: Vec<_> = steps.iter().map(|step| step.rerun_request(hash)).collect();
    let patch = json!({"metadata": {"annotations": {names::RERUN: requests.join(",")}}});
    cluster.patch(&REPORTS, &workload.report_name(), &patch, false).await?;
    let began = Instant::now();
    loop {
        let now = release_in(&read(&cluster, &workload).await?);
        ensure!(now.template_hash == release.template_hash, "{workload} has changed to another revision meanwhile");
        let started =
            now.steps.iter().flatten().filter(|it| steps.iter().any(|old| old.name == it.name && old.job != it.job));
        if started.clone().count() == steps.len() {
            for StepStatus { name, job, .. } in started {
                out.line(&[(PLAIN, format!("{name} runs again as the Job {}.", job.as_deref().unwrap_or_default()))])?;
            }
            let (namespace, workload) = (&cluster.namespace, workload.to_string().to_lowercase());
            out.line(&[(PLAIN, format!("To follow it, run: kubectl lifecycle wait -n {namespace} {workload}"))])?;
            return Ok(Verdict::Pass);
        }
        ensure!(
            began.elapsed() < PATIENCE,
            "the operator has not answered; the request is saved, and the step runs when the operator is back"
        );
        tokio::time::sleep(POLL).await;
    }
}

/// The status of the workload's report.
async fn read(cluster: &Cluster, workload: &Workload) -> Result<Value> {
    let report = cluster.get(&REPORTS, Some(&cluster.namespace), &workload.report_name()).await?;
    Ok(report.unwrap_or_default()["status"].take())
}

fn release_in(status: &Value) -> ReleaseStatus {
    ReleaseStatus::deserialize(status).unwrap_or_default()
}

/// A failure is recorded, and its Event tells the user to run this command, a moment before the steps show it.
fn steps_are_behind(status: &Value) -> bool {
    let mut failed = items(&status["gates"]["migrations"]).iter().filter(|it| it["state"] == "Failed");
    let running = || items(&status["steps"]).iter().filter(|it| it["state"] == "Running");
    failed.any(|record| running().any(|step| step["job"] == record["job"]))
}

async fn current_release(cluster: &Cluster, reference: &Reference) -> Result<(Workload, ReleaseStatus)> {
    let (workload, began) = (Workload::new(reference.kind.name, &reference.name), Instant::now());
    loop {
        let generation = cluster.require(reference).await?["metadata"]["generation"].as_i64();
        let status = read(cluster, &workload).await?;
        let release = release_in(&status);
        ensure!(
            release.conditions.is_some(),
            "the report of {workload} shows no migration, and no step after the rollout"
        );
        if release.workload_generation.is_none_or(|reported| Some(reported) == generation) && !steps_are_behind(&status)
        {
            return Ok((workload, release));
        }
        ensure!(
            began.elapsed() < PATIENCE,
            "the operator has not reported on the latest change of {workload}; check that the operator is running"
        );
        tokio::time::sleep(POLL).await;
    }
}

/// By default the step that has failed, or else every migration. A step after the rollout may delete data, so one that
/// has succeeded must be named.
fn choose<'a>(steps: &'a [StepStatus], named: Option<&str>, workload: &Workload) -> Result<Vec<&'a StepStatus>> {
    let known = || steps.iter().map(|step| step.name.as_str()).collect::<Vec<_>>().join(", ");
    let failed = steps.iter().find(|step| step.state == Some(MigrationState::Failed));
    let chosen: Vec<_> = match (named, failed) {
        _ if steps.is_empty() => bail!("no step of {workload} runs as a Job"),
        (Some(name), _) => {
            let step = steps.iter().find(|step| step.name == name);
            vec![step.with_context(|| format!("{workload} has no step {name:?}; its steps are {}", known()))?]
        }
        (None, Some(failed)) => vec![failed],
        (None, None) => steps.iter().filter(|step| step.after_rollout.is_none()).collect(),
    };
    ensure!(
        !chosen.is_empty(),
        "no step of {workload} has failed; to run one again, pass --step with one of {}",
        known()
    );
    match chosen.iter().find_map(|step| {
        Some((&step.name, step.state.filter(|it| matches!(it, MigrationState::Running | MigrationState::Blocked))?))
    }) {
        Some((name, state)) => {
            bail!("{name} has not ended: it is {}; `kubectl lifecycle wait` shows more", state.as_label())
        }
        None => Ok(chosen),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn steps_are_behind_only_while_they_show_the_failed_job_as_running() {
        let with = |job| {
            let gates = json!({"migrations": [{"job": "first", "state": "Failed"}]});
            steps_are_behind(&json!({"gates": gates, "steps": [{"job": job, "state": "Running"}]}))
        };
        assert_eq!(["first", "second"].map(with), [true, false]);
    }

    #[test]
    fn the_default_is_the_failed_step_or_else_every_migration() {
        for (states, named, expected) in [
            (["Succeeded", "Succeeded", "Succeeded"], None, "a b"),
            (["Succeeded", "Failed", "null"], None, "b"),
            (["Succeeded", "Succeeded", "Failed"], None, "after"),
            (["Succeeded", "Succeeded", "Succeeded"], Some("after"), "after"),
            (["Succeeded", "Running", "null"], None, "b has not ended"),
            (["Succeeded", "Failed", "null"], Some("c"), "Deployment/web has no step \"c\"; its steps are a, b, after"),
        ] {
            let [a, b, after] = states;
            let text = format!(
                "[{{name: a, state: {a}}}, {{name: b, state: {b}}}, {{name: after, afterRollout: true, state: {after}}}]"
            );
            let steps: Vec<StepStatus> = serde_saphyr::from_str(&text).unwrap();
            let chosen = choose(&steps, named, &Workload::new("Deployment", "web"));
            let names =
                |chosen: Vec<&StepStatus>| chosen.iter().map(|it| it.name.as_str()).collect::<Vec<_>>().join(" ");
            let found = chosen.map_or_else(|error| error.to_string(), names);
            assert_eq!(found.split(':').next(), Some(expected), "{text}");
        }
    }
}
