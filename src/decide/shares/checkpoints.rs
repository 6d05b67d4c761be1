//! Snapshots of the counts at earlier times, so that the traffic since each can be judged by itself.

use crate::model::time::Moment;
use crate::stats::Observations;

/// About how many checkpoints are kept for each doubling of age.
const PER_DOUBLING: u64 = 4;

#[derive(Clone, Debug)]
pub struct Checkpoint {
    /// The checkpoint's sequence number, from 1.
    pub number: u64,
    pub at: Moment,
    pub replies: u64,
    /// How many pods had answered.
    pub pods: usize,
    /// The observations of each group that should get traffic, in the split's order.
    pub shares: Vec<Observations>,
}

/// Older checkpoints are thinned out, so their number grows only with the logarithm of the run's length.
#[derive(Clone, Debug, Default)]
pub struct Checkpoints(Vec<Checkpoint>);

impl Checkpoints {
    pub fn push(&mut self, at: Moment, replies: u64, pods: usize, shares: Vec<Observations>) {
        let number = self.latest().map_or(1, |latest| latest.number + 1);
        self.0.retain(|old| number - old.number <= (2 * PER_DOUBLING) << old.number.trailing_zeros());
        self.0.push(Checkpoint { number, at, replies, pods, shares });
    }

    pub fn latest(&self) -> Option<&Checkpoint> {
        self.0.last()
    }

    pub fn newest_first(&self) -> impl Iterator<Item = &Checkpoint> {
        self.0.iter().rev()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_million_leave_few_and_one_near_every_age() {
        let mut checkpoints = Checkpoints::default();
        (0..1_000_000).for_each(|_| checkpoints.push(Moment::ZERO, 0, 0, Vec::new()));
        let ages: Vec<u64> = checkpoints.newest_first().map(|old| 1_000_001 - old.number).collect();
        assert!(ages.len() < 90 && ages[ages.len() - 1] > 750_000, "{ages:?}");
        assert!(ages.windows(2).all(|pair| pair[1] <= pair[0] + pair[0].div_ceil(3)), "{ages:?}");
    }
}
