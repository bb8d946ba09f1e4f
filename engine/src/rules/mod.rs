//! Findings about a Pod, after policies are applied. `lint`, admission, `rules.deny` and reports all use them.
//!
//! A false alarm costs more than a miss, so each check stays silent where the Pod does not prove the fault.

mod busy;
mod commands;
mod databases;
#[cfg(test)]
mod denial_tests;
mod dependencies;
mod finding;
mod hooks;
mod init;
mod own_service;
mod probes;
pub mod replace_first;
#[cfg(test)]
mod replace_first_tests;
#[cfg(test)]
mod tests;
mod traffic;
mod view;

use serde_json::Value;

pub use self::{finding::Finding, hooks::port_called_by_post_start, init::is_endless_proxy, view::Subject};
use self::{finding::Findings, view::PodView};
use crate::{
    api::{Rule, UnknownRule},
    base::names,
    k8s::pod,
    mutate::Note,
    stored::notes::{self, NoteKind},
};

/// Every finding that needs no policy, most severe first. The caller applies `rules.ignore` and [`ignored_by_annotation`].
pub fn check(subject: &Subject) -> Vec<Finding> {
    let subject = &Subject { pod: &pod::relay::without(subject.pod), ..*subject };
    let pod = PodView::new(subject);
    let mut findings = Findings::default();
    hooks::check(&pod, &mut findings);
    commands::check(&pod, &mut findings);
    probes::check(&pod, &mut findings);
    own_service::check(&pod, &mut findings);
    init::check(&pod, &mut findings);
    databases::check(&pod, &mut findings);
    dependencies::check(&pod, &mut findings);
    busy::check(&pod, &mut findings);
    traffic::check(&pod, &mut findings);
    findings.0.sort_by_key(|finding| finding.rule.rank());
    findings.0
}

/// The findings of [`Rule::PolicyNotApplied`] for a mutated Pod. Its annotation also has the notes of an earlier
/// admission, and `current` also those that did not fit there.
pub fn not_applied(pod: &Value, current: &[Note]) -> Vec<Finding> {
    // Whoever creates the Pod can write that annotation.
    const MAX_RECORDED: usize = 32;
    let recorded: Vec<_> = notes::read(pod).take(MAX_RECORDED).collect();
    let kind_now = |text| current.iter().find(|note| note.message == text).map(|note| note.kind);
    let others = current.iter().filter(|note| recorded.iter().all(|(_, text)| *text != note.message));
    let all = (recorded.iter().map(|&(kind, text)| (kind_now(text).unwrap_or(kind), text)))
        .chain(others.map(|note| (note.kind, note.message.as_str())));
    let mut findings = Findings::default();
    for (_, text) in all.filter(|(kind, _)| *kind == NoteKind::LeftOut) {
        findings.add_for_pod(Rule::PolicyNotApplied, "/spec", text.to_owned());
    }
    findings.0
}

/// The rules that the object's ignore annotation names.
pub fn ignored_by_annotation(object: &Value) -> Vec<Rule> {
    read_ignore_annotation(object).flatten().collect()
}

/// Each word of the object's ignore annotation, so that a misspelt one can be reported.
pub fn read_ignore_annotation(object: &Value) -> impl Iterator<Item = Result<Rule, UnknownRule>> {
    let list = pod::annotation(object, names::IGNORE).unwrap_or_default();
    list.split(|c: char| c == ',' || c.is_whitespace()).filter(|word| !word.is_empty()).map(str::parse)
}
