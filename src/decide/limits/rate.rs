//! The rate of bad requests, meaning failed or too slow.
//!
//! Requests on one connection may all reach the same pod, so only measurements are independent enough for the
//! stated confidence. But measurements never use an old connection, so the test on all requests must agree
//! too.

use super::count::Count;
use super::measured::Measured;
use crate::model::failure::{Kind, KindCounts};
use crate::sampling::tally::Tally;
use crate::stats::{Band, Observations};

#[derive(Clone, Copy, Debug, Default)]
pub struct Rate {
    pub all: Count,
    pub measured: Count,
}

impl Rate {
    /// The error rate of one label or, with `None`, of the cluster. Errors of `allowed` kinds are left out.
    pub fn of_errors(tally: &Tally, measured: &Measured, label: Option<&str>, allowed: &[Kind]) -> Self {
        let count =
            |good: u64, errors: KindCounts| Count { bad: 0, total: good }.and(errors.total_without(allowed));
        let Some(label) = label else {
            return Self {
                all: count(tally.replies(), tally.errors.by_kind),
                measured: count(measured.count - measured.errors.total(), measured.errors),
            };
        };
        Self {
            all: count(tally.replies_of(label), tally.errors.of_label(label)),
            measured: measured
                .labels
                .get(label)
                .map_or_else(Count::default, |own| count(own.latencies.count(), own.errors)),
        }
    }

    /// The rate after adding `times` as many requests again, all of them good.
    pub fn diluted(self, times: f64) -> Self {
        let [all, measured] = [self.all, self.measured].map(|Count { bad, total }| Count {
            bad,
            total: total.saturating_add((total as f64 * times) as u64),
        });
        Self { all, measured }
    }

    pub fn shows_above(self, limit: f64, alpha: f64) -> bool {
        self.both().all(|observations| observations.show_above(limit, alpha))
    }

    pub fn shows_below(self, limit: f64, alpha: f64) -> bool {
        self.both().all(|observations| observations.show_below(limit, alpha))
    }

    pub fn shows_inside(self, band: Band, alpha: f64) -> bool {
        self.both().all(|observations| observations.show_inside(band, alpha))
    }

    /// The smallest interval that covers the confidence intervals of both tests.
    pub fn interval(self, band: Band, alpha: f64) -> Option<(f64, f64)> {
        let intervals = self.both().filter_map(|observations| observations.interval_for(band, alpha));
        intervals.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))
    }

    fn both(self) -> impl Iterator<Item = Observations> {
        [self.measured, self.all].into_iter().map(Count::observations)
    }
}
