//! A cluster does not pass if it is down or silent at the end, whichever errors are tolerated, or if it was
//! down for longer than `--max-outage`.

use std::time::Duration;

use super::coverage::LEAST_GOOD_REPLIES;
use super::errors::{self, ErrorSummary};
use crate::decide::durations::LONGEST_SILENCE;
use crate::decide::evidence::Evidence;
use crate::decide::finding::{Finding, Severity};
use crate::model::wording::{count, duration};

/// How long a cluster whose errors are tolerated may be down before it fails.
const WAIT_FOR_RECOVERY: Duration = Duration::from_secs(10);

#[derive(Debug, thiserror::Error)]
enum Reason {
    #[error("no good reply at all: {0}")]
    NeverUp(ErrorSummary),
    #[error("the cluster is down, with no good reply for {}: {}", duration(*.0), .1)]
    Down(Duration, ErrorSummary),
    #[error("the last {} requests failed, and no good reply has followed", count(*.0))]
    MayBeDown(u64),
    #[error(
        "the cluster was down, and has given only {0} of the {LEAST_GOOD_REPLIES} good replies that must follow"
    )]
    Recovering(u64),
    #[error("no good reply for {}", duration(*.0))]
    Silent(Duration),
    #[error("no good reply for {} (--max-outage is {}): {}", duration(*.0), duration(*.1), .2)]
    LongOutage(Duration, Duration, ErrorSummary),
    #[error("every request hung for {} (--max-outage is {})", duration(*.0), duration(*.1))]
    LongStall(Duration, Duration),
}

pub fn check(evidence: &Evidence<'_>) -> Vec<Finding> {
    let Evidence { tally, timeline, period, now, .. } = *evidence;
    if tally.requests() == 0 || !errors::are_tolerated(evidence) {
        return Vec::new();
    }
    let outage = timeline.outages.longest.map(|outage| outage.length());
    if let Some((outage, limit)) =
        outage.zip(evidence.criteria.max_outage).filter(|(outage, limit)| outage > limit)
    {
        return vec![Severity::Failed.because(Reason::LongOutage(outage, limit, ErrorSummary::of(evidence)))];
    }
    if let Some(limit) = evidence.criteria.max_outage.filter(|&limit| tally.longest_stall() > limit) {
        return vec![Severity::Failed.because(Reason::LongStall(tally.longest_stall(), limit))];
    }
    let (silence, failures) = (now.since(timeline.outages.last_good), timeline.outages.latest_failures);
    let is_down = timeline.outages.is_down();
    let is_overdue = silence >= WAIT_FOR_RECOVERY;
    // Until the step could have ended, the cluster still has time to come back.
    let is_at_the_end = period.has_lasted(now) && period.settle_deadline().is_some_and(|end| now >= end);
    let failure = if is_overdue && is_at_the_end { Severity::Failed } else { Severity::Failing };
    if tally.replies() == 0 {
        vec![failure.because(Reason::NeverUp(ErrorSummary::of(evidence)))]
    } else if is_down {
        let down = is_overdue.then(|| failure.because(Reason::Down(silence, ErrorSummary::of(evidence))));
        down.into_iter().chain([Severity::Pending.because(Reason::MayBeDown(failures))]).collect()
    } else if let Some(replies) = timeline.outages.replies_since_down.filter(|&n| n < LEAST_GOOD_REPLIES) {
        vec![Severity::Pending.because(Reason::Recovering(replies))]
    } else if silence > LONGEST_SILENCE && silence > LONGEST_SILENCE + usual_silence(evidence) {
        vec![Severity::Pending.because(Reason::Silent(silence))]
    } else {
        Vec::new()
    }
}

fn usual_silence(Evidence { target, tally, .. }: &Evidence<'_>) -> Duration {
    target.load.at_its_slowest().rate.map_or(Duration::ZERO, |rate| Duration::from_secs_f64(2.0 / rate))
        + tally.usual_latency()
}
