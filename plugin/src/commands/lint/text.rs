//! Findings for people.

use std::{cmp::Reverse, collections::BTreeMap};

use anyhow::Result;
use lifecycle_engine::api::{Rule, Severity};

use super::row::Row;
use crate::terminal::{self, BOLD, CYAN, DIM, Output, PLAIN, RED, YELLOW};

/// `known` findings are left out by a baseline.
pub fn print(rows: &[Row], workloads: usize, known: usize, out: &mut Output) -> Result<()> {
    for row in rows {
        let colour = match row.severity {
            Severity::Error => RED,
            Severity::Warning => YELLOW,
            Severity::Info => CYAN,
        };
        out.line(&[
            (BOLD, format!("{}: ", row.place())),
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
        if known == 0 { "No findings" } else { "No new findings" }.to_owned()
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
    let known = if known == 0 { String::new() } else { format!(", and {known} in the baseline") };
    Ok(out.line(&[(BOLD, format!("{found} in {}{known}", terminal::count(workloads, "workload")))])?)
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
