//! A container's postStart or preStop: the native sleep where that is enough, else one exec of the agent.

use lifecycle_plan as plan;
use lifecycle_plan::{Action, HookKind, HookPlan, OwnHook, PlanError, Step, busy::Reporter};
use serde_json::{Value, json};

use super::{
    agent, edit,
    notes::{Notes, Topic},
    pass::Pass,
    plans::{self, Unusable},
    pull,
    relay::Relayed,
    shell_sleep,
};
use crate::{
    api::{self, ExistingHook},
    k8s::pod::{self, HookTime},
    policy::{MergedContainer, MergedHook, NamedStep},
    stored::notes::{NoteKind, Remark},
};

const DEFAULT_TERMINATION_LOG: &str = "/dev/termination-log";

/// What a hook asks of the grace period.
#[derive(Clone, Copy, Debug, Default)]
pub struct Timing {
    /// Its known time, before a native sleep was cut to fit.
    pub wanted: u32,
    /// The part of that which the policies' steps take.
    pub ours: u32,
}

/// What a hook has to do besides the policies' steps.
#[derive(Clone, Copy)]
pub enum Duty<'a> {
    PostStart {
        reporter: Option<&'a Reporter>,
        /// The container's startup probe runs the steps.
        has_moved_steps: bool,
    },
    PreStop(Option<&'a Relayed<'a>>),
}

/// Writes the hook. `grace` is the most that the Pod's grace period can be, which a native sleep must not exceed.
pub fn apply(
    container: &mut Value,
    duty: Duty<'_>,
    policies: &MergedContainer<'_>,
    grace: u32,
    pass: &Pass<'_>,
    notes: &mut Notes,
) -> Timing {
    let kind = if matches!(duty, Duty::PostStart { .. }) { HookKind::PostStart } else { HookKind::PreStop };
    let subject = format!("{}'s {kind}", pod::name(container));
    let mut note = |kind, what: String| notes.add(Topic::Hook, kind, format!("{subject}: {what}"));
    let current = &container["lifecycle"][kind.as_str()];
    let own = match own_handler(current) {
        Ok(own) => own,
        Err(error) => {
            note(NoteKind::LeftOut, format!("the hook is not changed, because {error}"));
            return Timing::default();
        }
    };
    let without_steps = MergedHook { existing: policies.post_start.existing, ..MergedHook::default() };
    let chain = match duty {
        Duty::PreStop(relayed) => Chain { relayed, ..Chain::new(container, kind, policies, grace, pass) },
        Duty::PostStart { reporter, has_moved_steps } => {
            let needs_agent = reporter.is_some() || (marks_stopping(container) && may_restart(container, pass));
            let chain = Chain { needs_agent, reporter, ..Chain::new(container, kind, policies, grace, pass) };
            if has_moved_steps {
                chain.plan(None, &mut note);
                Chain { policy: &without_steps, ..chain }
            } else {
                chain
            }
        }
    };
    let (handler, timing) = chain.handler(&own, &mut note).unwrap_or_else(|| {
        let timing = Timing { wanted: HookTime::of(&own, pod::items(&container["env"])).most, ours: 0 };
        (own, timing)
    });
    if handler != *current {
        set_handler(container, kind, handler);
    }
    timing
}

/// The policies' postStart steps as a plan of their own, unless an existing hook depends on its place in the chain.
pub fn movable_post_start(container: &Value, policies: &MergedContainer<'_>, pass: &Pass<'_>) -> Option<HookPlan> {
    let chain = Chain::new(container, HookKind::PostStart, policies, 0, pass);
    let is_alone = own_handler(&container["lifecycle"]["postStart"]).is_ok_and(|own| own.is_null())
        || policies.post_start.existing == Some(ExistingHook::Replace);
    (is_alone && chain.agent_obstacle().is_none()).then(|| chain.plan(None, &mut |_, _| ())).filter(|it| !it.is_empty())
}

/// The handler that the container came with, also where an earlier mutation has put it in a plan.
fn own_handler(current: &Value) -> Result<Value, PlanError> {
    if let Some(wait) = pod::relay::wait_in(current) {
        return Ok(wait.own_sleep_seconds.map_or(Value::Null, |seconds| json!({"sleep": {"seconds": seconds}})));
    }
    let Some(plan) = pod::agent_plan(current) else {
        return Ok(shell_sleep::remove(current).unwrap_or_else(|| current.clone()));
    };
    Ok(plan?.own.as_ref().map_or(Value::Null, plans::own_handler))
}

fn marks_stopping(container: &Value) -> bool {
    let handler = &container["lifecycle"]["preStop"];
    // Decoding a plan costs more than writing it, and few have this step.
    handler["exec"]["command"][2].as_str().is_some_and(|text| text.contains("markStopping"))
        && pod::agent_plan(handler).and_then(Result::ok).is_some_and(|plan| plan.steps.iter().any(is_mark))
}

fn is_mark(step: &Step) -> bool {
    step.action == Action::MarkStopping {}
}

/// A container's own `restartPolicy` overrides the Pod's. Even with `Never`, it may have rules that restart it.
fn may_restart(container: &Value, pass: &Pass<'_>) -> bool {
    pass.restarts_containers() || pass.may_restart_all || !container["restartPolicy"].is_null()
}

fn set_handler(container: &mut Value, kind: HookKind, handler: Value) {
    if handler.is_null() {
        edit::remove(&mut container["lifecycle"], kind.as_str());
        if container["lifecycle"] == json!({}) {
            edit::remove(container, "lifecycle");
        }
    } else {
        container["lifecycle"][kind.as_str()] = handler;
    }
}

struct Chain<'a> {
    container: &'a Value,
    kind: HookKind,
    policy: &'a MergedHook<'a>,
    policies: &'a MergedContainer<'a>,
    /// The agent must run this postStart hook even if it has no steps: to remove the file of `markStopping`, or to start
    /// the `reporter`.
    needs_agent: bool,
    reporter: Option<&'a Reporter>,
    /// Only for preStop.
    relayed: Option<&'a Relayed<'a>>,
    grace: u32,
    pass: &'a Pass<'a>,
}

impl<'a> Chain<'a> {
    fn new(
        container: &'a Value,
        kind: HookKind,
        policies: &'a MergedContainer<'a>,
        grace: u32,
        pass: &'a Pass<'a>,
    ) -> Self {
        let policy = if kind == HookKind::PostStart { &policies.post_start } else { &policies.pre_stop };
        Self { container, kind, policy, policies, needs_agent: false, reporter: None, relayed: None, grace, pass }
    }

    /// The handler to write, null for none; or `None` where the container keeps its own.
    fn handler(&self, own: &Value, note: &mut impl FnMut(NoteKind, String)) -> Option<(Value, Timing)> {
        let existing = self.policy.existing.unwrap_or(ExistingHook::Chain);
        let asks_nothing = self.policy.steps.is_empty()
            && self.policy.timeout_seconds.is_none()
            && !self.needs_agent
            && self.relayed.is_none();
        match existing {
            ExistingHook::Keep if !own.is_null() => return None,
            ExistingHook::Chain | ExistingHook::Keep if asks_nothing => return None,
            _ if self.kind == HookKind::PreStop && self.grace == 0 => {
                note(NoteKind::LeftOut, "no steps are added, because the grace period is 0".to_owned());
                return None;
            }
            _ => {}
        }
        let own_handler = own;
        let own = if own.is_null() || existing == ExistingHook::Replace {
            None
        } else if let Some(own) = plans::own_hook(own, self.container) {
            Some(own)
        } else {
            note(
                NoteKind::LeftOut,
                "the hook is not changed, because the agent cannot run the existing hook".to_owned(),
            );
            return None;
        };
        let mut plan = self.plan(own, note);
        if may_starve_own_hook(&plan) {
            note(NoteKind::Info, Remark::OwnHookMayNotRun.to_string());
        }
        if plan.steps.is_empty() && !self.needs_agent {
            match plan.own {
                None => return Some((Value::Null, Timing::default())),
                Some(OwnHook::Exec { .. } | OwnHook::HttpGet(_)) if plan.timeout_seconds.is_some() => {}
                Some(_) => return None,
            }
        }
        if let Some(native) = self.native_wait(&plan) {
            return Some(native);
        }
        let sleep = native_sleep(&plan).filter(|_| !self.needs_agent);
        // A postStart sleep must fit in the grace period too, unless the agent does it.
        if sleep.is_none_or(|seconds| self.kind == HookKind::PostStart && seconds > self.grace) {
            match self.through_agent(&plan) {
                Ok(handler) => return Some((handler, timing(&plan, self.container))),
                Err(reason) => match self.through_shell(&plan, own_handler) {
                    Some(chained) => return Some(chained),
                    None => {
                        note(
                            NoteKind::LeftOut,
                            format!("everything that needs the agent is skipped, because {reason}"),
                        );
                    }
                },
            }
            plan.steps.retain(|step| !is_mark(step) && step.when.is_empty());
            plan.steps.iter_mut().for_each(|step| step.once_per_pod = false);
            if let Some(at) = plan.steps.iter().position(pod::relay::is_wait) {
                plan.steps = plan.steps[at.saturating_sub(1)..=at].to_vec();
                return self.native_wait(&plan);
            }
            plan.steps.truncate(1);
        }
        let seconds = native_sleep(&plan)?.min(self.grace);
        (seconds > 0).then(|| (json!({"sleep": {"seconds": seconds}}), timing(&plan, self.container)))
    }

    fn native_wait(&self, plan: &HookPlan) -> Option<(Value, Timing)> {
        let (handler, wait) = self.relayed?.without_agent(plan)?;
        Some((handler, Timing { wanted: wait.most_seconds(), ours: wait.most_seconds() }))
    }

    fn plan(&self, own: Option<OwnHook>, note: &mut impl FnMut(NoteKind, String)) -> HookPlan {
        let mut steps = Vec::new();
        for named in &self.policy.steps {
            if let (api::Action::Sleep(sleep), Some(limit)) = (named.action, named.step.timeout_seconds)
                && limit < sleep.seconds
            {
                note(NoteKind::Info, format!("the sleep of {} s {}, {limit} s", sleep.seconds, Remark::SleepCutByStep));
            }
            match self.step(named) {
                Ok(Step { action: Action::Sleep { seconds: 0 }, .. }) => {}
                Ok(step) => steps.push(step),
                Err(reason) => {
                    note(
                        NoteKind::LeftOut,
                        format!("step {} is skipped: {reason}", named.name.unwrap_or(named.action.keyword())),
                    );
                }
            }
        }
        if let Some(OwnHook::Sleep { seconds }) = own {
            lead_with_sleep(&mut steps, seconds);
        }
        self.relayed.inspect(|relayed| relayed.add_to(&mut steps));
        number_repeated_names(&mut steps);
        let sleeps = steps.iter().filter_map(Step::sure_sleep).fold(0, u32::saturating_add);
        if let Some(limit) = self.policy.timeout_seconds.filter(|limit| *limit < sleeps) {
            note(NoteKind::Info, format!("the sleeps of {sleeps} s {}, {limit} s", Remark::SleepCutByHook));
        }
        let mut before_first_sleep = steps.iter().take_while(|step| !matches!(step.action, Action::Sleep { .. }));
        if before_first_sleep.any(|step| matches!(step.action, Action::Drain { .. })) {
            note(NoteKind::Info, Remark::DrainWithoutSleep.to_string());
        }
        HookPlan {
            hook: self.kind,
            timeout_seconds: self.policy.timeout_seconds,
            steps,
            own,
            termination_log: self.termination_log(),
            host_pid: self.pass.host_pid,
            busy: self.reporter.cloned(),
        }
    }

    fn step(&self, named: &NamedStep<'_>) -> Result<Step, Unusable> {
        let step = plans::step(named, self.kind, self.policies.busy.as_ref(), self.container, self.pass)?;
        if is_mark(&step) && self.mark_would_stay() { Err(Unusable::MarkWouldStay) } else { Ok(step) }
    }

    /// A container without the agent gets no mark either, and that has a note of its own.
    fn mark_would_stay(&self) -> bool {
        if !may_restart(self.container, self.pass) || self.agent_obstacle().is_some() {
            return false;
        }
        let post_start = Chain::new(self.container, HookKind::PostStart, self.policies, self.grace, self.pass);
        let post_start = Chain { needs_agent: true, ..post_start };
        let own = own_handler(&self.container["lifecycle"]["postStart"]).ok();
        let handler = own.and_then(|own| post_start.handler(&own, &mut |_, _| ()));
        handler.is_none_or(|(handler, _)| pod::agent_plan(&handler).is_none())
    }

    fn agent_obstacle(&self) -> Option<&'static str> {
        self.pass.no_agent.or_else(|| agent::mount_obstacle(self.container))
    }

    fn termination_log(&self) -> Option<String> {
        let custom = termination_log(self.container);
        if self.container["terminationMessagePolicy"] != "FallbackToLogsOnError" {
            return custom;
        }
        Some(plan::with_log_fallback(custom.as_deref().unwrap_or(DEFAULT_TERMINATION_LOG)))
    }

    /// Only where the image's registry is the obstacle. A Windows Pod, for one, has no such shell.
    fn through_shell(&self, plan: &HookPlan, own: &Value) -> Option<(Value, Timing)> {
        let is_wanted = self.pass.avoids_agent() && self.pass.no_agent.is_none_or(|reason| reason == pull::MISSING);
        if !is_wanted || !is_plain_sleep(plan) || plan.own.is_none() {
            return None;
        }
        let ours = step_seconds(plan);
        let handler = shell_sleep::add(own, ours)?;
        let wanted = HookTime::of(&handler, pod::items(&self.container["env"])).most;
        Some((handler, Timing { wanted, ours }))
    }

    fn through_agent(&self, plan: &HookPlan) -> Result<Value, String> {
        if let Some(reason) = self.agent_obstacle() {
            return Err(reason.to_owned());
        }
        if self.pass.avoids_agent() && is_plain_sleep(plan) && !self.needs_agent {
            return Err(pull::UNCERTAIN.to_owned());
        }
        let text = plan::encode(plan).map_err(|error| error.to_string())?;
        Ok(json!({"exec": {"command": [plan::INSTALLED_PATH, "hook", text]}}))
    }
}

/// The container's `terminationMessagePath`, unless it is the default.
pub fn termination_log(container: &Value) -> Option<String> {
    container["terminationMessagePath"].as_str().filter(|path| *path != DEFAULT_TERMINATION_LOG).map(str::to_owned)
}

/// The length of the chain, if it is nothing but one sleep.
fn native_sleep(plan: &HookPlan) -> Option<u32> {
    match (plan.steps.as_slice(), &plan.own) {
        ([step], None | Some(OwnHook::Sleep { .. })) => step.native_sleep().map(|_| pod::known_plan_seconds(plan)),
        _ => None,
    }
}

/// Whether the policies ask only for sleeps, which users expect to need no agent.
fn is_plain_sleep(plan: &HookPlan) -> bool {
    plan.timeout_seconds.is_none() && plan.steps.iter().all(|step| step.native_sleep().is_some())
}

fn may_starve_own_hook(plan: &HookPlan) -> bool {
    matches!(plan.own, Some(OwnHook::Exec { .. } | OwnHook::HttpGet(_)))
        && plan.timeout_seconds == Some(step_seconds(plan))
}

fn timing(plan: &HookPlan, container: &Value) -> Timing {
    Timing { wanted: HookTime::of_plan(plan, pod::items(&container["env"])).most, ours: step_seconds(plan) }
}

fn step_seconds(plan: &HookPlan) -> u32 {
    plan.step_seconds().min(plan.timeout_seconds.unwrap_or(u32::MAX))
}

fn lead_with_sleep(steps: &mut Vec<Step>, own_seconds: u32) {
    match steps.iter_mut().find(|step| !is_mark(step)) {
        Some(Step { action: Action::Sleep { seconds }, once_per_pod: false, when, .. }) if when.is_empty() => {
            *seconds = own_seconds.max(*seconds);
        }
        _ if own_seconds == 0 => {}
        _ => steps.insert(0, Step::plain("own-sleep", Action::Sleep { seconds: own_seconds }, None)),
    }
}

/// The agent remembers what it has done by the step's name.
pub fn number_repeated_names(steps: &mut [Step]) {
    for index in 1..steps.len() {
        let name = steps[index].name.clone();
        let mut count = 1;
        while steps[..index].iter().any(|earlier| earlier.name == steps[index].name) {
            count += 1;
            steps[index].name = format!("{name}-{count}");
        }
    }
}
