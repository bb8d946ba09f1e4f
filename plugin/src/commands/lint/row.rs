//! One finding, as `lint` prints it.

use lifecycle_engine::{
    admission::Denial,
    api::{Rule, Severity},
    k8s::{pod, workload::Workload},
    rules::Finding,
};
use serde::Serialize;
use serde_json::Value;

use crate::inventory::{Entry, Evaluated, Pods, Unmatched};

/// One element of `-o json`.
#[derive(Serialize)]
pub struct Row {
    pub rule: Rule,
    pub severity: Severity,
    pub kind: String,
    pub name: String,
    pub container: Option<String>,
    pub file: Option<String>,
    pub line: Option<usize>,
    pub message: String,
    #[serde(skip)]
    pub namespace: String,
    /// The path in its container, such as `lifecycle/preStop`.
    #[serde(skip)]
    pub field: String,
}

impl Row {
    pub fn subject(&self) -> String {
        let container = self.container.as_ref().map(|name| format!(", container {name}")).unwrap_or_default();
        format!("{}/{}{container}", self.kind, self.name)
    }

    /// `FILE:LINE`, or the namespace of an object from the cluster.
    pub fn place(&self) -> String {
        self.file
            .as_ref()
            .zip(self.line)
            .map_or_else(|| self.namespace.clone(), |(file, line)| format!("{file}:{line}"))
    }
}

/// As its findings name it.
pub fn workload(entry: &Entry, pods: &Pods, object: &Value) -> Workload {
    if entry.source.is_some() { pods.as_written(object) } else { pods.workload.clone() }
}

pub fn rows_of(entry: &Entry, pods: &Pods, evaluated: &Evaluated, ignored: &[Rule]) -> Vec<Row> {
    let Evaluated { object, decision, .. } = evaluated;
    let denied = decision.denials.iter().filter_map(|denial| match denial {
        Denial::Rule { policy, finding } => Some((finding, policy)),
        Denial::Missing(_) | Denial::NotUnderstood(_) => None,
    });
    // A denial is shown even if its rule is ignored, and as an error, because the Pod will be rejected.
    let mut findings: Vec<(&Finding, _)> = denied.map(|(finding, policy)| (finding, Some(policy))).collect();
    findings.sort_by_key(|(finding, _)| (finding.rule, &finding.pointer));
    findings.dedup_by_key(|(finding, _)| *finding);
    let denied: Vec<Rule> = findings.iter().map(|(finding, _)| finding.rule).collect();
    let others = decision.findings.iter().filter(|it| !ignored.contains(&it.rule) && !denied.contains(&it.rule));
    findings.extend(others.map(|finding| (finding, None)));

    let workload = workload(entry, pods, object);
    let mut rows: Vec<Row> = findings
        .into_iter()
        .map(|(finding, denier)| Row {
            rule: finding.rule,
            severity: denier.map_or(finding.rule.severity(), |_| Severity::Error),
            kind: workload.kind.clone(),
            name: workload.name.clone(),
            container: finding.container.clone(),
            file: entry.source.as_ref().map(|source| source.file.to_string()),
            line: entry.source.as_ref().map(|source| {
                source.line(object, &format!("{}{}", pods.kind.template, written_at(finding, &evaluated.pod)))
            }),
            message: denier.map_or_else(
                || finding.message.clone(),
                |policy| format!("{} (the policy {policy} denies such Pods)", finding.message),
            ),
            namespace: pods.namespace.clone(),
            field: finding.pointer.splitn(5, '/').nth(4).unwrap_or_default().to_owned(),
        })
        .collect();
    rows.sort_by_key(|row| row.line);
    rows
}

pub fn policy_row(Unmatched { policy, rule, place, message, .. }: &Unmatched) -> Row {
    let rule = *rule;
    Row {
        rule,
        severity: if policy.denies(rule) { Severity::Error } else { rule.severity() },
        kind: if policy.id.namespace.is_some() { "ManagedLifecycle" } else { "ClusterManagedLifecycle" }.to_owned(),
        name: policy.id.name.clone(),
        container: None,
        file: place.as_ref().map(|(file, _)| file.to_string()),
        line: place.as_ref().map(|(_, line)| *line),
        message: message.clone(),
        namespace: policy.id.namespace.clone().unwrap_or_else(|| "(cluster)".to_owned()),
        field: String::new(),
    }
}

/// The finding's place in the Pod as written: policies add and move containers.
fn written_at(finding: &Finding, written: &Value) -> String {
    let Some(name) = &finding.container else { return finding.pointer.clone() };
    let field = finding.pointer.splitn(5, '/').nth(4).unwrap_or_default();
    let place = ["containers", "initContainers"].into_iter().find_map(|list| {
        let index = pod::items(&written["spec"][list]).iter().position(|container| pod::name(container) == name)?;
        Some(format!("/spec/{list}/{index}/{field}"))
    });
    place.unwrap_or_else(|| "/spec".to_owned())
}
