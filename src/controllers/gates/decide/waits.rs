//! Whether a `service` or `job` wait still holds a Pod, and what to tell its owner.

use std::time::Duration;

use k8s_openapi::api::core::v1::ServiceSpec;
use lifecycle_engine::{
    api::{Dependency, OnFailure, Wait},
    k8s::pod::Labels,
    policy::{Member, Merged},
};

use super::{
    lineage::Revision,
    pass::{Gate, Pass},
    policies,
    source::Source,
};
use crate::{
    controllers::gates::{
        live::Undecided,
        objects::{GatedPod, JobState},
    },
    runtime::events::Notice,
};

/// The time that a new workload is given to get its report, which must learn of the Jobs that its Pods waited for.
const REPORT_DELAY: Duration = Duration::from_secs(10);

impl Pass<'_> {
    /// The waits run at the same time, so each has its own Event.
    pub(super) fn check_waits(&mut self, pod: &GatedPod, policy: &Merged<'_>) -> Result<Gate, Undecided> {
        let follows = policy.migrations().any(|it| it.step.followed_by(&pod.workload()).is_some());
        if follows && pod.member.is_awaited(policy, &self.state.services) {
            return Ok(Gate::Open);
        }
        let mut holds = false;
        for judgement in self.judge_waits(pod, policy)? {
            if let Some(notice) = judgement.notice.as_ref().filter(|_| judgement.fails) {
                self.decision.fail.entry(pod.name().to_owned()).or_insert_with(|| (pod.clone(), notice.clone()));
            }
            holds |= judgement.holds;
            self.decision.events.extend(judgement.notice.map(|notice| (pod.reference.clone(), notice)));
        }
        Ok(if holds { Gate::Closed(None) } else { Gate::Open })
    }

    /// Decides as for a Pod that was created together with the revision.
    pub(super) fn check_waits_of(&mut self, source: &Source<'_>, revision: Revision<'_>) -> Result<Gate, Undecided> {
        let pod =
            GatedPod { member: Member::of(revision.template()), created: revision.created(), ..GatedPod::default() };
        let matched = self.matched_by(source, revision);
        let policy = matched.merged();
        policies::check_understood(&pod, &policy).and_then(|| {
            let holding = self.judge_waits(&pod, &policy)?.into_iter().find(|judgement| judgement.holds);
            Ok(holding.map_or(Gate::Open, |judgement| Gate::Closed(judgement.notice)))
        })
    }

    fn judge_waits(&mut self, pod: &GatedPod, policy: &Merged<'_>) -> Result<Vec<Judgement>, Undecided> {
        let mut judgements = Vec::new();
        for (dependency, wait) in &policy.waits {
            let fact = match *dependency {
                Dependency::Service(name) => self.service_fact(name, pod)?,
                Dependency::Job(name) => self.job_fact(name, pod)?,
                Dependency::Network(_) => continue,
            };
            let judgement = judge(wait, fact, pod.age(self.now), pod.runs_to_an_end);
            judgement.timeout_in.into_iter().for_each(|delay| self.decision.recheck_in(delay));
            judgements.push(judgement);
        }
        Ok(judgements)
    }

    fn service_fact(&self, name: &str, pod: &GatedPod) -> Result<Fact, Undecided> {
        if self.state.endpoints.iter().any(|endpoints| endpoints.service == name && endpoints.ready) {
            return Ok(Fact::Met);
        }
        Ok(unready_service_fact(name, self.state.live.service(name)?.as_ref(), &pod.member.labels))
    }

    fn job_fact(&mut self, name: &str, pod: &GatedPod) -> Result<Fact, Undecided> {
        let job = self.state.jobs.existing.get(name);
        let remembered = match self.state.jobs.awaited.get(name) {
            Some(was_complete) => *was_complete,
            None => job.is_none() && self.state.live.all_reports(())?.iter().any(|it| it.gates().has_completed(name)),
        };
        let is_own = pod.owner.as_ref().is_some_and(|owner| owner.kind == "Job" && owner.name == name);
        let fact = job_fact(name, job.map(|job| &job.state), remembered, is_own);
        if fact == Fact::Met {
            self.decision.passed_jobs.insert(name.to_owned());
            self.decision.recheck_in(REPORT_DELAY);
        }
        Ok(fact)
    }
}

/// What is known of the thing awaited.
#[derive(Clone, Debug, PartialEq)]
enum Fact {
    Met,
    /// What is awaited, and its state.
    Unmet(String),
    /// Why waiting would never end.
    Endless(String),
}

#[derive(Clone, Debug, Default, PartialEq)]
struct Judgement {
    holds: bool,
    fails: bool,
    notice: Option<Notice>,
    /// When the judgement changes by itself.
    timeout_in: Option<Duration>,
}

fn unready_service_fact(name: &str, service: Option<&ServiceSpec>, pod: &Labels) -> Fact {
    let selects_pod = |service: &ServiceSpec| {
        let selector = service.selector.as_ref().filter(|selector| !selector.is_empty());
        selector.is_some_and(|selector| selector.iter().all(|(key, value)| pod.get(key) == Some(value)))
    };
    match service {
        None => Fact::Unmet(format!("the Service {name}, which does not exist yet")),
        Some(service) if service.type_.as_deref() == Some("ExternalName") => Fact::Endless(format!(
            "The wait for the Service {name} is skipped: an ExternalName Service has no endpoints. Use a tcpSocket wait."
        )),
        Some(service) if selects_pod(service) => Fact::Endless(format!(
            "The wait for the Service {name} is skipped: it selects this Pod, so the Pod would wait for itself. Narrow \
             the policy's selector."
        )),
        Some(_) => Fact::Unmet(format!("the Service {name}, which has no ready endpoint")),
    }
}

/// The state of a Job that exists counts, even if an earlier Job of the same name is remembered.
fn job_fact(name: &str, state: Option<&JobState>, remembered: bool, is_pods_own: bool) -> Fact {
    match state {
        _ if is_pods_own => Fact::Endless(format!(
            "The wait for the Job {name} is skipped: this Pod belongs to that Job. Narrow the policy's selector."
        )),
        Some(JobState::Complete) => Fact::Met,
        None if remembered => Fact::Met,
        None => Fact::Unmet(format!("the Job {name}, which does not exist yet")),
        Some(JobState::Failed { reason }) => {
            Fact::Unmet(format!("the Job {name}, which has failed ({reason}) and must be created again"))
        }
        Some(JobState::Pending | JobState::Running | JobState::Stopping | JobState::Interrupted) => {
            Fact::Unmet(format!("the Job {name}, which has not completed"))
        }
    }
}

fn judge(wait: &Wait, fact: Fact, waited: Duration, can_fail: bool) -> Judgement {
    let seconds = wait.timeout();
    let timeout_in = Duration::from_secs(seconds.into()).checked_sub(waited).filter(|left| !left.is_zero());
    let fails = can_fail && matches!((&fact, timeout_in, wait.on_timeout()), (Fact::Unmet(_), None, OnFailure::Fail));
    let (holds, notice) = match (fact, timeout_in, wait.on_timeout()) {
        (Fact::Met, ..) => return Judgement::default(),
        (Fact::Endless(why), ..) => (false, Notice::warning("WaitLeftOut", why)),
        (Fact::Unmet(what), Some(_), _) => (true, Notice::normal("Waiting", format!("Waiting for {what}."))),
        (Fact::Unmet(what), None, OnFailure::Continue) => (
            false,
            Notice::warning(
                "WaitTimedOut",
                format!("Stopped waiting after {seconds} s for {what}, because onFailure is Continue."),
            ),
        ),
        (Fact::Unmet(what), None, OnFailure::Fail) if fails => (
            true,
            Notice::warning("WaitTimedOut", format!("The Pod has failed, after waiting {seconds} s for {what}.")),
        ),
        (Fact::Unmet(what), None, OnFailure::Fail) => {
            let fix =
                "The Pod stays gated until that is fixed, or until you remove the wait or set onFailure: Continue.";
            (true, Notice::warning("WaitTimedOut", format!("Still waiting after {seconds} s for {what}. {fix}")))
        }
    };
    Judgement { holds, fails, notice: Some(notice), timeout_in: timeout_in.filter(|_| holds) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_timeout_releases_only_under_continue() {
        let outcome = |on_failure, waited| {
            let wait = Wait { timeout_seconds: Some(10), on_failure, ..Wait::default() };
            let judgement = judge(&wait, Fact::Unmet("it".to_owned()), Duration::from_secs(waited), false);
            (judgement.holds, judgement.notice.unwrap().reason, judgement.timeout_in.map(|left| left.as_secs()))
        };
        assert_eq!(outcome(Some(OnFailure::Continue), 4), (true, "Waiting", Some(6)));
        assert_eq!(outcome(Some(OnFailure::Continue), 10), (false, "WaitTimedOut", None));
        assert_eq!(outcome(None, 10), (true, "WaitTimedOut", None));
    }

    #[test]
    fn a_timeout_fails_only_a_pod_that_runs_to_an_end_and_only_under_fail() {
        let fails = |on_failure, waited, can_fail| {
            let wait = Wait { timeout_seconds: Some(10), on_failure, ..Wait::default() };
            judge(&wait, Fact::Unmet("it".to_owned()), Duration::from_secs(waited), can_fail).fails
        };
        assert!(fails(None, 10, true) && fails(Some(OnFailure::Fail), 10, true));
        assert!(!fails(None, 9, true) && !fails(None, 10, false) && !fails(Some(OnFailure::Continue), 10, true));
    }

    #[test]
    fn a_service_that_selects_the_pod_is_not_awaited_but_one_without_a_selector_is() {
        let pod = Labels::from([("app".to_owned(), "web".to_owned()), ("tier".to_owned(), "front".to_owned())]);
        let fact =
            |selector| unready_service_fact("s", Some(&ServiceSpec { selector, ..ServiceSpec::default() }), &pod);
        assert!(matches!(fact(Some([("app".to_owned(), "web".to_owned())].into())), Fact::Endless(_)));
        assert!(matches!(fact(Some([("app".to_owned(), "db".to_owned())].into())), Fact::Unmet(_)));
        assert!(matches!(fact(None), Fact::Unmet(_)));
    }

    #[test]
    fn a_remembered_job_counts_only_once_it_has_gone() {
        assert_eq!(job_fact("seed", None, true, false), Fact::Met);
        assert!(matches!(job_fact("seed", Some(&JobState::Running), true, false), Fact::Unmet(_)));
        assert!(matches!(job_fact("seed", Some(&JobState::Running), false, true), Fact::Endless(_)));
    }
}
