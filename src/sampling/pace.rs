//! Send times for a fixed request rate.

use std::time::Duration;

use fastrand::Rng;

use crate::model::time::Moment;

const MOST_SENDS_IN_A_BLOCK: u64 = 16;
const LONGEST_BLOCK_SECONDS: f64 = 0.25;

/// Each short block of time gets its exact number of sends, at independent random times.
///
/// Jitter within each send's own slot would not be random enough: two probers would mostly alternate, and
/// each would reach only every other pod of a round-robin balancer.
#[derive(Debug)]
pub struct Pace {
    rate: f64,
    start: Moment,
    /// The index of the next send. A slot lasts `1 / rate`.
    slot: u64,
    block_end: u64,
    /// The time of the next send, in slots.
    position: f64,
    rng: Rng,
}

impl Pace {
    pub fn new(rate: f64, start: Moment, rng: Rng) -> Self {
        Self { rate, start, slot: 0, block_end: 1, position: 0.0, rng }
    }

    pub fn next(&self) -> Moment {
        self.start + Duration::from_secs_f64(self.position / self.rate)
    }

    pub fn mean_gap(&self) -> Duration {
        Duration::from_secs_f64(self.rate.recip())
    }

    /// The next send, if it is due by `now`.
    pub fn take_due(&mut self, now: Moment) -> Option<Moment> {
        let due = self.next();
        (due <= now).then(|| {
            self.enter(self.slot + 1);
            due
        })
    }

    /// Skips the sends whose slots ended by `now`, and returns how many.
    pub fn skip_to(&mut self, now: Moment) -> u64 {
        let slot = (now.since(self.start).as_secs_f64() * self.rate) as u64;
        let skipped = slot.saturating_sub(self.slot);
        if skipped > 0 {
            self.block_end = slot;
            self.enter(slot);
        }
        skipped
    }

    fn enter(&mut self, slot: u64) {
        self.slot = slot;
        if slot == self.block_end {
            let sends = ((self.rate * LONGEST_BLOCK_SECONDS) as u64).clamp(1, MOST_SENDS_IN_A_BLOCK);
            (self.position, self.block_end) = (slot as f64, slot + sends);
        }
        // Draw the minimum of the block's remaining send times, each uniform over the rest of the block.
        let earliest = 1.0 - self.rng.f64().powf(1.0 / (self.block_end - slot) as f64);
        self.position += (self.block_end as f64 - self.position) * earliest;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sends_until(pace: &mut Pace, seconds: u64) -> Vec<Moment> {
        std::iter::from_fn(|| pace.take_due(Moment::ZERO + Duration::from_secs(seconds))).collect()
    }

    #[test]
    fn the_rate_does_not_drift() {
        for (rate, sends) in [(0.5, 50), (100.0, 10_000), (3333.0, 333_300)] {
            let mut pace = Pace::new(rate, Moment::ZERO, Rng::with_seed(1));
            let slack = if rate < 4.0 { 0 } else { MOST_SENDS_IN_A_BLOCK as usize };
            assert!(sends_until(&mut pace, 100).len().abs_diff(sends) <= slack);
        }
    }

    #[test]
    fn two_probers_do_not_take_turns() {
        for offset_ms in [0, 3, 5, 80] {
            let sends = |seed: u64, start: u64| {
                let mut pace =
                    Pace::new(100.0, Moment::ZERO + Duration::from_millis(start), Rng::with_seed(seed));
                sends_until(&mut pace, 400).into_iter().map(move |at| (at, seed))
            };
            let mut all: Vec<(Moment, u64)> = sends(1, 0).chain(sends(2, offset_ms)).collect();
            all.sort();
            let first_on_even = all.iter().step_by(2).filter(|(_, seed)| *seed == 1).count();
            assert!(first_on_even.abs_diff(20_000) < 600, "{first_on_even} at {offset_ms} ms");
        }
    }

    #[test]
    fn sends_are_in_order_but_unevenly_spaced() {
        let sends = sends_until(&mut Pace::new(100.0, Moment::ZERO, Rng::with_seed(1)), 10);
        let gaps: Vec<u128> = sends.windows(2).map(|pair| pair[1].since(pair[0]).as_millis()).collect();
        assert!(gaps.iter().any(|&gap| gap < 3) && gaps.iter().any(|&gap| gap > 17));
    }

    #[test]
    fn every_slot_is_sent_or_skipped() {
        let mut pace = Pace::new(80.0, Moment::ZERO, Rng::with_seed(1));
        let before = sends_until(&mut pace, 1).len() as u64;
        let skipped = pace.skip_to(Moment::ZERO + Duration::from_secs(7));
        assert_eq!((before + skipped, sends_until(&mut pace, 10).len()), (560, 240));
    }
}
