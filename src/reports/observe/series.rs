//! The latest samples of one duration.

use lifecycle_engine::api::report::Timing;

/// How many samples are kept. Percentiles follow a new release of an app within this many starts.
pub const WINDOW: usize = 50;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Series {
    /// All samples so far.
    count: u32,
    /// Oldest first.
    recent: Box<[u32]>,
}

impl Series {
    pub fn push(&mut self, seconds: u32) {
        let kept = &self.recent[(self.recent.len() + 1).saturating_sub(WINDOW)..];
        self.recent = [kept, &[seconds]].concat().into();
        self.count = self.count.saturating_add(1);
    }

    /// How many samples the percentiles are of.
    pub fn samples(&self) -> u32 {
        u32::try_from(self.recent.len()).unwrap_or(u32::MAX)
    }

    /// By nearest rank, so it is always a time that was seen.
    pub fn percentile(&self, percent: usize) -> Option<u32> {
        let mut sorted = self.recent.to_vec();
        sorted.sort_unstable();
        sorted.get((sorted.len() * percent).div_ceil(100).checked_sub(1)?).copied()
    }

    pub fn timing(&self) -> Option<Timing> {
        Some(Timing {
            count: self.count,
            p50_seconds: self.percentile(50)?,
            p95_seconds: self.percentile(95)?,
            max_seconds: self.percentile(100)?,
            recent: self.recent.iter().map(u32::to_string).collect::<Vec<_>>().join(" "),
        })
    }

    pub fn restore(timing: Option<&Timing>) -> Self {
        timing.map_or_else(Self::default, |timing| Self {
            count: timing.count,
            recent: timing.recent.split(' ').filter_map(|sample| sample.parse().ok()).take(WINDOW).collect(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_are_of_the_latest_samples_and_the_count_of_all() {
        let mut series = Series::default();
        assert_eq!(series.timing(), None);
        (1..=150).for_each(|seconds| series.push(seconds));
        let timing = series.timing().unwrap();
        assert_eq!((timing.count, timing.p50_seconds, timing.p95_seconds, timing.max_seconds), (150, 125, 148, 150));
        assert_eq!(Series::restore(Some(&timing)), series);
    }
}
