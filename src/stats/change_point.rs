//! When traffic went from one split to another, as an interval (Siegmund, "Confidence sets in
//! change-point problems"). It takes the samples one at a time, and keeps only a few.

use std::collections::VecDeque;

/// The times whose log-likelihood is within this of the best form a 99% interval.
const WITHIN: f64 = 5.3;
/// How much better a stage between the two splits must explain the samples, to be believed.
const GRADUAL_BEYOND_CHANCE: f64 = 7.0;
/// Stands for a chance of 0, so that one stray reply weighs much but not infinitely.
const LEAST_CHANCE: f64 = 1e-6;

/// The chance of one sample's label under the split before the change, and under that after it.
#[derive(Clone, Copy, Debug)]
pub struct Chances {
    pub before: f64,
    pub after: f64,
}

impl Chances {
    /// The log-likelihood ratio: positive if the sample looks like the split after the change.
    pub fn evidence_of_change(self) -> f64 {
        (self.after.max(LEAST_CHANCE) / self.before.max(LEAST_CHANCE)).ln()
    }
}

/// `T` is time.
#[derive(Clone, Debug)]
pub struct ChangePoint<T> {
    /// The likelihood that all traffic changed at once.
    sudden: Likelihood<T>,
    /// Half of it changed first, as when the replicas of an ingress take a change at different times.
    gradual: Likelihood<T>,
}

impl<T: Copy> ChangePoint<T> {
    /// The change came no earlier than `start`.
    pub fn new(start: T) -> Self {
        Self { sudden: Likelihood::new(start), gradual: Likelihood::new(start) }
    }

    /// Samples come in order of time.
    pub fn add(&mut self, at: T, chances: Chances) {
        let halfway = Chances { before: f64::midpoint(chances.before, chances.after), ..chances };
        self.sudden.step(at, self.sudden.latest - chances.evidence_of_change());
        self.gradual.step(at, (self.gradual.latest - halfway.evidence_of_change()).max(self.sudden.latest));
    }

    /// When the change was complete. There is no upper end while it may be yet to come.
    pub fn interval(&self) -> (T, Option<T>) {
        let likelihood = self.likelihood();
        (likelihood.earliest(WITHIN), likelihood.upper_end)
    }

    /// A time that the change is shown not to have come before, wrongly with a chance of at most
    /// `alpha`, however often this is asked. It is never later than the interval's lower end.
    pub fn not_before(&self, alpha: f64) -> T {
        self.likelihood().earliest(WITHIN.max(-alpha.ln()))
    }

    fn likelihood(&self) -> &Likelihood<T> {
        let is_gradual = self.gradual.best - self.sudden.best > GRADUAL_BEYOND_CHANCE;
        if is_gradual { &self.gradual } else { &self.sudden }
    }
}

/// The log-likelihood that the change came just after each sample, less that of a change at the start.
#[derive(Clone, Debug)]
struct Likelihood<T> {
    start: T,
    latest: f64,
    best: f64,
    /// The likelihood's record highs and their times. Only these times can be the interval's lower end.
    records: VecDeque<(T, f64)>,
    upper_end: Option<T>,
}

impl<T: Copy> Likelihood<T> {
    /// Records further than this below the best are forgotten. No `alpha` in use reaches them.
    const KEPT_WITHIN: f64 = 40.0;

    fn new(start: T) -> Self {
        Self { start, latest: 0.0, best: 0.0, records: [(start, 0.0)].into(), upper_end: None }
    }

    fn step(&mut self, at: T, value: f64) {
        self.latest = value;
        if value > self.best {
            self.best = value;
            self.records.push_back((at, value));
            while self.records.pop_front_if(|(_, old)| *old < value - Self::KEPT_WITHIN).is_some() {}
        }
        self.upper_end = self.upper_end.or(Some(at)).filter(|_| value < self.best - WITHIN);
    }

    fn earliest(&self, within: f64) -> T {
        self.records.iter().find(|(_, value)| *value >= self.best - within).map_or(self.start, |(at, _)| *at)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each letter is a sample, numbered from 1: `o` is only possible before the change, `n` only after.
    fn interval(samples: &str) -> (usize, Option<usize>) {
        let mut change = ChangePoint::new(0);
        for (at, sample) in (1..).zip(samples.chars()) {
            let after = f64::from(sample == 'n');
            change.add(at, Chances { before: 1.0 - after, after });
        }
        change.interval()
    }

    #[test]
    fn a_clean_switch_lies_between_two_samples() {
        let (lower, upper) = interval("ooooonnnnnnnnnnnnnnn");
        assert_eq!((lower, upper), (5, Some(6)));
        assert_eq!(interval("nnnnn"), (0, Some(1)));
    }

    #[test]
    fn a_change_that_has_not_come_has_no_upper_end() {
        assert_eq!(interval("oooooo"), (6, None));
        assert_eq!(interval(""), (0, None));
    }

    #[test]
    fn a_change_in_stages_is_complete_only_after_the_last() {
        let (lower, upper) = interval(&format!("ooooo{}{}", "nnno".repeat(10), "n".repeat(30)));
        assert!(lower == 45 && upper > Some(45), "{lower} {upper:?}");
    }
}
