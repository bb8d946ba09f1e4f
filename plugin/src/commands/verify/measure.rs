//! The experiment: a baseline, the restart or eviction, and the wait for its end.

use std::{
    cell::{Cell, RefCell},
    collections::HashSet,
    convert::Infallible,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail, ensure};
use futures::StreamExt;
use kube::runtime::watcher::Event;
use lifecycle_engine::{
    api::load::{Millis, Progress},
    base::{names, text::one_line},
};
use serde_json::json;
use tokio::time::sleep;

use super::{
    client::ClientJob,
    disruption::Disruption,
    history::{self, PodHistory, SECOND},
    recording::{Run, check_baseline},
    status_line::StatusLine,
    target::{self, Target},
};
use crate::{
    args::Verify,
    cluster::{self, Cluster},
    terminal::{count, duration},
};

const POLL: Duration = Duration::from_millis(250);
const BASELINE: Millis = 3 * SECOND;
/// A short stall of the client's node spoils one baseline. A rate that is too high spoils them all.
const BASELINE_REPEATS: usize = 2;
/// Proxies may follow a change of Pods this late.
const ROUTING_DELAY: Millis = 2 * SECOND;
/// For a workload that is not ready at the start, and for an eviction that is refused while nothing else happens.
const SHORT_PATIENCE: Duration = Duration::from_mins(2);
const EVICT_EVERY: Duration = Duration::from_secs(2);

struct Experiment<'a> {
    cluster: &'a Cluster,
    target: &'a Target,
    status: &'a StatusLine,
    patience: Duration,
    run: RefCell<Run>,
    clock: RefCell<Clock>,
    has_listed_pods: Cell<bool>,
}

/// The time on the client's node. This machine's own clock may be wrong by any amount.
#[derive(Default)]
struct Clock(Option<(Instant, Millis)>);

impl Clock {
    fn now(&self) -> Millis {
        self.0.map_or(0, |(heard, at)| at + millis(heard.elapsed()))
    }

    /// The line that travelled fastest gives the best estimate.
    fn hear(&mut self, at: Millis) {
        if at > self.now() {
            self.0 = Some((Instant::now(), at));
        }
    }
}

fn millis(time: Duration) -> Millis {
    time.as_millis().try_into().unwrap_or(Millis::MAX)
}

pub async fn run(
    cluster: &Cluster,
    target: &Target,
    client: &ClientJob<'_>,
    args: &Verify,
    status: &StatusLine,
) -> Result<Run> {
    let experiment = Experiment {
        cluster,
        target,
        status,
        patience: args.timeout,
        run: RefCell::default(),
        clock: RefCell::default(),
        has_listed_pods: Cell::new(false),
    };
    let measure = async {
        client.equip(target).await?;
        let pod = client.await_pod(|why| status.show("Starting the client", why)).await?;
        tokio::select! {
            lost = client.follow(&pod.name, |progress| experiment.hear(progress)) => match lost? {},
            lost = experiment.follow_pods() => match lost? {},
            ended = experiment.conduct(&pod.node) => ended,
        }
    };
    tokio::select! {
        lost = client.keep() => match lost? {},
        ended = measure => ended?,
    }
    Ok(experiment.run.take())
}

/// As `kubectl rollout restart` does.
pub async fn restart(cluster: &Cluster, target: &Target, dry_run: bool) -> Result<()> {
    let now = format!("{:.0}", jiff::Timestamp::now());
    let patch =
        json!({"spec": {"template": {"metadata": {"annotations": {"kubectl.kubernetes.io/restartedAt": now}}}}});
    let patched = cluster.patch(&target.kind.resource(), &target.workload.name, &patch, dry_run).await;
    patched.map(drop).with_context(|| format!("cannot restart {}", target.workload))
}

impl Experiment<'_> {
    fn now(&self) -> Millis {
        self.clock.borrow().now()
    }

    fn hear(&self, mut progress: Progress) {
        self.clock.borrow_mut().hear(progress.at);
        let mut run = self.run.borrow_mut();
        run.failures.append(&mut progress.failures);
        run.last = progress;
    }

    async fn await_client(&self) {
        while self.now() == 0 {
            sleep(POLL).await;
        }
    }

    async fn follow_pods(&self) -> Result<Infallible> {
        self.await_client().await;
        let selector: kube::core::Selector = self.target.service.selector.clone().into_iter().collect();
        let mut events = Box::pin(self.cluster.follow_pods(&selector.to_string()));
        let mut listed = HashSet::new();
        while let Some(event) = events.next().await {
            let (now, histories) = (self.now(), &mut self.run.borrow_mut().histories);
            match event {
                Ok(Event::Init) => listed.clear(),
                Ok(Event::InitApply(pod) | Event::Apply(pod)) => {
                    histories.observe(&json!(pod), self.target, now);
                    listed.extend(pod.metadata.uid);
                }
                Ok(Event::InitDone) => {
                    histories.keep_only(|uid| listed.contains(uid), now);
                    self.has_listed_pods.set(true);
                }
                Ok(Event::Delete(pod)) => {
                    histories.observe(&json!(pod), self.target, now);
                    histories.keep_only(|uid| pod.metadata.uid.as_deref() != Some(uid), now);
                }
                Err(error) if cluster::is_forbidden_watch(&error) => bail!("cannot watch Pods: {error}"),
                Err(_) => {}
            }
        }
        bail!("the watch on the Pods ended")
    }

    async fn conduct(&self, client_node: &str) -> Result<()> {
        self.status.show("Waiting for the client's first requests", "");
        self.await_client().await;
        if let Some(why) = self.settle("Waiting until all Pods are ready", &HashSet::new(), SHORT_PATIENCE).await {
            bail!("{why}. Nothing was restarted");
        }
        self.baseline().await?;
        let (phase, old) = self.disrupt(client_node).await?;
        let unfinished = self.settle(phase, &old, self.patience).await;
        self.run.borrow_mut().unfinished = unfinished;
        self.await_responses("Waiting for the last responses", self.now() + ROUTING_DELAY, |_| false).await;
        Ok(())
    }

    async fn baseline(&self) -> Result<()> {
        const PHASE: &str = "Measuring the baseline";
        let measure = async || {
            self.run.replace_with(|run| Run { first: run.last.clone(), failures: Vec::new(), ..std::mem::take(run) });
            self.await_responses(PHASE, self.now() + BASELINE, |run| !run.failures.is_empty()).await;
        };
        // Just after an earlier rollout, proxies still send requests to Pods that have gone.
        let routed = self.now() + ROUTING_DELAY;
        let still_fails = |run: &Run| run.failures.iter().any(|failure| failure.sent >= routed);
        measure().await;
        if !self.run.borrow().failures.is_empty() {
            self.await_responses(PHASE, routed + SECOND, still_fails).await;
            if !still_fails(&self.run.borrow()) {
                measure().await;
            }
        }
        let check = || check_baseline(&self.run.borrow(), self.target);
        for _ in 0..BASELINE_REPEATS {
            // With no failures, only the pace can be at fault.
            if self.run.borrow().failures.is_empty() && check().is_err() {
                measure().await;
            }
        }
        check()
    }

    /// Waits until every request that was sent before `time` has ended.
    async fn await_responses(&self, phase: &str, time: Millis, is_enough: impl Fn(&Run) -> bool) {
        while self.run.borrow().last.settled < time && !is_enough(&self.run.borrow()) {
            self.status.show(phase, &self.requests());
            sleep(POLL).await;
        }
    }

    fn requests(&self) -> String {
        let run = self.run.borrow();
        let (first, last) = (run.first.total(), run.last.total());
        format!("{} of {} requests failed", last.failed - first.failed, last.sent - first.sent)
    }

    /// Gives the name of the phase that it begins, and the Pods that are to go.
    async fn disrupt(&self, client_node: &str) -> Result<(&'static str, HashSet<String>)> {
        let old: Vec<PodHistory> = self.run.borrow().histories.own().cloned().collect();
        ensure!(!old.is_empty(), "{} has no Pods any more", self.target.workload);
        let used = history::most_used(&old, self.target, client_node)?;
        let now = self.now();
        self.run.borrow_mut().disrupted = now;
        self.run.borrow_mut().histories.last_step = now;
        match self.target.disruption {
            Disruption::Restart => {
                restart(self.cluster, self.target, false).await?;
                Ok(("Restarting", old.into_iter().map(|history| history.uid).collect()))
            }
            Disruption::Evict => {
                self.evict(used).await?;
                Ok(("Replacing the evicted Pod", [used.uid.clone()].into()))
            }
        }
    }

    /// As `kubectl drain` does, it tries again while the answer is "not now".
    async fn evict(&self, pod: &PodHistory) -> Result<()> {
        loop {
            let Err(error) = self.cluster.evict(&pod.name, &pod.uid).await else { return Ok(()) };
            // A replacement may take as long to start as any new Pod.
            let is_being_replaced = error.to_string().contains(&format!("evictions.{}", names::GROUP));
            let patience = if is_being_replaced { self.patience } else { SHORT_PATIENCE };
            match cluster::code(&error) {
                Some(404 | 409) => return Ok(()),
                Some(429) if !self.has_stalled(patience) => {
                    self.status.show("Waiting until the eviction is allowed", &one_line(&error.to_string()));
                    sleep(EVICT_EVERY).await;
                }
                _ => return Err(error.context(format!("cannot evict Pod {}", pod.name))),
            }
        }
    }

    fn has_stalled(&self, patience: Duration) -> bool {
        self.now() - self.run.borrow().histories.last_step > millis(patience.min(self.patience))
    }

    /// Waits until the `old` Pods have gone and the workload is at rest. Gives the reason if that does not happen.
    async fn settle(&self, phase: &str, old: &HashSet<String>, patience: Duration) -> Option<String> {
        let Target { kind, workload, object, .. } = self.target;
        let mut wanted = target::wanted_pods(object);
        let now = self.now();
        self.run.borrow_mut().histories.last_step = now;
        loop {
            // An autoscaler may change the count. If it can't be read, the last one is the best guess.
            let mut is_observed = true;
            match self.cluster.get(&kind.resource(), Some(&self.cluster.namespace), &workload.name).await {
                Ok(Some(now)) => {
                    wanted = target::wanted_pods(&now);
                    is_observed = now["status"]["observedGeneration"] == now["metadata"]["generation"];
                }
                Ok(None) => return Some(format!("{workload} was deleted")),
                Err(_) => {}
            }
            let (left, ready, is_settled) = {
                let histories = &self.run.borrow().histories;
                let ready = histories.own().filter(|history| history.is_ready() && !old.contains(&history.uid)).count();
                (histories.count_of(old), ready, histories.are_settled(wanted))
            };
            if left == 0 && is_observed && is_settled {
                return None;
            }
            let state = if old.is_empty() {
                format!("{ready} of {} ready", count(wanted, "Pod"))
            } else {
                format!("{} left, {ready} of {wanted} others ready", count(left, "old Pod"))
            };
            if self.has_stalled(patience) {
                return Some(format!(
                    "{workload} has made no progress for {} ({state}). To see why, run: kubectl lifecycle explain -n {} {}/{}",
                    duration(millis(patience.min(self.patience)) / SECOND),
                    self.cluster.namespace,
                    kind.short,
                    workload.name
                ));
            }
            if self.has_listed_pods.get() {
                self.status.show(phase, &if old.is_empty() { state } else { format!("{state}; {}", self.requests()) });
            }
            sleep(2 * POLL).await;
        }
    }
}
