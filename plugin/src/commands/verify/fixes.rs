//! For each cause: what happened, and what to change.

use lifecycle_engine::{
    api::load::{Connection, FailureKind, Millis},
    rules::replace_first::Obstacle,
};
use serde_json::Value;

use super::{
    diagnose::{Cause, DiagnosedFailure, is_unanswered},
    disruption::Disruption,
    history::{SECOND, Setup},
    target::{self, Target},
};

/// Enough for kube-proxy.
const USUAL_SLEEP: u32 = 5;
/// Added to a time that was measured once.
const MARGIN: u32 = 5;
const CLOSE_HEADER: &str = "answer with the header \"Connection: close\" while the file \
                            /.managed-lifecycle/state/stopping exists";

pub struct Advice {
    pub why: String,
    pub fix: String,
    /// Lines for the spec of a policy.
    pub policy: Option<String>,
}

/// `placed` all have this cause. `slowest` is the longest time that a successful request took.
pub fn advise(cause: Cause, placed: &[DiagnosedFailure], target: &Target, slowest: Millis) -> Advice {
    let setup = placed.iter().find_map(|it| it.pod).map(|pod| pod.setup.clone()).unwrap_or_default();
    match cause {
        Cause::ReadyTooEarly => ready_too_early(placed, &setup, target),
        Cause::StoppedWhileRouted => stopped_while_routed(placed, &setup),
        Cause::KilledAtDeadline => killed(placed, &setup, slowest),
        Cause::NoReadyPod => no_ready_pod(target),
        Cause::KeptAliveClosed => kept_alive_closed(&setup, target),
        Cause::Unknown if placed.iter().all(|it| is_unanswered(it.failure)) => Advice {
            why: "Attempts to connect got no answer, and no stopping Pod explains that.".to_owned(),
            fix: "Check the network between the Pods, and whether the app accepts connections fast enough.".to_owned(),
            policy: None,
        },
        Cause::Unknown => Advice {
            why: "No Pod was starting or stopping in a way that explains these failures.".to_owned(),
            fix: "Read the app's log. It may have crashed, or had too few Pods for the load.".to_owned(),
            policy: None,
        },
    }
}

fn seconds(time: Millis) -> u32 {
    ((time.max(0) + SECOND - 1) / SECOND).try_into().unwrap_or(u32::MAX)
}

fn pre_stop(sleep: u32, later: &[&str]) -> String {
    let steps = later.iter().flat_map(|step| ["\n        - ", step]).collect::<String>();
    format!("containers:\n  - preStop:\n      steps:\n        - sleep: {{seconds: {sleep}}}{steps}")
}

fn closing_steps(setup: &Setup) -> String {
    pre_stop(setup.pre_stop.least.max(USUAL_SLEEP), &["markStopping: {}", "drain: {}"])
}

fn ready_too_early(placed: &[DiagnosedFailure], setup: &Setup, target: &Target) -> Advice {
    let since_ready = |it: &DiagnosedFailure| Some(it.failure.sent - it.pod?.ready.first()?.0);
    let longest = seconds(placed.iter().filter_map(since_ready).max().unwrap_or(0));
    let (port, path) = (&target.pod_port, Value::from(target.shown_path()));
    let action = if placed.iter().all(|it| it.failure.connection == Connection::NotMade) {
        Some(format!("tcpSocket: {{port: {port}}}"))
    } else {
        // A probe that the app refuses, for lack of a token for example, would leave no Pod Ready.
        target.path_suits_probe.then(|| format!("httpGet: {{port: {port}, path: {path}}}"))
    };
    let fix = if setup.has_readiness_probe {
        "The readiness probe passes too early. Make it check the port and path that serve requests."
    } else {
        "Add a readiness probe."
    };
    Advice {
        why: format!("New Pods were marked as Ready up to {longest}s before they could answer."),
        fix: fix.to_owned(),
        policy: action.map(|action| {
            format!(
                "containers:\n  - name: {}\n    probes:\n      readiness: {{{action}, periodSeconds: 2}}",
                Value::from(setup.container.as_str())
            )
        }),
    }
}

fn stopped_while_routed(placed: &[DiagnosedFailure], setup: &Setup) -> Advice {
    let since_deletion = |it: &DiagnosedFailure| Some(it.failure.sent - it.pod?.deleted?);
    let was_running =
        |it: &&DiagnosedFailure| it.failure.kind == FailureKind::Reset && it.failure.ended - it.failure.sent > 100;
    let refused = placed.iter().filter(|it| !was_running(it)).filter_map(since_deletion).max().map(seconds);
    let sleep = refused.map_or(0, |lag| lag + 2).max(setup.pre_stop.least).max(USUAL_SLEEP);
    let cuts = placed.iter().any(|it| was_running(&it));
    let mut why = Vec::new();
    let mut fix = Vec::new();
    if let Some(lag) = refused {
        why.push(format!(
            "Old Pods stopped while the Service still sent new connections to them, up to {}s after their deletion.",
            lag.max(1)
        ));
        fix.push(format!("Delay SIGTERM with a preStop sleep of {sleep}s."));
    }
    if cuts {
        why.push("Old Pods exited before they had finished their running requests.".to_owned());
        fix.push(if setup.drains {
            "Give the preStop drain step a longer timeoutSeconds.".to_owned()
        } else {
            "Wait for those requests with a preStop drain step.".to_owned()
        });
    }
    let drain = if setup.drains { "drain: {}\n          timeoutSeconds: 120" } else { "drain: {}" };
    Advice {
        why: why.join(" "),
        fix: fix.join(" "),
        policy: Some(pre_stop(sleep, &Vec::from_iter(cuts.then_some(drain)))),
    }
}

fn killed(placed: &[DiagnosedFailure], setup: &Setup, slowest: Millis) -> Advice {
    // A client may need many seconds to find out that the Pod has gone.
    let worked_until =
        |it: &DiagnosedFailure| it.pod.and_then(|pod| pod.exited).unwrap_or(Millis::MAX).min(it.failure.ended);
    let longest =
        seconds(placed.iter().map(|it| worked_until(it).saturating_sub(it.failure.sent)).fold(slowest, Millis::max));
    let (grace, allowed) = (setup.grace_seconds, setup.shutdown_seconds());
    if longest > allowed {
        let needed = longest + MARGIN;
        return Advice {
            why: format!(
                "Old Pods got SIGKILL at the end of their {grace}s grace period. Requests take up to {longest}s, but \
                 the app is given {allowed}s after SIGTERM."
            ),
            fix: format!("Lengthen the grace period: set termination.shutdownSeconds to {needed}."),
            policy: Some(format!("termination:\n  shutdownSeconds: {needed}")),
        };
    }
    Advice {
        why: format!(
            "Old Pods ignored SIGTERM, and still served requests when they got SIGKILL at the end of their {grace}s \
             grace period."
        ),
        fix: format!(
            "Make the app exit on SIGTERM. If a shell starts it, use exec. Or use the preStop steps markStopping and \
             drain, and make the app {CLOSE_HEADER}."
        ),
        policy: (!setup.marks_stopping).then(|| closing_steps(setup)),
    }
}

fn kept_alive_closed(setup: &Setup, target: &Target) -> Advice {
    let why = "Old Pods stopped while clients still used kept-alive connections to them. Such a connection stays with its \
               Pod, however long the preStop hook sleeps.";
    let relay =
        |fields| Some(format!("containers:\n  - name: {}\n    relay: {fields}", Value::from(setup.container.as_str())));
    let (fix, policy) = match target.retargeting() {
        _ if target.service.headless => (
            format!("Clients of a headless Service bypass the relay. Use the preStop steps markStopping and drain, and make the app {CLOSE_HEADER}."),
            (!setup.marks_stopping || !setup.drains).then(|| closing_steps(setup)),
        ),
        Some(change) => (format!("Put the relay in front of the app, which needs no change for that. {change}."), relay("{}")),
        None if setup.has_relay => (
            "The relay did not move these clients in time. Its log says why. If requests take longer than its timeout, raise \
             that. It cannot move clients whose TLS ends in the app."
                .to_owned(),
            relay("{timeoutSeconds: 120}"),
        ),
        None => ("Put the relay in front of the app, which needs no change for that.".to_owned(), relay("{}")),
    };
    Advice { why: why.to_owned(), fix, policy }
}

fn no_ready_pod(target: &Target) -> Advice {
    let is_single = target::wanted_pods(&target.object) == 1;
    let why = "For a time, no Pod was Ready.".to_owned();
    if (target.kind.name, target.disruption, is_single) == ("Deployment", Disruption::Evict, true)
        && Obstacle::of_strategy(&target.object["spec"]["strategy"]).is_none()
    {
        let fix = "Start the replacement before the Pod is evicted. This needs the chart value evictions.enabled, and no \
                   ReadWriteOnce claim. Or run at least 2 replicas, with a PodDisruptionBudget.";
        let policy = format!("termination:\n  eviction: ReplaceFirst\n{}", pre_stop(USUAL_SLEEP, &[]));
        return Advice { why, fix: fix.to_owned(), policy: Some(policy) };
    }
    let change = match (target.kind.name, target.disruption) {
        ("DaemonSet", Disruption::Restart) => {
            "Set maxSurge: 1 and maxUnavailable: 0 in the DaemonSet's updateStrategy."
        }
        ("Deployment", Disruption::Restart) if target.object["spec"]["strategy"]["type"] == "Recreate" => {
            "The Recreate strategy stops all old Pods before it starts a new one. Use the RollingUpdate strategy."
        }
        ("Deployment", Disruption::Restart) => "Set maxUnavailable: 0 and maxSurge: 1 in the Deployment's strategy.",
        (_, Disruption::Evict) if is_single => "Run at least 2 replicas, with a PodDisruptionBudget.",
        _ if is_single => "Run at least 2 replicas.",
        _ => "Find out why the other Pods were not Ready.",
    };
    Advice { why, fix: format!("No policy can fix this. {change}"), policy: None }
}
