//! Whether a Pod is in the middle of a task, and what waits for that.

use lifecycle_engine::{
    base::{moment::Moment, names},
    k8s::pod,
    stored::busy::{self, State},
};
use lifecycle_plan::Action;
use serde_json::Value;

use crate::{cluster::Cluster, inventory::Inventory, observed::Observed, terminal::duration};

/// What the current policies do to an eviction of the Pod while it is busy.
#[derive(Clone, Copy)]
pub enum Hold {
    None,
    /// The operator has no webhook for evictions.
    LeftOut,
    Seconds(u32),
}

pub async fn hold(cluster: &Cluster, inventory: &Inventory, observed: &Observed) -> Hold {
    match inventory.matching(&observed.pod).longest_hold(&observed.pod) {
        None => Hold::None,
        Some(seconds) if cluster.has_eviction_webhook().await => Hold::Seconds(seconds),
        Some(_) => Hold::LeftOut,
    }
}

fn state(pod: &Value) -> Option<State> {
    State::read(pod::annotation(pod, names::BUSY))
}

pub fn is_busy(pod: &Value) -> bool {
    state(pod).is_some_and(|state| state.is_busy())
}

/// Higher for a Pod that there is more to say about.
pub fn rank(pod: &Value) -> u8 {
    match state(pod) {
        None => 0,
        Some(state) if !state.is_busy() => 2,
        Some(_) if pod::annotation(pod, names::EVICTION_HELD_SINCE).is_some() => 3,
        Some(_) => 1,
    }
}

/// `busy_pods` is given for a workload with several Pods.
pub fn describe(observed: &Observed, hold: Hold, busy_pods: Option<usize>) -> Vec<String> {
    let pod = &observed.pod;
    let sources = busy::sources(pod::annotation(pod, names::BUSY_SOURCES));
    let Some(period) = sources.values().map(|it| it.period_seconds).min().filter(|_| !observed.status.has_ended())
    else {
        return Vec::new();
    };
    let (now, state) = (Moment::from_unix(observed.now), state(pod));
    let since = |state: State| format!("since {} ({})", state.since, duration(now.since(state.since.into()).into()));
    let mut lines = vec![match state {
        None => format!("The Pod is idle. The operator asks it every {period}s."),
        Some(state @ State { problem: Some(problem), .. }) => {
            let asked = sources.values().map(|it| format!("{} at :{}{}", it.gauge.name, it.gauge.port, it.gauge.path));
            let asked = asked.collect::<Vec<_>>().join(" and ");
            format!("The Pod has counted as idle {}. The operator asks for {asked}, but {problem}.", since(state))
        }
        Some(state) if state.level > 1 => {
            format!("The Pod has been busy {}. Its gauge is at {}.", since(state), state.level)
        }
        Some(state) => format!("The Pod has been busy {}.", since(state)),
    }];
    lines.extend(busy_pods.map(|count| format!("Busy Pods of the workload: {count}.")));
    if pod["metadata"]["deletionTimestamp"].is_string() {
        let waiting = observed.containers().filter(|it| is_busy(pod) && it.status.running_since().is_some());
        lines.extend(
            waiting.filter(|it| waits_until_idle(it.spec)).map(|it| {
                format!("Its deletion waits for the task: {} gets its stop signal when it is idle.", it.name)
            }),
        );
        return lines;
    }
    if let Some(cost) = state.and_then(|state| state.cost) {
        let is_kept = pod::annotation(pod, names::DELETION_COST) == Some(&cost.to_string());
        let line = if is_kept {
            "A scale-down removes idle Pods first."
        } else {
            "Something else has set its deletion cost since, and a scale-down goes by that."
        };
        lines.push(line.to_owned());
    }
    lines.extend(eviction(pod, hold, now));
    lines
}

fn waits_until_idle(container: &Value) -> bool {
    let plan = pod::agent_plan(&container["lifecycle"]["preStop"]).and_then(Result::ok);
    plan.is_some_and(|plan| plan.steps.iter().any(|step| matches!(step.action, Action::WaitUntilIdle(_))))
}

fn eviction(pod: &Value, hold: Hold, now: Moment) -> Option<String> {
    let seconds = match hold {
        Hold::None => return None,
        Hold::LeftOut => {
            return Some("No eviction waits for it, because the chart value evictions.enabled is false.".to_owned());
        }
        Hold::Seconds(seconds) => seconds,
    };
    let Some(since) = busy::held_since(pod::annotation(pod, names::EVICTION_HELD_SINCE), seconds, now) else {
        return Some(format!("While it is busy, an eviction waits up to {}.", duration(seconds.into())));
    };
    let first = format!("Its eviction was first refused {} ago", duration(now.since(since).into()));
    Some(match since.plus(seconds).since(now) {
        left @ 1.. if is_busy(pod) => {
            format!("{first}, and waits for the task for at most {} more.", duration(left.into()))
        }
        _ => format!("{first}. The next attempt goes ahead."),
    })
}
