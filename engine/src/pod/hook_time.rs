//! How long a hook is known to take.

use lifecycle_agent::plan::{self, Action, HookPlan, OwnHook, PlanError};
use serde_json::Value;

use super::{items, seconds, shell::Script};

/// The plan in a hook's handler, if the handler is one of ours.
pub fn agent_plan(handler: &Value) -> Option<Result<HookPlan, PlanError>> {
    match items(&handler["exec"]["command"]) {
        [program, verb, Value::String(text)] if program == plan::INSTALLED_PATH && verb == "hook" => {
            Some(plan::decode(text))
        }
        _ => None,
    }
}

/// The seconds that a handler sleeps, or that our plan in it may take. What can't be known counts as 0.
pub fn known_hook_seconds(handler: &Value) -> u32 {
    match agent_plan(handler) {
        Some(plan) => plan.map_or(0, |plan| known_plan_seconds(&plan)),
        None => seconds(&handler["sleep"]["seconds"])
            .unwrap_or_else(|| sleep_seconds(items(&handler["exec"]["command"]).iter().filter_map(Value::as_str))),
    }
}

/// The time of a plan's steps and own hook, within its cap.
pub fn known_plan_seconds(plan: &HookPlan) -> u32 {
    let steps = known_step_seconds(plan);
    match (&plan.own, plan.timeout_seconds) {
        // The cap is the own hook's only deadline.
        (Some(OwnHook::Exec { .. } | OwnHook::HttpGet(_)), Some(cap)) => cap,
        (Some(OwnHook::Exec { command }), None) => {
            steps.saturating_add(sleep_seconds(command.iter().map(String::as_str)))
        }
        (_, cap) => steps.min(cap.unwrap_or(u32::MAX)),
    }
}

/// The sum of a plan's sleeps and deadlines.
pub fn known_step_seconds(plan: &HookPlan) -> u32 {
    let steps = plan.steps.iter().map(|step| match step.action {
        Action::Sleep { seconds } => seconds,
        _ => step.timeout_seconds.unwrap_or(0),
    });
    steps.fold(0, u32::saturating_add)
}

fn sleep_seconds<'a>(command: impl Iterator<Item = &'a str> + Clone) -> u32 {
    // Most hooks need no parsing.
    if !command.clone().any(|word| word.contains("sleep")) {
        return 0;
    }
    Script::new(&command.collect::<Vec<_>>()).sleep_seconds(&[])
}
