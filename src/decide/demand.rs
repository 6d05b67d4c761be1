//! Whether a cluster's verdict still needs samples at the full rate. Each costs a new connection.

use std::time::Duration;

use super::evidence::Evidence;
use super::shares::tracker::SplitTracker;

/// Sample fully for this long before a step ends: a late change in the split shows only in the last samples.
const LAST_STRETCH: Duration = Duration::from_secs(5);
/// Sample fully for this long after settling: old pods may briefly refuse new connections even then.
const AFTER_A_ROLLOUT: Duration = Duration::from_secs(10);

pub fn needs_samples(evidence: &Evidence<'_>) -> bool {
    let Evidence { criteria, splits, workload_state, period, now, .. } = *evidence;
    let is_undecided = |tracker: &SplitTracker| match tracker.test() {
        _ if tracker.source.is_silent(workload_state) => false,
        None => true,
        Some(test) if !tracker.holds() || test.has_unusual_end() => true,
        // Only one-reply samples need the full rate. With larger samples, fewer connections lose no evidence.
        Some(test) => {
            let is_thin = test.latest_sample.is_some_and(|(_, replies)| replies == 1);
            is_thin && !test.criteria.split.is_exact() && period.has_lasted(now + LAST_STRETCH)
        }
    };
    let may_be_draining =
        period.has_rollout() && period.settled_at.is_none_or(|at| now < at + AFTER_A_ROLLOUT);
    // Limits pool all samples, so they need a constant rate: a slow period sampled at a lower one would be
    // underweighted.
    criteria.limits() > 0 || may_be_draining || splits.iter().any(is_undecided)
}
