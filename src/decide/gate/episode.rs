//! One target's rollout or outage that rollcheck did not start, judged like a step of `check`.

use std::rc::Rc;

use super::events::{self, StepClock};
use super::repair::Repair;
use super::target_run::TargetRun;
use crate::decide::evidence::{Target, Targets};
use crate::decide::finding::Severity;
use crate::decide::summary;
use crate::model::plan::Step;
use crate::model::time::Moment;
use crate::report::{self, millis};
use crate::sampling::batch::Batch;

pub struct Episode {
    step: Rc<Step>,
    clock: StepClock,
    run: TargetRun,
    /// Since when the verdict has looked decided. A request that was in flight then may still fail.
    decided_since: Option<Moment>,
}

impl Episode {
    pub fn new(step: Rc<Step>, target: &Target, clock: StepClock) -> Self {
        Self { run: new_run(&step, target, clock), step, clock, decided_since: None }
    }

    /// Starts judging at `change`; the traffic so far came before it. If the target `is_broken`, its errors
    /// count only once it is up.
    pub fn judge_from(&mut self, change: Moment, is_broken: bool) {
        self.run.state.period.command_started = self.step.command.as_ref().map(|_| change);
        (self.run.is_new, self.run.repair) = (true, is_broken.then(Repair::of_a_new_target));
        self.run.judge_from(change);
    }

    pub fn on_batch(&mut self, target: &Target, mut batch: Batch, now: Moment) {
        self.run.excuse_errors(&mut batch);
        self.run.on_batch(&batch, &target.workload_state, now);
    }

    pub fn on_ready_pods(&mut self, target: &Target, now: Moment) {
        self.run.begin_stretch(&target.workload_state, now);
    }

    pub fn on_new_spec(&mut self, target: &Target, is_another_way: bool, now: Moment) {
        let mut fresh = new_run(&self.step, target, StepClock { start: now, ..self.clock });
        fresh.judge_from(now);
        self.run.take_new_spec(target, fresh, is_another_way);
    }

    /// Returns whether the verdict is in.
    pub fn advance(&mut self, targets: &Targets, now: Moment) -> bool {
        let is_decided = self.run.advance(targets, now);
        self.decided_since = self.decided_since.or(Some(now)).filter(|_| is_decided);
        let target = &targets[&self.run.state.id];
        self.decided_since.is_some_and(|since| self.run.is_up_to_date(target, since, true))
    }

    pub fn has_failed(&self) -> bool {
        self.run.has_failed()
    }

    /// Writes the report. A `shortfall` says what was not observed, and prevents a pass.
    pub fn finish(mut self, targets: &Targets, shortfall: Option<&str>, now: Moment) -> report::Step {
        self.run.stop(now);
        let evidence = self.run.evidence(targets, now);
        let mut evaluation = self.run.evaluate(&evidence);
        if shortfall.is_some() || self.run.has_failed() {
            evaluation.findings.retain(|finding| !finding.severity.is_undecided());
        }
        evaluation.findings.extend(shortfall.map(|cause| Severity::Inconclusive.because(cause.to_owned())));
        let mut cluster = summary::of(&evidence, &evaluation);
        cluster.stretches = events::stretches(&self.run.stretches, self.clock.start, now);
        let mut timeline = self.clock.events_of(&evidence, &self.run.stretches);
        timeline.sort_by(|a, b| a.offset_ms.total_cmp(&b.offset_ms));
        report::Step {
            name: self.step.name.clone(),
            verdict: cluster.verdict,
            started_at: Some(self.clock.epoch.at(self.clock.start)),
            duration_ms: millis(now.since(self.clock.start)),
            confidence: Some(self.step.criteria.confidence),
            clusters: vec![cluster],
            timeline,
            ..report::Step::default()
        }
    }
}

/// The target shares the alpha for false failures with no other.
fn new_run(step: &Rc<Step>, target: &Target, StepClock { epoch, start }: StepClock) -> TargetRun {
    TargetRun::in_step(target, step, (1, TargetRun::split_sources(target, step).len()), epoch, start)
}
