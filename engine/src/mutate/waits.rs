//! The network waits that can pass in this Pod.

use lifecycle_agent::{
    check::Subject,
    plan,
    plan::{Check, InitPlan, Wait},
};
use serde_json::Value;

use super::{Notes, Pass, Topic, order, plans};
use crate::{api::Dependency, pod};

pub fn usable(pod: &Value, pass: &Pass<'_>, notes: &mut Notes) -> Vec<Wait> {
    let asked = pass.request.policy.waits.iter().filter_map(|(dependency, wait)| match dependency {
        Dependency::Network(check) => Some((*check, wait)),
        _ => None,
    });
    let asked: Vec<_> = asked.collect();
    if asked.is_empty() {
        return Vec::new();
    }
    let mut note = |message| notes.add(Topic::Wait, message);
    let mut init = pod::init_containers(pod).to_vec();
    let at = order::place_agent(&mut init, pass, true);
    let mesh = order::has_no_network(&init, at, pass.request.settings)
        .then_some("the service mesh blocks network access until its proxy is running");
    if let Some(reason) = pass.no_agent.or(mesh) {
        note(format!("the network waits are skipped, because {reason}"));
        return Vec::new();
    }
    let may_listen = pass.host_network || init[..at].iter().any(pod::is_sidecar);
    let mut waits = Vec::new();
    for (check, wait) in asked {
        match check.planned(&|name| pod::long_running(pod).find_map(|container| pod::named_port(container, name))) {
            Err(reason) => note(format!("a wait is skipped: {reason}")),
            Ok(check) if is_for_this_pod(&check) && !may_listen => {
                note(
                    "a wait is skipped: nothing in this Pod is listening yet. Set the wait's host, or put a sidecar \
                     before waitFor in `order`"
                        .to_owned(),
                );
            }
            Ok(check) => waits.push(Wait {
                check,
                timeout_seconds: wait.timeout(),
                on_failure: plans::on_failure(wait.on_timeout()),
            }),
        }
    }
    let plan = InitPlan { install: true, waits };
    match plan::encode(&plan) {
        Ok(_) => plan.waits,
        Err(error) => {
            note(format!("the network waits are skipped, because {error}"));
            Vec::new()
        }
    }
}

fn is_for_this_pod(check: &Check) -> bool {
    matches!(check.subject(), Subject::Server(None | Some("localhost" | "127.0.0.1" | "::1")))
}

/// The container whose environment the waits need: the first that defines a variable they use, else the app, whose
/// `envFrom` may. An environment can hold secrets, so waits that use none get none.
pub fn environment<'a>(pod: &'a Value, waits: &[Wait]) -> Option<&'a Value> {
    let text = serde_json::json!(waits).to_string();
    let is_used = |variable: &Value| text.contains(&format!("$({})", pod::name(variable)));
    let mut candidates = pod::containers(pod).iter().chain(pod::long_running(pod));
    let defining = candidates.find(|container| pod::items(&container["env"]).iter().any(is_used));
    text.contains("$(").then(|| defining.unwrap_or(&pod["spec"]["containers"][0]))
}
