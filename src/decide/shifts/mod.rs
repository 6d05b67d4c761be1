//! Follows a route's weights, and decides when traffic has converged on them. `docs/methods.md` explains the
//! method.
//!
//! Traffic that is still converging is not a wrong split. So the shares are tested only once traffic seems to
//! have changed, and until `--max-convergence` runs out, a failed test only resumes the wait. Unlike the
//! tests of a window, this keeps its state between calls in `serve`.

mod shift;
#[cfg(test)]
mod tests;
mod weighted_revisions;

use std::collections::VecDeque;
use std::time::Duration;

pub use self::shift::Shift;
use self::weighted_revisions::WeightedRevisions;
pub use self::weighted_revisions::weighted_pods;
use super::shares::criteria::{Confidence, SplitCriteria};
use super::shares::sequential_test::{Change, Outcome, SequentialTest, Traffic};
use super::shares::tracker::{Arrival, SplitTracker};
use crate::model::limits;
use crate::model::plan::{Step, TargetSpec};
use crate::model::split::Split;
use crate::model::time::Moment;
use crate::model::verdict::Verdict;
use crate::model::workload_state::WorkloadState;

#[derive(Clone, Debug)]
pub struct Shifts {
    /// The latest shifts, oldest first.
    pub history: VecDeque<Shift>,
    /// Since when the route has had a fault, or a weighted backend has had no ready pod.
    pub faulty_since: Option<Moment>,
    /// How long a wrong split or a rejected route is tolerated when no weight has changed.
    pub patience: Duration,
    /// Whether the route may give the followed workload no traffic, even if it has a new revision.
    pub may_skip_the_workload: bool,
    weighted_revisions: WeightedRevisions,
    grace: Duration,
    max_convergence: Duration,
    confidence: Confidence,
    /// Each backend that gets traffic, with its share. Empty before the first reading.
    weights: Vec<(String, f64)>,
    /// Whether contact with Kubernetes was lost since the weights were last read.
    was_lost: bool,
    /// The split that traffic was last taken to follow.
    followed: Option<Split>,
    /// `None` while the expected split is unknown.
    stretch: Option<Stretch>,
    /// Before this time, traffic may still be converging.
    deadline: Moment,
}

/// An interval in which one split is expected.
#[derive(Clone, Debug)]
struct Stretch {
    split: Split,
    /// When judging of the shares begins. `None` while waiting for traffic to converge.
    since: Option<Moment>,
    /// The test of whether traffic has converged. It gets no more samples once it holds.
    test: Option<SequentialTest>,
    has_held: bool,
}

impl Shifts {
    pub fn new(target: &TargetSpec, step: &Step) -> Self {
        let grace = target.cluster.kubernetes.as_ref().map_or(Duration::ZERO, |kubernetes| kubernetes.grace);
        Self {
            history: VecDeque::new(),
            faulty_since: None,
            patience: grace.max(step.settle),
            may_skip_the_workload: false,
            weighted_revisions: WeightedRevisions::default(),
            grace,
            max_convergence: step.criteria.max_convergence,
            confidence: Confidence::new(&step.criteria, 1),
            weights: Vec::new(),
            was_lost: false,
            followed: None,
            stretch: None,
            deadline: Moment::ZERO,
        }
    }

    /// Takes note of what has changed in the route and its pods.
    pub fn follow(&mut self, workload_state: &WorkloadState, now: Moment) {
        let Some(declared) = &workload_state.weights else { return };
        let is_faulty = declared.fault.is_some() || declared.served().any(|backend| backend.ready.is_empty());
        self.faulty_since = self.faulty_since.or(Some(now)).filter(|_| is_faulty);
        self.was_lost |= workload_state.lost.is_some();
        self.weighted_revisions.record(workload_state, now);

        let split = workload_state.weighted_split();
        let is_same_split = self.stretch.as_ref().map(|stretch| &stretch.split) == split.as_ref();
        let weights: Vec<_> =
            declared.served().map(|backend| (backend.name.clone(), backend.share)).collect();
        let mut is_new_stretch = !is_same_split;
        if !weights.is_empty() && workload_state.is_known() {
            if self.weights.is_empty() {
                self.deadline = now + self.patience;
            } else if weights != self.weights && !(is_same_split && split.is_some()) {
                self.begin_shift(declared.declared_at);
                is_new_stretch = true;
            }
            (self.weights, self.was_lost) = (weights, false);
        }
        if is_new_stretch {
            let tolerance = self.confidence.tolerance;
            self.current().into_iter().for_each(|shift| shift.expect(split.as_ref(), tolerance));
            if self.history.back().is_none_or(|shift| shift.has_arrived) || self.followed.is_none() {
                self.deadline = self.deadline.max(now + self.grace);
                self.followed = split.clone().or(self.followed.take());
            }
            self.stretch = split.map(|split| Stretch { split, since: None, test: None, has_held: false });
        }
    }

    pub fn observe(&mut self, traffic: &Traffic<'_>, workload_state: &WorkloadState, now: Moment) {
        self.follow(workload_state, now);
        let mut shift = self.history.back_mut().filter(|shift| shift.ended_at.is_none());
        if let Some(shift) = &mut shift {
            traffic.samples.iter().for_each(|sample| shift.add(sample));
        }
        let Some(stretch) = self.stretch.as_mut().filter(|stretch| !stretch.has_held) else { return };
        // Pods of an old version may still answer on connections that are already open.
        let deadline = self.deadline.max(workload_state.drained_at());
        match &mut stretch.test {
            None => {
                let looks_followed = shift.as_ref().is_none_or(|shift| shift.looks_followed());
                if looks_followed || now >= deadline {
                    let criteria = SplitCriteria::new(stretch.split.clone(), self.confidence);
                    stretch.since.get_or_insert(now);
                    stretch.test = Some(SequentialTest::new(criteria, now));
                    if let Some(shift) =
                        shift.filter(|shift| looks_followed && shift.verdict == Verdict::Inconclusive)
                    {
                        shift.has_arrived = true;
                    }
                }
            }
            Some(test) => {
                test.observe(traffic);
                let is_refuted =
                    test.outcome.is_wrong() || test.outcome == Outcome::Changed(Change::BeyondChance);
                if test.outcome == Outcome::Holds {
                    stretch.has_held = true;
                    shift.into_iter().for_each(|shift| shift.conclude(Verdict::Pass));
                    self.followed = Some(stretch.split.clone());
                } else if is_refuted {
                    shift.into_iter().for_each(Shift::refute);
                    (stretch.test, stretch.since) = (None, stretch.since.filter(|since| *since >= deadline));
                }
            }
        }
    }

    /// Whether the workload's new pods have had weight for `--grace`, which a router needs to find them.
    pub fn has_served_new_pods(&self, workload_state: &WorkloadState) -> bool {
        self.weighted_revisions.has_latest_for(workload_state, self.grace)
    }

    pub fn arrival(&self, workload_state: &WorkloadState) -> Arrival {
        let Some(Stretch { since: Some(since), has_held, .. }) = self.stretch else {
            return Arrival::AWAITED;
        };
        Arrival { since, is_binding: has_held || since >= self.deadline.max(workload_state.drained_at()) }
    }

    /// Gives the current shift the verdict of the weights' split test, which also decides the cluster's
    /// verdict.
    pub fn note_verdict(&mut self, splits: &[SplitTracker]) {
        let Some(tracker) = splits.iter().find(|tracker| tracker.source.is_weights()) else { return };
        let Some(shift) = self.current() else { return };
        match tracker.test().filter(|test| test.since >= shift.at) {
            Some(_) if tracker.has_failed => shift.conclude(Verdict::Fail),
            Some(_) if tracker.holds() => shift.conclude(Verdict::Pass),
            _ => {}
        }
    }

    fn current(&mut self) -> Option<&mut Shift> {
        self.history.back_mut().filter(|shift| shift.ended_at.is_none())
    }

    fn begin_shift(&mut self, at: Moment) {
        if let Some(previous) = self.history.back_mut().filter(|shift| shift.ended_at.is_none()) {
            previous.end_timing();
            previous.ended_at = Some(at);
            if previous.verdict == Verdict::Inconclusive && previous.convergence().is_some() {
                self.followed.clone_from(&previous.after);
            }
        }
        if self.history.len() == limits::SHIFTS {
            self.history.pop_front();
        }
        // A change made while contact with Kubernetes was lost cannot be timed.
        self.history.push_back(Shift::new(at, self.followed.clone().filter(|_| !self.was_lost)));
        self.deadline = at + self.max_convergence;
    }
}
