//! The latest samples. Taken before a command, they show what it has to change and what a rollback must
//! restore.

use std::collections::{BTreeMap, VecDeque};

use crate::decide::mix::Counts;
use crate::decide::shares::counts::SampleCounts;
use crate::decide::shares::criteria::{LEAST_REPLIES, SplitCriteria};
use crate::model::label::{Name, UNKNOWN_POD};
use crate::model::split::Split;
use crate::model::time::Moment;
use crate::sampling::batch::Sample;

#[derive(Debug, Default)]
pub struct Baseline {
    samples: VecDeque<Sample>,
    pub replies: u64,
}

impl Baseline {
    pub fn extend(&mut self, samples: Vec<Sample>) {
        self.replies += samples.iter().map(|sample| sample.labels.len() as u64).sum::<u64>();
        self.samples.extend(samples);
        while let Some(oldest) =
            self.samples.pop_front_if(|oldest| self.replies - oldest.labels.len() as u64 >= LEAST_REPLIES)
        {
            self.replies -= oldest.labels.len() as u64;
        }
    }

    pub fn forget_before(&mut self, moment: Moment) {
        while let Some(oldest) = self.samples.pop_front_if(|oldest| oldest.opened < moment) {
            self.replies -= oldest.labels.len() as u64;
        }
    }

    pub fn is_full(&self) -> bool {
        self.replies >= LEAST_REPLIES
    }

    pub fn counts(&self, split: &Split) -> SampleCounts {
        let mut counts = SampleCounts::default();
        self.samples.iter().for_each(|sample| counts.add(sample, Some(split)));
        counts
    }

    pub fn looks_like(&self, criteria: &SplitCriteria) -> bool {
        criteria.looks_met_by(&self.counts(&criteria.split))
            && !self.labels().any(|label| criteria.split.forbids(label))
    }

    pub fn by_label(&self) -> Counts {
        let mut counts = Counts::new();
        self.labels().for_each(|label| *counts.entry(label.clone()).or_default() += 1);
        counts
    }

    /// The shares as they were sampled.
    pub fn split(&self) -> Option<Split> {
        let known: Vec<&Name> = self.labels().filter(|label| &***label != UNKNOWN_POD).collect();
        let mut shares = BTreeMap::new();
        known.iter().for_each(|&label| *shares.entry(label.clone()).or_default() += 1.0 / known.len() as f64);
        Split::of_shares(shares)
    }

    fn labels(&self) -> impl Iterator<Item = &Name> {
        self.samples.iter().flat_map(|sample| &sample.labels)
    }
}
