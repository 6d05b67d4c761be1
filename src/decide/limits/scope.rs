//! Which versions a limit applies to, and at what confidence and how soon it may be decided.

use std::time::Duration;

use super::measured::Measured;
use super::rate::Rate;
use crate::decide::durations::{LEAST_WATCH, LONGEST_SILENCE};
use crate::decide::evidence::Evidence;
use crate::decide::finding::{Finding, Severity};
use crate::model::label::Name;
use crate::model::wording::duration;
use crate::sampling::batch::Measurement;
use crate::sampling::pool;

/// A round robin over slow and fast pods gives skewed results until it has gone round a few times.
pub const LEAST_MEASUREMENTS: u64 = 240;
const LEAST_MEASUREMENTS_PER_POD: u64 = 4;

/// Each subject of a limit is tested in the settled traffic, and in the rollout or the whole step.
const TESTS_PER_SUBJECT: usize = 2;

#[derive(Debug, thiserror::Error)]
#[error("a limit on latency or on the error rate is shown on no less than {} of traffic", duration(*.0))]
struct TooBrief(Duration);

#[derive(Debug, thiserror::Error)]
#[error("the last {} of traffic break {}, though the traffic before them makes up for it so far", duration(*.1), .0)]
struct BrokenLately(String, Duration);

pub struct Scope<'a> {
    /// The versions that the step ends with.
    pub labels: Vec<&'a Name>,
    pub pass_alpha: f64,
    /// The alpha for a false failure in one test of one limit.
    pub fail_alpha: f64,
    /// The severity of a broken limit. It is not final while versions change, as the bad one may leave.
    pub failure: Severity,

    least_measurements: u64,
    time_left: Duration,
}

impl<'a> Scope<'a> {
    pub fn of(evidence: &Evidence<'a>) -> Self {
        let Evidence { target, criteria, tally, phases, splits, period, now, .. } = *evidence;
        let (seen, split) = (tally.labels_seen(), evidence.shown_split());
        let tests = phases.clusters * criteria.limits() * (seen.len() + 1) * TESTS_PER_SUBJECT;
        let stays = |label: &&Name| match &split {
            Some(split) if split.forbids(label) => false,
            Some(split) if split.labels().any(|named| named == *label) => true,
            _ => !period.has_rollout() || !evidence.has_left(label),
        };
        let is_certain = !period.has_rollout()
            || period.has_lasted(now)
            || (!splits.is_empty() && period.settled_at.is_some());
        // Without a split, only silence shows that a version has left, and that takes time.
        let is_too_soon = period.has_rollout()
            && split.is_none()
            && period.settled_at.is_some_and(|at| now < at + LONGEST_SILENCE * 2);
        let failure = match (is_too_soon, is_certain) {
            (true, _) => Severity::Pending,
            (false, true) => Severity::Failed,
            (false, false) => Severity::Failing,
        };
        let measured = &phases.settled.measured;
        let seconds = measured.length(None).as_secs_f64();
        let rate = pool::evidence_rate(&target.load).min(measured.count as f64 / seconds);
        let capacity = rate * phases.time_allowed.as_secs_f64();
        let least = LEAST_MEASUREMENTS.max(tally.pods.len() as u64 * LEAST_MEASUREMENTS_PER_POD);
        Self {
            labels: seen.into_iter().filter(stays).collect(),
            // The last replies can overturn a pass by breaking a limit, but not through random fluctuation.
            pass_alpha: if period.has_stopped_on_a_pass { 1.0 } else { criteria.alpha() },
            fail_alpha: criteria.fail_alpha() / tests.max(1) as f64,
            failure,
            least_measurements: least.min((capacity / 4.0) as u64),
            time_left: period.earliest_end.since(now),
        }
    }

    /// Whether a rate measured over `length` would be shown above the limit even if all the step's remaining
    /// requests were good. If not, it may be a bad period that averages out.
    pub fn stays_above(&self, rate: Rate, length: Duration, limit: f64) -> bool {
        let times = if self.time_left.is_zero() { 0.0 } else { self.time_left.div_duration_f64(length) };
        rate.diluted(times).shows_above(limit, self.fail_alpha)
    }

    pub fn has_time_left(&self) -> bool {
        !self.time_left.is_zero()
    }

    /// Whether there are enough measurements to decide anything.
    pub fn can_judge(&self, measured: &Measured) -> bool {
        self.missing(measured) == 0
    }

    pub fn missing(&self, measured: &Measured) -> u64 {
        self.least_measurements.saturating_sub(measured.count)
    }

    /// Each version that limits apply to, and `None` for the cluster as a whole.
    pub fn subjects(&self) -> impl Iterator<Item = Option<&Name>> {
        self.labels.iter().copied().map(Some).chain([None])
    }

    pub fn has(&self, label: &str) -> bool {
        self.labels.iter().any(|own| ***own == *label)
    }
}

/// Delays a pass while the latest traffic by itself breaks the limit, so that earlier good traffic cannot
/// hide that.
pub fn broken_lately(
    evidence: &Evidence<'_>,
    limit: String,
    is_broken_by: impl Fn(&[Measurement]) -> bool,
) -> Option<Finding> {
    let Evidence { phases, period, now, .. } = *evidence;
    if period.has_stopped_on_a_pass || !period.has_lasted(now) {
        return None;
    }
    let broken =
        [LEAST_WATCH / 4, LEAST_WATCH].into_iter().find(|&time| is_broken_by(phases.latest(time)))?;
    Some(Severity::Pending.because(BrokenLately(limit, broken)))
}

/// Delays the pass of a latency or error rate limit until settled traffic has been watched for long enough.
pub fn too_brief(Evidence { phases, .. }: &Evidence<'_>) -> Option<Finding> {
    let least = LEAST_WATCH.min(phases.time_allowed / 4);
    let sent = || phases.settled.tally.labels.values().map(|totals| totals.sent);
    let watched = sent().map(|sent| sent.last).max()?.since(sent().map(|sent| sent.first).min()?);
    (watched < least).then(|| Severity::Pending.because(TooBrief(least)))
}
