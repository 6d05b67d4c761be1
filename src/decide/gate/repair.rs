//! A target that was missing or failing before the command, or whose URL has changed. Its errors count only
//! once it is up.

use std::time::Duration;

use crate::decide::checks::LEAST_GOOD_REPLIES;
use crate::decide::durations::LEAST_WATCH;
use crate::decide::evidence::{Evidence, Target};
use crate::decide::finding::{Finding, Severity};
use crate::model::time::Moment;
use crate::model::wording::{count, counted, duration, some_of};
use crate::sampling::batch::Batch;

/// With no workload to follow, the target is up after a run of good replies this many times the mean run
/// between earlier errors.
const CLEAN_GAPS: u64 = 10;

#[derive(Debug, thiserror::Error)]
enum Reason {
    #[error("waiting for it to answer well{0}")]
    Awaited(String),
    #[error("it did not come to answer well within the --settle of {}{}", duration(*.0), .1)]
    Never(Duration, String),
}

#[derive(Clone, Debug)]
pub struct Repair {
    /// What was wrong before the command.
    pub cause: String,
    good_in_a_row: u64,
    /// When the target came up. Errors count from then on.
    pub done_at: Option<Moment>,
    /// When a healthy target's URL changed. `--grace` then counts from that, not from its rollout's end.
    moved_at: Option<Moment>,
}

impl Repair {
    pub fn of_a_new_target() -> Self {
        Self { cause: "it was not there".to_owned(), good_in_a_row: 0, done_at: None, moved_at: None }
    }

    /// For a healthy target with a new URL, which only the router needs time to serve.
    pub fn of_a_moved_target(moved_at: Moment) -> Self {
        Self { moved_at: Some(moved_at), ..Self::of_a_new_target() }
    }

    /// `None` if the target is healthy.
    pub fn if_needed(Evidence { target, tally, workload_state, .. }: &Evidence<'_>) -> Option<Self> {
        let (errors, unready) =
            (&tally.caveats.before_ready, some_of(workload_state.unready().map(ToString::to_string)));
        let restarted = workload_state.health.restarts_after(Moment::ZERO).next();
        let cause = match errors.examples.first() {
            Some((_, first)) => {
                format!("{}: {}", counted(errors.total(), "request failed", "requests failed"), first.detail)
            }
            None if !unready.is_empty() => format!("pods were not ready: {unready}"),
            None if workload_state
                .rollout
                .as_ref()
                .is_some_and(|rollout| rollout.complete_since.is_none()) =>
            {
                "its rollout was not complete".to_owned()
            }
            None if let Some(restart) = restarted => format!("pod {} restarted", restart.pod.name),
            None if target.is_probed() && tally.replies() == 0 => "it gave no good reply".to_owned(),
            None => return None,
        };
        Some(Self { cause, ..Self::of_a_new_target() })
    }

    /// Whether the workload itself has yet to come up.
    pub fn awaits_the_workload(&self) -> bool {
        self.done_at.is_none() && self.moved_at.is_none()
    }

    /// Whether the batch's errors date from before the repair, and so do not count.
    pub fn excuses(&self, batch: &Batch) -> bool {
        self.done_at.is_none_or(|done| batch.errors.sent.is_some_and(|sent| sent.last < done))
    }

    pub fn on_batch(&mut self, batch: &Batch) {
        for streak in &batch.streaks {
            self.good_in_a_row = if streak.good { self.good_in_a_row + streak.requests } else { 0 };
        }
    }

    /// Notes whether the target is up by now.
    pub fn advance(&mut self, Target { spec, workload_state, .. }: &Target, evidence: &Evidence<'_>) {
        let Evidence { tally, period, now, .. } = *evidence;
        let is_up = match (&workload_state.rollout, &spec.cluster.kubernetes) {
            (Some(rollout), Some(kubernetes)) => {
                // If the rollout was complete before the command, use the command's end instead.
                let is_new = |since: &Moment| period.command_started.is_some_and(|started| *since > started);
                let complete = rollout
                    .complete_since
                    .and_then(|since| Some(since).filter(is_new).or(period.judged_since));
                // Give the ingress time to add the new pods and drop the old ones.
                self.moved_at.or(complete).is_some_and(|since| {
                    !spec.is_probed() || (now >= since + kubernetes.grace && self.good_in_a_row > 0)
                })
            }
            _ => {
                let between_errors = (tally.replies().saturating_sub(self.good_in_a_row))
                    / tally.caveats.before_ready.total().max(1);
                self.good_in_a_row >= LEAST_GOOD_REPLIES.max(CLEAN_GAPS * between_errors)
            }
        };
        self.done_at = self.done_at.or(is_up.then_some(now));
    }

    /// Reports a target that is not up yet, unless the rollout check already reports its incomplete rollout.
    pub fn finding(
        &self,
        Evidence { tally, workload_state, period, now, .. }: &Evidence<'_>,
    ) -> Option<Finding> {
        let is_rolling =
            workload_state.rollout.as_ref().is_some_and(|rollout| rollout.complete_since.is_none());
        if self.done_at.is_some() || is_rolling {
            return None;
        }
        let errors = &tally.caveats.before_ready;
        let seen = errors
            .examples
            .last()
            .map(|(_, example)| format!("; {} failed, such as: {}", count(errors.total()), example.detail));
        // Allow extra time, so that a rollout that ended just in time still gets its grace period.
        let (seen, is_overdue) = (
            seen.unwrap_or_default(),
            period.settle_deadline().is_some_and(|deadline| *now >= deadline + LEAST_WATCH),
        );
        Some(match is_overdue {
            true => Severity::Failed.because(Reason::Never(period.settle, seen)),
            false => Severity::Settling.because(Reason::Awaited(seen)),
        })
    }
}
