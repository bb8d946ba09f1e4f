//! The network waits that can pass in this Pod.

use lifecycle_plan as plan;
use lifecycle_plan::{InitPlan, Wait, check::Subject};
use serde_json::{Value, json};

use super::{
    edit, env_files, mesh,
    notes::{Notes, Topic},
    order,
    pass::Pass,
    plans,
    settings::Settings,
};
use crate::{api::Dependency, k8s::pod};

pub fn usable(pod: &Value, pass: &Pass<'_>, notes: &mut Notes) -> Vec<Wait> {
    let asked = pass.request.policy.waits.iter().filter_map(|(dependency, wait)| match dependency {
        Dependency::Network(check) => Some((*check, wait)),
        _ => None,
    });
    let asked: Vec<_> = asked.collect();
    if asked.is_empty() || pass.is_awaited {
        return Vec::new();
    }
    let mut note = |message| notes.left_out(Topic::Wait, message);
    let mut init = pod::init_containers(pod).to_vec();
    let at = order::place_agent(&mut init, pass, true);
    let no_network = order::has_no_network(&init, at, pass.request.settings)
        .then_some("the service mesh blocks network access until its proxy is running");
    if let Some(reason) = pass.no_agent.or(no_network) {
        note(format!("the network waits are skipped, because {reason}"));
        return Vec::new();
    }
    let may_listen = pass.host_network || init[..at].iter().any(pod::is_sidecar);
    let proxy_runs = order::has_native_proxy(&init[..at], pass.request.settings);
    let mut waits = Vec::new();
    for (check, wait) in asked {
        match check.planned(&|name| pod::long_running(pod).find_map(|container| pod::named_port(container, name))) {
            Err(reason) => note(format!("a wait is skipped: {reason}")),
            Ok(check) if check.subject() == Subject::Container => {
                note(format!("a wait is skipped: {} checks work only in a hook or a probe", check.key()));
            }
            Ok(check) if check.subject().is_this_pod() && !may_listen => {
                note(
                    "a wait is skipped: nothing in this Pod is listening yet. Set the wait's host, or put a sidecar \
                     before waitFor in `order`"
                        .to_owned(),
                );
            }
            Ok(check) if pass.mesh.defeats(&check, proxy_runs) => {
                note(format!(
                    "a wait is skipped: {}. Use a service, httpGet, grpc, postgres, mysql or redis wait",
                    mesh::TCP_ALWAYS_PASSES
                ));
            }
            Ok(check) => waits.push(Wait {
                check,
                timeout_seconds: wait.timeout(),
                on_failure: plans::on_failure(wait.on_timeout()),
            }),
        }
    }
    let (_, from_files) = environment(pod, &waits, pass.request.settings);
    waits.retain(|wait| {
        let used = env_files::first_used(&json!(wait).to_string(), &from_files);
        used.inspect(|name| note(format!("a wait is skipped: it uses {name}, which is read from a file"))).is_none()
    });
    let plan = InitPlan { install: true, waits };
    match plan::encode(&plan) {
        Ok(_) => plan.waits,
        Err(error) => {
            note(format!("the network waits are skipped, because {error}"));
            Vec::new()
        }
    }
}

/// The `env` and `envFrom` that the waits need, and the variables that were removed from it because the agent runs
/// before their file is written.
///
/// They come from the first container that defines a variable that the waits use, else from the app, whose `envFrom`
/// may define it. An environment can hold secrets, so waits that use no variable get none.
pub fn environment(pod: &Value, waits: &[Wait], settings: &Settings) -> (Value, Vec<String>) {
    let text = json!(waits).to_string();
    if !text.contains("$(") {
        return (json!({}), Vec::new());
    }
    let is_used = |variable: &Value| text.contains(&format!("$({})", pod::name(variable)));
    let app = settings.app_container(pod);
    let mut candidates = [app].into_iter().chain(pod::containers(pod)).chain(pod::long_running(pod));
    let source = candidates.find(|container| pod::items(&container["env"]).iter().any(is_used)).unwrap_or(app);
    let mut environment = edit::pick(source, &["env", "envFrom"]);
    let from_files = env_files::remove_unwritten(&mut environment, &[]);
    (environment, from_files)
}
