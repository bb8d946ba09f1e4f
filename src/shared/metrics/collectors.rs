//! The registered collectors, in a list that can be scraped one metric at a time.
//!
//! A [`Registry`] can only gather all series at once. With thousands of workloads, that takes over ten megabytes.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
};

use prometheus::{
    Registry, TextEncoder,
    core::{Collector, Desc},
    proto::MetricFamily,
};

use crate::shared::{lock, release_memory};

/// Gathering a metric takes several times the memory of its text. From this size on, that is worth giving back.
const LARGE_TEXT_BYTES: usize = 100_000;

#[derive(Clone, Debug, Default)]
pub struct Collectors {
    /// Has all of them, and so refuses a name that is taken.
    pub(super) all: Registry,
    /// A registry for each collector, by the name of its first metric.
    each: Arc<Mutex<BTreeMap<String, Registry>>>,
}

/// Removes its collectors when it is dropped.
pub struct Registration {
    collectors: Collectors,
    own: Vec<Shared>,
}

#[derive(Clone)]
struct Shared(Arc<dyn Collector>);

impl Collectors {
    /// For metrics that last as long as the process.
    pub(super) fn add(&self, collector: Box<dyn Collector>) -> prometheus::Result<()> {
        self.insert(&Shared(collector.into()))
    }

    /// For metrics that only the leader has. Registers all of them or none.
    pub fn register(
        &self,
        collectors: impl IntoIterator<Item = Box<dyn Collector>>,
    ) -> prometheus::Result<Registration> {
        let mut registration = Registration { collectors: self.clone(), own: Vec::new() };
        for collector in collectors {
            let collector = Shared(collector.into());
            self.insert(&collector)?;
            registration.own.push(collector);
        }
        Ok(registration)
    }

    fn insert(&self, collector: &Shared) -> prometheus::Result<()> {
        let alone = Registry::new();
        alone.register(Box::new(collector.clone()))?;
        self.all.register(Box::new(collector.clone()))?;
        lock(&self.each).insert(collector.name(), alone);
        Ok(())
    }

    /// The text of a scrape. Each part is gathered only when it is asked for.
    pub fn scrape(&self) -> impl Iterator<Item = prometheus::Result<String>> + use<> {
        let each: Vec<_> = lock(&self.each).values().cloned().collect();
        each.into_iter().map(|alone| {
            let text = TextEncoder::new().encode_to_string(&alone.gather())?;
            if text.len() >= LARGE_TEXT_BYTES {
                release_memory();
            }
            Ok(text)
        })
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        for collector in self.own.drain(..) {
            lock(&self.collectors.each).remove(&collector.name());
            let _ = self.collectors.all.unregister(Box::new(collector));
        }
    }
}

impl Shared {
    fn name(&self) -> String {
        self.desc().first().map(|desc| desc.fq_name.clone()).unwrap_or_default()
    }
}

impl Collector for Shared {
    fn desc(&self) -> Vec<&Desc> {
        self.0.desc()
    }

    fn collect(&self) -> Vec<MetricFamily> {
        self.0.collect()
    }
}

#[cfg(test)]
mod tests {
    use prometheus::IntCounter;

    use super::*;

    fn counter(name: &str) -> Box<dyn Collector> {
        Box::new(IntCounter::new(name, "A count.").unwrap())
    }

    /// The names in a scrape, which must be the same text as the whole registry gives.
    fn names(collectors: &Collectors) -> Vec<String> {
        let text: String = collectors.scrape().map(Result::unwrap).collect();
        assert_eq!(text, TextEncoder::new().encode_to_string(&collectors.all.gather()).unwrap());
        text.lines().filter_map(|line| line.strip_suffix(" 0")).map(str::to_owned).collect()
    }

    #[test]
    fn metrics_are_scraped_for_as_long_as_their_registration_lasts() {
        let collectors = Collectors::default();
        collectors.add(counter("b")).unwrap();
        for _term in 0..2 {
            let registration = collectors.register(["c", "a"].map(counter)).unwrap();
            assert_eq!(names(&collectors), ["a", "b", "c"]);
            drop(registration);
            assert_eq!(names(&collectors), ["b"]);
        }
    }

    #[test]
    fn a_name_that_is_taken_registers_nothing_and_removes_nothing() {
        let collectors = Collectors::default();
        collectors.add(counter("b")).unwrap();
        assert!(collectors.register(["a", "b"].map(counter)).is_err());
        assert_eq!(names(&collectors), ["b"]);
    }
}
