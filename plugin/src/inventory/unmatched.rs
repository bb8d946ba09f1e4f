//! The parts of policies that fit none of the workloads, for the rule `policy-matches-nothing`.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use anyhow::Result;
use lifecycle_engine::{
    api::Rule,
    k8s::{pod, workload::Workload},
    policy::{KnownLabels, Matched, Policy, PolicyId, Selection, Target},
};
use serde_json::Value;

use super::{
    entry::{Entry, Pods},
    evaluate::Evaluated,
    objects::{Extent, Inventory, UncheckedWorkload},
};
use crate::{manifest::Kind, parallel, terminal};

pub struct Unmatched {
    pub policy: Arc<Policy>,
    pub rule: Rule,
    /// The file and line, for a policy from a file.
    pub place: Option<(Arc<str>, usize)>,
    pub message: String,
    /// False if the input has no workload, as when only the policies are being validated.
    pub is_finding: bool,
}

impl Unmatched {
    /// For a policy from a file.
    pub fn warning(&self) -> Option<String> {
        self.place.as_ref().map(|(file, line)| format!("{file}:{line}: {}", self.message))
    }
}

/// What the selected Pods of each policy have.
#[derive(Default)]
pub(super) struct Selections(HashMap<PolicyId, Selection>);

/// One workload's part in that.
pub(super) struct WorkloadSelection {
    policies: Vec<PolicyId>,
    selection: Selection,
}

impl WorkloadSelection {
    fn new<'a>(
        matched: &Matched,
        namespace: &str,
        workload: &Workload,
        containers: impl Iterator<Item = &'a str>,
    ) -> Self {
        let mut selection = Selection::default();
        selection.add_pod(namespace, containers);
        selection.add_workload(workload);
        selection.add_steps_of(matched);
        Self { policies: matched.all().map(|policy| policy.id.clone()).collect(), selection }
    }

    pub fn of(pods: &Pods, Evaluated { pod, decision, .. }: &Evaluated) -> Self {
        let containers = pod::all_containers(decision.mutated.as_ref().unwrap_or(pod)).map(pod::name);
        let mut used = Self::new(&decision.matched, &pods.namespace, &pods.workload, containers);
        // A cluster policy also denies the Pods that ask to be skipped.
        used.policies.extend(decision.denials.iter().filter_map(|denial| denial.policy().cloned()));
        used
    }
}

impl Selections {
    pub fn add(&mut self, WorkloadSelection { policies, selection }: WorkloadSelection) {
        for policy in policies {
            self.0.entry(policy).or_default().merge(&selection);
        }
    }
}

impl Inventory {
    /// [`Self::map_and_find_unmatched`], with a warning for each thing that it finds in a file.
    pub fn map<R: Send>(
        &self,
        work: impl Fn(&Entry, Option<(&Pods, Evaluated)>) -> Result<R> + Sync,
        accept: impl FnMut(R) -> Result<()>,
    ) -> Result<()> {
        for warning in self.map_and_find_unmatched(work, accept)?.iter().filter_map(Unmatched::warning) {
            terminal::warn(&warning);
        }
        Ok(())
    }

    /// Gives `work` each object, with the decision on it if it is a workload, and `accept` the results in order.
    /// Returns the parts of policies that fit nothing.
    pub fn map_and_find_unmatched<R: Send>(
        &self,
        work: impl Fn(&Entry, Option<(&Pods, Evaluated)>) -> Result<R> + Sync,
        mut accept: impl FnMut(R) -> Result<()>,
    ) -> Result<Vec<Unmatched>> {
        let work = |entry: &Entry| -> Result<_> {
            let evaluated =
                entry.pods.as_ref().map(|pods| self.evaluate_with(&self.policies, entry, pods)).transpose()?;
            let evaluated = entry.pods.as_ref().zip(evaluated);
            Ok((
                evaluated.as_ref().map(|(pods, evaluated)| WorkloadSelection::of(pods, evaluated)),
                work(entry, evaluated)?,
            ))
        };
        let mut selections = Selections::default();
        parallel::map(&self.entries, work, |done| {
            let (used, result) = done?;
            if let Some(used) = used {
                selections.add(used);
            }
            accept(result)
        })?;
        Ok(self.unmatched(selections))
    }

    /// A live Pod also has the containers that other webhooks inject.
    pub fn add_unchecked(&mut self, kind: &Kind, object: &Value) {
        let key = (self.namespace_of(object), kind.workload(object));
        let new = || UncheckedWorkload { labels: kind.pod_labels(object), containers: BTreeSet::new() };
        let names = pod::all_containers(kind.template(object)).map(|container| pod::name(container).to_owned());
        self.unchecked.entry(key).or_insert_with(new).containers.extend(names);
    }

    pub(super) fn unmatched(&self, mut selections: Selections) -> Vec<Unmatched> {
        let is_judged = |policy: &&Arc<Policy>| match self.extent {
            Extent::Files | Extent::Cluster => true,
            Extent::Namespace => policy.id.namespace.is_some(),
            Extent::NamedWorkloads => policy.id.namespace.is_some() && selections.0.contains_key(&policy.id),
            Extent::Incomplete => false,
        };
        let judged: Vec<_> = self.policies.iter().filter(is_judged).collect();
        for ((namespace, workload), UncheckedWorkload { labels, containers }) in &self.unchecked {
            let namespace_labels = &self.namespace_labels(namespace);
            let matched =
                self.policies.for_new_pod(&Target { namespace, namespace_labels, labels, kind: &workload.kind });
            selections.add(WorkloadSelection::new(
                &matched,
                namespace,
                workload,
                containers.iter().map(String::as_str),
            ));
        }
        let found = judged.into_iter().flat_map(|policy| self.unmatched_in(policy, selections.0.get(&policy.id)));
        found.filter(|it| !it.policy.ignores(it.rule)).collect()
    }

    fn unmatched_in(&self, policy: &Arc<Policy>, selection: Option<&Selection>) -> Vec<Unmatched> {
        let at = |pointer: &str, what: String| Unmatched {
            policy: policy.clone(),
            rule: Rule::PolicyMatchesNothing,
            place: self
                .written
                .get(&policy.id)
                .map(|(object, source)| (source.file.clone(), source.line(object, pointer))),
            message: format!("the policy {} {what}", policy.id),
            is_finding: true,
        };
        let Some(selection) = selection else {
            let is_finding = self.extent != Extent::Files || self.workloads().next().is_some();
            let why = if is_finding { self.why_no_pods(policy) } else { "the input has no workload".to_owned() };
            return vec![Unmatched { is_finding, ..at("", format!("matches no Pods: {why}")) }];
        };
        let settings = &self.settings;
        let injected = [&settings.mesh_proxies, &settings.mesh_redirects, &settings.mesh_validators];
        let may_be_injected =
            |name: &str| self.extent == Extent::Files && injected.into_iter().flatten().any(|it| it == name);
        let unmatched = policy.unmatched(selection, |namespace| self.services.names(namespace));
        unmatched
            .filter(|it| !may_be_injected(it.name))
            .map(|it| Unmatched { rule: it.rule(), ..at(&it.pointer(), it.to_string()) })
            .collect()
    }

    fn workloads(&self) -> impl Iterator<Item = &Pods> {
        self.entries.iter().filter_map(|entry| entry.pods.as_ref())
    }

    fn why_no_pods(&self, policy: &Policy) -> String {
        let own = policy.id.namespace.as_ref();
        let reachable = || self.workloads().filter(|pods| own.is_none_or(|own| *own == pods.namespace));
        let mut labels = KnownLabels::default();
        reachable().for_each(|pods| labels.add(pods.labels.clone()));
        let is_from_files = self.extent == Extent::Files;
        match (own, policy.unmatched_label(&labels)) {
            (Some(own), _) if is_from_files && reachable().next().is_none() => format!(
                "no workload is in its namespace; use -n {own} to put workloads that do not set a namespace there"
            ),
            (_, Some(hint)) => hint,
            _ if is_from_files && policy.selects_namespaces() => {
                "check its selectors, and pass the namespace's labels with --namespace-labels".to_owned()
            }
            _ => {
                let kinds: BTreeSet<_> = reachable().map(|pods| pods.workload.kind.as_str()).collect();
                match policy.spec.kinds {
                    Some(_) => format!(
                        "check its selector and its kinds field; the Pods here belong to {}",
                        Vec::from_iter(kinds).join(", ")
                    ),
                    None => "check that its selector matches the labels of the Pod templates".to_owned(),
                }
            }
        }
    }
}
