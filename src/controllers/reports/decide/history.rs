//! What a workload's Pods have done so far. The report is its only store.

use std::mem;

use lifecycle_engine::{
    api::{
        Learn,
        report::{ContainerReport, Counts, Incident, ReportStatus, StartTimes, StopTimes},
    },
    base::moment::Moment,
    k8s::{pod::Role, status::Exit},
};

use super::{
    learn::Attempts,
    messages,
    record::PodRecord,
    series::Series,
    setup::Setup,
    shutdown::Shutdowns,
    transition::{Cause, Change, ContainerId, Phase, Transition},
};
use crate::runtime::metrics::Replacement;

const MAX_CONTAINERS: usize = 32;
const MAX_INCIDENTS: usize = 8;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct History {
    gated: Series,
    scheduled: Series,
    initialized: Series,
    started: Series,
    ready: Series,
    stopped: Series,
    shutdown: Shutdowns,
    containers: Box<[(ContainerId, Attempts)]>,
    troubles: Option<Box<Troubles>>,
    /// The latest time among all that was counted. It is stored in the same write as the counts, so whoever reads the
    /// report next knows that anything later is not in them.
    pub counted_through: Option<Moment>,
}

/// The part of a history that is empty for most workloads, and then takes no room.
#[derive(Clone, Debug, Default, PartialEq)]
struct Troubles {
    counts: Counts,
    incidents: Vec<Incident>,
}

impl History {
    /// Counts a transition of this Pod, and returns the incident if it is one.
    pub fn count(&mut self, pod: &PodRecord, transition: &Transition) -> Option<&Incident> {
        let created = pod.tracker.state.created;
        self.counted_through = self.counted_through.max(Some(transition.at.max(created)));
        let container = transition.container.as_ref();
        match transition.change {
            Change::Reached { phase, seconds } => match phase {
                Phase::Gated => self.gated.push(seconds),
                Phase::Scheduled => self.scheduled.push(seconds),
                Phase::Initialized => self.initialized.push(seconds),
                Phase::Started => self.started.push(seconds),
                Phase::Ready => self.ready.push(seconds),
                Phase::Shutdown => {
                    let ends = pod.tracker.state.containers.iter().filter_map(|it| it.exit.as_deref());
                    let requested = pod.tracker.state.deletion.map(|deletion| deletion.requested);
                    let was_killed = ends.filter(|exit| Some(exit.finished) >= requested).any(Exit::was_killed);
                    self.shutdown.complete(seconds, (!was_killed).then(|| pod.origin.digest()));
                }
                Phase::Stopped => self.stopped.push(seconds),
            },
            Change::CameUp { seconds } => self.starts_of(container?).complete(seconds),
            Change::Restarted { cause, budget } => {
                add(&mut self.counts().restarts, true);
                add(&mut self.counts().probe_restarts, cause.is_probe());
                add(&mut self.counts().out_of_memory, cause == Cause::OutOfMemory);
                if let Some(budget) = budget {
                    self.starts_of(container?).cut(budget);
                }
            }
            Change::CrashLooping => add(&mut self.counts().crash_loops, true),
            Change::HookFailed { .. } => add(&mut self.counts().hook_failures, true),
            Change::KilledAtDeadline { after_sigterm, .. } => {
                add(&mut self.counts().deadline_kills, true);
                // Neither a hook that never ended nor an init container tells how long the app needs.
                if after_sigterm > 0 && container.is_some_and(|container| container.role != Role::Init) {
                    self.shutdown.cut(after_sigterm, pod.origin.digest());
                }
            }
            Change::DrainTimedOut { .. } => {}
            Change::TaskCutShort => add(self.counts().tasks_cut_short.get_or_insert(0), true),
            Change::NodeLost => add(&mut self.counts().lost_pods, true),
        }

        // One of a kind, so that a crash loop does not push out everything else.
        let incident = messages::incident_in(&pod.name, transition, || Setup::of(pod, container))?;
        let incidents = &mut self.troubles.get_or_insert_default().incidents;
        incidents.retain(|earlier| (&earlier.reason, &earlier.container) != (&incident.reason, &incident.container));
        push_within(incidents, incident, MAX_INCIDENTS);
        incidents.last()
    }

    pub fn count_withheld(&mut self) {
        let total = &mut self.counts().withheld_restarts;
        *total = Some(total.unwrap_or(0).saturating_add(1));
    }

    pub fn count_replacement(&mut self, outcome: Replacement) {
        let count = match outcome {
            Replacement::Ready => &mut self.counts().replaced_first,
            Replacement::TimedOut => &mut self.counts().replace_timeouts,
            Replacement::Returned => return,
        };
        *count = Some(count.unwrap_or(0).saturating_add(1));
    }

    pub fn count_boosts(&mut self, boosted: u32, refused: u32) {
        let counts = self.counts();
        for (total, count) in [(&mut counts.startup_boosts, boosted), (&mut counts.refused_boosts, refused)] {
            *total = Some(total.unwrap_or(0).saturating_add(count)).filter(|total| *total > 0);
        }
    }

    fn counts(&mut self) -> &mut Counts {
        &mut self.troubles.get_or_insert_default().counts
    }

    fn starts_of(&mut self, container: &ContainerId) -> &mut Attempts {
        let known = self.containers.iter().position(|(known, _)| known.name == container.name);
        let index = known.unwrap_or_else(|| {
            let mut containers = mem::take(&mut self.containers).into_vec();
            push_within(&mut containers, (container.clone(), Attempts::default()), MAX_CONTAINERS);
            self.containers = containers.into();
            self.containers.len() - 1
        });
        let (known, starts) = &mut self.containers[index];
        known.role = container.role;
        starts
    }

    /// Its part of a report. `learning` gives a container's bounds, or nothing for one that can have no probe.
    pub fn status(&self, learning: impl Fn(&ContainerId) -> Option<Learn>) -> ReportStatus {
        let containers = self.containers.iter().map(|(container, starts)| ContainerReport {
            name: container.name.to_string(),
            role: container.role,
            start: starts.completed.timing(),
            cut_short: starts.cut_short,
            recommendation: learning(container).and_then(|learn| starts.startup_budget(learn)),
        });
        let Troubles { counts, incidents } = self.troubles.as_deref().cloned().unwrap_or_default();
        ReportStatus {
            start: Some(StartTimes {
                gated: self.gated.timing(),
                scheduled: self.scheduled.timing(),
                initialized: self.initialized.timing(),
                started: self.started.timing(),
                ready: self.ready.timing(),
            }),
            stop: Some(StopTimes { stopped: self.stopped.timing(), ..self.shutdown.times() }),
            counts: Some(counts),
            containers: containers.collect(),
            recommendation: self.shutdown.recommendation(),
            incidents,
            counted_through: self.counted_through.map(Into::into),
            ..ReportStatus::default()
        }
    }

    pub fn restore(status: &ReportStatus) -> Self {
        let (start, stop) = (status.start.clone().unwrap_or_default(), status.stop.clone().unwrap_or_default());
        let containers = status.containers.iter().take(MAX_CONTAINERS).map(|container| {
            let completed = Series::restore(container.start.as_ref());
            let id = ContainerId { name: container.name.as_str().into(), role: container.role };
            (id, Attempts { completed, cut_short: container.cut_short })
        });
        let troubles = Troubles {
            counts: status.counts.unwrap_or_default(),
            incidents: status.incidents.iter().take(MAX_INCIDENTS).cloned().collect(),
        };
        Self {
            gated: Series::restore(start.gated.as_ref()),
            scheduled: Series::restore(start.scheduled.as_ref()),
            initialized: Series::restore(start.initialized.as_ref()),
            started: Series::restore(start.started.as_ref()),
            ready: Series::restore(start.ready.as_ref()),
            stopped: Series::restore(stop.stopped.as_ref()),
            shutdown: Shutdowns::restore(&stop),
            containers: containers.collect(),
            troubles: (troubles != Troubles::default()).then(|| Box::new(troubles)),
            counted_through: status.counted_through.as_ref().map(Moment::from),
        }
    }
}

fn add(count: &mut u32, happened: bool) {
    *count = count.saturating_add(happened.into());
}

/// Appends, dropping the oldest beyond the limit, and leaves no spare capacity in each of thousands of lists.
fn push_within<T>(list: &mut Vec<T>, item: T, limit: usize) {
    if list.len() >= limit {
        list.remove(0);
    }
    list.reserve_exact(1);
    list.push(item);
}
