//! The steps of a plan as a state machine. Traffic, pod events and time go in; actions and a report come out.

mod baseline;
pub mod command_run;
mod deployed;
mod episode;
mod events;
mod origin;
mod preflight;
mod recovery;
mod repair;
mod rollback_run;
mod set;
mod step_run;
mod stretches;
mod target_run;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::Duration;

use self::baseline::Baseline;
use self::command_run::Exit;
use self::deployed::{Deploys, NothingDeployed};
pub use self::episode::Episode;
pub use self::events::StepClock;
use self::origin::Origin;
use self::preflight::LONGEST_BASELINE;
use self::recovery::Recovery;
use self::rollback_run::RollbackRun;
use self::set::Set;
use self::step_run::StepRun;
use self::target_run::TargetRun;
use super::evidence::{Target, Targets};
use super::observer::Observer;
use crate::model::plan::{ByTarget, Command, LeftOut, Plan, Step, TargetId, TargetSpec};
use crate::model::time::{Epoch, Moment};
use crate::model::verdict::{Verdict, exit};
use crate::model::workload_state::{ClusterEvent, WorkloadState};
use crate::report::{self, Report, SCHEMA_VERSION};
use crate::sampling::batch::Batch;
use crate::sampling::demand::{Demand, Stage};

/// With `--fail-fast`, probing goes on this long after a failure, as one error seldom shows the cause.
const TIME_TO_EXPLAIN: Duration = Duration::from_millis(1200);

#[derive(Debug, Eq, PartialEq)]
pub enum Action {
    Probe,
    /// Start this command, and call [`Gate::command_ended`] when it ends.
    Run(Command),
    /// End the command that is running.
    Terminate,
    /// Stop sending, deliver the results of the requests in flight, and call [`Gate::finish`].
    Stop,
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
enum Phase {
    Preflight,
    /// The command is running, or traffic is being judged.
    Open,
    /// Every verdict looked decided at this moment, but a request that was in flight then may still fail.
    Closing(Moment),
    /// The step cannot pass, and ends once its command has.
    Failing,
    Stopped,
}

pub struct Gate {
    plan: Plan,
    targets: Targets,
    baselines: ByTarget<Baseline>,
    /// The reports of finished steps. All passed, except the last if it is being rolled back.
    ended: Vec<report::Step>,
    step_run: StepRun,
    deploys: Deploys,
    rollback: Option<RollbackRun>,
    /// Why the rollback was not watched to its end.
    cut_short: Option<&'static str>,
    phase: Phase,
    /// When `--wait-ready` last waited for a cluster.
    ready_at: Moment,
    signal: Option<u8>,
}

impl Gate {
    pub fn new(plan: &Plan, epoch: Epoch) -> Self {
        let targets =
            plan.targets.iter().map(|spec| (spec.id.clone(), Target::new(spec.clone(), Moment::ZERO)));
        let targets: Targets = targets.collect();
        Self {
            plan: plan.clone(),
            baselines: targets.keys().map(|id| (id.clone(), Baseline::default())).collect(),
            ended: Vec::new(),
            deploys: Deploys::default(),
            rollback: None,
            cut_short: None,
            step_run: StepRun::new(&plan.steps[0], Set::of(plan), &targets, epoch, Moment::ZERO),
            targets,
            phase: Phase::Preflight,
            ready_at: Moment::ZERO,
            signal: None,
        }
    }

    pub fn advance(&mut self, now: Moment) -> Action {
        if self.phase == Phase::Stopped {
            return Action::Stop;
        }
        if let Some(rollback) = &mut self.rollback {
            let is_done = rollback.advance(&self.targets, now) || self.signal.is_some();
            return if is_done && !rollback.command.is_running() { self.stop(now) } else { Action::Probe };
        }
        let is_done = self.step_run.advance(&self.targets, now);
        let is_running = self.step_run.is_command_running();
        match self.phase {
            _ if self.signal.is_some() && is_running => Action::Probe,
            _ if self.signal.is_some() => self.stop(now),
            Phase::Preflight => self.preflight(now),
            Phase::Failing => self.fail(now),
            _ if self.should_fail_fast(now) => {
                (self.phase, self.step_run.aborted_at) = (Phase::Failing, Some(now));
                if is_running { Action::Terminate } else { Action::Probe }
            }
            _ if is_running => Action::Probe,
            Phase::Closing(since) if is_done => self.close(since, now),
            _ if is_done => {
                self.phase = Phase::Closing(now);
                self.close(now, now)
            }
            _ => {
                self.phase = Phase::Open;
                Action::Probe
            }
        }
    }

    pub fn command_ended(&mut self, exit: Exit, now: Moment) {
        if let Some(rollback) = &mut self.rollback {
            return rollback.command_ended(exit, now);
        }
        if exit.code.is_ok() {
            self.deploys.record(self.step_run.step.clone(), now);
        }
        self.step_run.command_ended(exit, now);
    }

    /// The gate stops as soon as no command is running.
    pub fn interrupt(&mut self, signal: u8) {
        self.signal = self.signal.or(Some(signal));
        self.step_run.is_interrupted = true;
        self.cut_short = self.cut_short.or(Some("interrupted before traffic was seen to recover"));
    }

    /// The reports of the steps that are over.
    pub fn ended(&self) -> &[report::Step] {
        &self.ended
    }

    /// Warnings about the current step as a whole.
    pub fn warnings(&self) -> &[String] {
        if self.rollback.is_some() { &[] } else { &self.step_run.warnings }
    }

    /// The last replies can overturn a pass after [`Action::Stop`]. Returns the rollback command to run in
    /// that case.
    pub fn late_rollback(&mut self, now: Moment) -> Option<Command> {
        self.plan.rollback.as_ref().filter(|_| self.signal.is_none() && self.rollback.is_none())?;
        if self.step_run.report(&self.plan, &self.targets, now).verdict == Verdict::Pass
            && self.next_step().is_none()
        {
            return None;
        }
        let command = self.begin_rollback(now)?;
        self.cut_short =
            Some("traffic was not probed: the step failed on its last replies, after probing had stopped");
        Some(command)
    }

    pub fn finish(&self, now: Moment) -> Report {
        let mut steps = self.ended.clone();
        steps.extend(self.rollback.is_none().then(|| self.last_step_report(now)));
        let verdict = Verdict::worst(steps.iter().map(|step| step.verdict));
        let mut last_clusters = steps.last().into_iter().flat_map(|step| &step.clusters);
        let traffic_failed = last_clusters.any(|cluster| cluster.verdict == Verdict::Fail);
        let exit_code = match self.signal {
            Some(signal) => exit::SIGNAL_BASE + signal,
            None if self.step_run.has_command_failed() && !traffic_failed => exit::COMMAND_FAILED,
            None => verdict.exit_code(),
        };
        Report {
            schema_version: SCHEMA_VERSION,
            verdict,
            exit_code: Some(exit_code),
            rollcheck_version: env!("CARGO_PKG_VERSION").to_owned(),
            interrupted: self.signal.is_some(),
            skipped_steps: self.plan.steps.iter().skip(steps.len()).map(|step| step.name.clone()).collect(),
            steps,
            rollback: self
                .rollback
                .as_ref()
                .map(|rollback| rollback.report(&self.plan, &self.targets, self.cut_short, now)),
            ..Report::default()
        }
    }

    fn last_step_report(&self, now: Moment) -> report::Step {
        let mut last = self.step_run.report(&self.plan, &self.targets, now);
        if last.verdict == Verdict::Pass && self.next_step().is_some() {
            last.verdict = Verdict::Inconclusive;
            last.reasons
                .push("only its last replies made this step pass, after the run had stopped".to_owned());
        }
        if last.verdict != Verdict::Pass && self.plan.rollback.is_some() {
            let cause = self.why_not_rolled_back(now);
            last.warnings.extend(cause.map(|cause| format!("the rollback was not run, because {cause}")));
        }
        last
    }

    fn next_step(&self) -> Option<&Step> {
        self.plan.steps.get(self.ended.len() + 1)
    }

    /// Waits until every cluster can be observed. Nothing is deployed or judged before that.
    fn preflight(&mut self, now: Moment) -> Action {
        let (runs, has_command) = (&self.step_run.runs, self.step_run.step.command.is_some());
        let has_failed = runs.values().any(TargetRun::has_failed);
        if runs.iter().any(|(id, run)| run.is_warming_up(&self.targets[id], now)) && !has_failed {
            self.ready_at = now;
            if !has_command {
                self.step_run.runs.values_mut().for_each(|run| run.judge_from(now));
            }
            return Action::Probe;
        }
        let waited = now.since(self.ready_at);
        let may_be_silent = |spec: &TargetSpec| spec.terms.deploys_anyway || !spec.is_probed();
        let all_answered = runs
            .iter()
            .all(|(id, run)| run.state.tally.replies() > 0 || may_be_silent(&self.targets[id].spec));
        let longest_wait =
            self.targets.values().map(|target| target.spec.request.timeout).max().unwrap_or_default();
        let is_hopeless = has_failed || (!all_answered && waited >= longest_wait + LONGEST_BASELINE);
        if (has_command && is_hopeless) || self.workload_states().any(WorkloadState::is_any_lost) {
            return self.stop(now);
        }
        let mut watched = self.targets.values().filter(|target| target.spec.cluster.pods.is_some());
        let has_pods = watched.all(|target| target.workload_state.is_wholly_known());
        if !has_pods
            || (has_command
                && !(all_answered
                    && preflight::has_seen_enough(
                        &self.plan,
                        &self.step_run,
                        &self.targets,
                        &self.baselines,
                        waited,
                    )))
        {
            return Action::Probe;
        }
        self.open(now)
    }

    fn workload_states(&self) -> impl Iterator<Item = &WorkloadState> {
        self.targets.values().map(|target| &target.workload_state)
    }

    fn stop(&mut self, now: Moment) -> Action {
        self.phase = Phase::Stopped;
        self.step_run.runs.values_mut().for_each(|run| run.stop(now));
        let recoveries = self.rollback.iter_mut().flat_map(|rollback| rollback.recoveries.values_mut());
        recoveries.for_each(|recovery| recovery.stop(now));
        Action::Stop
    }

    fn open(&mut self, now: Moment) -> Action {
        self.phase = Phase::Open;
        if self.step_run.step.command.is_some()
            && self.deploys.latest.is_none()
            && let Some(gap) = preflight::gap(&self.plan, &self.targets, &self.baselines)
        {
            self.step_run.gap = Some(gap.to_string());
            return self.stop(now);
        }
        let Some(command) = self.step_run.open(&self.targets, &self.baselines, now) else {
            return Action::Probe;
        };
        if self.deploys.latest.is_none() && self.plan.rollback.is_some() {
            let previous = self.ended.len().checked_sub(1).map(|index| &self.plan.steps[index]);
            // A target that was broken before the command has no good state to roll back to.
            let sound = self.targets.iter().filter(|(id, _)| self.step_run.runs[*id].repair.is_none());
            let origins = sound.map(|(id, Target { spec, workload_state, .. })| {
                let proven = previous.and_then(|step| spec.split_in(step));
                (
                    id.clone(),
                    Origin::new(
                        &self.baselines[id],
                        proven,
                        workload_state,
                        &self.step_run.step.criteria,
                        now,
                    ),
                )
            });
            self.deploys.origins = origins.collect();
            self.deploys.have_targets_changed = false;
        }
        Action::Run(command)
    }

    fn close(&mut self, since: Moment, now: Moment) -> Action {
        let next = self.next_step().cloned();
        // Stopping collects all requests in flight anyway, so wait for replies only if probing may have to
        // continue.
        let may_go_on = next.is_some() || self.plan.rollback.is_some();
        let is_up_to_date = self.step_run.runs.iter().all(|(id, run)| {
            run.is_up_to_date(&self.targets[id], since, may_go_on || run.may_settle_again(now))
        });
        if !is_up_to_date || self.step_run.awaits_a_listing(since, now) {
            return Action::Probe;
        }
        self.step_run.set.iter_mut().for_each(|set| set.is_stale = set.known_until < since);
        match (may_go_on.then(|| self.step_run.report(&self.plan, &self.targets, now)), next) {
            (Some(report), _) if report.verdict != Verdict::Pass => self.roll_back_or_stop(now),
            (Some(report), Some(next)) => {
                self.ended.push(report);
                // The next command's baseline is this step's settled traffic, not the traffic during its
                // rollout.
                for (id, baseline) in &mut self.baselines {
                    baseline
                        .forget_before(self.step_run.runs[id].state.period.settled_at.unwrap_or_default());
                }
                let set = self.step_run.set.clone().map(|set| Set { removed: ByTarget::new(), ..set });
                let mut step_run = StepRun::new(&next, set, &self.targets, self.step_run.clock.epoch, now);
                step_run.follow(&self.step_run);
                self.step_run = step_run;
                self.open(now)
            }
            _ => self.stop(now),
        }
    }

    /// After a failed command, probing continues while traffic is needed to decide whether to roll back.
    fn should_fail_fast(&self, now: Moment) -> bool {
        let is_rollback_decided = || self.plan.rollback.is_none() || self.check_deployed(now).is_ok();
        self.step_run.step.fails_fast
            && (self.step_run.runs.values().any(|run| run.is_certain_to_fail)
                || (self.step_run.has_command_failed() && is_rollback_decided()))
    }

    fn fail(&mut self, now: Moment) -> Action {
        let is_explained = self.step_run.aborted_at.is_none_or(|at| now >= at + TIME_TO_EXPLAIN);
        if is_explained && !self.step_run.is_command_running() {
            self.roll_back_or_stop(now)
        } else {
            Action::Probe
        }
    }

    fn roll_back_or_stop(&mut self, now: Moment) -> Action {
        if self.deploys.is_awaited(&self.targets, now) {
            return Action::Probe;
        }
        match self.begin_rollback(now) {
            Some(command) => Action::Run(command),
            None => self.stop(now),
        }
    }

    /// Starts the rollback at once. Requests still in flight count towards the rollback's report.
    fn begin_rollback(&mut self, now: Moment) -> Option<Command> {
        let command = self.plan.rollback.clone().filter(|_| self.why_not_rolled_back(now).is_none())?;
        // Use the times of the last step that had a command, because a step without one has no `--settle`.
        let (deploying, _) = self.deploys.latest.as_ref()?;
        let step = Step { criteria: self.step_run.step.criteria.clone(), ..Step::clone(deploying) };
        self.ended.push(self.last_step_report(now));
        let (origins, clock) =
            (std::mem::take(&mut self.deploys.origins), StepClock { start: now, ..self.step_run.clock });
        self.rollback =
            Some(RollbackRun::new(&command, &step, origins, &self.step_run.runs, &self.targets, clock));
        Some(command)
    }

    fn why_not_rolled_back(&self, now: Moment) -> Option<String> {
        match self.check_deployed(now) {
            _ if self.signal.is_some() => Some("the run was interrupted".to_owned()),
            Err(nothing) => Some(format!("nothing was deployed: {nothing}")),
            Ok(()) if self.step_run.shows_a_bad_release(&self.targets, now) => None,
            Ok(()) => Some("the release was not shown to be bad, so it stays in place".to_owned()),
        }
    }

    fn check_deployed(&self, now: Moment) -> Result<(), NothingDeployed> {
        self.deploys.check(&self.step_run, &self.baselines, &self.targets, now)
    }
}

impl Observer for Gate {
    fn add_target(&mut self, spec: Arc<TargetSpec>, now: Moment) {
        let id = spec.id.clone();
        self.baselines.insert(id.clone(), Baseline::default());
        let target = Target::arriving(spec, now);
        self.step_run.add(&target, now);
        self.targets.insert(id, target);
        self.deploys.have_targets_changed = true;
    }

    fn replace_target(&mut self, spec: Arc<TargetSpec>, now: Moment) {
        let Some(target) = self.targets.get_mut(&spec.id) else { return };
        let is_another_way = target.take_spec(spec);
        self.step_run.replace(target, is_another_way, now);
        self.deploys.have_targets_changed = true;
    }

    fn on_selection(&mut self, left_out: Vec<LeftOut>, known_until: Moment) {
        if let Some(set) = &mut self.step_run.set {
            (set.left_out, set.known_until) = (left_out, known_until);
        }
    }

    fn remove_target(&mut self, id: &TargetId, now: Moment) {
        self.step_run.remove(id, &self.targets, now);
        self.rollback.iter_mut().for_each(|rollback| _ = rollback.recoveries.shift_remove(id));
        self.deploys.origins.shift_remove(id);
        self.baselines.shift_remove(id);
        self.deploys.have_targets_changed |= self.targets.shift_remove(id).is_some();
    }

    fn on_batch(&mut self, id: &TargetId, mut batch: Batch, now: Moment) {
        let Some(target) = self.targets.get_mut(id) else { return };
        let run = &mut self.step_run.runs[id];
        if self.phase != Phase::Stopped && target.learn(&batch, now) {
            run.begin_stretch(&target.workload_state, now);
        }
        let workload_state = &target.workload_state;
        match &mut self.rollback {
            // A target that the release added has no earlier state to recover to.
            Some(rollback) => rollback
                .recoveries
                .get_mut(id)
                .into_iter()
                .for_each(|recovery| recovery.on_batch(&batch, workload_state, now)),
            None => {
                run.excuse_errors(&mut batch);
                run.on_batch(&batch, workload_state, now);
            }
        }
        self.baselines[id].extend(batch.samples);
    }

    fn on_cluster_event(&mut self, id: &TargetId, event: ClusterEvent, now: Moment) {
        let Some(Target { workload_state, .. }) = self.targets.get_mut(id) else { return };
        if self.phase != Phase::Stopped && workload_state.update(event, now) {
            self.step_run.runs[id].begin_stretch(workload_state, now);
        }
    }

    fn demand(&self, id: &TargetId) -> Demand {
        let demand = match &self.rollback {
            Some(rollback) => rollback.recoveries.get(id).map(Recovery::demand),
            None => self.step_run.runs.get(id).map(|run| run.demand),
        };
        match demand.unwrap_or(Demand::Idle) {
            Demand::Holding if self.phase == Phase::Preflight => Demand::Sampling,
            demand => demand,
        }
    }

    fn stage(&self) -> Stage {
        let started = self.step_run.runs.values().find_map(|run| run.state.period.command_started);
        match self.step_run.step.command {
            Some(_) => started.map_or(Stage::BeforeCommand, Stage::CommandStarted),
            None => Stage::NoCommand,
        }
    }

    fn snapshot(&self, now: Moment) -> Vec<report::Cluster> {
        match &self.rollback {
            Some(rollback) => rollback.snapshot(&self.targets, now),
            None => self.step_run.snapshot(&self.targets, now),
        }
    }
}
