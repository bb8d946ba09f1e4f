//! What overlapping policies say together: lists add up, weakest first, and a single value comes from the strongest.

use std::sync::Arc;

use super::{
    id::PolicyId,
    loaded::{Policy, names_container},
};
use crate::api::{
    Action, Busy, ContainerPolicy, Dependency, ExistingHook, ExistingProbe, Hook, HookStep, InitStep, Learn,
    MaxConcurrent, Probe, ProbeCheck, Probes, Relay, Restarts, Sidecar, StartupBoost, Termination, Wait,
};

#[derive(Clone, Debug, Default)]
pub struct Merged<'a> {
    pub waits: Vec<(Dependency<'a>, &'a Wait)>,
    pub steps: Vec<MergedStep<'a>>,
    pub after: Vec<MergedStep<'a>>,
    pub sidecars: Vec<Sidecar>,
    pub order: &'a [String],
    pub termination: Termination,
    /// The policies that this version understands only in part.
    pub partly_understood: Vec<&'a Policy>,
    /// Weakest first.
    containers: Vec<&'a ContainerPolicy>,
}

#[derive(Clone, Copy, Debug)]
pub struct MergedStep<'a> {
    pub policy: &'a PolicyId,
    pub step: &'a InitStep,
}

impl MergedStep<'_> {
    /// `POLICY:STEP`, as Pods and records store it.
    pub fn id(&self) -> String {
        format!("{}:{}", self.policy, self.step.name)
    }
}

/// How far a name pattern reaches into a container.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ContainerRole {
    App,
    /// An ordinary container that is a mesh's proxy: patterns give it only the preStop sleep.
    MeshProxy,
    /// Patterns give it nothing.
    Sidecar,
}

#[derive(Clone, Debug, Default)]
pub struct MergedContainer<'a> {
    pub post_start: MergedHook<'a>,
    pub pre_stop: MergedHook<'a>,
    pub probes: MergedProbes<'a>,
    /// Absent also where a stronger policy has turned it off.
    pub startup_boost: Option<StartupBoost>,
    /// The same.
    pub relay: Option<Relay>,
    /// The same.
    pub busy: Option<Busy>,
}

#[derive(Clone, Debug, Default)]
pub struct MergedHook<'a> {
    pub existing: Option<ExistingHook>,
    pub timeout_seconds: Option<u32>,
    pub steps: Vec<NamedStep<'a>>,
}

#[derive(Clone, Copy, Debug)]
pub struct NamedStep<'a> {
    /// Only a step with a name can be replaced.
    pub name: Option<&'a str>,
    pub action: Action<'a>,
    pub step: &'a HookStep,
}

/// Each probe's overrides are listed weakest first.
#[derive(Clone, Debug, Default)]
pub struct MergedProbes<'a> {
    pub existing: Option<ExistingProbe>,
    pub readiness: Vec<&'a Probe>,
    pub liveness: Vec<&'a Probe>,
    pub startup: Vec<&'a Probe>,
    pub startup_budget_seconds: Option<u32>,
    pub learn: Option<Learn>,
    pub restarts: Option<MergedRestarts<'a>>,
}

#[derive(Clone, Debug, Default)]
pub struct MergedRestarts<'a> {
    pub unless_down: Vec<&'a ProbeCheck>,
    pub max_concurrent: Option<MaxConcurrent>,
    pub before: Vec<NamedStep<'a>>,
}

impl<'a> Merged<'a> {
    pub(super) fn new(strongest_first: &'a [Arc<Policy>]) -> Self {
        let mut merged = Self::default();
        for policy in strongest_first.iter().rev() {
            merged.add(policy);
        }
        merged
    }

    fn add(&mut self, stronger: &'a Policy) {
        let spec = &stronger.spec;
        if !stronger.is_understood() {
            self.partly_understood.push(stronger);
        }
        if let Some(init) = &spec.init {
            for wait in init.wait_for.iter().flatten() {
                if let Some(dependency) = wait.dependency() {
                    replace_or_push(&mut self.waits, (dependency, wait), |(weaker, _)| *weaker == dependency);
                }
            }
            for step in init.steps.iter().flatten() {
                let merged = MergedStep { policy: &stronger.id, step };
                replace_or_push(&mut self.steps, merged, |weaker| weaker.step.name == step.name);
            }
            for sidecar in init.sidecars.iter().flatten() {
                match self.sidecars.iter_mut().find(|weaker| weaker.name == sidecar.name) {
                    Some(weaker) => prefer(&mut weaker.wait_for_ready, sidecar.wait_for_ready),
                    None => self.sidecars.push(sidecar.clone()),
                }
            }
            self.order = init.order.as_deref().unwrap_or(self.order);
        }
        for step in &stronger.after {
            let merged = MergedStep { policy: &stronger.id, step };
            replace_or_push(&mut self.after, merged, |weaker| weaker.step.name == step.name);
        }
        if let Some(termination) = spec.termination {
            prefer(&mut self.termination.shutdown_seconds, termination.shutdown_seconds);
            prefer(&mut self.termination.max_grace_period_seconds, termination.max_grace_period_seconds);
            prefer(&mut self.termination.eviction, termination.eviction);
            prefer(&mut self.termination.replace_timeout_seconds, termination.replace_timeout_seconds);
        }
        let entries = || spec.containers.iter().flatten();
        self.containers.extend(entries().filter(|entry| is_pattern(entry)));
        self.containers.extend(entries().filter(|entry| !is_pattern(entry)));
    }

    /// The hooks and probes for the container of this name.
    pub fn container(&self, name: &str, role: ContainerRole) -> MergedContainer<'a> {
        let mut merged = MergedContainer::default();
        let mut named_exactly = false;
        for entry in self.containers.iter().filter(|entry| names_container(entry, name)) {
            match (is_pattern(entry), role) {
                (true, ContainerRole::Sidecar) => {}
                (true, ContainerRole::MeshProxy) => {
                    let mut steps = entry.pre_stop.iter().flat_map(|hook| named_steps(hook.steps.as_deref()));
                    if let Some(sleep) =
                        steps.find(|step| matches!(step.action, Action::Sleep(_)) && step.step.when.is_none())
                    {
                        merged.pre_stop.add_step(sleep);
                    }
                }
                (pattern, _) => {
                    named_exactly |= !pattern && entry.pre_stop.is_some();
                    entry.post_start.iter().for_each(|hook| merged.post_start.add(hook));
                    entry.pre_stop.iter().for_each(|hook| merged.pre_stop.add(hook));
                    entry.probes.iter().for_each(|probes| merged.probes.add(probes));
                    if let Some(stronger) = &entry.relay {
                        merged.relay = Some(stronger.over(merged.relay.take().unwrap_or_default()));
                    }
                    if let Some(stronger) = &entry.busy {
                        merged.busy = Some(stronger.over(merged.busy.take().unwrap_or_default()));
                    }
                    if let Some(stronger) = entry.startup_boost {
                        let weaker = merged.startup_boost.and_then(|weaker| weaker.extra_seconds);
                        let extra_seconds = stronger.extra_seconds.or(weaker);
                        merged.startup_boost = Some(StartupBoost { extra_seconds, ..stronger });
                    }
                }
            }
        }
        merged.startup_boost = merged.startup_boost.filter(|boost| boost.cpu_limit.0 > 0);
        merged.relay.take_if(|relay| relay.ports.as_ref().is_some_and(Vec::is_empty));
        merged.busy.take_if(|busy| busy.checks.as_ref().is_some_and(Vec::is_empty));
        if role == ContainerRole::MeshProxy && !named_exactly {
            // The mesh's own hook knows best how to stop its proxy.
            merged.pre_stop.existing = Some(ExistingHook::Keep);
        }
        merged
    }

    pub fn migrations(&self) -> impl Iterator<Item = MergedStep<'a>> {
        self.steps.iter().copied().filter(|merged| merged.step.is_migration())
    }

    /// A policy with a wait or init step that is not understood. No Pod may start without it.
    pub fn with_unknown_init(&self) -> Option<&'a Policy> {
        self.partly_understood.iter().copied().find(|policy| !policy.not_understood.init_entries.is_empty())
    }

    /// Whether a policy gives a preStop hook to the container of exactly this name.
    pub fn sets_pre_stop_of(&self, container: &str) -> bool {
        self.containers.iter().any(|entry| entry.name.as_deref() == Some(container) && entry.pre_stop.is_some())
    }

    pub fn has_relays(&self) -> bool {
        self.containers.iter().any(|entry| entry.relay.is_some())
    }

    pub fn has_busy(&self) -> bool {
        self.containers.iter().any(|entry| entry.busy.is_some())
    }

    pub fn has_boosts(&self) -> bool {
        self.containers.iter().any(|entry| entry.startup_boost.is_some())
    }

    /// The container names that policies give exactly.
    pub fn exact_names(&self) -> impl Iterator<Item = &'a str> {
        self.containers.iter().filter(|entry| !is_pattern(entry)).filter_map(|entry| entry.name.as_deref())
    }

    pub fn awaited_services(&self) -> Vec<&'a str> {
        let name = |(dependency, _): &(Dependency<'a>, _)| match *dependency {
            Dependency::Service(name) => Some(name),
            _ => None,
        };
        self.waits.iter().filter_map(name).collect()
    }
}

impl<'a> MergedHook<'a> {
    fn add(&mut self, stronger: &'a Hook) {
        prefer(&mut self.existing, stronger.existing);
        prefer(&mut self.timeout_seconds, stronger.timeout_seconds);
        named_steps(stronger.steps.as_deref()).for_each(|step| self.add_step(step));
    }

    fn add_step(&mut self, step: NamedStep<'a>) {
        add_step(&mut self.steps, step);
    }
}

fn add_step<'a>(steps: &mut Vec<NamedStep<'a>>, step: NamedStep<'a>) {
    replace_or_push(steps, step, |weaker| step.name.is_some() && weaker.name == step.name);
}

impl<'a> MergedRestarts<'a> {
    fn add(&mut self, stronger: &'a Restarts) {
        for check in stronger.unless_down.iter().flatten() {
            replace_or_push(&mut self.unless_down, check, |weaker| *weaker == check);
        }
        prefer(&mut self.max_concurrent, stronger.max_concurrent);
        named_steps(stronger.before.as_deref()).for_each(|step| add_step(&mut self.before, step));
    }
}

impl<'a> MergedProbes<'a> {
    fn add(&mut self, stronger: &'a Probes) {
        prefer(&mut self.existing, stronger.existing);
        prefer(&mut self.startup_budget_seconds, stronger.startup_budget_seconds);
        self.readiness.extend(stronger.readiness.iter().map(|probe| &probe.0));
        self.liveness.extend(stronger.liveness.iter().map(|probe| &probe.0));
        self.startup.extend(stronger.startup.iter().map(|probe| &probe.0));
        if let Some(stronger) = &stronger.restarts {
            self.restarts.get_or_insert_default().add(stronger);
        }
        if let Some(stronger) = stronger.learn {
            let learn = self.learn.get_or_insert_default();
            prefer(&mut learn.mode, stronger.mode);
            prefer(&mut learn.min_seconds, stronger.min_seconds);
            prefer(&mut learn.max_seconds, stronger.max_seconds);
            prefer(&mut learn.restart_when_killed, stronger.restart_when_killed);
        }
    }
}

/// A hook's steps, its first sleep and first drain with their default names unless another step has taken them.
fn named_steps(steps: Option<&[HookStep]>) -> impl Iterator<Item = NamedStep<'_>> {
    let steps = steps.unwrap_or_default();
    let mut unused = vec!["sleep", "drain"];
    unused.retain(|default| steps.iter().all(|step| step.name.as_deref() != Some(default)));
    steps.iter().filter_map(move |step| {
        let action = step.action()?;
        // A step with a condition must not take the place of one that always runs.
        let default = unused.iter().position(|name| *name == action.keyword() && step.when.is_none());
        let default = default.map(|index| unused.remove(index));
        Some(NamedStep { name: step.name.as_deref().or(default), action, step })
    })
}

fn is_pattern(entry: &ContainerPolicy) -> bool {
    entry.name.as_ref().is_none_or(|name| name.contains('*'))
}

fn prefer<T>(weaker: &mut Option<T>, stronger: Option<T>) {
    if stronger.is_some() {
        *weaker = stronger;
    }
}

fn replace_or_push<T>(list: &mut Vec<T>, item: T, is_same: impl Fn(&T) -> bool) {
    match list.iter_mut().find(|other| is_same(other)) {
        Some(weaker) => *weaker = item,
        None => list.push(item),
    }
}
