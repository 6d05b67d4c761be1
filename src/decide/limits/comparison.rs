//! Each version's service times beside the baseline's, for the time in which both served.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use super::count::Count;
use super::rate::Rate;
use crate::model::failure::Kind;
use crate::model::label::Name;
use crate::model::latency::Latencies;
use crate::model::limits::LABELS_PER_CLUSTER;
use crate::model::plan::SlowdownLimit;
use crate::model::time::Moment;
use crate::sampling::batch::Measurement;
use crate::stats;

/// A reply is compared only if the other version answers within this time.
const LONGEST_GAP: Duration = Duration::from_secs(5);

#[derive(Clone, Debug, Default)]
pub struct Comparisons {
    /// The baseline or, without one, the first version to answer.
    pub reference: Option<Name>,
    has_reference_answered: bool,
    pub by_label: BTreeMap<Name, Comparison>,
}

#[derive(Clone, Debug, Default)]
pub struct Comparison {
    pub own: Latencies,
    pub baseline: Latencies,
    /// Time-outs name no version, so each bound assumes the worst case for them.
    pub timeouts: u64,
    /// Measurements that wait for a reply from the other side before they count.
    waiting: VecDeque<(Moment, Side, u32)>,
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
enum Side {
    Own,
    Baseline,
    Unknown,
}

/// A confidence interval for a quantile.
#[derive(Clone, Copy, Debug)]
pub struct Bounds {
    pub lower: Duration,
    pub upper: Option<Duration>,
}

impl Comparisons {
    pub fn with(baseline: Option<Name>) -> Self {
        Self { reference: baseline, ..Self::default() }
    }

    pub fn record(&mut self, measurement: &Measurement) {
        let side = match (&measurement.label, measurement.error) {
            (_, Some(Kind::Timeout)) => Side::Unknown,
            (Some(label), None) if self.reference.get_or_insert_with(|| label.clone()) == label => {
                Side::Baseline
            }
            (Some(label), None) if self.has_reference_answered => {
                if self.by_label.len() < LABELS_PER_CLUSTER || self.by_label.contains_key(label) {
                    self.by_label.entry(label.clone()).or_default().record(measurement, Side::Own);
                }
                return;
            }
            _ => return,
        };
        self.has_reference_answered |= side == Side::Baseline;
        self.by_label.values_mut().for_each(|comparison| comparison.record(measurement, side));
    }
}

impl Comparison {
    fn record(&mut self, measurement: &Measurement, side: Side) {
        while self.waiting.pop_front_if(|(sent, ..)| *sent + LONGEST_GAP < measurement.sent).is_some() {}
        let waiting_side = self.waiting.iter().map(|(_, side, _)| *side).find(|&side| side != Side::Unknown);
        // Count the time-out now. A version that only times out would otherwise never be compared.
        if side == Side::Unknown && waiting_side != Some(Side::Own) {
            self.timeouts += 1;
            return;
        }
        self.waiting.push_back((measurement.sent, side, measurement.service_us));
        if side == Side::Unknown || waiting_side.is_none_or(|waiting| waiting == side) {
            return;
        }
        for (_, side, micros) in self.waiting.drain(..) {
            match side {
                Side::Own => self.own.record(micros, 1),
                Side::Baseline => self.baseline.record(micros, 1),
                Side::Unknown => self.timeouts += 1,
            }
        }
    }

    /// The measured quantile of the version, and of the baseline.
    pub fn quantiles(&self, quantile: f64) -> Option<(Duration, Duration)> {
        self.own.quantile(quantile).zip(self.baseline.quantile(quantile))
    }

    /// Bounds for the version and for the baseline. A pair of ends, one from each, holds at `1 - alpha`.
    pub fn bounds(&self, quantile: f64, alpha: f64) -> [Bounds; 2] {
        [&self.own, &self.baseline].map(|times| {
            let count = times.count();
            let ranks = stats::quantile_ranks(count, quantile, alpha / 2.0);
            let upper = match self.timeouts {
                0 => ranks.1,
                timeouts => stats::quantile_ranks(count + timeouts, quantile, alpha / 2.0).1,
            };
            Bounds {
                lower: ranks.0.map_or(Duration::ZERO, |rank| times.ranked(rank).0),
                upper: upper.filter(|&rank| rank <= count).map(|rank| times.ranked(rank).1),
            }
        })
    }

    pub fn shows_within(&self, limit: &SlowdownLimit, alpha: f64) -> bool {
        let [own, baseline] = self.bounds(limit.quantile, alpha);
        own.upper.is_some_and(|upper| upper <= limit.allowed(baseline.lower))
    }

    pub fn shows_beyond(&self, limit: &SlowdownLimit, alpha: f64) -> bool {
        let [own, baseline] = self.bounds(limit.quantile, alpha);
        own.is_beyond(limit, baseline)
    }

    /// How many of the version's replies exceed the limit, even with the baseline at its upper bound.
    pub fn beyond(&self, limit: &SlowdownLimit, alpha: f64) -> Rate {
        let [_, baseline] = self.bounds(limit.quantile, alpha);
        let slow = baseline.upper.map_or(0, |upper| self.own.count_above(limit.allowed(upper)).0);
        let count = Count { bad: slow, total: self.own.count() };
        Rate { all: count, measured: count }
    }

    /// A confidence interval for the ratio of the version's quantile to the baseline's.
    pub fn ratio_interval(&self, quantile: f64, alpha: f64) -> Option<(f64, f64)> {
        let [own, baseline] = self.bounds(quantile, alpha);
        let (lower, upper) =
            (own.lower.div_duration_f64(baseline.upper?), own.upper?.div_duration_f64(baseline.lower));
        (lower.is_finite() && upper.is_finite()).then_some((lower, upper))
    }
}

impl Bounds {
    /// Whether this lower bound exceeds what `limit` allows over the upper bound of `other`.
    pub fn is_beyond(self, limit: &SlowdownLimit, other: Self) -> bool {
        other.upper.is_some_and(|upper| self.lower > limit.allowed(upper))
    }
}
