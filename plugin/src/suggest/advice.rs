//! Chooses one workload's settings. Each is tried with the webhook's own engine, and kept only if it helps.

use lifecycle_engine::{
    admission::Decision,
    mutate::{self, says_left_out},
    pod::{self, ProbeKind},
    rules::{Finding, Rule},
};

use super::{
    boost,
    case::Case,
    findings,
    settings::{Setting, Settings},
    stopping,
};

pub struct Advice {
    pub by_name: Settings,
    /// The same, without names where that is as good.
    pub general: Settings,
    /// The findings that remain with them.
    pub left: Vec<Finding>,
    /// What the workload's programs need beyond a policy.
    pub notes: Vec<&'static str>,
}

/// `now` is the decision with the existing policies, and `decide` gives it with these settings too.
pub fn advise(case: &Case, now: &Decision, decide: impl Fn(&Settings) -> Option<Decision>) -> Advice {
    let mut best: (Settings, Option<Decision>) = Default::default();
    let mut attempt = |more: Vec<Setting>, fixes: Option<&Finding>| {
        let (settings, before) = (best.0.with(&more), best.1.as_ref().unwrap_or(now));
        let is_fixed = |decision: &Decision| fixes.is_some_and(|finding| !has(decision, finding));
        if is_fixed(before) || settings == best.0 {
            return false;
        }
        let Some(after) = decide(&settings) else { return false };
        let is_changed = after
            .mutated
            .as_ref()
            .is_some_and(|pod| mutate::is_changed(before.mutated.as_ref().unwrap_or(case.pod), pod));
        let helps = is_changed && is_harmless(before, &after) && (fixes.is_none() || is_fixed(&after));
        if helps {
            best = (settings, Some(after));
        }
        helps
    };
    let has_steps = stopping::server_steps(case).is_some_and(|steps| attempt(steps, None));
    for finding in case.findings {
        // A server's steps silence this finding by extending the grace period, but leave no time after the hook.
        let is_hidden = has_steps && finding.rule == Rule::PrestopExceedsGrace;
        findings::fix(case, finding).map(|settings| attempt(settings, (!is_hidden).then_some(finding)));
    }
    for setting in short_budgets(case).chain(boost::settings(case)).chain(stopping::shutdown_time(case)) {
        attempt(vec![setting], None);
    }

    let (settings, decision) = best;
    let names: Vec<&str> = case.apps().map(pod::name).collect();
    let general = settings.generalized(&names);
    let is_as_good = |after: Decision| decision.as_ref().is_some_and(|before| is_harmless(before, &after));
    let runtimes = case.apps().filter(|_| has_steps).filter_map(|container| case.runtime_of(container));
    Advice {
        general: if general != settings && decide(&general).is_some_and(is_as_good) {
            general
        } else {
            settings.clone()
        },
        by_name: settings,
        left: decision.as_ref().unwrap_or(now).findings.clone(),
        notes: runtimes.filter_map(|it| it.runtime.note.as_deref()).collect(),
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
        && after.notes.iter().all(|note| before.notes.contains(note) || !says_left_out(&note.message))
        && after.denials.len() <= before.denials.len()
}

/// For each container that a probe would kill sooner than its report recommends.
fn short_budgets<'a>(case: &'a Case) -> impl Iterator<Item = Setting> + 'a {
    pod::long_running(case.pod).filter_map(|container| {
        let killing = ProbeKind::Startup.of(container).or(ProbeKind::Liveness.of(container))?;
        let budget = findings::measured_budget(case, pod::name(container))?;
        (budget.value.as_u64() > Some(pod::probe_allowance(killing))).then_some(budget)
    })
}
