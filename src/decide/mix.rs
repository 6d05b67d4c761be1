//! The versions' shares over the last minute, for a step that has no split to test them against.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use super::durations::{LEAST_WATCH, STEADY_MIX};
use super::shares::criteria::LEAST_REPLIES;
use crate::model::label::Name;
use crate::model::limits::LABELS_PER_CLUSTER;
use crate::model::time::Moment;
use crate::sampling::batch::Sample;
use crate::stats::{self, Observations};

const SLOT: Duration = Duration::from_millis(500);
/// Detecting a change takes at least this many sampled replies on each side of it.
const FEWEST_REPLIES: u64 = 32;

/// Sampled replies by version.
pub type Counts = BTreeMap<Name, u64>;

#[derive(Clone, Debug, Default)]
pub struct Mix {
    labels: Vec<Name>,
    /// Each slot's start, and its count for each of the `labels` known by then.
    slots: VecDeque<(Moment, Vec<u32>)>,
    /// The traffic before the command. Set only if nothing but traffic can show when the release is over.
    pub before: Option<Counts>,
}

impl Mix {
    pub fn record(&mut self, Sample { opened, labels, .. }: &Sample) {
        if self.slots.back().is_none_or(|(start, _)| *opened >= *start + SLOT) {
            self.slots.push_back((*opened, Vec::new()));
        }
        while self.slots.pop_front_if(|(start, _)| *start + STEADY_MIX + LEAST_WATCH < *opened).is_some() {}
        let Some((_, counts)) = self.slots.back_mut() else { return };
        for label in labels {
            if !self.labels.contains(label) && self.labels.len() < LABELS_PER_CLUSTER {
                self.labels.push(label.clone());
            }
            counts.resize(self.labels.len(), 0);
            self.labels
                .iter()
                .position(|known| known == label)
                .into_iter()
                .for_each(|place| counts[place] += 1);
        }
    }

    pub fn counts_since(&self, since: Moment) -> Counts {
        let total = |place| self.since(since).map(|counts| count(counts, place)).sum();
        self.labels.iter().enumerate().map(|(place, label)| (label.clone(), total(place))).collect()
    }

    /// Whether some share in the traffic since then has changed by more than chance explains.
    pub fn has_moved_since(&self, since: Moment) -> bool {
        let size = |counts: &[u32]| counts.iter().copied().map(u64::from).sum::<u64>();
        let all: u64 = self.since(since).map(size).sum();
        // A round robin over many pods looks like a change over any short interval, so require long ones.
        let least = (all / 3).clamp(FEWEST_REPLIES, LEAST_REPLIES);
        let has_moved = |place| {
            let all_own: u64 = self.since(since).map(|counts| count(counts, place)).sum();
            let (mut own, mut replies) = (0, 0);
            self.since(since).any(|counts| {
                (own, replies) = (own + count(counts, place), replies + size(counts));
                replies.min(all - replies) >= least && differs((own, replies), (all_own - own, all - replies))
            })
        };
        self.labels.len() > 1 && (0..self.labels.len()).any(has_moved)
    }

    fn since(&self, since: Moment) -> impl Iterator<Item = &[u32]> {
        self.slots.iter().filter(move |(start, _)| *start >= since).map(|(_, counts)| &counts[..])
    }
}

/// Whether some version's share differs between the two by more than chance explains.
pub fn have_different_shares(one: &Counts, other: &Counts) -> bool {
    let share = |counts: &Counts, label| (counts.get(label).copied().unwrap_or(0), counts.values().sum());
    one.keys().chain(other.keys()).any(|label| differs(share(one, label), share(other, label)))
}

fn count(counts: &[u32], place: usize) -> u64 {
    counts.get(place).copied().unwrap_or(0).into()
}

/// Each argument is one version's replies, and the total replies.
fn differs(one: (u64, u64), other: (u64, u64)) -> bool {
    let [one, other] = [one, other].map(|(own, all)| Observations::of_coin(own, all - own));
    stats::has_changed(&one, &other)
}
