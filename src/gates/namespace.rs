//! One pass over a namespace: record what has finished, judge each gated Pod, release those that are free.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use futures::{StreamExt, stream};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Namespace, Service, ServiceSpec};
use kube::Api;
use lifecycle_engine::{
    api::{ClusterManagedLifecycle, Dependency, ManagedLifecycle},
    policy::{Matched, PolicyId, PolicySet, Target},
    workload::owner::is_object_name,
};

use super::{
    Gates, lock,
    migrations::Migrations,
    notice::Notice,
    outcomes::Outcomes,
    records::Records,
    release::{CONCURRENT_RELEASES, release},
    views::GatedPod,
    waits::{self, Fact},
};
use crate::shared::cache::Key;

pub async fn reconcile(gates: &Gates, namespace: &str) -> anyhow::Result<()> {
    let policies = gates.context.caches.policies();
    let mut pass = Pass {
        gates,
        namespace,
        policies: &policies,
        migrations: Migrations::new(gates, namespace, &policies),
        services: BTreeMap::new(),
        completed_jobs: None,
        confirmed: BTreeSet::new(),
    };
    // A failure holds only the Pod that it concerns; the first is returned at the end.
    let mut results =
        vec![Outcomes::new(gates, namespace).record_all().await, gates.record_awaited_jobs(namespace).await];
    // One owner's Pods at a time, so that none waits for all the others to be judged.
    for siblings in gates.pods.in_namespace(namespace).chunk_by(|(_, a), (_, b)| a.owner == b.owner) {
        let mut free = Vec::new();
        for (_, pod) in siblings {
            match pass.holds(pod).await {
                Ok(true) => {}
                Ok(false) => free.push(release_and_tell(gates, pod)),
                Err(error) => results.push(Err(error)),
            }
        }
        results.extend(stream::iter(free).buffer_unordered(CONCURRENT_RELEASES).collect::<Vec<_>>().await);
    }
    results.into_iter().collect()
}

async fn release_and_tell(gates: &Gates, pod: &GatedPod) -> anyhow::Result<()> {
    match release(&gates.context.client, pod).await {
        Ok(true) => {
            gates.context.metrics.gate_seconds.observe(age(pod).as_secs_f64());
            gates.tell(&pod.reference, &Notice::normal("Released", "Nothing is left to wait for.".to_owned()));
        }
        Ok(false) => {}
        Err(error) => {
            gates.tell(
                &pod.reference,
                &Notice::warning("ReleaseRefused", format!("The gate can't be removed: {error}")),
            );
            return Err(error.into());
        }
    }
    Ok(())
}

fn age(pod: &GatedPod) -> Duration {
    Timestamp::now().duration_since(pod.created).try_into().unwrap_or_default()
}

/// Remembers what it has asked the API server, so that a thousand replicas cost what one does.
struct Pass<'a> {
    gates: &'a Gates,
    namespace: &'a str,
    policies: &'a PolicySet,
    migrations: Migrations<'a>,
    services: BTreeMap<String, Option<ServiceSpec>>,
    completed_jobs: Option<BTreeSet<String>>,
    /// Policies of which the cache is known to be current.
    confirmed: BTreeSet<PolicyId>,
}

impl Pass<'_> {
    async fn holds(&mut self, pod: &GatedPod) -> anyhow::Result<bool> {
        let workload = pod.workload();
        let namespace_labels = self.gates.context.caches.namespace_labels(self.namespace);
        let target = Target {
            namespace: self.namespace,
            namespace_labels: &namespace_labels,
            labels: &pod.labels,
            kind: &workload.kind,
        };
        let matched = self.policies.matching(&target);
        if matched.stamp() != pod.stamp && !self.trusts_change(pod, &matched).await? {
            return Ok(true);
        }
        let policy = matched.merged();
        let mut holds = false;
        for (dependency, wait) in &policy.waits {
            let fact = match *dependency {
                Dependency::Service(name) => self.service_fact(name, pod).await?,
                Dependency::Job(name) => self.job_fact(name, pod).await?,
                Dependency::Network(_) => continue,
            };
            let judgement = waits::judge(wait, fact, age(pod));
            holds |= judgement.holds;
            judgement.notice.iter().for_each(|notice| self.gates.tell(&pod.reference, notice));
            judgement.timeout_in.iter().for_each(|delay| self.gates.schedule(self.namespace, *delay));
        }
        if holds || workload.kind != "Deployment" {
            return Ok(holds);
        }
        let obstacle = self.migrations.obstacle(pod, &policy).await?;
        Ok(obstacle.inspect(|notice| self.gates.tell(&pod.reference, notice)).is_some())
    }

    /// The Pod was gated under other policies than we see. Either they have changed since, or the replica that admitted
    /// it was ahead of our caches, and then releasing it would skip its migration.
    async fn trusts_change(&mut self, pod: &GatedPod, matched: &Matched) -> anyhow::Result<bool> {
        let (client, caches) = (&self.gates.context.client, &self.gates.context.caches);
        for (id, hash) in pod.stamp.entries() {
            // Whoever may edit the Pod can write its stamp.
            let could_apply = is_object_name(&id.name) && id.namespace.as_ref().is_none_or(|it| it == self.namespace);
            if !could_apply || matched.enforcing.iter().any(|policy| policy.id == id && policy.hash == hash) {
                continue;
            }
            let known = caches.stored_policy(&id);
            if let Some(Err(error)) = known.as_ref().map(|stored| &stored.policy) {
                let note = format!(
                    "The policy {id} can't be used: {error}. The Pod stays gated until it is mended or deleted."
                );
                self.gates.tell(&pod.reference, &Notice::warning("PolicyInvalid", note));
                return Ok(false);
            }
            if self.confirmed.contains(&id) {
                continue;
            }
            let live = if id.namespace.is_some() {
                let api = Api::<ManagedLifecycle>::namespaced(client.clone(), self.namespace);
                api.get_metadata_opt(&id.name).await?.map(|policy| policy.metadata)
            } else {
                let namespace = Api::<Namespace>::all(client.clone()).get_metadata(self.namespace).await?;
                let is_current = namespace.metadata.labels.as_ref() == Some(&caches.namespace_labels(self.namespace));
                anyhow::ensure!(is_current, "the cache of namespaces is behind");
                Api::<ClusterManagedLifecycle>::all(client.clone())
                    .get_metadata_opt(&id.name)
                    .await?
                    .map(|policy| policy.metadata)
            };
            let in_use = self.policies.get(&id).map(|policy| (&policy.spec, &policy.hash));
            let is_indexed =
                in_use == known.as_ref().and_then(|stored| stored.policy.as_ref().ok()).map(|it| (&it.spec, &it.hash));
            let version = known.map(|stored| (Some(stored.uid), Some(stored.generation)));
            anyhow::ensure!(
                is_indexed && version == live.map(|live| (live.uid, live.generation)),
                "the cache of policies is behind"
            );
            self.confirmed.insert(id);
        }
        Ok(true)
    }

    async fn service_fact(&mut self, name: &str, pod: &GatedPod) -> kube::Result<Fact> {
        let slices = self.gates.slices.in_namespace(self.namespace);
        let is_ready = slices.iter().any(|(_, endpoints)| endpoints.service == name && endpoints.ready);
        if !is_ready && !self.services.contains_key(name) {
            let service =
                Api::<Service>::namespaced(self.gates.context.client.clone(), self.namespace).get_opt(name).await?;
            self.services.insert(name.to_owned(), service.and_then(|service| service.spec));
        }
        Ok(waits::service_fact(name, self.services.get(name).and_then(Option::as_ref), is_ready, &pod.labels))
    }

    async fn job_fact(&mut self, name: &str, pod: &GatedPod) -> kube::Result<Fact> {
        if self.gates.jobs.get(self.namespace, name).is_none() && self.completed_jobs.is_none() {
            let reports = Records::new(&self.gates.context.client, self.namespace).list().await?;
            self.completed_jobs =
                Some(reports.into_iter().flat_map(|report| report.status.gates.completed_jobs).collect());
        }
        let key = Key::new(self.namespace, name);
        let in_reports = self.completed_jobs.as_ref().is_some_and(|jobs| jobs.contains(name));
        let remembered = lock(&self.gates.awaited).get(&key).copied().unwrap_or(in_reports);
        let is_own = pod.owner.as_ref().is_some_and(|owner| owner.kind == "Job" && owner.name == name);
        // The Job may have changed while the reports were read.
        let job = self.gates.jobs.get(self.namespace, name);
        let fact = waits::job_fact(name, job.as_ref().map(|job| &job.state), remembered, is_own);
        if fact == Fact::Met {
            self.gates.pass_on(key);
        }
        Ok(fact)
    }
}
