//! What a Pod's annotations should be, given what it has said.

use jiff::Timestamp;
use lifecycle_engine::{
    base::names,
    stored::busy::{self, State},
};
use serde_json::json;

use crate::{
    cluster::{Key, Pod, Uid, gauges::Reading},
    runtime::{
        events::Notice,
        write::{Subject, Write},
    },
};

/// Far above the values that people set by hand. Karpenter counts this much as one more Pod to move from a node.
const BUSY_COST: i32 = 1 << 27;
/// All levels together add less than [`BUSY_COST`].
const LEVEL_COST: i32 = 1 << 16;

pub const IDLE: Reading = Ok(0);

/// The little that is kept of a Pod.
#[derive(Clone, Debug, PartialEq)]
pub struct Marks {
    pub uid: Uid,
    version: Box<str>,
    /// Whether its controller reads the deletion cost.
    is_ranked: bool,
    cost: Option<i32>,
    pub state: Option<State>,
}

#[derive(Debug, PartialEq)]
pub struct Update {
    state: Option<State>,
    cost: Option<i32>,
}

impl Marks {
    pub fn of(pod: &Pod) -> Self {
        Self {
            uid: Uid::of(&pod.metadata),
            version: pod.metadata.resource_version.as_deref().unwrap_or_default().into(),
            is_ranked: busy::has_scale_down_order(&pod.workload().kind),
            cost: pod.annotation(names::DELETION_COST).and_then(|cost| cost.parse().ok()),
            state: State::read(pod.annotation(names::BUSY)),
        }
    }

    /// Only a change of the Pod's state is written. So a cost that someone sets during a task stays until the next one,
    /// and two controllers never take turns in overwriting it.
    pub fn update(&self, reading: Reading, now: Timestamp) -> Option<Update> {
        let (level, problem) = (reading.unwrap_or(0), reading.err());
        let stored = self.state.map_or((0, None), |state| (state.level, state.problem));
        let is_idle = reading == IDLE;
        if stored == (level, problem) && self.state.is_none() == is_idle {
            return None;
        }
        let is_ours = |state: &State| state.cost.is_some() && state.cost == self.cost;
        let own_cost = self.state.filter(is_ours).map_or(self.cost, |state| state.own_cost);
        let raised = |level: u16| own_cost.unwrap_or(0).saturating_add(BUSY_COST + i32::from(level - 1) * LEVEL_COST);
        let cost = (level > 0 && self.is_ranked).then(|| raised(level));
        let since = self.state.filter(|state| state.is_busy() && level > 0).map_or(now, |state| state.since);
        let state = State { since, level, problem, cost, own_cost: cost.and(own_cost) };
        Some(Update { state: (!is_idle).then_some(state), cost: cost.or(own_cost) })
    }

    pub fn write(&self, key: &Key, Update { state, cost }: &Update) -> Write {
        let mut annotations = json!({names::BUSY: state.map(|state| json!(state).to_string())});
        if *cost != self.cost {
            annotations[names::DELETION_COST] = json!(cost.map(|cost| cost.to_string()));
        }
        Subject::version::<Pod>(&key.namespace, &key.name, &self.version)
            .merge(json!({"metadata": {"annotations": annotations}}))
    }
}

impl Update {
    pub fn notice(&self) -> Option<Notice> {
        let problem = self.state?.problem?;
        let note = format!("The operator cannot tell whether the Pod is busy, so the Pod counts as idle: {problem}.");
        Some(Notice::warning("BusyUnknown", note))
    }
}

#[cfg(test)]
mod tests {
    use lifecycle_engine::stored::busy::Problem;

    use super::*;

    fn pod(cost: Option<i32>) -> Marks {
        Marks { uid: Uid::parse("1"), version: "1".into(), is_ranked: true, cost, state: None }
    }

    /// Whether that has written anything.
    fn tell(pod: &mut Marks, reading: Reading, second: i64) -> bool {
        let update = pod.update(reading, Timestamp::from_second(second).unwrap());
        update.map(|update| (pod.state, pod.cost) = (update.state, update.cost)).is_some()
    }

    #[test]
    fn each_change_is_one_write_and_the_own_cost_comes_back() {
        for own in [None, Some(-7), Some(100), Some(i32::MAX)] {
            let mut pod = pod(own);
            let readings = [IDLE, Ok(1), Ok(1), Ok(3), Err(Problem::Refused), Err(Problem::TooLong), Ok(1), IDLE, IDLE];
            let writes = readings.map(|reading| tell(&mut pod, reading, 0));
            assert_eq!(writes, [false, true, false, true, true, true, true, true, false]);
            assert_eq!((pod.cost, pod.state), (own, None));
        }
    }

    #[test]
    fn busy_pods_rank_by_their_level_and_then_by_their_own_cost() {
        let cost = |own, reading| {
            let mut pod = pod(Some(own));
            tell(&mut pod, reading, 0);
            pod.cost
        };
        let first_to_go =
            [(0, Err(Problem::NoAnswer)), (1000, IDLE), (-1000, Ok(1)), (1000, Ok(1)), (-1000, Ok(2)), (0, Ok(1000))];
        assert!(first_to_go.map(|(own, reading)| cost(own, reading)).is_sorted_by(|a, b| a < b));
    }

    #[test]
    fn a_cost_that_is_set_during_a_task_stays() {
        for set in [None, Some(-5)] {
            let mut pod = pod(Some(9));
            tell(&mut pod, Ok(1), 0);
            pod.cost = set;
            assert!(!tell(&mut pod, Ok(1), 1) && tell(&mut pod, Ok(2), 2));
            assert_eq!(pod.state.unwrap().since.as_second(), 0);
            tell(&mut pod, IDLE, 3);
            assert_eq!(pod.cost, set);
        }
    }

    #[test]
    fn a_pod_whose_controller_has_a_fixed_order_gets_no_cost() {
        let pod = Marks { is_ranked: false, ..pod(Some(9)) };
        let write = pod.write(&Key::new("shop", "db-0"), &pod.update(Ok(1), Timestamp::UNIX_EPOCH).unwrap());
        let state = r#"{"since":"1970-01-01T00:00:00Z","level":1}"#;
        assert_eq!(write.body().unwrap()["metadata"]["annotations"], json!({names::BUSY: state}));
    }
}
