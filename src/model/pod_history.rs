//! When a Service's pods became ready, began to stop, and went.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use super::limits;
use super::replica::Replica;
use super::time::{Moment, Span};

/// Pods and endpoints have a watch each, so what is one change may be told as two, this far apart.
const BETWEEN_WATCHES: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Transition {
    Ready,
    /// Out of the endpoints, though not being deleted.
    Unready,
    Stopping,
    Gone,
}

#[derive(Clone, Debug)]
pub struct PodChange {
    pub at: Moment,
    /// The pod's state at the change.
    pub pod: Arc<Replica>,
    pub transition: Transition,
    /// Whether the pod was ready until this change.
    pub was_serving: bool,
    /// How many pods serve after it.
    pub ready_pods: usize,
}

/// The latest changes, oldest first.
#[derive(Clone, Debug, Default)]
pub struct PodHistory(VecDeque<PodChange>);

impl PodHistory {
    pub fn record(&mut self, before: &[Replica], after: &[Replica], now: Moment) {
        // A StatefulSet gives an old pod's name to its successor.
        let key = |pod: &Replica| (pod.name.clone(), pod.revision.clone());
        let mut earlier: BTreeMap<_, &Replica> = before.iter().map(|pod| (key(pod), pod)).collect();
        let ready_pods = after.iter().filter(|pod| pod.ready && !pod.terminating).count();
        for pod in after {
            let (was_ready, was_terminating) =
                earlier.remove(&key(pod)).map_or((false, false), |old| (old.ready, old.terminating));
            let transition = match (pod.terminating, pod.ready) {
                (true, _) if !was_terminating => Transition::Stopping,
                (false, true) if !was_ready => Transition::Ready,
                (false, false) if was_ready => Transition::Unready,
                _ => continue,
            };
            self.note(pod, transition, was_ready, ready_pods, now);
        }
        earlier.values().for_each(|pod| self.note(pod, Transition::Gone, pod.ready, ready_pods, now));
        self.0.drain(..self.0.len().saturating_sub(limits::POD_CHANGES));
    }

    /// Drops the changes before `moment`, except the last: it says how many pods were ready at `moment`.
    pub fn forget_before(&mut self, moment: Moment) {
        let old = self.0.partition_point(|change| change.at < moment);
        self.0.drain(..old.saturating_sub(1));
    }

    pub fn since(&self, moment: Moment) -> impl DoubleEndedIterator<Item = &PodChange> {
        self.0.range(self.0.partition_point(|change| change.at < moment)..)
    }

    /// Whether no pod was ready for a good part of that time.
    pub fn was_empty_during(&self, span: Span, now: Moment) -> bool {
        let mut empty_since = None;
        let mut counts = self.0.iter().map(|change| (change.at, change.ready_pods)).chain([(now, 1)]);
        counts.any(|(at, ready_pods)| {
            let since = *empty_since.get_or_insert(at);
            empty_since = empty_since.filter(|_| ready_pods == 0);
            at >= since + BETWEEN_WATCHES && since <= span.last && at >= span.first
        })
    }

    fn note(
        &mut self,
        pod: &Replica,
        transition: Transition,
        was_ready: bool,
        ready_pods: usize,
        at: Moment,
    ) {
        let is_its_removal =
            |change: &PodChange| change.pod.name == pod.name && change.transition == Transition::Unready;
        let was_serving = was_ready || self.since(at - BETWEEN_WATCHES).any(is_its_removal);
        self.0.push_back(PodChange { at, pod: Arc::new(pod.clone()), transition, was_serving, ready_pods });
    }
}
