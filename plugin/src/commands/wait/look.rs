//! Reads what the cluster shows of a release at one moment.

use anyhow::Result;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::Selector;
use lifecycle_engine::{
    api::report::ReleaseStatus,
    base::names,
    k8s::{
        pod,
        workload::{self, Workload},
    },
};
use serde::Deserialize;
use serde_json::Value;

use crate::{
    cluster::{
        self, Cluster, Filter, Reference, Visibility,
        resources::{PODS, REPLICA_SETS, REPORTS},
    },
    inventory::Inventory,
    manifest::{self, Kind},
};

const ROLLOUT_NUMBER: &str = "deployment.kubernetes.io/revision";

#[derive(Default)]
pub struct Look {
    pub own: Rolling,
    pub followers: Vec<Rolling>,
    /// `None` unless a policy gives the workload a migration, or a step after the rollout.
    pub release: Option<ReleaseStatus>,
}

/// A workload, and the Pods of its current revision.
#[derive(Default)]
pub struct Rolling {
    pub kind: &'static str,
    pub object: Value,
    pub new_pods: Vec<Value>,
}

impl Look {
    pub async fn take(cluster: &Cluster, reference: &Reference, policies: &(Inventory, Visibility)) -> Result<Self> {
        let Reference { kind, name } = reference;
        let own = Rolling::read(cluster, kind, cluster.require(reference).await?).await?;
        let matched = policies.0.matching(&kind.pod(&own.object, &cluster.namespace));
        let is_expected = matched.enforcing.iter().any(|policy| policy.needs_jobs());
        let may_be_hidden = !policies.1.namespaced || !policies.1.cluster;
        if !is_expected && !may_be_hidden {
            return Ok(Self { own, ..Self::default() });
        }
        let report =
            cluster.get(&REPORTS, Some(&cluster.namespace), &Workload::new(kind.name, name).report_name()).await;
        let report = if is_expected { report? } else { cluster::unless_forbidden(report)?.flatten() };
        let release = report.as_ref().and_then(|it| ReleaseStatus::deserialize(&it["status"]).ok()).unwrap_or_default();
        let was_gated = own.new_pods.iter().any(|it| pod::annotation(it, names::AWAITS).is_some());
        // A workload gets its report with its first Pod.
        let has_no_pods = own.object["spec"]["replicas"] == 0 || own.object["status"]["desiredNumberScheduled"] == 0;
        let has_release =
            release.conditions.is_some() || was_gated || (is_expected && !(has_no_pods && report.is_none()));

        let mut followers = Vec::new();
        for Reference { kind, name } in
            release.followers.iter().flatten().filter_map(|it| Reference::parse_rolling(std::slice::from_ref(it)).ok())
        {
            if let Some(object) = cluster.get(&kind.resource(), Some(&cluster.namespace), &name).await? {
                followers.push(Rolling::read(cluster, kind, object).await?);
            }
        }
        Ok(Self { own, followers, release: has_release.then_some(release) })
    }
}

impl Rolling {
    async fn read(cluster: &Cluster, kind: &Kind, object: Value) -> Result<Self> {
        // An Argo Rollout that refers to a Deployment may have its selector only in its status.
        let selector =
            LabelSelector::deserialize(&object["spec"]["selector"]).ok().and_then(|it| Selector::try_from(it).ok());
        let selector = selector
            .map_or_else(|| object["status"]["selector"].as_str().unwrap_or_default().to_owned(), |it| it.to_string());
        let (namespace, filter) = (Some(cluster.namespace.as_str()), [Filter::Labels(&selector)]);
        let is_own =
            |it: &Value| workload::controller(it).is_some_and(|owner| owner["uid"] == object["metadata"]["uid"]);
        let text = |value: &Value| value.as_str().map(str::to_owned);
        let (label, value) = match kind.name {
            "Deployment" => {
                let sets = cluster.list(&REPLICA_SETS, namespace, &filter).await?;
                let number = pod::annotation(&object, ROLLOUT_NUMBER);
                let wanted = sets.iter().find(|it| is_own(it) && pod::annotation(it, ROLLOUT_NUMBER) == number);
                (names::TEMPLATE_HASH, wanted.and_then(|it| text(&it["metadata"]["labels"][names::TEMPLATE_HASH])))
            }
            "StatefulSet" => ("controller-revision-hash", text(&object["status"]["updateRevision"])),
            "DaemonSet" => {
                let generation = pod::annotation(&object, "deprecated.daemonset.template.generation");
                ("pod-template-generation", generation.map(str::to_owned))
            }
            _ => ("rollouts-pod-template-hash", text(&object["status"]["currentPodHash"])),
        };
        let mut new_pods = Vec::new();
        if let Some(value) = value {
            let own = Workload::new(kind.name, manifest::name(&object));
            let selector = [selector.as_str(), &format!("{label}={value}")].join(",");
            new_pods = cluster.list(&PODS, namespace, &[Filter::Labels(selector.trim_start_matches(','))]).await?;
            new_pods.retain(|it| manifest::POD.workload(it) == own && it["metadata"]["deletionTimestamp"].is_null());
        }
        Ok(Self { kind: kind.name, object, new_pods })
    }
}
