//! Time at the resolution of a Pod's status.

use std::fmt;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use serde::Deserialize;

/// Whole seconds since 1970. Each Pod's record holds several, so it is a quarter of the size of a [`Timestamp`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
#[serde(from = "Timestamp")]
pub struct Moment(u32);

impl Moment {
    pub fn from_unix(seconds: i64) -> Self {
        Self(u32::try_from(seconds.max(0)).unwrap_or(u32::MAX))
    }

    /// The seconds since 1970.
    pub fn unix(self) -> i64 {
        self.0.into()
    }

    /// The seconds from `earlier` to this. Clocks differ between machines, so a negative span counts as 0.
    pub fn since(self, earlier: Self) -> u32 {
        self.0.saturating_sub(earlier.0)
    }

    #[must_use]
    pub fn plus(self, seconds: u32) -> Self {
        Self(self.0.saturating_add(seconds))
    }

    #[must_use]
    pub fn minus(self, seconds: u32) -> Self {
        Self(self.0.saturating_sub(seconds))
    }
}

impl From<Timestamp> for Moment {
    fn from(time: Timestamp) -> Self {
        Self::from_unix(time.as_second())
    }
}

impl From<&Time> for Moment {
    fn from(time: &Time) -> Self {
        time.0.into()
    }
}

impl From<Moment> for Timestamp {
    fn from(moment: Moment) -> Self {
        Self::from_second(moment.0.into()).unwrap_or_default()
    }
}

impl From<Moment> for Time {
    fn from(moment: Moment) -> Self {
        Self(moment.into())
    }
}

impl fmt::Display for Moment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Time::from(*self).0.fmt(f)
    }
}
