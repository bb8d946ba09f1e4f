//! Validates a policy against its CustomResourceDefinition, as the API server does under `kubectl apply`.

use std::collections::{HashMap, HashSet};

use kube::{
    Resource,
    core::cel::{self, CompiledSchema, ErrorKind, Validator},
};
use lifecycle_engine::{api::ManagedLifecycle, k8s::pod::items};
use serde_json::{Map, Value, json};

use super::{child_pointer, nearest, source::Fault};

/// The cluster policy's schema, without its descriptions. The CRD's own YAML takes ten times as long to read.
const SCHEMA: &str = include_str!("policy-schema.json");

const METADATA_FIELDS: [&str; 15] = [
    "name",
    "generateName",
    "namespace",
    "labels",
    "annotations",
    "uid",
    "resourceVersion",
    "generation",
    "creationTimestamp",
    "deletionTimestamp",
    "deletionGracePeriodSeconds",
    "ownerReferences",
    "finalizers",
    "managedFields",
    "selfLink",
];

pub struct PolicyValidator {
    /// Each schema is read when its kind is first met.
    namespaced: Option<Value>,
    cluster: Option<Value>,
    cel: Cel,
}

/// Parsing CEL is slow, so each rule is compiled only when a policy first has its field.
struct Cel {
    validator: Validator,
    compiled: HashMap<String, CompiledSchema>,
}

impl PolicyValidator {
    pub fn new() -> Self {
        Self { namespaced: None, cluster: None, cel: Cel { validator: Validator::new(), compiled: HashMap::new() } }
    }

    /// Returns the policy as the API server would store it, or all that is wrong with it.
    pub fn validate(&mut self, policy: &Value) -> Result<Value, Vec<Fault>> {
        let refuse = |pointer: &str, message: String| vec![Fault { pointer: pointer.to_owned(), message }];
        let schema = match policy["kind"].as_str() {
            Some("ManagedLifecycle") => self.namespaced.get_or_insert_with(|| with_header(own_schema(true))),
            Some("ClusterManagedLifecycle") => self.cluster.get_or_insert_with(|| with_header(own_schema(false))),
            _ => {
                let message =
                    format!("there is no kind {}; use ManagedLifecycle or ClusterManagedLifecycle", policy["kind"]);
                return Err(refuse("/kind", message));
            }
        };
        let api_version = ManagedLifecycle::api_version(&());
        if policy["apiVersion"] != *api_version {
            return Err(refuse("/apiVersion", format!("apiVersion must be {api_version}")));
        }

        let mut stored = policy.clone();
        drop_nulls(&mut stored);
        let stored = cel::apply_defaults(schema, &stored);
        let mut walk = Walk { cel: None, faults: Vec::new() };
        walk.value(schema, &stored, "");
        // As on the server, CEL runs only on an object of the right structure.
        if walk.faults.is_empty() {
            walk.cel = Some(&mut self.cel);
            walk.value(schema, &stored, "");
        }
        if walk.faults.is_empty() { Ok(stored) } else { Err(walk.faults) }
    }
}

fn own_schema(is_namespaced: bool) -> Value {
    let mut schema: Value = serde_json::from_str(SCHEMA).unwrap_or_default();
    if let Some(fields) = schema["properties"]["spec"]["properties"].as_object_mut().filter(|_| is_namespaced) {
        fields.shift_remove("namespaceSelector");
    }
    schema
}

fn with_header(mut schema: Value) -> Value {
    for field in ["apiVersion", "kind", "status"] {
        schema["properties"][field] = json!({});
    }
    schema["properties"]["metadata"] = metadata_schema();
    schema["required"] = json!(["metadata", "spec"]);
    schema
}

fn metadata_schema() -> Value {
    let mut fields: Map<String, Value> = METADATA_FIELDS.iter().map(|&field| (field.to_owned(), json!({}))).collect();
    let label = "[a-z0-9]([-a-z0-9]*[a-z0-9])?";
    fields["name"] = json!({"type": "string", "maxLength": 253, "pattern": format!("^{label}([.]{label})*$")});
    fields["namespace"] = json!({"type": "string", "maxLength": 63});
    for map in ["labels", "annotations"] {
        fields[map] = json!({"type": "object", "additionalProperties": {"type": "string"}});
    }
    json!({"type": "object", "properties": fields, "required": ["name"]})
}

/// No field of a policy is nullable, and the API server drops such a field where it is null.
fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}

struct Walk<'a> {
    cel: Option<&'a mut Cel>,
    faults: Vec<Fault>,
}

impl Walk<'_> {
    fn refuse(&mut self, pointer: &str, message: &str) {
        let path = pointer.split('/').skip(1).fold(String::new(), |path, segment| match segment.parse::<usize>() {
            Ok(index) => format!("{path}[{index}]"),
            Err(_) => format!("{path}.{}", segment.replace("~1", "/").replace("~0", "~")),
        });
        let path = path.strip_prefix('.').unwrap_or("the policy");
        self.faults.push(Fault { pointer: pointer.to_owned(), message: format!("{path}: {message}") });
    }

    fn value(&mut self, schema: &Value, value: &Value, pointer: &str) {
        if let Some(message) = wrong_type(schema, value).or_else(|| out_of_bounds(schema, value)) {
            return self.refuse(pointer, &message);
        }
        match value {
            Value::Object(fields) => self.fields(schema, fields, pointer),
            Value::Array(list) => self.items(schema, list, pointer),
            _ => {}
        }
        for message in self.cel.as_mut().map(|cel| cel.failures(schema, value)).unwrap_or_default() {
            self.refuse(pointer, &message);
        }
    }

    fn fields(&mut self, schema: &Value, fields: &Map<String, Value>, pointer: &str) {
        let known = schema["properties"].as_object();
        let mut meant = Vec::new();
        for (key, field) in fields {
            let pointer = child_pointer(pointer, key);
            match known {
                None => self.value(&schema["additionalProperties"], field, &pointer),
                Some(known) if known.contains_key(key) => self.value(&known[key], field, &pointer),
                Some(known) => {
                    let names = || known.keys().map(String::as_str);
                    let near = nearest(key, names());
                    meant.extend(near);
                    let hint = near.map_or_else(
                        || {
                            format!(
                                "check its indentation; the fields here are {}",
                                names().collect::<Vec<_>>().join(", ")
                            )
                        },
                        |near| format!("did you mean {near}?"),
                    );
                    self.refuse(&pointer, &format!("unknown field; {hint}"));
                }
            }
        }
        for required in items(&schema["required"]).iter().filter_map(Value::as_str) {
            if !fields.contains_key(required) && !meant.contains(&required) {
                self.refuse(pointer, &format!("{required} is required"));
            }
        }
    }

    fn items(&mut self, schema: &Value, list: &[Value], pointer: &str) {
        let keys = items(&schema["x-kubernetes-list-map-keys"]);
        let mut seen = HashSet::new();
        for (index, item) in list.iter().enumerate() {
            let pointer = format!("{pointer}/{index}");
            self.value(&schema["items"], item, &pointer);
            let identity = match schema["x-kubernetes-list-type"].as_str() {
                Some("set") => item.to_string(),
                Some("map") => keys.iter().filter_map(Value::as_str).map(|key| item[key].to_string()).collect(),
                _ => continue,
            };
            if let Some(repeated) = seen.replace(identity) {
                self.refuse(&pointer, &format!("{repeated} is listed twice"));
            }
        }
    }
}

fn wrong_type(schema: &Value, value: &Value) -> Option<String> {
    let (fits, wanted) = match schema["type"].as_str() {
        _ if schema["x-kubernetes-int-or-string"] == true => {
            (value.is_i64() || value.is_string(), "a whole number, or a string (in quotes if it has a decimal point)")
        }
        Some("object") => (value.is_object(), "a mapping of keys to values"),
        Some("array") => (value.is_array(), "a list"),
        Some("string") => (value.is_string(), "a string (in quotes if it looks like a number or a boolean)"),
        Some("integer") => (value.is_i64(), "a whole number (with no unit or quotes)"),
        Some("number") => (value.is_number(), "a number"),
        Some("boolean") => (value.is_boolean(), "true or false"),
        _ => return None,
    };
    let found = match value {
        Value::Object(_) => "a mapping".to_owned(),
        Value::Array(_) => "a list".to_owned(),
        _ if fits => return None,
        scalar => scalar.to_string(),
    };
    (!fits).then(|| format!("must be {wanted}, not {found}"))
}

fn out_of_bounds(schema: &Value, value: &Value) -> Option<String> {
    let choices = items(&schema["enum"]);
    if !choices.is_empty() && !choices.contains(value) {
        let names = || choices.iter().filter_map(Value::as_str);
        return Some(match value.as_str().and_then(|word| nearest(word, names())) {
            Some(near) => format!("{value} is not a supported value; did you mean {near}?"),
            None => format!("{value} is not one of {}", names().collect::<Vec<_>>().join(", ")),
        });
    }
    let count = |count: usize| i64::try_from(count).ok();
    let (size, [least, most], unit) = match value {
        Value::Number(number) => (number.as_i64()?, ["minimum", "maximum"], ""),
        Value::String(text) => (count(text.chars().count())?, ["minLength", "maxLength"], " characters"),
        Value::Array(list) => (count(list.len())?, ["minItems", "maxItems"], " items"),
        Value::Object(fields) => (count(fields.len())?, ["minProperties", "maxProperties"], " entries"),
        _ => return None,
    };
    // Bounds are floats in a CustomResourceDefinition.
    let bound = |key: &str, int32: i32| {
        let stated = schema[key].as_f64().and_then(|bound| bound.to_string().parse::<i64>().ok());
        stated.or_else(|| (schema["format"] == "int32").then_some(int32.into()))
    };
    let verb = if unit.is_empty() { "be" } else { "have" };
    match (bound(least, i32::MIN), bound(most, i32::MAX)) {
        (Some(least), _) if size < least => Some(format!("must {verb} at least {least}{unit}, not {size}")),
        (_, Some(most)) if size > most => Some(format!("must {verb} at most {most}{unit}, not {size}")),
        _ => None,
    }
}

impl Cel {
    /// The messages of this node's own rules that the value breaks. Its `pattern` counts as one.
    fn failures(&mut self, schema: &Value, value: &Value) -> Vec<String> {
        let pattern = schema["pattern"].as_str().filter(|_| value.is_string()).map(|pattern| {
            json!({"rule": format!("self.matches({})", json!(pattern)), "message": format!("must match {pattern}")})
        });
        let rules: Vec<&Value> = items(&schema["x-kubernetes-validations"]).iter().chain(&pattern).collect();
        if rules.is_empty() {
            return Vec::new();
        }
        // Otherwise the keys of a map would be escaped, as the names of fields are.
        let node = json!({"x-kubernetes-validations": rules, "additionalProperties": schema["additionalProperties"].is_object()});
        let compiled = self.compiled.entry(node.to_string()).or_insert_with(|| cel::compile_schema(&node));
        let errors = self.validator.validate_compiled(compiled, value, None).err().map(cel::ValidationErrors::into_vec);
        let describe = |error: cel::ValidationError| match error.kind {
            ErrorKind::ValidationFailure => error.message,
            _ => format!("cannot be validated without a cluster ({}): {}", error.rule, error.message),
        };
        errors.into_iter().flatten().map(describe).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn without_descriptions(value: &mut Value) {
        if let Value::Object(fields) = value {
            fields.retain(|key, field| key != "description" || !field.is_string());
            fields.values_mut().for_each(without_descriptions);
        }
    }

    fn of_crd(text: &str) -> Value {
        let mut schema = crate::input::parse(text).unwrap()["spec"]["versions"][0]["schema"]["openAPIV3Schema"].take();
        without_descriptions(&mut schema);
        schema["properties"].as_object_mut().unwrap().shift_remove("status");
        schema.as_object_mut().unwrap().shift_remove("title");
        schema
    }

    #[test]
    fn the_policy_schema_is_current() {
        let cluster = of_crd(include_str!("../../../crds/clustermanagedlifecycles.yaml"));
        if std::env::var_os("UPDATE").is_some() {
            let path = concat!(env!("CARGO_MANIFEST_DIR"), "/src/input/policy-schema.json");
            return std::fs::write(path, format!("{cluster}\n")).unwrap();
        }
        let namespaced = of_crd(include_str!("../../../crds/managedlifecycles.yaml"));
        assert!([false, true].map(own_schema) == [cluster, namespaced], "it is out of date: run `make generate`");
    }
}
