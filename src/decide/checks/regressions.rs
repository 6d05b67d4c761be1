//! Warns of a version that is shown to be much slower or less reliable than another, where no limit is set.

use std::time::Duration;

use super::slowdown::Observed;
use crate::decide::evidence::Evidence;
use crate::decide::finding::{Finding, Severity};
use crate::decide::limits::comparison::Comparison;
use crate::decide::limits::count::Count;
use crate::decide::limits::rate::Rate;
use crate::model::label::Name;
use crate::model::plan::SlowdownLimit;
use crate::model::wording::{duration, percent};

/// "Much slower" is 50% slower, plus a margin for timer jitter.
const MUCH_SLOWER: (f64, Duration) = (0.5, Duration::from_millis(1));
/// The threshold for after a release against before it. It is wider, because noise differs between the two
/// periods.
const MUCH_SLOWER_THAN_BEFORE: (f64, Duration) = (1.0, Duration::from_millis(10));
const QUANTILES: [(&str, f64); 2] = [("p50", 0.5), ("p90", 0.9)];

#[derive(Debug, thiserror::Error)]
enum Reason {
    #[error("{0}; --baseline {baseline} --max-slowdown {quantile}=25% would judge that", baseline = .0.labels[1], quantile = .0.quantile)]
    Slower(Observed),
    #[error("{0}; --max-slowdown {quantile}=25% would judge that", quantile = .0.quantile)]
    SlowerThanBaseline(Observed),
    #[error(
        "replies take {} at the median since the release, and took {} before it; --max-latency would judge that",
        duration(*.0), duration(*.1)
    )]
    SlowerThanBefore(Duration, Duration),
    #[error("{label} fails more often than {other} ({} of its requests against {}); --max-error-rate would judge that",
        percent(own.share()), percent(others.share())
    )]
    LessReliable { label: Name, own: Count, other: Name, others: Count },
}

pub fn check(evidence: &Evidence<'_>) -> Vec<Finding> {
    let alpha = evidence.criteria.alpha()
        / (evidence.phases.clusters * evidence.tally.labels_seen().len()).max(1) as f64;
    let mut reasons = Vec::new();
    if evidence.criteria.slowdown_limits.is_empty() {
        reasons.extend(slower(evidence, alpha));
    }
    if reasons.is_empty() && evidence.criteria.latency_limits.is_empty() {
        reasons.extend(slower_than_before(evidence, alpha));
    }
    // Where no error is tolerated, these errors fail the step already.
    let is_tolerated = |budget| budget > 0 || !evidence.criteria.allowed_errors.is_empty();
    if evidence.criteria.max_error_rate.is_none()
        && evidence.criteria.error_budget().is_some_and(is_tolerated)
    {
        reasons.extend(less_reliable(evidence, alpha));
    }
    reasons.into_iter().map(|reason| Severity::Warning.because(reason)).collect()
}

fn slower(Evidence { phases, .. }: &Evidence<'_>, alpha: f64) -> Vec<Reason> {
    let Some(reference) = &phases.whole_comparisons.reference else { return Vec::new() };
    let (relative, allowance) = MUCH_SLOWER;
    let limits = QUANTILES.map(|(name, quantile)| SlowdownLimit {
        name: name.to_owned(),
        quantile,
        relative,
        allowance,
    });
    let slower = phases.whole_comparisons.by_label.iter().filter_map(|(label, comparison)| {
        limits.iter().find_map(|limit| {
            let [own, other] = comparison.bounds(limit.quantile, alpha);
            let mut observed = Observed::of(comparison, [label, reference], limit)?;
            // Report the reverse only with no baseline. A version that is faster than its baseline needs no
            // warning.
            if phases.baseline.is_none() && other.is_beyond(limit, own) {
                observed.labels.reverse();
                observed.latencies.reverse();
                observed.replies.reverse();
            } else if !own.is_beyond(limit, other) {
                return None;
            }
            Some(if phases.baseline.is_some() {
                Reason::SlowerThanBaseline(observed)
            } else {
                Reason::Slower(observed)
            })
        })
    });
    slower.collect()
}

/// Compares latency with the traffic before the release, because in a cutover the versions never serve
/// together.
fn slower_than_before(Evidence { phases, period, .. }: &Evidence<'_>, alpha: f64) -> Option<Reason> {
    let mut comparison = Comparison::default();
    phases.before.labels.values().for_each(|before| comparison.baseline.add(&before.service_times));
    let is_released =
        |label: &Name| period.command_started.is_some() || !phases.before.labels.contains_key(label);
    let released = phases.settled.measured.labels.iter().filter(|(label, _)| is_released(label));
    released.for_each(|(_, own)| comparison.own.add(&own.service_times));
    let (relative, allowance) = MUCH_SLOWER_THAN_BEFORE;
    let limit = SlowdownLimit { name: String::new(), quantile: 0.5, relative, allowance };
    // Use the plain median from before the command, which may have too few replies for a confidence bound.
    let (since, before) = comparison.quantiles(limit.quantile)?;
    let [own, _] = comparison.bounds(limit.quantile, alpha);
    (own.lower > limit.allowed(before)).then_some(Reason::SlowerThanBefore(since, before))
}

fn less_reliable(Evidence { tally, phases, .. }: &Evidence<'_>, alpha: f64) -> Vec<Reason> {
    if tally.errors.by_label.is_empty() {
        return Vec::new();
    }
    let rates = tally.labels_seen().into_iter().filter_map(|label| {
        let Rate { all, measured } = Rate::of_errors(tally, &phases.whole, Some(label), &[]);
        Some((label, all, measured.observations().interval(alpha / 2.0)?))
    });
    let rates: Vec<_> = rates.collect();
    let Some(&(best, others, (_, most))) = rates.iter().min_by(|a, b| a.2.1.total_cmp(&b.2.1)) else {
        return Vec::new();
    };
    let worse = rates.iter().filter(|(_, _, (least, _))| *least > most);
    worse
        .map(|&(label, own, _)| Reason::LessReliable {
            label: label.clone(),
            own,
            other: best.clone(),
            others,
        })
        .collect()
}
