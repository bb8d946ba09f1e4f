//! The names in a policy that fit nothing. A name need only fit one of the selected Pods, so this can't be told from
//! a single Pod at admission.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use super::{
    loaded::{self, Policy},
    set::Matched,
};
use crate::{
    api::{Init, Rule},
    base::text::most_similar,
    k8s::{pod::Labels, workload::Workload},
};

/// What the Pods that a policy selects have, all taken together.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    containers: BTreeSet<String>,
    /// Of all their policies. A stale Pod lacks these, and a migration is never in the Pod.
    steps: BTreeSet<String>,
    namespaces: BTreeSet<String>,
    /// As `KIND/NAME`.
    workloads: BTreeSet<String>,
}

impl Selection {
    pub fn add_pod<'a>(&mut self, namespace: &str, containers: impl IntoIterator<Item = &'a str>) {
        insert_all(&mut self.namespaces, [namespace]);
        insert_all(&mut self.containers, containers);
    }

    pub fn add_workload(&mut self, workload: &Workload) {
        if !["Pod", "Job", "CronJob"].contains(&workload.kind.as_str()) {
            self.workloads.insert(workload.to_string());
        }
    }

    pub fn add_steps_of(&mut self, matched: &Matched) {
        let inits = matched.all().filter_map(|policy| policy.spec.init.as_ref());
        insert_all(&mut self.steps, inits.flat_map(|init| init.steps.iter().flatten()).map(|step| step.name.as_str()));
    }

    pub fn merge(&mut self, other: &Self) {
        insert_all(&mut self.containers, other.containers.iter().map(String::as_str));
        insert_all(&mut self.steps, other.steps.iter().map(String::as_str));
        insert_all(&mut self.namespaces, other.namespaces.iter().map(String::as_str));
        insert_all(&mut self.workloads, other.workloads.iter().map(String::as_str));
    }
}

/// Most names are there already, and are then not copied.
fn insert_all<'a>(set: &mut BTreeSet<String>, names: impl IntoIterator<Item = &'a str>) {
    for name in names {
        if !set.contains(name) {
            set.insert(name.to_owned());
        }
    }
}

/// Its text follows "the policy".
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unmatched<'a> {
    pub name: &'a str,
    place: Place,
    similar: Option<String>,
}

/// Each has the index in its list.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Place {
    Container(usize),
    Sidecar(usize),
    From(StepAt),
    Release(StepAt),
    Order(usize),
    Service(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct StepAt {
    list: &'static str,
    at: usize,
    is_job: bool,
}

impl Unmatched<'_> {
    pub fn rule(&self) -> Rule {
        match self.place {
            Place::From(StepAt { is_job: true, .. }) => Rule::MigrationCannotRun,
            _ => Rule::PolicyMatchesNothing,
        }
    }

    /// A JSON pointer into the policy.
    pub fn pointer(&self) -> String {
        match self.place {
            Place::Container(at) => format!("/spec/containers/{at}/name"),
            Place::Sidecar(at) => format!("/spec/init/sidecars/{at}/name"),
            Place::From(StepAt { list, at, .. }) => format!("/spec/{list}/{at}/from"),
            Place::Release(StepAt { list, at, .. }) => format!("/spec/{list}/{at}/release/deployment"),
            Place::Order(at) => format!("/spec/init/order/{at}"),
            Place::Service(at) => format!("/spec/init/waitFor/{at}/service"),
        }
    }
}

impl fmt::Display for Unmatched<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = self.name;
        match self.place {
            Place::Container(_) | Place::Sidecar(_) => {
                write!(f, "names the container {name}, which none of its Pods has")
            }
            Place::From(StepAt { is_job: true, .. }) => {
                write!(f, "copies a Job from the container {name}, which none of its Pods has")
            }
            Place::From(_) => write!(f, "copies an init step from the container {name}, which none of its Pods has"),
            Place::Release(_) => write!(f, "takes its release from the workload {name}, but selects no Pod of it"),
            Place::Order(_) => {
                write!(f, "lists {name} in init.order, but none of its Pods has such a container or step")
            }
            Place::Service(_) => write!(f, "waits for the Service {name}, which is not in the namespace of its Pods"),
        }?;
        self.similar.iter().try_for_each(|similar| write!(f, "; the most similar name is {similar}"))
    }
}

impl Policy {
    /// `services` gives the names of a namespace's Services, or `None` if they are not known.
    pub fn unmatched<'a>(
        &'a self,
        selection: &'a Selection,
        services: impl Fn(&str) -> Option<Vec<String>> + 'a,
    ) -> impl Iterator<Item = Unmatched<'a>> {
        static NO_INIT: Init = Init { wait_for: None, steps: None, sidecars: None, order: None };
        let (init, Selection { containers, steps, namespaces, workloads }) =
            (self.spec.init.as_ref().unwrap_or(&NO_INIT), selection);

        let entries = self.spec.containers.iter().flatten().enumerate();
        let entries = entries.filter(|(_, entry)| !containers.iter().any(|name| loaded::names_container(entry, name)));
        let entries = entries.filter_map(|(at, entry)| Some((Place::Container(at), entry.name.as_ref()?)));
        let sidecars = init.sidecars.iter().flatten().enumerate().map(|(at, it)| (Place::Sidecar(at), &it.name));
        let all_steps = || {
            let before = init.steps.iter().flatten().enumerate().map(|(at, step)| ("init/steps", at, step));
            let after = self.after.iter().enumerate().map(|(at, step)| ("rollout/after", at, step));
            before.chain(after).map(|(list, at, step)| (StepAt { list, at, is_job: step.is_migration() }, step))
        };
        let sources = all_steps().filter_map(|(at, step)| Some((Place::From(at), step.from.as_ref()?)));
        let order = init.order.iter().flatten().enumerate().map(|(at, name)| (Place::Order(at), name));
        let order = order.filter(|(_, name)| *name != "waitFor" && !steps.contains(*name));
        let others = sidecars.chain(sources).chain(order).filter(|(_, name)| !containers.contains(*name));
        let in_pods = entries.chain(others).map(|(place, name)| {
            let is_order = matches!(place, Place::Order(_));
            let also = steps.iter().map(String::as_str).chain(["waitFor"]).filter(|_| is_order);
            let similar = most_similar(name, also.chain(containers.iter().map(String::as_str)));
            Unmatched { name, place, similar: similar.map(str::to_owned) }
        });

        let awaited = init.wait_for.iter().flatten().enumerate().filter_map(move |(at, wait)| {
            let name = &wait.service.as_ref()?.name;
            let mut others = Vec::new();
            for namespace in namespaces {
                others.extend(services(namespace).filter(|names| !names.contains(name))?);
            }
            let similar = most_similar(name, others.iter().map(String::as_str)).map(str::to_owned);
            Some(Unmatched { name, place: Place::Service(at), similar })
        });
        let is_inherited = |release| self.migrations().any(|step| step.release.as_ref() == Some(release));
        let releases = all_steps().filter_map(move |(at, step)| {
            let release = step.release.as_ref().filter(|it| at.list == "init/steps" || !is_inherited(it))?;
            let source = release.source();
            // The Pods of an unknown owner of ReplicaSets show only their ReplicaSet.
            let may_be_it = |known: &String| *known == source.to_string() || known.starts_with("ReplicaSet/");
            let similar = most_similar(&source.to_string(), workloads.iter().map(String::as_str)).map(str::to_owned);
            let unmatched = Unmatched { name: &release.deployment, place: Place::Release(at), similar };
            (!workloads.iter().any(may_be_it)).then_some(unmatched)
        });
        in_pods.chain(awaited).chain(releases)
    }

    /// The first of the selector's labels that no Pod has, with the most similar one that some Pod has.
    pub fn unmatched_label(&self, known: &KnownLabels) -> Option<String> {
        self.spec.selector.match_labels.iter().flatten().find_map(|(key, value)| {
            let value = &value.0;
            let has_value = |(_, values): &(&String, &BTreeSet<String>)| values.contains(value);
            let similar = match known.0.get(key) {
                Some(values) if values.contains(value) => return None,
                Some(values) => most_similar(value, values.iter().map(String::as_str)).map(|it| format!("{key}={it}")),
                None => most_similar(key, known.0.iter().filter(has_value).map(|(key, _)| key.as_str()))
                    .map(|it| format!("{it}={value}")),
            };
            let hint = similar.map(|label| format!("; the most similar label is {label}")).unwrap_or_default();
            Some(format!("no Pod has the label {key}={value}{hint}"))
        })
    }

    /// Whether its own `rules.ignore` lists the rule.
    pub fn ignores(&self, rule: Rule) -> bool {
        self.spec.rules.iter().flat_map(|rules| rules.ignore.iter().flatten()).any(|it| *it == rule)
    }

    /// Whether its own `rules.deny` lists the rule.
    pub fn denies(&self, rule: Rule) -> bool {
        self.spec.rules.iter().flat_map(|rules| rules.deny.iter().flatten()).any(|it| *it == rule)
    }
}

/// The values that some Pods have for each label.
#[derive(Debug, Default)]
pub struct KnownLabels(BTreeMap<String, BTreeSet<String>>);

impl KnownLabels {
    pub fn add(&mut self, labels: Labels) {
        for (key, value) in labels {
            self.0.entry(key).or_default().insert(value);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{policy, yaml};

    fn unmatched(spec: &str, services: Option<&[&str]>) -> Vec<String> {
        let policy = std::sync::Arc::new(policy("shop/p", yaml(spec)));
        let mut selection = Selection::default();
        selection.add_pod("shop", ["web", "proxy"]);
        selection.add_pod("shop", ["worker"]);
        selection.add_steps_of(&Matched { enforcing: vec![policy.clone()], auditing: Vec::new() });
        let services = |_: &str| services.map(|names| names.iter().map(ToString::to_string).collect());
        let found = policy.unmatched(&selection, services);
        found.map(|it| format!("{} {}", it.pointer(), it.similar.unwrap_or_default())).collect()
    }

    #[test]
    fn a_name_need_only_fit_one_selected_pod() {
        let spec = "{containers: [{}, name: worker, name: 'w*'], init: {sidecars: [name: proxy], \
                    steps: [{name: migrate, from: web}], order: [proxy, waitFor, migrate], waitFor: [service: {name: db}]}}";
        assert_eq!(unmatched(spec, Some(&["db"])), [""; 0]);
    }

    #[test]
    fn each_misspelt_name_gets_the_most_similar_one() {
        let spec = "{containers: [name: wbe, name: 'wrk*'], init: {sidecars: [name: porxy], \
                    steps: [{name: migrate, from: wrker}], order: [migrat, waitfor], waitFor: [service: {name: bd}]}}";
        let expected = [
            "/spec/containers/0/name web",
            "/spec/containers/1/name web",
            "/spec/init/sidecars/0/name proxy",
            "/spec/init/steps/0/from worker",
            "/spec/init/order/0 migrate",
            "/spec/init/order/1 waitFor",
            "/spec/init/waitFor/0/service db",
        ];
        assert_eq!(unmatched(spec, Some(&["cache", "db"])), expected);
        assert_eq!(unmatched(spec, None), expected[..6]);
    }

    #[test]
    fn a_selector_is_told_which_label_no_pod_has() {
        let mut known = KnownLabels::default();
        known.add([("app".into(), "web".into()), ("tier".into(), "front".into())].into());
        let hint = |labels| policy("p", yaml(&format!("selector: {{matchLabels: {labels}}}"))).unmatched_label(&known);
        for labels in ["{app: wbe}", "{ap: web, tier: front}"] {
            assert!(hint(labels).unwrap().ends_with("the most similar label is app=web"), "{labels}");
        }
        assert_eq!(hint("{app: web}"), None);
    }
}
