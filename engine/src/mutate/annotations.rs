//! The stamp, and the annotations that keep other tools working as they did.

use serde_json::{Map, Value, json};

use super::{
    agent, injected,
    mutation::Mutation,
    notes::{Note, Topic},
    request::{Request, is_reinvocation},
};
use crate::{
    base::names,
    k8s::pod,
    stored::{
        boost::Plans,
        busy::Sources,
        notes::{NoteKind, Remark},
    },
};

const DEFAULT_CONTAINER: &str = "kubectl.kubernetes.io/default-container";
const SAFE_TO_EVICT: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes";
/// The API server's limit on all keys and values together.
const MAX_BYTES: usize = 256 * 1024;
const MAX_NOTES: usize = 16;

pub fn write(original: &Value, mutation: &mut Mutation, request: Request<'_>, boosts: &Plans, sources: &Sources) {
    let pod = &mutation.pod;
    let mut annotations = pod["metadata"]["annotations"].as_object().cloned().unwrap_or_default();
    let mut set = |key: &str, value: String| annotations.insert(key.to_owned(), value.into());

    set(names::POLICIES, request.stamp.to_string());
    set(names::CONTAINERS, pod::all_containers(pod).map(pod::name).collect::<Vec<_>>().join(","));
    let is_our_doing = |container: &Value| {
        injected::is_agent(container)
            || injected::is_step(container)
            || pod::relay::is_relay(container)
            || request.policy.sidecars.iter().any(|sidecar| sidecar.name == pod::name(container))
    };
    if pod::init_containers(pod).iter().any(is_our_doing) && pod::annotation(pod, DEFAULT_CONTAINER).is_none() {
        set(DEFAULT_CONTAINER, pod::name(request.settings.app_container(original)).to_owned());
    }
    if agent::is_in(pod) {
        match pod::annotation(pod, SAFE_TO_EVICT).unwrap_or_default() {
            "" => set(SAFE_TO_EVICT, names::AGENT_VOLUME.to_owned()),
            volumes if volumes.split(',').any(|volume| volume == names::AGENT_VOLUME) => None,
            volumes => set(SAFE_TO_EVICT, format!("{volumes},{}", names::AGENT_VOLUME)),
        };
    }
    if pod["spec"]["restartPolicy"] == "Never" {
        let is_promoted = |container: &&Value| {
            pod::is_sidecar(container) && request.policy.sidecars.iter().any(|it| it.name == pod::name(container))
        };
        let promoted: Vec<_> = pod::init_containers(pod).iter().filter(is_promoted).map(pod::name).collect();
        if !promoted.is_empty() {
            set(names::SIDECARS, promoted.join(","));
        }
    }
    let earlier =
        pod::annotation(original, names::NOTES).filter(|_| is_reinvocation(original, request)).unwrap_or_default();
    let mut lines: Vec<&str> = earlier.lines().collect();
    lines.extend(
        mutation.notes.iter().map(|note| note.message.as_str()).filter(|new| earlier.lines().all(|old| old != *new)),
    );
    lines.truncate(MAX_NOTES);
    if lines.is_empty() {
        annotations.shift_remove(names::NOTES);
    } else {
        set(names::NOTES, lines.join("\n"));
    }

    let unknown = request.policy.partly_understood.iter().flat_map(|policy| &policy.not_understood.init_entries);
    match unknown.map(String::as_str).collect::<Vec<_>>().join(",") {
        entries if entries.is_empty() => annotations.shift_remove(names::NOT_UNDERSTOOD),
        entries => annotations.insert(names::NOT_UNDERSTOOD.to_owned(), entries.into()),
    };

    match mutation.awaits.join(",") {
        steps if steps.is_empty() => annotations.shift_remove(names::AWAITS),
        steps => annotations.insert(names::AWAITS.to_owned(), steps.into()),
    };

    for (key, by_container) in [(names::STARTUP_BOOST, json!(boosts)), (names::BUSY_SOURCES, json!(sources))] {
        if by_container.as_object().is_some_and(Map::is_empty) {
            annotations.shift_remove(key);
        } else {
            annotations.insert(key.to_owned(), by_container.to_string().into());
        }
    }

    if size(&annotations) <= MAX_BYTES {
        mutation.pod["metadata"]["annotations"] = annotations.into();
    } else {
        mutation.notes.push(Note { topic: Topic::Stamp, kind: NoteKind::Info, message: Remark::NoStamp.to_string() });
    }
}

fn size(annotations: &Map<String, Value>) -> usize {
    annotations.iter().map(|(key, value)| key.len() + value.as_str().map_or(0, str::len)).sum()
}
