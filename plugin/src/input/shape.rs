//! Finds the mistakes in a workload that still parses: a wrongly indented hook, a misspelt key, a wrong type.
//!
//! Without this, a misplaced hook would look like no hook. Other unknown fields are kept: they may be newer.

use Shape::{Any, Integer, List, Mapping, Text, TextMap, Texts};
use lifecycle_engine::k8s::pod::ProbeKind;
use serde_json::Value;

use super::{child_pointer, nearest, source::Fault};

/// What a field must hold, unless it is null.
#[derive(Clone, Copy)]
enum Shape {
    Any,
    Text,
    Integer,
    Texts,
    TextMap,
    Mapping(&'static Level),
    List(&'static Level),
}

struct Level {
    name: &'static str,
    fields: &'static [(&'static str, Shape)],
    /// `fields` lists all that Kubernetes has here, so any other known field is misplaced.
    complete: bool,
}

const fn level(name: &'static str, fields: &'static [(&'static str, Shape)]) -> Level {
    Level { name, fields, complete: true }
}

static TEMPLATE: Level =
    Level { complete: false, ..level("the Pod", &[("metadata", Mapping(&METADATA)), ("spec", Mapping(&SPEC))]) };
static METADATA: Level = Level {
    complete: false,
    ..level("metadata", &[("name", Text), ("namespace", Text), ("labels", TextMap), ("annotations", TextMap)])
};
static SPEC: Level = Level {
    complete: false,
    ..level(
        "the Pod's spec",
        &[
            ("containers", List(&CONTAINER)),
            ("initContainers", List(&CONTAINER)),
            ("volumes", List(&ITEM)),
            ("schedulingGates", List(&ITEM)),
            ("imagePullSecrets", List(&ITEM)),
            ("terminationGracePeriodSeconds", Integer),
        ],
    )
};
static CONTAINER: Level = Level {
    complete: false,
    ..level(
        "a container",
        &[
            ("name", Text),
            ("image", Text),
            ("imagePullPolicy", Text),
            ("resources", Mapping(&ITEM)),
            ("securityContext", Mapping(&ITEM)),
            ("command", Texts),
            ("args", Texts),
            ("env", List(&ITEM)),
            ("ports", List(&ITEM)),
            ("volumeMounts", List(&ITEM)),
            ("lifecycle", Mapping(&LIFECYCLE)),
            (ProbeKind::Liveness.key(), Mapping(&PROBE)),
            (ProbeKind::Readiness.key(), Mapping(&PROBE)),
            (ProbeKind::Startup.key(), Mapping(&PROBE)),
        ],
    )
};
static ITEM: Level = Level { complete: false, ..level("this field", &[]) };
static LIFECYCLE: Level =
    level("lifecycle", &[("postStart", Mapping(&HOOK)), ("preStop", Mapping(&HOOK)), ("stopSignal", Text)]);
static HOOK: Level = level(
    "a hook",
    &[
        ("exec", Mapping(&EXEC)),
        ("httpGet", Mapping(&HTTP_GET)),
        ("tcpSocket", Mapping(&TCP_SOCKET)),
        ("sleep", Mapping(&SLEEP)),
    ],
);
// The rule probe-invalid checks the numbers and ports.
static PROBE: Level = level(
    "a probe",
    &[
        ("exec", Mapping(&EXEC)),
        ("httpGet", Mapping(&HTTP_GET)),
        ("tcpSocket", Mapping(&TCP_SOCKET)),
        ("grpc", Mapping(&GRPC)),
        ("initialDelaySeconds", Any),
        ("timeoutSeconds", Any),
        ("periodSeconds", Any),
        ("successThreshold", Any),
        ("failureThreshold", Any),
        ("terminationGracePeriodSeconds", Integer),
    ],
);
static EXEC: Level = level("exec", &[("command", Texts)]);
static HTTP_GET: Level =
    level("httpGet", &[("path", Text), ("port", Any), ("host", Text), ("scheme", Text), ("httpHeaders", List(&ITEM))]);
static TCP_SOCKET: Level = level("tcpSocket", &[("port", Any), ("host", Text)]);
static GRPC: Level = level("grpc", &[("port", Any), ("service", Text)]);
static SLEEP: Level = level("sleep", &[("seconds", Integer)]);

/// Levels whose keys mean nothing elsewhere in a workload, and then the rest.
static DISTINCTIVE: [&Level; 3] = [&LIFECYCLE, &PROBE, &HOOK];
static OTHERS: [&Level; 5] = [&EXEC, &HTTP_GET, &SLEEP, &CONTAINER, &SPEC];
const SECTIONS: [&str; 6] = [
    "containers",
    "initContainers",
    "lifecycle",
    ProbeKind::Liveness.key(),
    ProbeKind::Readiness.key(),
    ProbeKind::Startup.key(),
];

/// `template` points to the Pod or Pod template within the object.
pub fn check(object: &Value, template: &str) -> Result<(), Fault> {
    let Some(fields) = object.as_object() else { return Ok(()) };
    if template.is_empty() {
        return check_value(object, Mapping(&TEMPLATE), "the Pod");
    }
    let (next, rest) =
        template[1..].find('/').map_or((&template[1..], ""), |at| (&template[1..=at], &template[at + 1..]));
    for (key, value) in fields {
        let checked = if key == next {
            if rest.is_empty() { check_value(value, Mapping(&TEMPLATE), key) } else { check(value, rest) }
        } else if key == "terminationGracePeriodSeconds" {
            Err(misplaced(key, &SPEC))
        } else {
            check_unknown(key, value)
        };
        checked.map_err(|fault| fault.within(key))?;
    }
    Ok(())
}

/// Checks only the Pod template. The other fields of a custom resource may have any name.
pub fn check_template(object: &Value, template: &str) -> Result<(), Fault> {
    check_value(object.pointer(template).unwrap_or(&Value::Null), Mapping(&TEMPLATE), "template")
        .map_err(|fault| Fault { pointer: format!("{template}{}", fault.pointer), ..fault })
}

impl Fault {
    fn here(message: String) -> Self {
        Self { pointer: String::new(), message }
    }

    fn within(self, key: &str) -> Self {
        Self { pointer: child_pointer("", key) + &self.pointer, ..self }
    }
}

fn check_value(value: &Value, shape: Shape, key: &str) -> Result<(), Fault> {
    let each = |items: &[Value], shape| {
        let each_item = format!("each item of {key}");
        items.iter().enumerate().try_for_each(|(index, item)| {
            let checked = if item.is_null() && matches!(shape, Mapping(_)) {
                Err(Fault::here(format!("an item of {key} is empty; check the indentation below its dash")))
            } else {
                check_value(item, shape, &each_item)
            };
            checked.map_err(|fault| fault.within(&index.to_string()))
        })
    };
    let wanted = match (shape, value) {
        (Any, _) | (_, Value::Null) | (Text, Value::String(_)) => return Ok(()),
        (Integer, _) if value.is_i64() => return Ok(()),
        (Texts, Value::Array(items)) => return each(items, Text),
        (List(level), Value::Array(items)) => return each(items, Mapping(level)),
        (TextMap, Value::Object(fields)) => {
            return fields.iter().try_for_each(|(key, value)| check_value(value, Text, key).map_err(|f| f.within(key)));
        }
        (Mapping(level), Value::Object(fields)) => {
            return fields
                .iter()
                .try_for_each(|(key, value)| check_field(level, key, value).map_err(|f| f.within(key)));
        }
        (Text, Value::Bool(_) | Value::Number(_)) => "a string; put it in quotes",
        (Text, _) => "a string; check its indentation, or put it in quotes",
        (Integer, _) => "a whole number, with no unit or quotes",
        (Texts | List(_), _) => "a list; start each item with a dash",
        (TextMap | Mapping(_), _) => "a mapping of keys to values; check its indentation and dashes",
    };
    Err(Fault::here(format!("{key} must be {wanted}")))
}

fn check_field(level: &Level, key: &str, value: &Value) -> Result<(), Fault> {
    if let Some((_, shape)) = level.fields.iter().find(|(known, _)| *known == key) {
        return check_value(value, *shape, key);
    }
    let others = if level.complete { &OTHERS[..] } else { &[] };
    if let Some(home) = DISTINCTIVE.iter().chain(others).find(|home| home.has(key)) {
        return Err(misplaced(key, home));
    }
    // Short keys lie too close to unrelated ones, such as `port` to `ports`.
    let known = level.fields.iter().map(|(known, _)| *known).filter(|known| level.complete || known.len() > 8);
    let stem = key.trim_end_matches("Hook");
    let lengthened = known.clone().find(|known| level.complete && stem.len() > 3 && known.starts_with(stem));
    match nearest(key, known).or(lengthened) {
        Some(meant) => Err(Fault::here(format!("{} has no field {key}; did you mean {meant}?", level.name))),
        None => check_unknown(key, value),
    }
}

/// Looks for a whole hook, probe or container list that has slipped under another field.
fn check_unknown(key: &str, value: &Value) -> Result<(), Fault> {
    if key == "status" || key == "managedFields" {
        return Ok(());
    }
    // A label or selector of the same name holds text.
    let is_section = (value.is_object() || value.is_array()) && (SECTIONS.contains(&key) || LIFECYCLE.has(key));
    if let Some(home) = [&SPEC, &CONTAINER, &LIFECYCLE].into_iter().find(|home| is_section && home.has(key)) {
        return Err(misplaced(key, home));
    }
    match value {
        Value::Object(fields) => {
            fields.iter().try_for_each(|(key, value)| check_unknown(key, value).map_err(|fault| fault.within(key)))
        }
        Value::Array(items) => items
            .iter()
            .enumerate()
            .try_for_each(|(index, item)| check_unknown("", item).map_err(|fault| fault.within(&index.to_string()))),
        _ => Ok(()),
    }
}

fn misplaced(key: &str, home: &Level) -> Fault {
    let home = match key {
        "exec" | "httpGet" | "tcpSocket" => "a hook or a probe",
        "terminationGracePeriodSeconds" => SPEC.name,
        _ => home.name,
    };
    Fault::here(format!("{key} does not belong here; it must be directly under {home}, so check its indentation"))
}

impl Level {
    fn has(&self, key: &str) -> bool {
        self.fields.iter().any(|(known, _)| *known == key)
    }
}
