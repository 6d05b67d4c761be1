//! Time as data, so that decisions need no clock.

use std::ops::{Add, Sub};
use std::time::Duration;

use jiff::Timestamp;

/// A point in monotonic time, counted from the start of the run.
#[derive(Clone, Copy, Debug, Default, Eq, Ord, PartialEq, PartialOrd)]
pub struct Moment(Duration);

impl Moment {
    pub const ZERO: Self = Self(Duration::ZERO);
    pub const MAX: Self = Self(Duration::MAX);

    pub const fn after_start(elapsed: Duration) -> Self {
        Self(elapsed)
    }

    /// The time since the start of the run.
    pub fn elapsed(self) -> Duration {
        self.0
    }

    /// Zero if `earlier` is in fact later.
    pub fn since(self, earlier: Self) -> Duration {
        self.0.saturating_sub(earlier.0)
    }

    pub fn distance(self, other: Self) -> Duration {
        self.0.abs_diff(other.0)
    }

    #[cfg(test)]
    pub fn from_secs(seconds: f64) -> Self {
        Self(Duration::from_secs_f64(seconds))
    }

    #[cfg(test)]
    pub fn as_secs(self) -> f64 {
        self.0.as_secs_f64()
    }
}

impl Add<Duration> for Moment {
    type Output = Self;

    fn add(self, duration: Duration) -> Self {
        Self(self.0.saturating_add(duration))
    }
}

/// Stops at the start of the run.
impl Sub<Duration> for Moment {
    type Output = Self;

    fn sub(self, duration: Duration) -> Self {
        Self(self.0.saturating_sub(duration))
    }
}

/// The wall-clock time at which the run began.
#[derive(Clone, Copy, Debug, Default)]
pub struct Epoch(pub Timestamp);

impl Epoch {
    /// The wall-clock time of `moment`, to the millisecond.
    pub fn at(self, moment: Moment) -> Timestamp {
        let exact = self.0.checked_add(moment.elapsed()).unwrap_or(Timestamp::MAX);
        Timestamp::from_millisecond(exact.as_millisecond()).unwrap_or(exact)
    }
}

/// The first and the last time that something happened.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct Span {
    pub first: Moment,
    pub last: Moment,
}

impl Span {
    pub fn at(moment: Moment) -> Self {
        Self { first: moment, last: moment }
    }

    pub fn cover(&mut self, other: Self) {
        self.first = self.first.min(other.first);
        self.last = self.last.max(other.last);
    }

    pub fn length(self) -> Duration {
        self.last.since(self.first)
    }
}
