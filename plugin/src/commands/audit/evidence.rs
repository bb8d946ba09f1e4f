//! What has happened to each workload, by its Pods, their Events and its report. No message of theirs is kept, since a
//! probe's or hook's output can hold anything.

use std::collections::{BTreeMap, HashMap};

use lifecycle_engine::{
    api::{LifecycleReport, Rule, report::ReportStatus},
    k8s::{
        pod::{self, ProbeKind, Role},
        status::{End, Exit},
        workload::Workload,
    },
};
use serde_json::Value;

use super::{
    cause::{Cause, Incident, Level},
    page::{Audited, Problem, Timing},
};
use crate::{
    manifest::POD,
    observed::{self, Container, Observed, text},
    terminal::{count, duration},
};

/// A Pod that became Ready later than this has more likely been unready in between.
const LONGEST_START_SECONDS: i64 = 900;
pub const EVENT_REASONS: [&str; 2] = ["Killing", "FailedPreStopHook"];

#[derive(Default)]
pub struct Evidence {
    /// The kills that a probe or hook caused, by the Pod's UID.
    kills: HashMap<String, Vec<Value>>,
    /// The Pods with a failed preStop hook, by namespace and name. Most are gone.
    failed_pre_stops: Vec<(String, String)>,
    seen: HashMap<(String, Workload), Seen>,
}

#[derive(Default)]
struct Seen {
    /// How many Pods had it, and one of them in words.
    incidents: BTreeMap<Incident, (usize, String)>,
    starts: Vec<u32>,
    longest_stop: Option<u32>,
    report: Option<Reported>,
}

struct Reported {
    counts: [(Incident, u32); 4],
    start: Option<u32>,
    stop: Option<u32>,
}

/// How long a workload's next Pod may take.
#[derive(Clone, Copy)]
pub struct Budgets {
    start: Option<u32>,
    stop: u32,
}

impl Budgets {
    pub fn of(pod: &Value) -> Self {
        Self { start: pod::containers(pod).iter().filter_map(start_budget).max(), stop: pod::grace_seconds(pod) }
    }
}

fn start_budget(container: &Value) -> Option<u32> {
    let probe = ProbeKind::Startup.of(container).or(ProbeKind::Liveness.of(container));
    let can_kill = |it: &&Value| !pod::never_kills(it) && !pod::checks_only_memory(&pod::inner_probe(it)[pod::CHECKS]);
    u32::try_from(pod::probe_allowance(probe.filter(can_kill)?)).ok()
}

impl Evidence {
    /// A Pod's Events must come before the Pod.
    pub fn add_event(&mut self, event: Value) {
        let pod = &event["involvedObject"];
        if event["reason"] == "FailedPreStopHook" {
            self.failed_pre_stops.push((text(&pod["namespace"]).to_owned(), text(&pod["name"]).to_owned()));
        } else if event["reason"] == "Killing" && !text(&event["message"]).starts_with("Stopping") {
            self.kills.entry(text(&pod["uid"]).to_owned()).or_default().push(event);
        }
    }

    pub fn add_pod(&mut self, namespace: String, pod: Value) {
        let events = self.kills.remove(text(&pod["metadata"]["uid"])).unwrap_or_default();
        let seen = self.seen.entry((namespace, POD.workload(&pod))).or_default();
        let observed = Observed::new(pod, &events, observed::now());
        let incidents: BTreeMap<_, _> = observed.containers().flat_map(|it| incidents(&observed, it)).collect();
        for (incident, example) in incidents {
            seen.incidents.entry(incident).or_insert((0, example)).0 += 1;
        }
        seen.starts.extend(start_seconds(&observed));
        seen.longest_stop = seen.longest_stop.max(stop_seconds(&observed));
    }

    pub fn add_report(&mut self, namespace: String, mut object: Value) {
        let status = object["status"].take();
        let (report, _) = LifecycleReport::read(kube::core::ObjectMeta::default(), &object["spec"], status);
        let ReportStatus { counts, containers, stop, .. } = report.status.unwrap_or_default();
        let counts = counts.unwrap_or_default();
        let apps = containers.iter().filter(|container| container.role == Role::App);
        self.seen.entry((namespace, Workload::new(&report.spec.kind, &report.spec.name))).or_default().report =
            Some(Reported {
                counts: [
                    (Incident::Killed, counts.deadline_kills),
                    (Incident::CrashLoop, counts.crash_loops),
                    (Incident::OutOfMemory, counts.out_of_memory),
                    (Incident::TaskCutShort, counts.tasks_cut_short.unwrap_or(0)),
                ],
                start: apps.filter_map(|app| Some(app.start.as_ref()?.p95_seconds)).max(),
                stop: stop.and_then(|stop| stop.stopped).map(|stopped| stopped.p95_seconds),
            });
    }

    /// An Event names only the Pod. Its workload's name is that with up to two suffixes removed.
    pub fn place_events<'a>(&mut self, workloads: impl Iterator<Item = (&'a str, &'a Workload)>) {
        let by_name: HashMap<_, _> = workloads.map(|(namespace, it)| ((namespace, it.name.as_str()), it)).collect();
        self.failed_pre_stops.sort();
        self.failed_pre_stops.dedup();
        for (namespace, pod) in &self.failed_pre_stops {
            let names = std::iter::successors(Some(pod.as_str()), |name| Some(name.rsplit_once('-')?.0));
            if let Some(workload) = names.take(3).find_map(|name| by_name.get(&(namespace.as_str(), name))) {
                let seen = self.seen.entry((namespace.clone(), (*workload).clone())).or_default();
                let example = || (0, format!("An Event says that the preStop hook of Pod {pod} failed."));
                seen.incidents.entry(Incident::PreStopFailed).or_insert_with(example).0 += 1;
            }
        }
    }

    pub fn add_to(&mut self, audited: &mut Audited, workload: Workload, budgets: Budgets) {
        let Some(mut seen) = self.seen.remove(&(audited.namespace.clone(), workload)) else { return };
        let in_pods = seen.incidents.into_iter().map(|(incident, (pods, example))| {
            (
                incident,
                if pods > 1 {
                    format!("{example} The same goes for {}.", count(pods - 1, "other Pod"))
                } else {
                    example
                },
            )
        });
        let mut all: BTreeMap<_, _> = in_pods.collect();
        for (incident, times) in seen.report.iter().flat_map(|it| it.counts).filter(|(_, times)| *times > 0) {
            let evidence = all.entry(incident).or_insert_with(|| Cause::Observed(incident).summary().to_owned());
            *evidence = format!("{evidence} The workload's report counts {times}.");
        }
        // These follow from another problem, and would get the wrong fix.
        if all.contains_key(&Incident::KilledWhileStarting) || all.contains_key(&Incident::PostStartFailed) {
            all.remove(&Incident::CrashLoop);
        }
        if audited.problems.iter().any(|problem| problem.cause == Cause::Rule(Rule::PrestopExceedsGrace)) {
            all.remove(&Incident::PreStopFailed);
        }
        audited.problems.extend(all.into_iter().map(|(incident, evidence)| Problem {
            cause: Cause::Observed(incident),
            harm: incident.harm(),
            level: Level::Observed,
            container: None,
            evidence,
        }));
        seen.starts.sort_unstable();
        let start = seen.report.as_ref().and_then(|it| it.start).or(seen.starts.get(seen.starts.len() / 2).copied());
        audited.start = start.map(|seconds| Timing { seconds, budget_seconds: budgets.start });
        let stop = seen.report.and_then(|it| it.stop).or(seen.longest_stop);
        audited.stop = stop.map(|seconds| Timing { seconds, budget_seconds: Some(budgets.stop) });
    }
}

fn incidents(observed: &Observed, container: Container) -> Vec<(Incident, String)> {
    let Some(end) = container.status.latest_end() else { return Vec::new() };
    let (exit, who) = (Exit::of(end), format!("Container {} of Pod {}", container.name, observed.name()));
    let (lived, restarts) = (duration(exit.lifetime().into()), container.status.restarts());
    let ended = |incident, how: &str| (incident, format!("{who} {how} after {lived} (restarts so far: {restarts})."));
    let killed = || (Incident::Killed, format!("{who} ended by SIGKILL, with code 137."));
    if let Some(deletion) = observed.deletion().filter(|it| exit.finished.unix() >= it.start) {
        return Vec::from_iter((exit.was_killed() && exit.finished.unix() + 1 >= deletion.deadline).then(killed));
    }
    match observed.why_ended(container, end) {
        End::OutOfMemory => vec![ended(Incident::OutOfMemory, "was OOMKilled")],
        End::PostStartFailed => vec![ended(Incident::PostStartFailed, "was killed for its postStart hook")],
        End::ProbeFailed(probe, _) => {
            let grace = if exit.was_killed() { pod::grace_seconds(&observed.pod) } else { 0 };
            let first_chance = start_budget(container.spec).unwrap_or(0).saturating_add(grace).saturating_add(10);
            let has_own = ProbeKind::Startup.of(container.spec).is_some();
            let was_starting = probe == ProbeKind::Startup || (!has_own && exit.lifetime() <= first_chance);
            let incident = if was_starting { Incident::KilledWhileStarting } else { Incident::LivenessRestart };
            let by_probe = ended(incident, &format!("was killed by its {} probe", probe.name()));
            [by_probe].into_iter().chain(exit.was_killed().then(killed)).collect()
        }
        End::NotStarted | End::Exited if is_looping(observed, container, &exit) => {
            vec![ended(Incident::CrashLoop, &format!("exited with code {}", exit.code))]
        }
        End::NotStarted | End::Exited | End::Lost | End::RestartedWithAll => Vec::new(),
    }
}

/// Between two back-offs, such a container runs or has just ended.
fn is_looping(observed: &Observed, container: Container, exit: &Exit) -> bool {
    let is_done = observed.status.has_ended() || (container.role == Role::Init && exit.code == 0);
    container.status.waiting_reason() == "CrashLoopBackOff"
        || (container.status.restarts() >= 2 && !container.status.ready && !is_done)
}

/// From the start of the last regular container until all were ready.
fn start_seconds(observed: &Observed) -> Option<u32> {
    let apps = observed.containers().filter(|container| container.role == Role::App);
    let started = apps.map(Container::running_since).max()??;
    let seconds = observed.since("ContainersReady")? - started;
    u32::try_from(seconds).ok().filter(|_| seconds <= LONGEST_START_SECONDS)
}

/// Only a Pod that a finalizer or a slow kubelet keeps after its end shows this.
fn stop_seconds(observed: &Observed) -> Option<u32> {
    let long_running = observed.containers().filter(|container| container.role != Role::Init);
    let ends: Option<Vec<_>> = long_running.map(|it| observed::finished(it.terminated()?)).collect();
    u32::try_from(ends?.into_iter().max()? - observed.deletion()?.start).ok()
}
