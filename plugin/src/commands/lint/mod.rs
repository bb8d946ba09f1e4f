//! `lint`: the rules, on files or on the cluster's workloads.

mod baseline;
pub mod live;
pub mod row;
mod sarif;
mod text;

use std::{collections::HashSet, io::Write};

use anyhow::{Result, bail};
use lifecycle_engine::{
    admission::Denial,
    api::{Rule, Severity},
};

use self::{
    baseline::Baseline,
    row::{Row, policy_row, rows_of},
};
use super::verdict::Verdict;
use crate::{
    args::{FailOn, Lint, LintFormat, Scope},
    cluster::block_on,
    input::{Source, Unreadable},
    inventory::{Entry, Inventory, Pods},
    junit::{self, Case, Outcome},
    terminal::{self, Output},
};

pub fn run(args: &Lint, scope: &Scope, out: &mut Output) -> Result<Verdict> {
    let baseline = args.baseline.as_deref().map(Baseline::read).transpose()?;
    let (inventory, unreadable) = if args.files.paths.is_empty() {
        (block_on(live::inventory(args, scope))?, Unreadable::default())
    } else {
        Inventory::from_readable_files(&args.files, scope)
    };
    let mut found = find(&inventory, args)?;
    // A pipeline must not pass on workloads that were never seen.
    let is_unseen = inventory.has_unrendered && found.workloads.is_empty() && args.fail_on.includes(Severity::Error);
    let is_whole = unreadable.is_empty() && !is_unseen;
    let all = found.rows.len();
    if let Some(baseline) = baseline {
        let gone = baseline.remove_from(&mut found.rows);
        if gone > 0 && is_whole {
            let gone = terminal::count(gone, "finding");
            terminal::note(&format!("the baseline has {gone} that the input no longer has; run --write-baseline"));
        }
    } else if let Some(path) = args.write_baseline.as_deref().filter(|_| is_whole) {
        Baseline::write(path, &std::mem::take(&mut found.rows))?;
    }
    match args.output {
        LintFormat::Junit => {
            let errors = unreadable.lines().chain(is_unseen.then(|| UNSEEN.to_owned()));
            junit::write("kubectl lifecycle lint", &found.cases(args.fail_on, errors), out)?;
        }
        // "No findings" would mislead where nothing could be read.
        _ if inventory.is_empty() && !unreadable.is_empty() => {}
        LintFormat::Text => text::print(&found.rows, found.workloads.len(), all - found.rows.len(), out)?,
        LintFormat::Json => writeln!(out, "{}", terminal::json(&found.rows)?)?,
        LintFormat::Sarif => writeln!(out, "{}", terminal::json(&sarif::log(&found.rows))?)?,
    }
    unreadable.into_result()?;
    if is_unseen {
        bail!(UNSEEN);
    }
    let mut severities =
        found.rows.iter().map(|row| row.severity).chain(found.denials.first().map(|_| Severity::Error));
    Ok(if severities.any(|severity| args.fail_on.includes(severity)) { Verdict::Fail } else { Verdict::Pass })
}

const UNSEEN: &str = "found no workload to check; render the input first, as the warnings above say";

#[derive(Default)]
struct Found {
    rows: Vec<Row>,
    /// Each as `NAMESPACE/KIND/NAME`.
    workloads: Vec<String>,
    /// The workloads whose Pods are refused for something that no rule covers, and why.
    denials: Vec<(String, String)>,
}

fn find(inventory: &Inventory, args: &Lint) -> Result<Found> {
    // Files with no policy among them say nothing of which policies will be loaded.
    let knows_policies = args.files.paths.is_empty() || inventory.policies.iter().next().is_some();
    let mut all = Found::default();
    // The other formats go to a program, so whoever reads the log would not see that a policy does nothing.
    let repeats_in_log = !matches!(args.output, LintFormat::Text);
    let unmatched = inventory.map_and_find_unmatched(
        |entry, evaluated| {
            Ok(evaluated.map(|(pods, evaluated)| {
                let workload = format!("{}/{}", pods.namespace, row::workload(entry, pods, &evaluated.object));
                (rows_of(entry, pods, &evaluated, &args.ignore), title(entry, pods), workload, evaluated.decision)
            }))
        },
        |found| {
            let Some((found, title, workload, decision)) = found else { return Ok(()) };
            let left_out = found.iter().filter(|row| repeats_in_log && row.rule == Rule::PolicyNotApplied);
            for note in decision.remarks().map(|note| &note.message).chain(left_out.map(|row| &row.message)) {
                terminal::warn(&format!("{title}: {note}"));
            }
            all.rows.extend(found);
            for denial in decision.denials.iter().filter(|denial| !matches!(denial, Denial::Rule { .. })) {
                let report = if knows_policies { terminal::error } else { terminal::warn };
                report(&terminal::escape_controls(&format!("{title} would be denied: {denial}")));
                all.denials.extend(knows_policies.then(|| (workload.clone(), denial.to_string())));
            }
            all.workloads.push(workload);
            Ok(())
        },
    )?;
    for unmatched in unmatched.iter().filter(|it| !args.ignore.contains(&it.rule)) {
        if let Some(warning) = unmatched.warning().filter(|_| repeats_in_log || !unmatched.is_finding) {
            terminal::warn(&warning);
        }
        all.rows.extend(unmatched.is_finding.then(|| policy_row(unmatched)));
    }
    Ok(all)
}

fn title(entry: &Entry, pods: &Pods) -> String {
    let place = entry.source.as_ref().map_or_else(|| pods.namespace.clone(), Source::start);
    format!("{place}: {}", pods.workload)
}

impl Found {
    /// One for each finding, and one that passes for each workload that has none.
    fn cases(&self, fail_on: FailOn, errors: impl Iterator<Item = String>) -> Vec<Case> {
        let outcome =
            |severity, text| if fail_on.includes(severity) { Outcome::Failed(text) } else { Outcome::Skipped(text) };
        let findings = self.rows.iter().map(|row| Case {
            class: format!("{}/{}/{}", row.namespace, row.kind, row.name),
            name: row.container.as_ref().map_or_else(|| row.rule.to_string(), |name| format!("{} in {name}", row.rule)),
            place: row.file.clone().zip(row.line),
            outcome: outcome(row.severity, vec![format!("{}: {}: {}", row.place(), row.severity, row.message)]),
            ..Case::default()
        });
        let case = |class: &str, name: &str, outcome| Case {
            class: class.into(),
            name: name.into(),
            outcome,
            ..Case::default()
        };
        let denials =
            self.denials.iter().map(|(it, why)| case(it, "admission", outcome(Severity::Error, vec![why.clone()])));
        let mut cases: Vec<Case> = findings.chain(denials).collect();
        let mut listed: HashSet<String> = cases.iter().map(|case| case.class.clone()).collect();
        let clean = self.workloads.iter().filter(|workload| listed.insert((*workload).clone()));
        cases.extend(clean.map(|workload| case(workload, "no findings", Outcome::Passed)));
        cases.extend(errors.map(|error| case("input", "can be read", Outcome::Error(vec![error]))));
        cases
    }
}
