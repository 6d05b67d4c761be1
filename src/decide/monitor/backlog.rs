//! Keeps the traffic that has left the window since each Flagger hook was last answered.
//!
//! Flagger sometimes skips its checks, so an error could otherwise come and go between two calls.

use std::collections::BTreeMap;

use super::window::{Slice, Totals};
use crate::model::limits;
use crate::model::plan::TargetId;
use crate::model::time::Moment;

/// Identifies a hook by everything that Flagger sends, since it does not send the hook's own name.
#[derive(Clone, Debug, Default, Eq, Ord, PartialEq, PartialOrd)]
pub struct Hook {
    pub name: String,
    pub namespace: String,
    pub checksum: String,
    pub options: Vec<(String, String)>,
}

#[derive(Debug)]
struct Backlog {
    answered_at: Moment,
    /// The expired traffic of each target that the hook asks about.
    targets: BTreeMap<TargetId, Totals>,
}

#[derive(Debug, Default)]
pub struct Backlogs(BTreeMap<Hook, Backlog>);

impl Backlogs {
    pub fn of(&self, hook: &Hook, id: &TargetId) -> Option<&Totals> {
        self.0.get(hook)?.targets.get(id)
    }

    /// Resets the hook's backlog. If there are too many hooks, the least recently answered is dropped.
    pub fn start_over(&mut self, hook: &Hook, targets: impl Iterator<Item = TargetId>, now: Moment) {
        // Drop the canary's other releases. One may return days later, and must not be blamed for errors in
        // between.
        self.0.retain(|own, _| {
            (&own.name, &own.namespace) != (&hook.name, &hook.namespace) || own.checksum == hook.checksum
        });
        let targets = targets.map(|id| (id, Totals::default())).collect();
        self.0.insert(hook.clone(), Backlog { answered_at: now, targets });
        if self.0.len() > limits::HOOKS
            && let Some((oldest, _)) = self.0.iter().min_by_key(|(_, backlog)| backlog.answered_at)
        {
            self.0.remove(&oldest.clone());
        }
    }

    /// Adds a slice that has left the target's window to the backlogs of the hooks that have not seen it.
    pub fn keep(&mut self, id: &TargetId, slice: &Slice) {
        let unanswered = self.0.values_mut().filter(|backlog| slice.is_news_since(backlog.answered_at));
        unanswered.filter_map(|backlog| backlog.targets.get_mut(id)).for_each(|own| own.add(&slice.totals));
    }
}
