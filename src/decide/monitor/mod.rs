//! For `serve` and `watch`: verdicts on the recent past, which expire with their evidence, and a record of
//! each rollout.

mod backlog;
#[cfg(test)]
mod call_tests;
#[cfg(test)]
pub mod examples;
mod lookup;
mod losses;
#[cfg(test)]
mod record_tests;
mod recorder;
#[cfg(test)]
mod tests;
mod window;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use self::backlog::Backlogs;
pub use self::backlog::Hook;
pub use self::lookup::{Revision, RolloutQuestion, SeveralWorkloads, TargetFilter};
use self::losses::Losses;
pub use self::losses::NewLosses;
use self::recorder::{Recorder, Rules};
use self::window::{Totals, Window};
use super::durations::LEAST_WATCH;
use super::evaluator::Evaluator;
use super::evidence::{Evidence, Period, Target, Targets};
use super::limits::phases::Phases;
use super::mix::Mix;
use super::observer::Observer;
use super::shares::counts::SampleCounts;
use super::shares::criteria::Confidence;
use super::shares::sequential_test::Traffic;
use super::shares::source::SplitSource;
use super::shares::tracker::SplitTracker;
use super::shifts::Shifts;
use super::summary;
use super::target_state::TargetState;
use crate::model::plan::{ByTarget, Criteria, LeftOut, Plan, TargetId, TargetSpec, Unjudged};
use crate::model::rollout::RevisionId;
use crate::model::split::Split;
use crate::model::time::{Epoch, Moment};
use crate::model::verdict::Verdict;
use crate::model::workload_state::ClusterEvent;
use crate::report::{self, Record, RecordSummary, Report};
use crate::sampling::batch::Batch;
use crate::sampling::demand::Demand;
use crate::sampling::tally::Tally;

const RECENT_ERRORS: usize = 8;

/// What a caller wants judged.
#[derive(Clone, Debug)]
pub struct Question {
    /// Each target, and its expected split.
    pub targets: Vec<(Arc<TargetSpec>, Option<Split>)>,
    pub criteria: Criteria,
    /// Shares and latency are judged only on traffic from this time on.
    pub since: Moment,
    /// The Flagger hook that asks. Its verdict also covers every error since its previous answer.
    pub hook: Option<Hook>,
}

impl Question {
    /// The default question, from the plan's own settings.
    pub fn of(plan: &Plan) -> Self {
        let step = &plan.steps[0];
        Self {
            targets: plan
                .targets
                .iter()
                .map(|target| (target.clone(), target.split_in(step).cloned()))
                .collect(),
            criteria: Criteria { requires_rollout: false, ..step.criteria.clone() },
            since: Moment::ZERO,
            hook: None,
        }
    }
}

pub struct Monitor {
    /// The plan, with its targets kept up to date.
    pub plan: Plan,
    epoch: Epoch,
    targets: Targets,
    recent: ByTarget<Recent>,
    backlogs: Backlogs,
    recorders: ByTarget<Recorder>,
    rules: Rules,
    /// The records of removed targets, until [`Self::advance`] returns them.
    ended: Vec<Report>,
    have_revisions_changed: bool,
    losses: Losses,
    /// The time of the latest batch.
    now: Moment,
}

/// What the monitor remembers of one target's traffic.
struct Recent {
    window: Window,
    shifts: Shifts,
}

impl Monitor {
    pub fn new(plan: &Plan, epoch: Epoch) -> Self {
        let mut monitor = Self {
            plan: Plan { targets: Vec::new(), ..plan.clone() },
            epoch,
            targets: Targets::new(),
            recent: ByTarget::new(),
            backlogs: Backlogs::default(),
            recorders: ByTarget::new(),
            rules: Rules::new(plan, epoch),
            ended: Vec::new(),
            // The next process must learn that the set was empty, to find what is installed in between.
            have_revisions_changed: plan.targets.is_empty(),
            losses: Losses::default(),
            now: Moment::ZERO,
        };
        plan.targets.iter().for_each(|spec| monitor.add_target(spec.clone(), Moment::ZERO));
        monitor
    }

    /// Returns the records that have ended.
    pub fn advance(&mut self, now: Moment) -> Vec<Report> {
        for recorder in self.recorders.values_mut() {
            let recorded = recorder.recorded_revision.clone();
            self.ended.extend(recorder.advance(&mut self.targets, &self.rules, now));
            self.have_revisions_changed |= recorded != recorder.recorded_revision;
        }
        std::mem::take(&mut self.ended)
    }

    /// Ends every running record, and returns those that have failed. The revisions of the others stay
    /// unrecorded, so that the next process makes their records.
    pub fn finish_all(&mut self, now: Moment) -> Vec<Report> {
        let cut_short = Some("rollcheck was stopped before its end");
        let mut failures = Vec::new();
        for recorder in self.recorders.values_mut() {
            let recorded = recorder.recorded_revision.clone();
            match recorder.finish(&self.targets, &self.rules, cut_short, now) {
                Some(report) if report.verdict == Verdict::Fail => failures.push(report),
                _ => recorder.recorded_revision = recorded,
            }
        }
        self.have_revisions_changed |= !failures.is_empty();
        failures
    }

    pub fn running_records(&self, now: Moment) -> Vec<Record> {
        self.recorders.values().filter_map(|recorder| recorder.running_record(now)).collect()
    }

    /// Each target's last recorded revision. `None` if none has changed since the last call.
    pub fn changed_revisions(&mut self) -> Option<BTreeMap<String, String>> {
        let revisions = self
            .recorders
            .iter()
            .filter_map(|(id, own)| Some((id.to_string(), own.recorded_revision.as_ref()?.to_string())));
        std::mem::take(&mut self.have_revisions_changed).then(|| revisions.collect())
    }

    /// Restores an earlier process's last [`Self::changed_revisions`].
    pub fn resume(&mut self, revisions: &BTreeMap<String, String>) {
        for (id, recorder) in &mut self.recorders {
            // A workload that the earlier process lacked gets the empty revision, as before a first install.
            let stored = revisions.get(&id.to_string());
            recorder.recorded_revision = Some(stored.map(|text| RevisionId::parse(text)).unwrap_or_default());
        }
    }

    /// `summaries` are newest first, and include the records that are running.
    pub fn find<'a>(
        &self,
        question: &RolloutQuestion,
        summaries: &[&'a RecordSummary],
    ) -> Result<lookup::Found<'a>, SeveralWorkloads> {
        lookup::find(question, &self.targets, &self.recorders, summaries)
    }

    pub fn target(&self, id: &TargetId) -> Option<&Target> {
        self.targets.get(id)
    }

    /// What the monitor has become unable to watch since the last call.
    pub fn take_new_losses(&mut self) -> NewLosses {
        self.losses.take_new(&self.targets)
    }

    /// A target that has been removed since the question was asked is left out.
    pub fn answer(&self, question: &Question, now: Moment) -> Vec<report::Cluster> {
        let asked = question.targets.iter().filter_map(|(spec, split)| {
            Some((self.targets.get(&spec.id)?, SplitSource::all(spec, split.as_ref())))
        });
        let asked: Vec<_> = asked.collect();
        let confidence =
            Confidence::new(&question.criteria, asked.iter().map(|(_, sources)| sources.len()).sum());
        let judge = |(target, sources): (&Target, Vec<SplitSource>)| {
            let trackers =
                sources.into_iter().map(|source| SplitTracker::new(source, confidence, Moment::ZERO));
            self.judge(target, trackers.collect(), question, now)
        };
        asked.into_iter().map(judge).collect()
    }

    /// Notes that the question's hook has been told of every error so far.
    pub fn note_answer(&mut self, question: &Question, now: Moment) {
        if let Some(hook) = &question.hook {
            self.backlogs.start_over(hook, question.targets.iter().map(|(spec, _)| spec.id.clone()), now);
        }
    }

    fn judge(
        &self,
        target: &Target,
        splits: Vec<SplitTracker>,
        question: &Question,
        now: Moment,
    ) -> report::Cluster {
        let (id, state) = (&target.spec.id, self.replay(target, splits, question, now));
        let (window, evidence) = (&self.recent[id].window, state.evidence(&self.targets, now));
        let mut error_examples: Vec<_> =
            window.tallies().flat_map(|tally| summary::error_examples(&tally.errors, self.epoch)).collect();
        error_examples.drain(..error_examples.len().saturating_sub(RECENT_ERRORS));
        let backlog = question.hook.as_ref().and_then(|hook| self.backlogs.of(hook, id));
        let evaluation = if backlog.is_none() && question.since == Moment::ZERO {
            Evaluator::default().evaluate(&evidence)
        } else {
            let longer = with_all_errors(&state, window, backlog.unwrap_or(&Totals::default()));
            let recent = Evidence { tally: &state.phases.settled.tally, ..evidence };
            Evaluator::default().evaluate_with_errors_of(&longer.evidence(&self.targets, now), &recent)
        };
        report::Cluster { error_examples, ..summary::of(&evidence, &evaluation) }
    }

    /// Whether the target is in a set, has not changed since then, and has no error in the window.
    fn is_idle_since(&self, target: &Target, since: Moment) -> bool {
        let has_errors =
            || self.recent[&target.spec.id].window.tallies().any(|tally| tally.errors.total() > 0);
        target.spec.terms.is_in_set && !target.has_stirred_since(since) && !has_errors()
    }

    /// The window is replayed for each question, since each caller may expect another split.
    fn replay(
        &self,
        target: &Target,
        mut splits: Vec<SplitTracker>,
        question: &Question,
        now: Moment,
    ) -> TargetState {
        let Target { spec, workload_state, started, .. } = target;
        let (Recent { window, shifts }, Question { criteria, since, .. }) =
            (&self.recent[&spec.id], question);
        let (tally, criteria) = (window.tally(Moment::ZERO), &spec.criteria(criteria));
        let has_typed_split = splits.iter().any(SplitTracker::is_typed);
        // Keep the whole window's caveats, because a fault of the prober may have hidden an error.
        let recent = Tally { caveats: tally.caveats.clone(), ..window.tally(*since) };
        let traffic = window.traffic(*since, tally.pods.len());
        for tracker in &mut splits {
            tracker.judge_from(Moment::ZERO, Duration::ZERO);
            tracker.note_arrival(shifts.arrival(workload_state));
            tracker.observe(&traffic, workload_state, now);
        }
        let (mut samples, typed) =
            (SampleCounts::default(), splits.first().and_then(|first| first.source.typed()));
        traffic.samples.iter().for_each(|sample| samples.add(sample, typed));
        let tests_no_split = splits.iter().all(|tracker| tracker.source.is_silent(workload_state));
        let duration = if tests_no_split { LEAST_WATCH.min(self.plan.window) } else { Duration::ZERO };
        let judged_since = *started.max(since);
        let mut phases = Phases::new(self.targets.len(), self.plan.window);
        let follows_releases = workload_state.rollout.is_some() || workload_state.weights.is_some();
        let served_first = window.last_alone.as_ref().filter(|_| follows_releases);
        // A route with one backend has no stable version: its pods are replaced in place.
        let has_several = workload_state.weights.as_ref().is_some_and(|weights| weights.backends.len() > 1);
        let stable = workload_state.stable_version().filter(|_| has_several);
        phases.before.clone_from(&window.before_the_canary);
        phases.compare_with(criteria.baseline.as_ref().or(stable).or(served_first));
        TargetState {
            id: spec.id.clone(),
            is_idle: self.is_idle_since(target, now - self.plan.window)
                && criteria.limits() == 0
                && !has_typed_split,
            criteria: criteria.clone(),
            tally,
            timeline: window.timeline(),
            samples,
            splits,
            shifts: shifts.clone(),
            mix: Mix::default(),
            phases: phases.with_settled(recent, window.measurements(*since)),
            period: Period {
                start: (now - self.plan.window).max(*started),
                judged_since: Some(judged_since),
                duration,
                earliest_end: judged_since + duration,
                ..Period::default()
            },
            epoch: self.epoch,
        }
    }
}

/// The state on which errors are judged: the whole window, and the `backlog` before it. The settled traffic
/// is still only the recent part, which must meet the error rate by itself too.
fn with_all_errors(state: &TargetState, window: &Window, backlog: &Totals) -> TargetState {
    let mut longer = state.clone();
    longer.phases.whole = backlog.measured.clone();
    window.measurements(Moment::ZERO).for_each(|measurement| longer.phases.whole.record(measurement));
    longer.tally = backlog.tally.clone();
    longer.tally.add(&state.tally);
    let outages = state.timeline.outages.longest.into_iter().chain(backlog.longest_outage);
    longer.timeline.outages.longest = outages.max_by_key(|outage| outage.length());
    longer
}

impl Observer for Monitor {
    fn add_target(&mut self, spec: Arc<TargetSpec>, now: Moment) {
        let recent = Recent {
            window: Window::new(self.plan.window, now),
            shifts: Shifts::new(&spec, &self.plan.steps[0]),
        };
        self.recent.insert(spec.id.clone(), recent);
        self.recorders.insert(spec.id.clone(), Recorder::new(spec.id.clone(), now));
        self.plan.targets.push(spec.clone());
        self.targets.insert(spec.id.clone(), Target::arriving(spec, now));
    }

    fn replace_target(&mut self, spec: Arc<TargetSpec>, now: Moment) {
        let Some((target, recent)) = self.targets.get_mut(&spec.id).zip(self.recent.get_mut(&spec.id)) else {
            return;
        };
        recent.shifts = Shifts::new(&spec, &self.plan.steps[0]);
        self.plan.targets.iter_mut().filter(|own| own.id == spec.id).for_each(|own| *own = spec.clone());
        let is_another_way = target.take_spec(spec);
        if let Some(episode) = self.recorders[&target.spec.id].episode() {
            episode.on_new_spec(target, is_another_way, now);
        }
    }

    fn on_selection(&mut self, left_out: Vec<LeftOut>, _known_until: Moment) {
        let mut similar_entries = BTreeMap::new();
        for LeftOut { subject, .. } in &left_out {
            if let Unjudged::Missing(entry) = subject {
                similar_entries.extend(entry.similar.iter().map(|workload| (workload.as_str(), entry)));
            }
        }
        for (id, target) in &mut self.targets {
            let entry = id.workload.as_deref().and_then(|workload| similar_entries.get(workload));
            target.doubt_of_settings = entry.and_then(|entry| entry.doubt());
        }
        self.losses.left_out = left_out;
    }

    fn demand(&self, id: &TargetId) -> Demand {
        // The idle rate gives too few samples to show a limit or a split.
        let step = &self.plan.steps[0];
        let needs_evidence =
            |spec: &TargetSpec| spec.split_in(step).is_some() || spec.criteria(&step.criteria).limits() > 0;
        // The evidence that passed a rollout stays in the window for as long as the rollout does.
        let since = || self.recorders[id].passed_at.max(self.now - self.plan.window);
        match self.targets.get(id).filter(|_| !self.recorders[id].is_running()) {
            Some(target) if self.is_idle_since(target, since()) && !needs_evidence(&target.spec) => {
                Demand::Idle
            }
            _ => Demand::Sampling,
        }
    }

    fn remove_target(&mut self, id: &TargetId, now: Moment) {
        if let Some(mut recorder) = self.recorders.shift_remove(id) {
            let cut_short = Some("the workload was removed before its end");
            self.ended.extend(recorder.finish(&self.targets, &self.rules, cut_short, now));
            self.have_revisions_changed = true;
        }
        self.plan.targets.retain(|spec| spec.id != *id);
        self.targets.shift_remove(id);
        self.recent.shift_remove(id);
    }

    fn on_batch(&mut self, id: &TargetId, batch: Batch, now: Moment) {
        let Some((target, recent)) = self.targets.get_mut(id).zip(self.recent.get_mut(id)) else { return };
        self.now = now;
        if target.learn(&batch, now) {
            self.recorders[id].on_ready_pods(target, now);
        }
        self.recorders[id].on_batch(target, batch.clone(), now);
        let workload_state = &target.workload_state;
        recent.shifts.observe(&Traffic::of(&batch, workload_state.ready().count()), workload_state, now);
        recent.window.record(batch, now, |slice| self.backlogs.keep(id, slice));
    }

    fn on_cluster_event(&mut self, id: &TargetId, event: ClusterEvent, now: Moment) {
        if let Some(target) = self.targets.get_mut(id)
            && target.workload_state.update(event, now)
        {
            self.recorders[id].on_ready_pods(target, now);
        }
    }

    fn snapshot(&self, now: Moment) -> Vec<report::Cluster> {
        self.answer(&Question::of(&self.plan), now)
    }
}
