//! A step's traffic, divided into its rollout and the settled traffic that follows.

use std::time::Duration;

use super::comparison::Comparisons;
use super::measured::Measured;
use crate::decide::durations::LEAST_WATCH;
use crate::model::label::Name;
use crate::model::time::Moment;
use crate::sampling::batch::{Batch, Measurement};
use crate::sampling::tally::Tally;

/// Each earlier step with a canary adds up to two comparisons. The latest are kept.
const MOST_EARLIER_COMPARISONS: usize = 32;

#[derive(Clone, Debug, Default)]
pub struct Phase {
    /// Only its replies and errors are filled in.
    pub tally: Tally,
    pub measured: Measured,
}

#[derive(Clone, Debug, Default)]
pub struct Phases {
    /// What the release is compared with: the traffic before the command or, without one, before a second
    /// version.
    pub before: Measured,
    /// What earlier steps measured of each version beside its baseline.
    pub earlier_comparisons: Vec<Comparisons>,
    /// The traffic from the start of the command until traffic has settled.
    pub rollout: Phase,
    pub settled: Phase,
    /// All measurements: before the command, in the rollout, and settled.
    pub whole: Measured,
    pub settled_comparisons: Comparisons,
    pub whole_comparisons: Comparisons,
    pub baseline: Option<Name>,
    /// How many clusters are judged together.
    pub clusters: usize,
    /// How long settled traffic can be collected.
    pub time_allowed: Duration,
    settled_since: Option<Moment>,
    /// The last settled measurements, in the order of sending.
    latest: Vec<Measurement>,
}

impl Phases {
    pub fn new(clusters: usize, time_allowed: Duration) -> Self {
        Self { clusters, time_allowed, ..Self::default() }
    }

    /// Fills in a monitor's window, all of which counts as settled.
    pub fn with_settled<'a>(
        mut self,
        tally: Tally,
        measurements: impl Iterator<Item = &'a Measurement>,
    ) -> Self {
        for measurement in measurements {
            self.settled.measured.record(measurement);
            self.settled_comparisons.record(measurement);
            self.latest.push(measurement.clone());
        }
        self.settled.tally = tally;
        Self {
            whole: self.settled.measured.clone(),
            whole_comparisons: self.settled_comparisons.clone(),
            ..self
        }
    }

    /// Carries over what the previous step observed. A step with no command keeps judging that step's
    /// release.
    pub fn follow(&mut self, earlier: &Self, has_command: bool) {
        self.before = if has_command { earlier.settled.measured.clone() } else { earlier.before.clone() };
        self.earlier_comparisons.clone_from(&earlier.earlier_comparisons);
        let comparisons = [&earlier.settled_comparisons, &earlier.whole_comparisons];
        let with_two_versions = comparisons.into_iter().filter(|own| !own.by_label.is_empty());
        self.earlier_comparisons.extend(with_two_versions.cloned());
        self.earlier_comparisons
            .drain(..self.earlier_comparisons.len().saturating_sub(MOST_EARLIER_COMPARISONS));
    }

    /// The settled measurements of the last `time`, which is at most [`LEAST_WATCH`].
    pub fn latest(&self, time: Duration) -> &[Measurement] {
        let since = self.latest.last().map_or(Moment::ZERO, |last| last.sent - time);
        &self.latest[self.latest.partition_point(|measurement| measurement.sent < since)..]
    }

    /// Sets the baseline. A new baseline restarts the comparisons.
    pub fn compare_with(&mut self, baseline: Option<&Name>) {
        if self.baseline.as_ref() != baseline {
            self.baseline = baseline.cloned();
            self.whole_comparisons = Comparisons::with(self.baseline.clone());
            self.settled_comparisons = self.whole_comparisons.clone();
        }
    }

    /// Sets when traffic settled. If that time changes, the traffic counted as settled so far moves to the
    /// rollout.
    pub fn settle_from(&mut self, since: Option<Moment>) {
        if std::mem::replace(&mut self.settled_since, since) != since {
            let unsettled = std::mem::take(&mut self.settled);
            self.latest.clear();
            self.rollout.tally.add(&unsettled.tally);
            self.rollout.measured.add(&unsettled.measured);
            self.settled_comparisons = Comparisons::with(self.baseline.clone());
        }
    }

    /// `began` is when the rollout began, if it has.
    pub fn record_measurements(&mut self, batch: &Batch, began: Option<Moment>) {
        for measurement in &batch.measurements {
            self.whole.record(measurement);
            self.whole_comparisons.record(measurement);
            if self.is_settled(measurement.sent) {
                self.settled_comparisons.record(measurement);
            }
            self.phase(measurement.sent, began)
                .into_iter()
                .for_each(|phase| phase.measured.record(measurement));
        }
    }

    /// Records all of the batch's requests. This is needed only if there is a limit to judge.
    pub fn record_requests(&mut self, batch: &Batch, began: Option<Moment>) {
        self.latest.drain(..self.latest.len() - self.latest(LEAST_WATCH).len());
        let settled = batch
            .measurements
            .iter()
            .filter(|measurement| self.settled_since.is_some_and(|since| measurement.sent >= since));
        self.latest.extend(settled.cloned());
        for replies in &batch.labels {
            // A request that was sent just before the command but ended after it counts for the rollout too.
            let began = began.filter(|&began| replies.span.last >= began).map(|_| Moment::ZERO);
            self.phase(replies.sent.first, began)
                .into_iter()
                .for_each(|phase| phase.tally.record_replies(replies));
        }
        let waited = Duration::from_micros(batch.timeouts_us.iter().copied().max().unwrap_or(0).into());
        if let Some(phase) = batch.errors.span.and_then(|span| self.phase(span.last - waited, began)) {
            phase.tally.record_errors(batch);
        }
    }

    fn is_settled(&self, sent: Moment) -> bool {
        self.settled_since.is_some_and(|since| sent >= since)
    }

    fn phase(&mut self, sent: Moment, began: Option<Moment>) -> Option<&mut Phase> {
        if self.is_settled(sent) {
            Some(&mut self.settled)
        } else {
            began.filter(|&began| sent >= began).map(|_| &mut self.rollout)
        }
    }
}
