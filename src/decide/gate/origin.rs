//! A cluster as it was before the first command, and whether anything has been deployed to it since.

use std::collections::BTreeSet;

use super::baseline::Baseline;
use crate::decide::evidence::Evidence;
use crate::decide::shares::counts::SampleCounts;
use crate::decide::shares::criteria::{Confidence, SplitCriteria};
use crate::model::label::{Name, UNLABELLED};
use crate::model::plan::Criteria;
use crate::model::rollout::{Obstacle, Rollout};
use crate::model::route::Weights;
use crate::model::split::{Split, Tolerance};
use crate::model::time::Moment;
use crate::model::workload_state::WorkloadState;
use crate::stats;

/// A sampled share only estimates the true one, so its tolerance is widened by this many standard errors.
const STANDARD_ERRORS: f64 = 2.5;

/// What Kubernetes shows of a deploy.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Change {
    Seen,
    /// The workload was read after the command, and has not changed.
    Absent,
    /// Unknown until the next reading of the workload.
    Awaited,
    /// No workload is followed.
    Unwatched,
}

pub struct Origin {
    at: Moment,
    /// `None` where replies state no version.
    pub split: Option<Split>,
    pub tolerance: Tolerance,
    counts: SampleCounts,
    /// The revisions of the pods behind the Service.
    revisions: BTreeSet<Name>,
    weights: Vec<(String, f64)>,
    was_unschedulable: bool,
}

impl Origin {
    /// `proven` is a split that an earlier step has shown. It and a route's weights are preferred to the
    /// sampled split, which is less exact.
    pub fn new(
        baseline: &Baseline,
        proven: Option<&Split>,
        workload_state: &WorkloadState,
        criteria: &Criteria,
        at: Moment,
    ) -> Self {
        let sampled = baseline.split().filter(|split| split.labels().any(|label| &**label != UNLABELLED));
        let known = proven.cloned().into_iter().chain(workload_state.weighted_split()).find(|split| {
            !split.is_exact()
                && baseline.looks_like(&SplitCriteria::new(split.clone(), Confidence::new(criteria, 1)))
        });
        let tolerance = match (&known, &sampled) {
            (None, Some(sampled)) => widened(criteria.tolerance, sampled, baseline.replies),
            _ => criteria.tolerance,
        };
        let obstacle = workload_state.rollout.as_ref().and_then(Rollout::obstacle);
        let split = known.or(sampled);
        let counts = split.as_ref().map(|split| baseline.counts(split)).unwrap_or_default();
        Self {
            at,
            split,
            tolerance,
            counts,
            revisions: revisions(workload_state),
            weights: weights(workload_state),
            was_unschedulable: matches!(obstacle, Some(Obstacle::Unschedulable { .. })),
        }
    }

    /// What has changed since the origin. A change that the command itself undid does not count.
    pub fn change(&self, workload_state: &WorkloadState, command_ended: Moment) -> Change {
        if weights(workload_state) != self.weights {
            return Change::Seen;
        }
        let is_new = |revision: &Option<Name>| revision.iter().any(|own| !self.revisions.contains(own));
        if workload_state.all().any(|pod| !pod.terminating && is_new(&pod.revision)) {
            return Change::Seen;
        }
        let Some(rollout) = &workload_state.rollout else { return Change::Unwatched };
        let is_undone = rollout.complete_since.is_some()
            && !self.revisions.is_empty()
            && revisions(workload_state) == self.revisions;
        match rollout.obstacle() {
            _ if rollout.revisions_after(self.at).next().is_some() && !is_undone => Change::Seen,
            Some(Obstacle::NotDelivered { .. }) => Change::Seen,
            Some(Obstacle::Unschedulable { .. }) if !self.was_unschedulable => Change::Seen,
            Some(Obstacle::NotObserved | Obstacle::NotScheduled) => Change::Awaited,
            _ if workload_state.is_any_lost() || workload_state.known_until() < command_ended => {
                Change::Awaited
            }
            _ => Change::Absent,
        }
    }

    /// Whether a new version answered during the step, or the latest traffic has different shares.
    pub fn differs_from(&self, evidence: &Evidence<'_>, latest: &Baseline) -> bool {
        let Some(split) = &self.split else { return false };
        let counts = latest.counts(split);
        self.last_foreign_reply(evidence).is_some()
            || split.served().any(|(group, _)| stats::has_changed(&self.counts.of(group), &counts.of(group)))
    }

    /// The time of the latest reply from a version that got no traffic before the command.
    pub fn last_foreign_reply(&self, evidence: &Evidence<'_>) -> Option<Moment> {
        let split = self.split.as_ref()?;
        let foreign = evidence.tally.labels.iter().filter(|(label, _)| split.forbids(label));
        foreign.map(|(_, totals)| totals.span.last).max().filter(|&last| last > self.at)
    }
}

fn widened(tolerance: Tolerance, sampled: &Split, replies: u64) -> Tolerance {
    let widths = sampled.served().map(|(_, share)| {
        tolerance.width(share) + STANDARD_ERRORS * (share * (1.0 - share) / replies as f64).sqrt()
    });
    // Round up to thousandths, the precision at which the tolerance is shown.
    Tolerance::Points((widths.fold(0.0, f64::max) * 1e3).ceil() / 1e3)
}

fn revisions(workload_state: &WorkloadState) -> BTreeSet<Name> {
    workload_state.all().filter(|pod| !pod.terminating).filter_map(|pod| pod.revision.clone()).collect()
}

fn weights(workload_state: &WorkloadState) -> Vec<(String, f64)> {
    let served = workload_state.weights.iter().flat_map(Weights::served);
    served.map(|backend| (backend.name.clone(), backend.share)).collect()
}
