//! The result, for people and as a test case.

use std::io;

use lifecycle_engine::api::load::FailureKind;

use super::summary::{Requests, Summary};
use crate::{
    args::Verify,
    junit::{Case, Outcome},
    terminal::{self, BOLD, CYAN, DIM, GREEN, Output, PLAIN, RED, YELLOW},
};

pub fn case(args: &Verify, summary: Result<&Summary, &anyhow::Error>) -> Case {
    let outcome = match summary {
        Err(error) => Outcome::Error(vec![format!("{error:#}")]),
        Ok(summary) if summary.causes.is_empty() => Outcome::Passed,
        Ok(Summary { new, kept_alive, causes, .. }) => {
            let (sent, failed) = (new.tally.sent + kept_alive.tally.sent, new.tally.failed + kept_alive.tally.failed);
            let mut lines = vec![format!("{failed} of {sent} requests failed")];
            for cause in causes {
                lines.extend([
                    format!("{:?}: {} failed", cause.cause, cause.failed),
                    cause.why.clone(),
                    cause.fix.clone(),
                ]);
                lines.extend(cause.policy.iter().flat_map(|policy| policy.lines()).map(str::to_owned));
            }
            Outcome::Failed(lines)
        }
    };
    let name = format!("no request fails in {}", if args.evict { "an eviction" } else { "a rollout" });
    Case { class: args.workload.join("/"), name, place: None, seconds: summary.map_or(0, |it| it.seconds), outcome }
}

pub fn text(summary: &Summary, out: &mut Output) -> io::Result<()> {
    let Summary { new, kept_alive, workload, url, .. } = summary;
    let (sent, failed) = (new.tally.sent + kept_alive.tally.sent, new.tally.failed + kept_alive.tally.failed);
    let (style, verdict) = if failed == 0 { (GREEN.bold(), "Passed") } else { (RED.bold(), "Failed") };
    out.line(&[(style, verdict), (BOLD, &format!(": {failed} of {sent} requests failed"))])?;
    out.line(&[(DIM, format!("{workload}, {url}, {}", terminal::duration(summary.seconds)))])?;
    out.blank()?;
    let kinds = FailureKind::ALL.map(|kind| format!("{:>9}", kind.as_str())).concat();
    out.line(&[(DIM, format!("  {:12}{:>9}{:>9}{kinds}", "connections", "sent", "failed"))])?;
    for (label, Requests { tally, kinds }) in [("new", new), ("kept alive", kept_alive)] {
        let kinds: Vec<String> = kinds.values().map(|count| format!("{count:>9}")).collect();
        if tally.sent > 0 {
            out.line(&[(PLAIN, format!("  {label:12}{:>9}{:>9}{}", tally.sent, tally.failed, kinds.concat()))])?;
        }
    }
    out.blank()?;
    summary.chart.iter().try_for_each(|line| out.line(line))?;
    for cause in &summary.causes {
        out.blank()?;
        out.line(&[(BOLD, format!("{:?}: {} failed", cause.cause, cause.failed))])?;
        for line in [&cause.why, &cause.fix].into_iter().flat_map(|text| terminal::wrap(text, 2)) {
            out.line(&[(PLAIN, "  "), (PLAIN, &line)])?;
        }
        if let Some(policy) = &cause.policy {
            out.line(&[(PLAIN, "  In the spec of a policy:")])?;
            policy.lines().try_for_each(|line| out.line(&[(PLAIN, "    "), (CYAN, line)]))?;
        }
    }
    for note in &summary.notes {
        out.blank()?;
        for (index, line) in terminal::wrap(note, 6).iter().enumerate() {
            out.line(&[(YELLOW, if index == 0 { "Note: " } else { "      " }), (PLAIN, line)])?;
        }
    }
    Ok(())
}
