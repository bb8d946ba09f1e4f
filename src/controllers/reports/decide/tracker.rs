//! The state machine: successive states of one Pod in, each transition out once.

use lifecycle_engine::{
    base::moment::Moment,
    k8s::{
        pod::Role,
        status::{ContainerShape, End, Ending, Exit, Hint, Hints},
    },
};

use super::{
    shape::{RestartPolicy, Shape},
    state::{ContainerState, Deadline, PodState, Readiness, Run, Stage, Task},
    transition::{Cause, Change, ContainerId, Hook, Phase, Transition},
};

/// Status keeps only a Pod's latest return to Ready. One this long after its containers started, and after their
/// startup probes' budgets, is not taken for its first.
const PLAUSIBLE_START_SECONDS: u32 = 600;
/// The most restarts that are inferred from one jump of a restart count.
const MAX_UNSEEN_RESTARTS: u32 = 100;

/// How a state came to be known.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    /// From the watch, at this time: whatever changed has only just changed.
    Watched(Moment),
    /// From a list: it may have changed long ago.
    Listed,
}

#[derive(Clone, Debug)]
pub struct Tracker {
    pub state: PodState,
    /// A bit for each [`Phase`] that is accounted for.
    reached: u8,
    was_lost: bool,
    containers: Box<[Progress]>,
}

#[derive(Clone, Copy, Debug, Default)]
struct Progress {
    /// How many instances' ends are accounted for.
    ended: u32,
    /// The latest instance that came up.
    up: Option<u32>,
    /// When the kubelet first called it started.
    started: Option<Moment>,
    looping: Looping,
    /// How many instances a probe has killed before they had started, since one last came up.
    cut_starts: u8,
    hints: Hints,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Looping {
    #[default]
    Never,
    Now,
    Earlier,
}

impl Tracker {
    /// Starts on a Pod that has just been created.
    pub fn start(shape: &Shape, state: PodState, source: Source) -> (Self, Vec<Transition>) {
        let containers = vec![Progress::default(); state.containers.len()].into();
        let mut tracker = Self { state, reached: 0, was_lost: false, containers };
        let transitions = tracker.account(shape, source);
        (tracker, transitions)
    }

    /// Starts on a Pod with a past, and returns what its status still shows of it. Anything that may have been
    /// counted by `counted_through` is skipped: a missed sample does less harm than a double count.
    pub fn catch_up(shape: &Shape, state: PodState, counted_through: Option<Moment>) -> (Self, Vec<Transition>) {
        let (mut tracker, mut transitions) = Self::start(shape, state, Source::Listed);
        let state = &tracker.state;
        let is_new = Some(state.created) > counted_through;
        let restarted = state.containers.iter().any(|container| container.restarts > 0);
        let first_ready = !restarted && is_plausible_start(shape, state);
        transitions.retain(|transition| match transition.change {
            Change::Reached { phase: Phase::Scheduled, .. }
            | Change::CrashLooping
            | Change::Restarted { cause: Cause::Unknown, .. } => is_new,
            Change::Reached { phase: Phase::Initialized, .. } => is_new && !restarted,
            Change::Reached { phase: Phase::Started | Phase::Ready, .. } | Change::CameUp { .. } => {
                is_new && first_ready
            }
            _ => Some(transition.at) > counted_through,
        });

        let was_ready = state.readiness != Readiness::NotYet;
        for (progress, container) in tracker.containers.iter_mut().zip(&state.containers) {
            if was_ready && container.is_running() {
                progress.up = Some(container.restarts);
            }
            // The kubelet backs off from the second restart on, but says so only while it waits.
            let is_failing = matches!(container.run, Run::Running { started: false, .. } | Run::PostStartFailed);
            if container.restarts >= 2 && is_failing && !was_ready {
                progress.looping = Looping::Now;
            } else if !is_new && container.restarts > 0 && progress.looping == Looping::Never {
                progress.looping = Looping::Earlier;
            }
        }
        // When it started is unknown until it is ready, and an earlier leader may have counted it.
        let mut apps = shape.containers.iter().zip(&state.containers).filter(|(app, _)| app.role == Role::App);
        let has_started = apps.all(|(_, app)| matches!(app.run, Run::Running { started: true, .. }));
        if was_ready {
            tracker.reached |= bit(Phase::Initialized) | bit(Phase::Started) | bit(Phase::Ready);
        } else if has_started || (restarted && !is_new) {
            tracker.reached |= bit(Phase::Started);
        }
        (tracker, transitions)
    }

    pub fn advance(&mut self, shape: &Shape, mut next: PodState, source: Source) -> Vec<Transition> {
        // The API server overwrites the deletion's time and grace at the very end.
        next.deletion = self.state.deletion.or(next.deletion);
        let released = self.state.gated && !next.gated;
        self.state = next;
        let mut transitions = Vec::new();
        if let (true, Source::Watched(now)) = (released, source) {
            let at = self.state.scheduled.map_or(now, |scheduled| scheduled.min(now));
            transitions.extend(self.reach(Phase::Gated, at, self.state.created));
        }
        transitions.extend(self.account(shape, source));
        transitions
    }

    pub fn hint(&mut self, shape: &Shape, hint: &Hint<'_>) {
        let mut containers = shape.containers.iter().zip(&mut self.containers);
        if let Some((_, progress)) = containers.find(|(container, _)| *container.name == *hint.container) {
            progress.hints.add(hint);
        }
    }

    pub fn is_crash_looping(&self) -> bool {
        self.containers.iter().any(|progress| progress.looping == Looping::Now)
    }

    /// For each container, how many of its starts a probe has cut short since it last came up.
    pub fn cut_starts(&self) -> impl Iterator<Item = u8> {
        self.containers.iter().map(|progress| progress.cut_starts)
    }

    fn account(&mut self, shape: &Shape, source: Source) -> Vec<Transition> {
        let mut transitions = Vec::new();
        let state = &self.state;
        for ((container, now), progress) in shape.containers.iter().zip(&state.containers).zip(&mut self.containers) {
            let step = Step { shape, pod: state, container, now, source };
            let id = || Some(ContainerId { name: container.name.clone(), role: container.role });
            let mut tell = |at, change| transitions.push(Transition { at, container: id(), change });
            step.account_exit(progress, &mut tell);
            step.account_run(progress, &mut tell);
        }

        let apps = shape.containers.iter().zip(&self.containers).filter(|(container, _)| container.role == Role::App);
        let started = apps.map(|(_, progress)| progress.started).reduce(|a, b| Some(a?.max(b?))).flatten();
        let start = [
            (Phase::Scheduled, state.scheduled),
            (Phase::Initialized, state.initialized),
            (Phase::Started, started),
            (Phase::Ready, state.ready_since()),
        ];
        for (phase, at) in start {
            transitions.extend(at.and_then(|at| self.reach(phase, at, self.state.created)));
        }
        transitions.extend(self.account_stop(shape).into_iter().flatten().flatten());
        if let (Some(at), false) = (self.state.lost, self.was_lost) {
            transitions.push(Transition { at, container: None, change: Change::NodeLost });
        }
        self.was_lost = self.state.lost.is_some();
        transitions
    }

    fn account_stop(&mut self, shape: &Shape) -> Option<[Option<Transition>; 2]> {
        let deletion = self.state.deletion.filter(|_| !self.state.is_running())?;
        let exits = || {
            let exits = shape.containers.iter().zip(&self.state.containers);
            exits.filter_map(|(container, now)| {
                Some((container, now.exit.as_deref().filter(|exit| deletion.ended(exit))?))
            })
        };
        let at = exits().map(|(_, exit)| exit.finished).max()?;
        let apps = || exits().filter(|(container, _)| container.role == Role::App);
        // The kubelet sends no SIGTERM until a running postStart hook has ended, and does not say when that was.
        let was_in_hook = shape.containers.iter().zip(&self.containers).any(|(container, progress)| {
            container.has_post_start && progress.started.is_none_or(|started| started > deletion.requested)
        });
        // A kill says only that the app needed longer.
        let shutdown = apps()
            .map(|(container, exit)| Some(exit.finished.since(container.sigterm(exit, deletion.requested)?)))
            .reduce(|a, b| Some(a?.max(b?)))
            .flatten()
            .filter(|_| !was_in_hook && !apps().any(|(_, exit)| exit.was_killed() || exit.ran_out_of_memory()));
        let shutdown = shutdown.and_then(|seconds| self.reach(Phase::Shutdown, at, at.minus(seconds)));
        Some([shutdown, self.reach(Phase::Stopped, at, deletion.requested)])
    }

    fn reach(&mut self, phase: Phase, at: Moment, from: Moment) -> Option<Transition> {
        let is_first = self.reached & bit(phase) == 0;
        self.reached |= bit(phase);
        is_first.then(|| Transition { at, container: None, change: Change::Reached { phase, seconds: at.since(from) } })
    }
}

/// One container in one state of its Pod.
struct Step<'a> {
    shape: &'a Shape,
    pod: &'a PodState,
    container: &'a ContainerShape,
    now: &'a ContainerState,
    source: Source,
}

impl Step<'_> {
    fn account_exit(&self, progress: &mut Progress, tell: &mut impl FnMut(Moment, Change)) {
        if self.now.is_restarted_with_all {
            let unseen = self.now.restarts.saturating_sub(progress.ended).min(MAX_UNSEEN_RESTARTS);
            // A list does not say when it happened, so an earlier leader may have counted it.
            if let Source::Watched(now) = self.source {
                (0..unseen).for_each(|_| tell(now, Change::Restarted { cause: Cause::Exited, budget: None }));
            }
            progress.ended = progress.ended.max(self.now.restarts);
        }
        let instance = self.now.ended_instance();
        let Some(exit) = self.now.exit.as_deref().filter(|_| instance >= progress.ended) else { return };
        let mut tell = |change| tell(exit.finished, change);
        for _ in 0..(instance - progress.ended).min(MAX_UNSEEN_RESTARTS) {
            tell(Change::Restarted { cause: Cause::Unknown, budget: None });
        }
        progress.ended = instance.saturating_add(1);

        // A list does not show whether the instance came up, but a Pod that has been ready very likely did.
        let unseen_but_ready = self.source == Source::Listed && self.pod.readiness != Readiness::NotYet;
        let ending = Ending {
            container: self.container,
            exit,
            is_after_failed_post_start: self.now.run == Run::PostStartFailed,
            came_up: progress.up == Some(instance) || unseen_but_ready,
            hints: progress.hints.take_for(exit),
        };
        // An older agent reports an init step as failed when its Pod's deletion stops it.
        let is_deleted = self.pod.stage == Stage::Deleting && self.pod.deletion.is_none_or(|it| it.ended(exit));
        for (hook, detail) in hook_failures(&ending) {
            if !(is_deleted && detail.as_ref().is_some_and(|line| line.starts_with("init step "))) {
                tell(Change::HookFailed { hook, detail });
            }
        }
        for line in exit.drain_timeouts() {
            tell(Change::DrainTimedOut { detail: line.to_owned() });
        }
        let deadline = self.deadline().filter(|deadline| deadline.ended(exit));
        let was_busy = self.pod.task == Task::Busy && self.container.role == Role::App;
        if exit.cut_a_task_short(deadline.map(|it| it.requested.plus(it.grace)), was_busy) {
            tell(Change::TaskCutShort);
        }
        if let Some(deadline) = deadline {
            if exit.was_killed_at(deadline.requested.plus(deadline.grace)) {
                let after_sigterm = self.time_after_sigterm(exit, deadline);
                tell(Change::KilledAtDeadline { grace: deadline.grace, after_sigterm });
            }
        } else if self.container.role == Role::Init && exit.code == 0 {
            tell(Change::CameUp { seconds: exit.lifetime() });
        } else if instance < self.now.restarts || self.will_restart(exit) {
            let budget = ending.exhausted_budget();
            progress.cut_starts = progress.cut_starts.saturating_add(budget.is_some().into());
            tell(Change::Restarted { cause: ending.end().into(), budget });
        }
        // A short-lived container may never be seen running.
        if self.container.startup.is_none() && !self.container.has_post_start {
            progress.started.get_or_insert(exit.started);
        }
    }

    /// What was left of the grace period when it was sent SIGTERM, or 0 if that is not known.
    fn time_after_sigterm(&self, exit: &Exit, deadline: Deadline) -> u32 {
        let Some(sigterm) = self.container.sigterm(exit, deadline.requested) else { return 0 };
        // A sidecar is sent SIGTERM only after the apps have exited.
        let apps = self.shape.containers.iter().zip(&self.pod.containers);
        let apps = apps.filter(|(app, _)| self.container.role == Role::Sidecar && app.role == Role::App);
        let sigterm = apps.filter_map(|(_, app)| Some(app.exit.as_ref()?.finished)).fold(sigterm, Moment::max);
        deadline.requested.plus(deadline.grace).since(sigterm)
    }

    fn account_run(&self, progress: &mut Progress, tell: &mut impl FnMut(Moment, Change)) {
        let exit = self.now.exit.as_deref();
        let recovered = match self.now.run {
            Run::Running { ready, .. } => ready,
            Run::Ended => self.container.role == Role::Init && exit.is_some_and(|exit| exit.code == 0),
            _ => false,
        };
        if self.now.run == Run::BackingOff {
            if progress.looping == Looping::Never {
                tell(exit.map_or(self.pod.created, |exit| exit.finished), Change::CrashLooping);
            }
            progress.looping = Looping::Now;
        } else if recovered && progress.looping == Looping::Now {
            progress.looping = Looping::Earlier;
        }

        let Run::Running { since, started: true, ready } = self.now.run else { return };
        let just_now = self.time_of_change(since);
        if progress.started.is_none() {
            let is_delayed = self.container.startup.is_some() || self.container.has_post_start;
            progress.started = if is_delayed { just_now } else { Some(since) };
        }
        let is_up = self.container.startup.is_some() || (self.container.readiness.is_some() && ready);
        if is_up {
            progress.cut_starts = 0;
        }
        if is_up && progress.up.replace(self.now.restarts) != Some(self.now.restarts) {
            // The Pod's Ready time is that of its slowest container.
            let probed = self.shape.containers.iter().filter(|other| other.role == Role::App && other.is_probed());
            let is_own = self.source != Source::Listed || (self.container.role == Role::App && probed.count() == 1);
            if let Some(at) = just_now.filter(|_| is_own) {
                tell(at, Change::CameUp { seconds: at.since(since) });
            }
        }
    }

    /// `started` and `ready` have no time of their own. They changed when that was seen, and no later than Ready.
    fn time_of_change(&self, running_since: Moment) -> Option<Moment> {
        let ready = self.pod.ready_since().filter(|ready| *ready >= running_since);
        match self.source {
            Source::Watched(now) => Some(ready.map_or(now, |ready| ready.min(now)).max(running_since)),
            Source::Listed => ready,
        }
    }

    /// The grace period that the container is under: the deletion's, or for a sidecar the one that follows the work.
    fn deadline(&self) -> Option<Deadline> {
        self.pod.deletion.or_else(|| {
            let apps = self.shape.containers.iter().zip(&self.pod.containers).filter(|(app, _)| app.role == Role::App);
            let done = apps.map(|(shape, app)| {
                let exit = app.exit.as_deref().filter(|it| app.run == Run::Ended && !restarts(self.shape, shape, it));
                exit.map(|exit| exit.finished)
            });
            let requested = done.reduce(|a, b| Some(a?.max(b?)))?.filter(|_| self.container.role == Role::Sidecar)?;
            Some(Deadline { requested, grace: self.shape.grace })
        })
    }

    fn will_restart(&self, exit: &Exit) -> bool {
        self.pod.stage == Stage::Active && restarts(self.shape, self.container, exit)
    }
}

impl Deadline {
    fn ended(self, exit: &Exit) -> bool {
        exit.finished >= self.requested
    }
}

/// Each failed step that the agent reported, and the failure of a hook that the agent did not run.
fn hook_failures(ending: &Ending<'_>) -> Vec<(Hook, Option<String>)> {
    let hook_of = |line: &str| match ending.container.role {
        Role::Init => Hook::Init,
        _ if line.starts_with(Hook::PreStop.as_str()) => Hook::PreStop,
        _ => Hook::PostStart,
    };
    let mut failures: Vec<_> = ending.exit.failures().map(|line| (hook_of(line), Some(line.to_owned()))).collect();
    let seen_by_kubelet =
        [(Hook::PostStart, ending.end() == End::PostStartFailed), (Hook::PreStop, ending.has_failed_native_pre_stop())];
    for (hook, failed) in seen_by_kubelet {
        if failed && failures.iter().all(|(reported, _)| *reported != hook) {
            failures.push((hook, None));
        }
    }
    failures
}

fn restarts(shape: &Shape, container: &ContainerShape, exit: &Exit) -> bool {
    container.restart_rules.after(exit.code).unwrap_or(match shape.restart_policy {
        RestartPolicy::Always => true,
        RestartPolicy::OnFailure => exit.code != 0,
        RestartPolicy::Never => false,
    })
}

fn is_plausible_start(shape: &Shape, state: &PodState) -> bool {
    let limits = shape.containers.iter().zip(&state.containers).filter_map(|(container, now)| {
        let Run::Running { since, .. } = now.run else { return None };
        // A budget that never kills says nothing of how long a start takes.
        let budget = container.startup.map_or(0, |probe| probe.budget().min(3 * PLAUSIBLE_START_SECONDS));
        let delay = container.readiness.map_or(0, |probe| probe.delay);
        Some(since.plus(PLAUSIBLE_START_SECONDS.max(budget).max(delay.saturating_mul(2))))
    });
    state.ready_since().is_none_or(|ready| limits.max().is_some_and(|limit| ready <= limit))
}

fn bit(phase: Phase) -> u8 {
    1 << phase as u8
}
