//! Reads Kubernetes objects from files, folders and standard input, as kubectl does.

mod builder;
mod file;
mod files;
pub mod kustomize;
mod lines;
mod scalar;
pub mod schema;
mod shape;
mod source;
pub mod unrendered;
pub mod workload;
mod yaml;

use std::{io, sync::Arc};

use anyhow::{Result, anyhow, bail};
use serde_json::Value;

pub use self::source::Source;
use self::{
    file::{read_file, read_path},
    files::Input,
    source::Origin,
};
use crate::{args::Files, manifest::policy::is_policy, terminal};

pub const STANDARD_INPUT: &str = "<stdin>";

/// The pointer to a field of what `parent` points to.
pub fn child_pointer(parent: &str, key: &str) -> String {
    format!("{parent}/{}", key.replace('~', "~0").replace('/', "~1"))
}

/// The known word that `word` most likely misspells.
pub fn nearest<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let letters = |text: &str| text.chars().fold(0_u32, |set, letter| set | 1 << (u32::from(letter) & 31));
    let (length, own_letters) = (word.chars().count(), letters(word));
    let scored = known.into_iter().filter_map(|known| {
        let most = (known.len() / 4).clamp(1, 3);
        // Most words are ruled out by their length or their letters, which is far cheaper. An edit brings in one letter
        // at most, and takes out one.
        let is_few = |letters: u32| letters.count_ones() as usize <= most;
        let has_its_letters = |letters: u32| is_few(letters & !own_letters) && is_few(own_letters & !letters);
        let can_be_near = known.len().abs_diff(length) <= most && has_its_letters(letters(known));
        let distance = can_be_near.then(|| strsim::osa_distance(&word.to_lowercase(), &known.to_lowercase()))?;
        (distance <= most).then_some((distance, known))
    });
    scored.min().map(|(_, known)| known)
}

/// What could not be read. The rest of the input was.
#[derive(Default)]
#[must_use]
pub struct Unreadable(Vec<anyhow::Error>);

impl Unreadable {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The first line of each problem.
    pub fn lines(&self) -> impl Iterator<Item = String> {
        self.0.iter().map(|error| format!("{error:#}").lines().next().unwrap_or_default().to_owned())
    }

    /// Fails with one line for each problem.
    pub fn into_result(self) -> Result<()> {
        if self.is_empty() {
            return Ok(());
        }
        bail!(self.0.iter().map(|error| format!("{error:#}")).collect::<Vec<_>>().join("\n"))
    }
}

pub struct Outcome {
    pub unreadable: Unreadable,
    /// A Helm chart was skipped, or a kustomization that fetches its resources.
    pub has_unrendered: bool,
    /// The input is the `ResourceList` that Kustomize gives a function.
    pub is_function_call: bool,
}

/// Hands each object to `accept`, in order. A `List` gives its items.
pub fn read(files: &Files, mut accept: impl FnMut(Value, Source) -> Result<()>) -> Outcome {
    let (mut errors, mut is_function_call) = (Vec::new(), false);
    let files::Listing { inputs, has_unrendered } = files::list(files);
    for input in inputs {
        let mut document = |mut value: Value, mut source: Source| {
            if kustomize::is_resource_list(&value) {
                (is_function_call, source.origin.is_resource) = (true, true);
                let config = source.part(&value, "functionConfig").filter(|_| is_policy(&value["functionConfig"]));
                errors.extend(config.and_then(|config| accept(value["functionConfig"].take(), config).err()));
            }
            errors.extend(each_object(value, source, &mut accept).err());
        };
        let read = input.and_then(|input| match input {
            Input::Standard => read_file(STANDARD_INPUT, io::stdin(), Origin::default(), &mut document),
            Input::File(path, origin) => read_path(&path, origin, &mut document),
        });
        errors.extend(read.err());
    }
    Outcome { unreadable: Unreadable(errors), has_unrendered, is_function_call }
}

fn each_object(mut value: Value, source: Source, accept: &mut impl FnMut(Value, Source) -> Result<()>) -> Result<()> {
    if value.is_null() || kustomize::is_own_object(&value) {
        return Ok(());
    }
    if kustomize::is_json_patch(&value) {
        let how = kustomize::HOW_TO_CHECK;
        terminal::warn(&format!(
            "{}: this looks like a Kustomize patch; skipping it. To check it, {how}",
            source.start()
        ));
        return Ok(());
    }
    let Some(missing) = ["kind", "apiVersion"].into_iter().find(|key| !value[key].is_string()) else {
        let item_kind = value["kind"].as_str().and_then(|kind| kind.strip_suffix("List")).map(str::to_owned);
        let position = value.as_object().and_then(|fields| fields.keys().position(|key| key == "items"));
        let (Some(item_kind), Some(position)) = (item_kind, position) else { return accept(value, source) };
        let items = match value["items"].take() {
            Value::Array(items) => items,
            Value::Null => Vec::new(),
            _ => bail!("{}: the items field of a List must be a list; start each item with a dash", source.start()),
        };
        let lines = source.lines.children.into_iter().nth(position).unwrap_or_default();
        for (mut item, lines) in items.into_iter().zip(lines.children) {
            // The API server leaves these out of the items of a PodList and its like.
            if let Some(fields) = item.as_object_mut().filter(|_| !item_kind.is_empty()) {
                fields.entry("apiVersion").or_insert_with(|| value["apiVersion"].clone());
                fields.entry("kind").or_insert_with(|| item_kind.as_str().into());
            }
            each_object(item, Source { file: Arc::clone(&source.file), lines, origin: source.origin }, accept)?;
        }
        return Ok(());
    };
    let problem = format!("{}: not a Kubernetes object, because it has no top-level {missing} field", source.start());
    // A folder may hold other things, such as a program's settings.
    if source.origin.in_folder && (value["kind"].is_null() || value["spec"].is_null()) {
        terminal::warn(&format!("{problem}; skipping it"));
        Ok(())
    } else {
        Err(anyhow!(problem))
    }
}

/// The last document of a file that is no manifest.
pub fn read_document(path: &std::path::Path) -> Result<Value> {
    let mut last = Value::Null;
    read_path(path, Origin::default(), &mut |value, _| last = value)?;
    Ok(last)
}

/// The last document of a text.
#[cfg(test)]
pub fn parse(text: &str) -> Option<Value> {
    let mut last = None;
    let keep = |value, _| {
        last = Some(value);
        Ok(())
    };
    yaml::read::<lines::LineMessage>(text, keep).ok().and(last)
}
