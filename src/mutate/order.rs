//! The order of init containers.

use serde_json::Value;

use super::{Settings, edit};
use crate::{names, pod};

/// How `order` names the agent's waits.
const WAITS: &str = "waitFor";

/// Moves containers earlier until those that `order` names stand in its order. Working from its end, each one moves at
/// most once.
pub fn enforce(init: &mut [Value], order: &[String], has_waits: bool) {
    let names = order.iter().map(|name| if name == WAITS && has_waits { names::AGENT_CONTAINER } else { name });
    let mut next = usize::MAX;
    for name in names.rev() {
        if let Some(index) = edit::position(init, name) {
            move_before(init, index, next);
            next = next.min(index);
        }
    }
}

/// Moves the container at `index` to `limit`, if it stands later than that.
pub fn move_before(init: &mut [Value], index: usize, limit: usize) {
    if index > limit {
        init[limit..=index].rotate_right(1);
    }
}

/// Whether the agent's container goes after this one by default.
pub fn precedes_agent(container: &Value, settings: &Settings) -> bool {
    let name = pod::name(container);
    settings.restore_helpers.iter().any(|helper| helper == name)
        || (settings.is_mesh_proxy(name) && pod::is_sidecar(container))
}

pub fn default_agent_position(init: &[Value], settings: &Settings) -> usize {
    init.iter().rposition(|container| precedes_agent(container, settings)).map_or(0, |last| last + 1)
}

/// The first of the `redirects` before `index` whose proxy has not started by then: the network is dead from there on.
pub fn dead_network_since(init: &[Value], index: usize, redirects: &[String], settings: &Settings) -> Option<usize> {
    let earlier = &init[..index];
    let proxy_runs =
        earlier.iter().any(|container| settings.is_mesh_proxy(pod::name(container)) && pod::is_sidecar(container));
    earlier
        .iter()
        .position(|container| redirects.iter().any(|name| name == pod::name(container)))
        .filter(|_| !proxy_runs)
}
