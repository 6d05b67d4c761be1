//! One sequential test of a split, on the traffic from one moment on.
//!
//! An average of two wrong splits can lie inside the band, so each "stretch" (the traffic since a checkpoint)
//! is also tested by itself.

use super::checkpoints::{Checkpoint, Checkpoints};
use super::counts::SampleCounts;
use super::criteria::{self, Proof, SplitCriteria};
use crate::model::label::Name;
use crate::model::split::Group;
use crate::model::time::{Moment, Span};
use crate::sampling::batch::{Batch, Sample};
use crate::stats::{self, Observations};

pub const REPLIES_BETWEEN_LOOKS: u64 = 32;
/// The part of the alpha for false failures that the test on all evidence gets. The stretches share the rest.
const WHOLE_PART: f64 = 0.75;
/// A stretch with at least this part of the evidence blocks a pass if its mean is outside the band.
const LONG_STRETCH_PART: f64 = 0.25;

/// Part of one cluster's traffic, in the form that the tests of shares need.
pub struct Traffic<'a> {
    /// The labels seen, each with the send time of a request that got it.
    pub labels: Vec<(&'a Name, Moment)>,
    /// Samples in the order in which their connections were opened.
    pub samples: Vec<&'a Sample>,
    /// How many pods have answered so far.
    pub pods: usize,
}

impl<'a> Traffic<'a> {
    pub fn of(batch: &'a Batch, pods: usize) -> Self {
        let labels = batch.labels.iter().map(|replies| (&replies.label, replies.sent.last));
        Self { labels: labels.collect(), samples: batch.samples.iter().collect(), pods }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    Open,
    Holds,
    /// The latest traffic differs from the rest, and has not itself been shown to be inside the band.
    Changed(Change),
    /// A label that should get no traffic answered a request sent at this moment.
    Stray(Name, Moment),
    Outside(Excursion),
}

#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub enum Change {
    Suspected,
    BeyondChance,
}

/// Traffic in which a group's share is shown to be outside its band.
#[derive(Clone, Debug, PartialEq)]
pub struct Excursion {
    pub group: Group,
    pub shares: Observations,
    pub span: Span,
    /// Whether the excursion covers all of the evidence, not only the latest stretch.
    pub is_whole: bool,
}

impl Outcome {
    pub fn is_wrong(&self) -> bool {
        self.wrong_at().is_some()
    }

    /// The send time of the last traffic that shows the split to be wrong.
    pub fn wrong_at(&self) -> Option<Moment> {
        match self {
            Self::Stray(_, sent) => Some(*sent),
            Self::Outside(excursion) => Some(excursion.span.last),
            Self::Open | Self::Holds | Self::Changed(_) => None,
        }
    }
}

#[derive(Clone, Debug)]
pub struct SequentialTest {
    pub criteria: SplitCriteria,
    pub since: Moment,
    pub counts: SampleCounts,
    /// An outcome that [`Outcome::is_wrong`] is final. Any other is recomputed as samples arrive.
    pub outcome: Outcome,
    /// The first excursion too short to fail the test. A round robin over many pods causes those too.
    pub swing: Option<Excursion>,
    /// When the latest sample was opened, and its size.
    pub latest_sample: Option<(Moment, usize)>,
    /// Whether the test has had enough samples for a false verdict. Until then, a restart spends no alpha.
    pub could_have_erred: bool,
    checkpoints: Checkpoints,
}

impl SequentialTest {
    pub fn new(criteria: SplitCriteria, since: Moment) -> Self {
        Self {
            criteria,
            since,
            counts: SampleCounts::default(),
            outcome: Outcome::Open,
            swing: None,
            latest_sample: None,
            could_have_erred: false,
            checkpoints: Checkpoints::default(),
        }
    }

    pub fn observe(&mut self, traffic: &Traffic<'_>) {
        let mut labels = traffic.labels.iter().filter(|(_, sent)| *sent >= self.since);
        if !self.outcome.is_wrong()
            && let Some(&(label, sent)) = labels.find(|(label, _)| self.criteria.split.forbids(label))
        {
            self.outcome = Outcome::Stray(label.clone(), sent);
        }
        let (since, mut has_looked) = (self.since, false);
        for sample in traffic.samples.iter().filter(|sample| sample.opened >= since) {
            self.counts.add(sample, Some(&self.criteria.split));
            self.latest_sample = Some((sample.opened, sample.labels.len()));
            let last_look = self.checkpoints.latest().map_or(0, |latest| latest.replies);
            if self.counts.replies >= last_look + REPLIES_BETWEEN_LOOKS && !self.outcome.is_wrong() {
                self.look_for_excursions(sample.opened, traffic.pods);
                has_looked = true;
            }
        }
        if has_looked && !self.outcome.is_wrong() {
            self.outcome = self.look_for_a_pass(traffic.pods);
        } else if self.outcome == Outcome::Holds
            && !self.criteria.is_met_by(&self.criteria.shares_in(&self.counts))
        {
            // A pass must hold on exactly the samples that the report shows.
            self.outcome = Outcome::Open;
        }
    }

    /// Whether the latest samples are unlike the rest, though they are too few to be judged.
    pub fn has_unusual_end(&self) -> bool {
        let whole = self.criteria.shares_in(&self.counts);
        let mut recent = (self.checkpoints.newest_first())
            .take_while(|old| self.counts.replies - old.replies < criteria::least_replies(old.pods));
        recent.any(|old| {
            old.shares
                .iter()
                .zip(stretch(&whole, old))
                .any(|(before, after)| stats::has_changed(before, &after))
        })
    }

    fn look_for_excursions(&mut self, now: Moment, pods: usize) {
        let (whole, replies) = (self.criteria.shares_in(&self.counts), self.counts.replies);
        let excursion = |shares: &[Observations], part: f64, first: Moment, proof: Proof| {
            let (group, shares) = self.criteria.broken_by(shares, part, proof)?;
            let (span, is_whole) = (Span { first, last: now }, first == self.since);
            Some(Excursion { group: group.clone(), shares: shares.clone(), span, is_whole })
        };
        let since = |checkpoint: &Checkpoint| {
            let part = (1.0 - WHOLE_PART) * criteria::part_for_attempt(checkpoint.number);
            excursion(&stretch(&whole, checkpoint), part, checkpoint.at, Proof::ByReply)
        };
        let with_length = |lengths: std::ops::Range<u64>| {
            self.checkpoints.newest_first().filter(move |old| lengths.contains(&(replies - old.replies)))
        };

        let (least, least_swing) =
            (criteria::least_replies(pods), criteria::least_replies_in_a_stretch(pods));
        if replies >= least {
            self.could_have_erred = true;
            let wrong = excursion(&whole, WHOLE_PART, self.since, Proof::ByConnection)
                .or_else(|| with_length(least..replies).find_map(since));
            self.outcome = wrong.map_or(Outcome::Open, Outcome::Outside);
        }
        if self.swing.is_none() {
            self.swing = with_length(least_swing..least).find_map(since);
        }
        self.checkpoints.push(now, replies, pods, whole);
    }

    fn look_for_a_pass(&self, pods: usize) -> Outcome {
        let (whole, replies) = (self.criteria.shares_in(&self.counts), self.counts.replies);
        if replies < criteria::least_replies(pods) {
            return Outcome::Open;
        }
        // Use the pod count from the stretch's start: pods that joined within it may be the change.
        let long_enough = (self.checkpoints.newest_first())
            .filter(|old| replies - old.replies >= criteria::least_replies_in_a_stretch(old.pods));
        let changes = long_enough.filter_map(|old| {
            let latest = stretch(&whole, old);
            let is_long = (replies - old.replies) as f64 >= replies as f64 * LONG_STRETCH_PART;
            if old.shares.iter().zip(&latest).any(|(before, after)| stats::has_changed(before, after)) {
                (!self.criteria.is_met_by(&latest)).then_some(Change::BeyondChance)
            } else {
                (is_long && !self.criteria.holds_the_means_of(&latest)).then_some(Change::Suspected)
            }
        });
        match (changes.max(), self.criteria.is_met_by(&whole)) {
            (None, true) => Outcome::Holds,
            (None | Some(Change::Suspected), false) => Outcome::Open,
            (Some(change), _) => Outcome::Changed(change),
        }
    }
}

/// Each group's shares since the checkpoint.
fn stretch(whole: &[Observations], checkpoint: &Checkpoint) -> Vec<Observations> {
    whole.iter().zip(&checkpoint.shares).map(|(whole, earlier)| whole.without(earlier)).collect()
}
