//! Liveness probes that fail when another service does.

use lifecycle_agent::{
    check::Subject,
    plan::{Check, ProbeAction},
};

use super::{Findings, Rule, view::PodView};
use crate::pod::{AgentProbe, ProbeKind};

/// Only `checks` show what a probe depends on. What an app does to answer a request cannot be seen in its Pod.
pub fn check(pod: &PodView, findings: &mut Findings) {
    for container in pod.long_running() {
        let Some(Ok(AgentProbe { plan, .. })) = ProbeKind::Liveness.of(container.json).and_then(AgentProbe::of) else {
            continue;
        };
        let ProbeAction::Checks(checks) = &plan.action else { continue };
        let excused: Vec<_> = plan.restarts.iter().flat_map(|it| &it.unless_down).filter_map(other_host).collect();
        for check in checks.iter().filter(|check| other_host(check).is_some_and(|host| !excused.contains(&host))) {
            let message = format!(
                "livenessProbe checks {check}, so every replica is restarted while that is down; move the check to the \
                 readiness probe, or to probes.restarts.unlessDown"
            );
            findings.add(Rule::LivenessChecksDependency, container, "/livenessProbe", message);
        }
    }
}

/// A variable may hold the Pod's own address.
fn other_host(check: &Check) -> Option<&str> {
    let (Subject::Name(host) | Subject::Server(Some(host))) = check.subject() else { return None };
    (!check.subject().is_this_pod() && !host.contains("$(")).then_some(host)
}
