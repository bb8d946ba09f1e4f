//! The scheduling gate, for `service` and `job` waits and for migrations.

use serde_json::{Value, json};

use super::{Notes, Pass, Request, Topic, edit, steps};
use crate::{api::Dependency, names, pod};

const HAS_NODE: &str = "a Pod that is created with nodeName cannot have a scheduling gate";

pub fn migrations_run_as_jobs(pod: &Value, request: Request<'_>) -> Result<(), &'static str> {
    if request.kind != "Deployment" {
        Err("the workload is not a Deployment")
    } else if !request.settings.jobs {
        Err("the operator is not allowed to create Jobs (chart value jobs.enabled)")
    } else if pod::has_node(pod) {
        Err(HAS_NODE)
    } else {
        Ok(())
    }
}

pub fn apply(pod: &mut Value, pass: &Pass<'_>, notes: &mut Notes) {
    let policy = pass.request.policy;
    let mut waits = policy.waits.iter().any(|(dependency, _)| !matches!(dependency, Dependency::Network(_)));
    if waits && pod::has_node(pod) {
        notes.add(Topic::Wait, format!("the service and job waits are skipped: {HAS_NODE}"));
        waits = false;
    }
    let migrates = pass.no_jobs.is_none()
        && policy.steps.iter().any(|merged| {
            merged.step.is_migration() && steps::container(pod, merged.step, pass.request.settings).is_ok()
        });
    let lacks_init = policy.with_unknown_init().is_some() && !pod::has_node(pod);
    edit::list(&mut pod["spec"], "schedulingGates", |gates| {
        if waits || migrates || lacks_init {
            edit::upsert(gates, json!({"name": names::GATE}));
        } else {
            gates.retain(|gate| pod::name(gate) != names::GATE);
        }
    });
}
