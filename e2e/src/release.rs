//! Changes to the installed release, for tests that run one at a time.

use std::thread;

use crate::{
    api, helm, kubectl,
    operator::{self, NAMESPACE},
    pod, run, until,
};

pub const CHART: &str = "charts/managed-lifecycle";

/// When dropped, installs the chart with the values that the release had, and waits for it to [`settle`].
#[must_use]
pub struct Restore {
    values: String,
}

impl Restore {
    pub fn current() -> Self {
        Self { values: helm(&["get", "values", NAMESPACE, "-n", NAMESPACE, "-o", "json"]) }
    }

    /// Installs or upgrades to `chart` with the saved values and then `arguments`. Does not wait.
    pub fn apply(&self, chart: &str, arguments: &[&str]) {
        let upgrade = ["upgrade", "--install", NAMESPACE, chart, "-n", NAMESPACE, "--reset-values", "--values=-"];
        run("helm", &[&upgrade, arguments].concat()).input(&self.values).succeed();
    }

    /// The chart's manifests with the saved values and then `arguments`.
    pub fn template(&self, arguments: &[&str]) -> String {
        let template = ["template", NAMESPACE, CHART, "-n", NAMESPACE, "--values=-"];
        run("helm", &[&template, arguments].concat()).input(&self.values).succeed()
    }
}

impl Drop for Restore {
    fn drop(&mut self) {
        let restore = || {
            self.apply(CHART, &[]);
            settle();
        };
        // A second panic in this thread would abort the run, and hide the first.
        let result = thread::scope(|scope| scope.spawn(restore).join());
        assert!(result.is_ok() || thread::panicking(), "the release could not be restored");
    }
}

/// `helm upgrade` with the present values and then `arguments`, until it has settled.
pub fn upgrade(arguments: &[&str]) -> Restore {
    let restore = Restore::current();
    restore.apply(CHART, arguments);
    settle();
    restore
}

/// Dropping the result installs the chart again.
pub fn uninstall() -> Restore {
    let restore = Restore::current();
    helm(&["uninstall", NAMESPACE, "-n", NAMESPACE, "--wait"]);
    restore
}

/// Returns once the operator has just its wanted replicas, all current and ready, and the API server reaches them.
pub fn settle() {
    kubectl(&["rollout", "status", "deployment", NAMESPACE, "-n", NAMESPACE, "--timeout=3m"]);
    until("the operator's replicas to be the wanted ones", || {
        let (deployment, pods) = (&api::list(NAMESPACE, "deployments", "")[0], api::list(NAMESPACE, "pods", ""));
        let replicas: Vec<_> =
            pods.iter().filter(|pod| pod["metadata"]["ownerReferences"][0]["kind"] == "ReplicaSet").collect();
        deployment["spec"]["replicas"] == replicas.len()
            && replicas
                .iter()
                .all(|replica| pod::is_ready(replica) && replica["metadata"]["deletionTimestamp"].is_null())
    });
    operator::await_webhook();
}
