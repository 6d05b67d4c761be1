//! One change of a route's weights, and how long traffic took to follow it.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::model::label::Name;
use crate::model::limits;
use crate::model::split::{Group, Split, Tolerance};
use crate::model::time::{Moment, Span};
use crate::model::verdict::Verdict;
use crate::sampling::batch::Sample;
use crate::stats::{Chances, ChangePoint};

/// The log-likelihood ratio at which traffic seems to have changed. A false alarm only starts a test early.
const LOOKS_CHANGED: f64 = 6.0;

#[derive(Clone, Debug)]
pub struct Shift {
    pub at: Moment,
    /// The split that traffic last followed. `None` if that is unknown, and then the shift is not timed.
    pub before: Option<Split>,
    /// `None` while a backend has no ready pod, or its version is unknown.
    pub after: Option<Split>,
    /// Inconclusive until the shares are shown to be right or wrong.
    pub verdict: Verdict,
    /// Whether traffic seems to have followed, and has not been shown otherwise since.
    pub has_arrived: bool,
    /// Whether traffic seemed to have followed, and a test then showed that it had not. A pass clears this.
    pub was_refuted: bool,
    /// When the next shift came.
    pub ended_at: Option<Moment>,
    /// The sampled replies since the change, by label, until the timing ends.
    pub seen: BTreeMap<Name, u64>,
    /// Whether traffic at the old split would lie outside the new band.
    is_distinct: bool,
    is_being_timed: bool,
    timed_until: Moment,
    change: ChangePoint<Span>,
    /// Page's CUSUM statistic: the evidence that the latest samples follow the new split.
    recent_evidence: f64,
    /// The samples since the change, kept until the timing ends. They are weighed again if a backend's
    /// version is learned only from its first reply.
    early_samples: Vec<Sample>,
}

impl Shift {
    pub fn new(at: Moment, before: Option<Split>) -> Self {
        Self {
            at,
            before,
            after: None,
            verdict: Verdict::Inconclusive,
            has_arrived: false,
            was_refuted: false,
            ended_at: None,
            seen: BTreeMap::new(),
            is_distinct: false,
            is_being_timed: true,
            timed_until: at,
            change: ChangePoint::new(Span::at(at)),
            recent_evidence: 0.0,
            early_samples: Vec::new(),
        }
    }

    /// Sets the split that the new weights give. Once traffic has converged, a different split means that
    /// pods have changed, which is no part of this shift.
    pub fn expect(&mut self, split: Option<&Split>, tolerance: Tolerance) {
        if self.has_arrived || !self.is_being_timed {
            return self.end_timing();
        }
        self.after = split.cloned();
        self.is_distinct =
            self.before.as_ref().zip(split).is_some_and(|(old, new)| !lies_within(old, new, tolerance));
        (self.change, self.recent_evidence) = (ChangePoint::new(Span::at(self.at)), 0.0);
        let early_samples = std::mem::take(&mut self.early_samples);
        early_samples.iter().for_each(|sample| self.weigh(sample));
        self.early_samples = early_samples;
    }

    /// Every reply in a sample counts, because a sample has several only if the balancer picks per request.
    pub fn add(&mut self, sample: &Sample) {
        if !self.is_being_timed || sample.opened < self.at {
            return;
        }
        for label in &sample.labels {
            if self.seen.len() < limits::LABELS_PER_CLUSTER || self.seen.contains_key(label) {
                *self.seen.entry(label.clone()).or_default() += 1;
            }
        }
        if self.early_samples.len() < limits::SAMPLES_IN_A_WINDOW {
            self.early_samples.push(sample.clone());
        }
        self.timed_until = sample.ended;
        self.weigh(sample);
    }

    /// Whether a test of the new split is worth beginning.
    pub fn looks_followed(&self) -> bool {
        !self.is_being_timed || !self.is_distinct || self.recent_evidence >= LOOKS_CHANGED
    }

    /// A first sign of convergence can be chance, so a shift that has ended also needs a convergence time.
    pub fn seems_followed(&self) -> bool {
        let needs_timing = self.is_distinct && self.ended_at.is_some();
        self.has_arrived && !self.was_refuted && (!needs_timing || self.convergence().is_some())
    }

    pub fn refute(&mut self) {
        if self.is_being_timed {
            (self.has_arrived, self.was_refuted, self.recent_evidence) = (false, true, 0.0);
        }
    }

    /// Sets the verdict, unless the shift has already failed.
    pub fn conclude(&mut self, verdict: Verdict) {
        if self.verdict != Verdict::Fail {
            self.verdict = verdict;
            self.has_arrived = if self.is_being_timed { verdict == Verdict::Pass } else { self.has_arrived };
            self.was_refuted &= !self.has_arrived;
            self.end_timing();
        }
    }

    pub fn end_timing(&mut self) {
        (self.is_being_timed, self.early_samples) = (false, Vec::new());
    }

    /// Bounds on how long traffic took to follow, if it did. If the samples cannot tell the two splits apart,
    /// the upper bound is when the new split was shown to hold.
    pub fn convergence(&self) -> Option<(Duration, Duration)> {
        let (lower, upper) = self.change.interval();
        let upper =
            upper.map(|span| span.last).or((self.verdict == Verdict::Pass).then_some(self.timed_until))?;
        (self.has_arrived && !self.was_refuted).then(|| (lower.first.since(self.at), upper.since(self.at)))
    }

    /// The time until which traffic is shown not to have followed, with confidence `1 - alpha`.
    pub fn unfollowed_until(&self, alpha: f64) -> Moment {
        if self.is_distinct { self.change.not_before(alpha).first } else { self.at }
    }

    fn weigh(&mut self, sample: &Sample) {
        let (Some(before), Some(after)) = (&self.before, &self.after) else { return };
        for label in &sample.labels {
            let chance = |split: &Split| split.share(&Group::Label(label.clone()));
            let chances = Chances { before: chance(before), after: chance(after) };
            self.change.add(Span { first: sample.opened, last: sample.ended }, chances);
            self.recent_evidence = (self.recent_evidence + chances.evidence_of_change()).max(0.0);
        }
    }
}

/// Whether traffic that follows `old` would pass as `new`.
fn lies_within(old: &Split, new: &Split, tolerance: Tolerance) -> bool {
    old.served().all(|(group, _)| new.share(group) > 0.0)
        && new.served().all(|(group, share)| {
            let (lower, upper) = tolerance.band(share);
            old.share(group) > 0.0 && (lower..=upper).contains(&old.share(group))
        })
}
