//! How long a hook is known to take.

use lifecycle_agent::plan::{self, Action, HookPlan, OwnHook, PlanError};
use serde_json::Value;

use super::{items, seconds};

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
        None => seconds(&handler["sleep"]["seconds"]).unwrap_or_else(|| {
            shell_sleep_seconds(
                &items(&handler["exec"]["command"]).iter().filter_map(Value::as_str).collect::<Vec<_>>(),
            )
        }),
    }
}

/// The sum of a plan's sleeps and deadlines, within its cap.
pub fn known_plan_seconds(plan: &HookPlan) -> u32 {
    let steps = plan.steps.iter().map(|step| match step.action {
        Action::Sleep { seconds } => seconds,
        _ => step.timeout_seconds.unwrap_or(0),
    });
    let steps = steps.fold(0, u32::saturating_add);
    match (&plan.own, plan.timeout_seconds) {
        // The cap is the own hook's only deadline.
        (Some(OwnHook::Exec { .. } | OwnHook::HttpGet(_)), Some(cap)) => cap,
        (Some(OwnHook::Exec { command }), None) => steps.saturating_add(shell_sleep_seconds(command)),
        (_, cap) => steps.min(cap.unwrap_or(u32::MAX)),
    }
}

/// The seconds that a command is sure to sleep: `sleep N` itself, or the sleeps of a shell script that are outside its
/// loops, branches and background jobs.
pub fn shell_sleep_seconds(command: &[impl AsRef<str>]) -> u32 {
    let words: Vec<&str> = command.iter().map(AsRef::as_ref).collect();
    let total = match without_launcher(&words) {
        [shell, rest @ ..] if ["sh", "bash", "ash", "dash", "zsh", "ksh"].contains(&base_name(shell)) => {
            let is_script_flag = |word: &&&str| word.starts_with('-') && !word.starts_with("--") && word.contains('c');
            let mut after_flag = rest.iter().skip_while(|word| !is_script_flag(word)).skip(1);
            after_flag.find(|word| !word.starts_with('-')).map_or(0.0, |script| script_sleep(script))
        }
        direct => command_sleep(direct),
    };
    #[expect(clippy::cast_possible_truncation, clippy::cast_sign_loss, reason = "the cast saturates, as wanted")]
    let whole = total.ceil() as u32;
    whole
}

fn script_sleep(script: &str) -> f64 {
    let code = script.lines().filter(|line| !line.trim_start().starts_with('#')).collect::<Vec<_>>().join(";");
    let mut depth = 0_u32;
    let mut total = 0.0;
    for statement in code.split(';').flat_map(|list| list.split("&&")) {
        let words: Vec<&str> = statement.split_whitespace().collect();
        match words.iter().find(|word| !["do", "then", "else"].contains(word)) {
            Some(&("while" | "until" | "for" | "if" | "case")) => depth += 1,
            Some(&("done" | "fi" | "esac")) => depth = depth.saturating_sub(1),
            _ if depth == 0 && !words.last().is_some_and(|word| word.ends_with('&')) => {
                total += command_sleep(without_launcher(&words));
            }
            _ => {}
        }
    }
    total
}

fn command_sleep(words: &[&str]) -> f64 {
    let [program, duration, ..] = words else { return 0.0 };
    if base_name(program) != "sleep" {
        return 0.0;
    }
    let units = [("s", 1.0), ("m", 60.0), ("h", 3600.0), ("", 1.0)];
    let duration = duration.trim_matches(['"', '\'']);
    let parsed = units.iter().find_map(|(unit, scale)| Some(duration.strip_suffix(unit)?.parse::<f64>().ok()? * scale));
    parsed.filter(|seconds| seconds.is_finite() && *seconds > 0.0).unwrap_or(0.0)
}

fn without_launcher<'a>(words: &'a [&'a str]) -> &'a [&'a str] {
    match words {
        [launcher, rest @ ..] if ["busybox", "env", "exec"].contains(&base_name(launcher)) => rest,
        _ => words,
    }
}

fn base_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_sleeps_that_surely_run_count() {
        for (command, expected) in [
            (&["sleep", "5"][..], 5),
            (&["/bin/busybox", "sleep", "1m"], 60),
            (&["sh", "-c", "touch /tmp/draining && sleep 45"], 45),
            (&["/bin/bash", "-ec", "sleep 2.5; nginx -s quit\n/bin/sleep 3s"], 6),
            (&["sh", "-c", "nginx -s quit; while killall -0 nginx; do sleep 1; done; sleep 4"], 4),
            (&["sh", "-c", "if test -e /x; then for i in 1 2; do sleep 9; done; sleep 9; fi"], 0),
            (&["sh", "-c", "flush || sleep 9"], 0),
            (&["sh", "-c", "sleep 9 &"], 0),
            (&["sh", "-c", "# sleep 9\nsleep $DELAY"], 0),
            (&["sleep", "infinity"], 0),
            (&["/app", "sleep", "9"], 0),
        ] {
            assert_eq!(shell_sleep_seconds(command), expected, "{command:?}");
        }
    }
}
