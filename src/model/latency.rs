//! An HDR histogram of latencies, accurate to 1%.

use std::time::Duration;

use hdrhistogram::{Counter, Histogram};

const SIGNIFICANT_DIGITS: u8 = 2;

/// Most histograms of a run stay small, and a thousand clusters have over ten thousand of them.
#[derive(Clone, Debug)]
pub enum Latencies {
    /// The compact form, used while the total count fits in one bucket.
    Narrow(Histogram<u16>),
    Wide(Histogram<u64>),
}

/// Runs the same expression on either kind.
macro_rules! with {
    ($latencies:expr, $histogram:ident => $expression:expr) => {
        match $latencies {
            Latencies::Narrow($histogram) => $expression,
            Latencies::Wide($histogram) => $expression,
        }
    };
}

impl Default for Latencies {
    #[expect(clippy::expect_used, reason = "the precision is a valid constant")]
    fn default() -> Self {
        Self::Narrow(Histogram::new(SIGNIFICANT_DIGITS).expect("a precision of 0 to 5 digits"))
    }
}

impl Latencies {
    pub fn record(&mut self, micros: u32, count: u64) {
        self.make_room(count);
        // The histogram grows on demand, and any `u32` is within its reach.
        let _ = with!(self, histogram => histogram.record_n(u64::from(micros), count as _));
    }

    pub fn add(&mut self, other: &Self) {
        self.make_room(other.count());
        match (&mut *self, other) {
            (Self::Narrow(own), Self::Narrow(more)) => _ = own.add(more),
            (Self::Wide(own), Self::Wide(more)) => _ = own.add(more),
            _ => other.buckets().into_iter().for_each(|(micros, count)| self.record(micros, count)),
        }
    }

    pub fn count(&self) -> u64 {
        with!(self, histogram => histogram.len())
    }

    pub fn quantile(&self, quantile: f64) -> Option<Duration> {
        (self.count() > 0)
            .then(|| Duration::from_micros(with!(self, histogram => histogram.value_at_quantile(quantile))))
    }

    /// The least and the most that the `rank`th fastest may have taken, from 1.
    pub fn ranked(&self, rank: u64) -> (Duration, Duration) {
        with!(self, histogram => {
            let highest = histogram.value_at_quantile((rank as f64 - 0.5) / self.count() as f64);
            (Duration::from_micros(histogram.lowest_equivalent(highest)), Duration::from_micros(highest))
        })
    }

    /// How many surely took longer than `limit`, and how many may have: its own bucket is in doubt.
    pub fn count_above(&self, limit: Duration) -> (u64, u64) {
        let limit = u64::from(micros(limit));
        with!(self, histogram => {
            let max = histogram.max();
            let from = |least: u64| if least > max { 0 } else { histogram.count_between(least, max) };
            (from(histogram.next_non_equivalent(limit)), from(limit + 1))
        })
    }

    pub fn total_us(&self) -> u64 {
        (with!(self, histogram => histogram.mean()) * self.count() as f64) as u64
    }

    /// Each occupied bucket as its highest value in microseconds and its count.
    pub fn buckets(&self) -> Vec<(u32, u64)> {
        with!(self, histogram => {
            let buckets = histogram.iter_recorded().map(|bucket| {
                let micros = u32::try_from(bucket.value_iterated_to()).unwrap_or(u32::MAX);
                (micros, bucket.count_at_value().as_u64())
            });
            buckets.collect()
        })
    }

    fn make_room(&mut self, more: u64) {
        if let Self::Narrow(narrow) = self
            && narrow.len().saturating_add(more) > u64::from(u16::MAX)
        {
            let (wide, buckets) = (Self::Wide(Histogram::new_from(narrow)), self.buckets());
            *self = wide;
            buckets.into_iter().for_each(|(micros, count)| self.record(micros, count));
        }
    }
}

/// A duration in the histogram's unit. It saturates at a little over an hour.
pub fn micros(duration: Duration) -> u32 {
    u32::try_from(duration.as_micros()).unwrap_or(u32::MAX)
}

impl FromIterator<(u32, u64)> for Latencies {
    fn from_iter<I: IntoIterator<Item = (u32, u64)>>(buckets: I) -> Self {
        let mut latencies = Self::default();
        for (micros, count) in buckets {
            latencies.record(micros, count);
        }
        latencies
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_stay_exact_past_the_narrow_kind() {
        let mut latencies: Latencies = [(100, 65_000), (200, 535)].into_iter().collect();
        let narrow = latencies.clone();
        latencies.record(100, 1000);
        latencies.add(&narrow);
        latencies.record(200, 5_000_000_000);
        assert_eq!(latencies.buckets(), [(100, 131_000), (200, 5_000_001_070)]);
        let mut doubled = narrow.clone();
        doubled.add(&narrow);
        assert_eq!(doubled.buckets(), [(100, 130_000), (200, 1070)]);
    }
}
