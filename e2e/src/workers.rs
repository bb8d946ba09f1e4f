//! Real workers with a queue, for the tests of `busy`.

use std::cell::Cell;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::{Follower, Namespace, PATIENCE, documents, eventually, eventually_within, eviction::name, read, sample};

pub const WORKER: &str = "app=worker";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Script,
    Celery,
    Sidekiq,
}

impl Kind {
    pub const ALL: [Self; 3] = [Self::Script, Self::Celery, Self::Sidekiq];

    fn file(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    /// Its sample in `config/`.
    pub fn policy(self, period_seconds: u32, hold_seconds: u32) -> String {
        let (period, hold) =
            (format!("periodSeconds: {period_seconds}"), format!("holdEvictionSeconds: {hold_seconds}"));
        sample(
            &format!("busy-{}", self.file()),
            &[("periodSeconds: 10", &period), ("holdEvictionSeconds: 3600", &hold)],
        )
    }

    /// The list, and the entry that its own client would add.
    fn message(self, id: u32, seconds: u32) -> (&'static str, String) {
        let (name, args) = (format!("task-{id}"), json!([id.to_string(), seconds]));
        match self {
            Self::Script => ("tasks", format!("{id} {seconds}")),
            Self::Sidekiq => {
                ("queue:default", json!({"class": "Work", "args": args, "jid": name, "queue": "default"}).to_string())
            }
            Self::Celery => {
                let message = json!({
                    "body": BASE64_STANDARD.encode(json!([args, {}, {}]).to_string()),
                    "content-type": "application/json",
                    "content-encoding": "utf-8",
                    "headers": {"task": "tasks.work", "id": name},
                    "properties": {
                        "body_encoding": "base64",
                        "delivery_tag": name,
                        "delivery_info": {"exchange": "", "routing_key": "celery"},
                    },
                });
                ("celery", message.to_string())
            }
        }
    }
}

pub struct Workers {
    pub ns: Namespace,
    pub kind: Kind,
    added: Cell<u32>,
}

/// One run of a task.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Run {
    pub task: String,
    pub pod: String,
}

impl Workers {
    /// Only the queue, so that it can be placed apart from the workers.
    pub fn new(kind: Kind, policy: Option<String>) -> Self {
        let ns = Namespace::new(&kind.file());
        if let Some(policy) = policy {
            ns.apply(policy);
        }
        ns.apply_file("e2e/runtimes/workers/queue.yaml");
        ns.await_ready("redis");
        Self { ns, kind, added: Cell::new(0) }
    }

    pub fn start(&self, replicas: usize) -> Vec<String> {
        let mut objects = documents(&read(format!("e2e/runtimes/workers/{}.yaml", self.kind.file())));
        objects[1]["spec"]["replicas"] = replicas.into();
        self.ns.apply_all(objects);
        self.await_working(replicas)
    }

    pub fn scale(&self, replicas: usize) {
        self.ns.kubectl(&["scale", "deployment/worker", &format!("--replicas={replicas}")]);
    }

    /// The names of the Pods that are not being deleted.
    pub fn staying(&self) -> Vec<String> {
        let pods = self.ns.list("pods", WORKER);
        pods.iter().filter(|pod| pod["metadata"]["deletionTimestamp"].is_null()).map(name).collect()
    }

    /// The same, once there are just so many, and all take tasks.
    pub fn await_working(&self, replicas: usize) -> Vec<String> {
        let pods =
            eventually(&format!("{replicas} workers"), || Some(self.staying()).filter(|it| it.len() == replicas));
        for pod in &pods {
            self.ns.await_log(pod, "worker", "ready");
        }
        pods
    }

    fn redis(&self, words: &[&str]) -> String {
        self.ns.kubectl(&[&["exec", "redis", "--", "redis-cli"], words].concat())
    }

    pub fn add_tasks(&self, count: u32, seconds: u32) {
        let first = self.added.replace(self.added.get() + count);
        let (lists, entries): (Vec<_>, Vec<_>) =
            (first..first + count).map(|id| self.kind.message(id, seconds)).unzip();
        self.redis(&[vec!["lpush", lists[0]], entries.iter().map(String::as_str).collect()].concat());
    }

    /// Adds tasks, and gives the Pods that run them.
    pub fn occupy(&self, count: u32, seconds: u32) -> Vec<String> {
        let first = self.added.get();
        self.add_tasks(count, seconds);
        eventually("the tasks to start", || {
            let new = self.runs("started").into_iter().filter(|run| run.task.parse::<u32>().unwrap() >= first);
            Some(new.map(|run| run.pod).collect::<Vec<_>>()).filter(|pods| pods.len() == count as usize)
        })
    }

    /// Takes `started` or `finished`.
    pub fn runs(&self, list: &str) -> Vec<Run> {
        let lines = self.redis(&["lrange", list, "0", "-1"]);
        let runs = lines.lines().filter_map(|line| line.split_once(' '));
        runs.map(|(task, pod)| Run { task: task.to_owned(), pod: pod.to_owned() }).collect()
    }

    /// The runs that these Pods began and did not finish, once they have gone. Such a task is lost, or runs twice.
    pub fn cut_short_in(&self, pods: &[String]) -> usize {
        eventually_within(PATIENCE * 2, "the Pods to go", || {
            self.ns.list("pods", WORKER).iter().all(|pod| !pods.contains(&name(pod))).then_some(())
        });
        let finished = self.runs("finished");
        self.runs("started").iter().filter(|run| pods.contains(&run.pod) && !finished.contains(run)).count()
    }

    #[track_caller]
    pub fn await_marked(&self, pod: &str) -> Value {
        self.ns.await_object(&format!("pod/{pod}"), "marked as busy", |pod| state(pod)["level"].as_u64() > Some(0))
    }
}

/// What the operator has recorded; null for an idle Pod.
pub fn state(pod: &Value) -> Value {
    pod["metadata"]["annotations"]["managed-lifecycle.dev/busy"].as_str().map_or(Value::Null, |it| it.parse().unwrap())
}

pub fn deletion_cost(pod: &Value) -> Option<i64> {
    pod["metadata"]["annotations"]["controller.kubernetes.io/pod-deletion-cost"].as_str()?.parse().ok()
}

/// Rolls out `runtimes/redis.yaml` under writes. Gives the writer's totals, and each old Pod's log.
pub fn roll_out_redis(ns: &Namespace) -> (String, Vec<String>) {
    ns.apply_file("e2e/runtimes/redis.yaml");
    ns.await_log("redis-0", "redis", "Ready to accept connections");
    ns.kubectl(&["exec", "redis-0", "-c", "redis", "--", "redis-cli", "replicaof", "no", "one"]);
    ns.await_rollout("statefulset/redis");
    ns.await_log("redis-2", "redis", "Finished with success");
    ns.await_log("primary", "writer", "writing");
    let followers =
        ["redis-0", "redis-1", "redis-2"].map(|pod| Follower::of_container(ns, pod, "redis", "Ready to accept"));
    ns.kubectl(&["rollout", "restart", "statefulset/redis"]);
    ns.await_rollout("statefulset/redis");
    let logs = followers.map(Follower::finish).to_vec();
    ns.kubectl(&["exec", "primary", "-c", "writer", "--", "touch", "/tmp/stop"]);
    (ns.await_log("primary", "writer", "lost=").lines().last().unwrap().to_owned(), logs)
}
