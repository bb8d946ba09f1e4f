//! The custom resources. Doc comments on their fields are what `kubectl explain` prints.

mod actions;
mod boost;
mod env;
mod hooks;
mod init;
pub(crate) mod known;
mod policy;
mod probes;
pub mod record;
pub mod report;
mod selector;
mod stored_report;

pub use actions::*;
pub use boost::*;
pub use env::*;
pub use hooks::*;
pub use init::*;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube_core::CustomResourceExt;
pub use lifecycle_agent::check::*;
pub use policy::*;
pub use probes::*;
pub use report::LifecycleReport;
pub use selector::*;
use serde_json::{Value, json};

/// The longest time that any field of a policy may give: one day.
pub const MAX_SECONDS: u32 = 86_400;

/// The CustomResourceDefinition of a kind, as `crds/` holds it.
fn crd<K: CustomResourceExt>() -> Value {
    let mut crd = json!(K::crd());
    tidy(&mut crd);
    let status = crd.pointer_mut("/spec/versions/0/schema/openAPIV3Schema/properties/status/properties");
    status.and_then(Value::as_object_mut).into_iter().flat_map(|fields| fields.values_mut()).for_each(make_optional);
    crd
}

/// The name and text of each file in `crds/`.
pub fn crd_files() -> anyhow::Result<Vec<(String, String)>> {
    let file = |crd: Value| {
        let name = format!("{}.yaml", crd["spec"]["names"]["plural"].as_str().unwrap_or_default());
        Ok((name, format!("# Generated from engine/src/api by `make generate`.\n{}", serde_saphyr::to_string(&crd)?)))
    };
    [crd::<ManagedLifecycle>(), crd::<ClusterManagedLifecycle>(), crd::<LifecycleReport>()]
        .into_iter()
        .map(file)
        .collect()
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

/// The default of a time that a stored status lacks.
fn long_ago() -> Time {
    Time(jiff::Timestamp::UNIX_EPOCH)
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

/// A CEL validation rule, with the message that says how to fix what it refuses.
fn cel(rule: &str, message: &str) -> Value {
    json!({"rule": rule, "message": message})
}

/// A rule that exactly one of these fields is set.
fn exactly_one(fields: &[&str], fix: &str) -> Value {
    cel(&format!("{} == 1", count_set(fields)), &format!("set exactly one of {}: {fix}", fields.join(", ")))
}

fn unique_step_names() -> Value {
    cel(
        "self.all(a, !has(a.name) || self.exists_one(b, has(b.name) && b.name == a.name))",
        "two steps have the same name: rename one",
    )
}

fn count_set(fields: &[&str]) -> String {
    fields.iter().map(|field| format!("(has(self.{field}) ? 1 : 0)")).collect::<Vec<_>>().join(" + ")
}

/// The only item that is present, if there is exactly one.
fn only<T>(candidates: impl IntoIterator<Item = Option<T>>) -> Option<T> {
    let mut present = candidates.into_iter().flatten();
    present.next().filter(|_| present.next().is_none())
}

const DNS_LABEL: &str = "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$";
const DNS_SUBDOMAIN: &str = r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$";

#[cfg(test)]
mod tests {
    #[test]
    fn the_crd_files_are_current() {
        for folder in ["crds", "charts/managed-lifecycle/files"] {
            for (name, text) in super::crd_files().unwrap() {
                let path = format!("{}/../{folder}/{name}", env!("CARGO_MANIFEST_DIR"));
                assert!(std::fs::read_to_string(&path).unwrap() == text, "{path} is out of date: run `make generate`");
            }
        }
    }

    #[test]
    fn no_field_of_a_reports_status_is_required() {
        let crd = super::crd::<super::LifecycleReport>();
        let status = &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["status"];
        assert!(status["properties"]["counts"].is_object() && !status.to_string().contains("\"required\""));
    }
}
