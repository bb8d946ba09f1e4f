//! Which Pods are asked now, and what their answers add up to.
//!
//! Open requests are limited, since each takes a file descriptor. Pods that were slow last time have limits of their
//! own, and so has each namespace, so that neither can delay the others.

use std::{collections::HashMap, net::IpAddr, sync::Arc, time::Duration};

use lifecycle_engine::stored::busy::Sources;
use tokio::time::Instant;

use super::decide::{IDLE, Marks};
use crate::cluster::{Key, Pod, Pool, Uid, gauges::Reading, hash, watch::Change};

/// For quick Pods, and again for slow ones.
const MOST_OPEN: usize = 192;
const MOST_OPEN_IN_NAMESPACE: usize = 64;
const SLOW: Duration = Duration::from_millis(500);
/// A worker under full load may miss a request, and must not lose its protection for that.
const FAILURES_TO_GIVE_UP: u8 = 3;

#[derive(Default)]
pub struct Schedule {
    /// The Pods that can be asked, and those that have a state. Boxed, since a table has many empty slots.
    rows: HashMap<Arc<Key>, Box<Row>>,
    sources: Pool<Sources>,
    listing: u32,
}

struct Row {
    marks: Marks,
    target: Option<(IpAddr, Arc<Sources>)>,
    is_ready: bool,
    listing: u32,
    /// `None` until it has answered, or has failed often enough.
    reading: Option<Reading>,
    failures: u8,
    /// The latest reading, and how many times in a row it has come.
    streak: (Reading, u8),
    is_slow: bool,
    is_open: bool,
    due: Instant,
}

pub struct Question {
    pub key: Arc<Key>,
    uid: Uid,
    pub address: IpAddr,
    pub sources: Arc<Sources>,
    asked: Instant,
}

fn period(sources: &Sources) -> Duration {
    Duration::from_secs(sources.values().map(|source| source.period_seconds).min().unwrap_or(0).max(1).into())
}

impl Schedule {
    /// Returns the Pod's key if it has a state to remove.
    pub fn apply(&mut self, change: &Change<Pod>, now: Instant) -> Option<Arc<Key>> {
        match change {
            Change::ListBegan => self.listing = self.listing.wrapping_add(1),
            Change::ListEnded => self.rows.retain(|_, row| row.listing == self.listing),
            Change::Stopped => *self = Self::default(),
            Change::Listed(pod) | Change::Applied(pod) => {
                return self.set(pod, matches!(change, Change::Listed(_)), now);
            }
            Change::Deleted(pod) => self.remove(pod),
        }
        None
    }

    fn remove(&mut self, pod: &Pod) {
        if !self.rows.is_empty() && self.rows.remove(&Key::of(pod)).is_some() {
            self.sources.sweep();
        }
    }

    fn set(&mut self, pod: &Pod, is_listed: bool, now: Instant) -> Option<Arc<Key>> {
        let target = pod.busy_sources().map(|(address, sources)| (address, self.sources.share(sources)));
        // The last state of a Pod that is going tells the reports whether a task was cut short.
        let has_state = pod.annotation(lifecycle_engine::base::names::BUSY).is_some() && !pod.is_deleted();
        if target.is_none() && !has_state {
            self.remove(pod);
            return None;
        }
        let (marks, is_ready, listing) = (Marks::of(pod), pod.status.is_true("Ready"), self.listing);
        let is_stopped = target.is_none();
        let (key, earlier) = self.rows.remove_entry(&Key::of(pod)).unzip();
        let key = key.unwrap_or_else(|| Arc::new(Key::of(pod)));
        let row = if let Some(row) = earlier.filter(|row| row.marks.uid == marks.uid && !is_stopped) {
            Row { marks, target, is_ready, listing, ..*row }
        } else {
            // A new leader spreads its requests over the period.
            let share = u32::try_from(hash(marks.uid).get() % 1000).unwrap_or(0);
            let spread = target.as_ref().filter(|_| is_listed).map(|(_, it)| period(it) * share / 1000);
            let due = now + spread.unwrap_or_default();
            Row {
                marks,
                target,
                is_ready,
                listing,
                reading: None,
                failures: 0,
                streak: (IDLE, 0),
                is_slow: false,
                is_open: false,
                due,
            }
        };
        self.rows.insert(key.clone(), Box::new(row));
        is_stopped.then_some(key)
    }

    /// The Pod, and what it is taken to have said, if anything. `is_wanted` says whether a policy still asks for that.
    pub fn get(&self, key: &Key, is_wanted: bool) -> Option<(&Marks, Reading)> {
        let row = self.rows.get(key)?;
        Some((&row.marks, if is_wanted && row.target.is_some() { row.reading? } else { IDLE }))
    }

    pub fn with_state(&self) -> impl Iterator<Item = &Arc<Key>> {
        self.rows.iter().filter(|(_, row)| row.marks.state.is_some()).map(|(key, _)| key)
    }

    /// When the next question is due, unless a new Pod comes first.
    pub fn next_due(&self) -> Option<Instant> {
        self.rows.values().filter(|row| row.target.is_some()).map(|row| row.due).min()
    }

    /// The questions to ask now, those that have waited longest first. Each must be given back to [`Self::answer`].
    pub fn start_due(&mut self, now: Instant, is_wanted: impl Fn(&str) -> bool) -> Vec<Question> {
        let (mut open, mut in_namespace, mut due) = ([0; 2], HashMap::new(), Vec::new());
        for (key, row) in &mut self.rows {
            if row.is_open {
                open[usize::from(row.is_slow)] += 1;
                *in_namespace.entry((&key.namespace, row.is_slow)).or_insert(0) += 1;
            } else if row.due <= now && row.target.is_some() {
                due.push((key, row));
            }
        }
        due.sort_unstable_by(|(a, first), (b, second)| (first.due, a).cmp(&(second.due, b)));
        let mut questions = Vec::new();
        for (key, row) in due {
            let (all, own) =
                (&mut open[usize::from(row.is_slow)], in_namespace.entry((&key.namespace, row.is_slow)).or_insert(0));
            let Some((address, sources)) =
                row.target.clone().filter(|_| *all < MOST_OPEN && *own < MOST_OPEN_IN_NAMESPACE)
            else {
                continue;
            };
            row.due = (row.due + period(&sources)).max(now + period(&sources) / 2);
            row.is_open = is_wanted(&key.namespace);
            if row.is_open {
                (*all, *own) = (*all + 1, *own + 1);
                questions.push(Question { key: key.clone(), uid: row.marks.uid, address, sources, asked: now });
            } else {
                row.reading = None;
            }
        }
        questions
    }

    pub fn answer(&mut self, question: &Question, reading: Reading, now: Instant) {
        let Some(row) = self.rows.get_mut(&question.key).filter(|row| row.marks.uid == question.uid) else { return };
        (row.is_open, row.is_slow) = (false, now - question.asked >= SLOW);
        row.failures = if reading.is_ok() { 0 } else { row.failures.saturating_add(1) };
        row.streak = (reading, if reading == row.streak.0 { row.streak.1.saturating_add(1) } else { 1 });
        // One cause replaces another only if it lasts. Otherwise a changing cause would cost a write in each period.
        let failures = if matches!(row.reading, Some(Err(_))) { row.streak.1 } else { row.failures };
        if reading.is_ok() || failures >= FAILURES_TO_GIVE_UP {
            // An app that is starting or stopping is expected to give no answer.
            row.reading = Some(if row.is_ready { reading } else { reading.or(IDLE) });
        }
    }

    /// For when the open requests have been dropped.
    pub fn forget_questions(&mut self) {
        self.rows.values_mut().for_each(|row| row.is_open = false);
    }
}

#[cfg(test)]
mod tests {
    use lifecycle_engine::{base::names, stored::busy::Problem};
    use serde_json::json;

    use super::*;

    const PERIOD: Duration = Duration::from_secs(10);

    fn add(schedule: &mut Schedule, namespace: &str, name: &str, now: Instant) {
        let sources = json!({"app": {"port": 80, "path": "/", "name": "a", "periodSeconds": PERIOD.as_secs()}});
        let running = json!({"name": "app", "state": {"running": {"startedAt": "2030-01-01T00:00:00Z"}}});
        let pod = json!({
            "metadata": {"namespace": namespace, "name": name, "annotations": {names::BUSY_SOURCES: sources.to_string()}},
            "status": {"podIP": "10.1.2.3", "containerStatuses": [running], "conditions": [{"type": "Ready", "status": "True"}]},
        });
        schedule.apply(&Change::Applied(serde_json::from_value(pod).unwrap()), now);
    }

    /// What counts for a Pod after each of its answers.
    fn seen_after<const N: usize>(answers: [Reading; N]) -> [Option<Reading>; N] {
        let (mut schedule, mut now) = (Schedule::default(), Instant::now());
        add(&mut schedule, "shop", "a", now);
        answers.map(|reading| {
            let [question] = &schedule.start_due(now, |_| true)[..] else { panic!("it is not due") };
            schedule.answer(question, reading, now);
            now += PERIOD;
            assert!(schedule.start_due(now - Duration::from_millis(1), |_| true).is_empty());
            schedule.get(&question.key, true).map(|(_, reading)| reading)
        })
    }

    #[test]
    fn a_pod_keeps_its_state_until_the_third_failure_in_a_row() {
        let failed = Err(Problem::NoAnswer);
        let seen = seen_after([failed, Ok(2), failed, failed, Ok(2), failed, failed, failed, IDLE]);
        assert_eq!((seen[0], &seen[1..7], &seen[7..]), (None, &[Some(Ok(2)); 6][..], &[Some(failed), Some(IDLE)][..]));
    }

    #[test]
    fn a_cause_replaces_another_once_it_has_come_three_times_in_a_row() {
        let (slow, empty) = (Err(Problem::NoAnswer), Err(Problem::NoMetric));
        let seen = seen_after([empty, empty, slow, empty, slow, empty, empty, empty]);
        assert_eq!((&seen[2..7], seen[7]), (&[Some(slow); 5][..], Some(empty)));
    }

    #[test]
    fn pods_that_hang_delay_neither_another_namespace_nor_their_neighbours() {
        let (mut schedule, mut now) = (Schedule::default(), Instant::now());
        (0..500).for_each(|number| add(&mut schedule, "shop", &format!("hangs-{number}"), now));
        let mut open = schedule.start_due(now, |_| true);
        add(&mut schedule, "other", "quick", now);
        assert_eq!((open.len(), schedule.start_due(now, |_| true).len()), (MOST_OPEN_IN_NAMESPACE, 1));

        for _ in 0..20 {
            now += Duration::from_secs(2);
            for question in &open {
                schedule.answer(question, Err(Problem::NoAnswer), now);
            }
            open = schedule.start_due(now, |_| true);
        }
        add(&mut schedule, "shop", "quick", now);
        let names: Vec<_> = schedule.start_due(now, |_| true).iter().map(|it| it.key.name.clone()).collect();
        assert_eq!((open.len(), names), (MOST_OPEN_IN_NAMESPACE, vec!["quick".to_owned()]));
    }
}
