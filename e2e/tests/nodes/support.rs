//! Placing Pods on a node, and draining node2.

use std::process::{Child, Stdio};

use e2e::{
    BUSYBOX, Finished, Namespace, Run, cluster, eventually,
    eviction::name,
    gated::{deployment, policy},
    kubectl,
    operator::{self, NAMESPACE},
    run, try_kubectl, until,
};
use serde_json::{Value, json};

pub const NODE2: &str = "node2";

/// Both nodes run and take Pods, when this is made and again when it is dropped.
pub struct Nodes {
    first: String,
}

impl Nodes {
    pub fn ready() -> Self {
        cluster(&["start-node2"]).succeed();
        let nodes = Self { first: cluster(&["nodes"]).succeed().lines().next().unwrap().to_owned() };
        kubectl(&["uncordon", &nodes.first, NODE2]);
        until("no taints", || kubectl(&["get", "nodes", "-o=jsonpath={..taints}"]).is_empty());
        operator::settle();
        nodes
    }

    /// The Pods that are scheduled during `start` go to the first node.
    pub fn on_first<T>(&self, start: impl FnOnce() -> T) -> T {
        self.without(NODE2, start)
    }

    pub fn on_node2<T>(&self, start: impl FnOnce() -> T) -> T {
        self.without(&self.first, start)
    }

    fn without<T>(&self, node: &str, work: impl FnOnce() -> T) -> T {
        kubectl(&["cordon", node]);
        let result = work();
        kubectl(&["uncordon", &self.first, node]);
        result
    }

    /// Leaves the leader on node2, and the other replica on node2 or on the first node.
    pub fn move_leader_to_node2(&self, other_too: bool) {
        let replace = |replica: &Value| {
            kubectl(&["delete", "pod", "-n", NAMESPACE, &name(replica), "--wait=false"]);
            operator::settle();
        };
        while !is_on_node2(&operator::leader()) {
            self.on_node2(|| replace(&operator::leader()));
        }
        let leader = name(&operator::leader());
        let other = operator::replicas().into_iter().find(|it| name(it) != leader).unwrap();
        match (is_on_node2(&other), other_too) {
            (false, true) => self.on_node2(|| replace(&other)),
            (true, false) => self.on_first(|| replace(&other)),
            _ => {}
        }
    }
}

impl Drop for Nodes {
    fn drop(&mut self) {
        let _ = try_kubectl(&["taint", "node", NODE2, "node.kubernetes.io/out-of-service-"]);
        let _ = cluster(&["start-node2"]).result();
        let _ = try_kubectl(&["uncordon", &self.first, NODE2]);
    }
}

pub fn is_on_node2(pod: &Value) -> bool {
    pod["spec"]["nodeName"] == NODE2
}

fn drain_command(more: &[&str]) -> Run {
    run("kubectl", &[&["drain", NODE2, "--ignore-daemonsets", "--delete-emptydir-data"], more].concat())
}

/// The timeout only keeps a failing test from hanging.
#[track_caller]
pub fn drain() -> Finished {
    let ran = drain_command(&["--timeout=3m"]).finish();
    assert_eq!(ran.code, Some(0), "{ran:#?}");
    ran
}

pub fn try_drain(more: &[&str]) -> Finished {
    drain_command(more).finish()
}

/// A drain that is cancelled when this is dropped.
pub struct Draining(Child);

impl Draining {
    pub fn begin() -> Self {
        Self(drain_command(&[]).into_command().stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap())
    }
}

impl Drop for Draining {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

/// A Deployment `web` whose migration has begun on node2, and ends at [`finish_migration`]. Gives the Job's Pod.
pub fn begin_migration(nodes: &Nodes, ns: &Namespace, tolerations: &Value) -> String {
    nodes.on_first(|| ns.start_db());
    let script = "trap 'exit 0' TERM; wget -qO- http://db/begin; until wget -qO- http://go/; do sleep 0.5; done; \
                  wget -qO- http://db/end";
    let step = json!({"name": "migrate", "image": BUSYBOX, "command": ["sh", "-c", script], "runs": "OncePerRevision"});
    let spec = json!({"selector": {"matchLabels": {"app": "web"}}, "init": {"steps": [step]}});
    let mut web = deployment("web", 1);
    web["spec"]["template"]["spec"]["tolerations"] = tolerations.clone();
    web["spec"]["template"]["spec"]["terminationGracePeriodSeconds"] = 5.into();
    nodes.on_node2(|| {
        ns.apply_all([policy("web", &spec.to_string()), web]);
        until("the migration to begin", || ns.db_requests() == ["begin"]);
    });
    eventually("the Job's Pod", || ns.list("pods", "job-name").iter().find(|pod| is_on_node2(pod)).map(name))
}

/// The migration must run again, to its end, before the gated Pod starts.
pub fn finish_migration(ns: &Namespace) {
    until("the migration to begin again", || ns.db_requests() == ["begin", "begin"]);
    ns.await_gated("web", 1);
    let spec = json!({"selector": {"app": "db"}, "ports": [{"port": 80}]});
    ns.apply(json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "go"}, "spec": spec}));
    ns.await_migration("web", "Succeeded");
    ns.await_rollout("deployment/web");
    assert_eq!(ns.db_requests().iter().filter(|path| !path.is_empty()).collect::<Vec<_>>(), ["begin", "begin", "end"]);
}
