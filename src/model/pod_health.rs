//! Whether pods stay up once they are ready. A pod that crashes soon after each start looks well in between.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use super::limits;
use super::name::Name;
use super::replica::{Replica, Role};
use super::time::Moment;

/// A pod that was ready for this long had started well, and later trouble is new trouble.
const STEADY_AFTER: Duration = Duration::from_secs(60);

/// A container's end in a pod that had been ready, and that nothing had told to stop.
#[derive(Clone, Debug)]
pub struct Restart {
    pub at: Moment,
    /// The pod's state at the restart.
    pub pod: Replica,
    /// When the pod appeared. The start, if it was in the first listing.
    pub pod_since: Moment,
}

#[derive(Clone, Debug, Default)]
pub struct PodHealth {
    /// Keyed by name and revision, since a StatefulSet gives an old pod's name to its successor.
    pods: BTreeMap<(Name, Option<Name>), Record>,
    /// The latest ones, oldest first.
    restarts: VecDeque<Restart>,
}

#[derive(Clone, Debug, Default)]
struct Record {
    since: Moment,
    exits: u32,
    was_ready: bool,
    ready_since: Option<Moment>,
    /// When the pod became unsteady. Cleared once it has been ready for [`STEADY_AFTER`] without a break.
    unsteady_since: Option<Moment>,
}

impl PodHealth {
    pub fn record(&mut self, pods: &[Replica], is_first_listing: bool, now: Moment) {
        let mut earlier = std::mem::take(&mut self.pods);
        let since = if is_first_listing { Moment::ZERO } else { now };
        for pod in pods.iter().filter(|pod| !pod.terminating) {
            let mut record = earlier.remove(&key(pod)).unwrap_or(Record { since, ..Record::default() });
            if record.was_ready && pod.exits > record.exits {
                self.restarts.push_back(Restart { at: now, pod: pod.clone(), pod_since: record.since });
            }
            let was_steady = record.ready_since.is_some_and(|since| now >= since + STEADY_AFTER);
            record.unsteady_since =
                record.unsteady_since.filter(|_| !was_steady).or((!pod.ready).then_some(now));
            record.ready_since = record.ready_since.or(Some(now)).filter(|_| pod.ready);
            record.was_ready |= pod.ready;
            record.exits = record.exits.max(pod.exits);
            self.pods.insert(key(pod), record);
        }
        self.restarts.drain(..self.restarts.len().saturating_sub(limits::POD_CHANGES));
    }

    /// Drops the restarts before `moment`.
    pub fn forget_before(&mut self, moment: Moment) {
        while self.restarts.pop_front_if(|restart| restart.at < moment).is_some() {}
    }

    pub fn restarts_after(&self, moment: Moment) -> impl Iterator<Item = &Restart> {
        self.restarts.iter().filter(move |restart| restart.at > moment)
    }

    /// The earliest time since which one of these pods has been unready, ignoring brief readiness. Old pods
    /// do not count.
    pub fn unsteady_since<'a>(&self, pods: impl Iterator<Item = &'a Replica>) -> Option<Moment> {
        let unready = pods.filter(|pod| pod.is_unready() && pod.role != Some(Role::Old));
        unready.filter_map(|pod| self.pods.get(&key(pod))?.unsteady_since).min()
    }

    /// Whether the pod was ready, and is not now.
    pub fn has_relapsed(&self, pod: &Replica) -> bool {
        pod.is_unready() && self.pods.get(&key(pod)).is_some_and(|record| record.was_ready)
    }
}

fn key(pod: &Replica) -> (Name, Option<Name>) {
    (pod.name.clone(), pod.revision.clone())
}
