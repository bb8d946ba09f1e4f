//! `preview`: what each Pod becomes.

use std::io::Write;

use anstyle::Style;
use anyhow::Result;
use lifecycle_engine::{admission::Decision, k8s::pod, mutate};
use serde_json::Value;
use similar::{ChangeTag, TextDiff};

use super::verdict::Verdict;
use crate::{
    args::{Preview, PreviewFormat, Scope},
    input::{Source, Unreadable},
    inventory::{Entry, Evaluated, Inventory, Pods},
    manifest::print::yaml,
    terminal::{self, BOLD, CYAN, DIM, GREEN, Output, PLAIN, RED},
};

pub fn run(args: &Preview, scope: &Scope, out: &mut Output) -> Result<Verdict> {
    let (mut inventory, unreadable) = match args.output {
        PreviewFormat::Diff | PreviewFormat::Summary => Inventory::from_readable_files(&args.files, scope),
        // These may be piped to kubectl, which must not get manifests that lack an object or a policy.
        PreviewFormat::Yaml | PreviewFormat::Json => {
            (Inventory::from_files(&args.files, scope)?, Unreadable::default())
        }
    };
    if let Some(image) = &args.agent_image {
        inventory.settings.image.clone_from(image);
    }
    if inventory.policies.iter().next().is_none() && unreadable.is_empty() {
        terminal::warn("the input has no ManagedLifecycle or ClusterManagedLifecycle; add a policy file with -f");
    }
    let (mut verdict, mut is_first) = (Verdict::Pass, true);
    let print = |shown: ObjectOutput| {
        match args.output {
            PreviewFormat::Diff | PreviewFormat::Summary => {
                shown.lines.into_iter().try_for_each(|line| out.line(&[line]))?;
                // The workload's warnings follow on standard error.
                out.flush()?;
            }
            PreviewFormat::Yaml => write!(out, "{}{}", if is_first { "" } else { "---\n" }, shown.document)?,
            PreviewFormat::Json => write!(out, "{}\n    {}", if is_first { LIST_START } else { "," }, shown.document)?,
        }
        is_first = false;
        for warning in &shown.warnings {
            terminal::warn(warning);
        }
        for denial in &shown.denials {
            terminal::error(&terminal::escape_controls(denial));
            verdict = Verdict::Fail;
        }
        Ok(())
    };
    inventory.map(|entry, evaluated| show(entry, evaluated, args.output), print)?;
    if args.output == PreviewFormat::Json {
        writeln!(out, "{}]\n}}", if is_first { LIST_START } else { "\n  " })?;
    }
    unreadable.into_result().map(|()| verdict)
}

/// The List is written piece by piece, so that it is never held whole.
const LIST_START: &str = "{\n  \"apiVersion\": \"v1\",\n  \"kind\": \"List\",\n  \"items\": [";

/// All that is printed for one object.
#[derive(Default)]
struct ObjectOutput {
    document: String,
    lines: Vec<(Style, String)>,
    warnings: Vec<String>,
    denials: Vec<String>,
}

fn show(entry: &Entry, evaluated: Option<(&Pods, Evaluated)>, format: PreviewFormat) -> Result<ObjectOutput> {
    let Some((pods, Evaluated { mut object, pod, mut decision, replace_timeout })) = evaluated else {
        return Ok(ObjectOutput { document: document(&entry.object()?, format)?, ..ObjectOutput::default() });
    };
    let place = entry.source.as_ref().map(Source::start).unwrap_or_default();
    let title = pods.as_written(&object);
    let warnings = decision.warnings(&pod).iter().map(|warning| format!("{place}: {title}: {warning}")).collect();
    let denials = decision.denials.iter().map(|why| format!("{place}: {title} would be denied: {why}")).collect();
    let heading = format!("{title} ({place})");
    let mut lines = Vec::from_iter((format == PreviewFormat::Summary).then(|| summary(&heading, &decision, &pod)));
    let hold = decision.mutated.as_ref().and_then(|mutated| decision.matched.longest_hold(mutated));
    let hold = hold.map(|seconds| format!("an eviction would wait up to {seconds} s while the Pod is busy"));
    let before = (format == PreviewFormat::Diff).then(|| pods.kind.template(&object).clone());
    if let Some(mutated) = decision.mutated.take() {
        pods.kind.write_back(&mut object, mutated);
    }
    if let Some(before) = before {
        lines = diff(&heading, &decision, &before, pods.kind.template(&object))?;
    }
    let eviction = replace_timeout.map(|timeout| format!("an eviction would wait up to {timeout} s for a replacement"));
    let policy = decision.matched.merged();
    let after = policy.after.iter().filter(|it| it.step.followed_by(&pods.workload).is_none());
    let after = after.filter(|it| {
        it.step.from.as_ref().is_none_or(|from| pod::all_containers(&pod).any(|it| pod::name(it) == from))
    });
    let after = after.map(|it| format!("{} would run as a Job after each rollout", it.step.name));
    for effect in eviction.into_iter().chain(hold).chain(after).filter(|_| decision.denials.is_empty()) {
        match lines.as_mut_slice() {
            [(_, line)] if format == PreviewFormat::Summary => *line = format!("{line}; {effect}"),
            _ => lines.push((CYAN, format!("# {heading}: {effect}"))),
        }
    }
    Ok(ObjectOutput { document: document(&object, format)?, lines, warnings, denials })
}

fn summary(title: &str, decision: &Decision, pod: &Value) -> (Style, String) {
    if !decision.denials.is_empty() {
        return (RED, format!("{title}: would be denied"));
    }
    let Some(mutated) = decision.mutated.as_ref().filter(|mutated| mutate::is_changed(pod, mutated)) else {
        return (DIM, format!("{title}: unchanged, because {}", why_unchanged(decision)));
    };
    let changes = mutate::changes(pod, mutated);
    let changes = if changes.is_empty() { "change the Pod".to_owned() } else { changes.join(", ") };
    (PLAIN, format!("{title}: {} would {changes}", enforcing(decision)))
}

fn enforcing(decision: &Decision) -> String {
    decision.matched.enforcing.iter().map(|policy| policy.id.to_string()).collect::<Vec<_>>().join(", ")
}

fn why_unchanged(decision: &Decision) -> String {
    match (decision.matched.enforcing.is_empty(), decision.matched.is_empty()) {
        (_, true) => "no policy applies".to_owned(),
        (true, _) => "only Audit policies apply".to_owned(),
        _ => format!("only annotations are added, by {}", enforcing(decision)),
    }
}

fn document(object: &Value, format: PreviewFormat) -> Result<String> {
    match format {
        PreviewFormat::Diff | PreviewFormat::Summary => Ok(String::new()),
        PreviewFormat::Yaml => yaml(object),
        PreviewFormat::Json => Ok(terminal::json(object)?.replace('\n', "\n    ")),
    }
}

fn diff(title: &str, decision: &Decision, before: &Value, after: &Value) -> Result<Vec<(Style, String)>> {
    if !mutate::is_changed(before, after) {
        return Ok(vec![(DIM, format!("# {title} is unchanged: {}", why_unchanged(decision)))]);
    }
    let mut lines = vec![(BOLD, format!("--- {title}")), (BOLD, format!("+++ with {}", enforcing(decision)))];
    let (before, after) = (yaml(before)?, yaml(after)?);
    for hunk in TextDiff::from_lines(&before, &after).unified_diff().iter_hunks() {
        lines.push((CYAN, hunk.header().to_string()));
        lines.extend(hunk.iter_changes().map(|change| {
            let style = match change.tag() {
                ChangeTag::Delete => RED,
                ChangeTag::Insert => GREEN,
                ChangeTag::Equal => PLAIN,
            };
            (style, format!("{}{}", change.tag(), change.value().trim_end_matches('\n')))
        }));
    }
    Ok(lines)
}
