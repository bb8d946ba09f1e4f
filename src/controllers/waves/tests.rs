//! The waves against a model of the kubelet and the API server, one second at a time.

use std::time::{Duration, UNIX_EPOCH};

use lifecycle_engine::base::{moment::Moment, names};
use lifecycle_plan::{
    self as plan, MaxConcurrent, ProbeAction, ProbePlan, ProbeRole, RestartGuard,
    pause::{Pause, PausedBy},
};
use serde_json::{Value, json};

use super::{decide::Change, status::News, view::Pods};
use crate::cluster::{Pod, PodEvent, watch};

const PERIOD: u32 = 4;
const START: u32 = 6;
const FAILED: &str = "Liveness probe failed: 503";

#[derive(Clone, Debug, Default)]
struct Replica {
    is_broken: bool,
    failures: u32,
    restarts: u32,
    since: u32,
    pause: Option<(PausedBy, u32)>,
    delay: Option<u32>,
    /// When its restart was first due.
    due: Option<u32>,
    version: u32,
}

/// How the Pods behave, and what the operator gets to see.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Quirk {
    None,
    NoEvents,
    BreaksAgain,
    NeverReadyAgain,
    ExitsCleanly,
}

struct Model {
    replicas: Vec<Replica>,
    limit: MaxConcurrent,
    threshold: u32,
    quirk: Quirk,
    operator: Option<Pods>,
    now: u32,
    most_down: usize,
    writes: usize,
    withheld: usize,
}

fn at(second: u32) -> Moment {
    Moment::from_unix(second.into())
}

fn event(namespace: &str, index: usize, reason: &str, message: &str, now: u32) -> PodEvent {
    let name = format!("web-{index}");
    serde_json::from_value(json!({
        "metadata": {"namespace": namespace},
        "involvedObject": {"name": name, "uid": name, "fieldPath": "spec.containers{app}"},
        "reason": reason,
        "message": message,
        "lastTimestamp": at(now).to_string(),
    }))
    .unwrap()
}

fn list(pods: &mut Pods, listed: impl Iterator<Item = Pod>, now: u32) {
    use watch::Change::{ListBegan, ListEnded, Listed};
    [ListBegan].into_iter().chain(listed.map(Listed)).chain([ListEnded]).for_each(|it| _ = pods.apply(&it, at(now)));
}

impl Model {
    fn new(pods: usize, limit: MaxConcurrent, threshold: u32, quirk: Quirk) -> Self {
        let (replicas, operator) = (vec![Replica::default(); pods], None);
        let mut model =
            Self { replicas, limit, threshold, quirk, operator, now: 999, most_down: 0, writes: 0, withheld: 0 };
        model.elect();
        model.run(1);
        model.writes = 0;
        model
    }

    fn usual() -> Self {
        Self::new(6, MaxConcurrent::Pods(2), 3, Quirk::None)
    }

    fn elect(&mut self) {
        let mut pods = Pods::default();
        list(&mut pods, (0..self.replicas.len()).map(|index| self.pod(index)), self.now);
        self.operator = Some(pods);
    }

    fn break_all(&mut self) {
        self.replicas.iter_mut().for_each(|replica| replica.is_broken = true);
    }

    fn is_ready(&self, replica: &Replica) -> bool {
        self.now >= replica.since + START && !(self.quirk == Quirk::NeverReadyAgain && replica.restarts > 0)
    }

    fn json(&self, index: usize) -> Value {
        let (replica, name) = (&self.replicas[index], format!("web-{index}"));
        let guard = RestartGuard { max_concurrent: Some(self.limit), ..RestartGuard::default() };
        let plan = ProbePlan {
            probe: ProbeRole::Liveness,
            action: ProbeAction::TcpSocket { host: None, port: 80 },
            port_name: None,
            timeout_seconds: 1,
            restarts: Some(guard),
            host_pid: false,
            host_network: false,
            post_start: None,
        };
        let command = [plan::PROBE_PATH, "probe", &plan::encode(&plan).unwrap()];
        let probe = json!({"exec": {"command": command}, "periodSeconds": PERIOD, "failureThreshold": self.threshold});
        let pause =
            replica.pause.map(|(by, until)| Pause::new(by, UNIX_EPOCH + Duration::from_secs((until - 1).into()), 1));
        let (ready, since) = (self.is_ready(replica), at(replica.since).to_string());
        let code = if self.quirk == Quirk::ExitsCleanly { 0 } else { 143 };
        json!({
            "metadata": {
                "namespace": "shop", "name": name, "uid": name, "resourceVersion": replica.version.to_string(),
                "ownerReferences": [{"apiVersion": "apps/v1", "kind": "StatefulSet", "name": "web", "uid": "1", "controller": true}],
                "annotations": {
                    names::LIVENESS_PAUSED: pause.map_or("garbled".to_owned(), |pause| pause.to_string()),
                    names::RESTART_DELAY: replica.delay.map_or("garbled".to_owned(), |delay| delay.to_string()),
                },
            },
            "spec": {"containers": [{"name": "app", "livenessProbe": probe}]},
            "status": {
                "conditions": [{"type": "Ready", "status": if ready { "True" } else { "False" }}],
                "containerStatuses": [{
                    "name": "app", "restartCount": replica.restarts, "ready": ready, "started": self.now >= replica.since + START,
                    "state": {"running": {"startedAt": since}},
                    "lastState": {"terminated": (replica.restarts > 0).then(|| json!({"exitCode": code, "finishedAt": since}))},
                }],
            },
        })
    }

    fn pod(&self, index: usize) -> Pod {
        serde_json::from_value(self.json(index)).unwrap()
    }

    fn hear(&mut self, event: &PodEvent) {
        self.operator.iter_mut().for_each(|operator| _ = operator.hear(event, at(self.now)));
    }

    /// The Pods are probed one second apart.
    fn probe(&mut self, index: usize) {
        let (now, replica) = (self.now, &mut self.replicas[index]);
        if (now as usize) % PERIOD as usize != index % PERIOD as usize || now < replica.since + START {
            return;
        }
        let mut fails = replica.is_broken && replica.pause.is_none_or(|(_, until)| until <= now);
        if let Some(delay) = replica.delay.filter(|_| fails && replica.failures + 1 == self.threshold) {
            fails = now >= *replica.due.get_or_insert(now) + delay;
        }
        replica.failures = if fails { replica.failures + 1 } else { 0 };
        if replica.failures >= self.threshold {
            (replica.failures, replica.restarts, replica.since) = (0, replica.restarts + 1, now);
            replica.due = None;
            replica.is_broken = self.quirk == Quirk::BreaksAgain;
        }
        if fails && self.quirk != Quirk::NoEvents {
            self.hear(&event("shop", index, "Unhealthy", FAILED, now));
        }
    }

    fn run(&mut self, seconds: u32) {
        for _ in 0..seconds {
            self.now += 1;
            (0..self.replicas.len()).for_each(|index| self.probe(index));
            self.most_down = self.most_down.max(self.replicas.iter().filter(|it| !self.is_ready(it)).count());
            let Some(mut operator) = self.operator.take() else { continue };
            (0..self.replicas.len())
                .for_each(|index| _ = operator.apply(&watch::Change::Applied(self.pod(index)), at(self.now)));
            let super::view::Plan { writes, withheld, .. } = operator.decide(&self.pod(0).workload_key(), at(self.now));
            (self.writes, self.withheld) = (self.writes + writes.len(), self.withheld + withheld.len());
            for write in writes {
                let replica = &mut self.replicas[write.pod.name["web-".len()..].parse::<usize>().unwrap()];
                assert_eq!(write.version, replica.version.to_string());
                replica.version += 1;
                replica.delay = write.changes.delay.or(replica.delay);
                replica.pause = match write.changes.pause {
                    Some(Change::Pause { seconds }) => Some((PausedBy::Operator, self.now + seconds)),
                    Some(Change::Lift) => None,
                    None => replica.pause,
                };
            }
            self.operator = Some(operator);
        }
    }

    fn restarts(&self) -> Vec<u32> {
        self.replicas.iter().map(|replica| replica.restarts).collect()
    }

    fn paused(&self) -> usize {
        self.replicas.iter().filter(|replica| replica.pause.is_some()).count()
    }
}

#[test]
fn every_broken_pod_restarts_once_within_the_limit_and_then_nothing_is_paused() {
    use MaxConcurrent::{Percent, Pods};
    for (pods, broken, limit, threshold, quirk, most_down, withheld) in [
        (6, 6, Pods(2), 3, Quirk::None, 2, 4),
        (6, 6, Pods(1), 3, Quirk::None, 1, 5),
        (6, 3, Pods(2), 3, Quirk::None, 2, 1),
        (12, 12, Percent(25), 3, Quirk::None, 3, 9),
        (3, 3, Percent(25), 3, Quirk::None, 1, 2),
        (2, 2, Pods(2), 3, Quirk::None, 2, 0),
        // Without a warning, and with Pods that are probed in the same second, the delays keep the limit.
        (4, 4, Pods(2), 1, Quirk::None, 2, 2),
        (4, 4, Pods(2), 3, Quirk::NoEvents, 2, 2),
        (8, 8, Pods(1), 1, Quirk::None, 1, 7),
        (8, 8, Pods(1), 1, Quirk::NoEvents, 1, 7),
        (12, 12, Pods(2), 3, Quirk::NoEvents, 2, 10),
    ] {
        let mut model = Model::new(pods, limit, threshold, quirk);
        model.replicas[..broken].iter_mut().for_each(|replica| replica.is_broken = true);
        model.run(200);
        let expected: Vec<u32> = (0..pods).map(|index| (index < broken).into()).collect();
        let found = (model.restarts(), model.most_down, model.withheld, model.paused());
        assert_eq!(found, (expected, most_down, withheld, 0), "{pods} {broken} {limit} {threshold} {quirk:?}");
    }
}

#[test]
fn nothing_is_written_while_nothing_fails_or_fewer_pods_than_the_limit() {
    let mut model = Model::usual();
    model.run(60);
    model.replicas[0].is_broken = true;
    model.run(60);
    assert_eq!((model.writes, model.restarts()[0]), (0, 1));
}

#[test]
fn a_pod_that_is_broken_alone_loses_no_time_if_an_event_says_so_and_else_only_its_delay() {
    for (quirk, seconds) in [(Quirk::None, 3 * PERIOD), (Quirk::NoEvents, 56 + 6 * PERIOD)] {
        let mut model = Model::new(6, MaxConcurrent::Pods(2), 3, quirk);
        assert_eq!(model.replicas.iter().map(|it| it.delay.unwrap()).collect::<Vec<_>>(), [0, 0, 35, 35, 56, 56]);
        model.replicas[5].is_broken = true;
        model.run(seconds);
        assert_eq!(model.restarts(), [0, 0, 0, 0, 0, 1], "{quirk:?}");
        assert_eq!(model.replicas.iter().filter(|it| it.delay == Some(0)).count(), 2);
    }
    assert!(Model::new(2, MaxConcurrent::Pods(2), 3, Quirk::None).replicas.iter().all(|it| it.delay.is_none()));
}

#[test]
fn a_worker_that_exits_by_itself_pauses_no_other() {
    let mut model = Model::new(4, MaxConcurrent::Pods(1), 3, Quirk::ExitsCleanly);
    model.run(10);
    (model.replicas[0].restarts, model.replicas[0].since) = (1, model.now);
    model.run(60);
    assert_eq!((model.writes, model.withheld), (0, 0));

    model.break_all();
    model.run(200);
    assert_eq!((model.restarts(), model.most_down), (vec![2, 1, 1, 1], 1));
}

#[test]
fn the_limit_holds_while_waves_of_healthy_pods_come_between_the_broken_ones() {
    let mut model = Model::new(60, MaxConcurrent::Pods(2), 3, Quirk::None);
    // They are last in every queue, and most are paused before they have failed.
    let is_broken = |index: usize| index >= 44;
    (0..60).for_each(|index| model.replicas[index].is_broken = is_broken(index));
    model.run(600);
    assert_eq!(model.restarts(), (0..60).map(|index| is_broken(index).into()).collect::<Vec<u32>>());
    assert_eq!((model.most_down, model.paused()), (2, 0));
}

#[test]
fn a_failure_that_restarts_do_not_cure_stays_within_the_limit_and_gives_every_pod_its_turns() {
    let mut model = Model::new(6, MaxConcurrent::Pods(2), 3, Quirk::BreaksAgain);
    model.break_all();
    model.run(300);
    assert_eq!(model.most_down, 2);
    assert!(model.restarts().iter().all(|restarts| (4..=6).contains(restarts)), "{:?}", model.restarts());
}

#[test]
fn a_wave_that_does_not_become_ready_times_out() {
    let mut model = Model::new(6, MaxConcurrent::Pods(2), 3, Quirk::NeverReadyAgain);
    model.break_all();
    model.run(170);
    assert_eq!(model.restarts().iter().sum::<u32>(), 2);
    model.run(40);
    assert_eq!(model.restarts().iter().sum::<u32>(), 4);
}

#[test]
fn a_new_leader_carries_on_and_with_no_leader_the_pauses_expire() {
    for killed_after in 5..40 {
        let mut model = Model::usual();
        model.break_all();
        model.run(killed_after);
        model.operator = None;
        model.run(20);
        model.elect();
        model.run(130);
        assert_eq!((model.restarts(), model.most_down, model.paused()), (vec![1; 6], 2, 0), "{killed_after}");
    }
    let mut model = Model::usual();
    model.break_all();
    model.run(6);
    model.operator = None;
    model.run(48 + 56 + 6 * PERIOD);
    assert_eq!(model.restarts(), [1; 6]);
}

#[test]
fn a_persons_pause_is_left_alone_and_holds_up_no_wave() {
    let mut model = Model::usual();
    let pause = Some((PausedBy::User, model.now + 900));
    model.replicas[0].pause = pause;
    model.break_all();
    model.run(150);
    assert_eq!((model.restarts(), model.most_down), (vec![0, 1, 1, 1, 1, 1], 2));
    assert_eq!((model.replicas[0].pause, model.paused()), (pause, 1));
}

#[test]
fn false_events_cannot_keep_a_broken_pod_from_restarting() {
    for (reason, message) in [("Unhealthy", FAILED), ("Killing", "Container app failed liveness probe")] {
        let mut model = Model::usual();
        for second in 0..300 {
            model.replicas[5].is_broken |= second == 5;
            (0..2).for_each(|index| model.hear(&event("shop", index, reason, message, model.now)));
            model.run(1);
        }
        assert!(model.writes > 0);
        assert_eq!(model.restarts(), [0, 0, 0, 0, 0, 1], "{reason}");
    }
}

#[test]
fn only_a_liveness_failure_of_the_current_container_in_its_own_namespace_counts() {
    for (namespace, message, time, writes) in [
        ("shop", FAILED, 1000, 4),
        ("shop", "(combined from similar events): Liveness probe failed: 503", 1000, 4),
        ("other", FAILED, 1000, 0),
        ("shop", FAILED, 0, 0),
        ("shop", "Readiness probe failed: 503", 1000, 0),
        ("shop", "Liveness probe failed: restart withheld", 1000, 0),
    ] {
        let mut model = Model::usual();
        (0..6).for_each(|index| model.hear(&event(namespace, index, "Unhealthy", message, time)));
        model.run(1);
        assert_eq!(model.paused(), writes, "{namespace} {message} {time}");
    }
}

#[test]
fn a_restart_that_the_agent_withholds_is_counted_for_its_workload() {
    let withheld = event("shop", 0, "Unhealthy", "Liveness probe failed: restart withheld", 1000);
    let (workload, news) = Model::usual().operator.unwrap().hear(&withheld, at(1000)).unwrap();
    assert_eq!((workload.to_string().as_str(), news), ("shop/StatefulSet/web", News::DependencyDown));
}

#[test]
fn nothing_is_kept_of_pods_that_are_gone_or_have_no_guard() {
    let mut model = Model::usual();
    model.break_all();
    model.run(6);
    let mut plain = model.json(0);
    plain["spec"]["containers"][0]["livenessProbe"] = json!({"tcpSocket": {"port": 80}});
    let mut pods = model.operator.take().unwrap();
    list(&mut pods, [serde_json::from_value(plain).unwrap()].into_iter(), model.now);
    assert_eq!(pods.decide(&model.pod(0).workload_key(), at(model.now)).writes, []);
    assert!(pods.is_empty());
}
