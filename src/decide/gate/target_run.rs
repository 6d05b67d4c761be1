//! One cluster in one step: all its evidence, and the decision that there is enough.

use std::rc::Rc;
use std::time::Duration;

use super::repair::Repair;
use super::stretches::Stretches;
use crate::decide::durations::LONGEST_BACKGROUND;
use crate::decide::evaluator::{Evaluation, Evaluator};
use crate::decide::evidence::{Evidence, Period, Target, Targets};
use crate::decide::finding::Severity;
use crate::decide::limits::phases::Phases;
use crate::decide::mix::Mix;
use crate::decide::shares::counts::SampleCounts;
use crate::decide::shares::criteria::Confidence;
use crate::decide::shares::sequential_test::Traffic;
use crate::decide::shares::source::SplitSource;
use crate::decide::shares::tracker::SplitTracker;
use crate::decide::shifts::Shifts;
use crate::decide::target_state::TargetState;
use crate::decide::{demand, drain};
use crate::model::plan::{Step, TargetSpec, TargetUrl};
use crate::model::rollout::TIME_TO_CLEAR;
use crate::model::time::{Epoch, Moment};
use crate::model::verdict::Verdict;
use crate::model::workload_state::WorkloadState;
use crate::sampling::batch::Batch;
use crate::sampling::demand::Demand;
use crate::sampling::sessions::KEPT_PER_VERSION;
use crate::sampling::tally::Tally;
use crate::sampling::timeline::Timeline;

/// A failed cluster is probed a little longer, so that the report shows more than the first error.
const LEAST_AFTER_FAILURE: Duration = Duration::from_secs(1);
const MOST_AFTER_FAILURE: Duration = Duration::from_secs(2);
/// Long enough to measure a whole outage, and short enough not to hold up a rollback.
const MOST_AFTER_FAILURE_IN_A_ROLLOUT: Duration = Duration::from_secs(30);

const RECREATED: &str = "the step deleted it and created it again, and it was not probed in between; \
                         name it with -w to judge that time";

pub struct TargetRun {
    pub state: TargetState,
    pub stretches: Stretches,
    step: Rc<Step>,
    /// Whether a failure only starts a new attempt, as in a rollback. A broken limit then gets no time to
    /// average out.
    pub starts_over: bool,
    evaluator: Evaluator,
    /// When the command failed or was aborted. After that no split is awaited, and only errors are watched.
    abandoned_at: Option<Moment>,
    failed_at: Option<Moment>,
    stopped_at: Option<Moment>,
    is_passing: bool,
    pub demand: Demand,
    /// `None` for a target that was healthy before the command.
    pub repair: Option<Repair>,
    /// Whether the command is still to start, and will start even if the target is failing.
    pub may_be_found_broken: bool,
    /// Whether the target was added, or got a new URL, during the step.
    pub is_new: bool,
    /// Whether the step removed the target while it was healthy, and then added it again.
    pub is_recreated: bool,
    /// The latest URL at which the target was probed.
    probed_url: Option<TargetUrl>,
    pub is_certain_to_fail: bool,
    pub complete_until: Moment,
}

impl TargetRun {
    /// `targets` is the number of targets that share the alpha for false failures.
    pub fn new(
        target: &Target,
        targets: usize,
        step: Rc<Step>,
        splits: Vec<SplitTracker>,
        epoch: Epoch,
        now: Moment,
    ) -> Self {
        let criteria = target.spec.criteria(&step.criteria);
        // With no release to wait for, limits apply to every target, so none is idle.
        let has_work = target.spec.split_in(&step).is_some()
            || (criteria.limits() > 0 && step.command.is_none() && step.settle.is_zero());
        let is_idle = target.spec.terms.is_in_set && !has_work;
        let mut shifts = Shifts::new(&target.spec, &step);
        shifts.follow(&target.workload_state, now);
        let state = TargetState {
            id: target.spec.id.clone(),
            criteria,
            is_idle,
            tally: Tally::default(),
            timeline: Timeline::new(now),
            samples: SampleCounts::default(),
            splits,
            shifts,
            mix: Mix::default(),
            phases: Phases::new(targets, step.duration + step.timeout),
            period: Period { start: now, settle: step.settle, duration: step.duration, ..Period::default() },
            epoch,
        };
        Self {
            state,
            stretches: Stretches::default(),
            starts_over: false,
            evaluator: Evaluator::default(),
            abandoned_at: None,
            failed_at: None,
            stopped_at: None,
            is_passing: false,
            demand: if is_idle { Demand::Idle } else { Demand::Sampling },
            repair: None,
            may_be_found_broken: false,
            is_new: false,
            is_recreated: false,
            probed_url: target.spec.is_probed().then(|| target.spec.cluster.url.clone()),
            is_certain_to_fail: false,
            complete_until: if target.spec.is_probed() { now } else { Moment::MAX },
            step,
        }
    }

    /// Creates a run that tests each of [`Self::split_sources`]. The alpha for false failures is divided by
    /// `targets` for limits, and by `tests` for splits.
    pub fn in_step(
        target: &Target,
        step: &Rc<Step>,
        (targets, tests): (usize, usize),
        epoch: Epoch,
        now: Moment,
    ) -> Self {
        let confidence = Confidence::new(&step.criteria, tests);
        let splits = Self::split_sources(target, step)
            .into_iter()
            .map(|source| SplitTracker::new(source, confidence, now));
        let mut run = Self::new(target, targets, step.clone(), splits.collect(), epoch, now);
        if target.workload_state.pods.is_some() {
            run.begin_stretch(&target.workload_state, now);
        }
        run
    }

    /// The sources of the splits that are expected of the target in the step.
    pub fn split_sources(target: &Target, step: &Step) -> Vec<SplitSource> {
        SplitSource::all(&target.spec, target.spec.split_in(step))
    }

    pub fn judge_from(&mut self, now: Moment) {
        self.judge_within(self.step.settle, now);
    }

    /// Like [`Self::judge_from`], with `settle` in place of the step's `--settle`.
    pub fn judge_within(&mut self, settle: Duration, now: Moment) {
        self.state.period.settle = settle;
        (self.state.period.judged_since, self.state.period.earlier_replies) =
            (Some(now), self.state.tally.replies());
        self.state.period.settled_at = None;
        self.state.splits.iter_mut().for_each(|tracker| tracker.judge_from(now, settle));
    }

    /// Whether `--wait-ready` is still waiting for its first good reply.
    pub fn is_warming_up(&self, target: &Target, now: Moment) -> bool {
        self.state.tally.replies() == 0 && now < target.started + target.spec.request.wait_ready
    }

    /// Whether the connections that a drain would cut have been opened.
    pub fn holds_enough(&self, target: &TargetSpec) -> bool {
        !target.load.holds_connections()
            || self.state.tally.caveats.sessions.open() >= KEPT_PER_VERSION as u64
    }

    pub fn abandon(&mut self, now: Moment) {
        self.abandoned_at = Some(now);
    }

    /// Notes that sending has stopped. Only the results of requests in flight can still arrive.
    pub fn stop(&mut self, now: Moment) {
        self.stopped_at.get_or_insert(now);
        self.state.period.has_stopped_on_a_pass = self.is_passing;
    }

    /// Stops counting the batch's errors if the target is not up yet, or may be broken before the command.
    /// Call it once for each batch, before [`Self::on_batch`].
    pub fn excuse_errors(&mut self, batch: &mut Batch) {
        let is_excused = match &mut self.repair {
            Some(repair) => {
                repair.on_batch(batch);
                repair.excuses(batch)
            }
            None => self.may_be_found_broken,
        };
        if is_excused {
            batch.excuse_errors();
        }
    }

    /// Why a workload of a set is not judged: it was broken before the command, and the command did not
    /// change it.
    pub fn why_left_out(&self, target: &Target) -> Option<String> {
        let (start, rollout) = (self.state.period.start, target.workload_state.rollout.as_ref());
        let is_released =
            self.is_new || rollout.is_some_and(|rollout| rollout.revisions_after(start).next().is_some());
        let repair = self.repair.as_ref().filter(|_| target.spec.terms.is_in_set && !is_released)?;
        Some(format!("the command did not change it, and before the command {}", repair.cause))
    }

    /// Whether the target has answered well, in this step or an earlier one, and was not found broken since.
    pub fn has_been_healthy(&self, target: &Target) -> bool {
        target.workload_state.first_label.is_some()
            && !self.may_be_found_broken
            && !self.repair.as_ref().is_some_and(Repair::awaits_the_workload)
    }

    /// Switches to the spec that `target` now has. Errors so far still count. A new URL gets time to start
    /// working.
    pub fn take_new_spec(&mut self, target: &Target, fresh: Self, is_another_way: bool) {
        let TargetState { criteria, splits, shifts, period, .. } = fresh.state;
        (self.state.criteria, self.state.splits, self.state.shifts) = (criteria, splits, shifts);
        (self.state.is_idle, self.complete_until) = (false, fresh.complete_until);
        let is_another_request = fresh
            .probed_url
            .as_ref()
            .is_some_and(|new| self.probed_url.as_ref().is_none_or(|old| !is_same_request(old, new)));
        self.probed_url = fresh.probed_url.or(self.probed_url.take());
        // A broken workload stays left out if only its router's addresses have changed.
        if is_another_way && (is_another_request || !self.is_dormant(target)) {
            let repair = match self.has_been_healthy(target) {
                true => Repair::of_a_moved_target(period.start),
                false => Repair::of_a_new_target(),
            };
            (self.is_new, self.repair) = (true, Some(repair));
        }
    }

    pub fn on_batch(&mut self, batch: &Batch, workload_state: &WorkloadState, now: Moment) {
        self.state.tally.record(batch);
        self.state.timeline.record(batch);
        self.complete_until = batch.complete_until;
        let typed = self.state.splits.iter().find_map(|tracker| tracker.source.typed());
        batch.samples.iter().for_each(|sample| self.state.samples.add(sample, typed));
        self.state.period.progressed_at = workload_state.progressed_at();
        let deadline = self.state.period.settle_deadline().unwrap_or_default();
        self.state.splits.iter_mut().for_each(|tracker| tracker.put_off_deadline(deadline));
        if workload_state.rollout.is_none()
            && self.state.splits.iter().all(|tracker| tracker.source.is_silent(workload_state))
        {
            batch.samples.iter().for_each(|sample| self.state.mix.record(sample));
        }
        let traffic = Traffic::of(batch, self.state.tally.pods.len());
        if self.stopped_at.is_none() {
            self.state.shifts.observe(&traffic, workload_state, now);
        }
        for tracker in &mut self.state.splits {
            tracker.note_arrival(self.state.shifts.arrival(workload_state));
            match self.stopped_at {
                None => tracker.observe(&traffic, workload_state, now),
                Some(_) => tracker.observe_late(&traffic, workload_state),
            }
        }
        self.stretches.note_verdict(&self.state.splits);
        self.state.shifts.note_verdict(&self.state.splits);
        self.record_in_phases(batch, workload_state);
    }

    fn record_in_phases(&mut self, batch: &Batch, workload_state: &WorkloadState) {
        let criteria = &self.state.criteria;
        let began = if self.step.command.is_some() {
            self.state.period.command_started
        } else {
            Some(self.state.period.start)
        };
        self.state.phases.compare_with(criteria.baseline.as_ref().or(workload_state.first_version()));
        self.state.phases.settle_from(self.settled_since(workload_state));
        let is_before_the_release = match self.step.command {
            Some(_) => began.is_none(),
            None => self.step.index == 0 && self.state.tally.labels.len() < 2,
        };
        if is_before_the_release {
            batch.measurements.iter().for_each(|measurement| self.state.phases.before.record(measurement));
        }
        self.state.phases.record_measurements(batch, began);
        if criteria.limits() > 0 {
            self.state.phases.record_requests(batch, began);
        }
    }

    /// When settled traffic began. With splits, that is when their tests began, so limits can use the same
    /// samples.
    fn settled_since(&self, workload_state: &WorkloadState) -> Option<Moment> {
        let judged_since = self.state.period.judged_since?;
        if !self.state.period.has_rollout() {
            return Some(judged_since);
        }
        let trackers = self.state.splits.iter().filter(|tracker| !tracker.source.is_silent(workload_state));
        let tested_since: Option<Vec<Moment>> = trackers.map(|tracker| Some(tracker.test()?.since)).collect();
        let since =
            tested_since.and_then(|starts| starts.into_iter().max()).or(self.state.period.settled_at)?;
        Some(since.max(judged_since))
    }

    /// Evaluates the cluster, and returns whether it needs no more probing.
    pub fn advance(&mut self, targets: &Targets, now: Moment) -> bool {
        let target = &targets[&self.state.id];
        if self.is_dormant(target) {
            // Wait until a new revision of the workload would have shown.
            let is_known = |since| {
                target.workload_state.known_until() >= since + TIME_TO_CLEAR
                    || now >= since + self.step.timeout
            };
            return self.abandoned_at.is_some() || self.state.period.judged_since.is_some_and(is_known);
        }
        self.state.is_idle &= self.repair.is_none()
            && self.state.tally.errors.total() == 0
            && !target.has_stirred_since(self.state.period.start);
        if let Some(mut repair) = self.repair.take() {
            repair.advance(target, &self.evidence(targets, now));
            self.repair = Some(repair);
        }
        let (Period { settle, duration, .. }, timeout) = (self.state.period, self.step.timeout);
        let judged_since = self.state.period.judged_since;
        // After a failure, new controller steps do not extend the time-out: they may go on for long, as in a
        // timed pause.
        let progressed_at = if self.has_failed() { Moment::ZERO } else { self.state.period.progressed_at };
        let since = judged_since.map(|since| since.max(progressed_at)).or(self.abandoned_at);
        let has_timed_out = since.is_some_and(|since| now >= since + settle + duration + timeout);
        self.state.period.expired_timeout = has_timed_out.then_some(timeout);

        self.state.period.earliest_end = self.earliest_end(now);
        let mut evaluator = std::mem::take(&mut self.evaluator);
        let evidence = self.evidence(targets, now);
        let evaluation = self.with_own_findings(evaluator.evaluate_and_remember(&evidence), &evidence);
        self.evaluator = evaluator;
        self.is_passing = evaluation.verdict() == Verdict::Pass;
        let placed_until = self.evidence(targets, now).workload_state.placed_until();
        self.is_certain_to_fail =
            evaluation.is_certain_failure() && self.failed_at.unwrap_or(now) <= placed_until;
        if evaluation.is_final() {
            self.failed_at.get_or_insert(now);
        } else if evaluation.is_settling() {
            self.state.period.settled_at = None;
        } else if self.state.period.judged_since.is_some() {
            self.state.period.settled_at.get_or_insert(now);
        }

        self.state.period.earliest_end = self.earliest_end(now);
        self.demand = match &self.evidence(targets, now) {
            evidence if evidence.is_idle || (self.is_passing && target.spec.load.idle_rate.is_some()) => {
                Demand::Idle
            }
            evidence if demand::needs_samples(evidence) => Demand::Sampling,
            _ => Demand::Holding,
        };

        let Some(since) = since else { return false };
        let has_run_its_duration =
            now >= self.state.period.settled_at.unwrap_or(since).min(since + settle) + duration;
        let evidence = self.evidence(targets, now);
        let is_decided = match self.failed_at {
            _ if !self.starts_over && self.is_draining(&evidence, &evaluation) => false,
            Some(failed_at) => self.has_shown_the_failure(failed_at.max(since), &evaluation, now),
            None => self.abandoned_at.is_some() || !evaluation.is_waiting(),
        };
        (is_decided && has_run_its_duration) || has_timed_out
    }

    pub fn begin_stretch(&mut self, workload_state: &WorkloadState, now: Moment) {
        let is_judged = self
            .state
            .splits
            .iter()
            .any(|tracker| tracker.source.is_ready_pods() && !tracker.source.is_silent(workload_state));
        if is_judged || workload_state.lost.is_some() {
            self.stretches.begin(workload_state, now);
        }
    }

    /// Whether Kubernetes has reported every change up to `moment` and, if `needs_replies`, every request
    /// sent before it has ended. A state that cannot be read is not waited for.
    pub fn is_up_to_date(&self, target: &Target, moment: Moment, needs_replies: bool) -> bool {
        let state = &target.workload_state;
        (self.complete_until >= moment || !needs_replies)
            && (!state.is_wholly_known() || state.known_until() >= moment)
    }

    pub fn may_settle_again(&self, now: Moment) -> bool {
        let is_within_settle = self.state.period.settle_deadline().is_some_and(|deadline| now < deadline);
        is_within_settle && !self.has_failed() && self.state.splits.iter().any(SplitTracker::is_typed)
    }

    /// Whether the target had an error or a failure by `moment`.
    pub fn had_trouble_by(&self, moment: Moment) -> bool {
        let first_error = self.state.tally.errors.span.map(|errors| errors.first);
        first_error.into_iter().chain(self.failed_at).any(|at| at <= moment)
    }

    pub fn has_failed(&self) -> bool {
        self.failed_at.is_some()
    }

    pub fn evidence<'e>(&'e self, targets: &'e Targets, now: Moment) -> Evidence<'e> {
        self.state.evidence(targets, self.stopped_at.unwrap_or(now))
    }

    /// The earliest that the step can end, whatever its limits show.
    fn earliest_end(&self, now: Moment) -> Moment {
        let period = &self.state.period;
        match (period.settle_deadline(), period.command_started) {
            _ if self.starts_over => now,
            (Some(deadline), _) => period.settled_at.unwrap_or(deadline).min(deadline) + period.duration,
            // Before the command. A limit that is already broken blocks the deploy, but one burst of errors
            // must not.
            (None, None) => period.start + LONGEST_BACKGROUND + period.duration,
            // With `--fail-fast` a failure ends the command, so assume that the command ends now.
            (None, Some(_)) if self.step.fails_fast => now + period.settle + period.duration,
            (None, Some(_)) => Moment::MAX,
        }
    }

    pub fn evaluate(&self, evidence: &Evidence<'_>) -> Evaluation {
        self.with_own_findings(self.evaluator.evaluate(evidence), evidence)
    }

    /// Adds the findings that come from the run's own state, which no check sees.
    fn with_own_findings(&self, mut evaluation: Evaluation, evidence: &Evidence<'_>) -> Evaluation {
        evaluation.findings.splice(..0, self.repair.as_ref().and_then(|repair| repair.finding(evidence)));
        evaluation.findings.extend(self.is_recreated.then(|| Severity::Inconclusive.because(RECREATED)));
        evaluation
    }

    /// Whether judging is suspended, because the target may be broken and has had no release yet.
    fn is_dormant(&self, target: &Target) -> bool {
        self.may_be_found_broken || self.why_left_out(target).is_some()
    }

    /// Whether stopping pods are still causing errors, or more such pods are still to stop.
    fn is_draining(&self, evidence: &Evidence<'_>, evaluation: &Evaluation) -> bool {
        let is_rolling = evaluation.is_settling()
            && self.state.period.settle_deadline().is_some_and(|deadline| evidence.now < deadline);
        // A release that fixes the draining is not known to be good until it is complete.
        let is_curing = || !evaluation.shows_a_bad_release() && drain::are_errors_inherited(evidence);
        drain::is_being_measured(evidence) || (is_rolling && (drain::may_go_on(evidence) || is_curing()))
    }

    fn has_shown_the_failure(&self, failed_at: Moment, evaluation: &Evaluation, now: Moment) -> bool {
        let deadline = self.state.period.settle_deadline().filter(|_| !self.step.settle.is_zero());
        let is_rollout = deadline.is_some() && self.state.tally.replies() > 0;
        let time_left =
            deadline.filter(|_| is_rollout).map_or(Duration::ZERO, |deadline| deadline.since(failed_at));
        let most = time_left.clamp(MOST_AFTER_FAILURE, MOST_AFTER_FAILURE_IN_A_ROLLOUT);
        // More errors may come for as long as pods are still being replaced.
        let may_err_again = is_rollout && evaluation.is_settling() && self.state.tally.errors.total() > 0;
        now >= failed_at + most
            || (now >= failed_at + LEAST_AFTER_FAILURE && !may_err_again && self.state.timeline.is_calm(now))
    }
}

/// Whether the URLs differ only in where the router is reached.
fn is_same_request(old: &TargetUrl, new: &TargetUrl) -> bool {
    // For a route that names no host, the router's address is sent as the host.
    let names_no_host = |url: &TargetUrl| url.server_name() == url.dial;
    let is_same_host = old.host == new.host || (names_no_host(old) && names_no_host(new));
    is_same_host && old.tls == new.tls && old.path == new.path
}
