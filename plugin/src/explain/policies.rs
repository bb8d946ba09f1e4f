//! Which policy did what to a Pod, and whether the Pod is stale.

use lifecycle_engine::{
    admission,
    api::{Dependency, Hook, InitStep},
    mutate::Settings,
    names, pod,
    pod::Role,
    policy::{Matched, Policy, PolicySet, Stamp},
    rules,
    rules::{Finding, Severity},
    workload::controller,
};

use super::{diagnosis::Stale, display};
use crate::{cluster::Visibility, inventory::Inventory, manifest::POD, observed::Observed};

pub struct PolicySummary {
    pub lines: Vec<String>,
    pub findings: Vec<String>,
    pub stale: Option<Stale>,
}

/// For a policy that the user may not read, only what the Pod itself records is shown.
pub fn summary(observed: &Observed, current: &Inventory, visibility: Visibility) -> PolicySummary {
    let pod = &observed.pod;
    let stamp = Stamp::read(pod::annotation(pod, names::POLICIES));
    let matched = current.matching(pod);
    let mut lines: Vec<String> = stamp
        .entries()
        .map(|(id, hash)| match current.policies.get(&id) {
            Some(policy) if policy.hash == hash => format!("{id}: {}", effects(policy, observed, &current.settings)),
            Some(_) => format!("{id} (changed after this Pod was created)"),
            None if visibility.covers(&id) => format!("{id} (deleted after this Pod was created)"),
            None => id.to_string(),
        })
        .collect();
    lines.extend(matched.auditing.iter().map(|policy| format!("{}: in Audit mode, so it changed nothing", policy.id)));
    lines.extend(pod::annotation(pod, names::NOTES).unwrap_or_default().lines().map(|note| format!("Note: {note}")));
    if lines.is_empty() {
        let why = if PolicySet::is_skipped(&pod::labels(pod)) {
            format!(", because it has the label {}", names::SKIP)
        } else {
            String::new()
        };
        lines.push(format!("No policy was applied to this Pod{why}."));
    }
    let is_live = !observed.status.has_ended() && observed.deletion().is_none();
    let stale = staleness(observed, &stamp, &matched.stamp(), visibility).filter(|_| is_live);
    PolicySummary { lines, findings: findings(observed, &matched), stale }
}

/// Checks the Pod as it is now. For a stale Pod, the current policies may give different findings.
fn findings(observed: &Observed, matched: &Matched) -> Vec<String> {
    let (pod, workload) = (&observed.pod, POD.workload(&observed.pod));
    let ignored = admission::ignored(pod, matched);
    let subject = rules::Subject { pod, kind: &workload.kind, services: &[], awaited_services: &[], grace_limit: None };
    let is_notable = |finding: &Finding| finding.rule.severity() > Severity::Info && !ignored.contains(&finding.rule);
    let mut names: Vec<String> =
        rules::check(&subject).into_iter().filter(is_notable).map(|it| it.rule.to_string()).collect();
    names.dedup();
    if names.is_empty() {
        names
    } else {
        vec![format!("{} (for details, run kubectl lifecycle lint)", names.join(", "))]
    }
}

fn effects(policy: &Policy, observed: &Observed, settings: &Settings) -> String {
    let mut effects = Vec::new();
    let has = |name: &str| observed.containers().any(|container| container.name == name);
    if let Some(init) = &policy.spec.init {
        effects.extend(init.wait_for.iter().flatten().filter_map(|wait| {
            Some(match wait.dependency()? {
                Dependency::Service(name) => format!("waits for Service {name}"),
                Dependency::Job(name) => format!("waits for Job {name}"),
                Dependency::Network(_) => format!("network waits in container {}", names::AGENT_CONTAINER),
            })
        }));
        let step = |step: &InitStep| match (has(&step.name), step.is_migration()) {
            (true, _) => Some(format!("init step {}", step.name)),
            (false, true) => Some(format!("{} as a Job", step.name)),
            _ => None,
        };
        effects.extend(init.steps.iter().flatten().filter_map(step));
        let sidecars = init.sidecars.iter().flatten().filter(|sidecar| has(&sidecar.name));
        effects.extend(sidecars.map(|sidecar| format!("{} as a sidecar", sidecar.name)));
        effects.extend(init.order.iter().map(|order| format!("start order {}", order.join(", "))));
    }
    for entry in policy.spec.containers.iter().flatten() {
        let name = entry.name.as_deref().unwrap_or("*");
        let pattern = wildmatch::WildMatch::new(name);
        for container in observed
            .containers()
            .filter(|it| it.name == name || (it.role == Role::Ordinary && pattern.matches(it.name)))
        {
            let hooks: [(&str, &Option<Hook>); 2] = [("postStart", &entry.post_start), ("preStop", &entry.pre_stop)];
            for (key, asked) in hooks {
                // Where `existing: Keep` left the container's own hook, the policy did nothing.
                let handler = container
                    .hook(key)
                    .filter(|hook| asked.is_some() && (!hook["sleep"].is_null() || pod::agent_plan(hook).is_some()));
                effects.extend(handler.map(|hook| format!("{}'s {key} ({})", container.name, display::action(hook))));
            }
            // A pattern gives a mesh proxy only the sleep.
            if entry.probes.is_some() && (container.name == name || !settings.is_mesh_proxy(container.name)) {
                effects.push(format!("{}'s probes", container.name));
            }
        }
    }
    if policy.spec.termination.is_some() || effects.iter().any(|effect| effect.contains("'s preStop")) {
        effects.push(format!("grace period {}s", pod::grace_seconds(&observed.pod)));
    }
    effects.dedup();
    if effects.is_empty() { "only observes the Pod".to_owned() } else { effects.join("; ") }
}

fn staleness(observed: &Observed, stamp: &Stamp, current_stamp: &Stamp, visibility: Visibility) -> Option<Stale> {
    let visible = |stamp| Stamp::entries(stamp).filter(move |(id, _)| visibility.covers(id));
    if visible(current_stamp).eq(visible(stamp)) {
        return None;
    }
    let hash_in = |stamp: &Stamp, id: &_| stamp.entries().find(|(own, _)| own == id).map(|(_, hash)| hash.to_owned());
    let newer = visible(current_stamp).filter_map(|(id, hash)| match hash_in(stamp, &id) {
        None => Some(format!("it was created without the policy {id}")),
        Some(old) => (old != hash).then(|| format!("the policy {id} has changed since it was created")),
    });
    let gone = visible(stamp).filter(|(id, _)| hash_in(current_stamp, id).is_none());
    let reasons: Vec<String> = newer.chain(gone.map(|(id, _)| format!("the policy {id} no longer applies"))).collect();
    let why = if reasons.is_empty() {
        "the priorities of its policies have changed".to_owned()
    } else {
        reasons.join(", and ")
    };
    let workload = POD.workload(&observed.pod);
    let (advice, command) = match workload.kind.as_str() {
        "Deployment" | "StatefulSet" | "DaemonSet" => {
            let target = format!("{}/{}", workload.kind.to_lowercase(), display::quoted(&workload.name));
            let restart = format!("kubectl -n {} rollout restart {target}", observed.namespace());
            ("Policies apply only to new Pods, so restart the workload.", Some(restart))
        }
        "Job" | "CronJob" => ("Policies apply only to new Pods. The next run will get the current policies.", None),
        _ if controller(&observed.pod).is_some() => (
            "Policies apply only to new Pods, so delete the Pod and let its controller replace it.",
            Some(display::kubectl(observed, "delete pod")),
        ),
        _ => ("Policies apply only to new Pods, so delete the Pod and create it again.", None),
    };
    Some(Stale { why, advice, command })
}
