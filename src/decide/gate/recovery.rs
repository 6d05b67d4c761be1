//! One cluster during a rollback. It has recovered once it would pass a step that expects its original split.
//!
//! Errors continue until the rollback takes effect, so a failure within `--settle` only starts a new attempt.

use std::rc::Rc;
use std::time::Duration;

use super::events::StepClock;
use super::origin::Origin;
use super::target_run::TargetRun;
use crate::decide::durations::UNSEEN_RELEASE;
use crate::decide::evidence::{Evidence, Period, Targets};
use crate::decide::finding::{Finding, Severity};
use crate::decide::shares::criteria::Confidence;
use crate::decide::shares::source::SplitSource;
use crate::decide::shares::tracker::SplitTracker;
use crate::decide::summary;
use crate::decide::target_state::TargetState;
use crate::model::failure::KindCounts;
use crate::model::plan::{Criteria, Step, TargetId};
use crate::model::time::Moment;
use crate::model::verdict::Verdict;
use crate::model::workload_state::WorkloadState;
use crate::report::{self, Event};
use crate::sampling::batch::Batch;
use crate::sampling::demand::Demand;
use crate::sampling::tally::Tally;
use crate::sampling::timeline::Timeline;

/// An attempt must last this many mean gaps between earlier errors, or rare errors would seem to have
/// stopped.
const CLEAN_GAPS: f64 = 10.0;

pub struct Recovery {
    terms: Terms,
    /// The totals of the whole rollback, over all attempts.
    tally: Tally,
    timeline: Timeline,
    attempt: TargetRun,
    /// Why the attempt before this one failed.
    earlier_failure: Vec<Finding>,
    /// Since when the attempt has needed no more probing.
    done_at: Option<Moment>,
    /// When the time to recover runs out. It counts from the end of the rollback command.
    deadline: Option<Moment>,
    /// The attempt cannot end before this.
    clean_until: Moment,
}

/// The conditions that every attempt must meet.
struct Terms {
    id: TargetId,
    step: Rc<Step>,
    origin: Origin,
    clock: StepClock,
    /// The failed step's start, its errors, and its number of error bursts.
    failed_step: (Moment, KindCounts, usize),
    /// Whether the end of the bad release will show in a version or a revision.
    is_undoing_seen: bool,
    /// Whether the bad release answered as a version of its own.
    had_a_foreign_version: bool,
    was_idle: bool,
}

impl Terms {
    /// The earliest end of an attempt that begins `now`, at most `--settle` away. `errors` and `bursts` are
    /// the rollback's so far.
    fn clean_until(&self, errors: &KindCounts, bursts: usize, now: Moment) -> Moment {
        let (since, mut all, earlier_bursts) = self.failed_step;
        all.add(errors);
        let after_gaps = |count: f64| now.since(since).mul_f64(CLEAN_GAPS / count);
        let clean = match all.total_without(&self.step.criteria.allowed_errors) {
            0 => Duration::ZERO,
            count if self.is_undoing_seen => after_gaps(count as f64),
            // Only an absence of errors shows recovery here. Count bursts, since a crash gives its errors all
            // at once, and subtract one because a burst may span the rollback's start.
            _ => {
                let least = if self.step.is_duration_typed { Duration::ZERO } else { UNSEEN_RELEASE };
                after_gaps((earlier_bursts + bursts.saturating_sub(1)).max(1) as f64).max(least)
            }
        };
        now + clean.min(self.step.settle)
    }

    fn attempt(&self, targets: &Targets, now: Moment) -> TargetRun {
        let target = &targets[&self.id];
        let sources = SplitSource::all(&target.spec, self.origin.split.as_ref());
        let confidence = Confidence::new(&self.step.criteria, sources.len() * targets.len());
        let splits = sources.into_iter().map(|source| SplitTracker::new(source, confidence, now)).collect();
        let mut attempt =
            TargetRun::new(target, targets.len(), self.step.clone(), splits, self.clock.epoch, now);
        // A workload that was idle in the step is fully judged only if the rollback changes it.
        attempt.state.is_idle &= self.was_idle;
        // A rollback may well return a canary to a weight of 0.
        attempt.state.shifts.may_skip_the_workload = true;
        (attempt.state.period.command_started, attempt.starts_over) = (Some(now), true);
        attempt
    }
}

impl Recovery {
    /// `step` gives the limits and the times.
    pub fn new(step: &Step, origin: Origin, failed: &TargetRun, targets: &Targets, clock: StepClock) -> Self {
        // Drop the slowdown limits: a rollback leaves no second version to compare with.
        let criteria = Criteria {
            tolerance: origin.tolerance,
            requires_rollout: false,
            slowdown_limits: Vec::new(),
            ..step.criteria.clone()
        };
        let TargetState { id, period, tally, timeline, .. } = &failed.state;
        let failed_step =
            (period.command_started.unwrap_or(period.start), tally.errors.by_kind, timeline.bursts.len());
        let evidence = failed.evidence(targets, clock.start);
        let had_a_foreign_version = origin.last_foreign_reply(&evidence).is_some();
        let terms = Terms {
            id: id.clone(),
            step: Rc::new(Step { criteria, ..step.clone() }),
            origin,
            clock,
            failed_step,
            is_undoing_seen: had_a_foreign_version || evidence.has_new_revision(),
            had_a_foreign_version,
            was_idle: failed.state.is_idle,
        };
        Self {
            tally: Tally::default(),
            timeline: Timeline::new(clock.start),
            attempt: terms.attempt(targets, clock.start),
            clean_until: terms.clean_until(&KindCounts::default(), 0, clock.start),
            terms,
            earlier_failure: Vec::new(),
            done_at: None,
            deadline: None,
        }
    }

    /// Starts the time to recover, which lasts `settle`.
    pub fn command_ended(&mut self, settle: Duration, now: Moment) {
        self.deadline = Some(now + settle);
        self.attempt.judge_within(settle, now);
    }

    pub fn on_batch(&mut self, batch: &Batch, workload_state: &WorkloadState, now: Moment) {
        self.tally.record(batch);
        self.timeline.record(batch);
        self.attempt.on_batch(batch, workload_state, now);
    }

    /// Returns whether the cluster needs no more probing.
    pub fn advance(&mut self, targets: &Targets, now: Moment) -> bool {
        let is_done = self.attempt.advance(targets, now);
        if self.attempt.has_failed() {
            let has_time = self.deadline.is_none_or(|deadline| now < deadline);
            if has_time {
                self.begin_again(targets, now);
            }
            return !has_time;
        }
        self.done_at = self.done_at.or(Some(now)).filter(|_| is_done && now >= self.clean_until);
        // A request that is still in flight may yet fail.
        self.done_at.is_some_and(|at| self.attempt.complete_until >= at)
    }

    pub fn demand(&self) -> Demand {
        self.attempt.demand
    }

    pub fn stop(&mut self, now: Moment) {
        self.attempt.stop(now);
    }

    /// When traffic recovered: the last sign of the failure or, if traffic showed none, the rollout's end.
    pub fn recovered_at(&self, targets: &Targets, now: Moment) -> Moment {
        let (evidence, period) = (self.evidence(targets, now), self.attempt.state.period);
        let mix = self
            .attempt
            .state
            .splits
            .iter()
            .filter(|tracker| tracker.is_typed())
            .filter_map(SplitTracker::test);
        let signs = [
            Some(period.start).filter(|_| !self.earlier_failure.is_empty()),
            self.terms.origin.last_foreign_reply(&evidence),
            // The bad version may have given its last reply before the rollback began.
            Some(self.terms.clock.start).filter(|_| self.terms.had_a_foreign_version),
            mix.filter(|test| !test.criteria.split.is_exact()).map(|test| test.since).max(),
            // Latency and error rate are judged only on settled traffic.
            period.settled_at.filter(|_| self.terms.step.criteria.limits() > 0),
        ];
        signs.into_iter().flatten().max().or(period.settled_at).unwrap_or(now)
    }

    /// The counts cover the whole rollback, but the verdict is the latest attempt's.
    pub fn summary(&self, targets: &Targets, now: Moment) -> report::Cluster {
        let mut evaluation = self.attempt.evaluate(&self.attempt.evidence(targets, now));
        // Warnings are advice on testing a deploy, which does not apply to a rollback.
        evaluation.findings.retain(|finding| finding.severity != Severity::Warning);
        let has_only_begun = self.attempt.state.tally.requests() == 0;
        if has_only_begun && evaluation.verdict() != Verdict::Pass {
            evaluation.findings.extend(self.earlier_failure.iter().cloned());
        }
        summary::of(&self.evidence(targets, now), &evaluation)
    }

    pub fn events(&self, targets: &Targets, now: Moment) -> Vec<Event> {
        self.terms.clock.events_of(&self.evidence(targets, now), &self.attempt.stretches)
    }

    fn begin_again(&mut self, targets: &Targets, now: Moment) {
        self.earlier_failure = self.attempt.evaluate(&self.attempt.evidence(targets, now)).findings;
        self.earlier_failure.retain(|finding| finding.severity.is_final());
        (self.attempt, self.done_at) = (self.terms.attempt(targets, now), None);
        self.clean_until =
            self.terms.clean_until(&self.tally.errors.by_kind, self.timeline.bursts.len(), now);
        if let Some(deadline) = self.deadline {
            self.attempt.judge_within(deadline.since(now), now);
        }
    }

    fn evidence<'e>(&'e self, targets: &'e Targets, now: Moment) -> Evidence<'e> {
        let attempt = self.attempt.evidence(targets, now);
        let period = Period { start: self.terms.clock.start, ..attempt.period };
        Evidence { tally: &self.tally, timeline: &self.timeline, period, ..attempt }
    }
}
