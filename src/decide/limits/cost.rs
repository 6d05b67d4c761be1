//! Estimates how long each limit takes to show, for a release that is well within it.

use std::fmt;

use statrs::distribution::{Continuous, ContinuousCDF, Normal};

use super::scope::LEAST_MEASUREMENTS;
use crate::decide::durations::LEAST_WATCH;
use crate::model::plan::{Load, SlowdownLimit, Step};
use crate::model::split::Split;
use crate::model::wording::{count, millis, round_percent};
use crate::sampling::pool;
use crate::stats;

/// The assumed standard deviation of log latency. It gives a p99 of 2.5 times the median.
const SPREAD: f64 = 0.4;
/// The extra evidence (in nats) that a quantile's bound needs for sequential testing with several stakes.
const COST_OF_MIXING: f64 = 3.0;
/// The share assumed for the compared version when no split is expected.
pub const ASSUMED_SHARE: f64 = 0.1;

pub struct Estimate {
    /// The limit as a flag, such as `--max-error-rate 0.5%`.
    limit: String,
    /// The share of the rarest version.
    share: f64,
    assumption: &'static str,
    requests: f64,
    pub seconds: f64,
    /// Whether a pass really needs this long. Otherwise the estimate is a worst case.
    pub is_binding: bool,
}

///
/// `--max-error-rate 0.5% takes about 2m14s (13,400 requests) for a version with 10% of the traffic and
/// no errors`
impl fmt::Display for Estimate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { limit, share, assumption, .. } = self;
        let (time, requests) = (millis(self.seconds.ceil() * 1e3), count(self.requests as u64));
        write!(
            f,
            "{limit} takes about {time} ({requests} requests) for a version with {} of the traffic and {assumption}",
            round_percent(*share)
        )
    }
}

/// `splits` are those that the step expects.
pub fn estimates(step: &Step, splits: &[&Split], load: &Load) -> Vec<Estimate> {
    let (criteria, alpha, rate) = (&step.criteria, step.criteria.alpha(), pool::evidence_rate(load));
    let shares = splits.iter().flat_map(|split| split.served().map(|(_, share)| share));
    let is_compared = criteria.baseline.is_some() || !criteria.slowdown_limits.is_empty();
    let share = shares.reduce(f64::min).unwrap_or(if is_compared { ASSUMED_SHARE } else { 1.0 });
    let estimate = |limit: String, assumption, measurements: f64, is_binding| {
        let seconds = measurements.max(LEAST_MEASUREMENTS as f64) / rate;
        Estimate {
            limit,
            share,
            assumption,
            requests: seconds * load.rate.unwrap_or(rate),
            seconds,
            is_binding,
        }
    };
    let of_least_watch = LEAST_WATCH.min((step.duration + step.timeout) / 4).as_secs_f64() * rate;
    let errors = criteria.max_error_rate.map(|limit| {
        let needed = stats::requests_to_bound(limit, alpha) as f64 / share;
        estimate(
            format!("--max-error-rate {}", round_percent(limit)),
            "no errors",
            needed.max(of_least_watch),
            true,
        )
    });
    let latencies = criteria.latency_limits.iter().filter(|limit| limit.quantile < 1.0).map(|limit| {
        let needed = stats::replies_to_bound(limit.quantile, alpha) as f64 / share;
        estimate(format!("--max-latency {limit}"), "no reply beyond it", needed.max(of_least_watch), true)
    });
    // An absolute allowance may help much or not at all, so ignore it and estimate the worst case.
    let slowdowns =
        criteria.slowdown_limits.iter().filter(|limit| limit.relative > 0.0 && share < 1.0).map(|limit| {
            let needed = to_compare(limit, share.min(0.5), alpha);
            estimate(
                format!("--max-slowdown {limit}"),
                "the baseline's latency",
                needed,
                limit.allowance.is_zero(),
            )
        });
    errors.into_iter().chain(latencies).chain(slowdowns).collect()
}

/// The measurements needed until the bounds of two equal log-normal versions together fit within the limit.
fn to_compare(limit: &SlowdownLimit, share: f64, alpha: f64) -> f64 {
    let (normal, quantile) = (Normal::standard(), limit.quantile);
    let standard_error =
        SPREAD * (quantile * (1.0 - quantile)).sqrt() / normal.pdf(normal.inverse_cdf(quantile));
    let reach = standard_error * (2.0 * (COST_OF_MIXING - (alpha / 2.0).ln())).sqrt();
    let width = reach / share.sqrt() + reach / (1.0 - share).sqrt();
    (width / limit.relative.ln_1p())
        .powi(2)
        .max(stats::replies_to_bound(quantile, alpha / 2.0) as f64 / share)
}
