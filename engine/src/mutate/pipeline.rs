//! Runs each part of the mutation in its order.

use serde_json::Value;

use super::{
    agent, annotations, boost, busy, edit,
    environment::PodEnvironment,
    gate, grace,
    hooks::{self, Duty},
    mesh::Mesh,
    mutation::Mutation,
    notes::{Note, Notes, Topic},
    pass::{Pass, RestartPolicy},
    pause, probes, proxies, pull,
    relay::{self, Relay},
    request::{Request, is_reinvocation},
    shape::{self, Malformed},
    sidecars, steps, warm_up,
};
use crate::{
    base::names,
    k8s::{pod, workload::Workload},
    policy::{Member, Merged},
    stored::notes::{NoteKind, Remark},
};

pub fn mutate(original: &Value, request: Request<'_>, around: PodEnvironment<'_>) -> Result<Mutation, Malformed> {
    shape::check_shape(original)?;
    let pass = Pass::new(original, request, around);
    let mut mutation = pass.run(original);
    if outgrows_pod_resources(original, &mutation.pod) {
        mutation = within_pod_resources(original, request, around);
    }
    if pod::RESOURCES.iter().any(|resource| raises_request(original, &mutation.pod, resource)) {
        mutation.notes.push(Note {
            topic: Topic::Order,
            kind: NoteKind::Info,
            message: Remark::HigherRequests.to_string(),
        });
    }
    let mut notes = Notes::default();
    let boosts = boost::plan(original, &mutation.pod, &pass, &mut notes);
    let sources = busy::sources(original, &mutation.pod, &pass, &mut notes);
    mutation.notes.extend(Vec::from(notes));
    annotations::write(original, &mut mutation, request, &boosts, &sources);
    Ok(mutation)
}

fn raises_request(original: &Value, mutated: &Value, resource: &str) -> bool {
    // The relay's own requests are no surprise.
    let request = |pod| pod::effective_request(&pod::relay::without(pod), resource);
    pod::init_containers(mutated).iter().any(|it| pod::is_sidecar(it) && !pod::relay::is_relay(it))
        && request(mutated) > request(original)
}

fn outgrows_pod_resources(original: &Value, mutated: &Value) -> bool {
    pod::RESOURCES.iter().any(|resource| {
        pod::pod_level_request(original, resource)
            .is_some_and(|allowed| pod::effective_request(mutated, resource) > allowed)
            && raises_request(original, mutated, resource)
    })
}

/// The API server refuses containers that request more than `spec.resources`. Only `order` and steps can cause that.
fn within_pod_resources(original: &Value, request: Request<'_>, around: PodEnvironment<'_>) -> Mutation {
    let without = |policy: &Merged<'_>, what: &str| {
        let mut mutation = Pass::new(original, Request { policy, ..request }, around).run(original);
        let message = format!("{what} skipped: the containers would request more than spec.resources allows");
        mutation.notes.push(Note { topic: Topic::Order, kind: NoteKind::LeftOut, message });
        mutation
    };
    let mut policy = request.policy.clone();
    policy.order = &[];
    let unordered = without(&policy, "init.order is");
    if !outgrows_pod_resources(original, &unordered.pod) {
        return unordered;
    }
    policy.steps.retain(|merged| merged.step.is_migration() && gate::migrations_run_as_jobs(original, request).is_ok());
    without(&policy, "init.order and init.steps are")
}

fn workload_of(pod: &Value, request: Request<'_>) -> Workload {
    // Only a step with a release needs the name, and finding it copies the Pod's labels.
    let has_release = request.policy.steps.iter().any(|merged| merged.step.release.is_some());
    let name = if has_release { Workload::of_pod(pod, &pod::labels(pod)).name } else { String::new() };
    Workload { kind: request.kind.to_owned(), name }
}

impl<'a> Pass<'a> {
    pub(super) fn new(original: &'a Value, request: Request<'a>, around: PodEnvironment<'a>) -> Self {
        let settled = pod::annotation(original, names::CONTAINERS).filter(|_| is_reinvocation(original, request));
        let workload = workload_of(original, request);
        let follows = request.policy.migrations().any(|merged| merged.step.followed_by(&workload).is_some());
        let member = (follows && !around.services.is_empty()).then(|| Member::of(original));
        Self {
            request,
            around,
            mesh: Mesh::of(original, request.settings, around),
            settled: settled.map(|names| names.split(',').collect()).unwrap_or_default(),
            no_agent: agent::obstacle(original, request.settings),
            no_pause: pause::obstacle(original),
            no_jobs: gate::migrations_run_as_jobs(original, request).err(),
            workload,
            is_needed: member.as_ref().is_some_and(|it| it.is_needed(request.policy, around.services)),
            is_awaited: member.is_some_and(|it| it.is_awaited(request.policy, around.services)),
            image_access: pull::access(original, request.settings),
            may_restart_all: pod::may_restart_all(original),
            host_pid: original["spec"]["hostPID"] == true,
            host_network: original["spec"]["hostNetwork"] == true,
            restart_policy: match original["spec"]["restartPolicy"].as_str() {
                Some("Never") => RestartPolicy::Never,
                Some("OnFailure") => RestartPolicy::OnFailure,
                _ => RestartPolicy::Always,
            },
        }
    }

    pub(super) fn run(&self, original: &Value) -> Mutation {
        let mutation = self.run_once(original);
        if self.avoids_agent() && agent::is_in(&mutation.pod) {
            // Something else needs the agent, so a sleep adds no risk.
            return Self { image_access: pull::Access::Likely, ..self.clone() }.run_once(original);
        }
        mutation
    }

    fn run_once(&self, original: &Value) -> Mutation {
        let mut pod = original.clone();
        let mut notes = Notes::default();
        self.note_unknown_parts(&mut notes);
        let earlier_relay = pod::relay::remove(&mut pod);
        let had_relay = earlier_relay.is_some();
        // Sidecars first: what a pattern matches must not depend on whether we have been here before.
        sidecars::promote(&mut pod, self, &mut notes);
        let relay = if self.settled.is_empty() {
            Relay::choose(&pod, original, self, &mut notes)
        } else {
            earlier_relay.map(|relay| Relay::kept(relay, &pod))
        };
        let mut grace = grace::Sizing::new(&pod, self.request.policy.termination);
        for container in edit::long_running(&mut pod) {
            let policy = self.policy_for(original, container);
            let relayed = relay.as_ref().and_then(|relay| relay.of(container, policy.relay.as_ref()));
            if self.is_settled(container) {
                grace.count_settled(container, &policy.pre_stop, relayed.is_some());
                continue;
            }
            probes::apply(container, &policy, self, &mut notes);
            let before = grace::Before::of(container);
            let timing =
                hooks::apply(container, Duty::PreStop(relayed.as_ref()), &policy, grace.ceiling(), self, &mut notes);
            grace.count(container, before, timing, &policy);
        }
        let grace_limit = grace.apply(&mut pod);
        proxies::keep_proxies_running(&mut pod, self, &mut notes);
        let grace = pod::grace_seconds(&pod);
        let reporters = busy::reporters(&pod, original, relay.iter().flat_map(Relay::port_numbers), self);
        for container in edit::long_running(&mut pod).filter(|container| !self.is_settled(container)) {
            let policy = self.policy_for(original, container);
            let has_moved_steps = policy.startup_boost.is_some() && warm_up::in_probe(container).is_some();
            let duty = Duty::PostStart { reporter: reporters.get(pod::name(container)), has_moved_steps };
            hooks::apply(container, duty, &policy, grace, self, &mut notes);
        }
        self.note_plain_init_containers(&pod, &mut notes);
        steps::apply(&mut pod, self, &mut notes);
        agent::deliver(&mut pod, self, &mut notes);
        pause::deliver(&mut pod);
        steps::check_places(&mut pod, self, &mut notes);
        relay::deliver(&mut pod, relay, had_relay, self, &mut notes);
        if self.is_awaited {
            notes.info(Topic::Wait, Remark::AwaitedByPolicy.to_string());
        }
        let awaits = gate::apply(&mut pod, self, &mut notes);
        Mutation { pod, notes: notes.into(), awaits, grace_limit }
    }

    fn note_unknown_parts(&self, notes: &mut Notes) {
        for policy in &self.request.policy.partly_understood {
            let (id, parts) = (&policy.id, policy.not_understood.parts.join(", "));
            notes.left_out(Topic::Policy, format!("this version does not understand {parts} in the policy {id}"));
        }
    }

    fn note_plain_init_containers(&self, pod: &Value, notes: &mut Notes) {
        for container in pod::init_containers(pod).iter().filter(|container| !pod::is_sidecar(container)) {
            let name = pod::name(container);
            if self.request.policy.exact_names().any(|exact| exact == name) {
                notes.left_out(
                    Topic::Hook,
                    format!("{name} is a regular init container, which cannot have hooks or probes"),
                );
            }
        }
    }
}
