//! Draws the Pods' lives above the failures, in 80 columns.

use anstyle::Style;
use lifecycle_engine::api::load::{Client, Failure, Millis};

use super::{
    history::{PodHistory, SECOND},
    recording::Run,
};
use crate::{
    commands::timeline::chart::shortened,
    terminal::{CYAN, DIM, GREEN, Line, PLAIN, RED, YELLOW, count, duration},
};

const LABEL: usize = 24;
const COLUMNS: usize = 50;
const MAX_PODS: usize = 20;

type Cell = (Style, &'static str);
const EMPTY: Cell = (PLAIN, " ");
const STARTING: Cell = (CYAN, "░");
const READY: Cell = (GREEN, "█");
const STOPPING: Cell = (YELLOW, "▒");
const FAILED: Cell = (RED, "x");

pub fn draw(run: &Run) -> Vec<Line> {
    let (from, length) = (run.first.at, (run.last.at - run.first.at).max(1));
    let columns = Millis::try_from(COLUMNS).unwrap_or(1);
    let row = |label: &str, cell: &dyn Fn(Millis, Millis) -> Cell| {
        let cells = (0..columns).map(|at| cell(from + length * at / columns, from + length * (at + 1) / columns));
        let mut line = vec![(PLAIN, format!("  {:LABEL$} ", shortened(label)))];
        for (style, text) in cells {
            match line.last_mut() {
                Some((last, run)) if *last == style => run.push_str(text),
                _ => line.push((style, text.to_owned())),
            }
        }
        line.pop_if(|(_, text)| text.trim().is_empty());
        line
    };
    let mut pods: Vec<&PodHistory> =
        run.histories.all.iter().filter(|it| it.is_own && it.exited_by().is_none_or(|end| end > from)).collect();
    // Each old Pod comes next to the new one that replaced it.
    pods.sort_by_key(|history| if history.seen > run.disrupted { history.seen } else { history.deleted.unwrap_or(0) });
    let mut lines: Vec<Line> = pods
        .iter()
        .take(MAX_PODS)
        .map(|history| row(&history.name, &|from, to| state(history, from.midpoint(to))))
        .collect();
    if pods.len() > MAX_PODS {
        lines.push(vec![(DIM, format!("  and {}", count(pods.len() - MAX_PODS, "more Pod")))]);
    }
    for (client, label) in [(Client::New, "failed: new"), (Client::KeptAlive, "failed: kept alive")] {
        let times = run.failures.iter().filter(|it| it.client == client).map(Failure::time);
        let times: Vec<Millis> = times.map(|time| time.clamp(from, from + length - 1)).collect();
        if !times.is_empty() {
            lines.push(row(label, &|from, to| {
                if times.iter().any(|it| (from..to).contains(it)) { FAILED } else { EMPTY }
            }));
        }
    }
    let end = format!(" {}", duration(length / SECOND));
    lines.push(vec![(DIM, format!("  {:LABEL$} 0s {end:─>rest$}", "", rest = COLUMNS - 3))]);
    let key = [(STARTING, "not ready"), (READY, "ready"), (STOPPING, "stopping"), (FAILED, "failures")];
    let key = key.into_iter().flat_map(|((style, cell), name)| [(style, cell.to_owned()), (DIM, format!(" {name}  "))]);
    lines.push([(PLAIN, format!("  {:LABEL$} ", ""))].into_iter().chain(key).collect());
    lines
}

fn state(history: &PodHistory, time: Millis) -> Cell {
    if time < history.seen || history.exited_by().is_some_and(|end| time > end) {
        EMPTY
    } else if history.deleted.is_some_and(|deleted| time >= deleted) {
        STOPPING
    } else if history.was_ready_at(time) {
        READY
    } else {
        STARTING
    }
}
