//! All that is known about one cluster, as the checks see it.

use std::sync::Arc;
use std::time::Duration;

use super::durations::LONGEST_SILENCE;
use super::limits::phases::Phases;
use super::mix::Mix;
use super::shares::counts::SampleCounts;
use super::shares::sequential_test::SequentialTest;
use super::shares::tracker::SplitTracker;
use super::shifts::Shifts;
use crate::model::label::Name;
use crate::model::plan::{ByTarget, Criteria, TargetSpec};
use crate::model::replica::{PodReference, Replica};
use crate::model::split::Split;
use crate::model::time::{Epoch, Moment};
use crate::model::workload_state::WorkloadState;
use crate::sampling::tally::Tally;
use crate::sampling::timeline::Timeline;

/// A version has left once its share predicts this many replies and none has come.
const MISSED_REPLIES: f64 = 20.0;

/// A target and its workload's state, kept for as long as it is probed.
#[derive(Debug)]
pub struct Target {
    pub spec: Arc<TargetSpec>,
    pub workload_state: WorkloadState,
    pub started: Moment,
    /// In a monitor, why its settings may be under a misspelt name. A gate holds up the whole step instead.
    pub doubt_of_settings: Option<String>,
}

pub type Targets = ByTarget<Target>;

#[derive(Clone, Copy)]
pub struct Evidence<'a> {
    pub target: &'a TargetSpec,
    pub criteria: &'a Criteria,
    pub tally: &'a Tally,
    pub timeline: &'a Timeline,
    /// Every sample, whether or not a split was tested on it.
    pub samples: &'a SampleCounts,
    /// One tracker for each source of expected splits.
    pub splits: &'a [SplitTracker],
    /// The changes of the route's weights. Empty with no route.
    pub shifts: &'a Shifts,
    pub phases: &'a Phases,
    /// Recent shares. Empty for a monitor's window, and where a split or a workload shows the release's
    /// progress.
    pub mix: &'a Mix,
    pub workload_state: &'a WorkloadState,
    /// Every target that is probed, this one included.
    pub targets: &'a Targets,
    pub period: Period,
    /// Whether the target is in a set, and nothing about it has changed or failed in the period.
    pub is_idle: bool,
    pub epoch: Epoch,
    /// The current time or, once sending has stopped, the time at which it stopped.
    pub now: Moment,
}

impl Evidence<'_> {
    /// The split that the report shows the shares against.
    pub fn shown_split(&self) -> Option<Split> {
        let tracker = self.shown_tracker()?;
        let tested = tracker.test().map(|test| test.criteria.split.clone());
        tested.or_else(|| Some(tracker.source.expectation(self.workload_state)?.split))
    }

    /// The samples that were tested against [`Self::shown_split`], or all samples if none were.
    pub fn shown_samples(&self) -> &SampleCounts {
        self.shown_test().map_or(self.samples, |test| &test.counts)
    }

    pub fn shown_test(&self) -> Option<&SequentialTest> {
        self.shown_tracker()?.test().filter(|test| test.counts.samples > 0)
    }

    /// Whether a revision of the workload began in the period.
    pub fn has_new_revision(&self) -> bool {
        let rollout = self.workload_state.rollout.as_ref();
        rollout.is_some_and(|rollout| rollout.revisions_after(self.period.start).next().is_some())
    }

    /// Whether a good reply has named the pod.
    pub fn has_answered(&self, pod: &Replica) -> bool {
        self.tally.pods.keys().any(|named| pod.is_named_by(PodReference::parse(named)))
    }

    /// Whether a version has answered, and no longer does.
    pub fn has_left(&self, label: &Name) -> bool {
        let Some(totals) = self.tally.labels.get(label) else { return false };
        let since = self.timeline.replies_after(totals.span.last);
        let share =
            totals.latencies.count() as f64 / self.tally.replies().saturating_sub(since).max(1) as f64;
        // A round robin over many pods can skip a version for many replies, so require some time to pass too.
        since as f64 * share >= MISSED_REPLIES && self.now.since(totals.span.last) > LONGEST_SILENCE
    }

    /// The first tracker that has failed, or else the first tracker.
    fn shown_tracker(&self) -> Option<&SplitTracker> {
        self.splits.iter().find(|tracker| tracker.has_failed).or(self.splits.first())
    }
}

/// The period that a verdict covers.
#[derive(Clone, Copy, Debug, Default)]
pub struct Period {
    pub start: Moment,
    pub command_started: Option<Moment>,
    /// When the command succeeded or, with no command, when the period began.
    pub judged_since: Option<Moment>,
    /// The number of good replies before `judged_since`. They do not count towards a pass.
    pub earlier_replies: u64,
    /// When a controller last began a step. Each step restarts `--settle`.
    pub progressed_at: Moment,
    pub settle: Duration,
    /// How long traffic must be watched once it has settled.
    pub duration: Duration,
    /// The earliest that the period can end, whatever its limits show. Until then a slow period may still
    /// average out.
    pub earliest_end: Moment,
    /// When traffic settled. Reset to `None` if the rollout turns out not to be over.
    pub settled_at: Option<Moment>,
    /// The `--timeout`, once it has run out.
    pub expired_timeout: Option<Duration>,
    /// Whether the cluster was passing when sending stopped.
    pub has_stopped_on_a_pass: bool,
}

impl Period {
    /// Whether the period starts with a rollout, so that early traffic may differ from what is judged.
    pub fn has_rollout(&self) -> bool {
        self.command_started.is_some() || !self.settle.is_zero()
    }

    /// When `--settle` runs out.
    pub fn settle_deadline(&self) -> Option<Moment> {
        Some(self.judged_since?.max(self.progressed_at) + self.settle)
    }

    /// Whether something that has been unfinished since `unfinished_since` has used up `--settle`.
    pub fn has_stalled(&self, unfinished_since: Moment, now: Moment) -> bool {
        // Something that begins after the rollout, such as a pod that an autoscaler adds, gets a full
        // `--settle` too.
        let since = self.judged_since.map(|since| since.max(unfinished_since));
        !self.settle.is_zero() && since.is_some_and(|since| now >= since + self.settle)
    }

    /// Whether `duration` has passed since traffic settled or, if earlier, since the settle deadline.
    pub fn has_lasted(&self, now: Moment) -> bool {
        self.settle_deadline()
            .is_some_and(|deadline| now >= self.settled_at.unwrap_or(deadline).min(deadline) + self.duration)
    }
}
