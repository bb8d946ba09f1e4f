//! Collects the state of a namespace: first from the caches, then from the API server what the decision asks for.
//! Nothing here writes.

use std::collections::{BTreeMap, BTreeSet};

use futures::{StreamExt, stream};
use lifecycle_engine::{
    api::guard,
    policy::{Policy, PolicyId},
};

use super::{
    decide::{Decision, decide},
    objects::GatedPod,
    read::Reader,
    state::{Jobs, NamespaceState},
    view::{Gates, Memory},
};
use crate::{
    cluster::{
        Key,
        views::{reads_endpoints, reads_jobs},
    },
    runtime::{clock, recovery::lock},
};

/// In each pass. With more, one namespace's passes would fill the API server's queue and delay the others.
pub const CONCURRENT_REQUESTS: usize = 4;

impl Gates {
    /// A query that fails leaves only the Pods that depend on it undecided. Its error is returned beside the decision.
    pub(super) async fn gather_and_decide(&self, mut state: NamespaceState) -> (Decision, Vec<anyhow::Error>) {
        let namespace = &state.name.clone();
        let reader = Reader { context: &self.context, namespace };
        let (mut asked, mut errors) = (BTreeSet::new(), Vec::new());
        loop {
            // Read in each round, since a Job may have come while the records were read.
            state.jobs = self.cached_jobs(namespace);
            let decision = decide(&state, clock::now());
            let queries: Vec<_> = decision.queries().filter(|query| asked.insert((*query).clone())).cloned().collect();
            if queries.is_empty() {
                return (decision, errors);
            }
            let reads = stream::iter(queries).map(|query| reader.read(query));
            for answer in reads.buffer_unordered(CONCURRENT_REQUESTS).collect::<Vec<_>>().await {
                match answer {
                    Ok(answer) => state.live.extend(answer),
                    Err(error) => errors.push(error),
                }
            }
        }
    }

    /// `None` while a watch that the namespace's policies need has not read its list.
    pub(super) fn cached_state(&self, namespace: &str) -> Option<NamespaceState> {
        lock(&self.memory).bursts.remove(namespace);
        let (caches, policies) = (&self.context.caches, self.context.caches.policies());
        let lacks = |is_synced: bool, reads: fn(&Policy) -> bool| {
            !is_synced && policies.reaching(namespace).any(|it| reads(it))
        };
        if !self.pods.is_synced()
            || lacks(self.jobs.is_synced(), reads_jobs)
            || lacks(self.slices.is_synced(), reads_endpoints)
        {
            return None;
        }
        let pods: Vec<_> = self.pods.in_namespace(namespace).into_iter().map(|(_, pod)| pod).collect();
        let with_jobs: Vec<_> = policies.reaching(namespace).filter(|it| it.needs_jobs()).cloned().collect();
        let stamped = pods.iter().flat_map(|pod| pod.stamp.entries()).map(|(id, _)| id);
        let ids: BTreeSet<_> = stamped.chain(with_jobs.iter().map(|policy| policy.id.clone())).collect();
        let memory = &mut *lock(&self.memory);
        let workloads = memory.workloads.get_mut(namespace).map(|known| {
            // A pass that fails leaves them in `surveying`, for the next one.
            known.surveying.append(&mut known.changed);
            (known.rosters.clone(), known.inherited.clone(), known.surveying.clone())
        });
        let (rosters, inherited, surveys) = workloads.unwrap_or_default();
        Some(NamespaceState {
            name: namespace.to_owned(),
            labels: caches.namespace_labels(namespace),
            exists: caches.namespaces.get("", namespace).is_some(),
            settings: self.context.settings.clone(),
            environment: caches.environment(namespace),
            leading_since: self.leading_since,
            stored_policies: ids.into_iter().filter_map(|id| Some((id.clone(), caches.stored_policy(&id)?))).collect(),
            containers_elsewhere: with_jobs
                .iter()
                .flat_map(|it| memory.containers_elsewhere(namespace, it, &pods))
                .collect(),
            has_all_rosters: memory.has_all_rosters,
            guard: self.guards.is_synced().then(|| self.guards.get(namespace, guard::NAME).unwrap_or_default()),
            services: if with_jobs.is_empty() { Vec::new() } else { caches.services(namespace) },
            endpoints: self.slices.in_namespace(namespace).into_iter().map(|(_, endpoints)| endpoints).collect(),
            policies,
            pods,
            rosters,
            inherited,
            surveys,
            ..NamespaceState::default()
        })
    }

    /// A success is put in `unrecorded` before its Job leaves the table. So in this order, one of the two shows it.
    fn cached_jobs(&self, namespace: &str) -> Jobs {
        let existing = self.jobs.in_namespace(namespace).into_iter().collect();
        let memory = lock(&self.memory);
        Jobs {
            existing,
            ran_to_end: by_name(&memory.pod_ends, namespace).into_iter().map(|(uid, (end, _))| (uid, end)).collect(),
            unrecorded: by_name(&memory.unrecorded, namespace),
            awaited: by_name(&memory.awaited, namespace),
        }
    }
}

impl Memory {
    /// The containers that a cluster policy copies steps from, that a Pod here lacks and a Pod in another namespace has.
    fn containers_elsewhere(&self, namespace: &str, policy: &Policy, gated: &[GatedPod]) -> Vec<(PolicyId, String)> {
        let here = || self.workloads.get(namespace).into_iter().flat_map(|it| it.rosters.values());
        let is_missing = |name: &&String| {
            gated.iter().any(|pod| !pod.containers.contains(name)) || here().any(|roster| !roster.has_container(name))
        };
        let others =
            || self.workloads.iter().filter(|(it, _)| *it != namespace).flat_map(|(_, it)| it.rosters.values());
        let is_elsewhere = |name: &&String| others().any(|it| it.has_policy(&policy.id) && it.has_container(name));
        let names = policy.migrations().chain(&policy.after).filter_map(|step| step.from.as_ref());
        let names = names.filter(|_| policy.id.namespace.is_none()).filter(is_missing).filter(is_elsewhere);
        names.map(|name| (policy.id.clone(), name.clone())).collect()
    }
}

fn by_name<V: Clone>(map: &BTreeMap<Key, V>, namespace: &str) -> BTreeMap<String, V> {
    map.range(Key::new(namespace, "")..)
        .take_while(|(key, _)| key.namespace == namespace)
        .map(|(key, it)| (key.name.clone(), it.clone()))
        .collect()
}
