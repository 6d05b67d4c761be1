//! Follows one source of expected splits, and decides which traffic each test of it gets.

use std::time::Duration;

use super::counts::SampleCounts;
use super::criteria::{Confidence, SplitCriteria};
use super::overshoot::OvershootTest;
use super::sequential_test::{Change, Outcome, SequentialTest, Traffic};
use super::source::SplitSource;
use crate::model::split::Split;
use crate::model::time::Moment;
use crate::model::workload_state::WorkloadState;

/// When traffic converged on a route's weights.
#[derive(Clone, Copy, Debug)]
pub struct Arrival {
    pub since: Moment,
    /// Whether a wrong split fails. Otherwise traffic may still be converging.
    pub is_binding: bool,
}

impl Arrival {
    pub const AWAITED: Self = Self { since: Moment::MAX, is_binding: false };
    /// The arrival for a source that has no weights to wait for.
    const AT_ONCE: Self = Self { since: Moment::ZERO, is_binding: true };
}

#[derive(Clone, Debug)]
pub struct SplitTracker {
    pub source: SplitSource,
    confidence: Confidence,
    /// No test uses traffic from before this.
    not_before: Moment,
    arrival: Arrival,
    /// Before this time, a wrong split restarts the test instead of failing.
    settle_deadline: Option<Moment>,
    /// While settling, a test begins only once these samples look right, because each test spends alpha.
    preview: SampleCounts,
    tests_begun: u32,
    test: Option<SequentialTest>,
    /// A copy of the test that also gets the samples which were still open when sending stopped.
    with_late_samples: Option<SequentialTest>,
    /// Whether the split has been shown to hold, with no restart since.
    pub has_settled: bool,
    /// When traffic last left a split that it had settled on, within `--settle`.
    pub relapsed_at: Option<Moment>,
    pub has_failed: bool,
    /// The test for overshoots. It runs only with `--fail-fast`, from the start of the command.
    pub overshoot: Option<OvershootTest>,
}

impl SplitTracker {
    /// An `--expect` split applies only from [`Self::judge_from`] on. The ready pods' split applies during a
    /// command too.
    pub fn new(source: SplitSource, confidence: Confidence, start: Moment) -> Self {
        Self {
            not_before: if source.typed().is_some() { Moment::MAX } else { start },
            arrival: Arrival::AT_ONCE,
            source,
            confidence,
            settle_deadline: None,
            preview: SampleCounts::default(),
            tests_begun: 0,
            test: None,
            with_late_samples: None,
            has_settled: false,
            relapsed_at: None,
            has_failed: false,
            overshoot: None,
        }
    }

    /// Restarts the test. Earlier traffic cannot give a pass, as it may not show the command's effect.
    pub fn judge_from(&mut self, now: Moment, settle: Duration) {
        match self.source {
            _ if self.test.as_ref().is_some_and(|test| test.outcome.is_wrong()) => {}
            SplitSource::Typed(_) => {
                self.settle_deadline = (!settle.is_zero()).then_some(now + settle);
                self.start_over(now);
            }
            SplitSource::ReadyPods { grace, .. } => self.start_over(now + grace),
            SplitSource::Weights { .. } => self.start_over(now),
        }
    }

    /// Extends the settle deadline when a controller begins another step.
    pub fn put_off_deadline(&mut self, deadline: Moment) {
        self.settle_deadline = self.settle_deadline.map(|earlier| earlier.max(deadline));
    }

    /// `before` gives the traffic up to now. Only `--expect` says where a rollout should end, so other
    /// sources get no test.
    pub fn watch_for_overshoot(&mut self, before: impl FnOnce(&Split) -> SampleCounts, now: Moment) {
        self.overshoot = self.source.typed().map(|split| {
            OvershootTest::new(SplitCriteria::new(split.clone(), self.confidence), &before(split), now)
        });
    }

    /// Sets when traffic converged. Only a route's weights wait for that.
    pub fn note_arrival(&mut self, arrival: Arrival) {
        if self.source.is_weights() {
            self.arrival = arrival;
        }
    }

    pub fn observe(&mut self, traffic: &Traffic<'_>, workload_state: &WorkloadState, now: Moment) {
        self.overshoot.iter_mut().for_each(|test| test.observe(traffic));
        if self.has_failed {
            // Keep counting samples after a failure, so that the report's shares are more exact.
            return self.test.iter_mut().for_each(|test| test.observe(traffic));
        }
        let Some(expectation) = self.source.expectation(workload_state) else { return self.discard_test() };
        let since = expectation.since.max(self.not_before).max(self.arrival.since);
        if self.test.as_ref().is_some_and(|test| test.since < since) {
            self.discard_test();
        }
        if self.test.is_none() && now >= since {
            self.begin_test(expectation.split, since, traffic, now);
        }
        let Some(test) = &mut self.test else { return };
        test.observe(traffic);
        self.has_settled |= test.outcome == Outcome::Holds;
        if self.is_still_settling() {
            self.relapsed_at = self.has_settled.then_some(now).or(self.relapsed_at);
            self.start_over(now);
        } else if let Some(at) = self.test.as_ref().and_then(|test| test.outcome.wrong_at()) {
            self.has_failed = at <= expectation.confirmed_until && self.arrival.is_binding;
        }
    }

    /// Observes the traffic that was in flight when sending stopped. It can overturn a pass by showing that
    /// the split is wrong or has changed, but not through random fluctuation.
    pub fn observe_late(&mut self, traffic: &Traffic<'_>, workload_state: &WorkloadState) {
        let Some(test) = self.test.as_ref().filter(|_| !self.has_failed) else { return };
        let late = self.with_late_samples.get_or_insert_with(|| test.clone());
        late.observe(traffic);
        if late.outcome.is_wrong() || late.outcome == Outcome::Changed(Change::BeyondChance) {
            let wrong_at = late.outcome.wrong_at();
            self.test = Some(late.clone());
            let confirmed_until =
                self.source.expectation(workload_state).map(|expected| expected.confirmed_until);
            self.has_failed = wrong_at.zip(confirmed_until).is_some_and(|(at, until)| at <= until)
                && self.arrival.is_binding
                && !self.is_still_settling();
        }
    }

    /// The current test or, after a failure, the test that failed.
    pub fn test(&self) -> Option<&SequentialTest> {
        self.test.as_ref()
    }

    pub fn holds(&self) -> bool {
        self.test.as_ref().is_some_and(|test| test.outcome == Outcome::Holds)
    }

    pub fn is_typed(&self) -> bool {
        self.source.typed().is_some()
    }

    fn begin_test(&mut self, split: Split, mut since: Moment, traffic: &Traffic<'_>, now: Moment) {
        let mut criteria = SplitCriteria::new(split, self.confidence);
        if let Some(deadline) = self.settle_deadline {
            if !self.looks_right(&criteria, traffic) && now < deadline {
                return;
            }
            since = now;
        }
        if self.settle_deadline.is_some() || !self.is_typed() {
            self.tests_begun += 1;
            criteria = criteria.for_attempt(self.tests_begun);
        }
        self.test = Some(SequentialTest::new(criteria, since));
    }

    fn looks_right(&mut self, criteria: &SplitCriteria, traffic: &Traffic<'_>) -> bool {
        if traffic.labels.iter().any(|(label, _)| criteria.split.forbids(label)) {
            self.preview = SampleCounts::default();
            return false;
        }
        traffic.samples.iter().for_each(|sample| self.preview.add(sample, Some(&criteria.split)));
        self.preview.replies >= criteria.preview_replies()
            && criteria.looks_met_by(&std::mem::take(&mut self.preview))
    }

    /// Whether the test's evidence against the split may come from the rollout still being under way.
    fn is_still_settling(&self) -> bool {
        let (Some(deadline), Some(test)) = (self.settle_deadline, &self.test) else { return false };
        let may_hold_the_shift = !self.has_settled && test.since < deadline;
        match &test.outcome {
            Outcome::Open | Outcome::Holds | Outcome::Changed(Change::Suspected) => false,
            Outcome::Changed(Change::BeyondChance) => may_hold_the_shift,
            Outcome::Stray(_, sent) => *sent < deadline,
            Outcome::Outside(excursion) => may_hold_the_shift || excursion.span.last < deadline,
        }
    }

    fn start_over(&mut self, not_before: Moment) {
        (self.not_before, self.has_settled) = (not_before, false);
        self.discard_test();
    }

    fn discard_test(&mut self) {
        let is_unused = self.test.take().is_some_and(|test| !test.could_have_erred);
        self.tests_begun = self.tests_begun.saturating_sub(u32::from(is_unused));
    }
}
