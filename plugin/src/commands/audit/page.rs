//! What the page says. This is also the output of `-o json`.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use lifecycle_engine::api::Rule;
use serde::Serialize;

use super::cause::{Cause, Harm, Level};
use crate::commands::lint::row::Row;

pub const FIRST_TO_FIX: usize = 5;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Page {
    /// What was audited, in words.
    pub scope: String,
    pub time: String,
    pub totals: Totals,
    /// Each cause that was found, with the one to fix first at the top.
    pub causes: Vec<Counted>,
    /// The worst first.
    pub workloads: Vec<Audited>,
    pub not_read: Vec<String>,
    /// The chart values that this cluster could use.
    pub options: Vec<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Totals {
    pub workloads: usize,
    pub with_problems: usize,
    pub with_policy: usize,
    pub by_harm: BTreeMap<Harm, usize>,
}

#[derive(Serialize)]
pub struct Counted {
    pub cause: Cause,
    pub level: Level,
    pub workloads: usize,
    pub summary: &'static str,
    pub fix: &'static str,
}

#[derive(Serialize)]
pub struct Audited {
    pub namespace: String,
    pub kind: String,
    pub name: String,
    /// `FILE:LINE`.
    pub place: Option<String>,
    pub replicas: Option<u64>,
    pub policies: Vec<String>,
    pub problems: Vec<Problem>,
    pub start: Option<Timing>,
    pub stop: Option<Timing>,
}

#[derive(Serialize)]
pub struct Problem {
    pub cause: Cause,
    pub harm: Harm,
    pub level: Level,
    pub container: Option<String>,
    pub evidence: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Timing {
    pub seconds: u32,
    /// Absent if nothing kills the container for taking long.
    pub budget_seconds: Option<u32>,
}

impl Timing {
    pub fn percent(self) -> Option<u64> {
        Some(u64::from(self.seconds) * 100 / u64::from(self.budget_seconds?.max(1)))
    }
}

impl Problem {
    pub fn of(row: Row) -> Self {
        // These quote a command, which may hold a password, and the page is meant to be passed on.
        let evidence = if [Rule::HookCannotRun, Rule::UnboundedWait, Rule::InitNotRepeatable].contains(&row.rule) {
            format!("{} See `{}`; `lint` quotes the command.", row.rule.summary(), row.field.replace('/', "."))
        } else {
            row.message
        };
        let (harm, level) = (Harm::of_rule(row.rule, &row.field), Level::of(row.severity));
        Self { cause: Cause::Rule(row.rule), harm, level, container: row.container, evidence }
    }
}

impl Audited {
    pub fn title(&self) -> String {
        format!("{}/{}", self.kind, self.name)
    }

    /// An `info` is no harm.
    pub fn harms(&self) -> BTreeSet<Harm> {
        self.problems.iter().filter(|problem| problem.level > Level::Info).map(|problem| problem.harm).collect()
    }

    pub fn level(&self) -> Option<Level> {
        self.problems.iter().map(|problem| problem.level).max()
    }
}

impl Page {
    pub fn new(scope: String, mut workloads: Vec<Audited>, not_read: Vec<String>, options: Vec<String>) -> Self {
        let mut by_cause = BTreeMap::<Cause, (Level, usize)>::new();
        let mut by_harm = BTreeMap::from(Harm::ALL.map(|harm| (harm, 0)));
        for workload in &mut workloads {
            workload.problems.sort_by_key(|problem| (Reverse(problem.level), problem.harm, problem.cause));
            let mut counted = BTreeSet::new();
            for problem in workload.problems.iter().filter(|problem| counted.insert(problem.cause)) {
                let (level, count) = by_cause.entry(problem.cause).or_insert((problem.level, 0));
                (*level, *count) = (problem.level.max(*level), *count + 1);
            }
            workload.harms().into_iter().for_each(|harm| *by_harm.entry(harm).or_default() += 1);
        }
        workloads.sort_by_cached_key(|it| {
            let weight: usize = it.problems.iter().map(|problem| problem.level.weight()).sum();
            (Reverse((it.level(), it.harms().len(), weight, it.replicas)), it.namespace.clone(), it.name.clone())
        });
        let causes = by_cause.into_iter().map(|(cause, (level, workloads))| Counted {
            cause,
            level,
            workloads,
            summary: cause.summary(),
            fix: cause.fix(),
        });
        let mut causes: Vec<_> = causes.collect();
        causes.sort_by_key(|it| Reverse((it.level.weight() * it.workloads, it.workloads)));
        let totals = Totals {
            workloads: workloads.len(),
            with_problems: workloads.iter().filter(|it| !it.harms().is_empty()).count(),
            with_policy: workloads.iter().filter(|it| !it.policies.is_empty()).count(),
            by_harm,
        };
        let time = jiff::Timestamp::now().strftime("%Y-%m-%d %H:%M UTC").to_string();
        Self { scope, time, totals, causes, workloads, not_read, options }
    }

    /// The workloads that have this kind of time, with the one that is closest to its budget first.
    pub fn timed(&self, of: fn(&Audited) -> Option<Timing>) -> Vec<(&Audited, Timing)> {
        let mut timed: Vec<_> = self.workloads.iter().filter_map(|it| Some((it, of(it)?))).collect();
        timed.sort_by_key(|(_, timing)| Reverse((timing.percent(), timing.seconds)));
        timed
    }
}

/// Splits prose at backticks, and says of each part whether it is code.
pub fn spans(text: &str) -> impl Iterator<Item = (bool, &str)> {
    let is_balanced = text.matches('`').count().is_multiple_of(2);
    let parts = text.split(move |c| c == '`' && is_balanced).enumerate();
    parts.map(|(at, part)| (at % 2 == 1, part)).filter(|(_, part)| !part.is_empty())
}
