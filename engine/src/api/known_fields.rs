//! A CEL expression that finds the unknown fields of a policy.
//!
//! The CRDs keep unknown fields, so that a rollback of the chart deletes nothing that a newer version has stored. The
//! API server then no longer refuses a misspelt field, so the chart's ValidatingAdmissionPolicy does, with this.

use kube_core::CustomResourceExt;
use serde_json::{Value, json};

use super::policy::ClusterManagedLifecycle;

/// Its value has `, unknown field "PATH"` for each.
fn expression() -> String {
    let crd = json!(ClusterManagedLifecycle::crd());
    let spec = &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"];
    unknown_in(spec, "variables.spec", "spec", 0).unwrap_or_default() + "\n"
}

/// `None` where the value can have no unknown field.
fn unknown_in(schema: &Value, value: &str, path: &str, depth: usize) -> Option<String> {
    if let Some(items) = schema.get("items") {
        let item = format!("i{depth}");
        let each = unknown_in(items, &item, &format!("{path}[]"), depth + 1)?;
        return Some(format!("{value}.map({item}, {each}).join()"));
    }
    let no_fields = serde_json::Map::new();
    let is_empty = schema["type"] == "object" && schema.get("additionalProperties").is_none();
    let fields = schema["properties"].as_object().or(is_empty.then_some(&no_fields))?;
    let known = json!(fields.keys().collect::<Vec<_>>());
    let own = format!("{value}.map(k, !(k in {known}), ', unknown field \"{path}.' + k + '\"').join()");
    let below = fields.iter().filter_map(|(name, field)| {
        let inner = unknown_in(field, &format!("{value}['{name}']"), &format!("{path}.{name}"), depth + 1)?;
        Some(format!("\n{}+ (!('{name}' in {value}) ? '' : {inner})", " ".repeat(depth)))
    });
    Some(own + &below.collect::<String>())
}

#[test]
fn the_charts_copy_is_current() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../charts/managed-lifecycle/files/unknown-fields.cel");
    if std::env::var_os("UPDATE").is_some() {
        std::fs::write(path, expression()).unwrap();
    }
    assert!(std::fs::read_to_string(path).unwrap() == expression(), "{path} is out of date: run `make generate`");
}
