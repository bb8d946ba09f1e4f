//! `audit`: one page on how a fleet starts and stops, with no operator.

mod cause;
mod evidence;
mod html;
mod markdown;
mod options;
mod page;

use std::{collections::HashSet, io::Write};

use anyhow::{Result, bail};
use lifecycle_engine::k8s::workload;
use serde_json::Value;

use self::{
    evidence::{Budgets, EVENT_REASONS, Evidence},
    page::{Audited, Page, Problem},
};
use super::{
    lint::{live, row},
    verdict::Verdict,
};
use crate::{
    args::{Audit, AuditFormat, Scope},
    cluster::{
        self, Cluster, Filter, block_on,
        resources::{EVENTS, NODES, PODS, REPORTS},
    },
    input::{self, Source, Unreadable},
    inventory::Inventory,
    manifest::Kind,
    terminal::{self, Output},
};

pub fn run(args: &Audit, scope: &Scope, out: &mut Output) -> Result<Verdict> {
    let (page, unreadable) = if args.files.paths.is_empty() {
        (block_on(of_cluster(args, scope))?, Unreadable::default())
    } else {
        of_files(args, scope)?
    };
    match args.output {
        AuditFormat::Html => writeln!(out, "{}", html::page(&page).into_string())?,
        AuditFormat::Markdown => markdown::write(&page, out)?,
        AuditFormat::Json => writeln!(out, "{}", terminal::json(&page)?)?,
    }
    unreadable.into_result().map(|()| Verdict::Pass)
}

/// The files may be a dump of a cluster, with Pods, Events and reports.
fn of_files(args: &Audit, scope: &Scope) -> Result<(Page, Unreadable)> {
    let (mut evidence, mut pods) = (Evidence::default(), Vec::new());
    let default_namespace = scope.namespace.as_deref().unwrap_or("default");
    let namespace = |object: &Value| object["metadata"]["namespace"].as_str().unwrap_or(default_namespace).to_owned();
    let mut owned = Vec::new();
    let (mut inventory, unreadable) = Inventory::from_objects(&args.files, default_namespace, |accept| {
        input::read(&args.files, |object, source| {
            match object["kind"].as_str() {
                Some("Event") => evidence.add_event(object),
                Some("LifecycleReport") => evidence.add_report(namespace(&object), object),
                kind => {
                    pods.extend((kind == Some("Pod") && object["status"].is_object()).then(|| object.to_string()));
                    if Kind::of(&object).is_none() || workload::controller(&object).is_none() {
                        return accept(object, source);
                    }
                    owned.push((object.to_string(), source));
                }
            }
            Ok(())
        })
    });
    add_unless_owner_is_there(&mut inventory, owned)?;
    for pod in pods {
        let pod: Value = serde_json::from_str(&pod)?;
        evidence.add_pod(namespace(&pod), pod);
    }
    let workloads = audit(&inventory, evidence)?;
    if workloads.is_empty() {
        unreadable.into_result()?;
        bail!("found no workload to audit");
    }
    // An error may quote the value that is wrong.
    let place =
        |line: String| line.split(": ").next().unwrap_or_default().trim_start_matches("cannot read ").to_owned();
    let mut not_read: Vec<_> = unreadable.lines().map(|line| format!("{}, which has an error", place(line))).collect();
    not_read.extend(inventory.has_unrendered.then(|| "Helm charts and the like, which must be rendered first".into()));
    Ok((Page::new("Manifests".to_owned(), workloads, not_read, Vec::new()), unreadable))
}

/// A ReplicaSet or a Pod stands for its workload only if nothing else does.
fn add_unless_owner_is_there(inventory: &mut Inventory, owned: Vec<(String, Source)>) -> Result<()> {
    if owned.is_empty() {
        return Ok(());
    }
    let all = inventory.entries.iter().filter_map(|entry| entry.pods.as_ref());
    let mut known: HashSet<_> = all.map(|pods| (pods.namespace.clone(), pods.workload.clone())).collect();
    for (text, source) in owned {
        let object: Value = serde_json::from_str(&text)?;
        let workload = Kind::of(&object).filter(|_| object["spec"]["replicas"] != 0).map(|kind| kind.workload(&object));
        if workload.is_some_and(|workload| known.insert((inventory.namespace_of(&object), workload))) {
            inventory.add(&object, Some(source))?;
        }
    }
    inventory.link();
    Ok(())
}

async fn of_cluster(args: &Audit, scope: &Scope) -> Result<Page> {
    let cluster = Cluster::connect(scope).await?;
    let namespace = (!args.all_namespaces).then_some(cluster.namespace.as_str());
    let inventory = live::read(&cluster, &[], args.all_namespaces).await?;
    let workloads = audit(&inventory, gather(&cluster, &inventory, namespace).await?)?;

    let mut options = Vec::new();
    if options::image_volume(inventory.minor_version, None).is_some() {
        let mut all_do = true;
        let note = |node: Value| {
            all_do &= options::mounts_images(&node);
            Ok(())
        };
        let listed = cluster::unless_forbidden(cluster.each(&NODES, None, &[], note).await)?;
        options.extend(options::image_volume(inventory.minor_version, listed.map(|()| all_do)));
    }
    let is_for_all = inventory.policies.iter().any(|it| it.id.namespace.is_none() && !it.selects_namespaces());
    options.extend(options::narrowing(&workloads, is_for_all).filter(|_| args.all_namespaces));

    let not_read = cluster.forbidden().into_iter().map(|it| format!("`{it}`, for lack of permission")).collect();
    let version = inventory.minor_version.map(|minor| format!(", Kubernetes 1.{minor}")).unwrap_or_default();
    let part = namespace.map_or_else(|| "All namespaces".to_owned(), |name| format!("The namespace {name}"));
    Ok(Page::new(format!("{part} at {}{version}", cluster.server.trim_end_matches('/')), workloads, not_read, options))
}

async fn gather(cluster: &Cluster, inventory: &Inventory, namespace: Option<&str>) -> Result<Evidence> {
    let mut evidence = Evidence::default();
    let mut each = async |resource, filters: &[Filter], add: &dyn Fn(&mut Evidence, String, Value)| {
        let add = |object: Value| {
            add(&mut evidence, inventory.namespace_of(&object), object);
            Ok(())
        };
        match cluster.each(resource, namespace, filters, add).await {
            // Without the operator there are no reports.
            Err(error) if cluster::code(&error) == Some(404) => Ok(()),
            listed => cluster::unless_forbidden(listed).map(drop),
        }
    };
    for reason in EVENT_REASONS {
        each(&EVENTS, &[Filter::Fields(&format!("reason={reason}"))], &|all, _, event| all.add_event(event)).await?;
    }
    each(&PODS, &[], &Evidence::add_pod).await?;
    each(&REPORTS, &[], &Evidence::add_report).await?;
    Ok(evidence)
}

fn audit(inventory: &Inventory, mut evidence: Evidence) -> Result<Vec<Audited>> {
    let all = inventory.entries.iter().filter_map(|entry| entry.pods.as_ref());
    evidence.place_events(all.map(|pods| (pods.namespace.as_str(), &pods.workload)));
    let mut workloads = Vec::new();
    inventory.map(
        |entry, evaluated| {
            Ok(evaluated.map(|(pods, evaluated)| {
                let workload = row::workload(entry, pods, &evaluated.object);
                let audited = Audited {
                    namespace: pods.namespace.clone(),
                    kind: workload.kind,
                    name: workload.name,
                    place: entry.source.as_ref().map(Source::start),
                    replicas: pods.replicas,
                    policies: evaluated.decision.matched.all().map(|policy| policy.id.to_string()).collect(),
                    problems: row::rows_of(entry, pods, &evaluated, &[]).into_iter().map(Problem::of).collect(),
                    start: None,
                    stop: None,
                };
                (
                    audited,
                    pods.workload.clone(),
                    Budgets::of(evaluated.decision.mutated.as_ref().unwrap_or(&evaluated.pod)),
                )
            }))
        },
        |found| {
            if let Some((mut audited, workload, budgets)) = found {
                evidence.add_to(&mut audited, workload, budgets);
                workloads.push(audited);
            }
            Ok(())
        },
    )?;
    Ok(workloads)
}
