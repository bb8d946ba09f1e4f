//! `explain`: one screen that names the cause of a Pod's state, and the next step.

mod busy;
mod container;
mod diagnosis;
mod display;
mod effects;
mod ending;
mod eviction;
mod evidence;
mod log;
mod migration;
mod phase;
mod policies;
mod post_start;
mod scheduling;
mod slow_start;
#[cfg(test)]
mod tests;
mod waits;

use anstyle::Style;
use anyhow::{Result, bail};
use serde_json::Value;

pub use self::evidence::Evidence;
use self::{
    diagnosis::{Diagnosis, Health},
    log::MAX_ITEMS,
    scheduling::Node,
};
use super::{liveness, verdict::Verdict};
use crate::{
    args::{Explain, Scope},
    cluster::{
        self, Cluster, Filter, Policies, Reference, Visibility,
        resources::{NAMESPACES, NODES},
    },
    inventory::Inventory,
    manifest::{self, Kind, POD},
    observed::{self, Event, Observed, boost, text},
    terminal::{self, BOLD, CYAN, DIM, GREEN, Output, PLAIN, RED, YELLOW},
};

/// Keeps a single message from filling the screen.
const MAX_CHARACTERS: usize = 400;
const LABEL_WIDTH: usize = 10;

pub async fn run(args: &Explain, scope: &Scope, out: &mut Output) -> Result<Verdict> {
    let reference = Reference::parse(&args.pod)?;
    let cluster = Cluster::connect(scope).await?;
    let object = cluster.require(&reference).await?;
    let pods = cluster.pods_of(reference.kind, object.clone()).await?;
    let count = pods.len();
    let waiting: Vec<_> = pods.iter().filter(|pod| eviction::is_waiting(pod)).cloned().collect();
    let busy_pods = (count > 1).then(|| pods.iter().filter(|pod| busy::is_busy(pod)).count());
    let Some(pod) = pods.into_iter().max_by_key(problem_rank) else {
        return explain_no_pods(&cluster, reference.kind, &object, out).await;
    };
    let (events, node, current) =
        tokio::join!(cluster.events_of(&pod), node_of(&cluster, &pod), current_policies(&cluster));
    let mut observed = Observed::new(pod, &events?.unwrap_or_default(), observed::now());
    let (inventory, visibility) = current?;
    observed.learning = slow_start::learning(&observed, &inventory.matching(&observed.pod), &inventory.settings);
    waits::look_up(&cluster, &mut observed).await;

    let mut diagnosis = phase::diagnose(&observed, &node);
    let job_log = migration::add_job(&cluster, &observed, &mut diagnosis).await;
    let summary = policies::summary(&observed, &inventory, visibility);
    if let Some(stale) = summary.stale {
        diagnosis.add_staleness(stale);
    }
    let log = match &diagnosis.log {
        Some(log) => cluster.log_tail(observed.name(), &log.container, log.previous, log::READ_LINES.into()).await,
        None => job_log,
    };

    let workload = POD.workload(&observed.pod);
    let mut about = vec![format!("{} old", terminal::duration(observed.now - observed.created()))];
    about.extend(observed.pod["spec"]["nodeName"].as_str().map(|node| format!("on {node}")));
    about.extend((workload.kind != POD.name).then(|| format!("owned by {workload}")));
    about.extend((count > 1).then(|| format!("one of {count} Pods")));
    section(out, "Pod", PLAIN, &[format!("{}/{} ({})", observed.namespace(), observed.name(), about.join(", "))])?;
    print_diagnosis(out, &diagnosis, &log.unwrap_or_default())?;
    section(out, "Liveness", YELLOW, liveness::describe(&observed.pod, std::time::SystemTime::now()).as_slice())?;
    let eviction = eviction::describe(&cluster, &inventory, &observed.pod, &waiting, observed.now).await;
    section(out, "Eviction", if waiting.is_empty() { PLAIN } else { YELLOW }, &eviction)?;
    let hold = busy::hold(&cluster, &inventory, &observed).await;
    section(out, "Busy", PLAIN, &busy::describe(&observed, hold, busy_pods))?;
    section(out, "Release", PLAIN, &migration::describe_release(&cluster, &workload).await)?;
    section(out, "Boost", PLAIN, &boost::describe(&observed))?;
    section(out, "Policies", PLAIN, &summary.lines)?;
    section(out, "Findings", PLAIN, &summary.findings)?;
    print_next(out, &diagnosis)?;
    Ok(Verdict::Pass)
}

/// Ranks a workload's Pods: not ready, stopping, ready, ended; then by restarts; then by `busy`; then the newest.
fn problem_rank(pod: &Value) -> (u8, i64, u8, Option<i64>) {
    let created = observed::time(&pod["metadata"]["creationTimestamp"]);
    let status = observed::status_of(pod);
    // An old failure, such as an eviction or a Job's first try, says less than a live or a later Pod.
    if status.has_ended() {
        return (0, 0, 0, created);
    }
    let rank = match pod["metadata"]["deletionTimestamp"] {
        Value::Null if status.is_true("Ready") => 1,
        Value::Null => 3,
        _ => 2,
    };
    (
        rank,
        status.container_statuses.iter().map(|container| i64::from(container.restarts())).sum(),
        busy::rank(pod),
        created,
    )
}

async fn node_of(cluster: &Cluster, pod: &Value) -> Node {
    let Some(name) = pod["spec"]["nodeName"].as_str() else {
        // The scheduler no longer says which taint it means.
        if !observed::status_of(pod).condition_message("PodScheduled").contains("taint") {
            return Node::NotLoaded;
        }
        let mut taints = Vec::new();
        let collect = |node: Value| {
            taints.extend_from_slice(lifecycle_engine::k8s::pod::items(&node["spec"]["taints"]));
            Ok(())
        };
        return cluster.each(&NODES, None, &[], collect).await.map_or(Node::NotLoaded, |()| Node::Tainted(taints));
    };
    cluster.get(&NODES, None, name).await.map_or(Node::NotLoaded, |node| node.map_or(Node::Gone, Node::Found))
}

pub async fn current_policies(cluster: &Cluster) -> Result<(Inventory, Visibility)> {
    let Policies { set, mut visibility } = cluster.policies(Some(&cluster.namespace)).await?;
    let mut inventory = Inventory::new(&cluster.namespace);
    if set.depends_on_namespace_labels() {
        match cluster::unless_forbidden(cluster.get(&NAMESPACES, None, &cluster.namespace).await)?.flatten() {
            Some(namespace) => inventory.add(&namespace, None)?,
            None => visibility.cluster = false,
        }
    }
    inventory.policies = set;
    Ok((inventory, visibility))
}

/// If admission or a quota denies a workload's Pods, only the Events of its controller show the reason.
async fn explain_no_pods(cluster: &Cluster, kind: &Kind, object: &Value, out: &mut Output) -> Result<Verdict> {
    let name = manifest::name(object);
    let failures = cluster
        .list(&cluster::resources::EVENTS, Some(&cluster.namespace), &[Filter::Fields("reason=FailedCreate")])
        .await;
    let mut failures = cluster::unless_forbidden(failures)?.unwrap_or_default();
    failures.retain(|event| {
        let creator = &event["involvedObject"];
        let is_child = matches!((kind.name, text(&creator["kind"])), ("Deployment", "ReplicaSet") | ("CronJob", "Job"));
        creator["uid"] == object["metadata"]["uid"]
            || (is_child && text(&creator["name"]).rsplit_once('-').is_some_and(|(parent, _)| parent == name))
    });
    let Some(failure) = Event::sorted(&failures).pop().filter(|_| object["spec"]["replicas"] != 0) else {
        bail!("{}/{name} has no Pods", kind.name);
    };
    let diagnosis = Diagnosis::new(Health::Failing, "FailedCreate", "The workload's Pods cannot be created.")
        .detail(failure.message)
        .advise("Fix the error shown above. The controller keeps retrying.")
        .command(format!("kubectl lifecycle lint -n {} {}/{name}", cluster.namespace, kind.short));
    section(out, "Workload", PLAIN, &[format!("{}/{name} in {}, with no Pods", kind.name, cluster.namespace)])?;
    print_diagnosis(out, &diagnosis, "")?;
    print_next(out, &diagnosis)?;
    Ok(Verdict::Pass)
}

fn print_diagnosis(out: &mut Output, diagnosis: &Diagnosis, log: &str) -> Result<()> {
    let colour = match diagnosis.health {
        Health::Fine => GREEN,
        Health::Waiting => YELLOW,
        Health::Failing => RED,
    };
    section(out, "State", colour, &[&diagnosis.state])?;
    let causes: Vec<&String> = [&diagnosis.cause].into_iter().chain(&diagnosis.details).collect();
    section(out, "Cause", PLAIN, &causes)?;
    section(out, "Log", DIM, &if diagnosis.has_logged_error { log::error_and_end(log) } else { log::end(log) })
}

fn print_next(out: &mut Output, diagnosis: &Diagnosis) -> Result<()> {
    section(out, "Next", PLAIN, &diagnosis.advice)?;
    for (index, command) in diagnosis.commands.iter().enumerate() {
        // Never wrapped or cut, so that it can be pasted.
        let label = if index == 0 && diagnosis.advice.is_empty() { "Next" } else { "" };
        out.line(&[(BOLD, format!("{label:LABEL_WIDTH$}")), (CYAN, command.clone())])?;
    }
    Ok(())
}

fn section(out: &mut Output, mut label: &str, style: Style, items: &[impl AsRef<str>]) -> Result<()> {
    let more = items.len().checked_sub(MAX_ITEMS).filter(|more| *more > 0).map(|more| format!("and {more} more"));
    for item in items.iter().take(MAX_ITEMS).map(AsRef::as_ref).chain(more.as_deref()) {
        let mut shown: String = terminal::escape_controls(&item.trim_end().replace('\n', " ")).into_owned();
        if let Some((end, _)) = shown.char_indices().nth(MAX_CHARACTERS) {
            shown.replace_range(end.., "...");
        }
        for line in terminal::wrap(&shown, LABEL_WIDTH) {
            out.line(&[(BOLD, format!("{:LABEL_WIDTH$}", std::mem::take(&mut label))), (style, line)])?;
        }
    }
    Ok(())
}
