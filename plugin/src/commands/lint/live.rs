//! The cluster's workloads, policies and Services, for `lint` without `-f`.

use std::collections::HashSet;

use anyhow::Result;
use lifecycle_engine::k8s::{pod, workload};
use serde_json::Value;

use crate::{
    args::{Lint, Scope},
    cluster::{
        self, Cluster, Reference,
        resources::{NAMESPACES, NETWORK_POLICIES, PODS, SERVICES},
    },
    inventory::{Extent, Inventory},
    manifest::{KINDS, Kind, POD},
};

pub async fn inventory(args: &Lint, scope: &Scope) -> Result<Inventory> {
    read(&Cluster::connect(scope).await?, &args.workloads, args.all_namespaces).await
}

/// With no `workloads` named, it reads them all.
pub async fn read(cluster: &Cluster, workloads: &[String], all_namespaces: bool) -> Result<Inventory> {
    let namespace = (!all_namespaces).then_some(cluster.namespace.as_str());
    let mut inventory = Inventory::new(&cluster.namespace);

    for reference in Reference::parse_all(workloads)? {
        inventory.add(&as_submitted(cluster.require(&reference).await?), None)?;
    }
    let (mut seen, mut listed) = (HashSet::new(), Vec::new());
    for kind in KINDS.iter().filter(|_| workloads.is_empty()) {
        let add = |object: Value| {
            if kind.name == POD.name {
                inventory.add_unchecked(kind, &object);
            }
            let identity = (object["metadata"]["namespace"].to_string(), kind.workload(&object));
            if is_checked_directly(&object, &listed) && seen.insert(identity) {
                inventory.add(&as_submitted(object), None)
            } else {
                Ok(())
            }
        };
        match cluster.each(&kind.resource(), namespace, &[], add).await {
            Ok(()) => listed.push(kind.name),
            // With no kind readable, an empty result would look like a cluster with no findings.
            Err(error) if kind.name == POD.name && listed.is_empty() => return Err(error),
            refused => drop(cluster::unless_forbidden(refused)?),
        }
    }
    let services = cluster.each(&SERVICES, namespace, &[], |service| inventory.add(&service, None)).await;
    inventory.services.is_complete = cluster::unless_forbidden(services)?.is_some();
    cluster::unless_forbidden(
        cluster.each(&cluster::resources::BUDGETS, namespace, &[], |it| inventory.add(&it, None)).await,
    )?;
    cluster::unless_forbidden(cluster.each(&NETWORK_POLICIES, namespace, &[], |it| inventory.add(&it, None)).await)?;
    inventory.extent = match namespace {
        _ if !workloads.is_empty() => add_unnamed(cluster, &mut inventory).await?,
        _ if listed.len() < KINDS.len() => Extent::Incomplete,
        Some(_) => Extent::Namespace,
        None => Extent::Cluster,
    };
    let policies = cluster.policies(namespace).await?;
    if policies.set.depends_on_namespace_labels() {
        let namespaces = match namespace {
            Some(name) => cluster.get(&NAMESPACES, None, name).await.map(Vec::from_iter),
            None => cluster.list(&NAMESPACES, None, &[]).await,
        };
        let namespaces = cluster::unless_forbidden(namespaces)?;
        if namespaces.is_none() {
            inventory.extent = Extent::Incomplete;
        }
        for namespace in namespaces.unwrap_or_default() {
            inventory.add(&namespace, None)?;
        }
    }
    if policies.set.iter().any(|policy| policy.replaces_first()) {
        inventory.settings.evictions = cluster.has_eviction_webhook().await;
        cluster::unless_forbidden(
            cluster.each(&cluster::resources::CLAIMS, namespace, &[], |it| inventory.add(&it, None)).await,
        )?;
    }
    inventory.policies = policies.set;
    inventory.minor_version = cluster.minor_version().await;
    inventory.link();
    Ok(inventory)
}

/// Workloads that were not named may back the same Services, and have the containers that a policy names.
async fn add_unnamed(cluster: &Cluster, inventory: &mut Inventory) -> Result<Extent> {
    let namespace = Some(cluster.namespace.as_str());
    let add_pod = |pod: Value| {
        inventory.services.link(&cluster.namespace, &pod::labels(&pod), &POD.workload(&pod));
        inventory.add_unchecked(&POD, &pod);
        Ok(())
    };
    let mut is_complete = cluster::unless_forbidden(cluster.each(&PODS, namespace, &[], add_pod).await)?.is_some();
    // These are often without Pods for a while.
    for kind in ["Deployment", "StatefulSet", "CronJob"].into_iter().filter_map(Kind::named) {
        let add = |object: Value| {
            inventory.add_unchecked(kind, &object);
            Ok(())
        };
        is_complete = is_complete && cluster.each(&kind.resource(), namespace, &[], add).await.is_ok();
    }
    Ok(if is_complete { Extent::NamedWorkloads } else { Extent::Incomplete })
}

/// A Pod with a node can't be gated, but a live one most likely got its node from the scheduler, after admission.
fn as_submitted(mut object: Value) -> Value {
    if let Some(spec) = object["spec"].as_object_mut() {
        spec.shift_remove("nodeName");
    }
    object
}

/// An object that a listed kind owns is checked through its owner. With any other controller, it is checked directly.
fn is_checked_directly(object: &Value, listed: &[&str]) -> bool {
    let is_idle = object["kind"] == "ReplicaSet" && object["spec"]["replicas"] == 0;
    let is_listed = |owner| Kind::of(owner).is_some_and(|kind| listed.contains(&kind.name));
    workload::controller(object).is_none_or(|owner| !is_listed(owner) && !is_idle)
}
