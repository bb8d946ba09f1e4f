//! The findings that a team has accepted for now. They are known by what they are about, and not by line or wording.

use std::{collections::BTreeMap, path::Path};

use anyhow::{Context, Result, ensure};
use lifecycle_engine::api::Severity;
use serde::{Deserialize, Serialize};

use super::row::Row;
use crate::{input, terminal};

const VERSION: u32 = 1;

#[derive(Deserialize, Serialize)]
pub struct Baseline {
    version: u32,
    findings: Vec<Known>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
struct Known {
    #[serde(flatten)]
    subject: Subject,
    /// It only tells apart findings that are otherwise the same, as in two overlays.
    #[serde(skip_serializing_if = "Option::is_none")]
    file: Option<String>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
struct Subject {
    namespace: String,
    kind: String,
    name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    container: Option<String>,
    /// Text, so that a newer version's rule can be read.
    rule: String,
    /// A finding becomes an error when a policy denies it, and is then a new one.
    severity: Severity,
}

impl Known {
    fn of(row: &Row) -> Self {
        let (namespace, kind, name) = (row.namespace.clone(), row.kind.clone(), row.name.clone());
        let (container, rule) = (row.container.clone(), row.rule.to_string());
        let file =
            row.file.as_ref().map(|file| file.replace(std::path::MAIN_SEPARATOR, "/").trim_start_matches("./").into());
        Self { subject: Subject { namespace, kind, name, container, rule, severity: row.severity }, file }
    }
}

impl Baseline {
    pub fn read(path: &Path) -> Result<Self> {
        let (document, name) = (input::read_document(path)?, path.display());
        let is_newer = document["findings"].is_array() && document["version"].as_u64() > Some(VERSION.into());
        ensure!(!is_newer, "{name} is from a newer version of this plugin; upgrade it");
        Self::deserialize(document).with_context(|| format!("{name} is not a baseline that --write-baseline wrote"))
    }

    /// Sorted, so that the file changes only where the findings do.
    pub fn write(path: &Path, rows: &[Row]) -> Result<()> {
        if path.metadata().is_ok_and(|file| file.len() > 0) {
            Self::read(path).with_context(|| format!("{} is not replaced", path.display()))?;
        }
        let mut findings: Vec<_> = rows.iter().map(Known::of).collect();
        findings.sort();
        let text = terminal::json(&Self { version: VERSION, findings })? + "\n";
        std::fs::write(path, text).with_context(|| format!("cannot write {}", path.display()))
    }

    /// Each entry stands for one finding. Returns how many stand for none.
    pub fn remove_from(self, rows: &mut Vec<Row>) -> usize {
        let mut unused = BTreeMap::<Subject, Vec<Option<String>>>::new();
        for Known { subject, file } in self.findings {
            unused.entry(subject).or_default().push(file);
        }
        for needs_same_file in [true, false] {
            rows.retain(|row| {
                let Known { subject, file } = Known::of(row);
                let Some(files) = unused.get_mut(&subject) else { return true };
                let found = files.iter().position(|it| *it == file || !needs_same_file);
                found.map(|at| files.swap_remove(at)).is_none()
            });
        }
        unused.values().map(Vec::len).sum()
    }
}
