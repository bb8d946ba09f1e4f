//! Chooses one workload's settings. Each is tried with the webhook's own engine, and kept only if it helps.

use std::collections::BTreeSet;

use lifecycle_engine::{admission::Decision, k8s::pod, mutate, rules::Finding, stored::notes::NoteKind};

use super::{
    boost,
    facts::WorkloadFacts,
    findings, probes, relay,
    settings::{Field, Proposal, Setting, Settings},
    shutdown, stopping,
};

/// One setting can make another possible, but such chains are short.
const MAX_ROUNDS: usize = 8;

pub struct Advice {
    pub by_name: Settings,
    /// The same, without names where that is as good.
    pub general: Settings,
    /// The findings that remain with them.
    pub left: Vec<UnfixedFinding>,
    /// What the workload needs beyond a policy, or what only its owner can judge.
    pub notes: BTreeSet<&'static str>,
}

pub struct UnfixedFinding {
    pub finding: Finding,
    /// Why the usual fix is not in the policy.
    pub risk: Option<&'static str>,
}

/// The settings that have helped so far.
struct Choice<'a, F> {
    /// The workload with only the existing policies.
    start: (&'a WorkloadFacts<'a>, &'a Decision),
    decide: F,
    settings: Settings,
    decision: Option<Decision>,
    notes: BTreeSet<&'static str>,
    /// They take effect only when the user has changed another object.
    untried: Vec<Setting>,
}

/// `now` is the decision with the existing policies, and `decide` gives it with these settings too.
pub fn advise(facts: &WorkloadFacts, now: &Decision, decide: impl Fn(&Settings) -> Option<Decision>) -> Advice {
    let mut choice = Choice {
        start: (facts, now),
        decide,
        settings: Settings::default(),
        decision: None,
        notes: BTreeSet::new(),
        untried: Vec::new(),
    };
    // Each round sees what a new run would see once the settings are applied, so that such a run adds nothing.
    let mut has_changed = choice.round(facts);
    for _ in 1..MAX_ROUNDS {
        let Some(Decision { mutated: Some(pod), findings, .. }) = choice.decision.as_ref().filter(|_| has_changed)
        else {
            break;
        };
        let (pod, findings) = (pod::relay::without(pod).into_owned(), findings.clone());
        let has_relay = facts.has_relay || choice.settings.0.iter().any(|it| it.field == Field::RelayPorts);
        has_changed = choice.round(&WorkloadFacts { pod: &pod, findings: &findings, has_relay, ..*facts });
    }

    let Choice { decide, settings, decision, notes, untried, .. } = choice;
    let last = decision.as_ref().unwrap_or(now);
    let last_pod = last.mutated.as_ref().unwrap_or(facts.pod);
    let end = WorkloadFacts { pod: &pod::relay::without(last_pod), findings: &last.findings, ..*facts };
    let left =
        |finding: &Finding| UnfixedFinding { finding: finding.clone(), risk: findings::fix(&end, finding).err() };
    let settings = settings.with(&untried);
    let general = settings.generalized(&facts.apps().map(pod::name).collect::<Vec<_>>());
    let is_as_good =
        |after: Decision| is_harmless(last, &after) && after.mutated.is_some_and(|pod| pod["spec"] == last_pod["spec"]);
    Advice {
        general: if general != settings && decide(&general).is_some_and(is_as_good) {
            general
        } else {
            settings.clone()
        },
        by_name: settings,
        left: last.findings.iter().map(left).collect(),
        notes,
    }
}

impl<F: Fn(&Settings) -> Option<Decision>> Choice<'_, F> {
    /// Whether any setting was added.
    fn round(&mut self, facts: &WorkloadFacts) -> bool {
        let before = self.settings.clone();
        for finding in facts.findings {
            self.attempt(&findings::fix(facts, finding).unwrap_or_default(), Some(finding));
        }
        if self.add_relay(facts) || self.consider(stopping::server_steps(facts)) {
            let runtimes = facts.apps().filter_map(|container| facts.runtime_of(container));
            self.notes.extend(runtimes.filter_map(|it| it.runtime.note.as_deref()));
        }
        let boosts = boost::settings(facts).map(|setting| Ok(vec![setting]));
        for proposal in probes::measured_budgets(facts).chain(boosts).chain(shutdown::proposals(facts)) {
            self.consider(proposal);
        }
        self.settings != before
    }

    /// Whether it was added. A server then needs no steps of its own.
    fn add_relay(&mut self, facts: &WorkloadFacts) -> bool {
        if !facts.wants_relay {
            self.notes.extend(relay::is_needed(facts).then_some(relay::ADVICE));
            return false;
        }
        let Some(proposed) = relay::proposal(facts) else { return false };
        if proposed.needs_retargeting {
            self.notes.extend([relay::CHECKS, relay::RETARGET]);
            self.untried = proposed.settings;
            return false;
        }
        let is_added = self.attempt(&proposed.settings, None);
        self.notes.insert(if is_added { relay::CHECKS } else { relay::LEFT_OUT });
        is_added
    }

    fn consider(&mut self, proposal: Proposal) -> bool {
        self.notes.extend(proposal.as_ref().err());
        self.attempt(&proposal.unwrap_or_default(), None)
    }

    fn attempt(&mut self, more: &[Setting], fixes: Option<&Finding>) -> bool {
        let (settings, before) = (self.settings.with(more), self.decision.as_ref().unwrap_or(self.start.1));
        let is_fixed = |decision: &Decision| fixes.is_some_and(|finding| !has(decision, finding));
        if is_fixed(before) || settings == self.settings {
            return false;
        }
        let Some(after) = (self.decide)(&settings) else { return false };
        let pod_before = before.mutated.as_ref().unwrap_or(self.start.0.pod);
        let is_changed = after.mutated.as_ref().is_some_and(|pod| mutate::is_changed(pod_before, pod));
        let helps = is_changed && is_harmless(before, &after) && (fixes.is_none() || is_fixed(&after));
        if helps {
            (self.settings, self.decision) = (settings, Some(after));
        }
        helps
    }
}

/// A container that becomes a sidecar moves, so only the last part of the pointer is compared.
fn has(decision: &Decision, finding: &Finding) -> bool {
    let field = |it: &Finding| it.pointer.splitn(5, '/').nth(4).map(str::to_owned);
    let is_it =
        |it: &Finding| (it.rule, &it.container) == (finding.rule, &finding.container) && field(it) == field(finding);
    decision.findings.iter().any(is_it)
}

fn is_harmless(before: &Decision, after: &Decision) -> bool {
    after.findings.iter().all(|finding| has(before, finding))
        && after.notes.iter().all(|note| before.notes.contains(note) || note.kind == NoteKind::Info)
        && after.denials.len() <= before.denials.len()
}
