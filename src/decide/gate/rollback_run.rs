//! The rollback under way, across all clusters, and its report.

use std::time::Duration;

use super::command_run::{CommandRun, Exit};
use super::events::StepClock;
use super::origin::Origin;
use super::recovery::Recovery;
use super::target_run::TargetRun;
use crate::decide::evidence::Targets;
use crate::model::plan::{ByTarget, Command, Plan, Step};
use crate::model::time::Moment;
use crate::model::verdict::Verdict;
use crate::report::{self, millis};

/// A failed rollback command has started nothing worth waiting for, and must be reported quickly.
const SETTLE_AFTER_A_FAILED_COMMAND: Duration = Duration::from_secs(1);

pub struct RollbackRun {
    pub command: CommandRun,
    clock: StepClock,
    settle: Duration,
    confidence: f64,
    pub recoveries: ByTarget<Recovery>,
}

impl RollbackRun {
    /// `step` gives the limits and the times.
    pub fn new(
        command: &Command,
        step: &Step,
        origins: ByTarget<Origin>,
        failed: &ByTarget<TargetRun>,
        targets: &Targets,
        clock: StepClock,
    ) -> Self {
        let recoveries = origins.into_iter().map(|(id, origin)| {
            let recovery = Recovery::new(step, origin, &failed[&id], targets, clock);
            (id, recovery)
        });
        Self {
            command: CommandRun::started(command, clock.start),
            clock,
            settle: step.settle,
            confidence: step.criteria.confidence,
            recoveries: recoveries.collect(),
        }
    }

    pub fn command_ended(&mut self, exit: Exit, now: Moment) {
        self.command.ended = Some((now, exit));
        let settle = if self.command.has_failed() { SETTLE_AFTER_A_FAILED_COMMAND } else { self.settle };
        self.recoveries.values_mut().for_each(|cluster| cluster.command_ended(settle, now));
    }

    /// Evaluates every cluster, and returns whether none needs more probing.
    pub fn advance(&mut self, targets: &Targets, now: Moment) -> bool {
        let done: Vec<bool> =
            self.recoveries.values_mut().map(|cluster| cluster.advance(targets, now)).collect();
        !done.contains(&false)
    }

    pub fn snapshot(&self, targets: &Targets, now: Moment) -> Vec<report::Cluster> {
        self.recoveries.values().map(|cluster| cluster.summary(targets, now)).collect()
    }

    /// `cut_short` says why traffic was not watched to the end, if it was not.
    pub fn report(
        &self,
        plan: &Plan,
        targets: &Targets,
        cut_short: Option<&str>,
        now: Moment,
    ) -> report::Rollback {
        let clusters = self.snapshot(targets, now);
        let recovered = cut_short.is_none()
            && !clusters.is_empty()
            && clusters.iter().all(|cluster| cluster.verdict == Verdict::Pass);
        let recovered_at = self.recoveries.values().map(|cluster| cluster.recovered_at(targets, now)).max();
        let of_clusters = self.recoveries.values().flat_map(|cluster| cluster.events(targets, now));
        let mut timeline: Vec<_> = self.command.events(self.clock).chain(of_clusters).collect();
        timeline.sort_by(|a, b| a.offset_ms.total_cmp(&b.offset_ms));
        report::Rollback {
            command: self.command.report(plan),
            recovered,
            recovered_after_ms: recovered_at
                .filter(|_| recovered)
                .map(|at| millis(at.since(self.clock.start))),
            reasons: self.command.failure().into_iter().chain(cut_short.or(clusters.is_empty().then_some("no target was in good order before the release, so none has traffic to return to")).map(str::to_owned)).collect(),
            started_at: Some(self.clock.epoch.at(self.clock.start)),
            duration_ms: millis(now.since(self.clock.start)),
            confidence: Some(self.confidence),
            clusters,
            timeline,
        }
    }
}
