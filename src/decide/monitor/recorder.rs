//! Finds where one target's rollouts and disruptions begin and end, and makes a record of each.

use std::collections::VecDeque;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::rc::Rc;
use std::time::Duration;

use crate::decide::evidence::{Target, Targets};
use crate::decide::gate::{Episode, StepClock};
use crate::model::plan::{Command, Plan, Step, TargetId};
use crate::model::rollout::{Obstacle, RevisionId, Rollout};
use crate::model::time::{Epoch, Moment, Span};
use crate::model::verdict::Verdict;
use crate::model::workload_state::WATCH_DELAY;
use crate::report::{Record, RecordKind, Report, RolloutState, SCHEMA_VERSION, millis};
use crate::sampling::batch::Batch;

/// A record also covers this much traffic before the rollout or the first error.
const LEAD_IN: Duration = Duration::from_secs(15);
const SLOT: Duration = Duration::from_secs(1);
/// Traffic may fail this long before Kubernetes reports the new revision, or the workload's removal.
const TIME_TO_TELL: Duration = Duration::from_secs(5);
/// With `Recreate`, the new revision comes only when the old pods have gone.
const LONGEST_WAIT_FOR_A_REVISION: Duration = Duration::from_mins(1);
/// Pods' changes and restarts are kept this much longer than the window. It must exceed the longest lead-in.
const EXTRA_POD_HISTORY: Duration = Duration::from_mins(5);
/// An outage is over after this long without an error.
const CALM: Duration = Duration::from_secs(10);
/// A rollout counts as only partly watched if Kubernetes cannot be read for longer than this.
const LONGEST_BLINDNESS: Duration = Duration::from_secs(10);

const BEGAN_UNSEEN: &str = "it began while rollcheck was not watching";
const PARTLY_UNSEEN: &str = "Kubernetes was out of sight for a part of it";
const REPLACED: &str = "the next revision replaced it before its end";

/// The settings that all recorders share.
pub struct Rules {
    rollout: Rc<Step>,
    disruption: Rc<Step>,
    window: Duration,
    epoch: Epoch,
}

impl Rules {
    pub fn new(plan: &Plan, epoch: Epoch) -> Self {
        // A change of the workload is treated as a command that ended at once.
        let command = Some(Command::Arguments(Vec::new()));
        let rollout = Step { name: "rollout".to_owned(), command, ..plan.recording.step.clone() };
        let disruption = Step {
            name: "disruption".to_owned(),
            command: None,
            settle: Duration::ZERO,
            duration: Duration::ZERO,
            ..rollout.clone()
        };
        Self { rollout: rollout.into(), disruption: disruption.into(), window: plan.window, epoch }
    }
}

struct Running {
    record: Record,
    revision_id: Option<RevisionId>,
    began: Moment,
    episode: Episode,
    /// Why the record cannot pass, whatever the traffic shows.
    shortfall: Option<&'static str>,
}

pub struct Recorder {
    id: TargetId,
    running: Option<Running>,
    /// The traffic since `lead_in_start` that is in no record, in slots.
    lead_in: VecDeque<(Moment, Batch)>,
    lead_in_start: Moment,
    /// The span of the current outage. It ends after [`CALM`] with no error.
    outage: Option<Span>,
    /// The value of `outage` when the workload began to change, so without the errors that the change causes.
    outage_before_change: Option<Span>,
    /// Whether the current outage is part of a failed record, or continues a failed rollout.
    is_outage_a_failure: bool,
    /// Errors before this time belong to a rollout that has already failed.
    failed_rollout_until: Moment,
    /// When the last rollout that passed had its verdict.
    pub passed_at: Moment,
    /// The workload's revision at the last [`Self::advance`].
    revision_id: Option<RevisionId>,
    /// The last revision that needs no record. It survives a restart, and is empty before a first install.
    pub recorded_revision: Option<RevisionId>,
    is_changing: bool,
    /// Since when the workload has been changing with no new revision. Scaling also looks like that.
    pub unexplained_change: Option<Moment>,
    known_until: Moment,
}

impl Recorder {
    pub fn new(id: TargetId, now: Moment) -> Self {
        Self {
            id,
            running: None,
            lead_in: VecDeque::new(),
            lead_in_start: now,
            outage: None,
            outage_before_change: None,
            is_outage_a_failure: false,
            failed_rollout_until: Moment::ZERO,
            passed_at: Moment::ZERO,
            revision_id: None,
            recorded_revision: None,
            is_changing: false,
            unexplained_change: None,
            known_until: now,
        }
    }

    pub fn episode(&mut self) -> Option<&mut Episode> {
        self.running.as_mut().map(|running| &mut running.episode)
    }

    pub fn is_running(&self) -> bool {
        self.running.is_some()
    }

    /// Whether [`Self::advance`] has handled the workload's latest revision.
    pub fn has_seen_latest_revision(&self, rollout: &Rollout) -> bool {
        let is_seen =
            |latest: &RevisionId| self.revision_id.as_ref().is_some_and(|seen| seen.matches(latest));
        rollout.revision_id().is_none_or(is_seen)
    }

    /// The record in progress. A disruption has none while its errors are within the budget.
    pub fn running_record(&self, now: Moment) -> Option<Record> {
        let Running { record, began, episode, .. } = self.running.as_ref()?;
        (record.kind == RecordKind::Rollout || episode.has_failed())
            .then(|| Record { duration_ms: millis(now.since(*began)), ..record.clone() })
    }

    pub fn on_ready_pods(&mut self, target: &Target, now: Moment) {
        self.episode().into_iter().for_each(|episode| episode.on_ready_pods(target, now));
    }

    pub fn on_batch(&mut self, target: &Target, batch: Batch, now: Moment) {
        if batch.errors.total() > 0 {
            self.outage = Some(Span { first: self.outage.map_or(now, |outage| outage.first), last: now });
        }
        match (&mut self.running, self.lead_in.back_mut()) {
            (Some(running), _) => running.episode.on_batch(target, batch, now),
            _ if now < self.failed_rollout_until => {
                self.is_outage_a_failure |= batch.errors.total() > 0;
                self.lead_in_start = now;
            }
            (None, Some((at, slot))) if now < *at + SLOT => slot.merge(batch),
            (None, _) => self.lead_in.push_back((now, batch)),
        }
    }

    /// Returns the record that ends now.
    pub fn advance(&mut self, targets: &mut Targets, rules: &Rules, now: Moment) -> Option<Report> {
        self.trim_the_lead_in(now);
        let was_blind = now > self.known_until + LONGEST_BLINDNESS;
        let state = &targets[&self.id].workload_state;
        let rollout = state.rollout.as_ref();
        if state.is_wholly_known() {
            self.known_until = state.known_until();
        }
        let is_changing = rollout.and_then(Rollout::obstacle).is_some_and(Obstacle::is_change);
        if self.unexplained_change.is_none() {
            self.outage_before_change = self.outage;
        }
        self.unexplained_change =
            self.unexplained_change.or((!self.is_changing).then_some(now)).filter(|_| is_changing);
        self.is_changing = is_changing;
        if rollout.is_some_and(|rollout| rollout.complete_since.is_some()) {
            self.failed_rollout_until = Moment::ZERO;
        }
        if self.outage.take_if(|outage| now >= outage.last + CALM).is_some() {
            self.is_outage_a_failure = false;
        }
        if rollout.is_some_and(|rollout| !self.has_seen_latest_revision(rollout)) {
            return self.on_revision(targets, rules, was_blind, now);
        }
        // The revision is the same, but its UID may have become known.
        self.revision_id = rollout.and_then(Rollout::revision_id).cloned();
        let Some(running) = &mut self.running else {
            let (state, oldest) =
                (&mut targets[&self.id].workload_state, now - rules.window - EXTRA_POD_HISTORY);
            state.history.forget_before(oldest);
            state.health.forget_before(oldest);
            self.look_for_a_disruption(&targets[&self.id], rules, now);
            return None;
        };
        let is_decided = running.episode.advance(targets, now);
        self.is_outage_a_failure |= running.episode.has_failed() && self.outage.is_some();
        let is_over = match running.record.kind {
            RecordKind::Rollout => {
                running.shortfall = running.shortfall.or(was_blind.then_some(PARTLY_UNSEEN));
                is_decided
            }
            // Close a tolerated disruption after one window. Its errors may never end, and would dilute a
            // later outage.
            RecordKind::Disruption => {
                self.outage.is_none()
                    || (!running.episode.has_failed() && now >= running.began + rules.window)
            }
        };
        if is_over { self.finish(targets, rules, None, now) } else { None }
    }

    /// Ends the running record. `cut_short` says why a rollout was not followed to its end.
    pub fn finish(
        &mut self,
        targets: &Targets,
        rules: &Rules,
        cut_short: Option<&str>,
        now: Moment,
    ) -> Option<Report> {
        let Running { mut record, revision_id, began, episode, shortfall } = self.running.take()?;
        let is_rollout = record.kind == RecordKind::Rollout;
        let mut step = episode.finish(targets, shortfall.or(cut_short).filter(|_| is_rollout), now);
        self.lead_in_start = now;
        record.duration_ms = millis(now.since(began));
        if is_rollout {
            self.recorded_revision = revision_id;
            match step.verdict {
                Verdict::Pass => self.passed_at = now,
                Verdict::Fail => self.failed_rollout_until = began + rules.rollout.settle,
                Verdict::Inconclusive => {}
            }
        }
        for cluster in &mut step.clusters {
            // Drop the details of a rollout that was already over when first seen: nothing is known about it.
            cluster.rollout.take_if(|rollout| is_rollout && rollout.state == RolloutState::Unchanged);
            // The workload may be on its next revision by now.
            cluster.rollout.iter_mut().for_each(|rollout| rollout.to_revision.clone_from(&record.revision));
        }
        (is_rollout || step.verdict == Verdict::Fail).then(|| Report {
            schema_version: SCHEMA_VERSION,
            verdict: step.verdict,
            exit_code: Some(step.verdict.exit_code()),
            rollcheck_version: env!("CARGO_PKG_VERSION").to_owned(),
            steps: vec![step],
            record: Some(record),
            ..Report::default()
        })
    }

    fn on_revision(
        &mut self,
        targets: &mut Targets,
        rules: &Rules,
        was_blind: bool,
        now: Moment,
    ) -> Option<Report> {
        let rollout = targets[&self.id].workload_state.rollout.as_ref()?;
        let earlier = std::mem::replace(&mut self.revision_id, rollout.revision_id().cloned());
        let (change, is_over) = (self.unexplained_change.take(), rollout.complete_since.is_some());
        let Some(&(began, _)) = rollout.revisions_after(Moment::ZERO).last() else {
            return self.on_first_sight(targets, rules, now);
        };
        let change = change.unwrap_or(began).min(began) - WATCH_DELAY;
        // Only a lasting outage counts as already broken. One error just before a rollout must not excuse its
        // errors.
        let is_still_failing = |outage: Span| outage.first + TIME_TO_TELL < change && outage.last >= change;
        let is_broken = earlier.is_none()
            || (self.is_outage_a_failure && self.outage_before_change.is_some_and(is_still_failing));
        let ended = self.finish(targets, rules, Some(REPLACED), now);
        self.recorded_revision.get_or_insert_default();
        self.failed_rollout_until = Moment::ZERO;

        let first_label =
            self.lead_in.iter().find_map(|(_, batch)| Some(batch.labels.first()?.label.clone()));
        targets[&self.id].workload_state.begin_a_release(first_label, now);
        let (target, start) = (&targets[&self.id], self.lead_in_start.min(began - Duration::from_millis(1)));
        let mut episode =
            Episode::new(rules.rollout.clone(), target, StepClock { epoch: rules.epoch, start });
        while let Some((at, batch)) = self.lead_in.pop_front_if(|(at, _)| *at + SLOT <= change && !is_broken)
        {
            episode.on_batch(target, batch, at + SLOT);
        }
        episode.judge_from(change.max(start), is_broken);
        let shortfall = (was_blind || (earlier.is_none() && is_over)).then_some(BEGAN_UNSEEN);
        self.start(RecordKind::Rollout, episode, target, rules, began, now).shortfall = shortfall;
        ended
    }

    /// Handles the first revision seen, whose rollout may have begun while rollcheck was down.
    fn on_first_sight(&mut self, targets: &Targets, rules: &Rules, now: Moment) -> Option<Report> {
        let obstacle = targets[&self.id].workload_state.rollout.as_ref().and_then(Rollout::obstacle);
        let is_missed = match &self.recorded_revision {
            Some(recorded) => !self.revision_id.as_ref().is_some_and(|first| first.matches(recorded)),
            None => self.is_changing || obstacle.is_some_and(Obstacle::is_given_up),
        };
        if !is_missed {
            self.recorded_revision.clone_from(&self.revision_id);
            return None;
        }
        let (ended, target) = (self.finish(targets, rules, None, now), &targets[&self.id]);
        let step = Rc::new(Step { command: None, ..Step::clone(&rules.rollout) });
        let episode = self.episode_from_the_lead_in(step, target, rules);
        self.start(RecordKind::Rollout, episode, target, rules, now, now).shortfall = Some(BEGAN_UNSEEN);
        ended
    }

    fn look_for_a_disruption(&mut self, target: &Target, rules: &Rules, now: Moment) {
        let wait = if self.unexplained_change.is_some() { LONGEST_WAIT_FOR_A_REVISION } else { TIME_TO_TELL };
        if let Some(began) = self.first_unrecorded_error().filter(|&at| now >= at + wait) {
            let episode = self.episode_from_the_lead_in(rules.disruption.clone(), target, rules);
            self.start(RecordKind::Disruption, episode, target, rules, began, now);
        }
    }

    fn episode_from_the_lead_in(&self, step: Rc<Step>, target: &Target, rules: &Rules) -> Episode {
        let mut episode =
            Episode::new(step, target, StepClock { epoch: rules.epoch, start: self.lead_in_start });
        episode.judge_from(self.lead_in_start, false);
        episode
    }

    /// Starts a record, and feeds its episode the rest of the lead-in.
    fn start(
        &mut self,
        kind: RecordKind,
        mut episode: Episode,
        target: &Target,
        rules: &Rules,
        began: Moment,
        now: Moment,
    ) -> &mut Running {
        self.lead_in.drain(..).for_each(|(at, batch)| episode.on_batch(target, batch, now.min(at + SLOT)));
        let (started_at, mut hasher) = (rules.epoch.at(began), DefaultHasher::new());
        (&self.id, started_at, &self.revision_id, kind == RecordKind::Rollout).hash(&mut hasher);
        let status = target.workload_state.rollout.as_ref().and_then(|rollout| rollout.status.as_ref());
        let record = Record {
            id: format!("{}-{:012x}", started_at.strftime("%Y%m%d-%H%M%S"), hasher.finish() >> 16),
            kind,
            cluster: self.id.cluster.to_string(),
            workload: self.id.workload.as_deref().map(str::to_owned),
            request: self.id.request.as_deref().map(str::to_owned),
            revision: self.revision_id.as_ref().map(|id| id.revision.clone()),
            images: status.map(|status| status.images.clone()).unwrap_or_default(),
            started_at,
            duration_ms: 0.0,
        };
        self.running.insert(Running {
            record,
            revision_id: self.revision_id.clone(),
            began,
            episode,
            shortfall: None,
        })
    }

    fn trim_the_lead_in(&mut self, now: Moment) {
        let start = self.lead_in_start.max(self.first_unrecorded_error().unwrap_or(now) - LEAD_IN);
        self.lead_in.retain(|(at, _)| *at + SLOT > start);
        self.lead_in_start = self.lead_in.front().map_or(start, |(at, _)| start.min(*at));
    }

    fn first_unrecorded_error(&self) -> Option<Moment> {
        self.lead_in.iter().find_map(|(_, batch)| Some(batch.errors.span?.first))
    }
}
