//! Runs one step of a hook, with its retries.

use std::time::{Duration, Instant};

use lifecycle_plan::{Check, HookPlan, OnFailure, Repeat, Step, WHEN_SECONDS};

use super::{action::Work, context::Context, progress::Outcome, repeat};
use crate::{
    attempt::{self, Verdict},
    deadline::Deadline,
    failure::Failure,
    log::Output,
    net::database::CheckMethod,
};

const RETRY_PAUSE: Duration = Duration::from_secs(1);

/// A step, or the container's own hook.
pub(super) struct ChainStep<'a> {
    pub label: String,
    work: Work<'a>,
    timeout_seconds: Option<u32>,
    retries: u32,
    when: &'a [Check],
    repeat: Option<Repeat>,
    /// The name under which success is remembered across restarts.
    pub once_per_pod: Option<&'a str>,
    pub on_failure: OnFailure,
}

impl<'a> ChainStep<'a> {
    pub fn of(hook: &str, step: &'a Step) -> Self {
        Self {
            label: format!("{hook} step \"{}\"", step.name),
            work: Work::Step(&step.action),
            timeout_seconds: step.timeout_seconds,
            retries: step.retries,
            when: &step.when,
            repeat: step.repeat,
            once_per_pod: step.once_per_pod.then_some(&step.name),
            on_failure: step.on_failure,
        }
    }

    pub fn chain(plan: &'a HookPlan) -> Vec<Self> {
        let steps = plan.steps.iter().map(|step| Self::of(plan.hook.as_str(), step));
        let own = plan.own.as_ref().and_then(Work::own).map(|work| Self {
            label: format!("{} own hook", plan.hook),
            work,
            timeout_seconds: None,
            retries: 0,
            when: &[],
            repeat: None,
            once_per_pod: None,
            on_failure: OnFailure::Fail,
        });
        steps.chain(own).collect()
    }

    pub async fn run(&self, context: &Context<'_>) -> Outcome {
        if let Some(outcome) = self.unmet_condition(context).await {
            return outcome;
        }
        let deadline = Deadline::after_seconds(self.timeout_seconds).earlier(context.deadline);
        let context = &Context { deadline, ..*context };
        context.say(format_args!("started: {}", self.work));
        let started = Instant::now();
        let mut output = Output::new(context.log, context.label);
        let result = self.attempts(context, &mut output).await;
        output.end(result.is_err());
        let seconds = started.elapsed().as_secs_f64();
        match result {
            Ok(()) => {
                context.say(format_args!("succeeded in {seconds:.2}s"));
                Outcome::Succeeded
            }
            Err(open @ (Failure::StillOpen(_) | Failure::StillBusy)) => {
                context.say(format_args!("{open}, after {seconds:.2}s"));
                Outcome::GaveUp(open.to_string())
            }
            Err(failure) => {
                let next = if self.on_failure == OnFailure::Continue { "; continuing" } else { "" };
                context.say(format_args!("failed after {seconds:.2}s: {failure}{next}"));
                Outcome::Failed(failure.to_string())
            }
        }
    }

    /// The step's outcome, unless all of its `when` checks pass.
    async fn unmet_condition(&self, context: &Context<'_>) -> Option<Outcome> {
        self.when.first()?;
        let mut methods = vec![CheckMethod::FIRST; self.when.len()];
        let checks = attempt::all(self.when, &mut methods, Duration::from_secs(WHEN_SECONDS.into()));
        let skip = |check, why: Failure| {
            context.say(format_args!("skipped: its condition {check} is not met: {why}"));
            Some(Outcome::Skipped)
        };
        let cause = match context.deadline.limit(checks).await {
            Some(Verdict::AllPass) => return None,
            Some(Verdict::Fails(check, why)) => return skip(check, why),
            Some(Verdict::Late(check)) => return skip(check, attempt::cut_short(check)),
            Some(Verdict::None(check, why)) => format!("its condition {check} cannot be checked: {why}"),
            None => Failure::NoTimeLeft.to_string(),
        };
        context.say(format_args!("failed: {cause}"));
        Some(Outcome::Failed(cause))
    }

    async fn attempt(&self, context: &Context<'_>, output: &mut Output<'_>) -> Result<(), Failure> {
        match self.repeat.zip(self.work.request()) {
            Some((times, (method, request))) => repeat::run(context, output, &method, request, times).await,
            None => self.work.attempt(context, output).await,
        }
    }

    async fn attempts(&self, context: &Context<'_>, output: &mut Output<'_>) -> Result<(), Failure> {
        if context.deadline.has_passed() && self.work.needs_time() {
            return Err(Failure::NoTimeLeft);
        }
        for retry in 1..=self.retries {
            let result = self.attempt(context, output).await;
            output.flush();
            match result {
                Err(failure) if !context.deadline.has_passed() => {
                    context.say(format_args!("will retry ({retry} of {}): {failure}", self.retries));
                    if !context.deadline.pause(RETRY_PAUSE).await {
                        return Err(Failure::timed_out(Some(failure)));
                    }
                }
                result => return result,
            }
        }
        self.attempt(context, output).await
    }
}
