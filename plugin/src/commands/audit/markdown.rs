//! The page as Markdown, short enough for a terminal, a ticket or the summary of a CI job.

use std::{
    collections::BTreeSet,
    io::{self, Write},
};

use super::{
    cause::Level,
    page::{Audited, FIRST_TO_FIX, Page, Timing, spans},
};
use crate::terminal::{count, escape_controls};

const MOST_WORKLOADS: usize = 50;
const MOST_TIMES: usize = 10;

pub fn write(page: &Page, out: &mut impl Write) -> io::Result<()> {
    let totals = &page.totals;
    writeln!(out, "# How these workloads start and stop\n\n{}, {}.\n", plain(&page.scope), page.time)?;
    writeln!(
        out,
        "**{} of {} can start or stop badly.**\n",
        totals.with_problems,
        count(totals.workloads, "workload")
    )?;
    writeln!(out, "| Harm | Workloads |\n|---|--:|")?;
    totals.by_harm.iter().try_for_each(|(harm, workloads)| writeln!(out, "| {} | {workloads} |", harm.title()))?;
    list("Not read", &page.not_read, out)?;
    let first: Vec<_> = page.causes.iter().filter(|it| it.level > Level::Info).take(FIRST_TO_FIX).collect();
    if !first.is_empty() {
        writeln!(out, "\n## Fix these first\n")?;
    }
    for (number, it) in (1..).zip(&first) {
        writeln!(
            out,
            "{number}. **{}** {} (`{}`).\n   {}",
            it.summary,
            count(it.workloads, "workload"),
            it.cause.name(),
            it.fix
        )?;
    }
    times("Slowest starts", &page.timed(|it| it.start), out)?;
    times("Slowest stops", &page.timed(|it| it.stop), out)?;

    let troubled: Vec<_> = page.workloads.iter().filter(|it| !it.harms().is_empty()).collect();
    let (shown, rest) = troubled.split_at(troubled.len().min(MOST_WORKLOADS));
    if !shown.is_empty() {
        writeln!(out, "\n## Workloads, worst first")?;
    }
    shown.iter().try_for_each(|it| workload(it, out))?;
    if !rest.is_empty() {
        writeln!(out, "\n{} more have problems. `-o html` and `-o json` list all.", rest.len())?;
    }
    let causes: BTreeSet<_> = shown.iter().flat_map(|it| &it.problems).map(|problem| problem.cause).collect();
    let others = causes.into_iter().filter(|cause| first.iter().all(|it| it.cause != *cause));
    list("Other fixes", &others.map(|cause| format!("`{}`: {}", cause.name(), cause.fix())).collect::<Vec<_>>(), out)?;
    list("Chart values that this cluster can use", &page.options, out)
}

fn list(title: &str, items: &[String], out: &mut impl Write) -> io::Result<()> {
    if !items.is_empty() {
        writeln!(out, "\n## {title}\n")?;
    }
    items.iter().try_for_each(|item| writeln!(out, "- {}", prose(item)))
}

fn times(title: &str, timed: &[(&Audited, Timing)], out: &mut impl Write) -> io::Result<()> {
    if !timed.is_empty() {
        writeln!(out, "\n## {title}\n\n| Workload | Seconds | Budget |\n|---|--:|--:|")?;
    }
    timed.iter().take(MOST_TIMES).try_for_each(|(it, Timing { seconds, budget_seconds })| {
        let budget = budget_seconds.map_or_else(|| "none".to_owned(), |seconds| seconds.to_string());
        writeln!(out, "| {}/{} | {seconds} | {budget} |", plain(&it.namespace), plain(&it.title()))
    })
}

fn workload(it: &Audited, out: &mut impl Write) -> io::Result<()> {
    let place = it.place.as_ref().map(|place| format!(" ({})", plain(place))).unwrap_or_default();
    writeln!(out, "\n### {}/{}{place}\n", plain(&it.namespace), plain(&it.title()))?;
    it.problems.iter().try_for_each(|problem| {
        let container =
            problem.container.as_ref().map(|name| format!(", container {}", plain(name))).unwrap_or_default();
        let (harm, level, cause) = (problem.harm.title(), problem.level.as_str(), problem.cause.name());
        writeln!(out, "- **{harm}** ({level}, `{cause}`{container}): {}", prose(&problem.evidence))
    })
}

/// Text in which nothing is markup.
fn plain(text: &str) -> String {
    let is_special = |c: &char| "\\`*_[]<>&|~$".contains(*c);
    escape_controls(text).chars().flat_map(|c| [Some('\\').filter(|_| is_special(&c)), Some(c)]).flatten().collect()
}

/// The same, with its code spans.
fn prose(text: &str) -> String {
    spans(text)
        .map(|(is_code, part)| if is_code { format!("`{}`", escape_controls(part)) } else { plain(part) })
        .collect()
}
