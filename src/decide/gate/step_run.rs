//! One step under way, across all clusters, and its report.

use std::rc::Rc;
use std::time::Duration;

use super::baseline::Baseline;
use super::command_run::{CommandRun, Exit};
use super::events::{self, StepClock};
use super::repair::Repair;
use super::set::{Removed, Set};
use super::target_run::TargetRun;
use crate::decide::evidence::{Target, Targets};
use crate::decide::finding::{Finding, Severity};
use crate::decide::shares::criteria::{Confidence, SplitCriteria};
use crate::decide::summary;
use crate::model::plan::{ByTarget, Command, LeftOut, Plan, Step, TargetId, TargetSpec, Unjudged};
use crate::model::time::{Epoch, Moment};
use crate::model::verdict::Verdict;
use crate::model::wording::{counted, some_of, time_of_day};
use crate::report::{self, Event, millis};

/// A workload that is being removed loses its route or pods up to this long before Kubernetes reports the
/// removal.
const TIME_TO_GO: Duration = Duration::from_secs(5);

fn has_failed_before_its_removal(run: &TargetRun, now: Moment) -> bool {
    run.has_failed() && run.state.tally.errors.span.is_none_or(|errors| errors.first + TIME_TO_GO < now)
}

fn left_out(Target { spec, .. }: &Target, reason: String) -> LeftOut {
    LeftOut {
        subject: Unjudged::Workload(spec.id.workload.as_deref().unwrap_or_default().to_owned()),
        reason,
    }
}

/// Whether only traffic can show the end of the release: there is no `--expect`, watched pod or explicit
/// `--duration`.
pub fn has_only_traffic_to_go_by(step: &Step, targets: &Targets) -> bool {
    step.command.is_some()
        && !step.is_duration_typed
        && !targets.is_empty()
        && targets
            .values()
            .all(|target| target.spec.split_in(step).is_none() && target.spec.cluster.pods.is_none())
}

pub struct StepRun {
    pub set: Option<Set>,
    /// How many targets have been added or replaced since the step began.
    added: usize,
    pub step: Rc<Step>,
    pub clock: StepClock,
    pub runs: ByTarget<TargetRun>,
    /// The reports and events of the targets that were removed during the step.
    removed: Vec<(report::Cluster, Vec<Event>)>,
    command: Option<CommandRun>,
    pub warnings: Vec<String>,
    /// The problem in the settings that keeps the command from being run, though traffic is good.
    pub gap: Option<String>,
    pub is_interrupted: bool,
    /// When `--fail-fast` found a failure to be certain.
    pub aborted_at: Option<Moment>,
}

impl StepRun {
    pub fn new(step: &Step, set: Option<Set>, targets: &Targets, epoch: Epoch, now: Moment) -> Self {
        let mut step_run = Self {
            set,
            added: 0,
            step: Rc::new(step.clone()),
            clock: StepClock { epoch, start: now },
            runs: ByTarget::new(),
            removed: Vec::new(),
            command: step.command.as_ref().map(CommandRun::new),
            warnings: Vec::new(),
            gap: None,
            is_interrupted: false,
            aborted_at: None,
        };
        let is_placed = |target: &Target| {
            target.spec.cluster.kubernetes.as_ref().is_some_and(|own| own.karmada.is_some())
        };
        let may_gain_targets = step_run.set.is_some() || targets.values().any(is_placed);
        let shares = if may_gain_targets { 2 } else { 1 };
        let tests = shares
            * targets.values().map(|target| TargetRun::split_sources(target, step).len()).sum::<usize>();
        let runs = targets
            .iter()
            .map(|(id, target)| (id.clone(), step_run.new_run(target, (shares * targets.len(), tests), now)));
        step_run.runs = runs.collect();
        step_run
    }

    /// Adds a target in mid-step. It joins the step at its current stage.
    pub fn add(&mut self, target: &Target, now: Moment) {
        let mut run = self.late_run(target, now);
        // A workload that a listing adds may still be starting, even a typed one in a new Karmada member.
        let may_be_starting = self.set.is_some() || target.spec.terms.deploys_anyway;
        if may_be_starting && !self.is_before_command() {
            (run.repair, run.is_new) = (Some(Repair::of_a_new_target()), true);
        }
        let removed = self.set.as_mut().and_then(|set| set.removed.shift_remove(&target.spec.id));
        run.is_recreated = removed.is_some_and(|removed| removed.was_healthy);
        self.runs.insert(target.spec.id.clone(), run);
    }

    pub fn replace(&mut self, target: &Target, is_another_way: bool, now: Moment) {
        let fresh = self.late_run(target, now);
        self.runs[&target.spec.id].take_new_spec(target, fresh, is_another_way);
    }

    /// Alpha spending for false failures: a set's initial targets share half of alpha, and the `n`th target
    /// added later gets `1 / (n(n + 1))` of the other half.
    fn late_run(&mut self, target: &Target, now: Moment) -> TargetRun {
        self.added += 1;
        let parts = (2 * self.added * (self.added + 1)).max(self.runs.len());
        self.new_run(target, (parts, parts * TargetRun::split_sources(target, &self.step).len()), now)
    }

    /// `alpha_parts` is as for [`TargetRun::in_step`].
    fn new_run(&self, target: &Target, alpha_parts: (usize, usize), now: Moment) -> TargetRun {
        let mut run = TargetRun::in_step(target, &self.step, alpha_parts, self.clock.epoch, now);
        run.state.period.command_started = self.command.as_ref().and_then(|command| command.started_at);
        run.may_be_found_broken = target.spec.terms.deploys_anyway && self.is_before_command();
        match &self.command {
            Some(command) if command.ended.is_none() => {}
            Some(command) if command.has_failed() => run.abandon(now),
            _ => run.judge_from(now),
        }
        run
    }

    /// The runs that get a verdict, which excludes the workloads that are left out.
    pub fn judged<'a>(&'a self, targets: &'a Targets) -> impl Iterator<Item = &'a TargetRun> + Clone {
        self.runs.iter().filter(|(id, run)| run.why_left_out(&targets[*id]).is_none()).map(|(_, run)| run)
    }

    /// Whether the step's end must wait for the workloads to be listed as of `decided_at`. A step that may
    /// still pass waits up to `--timeout`.
    pub fn awaits_a_listing(&self, decided_at: Moment, now: Moment) -> bool {
        let may_pass = !self.has_command_failed()
            && !self.runs.values().any(TargetRun::has_failed)
            && self.removed.iter().all(|(cluster, _)| cluster.verdict == Verdict::Pass);
        let timeout = if may_pass { self.step.timeout } else { Duration::ZERO };
        self.set.as_ref().is_some_and(|set| set.awaits_a_listing(decided_at, timeout, now))
    }

    /// Why the set as a whole does not pass, whatever its workloads do.
    fn finding_of_set(&self, targets: &Targets, now: Moment) -> Option<Finding> {
        let judged_since = match &self.command {
            Some(command) if command.has_failed() => return None,
            Some(command) => command.ended.as_ref().map(|(at, _)| *at),
            None => Some(self.clock.start),
        };
        let judged = self.judged(targets).map(|run| run.evidence(targets, now));
        match &self.set {
            Some(set) => set.finding(&self.step, !self.runs.is_empty(), judged, judged_since, now),
            None => {
                self.runs.is_empty().then(|| Severity::Inconclusive.because("no cluster is left to probe"))
            }
        }
    }

    /// Removes a target. Failures from while it was known to be placed still count, but it needs no more
    /// evidence. `targets` must still contain it.
    pub fn remove(&mut self, id: &TargetId, targets: &Targets, now: Moment) {
        let Some(run) = self.runs.shift_remove(id) else { return };
        if let Some(set) = self
            .set
            .as_mut()
            .filter(|_| targets[id].spec.terms.is_in_set && !has_failed_before_its_removal(&run, now))
        {
            let left_out = left_out(&targets[id], "it is gone: the step removed it".to_owned());
            set.removed
                .insert(id.clone(), Removed { left_out, was_healthy: run.has_been_healthy(&targets[id]) });
            return;
        }
        let evidence = run.evidence(targets, now);
        let mut evaluation = run.evaluate(&evidence);
        let placed_until = evidence.workload_state.placed_until();
        let is_its_own = run.had_trouble_by(placed_until) || !run.had_trouble_by(now);
        evaluation.findings.retain(|finding| {
            is_its_own && (finding.severity.is_final() || finding.severity == Severity::Failing)
        });
        let at = time_of_day(self.clock.epoch.at(now));
        let uncounted = match evidence.tally.errors.total() {
            errors if errors > 0 && !is_its_own => {
                format!("; {} came after it had left, and did not count", counted(errors, "error", "errors"))
            }
            _ => String::new(),
        };
        let left = format!("the workload left this cluster, which was probed until {at}{uncounted}");
        evaluation.findings.push(Severity::Warning.because(left));
        self.removed
            .push((summary::of(&evidence, &evaluation), self.clock.events_of(&evidence, &run.stretches)));
    }

    /// Carries over what the previous step observed.
    pub fn follow(&mut self, earlier: &Self) {
        for (id, run) in &mut self.runs {
            run.state.phases.follow(&earlier.runs[id].state.phases, self.step.command.is_some());
            run.repair = earlier.runs[id].repair.clone().filter(|repair| repair.done_at.is_none());
        }
    }

    /// Whether the step failed, by its command or by what traffic or Kubernetes showed of the release.
    pub fn shows_a_bad_release(&self, targets: &Targets, now: Moment) -> bool {
        self.has_command_failed()
            || self.removed.iter().any(|(cluster, _)| cluster.verdict == Verdict::Fail)
            || self.finding_of_set(targets, now).is_some_and(|finding| finding.severity == Severity::Failed)
            || self.judged(targets).any(|run| run.evaluate(&run.evidence(targets, now)).shows_a_bad_release())
    }

    /// What `--expect` asks of the target.
    pub fn expectation(&self, target: &TargetSpec) -> Option<SplitCriteria> {
        Some(SplitCriteria::new(
            target.split_in(&self.step)?.clone(),
            Confidence::new(&self.step.criteria, 1),
        ))
    }

    /// Returns the command to start, if the step has one.
    pub fn open(
        &mut self,
        targets: &Targets,
        baselines: &ByTarget<Baseline>,
        now: Moment,
    ) -> Option<Command> {
        let command = self.step.command.clone()?;
        self.command = Some(CommandRun::started(&command, now));
        for (id, run) in &mut self.runs {
            if self.step.index == 0 && targets[id].spec.terms.deploys_anyway {
                run.repair = Repair::if_needed(&run.evidence(targets, now));
            }
            (run.state.period.command_started, run.may_be_found_broken) = (Some(now), false);
            run.state.mix.before = has_only_traffic_to_go_by(&self.step, targets)
                .then(|| if run.repair.is_some() { Default::default() } else { baselines[id].by_label() });
            for tracker in run.state.splits.iter_mut().filter(|_| self.step.fails_fast) {
                tracker.watch_for_overshoot(|split| baselines[id].counts(split), now);
            }
        }
        let held = targets
            .iter()
            .filter_map(|(id, target)| Some(baselines[id].looks_like(&self.expectation(&target.spec)?)));
        let held: Vec<bool> = held.collect();
        let watches_pods = targets.values().all(|target| target.spec.cluster.pods.is_some());
        let consequence = match watches_pods {
            true => "",
            false => {
                ", so traffic cannot show when its rollout is over; that is covered only if the command waits for it, or with -w"
            }
        };
        if !held.is_empty() && held.iter().all(|&held| held) {
            self.warnings
                .push(format!("the expected split already held before the command ran{consequence}"));
        }
        Some(command)
    }

    pub fn command_ended(&mut self, exit: Exit, now: Moment) {
        let is_success = exit.code == Ok(0) && self.aborted_at.is_none();
        let conclude = if is_success { TargetRun::judge_from } else { TargetRun::abandon };
        self.runs.values_mut().for_each(|cluster| conclude(cluster, now));
        if let Some(command) = &mut self.command {
            command.ended = Some((now, exit));
        }
    }

    fn is_before_command(&self) -> bool {
        self.command.as_ref().is_some_and(|command| command.started_at.is_none())
    }

    pub fn is_command_running(&self) -> bool {
        self.command.as_ref().is_some_and(CommandRun::is_running)
    }

    pub fn has_command_failed(&self) -> bool {
        self.command.as_ref().is_some_and(CommandRun::has_failed)
    }

    pub fn has_command_run_and_failed(&self) -> bool {
        self.command.as_ref().is_some_and(|command| command.has_run() && command.has_failed())
    }

    /// Evaluates every target, and returns whether none needs more probing.
    pub fn advance(&mut self, targets: &Targets, now: Moment) -> bool {
        let done: Vec<bool> = self.runs.values_mut().map(|run| run.advance(targets, now)).collect();
        let is_set_awaited =
            self.finding_of_set(targets, now).is_some_and(|finding| !finding.severity.is_final());
        !done.contains(&false) && (!is_set_awaited || self.runs.values().any(TargetRun::has_failed))
    }

    pub fn snapshot(&self, targets: &Targets, now: Moment) -> Vec<report::Cluster> {
        let summarise = |run: &TargetRun| {
            let evidence = run.evidence(targets, now);
            let mut evaluation = run.evaluate(&evidence);
            if self.is_interrupted {
                evaluation.findings.push(Severity::Inconclusive.because("interrupted before the step ended"));
            } else if let Some(reason) = self.why_not_judged() {
                evaluation.findings.retain(|finding| !finding.severity.is_undecided());
                evaluation.findings.push(Severity::Pending.because(reason));
            }
            summary::of(&evidence, &evaluation)
        };
        self.judged(targets)
            .map(summarise)
            .chain(self.removed.iter().map(|(cluster, _)| cluster.clone()))
            .collect()
    }

    pub fn report(&self, plan: &Plan, targets: &Targets, now: Moment) -> report::Step {
        let (clock, mut clusters) = (self.clock, self.snapshot(targets, now));
        let mut timeline: Vec<_> = self.command.iter().flat_map(|command| command.events(clock)).collect();
        for (cluster, run) in clusters.iter_mut().zip(self.judged(targets)) {
            cluster.stretches = events::stretches(&run.stretches, clock.start, now);
            timeline.extend(clock.events_of(&run.evidence(targets, now), &run.stretches));
        }
        timeline.extend(self.removed.iter().flat_map(|(_, events)| events.clone()));
        timeline.sort_by(|a, b| a.offset_ms.total_cmp(&b.offset_ms));
        let of_command = (self.has_command_failed() && !self.is_interrupted).then_some(Verdict::Fail);
        let has_begun = self.command.as_ref().is_none_or(CommandRun::has_run);
        let of_set = self.finding_of_set(targets, now).filter(|_| has_begun && self.aborted_at.is_none());
        let unjudged = self
            .gap
            .as_ref()
            .map(|_| Verdict::Inconclusive)
            .max(of_set.as_ref().map(|finding| finding.severity.verdict()));
        let broken = self
            .runs
            .iter()
            .filter_map(|(id, run)| Some(left_out(&targets[id], run.why_left_out(&targets[id])?)));
        let left_out = self.set.iter().flat_map(Set::unjudged).cloned().chain(broken);
        report::Step {
            name: self.step.name.clone(),
            verdict: Verdict::worst(
                clusters.iter().map(|cluster| cluster.verdict).chain(of_command).chain(unjudged),
            ),
            reasons: self
                .command_reason(targets)
                .into_iter()
                .chain(of_set.map(|finding| finding.reason.to_string()))
                .collect(),
            left_out: left_out
                .map(|LeftOut { subject, reason }| report::LeftOut { workload: subject.to_string(), reason })
                .collect(),
            warnings: self.warnings.clone(),
            started_at: Some(clock.epoch.at(clock.start)),
            duration_ms: millis(now.since(clock.start)),
            confidence: Some(self.step.criteria.confidence),
            command: self.command.as_ref().map(|command| command.report(plan)),
            clusters,
            timeline,
            is_rollback: false,
        }
    }

    fn why_not_judged(&self) -> Option<&'static str> {
        if self.gap.is_some() {
            return Some("not judged, because the command was not run");
        }
        if self.has_command_failed() && !self.was_command_aborted() {
            return Some("not judged, because the command failed");
        }
        self.aborted_at.map(|_| "not judged to the end, because --fail-fast ended the step")
    }

    fn was_command_aborted(&self) -> bool {
        let ended = self.command.as_ref().and_then(|command| command.ended.as_ref());
        ended.zip(self.aborted_at).is_some_and(|((ended_at, _), aborted_at)| *ended_at > aborted_at)
    }

    fn command_reason(&self, targets: &Targets) -> Option<String> {
        let command = self.command.as_ref()?;
        let reason = match command.started_at {
            Some(_) if self.was_command_aborted() => "--fail-fast ended the command",
            Some(_) => return command.failure(),
            None if self.is_interrupted => "the command was not run",
            None if self.gap.is_some() => {
                return self.gap.as_ref().map(|gap| format!("the command was not run: {gap}"));
            }
            None => {
                let failing = self
                    .runs
                    .iter()
                    .filter(|(_, run)| run.state.tally.errors.total() > 0 || run.state.tally.replies() == 0);
                let failing = some_of(failing.map(|(id, _)| targets[id].spec.name()));
                if !failing.is_empty() {
                    return Some(format!(
                        "the command was not run, because {failing} was failing already. To deploy a fix, add --deploy-anyway"
                    ));
                }
                "the command was not run, because not every cluster could be judged"
            }
        };
        Some(reason.to_owned())
    }
}
