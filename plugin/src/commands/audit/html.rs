//! The page as one HTML file. It is whole without its script, which only filters.

use std::collections::BTreeSet;

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::{
    cause::{Harm, Level},
    page::{Audited, Counted, FIRST_TO_FIX, Page, Timing, spans},
};
use crate::terminal::{count, escape_controls};

/// Whatever is in the page, it can request nothing.
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:";
const CLOSE_PERCENT: u64 = 80;

pub fn page(page: &Page) -> Markup {
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                meta name="viewport" content="width=device-width, initial-scale=1";
                link rel="icon" href="data:,";
                title { "Lifecycle audit, " (page.time) }
                style { (PreEscaped(include_str!("page.css"))) }
            }
            body {
                main { (head(page)) (causes(page)) (times(page)) (workloads(page)) (notes(page)) }
                script { (PreEscaped(include_str!("page.js"))) }
            }
        }
    }
}

fn prose(text: &str) -> Markup {
    html! { @for (is_code, part) in spans(&escape_controls(text)) { @if is_code { code { (part) } } @else { (part) } } }
}

fn head(page: &Page) -> Markup {
    let namespaces: BTreeSet<_> = page.workloads.iter().map(|it| escape_controls(&it.namespace)).collect();
    html! {
        header {
            p.muted { "Lifecycle audit · " (escape_controls(&page.scope)) " · " (page.time) }
            h1 {
                span #troubled { (page.totals.with_problems) } " of "
                span #all { (count(page.totals.workloads, "workload")) } " can start or stop badly"
            }
            label.control hidden {
                "Namespace "
                select #namespace {
                    option value="" { "All" }
                    @for namespace in &namespaces { option value=(namespace) { (namespace) } }
                }
            }
        }
        .tiles {
            @for (harm, workloads) in &page.totals.by_harm {
                button.tile type="button" aria-pressed="false" data-harm=(*harm as u8) { b { (workloads) } (harm.title()) }
            }
        }
        @if !page.not_read.is_empty() {
            aside { b { "Not read, so this page may be incomplete:" } ul { @for it in &page.not_read { li { (prose(it)) } } } }
        }
    }
}

fn causes(page: &Page) -> Markup {
    let serious: Vec<_> = page.causes.iter().filter(|it| it.level > Level::Info).collect();
    html! {
        section #first hidden[serious.is_empty()] {
            h2 { "Fix these first" }
            ol data-most=(FIRST_TO_FIX) {
                @for (at, Counted { cause, level, workloads, summary, fix }) in serious.iter().enumerate() {
                    li hidden[at >= FIRST_TO_FIX] data-cause=(cause.name()) data-weight=(level.weight()) {
                        p { (badge(*level)) " " b { (summary) } " " a.count href="#workloads" { (count(*workloads, "workload")) } }
                        p.muted { (prose(fix)) }
                    }
                }
            }
        }
    }
}

fn badge(level: Level) -> Markup {
    html! { span.badge.(level.as_str()) { (level.as_str()) } }
}

fn times(page: &Page) -> Markup {
    let (starts, stops) = (page.timed(|it| it.start), page.timed(|it| it.stop));
    html! {
        @if !starts.is_empty() || !stops.is_empty() {
            section {
                h2 { "Times against their budgets" }
                .charts {
                    (chart("Start", "From the container's start until it is ready. At the line, a probe kills a container that it has not yet passed.", &starts))
                    (chart("Stop", "From the Pod's deletion until its last container exits. At the line, it is killed.", &stops))
                }
            }
        }
    }
}

fn chart(title: &str, meaning: &str, timed: &[(&Audited, Timing)]) -> Markup {
    html! {
        figure {
            figcaption { h3 { (title) } p.muted { (meaning) } }
            @for (it, timing) in timed {
                .bar data-namespace=(escape_controls(&it.namespace)) {
                    span.name { (escape_controls(&it.name)) " " span.muted { (escape_controls(&it.namespace)) } }
                    @if let Some((budget, percent)) = timing.budget_seconds.zip(timing.percent()) {
                        // The track is a quarter longer than the budget.
                        span.track { i.close[percent >= CLOSE_PERCENT].over[percent >= 100] style={ "width:" (percent.min(125) * 4 / 5) "%" } {} }
                        span.figure { (timing.seconds) " of " (budget) " s" }
                    } @else {
                        span.muted { "no budget" }
                        span.figure { (timing.seconds) " s" }
                    }
                }
            }
            p.empty.muted hidden[!timed.is_empty()] {
                "No time is known. Kubernetes keeps none of a Pod that is gone; the operator's reports do."
            }
        }
    }
}

fn workloads(page: &Page) -> Markup {
    html! {
        section #workloads {
            h2 { "Workloads, worst first" }
            p.control hidden {
                input #search type="search" placeholder="Name or cause" aria-label="Filter by name or cause";
                " " span #shown .muted role="status" {}
            }
            @for (at, it) in page.workloads.iter().enumerate() { "\n" (workload(it, at == 0)) }
            button #more type="button" hidden { "Show more" }
        }
    }
}

fn workload(it: &Audited, is_open: bool) -> Markup {
    let harms = it.harms();
    let numbers: String = harms.iter().map(|harm| char::from(b'0' + *harm as u8)).collect();
    let causes: BTreeSet<_> = it.problems.iter().map(|problem| problem.cause.name()).collect();
    let replicas = it.replicas.map(|replicas| format!("Replicas: {replicas}"));
    let policies =
        if it.policies.is_empty() { "No policy".to_owned() } else { format!("Policies: {}", it.policies.join(", ")) };
    let facts: Vec<_> = [it.place.clone(), replicas, Some(policies)].into_iter().flatten().collect();
    html! {
        details open[is_open] data-namespace=(escape_controls(&it.namespace)) data-harms=(numbers)
            data-causes=(Vec::from_iter(causes).join(" ")) {
            summary {
                span.name { span.muted { (escape_controls(&it.namespace)) " / " (escape_controls(&it.kind)) " / " } b { (escape_controls(&it.name)) } }
                span.harms {
                    @for harm in Harm::ALL.into_iter().filter(|harm| harms.contains(harm)) {
                        @let level = it.problems.iter().filter(|it| it.harm == harm).map(|it| it.level).max();
                        span.badge.(level.unwrap_or(Level::Info).as_str()) { (harm.title()) }
                    }
                    @if harms.is_empty() { span.badge.fine { "No problem found" } }
                }
            }
            p.muted { (escape_controls(&facts.join(" · "))) }
            ul {
                @for problem in &it.problems {
                    li data-cause=(problem.cause.name()) {
                        (badge(problem.level)) " "
                        @if let Some(name) = &problem.container { b { (escape_controls(name)) ": " } }
                        (prose(&problem.evidence)) " "
                        a href={ "#" (problem.cause.name()) } { (problem.cause.name()) }
                    }
                }
            }
        }
    }
}

fn notes(page: &Page) -> Markup {
    html! {
        @if !page.options.is_empty() {
            section { h2 { "Chart values that this cluster can use" } ul { @for it in &page.options { li { (prose(it)) } } } }
        }
        @if !page.causes.is_empty() {
            section {
                h2 { "Causes and fixes" }
                dl { @for it in &page.causes { dt id=(it.cause.name()) { code { (it.cause.name()) } " " (it.summary) } dd { (prose(it.fix)) } } }
            }
        }
        footer.muted {
            p { "An observed problem has happened. An error or a warning follows from the manifest, after any policies." }
            p {
                code { "kubectl lifecycle verify" } " measures what a rollout loses, and "
                code { "kubectl lifecycle suggest" } " writes a policy that fixes it."
            }
        }
    }
}
