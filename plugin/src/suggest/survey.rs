//! Goes through an inventory, and advises on each workload.

use std::collections::HashMap;

use anyhow::Result;
use lifecycle_engine::{
    admission::Decision,
    api::report::ReportStatus,
    pod::{self, items},
    policy::{Policy, PolicyId, PolicySet},
    rules::Finding,
    workload::Workload,
};
use serde_json::{Value, json};

use super::{
    advice,
    case::{self, Case},
    group::{Content, Need},
    runtimes::Runtime,
    selector::Member,
    settings::Settings,
};
use crate::{
    input::Source,
    inventory::{Entry, Evaluated, Inventory, Pods},
    manifest,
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
    pub left: Vec<Finding>,
    pub notes: Vec<&'static str>,
}

pub struct Survey<'a> {
    pub inventory: &'a Inventory,
    pub reports: &'a Reports,
    pub runtime: Option<&'static Runtime>,
    /// Empty for all. The others are read too, so that no selector matches them.
    pub wanted: &'a [Workload],
}

impl Survey<'_> {
    pub fn run(&self) -> Result<(Vec<Member>, Vec<Surveyed>)> {
        let ports = self.target_ports()?;
        let mut all = (Vec::new(), Vec::new());
        self.inventory.map(
            |entry, evaluated| {
                Ok(evaluated.map(|(pods, it)| (member(pods, &it.object), self.one(entry, pods, &it, &ports))))
            },
            |surveyed| {
                all.extend(surveyed);
                Ok(())
            },
        )?;
        Ok(all)
    }

    /// The ports to which each Service sends clients.
    fn target_ports(&self) -> Result<HashMap<(String, String), Vec<Value>>> {
        let mut all = HashMap::new();
        for entry in self.inventory.entries.iter().filter(|entry| entry.pods.is_none()) {
            let service = entry.object()?;
            if service["kind"] == "Service" && service["apiVersion"] == "v1" {
                let ports = items(&service["spec"]["ports"]).iter().filter(|port| case::is_client_port(port));
                let ports =
                    ports.map(|port| port.get("targetPort").filter(|it| !it.is_null()).unwrap_or(&port["port"]));
                let key = (self.inventory.namespace_of(&service), manifest::name(&service).to_owned());
                all.insert(key, ports.cloned().collect());
            }
        }
        Ok(all)
    }

    fn one(
        &self,
        entry: &Entry,
        pods: &Pods,
        evaluated: &Evaluated,
        ports: &HashMap<(String, String), Vec<Value>>,
    ) -> Surveyed {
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
            notes: Vec::new(),
        };
        if !self.wanted.is_empty() && !self.wanted.contains(&pods.workload) {
            return surveyed;
        }
        let services = self.inventory.services.selecting(&pods.namespace, &pods.labels);
        let serving = services.iter().filter(|service| !service.only_monitors);
        let case = Case {
            pod: decision.mutated.as_ref().unwrap_or(pod),
            kind: &pods.workload.kind,
            findings: &decision.findings,
            services: &services,
            target_ports: serving
                .filter_map(|it| ports.get(&(pods.namespace.clone(), it.name.clone())))
                .flatten()
                .collect(),
            report: self.reports.get(&(pods.namespace.clone(), pods.workload.report_name())),
            runtime: self.runtime,
        };
        let priority = decision.matched.enforcing.iter().map(|policy| policy.spec.priority.saturating_sub(1)).min();
        let advice = advice::advise(&case, decision, |settings| self.decide(entry, pods, decision, settings, priority));
        (surveyed.need.content, surveyed.need.by_name) =
            (Content { settings: advice.general, priority }, advice.by_name);
        (surveyed.findings, surveyed.left, surveyed.notes) = (decision.findings.clone(), advice.left, advice.notes);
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
        let mut policies = PolicySet::new(crate::inventory::OPERATOR_NAMESPACE);
        policies.webhook_scope = self.inventory.policies.webhook_scope.clone();
        policies.extend(now.matched.enforcing.iter().cloned());
        policies.insert(Policy::read(id, spec).ok().filter(Policy::is_understood)?);
        self.inventory.evaluate_with(&policies, entry, pods).ok().map(|it| it.decision)
    }
}

fn member(pods: &Pods, object: &Value) -> Member {
    let selector = &object["spec"]["selector"];
    let own = selector.get("matchLabels").unwrap_or(selector).as_object();
    Member {
        namespace: pods.namespace.clone(),
        kind: pods.workload.kind.clone(),
        labels: pods.labels.clone(),
        own_keys: own.into_iter().flat_map(|labels| labels.keys().cloned()).collect(),
    }
}
