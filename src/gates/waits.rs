//! Whether a `service` or `job` wait still holds a Pod, and what to tell its owner.

use std::time::Duration;

use k8s_openapi::api::core::v1::ServiceSpec;
use lifecycle_engine::{
    api::{OnFailure, Wait},
    pod::Labels,
};

use super::{notice::Notice, views::JobState};

/// What is known of the thing awaited.
#[derive(Clone, Debug, PartialEq)]
pub enum Fact {
    Met,
    /// What is awaited and how it stands.
    Unmet(String),
    /// Why waiting would never end.
    Futile(String),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Judgement {
    pub holds: bool,
    pub notice: Option<Notice>,
    /// When the judgement changes by itself.
    pub timeout_in: Option<Duration>,
}

pub fn service_fact(name: &str, service: Option<&ServiceSpec>, has_ready_endpoint: bool, pod: &Labels) -> Fact {
    let selects_pod = |service: &ServiceSpec| {
        let selector = service.selector.as_ref().filter(|selector| !selector.is_empty());
        selector.is_some_and(|selector| selector.iter().all(|(key, value)| pod.get(key) == Some(value)))
    };
    match service {
        _ if has_ready_endpoint => Fact::Met,
        None => Fact::Unmet(format!("the Service {name}, which does not exist yet")),
        Some(service) if service.type_.as_deref() == Some("ExternalName") => Fact::Futile(format!(
            "The wait for the Service {name} is left out: an ExternalName Service has no endpoints. Use a tcpSocket wait."
        )),
        Some(service) if selects_pod(service) => Fact::Futile(format!(
            "The wait for the Service {name} is left out: it selects this very Pod, which would wait for itself. Narrow \
             the policy's selector."
        )),
        Some(_) => Fact::Unmet(format!("the Service {name}, which has no ready endpoint")),
    }
}

/// A Job that exists speaks for itself, even if an earlier one of its name is remembered.
pub fn job_fact(name: &str, state: Option<&JobState>, remembered: bool, is_pods_own: bool) -> Fact {
    match state {
        _ if is_pods_own => Fact::Futile(format!(
            "The wait for the Job {name} is left out: this Pod is that Job's own. Narrow the policy's selector."
        )),
        Some(JobState::Complete) => Fact::Met,
        None if remembered => Fact::Met,
        None => Fact::Unmet(format!("the Job {name}, which does not exist yet")),
        Some(JobState::Failed { reason }) => {
            Fact::Unmet(format!("the Job {name}, which has failed ({reason}) and must be created again"))
        }
        Some(JobState::Pending | JobState::Running) => Fact::Unmet(format!("the Job {name}, which has not completed")),
    }
}

pub fn judge(wait: &Wait, fact: Fact, waited: Duration) -> Judgement {
    let seconds = wait.timeout();
    let timeout_in = Duration::from_secs(seconds.into()).checked_sub(waited).filter(|left| !left.is_zero());
    let (holds, notice) = match (fact, timeout_in, wait.on_timeout()) {
        (Fact::Met, ..) => return Judgement::default(),
        (Fact::Futile(why), ..) => (false, Notice::warning("WaitLeftOut", why)),
        (Fact::Unmet(what), Some(_), _) => (true, Notice::normal("Waiting", format!("Waiting for {what}."))),
        (Fact::Unmet(what), None, OnFailure::Continue) => (
            false,
            Notice::warning("WaitTimedOut", format!("Going on after {seconds} s without {what}, as onFailure says.")),
        ),
        (Fact::Unmet(what), None, OnFailure::Fail) => {
            let fix =
                "The Pod stays gated until that is mended, or the policy drops the wait or sets onFailure: Continue.";
            (true, Notice::warning("WaitTimedOut", format!("Still waiting after {seconds} s for {what}. {fix}")))
        }
    };
    Judgement { holds, notice: Some(notice), timeout_in: timeout_in.filter(|_| holds) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_timeout_releases_only_under_continue() {
        let outcome = |on_failure, waited| {
            let wait = Wait { timeout_seconds: Some(10), on_failure, ..Wait::default() };
            let judgement = judge(&wait, Fact::Unmet("it".to_owned()), Duration::from_secs(waited));
            (judgement.holds, judgement.notice.unwrap().reason, judgement.timeout_in.map(|left| left.as_secs()))
        };
        assert_eq!(outcome(Some(OnFailure::Continue), 4), (true, "Waiting", Some(6)));
        assert_eq!(outcome(Some(OnFailure::Continue), 10), (false, "WaitTimedOut", None));
        assert_eq!(outcome(None, 10), (true, "WaitTimedOut", None));
    }

    #[test]
    fn a_service_that_selects_the_pod_is_not_awaited_but_one_without_a_selector_is() {
        let pod = Labels::from([("app".to_owned(), "web".to_owned()), ("tier".to_owned(), "front".to_owned())]);
        let fact = |selector| service_fact("s", Some(&ServiceSpec { selector, ..ServiceSpec::default() }), false, &pod);
        assert!(matches!(fact(Some([("app".to_owned(), "web".to_owned())].into())), Fact::Futile(_)));
        assert!(matches!(fact(Some([("app".to_owned(), "db".to_owned())].into())), Fact::Unmet(_)));
        assert!(matches!(fact(None), Fact::Unmet(_)));
    }

    #[test]
    fn a_remembered_job_counts_only_once_it_has_gone() {
        assert_eq!(job_fact("seed", None, true, false), Fact::Met);
        assert!(matches!(job_fact("seed", Some(&JobState::Running), true, false), Fact::Unmet(_)));
        assert!(matches!(job_fact("seed", Some(&JobState::Running), false, true), Fact::Futile(_)));
    }
}
