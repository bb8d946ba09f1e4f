//! `lint`: the rules, on files or on the cluster's workloads.

pub mod live;
mod row;
mod sarif;

use std::{cmp::Reverse, collections::BTreeMap, io::Write};

use anyhow::{Result, bail};
use lifecycle_engine::{
    admission::Denial,
    api::{Rule, Severity},
    k8s::pod,
    rules::Finding,
};
use serde_json::Value;

use self::row::Row;
use super::verdict::Verdict;
use crate::{
    args::{Lint, LintFormat, Scope},
    cluster::block_on,
    input::Source,
    inventory::{Entry, Evaluated, Inventory, Pods, Unmatched},
    terminal::{self, BOLD, CYAN, DIM, Output, PLAIN, RED, YELLOW},
};

pub fn run(args: &Lint, scope: &Scope, out: &mut Output) -> Result<Verdict> {
    if args.files.paths.is_empty() {
        return check(&block_on(live::inventory(args, scope))?, args, out);
    }
    let (inventory, unreadable) = Inventory::from_readable_files(&args.files, scope);
    // "No findings" would mislead where nothing could be read.
    let verdict =
        if inventory.is_empty() && !unreadable.is_empty() { Verdict::Fail } else { check(&inventory, args, out)? };
    unreadable.into_result()?;
    // A pipeline must not pass on workloads that were never seen.
    let has_workload = inventory.entries.iter().any(|entry| entry.pods.is_some());
    if inventory.has_unrendered && !has_workload && args.fail_on.includes(Severity::Error) {
        bail!("found no workload to check; render the input first, as the warnings above say");
    }
    Ok(verdict)
}

fn check(inventory: &Inventory, args: &Lint, out: &mut Output) -> Result<Verdict> {
    let workloads = inventory.entries.iter().filter(|entry| entry.pods.is_some()).count();
    // Files with no policy among them say nothing of which policies will be loaded.
    let knows_policies = args.files.paths.is_empty() || inventory.policies.iter().next().is_some();
    let (mut rows, mut is_refused) = (Vec::new(), false);
    // The other formats go to a program, so whoever reads the log would not see that a policy does nothing.
    let repeats_in_log = !matches!(args.output, LintFormat::Text);
    let unmatched = inventory.map_and_find_unmatched(
        |entry, evaluated| {
            Ok(evaluated.map(|(pods, evaluated)| {
                (rows_of(entry, pods, &evaluated, &args.ignore), title(entry, pods), evaluated.decision)
            }))
        },
        |found| {
            let Some((found, title, decision)) = found else { return Ok(()) };
            let left_out = found.iter().filter(|row| repeats_in_log && row.rule == Rule::PolicyNotApplied);
            for note in decision.remarks().map(|note| &note.message).chain(left_out.map(|row| &row.message)) {
                terminal::warn(&format!("{title}: {note}"));
            }
            rows.extend(found);
            // No rule covers these, but a refused Pod must still be reported.
            for denial in decision.denials.iter().filter(|denial| !matches!(denial, Denial::Rule { .. })) {
                let report = if knows_policies { terminal::error } else { terminal::warn };
                report(&terminal::escape_controls(&format!("{title} would be denied: {denial}")));
                is_refused |= knows_policies;
            }
            Ok(())
        },
    )?;
    for unmatched in unmatched.iter().filter(|it| !args.ignore.contains(&it.rule)) {
        if let Some(warning) = unmatched.warning().filter(|_| repeats_in_log || !unmatched.is_finding) {
            terminal::warn(&warning);
        }
        rows.extend(unmatched.is_finding.then(|| policy_row(unmatched)));
    }
    match args.output {
        LintFormat::Text => print_text(&rows, workloads, out)?,
        LintFormat::Json => writeln!(out, "{}", terminal::json(&rows)?)?,
        LintFormat::Sarif => writeln!(out, "{}", terminal::json(&sarif::log(&rows))?)?,
    }
    let mut severities = rows.iter().map(|row| row.severity).chain(is_refused.then_some(Severity::Error));
    Ok(if severities.any(|severity| args.fail_on.includes(severity)) { Verdict::Fail } else { Verdict::Pass })
}

fn title(entry: &Entry, pods: &Pods) -> String {
    let place = entry.source.as_ref().map_or_else(|| pods.namespace.clone(), Source::start);
    format!("{place}: {}", pods.workload)
}

fn rows_of(entry: &Entry, pods: &Pods, evaluated: &Evaluated, ignored: &[Rule]) -> Vec<Row> {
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

    let workload = if entry.source.is_some() { pods.as_written(object) } else { pods.workload.clone() };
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
        })
        .collect();
    rows.sort_by_key(|row| row.line);
    rows
}

fn policy_row(Unmatched { policy, rule, place, message, .. }: &Unmatched) -> Row {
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

fn print_text(rows: &[Row], workloads: usize, out: &mut Output) -> Result<()> {
    for row in rows {
        let place = row.file.as_ref().zip(row.line).map(|(file, line)| format!("{file}:{line}"));
        let colour = match row.severity {
            Severity::Error => RED,
            Severity::Warning => YELLOW,
            Severity::Info => CYAN,
        };
        out.line(&[
            (BOLD, format!("{}: ", place.as_ref().unwrap_or(&row.namespace))),
            (colour, format!("{}: ", row.severity)),
            (PLAIN, row.subject()),
            (DIM, format!(" [{}]", row.rule)),
        ])?;
        for line in terminal::wrap(&row.message, 2) {
            out.line(&[(PLAIN, "  "), (PLAIN, &line)])?;
        }
    }
    if rows.is_empty() && workloads == 0 {
        return Ok(out.line(&[(BOLD, "No workload found")])?);
    }
    let count = |severity| rows.iter().filter(|row| row.severity == severity).count();
    let found = if rows.is_empty() {
        "No findings".to_owned()
    } else {
        out.blank()?;
        print_counts(rows, out)?;
        let (errors, warnings) = (count(Severity::Error), count(Severity::Warning));
        format!(
            "{}, {}, {} info",
            terminal::count(errors, "error"),
            terminal::count(warnings, "warning"),
            count(Severity::Info)
        )
    };
    Ok(out.line(&[(BOLD, format!("{found} in {}", terminal::count(workloads, "workload")))])?)
}

/// The most frequent rule first.
fn print_counts(rows: &[Row], out: &mut Output) -> Result<()> {
    let mut by_rule = BTreeMap::<Rule, usize>::new();
    for row in rows {
        *by_rule.entry(row.rule).or_default() += 1;
    }
    let mut counts = Vec::from_iter(by_rule);
    counts.sort_by_key(|(_, count)| Reverse(*count));
    let width = counts.first().map_or(0, |(_, most)| most.to_string().len());
    Ok(counts.iter().try_for_each(|(rule, count)| out.line(&[(PLAIN, format!("{count:width$} {rule}"))]))?)
}
