//! Changes to raw JSON that create missing parents and leave no empty ones behind.

use serde_json::Value;

use super::Malformed;
use crate::{pod, pod::ProbeKind};

/// Checks that every field that is edited is absent or of its type, so that no later edit can panic.
pub fn check_shape(pod: &Value) -> Result<(), Malformed> {
    let malformed = |path: String, expected| Err(Malformed { path, expected });
    let check = |holder: &Value, at: &str, maps: &[&str], lists: &[&str]| {
        if !holder.is_object() {
            return malformed(at.to_owned(), "a map");
        }
        if let Some(key) = maps.iter().find(|key| !holder[key].is_null() && !holder[key].is_object()) {
            return malformed(format!("{at}.{key}"), "a map");
        }
        let is_list_of_maps = |list: &Value| list.as_array().is_some_and(|items| items.iter().all(Value::is_object));
        match lists.iter().find(|key| !holder[key].is_null() && !is_list_of_maps(&holder[key])) {
            Some(key) => malformed(format!("{at}.{key}"), "a list of maps"),
            None => Ok(()),
        }
    };
    check(pod, "the Pod", &["metadata"], &[])?;
    if !pod["metadata"].is_null() {
        check(&pod["metadata"], "metadata", &["annotations", "labels"], &[])?;
    }
    check(
        &pod["spec"],
        "spec",
        &[],
        &["containers", "initContainers", "volumes", "schedulingGates", "imagePullSecrets"],
    )?;
    if pod::containers(pod).is_empty() {
        return malformed("spec.containers".to_owned(), "a list with a container in it");
    }
    let maps = [&["lifecycle"][..], &ProbeKind::ALL.map(ProbeKind::key)].concat();
    pod::all_containers(pod).try_for_each(|container| {
        check(container, &format!("container {}", pod::name(container)), &maps, &["env", "volumeMounts"])
    })
}

pub fn remove(holder: &mut Value, key: &str) -> Option<Value> {
    holder.as_object_mut()?.shift_remove(key)
}

/// Edits the list under `key`. A missing list is created only if it gains an item. A list that becomes empty is
/// removed.
pub fn list<T>(holder: &mut Value, key: &str, edit: impl FnOnce(&mut Vec<Value>) -> T) -> T {
    let mut items = holder.get_mut(key).and_then(Value::as_array_mut).map(std::mem::take).unwrap_or_default();
    let was_empty = items.is_empty();
    let result = edit(&mut items);
    if !items.is_empty() {
        holder[key] = items.into();
    } else if !was_empty {
        remove(holder, key);
    }
    result
}

/// Puts `item` in the list in the place of the one with its name, or else at the end.
pub fn upsert(items: &mut Vec<Value>, item: Value) {
    match position(items, pod::name(&item)) {
        Some(index) => items[index] = item,
        None => items.push(item),
    }
}

pub fn position(items: &[Value], name: &str) -> Option<usize> {
    items.iter().position(|item| pod::name(item) == name)
}

/// A map of those of `keys` that `from` has.
pub fn pick(from: &Value, keys: &[&str]) -> Value {
    Value::Object(
        keys.iter().filter(|key| !from[key].is_null()).map(|key| ((*key).to_owned(), from[key].clone())).collect(),
    )
}

/// Copies the fields of one map into another.
pub fn extend(map: &mut Value, more: Value) {
    if let (Value::Object(fields), Value::Object(more)) = (map, more) {
        fields.extend(more);
    }
}

/// Sets `key` unless the value is an empty map.
pub fn set_unless_empty(holder: &mut Value, key: &str, value: Value) {
    if value.as_object().is_none_or(|fields| !fields.is_empty()) {
        holder[key] = value;
    }
}

/// Sidecars and ordinary containers.
pub fn long_running(pod: &mut Value) -> impl Iterator<Item = &mut Value> {
    let lists = pod["spec"].as_object_mut().into_iter().flatten();
    lists.flat_map(|(key, list)| {
        let (ordinary, init) = (key == "containers", key == "initContainers");
        list.as_array_mut().into_iter().flatten().filter(move |item| ordinary || (init && pod::is_sidecar(item)))
    })
}
