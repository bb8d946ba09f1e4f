//! The relay in a Pod. All is read from the spec, so that a copied or restored Pod is recognized.

use std::borrow::Cow;

use lifecycle_plan::{
    Action, Step,
    relay::{PATH, Plan, Wait},
};
use serde_json::Value;

use super::fields::{field, init_containers, items, name};
use crate::base::names::RELAY_CONTAINER;

pub fn is_relay(container: &Value) -> bool {
    name(container) == RELAY_CONTAINER && container["command"][0] == PATH
}

/// `None` also if a newer version has written it.
pub fn plan(pod: &Value) -> Option<Plan> {
    let container = init_containers(pod).iter().find(|it| is_relay(it))?;
    lifecycle_plan::decode(items(&container["command"]).get(2)?.as_str()?).ok()
}

/// The wait that this preStop handler is, with no agent.
pub fn wait_in(handler: &Value) -> Option<Wait> {
    Wait::from_path(field(field(handler, "httpGet"), "path").as_str()?)
}

pub fn is_wait(step: &Step) -> bool {
    matches!(&step.action, Action::HttpGet(request) if Wait::from_path(&request.path).is_some())
}

/// The relay's container, as it was in a Pod.
pub struct Removed {
    pub plan: Plan,
    pub container: Value,
    /// Among the init containers.
    pub index: usize,
}

/// Removes the relay's container, and gives each port its own number back. Hooks stay as they are.
pub fn remove(pod: &mut Value) -> Option<Removed> {
    let plan = plan(pod)?;
    renumber(pod, &plan, |port| port.app);
    let init = pod["spec"]["initContainers"].as_array_mut()?;
    let index = init.iter().position(is_relay)?;
    let container = init.remove(index);
    if init.is_empty() {
        pod["spec"].as_object_mut()?.shift_remove("initContainers");
    }
    Some(Removed { plan, container, index })
}

/// The Pod with the port numbers on which its app listens.
pub fn without(pod: &Value) -> Cow<'_, Value> {
    let mut pod = Cow::Borrowed(pod);
    if init_containers(&pod).iter().any(is_relay) {
        remove(pod.to_mut());
    }
    pod
}

pub fn renumber(pod: &mut Value, plan: &Plan, number: impl Fn(&lifecycle_plan::relay::Port) -> u16) {
    for container in pod["spec"].get_mut("containers").and_then(Value::as_array_mut).into_iter().flatten() {
        let relayed: Vec<_> = plan.ports.iter().filter(|port| port.container == name(container)).collect();
        for declared in container.get_mut("ports").and_then(Value::as_array_mut).into_iter().flatten() {
            if let Some(port) = relayed.iter().find(|port| !port.name.is_empty() && port.name == name(declared)) {
                declared["containerPort"] = number(port).into();
            }
        }
    }
}
