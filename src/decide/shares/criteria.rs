//! The bands that one cluster's shares must be shown to lie in, and at what confidence.

use super::counts::SampleCounts;
use crate::model::plan::Criteria;
use crate::model::split::{Group, Split, Tolerance};
use crate::stats::{self, Band, Observations};

/// The fewest sampled replies for any decision, in all and for each pod. A round robin over many adjacent
/// pods of one version gives very skewed shares until it has gone round a few times.
pub const LEAST_REPLIES: u64 = 360;
const LEAST_REPLIES_PER_POD: u64 = 6;
/// The lower minimums for an interval that can only give a warning or delay a pass.
const LEAST_REPLIES_IN_A_STRETCH: u64 = 64;
const LEAST_REPLIES_PER_POD_IN_A_STRETCH: u64 = 3;

const PREVIEW_OF_ONE_VERSION: u64 = 60;
const PREVIEW_OF_A_MIX: u64 = 240;
/// How often the rarest label should appear in a preview.
const PREVIEW_APPEARANCES: f64 = 3.0;
/// Roughly the extra evidence (in nats) needed because the betting test averages over several stakes.
const COST_OF_MIXING: f64 = 0.2;
/// A band's two edges must be cleared at the same time, which takes about this much longer than one.
const COST_OF_TWO_EDGES: f64 = 1.3;
/// The extra evidence (in nats) that a likelihood-ratio test needs because it is repeated as samples arrive.
const COST_OF_LOOKING: f64 = 2.0;

pub fn least_replies(pods: usize) -> u64 {
    LEAST_REPLIES.max(pods as u64 * LEAST_REPLIES_PER_POD)
}

pub fn least_replies_in_a_stretch(pods: usize) -> u64 {
    LEAST_REPLIES_IN_A_STRETCH.max(pods as u64 * LEAST_REPLIES_PER_POD_IN_A_STRETCH)
}

/// Alpha spending: attempt `n`, counted from 1, gets `1 / (n(n + 1))` of alpha. The parts add up to 1.
pub fn part_for_attempt(attempt: u64) -> f64 {
    1.0 / (attempt as f64 * (attempt as f64 + 1.0))
}

pub fn band(tolerance: Tolerance, expected: f64) -> Band {
    let (lower, upper) = tolerance.band(expected);
    Band { lower, expected, upper }
}

/// The tolerance and the error probabilities for testing a split.
#[derive(Clone, Copy, Debug)]
pub struct Confidence {
    pub tolerance: Tolerance,
    /// The accepted chance of a false pass. A step passes only if every edge of every cluster's bands is
    /// cleared, so this need not be divided among them.
    pass_alpha: f64,
    /// The accepted chance of a false failure. Any one edge can cause that, so it is divided among them.
    fail_alpha: f64,
}

impl Confidence {
    /// `splits` is the number of splits that share the alpha for false failures.
    pub fn new(criteria: &Criteria, splits: usize) -> Self {
        let fail_alpha = criteria.fail_alpha() / splits.max(1) as f64;
        Self { tolerance: criteria.tolerance, pass_alpha: criteria.alpha(), fail_alpha }
    }
}

/// What counts as one independent observation.
#[derive(Clone, Copy)]
pub enum Proof {
    /// Each connection. This is valid behind any balancer, but shows little in only a few dozen connections.
    ByConnection,
    /// Each reply, discounted by the overdispersion between connections. Used for the traffic since a
    /// checkpoint.
    ByReply,
}

/// A split and the confidence to test it at. Every `shares` argument is a result of [`Self::shares_in`].
#[derive(Clone, Debug)]
pub struct SplitCriteria {
    pub split: Split,
    pub tolerance: Tolerance,
    pass_alpha: f64,
    fail_alpha: f64,
}

impl SplitCriteria {
    pub fn new(split: Split, Confidence { tolerance, pass_alpha, fail_alpha }: Confidence) -> Self {
        Self { split, tolerance, pass_alpha, fail_alpha }
    }

    /// Scales both alphas by [`part_for_attempt`].
    pub fn for_attempt(self, attempt: u32) -> Self {
        let part = part_for_attempt(attempt.into());
        Self { pass_alpha: self.pass_alpha * part, fail_alpha: self.fail_alpha * part, ..self }
    }

    /// The shares of each group that should get traffic.
    pub fn shares_in(&self, counts: &SampleCounts) -> Vec<Observations> {
        self.split.served().map(|(group, _)| counts.of(group)).collect()
    }

    /// Whether every share is shown to be inside its band.
    pub fn is_met_by(&self, shares: &[Observations]) -> bool {
        self.split.served().zip(shares).all(|((_, expected), shares)| {
            shares.mean() > Some(0.0) && shares.show_inside(band(self.tolerance, expected), self.pass_alpha)
        })
    }

    pub fn holds_the_means_of(&self, shares: &[Observations]) -> bool {
        let mut bands = self.bands().zip(shares);
        bands.all(|((_, lower, upper), shares)| {
            shares.mean().is_some_and(|mean| (lower..=upper).contains(&mean))
        })
    }

    /// A group whose share is shown to be outside its band, at `part` of the alpha for false failures. If
    /// there are several, picks the named label furthest below its share, which usually explains the rest.
    pub fn broken_by<'s>(
        &self,
        shares: &'s [Observations],
        part: f64,
        proof: Proof,
    ) -> Option<(&Group, &'s Observations)> {
        let alpha = self.fail_alpha * part / (2 * shares.len()) as f64;
        let broken = self.bands().zip(shares).filter_map(|((group, lower, upper), shares)| {
            let is_outside = match proof {
                Proof::ByConnection => shares.show_below(lower, alpha) || shares.show_above(upper, alpha),
                Proof::ByReply => {
                    let (mean, (_, replies)) = (shares.mean()?, shares.totals());
                    replies * stats::divergence(mean, mean.clamp(lower, upper)) / shares.dispersion()
                        >= COST_OF_LOOKING - alpha.ln()
                }
            };
            Some((group, shares, shares.mean().filter(|_| is_outside)? / self.split.share(group)))
        });
        broken
            .min_by(|a, b| (*a.0 == Group::Rest).cmp(&(*b.0 == Group::Rest)).then(a.2.total_cmp(&b.2)))
            .map(|(group, shares, _)| (group, shares))
    }

    /// How many sampled replies [`Self::looks_met_by`] needs.
    pub fn preview_replies(&self) -> u64 {
        let rarest = self.split.served().map(|(_, share)| share).fold(1.0, f64::min);
        if self.split.is_exact() {
            PREVIEW_OF_ONE_VERSION
        } else {
            PREVIEW_OF_A_MIX.max((PREVIEW_APPEARANCES / rarest) as u64)
        }
    }

    /// A quick check that proves nothing: whether each share is within a standard error of its band.
    pub fn looks_met_by(&self, counts: &SampleCounts) -> bool {
        self.bands().all(|(group, lower, upper)| {
            let expected = self.split.share(group);
            let error = (expected * (1.0 - expected) / counts.replies as f64).sqrt();
            counts
                .of(group)
                .mean()
                .is_some_and(|mean| mean > 0.0 && (lower - error..=upper + error).contains(&mean))
        })
    }

    /// About how many one-reply samples a pass takes when the split is just as expected.
    pub fn samples_to_pass(&self) -> f64 {
        let needed = self.bands().flat_map(|(group, lower, upper)| {
            let share = self.split.share(group);
            let edges = [lower, upper].into_iter().filter(|edge| 0.0 < *edge && *edge < 1.0);
            edges.map(move |edge| (COST_OF_MIXING - self.pass_alpha.ln()) / stats::divergence(share, edge))
        });
        let cost = if self.split.is_exact() { 1.0 } else { COST_OF_TWO_EDGES };
        needed.map(|samples| samples * cost).fold(LEAST_REPLIES as f64, f64::max)
    }

    pub fn fail_alpha(&self) -> f64 {
        self.fail_alpha
    }

    /// Each group that should get traffic, with the lowest and highest share that passes.
    pub fn bands(&self) -> impl Iterator<Item = (&Group, f64, f64)> {
        self.split.served().map(|(group, share)| {
            let (lower, upper) = self.tolerance.band(share);
            (group, lower, upper)
        })
    }
}
