//! Places each failed request in a Pod's life.
//!
//! A Service does not tell which Pod got a request, so this goes by time. The hard case is a rolling update, where an
//! old Pod is deleted at the very moment that a new one becomes Ready.

use lifecycle_engine::api::load::{Connection, Failure, FailureKind, Millis};
use serde::Serialize;

use super::history::{PodHistory, SECOND};

/// How far the times of a request and of a Pod's change may be out of order.
const SLACK: Millis = SECOND / 2;
/// How long kube-proxy may take to follow a change of endpoints, on a busy node.
const ROUTING_LAG: Millis = 2 * SECOND;
/// Failures that are further apart than this belong to separate bursts.
const GAP: Millis = 3 * SECOND / 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum Cause {
    ReadyTooEarly,
    StoppedWhileRouted,
    KilledAtDeadline,
    NoReadyPod,
    KeptAliveClosed,
    Unknown,
}

#[derive(Clone, Copy, Debug)]
pub struct DiagnosedFailure<'a> {
    pub failure: Failure,
    pub cause: Cause,
    pub pod: Option<&'a PodHistory>,
}

/// `is_headless`: clients find the Pods through DNS, whose caches follow changes much later than proxies do.
pub fn place<'a>(failures: &[Failure], histories: &'a [PodHistory], is_headless: bool) -> Vec<DiagnosedFailure<'a>> {
    let context = FailureContext { histories, lag: if is_headless { 35 * SECOND } else { ROUTING_LAG } };
    let mut sorted = failures.to_vec();
    sorted.sort();
    let bursts = sorted.chunk_by(|earlier, later| later.sent - earlier.sent <= GAP);
    let candidates: Vec<CandidatePods> =
        bursts.flat_map(|burst| burst.iter().map(|failure| context.candidates(*failure, burst[0].sent))).collect();
    // If one new Pod surely took requests too early, the others probably did too.
    let starts_badly = candidates.iter().any(|it| it.decide(false).0 == Cause::ReadyTooEarly);
    let placed = candidates.iter().map(|candidates| {
        let (cause, pod) = candidates.decide(starts_badly);
        DiagnosedFailure { failure: candidates.failure, cause, pod }
    });
    placed.collect()
}

/// The client's connections end at the proxy, and say nothing of the proxy's own. It follows endpoints as late as DNS may.
/// A Pod that has slept before its stop has most likely cut a connection that the proxy had kept alive.
pub fn place_behind_proxy<'a>(failures: &[Failure], histories: &'a [PodHistory]) -> Vec<DiagnosedFailure<'a>> {
    let as_fresh: Vec<_> = failures.iter().map(|it| Failure { connection: Connection::Fresh, ..*it }).collect();
    let mut placed = place(&as_fresh, histories, true);
    for it in placed.iter_mut().filter(|it| it.cause == Cause::StoppedWhileRouted) {
        let has_cut = |pod: &PodHistory| pod.exited_by().is_none_or(|exited| it.failure.sent <= exited);
        if it.pod.is_some_and(|pod| pod.setup.pre_stop.least > 0 && has_cut(pod)) {
            it.cause = Cause::KeptAliveClosed;
        }
    }
    placed
}

/// The attempt to connect was neither accepted nor refused.
pub fn is_unanswered(failure: Failure) -> bool {
    failure.connection == Connection::NotMade && failure.kind == FailureKind::Timeout
}

struct FailureContext<'a> {
    histories: &'a [PodHistory],
    lag: Millis,
}

/// The Pods whose state would explain one failure.
struct CandidatePods<'a> {
    failure: Failure,
    /// Was killed while the request was running.
    killed: Option<&'a PodHistory>,
    /// Stopped while the request was running, or had its connection.
    cut: Option<&'a PodHistory>,
    none_ready: bool,
    /// Had been told to stop, and could still get new connections.
    routed: Option<&'a PodHistory>,
    /// Stopped when this burst began, although that was long after its deletion.
    routed_late: Option<&'a PodHistory>,
    /// Became Ready when this burst began, or during it.
    young: Option<&'a PodHistory>,
}

impl<'a> FailureContext<'a> {
    fn candidates(&self, failure: Failure, burst: Millis) -> CandidatePods<'a> {
        let Failure { sent, connection, .. } = failure;
        let within = |time, from: Option<Millis>, to: Option<Millis>| {
            from.is_some_and(|from| from - SLACK <= time) && to.is_none_or(|to| time <= to + SLACK)
        };
        let latest = |holds: &dyn Fn(&PodHistory) -> bool| {
            self.histories.iter().filter(|it| holds(it)).max_by_key(|it| it.deleted)
        };
        let had_connection = |history: &PodHistory| match connection {
            Connection::NotMade => false,
            Connection::Fresh => history.told_to_stop().is_some_and(|told| sent < told - SLACK),
            Connection::Reused => true,
        };
        let broke = failure.time();
        let became_ready =
            |history: &PodHistory| history.ready.first().map(|(from, _)| *from).filter(|from| *from > history.seen);
        let young = self.histories.iter().filter(|history| {
            history.was_ready_at(sent + SLACK)
                && became_ready(history).is_some_and(|ready| burst <= ready + ROUTING_LAG)
        });
        let first_seen = self.histories.iter().map(|history| history.seen).min().unwrap_or(0);
        // New endpoints take effect late too.
        let none_ready = |time| !self.histories.iter().any(|history| history.was_ready_at(time));
        CandidatePods {
            failure,
            killed: latest(&|history| {
                connection != Connection::NotMade
                    && history.was_killed
                    && within(broke, history.exited, history.exited_by())
            }),
            cut: latest(&|history| {
                had_connection(history) && within(broke, history.told_to_stop(), history.exited_by())
            }),
            none_ready: ((sent - self.lag).max(first_seen)..=sent + SLACK).step_by(100).any(none_ready),
            routed: latest(&|history| {
                within(sent, history.told_to_stop(), history.deleted.map(|deleted| deleted + self.lag))
            }),
            routed_late: latest(&|history| within(burst, history.told_to_stop(), history.exited_by())),
            young: young.max_by_key(|history| became_ready(history)),
        }
    }
}

impl<'a> CandidatePods<'a> {
    fn decide(&self, starts_badly: bool) -> (Cause, Option<&'a PodHistory>) {
        let Failure { connection, kind, sent, .. } = self.failure;
        let is_reused = connection == Connection::Reused;
        // A starting app answers with errors, but does not break connections.
        let young = self.young.filter(|_| kind.is_answer() || !is_reused);
        // A port that is not open yet refuses. So silence, from a Pod that has passed a probe, proves nothing by itself.
        let young =
            young.filter(|young| starts_badly || !young.setup.has_readiness_probe || !is_unanswered(self.failure));
        let is_young_likelier = |old: &PodHistory| {
            let is_running = old.exited.is_none_or(|exited| sent < exited);
            // kube-proxy usually needs at most a second.
            let is_long_deleted = old.deleted.is_some_and(|deleted| sent > deleted + SECOND);
            young.is_some_and(|young| {
                (is_running && !young.setup.has_readiness_probe) || (starts_badly && (is_running || is_long_deleted))
            })
        };
        let cut = self.cut.filter(|old| !kind.is_answer() || !is_young_likelier(old));
        if self.killed.is_some() {
            (Cause::KilledAtDeadline, self.killed)
        } else if cut.is_some() {
            (if is_reused { Cause::KeptAliveClosed } else { Cause::StoppedWhileRouted }, cut)
        } else if self.none_ready && !is_reused {
            (Cause::NoReadyPod, None)
        } else if self.routed.is_some_and(|old| !is_reused && !is_young_likelier(old)) {
            (Cause::StoppedWhileRouted, self.routed)
        } else if young.is_some() {
            (Cause::ReadyTooEarly, young)
        } else if self.routed_late.is_some() && !is_reused {
            (Cause::StoppedWhileRouted, self.routed_late)
        } else {
            (Cause::Unknown, None)
        }
    }
}
