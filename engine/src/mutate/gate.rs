//! The scheduling gate, for `service` and `job` waits and for migrations.

use serde_json::{Value, json};

use super::{Notes, Pass, Request, Topic, edit, steps};
use crate::{api::Dependency, names, pod};

const HAS_NODE: &str = "a Pod created with nodeName can't be gated";

fn has_node(pod: &Value) -> bool {
    pod["spec"]["nodeName"].as_str().is_some_and(|node| !node.is_empty())
}

pub fn migrations_run_as_jobs(pod: &Value, request: Request<'_>) -> Result<(), &'static str> {
    if request.kind != "Deployment" {
        Err("only a Deployment has revisions to migrate")
    } else if !request.settings.jobs {
        Err("the operator may not create Jobs (chart value jobs.enabled)")
    } else if has_node(pod) {
        Err(HAS_NODE)
    } else {
        Ok(())
    }
}

pub fn apply(pod: &mut Value, pass: &Pass<'_>, notes: &mut Notes) {
    let policy = pass.request.policy;
    let mut waits = policy.waits.iter().any(|(dependency, _)| !matches!(dependency, Dependency::Network(_)));
    if waits && has_node(pod) {
        notes.add(Topic::Wait, format!("the service and job waits are left out: {HAS_NODE}"));
        waits = false;
    }
    let migrates = pass.no_jobs.is_none()
        && policy.steps.iter().any(|merged| {
            merged.step.is_migration() && steps::container(pod, merged.step, pass.request.settings).is_ok()
        });
    edit::list(&mut pod["spec"], "schedulingGates", |gates| {
        if waits || migrates {
            edit::upsert(gates, json!({"name": names::GATE}));
        } else {
            gates.retain(|gate| pod::name(gate) != names::GATE);
        }
    });
}
