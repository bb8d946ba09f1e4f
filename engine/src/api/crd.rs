//! The CustomResourceDefinitions, as `crds/` holds them.

use kube_core::CustomResourceExt;
use serde_json::{Value, json};

use super::{
    guard::MigrationGuard,
    policy::{ClusterManagedLifecycle, ManagedLifecycle},
    record::MigrationRecord,
    report::LifecycleReport,
    validation::cel,
};

/// The CustomResourceDefinition of a kind, as `crds/` holds it.
fn crd<K: CustomResourceExt>() -> Value {
    let mut crd = json!(K::crd());
    tidy(&mut crd);
    let status = crd.pointer_mut("/spec/versions/0/schema/openAPIV3Schema/properties/status/properties");
    status.and_then(Value::as_object_mut).into_iter().flat_map(|fields| fields.values_mut()).for_each(make_optional);
    let parts = crd.pointer_mut("/spec/versions/0/schema/openAPIV3Schema/properties").and_then(Value::as_object_mut);
    parts.into_iter().flat_map(|parts| parts.values_mut()).for_each(keep_unknown_fields);
    if let Some(spec) = crd.pointer_mut("/spec/versions/0/schema/openAPIV3Schema/properties/spec") {
        let has_distinct_names = cel(
            "!has(self.rollout) || !has(self.rollout.after) || !has(self.init) || !has(self.init.steps) \
             || self.rollout.after.all(a, self.init.steps.all(b, a.name != b.name))",
            "a step in rollout.after has the name of an init step: rename one",
        );
        if spec["properties"].get("rollout").is_some() {
            spec["x-kubernetes-validations"] = json!([has_distinct_names]);
        }
    }
    crd
}

/// `helm rollback` installs older CRDs, which would otherwise delete the fields that a newer version has stored.
fn keep_unknown_fields(schema: &mut Value) {
    schema.get_mut("items").into_iter().for_each(keep_unknown_fields);
    if schema["type"] == "object" && schema.get("additionalProperties").is_none() {
        schema["x-kubernetes-preserve-unknown-fields"] = true.into();
    }
    let fields = schema.get_mut("properties").and_then(Value::as_object_mut);
    fields.into_iter().flat_map(|fields| fields.values_mut()).for_each(keep_unknown_fields);
}

/// The name and text of each file in `crds/`.
pub fn crd_files() -> anyhow::Result<Vec<(String, String)>> {
    let file = |crd: Value| {
        let name = format!("{}.yaml", crd["spec"]["names"]["plural"].as_str().unwrap_or_default());
        Ok((name, format!("# Generated from engine/src/api by `make generate`.\n{}", serde_saphyr::to_string(&crd)?)))
    };
    let mut record = crd::<MigrationRecord>();
    record.pointer_mut("/spec/versions/0/schema/openAPIV3Schema/properties/spec").into_iter().for_each(make_optional);
    let policies = [crd::<ManagedLifecycle>(), crd::<ClusterManagedLifecycle>()];
    policies.into_iter().chain([crd::<LifecycleReport>(), record, crd::<MigrationGuard>()]).map(file).collect()
}

/// Different versions of the operator write different fields of a status. So the API server must not require any, nor
/// fill one in.
fn make_optional(schema: &mut Value) {
    // The API server insists that the keys of such a list are required.
    let Some(schema) = schema.as_object_mut().filter(|it| !it.contains_key("x-kubernetes-list-map-keys")) else {
        return;
    };
    schema.shift_remove("required");
    schema.shift_remove("default");
    schema.get_mut("items").into_iter().for_each(make_optional);
    let fields = schema.get_mut("properties").and_then(Value::as_object_mut);
    fields.into_iter().flat_map(|fields| fields.values_mut()).for_each(make_optional);
}

/// Corrects what the derived schemas say in Rust's terms.
fn tidy(node: &mut Value) {
    match node {
        Value::Object(fields) => {
            // The API server warns of formats it doesn't know.
            if fields.get("format").and_then(Value::as_str).is_some_and(|format| format.starts_with("uint")) {
                fields.shift_remove("format");
            }
            // Without `nullable`, the API server drops a field left empty in YAML, so that CEL's `has` sees it absent.
            fields.shift_remove("nullable");
            if let Some(Value::Array(choices)) = fields.get_mut("enum") {
                choices.retain(|choice| !choice.is_null());
            }
            if let Some(Value::String(description)) = fields.get_mut("description") {
                *description = description.replace('\n', " ");
            }
            fields.values_mut().for_each(tidy);
        }
        Value::Array(items) => items.iter_mut().for_each(tidy),
        _ => {}
    }
}

#[cfg(test)]
mod tests {

    #[test]
    fn the_crd_files_are_current() {
        for folder in ["crds", "charts/managed-lifecycle/files"] {
            for (name, text) in crate::api::crd_files().unwrap() {
                let path = format!("{}/../{folder}/{name}", env!("CARGO_MANIFEST_DIR"));
                assert!(std::fs::read_to_string(&path).unwrap() == text, "{path} is out of date: run `make generate`");
            }
        }
    }

    #[test]
    fn no_field_of_a_reports_status_is_required() {
        let crd = super::crd::<crate::api::LifecycleReport>();
        let mut status = crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["status"].clone();
        // Each condition is written whole.
        status["properties"]["conditions"].take();
        assert!(status["properties"]["counts"].is_object() && !status.to_string().contains("\"required\""));
    }
}
