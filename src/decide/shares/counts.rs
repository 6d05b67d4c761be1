//! Samples, reduced to what the tests of shares need.

use std::collections::BTreeMap;

use crate::model::limits;
use crate::model::split::{Group, Split};
use crate::sampling::batch::Sample;
use crate::stats::{Observation, Observations};

#[derive(Clone, Debug, Default)]
pub struct SampleCounts {
    pub samples: u64,
    pub replies: u64,
    /// The sizes of all samples, recorded as observations with no hits.
    sizes: Observations,
    /// Each group's observations, from only the samples in which it appears. In all others its share was 0.
    appearances: BTreeMap<Group, Observations>,
}

impl SampleCounts {
    /// `split` says which labels make up [`Group::Rest`].
    pub fn add(&mut self, sample: &Sample, split: Option<&Split>) {
        let (labels, size) = (&sample.labels, sample.labels.len());
        self.sizes.add(Observation { hits: 0, size }, 1);
        self.samples += 1;
        self.replies += labels.len() as u64;
        let mut rest = 0;
        for (index, label) in labels.iter().enumerate() {
            if labels[..index].contains(label) {
                continue;
            }
            let hits = labels.iter().filter(|other| *other == label).count();
            let named = split.is_some_and(|split| split.group_of(label) != Group::Rest);
            let group = Group::Label(label.clone());
            if named
                || self.appearances.len() <= limits::LABELS_PER_CLUSTER
                || self.appearances.contains_key(&group)
            {
                self.appearances.entry(group).or_default().add(Observation { hits, size }, 1);
            }
            rest += if named { 0 } else { hits };
        }
        if rest > 0 {
            self.appearances.entry(Group::Rest).or_default().add(Observation { hits: rest, size }, 1);
        }
    }

    /// The group's share in each sample.
    pub fn of(&self, group: &Group) -> Observations {
        self.appearances.get(group).unwrap_or(&Observations::default()).among(&self.sizes)
    }
}
