//! With `--service`: each interval in which the ready pods did not change, for the report.

use std::collections::{BTreeMap, VecDeque};

use crate::decide::shares::tracker::SplitTracker;
use crate::model::label::Name;
use crate::model::time::Moment;
use crate::model::verdict::Verdict;
use crate::model::workload_state::WorkloadState;

const MOST_STRETCHES: usize = 200;

#[derive(Debug)]
pub struct Stretch {
    pub since: Moment,
    /// Ready pods by label, or why they were unknown.
    pub ready: Result<BTreeMap<Name, u64>, String>,
    /// `None` if the interval was not judged.
    pub verdict: Option<Verdict>,
}

#[derive(Debug, Default)]
pub struct Stretches {
    /// The latest intervals. The last is the current one.
    pub history: VecDeque<Stretch>,
    has_failed: bool,
}

impl Stretches {
    pub fn begin(&mut self, workload_state: &WorkloadState, now: Moment) {
        if self.history.len() == MOST_STRETCHES {
            self.history.pop_front();
        }
        let ready = workload_state.lost.clone().map_or_else(|| Ok(workload_state.ready_counts()), Err);
        self.history.push_back(Stretch { since: now, ready, verdict: None });
    }

    /// Gives the current interval the verdict of the ready pods' test, unless an earlier one has failed.
    pub fn note_verdict(&mut self, splits: &[SplitTracker]) {
        let tracker =
            splits.iter().find(|tracker| tracker.source.is_ready_pods() && tracker.test().is_some());
        if let (Some(tracker), Some(stretch), false) = (tracker, self.history.back_mut(), self.has_failed) {
            self.has_failed = tracker.has_failed;
            stretch.verdict =
                if self.has_failed { Some(Verdict::Fail) } else { tracker.holds().then_some(Verdict::Pass) };
        }
    }
}
