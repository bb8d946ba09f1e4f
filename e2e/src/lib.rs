//! What the tests on the real kubelet share. They need `e2e/cluster up && e2e/deploy`, and panic on any failure.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, clippy::missing_panics_doc)]

pub mod api;
pub mod boost;
mod command;
mod creations;
pub mod eviction;
mod follower;
pub mod gated;
pub mod liveness;
mod load;
mod namespace;
pub mod operator;
mod plugin;
pub mod pod;
mod release;
pub mod report;
mod wait;
pub mod workers;

use std::path::{Path, PathBuf};

pub use command::{Finished, Run, cluster, helm, kubectl, run, try_kubectl};
pub use creations::{Created, Creations};
pub use follower::Follower;
pub use load::{Load, RequestCounts};
pub use namespace::Namespace;
pub use plugin::{PLUGIN, plugin};
use serde_json::{Value, json};
pub use wait::{PATIENCE, consistently, eventually, eventually_within, until};

/// A scratch image whose entrypoint is `/fixture`: see `src/bin/fixture/main.rs`.
pub const FIXTURE: &str = "localhost/fixture:test";
pub const BUSYBOX: &str = "localhost/busybox:test";
/// Has `/usr/sbin/nginx`, and no configuration to rely on.
pub const NGINX: &str = "localhost/nginx:test";
/// Has real servers and interpreters: see `runtimes/`.
pub const RUNTIMES: &str = "localhost/runtimes:test";

/// A path given from the root of the repository.
pub fn repo(path: impl AsRef<Path>) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap().join(path)
}

pub fn read(path: impl AsRef<Path>) -> String {
    let path = repo(path);
    std::fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}

/// A file of `config/`, with each `(from, to)` replaced so that it suits the fixture.
pub fn sample(name: &str, replacements: &[(&str, &str)]) -> String {
    replacements.iter().fold(read(format!("config/{name}.yaml")), |text, (from, to)| {
        assert!(text.contains(from), "{from:?} is not in the sample {name}");
        text.replace(from, to)
    })
}

/// The objects in YAML or JSON text.
pub fn documents(text: &str) -> Vec<Value> {
    let documents: Vec<Value> = serde_saphyr::from_multiple(text).unwrap_or_else(|error| panic!("{error}\n{text}"));
    documents.into_iter().filter(|document| !document.is_null()).collect()
}

/// An object of one of our kinds.
pub fn resource(kind: &str, name: &str, spec: &Value) -> Value {
    json!({"apiVersion": "managed-lifecycle.dev/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": spec})
}

/// The items of a JSON array; none if it is absent.
pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// A Kubernetes timestamp as Unix time.
#[track_caller]
pub fn seconds(timestamp: &Value) -> f64 {
    let time = humantime::parse_rfc3339(timestamp.as_str().expect("a timestamp")).unwrap();
    time.duration_since(std::time::UNIX_EPOCH).unwrap().as_secs_f64()
}

#[track_caller]
pub fn assert_contains(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}

/// Six hex digits that differ at each call.
fn unique() -> String {
    use std::hash::{BuildHasher, RandomState};
    format!("{:06x}", RandomState::new().hash_one(()) >> 40)
}
