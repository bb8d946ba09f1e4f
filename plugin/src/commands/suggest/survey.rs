//! Goes through an inventory, and advises on each workload.

use std::collections::{BTreeSet, HashMap};

use anyhow::Result;
use lifecycle_engine::{
    admission::{self, Decision},
    api::{Rule, report::ReportStatus},
    k8s::{pod, workload::Workload},
    policy::{Policy, PolicyId, PolicySet},
    rules::{self, Finding},
};
use serde_json::{Value, json};

use super::{
    advice::{self, UnfixedFinding},
    facts::{Update, WorkloadFacts},
    group::{Content, Need},
    selector::IndexedWorkload,
    settings::Settings,
};
use crate::{
    input::Source,
    inventory::{Entry, Evaluated, Inventory, Pods},
    runtimes::Runtime,
};

/// By namespace and name.
pub type Reports = HashMap<(String, String), ReportStatus>;

/// What is suggested for one workload, and what remains.
pub struct Surveyed {
    pub workload: Workload,
    /// Its file and line, or its namespace.
    pub place: String,
    pub names_namespace: bool,
    pub need: Need,
    /// Policies never change its Pods.
    pub is_left_alone: bool,
    pub findings: Vec<Finding>,
    pub left: Vec<UnfixedFinding>,
    pub notes: BTreeSet<&'static str>,
    /// `--runtime` names the program of one of its containers.
    pub uses_flag: bool,
}

pub struct Survey<'a> {
    pub inventory: &'a Inventory,
    pub reports: &'a Reports,
    pub runtime: Option<&'static Runtime>,
    pub with_relay: bool,
    /// Empty for all. The others are read too, so that no selector matches them.
    pub wanted: &'a [Workload],
}

impl Survey<'_> {
    pub fn run(&self) -> Result<(Vec<IndexedWorkload>, Vec<Surveyed>)> {
        let mut all = (Vec::new(), Vec::new());
        self.inventory.map(
            |entry, evaluated| Ok(evaluated.map(|(pods, it)| (member(pods, &it.object), self.one(entry, pods, &it)))),
            |surveyed| {
                all.extend(surveyed);
                Ok(())
            },
        )?;
        Ok(all)
    }

    fn one(&self, entry: &Entry, pods: &Pods, evaluated: &Evaluated) -> Surveyed {
        let Evaluated { object, pod, decision, .. } = evaluated;
        let mut surveyed = Surveyed {
            workload: pods.workload.clone(),
            place: entry.source.as_ref().map_or_else(|| pods.namespace.clone(), Source::start),
            names_namespace: object["metadata"]["namespace"].is_string(),
            need: Need {
                containers: pod::all_containers(pod).map(|it| pod::name(it).to_owned()).collect(),
                ..Need::default()
            },
            is_left_alone: self.inventory.policies.leaves_alone(&pods.namespace) || PolicySet::is_skipped(&pods.labels),
            findings: Vec::new(),
            left: Vec::new(),
            notes: BTreeSet::new(),
            uses_flag: false,
        };
        if !self.wanted.is_empty() && !self.wanted.contains(&pods.workload) {
            return surveyed;
        }
        let services = self.inventory.services.selecting(&pods.namespace, &pods.labels);
        let mut ignored = admission::ignored(pod, &decision.matched);
        ignored.extend(rules::ignored_by_annotation(object));
        let facts = WorkloadFacts {
            pod: &pod::relay::without(decision.mutated.as_ref().unwrap_or(pod)),
            kind: &pods.workload.kind,
            findings: &decision.findings,
            services: &services,
            update: Update::of(&pods.workload.kind, &object["spec"]),
            ignores_drain_delay: ignored.contains(&Rule::NoDrainDelay),
            report: self.reports.get(&(pods.namespace.clone(), pods.workload.report_name())),
            runtime: self.runtime,
            wants_relay: self.with_relay,
            has_relay: decision.matched.merged().has_relays(),
        };
        let priority = decision.matched.enforcing.iter().map(|policy| policy.spec.priority.saturating_sub(1)).min();
        let advice =
            advice::advise(&facts, decision, |settings| self.decide(entry, pods, decision, settings, priority));
        (surveyed.need.content, surveyed.need.by_name) =
            (Content { settings: advice.general, priority }, advice.by_name);
        (surveyed.findings, surveyed.left, surveyed.notes) = (decision.findings.clone(), advice.left, advice.notes);
        surveyed.uses_flag = facts.named_by_flag().is_some();
        surveyed
    }

    /// The decision with one more policy.
    fn decide(
        &self,
        entry: &Entry,
        pods: &Pods,
        now: &Decision,
        settings: &Settings,
        priority: Option<i32>,
    ) -> Option<Decision> {
        let mut spec = settings.spec();
        spec["selector"] = json!({});
        spec["priority"] = priority.unwrap_or(0).into();
        // No policy can have this name.
        let id = PolicyId { namespace: Some(pods.namespace.clone()), name: "(suggested)".to_owned() };
        let mut policies = PolicySet::new(lifecycle_engine::base::names::OPERATOR_NAMESPACE);
        policies.webhook_scope = self.inventory.policies.webhook_scope.clone();
        policies.extend(now.matched.enforcing.iter().cloned());
        policies.insert(Policy::read(id, spec).ok().filter(Policy::is_understood)?);
        self.inventory.evaluate_with(&policies, entry, pods).ok().map(|it| it.decision)
    }
}

fn member(pods: &Pods, object: &Value) -> IndexedWorkload {
    let selector = &object["spec"]["selector"];
    let own = selector.get("matchLabels").unwrap_or(selector).as_object();
    IndexedWorkload {
        namespace: pods.namespace.clone(),
        kind: pods.workload.kind.clone(),
        labels: pods.labels.clone(),
        own_keys: own.into_iter().flat_map(|labels| labels.keys().cloned()).collect(),
    }
}
