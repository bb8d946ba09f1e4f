//! How long a hook is known to take. Grace periods are sized by this, and the rules check them by it.

use lifecycle_plan as plan;
use lifecycle_plan::{Action, HookPlan, OwnHook, PlanError, Step};
use serde_json::Value;

use super::{
    fields::{items, seconds},
    relay,
    shell::{Fault, Script},
};

/// The plan in a hook's handler, if the handler runs the agent.
pub fn agent_plan(handler: &Value) -> Option<Result<HookPlan, PlanError>> {
    match items(&handler["exec"]["command"]) {
        [program, verb, Value::String(text)] if program == plan::INSTALLED_PATH && verb == "hook" => {
            Some(plan::decode(text))
        }
        _ => None,
    }
}

/// The seconds for which a hook holds SIGTERM back from a running app. What can't be known counts as 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct HookTime {
    /// Its sleeps.
    pub least: u32,
    /// Its sleeps and timeouts.
    pub most: u32,
    /// After that time, it runs a command that never ends.
    pub is_endless: bool,
}

impl HookTime {
    /// `env` is the container's. An existing hook counts the same whether or not a policy chains it.
    pub fn of(handler: &Value, env: &[Value]) -> Self {
        if let Some(wait) = relay::wait_in(handler) {
            return Self { least: wait.sleep_seconds, most: wait.most_seconds(), is_endless: false };
        }
        match (agent_plan(handler), seconds(&handler["sleep"]["seconds"])) {
            (Some(plan), _) => plan.map(|plan| Self::of_plan(&plan, env)).unwrap_or_default(),
            (None, Some(native)) => Self { least: native, most: native, is_endless: false },
            (None, None) => Self::of_command(items(&handler["exec"]["command"]).iter().filter_map(Value::as_str), env),
        }
    }

    /// The same, without the commands that cannot run. Only the rules use this. Grace periods are sized by
    /// [`Self::of`], so that a wrong verdict can never shorten one.
    pub fn of_what_runs(handler: &Value, env: &[Value]) -> Self {
        let Some(Ok(plan)) = agent_plan(handler) else {
            let command: Vec<_> = items(&handler["exec"]["command"]).iter().filter_map(Value::as_str).collect();
            let of_part = |fault: Fault| Self::of_command(["sh", "-c", fault.still_runs].into_iter(), env);
            return Fault::of(&command).map_or_else(|| Self::of(handler, env), of_part);
        };
        Self::of_what_runs_in(plan, env)
    }

    /// The same for a plan that is decoded already.
    pub(crate) fn of_what_runs_in(mut plan: HookPlan, env: &[Value]) -> Self {
        plan.steps.retain(|step| step_fault(step).is_none_or(|fault| !fault.still_runs.is_empty()));
        if let Some(OwnHook::Exec { command }) = &plan.own
            && let Some(Fault { still_runs, .. }) = command_fault(command)
        {
            let command = ["sh", "-c", still_runs].map(str::to_owned).into();
            plan.own = (!still_runs.is_empty()).then_some(OwnHook::Exec { command });
        }
        Self::of_plan(&plan, env)
    }

    pub fn of_plan(plan: &HookPlan, env: &[Value]) -> Self {
        let own = match &plan.own {
            Some(OwnHook::Exec { command }) => Self::of_command(command.iter().map(String::as_str), env),
            _ => Self::default(),
        };
        let most = match (&plan.own, plan.timeout_seconds) {
            // The chain's timeout is the only one that the existing hook has.
            (Some(OwnHook::Exec { .. } | OwnHook::HttpGet(_)), Some(cap)) => cap,
            (_, cap) => plan.step_seconds().saturating_add(own.most).min(cap.unwrap_or(u32::MAX)),
        };
        let least = plan.sleep_seconds().saturating_add(if own.is_endless { most } else { own.least }).min(most);
        Self { least, most, is_endless: own.is_endless && plan.timeout_seconds.is_none() }
    }

    fn of_command<'a>(command: impl Iterator<Item = &'a str>, env: &[Value]) -> Self {
        let script = Script::new(&command.collect::<Vec<_>>());
        if script.stops_app_first() {
            return Self::default();
        }
        let sleeps = script.sleep_seconds(env);
        Self { least: sleeps, most: sleeps, is_endless: script.is_endless() }
    }
}

/// Why this step cannot run, if it runs a command.
pub fn step_fault(step: &Step) -> Option<Fault<'_>> {
    let Action::Exec { command } = &step.action else { return None };
    // The agent turns `$$(` into `$(`, so the shell gets another script than this.
    command_fault(command).filter(|_| !command.iter().any(|word| word.contains("$$(")))
}

fn command_fault(command: &[String]) -> Option<Fault<'_>> {
    Fault::of(&command.iter().map(String::as_str).collect::<Vec<_>>())
}

/// [`HookTime::most`], where the container's variables are not known.
pub fn known_hook_seconds(handler: &Value) -> u32 {
    HookTime::of(handler, &[]).most
}

/// [`HookTime::most`] of a plan, where the container's variables are not known.
pub fn known_plan_seconds(plan: &HookPlan) -> u32 {
    HookTime::of_plan(plan, &[]).most
}

/// Whether the container has a postStart hook that takes time. The one that `markStopping` or `busy` adds takes none.
pub fn has_post_start(container: &Value) -> bool {
    let hook = &container["lifecycle"]["postStart"];
    hook.is_object() && !agent_plan(hook).is_some_and(|plan| plan.is_ok_and(|plan| plan.is_empty()))
}
