//! Plans the startup CPU boost. The Pod's spec does not change: the leader resizes each container once it runs.

use serde_json::Value;

use super::{
    notes::{Notes, Topic},
    pass::Pass,
    probes, warm_up,
};
use crate::{
    api::MAX_BOOST_SECONDS,
    k8s::{
        cpu::Cpu,
        pod::{self, ProbeKind},
    },
    stored::{
        boost::{self, Plan, Plans},
        notes::Remark,
    },
};

/// The first version of Kubernetes in which the `resize` subresource is on by default.
const FIRST_WITH_RESIZE: u32 = 33;

pub fn plan(original: &Value, pod: &Value, pass: &Pass<'_>, notes: &mut Notes) -> Plans {
    let mut plans = Plans::new();
    if !pass.request.policy.has_boosts() {
        return plans;
    }
    let records = boost::records(pod);
    for container in pod::long_running(pod) {
        let (name, policy) = (pod::name(container), pass.policy_for(original, container));
        let Some(asked) = policy.startup_boost else { continue };
        let (cpu_limit, extra_seconds) = (asked.cpu_limit, asked.extra_seconds.unwrap_or(0));
        // Reports inspect running Pods, and backups copy them. Either may happen during a boost.
        let own_limit = boost::cpu_limit(container).map(|limit| {
            records.get(name).filter(|it| it.state.is_open() && it.to == limit).map_or(limit, |it| it.from)
        });
        if own_limit.is_some_and(|own| own >= cpu_limit) {
            notes.info(Topic::Boost, format!("{name} {}", Remark::LimitIsHighEnough));
        } else if let Some(obstacle) = obstacle(pod, container, cpu_limit, pass) {
            notes.left_out(Topic::Boost, boost::left_out(name) + &obstacle);
        } else if extra_seconds == 0 && is_ready_at_once(pod) {
            notes.info(Topic::Boost, format!("{name} {}", Remark::ReadyAtOnce));
        } else {
            if pod::has_post_start(container) {
                notes.info(Topic::Boost, format!("{name}'s {}", Remark::BoostAfterPostStart));
            }
            let warm_up = warm_up::in_probe(container).map_or(0, |plan| plan.step_seconds());
            let budget = probes::budget(name, &policy.probes, pass).map(|budget| budget.saturating_add(warm_up));
            let max_seconds = budget.map_or(MAX_BOOST_SECONDS, |budget| budget.min(MAX_BOOST_SECONDS));
            plans.insert(name.to_owned(), Plan { cpu_limit, extra_seconds, max_seconds });
        }
    }
    plans
}

fn obstacle(pod: &Value, container: &Value, limit: Cpu, pass: &Pass<'_>) -> Option<String> {
    let environment = pass.around.environment;
    let cause = if !pass.request.settings.boost {
        "the operator is not allowed to resize Pods; set the chart's boost.enabled"
    } else if environment.minor_version.is_some_and(|minor| minor < FIRST_WITH_RESIZE) {
        "the cluster cannot resize Pods, which needs Kubernetes 1.33 or later"
    } else if pod::is_windows(pod) {
        "Windows Pods cannot be resized"
    } else if pod["spec"]["resources"].as_object().is_some_and(|resources| !resources.is_empty()) {
        "the Pod has spec.resources, which limits its containers too"
    } else if boost::cpu_limit(container).is_none() {
        "it has no CPU limit to raise"
    } else if pod::is_guaranteed(pod) {
        "a higher limit would change the Pod's QoS class from Guaranteed"
    } else if boost::restarts_on_resize(container) {
        "its resizePolicy would restart it"
    } else {
        return limit_range_obstacle(container, limit, pass);
    };
    Some(cause.to_owned())
}

fn limit_range_obstacle(container: &Value, limit: Cpu, pass: &Pass<'_>) -> Option<String> {
    let (_, bounds) = pass.around.environment.limit_ranges.bounds().find(|(resource, _)| *resource == "cpu")?;
    // The API server takes an absent request to be the limit.
    let request = Cpu::of(&container["resources"]["requests"]["cpu"]).or(boost::cpu_limit(container))?;
    let by_ratio = bounds.max_ratio.map(|ratio| ratio.saturating_mul(request.0.into()) / 1000);
    let most = Cpu(u32::try_from(bounds.max.into_iter().chain(by_ratio).min()?).ok()?);
    (most < limit).then(|| format!("a LimitRange allows it a CPU limit of at most {most}"))
}

fn is_ready_at_once(pod: &Value) -> bool {
    let is_probed = |it: &Value| [ProbeKind::Startup, ProbeKind::Readiness].iter().any(|kind| kind.of(it).is_some());
    !pod::long_running(pod).any(is_probed) && pod::items(&pod["spec"]["readinessGates"]).is_empty()
}
