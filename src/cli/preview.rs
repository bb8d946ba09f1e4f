//! `preview`: what each Pod becomes.

use std::io::Write;

use anyhow::Result;
use serde_json::Value;
use similar::{ChangeTag, TextDiff};

use super::{
    Verdict,
    args::{Preview, PreviewFormat, Scope},
    input::Source,
    inventory::{Inventory, Judged, Pods},
    manifest,
    terminal::{self, BOLD, CYAN, DIM, GREEN, Output, PLAIN, RED},
};
use crate::admission::Decision;

pub fn run(args: &Preview, scope: &Scope, out: &mut Output) -> Result<Verdict> {
    let mut inventory = Inventory::from_files(&args.files, scope)?;
    if let Some(image) = &args.agent_image {
        inventory.settings.image.clone_from(image);
    }
    if inventory.policies.iter().next().is_none() {
        terminal::warn("the input has no ManagedLifecycle or ClusterManagedLifecycle; add one with another -f");
    }
    let mut printer = Printer { format: args.output, out, printed: 0 };
    let mut verdict = Verdict::Pass;
    inventory.for_each(|entry, judged| {
        let Some((pods, Judged { mut object, pod, mut decision })) = judged else {
            return printer.document(&entry.object()?);
        };
        let place = entry.source.as_ref().map(Source::start).unwrap_or_default();
        let title = format!("{}/{}", pods.kind.name, manifest::name(&object));
        let (warnings, denials) = (decision.warnings(&pod), std::mem::take(&mut decision.denials));
        let before = (args.output == PreviewFormat::Diff).then(|| pods.kind.template(&object).clone());
        if let Some(mutated) = decision.mutated.take() {
            pods.kind.write_back(&mut object, mutated);
        }
        match before {
            Some(before) => printer.diff(&format!("{title} ({place})"), pods, &decision, &before, &object)?,
            None => printer.document(&object)?,
        }
        for warning in warnings {
            terminal::warn(&format!("{place}: {title}: {warning}"));
        }
        for denial in denials {
            terminal::error(&terminal::harmless(&format!("{place}: {title} would be denied: {denial}")));
            verdict = Verdict::Fail;
        }
        Ok(())
    })?;
    printer.finish()?;
    Ok(verdict)
}

struct Printer<'a> {
    format: PreviewFormat,
    out: &'a mut Output,
    printed: usize,
}

const LIST_START: &str = "{\n  \"apiVersion\": \"v1\",\n  \"kind\": \"List\",\n  \"items\": [";

impl Printer<'_> {
    /// Each is printed as it comes, so that no more than one is held.
    fn document(&mut self, object: &Value) -> Result<()> {
        let first = self.printed == 0;
        match self.format {
            PreviewFormat::Diff => return Ok(()),
            PreviewFormat::Yaml => write!(self.out, "{}{}", if first { "" } else { "---\n" }, yaml(object)?)?,
            PreviewFormat::Json => {
                let item = terminal::json(object)?.replace('\n', "\n    ");
                write!(self.out, "{}\n    {item}", if first { LIST_START } else { "," })?;
            }
        }
        self.printed += 1;
        Ok(())
    }

    fn finish(self) -> Result<()> {
        if self.format == PreviewFormat::Json {
            writeln!(self.out, "{}]\n}}", if self.printed == 0 { LIST_START } else { "\n  " })?;
        }
        Ok(())
    }

    fn diff(&mut self, title: &str, pods: &Pods, decision: &Decision, before: &Value, object: &Value) -> Result<()> {
        let after = pods.kind.template(object);
        let names: Vec<String> = decision.matched.enforcing.iter().map(|policy| policy.id.to_string()).collect();
        if before["spec"] == after["spec"] {
            let why = match (names.is_empty(), decision.matched.is_empty()) {
                (_, true) => "no policy applies".to_owned(),
                (true, _) => "only Audit policies apply".to_owned(),
                _ => format!("{} only stamps it", names.join(", ")),
            };
            self.out.line(&[(DIM, format!("# {title} is unchanged: {why}"))])?;
        } else {
            self.out.line(&[(BOLD, format!("--- {title}"))])?;
            self.out.line(&[(BOLD, format!("+++ with {}", names.join(", ")))])?;
            let (before, after) = (yaml(before)?, yaml(after)?);
            for hunk in TextDiff::from_lines(&before, &after).unified_diff().iter_hunks() {
                self.out.line(&[(CYAN, hunk.header().to_string())])?;
                for change in hunk.iter_changes() {
                    let style = match change.tag() {
                        ChangeTag::Delete => RED,
                        ChangeTag::Insert => GREEN,
                        ChangeTag::Equal => PLAIN,
                    };
                    self.out.line(&[(style, format!("{}{}", change.tag(), change.value().trim_end_matches('\n')))])?;
                }
            }
        }
        // The workload's warnings follow on standard error.
        Ok(self.out.flush()?)
    }
}

fn yaml(value: &Value) -> Result<String> {
    // Folding a long line would make it hard to read in a diff, and to grep for.
    let options = serde_saphyr::ser_options! { folded_wrap_chars: usize::MAX, min_fold_chars: usize::MAX };
    Ok(serde_saphyr::to_string_with_options(value, options)?)
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};
    use serde_json::json;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 2000,
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn printed_yaml_is_harmless_and_reads_back_the_same(text in prop_oneof![
            "[-+.0-9_:eExXoObB]{0,5}",
            "[yYnN~=]|yes|On|OFF|NULL|<<|---|\\.\\.\\.",
            "[a \n\t\r#:'\"\\\\|>&*!%@`{,?\u{1b}\u{7f}\u{85}\u{9b}\u{a0}\u{2028}\u{202e}\u{feff}é-]{0,6}",
            "( {0,2}[a#]{0,60}[ \t\u{1b}\u{9b}\u{202e}]?\n){1,4}",
        ]) {
            let value = json!({"a": text, "b": [text, {format!("k{text}"): text}]});
            let printed = yaml(&value).unwrap();
            prop_assert!(!printed.contains(|c: char| c.is_control() && c != '\n' && c != '\t'), "{:?}", printed);
            prop_assert_eq!(crate::cli::input::parse(&printed), Some(value), "{}", printed);
        }
    }
}
