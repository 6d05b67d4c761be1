//! Turns the first few replies on each new connection into one sample.

use std::collections::{BTreeMap, VecDeque};

use super::batch::Sample;
use crate::model::label::Name;
use crate::model::time::Moment;

/// The largest sample, for a balancer that picks per request. Each reply then tells as much as a new
/// connection.
const MIXED_SAMPLE_SIZE: usize = 8;
/// The sample size is reconsidered after this many sampled replies.
const REVIEW_EVERY: u32 = 128;

/// A sample that a connection is still collecting.
#[derive(Debug)]
pub struct OpenSample {
    number: u64,
    requests_left: usize,
    sample: Sample,
}

#[derive(Debug, Default)]
pub struct Sampler {
    /// Samples in the order their connections opened, `None` while unfinished. Completion order would favour
    /// the faster version.
    waiting: VecDeque<Option<Sample>>,
    released: u64,
    mixed: bool,
    review: Review,
}

impl Sampler {
    pub fn largest_size(&self) -> usize {
        if self.mixed { MIXED_SAMPLE_SIZE } else { 1 }
    }

    /// Opens a sample. Its size is fixed now, from earlier connections alone, or the sample would be biased.
    pub fn open(&mut self, size: usize, now: Moment) -> OpenSample {
        let number = self.released + self.waiting.len() as u64;
        self.waiting.push_back(None);
        OpenSample {
            number,
            requests_left: size,
            sample: Sample { opened: now, ended: now, labels: Vec::with_capacity(size) },
        }
    }

    /// Adds one request's label, if it got one. Returns the sample unless it is now complete.
    pub fn add(&mut self, mut draw: OpenSample, label: Option<&Name>, now: Moment) -> Option<OpenSample> {
        draw.sample.ended = now;
        if let Some(label) = label {
            draw.sample.labels.push(label.clone());
            self.review.add(label);
            if self.review.replies == REVIEW_EVERY {
                self.mixed = std::mem::take(&mut self.review).is_mixed();
            }
        }
        draw.requests_left -= 1;
        if draw.requests_left > 0 {
            return Some(draw);
        }
        self.file(draw);
        None
    }

    /// Ends a sample whose connection closed early. Closing may depend on the version, which biases short
    /// samples, so the next samples have one reply each.
    pub fn cut_short(&mut self, draw: OpenSample) {
        (self.mixed, self.review.cut_short) = (false, true);
        self.file(draw);
    }

    pub fn saw_one_connection_change_label(&mut self) {
        self.review.varies_in_a_connection = true;
    }

    /// Takes the finished samples, up to the first that is still open.
    pub fn release(&mut self) -> Vec<Sample> {
        let ready = self.waiting.iter().take_while(|sample| sample.is_some()).count();
        self.released += ready as u64;
        self.waiting.drain(..ready).flatten().filter(|sample| !sample.labels.is_empty()).collect()
    }

    fn file(&mut self, draw: OpenSample) {
        if let Some(place) = self.waiting.get_mut((draw.number - self.released) as usize) {
            *place = Some(draw.sample);
        }
    }
}

/// Checks whether consecutive replies differ in label as often as independent ones would. They do not if the
/// balancer picks per connection, or goes round robin over many adjacent pods of one version.
#[derive(Debug, Default)]
struct Review {
    replies: u32,
    changes: u32,
    previous: Option<Name>,
    counts: BTreeMap<Name, u32>,
    varies_in_a_connection: bool,
    cut_short: bool,
}

impl Review {
    fn add(&mut self, label: &Name) {
        self.replies += 1;
        *self.counts.entry(label.clone()).or_default() += 1;
        self.changes +=
            u32::from(self.previous.replace(label.clone()).is_some_and(|previous| previous != *label));
    }

    fn is_mixed(&self) -> bool {
        let replies = f64::from(self.replies);
        let chance_of_a_repeat: f64 = self.counts.values().map(|&n| (f64::from(n) / replies).powi(2)).sum();
        let changes_if_independent = replies * (1.0 - chance_of_a_repeat);
        self.varies_in_a_connection
            && !self.cut_short
            && f64::from(self.changes) > changes_if_independent * 0.6
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slow_connection_holds_back_the_later_ones() {
        let mut sampler = Sampler::default();
        let (slow, fast) = (sampler.open(1, Moment::ZERO), sampler.open(1, Moment::ZERO));
        sampler.add(fast, Some(&"fast".into()), Moment::ZERO);
        assert!(sampler.release().is_empty());
        sampler.add(slow, Some(&"slow".into()), Moment::ZERO);
        let order: Vec<Name> = sampler.release().into_iter().flat_map(|sample| sample.labels).collect();
        assert_eq!(order, ["slow".into(), "fast".into()]);
    }

    fn size_after(varies_in_a_connection: bool, run_length: u32) -> usize {
        let mut sampler = Sampler::default();
        sampler.review.varies_in_a_connection = varies_in_a_connection;
        for reply in 0..REVIEW_EVERY {
            let draw = sampler.open(1, Moment::ZERO);
            sampler.add(draw, Some(&(reply / run_length % 2).to_string().into()), Moment::ZERO);
        }
        sampler.largest_size()
    }

    #[test]
    fn samples_grow_only_where_a_connection_mixes_versions_well() {
        assert_eq!(size_after(true, 2), MIXED_SAMPLE_SIZE);
        assert_eq!(size_after(false, 2), 1);
        assert_eq!(size_after(true, 30), 1);
    }
}
