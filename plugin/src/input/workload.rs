//! Whether an object from a file is a workload that can be checked. One that is skipped gets a warning.

use anyhow::{Result, bail};
use lifecycle_engine::{names, pod, rules};
use serde_json::Value;

use super::{Fault, Source, child_pointer, nearest, shape};
use crate::{
    manifest,
    manifest::{KINDS, Kind, POD},
    terminal,
};

pub fn kind_to_check(object: &Value, source: &Source) -> Result<Option<&'static Kind>> {
    if let Some(kind) = Kind::of(object) {
        return Ok(is_readable(kind, object, source)?.then_some(kind));
    }
    if let Some(fault) = misspelt_header(object) {
        bail!(terminal::escape_controls(&source.describe(object, &fault)).into_owned());
    }
    if !pod::containers(&object["spec"]["template"]).is_empty() {
        let title = format!("{}/{}", object["kind"].as_str().unwrap_or_default(), manifest::name(object));
        terminal::warn(&format!(
            "{}: {title} has a Pod template, but is not a built-in kind; skipping it",
            source.start()
        ));
    }
    Ok(None)
}

/// A typo in the kind or apiVersion of a workload or List.
fn misspelt_header(object: &Value) -> Option<Fault> {
    let (version, kind) = (object["apiVersion"].as_str()?, object["kind"].as_str()?);
    // The group of a custom resource has a dot, and its kinds may be called anything.
    if manifest::group(version).contains('.') || kind == "List" {
        return None;
    }
    let (pointer, message) = match nearest(kind.trim(), KINDS.iter().map(|kind| kind.name).chain(["List"])) {
        Some(meant) if meant != kind => ("/kind", format!("there is no kind {kind:?}; did you mean {meant}?")),
        Some(_) => ("/apiVersion", format!("the apiVersion of a {kind} must be {}", Kind::named(kind)?.api_version)),
        None if !kind.is_ascii() => ("/kind", format!("the kind {kind:?} contains non-ASCII characters")),
        None => return None,
    };
    Some(Fault { pointer: pointer.to_owned(), message })
}

/// Whether the workload has a Pod to check.
fn is_readable(kind: &Kind, object: &Value, source: &Source) -> Result<bool> {
    if let Err(fault) = shape::check(object, kind.template) {
        bail!(terminal::escape_controls(&source.describe(object, &fault)).into_owned());
    }
    let warn = |pointer: String, message| terminal::warn(&source.describe(object, &Fault { pointer, message }));
    let template = kind.template(object);
    let holders = [("", object), (kind.template, template)];
    for (pointer, holder) in &holders[usize::from(kind.template.is_empty())..] {
        for unknown in rules::read_ignore_annotation(holder).filter_map(Result::err) {
            let annotations = format!("{pointer}/metadata/annotations");
            warn(child_pointer(&annotations, names::IGNORE), unknown.to_string());
        }
    }
    let title = format!("{}/{}", kind.name, manifest::name(object));
    // A Kustomize patch has only what it changes, so every rule would misjudge it.
    let is_patch = kind.name != POD.name
        && object["spec"]["selector"].is_null()
        && template["spec"]["restartPolicy"].is_null()
        && pod::containers(template).iter().all(|container| container["image"].is_null());
    let why = if is_patch {
        "looks like a Kustomize patch; skipping it. To check it, pipe the output of kubectl kustomize DIR to this \
         command with -f -"
    } else if pod::containers(template).is_empty() {
        "has no containers; skipping it"
    } else {
        return Ok(true);
    };
    warn(format!("{}/spec", kind.template), format!("{title} {why}"));
    Ok(false)
}
