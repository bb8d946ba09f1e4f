//! What happened to each Pod behind the Service, and when. All times are by the clock of the client's node.

use std::collections::HashSet;

use anyhow::{Context, Result, ensure};
use lifecycle_engine::{
    api::load::Millis,
    base::{moment::Moment, names},
    k8s::{
        pod::{self, HookTime, ProbeKind},
        status::{Exit, PodStatus},
    },
};
use lifecycle_plan::Action;
use serde::Deserialize;
use serde_json::Value;

use super::target::Target;
use crate::manifest::{self, POD};

pub const SECOND: Millis = 1000;

#[derive(Clone, Debug, Default)]
pub struct PodHistory {
    pub name: String,
    pub uid: String,
    /// It belongs to the workload. A Service can select other Pods too.
    pub is_own: bool,
    pub node: String,
    /// A Service leaves out a Pod that does not have the port which it names.
    pub has_port: bool,
    /// By its status, which also knows the time before the run.
    pub ready_since: Option<Moment>,
    pub setup: Setup,
    pub seen: Millis,
    /// When it was Ready and not being deleted. An end is absent while that lasts.
    pub ready: Vec<(Millis, Option<Millis>)>,
    pub deleted: Option<Millis>,
    /// When its server exited after the deletion. Kubernetes rounds this down to the second.
    pub exited: Option<Millis>,
    /// Its server got SIGKILL at the end of the grace period.
    pub was_killed: bool,
    pub gone: Option<Millis>,
    pub restarts: u32,
}

/// How the Pod's server is set up to start and stop.
#[derive(Clone, Debug, Default)]
#[expect(clippy::struct_excessive_bools, reason = "each is a fact about the container")]
pub struct Setup {
    pub container: String,
    pub has_readiness_probe: bool,
    pub pre_stop: HookTime,
    pub drains: bool,
    pub marks_stopping: bool,
    pub has_relay: bool,
    pub grace_seconds: u32,
    pub stamp: Option<String>,
}

impl Setup {
    fn of(pod: &Value, server: &Value) -> Self {
        let hook = &server["lifecycle"]["preStop"];
        let steps = pod::agent_plan(hook).and_then(Result::ok).map(|plan| plan.steps).unwrap_or_default();
        Self {
            container: pod::name(server).to_owned(),
            has_readiness_probe: ProbeKind::Readiness.of(server).is_some(),
            pre_stop: HookTime::of(hook, pod::items(&server["env"])),
            drains: steps.iter().any(|step| matches!(step.action, Action::Drain { .. })),
            marks_stopping: steps.iter().any(|step| matches!(step.action, Action::MarkStopping {})),
            has_relay: pod::relay::plan(pod)
                .is_some_and(|it| it.ports.iter().any(|it| it.container == pod::name(server))),
            grace_seconds: pod::grace_seconds(pod),
            stamp: pod::annotation(pod, names::POLICIES).map(str::to_owned),
        }
    }

    /// The time that the server is sure to have between SIGTERM and SIGKILL.
    pub fn shutdown_seconds(&self) -> u32 {
        self.grace_seconds.saturating_sub(self.pre_stop.most)
    }
}

impl PodHistory {
    pub fn is_ready(&self) -> bool {
        self.ready.last().is_some_and(|(_, to)| to.is_none())
    }

    pub fn was_ready_at(&self, time: Millis) -> bool {
        self.ready.iter().any(|(from, to)| *from <= time && to.is_none_or(|to| time < to))
    }

    /// The earliest time at which its server can have been told to stop.
    pub fn told_to_stop(&self) -> Option<Millis> {
        let after_sleep = self.deleted? + Millis::from(self.setup.pre_stop.least) * SECOND;
        // A hook that fails ends early.
        Some(after_sleep.min(self.exited.unwrap_or(Millis::MAX)))
    }

    /// The latest time at which its server can have exited.
    pub fn exited_by(&self) -> Option<Millis> {
        self.exited.map(|exited| exited + SECOND).or(self.gone)
    }

    fn set_ready(&mut self, is_ready: bool, now: Millis) {
        match self.ready.last_mut() {
            Some((_, to @ None)) if !is_ready => *to = Some(now),
            Some((_, None)) => {}
            _ => self.ready.extend(is_ready.then_some((now, None))),
        }
    }

    fn end(&mut self, now: Millis) {
        self.set_ready(false, now);
        self.deleted.get_or_insert(now);
        self.gone.get_or_insert(now);
    }
}

#[derive(Clone, Debug, Default)]
pub struct PodHistories {
    pub all: Vec<PodHistory>,
    /// When a Pod of the workload last appeared, became ready for the first time, or began or ended its stop.
    pub last_step: Millis,
}

impl PodHistories {
    pub fn observe(&mut self, pod: &Value, target: &Target, now: Millis) {
        let status = PodStatus::deserialize(&pod["status"]).unwrap_or_default();
        let uid = pod["metadata"]["uid"].as_str().unwrap_or_default();
        let known = self.all.iter().position(|history| history.uid == uid);
        if known.is_none() && status.has_ended() {
            return;
        }
        let index = known.unwrap_or_else(|| {
            self.all.push(PodHistory {
                name: manifest::name(pod).to_owned(),
                uid: uid.to_owned(),
                is_own: POD.workload(pod) == target.workload,
                has_port: pod::long_running(pod).any(|it| pod::port_number(it, &target.pod_port).is_some()),
                setup: Setup::of(pod, target.server(pod)),
                seen: now,
                ..PodHistory::default()
            });
            self.all.len() - 1
        });
        let history = &mut self.all[index];
        let stage = |history: &PodHistory| (history.ready.is_empty(), history.deleted, history.gone);
        let before = stage(history);
        pod["spec"]["nodeName"].as_str().unwrap_or_default().clone_into(&mut history.node);
        history.ready_since = status.true_since("Ready");
        if pod["metadata"]["deletionTimestamp"].is_string() {
            history.deleted.get_or_insert(now);
        }
        history.set_ready(history.deleted.is_none() && status.is_true("Ready"), now);
        if let Some(server) = status.container(&history.setup.container) {
            history.restarts = server.restarts();
            let exit = server.state.terminated.as_ref().map(Exit::of).filter(|exit| exit.finished > Moment::default());
            if let Some((exit, deleted)) = exit.zip(history.deleted) {
                history.exited = Some((exit.finished.unix() * SECOND).max(deleted - SECOND));
                history.was_killed =
                    exit.was_killed_at(Moment::from_unix(deleted / SECOND).plus(history.setup.grace_seconds));
            }
        }
        if status.has_ended() {
            history.end(now);
        }
        if history.is_own && (known.is_none() || before != stage(history)) {
            self.last_step = now;
        }
    }

    /// Ends the lives of the Pods that no longer exist.
    pub fn keep_only(&mut self, exists: impl Fn(&str) -> bool, now: Millis) {
        for history in self.all.iter_mut().filter(|history| history.gone.is_none() && !exists(&history.uid)) {
            history.end(now);
            self.last_step = now;
        }
    }

    /// The workload's Pods that have not gone.
    pub fn own(&self) -> impl Iterator<Item = &PodHistory> {
        self.all.iter().filter(|history| history.is_own && history.gone.is_none())
    }

    pub fn count_of(&self, uids: &HashSet<String>) -> usize {
        self.own().filter(|history| uids.contains(&history.uid)).count()
    }

    /// Whether the workload has just the Pods that it wants, and all are Ready.
    pub fn are_settled(&self, wanted: usize) -> bool {
        self.own().count() == wanted && self.own().all(PodHistory::is_ready)
    }
}

/// The Pod that is surest to have the client's connections: it has been Ready longest, so it was there when they were made.
pub fn most_used<'a>(own: &'a [PodHistory], target: &Target, client_node: &str) -> Result<&'a PodHistory> {
    let Target { service, workload, pod_port, spread, .. } = target;
    let mut serving = own.iter().filter(|history| history.has_port).peekable();
    ensure!(
        serving.peek().is_some(),
        "Service {} sends no requests to {workload}, whose Pods have no port named {pod_port}. Nothing was restarted",
        service.name
    );
    let reached = serving.filter(|history| !spread.is_node_local || history.node == client_node);
    reached.min_by_key(|history| (history.ready_since.is_none(), history.ready_since)).with_context(|| {
        format!(
            "Service {} has internalTrafficPolicy: Local, and no Pod of {workload} runs on the client's node, \
             {client_node}. Nothing was restarted",
            service.name
        )
    })
}
