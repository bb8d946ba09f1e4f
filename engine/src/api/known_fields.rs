//! The fields that each object in a policy can have, as a table for the chart.
//!
//! The CRDs keep unknown fields, so that a rollback of the chart deletes nothing that a newer version has stored. The
//! API server then no longer refuses a misspelt field, so the chart's ValidatingAdmissionPolicy does, with this table.

use kube_core::CustomResourceExt;
use serde_json::{Value, json};

use super::policy::ClusterManagedLifecycle;

/// A JSON object from each path to its fields, with one path on a line.
fn table() -> String {
    let crd = json!(ClusterManagedLifecycle::crd());
    let spec = &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"];
    format!("{{\n{}\n}}\n", rows(spec, "spec").join(",\n"))
}

/// Empty where the value can have no unknown field.
fn rows(schema: &Value, path: &str) -> Vec<String> {
    if let Some(items) = schema.get("items") {
        assert!(items.get("items").is_none(), "the chart does not look into a list of lists: {path}");
        return rows(items, &format!("{path}[]"));
    }
    if schema["type"] != "object" || schema.get("additionalProperties").is_some() {
        return Vec::new();
    }
    let fields = || schema["properties"].as_object().into_iter().flatten();
    let own = format!("{}: {}", json!(path), json!(fields().map(|(name, _)| name).collect::<Vec<_>>()));
    [own].into_iter().chain(fields().flat_map(|(name, field)| rows(field, &format!("{path}.{name}")))).collect()
}

#[test]
fn the_charts_copy_is_current() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../charts/managed-lifecycle/files/known-fields.json");
    if std::env::var_os("UPDATE").is_some() {
        std::fs::write(path, table()).unwrap();
    }
    assert!(std::fs::read_to_string(path).unwrap() == table(), "{path} is out of date: run `make generate`");
}
